"""Record what only Moodle's worksheet says of an attempt: its times, and its authors.

A worksheet does not say which hand-in a time belongs to, nor when it was downloaded. So a time is
taken only where it fits the files that are here, and an older worksheet undoes nothing.
"""

import calendar
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.roster import NameIndex
from padgrade.formats.files import safe_name
from padgrade.lms.layouts import SheetRow, read_date
from padgrade.lms.matching import RowMatch, match_rows
from padgrade.marks.lateness import read_time
from padgrade.marks.ledger import class_marks, write_transaction
from padgrade.marks.model import ClassMarks
from padgrade.marks.records import (
    Attempt,
    Caveat,
    Facts,
    Participant,
    Platform,
    Student,
    Team,
    Worksheet,
)
from padgrade.marks.students import learn_authors
from padlib.language import _

SAVING = 120  # seconds by which a worksheet's time may differ from that of the file in the zip
JOINED = (
    "In no group whose work is here. If they joined one since the first worksheet, run padgrade "
    "grade {} --regroup and export again"
)
DAY = 24 * 60 * 60


class _Clock(NamedTuple):
    """How far the zip's times can be compared with the worksheet's, judging by the whole class."""

    agreeing: float  # the share of the work whose two times agree; 0 if the zones differ
    newest: dict[str, int]  # by each download's `downloaded_at`: its latest upload


def record_worksheet(assignment: Assignment, rows: list[SheetRow]) -> tuple[ClassMarks, list[str]]:
    """Record a worksheet. Return the marks, and what to say. The caller holds the lock."""
    marks = class_marks(assignment)
    facts, names = marks.facts, Counter(row.name for row in rows)
    by_work: dict[Attempt, list[RowMatch]] = defaultdict(list)
    # Work from Moodle has its row even if an emailed file claims it too.
    for is_from_moodle in (True, False):
        own = [s for s in marks.students if (s.work.platform is Platform.MOODLE) is is_from_moodle]
        for match in match_rows(Platform.MOODLE, rows, own).found:
            if match.student.work.student in facts.results:
                by_work[match.student.work].append(match)

    attempts, students, news, clock = [], [], defaultdict(list), _clock(by_work)
    absentees = _Absentees(facts, names)
    for attempt, matches in by_work.items():
        senders = _senders(matches)
        sheet = _with_time(marks, clock, attempt, senders, rows)
        members = [match.row for match in matches if match.is_by_group]
        listed = tuple(name for row in members for name in (row.platform_id, row.name) if name)
        authors = (Participant(r.name, r.email, names[r.name] > 1) for r in senders if r.name)
        sheet = replace(
            sheet,
            due=max(attempt.worksheet.due, *(match.row.times.due for match in matches)),
            unreadable_due=max(match.row.times.unreadable_due for match in matches),
            members=sheet.members or listed,
            authors=tuple(authors),
        )
        changed = replace(attempt, worksheet=sheet)
        if (members or senders) and not (attempt.worksheet.members or attempt.worksheet.authors):
            changed = replace(changed, team=attempt.team or absentees.team(members))
            students.append(learn_authors(facts.students[attempt.student], changed))
        attempts += [changed] if changed != attempt else []
        for heading, detail in _news(assignment, attempt, sheet):
            who = attempt.student if members else matches[0].student.label
            news[heading].append(f"{who}: {detail}" if detail else who)

    placed = {match.row.platform_id for matches in by_work.values() for match in matches}
    if any(attempt.worksheet.members for attempt in by_work):
        for row in (row for row in rows if row.has_work and row.platform_id not in placed):
            news[JOINED.format(assignment.name)].append(row.label)

    if attempts:
        with write_transaction(assignment) as store:
            store.put([*students, *attempts])
        marks = class_marks(assignment)
    return marks, [f"{heading}: {'; '.join(who)}." for heading, who in news.items()]


