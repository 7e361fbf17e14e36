"""Each student's marks as they stand: stored results, today's policy, and what markers entered."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import Origin, Platform, Submission, handed_in_at, submission
from padgrade.course.roster import read_roster, spellings
from padgrade.formats.notes import Note, Weight, doubt, remark
from padgrade.grading import results
from padgrade.grading.gradebook import Entered, Ledger, Rows, student_id
from padgrade.grading.lateness import Lateness, lateness
from padgrade.grading.results import Answer, StoredResult
from padgrade.judge.verdict import Verdict
from padgrade.runner.task import Ending, Result, Status, missing


@dataclass
class Mark:
    """One graded cell."""

    name: str
    max_score: float
    auto: float | None = None
    entered: Entered = field(default_factory=Entered)
    verdict: Verdict | None = None
    answer: list[Answer] = field(default_factory=list)

    @property
    def score(self) -> float | None:
        score = self.auto if self.entered.manual is None else self.entered.manual
        return None if score is None else round(score + (self.entered.extra or 0), 4)


@dataclass
class NotebookMarks:
    """One student's marks for one notebook."""

    name: str
    result: Result
    marks: list[Mark]

    @property
    def earned(self) -> float | None:
        scores = [mark.score for mark in self.marks if mark.score is not None]
        if not self.result.ran or (not scores and self.result.status is Status.REVIEW):
            return None
        return round(sum(scores, 0.0), 4)

    @property
    def max_score(self) -> float:
        return round(sum(mark.max_score for mark in self.marks), 4)


@dataclass
class StudentMarks:
    """One student's marks for the assignment."""

    folder: str  # its name, in submitted/
    name: str
    origin: Origin
    notebooks: list[NotebookMarks]
    handed_in: datetime | None = None
    late: Lateness = field(default_factory=Lateness)
    other_penalty: float = 0  # from nbgrader's own plug-in
    remarks: list[Note] = field(default_factory=list)

    @property
    def id(self) -> str:
        return student_id(self.folder)

    @property
    def label(self) -> str:
        return f"{self.id} ({self.name})" if self.name and self.name not in self.id else self.id

    @property
    def aliases(self) -> set[str]:
        """What a roster may call them."""
        on_moodle = (
            spellings(self.origin.name) if self.origin.platform is Platform.MOODLE else set()
        )
        return {self.folder.casefold(), *on_moodle}

    @property
    def marks(self) -> dict[str, Mark]:
        """By name, with the notebook's as well where two would clash."""
        names = [mark.name for notebook in self.notebooks for mark in notebook.marks]
        return {
            mark.name if names.count(mark.name) == 1 else f"{notebook.name}/{mark.name}": mark
            for notebook in self.notebooks
            for mark in notebook.marks
        }

    @property
    def earned(self) -> float | None:
        """A missing notebook earns nothing; one that could not be graded leaves no total."""
        earned = [
            notebook.earned
            for notebook in self.notebooks
            if notebook.result.state is not Ending.MISSING
        ]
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
        return round(
            sum(mark.max_score for notebook in self.notebooks for mark in notebook.marks), 4
        )

    @property
    def unmarked(self) -> int:
        """How many answers are waiting for a person."""
        ran = [notebook for notebook in self.notebooks if notebook.result.ran]
        return sum(mark.score is None for notebook in ran for mark in notebook.marks)

    @property
    def status(self) -> Status:
        statuses = {notebook.result.status for notebook in self.notebooks}
        in_part = len({notebook.earned is None for notebook in self.notebooks}) > 1
        if in_part or any(note.weight is Weight.DOUBT for note in self.remarks):
            return Status.REVIEW
        return min(statuses, key=list(Status).index)

    @property
    def is_missing(self) -> bool:
        return self.status is Status.MISSING

    @property
    def late_notes(self) -> list[Note]:
        taken = (
            [remark("{} taken off for lateness", format(self.penalty, "g"))] if self.penalty else []
        )
        return [*filter(None, [self.late.note]), *taken]

    @property
    def notes(self) -> list[str]:
        own = [
            f"{notebook.name}: {note}" if len(self.notebooks) > 1 else str(note)
            for notebook in self.notebooks
            for note in sorted(notebook.result.notes, key=lambda note: note.weight is Weight.REPAIR)
        ]
        return own + [str(note) for note in self.remarks + self.late_notes]


