"""Sort a student's cells by their place in the instructor's notebook."""

from dataclasses import dataclass, field

from padgrade.formats import code
from padgrade.formats.cells import Cell, CellType, Role, fingerprint
from padgrade.formats.notes import Code, Note, note
from padgrade.submission.edits import is_copy_of
from padgrade.submission.reading import Submitted

MAX_AHEAD = 3  # tests that a cell with no id is compared with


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
        return self.given.is_code and self.given.role in (Role.PLAIN, Role.READ_ONLY)

    @property
    def is_old(self) -> bool:
        """Whether the instructor has changed it since this student got it."""
        return self.released_as not in (None, *map(fingerprint, self.given.wordings))

    @property
    def changed(self) -> list[str]:
        """The different texts of their copies, but for what they were given."""
        given = (*map(fingerprint, self.given.wordings), self.released_as)
        sources = dict.fromkeys(cell.source for cell in self.copies)
        return [source for source in sources if source.strip() and fingerprint(source) not in given]

    def take_after(self, cell_type: CellType) -> list[str]:
        """Remove their own cells of this type, which turn out to be an answer."""
        taken = [cell.source for cell in self.after if cell.type is cell_type]
        self.after = [cell for cell in self.after if cell.type is not cell_type]
        return taken


def students_cell(source: str, cell_type: CellType = CellType.CODE) -> Cell:
    return Cell(cell_type, source, role=Role.STUDENTS)


def place(master: list[Cell], submitted: Submitted) -> tuple[list[Slot], list[Note]]:
    """A slot for each of the instructor's cells, after an empty one for the top of the notebook."""
    released = submitted.released
    slots = [Slot(Cell(CellType.RAW, ""))]
    for cell in master:
        was_given = not released or cell.release_key in released
        slots.append(Slot(cell, released.get(cell.release_key), was_given))
    places: dict[tuple[str, str], list[int]] = {}
    for i, slot in enumerate(slots):
        for sign in _signs(slot.given):
            places.setdefault(sign, []).append(i)

    signs = (sign for cell in submitted.cells for sign in _signs(cell) if sign[0] != "text")
    by_id = {i for sign in signs for i in places.get(sign, [])}
    lost_tests = [i for i, slot in enumerate(slots) if slot.given.assertions and i not in by_id]

    notes, visited, here, last_code = [], [], 0, None
    for original in (cell for cell in submitted.cells if _signs(cell)):
        sign = next((sign for sign in _signs(original) if sign in places), ("", ""))
        alike = places.get(sign, [])
        if not alike and original.is_code:
            waiting = [i for i in lost_tests if i > here][:MAX_AHEAD]
            alike = [i for i in waiting if is_copy_of(slots[i].given, original.source)]
        found = next((i for i in alike if i > here), alike[-1] if alike else None)
        is_again = found is not None and (
            bool(slots[found].copies) or (sign[0] == "text" and found in by_id)
        )
        if found is not None and is_again and slots[found].is_given_code:
            found = None  # they ran our code a second time, here
        cell = students_cell(original.source, original.type)
        if last_code and found in (None, here) and _is_rest_of(last_code, cell):
            last_code.source += f"\n{cell.source}"
            notes.append(note(Code.CELL_REJOINED))
            continue
        if found is not None:
            slots[found].copies.append(cell)
            here = here if is_again else found
            visited.append(here)
        elif cell.source.strip() and not _is_withdrawn(original, submitted):
            slots[here].after.append(cell)
        last_code = cell if cell.is_code else last_code

    has_state = any(cell.assertions for cell in master)  # for an instructor's test, order matters
    seen = ((i, slots[i].given) for i in dict.fromkeys(visited))
    order = [i for i, given in seen if given.grade_id or (has_state and given.is_code)]
    if order != sorted(order):
        notes.append(note(Code.CELLS_REORDERED))
    return slots, notes


def _is_withdrawn(cell: Cell, submitted: Submitted) -> bool:
    """Whether it is prose of the instructor's, which they have since taken out. It is no answer."""
    return not cell.is_code and submitted.released.get(cell.release_key) == fingerprint(cell.source)


def _signs(cell: Cell) -> list[tuple[str, str]]:
    """What a cell may be recognised by, surest first."""
    signs = [
        ("grade", cell.grade_id),
        ("id", cell.id),
        *(("text", t.strip()) for t in cell.wordings),
    ]
    return [(kind, sign) for kind, sign in signs if sign]


def _is_rest_of(first: Cell, second: Cell) -> bool:
    is_code = second.is_code and bool(second.source.strip())
    return is_code and code.continues(first.source, second.source)
