"""A course that release 0.1.0 stored keeps its marks, and its notebooks keep running.

tests/data/README.md describes the course. If a test here fails, fix the code and leave the course
as it is: instructors have ones like it. Use the command alone here, and none of padgrade's modules.
"""

import csv
import io
import json
import shutil
import zipfile

import nbformat
import pytest
from nbgrader.utils import determine_grade

from stored_courses import (
    exported_then,
    files,
    fill_again,
    handed_in,
    marks,
    run_all,
    unpack,
    with_solutions,
)
from support import LESSON, export, feedback, grade, gradebook, hand_in, padgrade

pytestmark = pytest.mark.slow

LESSONS = [
    "01_valid",
    "02_same",
    "03_ceiling",
    "04_case_split",
    "05_padding",
    "06_convolution",
    "07_pooling",
    "08_dilation_transpose",
    "09_gradients",
    "10_networks",
]
PLATFORMS = {"blackboard": "05_padding", "moodle": "03_ceiling", "canvas": "07_pooling"}
COMMENTS = {
    ("s001", "why_ports_differ"): "Clear, and with an example.",
    ("s002", "why_ports_differ"): "Say which side gets the odd cell.",
    ("s002", "same_padding_answer"): "Right for an odd kernel at stride 1.",
    ("s004", "why_ports_differ"): "請說明步幅的影響。",
    ("s005", "why_ports_differ"): "This is about the first attempt.",
}
CHINESE_HANDOUT = "05_padding.zh_TW.ipynb"
HANDOUTS = [
    *(pytest.param(name, f"course/release/{name}/{name}.ipynb", id=name) for name in LESSONS),
    pytest.param(LESSON, CHINESE_HANDOUT, id="zh_TW"),
]

every_lesson = pytest.mark.parametrize("lesson", LESSONS)
every_platform = pytest.mark.parametrize(("platform", "lesson"), PLATFORMS.items())
every_handout = pytest.mark.parametrize(("lesson", "handout"), HANDOUTS)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The archive's files. No test runs a command on this copy."""
    return unpack("v1", tmp_path_factory.mktemp("stored"))


@pytest.fixture(scope="module", params=["as stored", "graded again"])
def opened(request, stored, tmp_path_factory):
    """The course, shared by the tests that only read it."""
    course = shutil.copytree(stored / "course", tmp_path_factory.mktemp("opened") / "course")
    if request.param == "graded again":
        for lesson in LESSONS:
            padgrade("grade", lesson, "--course", course, "--force")
    return course


@pytest.fixture
def course(stored, tmp_path):
    """The course, which no command has opened yet."""
    return shutil.copytree(stored / "course", tmp_path / "course")


def assert_same(rows, stored, lesson=LESSON):
    then = exported_then(stored, lesson)
    assert marks(rows) == marks(then) and rows.keys() >= {id for id in then if id.startswith("s0")}


@every_lesson
def test_no_mark_changes(stored, opened, lesson):
    assert_same(export(opened, lesson), stored, lesson)


def test_the_csv_has_the_same_columns_and_cells(stored, course, tmp_path):
    def table(path):
        rows = csv.DictReader(io.StringIO(path.read_bytes().decode("utf-8-sig")))
        return [row | {"notes": bool(row["notes"])} for row in rows]  # their wording may change

    padgrade(
        "export", LESSON, "--course", course, "--format", "csv", "--output", tmp_path / "a.csv"
    )
    then, now = table(stored / "exported" / f"{LESSON}.csv"), table(tmp_path / "a.csv")
    assert [{column: row[column] for column in then[0]} for row in now] == then


@every_platform
def test_a_sheet_gets_the_same_marks(stored, opened, tmp_path, platform, lesson):
    fill_again(stored, opened, lesson, platform, platform, tmp_path)


def test_chinese_feedback_comes_straight_from_the_stored_result(course):
    assert not (course / "feedback").exists()
    export(course)
    page = feedback(course, "s004")
    assert '<html lang="zh-TW">' in page
    assert "split_padding: 2 組中答對 1 組" in page
    assert "pad_same: 尚未作答" in page and "not attempted yet" not in page
    assert "pad_same: not attempted yet" in feedback(course, "s009")


@pytest.mark.parametrize("lesson", PLATFORMS.values())
def test_grading_gives_the_same_marks(stored, course, lesson):
    assert_same(grade(course, lesson=lesson), stored, lesson)


@pytest.mark.parametrize(
    "lesson",
    [name if name == LESSON else pytest.param(name, marks=pytest.mark.slow) for name in LESSONS],
)
def test_releasing_again_and_grading_keeps_the_marks(stored, course, lesson):
    padgrade("release", lesson, "--course", course)
    assert_same(grade(course, lesson=lesson), stored, lesson)


def test_comments_and_the_flag_on_a_manual_mark_stay(opened):
    flagged = export(opened)["s005"]
    assert (flagged["status"], flagged["exercises"]["why_ports_differ"]["score"]) == ("review", 1)
    assert any("why_ports_differ" in note for note in flagged["notes"])
    with gradebook(opened) as book:
        for (student, name), comment in COMMENTS.items():
            assert book.find_comment(name, LESSON, LESSON, student).manual_comment == comment
            assert comment in feedback(opened, student)


