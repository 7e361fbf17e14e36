"""The notebooks in `autograded/`, which formgrader shows."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from markupsafe import escape

from padgrade.course.assignments import Assignment
from padgrade.formats.cells import Cell, CellType, as_file
from padgrade.formats.files import atomic_write
from padgrade.formats.identity import shows_the_rule
from padgrade.formats.prose import typeset
from padgrade.marks.results import StoredResult
from padlib.language import use_locale


def path(assignment: Assignment, student: str, notebook: str) -> Path:
    return assignment.path("autograded", student) / f"{notebook}.ipynb"


def write(target: Path, stored: StoredResult) -> None:
    if stored.result.cells:
        atomic_write(target, as_file(shown(stored)))
    else:
        target.unlink(missing_ok=True)  # of an earlier attempt


def remove_if_empty(assignment: Assignment, student: str) -> None:
    """Or formgrader would list work that has no marks as a zero."""
    folder = assignment.path("autograded", student)
    if folder.is_dir() and not any(folder.glob("*.ipynb")):
        shutil.rmtree(folder)


def shown(stored: StoredResult) -> list[Cell]:
    with use_locale(stored.result.language):
        return [_shown(replace(cell), stored) for cell in stored.result.cells]


def _shown(cell: Cell, stored: StoredResult) -> Cell:
    if cell.type is CellType.MARKDOWN and (cell.is_answer or cell.is_students):
        # formgrader would run a <script>. With a space it is text, and mathematics is the same.
        cell.source = re.sub(r"<(?=[A-Za-z/!?])", "< ", cell.source)
        # And a link to anything else, such as javascript:, is no longer a link.
        cell.source = re.sub(r"\](\(|:)(?!\s*(https?|attachment):)", r"] \1", cell.source)
    if (own := stored.result.own) and shows_the_rule(cell):
        cell.outputs = [own.card.as_output()]
    if (points := stored.points.get(cell.grade_id)) is None:
        return cell
    cell.metadata = cell.metadata | {"nbgrader": cell.metadata["nbgrader"] | {"points": points}}
    if verdict := stored.result.verdicts.get(cell.grade_id):
        page = f"<p><b>{escape(verdict.title)}</b></p>{verdict.html(typeset)}"
        causes = (str(note) for note in stored.result.notes if cell.grade_id in note.holds)
        page += "".join(f"<p>{escape(cause)}</p>" for cause in causes)
        told = {"data": {"text/html": page, "text/plain": verdict.text()}}
        score = {"data": {"text/plain": str(stored.auto_score(cell.grade_id, points))}}
        cell.outputs = [  # nbgrader reads the second
            {"output_type": "display_data", "metadata": {}, **told},
            {"output_type": "execute_result", "metadata": {}, "execution_count": None, **score},
        ]
    return cell
