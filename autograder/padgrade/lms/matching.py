"""Match a grade sheet's rows to students, and record the times that Moodle's rows give.

A doubtful match is no match.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.roster import NameIndex
from padgrade.formats.files import safe_name
from padgrade.lms.layouts import SheetRow
from padgrade.marks.lateness import read_time
from padgrade.marks.model import ClassMarks, StudentMarks
from padgrade.marks.records import Attempt, Participant, Platform, Substitute, Worksheet


class RowMatch(NamedTuple):
    """A row, and the student whose marks go in it."""

    row: SheetRow
    student: StudentMarks
    is_by_group: bool = False  # by the sheet's own Group column

    @property
    def label(self) -> str:
        """Who it is, for a message."""
        if self.is_by_group:
            return f"{self.row.name or self.row.platform_id} ({self.row.group})"
        return self.student.label


@dataclass
class Matches:
    """The matched rows, and what is left over on each side."""

    found: list[RowMatch] = field(default_factory=list)
    rows_left: list[SheetRow] = field(default_factory=list)
    work_left: list[StudentMarks] = field(default_factory=list)


def match_rows(platform: Platform, rows: list[SheetRow], students: list[StudentMarks]) -> Matches:
    """Give each row to the one piece of work that claims it, or else to a student with none."""
    index, claims = _RowIndex(platform, rows, students), defaultdict(list)
    for student in students:
        for claim in index.claims(student):
            claims[id(claim.row)].append(claim)

    matches, placed = Matches(), set[str]()
    for row in rows:
        with_work = [claim for claim in claims[id(row)] if not claim.student.is_missing]
        # The result of a folder that was renamed or moved away gives way to files that are there.
        with_work = [c for c in with_work if c.student.has_files or c.student.team] or with_work
        rivals = {(s.team, "" if s.team else s.id) for s in (claim.student for claim in with_work)}
        if claims[id(row)] and len(rivals) <= 1:
            matches.found.append((with_work or claims[id(row)])[0])
            placed |= {claim.student.id for claim in with_work}
        else:
            matches.rows_left.append(row)
    matches.work_left = [s for s in students if not s.is_missing and s.id not in placed]
    return matches


class _RowIndex:
    """Finds the rows that a student's work may belong in."""

    def __init__(
        self, platform: Platform, rows: list[SheetRow], students: list[StudentMarks]
    ) -> None:
        self.platform, self.is_moodle = platform, platform is Platform.MOODLE
        self.by_id: dict[str, list[SheetRow]] = defaultdict(list)
        self.by_name: dict[str, list[SheetRow]] = defaultdict(list)
        self.by_group: dict[str, list[SheetRow]] = defaultdict(list)
        for row in rows:
            self.by_id[row.platform_id.casefold()].append(row)
            # Moodle's id is a number that means nothing outside one assignment.
            names = row.other_ids if self.is_moodle else [*row.other_ids, row.platform_id]
            for name in {safe_name(name).casefold() for name in names if name}:
                self.by_name[name].append(row)
            if row.group:
                self.by_group[row.group.replace("_", " ")].append(row)  # as in a folder's name
        self.groups = NameIndex(self.by_group)

        # A Moodle download is all of groups or all of students, and most of its names say which.
        attempts = [s.attempt for s in students if s.attempt.platform is Platform.MOODLE]
        agreeing = sum(any(_has_name(r, a) for r in self.by_id[a.platform_id]) for a in attempts)
        self.ids_are_students = 2 * agreeing > len(attempts) and not self.by_group

    def claims(self, student: StudentMarks) -> list[RowMatch]:
        own, group = self._own_rows(student), self._group_rows(student)
        if group and (student.work.platform is Platform.MOODLE or not own):
            return [RowMatch(row, student, is_by_group=True) for row in group]
        return [RowMatch(row, student) for row in own]

    def _own_rows(self, student: StudentMarks) -> list[SheetRow]:
        attempt = student.attempt
        if attempt.platform is self.platform:
            rows = [r for r in self.by_id[attempt.platform_id.casefold()] if self._owns(r, attempt)]
        else:
            rows = self.by_name[safe_name(student.id).casefold()]
            if not rows and student.team and student.name:
                rows = self.by_name[safe_name(student.name).casefold()]
        return rows if len({row.platform_id for row in rows}) == 1 else []

    def _owns(self, row: SheetRow, attempt: Attempt) -> bool:
        """In Moodle's group work the number is the group's, and a student may have the same one."""
        return (
            not self.is_moodle
            or _has_name(row, attempt)
            or (self.ids_are_students and row.has_work)
        )

    def _group_rows(self, student: StudentMarks) -> list[SheetRow]:
        if student.is_missing:
            return []
        work = student.work
        name = work.name if work.platform is Platform.MOODLE else work.student
        rows = self.by_group.get(self.groups.find(name, loose=True), [])
        # Two groups may have one name. Every member's row shows a group's work.
        return [row for row in rows if row.has_work] or rows


