"""A made-up term: what truly happened in it, the marks that follow, and what platforms would give.

Nothing here imports the grader. The rules are the manual's, and the formats are the platforms'.
"""

import csv
import functools
import io
import math
import zipfile
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from markers import writing
from support import NAME, saved

ZONE = ZoneInfo("Asia/Taipei")
DAY = timedelta(days=1)
WORTH = {"Because of alpha.": 2, "Because of beta.": 1, "Because of gamma.": 0.5}


class Student(NamedTuple):
    id: str
    name: str

    @property
    def email(self):
        return f"u{self.id}@example.invalid"


class Work(NamedTuple):
    """A notebook of lesson 05. `wrong` names the exercises that earn nothing."""

    wrong: tuple[str, ...]
    written: str


WORKS = [Work(wrong, text) for wrong in [(), ("pad_same",)] for text in WORTH]
CUT = None  # in place of a Work: a file that is cut short


@functools.cache
def file_of(work):
    if work is CUT:
        return file_of(WORKS[0])[:999]
    answers = {name: f"def {name}(*arguments):\n    return None" for name in work.wrong}
    return saved(writing(work.written, **answers))


@dataclass(eq=False)
class HandIn:
    team: tuple[Student, ...]  # the first of them hands it in
    work: Work | None
    time: datetime
    is_emailed: bool = False
    is_imported: bool = False
    reopened: datetime | None = None  # when Moodle allowed another attempt, and hid this one


@dataclass
class Assignment:
    """The model. It knows what happened, and which of that the course has been told."""

    name: str
    number: int
    is_shared: bool
    due: datetime
    most_days: float  # that lateness can count as: 0 where the platform takes it off
    teams: list[tuple[Student, ...]]
    hand_ins: list[HandIn] = field(default_factory=list)  # oldest first
    in_settings: dict[Student, datetime] = field(default_factory=dict)  # extensions
    on_platform: dict[Student, datetime] = field(default_factory=dict)
    in_worksheets: dict[Student, datetime] = field(default_factory=dict)
    points: dict[str, int] = field(
        default_factory=lambda: {"split_padding": 2, "same_padding": 3, "pad_same": 3}
    )

    @property
    def out_of(self):
        return sum(self.points.values()) + 2

    def history(self, student):
        return [each for each in self.hand_ins if student in each.team]

    def newest(self, student):
        """Return the newest of their hand-ins that the course has, if any."""
        return next((each for each in self.history(student)[::-1] if each.is_imported), None)

    def counted(self, student):
        """Return the newest that the course has and can read, if any."""
        readable = (each for each in self.history(student)[::-1] if each.work is not CUT)
        return next((each for each in readable if each.is_imported), None)

    def days_late(self, hand_in):
        history = self.history(hand_in.team[0])
        earlier = history[: history.index(hand_in)]
        if hand_in.is_emailed and earlier and earlier[-1].work is CUT:
            hand_in = earlier[-1]  # a new copy counts as handed in when the damaged one was
        known = self.in_settings, self.in_worksheets
        due = max(self.due, *(each.get(who, self.due) for each in known for who in hand_in.team))
        return min(max(0, math.ceil((hand_in.time - due) / DAY)), self.most_days)

    def mark(self, student):
        """Return the only mark that may leave for a student, or None if none may."""
        if not (hand_in := self.counted(student)):
            return None
        earned = sum(each for name, each in self.points.items() if name not in hand_in.work.wrong)
        earned += WORTH[hand_in.work.written]
        return earned * max(0, 1 - 0.1 * self.days_late(hand_in))

    # What follows is the platform's view.

    def uploads(self):
        """Return each team's newest hand-in on the platform."""
        return {each.team: each for each in self.hand_ins if not each.is_emailed}

    def overdue(self, student, time):
        return time - max(self.due, self.on_platform.get(student, self.due))

    def team_of(self, student):
        return next(team for team in self.teams if student in team)

    def team_name(self, team):
        return f"Team {'ABCDEF'[self.teams.index(team)]}{'XY'[self.number - 1]}"


def _zipped(entries):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, time, data in entries:
            archive.writestr(zipfile.ZipInfo(name, time.timetuple()[:6]), data)
    return packed.getvalue()


