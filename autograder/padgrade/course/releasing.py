"""Release an assignment with nbgrader."""

import copy
import logging
import logging.handlers
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from padgrade.authoring.keys import Key, read_key
from padgrade.authoring.values import CLOSE, agree
from padgrade.course import assignments, steps
from padgrade.course.folder import Course
from padgrade.course.reshaping import reshape
from padgrade.errors import CourseError, suggestion
from padgrade.exercises.built_in import BUILT_IN
from padgrade.formats import checks
from padgrade.formats.cells import Cell, Notebooks, language_of, mark_as_released
from padgrade.formats.files import paths_in, write_whole
from padgrade.runner.withholding import checks_of_nothing
from padlib.language import ngettext, speaking


def release(course: Course, assignment: str) -> list[str]:
    """As `nbgrader generate_assignment`, but a failure leaves the earlier release whole.

    Returns what the instructor should know.
    """
    course.require(assignment)
    require_plain_path(course.root)
    if problems := course.own_exercises().problems:
        raise CourseError("\n".join(problems))
    _gather_lessons(course, assignment)
    with tempfile.TemporaryDirectory(prefix=".release-", dir=course.root) as staging:
        staged = Path(staging, assignment)
        # nbgrader stores the tests halfway through, so first see that it can finish.
        _generate(course, staged, store=False)
        notebooks = _with_whole_tests(course, staged)
        points = assignments.points(course.settings, assignment, notebooks)
        warnings = list(_warnings(course, assignment, notebooks))
        with course.gradebook() as book:
            reshape(book, assignment, notebooks)
        _generate(course, staged, store=True)
        for name in notebooks:
            _finish(staged / f"{name}.ipynb", notebooks[name], points[name])
        target = course.path("release", assignment)
        target.parent.mkdir(exist_ok=True)
        if target.exists():
            target.rename(Path(staging, ".earlier"))
        staged.rename(target)
    return warnings


def _with_whole_tests(course: Course, staged: Path) -> Notebooks:
    notebooks = {path.stem: assignments.read_cells(path) for path in staged.glob("*.ipynb")}
    for name, cells in notebooks.items():
        source = assignments.read_cells(course.path("source", staged.name) / f"{name}.ipynb")
        whole = {cell.grade_id: cell.source for cell in source if cell.is_test}
        for cell in cells:
            cell.source = whole.get(cell.grade_id, cell.source)
        notebooks[name] = assignments.with_exercises(cells, course.registry(cells))
    return notebooks


def _warnings(course: Course, assignment: str, notebooks: Notebooks) -> Iterator[str]:
    own = course.own_exercises().keys
    for notebook, cells in notebooks.items():
        path = course.path("source", assignment) / f"{notebook}.ipynb"
        for cell in cells:
            for name in own.keys() & checks.named(cell.assertions):
                raise CourseError(
                    f"{path}: the test {cell.grade_id} cannot check {name} like that. Give each "
                    f'check a test cell of its own, with this line in it: check("{name}")'
                )
            if cell.exercise in own:
                yield from _weaknesses(read_key(own[cell.exercise]))
        tested = {cell.exercise for cell in cells}
        for name in {
            n for c in cells if c.is_code for n in checks.named(c.source)
        } & own.keys() - tested:
            yield f"{path}: {name} earns no marks. Set its check's cell to Autograder tests."
        for test, name in checks_of_nothing(cells, BUILT_IN):
            yield (
                f"{path}: the test {test.grade_id} checks {name}, and there is no such exercise, "
                "so those who fail it will be in review. Declare it with @exercise, or mend the "
                f"name. {suggestion(name, own or BUILT_IN)}"
            )


def _weaknesses(key: Key) -> Iterator[str]:
    hidden = key.expected[key.examples :]
    if not hidden:
        yield f"{key.name} has no draw, so a table of its examples earns full marks."
    elif all(agree(result, hidden[0], key.tolerance) for result in hidden):
        yield f"Every hidden case of {key.name} has the same result. Vary its draw, or add groups."
    types = {value.dtype.name for case in key.cases for value in case if hasattr(value, "dtype")}
    if key.tolerance == CLOSE and types & {"float16", "float32"}:
        yield f"{key.name} takes floats of few digits. Give it a tolerance, such as 1e-4."


def _gather_lessons(course: Course, assignment: str) -> None:
    """Copy the lessons that `course.toml` lists into the assignment's source, never over a file."""
    wanted, folder = course.settings.policy(assignment).lessons, course.path("source", assignment)
    unlisted = {path.stem for path in folder.glob("*.ipynb")} - set(wanted)
    if wanted and (extra := sorted(unlisted & set(course.assignments()))):
        problem = f"{folder} also holds {extra[0]}.ipynb. List that lesson, or delete the copy."
        course.settings.refuse(("assignments", assignment, "lessons"), problem)
    for lesson in wanted:
        for name, path in paths_in(course.path("source", lesson)).items():
            if not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, folder / name)


def _generate(course: Course, staged: Path, store: bool) -> None:
    log, errors = logging.Logger("release", logging.ERROR), logging.handlers.BufferingHandler(1000)
    log.addHandler(errors)
    layout = CourseDirectory(config=course.config)
    layout.assignment_id, layout.release_directory = staged.name, staged.parent.name
    config = Config({**copy.deepcopy(course.config), "SaveCells": {"enabled": store}})
    config.GenerateAssignment.setdefault("preprocessors", steps.RELEASE)
    converter = GenerateAssignment(layout, config=config, log=log)
    converter.force, converter.no_database = True, not store
    try:
        converter.start()
    except NbGraderException as error:
        messages = [record.getMessage().strip() for record in errors.buffer]
        traces = [message for message in messages if message.startswith("Traceback")]
        raised = re.findall(r"^[\w.]+: (.+)", traces[0], re.MULTILINE) if traces else []
        raise CourseError(
            f"{staged.name} could not be released: {raised[0] if raised else error}\n"
            f"Mend the notebook in {course.path('source', staged.name)}, and release it again."
        ) from None


def worth(points: float) -> str:
    """How the line above a lesson's exercise starts."""
    words = ngettext("**{points} point.**", "**{points} points.**", 1 if points == 1 else 2)
    return words.format(points=f"{round(points, 2):g}")


def _finish(path: Path, cells: list[Cell], points: dict[str, float]) -> None:
    """The line above each of a lesson's exercises gives what it is worth in this course."""
    notebook = nbformat.read(path, as_version=4)
    terms = {cell.get("id", "").partition("-")[2]: cell for cell in notebook.cells}
    with speaking(language_of(cells)):
        for test in (cell for cell in cells if cell.exercise in BUILT_IN):
            line = terms.get(f"{test.exercise}-terms")
            for usual in map(worth, {BUILT_IN[test.exercise].points, test.points}):
                if line and line.source.startswith(usual):
                    line.source = worth(points[test.grade_id]) + line.source.removeprefix(usual)
    mark_as_released(notebook)
    write_whole(path, f"{nbformat.writes(notebook)}\n")


def require_plain_path(root: Path) -> None:
    if signs := set(str(root.resolve())) & set("[*?"):
        raise CourseError(
            f"{root.resolve()} has {min(signs)!r} in it, which nbgrader takes for a file pattern. "
            "Use a folder without that character."
        )
