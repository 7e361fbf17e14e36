"""A lost gradebook is noticed before anything is rebuilt, and a copy brings its marks back."""

import contextlib
import errno
import re
import shutil
import sqlite3
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from nbgrader import api

from padgrade.course import backups
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from support import (
    LESSON,
    cell,
    editing,
    export,
    grade,
    gradebook,
    hand_in,
    mark_by_hand,
    own_test,
    padgrade,
    solved,
)

pytestmark = pytest.mark.slow

WRITTEN = "why_ports_differ"


def work(words):
    notebook = solved()
    cell(notebook, WRITTEN).source = words
    return notebook


@pytest.fixture(scope="module")
def marked(course_with):
    """One lesson, and two students with 8 automatic points. s1 has 1.5 more from a marker."""
    course = course_with(LESSON)
    for student in ("s1", "s2"):
        hand_in(course, student, work("The total is odd."))
    grade(course)
    mark_by_hand(course, "s1", 1.5, "Good.")
    export(course)
    return course


@pytest.fixture
def course(marked, tmp_path):
    return shutil.copytree(marked, tmp_path / "a course")


def copies(course):
    return sorted(course.glob("backups/*"))


def look(course):
    Course.open(course).database.back_up()


def sql(course, script):
    with contextlib.closing(sqlite3.connect(course / "gradebook.db")) as db:
        db.executescript(script)


def change(course, how):
    path = course / "gradebook.db"
    path.write_bytes(how(path.read_bytes()))


def made_afresh(course):
    """As formgrader would, with the assignment generated and the students autograded again."""
    tables = [table.name for table in api.Base.metadata.tables.values()]
    sql(course, ";".join(f"delete from {table}" for table in tables))
    with gradebook(course) as book:
        book.add_assignment(LESSON)
        book.add_notebook(LESSON, LESSON)
        book.add_grade_cell("pad_same", LESSON, LESSON, max_score=3, cell_type="code")
        for student in ("s1", "s2"):
            book.add_student(student)
            book.add_submission(LESSON, student)


