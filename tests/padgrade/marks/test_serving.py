"""A process that reads marks again and again sees every change, and backs up when it chooses."""

import contextlib
import json
import math
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from padgrade.course.assignments import Assignment
from padgrade.course.database import parse_json
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.marks import deciding, ledger
from padgrade.marks.model import Pending
from support import EXTRA_FIRST, LESSON, cell, grade, hand_in, mark_by_hand, settle, solved

WRITTEN = "why_ports_differ"


@pytest.fixture(scope="module")
def graded(course_with):
    course = course_with(LESSON)
    settle(course, 'roster = "roster.csv"')
    (course / "roster.csv").write_text("id,name\ns1,Ann\ns2,Bob\n")
    notebook = solved()
    cell(notebook, WRITTEN).source = "The total is odd."
    for student in ("s1", "s2"):
        hand_in(course, student, notebook)
    grade(course)
    return course


@pytest.fixture
def course(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "a course")


def served(course):
    return Assignment.open(Course.open(course, is_served=True), LESSON)


def view(course):
    return {student.id: student for student in ledger.class_marks(served(course)).students}


def give(course, student, score):
    assignment, mark = served(course), deciding.ManualMark(student, LESSON, WRITTEN, score, "Yes.")
    seen = deciding.state_of(ledger.load_facts(assignment), mark.cell)
    return deciding.give_marks(assignment, [mark], {mark.cell: seen})


def rewrite_unnoticed(path, old, new):
    """Change a file, but not its size or its time."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def copies(course):
    return sorted(course.glob("backups/*"))


def test_a_roster_that_is_rewritten_within_one_tick_is_read_again(course):
    assert view(course)["s1"].name == "Ann"
    rewrite_unnoticed(course / "roster.csv", b"Ann", b"Amy")
    assert view(course)["s1"].name == "Amy"


def test_work_that_is_rewritten_within_one_tick_is_not_graded(course):
    assert view(course)["s1"].score == 8
    rewrite_unnoticed(course / f"submitted/s1/{LESSON}/{LESSON}.ipynb", b"is odd", b"is two")
    assert view(course)["s1"].pending == [Pending.NOT_GRADED]


def test_a_result_is_unpacked_again_when_it_is_graded_again(course):
    assert view(course)["s1"].score == view(course)["s2"].score == 8
    hand_in(course, "s1", solved(split_padding=EXTRA_FIRST))
    exported = {id: row["score"] for id, row in grade(course).items()}
    assert {id: student.score for id, student in view(course).items()} == exported
    assert exported["s1"] < exported["s2"] == 8


def test_a_cached_result_does_not_hide_damage_to_its_row(course):
    view(course)
    with contextlib.closing(sqlite3.connect(course / "gradebook.db")) as db:
        db.executescript("update padgrade_result set details = substr(details, 1, 50)")
    with pytest.raises(CourseError, match="has been altered"):
        view(course)


def test_folders_follow_a_change_to_nbgraders_settings(course):
    assert Course.open(course).students() == ["s1", "s2"]
    with (course / "nbgrader_config.py").open("a") as file:
        file.write('c.CourseDirectory.submitted_directory = "elsewhere"\n')
    assert Course.open(course).students() == []


def test_marks_show_at_once_and_are_copied_only_when_asked(course):
    before = copies(course)
    assert view(course)["s1"].score == 8
    assert give(course, "s1", 1).students.keys() == {"s1"}
    mark_by_hand(course, "s2", 2)
    assert [student.score for student in view(course).values()] == [9, 10]
    assert copies(course) == before
    served(course).course.database.back_up()
    assert copies(course)[-1] not in before


def test_a_loss_while_serving_is_noticed_and_never_copied(course):
    database = served(course).course.database
    give(course, "s1", 1)
    database.back_up()
    before = copies(course)
    with contextlib.closing(sqlite3.connect(course / "gradebook.db")) as db:
        db.executescript("delete from padgrade_decision")
    for step in (database.check, database.back_up):
        with pytest.raises(CourseError, match="lacks 1 of the marks"):
            step()
    assert copies(course) == before


def test_threads_mark_read_and_back_up_together(course):
    def mark(student):
        for score in (0.5, 1, 2):
            give(course, student, score)
            assert view(course)[student].score == 8 + score
            served(course).course.database.back_up()

    with ThreadPoolExecutor() as threads:
        list(threads.map(mark, ["s1", "s2"]))


@pytest.mark.parametrize("value", ["caf\udce9", "陳", math.inf, math.nan, 10**30, 1.0, -0.0, 1e-7])
def test_stored_json_reads_back_as_it_was_written(value):
    assert repr(parse_json(json.dumps([value]))) == repr([value])
