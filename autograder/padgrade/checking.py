"""`check` and `progress`: try answers inside the student's own notebook, and show how they did."""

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
from padgrade.judge import judging, summary
from padgrade.judge.calling import call
from padgrade.judge.outcome import Outcome
from padgrade.judge.steps import judge_step
from padgrade.judge.verdict import DID_NOT_FINISH, NOT_ATTEMPTED, Verdict
from padlib.language import _

PUBLIC_SEED = "practice"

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
    name, variables = exercise, _callers_variables()
    if not (isinstance(name, str) and name in EXERCISES):  # it may be the answer itself
        named = (key for key in EXERCISES if variables.get(key, _UNSET) is exercise)
        name, answer = next(named, getattr(exercise, "__name__", None)), exercise
    if name not in EXERCISES:
        raise CheckFailed(_no_such(name or exercise))
    if answer is _UNSET:
        answer = variables.get(name, _UNSET)
    _report(_try(EXERCISES[name], answer))


def progress(*names: str) -> None:
    """Show how the notebook's answers to these exercises stand, and what to do next. Never raises.

    >>> total_if_remainder = "k - r"
    >>> progress("total_if_remainder", "padding_with_remainder")
    ✗ total_if_remainder (0 / 1): not right yet (mistake: total-no-clamp)
    ○ padding_with_remainder (0 / 2): not attempted yet
    0 of 3 points.
    Next: go back to total_if_remainder. Its check shows what fails, and it has hints.
    """
    if unknown := [name for name in names or [""] if str(name) not in EXERCISES]:
        print(_no_such(unknown[0]))
        return
    variables, verdicts = _callers_variables(), []
    for name in names:
        try:
            verdicts.append(_try(EXERCISES[name], variables.get(name, _UNSET)))
        except KeyboardInterrupt:
            verdicts.append(Verdict(name, DID_NOT_FINISH))
    if _in_notebook():
        _display(summary.as_html(verdicts), summary.as_text(verdicts))
    else:
        print(summary.as_text(verdicts))


def _callers_variables() -> dict[str, Any]:
    """The variables of the code that called `check` or `progress`."""
    caller = sys._getframe(2)
    return {**caller.f_globals, **caller.f_locals}


def _no_such(name: object) -> str:
    words = _("There is no exercise called {name}. Give one of these names, in quotes: {names}.")
    return words.format(name=repr(name), names=", ".join(EXERCISES))


def _try(exercise: Exercise, answer: Any) -> Verdict:
    if answer is _UNSET:
        advice = _("Nothing is called {name} yet. Run the cell with your answer first.")
        return Verdict(exercise.name, NOT_ATTEMPTED, advice=advice.format(name=exercise.name))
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
            words = _(
                "Interrupted while {call} was running. "
                "Is there a loop whose condition never changes?"
            )
            raise CheckInterrupted(words.format(call=running)) from None
        words = _(
            "was still running after {seconds} seconds. "
            "Is there a loop whose condition never changes?"
        )
        outcomes.append(Outcome("stopped", text=words.format(seconds=f"{judging.TIME_LIMIT:g}")))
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


def _in_notebook() -> bool:
    """`nbgrader validate` has a kernel, but prints the error alone, so it counts as a terminal."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") and not os.environ.get("NBGRADER_VALIDATING")


def _display(page: str, text: str) -> None:
    from IPython.display import display

    display({"text/html": page, "text/plain": text}, raw=True)


def _report(verdict: Verdict) -> None:
    right = verdict.share == 1
    if not _in_notebook():
        if not right:
            raise CheckFailed(verdict.text())
        print(f"✓ {verdict.title}")
        return

    page = verdict.html(lambda latex: rf"\(\displaystyle {html.escape(latex)}\)")
    if right:
        page = f"<p><b>✓ {html.escape(verdict.title)}</b></p>{page}"
    if page:
        _display(page, verdict.text())
    if not right:
        raise CheckFailed(verdict.text(), shown=verdict.title)
