"""Match a student's cells to the instructor's, however they were moved, copied or edited."""

import difflib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from padgrade import code
from padgrade.formats.cells import Cell, CellType, Role, fingerprint
from padgrade.formats.notes import Code, Note, note
from padgrade.submission.reading import ParsedNotebook

MAX_AHEAD = 3  # tests, or cells of prose, that a cell with no id is compared with
MIN_SIMILARITY = 0.8  # of the characters in two lines that are versions of one another
MAX_COMPARED = 200  # lines of a cell, and characters of a line

_Label = tuple[str, str]  # a way to recognise a cell: "grade", "id" or "text", and the value


@dataclass
class Slot:
    """One of the instructor's cells, and what the student made of it."""

    given: Cell
    released_as: int | None = None  # the fingerprint of its text when this student got it
    was_given: bool = True  # False if the instructor added it after that
    copies: list[Cell] = field(default_factory=list)
    after: list[Cell] = field(default_factory=list)  # their own cells, up to the next slot

    @property
    def is_given_code(self) -> bool:
        """Whether it is code that is neither an answer nor a test."""
        return self.given.is_code and self.given.role in (Role.PLAIN, Role.READ_ONLY)

    @property
    def is_prose(self) -> bool:
        """Whether it is Markdown that is not an answer."""
        return self.given.type is CellType.MARKDOWN and not self.given.is_answer

    @property
    def is_old(self) -> bool:
        """Whether the instructor has changed it since this student got it."""
        return self.released_as not in (None, *map(fingerprint, self.given.wordings))

    @property
    def changed(self) -> list[str]:
        """The different texts of their copies, leaving out what they were given."""
        given = (*map(fingerprint, self.given.wordings), self.released_as)
        sources = dict.fromkeys(cell.source for cell in self.copies)
        return [source for source in sources if source.strip() and fingerprint(source) not in given]

    @property
    def typed_in(self) -> list[str]:
        """What they typed into our prose. Without the release's record, it has to be longer."""
        if not self.is_prose:
            return []
        least = len(self.given.source) if self.released_as is None else 0
        ours = self.given.source.strip()
        return [text.replace(ours, "").strip() for text in self.changed if len(text) > least]

    @property
    def prose(self) -> list[str]:
        """What they typed into our prose, and then their own prose below it."""
        return [*self.typed_in, *(cell.source for cell in self.after if not cell.is_code)]

    @property
    def code(self) -> list[str]:
        """Their own code below it."""
        return [cell.source for cell in self.after if cell.is_code]

    def take_after(self, cell_type: CellType) -> list[str]:
        """Remove and return their own cells of this type, which turn out to be an answer."""
        taken = [cell.source for cell in self.after if cell.type is cell_type]
        self.after = [cell for cell in self.after if cell.type is not cell_type]
        return taken


def students_cell(source: str, cell_type: CellType = CellType.CODE) -> Cell:
    """Make a cell that is the student's own."""
    return Cell(cell_type, source, role=Role.STUDENTS)


def question_above(slots: list[Slot], i: int) -> range:
    """Return the indices of the slots between an answer and the last answer or graded cell."""
    ends = (j for j in range(i) if slots[j].given.is_answer or slots[j].given.is_graded)
    return range(max(ends, default=0) + 1, i)


def under_question(slots: list[Slot], i: int) -> list[Slot]:
    """Return the slots from a question's text to its answer cell, where an answer may be typed."""
    seen = [j for j in reversed(question_above(slots, i)) if slots[j].copies]
    starts = [j for j in seen if slots[j].given.type is CellType.MARKDOWN]
    starts = starts or [max((j for j in range(i) if slots[j].copies), default=0)]
    # If the answer cell is gone, it may be under any part of the question.
    used = (j for j in starts if any(slot.after or slot.typed_in for slot in slots[j:i]))
    return slots[starts[0] if slots[i].copies else next(used, starts[0]) : i + 1]


def match_cells(master: list[Cell], submitted: ParsedNotebook) -> tuple[list[Slot], list[Note]]:
    """Return a slot for each of the instructor's cells, and notes of what had to be repaired.

    The first slot is an empty one, for the student's own cells at the top of the notebook.
    """
    slots = [Slot(Cell(CellType.RAW, "")), *(_slot(cell, submitted.released) for cell in master)]
    finder = _SlotFinder(slots, submitted.cells)
    notes, visited, current, last_code = [], [], 0, None
    for original in filter(_labels, submitted.cells):
        index, is_repeat = finder.find(original, current)
        cell = students_cell(original.source, original.type)
        may_continue = index in (None, current) and cell.is_code and cell.source.strip()
        if last_code and may_continue and code.continues(last_code.source, cell.source):
            last_code.source += f"\n{cell.source}"
            notes.append(note(Code.CELL_REJOINED))
            continue
        if index is not None:
            slots[index].copies.append(cell)
            current = current if is_repeat else index
            visited.append(current)
        elif cell.source.strip() and not _is_withdrawn(original, submitted):
            slots[current].after.append(cell)
        last_code = cell if cell.is_code else last_code

    if _is_reordered(master, slots, visited):
        notes.append(note(Code.CELLS_REORDERED))
    return slots, notes


