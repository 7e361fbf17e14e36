"""Connect to the gradebook, keep it backed up, and explain its errors."""

import contextlib
import functools
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy

from padgrade.course.backups import Backups, DamagedGradebook, is_damage
from padgrade.course.config import Layout
from padgrade.errors import CourseError

LOCK_TIMEOUT = 30  # seconds to wait while another program has the gradebook locked


class Database:
    """A course's gradebook, at any URL that SQLAlchemy takes.

    One that `is_served` is checked and copied only when `check` or `back_up` is called, and then
    afresh each time. A server does that at its start and when idle, so that no request waits.
    """

    def __init__(self, layout: Layout, is_served: bool = False) -> None:
        self.layout, self.url = layout, sqlalchemy.make_url(layout.db_url)
        self.is_served = self.is_checked = self.is_backed_up = is_served
        self.backups: Backups | None = None  # only a plain SQLite file has any
        if self.url.get_backend_name() == "sqlite":
            self.url = self.url.update_query_dict({"timeout": str(LOCK_TIMEOUT), **self.url.query})
            if self.url.database not in (None, "", ":memory:") and "uri" not in self.url.query:
                self.backups = Backups(Path(self.url.database).absolute(), layout, LOCK_TIMEOUT)
                self.url = self.url.set(database=str(self.backups.gradebook))

    @contextlib.contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlalchemy.Connection]:
        """Give a connection in one transaction, which commits unless the block raises.

        A command's first transaction checks for lost marks, and its first write takes a backup.
        Without `write`, a missing file is not created: it reads as a database with no tables.
        """
        backups = self.backups
        try:
            if backups and not self.is_checked:
                backups.check()
                self.is_checked = True
            if write and not self.is_backed_up:
                self.back_up()
            is_missing = not write and backups and not backups.gradebook.exists()
            with _engine("sqlite://" if is_missing else self.url).begin() as db:
                if db.dialect.name == "sqlite":  # sqlite3 itself begins only at the first write
                    db.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
        except (sqlalchemy.exc.DatabaseError, sqlite3.DatabaseError, DamagedGradebook) as error:
            cause = getattr(error, "orig", error)
            if backups and is_damage(cause):
                raise backups.damaged(cause) from None
            if is_damage(cause):
                problem = f"The gradebook is damaged: {cause}. Restore your backup."
                raise CourseError(problem) from None
            raise CourseError(
                f"The gradebook could not be used: {cause}. Nothing is lost. "
                "Close other programs that have it open, check the disk, and run this again."
            ) from None

    def check(self) -> None:
        """Raise CourseError if the gradebook is damaged, or has lost marks."""
        if self.is_served:
            Database(self.layout).check()
        elif not self.is_checked:
            with self.transaction():
                pass

    def back_up(self) -> None:
        """Copy the gradebook if it has new facts. A read-only course goes without."""
        self.is_backed_up = True
        if self.backups:
            self.check()  # or a gradebook that has lost marks would become the newest copy
            with contextlib.suppress(OSError, sqlite3.Error):
                self.backups.update()


@functools.lru_cache(4)
def _engine(url: sqlalchemy.URL | str) -> sqlalchemy.Engine:
    """Return an engine that holds no connection. It is kept, since it compiles each query once."""
    return sqlalchemy.create_engine(
        url, poolclass=sqlalchemy.NullPool, json_deserializer=parse_json
    )


def parse_json(text: str | bytes) -> Any:
    """Return what `json.loads` does, in a third of the time."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # as for NaN and lone surrogates, which `json.dumps` writes
        return json.loads(text)
