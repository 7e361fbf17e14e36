"""Read the start, the step, the width and the order of the windows off the cells that they use."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from padgrade.judge.verdict import Finding, Found
from padlib.drawing.canvas import CELL, Canvas
from padlib.drawing.strips import BAR
from padlib.language import N_, _, ngettext

FARTHEST = 9  # cells, for a start, a step or a width
MOST_DRAWN = 8  # windows
WRONG_COUNT, WRONG_TERMS = "the wrong number of windows", "an output uses the wrong cells"
AXES = (N_("Down the rows"), N_("Across the columns"))


class Read(NamedTuple):
    """On one axis: in this window, this tap meets this cell. A pool has no taps."""

    window: int
    tap: int | None
    cell: int


class Rule(NamedTuple):
    start: int
    step: int
    width: int
    backwards: bool = False

    def cells(self, window: int) -> range:
        """In the order of the taps."""
        first = self.start + window * self.step
        return range(first, first + self.width)[:: -1 if self.backwards else 1]


@dataclass(frozen=True)
class Axis:
    """The right windows on one axis, and those that the answer has."""

    n: int
    right: Rule
    right_count: int
    count: int
    reads: Collection[Read]
    fits: Sequence[Rule]  # every rule that gives those reads

    def shown(self, field: str) -> int | None:
        """The value on which all the fitting rules agree. Any other would be a guess."""
        values = {getattr(rule, field) for rule in self.fits}
        return values.pop() if len(values) == 1 else None

    def covered(self, window: int) -> range:
        spans = {frozenset(rule.cells(window)) for rule in self.fits}
        cells = (
            spans.pop() if len(spans) == 1 else {r.cell for r in self.reads if r.window == window}
        )
        return range(min(cells, default=0), max(cells, default=-1) + 1)


def rules_with_taps(reads: Collection[Read], k: int) -> list[Rule]:
    """
    >>> rules_with_taps([Read(0, 1, 0), Read(1, 0, 1), Read(1, 1, 2)], k=2)
    [Rule(start=-1, step=2, width=2, backwards=False)]
    """
    found = []
    for step, backwards in itertools.product(range(FARTHEST + 1), (False, True)):
        unmoved = Rule(0, step, k, backwards)
        starts = {cell - unmoved.cells(window)[tap or 0] for window, tap, cell in reads}
        if len(starts) == 1:
            found.append(unmoved._replace(start=starts.pop()))
    return found


def rules_without_taps(cells: Mapping[int, Collection[int]], n: int) -> list[Rule]:
    """A window that reads nothing fits any rule."""
    seen = [(window, min(own), max(own) + 1) for window, own in cells.items() if own]
    if not seen or any(len(cells[window]) != stop - first for window, first, stop in seen):
        return []
    reach = range(FARTHEST + 1)
    return [
        Rule(start, step, width)
        for start, step in itertools.product(range(-FARTHEST, FARTHEST), reach)
        if all(max(start + window * step, 0) == first for window, first, _stop in seen)
        for width in reach[1:]
        if all(min(start + window * step + width, n) == stop for window, _first, stop in seen)
    ]


def what_is_off(axes: Sequence[Axis], are_stamps: bool = False) -> list[Finding]:
    said = [dict(_off(axis, are_stamps)) for axis in axes]
    found = []
    for topic in dict.fromkeys(itertools.chain(*said)):
        own = {
            _(name): each[topic] for name, each in zip(AXES, said, strict=False) if topic in each
        }
        if len(own) == 2 and len(set(own.values())) == 1:
            own = {_("On both axes"): said[0][topic]}
        form = _("{axis}, {sentence}") if len(axes) > 1 else "{sentence}"
        sentences = (form.format(axis=name, sentence=text) for name, text in own.items())
        found.append(Finding(Found.MEASURED, topic, " ".join(map(capital, sentences))))
    return found


def capital(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def _off(axis: Axis, are_stamps: bool) -> Iterator[tuple[str, str]]:
    right, things = axis.right, _("stamps") if are_stamps else _("windows")

    def say(words: str, yours: object, right: object) -> str:
        return words.format(windows=things, yours=yours, right=right)

    if (start := axis.shown("start")) not in (None, right.start):
        words = _("your {windows} start {yours}; they should start {right}.")
        places = (_place(each or 0, are_stamps) for each in (start, right.start))
        yield "the windows start in the wrong place", say(words, *places)
    if (step := axis.shown("step")) not in (None, right.step):
        words = _("your {windows} move {yours} at a time; the stride is {right}.")
        yield "the windows move by the wrong step", say(words, _cells(step or 0), right.step)
    if (width := axis.shown("width")) not in (None, right.width):
        words = _("your {windows} are {yours} wide; they should be {right} wide.")
        yield (
            "the windows have the wrong width",
            say(words, _cells(width or 0), _cells(right.width)),
        )
    if axis.shown("backwards"):
        words = _("your {windows} have the kernel back to front: its last weight comes first.")
        yield "the kernel is reversed", say(words, "", "")
    if axis.count != axis.right_count:
        words = ngettext(
            "you make {yours} window; there should be {right}.",
            "you make {yours} windows; there should be {right}.",
            axis.count,
        )
        yield WRONG_COUNT, say(words, axis.count, axis.right_count)


def _cells(count: int) -> str:
    return ngettext("{count} cell", "{count} cells", count).format(count=count)


def _place(start: int, is_in_result: bool) -> str:
    if start >= 0:
        return _("at cell {cell}").format(cell=start)
    words = _("{cells} before the result") if is_in_result else _("{cells} before the input")
    return words.format(cells=_cells(-start))


def overlay(axes: Sequence[Axis]) -> str:
    """On each axis that is off, the cells, and under them each window drawn over the right one."""
    canvas, said = Canvas(), []
    for name, axis in zip(AXES, axes, strict=False):
        count = min(max(axis.count, axis.right_count), MOST_DRAWN)
        yours = [axis.covered(j) if j < axis.count else range(0) for j in range(count)]
        right = [axis.right.cells(j) if j < axis.right_count else range(0) for j in range(count)]
        if any(
            _real(a, axis.n) != _real(b, axis.n) or not a for a, b in zip(yours, right, strict=True)
        ):
            if len(axes) > 1:
                canvas.caption(_(name), bold=True)
            _draw(canvas, axis.n, yours, right)
            spans = ([f"{each[0]}…{each[-1]}" for each in own if each] for own in (yours, right))
            said.append(
                _("Yours: {yours}. Expected: {right}.").format(
                    yours=", ".join(next(spans)), right=", ".join(next(spans))
                )
            )
    canvas.legend(output=N_("your window"), outside=N_("the right window"), padding=N_("padding"))
    return str(canvas.figure(" ".join(said))) if said else ""


def _real(cells: range, n: int) -> list[int]:
    return [cell for cell in cells if 0 <= cell < n]


def _draw(canvas: Canvas, n: int, yours: list[range], right: list[range]) -> None:
    padded = [0, n - 1, *itertools.chain(*right)]
    left, top = -min(*padded, *itertools.chain(*yours)) * CELL, canvas.bottom + 4
    for i in range(min(padded), max(padded) + 1):
        is_real = 0 <= i < n
        canvas.cell(left + i * CELL, top, "input" if is_real else "padding", str(i) * is_real)
    for j, (own, wanted) in enumerate(zip(yours, right, strict=True)):
        y = top + CELL + 6 + j * (BAR + 10)
        if wanted:
            canvas.box(left + wanted[0] * CELL + 1, y, len(wanted) * CELL - 2, BAR + 6, "outside")
        if own:
            canvas.box(left + own[0] * CELL + 4, y + 3, len(own) * CELL - 8, BAR, "output")
        canvas.text(-34, y + BAR / 2 + 3, f"y{j}", size=12)
