"""When an attempt came, when it was due, and what its lateness costs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from padgrade.course.settings import LateRule, Policy, Settings
from padgrade.formats.notes import Code, Note, note
from padgrade.marks.records import Attempt, Platform

DAY = 24 * 60 * 60


class Lateness(NamedTuple):
    """The share of the marks that is lost, and the note that says why."""

    percent: float = 0
    note: Note | None = None


def lateness(
    rule: LateRule,
    handed_in: datetime | None,
    due: datetime | None,
    flagged: bool = False,
    extended: bool = False,
) -> Lateness:
    """Return the penalty by the time if that is known, and otherwise by the platform's flag."""

    def percent(days: float) -> float:
        return min(days * rule.percent_per_day, rule.cap_percent)

    if handed_in and due:
        seconds = handed_in.timestamp() - due.timestamp()  # right even if the clocks changed
        if seconds <= rule.grace_minutes * 60:
            return Lateness()
        days, when = math.ceil(seconds / DAY), f"{handed_in.astimezone(due.tzinfo):%Y-%m-%d %H:%M}"
        if days == 1:
            return Lateness(percent(1), note(Code.DAY_LATE, when))
        return Lateness(percent(days), note(Code.DAYS_LATE, when, days))
    if not flagged:
        return Lateness()
    if extended:
        return Lateness(0, note(Code.FLAGGED_EXTENDED))
    return Lateness(percent(rule.flagged_days), note(Code.FLAGGED_LATE, f"{rule.flagged_days:g}"))


def read_time(settings: Settings, policy: Policy, text: str) -> datetime | None:
    """Return a stored time, or None for "". A platform's has no zone, and so gets the course's."""
    if not text:
        return None
    time = datetime.fromisoformat(text)
    zone = time.tzinfo or settings.zone or (policy.due.tzinfo if policy.due else UTC)
    return time.replace(tzinfo=zone)


@dataclass
class Timing:
    """All that follows from an attempt's times."""

    names: list[str] = field(default_factory=list)  # that an extension may be given under
    handed_in: datetime | None = None
    late: Lateness = field(default_factory=Lateness)
    is_unknown: bool = False  # it has no time, and may be late enough to lose marks
    has_due_time: bool = False  # so nbgrader's own due date has no say
    notes: list[Note] = field(default_factory=list)


def timing(
    settings: Settings, policy: Policy, attempt: Attempt, partners: Iterable[str] = ()
) -> Timing:
    """Time an attempt against the latest due time of any of its authors. Doubt costs nothing."""
    sheet, rule = attempt.worksheet, settings.late
    found = Timing([attempt.student, *(sheet.members or [attempt.platform_id]), *partners])
    found.handed_in = read_time(settings, policy, sheet.time or attempt.time)
    is_ours = attempt.platform in (Platform.NONE, Platform.FOLDER)
    if attempt.timestamp and is_ours and not found.handed_in:
        found.notes.append(note(Code.BAD_TIMESTAMP))

    extensions = [policy.extensions[name] for name in found.names if name in policy.extensions]
    due, moodles = max(extensions, default=policy.due), read_time(settings, policy, sheet.due)
    if due and moodles and moodles > due:
        due = moodles
        found.notes.append(note(Code.MOODLE_EXTENSION, f"{due:%Y-%m-%d %H:%M}"))
    found.has_due_time = bool(due or (moodles and found.handed_in and found.handed_in <= moodles))

    found.late = lateness(rule, found.handed_in, due, attempt.is_flagged_late, bool(extensions))
    if found.late.percent and sheet.unreadable_due and not extensions:
        found.late = Lateness()
        found.notes.append(note(Code.BAD_MOODLE_DUE, sheet.unreadable_due))

    if not found.handed_in and attempt.platform is not Platform.CANVAS:  # which flags late work
        # It came before padgrade first saw it, and before any later attempt.
        bounds = (read_time(settings, policy, t) for t in (attempt.imported_at, sheet.later_time))
        latest = min(filter(None, bounds), default=None)
        found.is_unknown = lateness(rule, latest, due, False, False).percent > 0
    if due and rule.percent_per_day and not found.handed_in and sheet.unreadable_time:
        found.notes.append(note(Code.BAD_MOODLE_TIME, sheet.unreadable_time))
    elif found.is_unknown and sheet.later_time:
        found.notes.append(note(Code.ONLY_LATER_TIME))
    return found
