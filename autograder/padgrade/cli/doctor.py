"""What works on this machine and in this course, and how to fix the rest."""

import contextlib
import importlib.metadata
import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum, auto
from pathlib import Path

from padcourse.building import lessons_folder
from padcourse.exercises.built_in import BUILT_IN
from padgrade.authoring.keys import Registry
from padgrade.course.assignments import Assignment, read_cells, with_exercises
from padgrade.course.config import CONFIG, GUARD
from padgrade.course.folder import SETTINGS, Course
from padgrade.course.imports import imports_in
from padgrade.course.roster import read_roster
from padgrade.course.tasks import runtime_of
from padgrade.errors import CourseError
from padgrade.execution import choosing
from padgrade.execution.launching import launch
from padgrade.execution.process import START_SECONDS, CannotRun, StudentProcess
from padgrade.execution.runtimes import UNCONFINED, Runtime, Sandbox
from padgrade.execution.task import Task, grade_files
from padgrade.formats.cells import as_file
from padgrade.judge.outcome import TIME_LIMIT
from padgrade.marks.ledger import graded_assignments, load_facts
from padlib.drawing.canvas import count

MIN_DISK = 500 * 2**20
IMPORT_SECONDS = 120

LESSON = "05_padding"
ANSWERS = {
    "split_padding_answer": "def split_padding(total):\n    return total // 2, (total + 1) // 2",
    "same_padding_answer": "def same_padding(n, k, s):\n    return -1, -1",
}
SHARES = {"split_padding": 1, "same_padding": 0}  # of their points, that those should earn


class Health(StrEnum):
    """How one check came out. Only a fault makes the command fail."""

    OK = auto()
    NOTE = auto()
    FAULT = auto()


Checks = Iterator[tuple[Health, str]]


def examine(root: Path, sandbox: Sandbox) -> Checks:
    """Check this machine, and the course if `root` is one."""
    packages = ("padlib", "nbgrader", "jupyterlab")
    yield Health.OK, ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    course = None
    if (root / SETTINGS).exists():
        try:
            course = Course.open(root, sandbox)
        except CourseError as error:
            yield Health.FAULT, str(error)
    else:
        yield Health.NOTE, f"{root.resolve()} is not a course. To check one, give --course."

    yield from _machine(course, sandbox)
    if not importlib.util.find_spec("distributed"):
        yield Health.NOTE, "--scheduler needs Dask. If you want it: pip install '.[cluster]'"
    if course:
        try:
            yield from _course(course)
        except CourseError as error:
            yield from ((Health.FAULT, line) for line in str(error).splitlines())


def _machine(course: Course | None, sandbox: Sandbox) -> Checks:
    try:
        runtime = choosing.choose(Runtime(sandbox))
        yield from _grade_a_lesson(course, runtime)
        yield from _describe_sandbox(sandbox, runtime.sandbox)
        if course:
            yield from _try_the_imports(course)
    except CourseError as error:
        yield Health.FAULT, f"Grading does not work here. {error}"
    except (CannotRun, OSError) as error:
        advice = "Fix what that names, or install padlib again in a new environment."
        yield Health.FAULT, f"Grading does not work here: {error}. {advice}"


def _describe_sandbox(wanted: Sandbox, chosen: Sandbox | None) -> Checks:
    if chosen is Sandbox.NONE:
        yield Health.NOTE, f"There is no sandbox, as you asked. {UNCONFINED}"
        return
    tried = "code could not read or write a private file, or open a connection"
    yield Health.OK, f"The sandbox works ({chosen}): {tried}."
    if wanted is Sandbox.AUTO and chosen is Sandbox.WASM:
        yield Health.NOTE, f"WebAssembly is slower, and has no PyTorch. {choosing.native_fault()}"


def _grade_a_lesson(course: Course | None, runtime: Runtime) -> Checks:
    folder, seed = (str(course.root), course.seed) if course else ("", "trial")
    with launch(runtime, {}, folder, START_SECONDS):
        pass  # for its own error, which grading puts in a note
    blank, lessons = read_cells(lessons_folder() / f"{LESSON}.ipynb"), Registry(BUILT_IN)
    work = [replace(cell, source=ANSWERS.get(cell.grade_id, cell.source)) for cell in blank]
    task = Task({LESSON: with_exercises(blank, lessons)}, lessons, {}, seed, TIME_LIMIT, folder)
    task = replace(task, runtime=runtime)
    result = grade_files({f"{LESSON}.ipynb": as_file(work)}, task, [LESSON])[LESSON]
    if not result.ran:
        raise CannotRun(result.notes[0])
    for name, share in SHARES.items():
        verdict = result.verdicts.get(name)
        if verdict is None or verdict.share != share:
            said = " ".join(verdict.text().split()) if verdict else "no mark"
            raise CannotRun(f"a trial answer should have earned {share:.0%}, but got: {said}")
    yield Health.OK, "A notebook with a right and a wrong answer got the right marks."


