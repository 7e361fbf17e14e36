"""The steps that a course's `nbgrader_config.py` gives to nbgrader.

Courses name the three lists below, so those names are public.
"""

from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader import preprocessors
from nbgrader.converters import GenerateAssignment, NbGraderException

from padgrade.course import graded_notebooks
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.grading import Grader
from padgrade.course.lessons import ClearAnswers
from padgrade.judge.judging import TIME_LIMIT

__all__ = ["AUTOGRADE", "RELEASE", "SANITIZE"]


class _Grade(preprocessors.NbGraderPreprocessor):  # type: ignore[misc]
    """Runs the submitted file and stores its marks, just as `padgrade grade` does."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        course, names = Course.open(Path.cwd()), resources["nbgrader"]  # nbgrader went there
        with course.lock(lambda: self.log.warning("Waiting for another padgrade to finish")):
            assignment = Assignment.open(course, names["assignment"])
            with course.gradebook() as book:
                grader = Grader(book, assignment, assignment.task(TIME_LIMIT))
                result = grader.grade_one(names["student"], names["notebook"])
        if not result.cells:
            raise NbGraderException("; ".join(map(str, result.notes)))
        path = graded_notebooks.path(assignment, names["student"], names["notebook"])
        return nbformat.read(path, as_version=4), resources


RELEASE = [
    ClearAnswers if step is preprocessors.ClearSolutions else step
    for step in GenerateAssignment.preprocessors.default()
]
SANITIZE: list[Any] = []  # _Grade rebuilds the notebook on the instructor's, which does it all
AUTOGRADE = [_Grade]
