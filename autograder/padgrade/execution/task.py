"""Grade one student's files: a function from bytes and settings to plain data."""

import contextlib
import functools
import hashlib
import pickle
import re
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from pathlib import Path

from pathvalidate import is_valid_filepath

import padlib
from padcourse import exercises
from padcourse.exercises.built_in import lessons_for
from padgrade import authoring, diagnosis, execution, formats, judge, student, submission
from padgrade.authoring.keys import Key, Registry
from padgrade.execution.marked import Verdicts
from padgrade.execution.marking import mark
from padgrade.execution.personal import Own, own_rule, personal_tests
from padgrade.execution.process import CannotRun, StudentProcess
from padgrade.execution.sandbox import confinement
from padgrade.execution.sandbox.watch import MAX_MEMORY
from padgrade.execution.withholding import withhold, withhold_for_want_of_id
from padgrade.formats.archives import Files
from padgrade.formats.cells import Cell, Notebooks, language_of
from padgrade.formats.notes import Code, Level, Note, note
from padgrade.judge.lookalikes import lookalike
from padgrade.submission.finding import Found, find
from padgrade.submission.suspicion import suspicions
from padlib.language import use_locale

DECIDING = (padlib, authoring, exercises, judge, diagnosis, student, formats, submission, execution)
ONLY_SHOWN = {"widgets", "practice", "sheet.py"}  # parts of padlib that no result depends on


@functools.cache
def version() -> str:
    """Changes whenever the code that decides a result does."""
    found = hashlib.sha256()
    for folder in (Path(package.__path__[0]) for package in DECIDING):
        for path in sorted(folder.rglob("*.py")):
            if path.relative_to(folder).parts[0] not in ONLY_SHOWN:
                found.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return found.hexdigest()


@dataclass(frozen=True)
class Task:
    """All that grading needs to know about an assignment."""

    masters: Notebooks  # with the hidden tests, without the solutions
    exercises: Registry
    files: Files  # data to put beside the notebooks
    seed: str
    timeout: float
    course: str = ""  # the folder that students' code is kept out of
    must_confine: bool = False
    memory: int = MAX_MEMORY  # bytes
    # By notebook, the grade ids of the tests that the instructor's own solution fails.
    unproven: Mapping[str, list[str]] = field(default_factory=dict)
    grader: str = field(default_factory=version)


class Ending(StrEnum):
    """How far a notebook got."""

    RAN = auto()
    FAILED = auto()  # through no fault that we can name
    UNREADABLE = auto()
    MISSING = auto()


class Status(StrEnum):
    """What staff are told, from the most pressing."""

    REVIEW = auto()
    UNREADABLE = auto()
    MISSING = auto()
    REPAIRED = auto()
    GRADED = auto()


@dataclass
class Result:
    """One student's result for one notebook."""

    state: Ending
    notes: list[Note]
    verdicts: Verdicts = field(default_factory=dict)
    cells: list[Cell] = field(default_factory=list)  # as they were run
    language: str = "en"  # of the notebook, and so of the verdicts
    beside: dict[str, int] = field(default_factory=dict)  # a checksum of each file that it names
    own: Own | None = None  # in lesson 11

    @property
    def ran(self) -> bool:
        return self.state is Ending.RAN

    @property
    def status(self) -> Status:
        if self.state in (Ending.UNREADABLE, Ending.MISSING):
            return Status(self.state)
        if self.state is Ending.FAILED or any(each.is_open_flag for each in self.notes):
            return Status.REVIEW
        is_repaired = any(each.code.level is Level.REPAIR for each in self.notes)
        return Status.REPAIRED if is_repaired else Status.GRADED


def unreadable(cause: Note, language: str = "en") -> Result:
    return Result(Ending.UNREADABLE, [cause], language=language)


def not_graded(cause: object) -> Result:
    return Result(Ending.FAILED, [note(Code.GRADING_FAILED, cause)])


def missing() -> Result:
    return Result(Ending.MISSING, [note(Code.NO_FILE)])


def grade_sent(files: Files, task: bytes, notebooks: list[str]) -> dict[str, Result]:
    """`grade_files`, in a pool or on a cluster. The task is the same each time, so it is kept."""
    return grade_files(files, _unpickled(task), notebooks)


_unpickled = functools.lru_cache(1)(pickle.loads)


def grade_files(files: Files, task: Task, notebooks: Collection[str]) -> dict[str, Result]:
    """The result for each of `notebooks`."""
    try:
        if task.grader != version() or (task.must_confine and confinement.gaps()):
            raise RuntimeError("this worker has another version of padgrade, or no sandbox")
        found = find(files, task.masters, set(task.files.values()))
        return {name: _grade(found[name], task, name) for name in notebooks}
    except Exception as error:  # one student's files must not stop the class
        return {name: not_graded(repr(error)) for name in notebooks}


def _grade(found: Found | Note | None, task: Task, name: str) -> Result:
    if found is None:
        return missing()
    if isinstance(found, Note):
        return unreadable(found, language_of(task.masters[name]))

    cells, files = found.rebuilt.cells, _placeable(found.beside, task.files)
    own, held = own_rule(task.masters[name], found)
    ruleless = [] if own else personal_tests(cells)
    keys = _keys([cell for cell in cells if cell.exercise and cell not in ruleless], task, own)
    process = StudentProcess(files, task.course, task.timeout, task.memory)
    with contextlib.closing(process), use_locale(found.language):
        try:
            marked = mark(cells, process, keys)
        except CannotRun as cause:
            return not_graded(cause)
        not_received, unproven = found.rebuilt.not_received, task.unproven.get(name, [])
        held += withhold(marked, cells, not_received, unproven, task.exercises.lessons)
        held += [withhold_for_want_of_id(marked, ruleless)] if ruleless else []
    notes = [*held, *found.notes, *found.rebuilt.notes, *suspicions(cells, found.beside)]
    text = "\n".join(cell.source for cell in cells)
    named = {name: zlib.crc32(data) for name, data in files.items() if is_named(name, text)}
    notes += marked.notes
    own = own and replace(own, lookalike=lookalike(own.rule, marked.fits))
    return Result(Ending.RAN, notes, marked.verdicts, cells, found.language, named, own)


def _keys(tests: list[Cell], task: Task, own: Own | None) -> dict[str, Key]:
    known = replace(task.exercises, lessons=lessons_for(own.rule)) if own else task.exercises
    return {test.exercise: known.key(test.exercise, task.seed) for test in tests}


def is_named(file: str, text: str) -> bool:
    """By its whole name or, for a module, as an import has it."""
    path = Path(file)
    is_imported = path.suffix == ".py" and re.search(
        rf"\b(from|import) .*\b{re.escape(path.stem)}\b", text
    )
    return path.name in text or bool(is_imported)


def _placeable(theirs: Files, ours: Files) -> Files:
    """Our files, and those of theirs that can be written beside them."""
    files = dict(ours)
    folders = {folder.as_posix() for name in files for folder in Path(name).parents}
    for name, data in theirs.items():
        parents = {folder.as_posix() for folder in Path(name).parents}
        is_safe = len(name.encode(errors="replace")) < 200 and name.isprintable()
        is_safe = is_safe and is_valid_filepath(name, platform="universal")
        if is_safe and name not in files and name not in folders and not parents & files.keys():
            files[name] = data
            folders |= parents
    return files
