"""Decide which of a student's attempts counts. The others are kept in `attempts/`."""

import contextlib
import itertools
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum, auto
from pathlib import Path

from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import RECEIPT, TIMESTAMP, WORKSHEET, Origin, Platform, StandIn
from padgrade.formats.archives import Files
from padgrade.formats.files import atomic_write, paths_in, read_all
from padgrade.formats.notes import Note, Unreadable
from padgrade.submission.finding import find


class Arrival(StrEnum):
    NEW = auto()
    RESUBMITTED = auto()
    UNCHANGED = auto()
    OLDER = "older than what is here"
    RESCUED = "in place of an unreadable attempt"


class Attempts:
    """One student's, at one assignment."""

    def __init__(self, assignment: Assignment, student: str) -> None:
        self.assignment = assignment
        self.folder, self.shelf = (
            assignment.path("submitted", student),
            assignment.attempts(student),
        )

    def add(self, files: Files, origin: Origin, is_last: bool) -> Arrival:
        """Make this the one that counts, unless a later one is there. `is_last` in its download."""
        if not self.folder.exists():
            self._put(files, origin)
            return Arrival.NEW
        current, is_plain = Origin.load(self.folder), origin.platform is Platform.FOLDER
        # In both of these the files stay, with any repair that staff have made.
        if current.stand_in and is_plain and _holds(self.folder, files):
            return Arrival.UNCHANGED
        if _is_same(current, origin):
            self._refresh(current, origin)
            return Arrival.UNCHANGED

        is_shelved = any(_is_same(Origin.load(place), origin) for place in self._shelved())
        is_older = is_shelved or (
            current.platform == origin.platform and origin.order < current.order
        )
        if is_last and (is_older or is_plain) and self._rescue(files, origin, is_older):
            return Arrival.RESCUED
        if not is_older:
            self._put(files, origin)
            return Arrival.RESUBMITTED
        if not is_shelved:
            with self._staged(files, origin) as staged:
                self._shelve(staged)
        return Arrival.OLDER

    def _refresh(self, current: Origin, origin: Origin) -> None:
        if origin.is_anonymous and not current.is_anonymous:
            return
        origin = replace(origin, time=origin.time or current.time, stand_in=current.stand_in)
        if current.stand_in is StandIn.EARLIER:  # the first fetch is all that dates it
            origin = replace(origin, fetched=current.fetched)
        origin.save(self.folder)

    def _rescue(self, files: Files, origin: Origin, is_older: bool) -> bool:
        """Put readable files in place of unreadable ones, with the time that is theirs."""
        if self._is_readable(_files(self.folder)) or not self._is_readable(files):
            return False
        readable = (p for p in reversed(self._shelved()) if self._is_readable(_files(p)))
        best = next(readable, None)
        earlier = Origin.load(best) if best else Origin()
        if best and (_is_same(earlier, origin) or (not origin.order and _holds(best, files))):
            self._put(_files(best), replace(earlier, stand_in=StandIn.EARLIER), dated_as=best)
        elif is_older:
            if best and origin.order <= earlier.order:
                return False  # readable work that is later than this is on the shelf
            self._put(files, replace(origin, stand_in=StandIn.EARLIER))
        elif self._is_dated() and TIMESTAMP not in files:
            # It came outside the platform, so it takes the other's time, and its row in the sheet.
            kept = replace(Origin.load(self.folder), digest=origin.digest, problem="")
            self._put(files, replace(kept, stand_in=StandIn.REPLACEMENT), dated_as=self.folder)
        else:
            return False  # there is no time to keep, so it is a resubmission like any other
        return True

    def _is_dated(self) -> bool:
        by_platform = Origin.load(self.folder).platform not in (Platform.NONE, Platform.FOLDER)
        return by_platform or (self.folder / TIMESTAMP).is_file()

    def _is_readable(self, files: Files) -> bool:
        found = find(files, self.assignment.masters).values()
        return any(found) and not any(isinstance(each, Note) for each in found)

    def _shelved(self) -> list[Path]:
        """From the earliest."""
        places = self.shelf.glob("*")
        return sorted(places, key=lambda p: (Origin.load(p).order, len(p.name), p.name))

    def _put(self, files: Files, origin: Origin, dated_as: Path | None = None) -> None:
        with self._staged(files, origin) as staged:
            for record in (dated_as / name for name in (TIMESTAMP, WORKSHEET) if dated_as):
                if record.is_file():
                    atomic_write(staged / record.name, record.read_bytes())
            if self.folder.exists():
                self._shelve(self.folder)
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staged, self.folder)

    @contextlib.contextmanager
    def _staged(self, files: Files, origin: Origin) -> Iterator[Path]:
        root = self.assignment.course.root
        with tempfile.TemporaryDirectory(prefix=".import-", dir=root) as staging:
            staged = Path(staging, "attempt")
            for name, data in files.items():
                atomic_write(staged / name, data)
            origin.save(staged)
            yield staged

    def _shelve(self, folder: Path) -> None:
        self.shelf.mkdir(parents=True, exist_ok=True)
        places = (self.shelf / str(number) for number in itertools.count(1))
        shutil.move(folder, next(place for place in places if not place.exists()))


def _is_same(one: Origin, other: Origin) -> bool:
    return (one.digest, one.order) == (other.digest, other.order)


def _files(folder: Path) -> Files:
    with contextlib.suppress(Unreadable, OSError):
        return read_all(paths_in(folder))
    return {}


def _holds(folder: Path, files: Files) -> bool:
    """Whether it has just these files, under any names, apart from the records of their coming."""
    records = {TIMESTAMP, RECEIPT} - files.keys()
    held = (data for name, data in _files(folder).items() if name not in records)
    return sorted(held) == sorted(files.values())
