"""What one server knows, what one request is about, and how a page is put together."""

import contextlib
import functools
import hashlib
import json
import operator
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import jinja2
import msgspec

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.roster import Roster, read_roster
from padgrade.errors import CourseError
from padgrade.execution.runtimes import Sandbox
from padgrade.marks.deciding import Conflict
from padgrade.marks.ledger import class_marks, graded_assignments
from padgrade.marks.model import ClassMarks, Pending, StudentMarks
from padgrade.reports.pages import PAGES
from padgrade.reports.summary import show_time
from padgrade.screen.jobs import Job, Order, refresh, start_background
from padlib.language import N_, _, current

IDLE_SECONDS = 20
ROWS = 100  # of a table, on one page
BUSY = N_("padgrade is busy in this course, so nothing was changed. Try again when it is done.")
PENDING = {
    Pending.MISSING: N_("Nothing handed in"),
    Pending.UNREADABLE: N_("Unreadable"),
    Pending.NOT_GRADED: N_("Not graded"),
    Pending.UNMARKED: N_("To mark"),
    Pending.WITHHELD: N_("A test gave no mark"),
    Pending.FLAGGED: N_("Flagged"),
    Pending.LATENESS_UNKNOWN: N_("Lateness unknown"),
    Pending.QUESTION: N_("Open question"),
}


def stamp(*seen: object) -> str:
    """Return a digest of what a person was shown, which a form sends back with their decision."""
    return hashlib.sha256(ascii(seen).encode()).hexdigest()[:16]


def students_stamp(students: Sequence[StudentMarks]) -> str:
    """Return a digest of these students' work, marks and doubts."""
    work = [
        (s.id, s.files, s.work.number, s.score, s.is_settled, s.timing.due, s.questions)
        for s in students
    ]
    notes = [[(each.code.value, each.is_resolved) for each in s.all_notes] for s in students]
    return stamp(work, notes, [[m.entry.by_hand for m in s.marks.values()] for s in students])


SCREENS = PAGES.overlay(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader(f"padgrade.{p}") for p in ("screen", "reports")]
    )
)
SCREENS.globals |= {"PENDING": PENDING, "stamp": stamp, "students_stamp": students_stamp}
SCREENS.tests["contains"] = operator.contains
SCREENS.filters |= {"get": dict.get, "clock": show_time, "json": json.dumps}


class Download(NamedTuple):
    """A file for the browser to save."""

    name: str
    data: bytes