def _slot(cell: Cell, released: dict[str, Any]) -> Slot:
    """Make a cell's slot, from the record of the release that the student got."""
    if not released or (not cell.grade_id and "" in released):  # its cells had no ids
        return Slot(cell)
    if cell.release_key in released:
        return Slot(cell, released[cell.release_key])
    has_new_id = not cell.grade_id and fingerprint(cell.source) in released.values()
    return Slot(cell, was_given=has_new_id)


class _SlotFinder:
    """Recognises a student's cell by its grade id, its cell id, its text, or as an edited copy."""

    def __init__(self, slots: list[Slot], theirs: list[Cell]) -> None:
        self.slots = slots
        self.by_label: dict[_Label, list[int]] = {}
        for index, slot in enumerate(slots):
            for label in _labels(slot.given):
                self.by_label.setdefault(label, []).append(index)
        labels = {label for cell in theirs for label in _labels(cell)} & self.by_label.keys()
        seen = {index for label in labels for index in self.by_label[label]}
        self.claimed = {i for label in labels if label[0] != "text" for i in self.by_label[label]}
        self.uses = Counter(cell.grade_id for cell in theirs if cell.grade_id)
        self.lost = [  # the tests and prose of which they may have an edited copy, with no id
            index
            for index, slot in enumerate(slots)
            if (slot.given.assertions and index not in self.claimed)
            or (slot.is_prose and slot.was_given and index not in seen)
        ]

    def find(self, cell: Cell, current: int) -> tuple[int | None, bool]:
        """Return the index of the cell's slot, or None, and whether that slot has another copy."""
        label = next((each for each in _labels(cell) if each in self.by_label), ("", ""))
        if not (matches := self.by_label.get(label)):
            ahead = [i for i in self.lost if i > current and self.slots[i].is_prose != cell.is_code]
            is_version = _is_copy_of if cell.is_code else _starts_as
            matches = [i for i in ahead[:MAX_AHEAD] if is_version(self.slots[i].given, cell.source)]
        if not matches:
            return None, False
        index = next((index for index in matches if index > current), matches[-1])
        if self.uses[cell.grade_id] > 1 and self._is_reused(cell, self.slots[index], current):
            return None, False
        is_repeat = bool(self.slots[index].copies) or (label[0] == "text" and index in self.claimed)
        if is_repeat and self.slots[index].is_given_code:
            return None, False  # they ran our code a second time, so it is now a cell of theirs
        return index, is_repeat

    def _is_reused(self, cell: Cell, own: Slot, current: int) -> bool:
        """Whether a copy of one answer cell stands in for that of the question just above it."""
        following = enumerate(self.slots[current + 1 :], start=current + 1)
        index, slot = next(((i, s) for i, s in following if s.given.is_answer), (0, own))
        is_vacant = slot is not own and slot.was_given and index not in self.claimed
        is_own_answer = any(map(cell.defines, own.given.asks_for - slot.given.asks_for))
        is_under_it = current in question_above(self.slots, index)
        return own.given.is_answer and is_vacant and is_under_it and not is_own_answer


def _labels(cell: Cell) -> list[_Label]:
    """List what a cell may be recognised by, surest first."""
    texts = (("text", text.strip()) for text in cell.wordings)
    return [label for label in [("grade", cell.grade_id), ("id", cell.id), *texts] if label[1]]


def _is_reordered(master: list[Cell], slots: list[Slot], visited: list[int]) -> bool:
    """Whether cells whose order matters were met out of order."""
    all_code_matters = any(cell.assertions for cell in master)  # such tests see what it left
    seen = ((index, slots[index].given) for index in dict.fromkeys(visited))
    order = [index for index, cell in seen if cell.grade_id or (all_code_matters and cell.is_code)]
    return order != sorted(order)


def _is_withdrawn(cell: Cell, submitted: ParsedNotebook) -> bool:
    """Whether it is prose that the instructor has since taken out, and so no answer."""
    return not cell.is_code and fingerprint(cell.source) in submitted.released.values()


def _starts_as(prose: Cell, source: str) -> bool:
    """Whether a cell that has lost its id is this prose, perhaps with an answer typed into it."""
    first = prose.source.strip().partition("\n")[0].strip()
    return bool(first) and first in source.lstrip().partition("\n")[0]


def _is_copy_of(test: Cell, source: str) -> bool:
    """Whether a cell that has lost its id is this test, edited or from an older release.

    >>> test = Cell(CellType.CODE, "assert f(1) == 2\\nassert f(2) == 4")
    >>> _is_copy_of(test, "print(1)\\nassert f(1) == 3"), _is_copy_of(test, "assert x")
    (True, False)
    """
    ours, theirs = _lines(test.source), _lines(source)
    if not theirs or code.defined(source) - code.defined(test.source):  # it may hold an answer
        return False
    asserted = (line for line in theirs if "assert" in line)
    return set(theirs) <= set(ours) or any(
        difflib.get_close_matches(line, ours, 1, MIN_SIMILARITY) for line in asserted
    )


def _lines(source: str) -> list[str]:
    lines = (line.strip()[:MAX_COMPARED] for line in source.split("\n")[:MAX_COMPARED])
    return [line for line in lines if line and not line.startswith("#")]
