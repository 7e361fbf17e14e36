"""A student's notebook as it was handed out, with the right answers in it: for office hours."""

import json
from pathlib import Path

import nbformat

from padgrade.course.assignments import Assignment, read_cells
from padgrade.course.leaks import require_private
from padgrade.course.staff_material import Delimiters
from padgrade.errors import CourseError
from padgrade.execution import variants
from padgrade.formats.cells import FORMAT, Cell, language_of
from padgrade.formats.files import atomic_write
from padgrade.formats.text import read_text
from padgrade.marks.ledger import load_facts
from padgrade.publish.handout import Say
from padlib.language import use_locale

IS_KEY = "is_key"  # in its metadata, so that only a key is ever overwritten


def write_key(assignment: Assignment, student_id: str, output: Path, say: Say) -> None:
    """Write the solved notebook. A student may see it, so it has no mark scheme."""
    course, name = assignment.course, _choose_notebook(assignment, output)
    variant, own_answers = variants.solved(assignment.masters[name], student_id) or (None, {})
    if not (variant.student_id if variant else student_id.strip()):
        raise CourseError("--student is empty. Give the id that the student types in the notebook.")
    require_private(course, output)
    if output.exists() and output.stat().st_size and not _is_a_key(output):
        raise CourseError(f"{output} is there already, and is left as it is. Give a new name.")

    folders = (course.path(step, assignment.name) for step in ("source", "release"))
    source, released = (folder / f"{name}.ipynb" for folder in folders)
    delimiters, notebook = Delimiters.of(course), nbformat.reads(read_text(released), 4)
    answers = {
        c.grade_id: delimiters.solution_in(c.source) for c in read_cells(source) if c.is_answer
    }
    for written in notebook.cells:
        if (cell := Cell.read(written)).is_answer:
            written.source = (answers | own_answers).get(cell.grade_id, cell.source)
        elif variant and variant.is_shown_by(cell):
            with use_locale(language_of(assignment.masters[name])):
                written.outputs = [nbformat.from_dict(variant.as_output())]
    notebook.metadata.setdefault("padgrade", {"format": FORMAT})[IS_KEY] = True
    atomic_write(output, f"{nbformat.writes(notebook)}\n")
    if not variant:
        say(f"Wrote {output}. This notebook's answers are the same for every student.")
        return
    for line in [f"Wrote {output}", *variant.text().split("\n")]:
        say(line)
    for graded in load_facts(assignment).results.get(student_id, {}).values():
        if (used := graded.result.variant) and used.identity != variant.identity:
            say(f"Their work was graded by the variant of the id in it: {used.student_id}")


def _is_a_key(path: Path) -> bool:
    try:
        return bool(json.loads(path.read_bytes())["metadata"]["padgrade"][IS_KEY])
    except (ValueError, KeyError, TypeError):
        return False


def _choose_notebook(assignment: Assignment, output: Path) -> str:
    """Return the notebook that `output` is named after, or else the one that has variants."""
    if not (names := list(assignment.notebooks)):
        source = assignment.path("source", ".")
        raise CourseError(f"{assignment.name} has no notebook. Its solved modules are in {source}.")
    named = [name for name in names if name == output.stem]
    personal = [name for name in names if variants.is_personal(assignment.masters[name])]
    if len(chosen := named or personal or names) > 1:
        raise CourseError(
            f"{assignment.name} has several notebooks. Name the output after the one that you "
            f"want: {', '.join(f'{name}.ipynb' for name in names)}"
        )
    return chosen[0]
