"""`check` and `progress`: try answers inside the student's own notebook, and show how they did."""

import copy
import functools
import html
import os
import sys
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from padcourse.exercises.built_in import BUILT_IN, lessons_for
from padcourse.exercises.personal.exercises import Personal
from padcourse.exercises.personal.rules import SAMPLE, Rule, plain_id
from padgrade.authoring.keys import PUBLIC_SEED, Key, Registry, read_key
from padgrade.authoring.timing import time_limit
from padgrade.diagnosis.explaining import needs_explaining
from padgrade.diagnosis.outside import overwriting
from padgrade.errors import CourseError
from padgrade.judge.calling import call, changed_arguments
from padgrade.judge.evidence import show_call
from padgrade.judge.guard import doors_fitted
from padgrade.judge.judging import judge
from padgrade.judge.outcome import TIME_LIMIT, Kind, Outcome
from padgrade.judge.steps import judge_step
from padgrade.judge.verdict import Verdict, did_not_finish, not_attempted
from padgrade.student import history, own_rule, progress_table, running_on, untried
from padgrade.student.diagnosing import diagnosed
from padgrade.student.flood import limit_printing
from padlib.language import _

_given: dict[str, str] = {}  # the keys of a course's own exercises, from its released notebooks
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


@dataclass
class _Calls:
    """What an answer's calls have done so far."""

    outcomes: list[Outcome] = field(default_factory=list)
    changed: set[int] = field(default_factory=set)  # the places of arguments that it wrote into


def check(exercise: Any, answer: Any = _UNSET) -> None:
    """Check the notebook's answer to an exercise, as in `check("same_padding")`.

    `exercise` is the exercise's name, or a function of that name. `answer` is the function or the
    formula to check, if it is not the caller's variable of that name. Returns None for a right
    answer, and raises an AssertionError for any other.

    >>> check("total_if_remainder", "max(k - r, 0)")
    ✓ total_if_remainder: right on all 1164 cases
    """
    name, variables = exercise, _callers_variables()
    names = [*BUILT_IN, *_given]
    if not (isinstance(name, str) and name in names):  # it may be the answer itself
        named = (each for each in names if variables.get(each, _UNSET) is exercise)
        name = next(named, getattr(exercise, "__name__", exercise))
        answer = answer if name is exercise else exercise
    rule = _rule(variables)
    key = _key(name, rule or SAMPLE)
    answer = variables.get(name, _UNSET) if answer is _UNSET else answer
    verdict = _lacking_rule(key, rule) or checked(key, answer)
    if verdict.groups and isinstance(key.lesson, Personal):  # the id may have been changed since
        words, id = _("{result}, by the rule for {id}"), plain_id(variables["student_id"])
        verdict = replace(verdict, headline=words.format(result=verdict.headline, id=id))
    _report(verdict)


def checked(key: Key, answer: Any) -> Verdict:
    """The verdict that `check` shows, with its diagnosis."""
    calls = _Calls()
    verdict = _try(key, answer, calls)
    if verdict.share == 1:
        return replace(verdict, findings=list(overwriting(key, calls.changed)))
    if not (calls.outcomes and needs_explaining(verdict) and _is_read()):
        return verdict
    cells = _shell().history_manager.input_hist_raw[::-1] if _shell() else []
    rule = key.lesson.rule if isinstance(key.lesson, Personal) else SAMPLE
    is_right = functools.partial(_is_right, rule)
    return diagnosed(verdict, key, answer, calls.outcomes, cells, lessons_for(rule), is_right)


def progress(*names: str) -> None:
    """Show how the notebook's answers to these exercises stand, and what to do next. Never raises.

    >>> total_if_remainder = "k - r"
    >>> progress("total_if_remainder", "padding_with_remainder")
    ✗ total_if_remainder (0 / 1): not right yet (mistake: total-no-clamp)
    ○ padding_with_remainder (0 / 2): not run yet
    0 of 3 points.
    Next: go back to total_if_remainder. Its check shows what fails, and it has hints.
    """
    variables, tried = _callers_variables(), []
    rule = _rule(variables)
    try:
        keys = [_key(name, rule or SAMPLE) for name in names or [""]]
    except CheckFailed as unknown:
        print(unknown)
        return
    for key in keys:
        answer = variables.get(key.name, _UNSET)
        try:
            tried.append((key, _lacking_rule(key, rule) or _try(key, answer, _Calls())))
        except KeyboardInterrupt:
            tried.append((key, did_not_finish(key.name)))
    if _in_notebook():
        _display(progress_table.as_html(tried), progress_table.as_text(tried))
    else:
        print(progress_table.as_text(tried))


def use_examples(key: str) -> None:
    """Let `check` try a course's own exercise. `padgrade release` writes the call for you."""
    try:
        _given[read_key(key).name] = key
    except CourseError as error:
        raise CheckFailed(str(error)) from None
    except (ValueError, KeyError, TypeError):
        words = _("The use_examples line has been changed. Copy it again from a fresh notebook.")
        raise CheckFailed(words) from None


