"""Change a release's folder and its tests in the gradebook together, or change neither.

The new release is built in a hidden folder, and stamped with a digest of its tests. The folders are
swapped, and then the gradebook is committed. If that commit never comes, the stamp does not match.
"""

import contextlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import filelock

from padgrade.course.config import Layout
from padgrade.formats.files import atomic_write, digest

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from padgrade.course.database import Database

STAMP = ".padgrade-tests"  # in the release's folder; hidden files are never handed out
PREFIX, EARLIER = ".release-", ".earlier"
LOCK = ".padgrade-release.lock"  # held by a release that is still running

_CELLS = """select n.name, c.name, c.source, c.checksum from assignment a
    join notebook n on n.assignment_id = a.id left join source_cell c on c.notebook_id = n.id
    where a.name = :name"""

# Notebook, grade id, whole source and checksum. A notebook with no such cell has one row of None.
StoredCells = list[tuple[str, str, str, str]]


def stored_cells(db: "Connection", assignment: str) -> StoredCells:
    """Return the instructor's cells that the gradebook holds for an assignment."""
    import sqlalchemy  # slow to import, and a handout with no course needs none of it

    if not sqlalchemy.inspect(db).has_table("source_cell"):
        return []
    return sorted(map(tuple, db.execute(sqlalchemy.text(_CELLS), {"name": assignment})))


def write_stamp(folder: Path, cells: StoredCells) -> None:
    """Record in a release's folder which tests belong with it."""
    atomic_write(folder / STAMP, _digest(cells))


def matches_stamp(folder: Path, cells: StoredCells) -> bool:
    """Say whether a release was made with these tests. One that has no stamp is trusted."""
    return not (folder / STAMP).exists() or (folder / STAMP).read_bytes() == _digest(cells)


def _digest(cells: StoredCells) -> bytes:
    return digest({"": json.dumps(cells).encode()}).encode()


@contextlib.contextmanager
def hidden_folder(database: "Database", assignment: str) -> Iterator[Path]:
    """Give a path to build a release at. Nothing changes unless `swap` is committed."""
    with filelock.FileLock(database.layout.root / LOCK):
        _clean_up(database)
        staged = database.layout.root / f"{PREFIX}{assignment}" / assignment
        staged.parent.mkdir()
        try:
            yield staged
        finally:
            _clean_up(database)


def swap(layout: Layout, staged: Path, db: "Connection") -> None:
    """Put a release in place, inside the transaction that has stored its tests."""
    write_stamp(staged, stored_cells(db, staged.name))
    target = layout.path("release", staged.name)
    target.parent.mkdir(exist_ok=True)
    if target.exists():
        target.rename(staged.with_name(EARLIER))
    else:
        staged.with_name(EARLIER).touch()  # a file stands for "there was none"
    staged.rename(target)


def recover(database: "Database") -> None:
    """Undo a release that was killed, and delete what it left."""
    if any(database.layout.root.glob(f"{PREFIX}*")):
        lock = filelock.FileLock(database.layout.root / LOCK)
        with contextlib.suppress(filelock.Timeout), lock.acquire(blocking=False):
            _clean_up(database)


def _clean_up(database: "Database") -> None:
    """Undo any swap that was not committed. This too may be killed, and run again."""
    for folder in filter(Path.is_dir, sorted(database.layout.root.glob(f"{PREFIX}*"))):
        staged = next(folder.glob("[!.]*"), folder / folder.name.removeprefix(PREFIX))
        earlier, target = folder / EARLIER, database.layout.path("release", staged.name)
        if earlier.exists() and not staged.exists():
            with database.transaction() as db:
                if not matches_stamp(target, stored_cells(db, staged.name)):
                    target.rename(staged)
        if earlier.is_dir() and staged.exists() and not target.exists():
            earlier.rename(target)
        shutil.rmtree(folder)
