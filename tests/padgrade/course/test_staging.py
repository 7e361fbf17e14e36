"""A release that is killed, or runs out of room."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from nbconvert.writers import FilesWriter
from sqlalchemy.dialects.sqlite.base import SQLiteDialect

from padgrade.course import releasing, staging, tasks
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from support import LESSON, NAME, editing, gradebook, own_test, padgrade


@pytest.fixture
def course(new_course, tmp_path):
    """What `init` made, without the lessons that these tests leave alone."""
    others = shutil.ignore_patterns("0[2-46-9]_*", "1?_*")
    return shutil.copytree(new_course, tmp_path / "a course", ignore=others)


@pytest.fixture
def edited(course):
    with editing(course) as source:
        source.cells.append(own_test("assert split_padding(2)", "added"))
    return course


def state(course):
    """Whether the release and the gradebook have the added test, and what is left over."""
    text = (course / "release" / LESSON / NAME).read_text(encoding="utf-8")
    with gradebook(course) as book:
        stored = [cell.name for cell in book.find_notebook(LESSON, LESSON).source_cells]
    return '"added"' in text, "added" in stored, list(course.glob(".release-*"))


@pytest.mark.parametrize("is_first", [False, True], ids=["again", "first"])
def test_a_release_that_is_killed_at_any_step_is_whole_or_undone(
    edited, tmp_path, monkeypatch, is_first
):
    copies = []  # of the course, as a kill just then would leave it

    def copying_before(step):
        def copy_and_step(*arguments):
            copies.append(shutil.copytree(edited, tmp_path / str(len(copies))))
            return step(*arguments)

        return copy_and_step

    if is_first:
        shutil.rmtree(edited / "release" / LESSON)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", copying_before(Path.rename))
        patch.setattr(SQLiteDialect, "do_commit", copying_before(SQLiteDialect.do_commit))
        releasing.release(Course.open(edited), LESSON, prove=False)
    *before_the_commit, after_it = copies
    in_place = [(c / "release" / LESSON).exists() for c in before_the_commit]
    assert in_place == [True, False, True][is_first:]
    for copy in copies:
        assert list(copy.glob(".release-*"))
        Course.open(copy)
        if is_first and copy is not after_it:
            assert not (copy / "release" / LESSON).exists() and not list(copy.glob(".release-*"))
        else:
            assert state(copy) == (copy is after_it, copy is after_it, [])


def test_a_gradebook_from_before_a_release_is_noticed(course):
    earlier = (course / "gradebook.db").read_bytes()
    with editing(course) as source:
        test = next(cell for cell in source.cells if cell.metadata.get("nbgrader", {}).get("grade"))
        test.source += "\n# BEGIN HIDDEN TESTS\nassert True\n# END HIDDEN TESTS"
    releasing.release(Course.open(course), LESSON, prove=False)
    (course / "gradebook.db").write_bytes(earlier)
    with pytest.raises(CourseError, match=f"padgrade release {LESSON}"):
        Assignment.open(Course.open(course), LESSON)
    Assignment.open(Course.open(course), "01_valid")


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
    with staging.hidden_folder(Course.open(course).database, LESSON) as staged:
        Course.open(course)
        assert staged.parent.is_dir()


@pytest.mark.parametrize(("owner", "step"), [(FilesWriter, "write"), (staging, "write_stamp")])
def test_a_full_disk_is_named_and_changes_nothing(edited, monkeypatch, owner, step):
    def full(*_arguments, **_options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(owner, step, full)
    said = padgrade("release", LESSON, "--course", edited, fails=True)
    assert "No space left on device" in said and "Mend" not in said
    assert state(edited) == (False, False, [])
    assert Assignment.open(Course.open(edited), LESSON).unreleased() == [LESSON]


def test_a_release_with_no_record_of_its_proof_is_proved_again(course):
    """As in an earlier padgrade's course. The lessons that `init` released are trusted."""
    with editing(course) as source:
        answer = next(cell for cell in source.cells if "def split_padding" in cell.source)
        answer.source = "def split_padding(total):\n    return -1, -1"
    assignment = Assignment.open(Course.open(course), LESSON)
    task = tasks.grading_task(assignment)
    assert tasks.proved(assignment, task).unproven == {}
    (course / "release" / LESSON / tasks.PROOF).unlink()
    assert "split_padding" in tasks.proved(assignment, task).unproven[LESSON]
