"""Ask nbgrader's late plug-in for its penalties, in a course that has set one."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from padgrade.course.config import CONFIG
from padgrade.course.folder import Course
from padgrade.errors import CourseError


def late_penalty(
    course: Course, student: str, seconds: float, grades: Iterable[Any], applied: float | None
) -> float:
    """Return what one notebook loses for being this late, given its rows of nbgrader's grades.

    `applied` is the penalty that autograding once stored. It stands if it is still right for the
    automatic marks, since nbgrader never took anything off what markers entered afterwards.
    """
    automatic = total = 0.0
    for row in grades:
        automatic += row.auto_score or 0
        score = row.auto_score if row.manual_score is None else row.manual_score
        total += 0 if score is None else score + (row.extra_credit or 0)
    if applied is not None and abs(applied - _ask(course, student, automatic, seconds)) < 1e-4:
        return applied
    return _ask(course, student, total, seconds)


def _ask(course: Course, student: str, score: float, seconds: float) -> float:
    from nbgrader.preprocessors import AssignLatePenalties  # it takes a second to import

    sys.path.append(str(course.root))  # where nbgrader's manual puts a course's own plug-in
    try:
        step = AssignLatePenalties(config=course.config)
        step.init_plugin()
        step.plugin_inst.log = logging.Logger("late", logging.CRITICAL)
        penalty = step.plugin_inst.late_submission_penalty(student, score, seconds)
        return float(max(0, min(penalty or 0, score)))
    except Exception as error:  # it is the instructor's own Python
        raise CourseError(f"The late plug-in in {CONFIG} failed: {error}. Fix it.") from None
    finally:
        sys.path.pop()
