"""Make formgrader show padgrade's marks, flags and due dates.

nbgrader's own tables know nothing of lateness, teams, or results that are out of date. So each row
that it reads from them is corrected here, from the one function that gives marks.
"""

import statistics
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup
from nbgrader.utils import as_timezone

from padgrade.course.assignments import Assignment
from padgrade.course.due_dates import DueDatesDiffer
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.formats.cells import Cell, CellType, Json, Role
from padgrade.marks import autograded
from padgrade.marks.ledger import class_marks, graded_assignments
from padgrade.marks.model import NotebookMarks, Pending, StudentMarks, show_score
from padgrade.marks.records import student_id

PARTS = ("", "code_", "written_", "task_")  # the total, and what formgrader splits it into
NO_POINTS = {f"max_{part}score": 0.0 for part in PARTS}  # how nbgrader shows ungraded work
NOT_GRADED = {Pending.NOT_GRADED, Pending.MISSING}
UNMARKED = {Pending.UNMARKED, Pending.WITHHELD}
BANNER = Markup('<div class="alert alert-{}" id="padgrade-mark"><b>{}</b><ul>{}</ul></div>')


class Rows:
    """Corrects the rows that one call of formgrader's API returns, in place."""

    def __init__(self, api: Any, course: Course) -> None:
        self.api, self.course, self.graded = api, course, graded_assignments(course)
        self.assignments: dict[str, Assignment | None] = {}
        self.classes: dict[str, dict[str, StudentMarks]] = {}
        self.two_dates: dict[str, str] = {}

    def _open(self, name: str) -> Assignment | None:
        """Return None if it cannot be graded as it stands. Autograde then says why."""
        if name not in self.assignments:
            self.assignments[name] = None
            try:
                self.assignments[name] = Assignment.open(self.course, name)
            except DueDatesDiffer as error:
                self.two_dates[name] = str(error)
            except CourseError:
                pass
        return self.assignments[name]

    def _class(self, name: str) -> dict[str, StudentMarks]:
        if name not in self.classes:
            assignment = self._open(name) if name in self.graded else None
            self.classes[name] = marks_by_id(assignment) if assignment else {}
        return self.classes[name]

    def _shown(self, time: datetime) -> datetime:
        shown: datetime = as_timezone(as_stored(time), self.api.timezone)
        return shown

    def assignment(self, row: Json, _name: str | None) -> None:
        """Give an assignment its due date, its points and its average."""
        name = row["name"]
        if assignment := self._open(name):
            row["max_score"] = _rounded(sum(sum(p.values()) for p in assignment.points.values()))
            self._averages(row, name, None)
        elif name in self.two_dates:
            row |= {"duedate": row["duedate"] or "", "display_duedate": self.two_dates[name]}
            return
        if due := (assignment.policy if assignment else self.course.settings.policy(name)).due:
            row["duedate"] = as_stored(due).isoformat()
            row["display_duedate"] = self._shown(due).strftime(self.api.timestamp_format)
            row["duedate_notimezone"] = self._shown(due).replace(tzinfo=None).isoformat()
            row["duedate_timezone"] = self._shown(due).strftime("%z")

    def notebook(self, row: Json, name: str) -> None:
        """Give a notebook its averages."""
        self._averages(row, name, row["name"])

    def _averages(self, row: Json, name: str, notebook: str | None) -> None:
        students = {each.id: each for each in self._class(name).values()}.values()
        marked = [found for each in students if (found := self._marks(name, each, notebook))]
        for part in PARTS:
            scores = [each[f"{part}score"] for each in marked]
            row[f"average_{part}score"] = statistics.fmean(scores or [0])
            row |= {f"max_{part}score": each[f"max_{part}score"] for each in marked[:1]}

    def submission(self, row: Json, _name: str | None) -> None:
        """Give one student's work its mark and its time, or show that it needs autograding."""
        student = self._class(row["name"]).get(student_id(row["student"]))
        marks = self._marks(row["name"], student, None)
        row |= marks or {f"{part}score": None for part in PARTS} | NO_POINTS
        row |= {"autograded": bool(marks), "submitted": row["submitted"] or bool(marks)}
        if student and (time := student.timing.handed_in):
            row["timestamp"] = as_stored(time).isoformat()
            row["display_timestamp"] = self._shown(time).strftime(self.api.timestamp_format)

    def submitted_notebook(self, row: Json, name: str) -> None:
        """Give a notebook its marks and its flag. One with no mark is emptied, to be left out."""
        student = self._class(name).get(student_id(row["student"]))
        if student and (marks := self._marks(name, student, row["name"])):
            is_flagged = bool(set(student.pending) - UNMARKED)
            row |= marks | {"flagged": row["flagged"] or is_flagged}
        else:
            row.clear()

    def student(self, row: Json, _name: str | None) -> None:
        """Give a student their total over all assignments."""
        own = (self._class(name).get(student_id(row["id"])) for name in self.graded)
        row["score"] = _rounded(sum(each.score or 0 for each in own if each))

    def _marks(self, name: str, student: StudentMarks | None, notebook: str | None) -> Json:
        """Return a row's marks for one notebook or for all, or nothing if there are none yet."""
        assignment = self._open(name)
        if not (assignment and student):
            return {}
        own = [each for each in student.notebooks if notebook in (None, each.name)]
        if not any(each.result.ran for each in own) or NOT_GRADED & set(student.pending):
            return {}
        row = {f"{most}{part}score": 0.0 for part in PARTS for most in ("", "max_")}
        for each in own:
            parts = {cell.grade_id: _part(cell) for cell in assignment.masters[each.name]}
            for mark, part in ((m, p) for m in each.marks for p in ("", parts[m.id])):
                row[f"{part}score"] += mark.score or 0
                row[f"max_{part}score"] += mark.max_score
        row["score"] -= sum(penalty_share(student, each) for each in own)
        rounded = {key: _rounded(value) for key, value in row.items()}
        is_waiting = any(each.waiting for each in own) or set(student.pending) - UNMARKED
        return rounded | {"needs_manual_grade": bool(is_waiting)}


def marks_by_id(assignment: Assignment) -> dict[str, StudentMarks]:
    """Return everyone's marks, also under the id of a team's or an anonymous folder."""
    students = class_marks(assignment).students
    owners = {each.work.student: each for each in students}
    return owners | {s.id: s for s in students if not (s.is_missing and s.id in owners)}


def _part(cell: Cell) -> str:
    return "task_" if cell.role is Role.TASK else "code_" if cell.is_code else "written_"


def penalty_share(student: StudentMarks, notebook: NotebookMarks) -> float:
    """Return one notebook's share of what lateness costs."""
    return student.penalty * (notebook.earned or 0) / (student.earned or 1)


def _rounded(points: float) -> float:
    return round(points, 4)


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
