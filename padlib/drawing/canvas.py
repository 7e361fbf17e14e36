"""The shapes and styles that every figure is made of.

Text and outlines take the page's own colour, and fills are translucent, so that a figure reads in
a light theme and in a dark one. Nothing is told by colour alone: padding is dashed, an unread
cell is struck through, and whatever is chosen has a heavy frame.
"""

import html
from collections.abc import Callable, Sequence

from padlib.drawing.figure import Figure, Scene
from padlib.errors import PaddingError
from padlib.language import _

CELL = 30
MAX_CELLS = 64  # along one axis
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
        width = text_width(words, size, bold)
        left = x - width / 2 if centred else x
        style = ' text-anchor="middle"' * centred + ' font-weight="bold"' * bold
        place = f'x="{x:g}" y="{y + size * 0.35:g}" font-size="{size}"'
        self.add(f"<text {place}{style}>{html.escape(words)}</text>", left, left + width, y + size)
        return left + width

    def caption(self, words: str, *, bold: bool = False) -> None:
        """Add a line of text under everything so far."""
        self.text(0, self.bottom + (18 if bold and self.shapes else 11), words, bold=bold)

    def legend(self, **meanings: str) -> None:
        """Add a key, under everything so far, to those of these styles that were used.

        The meanings are translated here, so that they can be kept in a table.
        """
        x, y = 0.0, self.bottom + 12
        for style, meaning in meanings.items():
            if style in self.styles:
                self.box(x + 1, y, 16, 14, style)
                x = self.text(x + 23, y + 7, _(meaning), size=12) + 14

    def figure(self, description: str, steps: Sequence[Callable[[], Figure]] = ()) -> Figure:
        """The finished picture. A screen reader says `description`, and `steps` animate it."""
        scene = Scene(tuple(self.shapes), self.left, self.right, self.bottom, description)
        return Figure.of(scene, steps)


def text_width(words: str, size: int = 13, bold: bool = False) -> float:
    """Room enough for `words`. Chinese characters and mathematical signs get a whole square.

    >>> text_width("pad", size=10), text_width("填補", size=10)
    (18.0, 20.0)
    """
    narrow = len(words.encode("ascii", "ignore"))
    return size * (narrow * (0.68 if bold else 0.6) + len(words) - narrow)


def require_drawable(**lengths: int) -> None:
    for name, length in lengths.items():
        if length > MAX_CELLS:
            raise PaddingError(
                f"{name} is {length}, too many cells to draw. Use {MAX_CELLS} or fewer."
            )


def count(number: int, thing: str) -> str:
    """A number of things, in English. Text to be translated needs `ngettext` instead.

    >>> count(1, "cell"), count(3, "cell")
    ('1 cell', '3 cells')
    """
    return f"{number} {thing}{'' if number == 1 else 's'}"
