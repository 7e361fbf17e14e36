"""One due date for each student, whether `course.toml` or nbgrader's gradebook has it."""

from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import Connection, DateTime, Interval, text

from padgrade.course.config import setting
from padgrade.course.folder import Course
from padgrade.course.settings import Policy
from padgrade.errors import CourseError

_DATES = text(
    """select a.duedate, s.student_id, s.extension from assignment a
    left join submitted_assignment s on s.assignment_id = a.id and s.extension is not null
    where a.name = :name"""
).columns(duedate=DateTime, extension=Interval)


class DueDatesDiffer(CourseError):
    """`course.toml` and the gradebook give one thing two dates."""


def has_late_plugin(course: Course) -> bool:
    """Return whether the course has told nbgrader's late plug-in to take marks off."""
    method = setting(course.config, "LateSubmissionPlugin", "penalty_method", "none")
    return method != "none" or "plugin_class" in course.config.get("AssignLatePenalties", {})


def joint_policy(course: Course, name: str, db: Connection) -> Policy:
    """Return an assignment's policy, with the due date and the extensions that nbgrader has.

    Dates that only the gradebook has are left out if nbgrader's late plug-in acts on them.
    """
    policy, rows = course.settings.policy(name), db.execute(_DATES, {"name": name}).all()
    if not policy.due and has_late_plugin(course):
        return policy

    def agreed(what: str, ours: datetime | None, theirs: datetime, cure: str) -> datetime:
        theirs = theirs.astimezone(ours.tzinfo if ours else course.settings.zone or UTC)
        if ours and ours != theirs:
            raise DueDatesDiffer(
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
