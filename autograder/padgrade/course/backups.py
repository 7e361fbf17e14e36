"""Notice a SQLite gradebook that is lost or damaged, and keep dated copies of a sound one.

The gradebook must follow on from its newest copy: it has every row that mattered there, and is no
older. Its age is SQLite's `application_id`, which is set to the time just before each copy is made.
To restore a copy, a person puts it in the gradebook's place. Each has `user_version` set, which
tells a restored one from a gradebook that has lost rows.
"""

import contextlib
import functools
import glob
import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

import filelock
from sqlalchemy import URL, Connection, NullPool, create_engine

from padgrade.course.config import Layout
from padgrade.errors import CourseError

NAME = "gradebook-%Y-%m-%d-%H%M%S.db"
EPOCH = datetime(2020, 1, 1)  # from which seconds fit in `application_id` until 2088
KEPT_LATEST, KEPT_DAYS = 3, 7
FORMAT_2_COPY = "padgrade_copy"  # the table that marks a copy from before `user_version` did

# What only a person can enter. Each row starts with an id, which nbgrader draws at random.
ENTERED = (
    "select id, manual_score, extra_credit, needs_manual_grade from grade"
    " where manual_score is not null or extra_credit",
    "select id, manual_comment from comment where manual_comment != ''",
    "select id, duedate from assignment where duedate is not null",
    "select id, extension from submitted_assignment where extension is not null",
)
# The ids of the other rows that must stay: assignments that have work, and all of our records.
RECORDED = (
    "select distinct assignment_id || '/submitted' from submitted_assignment",
    "select id from padgrade_student",
    "select id from padgrade_decision",
    "select assignment || '/' || student || '/' || number from padgrade_attempt",
    "select assignment || '/' || student || '/' || notebook from padgrade_result",
)
# These are many, and seldom looked at, so each table's come as one text with commas.
IDS = [
    f"select group_concat(id) from {table}"
    for table in ("grade", "comment", "assignment", "submitted_assignment")
]
# What else is worth a copy when it changes.
DETAILS = (
    """select id, first_name, last_name, email, lms_user_id from student
    where coalesce(first_name, last_name, email, lms_user_id) is not null""",
    "select revision from padgrade_store",
)
SCORED = """select distinct a.name from assignment a join notebook n on n.assignment_id = a.id
    where n.id in (select notebook_id from source_cell)
    and a.id in (select assignment_id from submitted_assignment)
    and n.id in (select notebook_id from base_cell where id in (select cell_id from grade))"""


class DamagedGradebook(Exception):
    """The gradebook is not a whole database, or one of its records cannot be read."""

    def __init__(self, problem: str, read: Callable[[Connection], object] | None = None) -> None:
        """`read` repeats the reading that failed, to tell which copies have the same damage."""
        super().__init__(problem)
        self.read = read


@dataclass(frozen=True)
class Contents:
    """What a gradebook, or a copy, holds that grading could not rebuild."""

    entered: frozenset[Any] = frozenset()  # the rows that people have filled in
    needed: frozenset[Any] = frozenset()  # the ids of those rows, and of the recorded ones
    details: frozenset[Any] = frozenset()
    copied_at: int = 0  # when it was last copied, in seconds from EPOCH
    ids: str = field(default="", compare=False)  # of nbgrader's rows, empty ones too
    scored: frozenset[str] = field(default=frozenset(), compare=False)  # assignments with marks
    is_copy: bool = field(default=False, compare=False)

    @property
    def has_rows(self) -> bool:
        """Whether it holds anything."""
        return bool(self.needed or self.ids)

    def lacking(self, ids: Set[Any]) -> Set[Any]:
        """Return those of these ids that it has no row for."""
        rest = ids - self.needed
        return rest and rest - set(self.ids.split(","))


