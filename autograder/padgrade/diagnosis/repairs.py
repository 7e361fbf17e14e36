"""Find the line: look for one small edit, or two, after which the answer passes every case."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from padgrade.authoring.keys import Key
from padgrade.authoring.values import shape_of
from padgrade.diagnosis.diagnoser import CALL, WrongAnswer
from padgrade.diagnosis.edits import Edit, edits
from padgrade.diagnosis.expression_edits import ExpressionEdits, Source
from padgrade.diagnosis.sweeps import sweeps
from padgrade.diagnosis.workbench.records import CHOICE, EditedCode, Location, Trial
from padgrade.judge import parts
from padgrade.judge.judging import is_right, judge_of
from padgrade.judge.outcome import Kind, Outcome

BATCH, MAX_CHOICES = 200, 80  # edits: between looks at the budget; in one version
SAMPLE = 16  # cases that an edit must pass before it is tried on all
MAX_FIRSTS = 10  # edits that are tried as the first of two
SWEEPS_ROUND = 1
MAX_PARTIAL = 8  # edits that are tried on every case, if none is enough
EASY_ROUNDS = 3  # those that are tried in pairs too


class Repair(NamedTuple):
    """An edit of one of the answer's functions."""

    function: int
    edit: Edit
    is_partial: bool = False  # more cases pass with it, but not all

    @property
    def location(self) -> Location:
        """The line that it edits."""
        return Location(self.function, self.edit.line)


def find_repairs(
    answer: WrongAnswer, failing: Sequence[int], may_pair: bool = True
) -> list[Repair]:
    """Return one edit, or two, that make the answer right; or none if the search finds none.

    Work in modules often has several faults, so for a driver an edit that helps will do.
    """
    if not (answer.code.functions and answer.code.only_computes):
        return []
    trials = [answer.run([answer.key.cases[index]])[0] for index in failing[:4]]
    cheapest = min(zip(trials, failing, strict=False), key=lambda pair: pair[0].steps)[1]
    examples = range(answer.key.examples)
    sample = [cheapest, *_spread([i for i in failing if i in examples]), *_spread(examples)]
    first = _Search(answer, [f.source for f in answer.code.functions], list(dict.fromkeys(sample)))
    if not first.reproduces(answer.outcomes[cheapest]):
        return []  # the source is not what ran, or the answer depends on more than its arguments
    functions = answer.code.functions
    known = [
        Repair(functions.index(others[repair.function]), repair.edit)
        for others, repairs in answer.searched.items()
        for repair in repairs
        if others[repair.function] in functions
    ]
    is_hopeless = any(set(functions) == set(f) and not r for f, r in answer.searched.items())
    found = first.reuse(known) or ([] if is_hopeless else _search(first, may_pair))
    answer.searched[functions] = found
    return found


def _search(first: "_Search", may_pair: bool) -> list[Repair]:
    answer = first.answer
    if found := first.find_easy():
        return [found]
    # The last round is long. Where it might use up the budget, a pair of edits has its turn first.
    if may_pair and answer.budget < answer.full_budget * 0.6 and (pair := _pair(first, tries=1)):
        return pair
    if found := first.find(EASY_ROUNDS):
        return [found]
    if may_pair and (pair := _pair(first, tries=MAX_FIRSTS)):
        return pair
    if answer.key.driver:
        return first.partial([r for r, near in first.promising.items() if near == 1])
    return []


def _pair(first: "_Search", tries: int) -> list[Repair]:
    for repair, second in itertools.islice(first.half_fixed(), tries):
        if found := second.find_easy():
            return sorted([repair, found], key=lambda each: each.location)
    return []


