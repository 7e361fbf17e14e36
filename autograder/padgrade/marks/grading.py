"""Grade a class. Workers run the notebooks; this process alone saves the results.

A submission is run if it has no result or no graded notebook, if the result's `Stamp` is out of
date, or if it met trouble on this machine. Until then, an earlier grader's result still exports.
"""

import json
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from dataclasses import dataclass, field, replace

from padgrade.course.assignments import Assignment
from padgrade.course.tasks import proved
from padgrade.errors import CourseError
from padgrade.execution.result import Ending, Result, not_graded, unreadable
from padgrade.execution.task import Task, grade_files, grade_in_worker
from padgrade.execution.verdicts import MACHINE_FAULTS
from padgrade.execution.workers import LOST, Workers
from padgrade.formats.files import Files
from padgrade.formats.notes import Code
from padgrade.marks import autograded
from padgrade.marks.attempts import read_submission
from padgrade.marks.gradebook import Gradebook
from padgrade.marks.ledger import write_transaction
from padgrade.marks.records import Attempt, Facts, Stamp, StoredResult
from padgrade.marks.saving import save_results, unrecorded_marks, with_answers

BATCH_SECONDS = 1.0  # results are committed together, this often
MAX_WAITING = 32 * 2**20  # bytes of submissions that are read ahead of the workers
MACHINE_CODES = {Code.PACKAGE_MISSING, Code.SANDBOX_REFUSED, *MACHINE_FAULTS}


@dataclass
class Job:
    """What has to be done for one student. Each dict is by notebook."""

    attempt: Attempt
    files: Files
    stamps: dict[str, Stamp]
    chosen: list[str]  # of their copies of a module
    to_run: list[str] = field(default_factory=list)
    results: dict[str, StoredResult] = field(default_factory=dict)  # that are to be stored


