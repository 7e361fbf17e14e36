"""What people decide about marks: give one, accept a flag, excuse someone, adjust a total.

Each function stores one action, in one transaction.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.errors import CourseError, suggestion
from padgrade.execution.result import Ending
from padgrade.formats.cells import fingerprint
from padgrade.formats.notes import Code
from padgrade.formats.text import normalize_newlines
from padgrade.marks import flags, schema
from padgrade.marks.gradebook import Gradebook, GradedCell
from padgrade.marks.lateness import days_answer
from padgrade.marks.ledger import signed, write_transaction
from padgrade.marks.model import ClassMarks, StudentMarks
from padgrade.marks.records import TO, Attempt, Decision, DecisionKind, Entry, Facts, Topic
from padgrade.marks.saving import unrecorded_marks
from padgrade.marks.store import Store
from padlib.language import _


class ManualMark(NamedTuple):
    """A marker's mark and comment for one cell. With no score, the automatic one counts again."""

    student: str
    notebook: str
    grade_id: str
    score: float | None
    comment: str
    line: str = ""  # the rubric's key that gave it
    reason: str = ""

    @property
    def cell(self) -> GradedCell:
        """What it is for."""
        return self.student, self.notebook, self.grade_id


class Conflict(CourseError):
    """What a person decided on has changed since they saw it, so nothing was stored."""


def state_of(facts: Facts, cell: GradedCell) -> str:
    """Return "WORK/ENTRY": fingerprints of what a cell's marker sees, and of what was entered."""
    student, notebook, id = cell
    stored = facts.results.get(student, {}).get(notebook)
    entry = facts.entries.get(student, {}).get(notebook, {}).get(id)
    work = stored and stored.result.ran and tuple(stored.basis(id))
    return f"{fingerprint(ascii(work))}/{fingerprint(ascii(entry and entry.by_hand))}"


def give_marks(
    assignment: Assignment, marks: list[ManualMark], seen: Mapping[GradedCell, str]
) -> Facts:
    """Enter marks unless a cell's `state_of` is no longer as seen. Return their students' facts."""
    for mark in marks:
        most = round(assignment.points[mark.notebook][mark.grade_id], 4)
        if mark.score is not None and not 0 <= mark.score <= most:
            raise CourseError(_("Give a mark from 0 to {most}.").format(most=f"{most:g}"))
    students = {mark.student for mark in marks}
    with write_transaction(assignment) as store:
        facts = store.load(assignment, students)
        if any(state_of(facts, mark.cell) != seen[mark.cell] for mark in marks):
            raise Conflict(_("This answer or its mark has changed since you saw it."))
        enter_marks(store, assignment, marks)
        return store.load(assignment, students)


def mark_students(
    marks: ClassMarks,
    students: Collection[StudentMarks],
    question: str,
    score: float | None,
    comment: str | None,
    reason: str,
) -> None:
    """Give these students one mark for a question. With no `comment`, each keeps their own."""
    given = {}
    for student in students:
        if not (mark := student.marks.get(question)):
            raise CourseError(
                f"There is no question {question!r}. {suggestion(question, student.marks)}"
            )
        [notebook] = (each for each in student.notebooks if any(m is mark for m in each.marks))
        if not notebook.result.ran:
            raise CourseError(_("{student} has no graded work to mark.").format(student=student.id))
        words = mark.entry.comment if comment is None else comment
        manual = ManualMark(notebook.owner, notebook.name, mark.id, score, words, reason=reason)
        given[manual.cell] = manual
    give_marks(marks.assignment, [*given.values()], {c: state_of(marks.facts, c) for c in given})


def enter_marks(store: Store, assignment: Assignment, marks: list[ManualMark]) -> None:
    """Enter manual marks, as decisions and in nbgrader's tables."""
    store.put(signed(write_marks(store, assignment, marks)))


def write_marks(store: Store, assignment: Assignment, marks: list[ManualMark]) -> list[Decision]:
    """Write marks in nbgrader's tables, and return the decisions that the caller must store."""
    students, book = {mark.student for mark in marks}, Gradebook(store.db, assignment)
    facts, entries = store.load(assignment, students), dict[GradedCell, Entry]()
    store.put(unrecorded_marks(facts, {}))  # formgrader's, so that undoing brings them back
    for mark in marks:
        held = facts.entries[mark.student][mark.notebook][mark.grade_id]
        comment = normalize_newlines(mark.comment).strip()
        is_unmarked = mark.score is None and held.auto is None
        entries[mark.cell] = Entry(held.auto, mark.score, held.extra, comment, is_unmarked)
    book.write_entries(entries)

    written, decisions = book.entries(book.rows(students)), []
    for student, notebook, id, _score, _comment, line, reason in marks:
        entry = written[student][notebook][id]
        entry = entry._replace(comment=entry.comment or entries[student, notebook, id].comment)
        basis = facts.results[student][notebook].basis(id)._replace(line=line)
        decision = flags.mark_decision(student, notebook, id, entry, basis)
        decisions.append(replace(decision, reason=reason))
    return decisions


