"""The first command on an old course backs it up and migrates it, and may be killed at any time."""

import contextlib
import functools
import os
import shutil
import signal
import sqlite3
import subprocess
import sys

import pytest

from padgrade.course import backups
from padgrade.formats.notes import Code, note
from padgrade.marks import migration
from stored_courses import exported_then, handed_in, marks, unpack
from support import LESSON, export, mark_by_hand, padgrade

# Runs padgrade, lists each write to a database and each rename or deletion in a log, and kills
# itself just before the one whose index it is given. Pages are no records, so they do not count.
WATCHED = """
import itertools, os, re, signal, sqlite3, sys

log, fatal = open(sys.argv.pop(1), "w", buffering=1), int(sys.argv.pop(1))
steps, connect = itertools.count(), sqlite3.connect

def step(what):
    if next(steps) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)
    print(what, file=log)

def traced(path, *arguments, **options):
    def trace(sql):
        verb = re.match(WRITES, sql)
        if verb and (verb[1].lower() != "commit" or has_written):  # a read may commit too
            has_written.append(True)
            step(f"{verb[1].lower()} {os.path.basename(path).partition('?')[0]}")

    connection, has_written = connect(path, *arguments, **options), []
    connection.set_trace_callback(trace)
    return connection

def audit(event, arguments):
    if event in ("os.rename", "os.remove") and not re.search(PAGES, str(arguments[0])):
        step(event)

WRITES = r"(?i)\\s*(insert|replace|update|delete|create|alter|drop|commit)"
PAGES = r"/(feedback|reports|__pycache__)/"
sqlite3.connect = sqlite3.dbapi2.connect = traced
sys.addaudithook(audit)
from padgrade.cli import main
main()
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL"),
]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Return an archive's files by its version, with no backups."""

    @functools.cache
    def unpacked(version):
        folder = unpack(version, tmp_path_factory.mktemp(version))
        shutil.rmtree(folder / "course/backups", ignore_errors=True)
        return folder

    return unpacked


@functools.cache
def steps_of(stored):
    """Return the writes of a migration that runs to its end."""
    course = shutil.copytree(stored / "course", stored / "whole/course")
    done = run_export(course, kill_at=-1)
    assert done.returncode == 0, done.stderr
    return (course.parent / "steps.txt").read_text().splitlines()


def run_export(course, kill_at):
    command = [sys.executable, "-c", WATCHED, course.parent / "steps.txt", str(kill_at)]
    command += ["export", LESSON, "--course", course, "--format", "json"]
    return subprocess.run(command, capture_output=True, text=True)


def tables(path):
    """Return each table's rows, by its name."""
    with contextlib.closing(sqlite3.connect(path)) as db:
        names = db.execute("select name from sqlite_master where type = 'table'").fetchall()
        return {name: set(db.execute(f'select * from "{name}"')) for (name,) in names}


@pytest.mark.parametrize(
    ("version", "moment"),
    [
        ("v1", "halfway"),
        ("v2", "in the backup"),
        ("v2", "at the first write"),
        ("v2", "halfway"),
        ("v2", "at the commit"),
        ("v2", "at the last step"),
    ],
)
def test_the_next_command_finishes_a_killed_migration(stored, tmp_path, version, moment):
    stored = stored(version)
    steps = steps_of(stored)
    writes = [index for index, step in enumerate(steps) if step.endswith(" gradebook.db")]
    assert writes, "Nothing was migrated"
    kill_at = {
        "in the backup": steps.index("os.rename"),
        "at the first write": writes[0],
        "halfway": writes[len(writes) // 2],
        "at the commit": writes[-1],
        "at the last step": len(steps) - 1,
    }[moment]
    course = shutil.copytree(stored / "course", tmp_path / "course")
    assert run_export(course, kill_at).returncode == -signal.SIGKILL

    if kill_at >= writes[0]:
        old = tables(stored / "course/gradebook.db")
        copies = [tables(path) for path in course.glob("backups/*-before-upgrade.db")]
        assert any(old.items() <= backup.items() for backup in copies)
    for name in sorted(path.name for path in course.glob("release/*")):
        assert marks(export(course, name)) == marks(exported_then(stored, name))
    assert handed_in(course) == handed_in(stored / "course")


def test_the_copy_from_before_the_upgrade_outlasts_later_ones(stored, tmp_path):
    course = shutil.copytree(stored("v2") / "course", tmp_path / "course")
    padgrade("doctor", "--course", course)
    [kept] = course.glob("backups/*-before-upgrade.db")
    for score in range(backups.KEPT_LATEST + 2):
        mark_by_hand(course, "101", score / 4)
        export(course)
    assert tables(kept) == tables(stored("v2") / "course/gradebook.db")


@pytest.mark.parametrize("name", ["03_ceiling", LESSON])
def test_folders_that_were_away_during_the_upgrade_keep_their_times(stored, tmp_path, name):
    course = shutil.copytree(stored("v2") / "course", tmp_path / "course")
    (course / "submitted").rename(tmp_path / "away")
    (course / "submitted").mkdir()
    padgrade("doctor", "--course", course)
    shutil.copytree(tmp_path / "away", course / "submitted", dirs_exist_ok=True)
    then = marks(exported_then(stored("v2"), name))
    assert marks(export(course, name)) == then


def test_a_read_only_course_is_refused_with_the_cure(stored, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode, **options: mode != os.W_OK)
    course = stored("v2") / "course"
    assert "Copy it" in padgrade("grade", LESSON, "--course", course, fails=True)
    assert not (course / "backups").exists()


def test_a_groups_cleared_flag_is_known_whatever_order_its_members_were_in():
    def keys(members):
        flag = note(Code.GROUP_DIFFERS, "red", members)
        return set(migration._old_keys(flag, {"files": [], "marks": []}))

    assert keys("a, b, c") == keys("c, a, b") and not keys("a, b, c") & keys("a, b, d")
