"""Each student's marks as they stand: stored results, today's policy, and what markers entered."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from padgrade.course import results
from padgrade.course.assignments import Assignment
from padgrade.course.gradebook import Entry, Ledger, Marked, student_id
from padgrade.course.lateness import Lateness, lateness
from padgrade.course.lms.roster import read_roster, spellings
from padgrade.course.results import Record
from padgrade.course.submissions import Origin, Submission, handed_in_at, submission
from padgrade.judge.verdict import Verdict
from padgrade.runner.grading import Result, missing
from padgrade.runner.notebook import graded_cells, mark_name, nbgrader
from padgrade.runner.notes import Note, doubt, remark


@dataclass
class Mark:
    """One graded cell."""

    name: str
    max_score: float
    auto: float | None = None
    entered: Marked = field(default_factory=Marked)
    verdict: Verdict | None = None
    answer: list[list[str]] = field(default_factory=list)

    @property
    def score(self) -> float | None:
        score = self.auto if self.entered.manual is None else self.entered.manual
        return None if score is None else round(score + (self.entered.extra or 0), 4)


@dataclass
class Sheet:
    """One student's marks for one notebook."""

    notebook: str
    result: Result
    marks: list[Mark]

    @property
    def earned(self) -> float | None:
        ran = self.result.state == "ran"
        return round(sum(mark.score or 0.0 for mark in self.marks), 4) if ran else None

    @property
    def max_score(self) -> float:
        return round(sum(mark.max_score for mark in self.marks), 4)


@dataclass
class Standing:
    """One student's marks for the assignment."""

    student: str  # the name of their folder
    name: str
    origin: Origin
    sheets: list[Sheet]
    handed_in: datetime | None = None
    late: Lateness = field(default_factory=Lateness)
    other_penalty: float = 0  # from nbgrader's own plug-in
    remarks: list[Note] = field(default_factory=list)

    @property
    def id(self) -> str:
        return student_id(self.student)

    @property
    def label(self) -> str:
        return f"{self.id} ({self.name})" if self.name and self.name not in self.id else self.id

    @property
    def aliases(self) -> set[str]:
        """What a roster may call them."""
        on_moodle = spellings(self.origin.name) if self.origin.platform == "moodle" else set()
        return {self.student.casefold(), *on_moodle}

    @property
    def marks(self) -> dict[str, Mark]:
        """By name, with the notebook's as well where two would clash."""
        names = [mark.name for sheet in self.sheets for mark in sheet.marks]
        return {
            mark.name if names.count(mark.name) == 1 else f"{sheet.notebook}/{mark.name}": mark
            for sheet in self.sheets
            for mark in sheet.marks
        }

    @property
    def earned(self) -> float | None:
        """A missing notebook earns nothing; one that could not be graded leaves no total."""
        earned = [sheet.earned for sheet in self.sheets if sheet.result.state != "missing"]
        return round(sum(filter(None, earned), 0.0), 4) if earned and None not in earned else None

    @property
    def penalty(self) -> float:
        earned = max(self.earned or 0.0, 0.0)
        return round(min(earned * self.late.percent / 100 or self.other_penalty, earned), 4)

    @property
    def score(self) -> float | None:
        return None if self.earned is None else round(self.earned - self.penalty, 4)

    @property
    def max_score(self) -> float:
        return round(sum(mark.max_score for sheet in self.sheets for mark in sheet.marks), 4)

    @property
    def unmarked(self) -> int:
        """How many answers are waiting for a person."""
        ran = [sheet for sheet in self.sheets if sheet.result.state == "ran"]
        return sum(mark.score is None for sheet in ran for mark in sheet.marks)

    @property
    def status(self) -> str:
        statuses = {sheet.result.status for sheet in self.sheets}
        in_part = len({sheet.earned is None for sheet in self.sheets}) > 1
        if in_part or any(note.kind == "doubt" for note in self.remarks):
            return "review"
        return min(statuses, key=["review", "unreadable", "missing", "repaired", "graded"].index)

    @property
    def late_notes(self) -> list[Note]:
        taken = (
            [remark("{} taken off for lateness", format(self.penalty, "g"))] if self.penalty else []
        )
        return [*filter(None, [self.late.note]), *taken]

    @property
    def notes(self) -> list[str]:
        own = [
            f"{sheet.notebook}: {note}" if len(self.sheets) > 1 else str(note)
            for sheet in self.sheets
            for note in sorted(sheet.result.notes, key=lambda note: note.kind == "repair")
        ]
        return own + [str(note) for note in self.remarks + self.late_notes]


