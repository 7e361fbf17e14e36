"""When an attempt came, when it was due, what its lateness costs, and when that is unknown."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.roster import id_key
from padgrade.course.settings import LateRule, Policy, Settings
from padgrade.formats.notes import Code, Note, note
from padgrade.marks.records import (
    PLATFORM,
    Attempt,
    Caveat,
    Decision,
    DecisionKind,
    Doubt,
    Facts,
    Platform,
    Question,
    Topic,
)

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
DOUBTS = {Caveat.EDITED: Doubt.EDITED, Caveat.UNVOUCHED: Doubt.UNVOUCHED}


class Lateness(NamedTuple):
    """The share of the marks that is lost, the note that says why, and the days counted."""

    percent: float = 0
    note: Note | None = None
    days: float = 0


def lateness(rule: LateRule, handed_in: datetime | None, due: datetime | None) -> Lateness:
    """Return the penalty for work that came at this time. Without both times there is none."""
    if not (handed_in and due):
        return Lateness()
    delay = _delay(handed_in, due)
    if delay <= timedelta(minutes=rule.grace_minutes):
        return Lateness()
    days, when = math.ceil(delay / DAY), f"{handed_in.astimezone(due.tzinfo):%Y-%m-%d %H:%M}"
    told = note(Code.DAY_LATE, when) if days == 1 else note(Code.DAYS_LATE, when, days)
    return Lateness(_percent(rule, days), told, days)


def _delay(time: datetime, due: datetime) -> timedelta:
    return time.astimezone(UTC) - due.astimezone(UTC)  # right even if the clocks changed


def _percent(rule: LateRule, days: float) -> float:
    return min(days * rule.percent_per_day, rule.cap_percent)


def read_time(settings: Settings, policy: Policy, text: str) -> datetime | None:
    """Return a stored time, or None for "". A platform's has no zone, and so gets the course's."""
    if not text:
        return None
    time = datetime.fromisoformat(text)
    zone = time.tzinfo or settings.zone or (policy.due.tzinfo if policy.due else UTC)
    return time.replace(tzinfo=zone)


def handed_in(settings: Settings, policy: Policy, attempt: Attempt) -> datetime | None:
    """Return when an attempt came, if that is known."""
    return read_time(settings, policy, attempt.worksheet.time or attempt.time)


@dataclass
class Timing:
    """All that follows from an attempt's times."""

    attempt: Attempt = field(default_factory=Attempt)
    names: list[str] = field(default_factory=list)  # that an extension may be given under
    handed_in: datetime | None = None
    due: datetime | None = None  # the latest that any of its authors was given
    late: Lateness = field(default_factory=Lateness)  # as far as is known
    question: Question | None = None  # whose answer could change that
    has_due_time: bool = False  # so nbgrader's own due date has no say
    notes: list[Note] = field(default_factory=list)

    @property
    def is_unknown(self) -> bool:
        """Whether its lateness is unknown, and could matter."""
        return self.question is not None


def days_answer(timing: Timing, days: float) -> Decision:
    """Return the answer that this attempt is so many days late. It lapses if its time changes."""
    basis = {"attempt": _as_dated(timing.attempt), "due": timing.due and timing.due.isoformat()}
    return Decision(timing.attempt.student, DecisionKind.ANSWER, Topic.DAYS, f"{days:g}", basis)


def _as_dated(attempt: Attempt) -> list[object]:
    return [attempt.number, attempt.imported_at, attempt.worksheet.time or attempt.time]


