"""The store of facts: its schema, what reading leaves alone, damage and decisions."""

import contextlib
import copy
import dataclasses
import re
import shutil
import sqlite3

import pytest

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.execution.result import Result
from padgrade.execution.variants import Variant
from padgrade.judge.verdict import Finding, Verdict
from padgrade.marks import ledger, schema
from padgrade.marks.compute import compute_marks
from padgrade.marks.records import (
    Attempt,
    Decision,
    DecisionKind,
    Student,
    Team,
    Worksheet,
)
from support import (
    EXTRA_FIRST,
    LESSON,
    blank,
    export,
    grade,
    gradebook,
    hand_in,
    mark_by_hand,
    padgrade,
    settle,
    solved,
)

POLICY = f"""timezone = "UTC"
roster = "roster.csv"
[late]
percent_per_day = 10
[assignments.{LESSON}]
due = 2021-03-05
"""
CALLS_PADLIB = "def same_padding(n, k, s):\n    return padlib.same_padding(n, k, s)"
NEEDS_PACKAGE = "def same_padding(n, k, s):\n    import latecomer"
PENDING = {
    "final": [],
    "partner": [],
    "blank": [],
    "unmarked": ["unmarked"],
    "flagged": ["flagged"],
    "package": ["withheld", "flagged"],
    "untimed": ["lateness-unknown"],
    "cut": ["unreadable"],
    "absent": ["missing"],
    "new": ["not-graded"],
}


@pytest.fixture(scope="module")
def graded_class(course_with):
    """A generated student for each reason in PENDING. `final` was a day late, with `partner`."""
    course = course_with(LESSON)
    settle(course, POLICY)
    rows = "".join(f"{id},{'pair' * (id in ('final', 'partner'))}\n" for id in PENDING)
    (course / "roster.csv").write_text(f"id,group\n{rows}")
    work = {
        "final": solved(),
        "blank": blank(),
        "unmarked": solved(split_padding=EXTRA_FIRST),
        "flagged": solved(same_padding=CALLS_PADLIB),
        "package": solved(same_padding=NEEDS_PACKAGE),
        "cut": b"{",
    }
    for student, notebook in work.items():
        day = 6 if student == "final" else 5
        stamp = hand_in(course, student, notebook).with_name("timestamp.txt")
        stamp.write_text(f"2021-03-0{day} 12:00:00 UTC")
    hand_in(course, "untimed", solved())
    grade(course)
    for student in ("final", "flagged", "package", "untimed"):
        mark_by_hand(course, student, 2)
    grade(course)
    padgrade("answer", LESSON, "groups", "yes", "--course", course)
    export(course)
    hand_in(course, "new", solved()).with_name("timestamp.txt").write_text("2021-03-05 12:00")
    return course


@pytest.fixture
def course(graded_class, tmp_path):
    return shutil.copytree(graded_class, tmp_path / "a course")


def opened(course):
    return Assignment.open(Course.open(course), LESSON)


def sql(course, script):
    with contextlib.closing(sqlite3.connect(course / "gradebook.db")) as db:
        db.executescript(script)


def files(course):
    paths = (path for path in course.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in paths}


def test_each_mark_is_final_or_pending_with_its_reasons(course):
    rows = export(course)
    assert {id: row["pending"] for id, row in rows.items()} == PENDING
    finals = {id: row["score"] for id, row in rows.items() if row["final"]}
    assert finals == {"final": 9, "partner": 9, "blank": 0}


def test_resolving_makes_a_mark_final_and_records_who_and_why(course, monkeypatch):
    monkeypatch.setenv("USER", "marker1")
    padgrade("resolve", LESSON, "flagged", "untimed", "--reason", "Asked.", "--course", course)
    rows = export(course)
    assert [(rows[id]["final"], rows[id]["score"]) for id in ("flagged", "untimed")] == [
        (True, 7),
        (True, 10),
    ]
    [made] = ledger.load_facts(opened(course)).decided(
        "flagged", DecisionKind.ACCEPT, "calls-library"
    )
    assert (made.made_by, made.reason) == ("marker1", "Asked.") and made.made_at


def test_work_with_no_time_is_on_time_if_it_was_here_before_it_was_due(course):
    settle(course, POLICY.replace("2021", "2999"))
    assert export(course)["untimed"]["final"]


