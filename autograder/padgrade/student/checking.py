"""`check` and `progress`: try answers inside the student's own notebook, and show how they did."""

import contextlib
import copy
import os
import runpy
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from padgrade.authoring import packages
from padgrade.authoring.keys import PUBLIC_SEED, Key, Registry, packaged_key, read_key
from padgrade.authoring.model import Exercise
from padgrade.authoring.packages import Personalised
from padgrade.authoring.timing import time_limit
from padgrade.diagnosis.diagnoser import WrongAnswer, telling_cases
from padgrade.diagnosis.explain import argument_findings, explain, needs_explaining
from padgrade.diagnosis.pointing import start_in
from padgrade.diagnosis.workbench.bench import Workbench
from padgrade.diagnosis.workbench.driven import workbench
from padgrade.errors import CourseError
from padgrade.judge import importing
from padgrade.judge.calling import StandIn, answer_in, call, changed_arguments, replacing
from padgrade.judge.evidence import show_call, unknown_name
from padgrade.judge.guard import hooks_installed
from padgrade.judge.judging import judge, judge_of
from padgrade.judge.outcome import LAST_RESORT, LAYERS_TIME_LIMIT, TIME_LIMIT, Kind, Outcome
from padgrade.judge.verdict import State, Verdict, did_not_finish, not_attempted
from padgrade.student import history, notebook, progress_table, saved
from padgrade.student.notebook import CheckFailed, CheckInterrupted, ipython
from padgrade.student.progress_table import NotRun, Untried
from padlib.language import _, use_locale

SCRIPT = "check_work.py"  # in the release of an assignment with modules; it has their examples

_given: dict[str, str] = {}  # the keys of a course's own exercises, from its released notebooks
_UNSET: Any = object()


def check(exercise: Any, answer: Any = _UNSET) -> None:
    """Check the notebook's answer to an exercise, as in `check("same_padding")`.

    `exercise` is the exercise's name, or a function of that name. `answer` is the function or the
    formula to check, if it is not the caller's variable of that name. Returns None for a right
    answer, and raises an AssertionError for any other.

    >>> check("total_if_remainder", "max(k - r, 0)")
    ✓ total_if_remainder: right on all 1164 cases
    """
    name, variables = exercise, _callers_variables()
    names = [*packages.exercises(), *_given]
    if not (isinstance(name, str) and name in names):  # it may be the answer itself
        named = (each for each in names if variables.get(each, _UNSET) is exercise)
        name = next(named, getattr(exercise, "__name__", exercise))
        answer = answer if name is exercise else exercise
    with use_locale(saved.language()):
        variant = _personalised(variables, name)
        key = _key(name, variant)
        with _answer(key, variables, answer) as found:
            verdict = _waiting(key, variant) or checked(key, found, variant.exercises)
        if verdict.groups:  # say whose variant it was, since the id may have been changed since
            verdict = replace(verdict, headline=variant.label(verdict.headline))
        notebook.report(verdict, saved.earlier_feedback() if isinstance(verdict, NotRun) else "")


def verdict_on(name: str) -> Verdict:
    """Return the verdict, with its diagnosis, on an exercise that drives a module."""
    key = _key(name, Personalised())
    with _answer(key, {}) as found:
        return checked(key, found)


@contextlib.contextmanager
def _answer(key: Key, variables: dict[str, Any], given: Any = _UNSET) -> Iterator[Any]:
    """Give what to call: their function, or a driver. Their modules are read as now saved."""
    driver = key.driver
    if driver and driver.is_module:
        with importing.afresh(_folder_with(driver.modules), driver.modules):
            yield answer_in({}, key.name, driver)
        return
    answer = variables.get(key.answer_name, _UNSET) if given is _UNSET else given
    is_driven = driver and answer is not _UNSET
    yield answer_in(variables | {key.answer_name: answer}, "", driver) if is_driven else answer


def _folder_with(files: Iterable[str]) -> Path:
    """Return the nearest folder, from this one up, that has one of these files."""
    folders = (Path.cwd(), *Path.cwd().parents)
    return next((f for f in folders if any(os.access(f / n, os.R_OK) for n in files)), Path.cwd())


