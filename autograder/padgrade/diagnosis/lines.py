"""Find the line: look for one small edit, or two, after which the answer passes every case."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from padgrade.authoring.values import shape_of
from padgrade.diagnosis.edits import Edit, edits
from padgrade.diagnosis.expression_edits import Expressions
from padgrade.diagnosis.lab import CALL, MAX_WORK, Lab
from padgrade.diagnosis.source import Source
from padgrade.diagnosis.workbench.records import CHOICE, Spot, Trial, Variant
from padgrade.judge.outcome import Kind, Outcome

BATCH, MAX_CHOICES = 200, 80  # edits: between looks at the work left; in one variant
SAMPLE = 16  # cases that an edit must pass before it is tried on all
MAX_FIRSTS = 10  # edits that are tried as the first of two
EASY_ROUNDS = 3  # those that are tried in pairs too


class Repair(NamedTuple):
    piece: int
    edit: Edit

    @property
    def spot(self) -> Spot:
        return Spot(self.piece, self.edit.line)


def repairs(lab: Lab, failing: Sequence[int], may_pair: bool = True) -> list[Repair]:
    """`failing` starts with the case to work on. Returns nothing if no edit is found."""
    if not (lab.code.pieces and lab.code.only_computes):
        return []
    trials = [lab.run([None], [lab.key.cases[place]], None)[0] for place in failing[:4]]
    cheapest = min(zip(trials, failing, strict=False), key=lambda pair: pair[0].steps)[1]
    examples = range(lab.key.examples)
    sample = [cheapest, *_spread([p for p in failing if p in examples]), *_spread(examples)]
    first = _Search(lab, [piece.source for piece in lab.code.pieces], list(dict.fromkeys(sample)))
    if not first.is_like(lab.outcomes[cheapest]):
        return []  # the source is not what ran, or the answer depends on more than its arguments
    if found := first.find_easy():
        return [found]
    # The last round is long. Where it might use up the work, a pair of edits has its turn first.
    if may_pair and lab.work < MAX_WORK * 0.6 and (pair := _pair(first, tries=1)):
        return pair
    if found := first.find(EASY_ROUNDS):
        return [found]
    return _pair(first, tries=MAX_FIRSTS) if may_pair else []


def _pair(first: "_Search", tries: int) -> list[Repair]:
    for repair, second in itertools.islice(first.half_mended(), tries):
        if found := second.find_easy():
            return sorted([repair, found], key=lambda each: each.spot)
    return []


def _spread(places: Sequence[int]) -> list[int]:
    return list(places[:: max(2 * len(places) // SAMPLE, 1)][: SAMPLE // 2])


@dataclass
class _Search:
    """For one edit of these texts."""

    lab: Lab
    texts: list[str]
    sample: list[int]  # the first of them fails
    hopeful: dict[Repair, float] = field(default_factory=dict)  # each gets nearer on that one
    refuted: dict[Repair, list[int]] = field(default_factory=dict)  # by a case outside the sample
    followed: list[Repair] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.watched = self.lab.watch(self.sample[0], Variant(self.texts))
        self.sources = [Source(text) for text in self.texts]
        is_endless = self.watched.ran_out or self.watched.outcome.error == RecursionError.__name__
        self.steps = 0 if is_endless else self.watched.steps

    def is_like(self, recorded: Outcome) -> bool:
        again = self.watched.outcome
        if recorded.kind is Kind.STOPPED:
            return self.watched.ran_out
        return (again.error, repr(again.packed)) == (recorded.error, repr(recorded.packed))

    def find_easy(self) -> Repair | None:
        return next(filter(None, map(self.find, range(EASY_ROUNDS))), None)

    def find(self, round: int) -> Repair | None:
        waiting, place = self._edits(round), self.sample[0]
        start = self._nearness(place, [self.watched.outcome])
        while self.lab.work > 0 and (batch := list(itertools.islice(waiting, BATCH))):
            trials = self._try(batch, [place], self.steps)
            nearness = {r: self._nearness(place, trials[r].outcomes) for r in batch}
            self.hopeful |= {repair: near for repair, near in nearness.items() if near > start}
            if found := self._confirmed([repair for repair in batch if nearness[repair] == 1]):
                return found
        return None

    def half_mended(self) -> Iterator[tuple[Repair, "_Search"]]:
        """The edits that help most without being enough, each with a search that starts there."""
        cases, steps = self.sample[: SAMPLE // 2], self.steps
        affordable = int(self.lab.work / 4 / (len(cases) * (steps + 2 * CALL)))
        fresh = [r for r in self.hopeful if self._keeps_lines(r) and r not in self.followed]
        best = sorted(fresh, key=lambda repair: -self.hopeful[repair])[: max(affordable, 0)]
        nearness = {
            repair: [self._nearness(place, trial.outcomes[i:]) for i, place in enumerate(cases)]
            for repair, trial in self._try(best, cases, steps).items()
        }
        for repair in sorted(best, key=lambda repair: -sum(nearness[repair])):
            still = [place for place, near in zip(cases, nearness[repair], strict=True) if near < 1]
            if self.lab.work > 0 and (still := still or self.refuted.get(repair, [])):
                self.followed.append(repair)
                sample = list(dict.fromkeys([still[0], *self.sample]))
                yield repair, _Search(self.lab, self._edited(repair), sample)

    def _keeps_lines(self, repair: Repair) -> bool:
        """So that a second edit's line is still the student's own."""
        old = self.sources[repair.piece].text(repair.edit.span)
        return old.count("\n") == repair.edit.text.count("\n")

    def _edits(self, round: int) -> Iterator[Repair]:
        texts = sorted(
            {v for case in self.lab.key.cases[:50] for v in case if isinstance(v, str)}, key=str
        )
        for piece, source in enumerate(self.sources):
            sorts = {name: sort for place, name, sort in self.watched.sorts if place == piece}
            visited = {spot.line for spot in self.watched.visited if spot.piece == piece}
            if visited and self.lab.code.pieces[piece].name not in self.lab.sound:
                own = edits(Expressions(source, sorts, texts[:4]), visited, round)
                yield from (Repair(piece, edit) for edit in own)

    def _confirmed(self, hopeful: list[Repair]) -> Repair | None:
        """The first that passes every case. Most fall at one of a few, so those come first."""
        for places in (self.sample[1:2], self.sample[2:5]):
            hopeful = self._passing(hopeful, places)
        while hopeful and self.lab.work > 0:
            if (lost := self._first_failure(hopeful[0])) is None:
                return hopeful[0]
            self.sample.insert(1, lost)
            self.refuted[hopeful[0]] = [lost]
            hopeful = self._passing(hopeful[1:], [lost])
        return None

    def _first_failure(self, repair: Repair) -> int | None:
        key, steps = self.lab.key, None  # the sample's are counted, and then stand for the rest
        for places in (self.sample, range(key.examples), range(key.examples, len(key.cases))):
            # The drawn cases are long, and a loop that ended on every example will end on them.
            is_trusted = places is not self.sample and 0 not in places
            trial = self._try([repair], places, steps, is_trusted)[repair]
            for order, place in enumerate(places):
                if self._nearness(place, trial.outcomes[order : order + 1]) < 1:
                    return place
            steps = steps or trial.steps // len(places) + 1
        return None

    def _passing(self, hopeful: list[Repair], places: Sequence[int]) -> list[Repair]:
        if not (hopeful and places):
            return hopeful
        trials = self._try(hopeful, places, 3 * self.steps)
        return [repair for repair in hopeful if not self._is_refuted(trials[repair], places)]

    def _is_refuted(self, trial: Trial, places: Sequence[int]) -> bool:
        """One that ran out of steps is not: these cases may simply be large."""
        return not all(map(self.lab.passes, places, trial.outcomes))

    def _nearness(self, place: int, outcomes: Sequence[Outcome]) -> float:
        """Of the first outcome: from 0 for an error, to 1 for the right result."""
        if not outcomes or outcomes[0].kind is not Kind.VALUE or outcomes[0].packed is None:
            return 0
        if self.lab.passes(place, outcomes[0]):
            return 1
        return 0.4 if shape_of(outcomes[0].value) == shape_of(self.lab.key.expected[place]) else 0.2

    def _try(
        self, some: list[Repair], places: Sequence[int], steps: int | None, is_trusted: bool = False
    ) -> dict[Repair, Trial]:
        """Compiling costs more than running, so the edits of one expression are compiled as one."""
        by_root: dict[object, list[Repair]] = {}
        for repair in some:
            by_root.setdefault((repair.piece, repair.edit.root or repair), []).append(repair)
        groups = [
            own[start : start + MAX_CHOICES]
            for own in by_root.values()
            for start in range(0, len(own), MAX_CHOICES)
        ]
        variants = [Variant(self._edited(*group), len(group)) for group in groups]
        cases = [self.lab.key.cases[place] for place in places]
        trials = self.lab.run(variants, cases, steps, is_trusted)
        return dict(zip(itertools.chain(*groups), trials, strict=True))

    def _edited(self, *group: Repair) -> list[str]:
        (piece, edit), texts = group[0], list(self.texts)
        source = self.sources[piece]
        if len(group) == 1 or edit.root is None:
            texts[piece] = source.replaced(edit.span, edit.text)
        else:
            choices = (source.replaced(e.span, e.text, edit.root) for _piece, e in group)
            chain = "".join(f"({text}) if {CHOICE} == {i} else " for i, text in enumerate(choices))
            texts[piece] = source.replaced(edit.root, f"({chain}None)")
        return texts