def test_the_function_changes_no_fact_and_needs_no_file(course):
    marks = ledger.class_marks(opened(course))
    facts = copy.deepcopy(marks.facts)
    shutil.rmtree(course)
    assert compute_marks(marks.assignment, marks.facts) == marks and marks.facts == facts


@pytest.mark.parametrize(
    "command",
    [f"export {LESSON} --format json", f"export {LESSON} --format csv", "feedback --format zip"],
)
def test_a_command_that_reads_changes_no_file(course, command, tmp_path):
    export(course)  # which puts the new student in the report
    before = files(course)
    name = [LESSON] if command.startswith("feedback") else []
    padgrade(*command.split(), *name, "--course", course, "--output", tmp_path / "out")
    assert files(course) == before


def test_reading_a_new_course_writes_nothing(small_course):
    before = files(small_course)
    assert export(small_course) == {} and files(small_course) == before


DAMAGE = [
    "update padgrade_attempt set handed_in_at = ''",
    "update padgrade_attempt set team = 'null'",
    "update padgrade_attempt set worksheet = '{'",
    "update padgrade_attempt set source = cast(x'ff' as text)",
    "delete from padgrade_attempt where student = 'final'",
    "update padgrade_result set details = substr(details, 1, 50)",
    "update padgrade_result set details = 'text'",
    "update padgrade_decision set basis = '[]'",
    "delete from padgrade_decision",
    "delete from padgrade_result where student = 'final'",
    "delete from padgrade_student where id = 'final'",
    "update padgrade_student set roster_id = ''",
    "update padgrade_last_run set marks = '{}'",
    "drop table padgrade_decision",
    "alter table padgrade_attempt rename column handed_in_at to other",
    "update padgrade_store set version = 'x'",
    ";".join(f"drop table {name}" for name in schema.TABLES.tables),
]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_record_is_an_error_that_names_a_backup_which_cures_it(course, damage):
    before = export(course)
    sql(course, damage)
    said = padgrade("export", LESSON, "--format", "json", "--course", course, fails=True)
    assert padgrade("grade", LESSON, "--course", course, fails=True) == said
    shutil.copy(re.search("  copy (.*) to ", said)[1], course / "gradebook.db")
    assert export(course) == before


def test_a_backup_with_the_same_damage_is_passed_over(course):
    good = max(course.glob("backups/*"))
    sql(course, DAMAGE[0])
    mark_by_hand(course, "unmarked", 1)
    Course.open(course).database.back_up()
    assert max(course.glob("backups/*")) != good
    assert f"copy {good} to" in padgrade("grade", LESSON, "--course", course, fails=True)


def test_doctor_reads_every_record(course):
    sql(course, DAMAGE[0])
    assert "padgrade_attempt" in padgrade("doctor", "--course", course, fails=True)


def test_a_later_version_is_refused_and_left_alone(course):
    sql(course, f"update padgrade_store set version = {schema.VERSION + 1}")
    before = files(course)
    assert "Upgrade" in padgrade("grade", LESSON, "--course", course, fails=True)
    assert files(course) == before


@pytest.mark.parametrize(
    ("record", "stored"),
    [
        (Student, schema.fields(schema.STUDENTS)),
        (Attempt, schema.fields(schema.ATTEMPTS)),
        (Decision, [*schema.fields(schema.DECISIONS), "id"]),
        (Team, schema.TEAM.values()),
        (Worksheet, schema.WORKSHEET.values()),
        (Result, [*schema.RESULT.values(), "cells"]),  # which are in autograded/
        (Variant, schema.VARIANT.values()),
        (Verdict, schema.VERDICT.values()),
        (Finding, schema.FINDING.values()),
    ],
)
def test_the_schema_stores_every_field(record, stored):
    assert {field.name for field in dataclasses.fields(record)} == set(stored) - {"assignment"}


def test_a_student_who_is_removed_from_the_folders_and_the_gradebook_is_gone(course):
    settle(course, "")
    for student in ("cut", "unmarked"):
        shutil.rmtree(course / "submitted" / student)
    assert "cut" not in export(course) and export(course)["unmarked"]["score"] == 7
    with gradebook(course) as book:
        book.remove_student("unmarked")
    assert "unmarked" not in grade(course)