def checked(key: Key, answer: Any, personal: Mapping[str, Exercise] | None = None) -> Verdict:
    """Return the verdict that `check` shows, with its diagnosis. `personal` is their variant's."""
    outcomes, changed = list[Outcome](), set[int]()
    verdict = _try(key, answer, outcomes, changed)
    if verdict.share == 1:
        return replace(verdict, findings=list(argument_findings(key, changed)))
    if isinstance(verdict, Untried):
        return verdict
    if not (outcomes and needs_explaining(verdict) and notebook.has_reader()):
        return verdict

    bench = workbench(answer, key.may_call, telling_cases(key, outcomes))
    known = {} if key.driver and not key.exercise else {**packages.exercises(), **(personal or {})}
    cells = ipython().history_manager.input_hist_raw[::-1] if ipython() else []
    if bench.definitions:
        cells = sorted(cells, key=lambda cell: not start_in(cell, bench.definitions[0].code.source))
    called = [d.code.name for d in bench.definitions if verdict.groups and d.code.name != key.name]
    earlier = [known[n] for n in called if n in known and not judge_of(known[n]).is_typed]
    keys = {each.name: packaged_key(each, PUBLIC_SEED) for each in earlier}
    functions = {each.code.name: each.function for each in bench.definitions} | bench.variables
    sound = [name for name in keys if _is_right(keys[name], functions[name])]
    at_fault = _at_fault([each for each in earlier if each.name not in sound], key, bench)
    with time_limit(LAYERS_TIME_LIMIT if key.driver else LAST_RESORT, threading.Event()):
        wrong = WrongAnswer(key, outcomes, bench, cells, sound)
        return explain(verdict, wrong, at_fault, stop=KeyboardInterrupt)


def progress(*names: str) -> None:
    """Show how the notebook's answers to these exercises stand, and what to do next. Never raises.

    >>> total_if_remainder = "k - r"
    >>> progress("total_if_remainder", "padding_with_remainder")
    ✗ total_if_remainder (0 / 1): not right yet (mistake: total-no-clamp)
    ○ padding_with_remainder (0 / 2): not run yet
    0 of 3 points.
    Next: go back to total_if_remainder. Its check shows what fails, and it has hints.
    """
    variables = _callers_variables()
    with use_locale(saved.language()):
        try:
            keys = [_key(name, _personalised(variables, name)) for name in names or [""]]
        except CheckFailed as unknown:
            print(unknown)
            return
        tried = [(key, _standing(key, variables)) for key in keys]
        page = progress_table.as_html(tried)
        if all(isinstance(verdict, NotRun) for _exercise, verdict in tried):
            page += saved.earlier_feedback()
        notebook.show(page, progress_table.as_text(tried))


def _standing(key: Key, variables: dict[str, Any]) -> Verdict:
    """Return the verdict on the notebook's answer, with no diagnosis."""
    variant = _personalised(variables, key.name)
    try:
        with _answer(key, variables) as answer:
            return _waiting(key, variant) or _try(key, answer, [], set())
    except KeyboardInterrupt:
        return did_not_finish(key.name)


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
    """Return the variables of the code that called `check` or `progress`."""
    caller = sys._getframe(2)
    return {**caller.f_globals, **caller.f_locals}


def _personalised(variables: dict[str, Any], name: object) -> Personalised:
    """Return the student's variant, if the exercise of this name has variants."""
    for package in packages.installed().values():
        found = package.personalised(variables, is_graded=not notebook.has_reader())
        if isinstance(name, str) and name in found.exercises:
            return found
    return Personalised()


def _waiting(key: Key, variant: Personalised) -> Verdict | None:
    if not variant.waiting:
        return None
    headline, advice = variant.waiting
    return NotRun(key.name, headline, advice=advice, state=State.NOT_ATTEMPTED, next_step=advice)


def _key(name: object, variant: Personalised) -> Key:
    known = Registry({**packages.exercises(), **variant.exercises}, _given)
    try:
        if isinstance(name, str):  # an assignment's own exercise may have the name of a package's
            known = replace(known, own=_given | _in_this_assignment(name))
        if isinstance(name, str) and name not in known:
            known = replace(known, own=_given | _in_this_course(name))
    except CourseError as error:
        raise CheckFailed(str(error)) from None
    if isinstance(name, str) and name in known:
        return known.key(name, PUBLIC_SEED)
    words = _("There is no exercise called {name}. Give one of these names, in quotes: {names}.")
    own = _("If it is one of your course's own, run its check cell as you were given it.")
    listed = ", ".join([*known.own, *known.packaged])
    raise CheckFailed(f"{words.format(name=repr(name), names=listed)} {own}")


