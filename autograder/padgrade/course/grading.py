"""Grade a class. Many notebooks run at once; one thread writes the gradebook and the files."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from nbgrader.preprocessors import AssignLatePenalties, SaveAutoGrades

from padgrade.course.files import write_whole
from padgrade.course.folder import Course
from padgrade.course.lessons import as_text
from padgrade.course.results import Stamp, Submission, graded_notebook
from padgrade.runner.grading import Result, Task
from padgrade.runner.notebook import answers, text_of
from padgrade.runner.process import CANCELLED


def grade_class(
    course: Course,
    assignment: str,
    jobs: int,
    timeout: float,
    force: bool,
    progress: Callable[[list[Any]], Iterable[Any]],
) -> None:
    """Grade every submission that is new or has changed, or with `force` all of them."""
    tasks = course.tasks(assignment, timeout)
    with course.gradebook() as book, ThreadPoolExecutor(jobs) as pool:
        entered = {entry.student.id for entry in book.assignment_submissions(assignment)}
        try:
            running = []
            for student in course.submitters(assignment):
                for name, task in tasks.items():
                    submission = Submission(course, assignment, student, name)
                    again = force or student not in entered
                    running.append((submission, pool.submit(_grade, submission, task, again)))
            for submission, future in progress(running):
                if graded := future.result():
                    _enter(course, book, submission, *graded)
        finally:
            CANCELLED.set()
            pool.shutdown(cancel_futures=True)
            CANCELLED.clear()


def _grade(submission: Submission, task: Task, again: bool) -> tuple[Result, Stamp] | None:
    """A new result and its stamp, or None if the stored one stands."""
    earlier, earlier_stamp = submission.load()
    try:
        stamp = submission.stamp(task)
        if earlier and earlier.cells and earlier_stamp == stamp and not again:
            return None
        return submission.grade(task), stamp
    except Exception as error:  # one student's file must not stop the class
        return Result("review", [f"not graded: {error!r}"]), Stamp()


def _enter(course: Course, book: Any, submission: Submission, result: Result, stamp: Stamp) -> None:
    student, assignment = submission.student, submission.assignment
    result.outdated = _outdated(book, submission, result)
    for path in (submission.record, submission.graded):
        if path.exists():
            path.chmod(0o644)
            path.unlink()
    if result.cells:
        book.update_or_create_student(student)
        handed_in = _timestamp(course, submission, result)
        book.update_or_create_submission(assignment, student, timestamp=handed_in)
        notebook = graded_notebook(result)
        names = {"assignment": assignment, "student": student, "notebook": submission.notebook}
        for step in (SaveAutoGrades, AssignLatePenalties):
            resources = {"nbgrader": {**names, "db_url": course.layout.db_url}}
            step(config=course.config).preprocess(notebook, resources)
        write_whole(submission.graded, as_text(notebook))
    else:
        for grade in _grades(book, submission):  # of an earlier attempt; manual marks stay
            grade.auto_score, grade.needs_manual_grade = None, True
        book.db.commit()
    submission.save(result, stamp)


def _timestamp(course: Course, submission: Submission, result: Result) -> Any:
    """When `nbgrader collect` says that it was handed in."""
    try:
        return course.layout.get_existing_timestamp(str(submission.folder))
    except (AttributeError, ValueError, OverflowError):  # as nbgrader fails on a bad one
        result.status = "review"
        result.notes.append("timestamp.txt holds no time, so lateness is unknown")
        return None


def _outdated(book: Any, submission: Submission, result: Result) -> dict[str, float]:
    """The manual marks whose answers have changed since they were given."""
    earlier = submission.load()[0] or Result("missing", [])
    then, now = answers(earlier.cells), answers(result.cells)
    return {
        grade.name: grade.manual_score
        for grade in _grades(book, submission)
        if grade.manual_score is not None
        and (
            text_of(then.get(grade.name, [])) != text_of(now.get(grade.name, []))
            or (grade.needs_manual_grade and earlier.outdated.get(grade.name) == grade.manual_score)
        )
    }


def _grades(book: Any, submission: Submission) -> list[Any]:
    book.db.expire_all()  # nbgrader's steps write through sessions of their own
    entry = submission.entry(book)
    return list(entry.grades) if entry else []
