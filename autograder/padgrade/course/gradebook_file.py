"""What a gradebook's file holds, read with SQLite itself: nbgrader would make a lost one anew."""

import contextlib
import functools
import hashlib
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

NOTES = "padgrade_copy"  # a table that only our copies have

# What only a person can enter. Each row starts with an id, which nbgrader draws at random.
ENTERED = (
    "select id, manual_score, extra_credit, needs_manual_grade from grade"
    " where manual_score is not null or extra_credit",
    "select id, manual_comment from comment where manual_comment != ''",
    "select id, duedate from assignment where duedate is not null",
    "select id, extension from submitted_assignment where extension is not null",
)
IDS = [f"select id from {t}" for t in ("grade", "comment", "assignment", "submitted_assignment")]
NAMES = "select id, first_name, last_name, email, lms_user_id from student"
CELLS = """select a.name, n.name, c.name from assignment a
    join notebook n on n.assignment_id = a.id join base_cell c on c.notebook_id = n.id"""
SUBMISSIONS = "assignment a join submitted_assignment s on s.assignment_id = a.id"
WORK = f"{SUBMISSIONS} join submitted_notebook n on n.assignment_id = s.id"
SUBMITTED = f"select distinct a.id, a.name from {SUBMISSIONS}"
SCORED = f"""select distinct a.name from {WORK} where n.id in
    (select notebook_id from grade where auto_score is not null)"""


class Damaged(Exception):
    """The file is not a whole database."""


@dataclass(frozen=True)
class Contents:
    """What a gradebook, or a copy, holds that matters."""

    submitted: dict[str, str] = field(default_factory=dict)  # assignments with work, by id
    scored: set[str] = field(default_factory=set)  # the names of those with automatic marks
    cells: set[tuple[str, str, str]] = field(default_factory=set)  # assignment, notebook, grade id
    entered: set[str] = field(default_factory=set)  # the rows that people have filled in
    ids: set[str] = field(default_factory=set)  # those, and the rows that they might
    digest: str = ""  # automatic marks are left out, since `grade` puts them back
    is_copy: bool = False
    releases: dict[str, str] = field(default_factory=dict)  # as they were when it was copied


def read(path: Path, patience: float) -> Contents:
    """Raises Damaged. It waits `patience` seconds for a lock."""
    if not path.exists():
        return Contents()
    files = (file.stat() for file in (path, Path(f"{path}-wal")) if file.exists())
    version = tuple((s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in files)
    return _contents(path, version, patience)


def is_damage(error: object) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the rest of it is detail
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextlib.contextmanager
def opened(path: Path, patience: float) -> Iterator[sqlite3.Connection]:
    """It never makes the file."""
    address = f"{path.absolute().as_uri()}?mode=rw"
    try:
        db = sqlite3.connect(address, timeout=patience, uri=True, isolation_level=None)
        with contextlib.closing(db):
            db.text_factory = functools.partial(bytes.decode, errors="replace")
            yield db
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            raise Damaged(error) from None
        raise


@functools.lru_cache(4)
def _contents(path: Path, _version: object, patience: float) -> Contents:
    with opened(path, patience) as db:
        db.execute("begin")  # so that nobody writes between one question and the next
        _require_whole(db, path)
        entered = sorted((row for query in ENTERED for row in _rows(db, query)), key=str)
        submitted = dict(sorted(_rows(db, SUBMITTED)))
        scored = {name for (name,) in _rows(db, SCORED)}
        assignments = sorted(_rows(db, "select id from assignment"))
        named = sorted(row for row in _rows(db, NAMES) if any(row[1:]))
        facts = repr([entered, submitted, sorted(scored), assignments, named])
        return Contents(
            submitted,
            scored,
            cells=set(_rows(db, CELLS)),
            entered={row[0] for row in entered},
            ids={id for query in IDS for (id,) in _rows(db, query)},
            digest=hashlib.sha256(facts.encode()).hexdigest(),
            is_copy=bool(_rows(db, f"select 1 from sqlite_master where name = '{NOTES}'")),
            releases=dict(_rows(db, f"select assignment, note from {NOTES} where student is null")),
        )


def _require_whole(db: sqlite3.Connection, path: Path) -> None:
    [(finding,)] = db.execute("pragma quick_check(1)")
    [(page_size,)] = db.execute("pragma page_size")
    if path.stat().st_size % page_size:  # SQLite would fill the last page out with zeros
        raise Damaged("it is cut short")
    if finding != "ok":
        raise Damaged(finding.splitlines()[-1])


def _rows(db: sqlite3.Connection, query: str) -> list[Any]:
    try:
        return db.execute(query).fetchall()
    except sqlite3.OperationalError as error:
        if "no such table" in str(error):
            return []
        raise