def _spread(indices: Sequence[int]) -> list[int]:
    return list(indices[:: max(2 * len(indices) // SAMPLE, 1)][: SAMPLE // 2])


@dataclass
class _Search:
    """A search for one edit of these texts that passes every case."""

    answer: WrongAnswer
    texts: list[str]
    sample: list[int]  # the first of them fails
    promising: dict[Repair, float] = field(default_factory=dict)  # each gets nearer on that one
    refuted: dict[Repair, list[int]] = field(default_factory=dict)  # by a case outside the sample
    followed: list[Repair] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.trace = self.answer.watch(self.sample[0], EditedCode(self.texts))
        self.judge = judge_of(self.answer.key.exercise)
        self.sources = [Source(text) for text in self.texts]
        is_endless = self.trace.ran_out or self.trace.outcome.error == RecursionError.__name__
        self.steps = 0 if is_endless else self.trace.steps

    def reproduces(self, recorded: Outcome) -> bool:
        """Return whether the texts do on the first case what the answer did."""
        again = self.trace.outcome
        if recorded.kind is Kind.STOPPED:
            return self.trace.ran_out
        return (again.error, repr(again.packed)) == (recorded.error, repr(recorded.packed))

    def find_easy(self) -> Repair | None:
        """Search the rounds that are quick."""
        return next(filter(None, map(self.find, range(EASY_ROUNDS))), None)

    def find(self, round: int) -> Repair | None:
        """Search one round of edits, while the budget lasts."""
        waiting, index = self._edits(round), self.sample[0]
        start = self._nearness(index, [self.trace.outcome])
        while self.answer.budget > 0 and (batch := list(itertools.islice(waiting, BATCH))):
            trials = self._try(batch, [index], self.steps)
            nearness = {r: self._nearness(index, trials[r].outcomes) for r in batch}
            self.promising |= {repair: near for repair, near in nearness.items() if near > start}
            if found := self._confirmed([repair for repair in batch if nearness[repair] == 1]):
                return found
        return None

    def half_fixed(self) -> Iterator[tuple[Repair, "_Search"]]:
        """Yield the edits that help most but are not enough, each with a search from there."""
        cases, steps = self.sample[: SAMPLE // 2], self.steps
        affordable = int(self.answer.budget / 4 / (len(cases) * (steps + 2 * CALL)))
        fresh = [r for r in self.promising if self._keeps_lines(r) and r not in self.followed]
        best = sorted(fresh, key=lambda repair: -self.promising[repair])[: max(affordable, 0)]
        nearness = {
            repair: [self._nearness(index, trial.outcomes[i:]) for i, index in enumerate(cases)]
            for repair, trial in self._try(best, cases, steps).items()
        }
        for repair in sorted(best, key=lambda repair: -sum(nearness[repair])):
            still = [index for index, near in zip(cases, nearness[repair], strict=True) if near < 1]
            if self.answer.budget > 0 and (still := still or self.refuted.get(repair, [])):
                self.followed.append(repair)
                sample = list(dict.fromkeys([still[0], *self.sample]))
                yield repair, _Search(self.answer, self._edited(repair), sample)

    def reuse(self, known: list[Repair]) -> list[Repair]:
        """Return one of the edits that helped with another driver, if it helps here too."""
        if found := next((each for each in known if self._first_failure(each) is None), None):
            return [found]
        return self.partial(known) if known else []

    def partial(self, hopeful: list[Repair]) -> list[Repair]:
        """Return the edit with which most cases pass, if it gains several and loses none."""
        indices = range(len(self.answer.key.cases))
        hopeful = self._passing(hopeful, [i for i in indices if i not in self.answer.failing][:3])
        before, gains = set(indices) - set(self.answer.failing), {}
        for repair, trial in self._try(hopeful[:MAX_PARTIAL], indices, None).items():
            after = {i for i, outcome in enumerate(trial.outcomes) if self._passes(i, outcome)}
            if after >= before and len(after - before) > 1:
                gains[repair] = len(after)
        return [max(gains, key=gains.__getitem__)._replace(is_partial=True)] if gains else []

    def _keeps_lines(self, repair: Repair) -> bool:
        """Return whether later lines keep their numbers, as a second edit needs."""
        old = self.sources[repair.function].text(repair.edit.span)
        return old.count("\n") == repair.edit.text.count("\n")

    def _edits(self, round: int) -> Iterator[Repair]:
        cases = self.answer.key.cases[:50]
        texts = sorted({value for case in cases for value in case if isinstance(value, str)})
        for function, source in enumerate(self.sources):
            types = {name: held for owner, name, held in self.trace.types if owner == function}
            visited = {at.line for at in self.trace.visited if at.function == function}
            name = self.answer.code.functions[function].name
            if visited and name not in self.answer.right_helpers:
                code = ExpressionEdits(source, types, texts[:4])
                own = edits(code, visited, round)
                if self.answer.key.driver and round == SWEEPS_ROUND:
                    own = itertools.chain(own, sweeps(code, visited))
                yield from (Repair(function, edit) for edit in own)

    def _confirmed(self, promising: list[Repair]) -> Repair | None:
        """Return the first that passes every case. Most fail one of a few, so those come first."""
        for indices in (self.sample[1:2], self.sample[2:5]):
            promising = self._passing(promising, indices)
        while promising and self.answer.budget > 0:
            if (lost := self._first_failure(promising[0])) is None:
                return promising[0]
            self.sample.insert(1, lost)
            self.refuted[promising[0]] = [lost]
            promising = self._passing(promising[1:], [lost])
        return None

    def _first_failure(self, repair: Repair) -> int | None:
        key, steps = self.answer.key, None  # the sample's are counted, and then stand for the rest
        for indices in (self.sample, range(key.examples), range(key.examples, len(key.cases))):
            # The drawn cases are long, and a loop that ended on every example will end on them.
            will_end = indices is not self.sample and 0 not in indices
            trial = self._try([repair], indices, steps, will_end)[repair]
            for order, index in enumerate(indices):
                if self._nearness(index, trial.outcomes[order : order + 1]) < 1:
                    return index
            steps = steps or trial.steps // len(indices) + 1
        return None

    def _passing(self, promising: list[Repair], indices: Sequence[int]) -> list[Repair]:
        """Drop those that fail. One that runs out of steps stays: these cases may be large."""
        if not (promising and indices):
            return promising
        trials = self._try(promising, indices, 3 * self.steps)
        return [r for r in promising if all(map(self._passes, indices, trials[r].outcomes))]

    def _passes(self, index: int, outcome: Outcome) -> bool:
        return is_right(self.judge, self.answer.key, index, outcome)

    def _nearness(self, index: int, outcomes: Sequence[Outcome]) -> float:
        """Score the first outcome: from 0 for an error, to 1 for the right result."""
        if not outcomes or outcomes[0].kind is not Kind.VALUE or outcomes[0].packed is None:
            return 0
        if self._passes(index, outcomes[0]):
            return 1
        key = self.answer.key
        if parts.has_parts(key, outcomes[0]):
            each = (
                (parts.key_of(key, p), parts.outcome_of(key, p, outcomes[0]))
                for p in key.result_parts
            )
            return 0.9 * statistics.fmean(self._likeness(own, index, part) for own, part in each)
        return self._likeness(key, index, outcomes[0])

    def _likeness(self, key: Key, index: int, outcome: Outcome) -> float:
        if key is not self.answer.key and is_right(self.judge, key, index, outcome):
            return 1
        return 0.4 if shape_of(outcome.value) == shape_of(key.expected[index]) else 0.2

    def _try(
        self, some: list[Repair], indices: Sequence[int], steps: int | None, will_end: bool = False
    ) -> dict[Repair, Trial]:
        """Run each edit. Those of one expression are compiled as one, as compiling costs most."""
        by_root: dict[object, list[Repair]] = {}
        for repair in some:
            by_root.setdefault((repair.function, repair.edit.root or repair), []).append(repair)
        groups = [
            own[start : start + MAX_CHOICES]
            for own in by_root.values()
            for start in range(0, len(own), MAX_CHOICES)
        ]
        versions = [EditedCode(self._edited(*group), len(group)) for group in groups]
        cases = [self.answer.key.cases[index] for index in indices]
        trials = self.answer.run(cases, steps, versions, will_end)
        return dict(zip(itertools.chain(*groups), trials, strict=True))

    def _edited(self, *group: Repair) -> list[str]:
        (function, edit, _is_partial), texts = group[0], list(self.texts)
        source = self.sources[function]
        if len(group) == 1 or edit.root is None:
            texts[function] = source.replaced(edit.span, edit.text)
        else:
            choices = (source.replaced(r.edit.span, r.edit.text, edit.root) for r in group)
            chain = "".join(f"({text}) if {CHOICE} == {i} else " for i, text in enumerate(choices))
            texts[function] = source.replaced(edit.root, f"({chain}None)")
        return texts
