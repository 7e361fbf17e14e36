"""The steps that a course's `nbgrader_config.py` gives to nbgrader.

Courses name the three lists below, so those names are public.
"""

from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader import preprocessors
from nbgrader.converters import NbGraderException

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.steps import RELEASE
from padgrade.formats.cells import as_notebook
from padgrade.grading import graded_notebooks
from padgrade.grading.scheduling import Grader
from padgrade.judge.outcome import TIME_LIMIT

__all__ = ["AUTOGRADE", "RELEASE", "SANITIZE"]


class _Grade(preprocessors.NbGraderPreprocessor):  # type: ignore[misc]
    """Runs the submitted file and stores its marks, just as `padgrade grade` does."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        course, names = Course.open(Path.cwd()), resources["nbgrader"]  # nbgrader went there
        with course.lock(lambda: self.log.warning("Waiting for another padgrade to finish")):
            assignment = Assignment.open(course, names["assignment"])
            with course.gradebook() as book:
                grader = Grader(book, assignment, assignment.task(TIME_LIMIT))
                stored = grader.grade_one(names["student"], names["notebook"])
        if not (stored and stored.result.ran):
            notes = stored.result.notes if stored else ["no file was found"]
            raise NbGraderException("; ".join(map(str, notes)))
        return nbformat.from_dict(as_notebook(graded_notebooks.shown(stored))), resources


SANITIZE: list[Any] = []  # _Grade rebuilds the notebook on the instructor's, which does it all
AUTOGRADE = [_Grade]
