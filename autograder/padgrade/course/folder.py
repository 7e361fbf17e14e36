"""A course: an ordinary nbgrader folder, with a settings file and a secret seed."""

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import filelock
from traitlets.config.loader import Config

from padgrade.authoring import declarations, interpreter, packages
from padgrade.authoring.keys import Registry
from padgrade.authoring.loading import Origin, OwnExercises, compile_exercises, own_exercises
from padgrade.course import staging
from padgrade.course.config import CONFIG, CONFIG_TEXT, GUARD, GUARD_TEXT, Layout, load_config
from padgrade.course.settings import TEMPLATE, Settings
from padgrade.errors import CourseError, suggestion
from padgrade.execution.runtimes import Sandbox, default_sandbox
from padgrade.formats import checks
from padgrade.formats.cells import Cell
from padgrade.formats.files import (
    atomic_write,
    digest,
    is_clutter,
    paths_in,
    read_record,
    write_record,
)
from padgrade.formats.text import read_text
from padgrade.submission.modules import asked_for

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from padgrade.course.database import Database

SETTINGS, SEED = "course.toml", "secret_seed"
KEYS = ".keys"  # a cache of each assignment's own exercises


@dataclass(frozen=True)
class Course:
    """A course folder, with its settings read and checked."""

    root: Path
    seed: str
    settings: Settings
    config: Config
    layout: Layout
    database: "Database"
    sandbox: Sandbox  # that this command runs code in

    @classmethod
    def open(cls, root: Path, sandbox: Sandbox | None = None, is_served: bool = False) -> "Course":
        """Read the settings, and undo any release that was killed. `is_served` is `Database`'s."""
        from padgrade.course.database import Database  # SQLAlchemy is slow to import

        root = root.resolve()
        for name in (SETTINGS, SEED):
            if not (root / name).is_file():
                raise CourseError(
                    f"{root} has no {name}, so it is not a whole course. "
                    "Give the course's folder with --course, or make one with: padgrade init DIR"
                )
        settings, seed = Settings(root / SETTINGS), read_text(root / SEED).strip()
        if not seed:
            raise CourseError(f"{root / SEED} is empty. Put it back, or type any long text in it.")
        if not (root / GUARD).exists():
            with contextlib.suppress(OSError):  # in a read-only course, nbgrader can do no harm
                atomic_write(root / GUARD, GUARD_TEXT)
        config, layout = load_config(root)
        database, sandbox = Database(layout, is_served), sandbox or default_sandbox()
        course = cls(root, ascii(seed)[1:-1], settings, config, layout, database, sandbox)
        course._check_names()
        staging.recover(course.database)
        return course

    def _check_names(self) -> None:
        known = _folders(self.path("source"))
        for name, policy in self.settings.policies.items():
            if name not in known and not policy.lessons:
                advice = f"{suggestion(name, known)} To make a new one, list its lessons."
                problem = f"there is no assignment {name}. {_how_to_add(name) or advice}"
                self.settings.refuse(("assignments", name), problem)
            for lesson in set(policy.lessons) - set(known):
                advice = _how_to_add(lesson) or suggestion(lesson, known)
                problem = f"there is no lesson {lesson}. {advice}"
                self.settings.refuse(("assignments", name, "lessons"), problem)

    def path(self, step: str, assignment: str = ".", student: str = ".") -> Path:
        """Return the folder for one of nbgrader's steps: source, release, submitted and so on."""
        return self.layout.path(step, assignment, student)

    def assignments(self) -> list[str]:
        """List the assignments that are in `source/` or in `course.toml`."""
        return sorted({*_folders(self.path("source")), *self.settings.policies})

    def require(self, assignment: str) -> None:
        """Raise CourseError, with a suggestion, if there is no such assignment."""
        if assignment not in (known := self.assignments()):
            adding = f"To add that lesson, run: padgrade release {assignment}"
            raise CourseError(
                f"There is no assignment {assignment!r} in {self.path('source')}. "
                + (adding if _is_lesson(assignment) else suggestion(assignment, known))
            )

    def own_exercises(self) -> OwnExercises:
        """Load the exercises that the instructor has declared."""
        return own_exercises(self.root, self.seed, packages.exercises())

    def origin(self, assignment: str, stubs: Mapping[str, str]) -> Origin:
        """Return where an assignment's own exercises are run. `stubs` are its released modules."""
        modules = {path: asked_for(stub) for path, stub in stubs.items()}
        return Origin(self.path("source", assignment), modules, self.python(assignment))

    def assignment_exercises(self, assignment: str, stubs: Mapping[str, str]) -> OwnExercises:
        """Load what an assignment's exercises.py declares.

        That runs the solution, with all that it imports, so it is kept until the source changes.
        """
        folder, cache = self.path("source", assignment), self.root / KEYS / f"{assignment}.json"
        if not declarations.are_in(folder):
            return OwnExercises({}, {}, [])
        settings = json.dumps([self.seed, self.settings.policy(assignment).python, stubs])
        state = digest(
            {"": settings.encode()} | {n: p.read_bytes() for n, p in paths_in(folder).items()}
        )
        with contextlib.suppress(CourseError):  # a damaged one is made again
            if (kept := read_record(cache)).get("state") == state:
                return OwnExercises(*kept["exercises"])
        found = compile_exercises(self.origin(assignment, stubs), self.seed)
        if not found.problems:
            with contextlib.suppress(OSError):  # the course may be another instructor's
                write_record(cache, {"state": state, "exercises": found})
        return found

    def registry(
        self, cells: Iterable[Cell], assignment: str, stubs: Mapping[str, str]
    ) -> Registry:
        """Return the exercises for these cells. The course's code runs only if they need it.

        A name is the assignment's own, or else a package's, or else in the course's `exercises/`.
        One that was released as the course's own is never a package's, whatever is installed later.
        """
        code = [cell for cell in cells if cell.is_code and not cell.file]
        named = {name for cell in code for name in checks.all_named(cell.source)}
        released = {name for cell in code for name in cell.examples_for}
        lessons = {
            name: each for name, each in packages.exercises().items() if name not in released
        }
        own = self.assignment_exercises(assignment, stubs).needing(named) if named else {}
        if others := named - lessons.keys() - own.keys():
            own = own_exercises(self.root, self.seed, lessons).needing(others) | own
        return Registry(lessons, {name: own[name] for name in sorted(named & own.keys())})

    def python(self, assignment: str) -> str:
        """Return the path of the Python that `course.toml` names for an assignment, or ""."""
        if not (named := self.settings.policy(assignment).python):
            return ""
        path = self.root / Path(named).expanduser()
        found = str(path) if path.is_file() else shutil.which(named)
        if problem := interpreter.problem_with(found or str(path)):
            self.settings.refuse(("assignments", assignment, "python"), problem)
        return str(found)

    def students(self) -> list[str]:
        """List the folders in `submitted/`."""
        return _folders(self.path("submitted"))

    def lock(self, if_busy: Callable[[], object]) -> AbstractContextManager[object]:
        """Take the lock that lets in one writer at a time. It is freed if its holder is killed."""
        lock = filelock.FileLock(self.root / ".padgrade.lock")
        try:
            return lock.acquire(blocking=False)
        except filelock.Timeout:
            if_busy()
            return lock.acquire()

    def transaction(self, write: bool = False) -> AbstractContextManager["Connection"]:
        """Give a connection to the gradebook, inside one transaction."""
        return self.database.transaction(write)


