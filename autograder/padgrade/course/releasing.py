"""Release an assignment: make the students' files, check them, and store the tests."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat

from padgrade.authoring import packages
from padgrade.authoring.declarations import FILE
from padgrade.authoring.keys import read_key
from padgrade.authoring.loading import OwnExercises
from padgrade.authoring.model import show_points
from padgrade.course import assignments, leaks, module_release, staging, tasks
from padgrade.course.folder import Course, require_plain_path
from padgrade.course.generating import Generator, store_tests
from padgrade.course.homework import Homework
from padgrade.course.staff_material import Delimiters, clear_remains, require_sound_delimiters
from padgrade.errors import CourseError, suggestion
from padgrade.execution import choosing, variants
from padgrade.execution.verdicts import tests_of_unknown_exercises
from padgrade.formats import checks
from padgrade.formats.cells import Cell, Notebooks, as_notebook, language_of, mark_as_released
from padgrade.formats.files import atomic_write, is_clutter, paths_in
from padgrade.student.checking import SCRIPT
from padlib.language import ngettext, use_locale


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
        if prove:
            choosing.choose(tasks.runtime_of(course, assignment))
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
    homework = Homework.of(course, assignment)
    if not (homework.modules or any(source.glob("*.ipynb"))):
        raise CourseError(
            f"{source} has no notebook, and no module with a solution in it. Put one there, with "
            f"### {homework.delimiters.solution.begin} and ### {homework.delimiters.solution.end} "
            "round each answer, or delete the folder."
        )
    declared = course.assignment_exercises(assignment, homework.stubs)
    if declared.problems:
        raise CourseError("\n".join(declared.problems))
    generator = Generator(course, staged, copies, list(map(read_key, declared.keys.values())))
    generator.start()
    if secrets.strays:
        raise CourseError(
            f"{secrets.strays[0]}, which students would get. "
            "Delete it. If they are meant to see it, set that cell to Read-only."
        )
    notebooks = {}
    for name, kept in generator.whole.items():
        path, released = source / f"{name}.ipynb", assignments.read_cells(staged / f"{name}.ipynb")
        require_sound_delimiters(Delimiters.of(course), path, assignments.read_cells(path))
        tests = {cell.grade_id: cell.source for cell in map(Cell.read, kept.cells) if cell.is_test}
        for cell in released:
            cell.source = tests.get(cell.grade_id, cell.source)
        known = course.registry(released, assignment, homework.stubs)
        notebooks[name] = assignments.with_exercises(released, known)
    warnings = [
        f"{path} is left out, because it is a solved copy of a notebook." for path in copies
    ]
    warnings += _warnings(course, assignment, notebooks, declared)
    module_release.write_files(course, homework, staged)
    whole = dict(generator.whole)
    points = _add_modules(course, homework, staged, notebooks, whole)
    for name in notebooks:
        _finish(staged / f"{name}.ipynb", notebooks[name], points[name])
    warnings += _leave_out_secrets(secrets, staged, source)
    if prove:
        try:
            tasks.require_sound(course, assignment, staged, whole)
        except CourseError as error:  # a file that was left out may be why
            _require_usable(secrets, source)
            raise CourseError("\n".join([str(error), *warnings])) from None
    else:
        atomic_write(staged / tasks.PROOF, tasks.SKIPPED)
    with course.transaction(write=True) as db:
        store_tests(db, course.layout.course_id, assignment, whole, points)
        staging.swap(course.layout, staged, db)
    with contextlib.chdir(course.root):
        generator.run_post_convert_hook()
    return warnings


def _add_modules(
    course: Course, homework: Homework, staged: Path, notebooks: Notebooks, whole: dict[str, Any]
) -> assignments.Points:
    """Release the modules' checks, add their cells to `whole`, and return all the points."""
    assignment, masters = staged.name, dict(notebooks)
    keys = course.assignment_exercises(assignment, homework.stubs).keys
    keys = {n: text for n, text in keys.items() if (d := read_key(text).driver) and d.is_module}
    tested = {cell.exercise for cells in notebooks.values() for cell in cells}
    untested = {name: text for name, text in keys.items() if name not in tested}
    if untested and not homework.modules:
        raise CourseError(
            f"{min(untested)} drives a module, but none in {assignment} has a solution region. "
            f"Put ### {homework.delimiters.solution.begin} and ### "
            f"{homework.delimiters.solution.end} round what students are to write."
        )
    cells = module_release.make_cells(course, homework, staged, untested)
    name = f"{assignment}_modules" if assignment in notebooks else assignment
    if any(cell.is_test for cell in cells):
        masters[name], whole[name] = cells, nbformat.from_dict(as_notebook(cells))
    elif not notebooks:
        raise CourseError(
            f"{assignment} has nothing that earns marks. Declare a driver with of= in "
            f"{course.path('source', assignment) / FILE}, or add tests/test_*.py beside it."
        )
    points = assignments.points(course.settings, assignment, masters)
    if cells:
        module_release.write_checks(staged, cells, keys, points.get(name, {}))
    return points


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
        if is_clutter(path.relative_to(staged).as_posix()) and path != staged / assignments.MODULES:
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
        if name == SCRIPT:
            raise CourseError(
                f"A driver in {source / FILE} has {kind} in it, or in a function that it calls, "
                "and students get those. A driver should only call the module that it is given."
            )
        if name.endswith(".py") and name in {*secrets.asked_for, *secrets.public}:
            line = f'[assignments.{source.name}] in course.toml: public = ["{name}"]'
            raise CourseError(
                f"{source / name} has {kind} in it, and students need it. Take that out. If they "
                "are to edit it, mark what they write as a solution region, which is removed. "
                f"If it has none, and they may see it all, put under {line}"
            )
        path.unlink()
        unusable = "" if kind is leaks.Kind.HIDDEN_FILE else " Tests cannot use it either."
        yield f"{source / name} is left out, because it has {kind}.{unusable}"


def _warnings(
    course: Course, assignment: str, notebooks: Notebooks, declared: OwnExercises
) -> Iterator[str]:
    own = course.own_exercises().keys | declared.keys
    for_modules = {n for n in declared.keys if (d := read_key(own[n]).driver) and d.is_module}
    used = {name for cells in notebooks.values() for c in cells for name in checks.named(c.source)}
    for name in sorted(declared.keys.keys() - for_modules - used):
        cure = "Give it of=, with the name of a module, or check it in a notebook's test cell."
        yield f"{declared.locations[name]}: {name} earns no marks. {cure}"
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
        for name in sorted(checked & own.keys() - tested - for_modules):
            yield f"{path}: {name} earns no marks. Set its check's cell to Autograded tests."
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
