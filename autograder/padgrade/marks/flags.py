"""Flag what a marker entered if it looks wrong or outdated, and clear accepted flags."""

from collections.abc import Iterator

from padgrade.formats.notes import Code, Note, note
from padgrade.marks.model import Mark, StudentMarks
from padgrade.marks.records import Basis, Decision, DecisionKind, Entry, Facts, StoredResult

TYPING_SLIP = 5  # extra credit of this many times the points has likely lost its decimal point
UNKNOWN = -1  # a fingerprint that differs from any real one
UNKNOWN_BASIS = Basis(answer=UNKNOWN, context=None, share=None, points=0)


def basis_of_entry(
    entry: Entry, decision: Decision | None, stored: StoredResult, grade_id: str
) -> Basis:
    """Return what the marker of a cell had in front of them. `decision` is the latest on it.

    Formgrader records no decision. So an entry that the latest one does not account for, or that
    has been confirmed there since, was made on the stored result.
    """
    if not stored.result.ran:  # an unreadable attempt changes nothing that was marked
        return Basis(*decision.basis) if decision else UNKNOWN_BASIS
    if decision and entry.needs_marking and decision.value == entry.by_hand:
        return Basis(*decision.basis)
    return stored.basis(grade_id)


def line_of(entry: Entry, decision: Decision | None) -> str:
    """Return the rubric's key that gave an entry, unless it has been changed in formgrader."""
    return Basis(*decision.basis).line if decision and decision.value == entry.by_hand else ""


def mark_decision(
    student: str, notebook: str, grade_id: str, entry: Entry, basis: Basis
) -> Decision:
    """Return the decision that records what a marker entered, and on what."""
    return Decision(student, DecisionKind.MARK, f"{notebook}/{grade_id}", entry.by_hand, [*basis])


def has_changed(seen: Basis, now: Basis, entry: Entry) -> bool:
    """Return whether something that a marker's entry depends on has changed since they saw it."""
    if seen.answer != now.answer:
        return True
    for then, today in [(seen.context, now.context), (seen.view, now.view), (seen.work, now.work)]:
        if None not in (then, today) and then != today:  # earlier releases did not keep them all
            return True
    if entry.manual is not None and seen.points != now.points:
        return True
    if entry.manual is None and not entry.extra:  # a comment is about the answer alone
        return False
    if seen.share is None or now.share is None:
        return seen.share != now.share
    return abs(seen.share - now.share) > 1e-3


def changed_flag(mark: Mark, seen: Basis, now: Basis) -> Note:
    """Return the flag that says what changed after a mark was entered."""
    if (seen.answer, seen.points) != (now.answer, now.points):
        return note(Code.ANSWER_CHANGED, mark.name, holds=(mark.id,))
    if seen.share == now.share:
        return note(Code.CONTEXT_CHANGED, mark.name, holds=(mark.id,))
    autos = ("none" if s is None else f"{s * now.points:.4g}" for s in (seen.share, now.share))
    return note(Code.AUTO_MARK_CHANGED, mark.name, *autos, holds=(mark.id,))


def range_flag(mark: Mark, is_total_over: bool) -> Note | None:
    """Return a flag if what a marker entered is too high, or makes the mark negative."""
    manual, extra = mark.entry.manual or 0, mark.entry.extra or 0
    if manual > mark.max_score:
        return note(Code.MARK_TOO_HIGH, mark.name, holds=(mark.id,))
    if 0 < TYPING_SLIP * mark.max_score <= extra or (extra > mark.max_score and is_total_over):
        return note(Code.EXTRA_TOO_HIGH, f"{extra:g}", mark.name, holds=(mark.id,))
    if (mark.score or 0) < 0:
        return note(Code.MARK_NEGATIVE, mark.name, holds=(mark.id,))
    return None


def open_flags(student: StudentMarks) -> Iterator[tuple[list[Note], Note, list[Mark]]]:
    """Yield each flag that could be accepted: the list that has it, itself, and its marks.

    Work with no result has nothing to accept, so its notes are left out.
    """
    lists: list[tuple[list[Note], list[Mark]]] = [(student.remarks, [])]
    lists += [(each.result.notes, each.marks) for each in student.notebooks if each.result.ran]
    for notes, marks in lists:
        for flag in [each for each in notes if each.is_open_flag]:
            yield notes, flag, [mark for mark in marks if mark.id in flag.holds]


def acceptance(student: StudentMarks, flag: Note, marks: list[Mark]) -> Decision:
    """Return the decision that accepts a flag. It lapses if the work or those marks change."""
    scored = [] if flag.code.holds_marks else marks
    numbers = [[mark.auto, mark.entry.manual, mark.entry.extra, mark.max_score] for mark in scored]
    basis = {"files": student.files, "marks": numbers}
    return Decision(
        student.id, DecisionKind.ACCEPT, flag.code, [[*flag.args], [*flag.holds]], basis
    )


def clear_accepted(facts: Facts, student: StudentMarks) -> None:
    """Resolve the flags that a person has accepted, or whose pending marks they have entered."""

    def is_made(wanted: Decision) -> bool:
        made = facts.decided(student.id, wanted.kind, wanted.subject)
        return any((each.value, each.basis) == (wanted.value, wanted.basis) for each in made)

    for notes, flag, marks in open_flags(student):
        is_marked = all(mark.entry.manual is not None or not mark.max_score for mark in marks)
        if (flag.code.holds_marks and is_marked) or is_made(acceptance(student, flag, marks)):
            notes[notes.index(flag)] = flag._replace(is_resolved=True)
