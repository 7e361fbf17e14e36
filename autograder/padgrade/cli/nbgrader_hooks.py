"""Put padgrade's work behind nbgrader's commands and buttons, in padgrade's courses only.

nbgrader has no setting that replaces a whole command, so importing this module wraps the methods
that are listed at its end. Its `ExchangeFactory` would need a line that existing courses lack.
"""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import json
import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

import nbformat
from markupsafe import Markup
from nbgrader import apps, converters
from nbgrader.exchange import ExchangeError, default
from nbgrader.server_extensions.formgrader import apihandlers, base, handlers

from padgrade.cli import formgrader, nbgrader_export
from padgrade.cli import nbgrader_commands as commands
from padgrade.course.assignments import Assignment
from padgrade.course.config import CONFIG
from padgrade.course.folder import SEED, SETTINGS, Course
from padgrade.errors import CourseError
from padgrade.marks.ledger import graded_assignments

# It is given nbgrader's converter or exchange action, the course, and nbgrader's own method.
Work = Callable[[Any, Course, Callable[[], None]], None]

# padgrade reads these from the course's own file, so nbgrader must not have others from elsewhere.
_SHARED = re.compile(r"\w+_delimeter|\w+_directory|directory_structure|db_url")
_SECTIONS = ("CourseDirectory", "ClearSolutions", "ClearHiddenTests", "ClearMarkScheme")
_ERROR_PAGE = Markup('<pre style="margin: 2em; white-space: pre-wrap">{}</pre>')

# True inside a call of formgrader's API, whose methods call one another.
_is_nested = contextvars.ContextVar("is_nested", default=False)


def refuse_to_grade(_notebook: object, _resources: object) -> NoReturn:
    """Stop nbgrader's own Autograde, which gets this far only outside a whole course."""
    raise converters.NbGraderException(
        f"padgrade did not grade this. Run nbgrader autograde in a folder with {SETTINGS} in it."
    )


def _wrap(owner: type, method: str, ours: Callable[..., Any]) -> None:
    """In our courses, have `ours` called in a method's place, with that method and then `self`."""
    stock = getattr(owner, method)

    @functools.wraps(stock)
    def either(action: Any, *args: Any, **options: Any) -> Any:
        if _is_a_course(Path(action.coursedir.root)):
            return ours(functools.partial(stock, action), action, *args, **options)
        return stock(action, *args, **options)

    setattr(owner, method, either)


def _open(action: Any) -> Course:
    """Return the course. Raises CourseError if nbgrader must not be used in it as it stands."""
    course = Course.open(Path(action.coursedir.root))
    course.database.check()
    return course


def _take_over(owner: type, method: str, work: Work) -> None:
    def command(stock: Callable[[], None], action: Any) -> None:
        try:
            course = _open(action)
            _require_same_settings(action.config, course)
            with course.lock(lambda: _wait_or_give_up(action)), contextlib.chdir(course.root):
                work(action, course, stock)
        except CourseError as error:
            raise _failure(action, str(error)) from None
        except OSError as error:
            cure = "Check the path, its permissions and the free space, and try again."
            raise _failure(action, f"{error}. {cure}") from None

    _wrap(owner, method, command)


def _correct(method: str, correct: Callable[..., None]) -> None:
    """Have each row that a method of formgrader's API returns corrected, or left out if emptied."""

    def rows(stock: Callable[..., Any], api: Any, *args: Any, **options: Any) -> Any:
        if _is_nested.get():
            return stock(*args, **options)
        corrector = formgrader.Rows(api, _open(api))
        token = _is_nested.set(True)
        try:
            found = stock(*args, **options)
        finally:
            _is_nested.reset(token)
        given = inspect.signature(stock).bind(*args, **options).arguments
        is_list = isinstance(found, list)
        for row in filter(None, found if is_list else [found]):
            correct(corrector, row, given.get("assignment_id"))
        return [row for row in found if row] if is_list else found

    _wrap(apps.NbGraderAPI, method, rows)


def _render(stock: Callable[..., str], handler: Any, template: str, **values: Any) -> str:
    """Return one of formgrader's pages, or in its place the reason that it would be wrong."""
    try:
        if handler.current_user:
            course = _open(handler)
            if (name := values.get("assignment_id")) in graded_assignments(course):
                Assignment.open(course, name)
    except CourseError as error:
        return _ERROR_PAGE.format(error)
    return stock(template, **values)


