"""A gradebook opens wherever the course is kept."""

import sqlite3
from pathlib import PureWindowsPath

import pytest

from padgrade.course import backups


def test_a_path_that_starts_with_a_server_is_opened_and_never_created(tmp_path):
    path = tmp_path / "100%25 #1 陳.db"
    # Each system reads one of these as the local file.
    remote = PureWindowsPath(f"//./{path}" if path.drive else f"/{path}")
    assert remote.drive.startswith("\\\\")
    with pytest.raises(sqlite3.OperationalError, match="unable to open"):
        backups._connect(remote, 0)
    path.touch()
    with backups._connect(remote, 0) as db:
        db.execute("create table marks (score)")
    assert b"marks" in path.read_bytes()
