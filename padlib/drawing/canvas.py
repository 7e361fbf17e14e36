"""The shapes and styles that every figure is made of.

Text and outlines take the page's own colour, and fills are translucent, so that a figure reads in
a light theme and in a dark one. Nothing is told by colour alone: padding is dashed, an unread
cell is struck through, and whatever is chosen has a heavy frame.
"""

import html

from padlib.errors import PaddingError

CELL = 30
ZOOM = 1.15  # screen pixels to one unit of a drawing
MOST_CELLS = 64  # along one axis
BLUE, ORANGE, PURPLE = "#3d94d6", "#dd8a00", "#a678e0"

STYLES = {
    "input": f'fill="{BLUE}" fill-opacity=".25" stroke="{BLUE}"',
    "padding": f'fill="{ORANGE}" fill-opacity=".2" stroke="{ORANGE}" stroke-width="1.5" '
    'stroke-dasharray="4 2.5"',
    "unread": 'fill="none" stroke="currentColor" stroke-opacity=".5"',
    "output": f'fill="{PURPLE}" fill-opacity=".3" stroke="{PURPLE}" rx="7"',
    "outside": 'fill="none" stroke="currentColor" stroke-width="1.5" stroke-dasharray="2 3" rx="7"',
    "chosen": 'fill="none" stroke="currentColor" stroke-width="3" rx="3"',
    "plain": 'fill="currentColor" fill-opacity=".08" stroke="currentColor" stroke-opacity=".4"',
}


class Figure(str):
    """SVG text. A notebook shows it inline, where it takes on the theme's colours."""

    def _repr_html_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        description = self.partition('aria-label="')[2].partition('"')[0]
        return f"<figure: {html.unescape(description)}>"


class Canvas:
    """Collects shapes, and grows to hold them so that nothing is clipped."""

    def __init__(self) -> None:
        self.shapes: list[str] = []
        self.left = self.right = self.bottom = 0.0
        self.styles: set[str] = set()

    def add(self, shape: str, left: float, right: float, bottom: float) -> None:
        self.shapes.append(shape)
        self.left, self.right = min(self.left, left), max(self.right, right)
        self.bottom = max(self.bottom, bottom)

    def box(self, x: float, y: float, width: float, height: float, style: str) -> None:
        self.styles.add(style)
        size = f'x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}"'
        self.add(f"<rect {size} {STYLES[style]}/>", x, x + width, y + height)
        if style == "unread":
            self.line(x, y + height, x + width, y)

    def cell(self, x: float, y: float, style: str, label: str = "", width: float = CELL) -> None:
        self.box(x + 1, y + 1, width - 2, CELL - 2, style)
        if label:
            self.text(x + width / 2, y + CELL / 2, label, centred=True)

    def line(self, x1: float, y1: float, x2: float, y2: float) -> None:
        ends = f'x1="{x1:g}" y1="{y1:g}" x2="{x2:g}" y2="{y2:g}"'
        shape = f'<line {ends} stroke="currentColor" stroke-opacity=".5"/>'
        self.add(shape, min(x1, x2), max(x1, x2), max(y1, y2))

    def bracket(self, left: float, right: float, y: float, label: str) -> None:
        """A labelled bracket that opens downwards, with its tips at `y`."""
        left, right = left + 2, right - 2
        self.line(left, y, left, y - 5)
        self.line(left, y - 5, right, y - 5)
        self.line(right, y - 5, right, y)
        self.text((left + right) / 2, y - 14, label, centred=True, size=12)

    def text(
        self,
        x: float,
        y: float,
        words: str,
        *,
        centred: bool = False,
        bold: bool = False,
        size: int = 13,
    ) -> float:
        """Write `words` with their middle at height `y`. Returns about where they end."""
        width = len(words) * size * (0.66 if bold else 0.58)
        left = x - width / 2 if centred else x
        style = ' text-anchor="middle"' * centred + ' font-weight="bold"' * bold
        place = f'x="{x:g}" y="{y + size * 0.35:g}" font-size="{size}"'
        self.add(f"<text {place}{style}>{html.escape(words)}</text>", left, left + width, y + size)
        return left + width

    def caption(self, words: str, *, bold: bool = False) -> None:
        """Add a line of text under everything so far."""
        self.text(0, self.bottom + (18 if bold and self.shapes else 11), words, bold=bold)

    def legend(self, **meanings: str) -> None:
        """Add a key, under everything so far, to those of these styles that were used."""
        x, y = 0.0, self.bottom + 12
        for style, meaning in meanings.items():
            if style in self.styles:
                self.box(x + 1, y, 16, 14, style)
                x = self.text(x + 23, y + 7, meaning, size=12) + 14

    def figure(self, description: str) -> Figure:
        """The finished picture. `description` is what a screen reader says."""
        width, height = round(self.right - self.left + 8), round(self.bottom + 8)
        return Figure(
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" '
            f'aria-label="{html.escape(description)}" width="{width * ZOOM:.0f}" '
            f'viewBox="{self.left - 4:g} -4 {width} {height}" fill="currentColor" '
            'font-family="system-ui, sans-serif" style="max-width:100%;height:auto">'
            f"{''.join(self.shapes)}</svg>"
        )


def require_drawable(**lengths: int) -> None:
    for name, length in lengths.items():
        if length > MOST_CELLS:
            raise PaddingError(
                f"{name} is {length}, too many cells to draw. Use {MOST_CELLS} or fewer."
            )


def count(number: int, thing: str) -> str:
    """A number of things, in words.

    >>> count(1, "cell"), count(3, "cell")
    ('1 cell', '3 cells')
    """
    return f"{number} {thing}{'' if number == 1 else 's'}"
