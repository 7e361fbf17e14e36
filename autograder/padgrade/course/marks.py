"""Each student's marks as they stand: scores from the gradebook, the rest from stored results."""

import contextlib
from dataclasses import dataclass, field
from typing import Any

from nbgrader.api import MissingEntry

from padgrade.course.folder import Course
from padgrade.course.results import Submission
from padgrade.judge.judging import TIME_LIMIT
from padgrade.judge.verdict import Verdict
from padgrade.runner.grading import Result, Task
from padgrade.runner.notebook import Cell, defines, exercise_name, nbgrader


@dataclass
class Mark:
    """One graded cell."""

    name: str
    max_score: float
    score: float | None = None
    verdict: Verdict | None = None
    answer: str = ""
    comment: str = ""


@dataclass
class Sheet:
    """One student's marks for one notebook."""

    notebook: str
    status: str
    notes: list[str]
    marks: list[Mark] = field(default_factory=list)
    score: float | None = None

    @property
    def max_score(self) -> float:
        return sum(mark.max_score for mark in self.marks)


def class_sheets(course: Course, assignment: str) -> dict[str, list[Sheet]]:
    """The sheets of everyone who handed something in or is in the gradebook."""
    tasks = course.tasks(assignment, TIME_LIMIT)
    with course.gradebook() as book:
        students = {*course.submitters(assignment), *(student.id for student in book.students)}
        return {
            student: [
                _sheet(book, Submission(course, assignment, student, name), task)
                for name, task in tasks.items()
            ]
            for student in sorted(students)
        }


def _sheet(book: Any, submission: Submission, task: Task) -> Sheet:
    result, entry = _current_result(submission, task), None
    if result.cells:
        with contextlib.suppress(MissingEntry):
            names = submission.notebook, submission.assignment, submission.student
            entry = book.find_submission_notebook(*names)
        if entry is None:
            result = Result("review", ["not in the gradebook; run padgrade grade"])

    sheet = Sheet(submission.notebook, result.status, result.notes)
    grades = {grade.name: grade for grade in entry.grades} if entry else {}
    comments = {note.name: note.manual_comment for note in entry.comments} if entry else {}
    answers: list[Cell] = []  # the answer cells since the last graded one
    for cell in result.cells or task.master:
        if nbgrader(cell, "solution") or nbgrader(cell, "task"):
            answers.append(cell)
        if not (nbgrader(cell, "grade") or nbgrader(cell, "task")):
            continue
        grade_id, name = nbgrader(cell, "grade_id"), exercise_name(cell)
        mark = Mark(name or grade_id, float(nbgrader(cell, "points")))
        if grade := grades.get(grade_id):
            marked = grade.manual_score is not None or grade.auto_score is not None
            mark.score, mark.verdict = (
                grade.score if marked else None,
                result.verdicts.get(grade_id),
            )
            shown = [c for c in result.cells if name and defines(c, name)] or answers
            mark.answer = "\n\n".join(c["source"] for c in shown)
            said = (comments.get(nbgrader(c, "grade_id")) for c in answers)
            mark.comment = "\n".join(filter(None, said))
        sheet.marks.append(mark)
        answers = []
    if entry:
        penalty = entry.late_submission_penalty or 0.0
        sheet.score = round(sum(mark.score or 0.0 for mark in sheet.marks) - penalty, 4)
        if penalty:
            sheet.notes.append(f"{penalty:g} taken off for lateness")
    return sheet


def _current_result(submission: Submission, task: Task) -> Result:
    result, stamp = submission.load()
    if result is None:
        if submission.files():
            return Result("review", ["not graded yet; run padgrade grade"])
        return Result("missing", ["no file was handed in"])
    if stamp.work and submission.files() and stamp.work != submission.stamp(task).work:
        result.status = "review"
        result.notes.append("the file or the tests have changed since; run padgrade grade")
    return result
