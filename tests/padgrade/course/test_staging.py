"""A release that is killed, or runs out of room."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from nbconvert.writers import FilesWriter
from sqlalchemy.orm import Session

from padgrade.course import releasing, staging
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from support import LESSON, NAME, editing, gradebook, own_test, padgrade


@pytest.fixture
def edited(course):
    with editing(course) as source:
        source.cells.append(own_test("assert True", "added"))
    return course


def state(course):
    """Whether the release and the gradebook have the added test, and what is left over."""
    text = (course / "release" / LESSON / NAME).read_text(encoding="utf-8")
    with gradebook(course) as book:
        stored = [cell.name for cell in book.find_notebook(LESSON, LESSON).source_cells]
    return '"added"' in text, "added" in stored, list(course.glob(".release-*"))


def test_a_release_that_is_killed_at_any_step_is_whole_or_undone(edited, tmp_path, monkeypatch):
    copies = []  # of the course, as a kill just then would leave it

    def copying_after(step):
        def and_copy(*arguments):
            done = step(*arguments)
            copies.append(shutil.copytree(edited, tmp_path / str(len(copies))))
            return done

        return and_copy

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", copying_after(Path.rename))
        patch.setattr(Session, "commit", copying_after(Session.commit))
        releasing.release(Course.open(edited), LESSON, prove=False)
    *before_the_commit, after_it = copies
    assert [(c / "release" / LESSON).exists() for c in before_the_commit] == [True, False, True]
    for copy in copies:
        assert list(copy.glob(".release-*"))
        staging.recover(Course.open(copy))
        assert state(copy) == (copy is after_it, copy is after_it, [])


def killed_between_the_renames(course):
    """As any version leaves it."""
    left = course / ".release-x1y2"
    shutil.copytree(course / "release" / LESSON, left / LESSON)
    (course / "release" / LESSON).rename(left / ".earlier")


@pytest.mark.parametrize(
    "command", [("release", "01_valid"), ("grade", LESSON)], ids=lambda c: c[0]
)
def test_the_next_command_finds_the_earlier_release(course, command):
    killed_between_the_renames(course)
    padgrade(*command, "--course", course)
    assert state(course) == (False, False, [])


def test_a_release_that_is_under_way_is_left_alone(course):
    with staging.staged_folder(Course.open(course), LESSON) as staged:
        staging.recover(Course.open(course))
        assert staged.parent.is_dir()


@pytest.mark.parametrize(("owner", "step"), [(FilesWriter, "write"), (staging, "store")])
def test_a_full_disk_is_named_and_changes_nothing(edited, monkeypatch, owner, step):
    def full(*_arguments, **_options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(owner, step, full)
    said = padgrade("release", LESSON, "--course", edited, fails=True)
    assert "No space left on device" in said and "Mend" not in said
    assert state(edited) == (False, False, [])
    assert Assignment.open(Course.open(edited), LESSON).unreleased() == [LESSON]
