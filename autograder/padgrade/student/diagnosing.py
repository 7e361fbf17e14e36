"""Diagnose a wrong answer inside the student's own notebook."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from padgrade.authoring.keys import Key
from padgrade.authoring.model import Exercise
from padgrade.authoring.timing import time_limit
from padgrade.diagnosis.explaining import explain
from padgrade.diagnosis.lab import Lab, start_in
from padgrade.diagnosis.workbench.bench import Workbench
from padgrade.judge.outcome import LAST_RESORT, Outcome
from padgrade.judge.stand_ins import StandIn, replacing
from padgrade.judge.verdict import Verdict

IsRight = Callable[[str, Any], bool]  # of an exercise's name, and an answer to it


def diagnosed(
    verdict: Verdict,
    key: Key,
    answer: Any,
    outcomes: Sequence[Outcome],
    cells: Sequence[str],
    lessons: Mapping[str, Exercise],
    is_right: IsRight,
) -> Verdict:
    """`cells` are those that have been run, the latest first."""
    bench = Workbench(answer, key.may_call)
    if bench.written:
        cells = sorted(cells, key=lambda cell: not start_in(cell, bench.written[0].piece.source))
    called = [each.piece.name for each in bench.written[1:] if verdict.groups]
    earlier = [name for name in called if name in lessons and not lessons[name].formula]
    sound = [name for name in earlier if is_right(name, bench.around[name])]
    wrong = [lessons[name] for name in earlier if name not in sound]
    is_enough = wrong and _passes_without(wrong, key, bench, is_right)
    at_fault = [each.name for each in wrong] if is_enough else []
    with time_limit(LAST_RESORT, threading.Event()):
        lab = Lab(key, outcomes, bench, cells, sound)
        return explain(verdict, lab, at_fault, stop=KeyboardInterrupt)


def _passes_without(wrong: list[Exercise], key: Key, bench: Workbench, is_right: IsRight) -> bool:
    """Whether the answer is right, once right functions stand in for these."""
    stand_ins = {each.name: StandIn(each, bench.around[each.name]) for each in wrong}
    with replacing(bench.written[0].function.__globals__, stand_ins):
        return is_right(key.name, bench.answer)
