"""`nbgrader export`, with padgrade's marks."""

import contextlib
import csv
import io
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook, MissingEntry
from nbgrader.plugins import CsvExportPlugin

from padgrade.cli.formgrader import as_stored, penalty_share
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.leaks import require_private
from padgrade.errors import CourseError
from padgrade.formats.files import atomic_write
from padgrade.marks.ledger import class_marks
from padgrade.marks.model import StudentMarks
from padgrade.marks.outgoing import has_mark

COLUMNS = "assignment duedate timestamp student_id last_name first_name email raw_score"
COLUMNS += " late_submission_penalty score max_score pending"


def export(plugin: Any, course: Course) -> None:
    """Export with lateness taken off, and with no zero for work that has no mark."""
    ids, wanted = set(map(str, plugin.student)), set(map(str, plugin.assignment))
    names = [name for name in course.assignments() if not wanted or name in wanted]
    with Gradebook(course.layout.db_url, course.layout.course_id) as book:
        released = [each.name for each in book.assignments if each.notebooks]
        classes = [class_marks(Assignment.open(course, name)) for name in released if name in names]
        rows = [(c.assignment, s) for c in classes for s in c.students if not ids or s.id in ids]
        if type(plugin) is CsvExportPlugin:
            require_private(course, path := Path(plugin.to or "grades.csv"))
            atomic_write(path, _as_csv(book, rows))
            plugin.log.info("Wrote %s", path)
        else:
            for assignment, student in rows:
                _lend_mark(book, assignment, student)
            plugin.export(book)


def _as_csv(book: Any, rows: list[tuple[Assignment, StudentMarks]]) -> str:
    """Return nbgrader's columns, and one more with the reasons that a mark is pending."""
    people = {each.id: [each.last_name, each.first_name, each.email] for each in book.students}
    dues = {each.name: each.duedate for each in book.assignments}
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(COLUMNS.split())
    for assignment, student in rows:
        due, time = assignment.policy.due, student.timing.handed_in
        times = [as_stored(due) if due else dues[assignment.name], time and as_stored(time)]
        marks = [student.earned, student.penalty, student.score] if has_mark(student) else [""] * 3
        who = [student.id, *people.get(student.id, [""] * 3)]
        writer.writerow(
            [assignment.name, *times, *who, *marks, student.max_score, " ".join(student.pending)]
        )
    return text.getvalue()


def _lend_mark(book: Any, assignment: Assignment, student: StudentMarks) -> None:
    """Put lateness in nbgrader's tables, uncommitted, for a course's own exporter to read.

    Such an exporter cannot say that a mark is pending, and may post it. So that is refused.
    """
    if student.is_missing:
        return
    with contextlib.suppress(MissingEntry):
        submission = book.find_submission(assignment.name, student.id)
        own = {each.name: penalty_share(student, each) for each in student.notebooks}
        for notebook in submission.notebooks:
            notebook.late_submission_penalty = own[notebook.name]
        if due := assignment.policy.due:
            submission.assignment.duedate = as_stored(due)
        is_plain = not (student.is_settled or student.adjustment)
        if (
            not student.pending
            and is_plain
            and abs(submission.score - (student.earned or 0)) < 1e-3
        ):
            return
    why = (
        f"is pending ({', '.join(student.pending)})" if student.pending else "is not in its tables"
    )
    raise CourseError(
        f"Nothing was exported: this exporter reads only what nbgrader knows, and the mark of "
        f"{student.id} for {assignment.name} {why}. Use: padgrade export {assignment.name}"
    )
