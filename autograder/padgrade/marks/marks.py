"""Each student's marks as they stand: stored results, today's policy, and what markers entered."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from padgrade.authoring.model import show_points
from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import ANONYMOUS, Origin, Platform, Work, submission
from padgrade.course.roster import read_groups, read_roster, spellings
from padgrade.execution.task import Ending, Result, Status, missing
from padgrade.formats.cells import Role
from padgrade.formats.notes import Cause, Note, Weight, doubt, remark
from padgrade.judge.verdict import State, Verdict
from padgrade.marks import flags, groups, manual_marks, own_rules, results
from padgrade.marks.deadlines import timing
from padgrade.marks.gradebook import Entered, Ledger, Rows, student_id
from padgrade.marks.lateness import Lateness
from padgrade.marks.results import Answer, StoredResult


def show_score(score: float | None) -> str:
    return "-" if score is None else show_points(score)


@dataclass
class Mark:
    """One graded cell."""

    id: str
    name: str
    max_score: float
    auto: float | None = None
    entered: Entered = field(default_factory=Entered)
    verdict: Verdict | None = None
    answer: list[Answer] = field(default_factory=list)
    is_outdated: bool = False  # what a marker entered was for other work, or other points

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
    work: str = ""  # a digest of the files
    folder: str = ""  # whose these marks are in the gradebook; a group has them once

    @property
    def earned(self) -> float | None:
        scores = [mark.score for mark in self.marks if mark.score is not None]
        is_withheld = any(v.state is State.WITHHELD for v in self.result.verdicts.values())
        is_in_doubt = is_withheld or self.result.status is Status.REVIEW
        lacks_id = any(
            n.cause is Cause.NO_ID and n.weight is Weight.DOUBT for n in self.result.notes
        )
        if not self.result.ran or (is_in_doubt and not scores) or (lacks_id and not any(scores)):
            return None
        return round(sum(scores, 0.0), 4)

    @property
    def max_score(self) -> float:
        return round(sum(mark.max_score for mark in self.marks), 4)

    @property
    def waiting(self) -> list[Mark]:
        """Those that a person has yet to give."""
        return [m for m in self.marks if self.result.ran and m.score is None and m.max_score]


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
    work: Work = field(default_factory=Work)  # another's, for a member who shares a group's mark
    has_files: bool = False  # of their own, in submitted/ today
    known_as: list[str] = field(default_factory=list)  # to an extension in course.toml
    group: str = ""  # from the roster, if these are its marks
    may_be_in_part: bool = False  # staff have accepted that a notebook has no mark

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
        return sum(len(notebook.waiting) for notebook in self.notebooks)

    @property
    def unmarked_points(self) -> float:
        return sum(mark.max_score for notebook in self.notebooks for mark in notebook.waiting)

    @property
    def is_in_part(self) -> bool:
        return len({notebook.earned is None for notebook in self.notebooks}) > 1

    @property
    def status(self) -> Status:
        statuses = {notebook.result.status for notebook in self.notebooks}
        is_doubted = any(note.weight is Weight.DOUBT for note in self.remarks)
        if is_doubted or (self.is_in_part and not self.may_be_in_part):
            return Status.REVIEW
        return min(statuses - {Status.MISSING} or statuses, key=list(Status).index)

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
    def all_notes(self) -> list[Note]:
        return [note for each in self.notebooks for note in each.result.notes] + self.remarks

    @property
    def notes(self) -> list[str]:
        own = [
            f"{notebook.name}: {note}" if len(self.notebooks) > 1 else str(note)
            for notebook in self.notebooks
            for note in sorted(notebook.result.notes, key=lambda note: note.weight is Weight.REPAIR)
        ]
        return own + [str(note) for note in self.remarks + self.late_notes]


def class_marks(assignment: Assignment, digests: Mapping[str, str] = {}) -> list[StudentMarks]:
    """For everyone who has a folder in `submitted/`, or is in the gradebook or the roster.

    `digests` are of work that has just been read, which is not read again.
    """
    course = assignment.course
    with course.gradebook() as book:
        ledger = Ledger(book, assignment)
        known, held = ledger.students(), ledger.rows()
    folders = {student_id(student): student for student in course.students()}
    roster = read_roster(course.settings)

    def marks_of(folder: str, partners: Iterable[str] = ()) -> StudentMarks:
        rows, digest = held[student_id(folder)], digests.get(folder)
        return _student_marks(assignment, folder, rows, digest, partners)

    everyone = [marks_of(folders.get(id, id)) for id in {*folders, *known}]
    everyone = _with_names_revealed(everyone)
    present = {alias for student in everyone for alias in student.aliases}
    everyone += [_student_marks(assignment, id, {}) for id in roster if not spellings(id) & present]
    for student in everyone:
        student.name = roster.get(student.id) or student.origin.name or known.get(student.id, "")
    everyone = groups.share(read_groups(course.settings), everyone, marks_of)
    own_rules.flag(course.settings, everyone)
    flags.clear_resolved(assignment, everyone)
    return sorted(everyone, key=lambda student: student.id)


def _with_names_revealed(everyone: list[StudentMarks]) -> list[StudentMarks]:
    """Work that was marked under an anonymous name goes to its author, once Canvas says who."""
    by_folder = {student.folder: student for student in everyone}
    for student in everyone:
        code, author = student.folder, student.origin.key
        is_revealed = student.origin.platform is Platform.CANVAS and not student.origin.is_anonymous
        is_free = author not in by_folder or by_folder[author].is_missing
        if code.startswith(ANONYMOUS) and is_revealed and is_free:
            remarks = [*student.remarks, remark("it is in formgrader as {}", code)]
            by_folder[author] = replace(by_folder.pop(code), folder=author, remarks=remarks)
    return list(by_folder.values())


def _student_marks(
    assignment: Assignment,
    folder: str,
    held: dict[str, Rows],
    digest: str | None = None,
    partners: Iterable[str] = (),
) -> StudentMarks:
    # An id from the gradebook may be anything.
    has_folder = "/" not in folder and folder.strip(".")
    if digest is None:
        digest = submission(assignment, folder).digest if has_folder else ""
    stored_results = results.load(assignment, folder) if has_folder else {}
    notebooks = [
        _notebook_marks(assignment, name, digest, stored_results.get(name), held.get(name))
        for name in assignment.masters
    ]
    for notebook in notebooks:
        notebook.folder = folder
    origin = Origin.load(assignment.path("submitted", folder)) if has_folder else Origin()
    student = StudentMarks(folder, "", origin, notebooks)
    student.work, student.has_files = Work(folder, origin), bool(digest)
    if all(notebook.result.state is Ending.MISSING for notebook in notebooks):
        return student

    is_total_over = (student.earned or 0) > student.max_score
    for notebook in notebooks:
        for mark in notebook.marks:
            if note := flags.out_of_range(mark, is_total_over):
                notebook.result.notes.append(note._replace(holds=(mark.id,)))
    timed = timing(assignment, folder, partners)
    student.handed_in, student.late, student.known_as = timed.handed_in, timed.late, timed.names
    student.remarks += timed.notes
    if not timed.is_settled:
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
    digest: str,
    stored: StoredResult | None,
    rows: Rows | None,
) -> NotebookMarks:
    master, points = assignment.masters[name], assignment.points[name]
    marks = {
        c.grade_id: Mark(c.grade_id, c.mark_name, round(points[c.grade_id], 4))
        for c in master
        if c.is_graded
    }
    if stored is None and not digest:
        return NotebookMarks(name, missing(), list(marks.values()))
    if stored is None or (stored.result.ran and rows is None):
        note = doubt("not graded yet; run padgrade grade")
        return NotebookMarks(name, Result(Ending.FAILED, [note]), list(marks.values()))
    if stored.stamp.tests != assignment.tests[name] or digest not in ("", stored.stamp.work):
        note = doubt("the file or the tests have changed since; run padgrade grade")
        return NotebookMarks(name, Result(Ending.FAILED, [note]), list(marks.values()))

    result = replace(stored.result, notes=list(stored.result.notes))
    entered = rows.entered(master) if rows and result.ran else {}
    tasks = {cell.source for cell in master if cell.role is Role.TASK}  # ours, and not an answer
    for id, marked in entered.items():
        mark = marks[id]
        mark.auto, mark.entered = stored.auto_score(id, points[id]), marked
        mark.verdict = result.verdicts.get(id)
        mark.is_outdated = manual_marks.is_stale(stored, id, marked)
        mark.answer = [each for each in stored.answers.get(id, []) if each.text not in tasks]
        if any(id in note.holds for note in result.notes if note.cause is Cause.NOT_RECEIVED):
            mark.answer = []
        if flag := flags.stale(mark, stored, points[id]):
            result.notes.append(flag._replace(holds=(id,)))
    return NotebookMarks(name, result, list(marks.values()), stored.stamp.work)
