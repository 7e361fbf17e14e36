"""Diagnose a wrong answer inside the student's own notebook."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from padgrade.authoring.keys import Key
from padgrade.authoring.timing import time_limit
from padgrade.exercises.built_in import BUILT_IN
from padgrade.judge.diagnosis.explaining import explain
from padgrade.judge.diagnosis.lab import start_in
from padgrade.judge.outcome import LAST_RESORT, Outcome
from padgrade.judge.stand_ins import StandIn, replacing
from padgrade.judge.verdict import Verdict
from padgrade.judge.workbench.bench import Workbench

IsRight = Callable[[str, Any], bool]  # of an exercise's name, and an answer to it


def diagnosed(
    verdict: Verdict,
    key: Key,
    answer: Any,
    outcomes: Sequence[Outcome],
    cells: Sequence[str],
    is_right: IsRight,
) -> Verdict:
    """`cells` are those that have been run, the latest first."""
    bench, timed_out = Workbench(answer, key.may_call), threading.Event()
    if bench.written:
        cells = sorted(cells, key=lambda cell: not start_in(cell, bench.written[0].piece.source))
    helpers = _at_fault(key, bench, is_right) if verdict.groups else []
    try:
        with time_limit(2 * LAST_RESORT, timed_out):
            return explain(verdict, key, outcomes, bench, cells, helpers)
    except KeyboardInterrupt:
        if not timed_out.is_set():
            raise
        return verdict


def _at_fault(key: Key, bench: Workbench, is_right: IsRight) -> list[str]:
    """The wrong answers that this one calls, if it needs nothing but to have them right."""
    called = (each.piece.name for each in bench.written[1:])
    earlier = [name for name in called if name in BUILT_IN and not BUILT_IN[name].formula]
    wrong = {
        name: StandIn(BUILT_IN[name], bench.around[name])
        for name in earlier
        if name != key.name and not is_right(name, bench.around[name])
    }
    if not wrong:
        return []
    with replacing(bench.written[0].function.__globals__, wrong):
        return list(wrong) if is_right(key.name, bench.answer) else []
