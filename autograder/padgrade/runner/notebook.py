"""Read a notebook's cells, and tell what part each plays."""

import ast
import functools
import json
import re
from typing import Any

from padgrade.exercises import EXERCISES

MOST_BYTES = 50 * 2**20
MOST_CELLS = 2_000

Cell = dict[str, Any]  # as in the .ipynb format, with `source` as one string


class Unreadable(Exception):
    """The file is not a notebook for this assignment. The message says why."""


def nbgrader(cell: Cell, key: str) -> Any:
    return cell["metadata"].get("nbgrader", {}).get(key)


def is_test(cell: Cell) -> bool:
    return bool(nbgrader(cell, "grade") and not nbgrader(cell, "solution"))


def exercise_name(cell: Cell) -> str | None:
    """The exercise that one of the instructor's test cells checks, if it is one of ours."""
    return split_test(cell["source"])[0] if is_test(cell) else None


@functools.cache
def split_test(source: str) -> tuple[str | None, str]:
    """The exercise in a test's one `check` call, and the rest of the test."""
    try:
        statements = [ast.unparse(statement) for statement in ast.parse(source).body]
    except SyntaxError:  # it may have magics
        return None, source
    calls = {line: re.fullmatch(r"check\('?(\w+)'?\)", line) for line in statements}
    checks = {line: call[1] for line, call in calls.items() if call and call[1] in EXERCISES}
    if len(checks) != 1:
        return None, source
    return next(iter(checks.values())), "\n".join(s for s in statements if s not in checks)


def answers(cells: list[Cell]) -> dict[str, list[Cell]]:
    """By grade id, for each graded cell: the student's cells that it gives marks for."""
    found, since_last = {}, []
    for cell in cells:
        if nbgrader(cell, "solution") or nbgrader(cell, "task"):
            since_last.append(cell)
        if nbgrader(cell, "grade") or nbgrader(cell, "task"):
            name = exercise_name(cell)
            elsewhere = [c for c in cells if name and defines(c, name) and c not in since_last]
            found[nbgrader(cell, "grade_id")], since_last = since_last + elsewhere, []
    return found


def text_of(cells: list[Cell]) -> str:
    return "\n\n".join(cell["source"] for cell in cells).strip()


def defines(cell: Cell, name: str) -> bool:
    pattern = rf"^(def +{re.escape(name)}\b|{re.escape(name)} *=)"
    return cell["cell_type"] == "code" and bool(re.search(pattern, cell["source"], re.MULTILINE))


def writable(value: object) -> str:
    """Text that any file can hold. Students' files and file names may hold half a character."""
    return str(value).encode(errors="replace").decode()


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
        "source": writable(source),
        "id": str(cell.get("id")),
        "metadata": {"nbgrader": {"grade_id": grade_id}},
    }
