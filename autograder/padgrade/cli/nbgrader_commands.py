"""padgrade's work behind nbgrader's commands and formgrader's buttons."""

import contextlib
import glob
import logging
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nbgrader.utils import notebook_hash, temp_attrs

from padgrade.course import releasing
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.grading import grading_task
from padgrade.course.handed_in import submission
from padgrade.course.staff_material import require_fit_to_hand_out
from padgrade.errors import CourseError
from padgrade.execution.task import Ending
from padgrade.formats.files import atomic_write
from padgrade.marks.marks import NotebookMarks, StudentMarks, class_marks, show_score
from padgrade.marks.scheduling import Grader
from padgrade.reports import overview, pages
from padgrade.submission.finding import SECRET


def generate_assignment(converter: Any, course: Course, _stock: Callable[[], None]) -> None:
    if converter.no_database:
        raise CourseError("A release needs its tests in the gradebook. Leave out --no-db.")
    for name in chosen_assignments(converter, course):
        folder = course.path("release", name)
        if folder.exists() and not converter.force:
            converter.log.warning("%s is left as it is. To make it again, add --force.", folder)
            continue
        warnings = releasing.release(course, name)
        converter.log.info("Released %s", folder)
        for warning in warnings:
            converter.log.warning("%s", warning)


def autograde(converter: Any, course: Course, _stock: Callable[[], None]) -> None:
    failures = []
    for assignment, students in _classes(converter, course):
        with course.gradebook() as book:
            grader = Grader(book, assignment, grading_task(assignment))
            for student in students:
                try:
                    with _hooks(converter, assignment.path("submitted", student)):
                        grader.grade_one(student, converter.force)
                except CourseError as error:
                    failures.append(f"{student}: {error}")
        marks = chosen_marks(assignment, students)
        doubtful = {student.id for student in overview.need_a_look(marks)}
        for each in marks:
            level = logging.WARNING if each.id in doubtful else logging.INFO
            converter.log.log(level, "%s", _outcome(each))
    if failures:
        raise CourseError("\n".join(failures))


def generate_feedback(converter: Any, course: Course, _stock: Callable[[], None]) -> None:
    """With --force or without, since a page that is there may have yesterday's marks."""
    failures = []
    for assignment, students in _classes(converter, course):
        for student in graded(converter, chosen_marks(assignment, students)):
            try:
                with _hooks(converter, assignment.path("autograded", student.folder)):
                    pages.write_feedback(assignment, [student])
            except OSError as error:
                failures.append(f"{student.id}: {error}. Mend that, and try again.")
            else:
                converter.log.info("Wrote %s", assignment.path("feedback", student.folder))
    if failures:
        raise CourseError("\n".join(failures))


def graded(action: Any, students: list[StudentMarks]) -> Iterator[StudentMarks]:
    """Those whose latest work has been through the grader. The others are named in the log."""
    for student in students:
        if student.is_missing or any(n.result.state is Ending.FAILED for n in student.notebooks):
            action.log.warning("No new feedback for %s. Autograde it first.", _outcome(student))
        else:
            yield student


def _classes(converter: Any, course: Course) -> Iterator[tuple[Assignment, list[str]]]:
    for name in chosen_assignments(converter, course):
        assignment = Assignment.open(course, name)
        yield assignment, chosen_students(converter, assignment)


def _outcome(student: StudentMarks) -> str:
    score = f"{show_score(student.score)} of {student.max_score:g}"
    facts = [student.status, "no mark" if student.score is None else score, *student.notes]
    return f"{student.label}: {'; '.join(facts)}"


@contextlib.contextmanager
def _hooks(converter: Any, folder: Path) -> Iterator[None]:
    """Those that a course has set in its configuration."""
    converter.notebooks = sorted(map(str, folder.glob("*.ipynb")))
    converter.run_pre_convert_hook()
    yield
    converter.run_post_convert_hook()


def release_assignment(action: Any, course: Course, stock: Callable[[], None]) -> None:
    require_fit_to_hand_out(course, action.coursedir.assignment_id)
    with temp_attrs(action.coursedir, ignore=[*action.coursedir.ignore, ".*"]):
        stock()