def class_marks(assignment: Assignment) -> list[StudentMarks]:
    """For everyone who has a folder in `submitted/`, or is in the gradebook or the roster."""
    course = assignment.course
    with course.gradebook() as book:
        ledger = Ledger(book, assignment)
        known, held = ledger.students(), ledger.rows()
    folders = {student_id(student): student for student in course.students()}
    roster = read_roster(course.settings)
    everyone = [
        _student_marks(assignment, folders.get(id, id), held[id]) for id in {*folders, *known}
    ]
    present = {alias for student in everyone for alias in student.aliases}
    everyone += [_student_marks(assignment, id, {}) for id in roster if not spellings(id) & present]
    for student in everyone:
        student.name = roster.get(student.id) or student.origin.name or known.get(student.id, "")
    return sorted(everyone, key=lambda student: student.id)


def _student_marks(assignment: Assignment, folder: str, held: dict[str, Rows]) -> StudentMarks:
    # An id from the gradebook may be anything.
    has_folder = "/" not in folder and folder.strip(".")
    work = submission(assignment, folder) if has_folder else Submission()
    stored_results = results.load(assignment, folder) if has_folder else {}
    notebooks = [
        _notebook_marks(assignment, name, work, stored_results.get(name), held.get(name))
        for name in assignment.masters
    ]
    origin = Origin.load(assignment.path("submitted", folder)) if has_folder else Origin()
    student, policy = StudentMarks(folder, "", origin, notebooks), assignment.policy
    if all(notebook.result.state is Ending.MISSING for notebook in notebooks):
        return student

    try:
        student.handed_in = handed_in_at(assignment, folder)
    except ValueError:
        student.remarks.append(doubt("timestamp.txt holds no time, so lateness is unknown"))
    extension = policy.extensions.get(folder) or policy.extensions.get(origin.key)
    rule, due = assignment.course.settings.late, extension or policy.due
    student.late = lateness(rule, student.handed_in, due, origin.flagged, bool(extension))
    if not due:
        student.other_penalty = sum(rows.penalty for rows in held.values())
    earlier = assignment.attempts(folder)
    lacking = any(
        notebook.result.state in (Ending.UNREADABLE, Ending.MISSING) for notebook in notebooks
    )
    if lacking and earlier.is_dir():
        place = earlier.relative_to(assignment.course.root).as_posix()
        student.remarks.append(remark("an earlier attempt is kept in {}", place))
    return student


def _notebook_marks(
    assignment: Assignment,
    name: str,
    work: Submission,
    stored: StoredResult | None,
    rows: Rows | None,
) -> NotebookMarks:
    master, points = assignment.masters[name], assignment.points[name]
    marks = {
        c.grade_id: Mark(c.mark_name, round(points[c.grade_id], 4)) for c in master if c.is_graded
    }
    if stored is None and not work:
        return NotebookMarks(name, missing(), list(marks.values()))
    if stored is None or (stored.result.ran and rows is None):
        note = doubt("not graded yet; run padgrade grade")
        return NotebookMarks(name, Result(Ending.FAILED, [note]), list(marks.values()))
    if stored.stamp.tests != assignment.tests[name] or (work and stored.stamp.work != work.digest):
        note = doubt("the file or the tests have changed since; run padgrade grade")
        return NotebookMarks(name, Result(Ending.FAILED, [note]), list(marks.values()))

    result = replace(stored.result, notes=list(stored.result.notes))
    entered = rows.entered(master) if rows and result.ran else {}
    for id, marked in entered.items():
        mark = marks[id]
        mark.auto, mark.entered = stored.auto_score(id, points[id]), marked
        mark.verdict, mark.answer = result.verdicts.get(id), stored.answers.get(id, [])
        reweighted = marked.manual is not None and stored.points.get(id) != points[id]
        if reweighted or (marked.unconfirmed and stored.outdated.get(id) == marked.by_hand):
            note = doubt("{} was marked by hand before its answer or its points changed", mark.name)
            result.notes.append(note)
        elif (marked.manual or 0) > mark.max_score:
            result.notes.append(doubt("the manual mark for {} is over its points", mark.name))
    return NotebookMarks(name, result, list(marks.values()))