LOSSES = {
    "deleted": lambda course: (course / "gradebook.db").unlink(),
    "empty": lambda course: change(course, lambda data: b""),
    "halved": lambda course: change(course, lambda data: data[: len(data) // 2]),
    "a little short": lambda course: change(course, lambda data: data[:-1]),
    "a page of zeros": lambda course: change(course, lambda d: d[:-4096] + bytes(4096)),
    "not a database": lambda course: change(course, lambda data: b"x" * len(data)),
    "made afresh": made_afresh,
    "no grades": lambda course: sql(course, "delete from grade"),
    "no submissions": lambda course: sql(course, "delete from submitted_assignment"),
    "no table": lambda course: sql(course, "drop table submitted_assignment"),
}


def refusal(course):
    return padgrade("grade", LESSON, "--course", course, fails=True)


def files(course):
    paths = (path for path in course.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in paths}


def restore(course, copy):
    shutil.copy(copy, course / "gradebook.db")


def go_on(course, said):
    for path in re.search("what it lacks, move (.*) out of the course", said)[1].split(" and "):
        Path(path).rename(course.parent / Path(path).name)


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_a_loss_is_noticed_and_the_newest_copy_is_named(course, lose):
    lose(course)
    before, said = files(course), refusal(course)
    assert "Nothing is lost" not in said and "release" not in said
    assert files(course) == before and f"  copy {copies(course)[-1]} to " in said


def test_the_copy_that_is_named_mends_a_loss(course):
    LOSSES["deleted"](course)
    restore(course, re.search("  copy (.*) to ", refusal(course))[1])
    assert [row["score"] for row in grade(course).values()] == [9.5, 8]


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_a_loss_is_noticed_with_no_copy(course, lose):
    shutil.rmtree(course / "backups")
    lose(course)
    assert "There is no good copy" in refusal(course) and not copies(course)


def roll_back(course):
    """Enter a mark, and then put back the file from before it, as a sync tool would."""
    older = (course / "gradebook.db").read_bytes()
    mark_by_hand(course, "s2", 2)
    look(course)
    (course / "gradebook.db").write_bytes(older)


@pytest.mark.parametrize("is_written_to", [False, True])
def test_an_older_gradebook_is_noticed(course, is_written_to):
    roll_back(course)
    if is_written_to:
        mark_by_hand(course, "s2", 0.5)
    with pytest.raises(CourseError):
        look(course)
    assert f"copy {copies(course)[-1]} to" in refusal(course)
    restore(course, copies(course)[-1])
    assert export(course)["s2"]["score"] == 10


def test_a_restore_a_cleared_mark_and_a_moved_course_are_no_loss(course):
    older = copies(course)[-1]
    roll_back(course)
    restore(course, older)
    assert export(course)["s2"]["score"] == 8
    mark_by_hand(course, "s1", None)
    assert export(course.rename(course.with_name("moved")))["s1"]["score"] == 8


@pytest.mark.parametrize(
    ("name", "student", "is_loss"),
    [
        ("gradebook (conflicted copy 2027-01-02).db", "s1", True),
        ("gradebook-LAPTOP.db", "s2", True),
        ("gradebook-old.db", "s1", False),  # their mark has been corrected since
    ],
)
def test_a_conflicted_copy_with_other_marks_is_noticed(course, name, student, is_loss):
    ours = (course / "gradebook.db").read_bytes()
    mark_by_hand(course, student, 1)
    (course / "gradebook.db").rename(course / name)
    (course / "gradebook.db").write_bytes(ours)
    said = padgrade("export", LESSON, "--format", "csv", "--course", course, fails=is_loss)
    assert (name in said) == is_loss


@pytest.mark.parametrize("command", ["release", "export --format csv", "gradescope"])
def test_each_command_notices(course, command):
    LOSSES["deleted"](course)
    before = files(course)
    assert "is missing" in padgrade(*command.split(), LESSON, "--course", course, fails=True)
    assert files(course) == before


def test_going_on_without_it(course):
    LOSSES["halved"](course)
    go_on(course, refusal(course))
    assert f"padgrade release {LESSON}" in refusal(course)
    padgrade("release", LESSON, "--course", course)
    assert grade(course)["s1"]["score"] == 8


def test_a_removed_students_marks_are_asked_about_and_the_rest_stay(course):
    mark_by_hand(course, "s2", 1)
    look(course)
    with gradebook(course) as book:
        book.remove_student("s2")
    said = refusal(course)
    assert "lacks 1 of the marks" in said
    go_on(course, said)
    assert export(course)["s1"]["score"] == 9.5


def test_a_release_that_replaces_every_test_is_no_loss(course):
    sql(course, "update grade set manual_score = null; update comment set manual_comment = null")
    source = course / "source" / LESSON / f"{LESSON}.ipynb"
    source.rename(source.with_stem("renamed"))
    padgrade("release", LESSON, "--course", course)
    assert export(course)["s1"]["status"] == "review"


def test_a_course_with_nothing_graded_is_just_released_again(course_with):
    course = course_with(LESSON)
    (course / "gradebook.db").unlink()
    padgrade("release", LESSON, "--course", course)
    assert export(course) == {} and not copies(course)


def test_a_copy_is_made_only_when_there_is_a_new_fact(course):
    grade(course)
    before = copies(course)
    grade(course, "--force")
    assert copies(course) == before
    mark_by_hand(course, "s2", 2)
    export(course)
    restore(course, copies(course)[-1])
    assert export(course)["s2"]["score"] == 10


def test_a_damaged_copy_is_passed_over(course):
    *_, good, newest = copies(course)
    newest.write_bytes(newest.read_bytes()[:5000])
    LOSSES["deleted"](course)
    assert f"copy {good} to" in refusal(course)


def test_many_runs_push_out_neither_earlier_days_nor_the_fullest_copy(course):
    fullest, dated = copies(course)[-1], []
    sql(course, "update grade set manual_score = null; update comment set manual_comment = null")
    look(course)
    for days in range(9, 0, -1):
        name = (datetime(2020, 1, 20) - timedelta(days)).strftime(backups.NAME)
        dated.append(Path(shutil.copy(copies(course)[0], course / "backups" / name)))
    (theirs := course / "backups/gradebook-mine.db").touch()
    for score in range(5):
        mark_by_hand(course, "s2", score)
        look(course)
    kept = copies(course)
    assert {fullest, theirs, *dated[-5:]} <= set(kept) and dated[0] not in kept
    assert len(kept) <= backups.KEPT_LATEST + backups.KEPT_DAYS + 1


def test_a_copy_with_older_tests_asks_for_a_release(course):
    def release(hidden):
        with editing(course) as source:
            source.cells = [c for c in source.cells if "HIDDEN" not in c.source]
            source.cells.append(own_test(f"### BEGIN HIDDEN TESTS\n{hidden}\n### END HIDDEN TESTS"))
        padgrade("release", LESSON, "--course", course)

    release("assert split_padding(2) == (1, 1)")
    look(course)
    older = copies(course)[-1]
    release("assert split_padding(4) == (2, 2)")
    restore(course, older)
    assert f"padgrade release {LESSON}" in refusal(course)
    padgrade("release", LESSON, "--course", course)
    assert grade(course)["s1"]["score"] == 12.5


def test_a_restored_mark_for_an_earlier_answer_is_flagged(course):
    older = copies(course)[-1]
    hand_in(course, "s1", work("I have changed my mind."))
    grade(course)
    mark_by_hand(course, "s1", 0.5)
    assert export(course)["s1"]["status"] == "graded"
    restore(course, older)
    row = grade(course)["s1"]
    assert (row["score"], row["status"]) == (9.5, "review")


def test_a_course_that_cannot_be_written_to_still_exports(course, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    mark_by_hand(course, "s2", 2)
    before = copies(course)
    monkeypatch.setattr(backups.Backups, "_copy", refuse)
    assert export(course)["s2"]["score"] == 10 and copies(course) == before


@pytest.mark.parametrize("url", ["postgresql://nobody/none", "sqlite://"])
def test_another_kind_of_database_is_left_alone(course, url):
    with (course / "nbgrader_config.py").open("a") as config:
        config.write(f"c.CourseDirectory.db_url = {url!r}\n")
    assert Course.open(course).database.backups is None