class Screen:
    """One course, as one server has it open. The store alone holds what is decided."""

    def __init__(self, root: Path, sandbox: Sandbox | None, jobs: int, scratch: Path) -> None:
        course = Course.open(root, sandbox)
        graded_assignments(course)  # which checks the gradebook, and upgrades an old course
        with contextlib.suppress(CourseError):  # which the first page then shows
            read_roster(course.settings)
        self.root, self.sandbox, self.jobs, self.scratch = course.root, sandbox, jobs, scratch
        self.job: Job | None = None  # the latest
        self.background = start_background()
        self.refreshing: Future[None] | None = None  # the latest renewal of pages on the disk
        self.decided: dict[str, float] = {}  # when, for each assignment whose pages are behind
        self.latest: ClassMarks | None = None  # from which answers are shown to a marker
        self.deciding = threading.RLock()  # so that nothing comes between a check and its decision
        self.reading = threading.Lock()  # since two classes at once take longer than in turn
        self.is_in_doubt = False  # the gradebook failed its last check

    def course(self) -> Course:
        """Return the course with its settings as they are now."""
        course = Course.open(self.root, self.sandbox, is_served=not self.is_in_doubt)
        if self.is_in_doubt:
            course.database.check()
            self.is_in_doubt = False
        return course

    def plain(self, error: Exception | str) -> str:
        """Return an error's message, with a dropped file under the name that its owner knows."""
        words = re.sub(rf"{re.escape(str(self.scratch))}[/\\]\w+[/\\]?(\.all.)?", "", str(error))
        if isinstance(error, OSError):
            return _("{error}. Check the permissions and the free space.").format(error=words)
        return words

    def require_idle(self) -> None:
        """Refuse what would have to wait for this server's own job."""
        if self.job and self.job.is_running:
            raise CourseError(_(BUSY))

    def if_busy(self) -> None:
        """Refuse to wait for the course's lock, unless only a renewal of pages holds it."""
        if not self.refreshing or self.refreshing.done():
            raise CourseError(_(BUSY))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Keep the backups and the pages on the disk up to date, now and then and at the end."""
        has_ended = threading.Event()

        def keep_house() -> None:
            self._back_up()
            while not has_ended.wait(IDLE_SECONDS):
                self._back_up()
                if self.decided and max(self.decided.values()) < time.monotonic() - IDLE_SECONDS:
                    names, self.decided = set(self.decided), {}
                    self.refreshing = self.background.submit(refresh, self.root, names)

        threading.Thread(target=keep_house, daemon=True).start()
        try:
            yield
        finally:
            has_ended.set()
            if self.job:
                self.job.stop()
            self._back_up()
            self.background.shutdown(cancel_futures=True)
            if self.decided and not self.is_in_doubt:
                refresh(self.root, set(self.decided))

    def _back_up(self) -> None:
        try:
            self.course().database.back_up()
        except CourseError:  # which the next request then meets
            self.is_in_doubt = True


@dataclass
class Request:
    """One request, which reads the course anew."""

    screen: Screen
    path: str
    fields: dict[str, str]
    xsrf: str

    def __getitem__(self, key: str) -> str:
        return self.fields.get(key, "")

    @property
    def name(self) -> str:
        """The assignment's, or "" on a page of the whole course."""
        return self["assignment"]

    @functools.cached_property
    def course(self) -> Course:
        """The course."""
        return self.screen.course()

    @functools.cached_property
    def assignment(self) -> Assignment:
        """The assignment."""
        return Assignment.open(self.course, self.name)

    @functools.cached_property
    def marks(self) -> ClassMarks:
        """The class's marks as they stand."""
        with self.screen.reading:
            marks = self.screen.latest = class_marks(self.assignment)
        return marks

    @property
    def recent_marks(self) -> ClassMarks:
        """Marks that are no older than those of the page that asks, to show a part of that page."""
        latest = self.screen.latest
        return latest if latest and latest.assignment.name == self.name else self.marks

    @functools.cached_property
    def students(self) -> list[StudentMarks]:
        """Those whom a form is about, provided that they are as its page showed them."""
        students = self.marks.find(self.parsed("students", list[str]))
        self.require_seen(students_stamp(students))
        return students

    def parsed(self, key: str, kind: Any) -> Any:
        """Return a field that holds JSON."""
        try:
            return msgspec.json.decode(self[key], type=kind)
        except msgspec.MsgspecError as error:
            raise CourseError(f"{key}: {error}") from None

    def number(self, key: str) -> float:
        """Return a field as a number, however its decimals are marked."""
        try:
            return float(self[key].replace(",", ".").replace("−", "-"))
        except ValueError:
            raise CourseError(_("Type a number, such as 1.5.")) from None

    def require_seen(self, now: str) -> None:
        """Refuse a decision that was made on a page that is out of date."""
        if self["seen"] != now:
            raise Conflict(
                _("This has changed since the page was opened, so nothing was saved. Reload it.")
            )

    @functools.cached_property
    def roster(self) -> Roster:
        """The class list."""
        return read_roster(self.course.settings)

    def roster_name(self, id: str) -> str:
        """Return the name that the class list has for an id, or else that id."""
        row = self.roster.students.get(self.roster.ids.find(id))
        return row.name if row and row.name and row.name not in id else id

    def start_job(
        self, work: Callable[..., None], drop: Path | None = None, **options: Any
    ) -> None:
        """Have a method of `JobProcess` do its work on the assignment."""
        screen = self.screen
        with screen.deciding:
            self.course.require(self.name)
            screen.require_idle()
            order = Order(screen.root, screen.sandbox, screen.jobs, current(), self.name, drop)
            screen.job = Job(order, work, **options)

    def note_change(self) -> None:
        """Remember that the assignment's pages on the disk may be behind."""
        self.screen.decided = self.screen.decided | {self.name: time.monotonic()}

    def link(self, path: str = "", /, **fields: object) -> str:
        """Return the address of a page of this assignment, or by default of this one, altered."""
        kept = {"assignment": self.name} if path else self.fields | {"token": "", "lang": ""}
        query = urlencode({key: value for key, value in (kept | fields).items() if value})
        return f"{path or self.path}?{query}".removesuffix("?")

    def paged(self, items: Sequence[Any], size: int) -> tuple[Sequence[Any], int, int]:
        """Return the items on the page that was asked for, its number, and the last page's."""
        last = max(-(-len(items) // size), 1)
        page = min(max(int(self["page"][:9]) if self["page"].isdecimal() else 1, 1), last)
        return items[(page - 1) * size : page * size], page, last

    def render(self, template: str, **context: Any) -> str:
        """Return a page."""
        shared = {"request": self, "link": self.link, "job": self.screen.job, "language": current()}
        return SCREENS.get_template(template).render(shared | context)
