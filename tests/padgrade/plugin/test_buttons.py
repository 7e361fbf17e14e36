"""Formgrader's buttons and nbgrader's commands, in a course with the first release's settings."""

import asyncio
import json
import shutil

import nbformat
import pytest

from buttons import Student, exchange_of, exchange_settings, formgrader, make_old, press
from padgrade.course.folder import Course
from padgrade.execution.result import not_graded
from padgrade.marks import grading
from stored_courses import exported_then, marks, unpack
from support import (
    ACTIVATED,
    EXTRA_FIRST,
    LESSON,
    NAME,
    blank,
    cell,
    editing,
    export,
    feedback,
    grade,
    gradebook,
    hand_in,
    mark_by_hand,
    nbgrader,
    own_test,
    padgrade,
    saved,
    settle,
    solved,
)

pytestmark = pytest.mark.slow

PAGE = f"{LESSON}.html"
LATE = f"""\
timezone = "UTC"
[late]
percent_per_day = 10
cap_percent = 50
[assignments.{LESSON}]
due = 2001-01-01
"""


@pytest.fixture
def course(small_course):
    make_old(small_course)
    return small_course


def released(course):
    return (course / "release" / LESSON / NAME).read_bytes()


def page_of(course, student):
    return course / "feedback" / student / LESSON / PAGE


def test_generate_gives_what_release_gives_even_after_grading(course, tmp_path):
    hand_in(course, "s1", solved())
    press(course, "autograde", LESSON, "s1")
    settle(course, f"[assignments.{LESSON}]\npoints = {{ split_padding = 10 }}")
    with editing(course) as source:
        source.cells.append(own_test("assert split_padding(2) == (1, 1)"))
    twin = shutil.copytree(course, tmp_path / "twin")
    assert f"{LESSON}: {NAME}" in press(course, "generate_assignment", LESSON)
    padgrade("release", LESSON, "--course", twin)
    assert released(course) == released(twin)
    assert b"**10 points.**" in released(course) and b'"released"' in released(course)
    assert formgrader(course).get_assignment(LESSON)["max_score"] == 21


def test_generate_that_fails_or_is_not_forced_leaves_the_release(course):
    before = released(course)
    with editing(course) as source:
        cell(source, "pad_same").source += "\n### BEGIN HIDDEN TESTS"
    assert "add --force" in press(course, "generate_assignment", LESSON, force=False)
    log = press(course, "generate_assignment", LESSON, fails=True)
    assert "No end hidden tests" in log and NAME in log and "Traceback" not in log
    assert "Did you mean 05_padding?" in press(course, "generate_assignment", "05", fails=True)
    assert released(course) == before


def test_autograde_gives_what_grade_gives_for_messy_files(course, tmp_path):
    hand_in(course, "renamed", solved(), name="Untitled (1).ipynb")
    hand_in(course, "utf16", json.dumps(solved(split_padding=EXTRA_FIRST)).encode("utf-16"))
    hand_in(course, "cut", saved(solved())[:900])
    hand_in(course, "pdf", b"%PDF", name="work.pdf")
    hand_in(course, "a[1]", blank())
    twin = shutil.copytree(course, tmp_path / "twin")
    logs = {name: press(course, "autograde", LESSON, name) for name in export(course)}
    assert export(course) == grade(twin)
    assert "[WARNING] cut: unreadable; no mark" in logs["cut"]
    shown = formgrader(course).get_submissions(LESSON)
    scored = {row["student"]: row["score"] for row in shown if row["autograded"]}
    assert scored == {"renamed": 8, "utf16": 7, "a[1]": 0}


def test_autograde_that_fails_keeps_the_marks_and_shows_no_zero(course, monkeypatch):
    hand_in(course, "s1", solved())
    press(course, "autograde", LESSON, "s1")
    before = export(course)
    monkeypatch.setattr(grading, "grade_files", lambda *_: {LESSON: not_graded("no Python")})
    press(course, "autograde", LESSON, "s1", force=False)  # there is nothing to run
    assert "no Python. The earlier marks" in press(course, "autograde", LESSON, "s1", fails=True)
    assert export(course) == before and (course / "autograded/s1" / LESSON / NAME).is_file()

    monkeypatch.undo()
    hand_in(course, "s1", b"{")
    press(course, "autograde", LESSON, "s1")
    assert not formgrader(course).get_submissions(LESSON)[0]["autograded"]
    assert "Nothing has been handed in" in press(course, "autograde", LESSON, "s2", fails=True)


