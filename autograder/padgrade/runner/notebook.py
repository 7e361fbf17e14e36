"""Read what a student handed in, and rebuild it on the instructor's notebook."""

import copy
import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from padgrade.exercises import EXERCISES

MOST_BYTES = 50 * 2**20
MOST_CELLS = 2_000
CHECK = re.compile(r"""^check\(["'](\w+)["']\)[ \t]*(?:#.*)?$""", re.MULTILINE)

Cell = dict[str, Any]  # as in the .ipynb format, with `source` as one string


class Unreadable(Exception):
    """The file is not a notebook for this assignment. The message says why."""


@dataclass
class Rebuilt:
    cells: list[Cell] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # for a person to look at


def nbgrader(cell: Cell, key: str) -> Any:
    return cell["metadata"].get("nbgrader", {}).get(key)


def is_test(cell: Cell) -> bool:
    return bool(nbgrader(cell, "grade") and not nbgrader(cell, "solution"))


def exercise_name(cell: Cell) -> str | None:
    """The exercise that one of the instructor's test cells checks, if it is one of ours."""
    names = CHECK.findall(cell["source"]) if is_test(cell) else []
    return names[0] if len(names) == 1 and names[0] in EXERCISES else None


def defines(cell: Cell, name: str) -> bool:
    pattern = rf"^(def +{re.escape(name)}\b|{re.escape(name)} *=)"
    return cell["cell_type"] == "code" and bool(re.search(pattern, cell["source"], re.MULTILINE))


def read_cells(data: bytes) -> list[Cell]:
    """A notebook's cells, with nothing kept but their type, their text and their ids."""
    if len(data) > MOST_BYTES:
        raise Unreadable(f"the file is over {MOST_BYTES >> 20} MB; clear its outputs")
    if not data.strip():
        raise Unreadable("the file is empty")
    try:
        cells = json.loads(data)["cells"]  # this reads UTF-16 and byte order marks too
        if len(cells) > MOST_CELLS:
            raise Unreadable(f"the notebook has over {MOST_CELLS} cells")
        return [_bare(cell) for cell in cells]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        kinds = {b"%": "is a PDF", b"<": "is a web page", b"{": "is damaged or cut short"}
        kind = kinds.get(data.lstrip()[:1], "is not a notebook")
        raise Unreadable(f"the file {kind}; ask for the .ipynb as JupyterLab saved it") from None


def _bare(cell: Cell) -> Cell:
    source = "".join(cell.get("source") or "").replace("\r\n", "\n")
    try:
        grade_id = str(cell["metadata"]["nbgrader"]["grade_id"])
    except (KeyError, TypeError):
        grade_id = None
    return {
        "cell_type": "code" if cell["cell_type"] == "code" else "markdown",
        "source": source.encode(errors="replace").decode(),
        "id": str(cell.get("id")),
        "metadata": {"nbgrader": {"grade_id": grade_id}},
    }


def rebuild(master: list[Cell], submitted: list[Cell]) -> Rebuilt:
    """The instructor's cells, with the student's answers in them and their own cells between."""
    copies, own = _sort_cells(master, submitted)
    names = [name for cell in master if (name := exercise_name(cell))]
    recognised = any(nbgrader(master[i], "grade_id") for i in copies)
    if not recognised and not any(defines(cell, name) for cell in submitted for name in names):
        raise Unreadable("it holds none of this assignment's questions; is it another lesson?")

    rebuilt = Rebuilt(cells=own[-1])
    for i, original in enumerate(master):
        cell, grade_id = copy.deepcopy(original), nbgrader(original, "grade_id")
        versions = list(dict.fromkeys(c["source"] for c in copies.get(i, [])))
        changed = [source for source in versions if source != original["source"]]
        extra = []
        if nbgrader(original, "solution"):
            cell["source"], *extra = changed or versions or [""]
            if extra:
                rebuilt.doubts.append(f"{grade_id} has {len(changed)} different answers")
            elif not versions:
                notes = rebuilt.doubts if nbgrader(original, "grade") else rebuilt.repairs
                notes.append(f"the answer cell {grade_id} was missing")
        elif is_test(original):
            # A released test lacks its hidden part, so the student's lines need only be among ours.
            ours = set(original["source"].splitlines())
            if not versions or not all(ours.issuperset(v.splitlines()) for v in versions):
                rebuilt.repairs.append(f"the test cell {grade_id} was put back")
        elif original["cell_type"] == "code":
            extra = changed  # they may have added an import or a helper to one of our cells
        rebuilt.cells += [cell, *(_own(cell["cell_type"], source) for source in extra), *own[i]]

    for number, cell in enumerate(rebuilt.cells):
        cell.setdefault("id", f"student-{number}")
    return rebuilt


def _sort_cells(
    master: list[Cell], submitted: list[Cell]
) -> tuple[dict[int, list[Cell]], dict[int, list[Cell]]]:
    """By position in `master`: the student's copies of each cell, and their own cells after it."""

    def keys(cell: Cell) -> list[tuple[str, Any]]:
        grade_id = nbgrader(cell, "grade_id")
        return [("grade", grade_id), ("id", cell.get("id")), ("source", cell["source"].strip())]

    places = {key: i for i, cell in enumerate(master) for key in keys(cell) if key[1]}
    copies, own, last = defaultdict(list), defaultdict[int, list[Cell]](list), -1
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
