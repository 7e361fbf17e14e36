"""Make formgrader show padgrade's marks, flags and due dates.

nbgrader's own tables know nothing of lateness, teams, or results that are out of date. So each row
that it reads from them is corrected here, from the one function that gives marks.
"""

import functools
import statistics
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup
from nbgrader.utils import as_timezone

from padgrade.course.assignments import Assignment
from padgrade.course.due_dates import joint_policy
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.formats.cells import Cell, CellType, Json, Role
from padgrade.marks import autograded
from padgrade.marks.ledger import class_marks, graded_assignments
from padgrade.marks.model import NotebookMarks, Pending, StudentMarks, show_score
from padgrade.marks.records import student_id

SCORES = ("score", "code_score", "written_score", "task_score")  # the total, and its parts
MAXIMA = [f"max_{score}" for score in SCORES]
NOT_GRADED = {Pending.NOT_GRADED, Pending.MISSING}
BANNER = Markup('<div class="alert alert-{}" id="padgrade-mark"><b>{}</b><ul>{}</ul></div>')


class Rows:
    """Corrects the rows that one call of formgrader's API returns, in place."""

    def __init__(self, api: Any, course: Course) -> None:
        self.api, self.course, self.graded = api, course, graded_assignments(course)
        self.open, self.students = functools.cache(self._open), functools.cache(self._students)

    def _open(self, name: str) -> Assignment | None:
        """Return None if it cannot be graded as it stands. Autograde then says why."""
        try:
            return Assignment.open(self.course, name)
        except CourseError:
            return None

    def _students(self, name: str) -> dict[str, StudentMarks]:
        assignment = self.open(name) if name in self.graded else None
        return marks_by_id(assignment) if assignment else {}

    def _shown(self, time: datetime) -> Any:
        return as_timezone(as_stored(time), self.api.timezone)

    def assignment(self, row: Json, _name: str | None) -> None:
        """Give an assignment its due date, its points and its average."""
        name = row["name"]
        if assignment := self.open(name):
            row["max_score"] = round(sum(sum(p.values()) for p in assignment.points.values()), 4)
            self._averages(row, name, None)
        try:
            with self.course.transaction() as db:
                due = joint_policy(self.course, name, db).due
        except CourseError as error:
            row |= {"duedate": row["duedate"] or "", "display_duedate": str(error)}
            return
        if due:
            row["duedate"] = as_stored(due).isoformat()
            row["display_duedate"] = self._shown(due).strftime(self.api.timestamp_format)
            row["duedate_notimezone"] = self._shown(due).replace(tzinfo=None).isoformat()
            row["duedate_timezone"] = self._shown(due).strftime("%z")

    def notebook(self, row: Json, name: str) -> None:
        """Give a notebook its averages."""
        self._averages(row, name, row["name"])

    def _averages(self, row: Json, name: str, notebook: str | None) -> None:
        ids = {student.id for student in self.students(name).values()}
        marked = [marks for id in ids if (marks := self._marks(name, id, notebook))]
        for score in SCORES:
            row[f"average_{score}"] = statistics.fmean([each[score] for each in marked] or [0])
            if marked:
                row[f"max_{score}"] = marked[0][f"max_{score}"]

    def submission(self, row: Json, _name: str | None) -> None:
        """Give one student's work its mark and its time, or show that it needs autograding."""
        name, id = row["name"], student_id(row["student"])
        if marks := self._marks(name, id, None):
            row |= marks | {"autograded": True, "submitted": True}
        else:
            row |= dict.fromkeys(SCORES) | dict.fromkeys(MAXIMA, 0.0) | {"autograded": False}
        if (student := self.students(name).get(id)) and (time := student.timing.handed_in):
            row["timestamp"] = as_stored(time).isoformat()
            row["display_timestamp"] = self._shown(time).strftime(self.api.timestamp_format)

    def submitted_notebook(self, row: Json, name: str) -> None:
        """Give a notebook its marks and its flag. One with no mark is emptied, to be left out."""
        id = student_id(row["student"])
        if marks := self._marks(name, id, row["name"]):
            row |= marks | {"flagged": row["flagged"] or _is_flagged(self.students(name)[id])}
        else:
            row.clear()

    def student(self, row: Json, _name: str | None) -> None:
        """Give a student their total, out of the assignments that are graded or missing."""
        own = (self.students(name).get(student_id(row["id"])) for name in self.graded)
        counted = [each for each in own if each and (each.score is not None or each.is_missing)]
        row["score"] = round(sum(each.score or 0 for each in counted), 4)
        row["max_score"] = round(sum(each.max_score for each in counted), 4)

    def _marks(self, name: str, id: str, notebook: str | None) -> Json:
        """Return a student's marks for one notebook or for all, or nothing if there are none."""
        assignment, student = self.open(name), self.students(name).get(id)
        if not assignment or not student or NOT_GRADED & set(student.pending):
            return {}
        own = [each for each in student.notebooks if notebook in (None, each.name)]
        if student.is_settled or not any(each.result.ran for each in own):
            return {}
        sums = dict.fromkeys([*SCORES, *MAXIMA], 0.0)
        for each in own:
            parts = {cell.grade_id: _part(cell) for cell in assignment.masters[each.name]}
            for mark in each.marks:
                for score in ("score", parts[mark.id]):
                    sums[score] += mark.score or 0
                    sums[f"max_{score}"] += mark.max_score
            sums["score"] -= penalty_share(student, each)
        if len(own) == len(student.notebooks) and student.adjustment:
            sums["score"] = student.score or 0
        is_pending = _is_flagged(student) or any(each.waiting for each in own)
        return {key: round(sums[key], 4) for key in sums} | {"needs_manual_grade": is_pending}


