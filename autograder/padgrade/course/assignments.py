"""An assignment as it was released: its notebooks with their hidden tests, and their points."""

import contextlib
import functools
import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.utils import find_all_files

from padgrade.course.files import CourseError, lessons_folder, read_text, suggestion
from padgrade.course.folder import Course
from padgrade.course.settings import Policy, Settings
from padgrade.runner.archives import Files
from padgrade.runner.grading import Task
from padgrade.runner.notebook import (
    TRANSLATIONS,
    Cell,
    exercise_name,
    graded_cells,
    has_tag,
    is_test,
    mark_name,
    nbgrader,
)
from padlib.language import LANGUAGES

Notebooks = dict[str, list[Cell]]
Points = dict[str, dict[str, float]]  # by notebook, then by grade id


@dataclass(frozen=True)
class Assignment:
    course: Course
    name: str
    masters: Notebooks
    files: Files
    points: Points

    @classmethod
    def open(cls, course: Course, name: str) -> "Assignment":
        course.require(name)
        source = course.path("source", name)
        data = map(Path, find_all_files(str(source), [*course.layout.ignore, "*.ipynb"]))
        files = {path.relative_to(source).as_posix(): path.read_bytes() for path in sorted(data)}
        for theirs in course.config.Autograde.get("exclude_overwriting", {}).get(name, []):
            files.pop(theirs, None)  # nbgrader's setting for a file that students edit
        with course.gradebook() as book:
            masters = _masters(course, book, name)
        if not masters or not set(policy(course, name).lessons) <= set(masters):
            raise CourseError(
                f"{name} is not released, or its release is damaged or out of date. "
                f"Run: padgrade release {name}"
            )
        return cls(course, name, masters, files, points(course.settings, name, masters))

    @property
    def policy(self) -> Policy:
        return policy(self.course, self.name)

    @property
    def report(self) -> Path:
        return self.course.root / "reports" / f"{self.name}.html"

    def path(self, step: str, student: str) -> Path:
        return self.course.path(step, self.name, student)

    def attempts(self, student: str) -> Path:
        """Where their earlier attempts are kept."""
        return self.course.root / "attempts" / student / self.name

    def on_the_clock(self, time: str) -> datetime:
        """A platform's time, which has no zone of its own."""
        due = self.policy.due
        zone = self.course.settings.zone or (due.tzinfo if due else UTC)
        return datetime.fromisoformat(time).replace(tzinfo=zone)

    def task(self, timeout: float, must_confine: bool = False) -> Task:
        course = self.course
        return Task(self.masters, self.files, course.seed, timeout, str(course.root), must_confine)

    @functools.cached_property
    def tests(self) -> dict[str, str]:
        """By notebook, a digest of all that decides its results. Prose and weights do not."""
        shared = digest({**self.files, "": self.course.seed.encode()})
        return {
            name: digest({shared: json.dumps(_essence(cells)).encode()})
            for name, cells in self.masters.items()
        }

    def unreleased(self) -> list[str]:
        """The notebooks whose tests or points have been edited in `source/` since their release."""

        def tests(cells: list[Cell]) -> dict[str, Any]:
            return {
                nbgrader(c, "grade_id"): (nbgrader(c, "points"), is_test(c) and c["source"].strip())
                for c in graded_cells(cells)
            }

        edited = []
        for name, master in self.masters.items():
            with contextlib.suppress(OSError, ValueError, CourseError):
                ours = tests(read_cells(self.path("source", ".") / f"{name}.ipynb"))
                generated = "AUTOTEST" in str(ours)  # nbgrader writes those out as it releases
                if not generated and not ours.items() <= tests(master).items():
                    edited.append(name)
        return edited


def policy(course: Course, name: str) -> Policy:
    return course.settings.policies.get(name, Policy())


def digest(files: Files) -> str:
    parts = (ascii(name).encode() + hashlib.sha256(files[name]).digest() for name in sorted(files))
    return hashlib.sha256(b"".join(parts)).hexdigest()


def read_cells(path: Path) -> list[Cell]:
    """As plain dictionaries, which are quicker to copy and to send than nbformat's."""
    notebook = nbformat.reader.reads(read_text(path))
    cells: list[Cell] = json.loads(json.dumps(notebook["cells"]))
    return cells


def points(settings: Settings, name: str, notebooks: Notebooks) -> Points:
    """Those in the notebooks, unless `course.toml` gives others."""
    wanted = settings.policies.get(name, Policy())
    cells = {notebook: graded_cells(notebooks[notebook]) for notebook in notebooks}
    names = [mark_name(cell) for notebook in cells for cell in cells[notebook]]
    for key in wanted.points.keys() - names:
        problem = f"{name} has no exercise {key}. {suggestion(key, names)}"
        settings.refuse(("assignments", name, "points", key), problem)
    found = {
        notebook: {
            nbgrader(c, "grade_id"): wanted.points.get(mark_name(c), float(nbgrader(c, "points")))
            for c in cells[notebook]
        }
        for notebook in cells
    }
    total = sum(sum(own.values()) for own in found.values())
    scale = wanted.total / total if wanted.total is not None and total else 1
    return {notebook: {id: p * scale for id, p in found[notebook].items()} for notebook in found}


def _masters(course: Course, book: Any, name: str) -> Notebooks:
    """Each released notebook, with its hidden tests put back from the gradebook."""
    masters = {}
    try:
        for notebook in book.find_assignment(name).notebooks:
            cells = read_cells(course.path("release", name) / f"{notebook.name}.ipynb")
            whole = {cell.name: cell.source for cell in notebook.source_cells}
            for cell in filter(lambda cell: nbgrader(cell, "grade_id"), cells):
                if nbgrader(cell, "grade") or nbgrader(cell, "grade_id") in whole:
                    cell["source"] = whole[nbgrader(cell, "grade_id")]
            masters[notebook.name] = _with_translations(cells, notebook.name)
    except (FileNotFoundError, ValueError, KeyError, AttributeError, nbformat.ValidationError):
        return {}
    return masters


def _with_translations(cells: list[Cell], lesson: str) -> list[Cell]:
    """So that a lesson's own prose is known in any language, even if the cells' ids are lost."""
    paths = (lessons_folder(language) / f"{lesson}.ipynb" for language in LANGUAGES)
    twins = [twin for path in paths if path.is_file() for twin in read_cells(path)]
    for cell in filter(lambda cell: not nbgrader(cell, "grade_id"), cells):
        texts = (twin["source"] for twin in twins if twin["id"] == cell.get("id"))
        cell[TRANSLATIONS] = [text for text in texts if text != cell["source"]]
    return cells


def _essence(cells: list[Cell]) -> list[Any]:
    return [
        # In an instructor's own test, partial credit is counted out of the cell's points.
        [cell["source"], nbgrader(cell, "grade_id"), _own_test(cell) and nbgrader(cell, "points")]
        for cell in cells
        if nbgrader(cell, "solution") or nbgrader(cell, "task") or cell["cell_type"] == "code"
        if not has_tag(cell, "demo")
    ]


def _own_test(cell: Cell) -> bool:
    return is_test(cell) and not exercise_name(cell)