def create_course(root: Path, files: dict[str, str]) -> Course:
    """Make a course that starts with these files, by their paths in it. Nothing is released."""
    require_plain_path(root)
    for name in (SETTINGS, SEED, CONFIG, "source", "release", "gradebook.db"):
        if (root / name).exists():
            raise CourseError(
                f"{root} already has {name}, which is left as it is. Use a new folder."
            )
    (root / "submitted").mkdir(parents=True, exist_ok=True)
    (root / SEED).touch(mode=0o600)
    (root / SEED).write_text(secrets.token_hex(32) + "\n", encoding="ascii")
    for name, text in (files | {CONFIG: CONFIG_TEXT, SETTINGS: TEMPLATE}).items():
        if not (root / name).exists():
            atomic_write(root / name, text)
    return Course.open(root)


def require_plain_path(root: Path) -> None:
    """Refuse a course folder whose path nbgrader would read as a pattern."""
    if signs := set(str(root.resolve())) & set("[*?"):
        raise CourseError(
            f"{root.resolve()} has {min(signs)!r} in it, which nbgrader takes for a file pattern. "
            "Use a folder without that character."
        )


def _is_lesson(name: str) -> bool:
    """Say whether a course package has this lesson. A start page has nothing to grade."""
    path = packages.lesson(name)
    return path is not None and b'"grade_id"' in path.read_bytes()


def _how_to_add(name: str) -> str:
    words = f"To add that lesson, take it out of this file while you run: padgrade release {name}"
    return words if _is_lesson(name) else ""


def _folders(parent: Path) -> list[str]:
    try:
        with os.scandir(parent) as listing:
            found = (e.name for e in listing if (Path(e) if e.is_symlink() else e).is_dir())
            return sorted(name for name in found if not is_clutter(name))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
