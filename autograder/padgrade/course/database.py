"""Connect to the gradebook, and explain its errors."""

import contextlib
import functools
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy

from padgrade.course.backups import Backups
from padgrade.course.config import Layout
from padgrade.course.gradebook_file import is_damage
from padgrade.errors import CourseError

LOCK_TIMEOUT = 30  # seconds to wait while another program has the gradebook locked


class Database:
    """A course's gradebook, at any URL that SQLAlchemy takes."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @property
    def url(self) -> sqlalchemy.URL:
        """Return the gradebook's URL, with SQLite's lock timeout in it."""
        url = sqlalchemy.make_url(self.layout.db_url)
        if url.get_backend_name() == "sqlite" and "timeout" not in url.query:
            return url.update_query_dict({"timeout": str(LOCK_TIMEOUT)})
        return url

    @property
    def file(self) -> Path | None:
        """Return the gradebook's path, or None if it is not a plain SQLite file."""
        url = self.url
        is_file = url.database not in (None, "", ":memory:") and "uri" not in url.query
        is_sqlite = url.get_backend_name() == "sqlite"
        return Path(str(url.database)).absolute() if is_sqlite and is_file else None

    def backups(self) -> Backups | None:
        """Return the gradebook's backups, or None if it is not a plain SQLite file."""
        release = functools.partial(self.layout.path, "release")
        return Backups(self.file, self.layout.root, release, LOCK_TIMEOUT) if self.file else None

    @contextlib.contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlalchemy.Connection]:
        """Give a connection in one transaction, which commits unless the block raises.

        Without `write`, a missing file is not created: it reads as a database with no tables.
        """
        with self._checked():
            is_missing = not write and self.file and not self.file.exists()
            url = "sqlite://" if is_missing else self.url
            with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as db:
                if is_missing:
                    db.exec_driver_sql("PRAGMA query_only = ON")
                if db.dialect.name == "sqlite":  # sqlite3 itself begins only at the first write
                    db.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db

    @contextlib.contextmanager
    def gradebook(self) -> Iterator[Any]:  # TEMPORARY
        from nbgrader.api import Gradebook, InvalidEntry

        with self._checked(InvalidEntry), Gradebook(self.url, self.layout.course_id) as book:
            yield book

    @contextlib.contextmanager
    def _checked(self, *others: type[Exception]) -> Iterator[None]:  # `others` is TEMPORARY
        """Check for lost marks and take a backup, then turn database errors into CourseError."""
        backups = self.backups()
        errors: tuple[type[Exception], ...] = (sqlalchemy.exc.DatabaseError, sqlite3.DatabaseError)
        try:
            if backups:
                backups.check_and_copy()
            yield
        except errors + others as error:
            cause = getattr(error, "orig", error)
            if backups and is_damage(cause):
                raise backups.damaged(cause) from None
            raise CourseError(
                f"The gradebook could not be used: {cause}. Nothing is lost. "
                "Close other programs that have it open, check the disk, and run this again."
            ) from None