def test_a_markers_file_of_format_1_is_taken_in(opened, tmp_path):
    course = shutil.copytree(opened, tmp_path / "course")
    head = {"format": 1, "assignment": LESSON, "course": "6108cd708bd777c9"}
    given = {"question": "why_ports_differ", "out_of": 2, "mark": 1.5, "comment": "Nearly."}
    given["versions"] = {"40bb02ae3fa7291e": "1423aa4bb985c2d1"}
    (tmp_path / "marks.json").write_text(json.dumps(head | {"marks": [given]}))
    padgrade("mark", LESSON, "--course", course, "--from", tmp_path / "marks.json")
    written = [row["exercises"]["why_ports_differ"] for row in export(course).values()]
    assert [each["score"] for each in written if each["comment"] == "Nearly."] == [1.5]


def test_its_feedback_and_its_term_need_no_regrade(stored, course, tmp_path):
    options = ["--course", course, "--format", "canvas", "--output", tmp_path / "feedback.zip"]
    padgrade("feedback", PLATFORMS["canvas"], *options, "--provisional")
    with zipfile.ZipFile(tmp_path / "feedback.zip") as archive:
        assert archive.namelist() == ["x_101_501_feedback.ipynb", "x_102_502_feedback.ipynb"]
        assert b"def max_pool1d" in archive.read("x_101_501_feedback.ipynb")
    padgrade("export", "--course", course, "--format", "json", "--output", tmp_path / "term.json")
    totals = {
        row["student"]: row["total"] for row in json.loads((tmp_path / "term.json").read_bytes())
    }
    scores = [exported_then(stored, lesson)["s002"]["score"] or 0 for lesson in LESSONS]
    assert totals["s002"] == pytest.approx(sum(scores)) and totals["s003"] is None


@every_platform
def test_the_same_download_again_changes_nothing(stored, course, platform, lesson):
    rows = grade(course, "--from", stored / "platforms" / f"{platform}.zip", lesson=lesson)
    assert handed_in(course) == handed_in(stored / "course")
    assert_same(rows, stored, lesson)


def test_the_chinese_handout_can_still_be_handed_in(stored, course):
    hand_in(course, "s008", with_solutions(stored, LESSON, CHINESE_HANDOUT))
    assert grade(course)["s008"]["score"] == 11  # all but the written answer
    assert '<html lang="zh-TW">' in feedback(course, "s008")


@every_lesson
def test_every_cell_keeps_its_id_and_the_graded_ones_their_order(stored, new_course, lesson):
    then, now = (
        nbformat.read(root / "release" / lesson / f"{lesson}.ipynb", as_version=4).cells
        for root in (stored / "course", new_course)
    )
    then = [c for c in then if c.id != "own-split"]  # the instructor added that
    assert {c.id for c in then} <= {c.id for c in now}
    roles = [c.metadata.nbgrader.grade_id for c in then if "nbgrader" in c.metadata]
    later = [c.metadata.nbgrader.grade_id for c in now if "nbgrader" in c.metadata]
    assert [id for id in later if id in roles] == roles


@pytest.mark.parametrize("lesson", ["04_case_split", "08_dilation_transpose", "09_gradients"])
def test_an_old_handout_earns_the_same_in_a_new_course(stored, new_course, tmp_path, lesson):
    course = shutil.copytree(new_course, tmp_path / "new")
    notebook = with_solutions(stored, lesson, f"course/release/{lesson}/{lesson}.ipynb")
    hand_in(course, "old", notebook, lesson)
    texts = [{"cell_type": c.cell_type, "source": c.source} for c in notebook.cells]
    hand_in(course, "bare", {"cells": texts}, lesson)  # with no ids, cells are known by their text
    rows = grade(course, lesson=lesson)

    [then, *_] = exported_then(stored, lesson).values()
    *checked, written = then["exercises"]
    earned = {name: then["exercises"][name]["max_score"] for name in checked} | {written: None}
    added = ["padding_by_case"] if lesson == "04_case_split" else []
    now = {s: {name: m["score"] for name, m in rows[s]["exercises"].items()} for s in rows}
    assert now["old"] == now["bare"] == earned | dict.fromkeys(added)
    assert rows["old"]["status"] == ("review" if added else "graded")
    page = feedback(course, "old", lesson)
    assert ("This question was not in the notebook that you handed in." in page) == bool(added)


@every_handout
def test_a_blank_handout_runs(stored, tmp_path, lesson, handout):
    tests = run_all(nbformat.read(stored / handout, as_version=4), tmp_path)
    assert {determine_grade(test)[0] for test in tests} == {0}
    words = "尚未作答" if handout == CHINESE_HANDOUT else "not attempted yet"
    for check in (test for test in tests if "check(" in test.source):
        assert words in "".join(check.outputs[-1].traceback)


@every_handout
def test_a_handout_with_the_solutions_runs_and_passes(stored, tmp_path, lesson, handout):
    notebook = with_solutions(stored, lesson, handout)
    grades = [determine_grade(test) for test in run_all(notebook, tmp_path)]
    assert grades and all(score == most for score, most in grades)
    assert not [o for c in notebook.cells for o in c.get("outputs", []) if o.output_type == "error"]


def test_it_can_add_the_lesson_with_a_rule_for_each_student(stored, course, tmp_path):
    name, before = "11_your_rule", files(course, "source", "release")
    assert f"padgrade release {name}" in padgrade("grade", name, "--course", course, fails=True)
    assert "Added the lesson" in padgrade("release", name, "--course", course)
    assert before.items() < files(course, "source", "release").items()
    padgrade(
        "key", name, "--student", "s001", "--output", tmp_path / "key.ipynb", "--course", course
    )
    hand_in(course, "s001", (tmp_path / "key.ipynb").read_bytes(), name)
    row = grade(course, lesson=name)["s001"]
    assert (row["status"], row["score"]) == ("graded", 15)
    assert_same(export(course), stored)