def _exporter(handler: Any) -> Any:
    """Return what turns a graded notebook into formgrader's page for marking it."""
    stock = handler.settings["nbgrader_exporter"]

    def from_filename(_path: str, resources: dict[str, Any]) -> Any:
        which = (resources[key] for key in ("assignment_id", "student", "notebook_id"))
        try:
            page = formgrader.page_to_mark(_open(handler), *which)
        except CourseError as error:
            return _ERROR_PAGE.format(error), resources
        return stock.from_notebook_node(nbformat.reads(json.dumps(page), 4), resources)

    is_ours = _is_a_course(Path(handler.coursedir.root))
    return SimpleNamespace(from_filename=from_filename) if is_ours else stock


def _save(stock: Callable[..., None], handler: Any, *args: str) -> None:
    """Back up each thing that is entered in formgrader, so that its loss would be noticed."""
    stock(*args)
    handler.finish()  # the marker need not wait for the copy
    with contextlib.suppress(CourseError):  # which their next page shows
        _open(handler).database.back_up()


def _export(_stock: Callable[[], None], app: Any) -> None:
    """Have `nbgrader export` go through padgrade, whichever exporter it was given."""
    apps.NbGrader.start(app)
    app.init_plugin()
    try:
        nbgrader_export.export(app.plugin_inst, _open(app))
    except (CourseError, OSError) as error:
        app.fail("%s", error)


def _is_a_course(root: Path) -> bool:
    """Look for two signs of three, so that a course that has lost one is not left to nbgrader."""
    config = (root / CONFIG).read_bytes() if (root / CONFIG).is_file() else b""
    imports_us = re.search(rb"(?m)^\s*(from|import) padgrade\b", config) is not None
    return sum([imports_us, (root / SETTINGS).exists(), (root / SEED).exists()]) >= 2


def _require_same_settings(config: Any, course: Course) -> None:
    for section in _SECTIONS:
        for name, value in config.get(section, {}).items():
            if _SHARED.fullmatch(name) and value != course.config.get(section, {}).get(name):
                raise CourseError(
                    f"nbgrader has a setting that padgrade's commands would not see. Put this line "
                    f"in {course.root / CONFIG}: c.{section}.{name} = {value!r}"
                )


def _wait_or_give_up(action: Any) -> None:
    """Wait for the lock, but not behind a button: that would freeze the whole Jupyter server."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        action.log.warning("Another padgrade is at work in this course. Waiting.")
    else:
        raise CourseError("Another padgrade is at work in this course. Try again when it is done.")


def _failure(action: Any, message: str) -> Exception:
    """Log the message, and return an error that nbgrader shows without a traceback."""
    action.log.error("%s", message)
    is_converter = isinstance(action, converters.BaseConverter)
    failure: Exception = (converters.NbGraderException if is_converter else ExchangeError)(message)
    return failure


_take_over(converters.GenerateAssignment, "start", commands.generate_assignment)
_take_over(converters.Autograde, "start", commands.autograde)
_take_over(converters.GenerateFeedback, "start", commands.generate_feedback)
_take_over(default.ExchangeReleaseAssignment, "start", commands.release_assignment)
_take_over(default.ExchangeCollect, "copy_files", commands.collect)
_take_over(default.ExchangeReleaseFeedback, "copy_files", commands.release_feedback)
_wrap(apps.ExportApp, "start", _export)

_correct("get_assignment", formgrader.Rows.assignment)
_correct("get_assignments", formgrader.Rows.assignment)
_correct("get_notebooks", formgrader.Rows.notebook)
_correct("get_submission", formgrader.Rows.submission)
_correct("get_submissions", formgrader.Rows.submission)
_correct("get_student_submissions", formgrader.Rows.submission)
_correct("get_notebook_submissions", formgrader.Rows.submitted_notebook)
_correct("get_student_notebook_submissions", formgrader.Rows.submitted_notebook)
_correct("get_student", formgrader.Rows.student)
_correct("get_students", formgrader.Rows.student)
_wrap(base.BaseHandler, "render", _render)
_wrap(apihandlers.GradeHandler, "put", _save)
_wrap(apihandlers.CommentHandler, "put", _save)
_wrap(apihandlers.AssignmentHandler, "put", _save)
handlers.SubmissionHandler.exporter = property(_exporter)
