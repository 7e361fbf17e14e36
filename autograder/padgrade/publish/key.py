"""A student's notebook as it was handed out, with the right answers in it: for office hours."""

import json
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from padcourse.building import solutions
from padcourse.building.lessons import as_text
from padcourse.exercises.personal.card import Card
from padcourse.exercises.personal.rules import plain_id, rule_for
from padgrade.course.assignments import Assignment, read_cells
from padgrade.course.markers import Markers
from padgrade.errors import CourseError
from padgrade.execution.personal import personal_tests
from padgrade.formats import identity
from padgrade.formats.cells import FORMAT, Cell, language_of
from padgrade.formats.files import atomic_write
from padgrade.formats.text import read_text, writable
from padlib.language import use_locale

IS_KEY = "is_key"  # in its metadata, so that only a key is ever written over


def write_key(assignment: Assignment, student_id: str, output: Path) -> Card | None:
    """Returns the student's rule, if the notebook has one for each."""
    course, name = assignment.course, _notebook(assignment, output)
    if not plain_id(student_id):
        raise CourseError("--student is empty. Give the id that the student types in the notebook.")
    for step in ("source", "release", "submitted", "autograded", "feedback"):
        if output.resolve().is_relative_to(course.path(step).resolve()):
            raise CourseError(
                f"{output} is in {step}/, where a solved notebook would be taken for a student's, "
                "or be handed out. Give a file outside it."
            )
    if output.exists() and output.stat().st_size and not _is_a_key(output):
        raise CourseError(f"{output} is there already, and is left as it is. Give a new name.")
    source, released = (course.path(s, assignment.name) / name for s in ("source", "release"))
    notebook, master = nbformat.reads(read_text(released), 4), assignment.masters[released.stem]
    answers, card = _answers(read_cells(source), Markers.of(course)), None
    if personal_tests(master):
        rule = rule_for(student_id, identity.course_code(master))
        card = Card(writable(plain_id(student_id)), rule)
        answers |= solutions.answer_cells(rule)
        typed = json.dumps(writable(student_id), ensure_ascii=False)
        answers[identity.ID_CELL] = f"student_id = {typed}"
    with use_locale(language_of(master)):
        _fill(notebook, answers, card)
    notebook.metadata.setdefault("padgrade", {"format": FORMAT})[IS_KEY] = True
    atomic_write(output, as_text(notebook))
    return card


def _is_a_key(path: Path) -> bool:
    try:
        return bool(json.loads(path.read_bytes())["metadata"]["padgrade"][IS_KEY])
    except (ValueError, KeyError, TypeError):
        return False


def _notebook(assignment: Assignment, output: Path) -> str:
    """Its file's name. Of several, the one that `output` is named after, or else lesson 11."""
    names = list(assignment.masters)
    named = [name for name in names if name == output.stem]
    personal = [name for name in names if personal_tests(assignment.masters[name])]
    if len(chosen := named or personal or names) > 1:
        raise CourseError(
            f"{assignment.name} has several notebooks. Name the output after the one that you "
            f"want: {', '.join(f'{name}.ipynb' for name in names)}"
        )
    return f"{chosen[0]}.ipynb"


def _answers(source: list[Cell], markers: Markers) -> dict[str, str]:
    """The instructor's, by grade id. A student may see the key, so it has no mark scheme."""
    return {cell.grade_id: markers.solution_in(cell.source) for cell in source if cell.is_answer}


def _fill(notebook: NotebookNode, answers: dict[str, str], card: Card | None) -> None:
    for written in notebook.cells:
        cell = Cell.read(written)
        if cell.is_answer:
            written.source = answers.get(cell.grade_id, cell.source)
        elif card and identity.shows_the_rule(cell):
            written.outputs = [nbformat.from_dict(card.as_output())]