def _in_this_assignment(name: str) -> dict[str, str]:
    """Return the keys that were handed out in this folder or, in a source, are declared in it."""
    if name not in _given and os.access(script := _folder_with([SCRIPT]) / SCRIPT, os.R_OK):
        runpy.run_path(str(script))  # which calls `use_examples`
    if name in _given or not os.access(Path.cwd().parent.parent / "course.toml", os.R_OK):
        return {}
    from padgrade.authoring.declarations import FILE
    from padgrade.authoring.loading import Origin, compile_exercises

    if not (os.access(FILE, os.R_OK) and f"def {name}(".encode() in Path(FILE).read_bytes()):
        return {}
    modules = {path.as_posix(): list[str]() for path in Path().rglob("*.py")}
    return compile_exercises(Origin(Path.cwd(), modules), PUBLIC_SEED).needing([name])


def _in_this_course(name: str) -> dict[str, str]:
    """Return the enclosing course's keys, since a notebook in `source/` has no examples yet."""
    from padgrade.authoring.loading import own_exercises

    for folder in (Path.cwd(), *Path.cwd().parents):
        if os.access(folder / "course.toml", os.R_OK):
            return own_exercises(folder, PUBLIC_SEED, packages.exercises()).needing([name])
    return {}


def _is_right(key: Key, answer: Any) -> bool:
    return _try(key, answer, [], set()).share == 1


def _at_fault(wrong: list[Exercise], key: Key, bench: Workbench) -> list[str]:
    """Return the names of these earlier answers, if with right ones in their place it passes."""
    if not wrong:
        return []
    variables = bench.definitions[0].function.__globals__
    stand_ins = {each.name: StandIn(each, variables.get(each.name)) for each in wrong}
    with replacing(variables, stand_ins):
        return [each.name for each in wrong] if _is_right(key, bench.answer) else []


def _try(key: Key, answer: Any, outcomes: list[Outcome], changed: set[int]) -> Verdict:
    """Judge an answer. Fills in its outcomes, and the indices of arguments that it wrote into."""
    if error := _error_in_its_cell(key, answer):
        failed = progress_table.cell_failed(key.answer_name, error, judge_of(key.exercise).is_typed)
        return replace(failed, name=key.name)
    if answer is _UNSET:
        if not notebook.is_grading():
            return replace(progress_table.not_run(key.answer_name), name=key.name)
        advice = _("Nothing is called {name} yet. Run the cell with your answer first.")
        return not_attempted(key.name, advice.format(name=key.answer_name))
    if (own := judge_of(key.exercise)).is_typed:
        return own.judge_text(key, answer)

    timed_out, seconds = threading.Event(), LAYERS_TIME_LIMIT if key.driver else TIME_LIMIT
    try:
        with hooks_installed(), time_limit(seconds, timed_out):
            for case in key.cases:
                arguments = copy.deepcopy(case)
                outcomes.append(call(answer, arguments, key.may_call, forbid=key.forbid))
                changed.update(changed_arguments(case, arguments))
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
        outcomes.append(Outcome(Kind.STOPPED, text=words.format(seconds=f"{seconds:g}")))
    if missing := _name_not_run(outcomes):
        return progress_table.needs_cell(key.name, missing)
    return judge(key, outcomes)


def _name_not_run(outcomes: list[Outcome]) -> str:
    """Return a name that the answer could not find because its cell has not been run, or ""."""
    names = set(filter(None, map(unknown_name, outcomes)))
    return min(filter(saved.is_waiting_to_define, names), default="")


def _error_in_its_cell(key: Key, answer: Any) -> BaseException | None:
    """Return the error that makes `answer` out of date, if it is the notebook's own."""
    shell, name = ipython(), key.answer_name
    if shell is None or notebook.is_grading():
        return None
    if not key.driver and answer is not shell.user_ns.get(name, _UNSET):
        return None
    return history.failure(name, shell.history_manager.input_hist_raw, shell.transform_cell)


if ipython():
    history.watch(ipython())
