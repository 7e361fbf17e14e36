"""What the instructor has changed since a student got their notebook."""

from collections.abc import Iterator

from padgrade.formats.cells import Role, answers
from padgrade.formats.notes import Code, Note, note
from padgrade.submission.placing import Slot
from padgrade.submission.reading import Submitted


def unseen(slots: list[Slot], submitted: Submitted) -> set[str]:
    """The grade ids of the cells that seem to be newer than the student's notebook."""
    absent = {slot.given.grade_id: slot for slot in slots if not slot.copies}
    if submitted.released or not any(cell.grade_id for cell in submitted.cells):
        newer = {id for id, slot in absent.items() if not slot.was_given}
        return newer if submitted.released else newer | _never_named(slots, submitted)
    # With no record of the release, the sign is a question of which no cell is left.
    questions = answers([slot.given for slot in slots])
    gone = {cell.grade_id for id in absent.keys() & questions for cell in questions[id]}
    return gone & absent.keys()


def _never_named(slots: list[Slot], submitted: Submitted) -> set[str]:
    """In a notebook with no metadata left: the exercises that its `progress` cell leaves out."""
    text = "\n".join(cell.source for cell in submitted.cells)
    questions = answers([slot.given for slot in slots])
    unnamed = [s.given for s in slots if s.given.exercise and s.given.exercise not in text]
    cells = (cell for test in unnamed for cell in questions[test.grade_id])
    return {cell.grade_id for cell in cells} if "progress(" in text else set()


def not_received(slots: list[Slot], blank: list[Slot], submitted: Submitted) -> list[str]:
    """The grade ids of the questions that the student had no chance to answer."""
    newer = unseen(slots, submitted)
    unanswered = [*blank, *(slot for slot in slots if slot.given.role is Role.TASK)]
    added = [slot for slot in unanswered if slot.given.grade_id in newer]
    return [slot.given.grade_id for slot in [*added, *_renamed(slots, submitted)]]


def _renamed(slots: list[Slot], submitted: Submitted) -> Iterator[Slot]:
    """The questions that now ask for another function than they did."""
    for slot in slots:
        asked = slot.given.asks_for if slot.is_old and slot.copies else ()
        if asked and not any(cell.defines(name) for cell in submitted.cells for name in asked):
            yield slot


def other_cells_run(slots: list[Slot]) -> Iterator[Note]:
    """Where an instructor's test follows other code than the student's notebook has."""
    if not any(slot.given.assertions for slot in slots):
        return
    for slot in (slot for slot in slots if slot.is_given_code or slot.given.assertions):
        given, copies = slot.given, slot.copies
        name = given.grade_id or repr(given.source.strip().partition("\n")[0][:40])
        if not copies and not slot.was_given:
            yield note(Code.CELL_ADDED, name)
        elif copies and slot.is_old and not (given.grade_id or slot.changed):
            yield note(Code.CELL_UPDATED, name)
        elif not copies and given.role is Role.READ_ONLY:
            yield note(Code.READ_ONLY_RESTORED, name)
