"""Read the start, the step, the width and the order of the windows off the cells that they use."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from padgrade.judge.verdict import Finding, Found
from padlib.language import N_, _, ngettext

FARTHEST = 9  # cells, for a start, a step or a width
WRONG_COUNT = "the wrong number of windows"
# These two tell of a single output, and so say less than a rule does.
WRONG_TERMS, FROM_NO_CELL = "an output uses the wrong cells", "an output comes from no cell"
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
    right, things = axis.right, _("your stamps") if are_stamps else _("your windows")

    def say(words: str, yours: object, right: object) -> str:
        return words.format(windows=things, yours=yours, right=right)

    if (start := axis.shown("start")) not in (None, right.start):
        words = _("{windows} start {yours}; they should start {right}.")
        places = (_place(each or 0, are_stamps) for each in (start, right.start))
        yield "the windows start in the wrong place", say(words, *places)
    if (step := axis.shown("step")) not in (None, right.step):
        words = _("{windows} move {yours} at a time; the stride is {right}.")
        yield "the windows move by the wrong step", say(words, _cells(step or 0), right.step)
    if (width := axis.shown("width")) not in (None, right.width):
        words = _("{windows} are {yours} wide; they should be {right} wide.")
        yield (
            "the windows have the wrong width",
            say(words, _cells(width or 0), _cells(right.width)),
        )
    if axis.shown("backwards"):
        words = _("{windows} have the kernel back to front: its last weight comes first.")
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
