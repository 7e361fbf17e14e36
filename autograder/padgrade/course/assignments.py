"""An assignment as it was released: its notebooks with their hidden tests, and their points."""

import contextlib
import fnmatch
import functools
import itertools
import json
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from padgrade.authoring import declarations, packages
from padgrade.authoring.keys import Registry
from padgrade.course import staging
from padgrade.course.config import setting
from padgrade.course.due_dates import joint_policy
from padgrade.course.folder import Course
from padgrade.course.settings import Policy, Settings
from padgrade.errors import CourseError, suggestion
from padgrade.formats import checks
from padgrade.formats.cells import FORMAT, Cell, Json, Notebooks, Role, is_of_modules
from padgrade.formats.files import Files, digest
from padgrade.formats.notes import Code, note
from padgrade.formats.text import read_text
from padgrade.judge import tested
from padgrade.submission.finding import find
from padgrade.submission.modules import find_modules
from padlib.language import LANGUAGES

MODULES = ".modules.ipynb"  # in a release: the cells that stand for its modules and their tests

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
    modules: dict[str, str] = field(default_factory=dict)  # as they were released, by path

    @classmethod
    def open(
        cls, course: Course, name: str, masters: Notebooks | None = None, staged: Path | None = None
    ) -> "Assignment":
        """Read a release. Raises CourseError if there is none that matches the gradebook.

        With `masters`, open one that is still in `staged`, and so is not in the gradebook yet.
        """
        course.require(name)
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
        path = (staged or course.path("release", name)) / MODULES
        standing_for = read_cells(path) if path.exists() else []
        modules = {cell.file: cell.source for cell in standing_for if cell.is_answer}
        files = given_files(course, name, modules, any(c.is_test_file for c in standing_for))
        exercises = course.registry(itertools.chain(*masters.values()), name, modules)
        masters = {
            notebook: with_exercises(cells, exercises) for notebook, cells in masters.items()
        }
        worth = points(course.settings, name, masters)
        return cls(course, name, masters, exercises, files, worth, policy, modules)

    @property
    def report(self) -> Path:
        """Return the path of its class report."""
        return self.course.root / "reports" / f"{self.name}.html"

    @property
    def notebooks(self) -> Notebooks:
        """The masters that are real notebooks, and do not stand for modules."""
        return {name: cells for name, cells in self.masters.items() if not is_of_modules(cells)}

    def find_work(self, files: Files) -> list[object]:
        """Return what is found of each notebook and of the modules, or a `Note` of why not."""
        if not self.modules:
            return list(find(files, self.masters).values())
        modules = find_modules(files, self.modules, self.files)
        found = find(files, self.notebooks, modules.used).values() if self.notebooks else []
        return [*found, modules.found or modules.problem or note(Code.NO_MODULE, "")]

    def path(self, step: str, student: str) -> Path:
        """Return a student's folder for one of nbgrader's steps."""
        return self.course.path(step, self.name, student)

    def attempts(self, student: str) -> Path:
        """Return the folder of a student's earlier attempts."""
        return self.course.root / "attempts" / student / self.name

    @functools.cached_property
    def graded_cells(self) -> Notebooks:
        """Return the cells that earn marks, by notebook."""
        return {name: [c for c in cells if c.is_graded] for name, cells in self.masters.items()}

    @functools.cached_property
    def demos(self) -> str:
        """Return a digest of the `demo` cells that are run: those beside an instructor's tests."""
        own = (cells for cells in self.masters.values() if any(c.assertions for c in cells))
        sources = [cell.source for cells in own for cell in cells if cell.is_demo]
        return digest({"": json.dumps(sources).encode()})

    @functools.cached_property
    def tests(self) -> dict[str, str]:
        """Return, by notebook, a digest of all that decides its results: not prose or weights."""
        stubs = {path: text.encode() for path, text in self.modules.items()}
        shared = digest({**self.files, **stubs, "": self.course.seed.encode()})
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
                files = (cell for cell in master if cell.is_test_file)
                if any(read_text(self.path("source", ".") / c.file) != c.source for c in files):
                    edited.append(name)
                    continue
                ours = tests(read_cells(self.path("source", ".") / f"{name}.ipynb"))
                generated = "AUTOTEST" in str(ours)  # nbgrader writes those out as it releases
                if not generated and not ours.items() <= tests(master).items():
                    edited.append(name)
        return edited


def editable_files(course: Course, assignment: str) -> list[str]:
    """Return the files that students edit and hand in, by nbgrader's setting."""
    return list(setting(course.config, "Autograde", "exclude_overwriting", {}).get(assignment, []))


def given_files(course: Course, name: str, modules: Collection[str], has_tests: bool) -> Files:
    """Return the data and the helpers in an assignment's source, which students do not change."""
    source = course.path("source", name)
    others = {*modules, *editable_files(course, name)}
    others |= {declarations.FILE} if declarations.are_in(source) else set()
    paths = {path.relative_to(source).as_posix(): path for path in course.layout.data_files(source)}
    others |= set(fnmatch.filter(paths, f"{tested.FOLDER}/*.py") if has_tests else [])
    return {file: path.read_bytes() for file, path in paths.items() if file not in others}


def released_notebook(folder: Path, notebook: str) -> Path:
    """Return the file in a release that has a master's cells."""
    path = folder / f"{notebook}.ipynb"
    return path if path.exists() or not (folder / MODULES).exists() else folder / MODULES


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
            cells = read_cells(released_notebook(folder, notebook))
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
