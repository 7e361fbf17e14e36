"""Rebuild a student's notebook on the instructor's, and say what had to be repaired."""

import copy
from dataclasses import dataclass, field
from typing import Any

from padgrade.exercises import EXERCISES
from padgrade.runner.notebook import Cell, Unreadable, defines, exercise_name, is_test, nbgrader


@dataclass
class Rebuilt:
    cells: list[Cell] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # for a person to look at


def rebuild(master: list[Cell], submitted: list[Cell]) -> Rebuilt:
    """The instructor's cells, with the student's answers in them and their own cells between."""
    copies, own = _sort_cells(master, submitted)
    names = [name for cell in master if (name := exercise_name(cell))]
    recognised = any(nbgrader(master[i], "grade_id") for i in copies if copies[i])
    if not recognised and not any(defines(cell, name) for cell in submitted for name in names):
        raise Unreadable("it holds none of this assignment's questions; is it another lesson?")

    rebuilt = Rebuilt(cells=[*own[-1]])
    for i, original in enumerate(master):
        cell, grade_id = copy.deepcopy(original), nbgrader(original, "grade_id")
        changed, before, after = _changed(original, copies[i]), [], []
        if nbgrader(original, "solution"):
            if not changed:
                changed = [_answer_elsewhere(i, master, copies, own, rebuilt)]
            cell["source"], *after = changed
            if after and cell["cell_type"] == "markdown":
                rebuilt.doubts.append(f"{grade_id} has {len(changed)} different answers")
        elif is_test(original):
            # A released test lacks its hidden part, so the student's lines need only be among ours.
            ours = set(original["source"].splitlines())
            before = [source for source in changed if not ours.issuperset(source.splitlines())]
            if before or not copies[i]:
                rebuilt.repairs.append(f"the test cell {grade_id} was put back")
        elif original["cell_type"] == "code":
            after = changed  # they may have added an import or a helper to one of our cells
        kind = cell["cell_type"]
        rebuilt.cells += [*(_own(kind, s) for s in before), cell, *(_own(kind, s) for s in after)]
        rebuilt.cells += own[i]

    for name in names:
        if (count := len({c["source"] for c in rebuilt.cells if defines(c, name)})) > 1:
            rebuilt.doubts.append(f"{name} has {count} different answers; see which is meant")
    for number, cell in enumerate(rebuilt.cells):
        cell.setdefault("id", f"student-{number}")
    return rebuilt


def _changed(original: Cell, copies: list[Cell]) -> list[str]:
    """The different texts that the student's copies of a cell have, other than the original."""
    return list(dict.fromkeys(c["source"] for c in copies if c["source"] != original["source"]))


def _answer_elsewhere(
    i: int,
    master: list[Cell],
    copies: dict[int, list[Cell]],
    own: dict[int, list[Cell]],
    rebuilt: Rebuilt,
) -> str:
    """What to put in answer cell `i`, which the student deleted or left untouched."""
    stub, grade_id = master[i], nbgrader(master[i], "grade_id")
    if not copies[i]:
        notes = rebuilt.doubts if nbgrader(stub, "grade") else rebuilt.repairs
        notes.append(f"the answer cell {grade_id} was missing")
        return ""
    near = [j for j in (i - 1, i, i + 1) if 0 <= j < len(master)]
    if stub["cell_type"] == "markdown":
        texts = [c["source"] for j in near for c in own[j] if c["cell_type"] == "markdown"]
        for j in near:
            if master[j]["cell_type"] == "markdown" and not nbgrader(master[j], "solution"):
                texts += _changed(master[j], copies[j])
        if texts:
            rebuilt.repairs.append(f"{grade_id} was taken from the cells beside its own")
            return "\n\n".join(texts)
    theirs = [c for cells in (*own.values(), *copies.values()) for c in cells if c not in copies[i]]
    for name in EXERCISES:
        if defines(stub, name) and any(defines(cell, name) for cell in theirs):
            rebuilt.repairs.append(f"{name} was answered in another cell")
            return ""  # or the stub would replace that answer
    return str(stub["source"])


def _sort_cells(
    master: list[Cell], submitted: list[Cell]
) -> tuple[dict[int, list[Cell]], dict[int, list[Cell]]]:
    """By position in `master`: the student's copies of each cell, and their own cells after it."""

    def keys(cell: Cell) -> list[tuple[str, Any]]:
        grade_id = nbgrader(cell, "grade_id")
        return [("grade", grade_id), ("id", cell.get("id")), ("source", cell["source"].strip())]

    places = {key: i for i, cell in enumerate(master) for key in keys(cell) if key[1]}
    copies: dict[int, list[Cell]] = {i: [] for i in range(len(master))}
    own: dict[int, list[Cell]] = {i: [] for i in range(-1, len(master))}
    last = -1
    for cell in submitted:
        place = next((places[key] for key in keys(cell) if key in places), None)
        if place is not None:
            copies[last := place].append(cell)
        elif cell["source"].strip():
            own[last].append(_own(cell["cell_type"], cell["source"]))
    return copies, own


def _own(cell_type: str, source: str) -> Cell:
    cell: Cell = {"cell_type": cell_type, "source": source, "metadata": {"tags": ["student"]}}
    return cell | {"outputs": [], "execution_count": None} if cell_type == "code" else cell
