"""Notice a gradebook that is lost or damaged, and keep dated copies of a sound one.

To restore a copy, a person puts it in the gradebook's place. Each has one table more than the
gradebook, `NOTES`, by which it is then known, and brought into step with the rest of the course.
"""

import contextlib
import json
import shutil
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from padgrade.course.gradebook_file import NOTES, WORK, Contents, Damaged, opened, read
from padgrade.errors import CourseError
from padgrade.formats.files import atomic_write
from padgrade.judge.verdict import State

NAME = "gradebook-%Y-%m-%d-%H%M%S.db"
KEPT_LATEST, KEPT_DAYS = 3, 7

MARKED = f"""select distinct a.name, s.student_id from {WORK} where n.id in (
    select notebook_id from grade where manual_score is not null or extra_credit
    union select notebook_id from comment where manual_comment != '')"""
FORGET_TESTS = """delete from source_cell where notebook_id in
    (select n.id from notebook n join assignment a on n.assignment_id = a.id where a.name = ?)"""


class Copy(NamedTuple):
    path: Path
    made: datetime


@dataclass(frozen=True)
class Backups:
    gradebook: Path
    root: Path
    release: Callable[[str], Path]  # an assignment's folder
    patience: float  # seconds to wait for a lock

    @property
    def folder(self) -> Path:
        return self.root / "backups"

    def check_and_copy(self) -> None:
        """Raises CourseError if marks are gone. Call it before nbgrader, which starts anew."""
        newest = self.newest()  # first, so that the gradebook is read no earlier than it was made
        try:
            now = self._read(self.gradebook)
        except Damaged as damage:
            raise self.damaged(damage) from None
        if now.is_copy:
            self._take_back()
        elif newest:
            self._require_all_in(newest, now)
        elif graded := self._graded_beyond(now):
            raise self._lost(f"the marks of {', '.join(graded)}", now)
        if now.submitted or now.entered:
            with contextlib.suppress(OSError, sqlite3.Error, Damaged):  # a course may be read-only
                self._copy_if_changed()

    def newest(self) -> Path | None:
        """Of the copies that are whole."""
        return next((copy.path for copy in self._good_copies()), None)

    def is_behind(self) -> bool:
        """Whether the gradebook has something that matters, and that no copy has."""
        now, newest = self._read(self.gradebook), self.newest()
        if newest is None:
            return bool(now.submitted or now.entered)
        then = self._read(newest)
        return then.digest != now.digest or bool(self._released_since(then))

    # Noticing a loss

    def damaged(self, damage: object) -> CourseError:
        return self._refusal(f"is damaged ({damage})", Contents())

    def _require_all_in(self, copy: Path, now: Contents) -> None:
        """A marker who clears a mark leaves its row. A row that is gone has been lost."""
        then = self._read(copy)
        gone = {name for id, name in then.submitted.items() if id not in now.submitted}
        if unscored := then.scored - now.scored:
            gone |= unscored & self._graded_beyond(now).keys()
        if gone:
            raise self._lost(f"the marks of {', '.join(sorted(gone))}", now)
        if rows := then.entered - now.ids:
            raise self._lost(f"{len(rows)} of the marks, comments and dates that were entered", now)

    def _graded_beyond(self, now: Contents) -> dict[str, Path]:
        """The folders in results/ whose marks the gradebook lacks, by assignment."""
        found = {}
        for folder in sorted(self.root.glob("results/*")):
            if folder.name in now.scored:
                continue
            has_work = folder.name in now.submitted.values()
            # A release may have replaced every test, and then the old marks are rightly gone.
            if any(not has_work or tests & now.cells for tests in _tests_run(folder)):
                found[folder.name] = folder
        return found

    def _lost(self, what: str, now: Contents) -> CourseError:
        if not self.gradebook.exists():
            return self._refusal(f"is missing, and with it {what}", now)
        return self._refusal(f"has been emptied, replaced or made afresh: it lacks {what}", now)

    def _refusal(self, fault: str, now: Contents) -> CourseError:
        ends = ("", "-journal", "-wal", "-shm")  # SQLite would apply these to a restored copy
        files = [path for end in ends if (path := Path(f"{self.gradebook}{end}")).exists()]
        lines = [f"The gradebook could not be used: {self.gradebook} {fault}."]
        if newest := self.newest():
            lines.append("To restore the newest good copy, stop formgrader, and:")
            lines += [f"  move {_listed(files)} out of the course"] if files else []
            lines.append(f"  copy {newest} to {self.gradebook}")
            lines.append("  run padgrade grade for each assignment")
            lines.append("What was entered since that copy was made must be entered again.")
        else:
            lines.append(f"There is no good copy in {self.folder}. If you have one, put it back.")
        aside = [] if now.ids else files
        aside += [self.folder] if newest else []
        aside += self._graded_beyond(now).values()
        lines.append(
            f"To go on without what it lacks, move {_listed(aside)} out of the course, and run "
            "this again. Automatic marks can be rebuilt; manual marks and comments cannot."
        )
        return CourseError("\n".join(lines))

    # Copying

    def _copy_if_changed(self) -> None:
        if not (self.is_behind() or self._read(self.gradebook).is_copy):
            return
        with filelock.FileLock(self.root / ".backups.lock", timeout=self.patience):
            if self.is_behind():
                self._copy()
                self._thin_out()
            if self._read(self.gradebook).is_copy:  # it is now what later ones are compared with
                with opened(self.gradebook, self.patience) as db:
                    db.execute(f"drop table {NOTES}")

    def _copy(self) -> None:
        self.folder.mkdir(exist_ok=True)
        partial = self.folder / ".partial"
        try:
            partial.write_bytes(b"")
            shutil.copymode(self.gradebook, partial)  # it holds the marks and the hidden tests
            with opened(self.gradebook, self.patience) as db, opened(partial, 0) as copy:
                db.execute("begin")
                db.execute("select * from sqlite_master")  # `backup` would wait for ever for a lock
                db.backup(copy)
                copy.execute("pragma journal_mode = off")
                self._write_notes(copy)
            self._read(partial)
            partial.replace(self.folder / self._next_time().strftime(NAME))
        finally:
            partial.unlink(missing_ok=True)

    def _write_notes(self, copy: sqlite3.Connection) -> None:
        """Which releases its tests are from, and the results that its markers were looking at."""
        names = [name for (name,) in copy.execute("select name from assignment")]
        notes: list[Any] = [(name, None, self._release_stamp(name)) for name in names]
        for assignment, student in copy.execute(MARKED).fetchall():
            with contextlib.suppress(OSError):
                result = self._result_path(assignment, student).read_bytes()
                notes.append((assignment, student, zlib.compress(result, 1)))
        copy.execute("begin")
        copy.execute(f"drop table if exists {NOTES}")
        copy.execute(f"create table {NOTES} (assignment, student, note)")
        copy.executemany(f"insert into {NOTES} values (?, ?, ?)", notes)
        copy.execute("commit")

    def _next_time(self) -> datetime:
        """Later than every copy, even if the clock has been put back."""
        return max([datetime.now(), *(copy.made + timedelta(seconds=1) for copy in self._copies())])

    def _thin_out(self) -> None:
        """Keep the latest few, each day's last, and the one with the most that people entered."""
        copies = list(self._good_copies())
        last_of_day = {copy.made.date(): copy for copy in reversed(copies)}
        fullest = max(copies, key=lambda copy: len(self._read(copy.path).entered))
        kept = {*copies[:KEPT_LATEST], *list(last_of_day.values())[-KEPT_DAYS:], fullest}
        for copy in set(copies) - kept:
            copy.path.unlink()

    def _copies(self) -> list[Copy]:
        """The newest first. A file with any other name is not ours."""
        found = []
        for path in self.folder.glob("gradebook-*.db"):
            with contextlib.suppress(ValueError):
                found.append(Copy(path, datetime.strptime(path.name, NAME)))
        return sorted(found, reverse=True)

    def _good_copies(self) -> Iterator[Copy]:
        for copy in self._copies():
            with contextlib.suppress(OSError, sqlite3.Error, Damaged):
                if self._read(copy.path).ids:
                    yield copy

    # Restoring

    def _take_back(self) -> None:
        """So that `grade` asks for a release that it lacks, and flags marks for earlier answers."""
        stale = self._released_since(self._read(self.gradebook))
        with opened(self.gradebook, self.patience) as db:
            query = f"select * from {NOTES} where student is not null"
            for assignment, student, packed in db.execute(query).fetchall():
                path, result = self._result_path(assignment, student), zlib.decompress(packed)
                if path.is_file() and path.read_bytes() != result:
                    atomic_write(path, result)
            try:
                db.execute("begin immediate")
                db.executemany(FORGET_TESTS, [(name,) for name in stale])
                db.execute(f"delete from {NOTES}")
                db.execute("commit")
            except sqlite3.OperationalError as error:
                if stale or error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_READONLY:
                    raise

    def _released_since(self, copy: Contents) -> list[str]:
        return [name for name, then in copy.releases.items() if then != self._release_stamp(name)]

    def _release_stamp(self, assignment: str) -> str:
        """By time, since a change to a hidden test leaves the released notebook as it was."""
        paths = sorted(self.release(assignment).glob("*.ipynb"))
        return str([path.stat().st_mtime_ns for path in paths])

    def _result_path(self, assignment: str, student: str) -> Path:
        return self.root / "results" / Path(assignment).name / Path(f"{student}.json").name

    def _read(self, path: Path) -> Contents:
        return read(path, self.patience)


def _tests_run(folder: Path) -> Iterator[set[tuple[str, str, str]]]:
    """For each student's notebook that ran, the cells that it has automatic marks for."""
    for path in folder.glob("*.json"):
        with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
            for notebook, stored in json.loads(path.read_bytes())["notebooks"].items():
                if stored["result"]["state"] == "ran":
                    verdicts = stored["result"]["verdicts"].items()
                    scored = [id for id, each in verdicts if each.get("state") != State.WITHHELD]
                    yield {(folder.name, notebook, id) for id in scored}


def _listed(paths: list[Path]) -> str:
    return " and ".join(map(str, paths))
