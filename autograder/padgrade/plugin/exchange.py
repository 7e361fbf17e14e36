"""Release, Collect and Release Feedback, through nbgrader's exchange folder."""

import glob
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbgrader.utils import notebook_hash, temp_attrs

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.staff_material import require_fit_to_hand_out
from padgrade.errors import CourseError
from padgrade.formats.files import atomic_write
from padgrade.marks.marks import NotebookMarks, StudentMarks
from padgrade.plugin import choosing
from padgrade.plugin.converters import graded
from padgrade.reports import pages
from padgrade.submission.finding import SECRET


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
    for name in choosing.assignments(action, course):
        assignment = Assignment.open(course, name)
        students = choosing.marks(assignment, choosing.students(action, assignment))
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