def time_attempt(
    assignment: Assignment, facts: Facts, student: str, other_names: Iterable[str] = ()
) -> Timing:
    """Time the attempt that counts. If it has no sure time, go by a person's answer, or ask.

    `other_names` are partners', whose extensions count too.
    """
    rule, attempt = assignment.course.settings.late, facts.attempt(student)
    names = [*facts.students[student].ids, *other_names]
    listings = [each for name in names for each in facts.listings.get(name, [])]
    given = [time for each in listings for time in (each.due, each.granted) if time]
    found = _by_the_clock(assignment, attempt, names, given)
    is_only_flagged = attempt.is_flagged_late and not attempt.is_pulled
    if not rule.percent_per_day:
        found.notes += [note(Code.FLAGGED_BY_PLATFORM)] if is_only_flagged else []
        if found.late.days and any(each.deducts_lateness for each in listings):
            found.late = found.late._replace(note=note(Code.PLATFORM_DEDUCTS))
        return found

    class_answer = facts.answer(Topic.LATE)
    if is_left_to_platform(rule, facts):
        is_late = found.late.days or is_only_flagged
        found.late = Lateness(0, note(Code.PLATFORM_DEDUCTS) if is_late else None)
        found.notes = [each for each in found.notes if not each.is_open_flag]
    elif answer := _days_answer_for(facts, found):
        _count_answer(rule, found, answer)
    elif attempt.is_flagged_late and not found.handed_in:
        _count_flag(assignment, found, class_answer)
    elif doubt := _doubt(assignment, facts, found):
        found.question = Question(Topic.DAYS, student, doubt)
    return found


def is_left_to_platform(rule: LateRule, facts: Facts) -> bool:
    """Return whether staff have said that the platform takes lateness off."""
    return (facts.answer(Topic.LATE) or rule.taken_by) == PLATFORM


def could_cost_less(assignment: Assignment, facts: Facts, found: Timing, names: list[str]) -> bool:
    """Return whether an extension under one of these names would lower a penalty that is sure.

    A person's answer stands, whoever those names are.
    """
    if not found.late.percent or found.question or _days_answer_for(facts, found):
        return False
    extended = time_attempt(assignment, facts, found.attempt.student, [*found.names, *names])
    return extended.late.percent < found.late.percent


def _by_the_clock(
    assignment: Assignment, attempt: Attempt, names: list[str], pulled_dues: list[str]
) -> Timing:
    """Return what the recorded times say. An extension counts only where it gives more time."""
    settings, policy, sheet = assignment.course.settings, assignment.policy, attempt.worksheet
    found = Timing(attempt, [*names, *(sheet.members or [attempt.platform_id])])
    found.handed_in = handed_in(settings, policy, attempt)
    is_ours = attempt.platform in (Platform.NONE, Platform.FOLDER)
    if attempt.timestamp and is_ours and not found.handed_in:
        found.notes.append(note(Code.BAD_TIMESTAMP))

    extensions = _extensions(policy, found.names)
    due = policy.due and max([policy.due, *extensions])
    pulled = max(map(datetime.fromisoformat, pulled_dues), default=None)
    if pulled and not (due and due >= pulled):
        pulled = pulled.astimezone(due.tzinfo if due else settings.zone)
        found.notes += [note(Code.PLATFORM_EXTENSION, f"{pulled:%Y-%m-%d %H:%M}")] if due else []
        due = max([pulled, *extensions])
    moodles = read_time(settings, policy, sheet.due)
    if due and moodles and moodles > due:
        due = moodles
        found.notes.append(note(Code.MOODLE_EXTENSION, f"{due:%Y-%m-%d %H:%M}"))
    in_moodles_time = moodles and found.handed_in and found.handed_in <= moodles
    found.due, found.has_due_time = due, bool(due or extensions or in_moodles_time)

    found.late = lateness(settings.late, found.handed_in, due)
    if found.late.percent and sheet.unreadable_due and not extensions:
        found.late = Lateness()
        found.notes.append(note(Code.BAD_MOODLE_DUE, sheet.unreadable_due))
    if due and settings.late.percent_per_day and not found.handed_in and sheet.unreadable_time:
        found.notes.append(note(Code.BAD_MOODLE_TIME, sheet.unreadable_time))
    return found


def _extensions(policy: Policy, names: list[str]) -> list[datetime]:
    own = set(map(id_key, names))
    return [due for name, due in policy.extensions.items() if id_key(name) in own]


def _days_answer_for(facts: Facts, found: Timing) -> Decision | None:
    """Return the last answer that a person gave to how late this attempt is."""
    answers = facts.decided(found.attempt.student, DecisionKind.ANSWER, Topic.DAYS)
    answers = [each for each in answers if each.basis["attempt"] == _as_dated(found.attempt)]
    return answers[-1] if answers else None


