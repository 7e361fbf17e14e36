"""A wrong answer under study: what it did, what it is made of, and how much work may be spent."""

import functools
import pickle
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from padgrade.authoring.keys import Key
from padgrade.authoring.model import Case
from padgrade.authoring.values import agree
from padgrade.diagnosis.workbench.records import Bench, Code, Spot, Trial, Variant, Watched
from padgrade.judge.outcome import Kind, Outcome
from padlib.language import _

MAX_WORK = 560_000  # steps, for one diagnosis
CALL, COMPILING = 70, 0.7  # steps: for any call, and for each character of an edit
COUNTING = 2  # how many times longer a step takes when it is counted
READING = 5  # steps, for each value in a result
WATCHED_STEPS, SPARE_STEPS = 20_000, 500  # for one call


@dataclass
class Lab:
    key: Key
    outcomes: Sequence[Outcome]  # they end early if the answer hung
    bench: Bench
    cells: Sequence[str] = ()  # as the student sees them; the answer's comes first
    sound: Collection[str] = ()  # other answers of theirs, which are known to be right
    unset: Collection[str] = ()  # the variables of demonstration cells, which grading skips
    work: float = field(default=MAX_WORK, init=False)
    code: Code = field(default=Code(), init=False)

    def passes(self, place: int, outcome: Outcome) -> bool:
        right = self.key.expected[place]
        return outcome.kind is Kind.VALUE and agree(outcome.value, right, self.key.tolerance)

    def run(
        self,
        variants: Sequence[Variant | None],
        cases: Sequence[Case],
        usual: int | None,
        is_trusted: bool = False,
    ) -> list[Trial]:
        """`usual` is about the steps that a call takes. With None they are counted in any case."""
        pickled, limit = [pickle.dumps(case) for case in cases], None
        if usual is None or (self.may_not_end and not is_trusted):
            limit = len(cases) * (WATCHED_STEPS if usual is None else SPARE_STEPS + 8 * usual)
        trials = self.bench.run(variants, pickled, limit)
        calls = len(cases) * (CALL + (0 if limit else usual or 0)) + sum(map(len, pickled)) / 50
        self.work -= sum(calls + COUNTING * trial.steps + READING * trial.size for trial in trials)
        self.work -= COMPILING * sum(max(map(len, each.sources)) for each in variants if each)
        return trials

    @functools.cached_property
    def may_not_end(self) -> bool:
        """Whether an edit could make a loop endless. A lesson's cases keep any other loop short."""
        text, is_unknown = self.code.text, not (self.code.pieces and self.key.lesson)
        has_open_loop = re.search(r"\bfor\b.*\bin\b(?!\s*(range|np.ndindex)\()", text)
        may_grow = re.search(r"append|extend|insert|\+=", text)
        may_recur = any(p.source.count(f"{p.name}(") > 1 for p in self.code.pieces)
        is_open = re.search("while|itertools", text) or (has_open_loop and may_grow)
        return bool(is_unknown or may_recur or is_open)

    @property
    def may_hold_leftovers(self) -> bool:
        """A cell of `np.empty` that is never set has whatever was in the memory."""
        return bool(re.search(r"\.empty(_like)?\(", self.code.text))

    def watch(self, place: int, variant: Variant | None = None) -> Watched:
        return self.bench.watch(variant, pickle.dumps(self.key.cases[place]), WATCHED_STEPS)

    def text_at(self, spot: Spot) -> str:
        lines = self.code.pieces[spot.piece].source.split("\n")
        return "".join(lines[spot.line - 1 : spot.line]).strip()

    def number(self, spot: Spot) -> int:
        """Of the line in its cell. Python may have been given only a part of that cell."""
        piece = self.code.pieces[spot.piece]
        starts = (start_in(cell, piece.source) for cell in self.cells)
        return next(filter(None, starts), piece.line) + spot.line - 1

    def number_in_answer(self, spot: Spot) -> int | None:
        """None for a line of some other cell."""
        source = self.code.pieces[spot.piece].source
        is_there = start_in(self.cells[0], source) if self.cells else True
        return self.number(spot) if is_there else None

    def where(self, spot: Spot) -> str:
        name, number = self.code.pieces[spot.piece].name, self.number(spot)
        if self.number_in_answer(spot) is None:
            words = _("line {number} of the cell with your `{function}`")
        elif name != self.key.name:
            words = _("line {number}, in your `{function}`")
        else:
            words = _("line {number}")
        return words.format(number=number, function=name)


def start_in(cell: str, source: str) -> int | None:
    """The line at which the cell has this source for the last time."""
    wanted = [line.strip() for line in source.rstrip().split("\n")]
    lines = [line.strip() for line in cell.split("\n")]
    starts = (i for i in reversed(range(len(lines))) if lines[i : i + len(wanted)] == wanted)
    return next((start + 1 for start in starts), None)