@dataclass(frozen=True)
class Backups:
    """The copies of one gradebook."""

    gradebook: Path
    layout: Layout
    timeout: float  # seconds to wait for a lock

    @property
    def folder(self) -> Path:
        """Where the copies are."""
        return self.layout.root / "backups"

    def newest(self) -> Path | None:
        """Return the newest copy that is whole."""
        return next(self._good_copies(), None)

    def is_behind(self) -> bool:
        """Return whether the gradebook has something that matters, and that no copy has."""
        now, newest = self._read(self.gradebook), self.newest()
        if newest is None:
            return bool(now.needed)
        return self._read(newest) != now or not now.copied_at  # which earlier releases left unset

    def check(self) -> None:
        """Raise an error if the gradebook is damaged, or has lost marks."""
        # The gradebook is read last, so that a grader at work cannot put the others ahead of it.
        newest = self.newest()
        graded = set() if newest else self._graded_assignments()
        now = self._read(self.gradebook)
        if now.is_copy:
            return
        then = self._read(newest) if newest else Contents()
        if not self.gradebook.exists() and (then.needed or graded):
            raise self._refusal("is missing", now, newest)
        # A marker who clears a mark leaves its row, so a row that is gone has been lost.
        if lost := now.lacking(then.needed):
            raise self._refusal(
                f"lacks {len(lost)} of the marks and records that it had", now, newest
            )
        if names := graded - now.scored:
            raise self._refusal(f"lacks the marks of {', '.join(sorted(names))}", now, newest)
        has_same_facts = (now.entered, now.details) == (then.entered, then.details)
        if now.copied_at < then.copied_at and not has_same_facts:
            fault = "is older than its newest copy, as when a sync tool puts an old file back"
            raise self._refusal(fault, now, newest)
        self._check_rivals(now)

    def _check_rivals(self, now: Contents) -> None:
        """Raise an error if a sync tool has set aside a version with other marks in it."""
        filled, path = {row[0] for row in now.entered}, self.gradebook
        for rival in sorted(path.parent.glob(f"{glob.escape(path.stem)}?*{path.suffix}")):
            with contextlib.suppress(OSError, sqlite3.Error, DamagedGradebook):
                theirs = self._read(rival)
                differing = {row[0] for row in theirs.entered - now.entered}
                differing -= now.lacking(differing)
                # A person's own older copy differs wherever a mark has been corrected since.
                is_conflict = "conflict" in rival.name.lower() or theirs.copied_at > now.copied_at
                if lost := differing if is_conflict else differing - filled:
                    raise CourseError(
                        f"The gradebook could not be used: {rival} is another version of it, with "
                        f"{len(lost)} marks, comments or dates that {path.name} lacks. Stop "
                        f"formgrader, keep the right one as {path.name}, move the other out of the "
                        "course, and enter again what only that one has."
                    )

    def damaged(self, cause: object) -> CourseError:
        """Return the error for a damaged gradebook, which names the copy to restore."""
        copies = (copy for copy in self._good_copies() if not _shares(copy, cause))
        return self._refusal(f"is damaged ({cause})", Contents(), next(copies, None))

    def _graded_assignments(self) -> set[str]:
        """Return the assignments that have folders in autograded/."""
        root, names = self.layout.root, (path.name for path in self.layout.path("source").glob("*"))
        globs = {n: os.path.relpath(self.layout.path("autograded", n, "*"), root) for n in names}
        return {name for name, pattern in globs.items() if any(root.glob(pattern))}

    def _refusal(self, fault: str, now: Contents, newest: Path | None) -> CourseError:
        endings = ("", "-journal", "-wal", "-shm")  # SQLite would apply these to a restored copy
        files = [path for end in endings if (path := Path(f"{self.gradebook}{end}")).exists()]
        lines = [f"The gradebook could not be used: {self.gradebook} {fault}."]
        if newest:
            lines.append("To restore the newest good copy, stop formgrader, and:")
            if files:
                lines.append(f"  move {_listed(files)} out of the course")
            lines.append(f"  copy {newest} to {self.gradebook}")
            lines.append("  run padgrade grade for each assignment")
            lines.append("What was entered since that copy was made must be entered again.")
        else:
            lines.append(f"There is no good copy in {self.folder}. If you have one, put it back.")
        aside = [] if now.has_rows else files  # with any rows left, the gradebook itself can stay
        if self.newest():
            aside.append(self.folder)
        if self._graded_assignments() - now.scored:
            aside.append(self.layout.path("autograded"))
        lines.append(
            f"To go on without what it lacks, move {_listed(aside)} out of the course, and run "
            "this again. Automatic marks can be rebuilt. Manual marks and comments cannot, and "
            "the platform's downloads must be imported again for their times."
        )
        return CourseError("\n".join(lines))

    def update(self) -> None:
        """Make a copy if the newest is behind."""
        is_restored = self._read(self.gradebook).is_copy
        if not (is_restored or self.is_behind()):
            return
        with self._lock():
            if self.is_behind():
                self._copy(NAME)
                self._delete_old_copies()
            if is_restored:  # the newest copy now matches it, so it can be checked again
                with _connect(self.gradebook, self.timeout) as db:
                    db.execute("pragma user_version = 0")

    def keep_before_upgrade(self) -> None:
        """Make a copy under a name of its own, so that it is never deleted."""
        with self._lock():
            self._copy(NAME.replace(".db", "-before-upgrade.db"))

    def _lock(self) -> filelock.BaseFileLock:
        return filelock.FileLock(self.layout.root / ".backups.lock", timeout=self.timeout)

    def _copy(self, name: str) -> None:
        self.folder.mkdir(exist_ok=True)
        partial = self.folder / ".partial"
        try:
            partial.write_bytes(b"")
            shutil.copymode(self.gradebook, partial)  # it holds the marks and the hidden tests
            # Later than every other copy, even if the clock has been put back.
            later = (made + timedelta(seconds=1) for made in self._copies().values())
            time = max([datetime.now(), *later])
            with _connect(self.gradebook, self.timeout) as db, _connect(partial, 0) as copy:
                db.execute(f"pragma application_id = {(time - EPOCH) // timedelta(seconds=1)}")
                db.execute("begin")
                db.execute("select * from sqlite_master")  # `backup` would wait for ever for a lock
                db.backup(copy)
                copy.execute("pragma journal_mode = off")
                copy.execute("pragma user_version = 1")
            self._read(partial)
            partial.replace(self.folder / time.strftime(name))
        finally:
            partial.unlink(missing_ok=True)

    def _delete_old_copies(self) -> None:
        """Keep the latest few, each day's last, and the one with the most that people entered."""
        copies, made = list(self._good_copies()), self._copies()
        last_of_day = {made[copy].date(): copy for copy in reversed(copies)}
        fullest = max(copies, key=lambda copy: len(self._read(copy).entered))
        kept = {*copies[:KEPT_LATEST], *list(last_of_day.values())[-KEPT_DAYS:], fullest}
        for copy in set(copies) - kept:
            copy.unlink()

    def _copies(self) -> dict[Path, datetime]:
        """Return when each copy was made, the newest first. A file of another name is not ours."""
        found = {}
        for path in sorted(self.folder.glob("gradebook-*.db"), reverse=True):
            with contextlib.suppress(ValueError):
                found[path] = datetime.strptime(path.name, NAME)
        return found

    def _good_copies(self) -> Iterator[Path]:
        for copy in self._copies():
            with contextlib.suppress(OSError, sqlite3.Error, DamagedGradebook):
                if self._read(copy).has_rows:
                    yield copy

    def _read(self, path: Path) -> Contents:
        if not path.exists():
            return Contents()
        stats = (file.stat() for file in (path, Path(f"{path}-wal")) if file.exists())
        version = tuple((s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats)
        return _contents(path, version, self.timeout)


def is_damage(error: object) -> bool:
    """Return whether an error means that the gradebook's file or one of its records is damaged."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the rest of it is detail
    is_corrupt = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    # SQLite has no codes of its own for these.
    is_altered = re.match("no such (table|column)|Could not decode", str(error))
    return is_corrupt or bool(is_altered) or isinstance(error, DamagedGradebook)


def _shares(copy: Path, damage: object) -> bool:
    """Return whether a copy was made after one of the gradebook's records was damaged."""
    if isinstance(damage, DamagedGradebook) and damage.read:
        engine = create_engine(URL.create("sqlite", database=str(copy)), poolclass=NullPool)
        try:
            with engine.connect() as db:
                damage.read(db)
        except DamagedGradebook:
            return True
    return False


def _connect(path: Path, timeout: float) -> contextlib.closing[sqlite3.Connection]:
    """Open a database without ever creating its file."""
    # With `as_uri`, a network drive's server would be the URI's host, which SQLite refuses.
    address = f"file:{quote(os.fsencode(path.as_posix()), safe='')}?mode=rw"
    return contextlib.closing(sqlite3.connect(address, timeout, uri=True, isolation_level=None))


@functools.lru_cache(16)
def _contents(path: Path, _version: object, timeout: float) -> Contents:
    with _connect(path, timeout) as db:

        def rows(*queries: str) -> list[Any]:
            found = []
            for query in queries:
                try:
                    found += db.execute(query).fetchall()
                except sqlite3.OperationalError as error:
                    if "no such table" not in str(error):
                        raise
            return found

        [(finding,), (page_size,)] = rows("pragma quick_check(1)", "pragma page_size")
        db.execute("begin")  # so that nobody writes between one query and the next
        [(is_copy,), (copied_at,)] = rows("pragma user_version", "pragma application_id")
        if path.stat().st_size % page_size:  # SQLite would fill the last page out with zeros
            raise DamagedGradebook("it is cut short")
        if finding != "ok":
            raise DamagedGradebook(finding.splitlines()[-1])
        is_old_copy = rows(f"select 1 from sqlite_master where name = '{FORMAT_2_COPY}'")
        entered = rows(*ENTERED)
        needed = frozenset(row[0] for row in [*entered, *rows(*RECORDED)])
        return Contents(
            entered=frozenset(entered),
            needed=needed,
            details=frozenset(rows(*DETAILS)),
            copied_at=copied_at,
            ids=",".join(ids for (ids,) in rows(*IDS) if ids),
            scored=frozenset(name for (name,) in rows(SCORED)),
            is_copy=bool(is_copy or is_old_copy),
        )


def _listed(paths: list[Path]) -> str:
    return " and ".join(map(str, paths))
