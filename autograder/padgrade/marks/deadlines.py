"""When one piece of work came and when it was due, from all that is recorded of either."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import Origin, StandIn, Worksheet, handed_in_at
from padgrade.formats.notes import Note, doubt, remark
from padgrade.marks.lateness import Lateness, lateness


@dataclass
class Timing:
    names: list[str]  # what an extension in course.toml may call its authors
    handed_in: datetime | None = None
    late: Lateness = field(default_factory=Lateness)
    is_settled: bool = False  # so nbgrader's own due date has no say
    notes: list[Note] = field(default_factory=list)


def timing(assignment: Assignment, folder: str, partners: Iterable[str] = ()) -> Timing:
    """The latest due time that any of its authors was given counts. Doubt costs no marks."""
    place, policy = assignment.path("submitted", folder), assignment.policy
    origin, sheet = Origin.load(place), Worksheet.load(place)
    found = Timing([folder, *(sheet.members or [origin.key]), *partners])
    try:
        found.handed_in = handed_in_at(assignment, folder)
    except ValueError:
        found.notes.append(doubt("timestamp.txt holds no time, so lateness is unknown"))

    extensions = [policy.extensions[name] for name in found.names if name in policy.extensions]
    due = max(extensions, default=policy.due)
    moodles = assignment.on_the_clock(sheet.due) if sheet.due else None
    if due and moodles and moodles > due:
        due = moodles
        found.notes.append(remark("Moodle gives until {}", due.strftime("%Y-%m-%d %H:%M")))
    found.is_settled = bool(due or (moodles and found.handed_in and found.handed_in <= moodles))

    rule = assignment.course.settings.late
    found.late = lateness(rule, found.handed_in, due, origin.flagged, bool(extensions))
    if found.late.percent and sheet.unread_due and not extensions:
        found.late = Lateness()
        note = doubt(
            "no late penalty, since Moodle's due date cannot be read: {}", sheet.unread_due
        )
        found.notes.append(note)
    if due and rule.percent_per_day and not found.handed_in:
        found.notes += _without_a_time(assignment, origin, sheet, due)
    found.notes += _about_the_attempt(origin, sheet)
    return found


def _without_a_time(
    assignment: Assignment, origin: Origin, sheet: Worksheet, due: datetime
) -> list[Note]:
    if sheet.unread_time:
        return [doubt("no late penalty, since Moodle's time cannot be read: {}", sheet.unread_time)]
    if sheet.later_time:  # it came before the later attempt, and before it was first brought in
        bounds = assignment.on_the_clock(sheet.later_time), datetime.fromisoformat(origin.fetched)
        if lateness(assignment.course.settings.late, min(bounds), due, False, False).percent:
            return [doubt("no late penalty, since Moodle has only the time of a later attempt")]
    return []


def _about_the_attempt(origin: Origin, sheet: Worksheet) -> list[Note]:
    notes = [remark("it is a draft in Moodle, and was never submitted")] if sheet.is_draft else []
    if origin.stand_in is StandIn.EARLIER:
        notes.append(remark("a later attempt could not be read, so this earlier one counts"))
    if origin.stand_in is StandIn.REPLACEMENT:
        notes.append(remark("it replaces an attempt that could not be read, whose time counts"))
    return notes
