"""An assignment as it was released: its notebooks with their hidden tests, and their points."""

import contextlib
import functools
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from padgrade.authoring import packages
from padgrade.authoring.keys import Registry
from padgrade.course import staging
from padgrade.course.config import setting
from padgrade.course.due_dates import joint_policy
from padgrade.course.folder import Course
from padgrade.course.settings import Policy, Settings
from padgrade.errors import CourseError, suggestion
from padgrade.formats import checks
from padgrade.formats.cells import FORMAT, Cell, Json, Notebooks, Role
from padgrade.formats.files import Files, digest
from padgrade.formats.text import read_text
from padlib.language import LANGUAGES

Points = dict[str, dict[str, float]]  # by notebook, then by grade id


@dataclass(frozen=True)
class Assignment:
    """A released assignment. Its `masters` are the students' notebooks with the hidden tests."""

    course: Course
    name: str
    masters: Notebooks
    exercises: Registry
    files: Files
    points: Points
    policy: Policy  # from `course.toml`, with the dates that were set through nbgrader

    @classmethod
    def open(cls, course: Course, name: str, masters: Notebooks | None = None) -> "Assignment":
        """Read a release. Raises CourseError if there is none that matches the gradebook.

        With `masters`, open one that is still staged, and so is not in the gradebook yet.
        """
        course.require(name)
        source = course.path("source", name)
        data = course.layout.data_files(source)
        files = {path.relative_to(source).as_posix(): path.read_bytes() for path in data}
        for theirs in setting(course.config, "Autograde", "exclude_overwriting", {}).get(name, []):
            files.pop(theirs, None)  # nbgrader's setting for a file that students edit
        policy = course.settings.policy(name)
        if masters is None:
            with course.transaction() as db:
                masters = _masters(course, name, staging.stored_cells(db, name))
                policy = joint_policy(course, name, db) if masters else policy
        if not masters or not set(policy.lessons) <= set(masters):
            raise CourseError(
                f"{name} is not released, or its release is damaged or out of date. "
                f"Run: padgrade release {name}"
            )
        exercises = course.registry(cell for cells in masters.values() for cell in cells)
        masters = {
            notebook: with_exercises(cells, exercises) for notebook, cells in masters.items()
        }
        worth = points(course.settings, name, masters)
        return cls(course, name, masters, exercises, files, worth, policy)

    @property
    def report(self) -> Path:
        """Return the path of its class report."""
        return self.course.root / "reports" / f"{self.name}.html"

    def path(self, step: str, student: str) -> Path:
        """Return a student's folder for one of nbgrader's steps."""
        return self.course.path(step, self.name, student)

    def attempts(self, student: str) -> Path:
        """Return the folder of a student's earlier attempts."""
        return self.course.root / "attempts" / student / self.name

    @functools.cached_property
    def demos(self) -> str:
        """Return a digest of the `demo` cells that are run: those beside an instructor's tests."""
        own = (cells for cells in self.masters.values() if any(c.assertions for c in cells))
        sources = [cell.source for cells in own for cell in cells if cell.is_demo]
        return digest({"": json.dumps(sources).encode()})

    @functools.cached_property
    def tests(self) -> dict[str, str]:
        """Return, by notebook, a digest of all that decides its results: not prose or weights."""
        shared = digest({**self.files, "": self.course.seed.encode()})
        return {
            name: digest({shared: json.dumps(_deciding_parts(cells, self.exercises)).encode()})
            for name, cells in self.masters.items()
        }

    def unreleased(self) -> list[str]:
        """List the notebooks whose tests or points were edited in `source/` after the release."""

        def tests(cells: list[Cell]) -> dict[str, tuple[float, str]]:
            graded = (cell for cell in cells if cell.is_graded)
            return {c.grade_id: (c.points, c.source.strip() if c.is_test else "") for c in graded}

        edited = []
        for name, master in self.masters.items():
            with contextlib.suppress(OSError, ValueError, CourseError):
                ours = tests(read_cells(self.path("source", ".") / f"{name}.ipynb"))
                generated = "AUTOTEST" in str(ours)  # nbgrader writes those out as it releases
                if not generated and not ours.items() <= tests(master).items():
                    edited.append(name)
        return edited