def _has_name(row: SheetRow, attempt: Attempt) -> bool:
    """Moodle drops punctuation, and a site may turn a name round or put something before it."""
    theirs, ours = _words(row.name), _words(attempt.name)
    if "".join(ours) in ("participant", "".join(_words(row.alias))):
        return True  # marking is anonymous
    is_within = len("".join(theirs)) > 1 and set(theirs) <= set(ours)
    return is_within or (bool(theirs) and sorted("".join(theirs)) == sorted("".join(ours)))


def _words(name: str) -> list[str]:
    """Return a name's words, without capitals or accents.

    >>> _words("Doe, Zoë")
    ['doe', 'zoe']
    """
    letters = unicodedata.normalize("NFKD", name.casefold())
    return re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c)))


def import_worksheet(
    marks: ClassMarks, rows: list[SheetRow]
) -> tuple[list[Attempt], dict[str, list[str]]]:
    """Add to each attempt what only Moodle's worksheet says of it: its times, and its authors.

    Return the attempts that this changes, and what to tell the instructor, with whom it is about.
    """
    assignment, names = marks.assignment, Counter(row.name for row in rows)
    by_work, news, changed = defaultdict(list), defaultdict(list), []
    for match in match_rows(Platform.MOODLE, rows, marks.students).found:
        if match.student.work.student in marks.facts.results:
            by_work[match.student.work].append(match)

    for attempt, matches in by_work.items():
        student, sheet = matches[0].student, _merged(matches, names)
        who = student.label if len(matches) == 1 else student.team or attempt.student
        if attempt.substitute is Substitute.EARLIER:
            sheet = replace(sheet, time="", later_time=sheet.time)
        elif _is_after_download(assignment, sheet, attempt):
            news["Handed in again after your download, so download again"].append(who)
            sheet = replace(sheet, time="")
        elif sheet.time and attempt.worksheet.time not in ("", sheet.time):
            news["This sheet changed the time of handing in"].append(who)
        known_as = {*student.timing.names, *sheet.members}
        has_extension = not known_as.isdisjoint(assignment.policy.extensions)
        for heading, detail in _news(assignment, sheet, has_extension):
            news[heading].append(f"{who}: {detail}" if detail else who)
        sheet = replace(sheet, time=sheet.time or attempt.worksheet.time)
        changed += [replace(attempt, worksheet=sheet)] if sheet != attempt.worksheet else []
    return changed, news


def _merged(matches: list[RowMatch], names: Counter[str]) -> Worksheet:
    """All who share the work lend it their due dates. Only its senders say when it came."""
    senders = [
        row
        for row, student, is_by_group in matches
        if student.work.platform is Platform.MOODLE
        and (is_by_group or student.work.student == student.id)
    ]
    members = (match.row for match in matches if match.is_by_group)
    return Worksheet(
        time=max((row.times.time for row in senders), default=""),
        unreadable_time=max((row.times.unreadable_time for row in senders), default=""),
        due=max(match.row.times.due for match in matches),
        unreadable_due=max(match.row.times.unreadable_due for match in matches),
        is_draft=any(row.times.is_draft for row in senders),
        members=tuple(name for row in members for name in (row.platform_id, row.name) if name),
        authors=tuple(Participant(r.name, r.email, names[r.name] > 1) for r in senders if r.name),
    )


def _is_after_download(assignment: Assignment, sheet: Worksheet, attempt: Attempt) -> bool:
    time = read_time(assignment.course.settings, assignment.policy, sheet.time)
    return bool(time and datetime.fromisoformat(attempt.downloaded_at) < time <= datetime.now(UTC))


def _news(
    assignment: Assignment, sheet: Worksheet, has_extension: bool
) -> Iterator[tuple[str, str]]:
    if sheet.is_draft:
        yield "Graded, though only a draft in Moodle", ""
    if not (ours := assignment.policy.due):
        return
    if sheet.unreadable_time:
        cure = "Download the worksheet again in English, and do not save it from a spreadsheet"
        yield f"The time of handing in cannot be read. {cure}", sheet.unreadable_time
    if sheet.unreadable_due and not has_extension:
        cause = "Moodle shows an extension that course.toml lacks, and its date cannot be read"
        yield f"Not penalised, since {cause}", sheet.unreadable_due
    if theirs := read_time(assignment.course.settings, assignment.policy, sheet.due):
        if theirs > ours:
            yield "Given more time in Moodle", f"until {theirs:%Y-%m-%d %H:%M}"
        elif theirs < ours.replace(second=0) and sheet.time > sheet.due:
            yield "Late by Moodle's due date, but the later one in course.toml counts", ""
