"""Work out what the instructor added or changed after a student got their notebook."""

import builtins
import itertools
from collections.abc import Iterable, Iterator

from padgrade import code
from padgrade.formats import checks
from padgrade.formats.cells import Cell, Role
from padgrade.formats.notes import Code, Note, note
from padgrade.submission.matching import Slot, question_above, under_question
from padgrade.submission.reading import ParsedNotebook


def newer_questions(slots: list[Slot], submitted: ParsedNotebook) -> set[str]:
    """Return the grade ids of the answers and tasks that are newer than the student's notebook."""
    asking = (i for i, s in enumerate(slots) if s.given.is_answer or s.given.role is Role.TASK)
    absent = [i for i in asking if not slots[i].copies]
    if submitted.released:
        return {slots[i].given.grade_id for i in absent if not slots[i].was_given}
    if not absent or not any(slot.copies for slot in slots):  # they typed a file of their own
        return set()
    used = _names_in([cell for cell in submitted.cells if cell.grade_id] or submitted.cells)
    return {slots[i].given.grade_id for i in absent if not _has_left_traces(slots, i, used)}


def _has_left_traces(slots: list[Slot], i: int, used: set[str]) -> bool:
    """Whether a notebook with no record of its release shows that it once had this question."""
    stub = slots[i].given
    below = itertools.takewhile(lambda slot: not slot.given.is_answer, slots[i + 1 :])
    tests = [slot.given for slot in below if slot.given.is_test and slot.copies]
    if stub.is_answer and any(not stub.asks_for or stub.asks_for & _names_in([t]) for t in tests):
        return True
    others = (slot.given for slot in slots if slot is not slots[i] and not slot.given.is_test)
    if (stub.asks_for & used).difference(*(code.defined(cell.source) for cell in others)):
        return True
    near = under_question(slots, i)
    has_prose = any(slot.prose for slot in near)
    has_code = any(slot.code for slot in near)
    prose = [slots[j] for j in question_above(slots, i) if not slots[j].given.is_code]
    if prose and prose[-1].copies:
        return stub.is_answer and (stub.is_graded or has_prose or has_code)
    # Other prose above their code may be the question as it was then worded.
    return stub.role is Role.WRITTEN and has_code and (has_prose or not prose)


def renamed_questions(slots: list[Slot], submitted: ParsedNotebook) -> Iterator[str]:
    """Yield the grade ids of the answers that now ask for another function than they did."""
    for slot in slots:
        asked = slot.given.asks_for if slot.is_old and slot.copies else ()
        if asked and not any(cell.defines(name) for cell in submitted.cells for name in asked):
            yield slot.given.grade_id


def cells_needing(missing: set[str], slots: list[Slot], submitted: ParsedNotebook) -> list[str]:
    """Return the grade ids of the graded cells that cannot be marked without these answers."""
    if not missing:
        return []
    ours = [slot.given for slot in slots]
    stubs = [cell for cell in ours if cell.grade_id in missing and cell.is_code]
    names = {name for stub in stubs for name in stub.asks_for}
    if not all(stub.asks_for for stub in stubs):  # it may be meant to define any new name
        bound = (code.names_bound(cell.source) for cell in ours if cell.is_code)
        names |= _names_in(ours).difference(_names_in(submitted.cells), dir(builtins), *bound)
    names = _with_dependents(names, [*ours, *submitted.cells])

    found, follows_missing, follows_unnamed = [], False, False
    for slot in itertools.dropwhile(lambda slot: slot.given.grade_id not in missing, slots):
        if (cell := slot.given).is_answer:
            follows_missing = cell.grade_id in missing
            follows_unnamed |= cell in stubs and not cell.asks_for
        is_its_own = not slot.copies and (follows_missing or follows_unnamed)
        is_needed = cell.is_test and (is_its_own or names & _names_in([cell]))
        if is_needed or (cell.is_graded and cell.grade_id in missing):
            found.append(cell.grade_id)
    return found


def _names_in(cells: Iterable[Cell]) -> set[str]:
    """Return the global names that these cells use, define or check."""
    sources = (cell.source for cell in cells if cell.is_code)
    kinds = (code.names_read, code.defined, checks.all_named)
    return {name for source in sources for kind in kinds for name in kind(source)}


def _with_dependents(names: set[str], cells: list[Cell]) -> set[str]:
    """Return these names, and every name whose definition leads to one of them."""
    blocks = (block for cell in cells if cell.is_code for block in code.blocks(cell.source))
    links = [(code.names_read(block), code.names_bound(block)) for block in blocks]
    while more := {name for read, bound in links if read & names for name in bound} - names:
        names = names | more
    return names


def release_notes(slots: list[Slot]) -> Iterator[Note]:
    """Note where an instructor's test follows other code than the student's notebook has."""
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