def _clock(by_work: dict[Attempt, list[RowMatch]]) -> _Clock:
    dated = {a: own[0].row.times.time for a, own in by_work.items() if a.worksheet.uploads}
    newest: dict[str, int] = {}
    for attempt in dated:
        newest[attempt.downloaded_at] = max(newest.get(attempt.downloaded_at, 0), attempt.order)
    agreeing = sum(_fits_upload(attempt, time) for attempt, time in dated.items() if time)
    return _Clock(agreeing / max(len(dated), 1), newest)


def _senders(matches: list[RowMatch]) -> list[SheetRow]:
    """All who share the work lend it their due dates. Only its senders say when it came."""
    senders = (
        row
        for row, student, is_by_group in matches
        if student.work.platform is Platform.MOODLE
        and (is_by_group or student.work.student == student.id)
    )
    return list({row.platform_id: row for row in senders}.values())


def _with_time(
    marks: ClassMarks,
    clock: _Clock,
    attempt: Attempt,
    senders: list[SheetRow],
    rows: list[SheetRow],
) -> Worksheet:
    """Return an attempt's record, with what these rows say of the handing in."""
    sheet = attempt.worksheet
    said = [r.times for r in senders if not r.is_reopened and not _has_moved(r, attempt)]
    if not said:
        return sheet
    own = [
        each for each in marks.facts.attempts[attempt.student] if each.platform is Platform.MOODLE
    ]
    time = max(each.time for each in said)
    if attempt.is_pulled:  # whose own time is sure, so only a later hand-in is news
        settings, policy = marks.assignment.course.settings, marks.assignment.policy
        theirs, ours = (read_time(settings, policy, each) for each in (time, attempt.time))
        return replace(sheet, later_time=time) if theirs and ours and theirs > ours else sheet
    latest = max(max(each.worksheet.time, each.worksheet.later_time) for each in own or [attempt])
    if all(each.is_removed for each in said):
        return sheet if _is_from_before(rows, latest) else replace(sheet, is_removed=True)
    if not time:
        return replace(sheet, unreadable_time=max(each.unreadable_time for each in said))
    if time < latest or (sheet.is_removed and time == latest):
        return sheet

    sheet = replace(sheet, is_removed=False, is_draft=any(each.is_draft for each in said))
    if time != sheet.time:
        if _is_of_later_work(marks.assignment, clock, attempt, own, time):
            return replace(sheet, later_time=time)
        if _is_of_earlier_work(clock, attempt, own, time):
            return sheet
    if time != sheet.time or sheet.hours_late is not None:  # else it is settled, by a time alone
        hours = (each.hours_late for each in said if each.hours_late is not None)
        sheet = replace(sheet, hours_late=min(hours, key=abs, default=None))
    times = tuple(sorted({*sheet.times, time}))
    return replace(sheet, time=time, times=times, later_time="", unreadable_time="")


def _is_of_later_work(
    assignment: Assignment, clock: _Clock, attempt: Attempt, own: list[Attempt], time: str
) -> bool:
    """Return whether a time is of a hand-in that came after the one that counts."""
    if attempt.caveat is Caveat.EARLIER or any(each.order > attempt.order for each in own):
        return True
    if _fits_upload(attempt, time):
        return False
    # Pressing Submit moves the time too, so it counts only if it is after all that was downloaded.
    if clock.agreeing and 0 < clock.newest.get(attempt.downloaded_at, 0) < _seconds(time) - SAVING:
        return True
    when = read_time(assignment.course.settings, assignment.policy, time)
    downloaded = datetime.fromisoformat(attempt.downloaded_at)
    if when and downloaded < when <= datetime.now(UTC):
        return True
    return bool(attempt.worksheet.time) and _undated(own) < 1


