"""`check`: try an answer inside the student's own notebook, and show what is wrong with it."""

import _thread
import contextlib
import copy
import html
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from padgrade.exercises import EXERCISES
from padgrade.exercises.model import Exercise, Step, cases
from padgrade.judge import judging
from padgrade.judge.calling import call
from padgrade.judge.outcome import Outcome
from padgrade.judge.steps import judge_step
from padgrade.judge.verdict import Verdict

PUBLIC_SEED = "practice"
ENDLESS = "Is there a loop whose condition never changes?"

_UNSET: Any = object()


class _Brief(BaseException):
    """An exception that IPython shows as one plain message, in place of a traceback."""

    def __init__(self, message: str, shown: str | None = None) -> None:
        super().__init__(message)
        self.shown = shown or message

    def _render_traceback_(self) -> list[str]:
        return self.shown.splitlines()


class CheckFailed(_Brief, AssertionError):
    """The answer is not right yet. Raising is what makes plain nbgrader withhold the marks."""


class CheckInterrupted(_Brief, KeyboardInterrupt):
    """The student stopped the kernel while their answer was running."""


def check(exercise: Any, answer: Any = _UNSET) -> None:
    """Check the notebook's answer to an exercise, as in `check("same_padding")`.

    `exercise` is the exercise's name, or a function of that name. `answer` is the function or the
    formula to check, if it is not the caller's variable of that name. Returns None for a right
    answer, and raises an AssertionError for any other.

    >>> check("total_if_remainder", "max(k - r, 0)")
    ✓ total_if_remainder: right on all 1164 cases
    """
    caller = sys._getframe(1)
    variables = {**caller.f_globals, **caller.f_locals}
    name = exercise
    if not (isinstance(name, str) and name in EXERCISES):  # it may be the answer itself
        named = (key for key in EXERCISES if variables.get(key, _UNSET) is exercise)
        name, answer = next(named, getattr(exercise, "__name__", None)), exercise
    if name not in EXERCISES:
        raise CheckFailed(
            f"There is no exercise called {name or exercise!r}. "
            f"Give one of these names, in quotes: {', '.join(EXERCISES)}."
        )
    if answer is _UNSET:
        answer = variables.get(name, _UNSET)
    _report(_try(EXERCISES[name], answer))


def _try(exercise: Exercise, answer: Any) -> Verdict:
    if answer is _UNSET:
        advice = f"Nothing is called {exercise.name} yet. Run the cell with your answer first."
        return Verdict(exercise.name, judging.NOT_ATTEMPTED, advice=advice)
    if isinstance(exercise, Step):
        return judge_step(exercise, PUBLIC_SEED, answer)

    tried, outcomes, timed_out = cases(exercise, PUBLIC_SEED), [], threading.Event()
    try:
        with _time_limit(timed_out):
            for case in tried:
                outcomes.append(call(answer, copy.deepcopy(case), exercise.may_call))
    except KeyboardInterrupt:
        del outcomes[len(tried) - 1 :]
        if not timed_out.is_set():
            running = judging.show_call(exercise, tried[len(outcomes)])
            raise CheckInterrupted(f"Interrupted while {running} was running. {ENDLESS}") from None
        text = f"was still running after {judging.TIME_LIMIT:g} seconds. {ENDLESS}"
        outcomes.append(Outcome("stopped", text=text))
    return judging.judge(exercise, PUBLIC_SEED, outcomes)


@contextlib.contextmanager
def _time_limit(timed_out: threading.Event) -> Iterator[None]:
    """Press the stop button for the student: an endless loop that appends soon fills the memory."""

    def interrupt() -> None:
        timed_out.set()
        _thread.interrupt_main()

    timer = threading.Timer(judging.TIME_LIMIT, interrupt)
    debugging = sys.gettrace() is not None
    if threading.current_thread() is threading.main_thread() and not debugging:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _report(verdict: Verdict) -> None:
    right = verdict.share == 1
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    # `nbgrader validate` prints the error alone, so there it has to say everything.
    if not hasattr(shell, "kernel") or os.environ.get("NBGRADER_VALIDATING"):
        if not right:
            raise CheckFailed(verdict.text())
        print(f"✓ {verdict.title}")
        return

    from IPython.display import display

    page = verdict.html(lambda latex: rf"\(\displaystyle {html.escape(latex)}\)")
    if right:
        page = f"<p><b>✓ {html.escape(verdict.title)}</b></p>{page}"
    if page:
        display({"text/html": page, "text/plain": verdict.text()}, raw=True)
    if not right:
        raise CheckFailed(verdict.text(), shown=verdict.title)
