"""The questions that a person marks: what each asks, and the instructor's answer."""

import contextlib
import re
from dataclasses import dataclass, replace

from markupsafe import Markup

from padgrade.course.assignments import Assignment, read_cells
from padgrade.course.markers import Markers
from padgrade.formats.cells import Cell, Role, language_of
from padgrade.reports.marking.showing import shown

HEADING = re.compile(r"(?m)^#+ ")
HOW_TO_TYPE = re.compile(r"\n\n.*`YOUR ANSWER HERE`.*\Z")  # what a lesson adds to its question


@dataclass(frozen=True)
class Question:
    name: str  # as in an export
    notebook: str
    grade_id: str
    points: float
    language: str
    text: str  # from its heading down
    asked: Markup  # the same, to show
    above: Markup  # what comes before that, as far as the question before
    model: Markup  # with any mark scheme


def questions(assignment: Assignment) -> list[Question]:
    """In their order. One that is worth nothing needs no mark."""
    names = [c.mark_name for cells in assignment.masters.values() for c in cells if c.is_graded]
    found = []
    for notebook, master in assignment.masters.items():
        for place, cell in enumerate(master):
            id, points = cell.grade_id, assignment.points[notebook].get(cell.grade_id, 0)
            if cell.role not in (Role.WRITTEN, Role.TASK) or not points:
                continue
            above, asked = wording(master, place)
            question = Question(
                name=id if names.count(id) == 1 else f"{notebook}/{id}",
                notebook=notebook,
                grade_id=id,
                points=round(points, 4),
                language=language_of(master),
                text="\n".join(each.source for each in asked),
                asked=_all_shown(assignment, asked),
                above=_all_shown(assignment, above),
                model=_all_shown(assignment, _model(assignment, notebook, id)),
            )
            found.append(question)
    return found


def wording(cells: list[Cell], place: int) -> tuple[list[Cell], list[Cell]]:
    """What leads up to the question in that cell, and the question itself."""
    lead: list[Cell] = []
    for cell in reversed(cells[:place]):
        if (cell.is_graded or cell.is_answer) and any(not each.is_code for each in lead):
            break
        if not (cell.is_graded or cell.is_answer or cell.is_demo):
            lead.insert(0, _as_given(cell))
    if cells[place].role is Role.TASK:
        return lead, [_as_given(cells[place])]
    for start, cell in reversed(list(enumerate(lead))):
        if not cell.is_code and (headings := list(HEADING.finditer(cell.source))):
            cut = headings[-1].start()
            before, after = (
                replace(cell, source=s) for s in (cell.source[:cut], cell.source[cut:])
            )
            return [*lead[:start], before], [after, *lead[start + 1 :]]
    return [], lead


def _as_given(cell: Cell) -> Cell:
    return replace(cell, source=HOW_TO_TYPE.sub("", cell.released or cell.source))


def _model(assignment: Assignment, notebook: str, grade_id: str) -> list[Cell]:
    """From `source/`, since a release has none. Nothing, if it is no longer there."""
    markers, cells = Markers.of(assignment.course), []
    with contextlib.suppress(OSError, ValueError, AttributeError):
        cells = read_cells(assignment.path("source", ".") / f"{notebook}.ipynb")
    for cell in (cell for cell in cells if cell.grade_id == grade_id):
        answer = "" if cell.role is Role.TASK else markers.solution_in(cell.source)
        scheme = markers.mark_scheme.within(cell.source)
        return [replace(cell, source=answer), replace(cell, source=scheme)]
    return []


def _all_shown(assignment: Assignment, cells: list[Cell]) -> Markup:
    filled = (cell for cell in cells if cell.source.strip())
    return Markup().join(shown(cell, lambda: assignment.files, breaks=False) for cell in filled)
