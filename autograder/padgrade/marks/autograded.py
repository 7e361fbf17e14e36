"""The graded notebooks: what formgrader shows, and the cells that markers go by.

Stock nbgrader makes students' pages from `autograded/`. So a notebook with hidden tests or a mark
scheme is kept whole in `.graded/`, and `autograded/` has it without those, and without outputs.
"""

import contextlib
import hashlib
import itertools
import json
import re
from dataclasses import replace
from pathlib import Path

from markupsafe import escape

from padgrade import code
from padgrade.course.assignments import Assignment
from padgrade.course.staff_material import Delimiters
from padgrade.execution import variants
from padgrade.execution.result import Result, is_named
from padgrade.formats.cells import Cell, CellType, Json, Role, answers, as_file, as_notebook
from padgrade.formats.files import atomic_write, delete
from padgrade.formats.prose import typeset
from padgrade.marks.records import StoredResult, folder_name
from padlib.language import use_locale

WHOLE = ".graded"
WITHHELD = "padgrade_withheld"  # in the metadata of a notebook that is whole only in that folder
DAMAGE = (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError)


def notebook_path(assignment: Assignment, student: str, notebook: str) -> Path:
    """Return the path of a student's graded notebook."""
    return assignment.path("autograded", folder_name(student)) / f"{notebook}.ipynb"


def _whole_path(assignment: Assignment, student: str, notebook: str) -> Path:
    folder = assignment.course.root / WHOLE / assignment.name / folder_name(student)
    return folder / f"{notebook}.ipynb"


def write_notebook(assignment: Assignment, student: str, name: str, stored: StoredResult) -> None:
    """Write the cells as formgrader should show them, with each test's verdict as its output."""
    with use_locale(stored.result.language):
        cells = [_for_formgrader(replace(cell), stored) for cell in stored.result.cells]
    if _has_secrets(assignment.masters[name]):
        _write_apart(assignment, student, name, cells)
    else:
        atomic_write(notebook_path(assignment, student, name), as_file(cells))


def withhold_secrets(assignment: Assignment) -> None:
    """Take the secrets out of notebooks that an earlier release or stock nbgrader wrote."""
    names = [name for name, master in assignment.masters.items() if _has_secrets(master)]
    students = (path.name for path in assignment.course.path("autograded").glob("*"))
    for student, name in itertools.product(students, names):
        with contextlib.suppress(NotADirectoryError, *DAMAGE):
            notebook = json.loads(notebook_path(assignment, student, name).read_bytes())
            if WITHHELD not in notebook["metadata"]:
                cells = [
                    replace(Cell.read(c), outputs=c.get("outputs", [])) for c in notebook["cells"]
                ]
                _write_apart(assignment, student, name, cells)


def _has_secrets(master: list[Cell]) -> bool:
    return any(cell.source.strip() != cell.released.strip() for cell in master)


def _write_apart(assignment: Assignment, student: str, name: str, cells: list[Cell]) -> None:
    delimiters = Delimiters.of(assignment.course)
    released = {
        c.grade_id: c.released for c in assignment.masters[name] if c.grade_id and not c.is_answer
    }

    def public(cell: Cell) -> Cell:
        source = released.get(cell.grade_id, delimiters.taken_from(cell.source))
        metadata = {key: value for key, value in cell.metadata.items() if key != "padgrade"}
        return replace(cell, source=source, outputs=[], metadata=metadata)

    notebook = as_notebook(list(map(public, cells)))
    notebook["metadata"][WITHHELD] = True
    atomic_write(_whole_path(assignment, student, name), as_file(cells))
    atomic_write(notebook_path(assignment, student, name), json.dumps(notebook))


def load_notebook(assignment: Assignment, student: str, name: str) -> Json | None:
    """Return a graded notebook as markers see it, or None if it is gone or damaged."""
    with contextlib.suppress(*DAMAGE):
        notebook: Json = json.loads(notebook_path(assignment, student, name).read_bytes())
        if WITHHELD in notebook["metadata"]:
            notebook = json.loads(_whole_path(assignment, student, name).read_bytes())
        return notebook
    return None


def remove_if_empty(assignment: Assignment, student: str) -> None:
    """Remove a folder with no notebook in it, which formgrader would list as a zero."""
    folder = assignment.path("autograded", folder_name(student))
    if folder.is_dir() and not any(folder.glob("*.ipynb")):
        delete(folder)


def load_graded_cells(assignment: Assignment, student: str, notebook: str) -> list[Cell]:
    """Return a graded notebook's cells as the student wrote them, with the hidden tests.

    There are none if its file is gone or damaged, and `grade` then writes it again.
    """
    try:
        notebook_file = load_notebook(assignment, student, notebook) or {}
        return list(map(_as_written, notebook_file["cells"]))
    except DAMAGE:
        return []


