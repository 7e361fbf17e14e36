"""Generate, Autograde and Generate Feedback, in place of nbgrader's converters."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from padgrade.course import releasing
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.execution.task import Ending
from padgrade.marks.marks import StudentMarks, show_score
from padgrade.marks.scheduling import Grader
from padgrade.plugin import choosing
from padgrade.reports import overview, pages


def generate_assignment(converter: Any, course: Course, _stock: Callable[[], None]) -> None:
    if converter.no_database:
        raise CourseError("A release needs its tests in the gradebook. Leave out --no-db.")
    for name in choosing.assignments(converter, course):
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
            grader = Grader(book, assignment, assignment.task())
            for student in students:
                try:
                    with _hooks(converter, assignment.path("submitted", student)):
                        grader.grade_one(student, converter.force)
                except CourseError as error:
                    failures.append(f"{student}: {error}")
        marks = choosing.marks(assignment, students)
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
        for student in graded(converter, choosing.marks(assignment, students)):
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
    for name in choosing.assignments(converter, course):
        assignment = Assignment.open(course, name)
        yield assignment, choosing.students(converter, assignment)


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
