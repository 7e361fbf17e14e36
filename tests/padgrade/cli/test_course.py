"""The command, on real course folders, beside real nbgrader."""

import csv
import io
import json
import re
import shutil
import sqlite3
from pathlib import Path
from unittest import mock

import nbformat
import pytest

from buttons import press
from capstone import CAPSTONE, code_in, with_code
from padcourse.exercises.personal.rules import PUBLIC_CODE
from support import (
    EXTRA_FIRST,
    LESSON,
    NAME,
    SOURCES,
    blank,
    cell,
    export,
    feedback,
    grade,
    gradebook,
    hand_in,
    nbgrader,
    padgrade,
    posix,
    scores,
    solved,
    start,
)


@pytest.fixture
def course(small_course):
    return small_course


def test_the_release_is_the_committed_notebook(new_course, tmp_path):
    course = shutil.copytree(new_course, tmp_path / "course")
    with_code(course, PUBLIC_CODE)
    for lesson in SOURCES:
        released = nbformat.read(course / "release" / lesson / f"{lesson}.ipynb", as_version=4)
        assert released.cells == blank(lesson).cells


def test_nbgrader_autograde_gives_the_same_marks(course, tmp_path):
    hand_in(course, "right", solved())
    hand_in(course, "wrong", solved(split_padding=EXTRA_FIRST))
    hand_in(course, "blank", blank())
    twin = shutil.copytree(course, tmp_path / "twin")
    press(twin, "autograde", LESSON, "*")
    ours = grade(course)
    assert export(twin) == ours
    assert ours["wrong"]["exercises"]["split_padding"] == {
        "score": 1.0,
        "max_score": 2.0,
        "mistake": "split-extra-first",
        "diagnosis": {"kind": "mistake", "text": mock.ANY, "line": 2},
        "comment": None,
    }
    with gradebook(course) as book:
        marks = {entry.student.id: entry.score for entry in book.assignment_submissions(LESSON)}
    assert marks == {"right": 8, "wrong": 7, "blank": 0}


@pytest.mark.slow
def test_nbgrader_validate(course):
    right = hand_in(course, "right", solved())
    wrong = hand_in(course, "wrong", solved(split_padding=EXTRA_FIRST))
    said = nbgrader(course, "validate", right, wrong)
    assert said.startswith("Success!")
    assert "VALIDATION FAILED ON 3 CELL(S)" in said
    assert "returned (1, 0); expected (0, 1)" in said


def test_what_could_not_be_graded_is_never_a_zero(course):
    hand_in(course, "cut", json.dumps(solved()).encode()[:900])
    hand_in(course, "renamed", json.dumps(solved()).encode("utf-16"), name="05_padding (1).ipynb")
    hand_in(course, "pdf", b"%PDF", name="work.pdf")
    with gradebook(course) as book:
        book.add_student("absent")
    assert export(course)["renamed"]["notes"] == ["not graded yet; run padgrade grade"]
    assert {name: (row["status"], row["score"]) for name, row in grade(course).items()} == {
        "absent": ("missing", None),
        "cut": ("unreadable", None),
        "pdf": ("unreadable", None),
        "renamed": ("repaired", 8),
    }
    assert "not a mark of zero" in feedback(course, "cut")

    hand_in(course, "renamed", b"", name="05_padding (1).ipynb")
    assert export(course)["renamed"]["status"] == "review"
    assert scores(grade(course)["renamed"]) == [None] * 4


def test_no_file_is_passed_over_in_silence(course):
    shutil.copytree(course / "source" / LESSON, course / "source/01_valid")
    hand_in(course, "two", solved(split_padding=EXTRA_FIRST))
    hand_in(course, "two", solved(), name="05_padding-Copy1.ipynb")
    hand_in(course, "flat", solved(), lesson=".", name=f"{LESSON}.ipynb")
    hand_in(course, "other", blank("01_valid"), lesson="01_valid")
    (course / "submitted/loose.ipynb").touch()
    assert "no student's folder in submitted/: loose.ipynb" in padgrade(
        "grade", LESSON, "--course", course
    )
    assert {name: (row["status"], *row["notes"]) for name, row in export(course).items()} == {
        "flat": ("repaired", "read flat/05_padding.ipynb"),
        "other": ("missing", "no file was handed in"),
        "two": ("review", "05_padding-Copy1.ipynb was handed in too, and not graded"),
    }


@pytest.mark.parametrize(("work", "score"), [(solved(), 8), (b"{", None)], ids=["read", "damaged"])
def test_the_read_only_files_that_nbgrader_leaves_are_replaced(course, work, score):
    hand_in(course, "s1", work)
    grade(course)
    (folder := course / "autograded/s1" / LESSON).mkdir(parents=True, exist_ok=True)
    for name in (NAME, "data.csv"):
        (folder / name).write_bytes(b"old")
        (folder / name).chmod(0o444)
    assert grade(course, "--force")["s1"]["score"] == score
    assert folder.exists() == bool(score)


@posix
def test_a_link_is_not_followed_or_passed_over(course):
    link = hand_in(course, "link", b"")
    link.unlink()
    link.symlink_to(course / "source" / LESSON / NAME)
    row = grade(course)["link"]
    assert row["status"] == "unreadable"
    assert row["notes"] == ["it is a link to a file; put the file itself there"]


