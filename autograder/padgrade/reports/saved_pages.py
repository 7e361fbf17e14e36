"""Find the feedback pages on disk, and tell whether they show today's marks.

The class report holds a digest of the marks and of the pages that were written with it. So a page
that is gone, edited or written by nbgrader, which shows hidden tests, never passes for current.
"""

import hashlib
import importlib.metadata
from pathlib import Path

from padgrade.course.assignments import Assignment
from padgrade.marks.model import ClassMarks, StudentMarks
from padlib.language import use_locale

# By the identity of a student's marks, since a team may be named like a student; then by notebook.
Pages = dict[int, dict[str, bytes]]


def page_path(assignment: Assignment, student: StudentMarks, notebook: str) -> Path:
    """Return the path of a student's feedback on one notebook."""
    return assignment.path("feedback", student.folder) / f"{notebook}.html"


def own_text(student: StudentMarks) -> str:
    """Return what a student may see even if it equals a secret: their answers and comments."""
    marks = student.marks.values()
    answers = [answer.text for mark in marks for answer in mark.answer]
    return "\n".join([*answers, *(mark.entry.comment for mark in marks)])


def current_pages(marks: ClassMarks) -> Pages | None:
    """Return everyone's pages from the disk, or None unless all are as written for these marks."""
    assignment, pages = marks.assignment, Pages()
    try:
        report = assignment.report.read_bytes()
        for student in (student for student in marks.students if not student.is_missing):
            paths = {n.name: page_path(assignment, student, n.name) for n in student.notebooks}
            pages[id(student)] = {name: path.read_bytes() for name, path in paths.items()}
    except OSError:
        return None
    return pages if pages_digest(marks, pages).encode() in report else None


@use_locale("en")
def pages_digest(marks: ClassMarks, pages: Pages) -> str:
    """Return a digest that changes with these pages, and with whatever they should show."""
    shown = [
        [s.id, s.name, s.score, s.notes, s.pending, [n.files for n in s.notebooks]]
        + [[m.auto, m.entry.manual, m.entry.extra, m.entry.comment] for m in s.marks.values()]
        for s in marks.students
    ]
    stamps = [each.stamp for own in marks.facts.results.values() for each in own.values()]
    given = [cell.released for cells in marks.assignment.masters.values() for cell in cells]
    version = importlib.metadata.version("padlib")
    digest = hashlib.sha256(
        ascii([shown, stamps, marks.facts.unmatched, marks.assignment.points, version]).encode()
    )
    digest.update(ascii(given).encode())
    digest.update(b"".join(page for own in pages.values() for page in own.values()))
    return digest.hexdigest()