def test_generate_feedback_writes_todays_page_and_never_a_worse_one(course):
    settle(course, LATE)
    for student in ("s1", "s2", "s3"):
        path = hand_in(course, student, solved())
        path.with_name("timestamp.txt").write_text("2002-01-01 12:00:00.000000 UTC")
    press(course, "autograde", LESSON, "s[12]")
    press(course, "generate_feedback", LESSON, "s2")
    assert "4 of 10" in feedback(course, "s2") and not page_of(course, "s1").exists()

    mark_by_hand(course, "s2", 2, "Well put.")
    page_of(course, "s3").parent.mkdir(parents=True)
    page_of(course, "s3").write_text("an earlier page")
    assert "No new feedback for s3" in press(course, "generate_feedback", LESSON, force=False)
    page = feedback(course, "s2")
    assert "5 of 10" in page and "5 taken off for lateness" in page and "Well put." in page
    assert "4 of 10" in feedback(course, "s1") and feedback(course, "s3") == "an earlier page"

    mark_by_hand(course, "s2", 1)
    shutil.rmtree(course / "feedback/s1")
    (course / "feedback/s1").write_text("in the way")
    assert "[ERROR] s1:" in press(course, "generate_feedback", LESSON, fails=True)
    assert "4.5 of 10" in feedback(course, "s2")

    page = feedback(course, "s2")
    for name, cure in [("secret_seed", "not a whole course"), ("release", "padgrade release")]:
        (course / name).rename(course / "away")
        assert cure in press(course, "generate_feedback", LESSON, fails=True)
        (course / "away").rename(course / name)
    assert feedback(course, "s2") == page


@pytest.mark.parametrize("route", ["padgrade grade", "buttons"])
def test_everyone_who_can_fetch_feedback_does(course, route):
    press(course, "release_assignment", LESSON)
    work = {
        "right": {NAME: solved()},
        "renamed": {"my work.ipynb": solved(split_padding=EXTRA_FIRST)},
        "two": {NAME: solved(), "Untitled.ipynb": nbformat.v4.new_notebook()},
        "cut": {NAME: b"{"},
        "pdf": {"work.pdf": b"%PDF"},
        "again": {NAME: solved()},
    }
    students = {name: Student(course, name).submit(files) for name, files in work.items()}
    press(course, "collect", LESSON)
    (course / "submitted/two" / LESSON / "Untitled.ipynb").unlink()
    hand_in(course, "by email", solved())
    if route == "buttons":
        press(course, "autograde", LESSON, "*")
        press(course, "generate_feedback", LESSON)
    else:
        grade(course)
    students["again"].submit({NAME: blank()})
    press(course, "collect", LESSON)
    page_of(course, "right").write_text("nbgrader's page, from before the upgrade")
    mark_by_hand(course, "right", 2)
    for name in ("renamed", "two", "by email"):
        mark_by_hand(course, name, 0)

    press(course, "release_feedback", LESSON, "cut")
    assert students["right"].fetch_feedback() == {}
    log = press(course, "release_feedback", LESSON)
    assert "by email did not submit through the exchange" in log
    assert "pdf handed in no .ipynb" in log and "not graded: 1 (again)" in log
    got = {name: student.fetch_feedback() for name, student in students.items()}
    assert "10 of 10" in got["right"][PAGE] and "7 of 10" in got["renamed"]["my work.html"]
    assert "8 of 10" in got["two"][PAGE] and "not a mark of zero" in got["cut"][PAGE]
    assert got["pdf"] == got["again"] == {}


def test_each_renamed_notebook_gets_its_own_page(course_with):
    make_old(course := course_with(LESSON, "01_valid"))
    settle(course, f'mark_written = false\n[assignments.week]\nlessons = ["{LESSON}", "01_valid"]')
    press(course, "generate_assignment", "week")
    press(course, "release_assignment", "week")
    student = Student(course, "s1", "week")
    student.submit({"a.ipynb": solved(), "b.ipynb": solved("01_valid")})
    press(course, "collect", "week")
    press(course, "autograde", "week", "s1")
    assert "Generate it first" in press(course, "release_feedback", "week")
    press(course, "generate_feedback", "week")
    press(course, "release_feedback", "week")
    got = student.fetch_feedback()
    assert f"<h1>{LESSON}</h1>" in got["a.html"] and "<h1>01_valid</h1>" in got["b.html"]


def test_a_blank_that_is_submitted_through_the_exchange_needs_no_review(course):
    press(course, "release_assignment", LESSON)
    Student(course, "s1").submit({NAME: blank()})
    press(course, "collect", LESSON)
    assert "s1: graded; 0 of 10" in press(course, "autograde", LESSON, "s1")


