"""Rebuild a student's notebook on the instructor's, and say what had to be repaired."""

import itertools
import re
from collections.abc import Container
from dataclasses import dataclass, replace

from padgrade import code
from padgrade.formats.cells import Cell, CellType, Role
from padgrade.formats.notes import Code, Note, note
from padgrade.submission import versions
from padgrade.submission.matching import Slot, match_cells, students_cell, under_question
from padgrade.submission.reading import CONFLICT, ParsedNotebook


@dataclass
class RebuiltNotebook:
    """The instructor's notebook with a student's work in it."""

    cells: list[Cell]
    notes: list[Note]
    answered: int  # how many answer cells are no longer as they were given
    blank_for_marker: bool  # whether one that a person marks still is
    not_received: list[str]  # the graded cells that need an answer which they were never asked for

    @property
    def text(self) -> str:
        """All its text, for telling whether two files hold the same work."""
        return "\n\n".join(dict.fromkeys(cell.source for cell in self.cells)).strip()


def similarity(master: list[Cell], submitted: ParsedNotebook) -> int:
    """Count the signs that the student's notebook began as this one. 0 means that it did not."""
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


def rebuild(master: list[Cell], submitted: ParsedNotebook) -> RebuiltNotebook:
    """Return the instructor's cells, with the student's answers and own cells among them."""
    slots, notes = match_cells(master, submitted)
    builder = _Rebuilder(slots, notes, versions.newer_questions(slots, submitted))
    # Every answer is found first, because finding one may move a cell.
    written = {i: builder.answer(i) for i, slot in enumerate(slots) if slot.given.is_answer}
    cells = list(slots[0].after)
    for i, slot in enumerate(slots[1:], start=1):
        cell = replace(slot.given, translations=[])
        if i in written:
            cell.source, *others = written[i]
            cells += [cell, *map(students_cell, others)]
        elif cell.is_test:
            cells += [*builder.edits_to_test(i), cell]
        elif cell.role is Role.TASK:
            cells += [cell, *(students_cell(text, CellType.MARKDOWN) for text in slot.typed_in)]
        else:
            cells += builder.given_code(slot, cell) if slot.is_given_code else [cell]
        cells += slot.after

    builder.notes += versions.release_notes(slots)
    for name in (cell.exercise for cell in master if cell.exercise):
        builder.flag_several_answers(name, cells)
    for number, cell in enumerate(cells):
        cell.id = cell.id or f"cell-{number}"
        if cell.type is CellType.MARKDOWN:
            pasted = {n: data for n, data in submitted.pasted.items() if f":{n}" in cell.source}
            cell.attachments = cell.attachments | pasted
    blank = [i for i in written if written[i][0].strip() in ("", slots[i].given.source.strip())]
    filled = [slots[i].given for i in written if i not in blank]
    for_marker = {cell.grade_id for cell in filled if cell.is_graded}
    missing = (builder.newer - for_marker) | set(versions.renamed_questions(slots, submitted))
    return RebuiltNotebook(
        cells,
        list(dict.fromkeys(builder.notes)),
        answered=len(filled),
        blank_for_marker=any(slots[i].given.is_graded for i in blank),
        not_received=versions.cells_needing(missing, slots, submitted),
    )