def read_notebook(path: Path) -> Json:
    """Read one of the instructor's notebooks as plain JSON. Raises ValueError if it is not one."""
    try:
        notebook: Json = json.loads(read_text(path))
        if notebook["metadata"].get("padgrade", {}).get("format", FORMAT) > FORMAT:
            raise CourseError(f"{path} is from a later padgrade. Upgrade to read it.")
        for cell in notebook["cells"]:
            cell["source"] = "".join(cell["source"])
            cell["metadata"].pop("trusted", None)
            for picture in cell.get("attachments", {}).values():
                picture |= {k: "".join(v) for k, v in picture.items() if not k.endswith("json")}
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a notebook: {error!r}") from None
    return notebook


def read_cells(path: Path) -> list[Cell]:
    """Read the cells of one of the instructor's notebooks."""
    return list(map(Cell.read, read_notebook(path)["cells"]))


def with_exercises(cells: list[Cell], exercises: Registry) -> list[Cell]:
    """Return the cells with each test split into the exercise that it checks, and the rest."""

    def split(test: Cell) -> Cell:
        exercise, assertions = checks.split_test(test.source, exercises)
        return replace(test, exercise=exercise, assertions=assertions)

    return [split(cell) if cell.is_test else cell for cell in cells]


def points(settings: Settings, name: str, notebooks: Notebooks) -> Points:
    """Return each graded cell's points: the notebook's, unless `course.toml` gives others."""
    wanted = settings.policy(name)
    graded = {notebook: [c for c in cells if c.is_graded] for notebook, cells in notebooks.items()}
    names = [cell.mark_name for cells in graded.values() for cell in cells]
    for key in wanted.points.keys() - names:
        problem = f"{name} has no exercise {key}. {suggestion(key, names)}"
        settings.refuse(("assignments", name, "points", key), problem)
    found = {
        notebook: {c.grade_id: wanted.points.get(c.mark_name, float(c.points)) for c in cells}
        for notebook, cells in graded.items()
    }
    if not wanted.mark_written:
        for notebook, cells in graded.items():
            found[notebook] |= {cell.grade_id: 0.0 for cell in cells if not cell.is_test}
    total = sum(sum(own.values()) for own in found.values())
    scale = wanted.total / total if wanted.total is not None and total else 1
    return {notebook: {id: p * scale for id, p in found[notebook].items()} for notebook in found}


def _masters(course: Course, name: str, stored: staging.StoredCells) -> Notebooks:
    """Return each released notebook with its hidden tests put back; nothing if they disagree."""
    folder, masters = course.path("release", name), {}
    try:
        for notebook in sorted({row[0] for row in stored}):
            cells = read_cells(folder / f"{notebook}.ipynb")
            whole = {id: source for owner, id, source, _ in stored if owner == notebook}
            for cell in cells:
                cell.released = cell.source
                if cell.role in (Role.TEST, Role.WRITTEN) or cell.grade_id in whole:
                    cell.source = whole[cell.grade_id]
            masters[notebook] = _with_translations(cells, notebook)
    except (FileNotFoundError, ValueError, KeyError, AttributeError):
        return {}
    return masters if staging.matches_stamp(folder, stored) else {}


def _with_translations(cells: list[Cell], lesson: str) -> list[Cell]:
    """Add a lesson's prose in each language, so it is recognised even if cells' ids are lost."""
    paths = (packages.lesson(lesson, language) for language in LANGUAGES)
    twins = [twin for path in paths if path for twin in read_cells(path)]
    for cell in (cell for cell in cells if not cell.grade_id):
        cell.translations = [t.source for t in twins if t.id == cell.id and t.source != cell.source]
    return cells


def _deciding_parts(cells: list[Cell], exercises: Registry) -> list[Any]:
    """List what decides a notebook's results. A change to this form makes stored results stale."""
    run = [c for c in cells if (c.is_code or c.is_answer or c.role is Role.TASK) and not c.is_demo]
    # In an instructor's own test, partial credit is counted out of the cell's points.
    texts = [[c.source, c.grade_id or None, c.is_test and not c.exercise and c.points] for c in run]
    return [*texts, *(exercises.own[c.exercise] for c in run if c.exercise in exercises.own)]
