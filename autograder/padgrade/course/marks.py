"""Each student's marks as they stand: scores from the gradebook, the rest from stored results."""

from dataclasses import dataclass, field
from typing import Any

from padgrade.course.folder import Course
from padgrade.course.results import Submission
from padgrade.judge.judging import TIME_LIMIT
from padgrade.judge.verdict import Verdict
from padgrade.runner.grading import Result, Task
from padgrade.runner.notebook import answers, exercise_name, nbgrader, text_of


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
    """The sheets of everyone who has a folder in `submitted/` or is in the gradebook."""
    tasks = course.tasks(assignment, TIME_LIMIT)
    with course.gradebook() as book:
        students = {*course.students(), *(student.id for student in book.students)}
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
        entry = submission.entry(book)
        if entry is None:
            result = Result("review", ["not in the gradebook; run padgrade grade"])

    sheet = Sheet(submission.notebook, result.status, result.notes)
    grades = {grade.name: grade for grade in entry.grades} if entry else {}
    comments = {note.name: note.manual_comment for note in entry.comments} if entry else {}
    cells = result.cells or task.master
    answer_cells = answers(cells)
    for cell in cells:
        if (grade_id := nbgrader(cell, "grade_id")) not in answer_cells:
            continue
        mark = Mark(exercise_name(cell) or grade_id, float(nbgrader(cell, "points")))
        sheet.marks.append(mark)
        if (grade := grades.get(grade_id)) is None:
            continue
        if grade.manual_score is not None or grade.auto_score is not None:
            mark.score = grade.score
        mark.verdict, mark.answer = result.verdicts.get(grade_id), text_of(answer_cells[grade_id])
        said = (comments.get(nbgrader(c, "grade_id")) for c in answer_cells[grade_id])
        mark.comment = "\n".join(filter(None, said))
        if doubt := _doubt(grade, result):
            sheet.status = "review"
            sheet.notes.append(f"the manual mark for {mark.name} {doubt}")
    if entry:
        penalty = entry.late_submission_penalty or 0.0
        sheet.score = round(sum(mark.score or 0.0 for mark in sheet.marks) - penalty, 4)
        if penalty:
            sheet.notes.append(f"{penalty:g} taken off for lateness")
    return sheet


def _doubt(grade: Any, result: Result) -> str:
    """Why a manual mark needs another look, until the marker changes or confirms it."""
    if grade.manual_score is None:
        return ""
    if grade.needs_manual_grade and result.outdated.get(grade.name) == grade.manual_score:
        return "was given for an earlier answer"
    return "is over its points" if grade.manual_score > grade.max_score else ""


def _current_result(submission: Submission, task: Task) -> Result:
    result, stamp = submission.load()
    if result is None:
        if submission.files():
            return Result("review", ["not graded yet; run padgrade grade"])
        if elsewhere := submission.misfiled():
            return Result(
                "review", [f"not graded: move {elsewhere[0]} to {submission.assignment}/"]
            )
        return Result("missing", ["no file was handed in"])
    if stamp.work and submission.files() and stamp.work != submission.stamp(task).work:
        result.status = "review"
        result.notes.append("the file or the tests have changed since; run padgrade grade")
    return result
