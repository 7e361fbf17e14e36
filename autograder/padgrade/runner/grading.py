"""Grade one student's files: a function from bytes and settings to plain data."""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import padgrade
import padlib
from padgrade.judge.verdict import Verdict
from padgrade.runner.archives import Files
from padgrade.runner.finding import Found, find
from padgrade.runner.marking import mark
from padgrade.runner.notebook import Cell, language_of
from padgrade.runner.notes import Note, doubt, remark
from padgrade.runner.process import CannotRun, StudentProcess
from padgrade.runner.suspicion import suspicions
from padgrade.sandbox import confinement
from padlib.language import speaking


@functools.cache
def version() -> str:
    """Changes whenever the code that decides a result does."""
    ours = Path(padgrade.__file__).parent
    folders = [Path(padlib.__file__).parent, ours / "exercises", ours / "judge", ours / "runner"]
    paths = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    text = b"".join(path.read_bytes().replace(b"\r\n", b"\n") for path in paths)
    return hashlib.sha256(text).hexdigest()


@dataclass(frozen=True)
class Task:
    """All that grading needs to know about an assignment."""

    masters: dict[str, list[Cell]]  # by notebook: with the hidden tests, without the solutions
    files: Files  # data to put beside the notebooks
    seed: str
    timeout: float
    course: str = ""  # the folder that students' code is kept out of
    must_confine: bool = False
    grader: str = field(default_factory=version)


@dataclass
class Result:
    """One student's result for one notebook."""

    state: str  # ran, failed (through no fault that we can name), unreadable or missing
    notes: list[Note]
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by the test cell's grade id
    cells: list[Cell] = field(default_factory=list)  # as they were run
    language: str = "en"  # of the notebook, and so of the verdicts

    @property
    def status(self) -> str:
        kinds = {note.kind for note in self.notes}
        if self.state in ("unreadable", "missing"):
            return self.state
        if self.state == "failed" or "doubt" in kinds:
            return "review"
        return "repaired" if "repair" in kinds else "graded"


def not_graded(cause: object) -> Result:
    return Result("failed", [doubt("not graded: {}", cause)])


def missing() -> Result:
    return Result("missing", [remark("no file was handed in")])


def grade_sent(files: Files, task: bytes, notebooks: list[str]) -> dict[str, Result]:
    """`grade_files`, in a pool or on a cluster. The task is the same each time, so it is kept."""
    return grade_files(files, _unpickled(task), notebooks)


_unpickled = functools.lru_cache(1)(pickle.loads)


def grade_files(files: Files, task: Task, notebooks: Collection[str]) -> dict[str, Result]:
    """The result for each of `notebooks`."""
    try:
        if task.grader != version() or (task.must_confine and confinement.gaps()):
            raise RuntimeError("this worker has another version of padgrade, or no sandbox")
        given = set(task.files.values())  # they need not hand our own data back, but may
        found = find(
            {n: data for n, data in files.items() if data not in given or not data}, task.masters
        )
        return {name: _grade(found[name], task, name) for name in notebooks}
    except Exception as error:  # one student's files must not stop the class
        return {name: not_graded(repr(error)) for name in notebooks}


def _grade(found: Found | Note | None, task: Task, name: str) -> Result:
    if found is None:
        return missing()
    if isinstance(found, Note):
        return Result("unreadable", [found], language=language_of(task.masters[name]))

    cells, files = found.rebuilt.cells, _placeable(found.beside, task.files)
    with contextlib.closing(StudentProcess(files, task.course, task.timeout)) as process:
        try:
            with speaking(found.language):
                verdicts = mark(cells, process, task.seed)
        except CannotRun as cause:
            return not_graded(cause)
    notes = [*found.notes, *found.rebuilt.notes, *suspicions(cells, found.beside)]
    for verdict in verdicts.values():
        if verdict.trick == "library":
            notes.append(doubt("{} calls the padlib function that it is meant to be", verdict.name))
        elif verdict.trick == "table":
            notes.append(doubt("{} is right on the visible cases and few others", verdict.name))
    return Result("ran", notes, verdicts, cells, found.language)


def _placeable(theirs: Files, ours: Files) -> Files:
    """Our files, and those of theirs that can be written beside them."""
    files = dict(ours)
    folders = {folder.as_posix() for name in files for folder in Path(name).parents}
    for name, data in theirs.items():
        parents = {folder.as_posix() for folder in Path(name).parents}
        plain = name.isprintable() and len(name.encode()) < 200 and not set(name) & set('\\:*?"<>|')
        if plain and name not in files and name not in folders and not parents & files.keys():
            files[name] = data
            folders |= parents
    return files
