"""A course: an ordinary nbgrader folder, with a settings file and a secret seed."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import sqlalchemy
from traitlets.config.loader import Config

from padcourse.exercises.built_in import BUILT_IN
from padgrade.authoring.keys import Registry
from padgrade.authoring.loading import Own, own_exercises
from padgrade.course.backups import Backups
from padgrade.course.config import (
    CONFIG,  # MOVED  # noqa
    Layout,
    load_config,
)
from padgrade.course.database import Database
from padgrade.course.settings import Settings
from padgrade.course.staging import Staging
from padgrade.errors import CourseError, suggestion
from padgrade.formats import checks
from padgrade.formats.archives import is_clutter
from padgrade.formats.cells import Cell
from padgrade.formats.files import lessons_folder
from padgrade.formats.text import read_text

SETTINGS, SEED = "course.toml", "secret_seed"


@dataclass(frozen=True)
class Course:
    """A course folder, with its settings read and checked."""

    root: Path
    seed: str
    settings: Settings
    config: Config
    layout: Layout
    database: Database

    @classmethod
    def open(cls, root: Path) -> "Course":
        """Read a course's settings, and undo any release that was killed."""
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
        config, layout = load_config(root)
        course = cls(root, ascii(seed)[1:-1], settings, config, layout, Database(layout))
        course._check_names()
        Staging(layout, course.database).recover()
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
        return sorted({*_folders(self.path("source")), *self.settings.policies})

    def require(self, assignment: str) -> None:
        if assignment not in (known := self.assignments()):
            adding = f"To add that lesson, run: padgrade release {assignment}"
            raise CourseError(
                f"There is no assignment {assignment!r} in {self.path('source')}. "
                + (adding if _is_lesson(assignment) else suggestion(assignment, known))
            )

    def own_exercises(self) -> Own:
        return own_exercises(self.root, self.seed, BUILT_IN)

    def registry(self, cells: Iterable[Cell]) -> Registry:
        """The exercises that these cells name. For a lesson, none of the course's code is run."""
        named = {name for cell in cells if cell.is_code for name in checks.all_named(cell.source)}
        others = named - BUILT_IN.keys()
        own = self.own_exercises().needing(others) if others else {}
        return Registry(BUILT_IN, {name: own[name] for name in sorted(others & own.keys())})

    def students(self) -> list[str]:
        return _folders(self.path("submitted"))

    @contextlib.contextmanager
    def lock(self, if_busy: Callable[[], object]) -> Iterator[None]:
        """One writer at a time. The system frees the lock if its holder is killed."""
        lock = filelock.FileLock(self.root / ".padgrade.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            if_busy()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def transaction(
        self, write: bool = False
    ) -> contextlib.AbstractContextManager[sqlalchemy.Connection]:
        """Give a connection to the gradebook, inside one transaction."""
        return self.database.transaction(write)

    def backups(self) -> Backups | None:  # TEMPORARY
        return self.database.backups()

    def gradebook(self) -> contextlib.AbstractContextManager[Any]:  # TEMPORARY
        return self.database.gradebook()


def _is_lesson(name: str) -> bool:
    return name in (path.stem for path in lessons_folder().glob("*.ipynb") if path.stem[:2] != "00")


def _how_to_add(name: str) -> str:
    words = f"To add that lesson, take it out of this file while you run: padgrade release {name}"
    return words if _is_lesson(name) else ""


def _folders(parent: Path) -> list[str]:
    return sorted(p.name for p in parent.glob("*") if p.is_dir() and not is_clutter(p.name))
