"""Put padgrade's work behind nbgrader's commands and buttons, in padgrade's courses only.

nbgrader has no setting that replaces a whole command, so importing this module wraps the methods
that are listed at its end. `ExchangeFactory` would need a line that released courses lack.
"""

import asyncio
import contextlib
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from nbgrader import converters
from nbgrader.exchange import ExchangeError, default

from padgrade.cli import nbgrader_commands as commands
from padgrade.course.config import CONFIG
from padgrade.course.folder import SEED, SETTINGS, Course
from padgrade.errors import CourseError

# It is given nbgrader's converter or exchange action, the course, and nbgrader's own method.
Work = Callable[[Any, Course, Callable[[], None]], None]

# padgrade reads these from the course's own file, so nbgrader must not have others from elsewhere.
_SHARED = re.compile(r"\w+_delimeter|\w+_directory|directory_structure|db_url")
_SECTIONS = ("CourseDirectory", "ClearSolutions", "ClearHiddenTests", "ClearMarkScheme")


def refuse_to_grade(_notebook: object, _resources: object) -> NoReturn:
    """Stop nbgrader's own Autograde, which gets this far only outside a whole course."""
    raise converters.NbGraderException(
        f"padgrade did not grade this. Run nbgrader autograde in a folder with {SETTINGS} in it."
    )


def _take_over(owner: type, method: str, work: Work) -> None:
    stock = getattr(owner, method)

    @functools.wraps(stock)
    def either(action: Any) -> None:
        root = Path(action.coursedir.root)
        if not _is_a_course(root):
            stock(action)
            return
        try:
            course = Course.open(root)
            _require_same_settings(action.config, course)
            with course.lock(lambda: _wait_or_give_up(action)), contextlib.chdir(course.root):
                work(action, course, lambda: stock(action))
        except CourseError as error:
            raise _failure(action, str(error)) from None
        except OSError as error:
            cure = "Check the path, its permissions and the free space, and try again."
            raise _failure(action, f"{error}. {cure}") from None

    setattr(owner, method, either)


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