class Grader:
    """Grades the attempts in `facts`, which have been recorded."""

    def __init__(self, assignment: Assignment, task: Task, facts: Facts) -> None:
        self.assignment, self.facts = assignment, facts
        self.task = proved(assignment, task)
        with write_transaction(assignment) as store:
            Gradebook(store.db, assignment).write_points()
            store.put(unrecorded_marks(facts, {}))
        autograded.withhold_secrets(assignment)

    def grade_class(self, workers: Workers, force: bool, advance: Callable[[], object]) -> int:
        """Grade what is new or has changed, or with `force` all. Return how many were run."""
        jobs = (self._plan(student, force) for student in sorted(self.facts.attempts))
        batch, due, count = {}, time.monotonic() + BATCH_SECONDS, 0
        for job in self._run(jobs, workers, advance):
            if job:
                batch[job.attempt.student] = job.results
                count += bool(job.to_run)
            if batch and time.monotonic() > due:
                save_results(self.assignment, batch)
                batch, due = {}, time.monotonic() + BATCH_SECONDS
        save_results(self.assignment, batch)
        return count

    def grade_student(self, student: str, force: bool) -> None:
        """Grade one student in this process."""
        if job := self._plan(student, force):
            if job.to_run:
                self._add_results(job, grade_files(job.files, self.task, job.to_run, job.chosen))
            self._require_no_loss(job)
            save_results(self.assignment, {student: job.results})
        autograded.remove_if_empty(self.assignment, student)

    def _plan(self, student: str, force: bool) -> Job | None:
        """Return what a student needs, or None if they have no files or their results stand."""
        assignment, attempt = self.assignment, self.facts.attempt(student)
        submission = read_submission(assignment, attempt)
        if not (files := submission.digest):
            return None
        chosen = self.facts.chosen_copies(student, files)
        stamps = {name: self._stamp(files, name, chosen) for name in assignment.masters}
        job = Job(attempt, submission.files, stamps, chosen)
        for name, stamp in job.stamps.items():
            stored = self.facts.results.get(student, {}).get(name)
            if (
                force
                or not stored
                or stored.stamp != stamp
                or _failed_on_environment(stored.result)
            ):
                job.to_run.append(name)
                continue
            cells = autograded.load_graded_cells(assignment, student, name)
            result = replace(stored.result, cells=cells)
            renewed = replace(
                stored, result=result, attempt=attempt.number, points=assignment.points[name]
            )
            if result.ran and not cells:
                job.to_run.append(name)
            elif (stored.attempt, stored.points) != (renewed.attempt, renewed.points):
                job.results[name] = renewed  # the same files came again, or the points changed
            elif result.ran and not self._is_mirrored(student, name, stored):
                job.results[name] = renewed
        if submission.problem and job.to_run:
            self._add_results(job, {name: unreadable(submission.problem) for name in job.to_run})
            job.to_run = []
        return job if job.to_run or job.results else None

    def _stamp(self, files: str, notebook: str, chosen: list[str]) -> Stamp:
        task, assignment = self.task, self.assignment
        settings = [task.timeout, task.memory, assignment.demos, task.unproven.get(notebook, [])]
        settings += [task.lax.get(notebook, {}), task.editable, task.runtime.python, chosen]
        return Stamp(files, assignment.tests[notebook], json.dumps([task.grader, *settings]))

    def _is_mirrored(self, student: str, notebook: str, stored: StoredResult) -> bool:
        """Return whether nbgrader's tables hold the automatic marks that this result earns."""
        entries = self.facts.entries.get(student, {}).get(notebook)
        scores = {id: stored.auto_score(id, points) for id, points in stored.points.items()}
        return entries is not None and scores == {id: entry.auto for id, entry in entries.items()}

    def _run(
        self, jobs: Iterator[Job | None], workers: Workers, advance: Callable[[], object]
    ) -> Iterator[Job | None]:
        """Yield each job when it is done, and None now and then while waiting for one."""
        running: dict[Future[dict[str, Result]], Job] = {}
        task = pickle.dumps(self.task)

        def submit(job: Job) -> Future[dict[str, Result]]:
            try:
                return workers.executor.submit(
                    grade_in_worker, job.files, task, job.to_run, job.chosen
                )
            except Exception as error:  # Dask has errors of its own for a closed connection
                raise BrokenExecutor from error

        def is_full() -> bool:
            size = sum(len(data) for job in running.values() for data in job.files.values())
            size += len(task) * len(running)
            return len(running) > (workers.size if size > MAX_WAITING else 8 * workers.size)

        def collect() -> Iterator[Job | None]:
            for future in wait(running, BATCH_SECONDS, FIRST_COMPLETED).done:
                job = running.pop(future)
                if isinstance(error := future.exception(), BrokenExecutor | CancelledError):
                    raise error
                failed = {name: not_graded(repr(error)) for name in job.to_run} if error else {}
                self._add_results(job, failed or future.result())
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
                while is_full():
                    yield from collect()
            while running:
                yield from collect()
        except (BrokenExecutor, CancelledError):
            raise CourseError(LOST) from None

    def _add_results(self, job: Job, results: dict[str, Result]) -> None:
        job.files = {}
        for name, result in results.items():
            points = self.assignment.points[name]
            bare = StoredResult(result, job.attempt.number, job.stamps[name], points)
            job.results[name] = with_answers(bare, self.assignment.masters[name])

    def _require_no_loss(self, job: Job) -> None:
        """Keep the earlier result in place of one that failed, which formgrader could not show."""
        for name, new in job.results.items():
            old = self.facts.results.get(job.attempt.student, {}).get(name)
            is_same = (
                old and old.result.ran and old.stamp._replace(grader=new.stamp.grader) == new.stamp
            )
            if is_same and new.result.state is Ending.FAILED:
                cause = "; ".join(map(str, new.result.notes))
                raise CourseError(f"{cause}. The earlier marks are kept. Run: padgrade doctor")


def _failed_on_environment(result: Result) -> bool:
    """Return whether the cure for this result is made on the machine, where no stamp can see it."""
    return result.state is Ending.FAILED or any(n.code in MACHINE_CODES for n in result.notes)
