"""Grade a class. Workers run the notebooks; this process alone writes the results."""

import contextlib
import json
import pickle
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from nbformat import v4
from nbgrader.preprocessors import AssignLatePenalties

from padgrade.course import proof
from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import handed_in_at, submission
from padgrade.errors import CourseError
from padgrade.execution.task import (
    Ending,
    Result,
    Task,
    grade_files,
    grade_sent,
    not_graded,
    unreadable,
)
from padgrade.execution.workers import Workers
from padgrade.formats.archives import Files
from padgrade.formats.notes import Cause
from padgrade.marks import graded_notebooks, manual_marks, results
from padgrade.marks.gradebook import Ledger, Rows, student_id
from padgrade.marks.results import Stamp, StoredResult

BATCH_SECONDS = 0.5  # results are committed together, this often
MAX_WAITING = 32 * 2**20  # bytes of submissions that are read ahead of the workers


@dataclass
class Job:
    """What has to be done for one student."""

    student: str
    files: Files
    stamps: dict[str, Stamp]
    earlier: dict[str, StoredResult]
    fresh: dict[str, StoredResult] = field(default_factory=dict)
    to_run: list[str] = field(default_factory=list)


class Grader:
    def __init__(self, book: Any, assignment: Assignment, task: Task) -> None:
        self.assignment, self.ledger = assignment, Ledger(book, assignment)
        self.task = replace(task, unproven=proof.unproven(assignment, task))
        self.digests: dict[str, str] = {}  # of the work that has been read, by student
        self.ledger.store_points()

    def grade_class(self, workers: Workers, force: bool, advance: Callable[[], object]) -> int:
        """Grade what is new or has changed, or with `force` all. Returns how many were run."""
        again, held = self.assignment.masters if force else (), self.ledger.rows()
        jobs = (
            self._plan(student, held[student_id(student)], again)
            for student in self.assignment.course.students()
        )
        batch, due, count = [], time.monotonic() + BATCH_SECONDS, 0
        for job in self._finished(jobs, workers, advance):
            if job:
                batch.append(job)
                count += bool(job.to_run)
            if batch and time.monotonic() > due:
                self._commit(batch)
                batch, due = [], time.monotonic() + BATCH_SECONDS
        self._commit(batch)
        return count

    def grade_one(self, student: str, force: bool) -> None:
        """Here and now, for `nbgrader autograde`."""
        held = self.ledger.rows([student])[student_id(student)]
        if job := self._plan(student, held, self.assignment.masters if force else ()):
            self._take(job, grade_files(job.files, self.task, job.to_run) if job.to_run else {})
            _require_no_loss(job)
            self._commit([job])
        graded_notebooks.remove_if_empty(self.assignment, student)

    def _plan(self, student: str, held: dict[str, Rows], again: Collection[str]) -> Job | None:
        """None if nothing was handed in, or if all that is stored still stands."""
        work = submission(self.assignment, student)
        handed_in = self.digests[student] = work.digest
        if not handed_in:
            return None
        stamps = {name: self._stamp(handed_in, name) for name in self.assignment.masters}
        job = Job(student, work.files, stamps, results.load(self.assignment, student))
        for name, stamp in stamps.items():
            stored, points = job.earlier.get(name), self.assignment.points[name]
            path = graded_notebooks.path(self.assignment, student, name)
            if (
                not stored
                or stored.stamp != stamp
                or _may_be_cured(stored.result)
                or name in again
                or (stored.result.ran and not path.is_file())
            ):
                job.to_run.append(name)
            elif stored.result.ran and not _agree(stored, points, held.get(name)):
                # Only the weights have changed.
                if cells := results.load_cells(self.assignment, student, name):
                    result = replace(stored.result, cells=cells)
                    job.fresh[name] = replace(stored, result=result, points=points)
                else:
                    job.to_run.append(name)
        if work.problem and job.to_run:
            self._take(job, {name: unreadable(work.problem) for name in job.to_run})
            job.to_run = []
        return job if job.to_run or job.fresh else None

    def _stamp(self, work: str, notebook: str) -> Stamp:
        assignment, task = self.assignment, self.task
        setting = json.dumps([task.memory, assignment.demos, task.unproven.get(notebook, [])])
        return Stamp(work, assignment.tests[notebook], task.grader, task.timeout, setting)

    def _finished(
        self, jobs: Iterator[Job | None], workers: Workers, advance: Callable[[], object]
    ) -> Iterator[Job | None]:
        """Each job when it is done, and None now and then while waiting for one."""
        running: dict[Future[dict[str, Result]], Job] = {}
        task = pickle.dumps(self.task)

        def submit(job: Job) -> Future[dict[str, Result]]:
            try:
                return workers.executor.submit(grade_sent, job.files, task, job.to_run)
            except Exception as error:  # Dask has errors of its own for a closed connection
                raise BrokenExecutor from error

        def full() -> bool:
            size = sum(len(data) for job in running.values() for data in job.files.values())
            size += len(task) * len(running)
            return len(running) > (workers.size if size > MAX_WAITING else 8 * workers.size)

        def collect() -> Iterator[Job | None]:
            for future in wait(running, BATCH_SECONDS, FIRST_COMPLETED).done:
                job = running.pop(future)
                if isinstance(error := future.exception(), BrokenExecutor | CancelledError):
                    raise error
                failed = {name: not_graded(repr(error)) for name in job.to_run} if error else {}
                self._take(job, failed or future.result())
                advance()
                yield job
            yield None

        try:
            for job in jobs:
                if job and job.to_run:
                    running[submit(job)] = job
                else:
                    advance()
                    yield job
                while full():
                    yield from collect()
            while running:
                yield from collect()
        except (BrokenExecutor, CancelledError):
            raise CourseError(
                "The grading processes, or their scheduler, were lost. Finished results are kept. "
                "Run this again to do the rest, with fewer --jobs if memory ran out."
            ) from None

    def _take(self, job: Job, found: dict[str, Result]) -> None:
        masters, points, job.files = self.assignment.masters, self.assignment.points, {}
        for name, result in found.items():
            job.fresh[name] = StoredResult.of(result, job.stamps[name], masters[name], points[name])

    def _commit(self, batch: list[Job]) -> None:
        """The stored result is written last. Until it is, the student counts as not graded."""
        assignment, held = self.assignment, self.ledger.rows([job.student for job in batch])
        for job in batch:
            for name in assignment.masters:
                stored, rows = job.fresh.get(name), held[student_id(job.student)].get(name)
                if stored:
                    graded_notebooks.write(
                        graded_notebooks.path(assignment, job.student, name), stored
                    )
                if rows:
                    stored = stored or job.earlier[name]
                    marked = rows.entered(assignment.masters[name])
                    manual_marks.compare(job.earlier.get(name), stored, marked)
        notebooks = {job.student: job.earlier | job.fresh for job in batch}
        notebooks = {
            s: {name: own[name] for name in assignment.masters} for s, own in notebooks.items()
        }
        self.ledger.enter(notebooks, {student: self._time(student) for student in notebooks})
        for student, own in notebooks.items():
            self._apply_nbgraders_penalty(student, own)
            graded_notebooks.remove_if_empty(assignment, student)
            results.save(assignment, student, own)

    def _time(self, student: str) -> datetime | None:
        with contextlib.suppress(ValueError):  # the marks will say so
            return handed_in_at(self.assignment, student)
        return None

    def _apply_nbgraders_penalty(self, student: str, notebooks: dict[str, StoredResult]) -> None:
        """For a course that keeps its due dates in the gradebook, and not in `course.toml`."""
        if self.assignment.policy.due or not self.ledger.row.duedate:
            return
        course = self.assignment.course
        names = {"assignment": self.assignment.name, "student": student_id(student)}
        for name in (name for name in notebooks if notebooks[name].result.ran):
            resources = {"nbgrader": names | {"notebook": name, "db_url": course.layout.db_url}}
            AssignLatePenalties(config=course.config).preprocess(v4.new_notebook(), resources)


def _require_no_loss(job: Job) -> None:
    """Formgrader has no way to show a result that failed, so the earlier one is kept."""
    for name, now in job.fresh.items():
        then = job.earlier.get(name)
        if then and then.result.ran and now.result.state is Ending.FAILED:
            is_same = (then.stamp.work, then.stamp.tests) == (now.stamp.work, now.stamp.tests)
            if is_same:
                cause = "; ".join(map(str, now.result.notes))
                raise CourseError(f"{cause}. The earlier marks are kept. Run: padgrade doctor")


def _may_be_cured(result: Result) -> bool:
    """The cure for these is made on the machine, where no stamp can see it."""
    causes = {note.cause for note in result.notes}
    return result.state is Ending.FAILED or bool(causes & {Cause.PACKAGE, Cause.REFUSED})


def _agree(stored: StoredResult, points: dict[str, float], rows: Rows | None) -> bool:
    """Whether the gradebook holds the marks that this result earns, at today's points."""
    scores = {id: row.auto_score for id, row in rows.grades.items()} if rows else None
    return stored.points == points and scores == {
        id: stored.auto_score(id, points[id]) for id in points
    }