def _is_flagged(student: StudentMarks) -> bool:
    """Return whether a mark is pending on more than a marker."""
    return not set(student.pending) <= {Pending.UNMARKED, Pending.WITHHELD}


def marks_by_id(assignment: Assignment) -> dict[str, StudentMarks]:
    """Return everyone's marks, also under the id of a team's or an anonymous folder."""
    students = class_marks(assignment).students
    owners = {each.work.student: each for each in students}
    return owners | {s.id: s for s in students if not (s.is_missing and s.id in owners)}


def _part(cell: Cell) -> str:
    if cell.role is Role.TASK:
        return "task_score"
    return "code_score" if cell.is_code else "written_score"


def penalty_share(student: StudentMarks, notebook: NotebookMarks) -> float:
    """Return one notebook's share of what lateness costs."""
    return student.penalty * (notebook.earned or 0) / (student.earned or 1)


def as_stored(time: datetime) -> datetime:
    """Return a time as nbgrader keeps it."""
    return time.astimezone(UTC).replace(tzinfo=None)


def page_to_mark(course: Course, name: str, folder: str, notebook: str) -> Json:
    """Return a graded notebook with its hidden tests, under the student's mark and flags."""
    assignment = Assignment.open(course, name)
    student = marks_by_id(assignment).get(student_id(folder))
    page = autograded.load_notebook(assignment, student_id(folder), notebook)
    if not student or not page or NOT_GRADED & set(student.pending):
        raise CourseError(
            "This work, or its tests, changed after it was graded. "
            f"Press Autograde, or run: padgrade grade {name}"
        )
    standing = f"pending: {', '.join(student.pending)}" if student.pending else "final"
    title = f"{show_score(student.score)} of {student.max_score:g} as this page opened; {standing}"
    # On one line, since a blank one would end the block, and the rest would be read as Markdown.
    notes = Markup().join(Markup("<li>{}</li>").format(" ".join(n.split())) for n in student.notes)
    banner = BANNER.format("warning" if student.pending else "success", title, notes)
    shown = Cell(CellType.MARKDOWN, str(banner).replace("$", "&#36;"), "padgrade-mark")
    return page | {"cells": [shown.written(), *page["cells"]]}