def _count_answer(rule: LateRule, found: Timing, answer: Decision) -> None:
    """Fill in the days that a person gave, less time granted since. If any was taken away, ask."""
    days, due_then = float(answer.value), answer.basis["due"]
    if due_then and found.due:
        granted = _delay(found.due, datetime.fromisoformat(due_then)) / DAY
        days = min(days, max(math.ceil(days - granted), 0))
        if granted < 0:
            found.question = Question(Topic.DAYS, found.attempt.student, Doubt.DUE_EARLIER)
    found.late = found.late if days == found.late.days else _counted(rule, days)
    found.notes = [each._replace(is_resolved=each.is_open_flag) for each in found.notes]


def _counted(rule: LateRule, days: float) -> Lateness:
    told = note(Code.COUNTED_LATE, f"{days:g}") if days else None
    return Lateness(_percent(rule, days), told, days)


def _count_flag(assignment: Assignment, found: Timing, class_answer: str | None) -> None:
    """Fill in the penalty for work that Canvas flags as late, which is all that it says."""
    rule, student = assignment.course.settings.late, found.attempt.student
    days = rule.flagged_days if class_answer is None else float(class_answer)
    policy = assignment.policy
    extensions = _extensions(policy, found.names)
    is_extended = any(not policy.due or each > policy.due for each in extensions)
    if not is_extended:
        so_far = 1 if days is None else days  # the least that a flag means
        found.late = _counted(rule, so_far)._replace(note=note(Code.FLAGGED_LATE, f"{so_far:g}"))
    if class_answer is None and not (rule.taken_by and days is not None):
        found.question = Question(Topic.LATE)
    elif is_extended:
        found.question = Question(Topic.DAYS, student, Doubt.EXTENDED)
    elif found.attempt.caveat is Caveat.EDITED:
        found.question = Question(Topic.DAYS, student, Doubt.EDITED)


def _doubt(assignment: Assignment, facts: Facts, found: Timing) -> Doubt | None:
    """Return why the penalty could be another than the clock gives, if it could."""
    settings, policy, attempt = assignment.course.settings, assignment.policy, found.attempt

    def percent_at(*times: str) -> float:
        known = (read_time(settings, policy, time) for time in times if time)
        return lateness(settings.late, min(filter(None, known), default=None), found.due).percent

    # It came before padgrade first saw it, and before any later attempt.
    latest = attempt.imported_at, attempt.worksheet.later_time
    if attempt.caveat in DOUBTS and percent_at(*latest) > found.late.percent:
        return DOUBTS[attempt.caveat]
    if attempt.worksheet.hours_late and not found.has_due_time:
        return Doubt.NO_DUE
    if found.handed_in:
        return Doubt.STATUS if _status_disagrees(assignment, found) else None
    if attempt.platform is Platform.CANVAS:  # which flags all late work
        return None
    replaced = [each for each in facts.attempts[attempt.student] if 0 < each.rank < attempt.rank]
    if not attempt.caveat and any(
        each.is_flagged_late or percent_at(each.worksheet.time or each.time) for each in replaced
    ):
        return Doubt.AFTER_LATE
    if not percent_at(*latest):
        return None
    is_unseen = attempt.platform is Platform.MOODLE and not attempt.worksheet.authors
    return Doubt.NO_WORKSHEET if is_unseen else Doubt.NO_TIME


def _status_disagrees(assignment: Assignment, found: Timing) -> bool:
    """Return whether Moodle's Status has it more or less late than the time beside it does.

    That time is on the clock of the teacher's profile, which may not be the course's.
    """
    settings, policy, sheet = assignment.course.settings, assignment.policy, found.attempt.worksheet
    if sheet.hours_late is None or not (found.handed_in and found.due and policy.due):
        return False
    if not sheet.hours_late:
        return found.late.percent > 0
    moodles_due = max(policy.due, read_time(settings, policy, sheet.due) or policy.due)
    ours = _delay(found.handed_in, moodles_due)
    theirs = sheet.hours_late * HOUR if sheet.hours_late > 0 else max(ours, HOUR)
    # A Status is right to the hour. No zone is a day off, so then course.toml gives more time.
    if theirs - ours > DAY - HOUR or abs(theirs - ours) < HOUR:
        return False
    by_status = lateness(settings.late, moodles_due + theirs, found.due)
    return by_status.percent != found.late.percent