def _as_written(shown: Json) -> Cell:
    if not (shown["metadata"] or "outputs" in shown or "attachments" in shown):  # a lesson's prose
        return Cell(CellType(shown["cell_type"]), "".join(shown["source"]), shown.get("id", ""))
    cell, kept = Cell.read(shown), shown["metadata"].get("padgrade", {})
    cell.source, cell.is_spare = kept.get("source", cell.source), kept.get("is_spare", False)
    cell.outputs = shown.get("outputs", [])
    if shown["metadata"].get("tags") == ["student"]:
        cell.role = Role.STUDENTS
    return cell


def _for_formgrader(cell: Cell, stored: StoredResult) -> Cell:
    kept: Json = {"is_spare": True} if cell.is_spare else {}
    if cell.type is CellType.MARKDOWN and (cell.is_answer or cell.is_students):
        kept["source"] = cell.source
        # Formgrader would run a <script>. With a space it is text, and mathematics is the same.
        cell.source = re.sub(r"<(?=[A-Za-z/!?])", "< ", cell.source)
        # And a link to anything else, such as javascript:, is no longer a link.
        cell.source = re.sub(r"\](\(|:)(?!\s*(https?|attachment):)", r"] \1", cell.source)
    cell.metadata = cell.metadata | ({"padgrade": kept} if kept else {})

    if (variant := stored.result.variant) and variant.is_shown_by(cell):
        cell.outputs = [variant.as_output()]
    if (points := stored.points.get(cell.grade_id)) is None:
        return cell
    cell.metadata["nbgrader"] = cell.metadata["nbgrader"] | {"points": points}
    if verdict := stored.result.verdicts.get(cell.grade_id):
        page = f"<p><b>{escape(verdict.title)}</b></p>{verdict.html(typeset)}"
        causes = (str(note) for note in stored.result.notes if cell.grade_id in note.holds)
        page += "".join(f"<p>{escape(cause)}</p>" for cause in causes)
        feedback = {"data": {"text/html": page, "text/plain": verdict.text()}}
        score = {"data": {"text/plain": str(stored.auto_score(cell.grade_id, points))}}
        cell.outputs = [  # nbgrader reads the second
            {"output_type": "display_data", "metadata": {}, **feedback},
            {"output_type": "execute_result", "metadata": {}, "execution_count": None, **score},
        ]
    return cell


def cells_used_by(marked: Cell, cells: list[Cell]) -> list[Cell]:
    """Return the student's cells under a task, or those whose variables some code uses."""
    index = cells.index(marked)
    if marked.role is Role.TASK:
        below = itertools.takewhile(lambda cell: not cell.is_graded, cells[index + 1 :])
        return [cell for cell in below if cell.is_students or cell.is_answer]
    used, needed = code.names_read(marked.source) if marked.is_code else set(), []
    for cell in reversed(cells[:index] if used else []):
        is_theirs = cell.is_code and (cell.is_students or cell.is_answer)
        if is_theirs and code.names_bound(cell.source) & used:
            needed.append(cell)
            used |= code.names_read(cell.source)
    return needed


def cells_shown_with(marked: Cell, cells: list[Cell]) -> list[Cell]:
    """Return, in order, an answer and the student's own cells that it may continue in."""
    index = cells.index(marked)
    before, after = reversed(cells[:index]), cells[index + 1 :]
    shown = [*answers(cells)[marked.grade_id], *cells_used_by(marked, cells)]
    shown += itertools.takewhile(lambda cell: cell.is_students, before)
    shown += itertools.takewhile(lambda cell: cell.is_students, after)
    further = itertools.takewhile(lambda cell: not (cell.is_graded or cell.is_answer), after)
    shown += [cell for cell in further if cell.is_students and not cell.is_code]
    wanted = set(map(id, shown))
    return [cell for cell in cells if id(cell) in wanted and cell.role is not Role.TASK]


def parts_shown(marked: Cell, cells: list[Cell]) -> dict[str, list[Cell]]:
    """Return the cells that a marker goes by, under their headings. A task may be done anywhere."""
    if marked.role is not Role.TASK:
        return {"": cells_shown_with(marked, cells)}
    index, work = cells.index(marked), set(map(id, students_cells(cells)))
    return {
        "Their work below the task": [cell for cell in cells[index:] if id(cell) in work],
        "Their work above it": [cell for cell in cells[:index] if id(cell) in work],
    }


def work_digest(cells: list[Cell], result: Result) -> str:
    """Return a digest of these cells, the files that they name and the variant, but not outputs."""
    text = "\n".join(cell.source for cell in cells)
    written = [[cell.source.strip(), cell.attachments] for cell in cells]
    files = sorted(checksum for name, checksum in result.beside.items() if is_named(name, text))
    variant = result.variant and result.variant.identity
    facts = json.dumps([written, files, variant], sort_keys=True)
    return hashlib.sha256(facts.encode()).hexdigest()[:16]


def students_cells(cells: list[Cell]) -> list[Cell]:
    """Return all their work, less prose above the first question, which is likely their name."""
    first = next(i for i, cell in enumerate(cells) if cell.is_answer or cell.is_graded)
    theirs = (cell for i, cell in enumerate(cells) if i >= first or cell.is_code)
    return [c for c in theirs if (c.is_students or c.is_answer) and not variants.is_id_cell(c)]
