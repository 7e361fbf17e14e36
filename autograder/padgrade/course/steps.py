"""The two steps that padgrade adds to those by which nbgrader makes a student's notebook."""

import re
from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from nbgrader import preprocessors

from padcourse.exercises.built_in import BUILT_IN
from padgrade.authoring.keys import for_students
from padgrade.course.assignments import with_exercises
from padgrade.course.folder import SETTINGS, Course
from padgrade.formats import checks
from padgrade.formats.cells import Cell
from padgrade.formats.identity import ID_CELL


class ClearAnswers(preprocessors.ClearSolutions):  # type: ignore[misc]
    """nbgrader's step, but a formula or an id becomes an empty string, which does not raise."""

    def preprocess_cell(
        self, cell: NotebookNode, resources: Any, cell_index: int
    ) -> tuple[NotebookNode, Any]:
        assigned = re.findall(r"^(\w+) = ", cell.source, re.MULTILINE)
        steps = [name for name in assigned if name in BUILT_IN and BUILT_IN[name].formula]
        cell, resources = super().preprocess_cell(cell, resources, cell_index)
        if steps:
            stub = f'{steps[0]} = ""  # YOUR FORMULA, between the quotes'
            cell.source = cell.source.replace(self.code_stub["python"], stub)
        elif Cell.read(cell).grade_id == ID_CELL:
            stub = 'student_id = ""  # YOUR STUDENT ID, between the quotes'
            cell.source = cell.source.replace(self.code_stub["python"], stub)
        return cell, resources


class AddExamples(preprocessors.NbGraderPreprocessor):  # type: ignore[misc]
    """Gives each cell that checks one of the course's own exercises what `check` needs."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        cells = list(map(Cell.read, nb.cells))
        named = [checks.all_named(cell.source) if cell.is_code else [] for cell in cells]
        if (
            all(name in BUILT_IN for names in named for name in names)
            or not Path(SETTINGS).exists()
        ):
            return nb, resources
        course = Course.open(Path.cwd())  # nbgrader went there
        registry = course.registry(cells)
        wanted = course.settings.policy(resources["nbgrader"]["assignment"]).points
        points = {c.exercise: c.points for c in with_exercises(cells, registry)} | wanted
        for written, cell, names in zip(nb.cells, cells, named, strict=True):
            if names := [name for name in names if name in registry.own]:
                keys = [for_students(registry.own[name], points.get(name)) for name in names]
                written.source = checks.with_examples(cell.source, keys)
        return nb, resources