def _is_of_earlier_work(clock: _Clock, attempt: Attempt, own: list[Attempt], time: str) -> bool:
    """Return whether a time is of a hand-in that the one that counts has replaced."""
    if attempt.caveat is Caveat.REPLACEMENT or _fits_upload(attempt, time):
        return False
    slack = SAVING if clock.agreeing > 0.5 else DAY
    if clock.agreeing and _seconds(time) + slack < attempt.order:
        return True
    first = min(order for each in own for order in (each.order, *each.worksheet.uploads))
    is_between = 0 < first <= _seconds(time) + SAVING < attempt.order
    return is_between or any(each.worksheet.time == time for each in own)


def _fits_upload(attempt: Attempt, time: str) -> bool:
    """Return whether it is the time of the attempt's files. Another time zone can hide that."""
    return abs(_seconds(time) - attempt.order) <= SAVING


def _seconds(time: str) -> int:
    return calendar.timegm(datetime.fromisoformat(time).timetuple())


def _undated(own: list[Attempt]) -> int:
    """Return how many more hand-ins have been downloaded than times have been taken."""
    times = {time for each in own for time in (each.worksheet.time, *each.worksheet.times) if time}
    return sum(len(each.worksheet.uploads) or 1 for each in own) - len(times)


def _has_moved(row: SheetRow, attempt: Attempt) -> bool:
    """Return whether they are in another group now, whose time is the one beside them."""
    is_in_it = NameIndex([attempt.name]).find(row.group, loose=True)
    return bool(attempt.worksheet.members and row.group and not is_in_it)


def _is_from_before(rows: list[SheetRow], time: str) -> bool:
    """Return whether all that a worksheet shows happened before this time."""
    graded = (read_date(row.graded_at) for row in rows)
    return all(row.times.time < time for row in rows) and all(each < time for each in graded)


class _Absentees:
    """The students with no folder of their own, among whom a Moodle group's members are found."""

    def __init__(self, facts: Facts, names: Counter[str]) -> None:
        self.students = {
            id: each for id, each in facts.students.items() if id not in facts.attempts
        }
        self.by_email = {id.casefold(): s for s in self.students.values() for id in s.other_ids}
        self.index, self.names = NameIndex(self.students), names

    def team(self, members: list[SheetRow]) -> Team | None:
        """Return a Moodle group as a team, if any of its members is known as a student."""
        rows = {row.platform_id: row for row in members}.values()
        if not any(map(self._student, rows)):
            return None
        return Team(members[0].group, tuple((self._id(row), row.name) for row in rows))

    def _student(self, row: SheetRow) -> Student | None:
        by_name = self.index.find(row.name, loose=True) if self.names[row.name] == 1 else ""
        return self.by_email.get(row.email.casefold()) or self.students.get(by_name)

    def _id(self, row: SheetRow) -> str:
        if student := self._student(row):
            return student.roster_id or student.id
        is_shared = self.names[row.name] > 1
        return safe_name(f"{row.name} ({row.platform_id})" if is_shared else row.name)


def _news(assignment: Assignment, attempt: Attempt, sheet: Worksheet) -> Iterator[tuple[str, str]]:
    if sheet.is_draft:
        yield _("Graded, though only a draft in Moodle"), ""
    if sheet.is_removed:
        yield _("Moodle shows no submission any more. To keep the mark, clear its flag"), ""
    if sheet.later_time and attempt.caveat not in (Caveat.EARLIER, Caveat.CHOSEN):
        words = _(
            "Handed in again after your download, so download again. If the files are the same, "
            "clearing the flag gives them the later time"
        )
        yield words, ""
    if not (ours := assignment.policy.due):
        return
    if sheet.unreadable_time:
        words = _(
            "The time of handing in cannot be read. Download the worksheet again in English, and "
            "do not save it from a spreadsheet"
        )
        yield words, sheet.unreadable_time
    theirs = read_time(assignment.course.settings, assignment.policy, sheet.due)
    if theirs and theirs > ours:
        yield _("Given more time in Moodle"), _("until {}").format(f"{theirs:%Y-%m-%d %H:%M}")
