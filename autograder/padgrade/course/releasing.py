"""Release an assignment: make the students' files, check them, and store the tests."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import nbformat

from padgrade.authoring import packages
from padgrade.authoring.model import show_points
from padgrade.course import assignments, leaks, staging, tasks
from padgrade.course.folder import Course, require_plain_path
from padgrade.course.generating import Generator, store_tests
from padgrade.course.staff_material import Delimiters, clear_remains, require_sound_delimiters
from padgrade.errors import CourseError, suggestion
from padgrade.execution import variants
from padgrade.execution.verdicts import tests_of_unknown_exercises
from padgrade.formats import checks
from padgrade.formats.cells import Cell, CellType, Notebooks, language_of, mark_as_released
from padgrade.formats.files import atomic_write, is_clutter, paths_in
from padgrade.formats.text import read_text
from padlib.language import ngettext, use_locale

MODULE_STUB = "# YOUR CODE HERE\nraise NotImplementedError()\n"


def release(course: Course, assignment: str, prove: bool = True) -> list[str]:
    """Make the students' files and store the tests. A failure leaves the earlier release whole.

    Returns what the instructor should know.
    """
    course.require(assignment)
    require_plain_path(course.root)
    if problems := course.own_exercises().problems:
        raise CourseError("\n".join(problems))
    try:
        _gather_lessons(course, assignment)
        with staging.hidden_folder(course.database, assignment) as staged:
            return _release(course, assignment, staged, prove)
    except OSError as error:
        raise CourseError(
            f"{assignment} could not be released: {error}. Any earlier release is as it was. "
            "Check the path, its permissions and the free space, and release it again."
        ) from None


def _release(course: Course, assignment: str, staged: Path, prove: bool) -> list[str]:
    source, secrets = course.path("source", assignment), leaks.Secrets.of(course, assignment)
    copies = list(leaks.solved_copies(course, assignment, secrets))
    generator = Generator(course, staged, copies)
    generator.start()
    if secrets.strays:
        raise CourseError(
            f"{secrets.strays[0]}, which students would get. "
            "Delete it. If they are meant to see it, set that cell to Read-only."
        )
    notebooks = {}
    for name, whole in generator.whole.items():
        path, released = source / f"{name}.ipynb", assignments.read_cells(staged / f"{name}.ipynb")
        require_sound_delimiters(Delimiters.of(course), path, assignments.read_cells(path))
        tests = {cell.grade_id: cell.source for cell in map(Cell.read, whole.cells) if cell.is_test}
        for cell in released:
            cell.source = tests.get(cell.grade_id, cell.source)
        notebooks[name] = assignments.with_exercises(released, course.registry(released))
    points = assignments.points(course.settings, assignment, notebooks)
    warnings = [
        f"{path} is left out, because it is a solved copy of a notebook." for path in copies
    ]
    warnings += _warnings(course, assignment, notebooks)
    for name in notebooks:
        _finish(staged / f"{name}.ipynb", notebooks[name], points[name])
    _clear_modules(course, staged)
    warnings += _leave_out_secrets(secrets, staged, source)
    if prove:
        try:
            tasks.require_sound(course, assignment, staged, generator.whole)
        except CourseError as error:  # a file that was left out may be why
            _require_usable(secrets, source)
            raise CourseError("\n".join([str(error), *warnings])) from None
    else:
        atomic_write(staged / tasks.PROOF, tasks.SKIPPED)
    with course.transaction(write=True) as db:
        store_tests(db, course.layout.course_id, assignment, generator.whole, points)
        staging.swap(course.layout, staged, db)
    with contextlib.chdir(course.root):
        generator.run_post_convert_hook()
    return warnings


def _clear_modules(course: Course, staged: Path) -> None:
    """Take staff's regions out of the modules that students edit."""
    delimiters = Delimiters.of(course)
    for path in (staged / name for name in leaks.editable_files(course, staged.name)):
        if path.suffix == ".py" and path.is_file():
            text, source = read_text(path), course.path("source", staged.name) / path.name
            require_sound_delimiters(delimiters, source, [Cell(CellType.CODE, text)])
            cleared = delimiters.taken_from(delimiters.respelt(text))
            if (cleared := delimiters.solution.cut_from(cleared, MODULE_STUB)) != text:
                atomic_write(path, cleared)


