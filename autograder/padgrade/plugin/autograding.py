"""The step that a course's configuration gives to nbgrader's Autograde."""

from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader import preprocessors
from nbgrader.converters import NbGraderException

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.formats.cells import as_notebook
from padgrade.marks import graded_notebooks, results
from padgrade.marks.scheduling import Grader


class Grade(preprocessors.NbGraderPreprocessor):  # type: ignore[misc]
    """For a script that has nbgrader convert one notebook at a time."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        course, names = Course.open(Path.cwd()), resources["nbgrader"]  # nbgrader went there
        with course.lock(lambda: self.log.warning("Waiting for another padgrade to finish")):
            assignment = Assignment.open(course, names["assignment"])
            with course.gradebook() as book:
                Grader(book, assignment, assignment.task()).grade_one(names["student"], force=True)
        stored = results.load(assignment, names["student"]).get(names["notebook"])
        if not (stored and stored.result.ran):
            notes = stored.result.notes if stored else ["no file was found"]
            raise NbGraderException("; ".join(map(str, notes)))
        stored.result.cells = results.load_cells(assignment, names["student"], names["notebook"])
        return nbformat.from_dict(as_notebook(graded_notebooks.shown(stored))), resources
