"""Grade a class. Workers run the notebooks; this process alone stores the results."""

import json
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from dataclasses import dataclass, field, replace

from padgrade.course.assignments import Assignment
from padgrade.course.grading import unproven
from padgrade.errors import CourseError
from padgrade.execution.result import Ending, Result, is_named, not_graded, unreadable
from padgrade.execution.task import Task, grade_files, grade_sent
from padgrade.execution.workers import Workers
from padgrade.formats.cells import Cell, Role, answers, fingerprint
from padgrade.formats.files import Files
from padgrade.formats.notes import Code
from padgrade.marks import autograded, flags
from padgrade.marks.attempts import now, read_submission
from padgrade.marks.gradebook import Gradebook, Graded
from padgrade.marks.lateness import timing
from padgrade.marks.ledger import writing
from padgrade.marks.records import (
    Answer,
    Attempt,
    Basis,
    Decision,
    DecisionKind,
    Facts,
    Stamp,
    StoredResult,
)

BATCH_SECONDS = 0.5  # results are committed together, this often
MAX_WAITING = 32 * 2**20  # bytes of submissions that are read ahead of the workers
MAX_ANSWER = 20_000  # characters of one cell that are kept for feedback


@dataclass
class Job:
    """What has to be done for one student. Each dict is by notebook."""

    attempt: Attempt
    files: Files
    stamps: dict[str, Stamp]
    to_run: list[str] = field(default_factory=list)
    results: dict[str, StoredResult] = field(default_factory=dict)  # that are to be stored


class Grader:
    """Grades the attempts in `facts`, which have been recorded."""

    def __init__(self, assignment: Assignment, task: Task, facts: Facts) -> None:
        self.assignment, self.facts = assignment, facts
        self.task = replace(task, unproven=unproven(assignment, task))
        with writing(assignment) as store:
            Gradebook(store.db, assignment).write_points()
            store.add_decisions(_unrecorded_marks(facts, {}))

    def grade_class(self, workers: Workers, force: bool, advance: Callable[[], object]) -> int:
        """Grade what is new or has changed, or with `force` all. Return how many were run."""
        jobs = (self._plan(student, force) for student in sorted(self.facts.attempts))
        batch, due, count = [], time.monotonic() + BATCH_SECONDS, 0
        for job in self._run(jobs, workers, advance):
            if job:
                batch.append(job)
                count += bool(job.to_run)
            if batch and time.monotonic() > due:
                self._commit(batch)
                batch, due = [], time.monotonic() + BATCH_SECONDS
        self._commit(batch)
        return count

    def grade_student(self, student: str, force: bool) -> None:
        """Grade one student in this process."""
        if job := self._plan(student, force):
            self._add_results(
                job, grade_files(job.files, self.task, job.to_run) if job.to_run else {}
            )
            self._require_no_loss(job)
            self._commit([job])
        autograded.remove_if_empty(self.assignment, student)

    def _plan(self, student: str, force: bool) -> Job | None:
        """Return what a student needs, or None if they have no files or their results stand."""
        assignment, attempt = self.assignment, self.facts.attempt(student)
        submission = read_submission(assignment, attempt)
        if not (files := submission.digest):
            return None
        job = Job(
            attempt,
            submission.files,
            {name: self._stamp(files, name) for name in assignment.masters},
        )
        for name, stamp in job.stamps.items():
            stored = self.facts.results.get(student, {}).get(name)
            if force or not stored or stored.stamp != stamp or _may_be_fixed(stored.result):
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

    def _stamp(self, files: str, notebook: str) -> Stamp:
        task, assignment = self.task, self.assignment
        settings = [task.timeout, task.memory, assignment.demos, task.unproven.get(notebook, [])]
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
                return workers.executor.submit(grade_sent, job.files, task, job.to_run)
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
            raise CourseError(
                "The grading processes, or their scheduler, were lost. Finished results are kept. "
                "Run this again to do the rest, with fewer --jobs if memory ran out."
            ) from None

    def _add_results(self, job: Job, results: dict[str, Result]) -> None:
        job.files = {}
        for name, result in results.items():
            bare = StoredResult(
                result, job.attempt.number, job.stamps[name], self.assignment.points[name]
            )
            job.results[name] = with_answers(bare, self.assignment.masters[name])

    def _require_no_loss(self, job: Job) -> None:
        """Keep the earlier result in place of one that failed, which formgrader could not show."""
        for name, new in job.results.items():
            old = self.facts.results.get(job.attempt.student, {}).get(name)
            is_same = old and (old.stamp.files, old.stamp.tests) == (
                new.stamp.files,
                new.stamp.tests,
            )
            if old and is_same and old.result.ran and new.result.state is Ending.FAILED:
                cause = "; ".join(map(str, new.result.notes))
                raise CourseError(f"{cause}. The earlier marks are kept. Run: padgrade doctor")

    def _commit(self, batch: list[Job]) -> None:
        """Store a batch's results in one transaction.

        Their graded notebooks are deleted before it and written after it, so none is ever another
        result's. If a kill leaves one missing, the next run grades that student again.
        """
        assignment = self.assignment
        results = {job.attempt.student: job.results for job in batch}
        notebooks = [
            (autograded.notebook_path(assignment, student, name), stored)
            for student in results
            for name, stored in results[student].items()
        ]
        with writing(assignment) as store:
            for path, _stored in notebooks:
                path.unlink(missing_ok=True)
            facts = store.load(assignment, results)  # as of now, since markers may be at work
            decisions = list(_unrecorded_marks(facts, results))
            store.add_decisions(decisions)
            for decision in decisions:
                facts.decisions.setdefault(decision.student, []).append(decision)
            store.put_results(results)
            graded = {job.attempt.student: self._graded(job, facts) for job in batch}
            book = Gradebook(store.db, assignment)
            book.write_auto_marks(graded)

        if book.has_due_date and not assignment.policy.due:
            self._apply_nbgrader_penalties(graded)
        for path, stored in notebooks:
            if stored.result.cells:
                autograded.write_notebook(path, stored.result.cells, stored)
        for student in results:
            autograded.remove_if_empty(assignment, student)

    def _graded(self, job: Job, facts: Facts) -> Graded:
        student, assignment = job.attempt.student, self.assignment
        results, outdated = facts.results.get(student, {}) | job.results, []
        for name, entries in facts.entries.get(student, {}).items():
            for id, entry in entries.items():
                decision = facts.last_mark(student, name, id)
                if decision and entry.by_hand and results[name].result.ran:
                    seen, new = Basis(*decision.basis), results[name].basis(id)
                    outdated += [(name, id)] if flags.has_changed(seen, new, entry) else []
        handed_in = timing(assignment.course.settings, assignment.policy, job.attempt).handed_in
        return Graded({name: results[name] for name in assignment.masters}, handed_in, outdated)

    def _apply_nbgrader_penalties(self, graded: dict[str, Graded]) -> None:
        """Run nbgrader's late plug-in, for a course that keeps its due dates in the gradebook."""
        from nbformat.v4 import new_notebook  # these take a second to import
        from nbgrader.preprocessors import AssignLatePenalties

        course = self.assignment.course
        for student, (notebooks, _time, _outdated) in graded.items():
            for name in (name for name in notebooks if notebooks[name].result.ran):
                names = {"assignment": self.assignment.name, "student": student, "notebook": name}
                resources = {"nbgrader": names | {"db_url": course.layout.db_url}}
                AssignLatePenalties(config=course.config).preprocess(new_notebook(), resources)


