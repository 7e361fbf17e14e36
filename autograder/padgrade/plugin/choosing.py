"""Which assignments and students one of nbgrader's commands is for. Either may be a pattern."""

from fnmatch import fnmatchcase
from typing import Any

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.handed_in import submission
from padgrade.errors import CourseError
from padgrade.marks.marks import StudentMarks, class_marks


def assignments(action: Any, course: Course) -> list[str]:
    wanted = action.coursedir.assignment_id
    if not (found := _matching(course.assignments(), wanted)):
        course.require(wanted)
    return found


def students(action: Any, assignment: Assignment) -> list[str]:
    """Of those who have handed something in."""
    wanted = action.coursedir.student_id or "*"
    named = _matching(assignment.course.students(), wanted)
    found = [student for student in named if submission(assignment, student)]
    if not found and action.coursedir.assignment_id == assignment.name:
        place = assignment.path("submitted", wanted)
        raise CourseError(f"Nothing has been handed in at {place}. Collect the work first.")
    excluded = action.coursedir.student_id_exclude.split(",")
    return [student for student in found if student not in excluded]


def marks(assignment: Assignment, students: list[str]) -> list[StudentMarks]:
    return [student for student in class_marks(assignment) if student.folder in students]


def _matching(names: list[str], wanted: str) -> list[str]:
    return [wanted] if wanted in names else [name for name in names if fnmatchcase(name, wanted)]
