"""What works on this machine and in this course, and how to mend the rest."""

import importlib.metadata
import importlib.util
import shutil
import tempfile
from collections.abc import Callable, Iterator
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

from padgrade.authoring.keys import Registry
from padgrade.course.assignments import Assignment, read_cells, with_exercises
from padgrade.course.folder import CONFIG, SETTINGS, Course
from padgrade.course.roster import read_roster
from padgrade.errors import CourseError
from padgrade.exercises.built_in import BUILT_IN
from padgrade.formats.files import lessons_folder
from padgrade.judge.outcome import TIME_LIMIT
from padgrade.runner.process import CannotRun, StudentProcess
from padgrade.runner.task import Task, grade_files
from padgrade.sandbox import confinement
from padlib.drawing.canvas import count

LEAST_DISK = 500 * 2**20
FULL_SANDBOX = "For the whole sandbox, grade on Linux 6.2 or later with Landlock switched on."


class Level(StrEnum):
    OK = auto()
    NOTE = auto()
    FAULT = auto()


class Finding(NamedTuple):
    level: Level
    text: str


def examine(root: Path) -> Iterator[Finding]:
    versions = (
        f"{name} {importlib.metadata.version(name)}"
        for name in ("padlib", "nbgrader", "jupyterlab")
    )
    yield Finding(Level.OK, ", ".join(versions))
    yield _attempt(_grade_a_lesson)
    if gaps := confinement.gaps():
        yield from (Finding(Level.NOTE, f"Not enforced: students' code can {gap}.") for gap in gaps)
        yield Finding(Level.NOTE, FULL_SANDBOX)
    else:
        yield _attempt(_try_the_sandbox)
    if not importlib.util.find_spec("distributed"):
        yield Finding(
            Level.NOTE, "--scheduler needs Dask. If you want it: pip install '.[cluster]'"
        )
    if (root / SETTINGS).exists():
        try:
            yield from _course(Course.open(root))
        except CourseError as error:
            yield Finding(Level.FAULT, str(error))
    else:
        yield Finding(Level.NOTE, f"{root.resolve()} is not a course. To check one, give --course.")


def _attempt(trial: Callable[[], str]) -> Finding:
    try:
        return Finding(Level.OK, trial())
    except (CannotRun, OSError) as error:
        cure = "Check that the temporary folder can be written to, and install padlib again."
        return Finding(Level.FAULT, f"Grading does not work here: {error}. {cure}")


def _grade_a_lesson() -> str:
    path = lessons_folder() / "05_padding.ipynb"
    lessons = Registry(BUILT_IN)
    task = Task(
        {path.stem: with_exercises(read_cells(path), lessons)}, lessons, {}, "trial", TIME_LIMIT
    )
    result = grade_files({path.name: path.read_bytes()}, task, [path.stem])[path.stem]
    if not result.ran:
        raise CannotRun(result.notes[0])
    return "A notebook runs in a process of its own, under the time and memory limits."


def _try_the_sandbox() -> str:
    with tempfile.TemporaryDirectory() as folder:
        private = Path(folder, "private")
        private.touch()
        process = StudentProcess({}, folder, TIME_LIMIT)
        tries = [f"open({str(private)!r})", "import socket; socket.socket()"]
        errors = [process.run(code).error for code in tries]
        process.close()
    if not all(error == PermissionError.__name__ for error in errors):
        raise CannotRun(f"the sandbox let a trial through ({errors})")
    return "The sandbox is whole: students' code could not read a private file or make a socket."


def _course(course: Course) -> Iterator[Finding]:
    yield Finding(Level.OK, f"{SETTINGS} is sound.")
    if roster := read_roster(course.settings):
        yield Finding(Level.OK, f"The roster has {count(len(roster), 'student')}.")
    if "padgrade" not in str(course.config.Autograde.get("autograde_preprocessors")):
        cure = f"Put back the lines that `padgrade init` wrote in {CONFIG}."
        yield Finding(Level.FAULT, f"nbgrader autograde would run code with no sandbox. {cure}")
    if shutil.disk_usage(course.root).free < LEAST_DISK:
        yield Finding(Level.FAULT, f"Under {LEAST_DISK >> 20} MB of the disk is free. Make room.")
    yield from (Finding(Level.FAULT, problem) for problem in course.own_exercises().problems)
    ready = []
    for name in course.assignments():
        try:
            if Assignment.open(course, name).unreleased():
                yield Finding(Level.NOTE, f"{name} has edited tests. Run: padgrade release {name}")
            ready.append(name)
        except CourseError as error:
            yield Finding(Level.FAULT, str(error))
    if ready:
        yield Finding(Level.OK, f"Ready to grade: {', '.join(ready)}.")