def _may_be_fixed(result: Result) -> bool:
    """Return whether the cure for this result is made on the machine, where no stamp can see it."""
    codes = {note.code for note in result.notes}
    return result.state is Ending.FAILED or bool(
        codes & {Code.PACKAGE_MISSING, Code.SANDBOX_REFUSED}
    )


def _unrecorded_marks(facts: Facts, new: dict[str, dict[str, StoredResult]]) -> Iterator[Decision]:
    """Yield a decision for each entry made in formgrader, while it is known what it was made on."""
    for student, notebooks in facts.entries.items():
        for name, entries in notebooks.items():
            for id, entry in ((id, entry) for id, entry in entries.items() if entry.by_hand):
                last = facts.last_mark(student, name, id)
                if stored := facts.results.get(student, {}).get(name):
                    basis = flags.basis_of_entry(entry, last, stored, id)
                elif (stored := new.get(student, {}).get(name)) and not last:
                    basis = stored.basis(id)  # stock nbgrader graded it, and left only its mark
                    if entry.auto is not None and basis.share is not None and basis.points:
                        basis = basis._replace(share=entry.auto / basis.points)
                else:
                    continue
                if not last or (last.value, last.basis) != (entry.by_hand, list(basis)):
                    subject = f"{name}/{id}"
                    yield Decision(
                        student,
                        DecisionKind.MARK,
                        subject,
                        entry.by_hand,
                        list(basis),
                        "formgrader",
                        now(),
                    )


def with_answers(stored: StoredResult, master: list[Cell]) -> StoredResult:
    """Return the record with what it keeps of the cells: the answers, and what markers go by."""
    result = stored.result
    stubs = {cell.grade_id: cell.source for cell in master if cell.is_answer}
    untouched = [cell for cell in result.cells if stubs.get(cell.grade_id) == cell.source]
    if any(note.is_open_flag and not note.code.holds_marks for note in result.notes):
        untouched = [cell for cell in untouched if not cell.is_graded]  # it may be elsewhere
    by_hand = [cell for cell in result.cells if cell.role in (Role.WRITTEN, Role.TASK)]
    return replace(
        stored,
        answers={
            grade_id: [Answer(cell.type, _shortened(cell.source)) for cell in cells]
            for grade_id, cells in answers(result.cells).items()
        },
        untouched=[cell.grade_id for cell in untouched],
        contexts={cell.grade_id: _context(cell, result) for cell in by_hand},
        views={cell.grade_id: _view(cell, result) for cell in by_hand},
    )


def _context(marked: Cell, result: Result) -> int:
    text = "\n".join(cell.source for cell in autograded.cells_used_by(marked, result.cells))
    everything = f"{text}\n{marked.source}"
    files = [checksum for name, checksum in result.beside.items() if is_named(name, everything)]
    return fingerprint(f"{text}{sorted(files)}")


def _view(marked: Cell, result: Result) -> int:
    shown = [c for c in autograded.cells_shown_with(marked, result.cells) if c.source.strip()]
    pictures = [sorted(map(str, cell.attachments.values())) for cell in shown]
    return fingerprint(f"{[cell.source.strip() for cell in shown]}{pictures}")


def _shortened(text: str) -> str:
    is_long = len(text) > MAX_ANSWER
    return f"{text[:MAX_ANSWER]}\n… [{fingerprint(text):08x}]" if is_long else text