@posix
def test_students_text_stays_text(course, tmp_path):
    script = "<script>alert(1)</script>"
    notebook = solved(split_padding=f"def split_padding(total):\n    raise ValueError('{script}')")
    cell(
        notebook, "why_ports_differ"
    ).source = f"{script} $\\text{{{script}}}$ [a](javascript:b) ![](//c)"
    students = ["=1+1", "Doe, 陳", "[red]x"]
    for student in students:
        hand_in(course, student, notebook)
    hand_in(course, "\x1b[2J<img src=x>", b"", name=f"{script[:8]}.ipynb")
    with gradebook(course) as book:
        book.add_student("../x")
    said = padgrade("grade", LESSON, "--course", course)
    assert "[red]x" in said and "\\x1b[2J<img" in said
    report = (course / "reports" / f"{LESSON}.html").read_text(encoding="utf-8")
    assert "<img" not in report and "<script" not in report
    assert 'href="javascript' not in feedback(course, "=1+1") and "<img" not in feedback(
        course, "=1+1"
    )
    assert "<script" not in feedback(course, "=1+1")
    assert "&lt;script&gt;" in feedback(course, "=1+1")
    graded = nbformat.read(course / "autograded/=1+1" / LESSON / f"{LESSON}.ipynb", as_version=4)
    assert "<script" not in cell(graded, "why_ports_differ").source

    padgrade("export", LESSON, "--course", course, "--format", "csv", "--output", tmp_path / "out")
    table = list(csv.DictReader(io.StringIO((tmp_path / "out").read_text(encoding="utf-8-sig"))))
    assert [row["student"] for row in table][1:] == ["../x", "'=1+1", "Doe, 陳", "[red]x"]
    assert (table[2]["split_padding"], table[2]["why_ports_differ"]) == ("0.0", "")


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("course.toml", None, "padgrade init"),
        ("course.toml", "format = 2", "upgrade"),
        ("course.toml", "format = ", "not valid TOML"),
        ("secret_seed", "", "is empty"),
        ("nbgrader_config.py", "c = (", "could not be run"),
        ("gradebook.db", "x" * 200, "gradebook could not be used"),
        (f"release/{LESSON}/{LESSON}.ipynb", None, f"padgrade release {LESSON}"),
        (f"release/{LESSON}/{LESSON}.ipynb", "{", f"padgrade release {LESSON}"),
    ],
)
def test_a_damaged_course_gets_a_cause_and_a_cure(course, file, content, words):
    (course / file).unlink()
    if content is not None:
        (course / file).write_text(content)
    assert words in padgrade("grade", LESSON, "--course", course, fails=True)


def test_other_mistakes_at_the_command_line(course):
    assert f"Choose from: {LESSON}" in padgrade("grade", "../x", "--course", course, fails=True)
    assert "Nothing has been handed in" in padgrade("grade", LESSON, "--course", course)
    assert "left as it is" in padgrade("init", course, fails=True)
    assert "file pattern" in padgrade("init", course / "[2026]", fails=True)
    assert "new folder" in padgrade("demo", course, fails=True)
    (course / "source" / LESSON / f"{LESSON}.ipynb").write_text("{")
    assert "could not be released" in padgrade("release", LESSON, "--course", course, fails=True)
    assert (course / "release" / LESSON / f"{LESSON}.ipynb").is_file()


@pytest.mark.slow
def test_each_course_has_a_seed_and_a_code_of_its_own(tmp_path):
    made = [tmp_path / name for name in "ab"]
    for process in [start("init", course) for course in made]:  # where the seeds are really random
        process.communicate()
    seeds = {(course / "secret_seed").read_text() for course in made}
    codes = {code_in(nbformat.read(c / f"source/{CAPSTONE}/{CAPSTONE}.ipynb", 4)) for c in made}
    assert len(seeds) == len(codes) == 2


def test_learn_never_overwrites(tmp_path):
    (tmp_path / "01_valid.ipynb").write_text("mine")
    assert f"{len(SOURCES) + 1} copied, 1 already" in padgrade("learn", tmp_path, "--no-open")
    assert (tmp_path / "01_valid.ipynb").read_text() == "mine"


@pytest.mark.slow
def test_the_demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said, tmp_path = padgrade("demo"), tmp_path / "padgrade-demo"
    lines = said.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "3 students: lesson 05, Splitting the total" in said
    assert "14 graded, 3 repaired, 1 review, 1 unreadable" in said
    assert re.search(r"s004 +review .* copied from s001", said)
    assert all(Path(line.split()[-1]).is_file() for line in lines[-4:-2])
    assert padgrade("demo") == said
    again = [padgrade("grade", name, "--course", tmp_path) for name in (LESSON, CAPSTONE)]
    assert all("Run just now: 0" in each for each in again)
    assert "s001, s004: rule_padding, rule_conv, why_no_clamp" in again[1]
    assert lines[-1].split()[1:] == ["open", "--course", "padgrade-demo"]
    assert "<svg" in feedback(tmp_path, "s002")
    own = [export(tmp_path)[student]["exercises"]["pad_circular"] for student in ("s001", "s003")]
    assert [(mark["score"], mark["mistake"]) for mark in own] == [(2, None), (0, "minus_zero")]
    assert "total - before" not in feedback(tmp_path, "s006")
    with sqlite3.connect(tmp_path / "gradebook.db") as database:
        [count] = database.execute("select count(*) from submitted_assignment").fetchone()
    assert count == 18 + 7 + 5 and "dw and db are right" in Path(lines[-3].split()[-1]).read_text()
