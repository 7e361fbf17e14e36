"""What a diagnoser is: it is given a wrong answer to experiment on, and returns explanations."""

import functools
import pickle
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from padgrade.authoring.keys import Key
from padgrade.authoring.model import Case
from padgrade.diagnosis.workbench.records import (
    AnswerCode,
    Bench,
    EditedCode,
    FunctionCode,
    Trace,
    Trial,
)
from padgrade.judge.judging import failures
from padgrade.judge.outcome import Outcome
from padgrade.judge.verdict import Finding

BUDGET = 800_000  # steps, for one diagnosis
CALL, COMPILING = 70, 0.7  # steps: for any call, and for each character of an edit
COUNTING = 2  # how many times longer a step takes when it is counted
READING = 5  # steps, for each value in a result
WATCHED_STEPS, SPARE_STEPS = 20_000, 500  # for one call
DRIVEN = 5  # times as many steps for a driver, whose cases are layers with several channels


@dataclass
class WrongAnswer:
    """What an answer did on its cases, and the means to run it again within a budget."""

    key: Key
    outcomes: Sequence[Outcome]  # they end early if the answer hung
    bench: Bench
    cells: Sequence[str] = ()  # as the student sees them; the answer's comes first
    right_helpers: Collection[str] = ()  # other answers of theirs, which are known to be right
    demo_variables: Collection[str] = ()  # set in demonstration cells, which grading skips
    # The functions that other drivers of the same work ran, where no edit of those would do.
    hopeless: set[frozenset[FunctionCode]] = field(default_factory=set)
    budget: float = field(init=False)  # the steps that are left
    code: AnswerCode = field(default=AnswerCode(), init=False)

    def __post_init__(self) -> None:
        scale = DRIVEN if self.key.driver else 1
        self.budget = self.full_budget = scale * BUDGET
        self.watched_steps = scale * WATCHED_STEPS

    @functools.cached_property
    def failing(self) -> list[int]:
        """The indices of the cases that it fails, the clearest first."""
        return failures(self.key, self.outcomes)

    def run(
        self,
        cases: Sequence[Case],
        steps: int | None = None,
        versions: Sequence[EditedCode | None] = (None,),
        will_end: bool = False,
    ) -> list[Trial]:
        """Run the answer, or edited versions of it, on any cases, and charge that to the budget.

        `steps` is about what a call takes. If it is None, they are counted.
        """
        pickled, limit = [pickle.dumps(case) for case in cases], None
        if steps is None or (self._may_not_end and not will_end):
            limit = len(cases) * (self.watched_steps if steps is None else SPARE_STEPS + 8 * steps)
        trials = self.bench.run(versions, pickled, limit)
        calls = len(cases) * (CALL + (0 if limit else steps or 0)) + sum(map(len, pickled)) / 50
        self.budget -= sum(calls + COUNTING * each.steps + READING * each.size for each in trials)
        self.budget -= COMPILING * sum(max(map(len, each.sources)) for each in versions if each)
        return trials

    def watch(self, index: int, version: EditedCode | None = None) -> Trace:
        """Follow the answer line by line, on one of the key's cases."""
        return self.bench.watch(version, pickle.dumps(self.key.cases[index]), self.watched_steps)

    @property
    def may_be_uninitialised(self) -> bool:
        """Whether it calls `np.empty`, so that a result may hold whatever was in the memory."""
        return bool(re.search(r"\.empty(_like)?\(", self.code.text))

    @functools.cached_property
    def _may_not_end(self) -> bool:
        """Whether an edit could make a loop endless. Small cases keep any other loop short."""
        text, exercise = self.code.text, self.key.exercise
        is_unknown = not (self.code.functions and exercise and exercise.small_cases)
        has_open_loop = re.search(r"\bfor\b.*\bin\b(?!\s*(range|np.ndindex)\()", text)
        may_grow = re.search(r"append|extend|insert|\+=", text)
        may_recur = any(f.source.count(f"{f.name}(") > 1 for f in self.code.functions)
        is_open = re.search("while|itertools", text) or (has_open_loop and may_grow)
        return bool(is_unknown or may_recur or is_open)


def telling_cases(key: Key, outcomes: Sequence[Outcome]) -> list[Case]:
    """Return a few cases that an answer fails, on which to see what code a driver runs."""
    failing = failures(key, outcomes) if key.driver else []
    by_error = {(outcomes[index].error, outcomes[index].line): index for index in reversed(failing)}
    return [key.cases[i] for i in dict.fromkeys([*failing[:1], *by_error.values()][:4])]


@dataclass(frozen=True)
class Explanation:
    """A diagnoser's findings about one case, or about the failing cases as a whole."""

    findings: Iterable[Finding]
    index: int | None = None  # of that one case
    picture: str = ""  # of that case, as SVG


# An exercise's diagnosers are asked in turn, until one returns something. Its first explanation is
# shown. Any others are about other cases, and are used only if no edit makes the answer right.
Diagnoser = Callable[[WrongAnswer], Sequence[Explanation]]