def _require_usable(secrets: leaks.Secrets, source: Path) -> None:
    """Refuse a file that hidden tests use, but that must not lie beside students' code."""
    for name in sorted(secrets.hidden_files):
        if not secrets.may_be_tested_with(name, data := (source / name).read_bytes()):
            raise CourseError(
                f"A hidden test uses {source / name}, which is kept out of grading: it has "
                f"{secrets.find_in_source(name, data)}, which students' code could read. Write the "
                "expected values in the test, or declare the exercise with @exercise in exercises/."
            )


def _leave_out_secrets(secrets: leaks.Secrets, staged: Path, source: Path) -> Iterator[str]:
    """Remove hidden files; and, saying so, those with a secret. A notebook with one is refused."""
    for path in sorted(staged.rglob("*"), reverse=True):  # a folder after what is in it
        if is_clutter(path.relative_to(staged).as_posix()):
            remove = path.rmdir if path.is_dir() else path.unlink
            remove()
    for name, path in paths_in(staged).items():
        if not (kind := secrets.find_in_source(name, path.read_bytes())):
            continue
        if path.suffix == ".ipynb":
            raise CourseError(
                f"{source / name} has {kind} in its metadata or in an ordinary cell, which "
                "students would get. Open it in a text editor, delete that, and release it again."
            )
        if name.endswith(".py") and name in {*secrets.asked_for, *secrets.public}:
            line = f'[assignments.{source.name}] in course.toml: public = ["{name}"]'
            raise CourseError(
                f"{source / name} has {kind} in it, and students need it. Take that out. If they "
                "are to edit it, list it in nbgrader's Autograde.exclude_overwriting, and marked "
                f"regions are removed. If it has none, and they may see it all, put under {line}"
            )
        path.unlink()
        unusable = "" if kind is leaks.Kind.HIDDEN_FILE else " Tests cannot use it either."
        yield f"{source / name} is left out, because it has {kind}.{unusable}"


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
        yield from (f"{path} {warning}" for warning in variants.release_warnings(cells))
        tested = {cell.exercise for cell in cells}
        checked = {name for cell in cells if cell.is_code for name in checks.named(cell.source)}
        for name in sorted(checked & own.keys() - tested):
            yield f"{path}: {name} earns no marks. Set its check's cell to Autograder tests."
        for test, name in tests_of_unknown_exercises(cells, packages.exercises()):
            raise CourseError(
                f"{path}: the test {test.grade_id} checks {name}, and there is no such exercise. "
                "Declare it with @exercise, or fix the name. "
                + suggestion(name, own or packages.exercises())
            )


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
                atomic_write(folder / name, path.read_bytes())


def worth(points: float) -> str:
    """Return the words that start the line above a lesson's exercise, which give its points."""
    words = ngettext("**{points} point.**", "**{points} points.**", 1 if points == 1 else 2)
    return words.format(points=show_points(points))


def _finish(path: Path, cells: list[Cell], points: dict[str, float]) -> None:
    """Write this course's points above a lesson's exercises, and mark the notebook as released."""
    notebook, lessons = nbformat.v4.reads(path.read_bytes()), packages.exercises()
    terms = {cell.get("id", "").partition("-")[2]: cell for cell in notebook.cells}
    with use_locale(language_of(cells)):
        for test in (cell for cell in cells if cell.exercise in lessons):
            line = terms.get(f"{test.exercise}-terms")
            for usual in map(worth, {lessons[test.exercise].points, test.points}):
                if line and line.source.startswith(usual):
                    line.source = worth(points[test.grade_id]) + line.source.removeprefix(usual)
    clear_remains(notebook)
    mark_as_released(notebook)
    path.write_bytes(f"{nbformat.v4.writes(notebook)}\n".encode(errors="replace"))
