"""Rebuild a student's notebook on the instructor's, and say what had to be repaired."""

import re
from dataclasses import dataclass, replace

from padgrade.formats import code, names
from padgrade.formats.cells import Cell, CellType, Role
from padgrade.formats.notes import Code, Note, note
from padgrade.submission import edits, older_releases
from padgrade.submission.placing import Slot, place, students_cell
from padgrade.submission.reading import CONFLICT, Submitted


@dataclass
class Rebuilt:
    cells: list[Cell]
    notes: list[Note]
    answered: int  # how many answer cells are no longer as they were given
    blank_for_marker: bool  # whether one that a person marks still is
    not_received: list[str]  # the grade ids of questions that were added after they got theirs

    @property
    def text(self) -> str:
        return "\n\n".join(dict.fromkeys(cell.source for cell in self.cells)).strip()


def likeness(master: list[Cell], submitted: Submitted) -> int:
    """How many signs there are that the student's notebook began as this one; 0 if it did not."""
    ids = {cell.grade_id for cell in submitted.cells} - {""}
    shared = ids & {cell.grade_id for cell in master}
    wanted = {name for cell in master for name in cell.asks_for}
    defined = {name for cell in submitted.cells for name in code.defined(cell.source)}
    texts = {cell.source.strip() for cell in submitted.cells} - {""}
    same = sum(bool({cell.source.strip(), cell.released.strip()} & texts) for cell in master)
    is_mostly_ours = same > sum(not cell.is_answer for cell in master) / 2
    if shared or (not ids and (wanted & defined or is_mostly_ours)):
        return len(shared) + len(wanted & defined) + same
    return 0


def rebuild(master: list[Cell], submitted: Submitted) -> Rebuilt:
    """The instructor's cells, with the student's answers in them and their own cells between."""
    slots, notes = place(master, submitted)
    work = _Work(slots, notes, older_releases.unseen(slots, submitted))
    # Every answer is found first, because finding one may move a cell.
    written = {i: work.answer(i) for i, slot in enumerate(slots) if slot.given.is_answer}
    cells = list(slots[0].after)
    for i, slot in enumerate(slots[1:], start=1):
        cell = replace(slot.given, translations=[])
        if i in written:
            cell.source, *others = written[i]
            cells += [cell, *map(students_cell, others)]
        elif cell.is_test:
            cells += [*work.edits_to_test(i), cell]
        else:
            cells += work.given_code(slot, cell) if slot.is_given_code else [cell]
        cells += slot.after

    work.notes += older_releases.other_cells_run(slots)
    for name in (cell.exercise for cell in master if cell.exercise):
        work.look_for_rivals(name, cells)
    for number, cell in enumerate(cells):
        cell.id = cell.id or f"cell-{number}"
        if cell.type is CellType.MARKDOWN:
            pasted = {n: data for n, data in submitted.pasted.items() if f":{n}" in cell.source}
            cell.attachments = cell.attachments | pasted
    blank = [i for i in written if written[i][0].strip() in ("", slots[i].given.source.strip())]
    return Rebuilt(
        cells,
        list(dict.fromkeys(work.notes)),
        answered=len(written) - len(blank),
        blank_for_marker=any(slots[i].given.is_graded for i in blank),
        not_received=older_releases.not_received(slots, [slots[i] for i in blank], submitted),
    )


