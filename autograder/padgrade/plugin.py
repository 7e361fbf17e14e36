"""The steps that a course's `nbgrader_config.py` gives to nbgrader.

Courses name the three lists below, so those names are public.
"""

from pathlib import Path
from typing import Any

from nbformat import NotebookNode
from nbgrader import preprocessors
from nbgrader.converters import GenerateAssignment, NbGraderException

from padgrade.course.folder import Course
from padgrade.course.lessons import ClearAnswers
from padgrade.course.results import Submission, graded_notebook
from padgrade.judge.judging import TIME_LIMIT

__all__ = ["AUTOGRADE", "RELEASE", "SANITIZE"]


class _Grade(preprocessors.NbGraderPreprocessor):  # type: ignore[misc]
    """Takes the place of nbgrader's Execute, and grades the submitted file as padgrade does."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        course, names = Course.open(Path.cwd()), resources["nbgrader"]  # nbgrader went there
        submission = Submission(course, names["assignment"], names["student"], names["notebook"])
        task = course.tasks(submission.assignment, TIME_LIMIT)[submission.notebook]
        result = submission.grade(task)
        if not result.cells:
            raise NbGraderException("; ".join(result.notes))
        submission.save(result, submission.stamp(task))
        return graded_notebook(result), resources


RELEASE = [
    ClearAnswers if step is preprocessors.ClearSolutions else step
    for step in GenerateAssignment.preprocessors.default()
]
SANITIZE: list[Any] = []  # _Grade rebuilds the notebook on the instructor's, which does it all
AUTOGRADE = [_Grade, preprocessors.SaveAutoGrades, preprocessors.AssignLatePenalties]