def test_collect_does_not_follow_a_link_to_the_solutions(course):
    press(course, "release_assignment", LESSON)
    for name in ("honest", "linked"):
        Student(course, name).submit({NAME: blank()})
    [path] = exchange_of(course).glob(f"*/inbound/linked+*/{NAME}")
    path.unlink()
    path.symlink_to(course / "source" / LESSON / NAME)
    assert "Ask linked to submit again" in press(course, "collect", LESSON)
    assert [path.name for path in (course / "submitted").iterdir()] == ["honest"]


def test_a_setting_that_only_nbgrader_has_is_refused(course):
    api = formgrader(course, ClearHiddenTests={"begin_test_delimeter": "HIDE"})
    reply = api.generate_assignment(LESSON)
    assert not reply["success"] and "c.ClearHiddenTests.begin_test_delimeter" in reply["log"]


def test_a_button_does_not_wait_for_another_padgrade(course):
    async def in_a_server():
        return press(course, "generate_assignment", LESSON, fails=True)

    with Course.open(course).lock(print):
        assert "Try again when it is done" in asyncio.run(in_a_server())


def test_the_courses_hooks_are_still_called(course):
    with (course / "nbgrader_config.py").open("a") as config:
        config.write("def note(assignment, student, notebooks):\n")
        config.write("    print(assignment, student, len(notebooks), file=open('calls', 'a'))\n")
        config.write("c.BaseConverter.post_convert_hook = note\n")
    hand_in(course, "s1", blank())
    press(course, "generate_assignment", LESSON)
    press(course, "autograde", LESSON, "s1")
    assert (course / "calls").read_text() == f"{LESSON} . 1\n{LESSON} s1 1\n"


def test_another_course_in_the_same_process_is_left_to_nbgrader(course, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", ACTIVATED["PATH"])  # nbgrader runs `alembic` for a new gradebook
    formgrader(course)
    stock = tmp_path / "stock"
    (stock / "source/ps1").mkdir(parents=True)
    (stock / "nbgrader_config.py").write_text(f"c = get_config()\n{exchange_settings(stock)}")
    (stock / "course.toml").write_text("# another tool's")
    test = own_test("### BEGIN HIDDEN TESTS\nassert 'hush'\n### END HIDDEN TESTS")
    notebook = nbformat.v4.new_notebook(cells=[test], metadata=blank().metadata)
    nbformat.write(notebook, stock / "source/ps1/ps1.ipynb")
    press(stock, "generate_assignment", "ps1")
    press(stock, "release_assignment", "ps1")
    student = Student(stock, "s1", "ps1")
    student.submit({"ps1.ipynb": student.notebook()})
    press(stock, "collect", "ps1")
    press(stock, "autograde", "ps1", "s1")
    press(stock, "generate_feedback", "ps1")
    press(stock, "release_feedback", "ps1")
    assert "hush" in student.fetch_feedback()["ps1.html"]  # as nbgrader's page has it
    with gradebook(stock) as book:
        assert book.find_submission("ps1", "s1").score == 3


def test_the_first_command_in_a_stored_course_may_be_nbgraders(tmp_path):
    course = unpack("v1", tmp_path) / "course"
    nbgrader(tmp_path, "generate_feedback", LESSON, f"--course-dir={course}")
    pages = {path: path.read_bytes() for path in (course / "feedback").rglob("*.*")}
    assert "Clear, and with an example." in feedback(course, "s001")
    export(course)
    assert pages == {path: path.read_bytes() for path in (course / "feedback").rglob("*.*")}


def test_the_buttons_keep_working_in_a_course_that_they_migrate(tmp_path):
    course, keys = unpack("v2", tmp_path) / "course", ("score", "max_score", "comment")
    then = exported_then(tmp_path, LESSON)
    with (course / "nbgrader_config.py").open("a") as config:
        config.write(exchange_settings(course))

    def in_formgrader():
        return {row["student"]: row["score"] for row in formgrader(course).get_submissions(LESSON)}

    before = in_formgrader()
    press(course, "autograde", LESSON, "*")
    assert in_formgrader() == before and marks(export(course), keys) == marks(then, keys)

    mark_by_hand(course, "101", 0.25, "Seen again.")
    press(course, "generate_feedback", LESSON)
    assert "Seen again." in feedback(course, "101")
    assert export(course)["101"]["score"] == 8.75  # with their extra credit
    hand_in(course, "109", solved(split_padding=EXTRA_FIRST))
    press(course, "autograde", LESSON, "109")
    assert in_formgrader()["109"] == export(course)["109"]["score"] == 7