@dataclass
class _Work:
    slots: list[Slot]
    notes: list[Note]
    unseen: set[str]  # grade ids; what the student wrote near these is about something else

    def answer(self, i: int) -> list[str]:
        """The text for the answer cell in slot `i`, then any other versions of it."""
        slot = self.slots[i]
        stub, name, texts = slot.given, slot.given.grade_id, slot.changed
        if any(cell.type is not stub.type for cell in slot.copies):
            self.notes.append(note(Code.ANSWER_RETYPED, name))
        if len(slot.copies) > 1:
            self.notes.append(note(Code.ANSWER_REPEATED, name))
        if not texts and (texts := self._elsewhere(i)):
            self.notes.append(note(Code.ANSWER_MOVED, name))
        if any(map(CONFLICT.search, texts)):
            self.notes.append(note(Code.ANSWER_CONFLICT, name))
        if texts:
            return list(map(_unfenced, texts)) if stub.is_code else ["\n\n".join(texts)]
        if not slot.copies and slot.was_given:
            missing = Code.MANUAL_ANSWER_MISSING if stub.is_graded else Code.ANSWER_MISSING
            self.notes.append(note(missing, name))
        return [stub.source]

    def _elsewhere(self, i: int) -> list[str]:
        slot = self.slots[i]
        if slot.given.type is CellType.MARKDOWN:
            return self._prose_near(i) if slot.was_given or slot.copies else []
        if asked := slot.given.asks_for:
            return self._last_definition(asked)
        if slot.given.grade_id in self.unseen:
            return []
        if not slot.copies:  # an answer with no name is what they wrote where it should have been
            return self.slots[i - 1].take_after(CellType.CODE)
        return slot.take_after(CellType.CODE) if slot.given.is_graded else []

    def _last_definition(self, asked: frozenset[str]) -> list[str]:
        """Their last cell that defines one of these. Code is preferred to code typed as prose."""
        theirs: list[Cell] = []
        for slot in self.slots:
            changed = slot.changed if slot.given.is_code else []
            if slot.given.assertions:
                changed = ["\n".join(edits.added(slot.given, text, asked)) for text in changed]
            theirs += [*map(students_cell, changed), *slot.after]
        written = [
            cell
            for cell in theirs
            if any(code.versions(cell.source, name) - self._stubs(name) for name in asked)
            and (cell.is_code or code.parse(_unfenced(cell.source)))
        ]
        return [cell.source for cell in sorted(written, key=lambda cell: cell.is_code)[-1:]]

    def _prose_near(self, i: int) -> list[str]:
        """From the last cell that was recognised, as far as the next question."""
        slots, texts = self.slots, list[str]()
        first = max((j for j in range(i) if slots[j].copies), default=0)
        end = next((j for j in range(i + 1, len(slots)) if slots[j].given.grade_id), len(slots))
        for j, slot in enumerate(slots[first:end], start=first):
            is_just_below = j == i and slot.copies  # where it may be a comment in a code cell
            texts += [cell.source for cell in slot.after if is_just_below or not cell.is_code]
            slot.take_after(CellType.MARKDOWN)
            if abs(j - i) == 1 and slot.given.type is CellType.MARKDOWN:  # typed into the question
                is_known = slot.released_as is not None
                texts += [text for text in slot.changed if is_known or slot.given.source in text]
        for slot in slots:
            for ours in slot.given.wordings if slot.given.type is CellType.MARKDOWN else []:
                texts = [text.replace(ours.strip(), "").strip() for text in texts]
        return list(filter(None, texts))

    def edits_to_test(self, i: int) -> list[Cell]:
        slot, above = self.slots[i], self.slots[i - 1]
        # A released test lacks its hidden part, so the student's lines need only be among ours.
        ours = set(slot.given.source.splitlines())
        edited = [source for source in slot.changed if not ours >= set(source.splitlines())]
        is_loose = any(ours >= set(cell.source.splitlines()) for cell in above.after)  # lost its id
        is_once = len(slot.copies) == 1 and not slot.copies[0].source.strip()
        is_once |= [cell.is_code for cell in slot.copies if cell.source.strip()] == [True]
        if edited or (slot.was_given and not (is_once or is_loose)):
            self.notes.append(note(Code.TEST_RESTORED, slot.given.grade_id))
        if slot.given.assertions:
            return self._spares(slot.given, edited)
        return [replace(students_cell(source), is_spare=True) for source in edited]

    def given_code(self, slot: Slot, ours: Cell) -> list[Cell]:
        """As in nbgrader, a read-only cell is put back, and the student may change any other."""
        if ours.role is Role.READ_ONLY:
            return [ours, *self._spares(ours, slot.changed)]
        ours.is_spare = bool(slot.changed) or (slot.was_given and not slot.copies)
        return [ours, *map(students_cell, slot.changed)]

    def _spares(self, given: Cell, copies: list[str]) -> list[Cell]:
        """They may have added an import or a helper to one of our cells."""
        if not copies:
            return []
        ours = [slot.given.source for slot in self.slots if slot.given.is_code]
        answered = [text for slot in self.slots if slot.given.is_answer for text in slot.changed]
        taken = {name for source in ours + answered for name in names.bound(source)}
        sources = filter(None, (edits.spare(given, source, taken) for source in copies))
        return [replace(students_cell(source), is_spare=True) for source in sources]

    def look_for_rivals(self, name: str, cells: list[Cell]) -> None:
        sources = [cell.source for cell in cells if cell.defines(name)]
        versions = {code.last_answer(source, name) for source in sources if len(sources) > 1}
        if len(versions := versions - {None, *self._stubs(name)}) > 1:
            self.notes.append(note(Code.SEVERAL_ANSWERS, name, len(versions)))

    def _stubs(self, name: str) -> set[str]:
        sources = (slot.given.source for slot in self.slots if name in slot.given.asks_for)
        return {version for source in sources for version in code.versions(source, name)}


def _unfenced(source: str) -> str:
    """Code that was typed in a Markdown cell, without the backticks round it."""
    return re.sub(r"\A\s*```\w*\n(.*)\n```\s*\Z", r"\1", source, flags=re.DOTALL)