@dataclass
class _Rebuilder:
    """Decides what goes in each slot, and notes each repair."""

    slots: list[Slot]
    notes: list[Note]
    newer: set[str]  # grade ids; what the student wrote near these is about something else

    def answer(self, i: int) -> list[str]:
        """Return the text for the answer cell in slot `i`, then any other versions of it."""
        slot = self.slots[i]
        stub, name, texts = slot.given, slot.given.grade_id, slot.changed
        if any(cell.type is not stub.type for cell in slot.copies):
            self.notes.append(note(Code.ANSWER_RETYPED, name))
        if len(slot.copies) > 1:
            self.notes.append(note(Code.ANSWER_REPEATED, name))
        if not texts and (texts := self._answer_elsewhere(i)):
            self.notes.append(note(Code.ANSWER_MOVED, name))
        if any(map(CONFLICT.search, texts)):
            self.notes.append(note(Code.ANSWER_CONFLICT, name))
        if texts:
            return list(map(_unfenced, texts)) if stub.is_code else ["\n\n".join(texts)]
        if not slot.copies and slot.was_given:
            missing = Code.MANUAL_ANSWER_MISSING if stub.is_graded else Code.ANSWER_MISSING
            self.notes.append(note(missing, name))
        return [stub.source]

    def _answer_elsewhere(self, i: int) -> list[str]:
        """Look in their other cells for the answer that slot `i` lacks."""
        slot = self.slots[i]
        if slot.given.type is CellType.MARKDOWN:
            return self._prose_near(i) if slot.was_given or slot.copies else []
        asked, is_newer = slot.given.asks_for, slot.given.grade_id in self.newer
        may_be_near = not is_newer and (slot.given.is_graded or not slot.copies)
        near = under_question(self.slots, i) if may_be_near else []
        theirs = [source for each in near for source in each.code]
        is_elsewhere = asked and not any(asked & code.defined(source) for source in theirs)
        if is_elsewhere and ((found := self._last_definition(asked)) or not slot.given.is_graded):
            return found
        if theirs:
            return [source for each in near for source in each.take_after(CellType.CODE)]
        prose = [text for each in near for text in each.prose]
        if slot.given.is_graded:  # a marker can read it, whatever it is
            return [_as_code(text) or re.sub(r"(?m)^", "# ", text) for text in prose]
        return list(filter(None, map(_as_code, prose)))

    def _last_definition(self, asked: frozenset[str]) -> list[str]:
        """Return their last cell that defines one of these, preferring code cells to prose."""
        in_prose, in_code = list[str](), list[str]()
        for slot in self.slots:
            changed = slot.changed if slot.given.is_code else []
            if slot.given.assertions:
                changed = ["\n".join(_added_blocks(slot.given, text, asked)) for text in changed]
            in_code += changed + slot.code
            in_prose += map(_as_code, slot.prose)
        return [
            source
            for source in in_prose + in_code
            if any(code.versions(source, name) - self._stubs(name) for name in asked)
        ][-1:]

    def _prose_near(self, i: int) -> list[str]:
        """Take their prose from the question down to the next one, or else their code."""
        slots, near = self.slots, under_question(self.slots, i)
        below = list(itertools.takewhile(lambda slot: not slot.given.grade_id, slots[i + 1 :]))
        texts = [text for slot in near + below[:1] for text in slot.prose]
        texts += [cell.source for slot in below[1:] for cell in slot.after if not cell.is_code]
        for slot in near + below:
            slot.take_after(CellType.MARKDOWN)
        # A script has each paragraph of ours as a cell.
        prose = (slot.given for slot in slots if slot.given.type is CellType.MARKDOWN)
        wordings = [wording.strip() for cell in prose for wording in cell.wordings]
        ours = {paragraph.strip() for wording in wordings for paragraph in wording.split("\n\n")}
        for wording in wordings:
            texts = [text.replace(wording, "").strip() for text in texts]
        texts = [text for text in texts if text and text not in ours]
        if texts or slots[i].given.grade_id in self.newer:
            return texts
        beside = [slots[i]] if slots[i].copies else near
        return [text for slot in beside for text in slot.code]

    def edits_to_test(self, i: int) -> list[Cell]:
        """Return what is worth keeping of their edits to the test in slot `i`."""
        slot, above = self.slots[i], self.slots[i - 1]
        # A released test lacks its hidden part, so the student's lines need only be among ours.
        ours = set(slot.given.source.splitlines())
        edited = [source for source in slot.changed if not ours >= set(source.splitlines())]
        has_lost_id = any(ours >= set(cell.source.splitlines()) for cell in above.after)
        kept = [cell for cell in slot.copies if cell.source.strip()]
        is_there_once = len(kept or slot.copies) == 1 and all(cell.is_code for cell in kept)
        if edited or (slot.was_given and not (is_there_once or has_lost_id)):
            self.notes.append(note(Code.TEST_RESTORED, slot.given.grade_id))
        if slot.given.assertions:
            return self._spare_cells(slot.given, edited)
        return [replace(students_cell(source), is_spare=True) for source in edited]

    def given_code(self, slot: Slot, ours: Cell) -> list[Cell]:
        """Put a read-only cell back, and keep their changes to any other, as nbgrader does."""
        if ours.role is Role.READ_ONLY:
            return [ours, *self._spare_cells(ours, slot.changed)]
        ours.is_spare = bool(slot.changed) or (slot.was_given and not slot.copies)
        return [ours, *map(students_cell, slot.changed)]

    def _spare_cells(self, given: Cell, copies: list[str]) -> list[Cell]:
        """Return cells with what they added to one of ours, unless it replaces a name in use."""
        if not copies:
            return []
        ours = [slot.given.source for slot in self.slots if slot.given.is_code]
        answered = [text for slot in self.slots if slot.given.is_answer for text in slot.changed]
        taken = {name for source in ours + answered for name in code.names_bound(source)}
        cells = []
        for source in copies:
            added = _added_blocks(given, source)
            kept = (b for b in added if code.is_import(b) or not code.names_bound(b) & taken)
            if text := "\n".join(kept).strip():
                cells.append(replace(students_cell(text), is_spare=True))
        return cells

    def flag_several_answers(self, name: str, cells: list[Cell]) -> None:
        """Flag an exercise that different cells answer differently."""
        sources = [cell.source for cell in cells if cell.defines(name)]
        found = {code.last_answer(source, name) for source in sources if len(sources) > 1}
        if len(found := found - {None, *self._stubs(name)}) > 1:
            self.notes.append(note(Code.SEVERAL_ANSWERS, name, len(found)))

    def _stubs(self, name: str) -> set[str]:
        sources = (slot.given.source for slot in self.slots if name in slot.given.asks_for)
        return {version for source in sources for version in code.versions(source, name)}


def _unfenced(source: str) -> str:
    """Remove the backticks round code that was typed in a Markdown cell."""
    return re.sub(r"\A\s*```\w*\n(.*)\n```\s*\Z", r"\1", source, flags=re.DOTALL)


def _as_code(prose: str) -> str:
    r"""Return the code that they typed as prose, or "" if it is not code.

    >>> _as_code("Mine:\n```python\nx = 1\n```"), _as_code("x = 1"), _as_code("No idea")
    ('x = 1', 'x = 1', '')
    """
    source = "\n".join(re.findall(r"(?ms)^```\w*\n(.*?)\n```", prose)) or prose
    return source if code.parse(source) else ""


def _added_blocks(given: Cell, source: str, asked_for: Container[str] = ()) -> list[str]:
    """Return the statements that only their copy of our cell has.

    A copy of a test must never run, so only its definitions, imports and answers are taken.
    """
    ours = set(map(code.canonical, code.blocks(given.source)))
    new = [block for block in code.blocks(source) if code.canonical(block) not in ours]
    if not given.is_test:
        return new
    return [b for b in new if code.is_definition(b) or any(n in asked_for for n in code.defined(b))]
