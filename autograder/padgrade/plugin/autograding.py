"""Grade one student in nbgrader's own process."""

import shutil
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader import preprocessors
from nbgrader.converters import NbGraderException

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.formats.cells import as_notebook
from padgrade.grading import graded_notebooks
from padgrade.grading.gradebook import student_id
from padgrade.grading.scheduling import Grader, Job
from padgrade.judge.outcome import TIME_LIMIT
from padgrade.runner.task import Ending, grade_files


class OneByOne(Grader):
    def __init__(self, book: Any, assignment: Assignment) -> None:
        super().__init__(book, assignment, assignment.task(TIME_LIMIT))

    def grade_student(self, student: str, force: bool) -> None:
        """What is new or has changed, or with `force` all."""
        held = self.ledger.rows([student])[student_id(student)]
        if job := self._plan(student, held, self.assignment.masters if force else ()):
            self._take(job, grade_files(job.files, self.task, job.to_run) if job.to_run else {})
            _require_no_loss(job)
            self._commit([job])
        folder = self.assignment.path("autograded", student)
        if folder.is_dir() and not any(folder.glob("*.ipynb")):
            shutil.rmtree(folder)  # or formgrader would list work with no marks as a zero


def _require_no_loss(job: Job) -> None:
    """The grader's own failure must not replace a result for the same work and the same tests."""
    for name, now in job.fresh.items():
        then = job.earlier.get(name)
        if then and then.result.ran and now.result.state is Ending.FAILED:
            is_same = (then.stamp.work, then.stamp.tests) == (now.stamp.work, now.stamp.tests)
            if is_same:
                cause = "; ".join(map(str, now.result.notes))
                raise CourseError(f"{cause}. The earlier marks are kept. Run: padgrade doctor")


class Grade(preprocessors.NbGraderPreprocessor):  # type: ignore[misc]
    """The same as a step, for a script that has nbgrader convert one notebook at a time."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        course, names = Course.open(Path.cwd()), resources["nbgrader"]  # nbgrader went there
        with course.lock(lambda: self.log.warning("Waiting for another padgrade to finish")):
            assignment = Assignment.open(course, names["assignment"])
            with course.gradebook() as book:
                stored = OneByOne(book, assignment).grade_one(names["student"], names["notebook"])
        if not (stored and stored.result.ran):
            notes = stored.result.notes if stored else ["no file was found"]
            raise NbGraderException("; ".join(map(str, notes)))
        return nbformat.from_dict(as_notebook(graded_notebooks.shown(stored))), resources
