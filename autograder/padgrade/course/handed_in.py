"""What one student handed in, and when."""

import contextlib
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple

import msgspec
from nbgrader.utils import parse_utc

from padgrade.course.assignments import Assignment
from padgrade.errors import CourseError
from padgrade.formats.archives import Files
from padgrade.formats.files import digest, paths_in, read_all
from padgrade.formats.notes import Note, Unreadable, remark
from padgrade.formats.stored import store, stored
from padgrade.formats.text import as_text, read_text

ORIGIN, WORKSHEET = ".origin.json", ".worksheet.json"
TIMESTAMP = "timestamp.txt"  # from `nbgrader collect`
RECEIPT = "receipt.txt"  # Blackboard's own record of an attempt
TYPED_IN = re.compile(r"(?m)^Submission Field:\s*+(?!There is no student|Comments:|Files:)\S")
ANONYMOUS = "anon_"  # how Canvas starts a key that hides the student


class Platform(StrEnum):
    NONE = ""  # it was put in `submitted/` by hand
    FOLDER = auto()
    CANVAS = auto()
    MOODLE = auto()
    BLACKBOARD = auto()


class StandIn(StrEnum):
    """How an attempt came to count in place of one that could not be read."""

    NONE = ""
    EARLIER = auto()  # it was handed in before that one
    REPLACEMENT = auto()  # it came outside the platform, and has that one's time


@dataclass(frozen=True)
class Origin:
    """What the platform's download said about an attempt. It is kept beside the files."""

    platform: Platform = Platform.NONE
    key: str = ""  # what the platform's grade sheet knows the student by
    name: str = ""
    title: str = ""  # of the assignment, on the platform
    order: int = 0  # larger for a later attempt; 0 if the platform does not say
    time: str = ""  # in ISO form, on the course's clock
    flagged: bool = False  # as late
    fetched: str = ""  # when it was last brought in
    digest: str = ""  # of the files as they came
    problem: str = ""  # why they could not be unpacked
    stand_in: StandIn = StandIn.NONE
    attachment: int = 0  # on Canvas: the newest notebook, or else the newest file
    attachment_name: str = ""

    @property
    def is_anonymous(self) -> bool:
        return self.platform is Platform.CANVAS and self.key.startswith(ANONYMOUS)

    @classmethod
    def load(cls, folder: Path) -> "Origin":
        with contextlib.suppress(msgspec.ValidationError):
            return msgspec.convert(stored(folder / ORIGIN), cls)
        return cls()

    def save(self, folder: Path) -> None:
        store(folder / ORIGIN, self)


class Participant(NamedTuple):
    """As Moodle's worksheet has them. A download has only a name, which may be a group's."""

    name: str
    email: str
    has_namesake: bool


@dataclass(frozen=True)
class Worksheet:
    """What Moodle's worksheet last said of an attempt. Times are as in `Origin`."""

    time: str = ""
    unread_time: str = ""  # as the worksheet has it, if it could not be read
    later_time: str = ""  # of an unreadable attempt that this one stands in for
    due: str = ""  # with any override or extension
    unread_due: str = ""
    is_draft: bool = False
    members: list[str] = field(default_factory=list)  # a group's names and participant numbers
    authors: list[Participant] = field(default_factory=list)

    @classmethod
    def load(cls, folder: Path) -> "Worksheet":
        with contextlib.suppress(msgspec.ValidationError):
            return msgspec.convert(stored(folder / WORKSHEET), cls)
        return cls()

    def save(self, folder: Path) -> None:
        store(folder / WORKSHEET, self)


class Work(NamedTuple):
    """Where the files are that a student's marks are for."""

    folder: str = ""  # its name, in submitted/
    origin: Origin = Origin()


@dataclass
class Submission:
    files: Files = field(default_factory=dict)
    problem: Note | None = None  # why there are no files, although something was handed in
    receipt: Files = field(default_factory=dict)  # which is not the student's own

    def __bool__(self) -> bool:
        return bool(self.files or self.problem)

    @property
    def digest(self) -> str:
        """Empty if nothing was handed in."""
        if self.problem:
            return str(self.problem)
        return digest(self.files | self.receipt) if self.files else ""


def submission(assignment: Assignment, student: str) -> Submission:
    folder = assignment.path("submitted", student)
    try:
        paths = paths_in(folder)
        if not paths and (problem := Origin.load(folder).problem):
            raise Unreadable("it could not be unpacked: {}", problem)
        paths = paths or _misfiled(assignment, student)
        paths.pop(TIMESTAMP, None)
        files = read_all(paths)
        receipt = {RECEIPT: files.pop(RECEIPT)} if _has_bare_receipt(folder, files) else {}
        return Submission(files, receipt=receipt)
    except Unreadable as cause:
        return Submission(problem=cause.note)
    except OSError as error:
        return Submission(problem=remark("it could not be opened: {}", error.strerror))


def _has_bare_receipt(folder: Path, files: Files) -> bool:
    """Blackboard also keeps in it any text that the student typed, which may be an answer."""
    if RECEIPT not in files or len(files) == 1:
        return False
    is_blackboards = Origin.load(folder).platform is Platform.BLACKBOARD
    return is_blackboards and not TYPED_IN.search(as_text(files[RECEIPT]))


def _misfiled(assignment: Assignment, student: str) -> dict[str, Path]:
    """Files named after this assignment, in the student's folder but not in an assignment's."""
    folder = assignment.course.path("submitted", ".", student)
    words = [name.lower() for name in (assignment.name, *assignment.masters)]
    return {
        f"{student}/{name}": path
        for name, path in paths_in(folder).items()
        if any(word in name.lower() for word in words)
        and not (assignment.course.path("source", name.partition("/")[0]).is_dir() and "/" in name)
    }


def handed_in_at(assignment: Assignment, student: str) -> datetime | None:
    """Raises ValueError if there is a record of it that cannot be read."""
    folder = assignment.path("submitted", student)
    try:
        if time := Worksheet.load(folder).time or Origin.load(folder).time:
            return assignment.on_the_clock(time)
        if (path := folder / TIMESTAMP).is_file():
            when: datetime = parse_utc(read_text(path).strip())
            return when.replace(tzinfo=UTC)
    except (OverflowError, CourseError) as error:
        raise ValueError from error
    return None