def collect(action: Any, _course: Course, stock: Callable[[], None]) -> None:
    """nbgrader would follow a link with staff's rights, and so could collect the solutions."""
    for record in list(action.src_records):
        folder = Path(action.inbound_path, record["filename"])
        if any(path.is_symlink() for path in [folder, *folder.rglob("*")]):
            action.src_records.remove(record)
            action.log.warning(
                "%s is not collected: it has a link in it, which Submit never makes. "
                "Ask %s to submit again.",
                *(folder, record["username"]),
            )
    stock()


def release_feedback(action: Any, course: Course, _stock: Callable[[], None]) -> None:
    """Each page is written anew first: the one on disk may be nbgrader's, with the hidden tests."""
    failures = []
    for name in chosen_assignments(action, course):
        assignment = Assignment.open(course, name)
        students = chosen_marks(assignment, chosen_students(action, assignment))
        for student in graded(action, students):
            try:
                _send(action, assignment, student)
            except OSError as error:
                failures.append(f"{student.id}: {error}. Mend that, and try again.")
    if failures:
        raise CourseError("\n".join(failures))


def _send(action: Any, assignment: Assignment, student: StudentMarks) -> None:
    folder = assignment.path("feedback", student.folder)
    if not any(folder.glob("*.html")):
        action.log.warning("%s has no feedback to release. Generate it first.", student.label)
        return
    pages.write_feedback(assignment, [student])
    secret, files = _secret(assignment, student), _handed_in(action, assignment, student)
    if not (secret and files):
        why = "handed in no .ipynb file" if secret else "did not submit through the exchange"
        action.log.warning("%s %s, so cannot fetch %s. Send it.", student.label, why, folder)
        return
    for file in files:
        page = pages.page_path(assignment, student, _notebook_in(file, student).name)
        key = notebook_hash(secret=secret, notebook_id=file.removesuffix(".ipynb"))
        target = Path(action.dest_path, f"{key}.html")
        atomic_write(target, page.read_bytes())
        target.chmod(0o664 if action.coursedir.groupshared else 0o644)
    action.log.info("Released feedback for %s", student.label)


def _secret(assignment: Assignment, student: StudentMarks) -> str:
    path = assignment.path("submitted", student.folder) / SECRET
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def _handed_in(action: Any, assignment: Assignment, student: StudentMarks) -> set[str]:
    """Fetch Feedback asks for a page for each notebook, by the name that the student gave it.

    Staff may have renamed or deleted one in `submitted/` since, so the exchange is looked at too.
    """
    attempts = glob.escape(f"{student.folder}+{assignment.name}+") + "*"
    paths = [*Path(action.course_path, "inbound").glob(f"{attempts}/*.ipynb")]
    paths += assignment.path("submitted", student.folder).glob("*.ipynb")
    return {path.name for path in paths if path.name.isprintable()}


def _notebook_in(file: str, student: StudentMarks) -> NotebookMarks:
    """The one whose notes name this file, or else the one that the file is named after."""

    def likeness(notebook: NotebookMarks) -> tuple[bool, bool]:
        is_noted = any(file in (note.about, *note.values) for note in notebook.result.notes)
        return is_noted, notebook.name in file

    return max(student.notebooks, key=likeness)


def chosen_assignments(action: Any, course: Course) -> list[str]:
    wanted = action.coursedir.assignment_id
    if not (found := _matching(course.assignments(), wanted)):
        course.require(wanted)
    return found


def chosen_students(action: Any, assignment: Assignment) -> list[str]:
    """Of those who have handed something in."""
    wanted = action.coursedir.student_id or "*"
    named = _matching(assignment.course.students(), wanted)
    found = [student for student in named if submission(assignment, student)]
    if not found and action.coursedir.assignment_id == assignment.name:
        place = assignment.path("submitted", wanted)
        raise CourseError(f"Nothing has been handed in at {place}. Collect the work first.")
    excluded = action.coursedir.student_id_exclude.split(",")
    return [student for student in found if student not in excluded]


def chosen_marks(assignment: Assignment, students: list[str]) -> list[StudentMarks]:
    return [student for student in class_marks(assignment) if student.folder in students]


def _matching(names: list[str], wanted: str) -> list[str]:
    return [wanted] if wanted in names else [name for name in names if fnmatchcase(name, wanted)]
