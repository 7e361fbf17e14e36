"""The notebooks in `autograded/`, which formgrader shows."""

import json
import re
from pathlib import Path

from markupsafe import escape

from padgrade.course.assignments import Assignment
from padgrade.course.files import write_whole
from padgrade.course.pages.prose import typeset
from padgrade.course.results import Record
from padgrade.runner.notebook import Cell, as_file, has_tag, nbgrader
from padlib.language import speaking


def path(assignment: Assignment, student: str, notebook: str) -> Path:
    return assignment.path("autograded", student) / f"{notebook}.ipynb"


def write(target: Path, record: Record) -> None:
    if not record.result.cells:
        target.unlink(missing_ok=True)  # of an earlier attempt
        return
    with speaking(record.result.language):
        cells = [_shown(cell, record) for cell in record.result.cells]
    write_whole(target, as_file(cells))


def read(source: Path) -> list[Cell]:
    """Nothing, if it has been damaged."""
    try:
        cells = json.loads(source.read_bytes())["cells"]
        return [cell | {"source": "".join(cell["source"])} for cell in cells]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _shown(cell: Cell, record: Record) -> Cell:
    cell, grade_id = dict(cell), nbgrader(cell, "grade_id")
    if cell["cell_type"] == "markdown" and (nbgrader(cell, "solution") or has_tag(cell, "student")):
        # formgrader would run a <script>. With a space it is text, and mathematics is the same.
        cell["source"] = re.sub(r"<(?=[A-Za-z/!?])", "< ", cell["source"])
        # And a link to anything else, such as javascript:, is no longer a link.
        cell["source"] = re.sub(r"\](\(|:)(?!\s*(https?|attachment):)", r"] \1", cell["source"])
    if (points := record.points.get(grade_id)) is not None:
        roles = cell["metadata"]["nbgrader"] | {"points": points}
        cell["metadata"] = cell["metadata"] | {"nbgrader": roles}
    if points is not None and (verdict := record.result.verdicts.get(grade_id)):
        page = f"<p><b>{escape(verdict.title)}</b></p>{verdict.html(typeset)}"
        told = {"text/html": page, "text/plain": verdict.text()}
        score = {"text/plain": str(record.auto_score(grade_id, points))}  # as nbgrader reads it
        cell["outputs"] = [
            {"output_type": "display_data", "data": told, "metadata": {}},
            {
                "output_type": "execute_result",
                "data": score,
                "metadata": {},
                "execution_count": None,
            },
        ]
    return cell