def _callers_variables() -> dict[str, Any]:
    """The variables of the code that called `check` or `progress`."""
    caller = sys._getframe(2)
    return {**caller.f_globals, **caller.f_locals}


def _rule(variables: dict[str, Any]) -> Rule | None:
    """The sample's answers are public, so it is no rule to be graded by."""
    rule = own_rule.rule_in(variables)
    return None if rule == SAMPLE and not _is_read() else rule


def _lacking_rule(key: Key, rule: Rule | None) -> Verdict | None:
    if rule or not isinstance(key.lesson, Personal):
        return None
    return untried.no_rule(key.name, own_rule.type_your_id())


def _key(name: object, rule: Rule) -> Key:
    known = Registry(lessons_for(rule), _given)
    if isinstance(name, str) and name not in known:
        known = Registry(BUILT_IN, _given | _in_this_course(name))
    if isinstance(name, str) and name in known:
        return known.key(name, PUBLIC_SEED)
    words = _("There is no exercise called {name}. Give one of these names, in quotes: {names}.")
    own = _("If it is one of your course's own, run its check cell as you were given it.")
    raise CheckFailed(
        f"{words.format(name=repr(name), names=', '.join([*known.own, *BUILT_IN]))} {own}"
    )


def _in_this_course(name: str) -> dict[str, str]:
    """For an instructor who is writing a notebook in `source/`, which has no examples in it yet."""
    from padgrade.authoring.loading import own_exercises

    for folder in (Path.cwd(), *Path.cwd().parents):
        if os.access(folder / "course.toml", os.R_OK):
            try:
                return own_exercises(folder, PUBLIC_SEED, BUILT_IN).needing([name])
            except CourseError as error:
                raise CheckFailed(str(error)) from None
    return {}


def _is_right(rule: Rule, name: str, answer: Any) -> bool:
    return _try(_key(name, rule), answer, _Calls()).share == 1


def _try(key: Key, answer: Any, calls: _Calls) -> Verdict:
    if error := _error_in_its_cell(key.name, answer):
        return untried.cell_failed(key.name, error)
    if answer is _UNSET:
        if not _is_grading():
            return untried.not_run(key.name)
        advice = _("Nothing is called {name} yet. Run the cell with your answer first.")
        return not_attempted(key.name, advice.format(name=key.name))
    if key.formula:
        return judge_step(key, key.formula, answer)

    outcomes, timed_out = calls.outcomes, threading.Event()
    try:
        with doors_fitted(), time_limit(TIME_LIMIT, timed_out):
            for case in key.cases:
                arguments = copy.deepcopy(case)
                outcomes.append(call(answer, arguments, key.may_call))
                calls.changed.update(changed_arguments(case, arguments))
    except KeyboardInterrupt:
        del outcomes[len(key.cases) - 1 :]
        if not timed_out.is_set():
            words = _(
                "Interrupted while {call} was running. "
                "Is there a loop whose condition never changes?"
            )
            running = show_call(key, key.cases[len(outcomes)])
            raise CheckInterrupted(words.format(call=running)) from None
        words = _(
            "was still running after {seconds} seconds. "
            "Is there a loop whose condition never changes?"
        )
        outcomes.append(Outcome(Kind.STOPPED, text=words.format(seconds=f"{TIME_LIMIT:g}")))
    return judge(key, outcomes)


def _error_in_its_cell(name: str, answer: Any) -> SyntaxError | None:
    """The syntax error that makes `answer` out of date, if it is the notebook's own variable."""
    shell = _shell()
    if shell is None or _is_grading() or answer is not shell.user_ns.get(name, _UNSET):
        return None
    return history.syntax_error(name, shell.history_manager.input_hist_raw, shell.transform_cell)


def _shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def _is_grading() -> bool:
    """nbgrader sets this as it runs a notebook from top to bottom, and so does our grader."""
    return bool(os.environ.get("NBGRADER_EXECUTION"))


def _is_read() -> bool:
    """Whether a student is there to read a diagnosis."""
    return not _is_grading() or bool(os.environ.get("NBGRADER_VALIDATING"))


def _in_notebook() -> bool:
    """`nbgrader validate` has a kernel, but prints the error alone, so it counts as a terminal."""
    return hasattr(_shell(), "kernel") and not os.environ.get("NBGRADER_VALIDATING")


def _display(page: str, text: str) -> None:
    from IPython.display import display

    display({"text/html": page, "text/plain": text}, raw=True)


def _report(verdict: Verdict) -> None:
    right = verdict.share == 1
    if not _in_notebook():
        if not right:
            raise CheckFailed(verdict.text())
        print(f"✓ {verdict.text()}")
        return

    page = verdict.html(lambda latex: rf"\(\displaystyle {html.escape(latex)}\)")
    if right:
        page = f"<p><b>✓ {html.escape(verdict.title)}</b></p>{page}"
    if page:
        _display(page, verdict.text())
    if not right:
        if not _is_grading() and running_on.has_person(_shell()):
            running_on.forgive(_shell(), CheckFailed)
        raise CheckFailed(verdict.text(), shown=verdict.title)


if sys.platform == "emscripten" and _shell():
    limit_printing(_shell())
