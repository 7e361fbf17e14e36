"""The screen's slow work, which is done in other processes so that no page waits for it.

Each kind of work imports its libraries late, since the server needs none of them.
"""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.execution import tuning
from padgrade.execution.runtimes import UNCONFINED, Sandbox
from padgrade.formats.files import delete
from padgrade.lms.sheets import GradeSheet, as_lines
from padgrade.marks.ledger import class_marks, graded_assignments
from padgrade.marks.records import Platform
from padgrade.reports import tallies
from padgrade.reports.summary import listed
from padgrade.workflow.returning import kept_sheet, refresh_pages
from padgrade.workflow.settings import linking
from padlib.language import _, use_locale

if TYPE_CHECKING:
    from padgrade.lms.api.site import Site

MAX_MOVED = 10


class Order(NamedTuple):
    """Where a job is done, and on what."""

    root: Path
    sandbox: Sandbox | None
    jobs: int
    language: str
    name: str  # the assignment's
    drop: Path | None = None  # a folder of dropped files, to delete at the end


class Job:
    """A job as the server sees it. Its `work` is a method of `JobProcess`."""

    def __init__(self, order: Order, work: Callable[..., None], **options: Any) -> None:
        self.order, self.options, self.said = order, options, list[str]()
        self.stage, self.error, self.progress = _("Starting"), "", (0, 0)
        self.is_running, self.was_stopped = True, False
        self.choices, self.preview = (), None  # the platform's assignments; what a push would send
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe(duplex=False)
        self.process = context.Process(target=JobProcess(order, theirs).run, args=(work, options))
        self.process.start()
        theirs.close()
        self.listener = threading.Thread(target=self._listen, args=[ours], daemon=True)
        self.listener.start()

    def _listen(self, pipe: Connection) -> None:
        with pipe, contextlib.suppress(EOFError, OSError):
            while True:
                values = pipe.recv()
                self.said += values.pop("said", [])
                vars(self).update(values)
        self.process.join()
        if self.process.exitcode and not self.was_stopped:
            with use_locale(self.order.language):
                self.error = _("That failed, and your terminal says why.")
        if self.order.drop:
            delete(self.order.drop)
        self.is_running = False

    def stop(self) -> None:
        """End it. What it has stored stays."""
        if self.is_running:
            self.was_stopped = True
            self.process.terminate()
            self.listener.join()


class JobProcess(NamedTuple):
    """A job in its own process, which holds the course's lock and reports to the server's `Job`."""

    order: Order
    pipe: Connection

    def run(self, work: Callable[..., None], options: dict[str, Any]) -> None:
        """Do the work, and report any error that the user can fix."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers are ended too
        tuning.skip_unused_parser()
        tuning.collect_garbage_seldom()
        language = self.order.language
        with contextlib.suppress(KeyboardInterrupt, BrokenPipeError), use_locale(language):
            waiting = _("Waiting for another padgrade in this course")
            try:
                with self._course().lock(lambda: self._show(waiting)):
                    work(self, **options)
            except (CourseError, OSError) as error:
                self._tell(error=str(error))

    def _course(self) -> Course:
        return Course.open(self.order.root, self.order.sandbox)

    def _tell(self, **values: object) -> None:
        """Set these attributes of the `Job`. What is `said` is added to its lines."""
        self.pipe.send(values)

    def _show(self, stage: str, done: int = 0, total: int = 0) -> None:
        self._tell(stage=stage, progress=(done, total))

    def release(self) -> None:
        """Release the assignment from its source."""
        from padgrade.course.releasing import release

        self._show(_("Trying the tests on your solution"))
        with use_locale("en"):  # so that students get the same files as from the command
            self._tell(said=release(self._course(), self.order.name))
        words = _(
            "Released {name}. To give it to students, run padgrade site DIR or "
            "padgrade handout DIR."
        )
        self._tell(said=[words.format(name=self.order.name)])

    def grade(self, download: Path | None = None, **options: Any) -> None:
        """Import any download, and grade. The options are those of `GradeOptions`."""
        from padgrade.execution import workers
        from padgrade.workflow.grading import GradeOptions, grade_assignment

        grading, writing = _("Grading"), _("Writing the feedback")
        self._show(_("Reading what was handed in"))
        assignment = Assignment.open(self._course(), self.order.name)
        if (kept := kept_sheet(assignment)) and kept.platform is Platform.MOODLE:
            options["worksheet"] = GradeSheet(*kept).layout.rows
        with workers.local(self.order.jobs, self.order.sandbox) as pool:
            run = grade_assignment(
                assignment,
                pool,
                GradeOptions(download, **options),
                lambda line: self._tell(said=[line]),
                lambda done, total: self._show(grading if done < total else writing, done, total),
            )
        if run.ran or not download:
            self._tell(said=[_("Graded just now: {number}.").format(number=run.ran)])
        if run.moved:
            words = _("Marks that have moved since it was last graded: {marks}.")
            self._tell(said=[words.format(marks=listed(run.moved, MAX_MOVED, "; "))])
        if assignment.course.sandbox is Sandbox.NONE:
            self._tell(said=[UNCONFINED])

    def pull(self, regroup: bool, platform_id: int | None) -> None:
        """Fetch what is new on the platform, and grade it. `linking` explains `platform_id`."""
        from padgrade.lms.api.pulling import pull

        pulled = None
        with self._platform() as (assignment, site), linking(assignment, platform_id) as linked:
            pulled = pull(linked, site, regroup)
        if pulled:
            self._tell(said=pulled.said)
            self.grade()

    def push(self, provisional: bool, seen: str) -> None:
        """Show what would be sent, or send it if its digest is still the one that was `seen`."""
        from padgrade.workflow import pushing

        def confirm(preview: pushing.Preview) -> bool:
            if preview.digest == seen:
                return True
            self._tell(preview=preview)
            if seen:
                words = _("Marks or work have changed since you looked, so nothing was sent.")
                raise CourseError(words)
            return False

        with self._platform() as (assignment, site):
            sent, failed = pushing.push(assignment, site, provisional, confirm)
            if failed:
                self._tell(error=" ".join([_("These were not:"), *as_lines(failed)]))
            if seen:
                self._tell(said=[_("Marks that were sent, and read back: {}.").format(sent)])

    @contextlib.contextmanager
    def _platform(self) -> Iterator[tuple[Assignment, "Site"]]:
        """Yield the assignment and its site. If a person must choose one there, ask them."""
        from padgrade.lms.api.opening import NotChosen, connect

        assignment = Assignment.open(self._course(), self.order.name)
        try:
            with connect(assignment.course.settings, self._show) as site:
                yield assignment, site
        except NotChosen as error:
            self._tell(choices=error.choices, said=[str(error)])
        assignment.course.database.back_up()


def start_background() -> Executor:
    """Return a process for `count` and `refresh`, which starts when it is first needed."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_background)


def _start_background() -> None:
    from padgrade.execution.workers import start_worker

    start_worker()
    if hasattr(os, "nice"):
        os.nice(19)  # a page that someone waits for goes first


def count(root: Path, name: str) -> tallies.Tally:
    """Count one assignment's class."""
    return tallies.count(class_marks(Assignment.open(Course.open(root, is_served=True), name)))


def refresh(root: Path, names: set[str]) -> None:
    """Renew these assignments' pages on the disk. "" stands for them all."""
    with contextlib.suppress(CourseError, OSError):  # the next export would renew them
        course = Course.open(root, is_served=True)
        graded = graded_assignments(course)
        for name in graded if "" in names else graded & names:
            refresh_pages(class_marks(Assignment.open(course, name)))