def _try_the_imports(course: Course) -> Checks:
    found: dict[str, set[str]] = {}
    for _package, statement, assignment in imports_in(course, "source"):
        found.setdefault(assignment, set()).add(statement)
    tried = set[tuple[Runtime, str]]()
    for assignment, statements in found.items():
        try:
            runtime = choosing.choose(runtime_of(course, assignment))
        except CourseError as error:
            yield Health.FAULT, f"{assignment}: {error}"
            continue
        if not runtime.python:  # or else `release` tries them, in that Python
            new = sorted(each for each in statements if (runtime, each) not in tried)
            tried.update((runtime, each) for each in new)
            yield from _try_statements(course, assignment, runtime, new)


def _try_statements(course: Course, name: str, runtime: Runtime, statements: list[str]) -> Checks:
    process = StudentProcess({}, str(course.root), IMPORT_SECONDS, runtime=runtime)
    with contextlib.closing(process):
        for statement in statements:
            if not (error := " ".join(process.run(statement).described.split())):
                continue
            where = f"{name} has `{statement}`, which"
            if not _works_outside(statement):
                advice = "If answers need it, install it in this Python."
                yield Health.NOTE, f"{where} fails here: {error}. {advice}"
            elif runtime.sandbox is Sandbox.WASM:
                advice = "A test that fails for that reason is pending. See docs/security.md."
                yield Health.NOTE, f"{where} fails only in the sandbox: {error}. {advice}"
            else:
                advice = "Install that package into this Python with pip, and not in editable mode."
                yield Health.FAULT, f"{where} fails only in the sandbox: {error}. {advice}"


def _works_outside(statement: str) -> bool:
    command = [sys.executable, "-P", "-c", f"import sys; sys.path = {sys.path!r}\n{statement}"]
    with contextlib.suppress(subprocess.TimeoutExpired):
        done = subprocess.run(command, input=b"", capture_output=True, timeout=IMPORT_SECONDS)
        return done.returncode == 0
    return False


def _course(course: Course) -> Checks:
    yield Health.OK, f"{SETTINGS} is valid."
    if roster := read_roster(course.settings):
        yield Health.OK, f"The roster has {count(len(roster), 'student')}."
    if "padgrade" not in str(course.config.Autograde.get("autograde_preprocessors")):
        advice = f"Put back the lines that `padgrade init` wrote in {CONFIG}."
        yield Health.FAULT, f"nbgrader autograde could run code with no sandbox. {advice}"
    if not (guard := course.root / GUARD).is_file() or b"padgrade" not in guard.read_bytes():
        advice = f"Move any settings from {guard} to that file, delete it, and run this again."
        yield Health.FAULT, f"If {CONFIG} broke, nbgrader would go on with no sandbox. {advice}"
    if shutil.disk_usage(course.root).free < MIN_DISK:
        yield Health.FAULT, f"Under {MIN_DISK >> 20} MB of the disk is free. Make room."
    yield from ((Health.FAULT, problem) for problem in course.own_exercises().problems)
    yield from _gradebook(course)
    ready = []
    for name in course.assignments():
        try:
            if Assignment.open(course, name).unreleased():
                yield Health.NOTE, f"{name} has edited tests. Run: padgrade release {name}"
            ready.append(name)
        except CourseError as error:
            yield Health.FAULT, str(error)
    if ready:
        yield Health.OK, f"Ready to grade: {', '.join(ready)}."


def _gradebook(course: Course) -> Checks:
    """Read every record, and check the backups. Raises CourseError if it is lost or damaged."""
    for name in graded_assignments(course) & set(course.assignments()):
        load_facts(Assignment.open(course, name))
    course.database.back_up()
    backups = course.database.backups
    if backups is None:
        yield Health.NOTE, "The gradebook is not a plain SQLite file. Back it up yourself."
    elif backups.is_behind():
        advice = "Check its permissions and the free space."
        yield Health.NOTE, f"The gradebook could not be copied to {backups.folder}. {advice}"
    elif newest := backups.newest():
        yield Health.OK, f"The gradebook is intact. Its newest backup is {newest}."
