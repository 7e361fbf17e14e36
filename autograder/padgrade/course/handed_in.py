"""What one student handed in, and when."""

import contextlib
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum, auto
from pathlib import Path

import msgspec
from nbgrader.utils import parse_utc

from padgrade.course.assignments import Assignment
from padgrade.errors import CourseError
from padgrade.formats.archives import Files
from padgrade.formats.files import digest, paths_in, read_all
from padgrade.formats.notes import Note, Unreadable, remark
from padgrade.formats.stored import store, stored
from padgrade.formats.text import read_text

ORIGIN, WORKSHEET = ".origin.json", ".worksheet.json"
TIMESTAMP = "timestamp.txt"  # from `nbgrader collect`


class Platform(StrEnum):
    NONE = ""  # it was put in `submitted/` by hand
    FOLDER = auto()
    CANVAS = auto()
    MOODLE = auto()
    BLACKBOARD = auto()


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

    @classmethod
    def load(cls, folder: Path) -> "Origin":
        with contextlib.suppress(msgspec.ValidationError):
            return msgspec.convert(stored(folder / ORIGIN), cls)
        return cls()

    def save(self, folder: Path) -> None:
        store(folder / ORIGIN, self)


def platforms_time(folder: Path) -> str:
    """What Moodle's worksheet last said of this attempt, or else what the download did."""
    return str(stored(folder / WORKSHEET).get("time", Origin.load(folder).time))


@dataclass
class Submission:
    files: Files = field(default_factory=dict)
    problem: Note | None = None  # why there are no files, although something was handed in

    def __bool__(self) -> bool:
        return bool(self.files or self.problem)

    @property
    def digest(self) -> str:
        return str(self.problem) if self.problem else digest(self.files)


def submission(assignment: Assignment, student: str) -> Submission:
    folder = assignment.path("submitted", student)
    try:
        paths = paths_in(folder)
        if not paths and (problem := Origin.load(folder).problem):
            raise Unreadable("it could not be unpacked: {}", problem)
        paths = paths or _misfiled(assignment, student)
        paths.pop(TIMESTAMP, None)
        return Submission(read_all(paths))
    except Unreadable as cause:
        return Submission(problem=cause.note)
    except OSError as error:
        return Submission(problem=remark("it could not be opened: {}", error.strerror))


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
        if time := platforms_time(folder):
            return assignment.on_the_clock(time)
        if (path := folder / TIMESTAMP).is_file():
            when: datetime = parse_utc(read_text(path).strip())
            return when.replace(tzinfo=UTC)
    except (OverflowError, CourseError) as error:
        raise ValueError from error
    return None
