"""What nbgrader knows of lateness: its due dates, its extensions and its late plug-in."""

import logging
import sys
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from padgrade.course.config import CONFIG, setting
from padgrade.course.folder import Course
from padgrade.course.settings import Policy
from padgrade.errors import CourseError

if TYPE_CHECKING:
    from sqlalchemy import Connection

_DATES = """select a.duedate, s.student_id, s.extension from assignment a
    left join submitted_assignment s on s.assignment_id = a.id and s.extension is not null
    where a.name = :name"""


def has_late_plugin(course: Course) -> bool:
    """Return whether the course has told nbgrader's late plug-in to take marks off."""
    method = setting(course.config, "LateSubmissionPlugin", "penalty_method", "none")
    return method != "none" or "plugin_class" in course.config.get("AssignLatePenalties", {})


def joint_policy(course: Course, name: str, db: "Connection") -> Policy:
    """Return an assignment's policy, with the due date and the extensions that nbgrader has.

    Dates that only the gradebook has are left out if nbgrader's late plug-in acts on them.
    """
    from sqlalchemy import DateTime, Interval, inspect, text  # slow to import

    query = text(_DATES).columns(duedate=DateTime, extension=Interval)
    policy, is_released = course.settings.policy(name), inspect(db).has_table("assignment")
    rows = db.execute(query, {"name": name}).all() if is_released else []
    if not rows or (has_late_plugin(course) and not policy.due):
        return policy

    def agreed(what: str, ours: datetime | None, theirs: datetime, cure: str) -> datetime:
        theirs = theirs.astimezone(ours.tzinfo if ours else course.settings.zone or UTC)
        if ours and ours != theirs:
            raise CourseError(
                f"{what} is {ours} in {course.settings.path.name}, and {theirs} in nbgrader's "
                f"gradebook. Make them the same, take it out of that file, or {cure}."
            )
        return theirs

    due, extensions = policy.due, dict(policy.extensions)
    if rows[0].duedate:
        cure = "clear it in formgrader, under Manage Assignments"
        due = agreed(f"The due date of {name}", due, rows[0].duedate.replace(tzinfo=UTC), cure)
    for _due, student, extra in rows:
        if due and extra:
            what = f"The extension of {student} for {name}"
            cure = f"call Gradebook.grant_extension({name!r}, {student!r}) to take nbgrader's away"
            until = due.astimezone(UTC) + extra
            extensions[student] = agreed(what, extensions.get(student), until, cure)
    return replace(policy, due=due, extensions=extensions)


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
