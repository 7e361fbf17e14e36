"""The notebook that a student's marks are for, with their own cells and pictures in it."""

from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import submission
from padgrade.formats.cells import Cell
from padgrade.marks import results
from padgrade.marks.marks import NotebookMarks
from padgrade.submission.finding import Found, find


def load_graded_cells(assignment: Assignment, notebook: NotebookMarks) -> list[Cell]:
    """It has the hidden tests too. Release 0.1.0 stored no cells, so those are rebuilt."""
    if cells := results.load_cells(assignment, notebook.folder, notebook.name):
        return cells
    files = submission(assignment, notebook.folder).files
    found = find(files, assignment.masters, set(assignment.files.values()))[notebook.name]
    return found.rebuilt.cells if isinstance(found, Found) else []
