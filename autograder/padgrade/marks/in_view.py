"""The cells that a marker goes by, for one answer."""

import itertools

from padgrade.formats import names
from padgrade.formats.cells import Cell, Role, answers
from padgrade.formats.identity import ID_CELL


def related(marked: Cell, cells: list[Cell]) -> list[Cell]:
    """For a task, the student's cells under it. For code, those whose variables it uses."""
    place = cells.index(marked)
    if marked.role is Role.TASK:
        below = itertools.takewhile(lambda cell: not cell.is_graded, cells[place + 1 :])
        return [cell for cell in below if cell.is_students or cell.is_answer]
    used, needed = names.read(marked.source) if marked.is_code else set(), []
    for cell in reversed(cells[:place] if used else []):
        is_theirs = cell.is_code and (cell.is_students or cell.is_answer)
        if is_theirs and names.bound(cell.source) & used:
            needed.append(cell)
            used |= names.read(cell.source)
    return needed


def in_view(marked: Cell, cells: list[Cell]) -> list[Cell]:
    """The answer, with the student's own cells that it may run on into. They are in order."""
    place = cells.index(marked)
    before, after = cells[:place], cells[place + 1 :]
    beside = [c for side in (before[::-1], after) for c in itertools.takewhile(_is_theirs, side)]
    further = itertools.takewhile(lambda cell: not (cell.is_graded or cell.is_answer), after)
    notes = [cell for cell in further if cell.is_students and not cell.is_code]
    wanted = set(
        map(id, [*answers(cells)[marked.grade_id], *related(marked, cells), *beside, *notes])
    )
    return [cell for cell in cells if id(cell) in wanted and cell.role is not Role.TASK]


def all_their_work(cells: list[Cell]) -> list[Cell]:
    """A task may be about any of it. Prose above the first question is likely to be their name."""
    first = next(i for i, cell in enumerate(cells) if cell.is_answer or cell.is_graded)
    theirs = (cell for i, cell in enumerate(cells) if i >= first or cell.is_code)
    return [c for c in theirs if (c.is_students or c.is_answer) and c.grade_id != ID_CELL]


def _is_theirs(cell: Cell) -> bool:
    return cell.is_students