def accept_flags(
    assignment: Assignment,
    students: Collection[StudentMarks],
    reason: str,
    only: Code | None = None,
) -> dict[str, list[str]]:
    """Accept these students' flags, or `only` one kind. Return, by student, what that cleared."""
    decisions: list[Decision] = []
    attempts: list[Attempt] = []
    confirmed: dict[GradedCell, ManualMark] = {}
    cleared = {student.id: list[str]() for student in students}
    for student in students:
        has_work = student.endings != {Ending.MISSING}
        open_flags = [each for each in flags.open_flags(student) if only in (None, each[1].code)]
        for _notes, flag, marks in open_flags:
            if flag.code is Code.NO_STUDENT_ID or not (has_work or flag.code is Code.GIVEN_EARLIER):
                continue  # there is no mark to accept
            decisions.append(flags.acceptance(student, flag, marks))
            cleared[student.id].append(str(flag))
            confirmed |= {each.cell: each for each in _as_they_stand(student, flag.holds)}
            if flag.code is Code.NEWER_ON_MOODLE and (old := student.timing.attempt):
                attempts.append(_with_later_time(old))
                decisions += moves({old.student: [old]}, {old.student: attempts[-1:]})
        # One who came for another flag has not been asked about the time.
        is_only_doubt = all(flag in student.timing.notes for _notes, flag, _marks in open_flags)
        question, days = student.timing.question, student.timing.late.days
        if is_only_doubt and question and question.topic is Topic.DAYS:
            decisions.append(days_answer(student.timing, days))
            cleared[student.id].append(f"its time is not sure, and it counts as {days:g} days late")
    with write_transaction(assignment) as store:
        decisions += write_marks(store, assignment, list(confirmed.values()))
        store.put([*signed(decisions, reason), *attempts])
    return cleared


def _as_they_stand(student: StudentMarks, ids: Collection[str]) -> Iterator[ManualMark]:
    """Yield those of these marks that were entered for other work, to enter them for this."""
    for notebook in student.notebooks:
        for mark in (each for each in notebook.marks if each.is_outdated and each.id in ids):
            score, comment = mark.entry.manual, mark.entry.comment
            yield ManualMark(notebook.owner, notebook.name, mark.id, score, comment, mark.line)


def _with_later_time(attempt: Attempt) -> Attempt:
    """Return an attempt whose files, a person says, are those that Moodle has a later time for."""
    sheet = replace(attempt.worksheet, time=attempt.worksheet.later_time, later_time="")
    return replace(attempt, worksheet=replace(sheet, hours_late=None))


def moves(before: dict[str, list[Attempt]], after: dict[str, list[Attempt]]) -> Iterator[Decision]:
    """Yield, for each student whose attempts differ, what it takes to put them back."""
    for student, new in after.items():
        if set(old := before.get(student, [])) != set(new):
            rows = [schema.to_row(schema.ATTEMPTS, each, "") for each in old if each not in new]
            added = sorted({each.number for each in new} - {each.number for each in old})
            yield Decision(student, DecisionKind.MOVE, "", rows, added)


def excuse(
    assignment: Assignment, students: Collection[StudentMarks], is_excused: bool, reason: str
) -> None:
    """Take an assignment out of these students' marks and totals, or put it back."""
    decisions = (Decision(each.id, DecisionKind.EXCUSE, "", is_excused) for each in students)
    with write_transaction(assignment) as store:
        store.put(signed(decisions, reason))


def adjust(
    assignment: Assignment, students: Collection[StudentMarks], how: str, points: float, reason: str
) -> None:
    """Change totals BY some points, or set TO them the mark for work that could not be graded."""
    if not reason.strip():
        raise CourseError(_("Give a reason. It is kept with the decision, for staff only."))
    for student in students:
        if bool(student.ungradable) != (how == TO):
            graded = _("{student} has graded work. Adjust it by some points, or mark a question.")
            ungraded = _("{student} has no graded work to adjust. Give it a whole mark.")
            raise CourseError((graded if how == TO else ungraded).format(student=student.id))
        most = sum(each.max_score for each in student.ungradable) or student.max_score
        least = 0 if how == TO else -most
        if math.isnan(points) or not least <= points <= most:
            words = _("Give a number from {least} to {most}.")
            raise CourseError(words.format(least=f"{least:g}", most=f"{most:g}"))
    decisions = (
        Decision(s.id, DecisionKind.ADJUST, how, repr(points), s.adjustment_basis) for s in students
    )
    with write_transaction(assignment) as store:
        store.put(signed(decisions, reason))