def standings(assignment: Assignment) -> list[Standing]:
    """For everyone who has a folder in `submitted/`, or is in the gradebook or the roster."""
    course = assignment.course
    with course.gradebook() as book:
        ledger = Ledger(book, assignment)
        known, entries = ledger.students(), ledger.entries()
    folders = {student_id(student): student for student in course.students()}
    roster = read_roster(course.settings)
    everyone = [
        _standing(assignment, folders.get(id, id), entries[id]) for id in {*folders, *known}
    ]
    present = {alias for standing in everyone for alias in standing.aliases}
    everyone += [_standing(assignment, id, {}) for id in roster if not spellings(id) & present]
    for standing in everyone:
        standing.name = (
            roster.get(standing.id) or standing.origin.name or known.get(standing.id, "")
        )
    return sorted(everyone, key=lambda standing: standing.id)


def _standing(assignment: Assignment, student: str, entries: dict[str, Entry]) -> Standing:
    # An id from the gradebook may be anything.
    has_folder = "/" not in student and student.strip(".")
    work = submission(assignment, student) if has_folder else Submission()
    records = results.load(assignment, student) if has_folder else {}
    sheets = [
        _sheet(assignment, name, work, records.get(name), entries.get(name))
        for name in assignment.masters
    ]
    origin = Origin.load(assignment.path("submitted", student)) if has_folder else Origin()
    standing, policy = Standing(student, "", origin, sheets), assignment.policy
    if all(sheet.result.state == "missing" for sheet in sheets):
        return standing

    try:
        standing.handed_in = handed_in_at(assignment, student, origin)
    except ValueError:
        standing.remarks.append(doubt("timestamp.txt holds no time, so lateness is unknown"))
    extension = policy.extensions.get(student) or policy.extensions.get(origin.key)
    rule, due = assignment.course.settings.late, extension or policy.due
    standing.late = lateness(rule, standing.handed_in, due, origin.flagged, bool(extension))
    if not due:
        standing.other_penalty = sum(entry.penalty for entry in entries.values())
    earlier = assignment.attempts(student)
    lacking = any(sheet.result.state in ("unreadable", "missing") for sheet in sheets)
    if lacking and earlier.is_dir():
        place = earlier.relative_to(assignment.course.root).as_posix()
        standing.remarks.append(remark("an earlier attempt is kept in {}", place))
    return standing


def _sheet(
    assignment: Assignment, name: str, work: Submission, record: Record | None, entry: Entry | None
) -> Sheet:
    master, points = assignment.masters[name], assignment.points[name]
    marks = {
        (id := nbgrader(cell, "grade_id")): Mark(mark_name(cell), round(points[id], 4))
        for cell in graded_cells(master)
    }
    if record is None and not work:
        return Sheet(name, missing(), list(marks.values()))
    if record is None or (record.result.state == "ran" and entry is None):
        note = doubt("not graded yet; run padgrade grade")
        return Sheet(name, Result("failed", [note]), list(marks.values()))
    if record.stamp.tests != assignment.tests[name] or (work and record.stamp.work != work.digest):
        note = doubt("the file or the tests have changed since; run padgrade grade")
        return Sheet(name, Result("failed", [note]), list(marks.values()))

    result = replace(record.result, notes=list(record.result.notes))
    entered = entry.marked(master) if entry and result.state == "ran" else {}
    for id, marked in entered.items():
        mark = marks[id]
        mark.auto, mark.entered = record.auto_score(id, points[id]), marked
        mark.verdict, mark.answer = result.verdicts.get(id), record.answers.get(id, [])
        reweighted = marked.manual is not None and record.points.get(id) != points[id]
        if reweighted or (marked.unconfirmed and record.outdated.get(id) == marked.by_hand):
            note = doubt("{} was marked by hand before its answer or its points changed", mark.name)
            result.notes.append(note)
        elif (marked.manual or 0) > mark.max_score:
            result.notes.append(doubt("the manual mark for {} is over its points", mark.name))
    return Sheet(name, result, list(marks.values()))
