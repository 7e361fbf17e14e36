"""Rebuild a student's notebook on the instructor's, and say what had to be repaired."""

import re
from dataclasses import dataclass, replace

from padgrade.formats import code
from padgrade.formats.cells import Cell, CellType
from padgrade.formats.notes import Note, Weight, doubt, repair
from padgrade.submission.placing import Slot, place, students_cell
from padgrade.submission.reading import Submitted


@dataclass
class Rebuilt:
    cells: list[Cell]
    notes: list[Note]
    answered: int  # how many answer cells are no longer as they were given
    blank_for_marker: bool  # whether one that a person marks still is

    @property
    def text(self) -> str:
        return "\n\n".join(dict.fromkeys(cell.source for cell in self.cells)).strip()


def likeness(master: list[Cell], submitted: Submitted) -> int:
    """How many signs there are that the student's notebook began as this one; 0 if it did not."""
    ids = {cell.grade_id for cell in submitted.cells} - {""}
    shared = ids & {cell.grade_id for cell in master}
    wanted = {name for cell in master for name in _asked_for(cell)}
    defined = {name for cell in submitted.cells for name in code.defined(cell.source)}
    texts = {cell.source.strip() for cell in submitted.cells} - {""}
    same = sum(cell.source.strip() in texts for cell in master)
    if shared or (not ids and (wanted & defined or same > len(master) / 2)):
        return len(shared) + len(wanted & defined) + same
    return 0


def _asked_for(cell: Cell) -> frozenset[str]:
    """The names that one of the instructor's cells asks the student to define."""
    return code.defined(cell.source) if cell.is_answer and cell.is_code else frozenset()


def rebuild(master: list[Cell], submitted: Submitted) -> Rebuilt:
    """The instructor's cells, with the student's answers in them and their own cells between."""
    work = _Work(*place(master, submitted))
    slots = work.slots
    # Every answer is found first, because finding one may move a cell.
    answers = {i: work.answer(i) for i, slot in enumerate(slots) if slot.given.is_answer}
    cells = list(slots[0].after)
    for i, slot in enumerate(slots[1:], start=1):
        cell, before, after = replace(slot.given, translations=[]), list[str](), list[str]()
        if i in answers:
            cell.source, *after = answers[i]
        elif cell.is_test:
            before = work.edits_to_test(i)
        elif cell.is_code:
            after = slot.changed  # they may have added an import or a helper to one of our cells
        cells += [*map(students_cell, before), cell, *map(students_cell, after), *slot.after]

    for name in (cell.exercise for cell in master if cell.exercise):
        work.look_for_rivals(name, cells)
    for number, cell in enumerate(cells):
        cell.id = cell.id or f"cell-{number}"
        if cell.type is CellType.MARKDOWN:
            pasted = {n: data for n, data in submitted.pasted.items() if f":{n}" in cell.source}
            cell.attachments = cell.attachments | pasted
    stubs = {i: slots[i].given for i in answers}
    blank = [
        stub for i, stub in stubs.items() if answers[i][0].strip() in ("", stub.source.strip())
    ]
    notes = list(dict.fromkeys(work.notes))
    return Rebuilt(cells, notes, len(answers) - len(blank), any(stub.is_graded for stub in blank))


@dataclass
class _Work:
    slots: list[Slot]
    notes: list[Note]

    def answer(self, i: int) -> list[str]:
        """The text for the answer cell in slot `i`, then any other versions of it."""
        slot = self.slots[i]
        stub, name, texts = slot.given, slot.given.grade_id, slot.changed
        if any(cell.type is not stub.type for cell in slot.copies):
            self.notes.append(repair("the answer cell {} was turned back to its own type", name))
        if len(slot.copies) > 1:
            self.notes.append(repair("the answer cell {} was there more than once", name))
        if not texts and (texts := self._elsewhere(i)):
            self.notes.append(repair("the answer to {} was taken from another cell", name))
        if texts:
            return list(map(_unfenced, texts)) if stub.is_code else ["\n\n".join(texts)]
        if not slot.copies and slot.was_given:
            note = repair("the answer cell {} was missing", name)
            self.notes.append(note._replace(weight=Weight.DOUBT) if stub.is_graded else note)
        return [stub.source]

    def _elsewhere(self, i: int) -> list[str]:
        slot = self.slots[i]
        if slot.given.type is CellType.MARKDOWN:
            return self._prose_near(i)
        if names := _asked_for(slot.given):
            return self._last_definition(names)
        if not slot.copies:  # an answer with no name is what they wrote where it should have been
            return self.slots[i - 1].take_after(CellType.CODE)
        return slot.take_after(CellType.CODE) if slot.given.is_graded else []

    def _last_definition(self, names: frozenset[str]) -> list[str]:
        """Their last cell that defines one of these. Code is preferred to code typed as prose."""
        theirs: list[Cell] = []
        for slot in self.slots:
            theirs += [*map(students_cell, slot.changed if slot.given.is_code else []), *slot.after]
        written = [
            cell
            for cell in theirs
            if any(code.versions(cell.source, name) - self._stubs(name) for name in names)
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

    def edits_to_test(self, i: int) -> list[str]:
        slot, above = self.slots[i], self.slots[i - 1]
        # A released test lacks its hidden part, so the student's lines need only be among ours.
        ours = set(slot.given.source.splitlines())
        edits = [source for source in slot.changed if not ours >= set(source.splitlines())]
        is_loose = any(ours >= set(cell.source.splitlines()) for cell in above.after)  # lost its id
        is_once = len(slot.copies) == 1 and not slot.copies[0].source.strip()
        is_once |= [cell.is_code for cell in slot.copies if cell.source.strip()] == [True]
        if edits or (slot.was_given and not (is_once or is_loose)):
            self.notes.append(repair("the test cell {} was put back", slot.given.grade_id))
        return edits

    def look_for_rivals(self, name: str, cells: list[Cell]) -> None:
        sources = [cell.source for cell in cells if cell.defines(name)]
        versions = {code.last_answer(source, name) for source in sources if len(sources) > 1}
        if len(versions := versions - {None, *self._stubs(name)}) > 1:
            self.notes.append(doubt("{} has {} different answers", name, len(versions)))

    def _stubs(self, name: str) -> set[str]:
        sources = (slot.given.source for slot in self.slots if name in _asked_for(slot.given))
        return {version for source in sources for version in code.versions(source, name)}


def _unfenced(source: str) -> str:
    """Code that was typed in a Markdown cell, without the backticks round it."""
    return re.sub(r"\A\s*```\w*\n(.*)\n```\s*\Z", r"\1", source, flags=re.DOTALL)