def _table(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def _rows(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


class Platform:
    """A gradebook, which gives sheets and takes them back. Its marks are out of 100."""

    def __init__(self, students, assignments, is_detailed):
        self.students, self.assignments = students, assignments
        self.is_detailed = is_detailed  # Blackboard gives every attempt, and Moodle its overrides
        self.marks = {}  # by assignment's name and student, as text

    def upload(self, data, _assignment, _now):
        """Post every cell of a sheet, blanks included. Return those that this changed."""
        before = dict(self.marks)
        for row in _rows(data):
            for student in (each for each in self.students if each.id == row[self.id_column]):
                for each in (each for each in self.assignments if self.column(each) in row):
                    self.marks[each.name, student] = row[self.column(each)]
        return {key: mark for key, mark in self.marks.items() if mark != before.get(key, "")}

    def offered(self, assignment):
        """Return the hand-ins that a download would hold."""
        return [each for each in assignment.uploads().values() if not each.reopened]

    def cells(self, student):
        return [self.marks.get((each.name, student), "") for each in self.assignments]


class Canvas(Platform):
    id_column = "ID"

    def column(self, assignment):
        return f"{assignment.name} ({700 + assignment.number})"

    def download(self, assignment, now):
        def entry(each):
            sender = each.team[0]
            name = assignment.team_name(each.team) if assignment.is_shared else sender.name
            late = "LATE_" * all(assignment.overdue(s, each.time) > 0 * DAY for s in each.team)
            attachment = 5000 * assignment.number + assignment.hand_ins.index(each)
            name = f"{name.lower().replace(' ', '')}_{late}{sender.id}_{attachment}_{NAME}"
            return name, now, file_of(each.work)

        return _zipped(map(entry, self.offered(assignment)))

    def sheet(self, _assignment, _now):
        head = ["Student", "ID", "SIS Login ID", "Section", *map(self.column, self.assignments)]
        possible = ["    Points Possible", "", "", "", *["100.00"] * len(self.assignments)]
        rows = ([s.name, s.id, s.email, "One", *self.cells(s)] for s in self.students)
        return _table([head, possible, *rows])


class Blackboard(Platform):
    id_column = "Username"

    def column(self, assignment):
        return f"{assignment.name} [Total Pts: 100 Score] |{700 + assignment.number}"

    def offered(self, assignment):
        every = [each for each in assignment.hand_ins if not each.is_emailed]
        return every if self.is_detailed else super().offered(assignment)

    def download(self, assignment, now):
        def entries(each):
            sender = each.team[0]
            stem = f"Homework_{sender.id}_attempt_{each.time:%Y-%m-%d-%H-%M-%S}"
            receipt = f"Name: {sender.name} ({sender.id})\nFiles:\n\tFilename: {stem}_{NAME}\n"
            return [(f"{stem}_{NAME}", now, file_of(each.work)), (f"{stem}.txt", now, receipt)]

        return _zipped(entry for each in self.offered(assignment) for entry in entries(each))

    def sheet(self, _assignment, _now):
        head = ["Last Name", "First Name", "Username", *map(self.column, self.assignments)]
        rows = ([*s.name.split()[::-1], s.id, *self.cells(s)] for s in self.students)
        return _table([head, *rows])


def _date(time):
    return f"{time:%A}, {time.day} {time:%B %Y}, {time.hour % 12 or 12}:{time:%M %p}"


def _span(delta):
    """Return a length of time as Moodle words it, in its two largest units."""
    minutes, seconds = divmod(delta.seconds, 60)
    parts = [(delta.days, "day"), (minutes // 60, "hour"), (minutes % 60, "min"), (seconds, "sec")]
    first = next(index for index, (count, _) in enumerate(parts) if count)
    return " ".join(f"{n} {unit}{'s' * (n > 1)}" for n, unit in parts[first : first + 2] if n)


class Moodle(Platform):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.graded = {}  # when, and with what comment

    def participant(self, assignment, student):
        return 10 * assignment.number + self.students.index(student)

    def number(self, assignment, team):
        """Return the number in a team's folder, which for a group may equal a participant's."""
        if assignment.is_shared:
            return 12 + assignment.teams.index(team)
        return self.participant(assignment, team[0])

    def download(self, assignment, _now):
        def entry(each):
            name = assignment.team_name(each.team) if assignment.is_shared else each.team[0].name
            folder = f"{name}_{self.number(assignment, each.team)}_assignsubmission_file"
            return f"{folder}/{NAME}", each.time, file_of(each.work)

        return _zipped(map(entry, self.offered(assignment)))

    def sheet(self, assignment, now):
        rows = [self._row(assignment, student, now) for student in self.students]
        return _table([rows[0].keys(), *(row.values() for row in rows)])

    def _row(self, assignment, student, now):
        key, team = (assignment.name, student), assignment.team_of(student)
        upload = assignment.uploads().get(team)
        status = ["Submitted for grading" if upload else "No submission"]
        if upload and upload.reopened:
            status = ["Reopened"]
        modified = upload and (upload.reopened or upload.time)
        if (late := assignment.overdue(student, modified or now)) > 0 * DAY:
            status += [
                ("{} late" if upload else "Assignment is overdue by: {}").format(_span(late))
            ]
        status += ["Graded"] * (key in self.graded)
        extension, override = assignment.on_platform.get(student), {}
        if self.is_detailed and assignment.on_platform:
            override["Due date"] = _date(max(assignment.due, extension or assignment.due))
        elif extension:
            status += [f"Extension granted until: {_date(extension)}"]
        graded, comment = self.graded.get(key, (None, ""))
        return {
            "Identifier": f"Participant {self.participant(assignment, student)}",
            "Full name": student.name,
            "Email address": student.email,
            "Status": " - ".join(status),
            **override,
            **({"Group": assignment.team_name(team)} if assignment.is_shared else {}),
            "Grade": self.marks.get(key, ""),
            "Maximum Grade": "100.00",
            "Grade can be changed": "Yes",
            "Last modified (submission)": _date(modified) if modified else "-",
            "Last modified (grade)": _date(graded) if graded else "-",
            "Feedback comments": comment,
        }

    def upload(self, data, assignment, now):
        """Skip blanks, and rows that were marked after the sheet was made. Return the changes."""
        changed = {}
        for row in _rows(data):
            [student] = (each for each in self.students if each.email == row["Email address"])
            key = assignment.name, student
            is_stale = key in self.graded and row["Last modified (grade)"] != _date(
                self.graded[key][0]
            )
            if not is_stale and row["Grade"] not in ("", self.marks.get(key)):
                self.marks[key] = changed[key] = row["Grade"]
                self.graded[key] = now, row["Feedback comments"]
        return changed
