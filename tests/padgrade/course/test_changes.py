"""Changes after collection, and an instructor's own questions beside stock nbgrader."""

import shutil

import nbformat
import pytest

from padgrade.course import releasing
from padgrade.course.folder import Course
from support import (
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
    scores,
    settle,
    solved,
)

pytestmark = pytest.mark.slow

HIDDEN = """\
### BEGIN HIDDEN TESTS
assert split_padding(int(open('total.txt').read())) == {}, 'hush'
### END HIDDEN TESTS"""


@pytest.fixture
def course(small_course):
    return small_course


@pytest.fixture(scope="module")
def first_marks(course_with):
    course = course_with(LESSON)
    hand_in(course, "right", solved())
    hand_in(course, "wrong", solved(split_padding=EXTRA_FIRST))
    grade(course)
    mark_by_hand(course, "wrong", 1.5, "Say <why>.")
    return course


@pytest.fixture
def marked(first_marks, tmp_path):
    """Two students graded, and one written answer marked."""
    return shutil.copytree(first_marks, tmp_path / "a course")


def regrade(course, *options):
    return padgrade("grade", LESSON, "--course", course, *options)


def release(course, **options):
    return padgrade("release", f"{LESSON}/", "--course", course, **options)


def release_unproved(course, name=LESSON):
    """As an earlier version did, though the solution fails a test."""
    releasing.release(Course.open(course), name, prove=False)


def test_a_resubmission_regrades_one_student_and_keeps_what_markers_entered(marked):
    said = regrade(marked)
    assert "Run just now: 0." in said and "moved" not in said
    assert "Say &lt;why&gt;." in feedback(marked, "wrong")
    assert "Run just now: 2." in regrade(marked, "--force")
    nbformat.validate(nbformat.read(marked / "autograded/wrong" / LESSON / NAME, as_version=4))

    hand_in(marked, "wrong", solved())
    assert export(marked)["wrong"]["score"] is None  # and not the earlier attempt's
    said = regrade(marked)
    assert "Run just now: 1." in said and "wrong: 8.5 to 9.5 (split_padding 1 to 2)" in said
    assert (export(marked)["wrong"]["status"], scores(export(marked)["wrong"])) == (
        "graded",
        [2, 3, 3, 1.5],
    )

    hand_in(marked, "wrong", blank())
    for options in ([], ["--force"]):
        row = grade(marked, *options)["wrong"]
        assert (row["status"], row["score"]) == ("review", 1.5)
        assert "why_ports_differ was marked by hand before" in row["notes"][0]
    mark_by_hand(marked, "wrong", 1.5)  # confirmed as it is
    assert export(marked)["wrong"]["status"] == "graded"


def test_reweighting_and_editing_prose_run_nothing(marked):
    with editing(marked) as source:
        cell(source, "same_padding").metadata.nbgrader.points = 6
        source.cells[0].source += " A new sentence."
    assert "the edits are not in use" in regrade(marked)
    release(marked)
    settle(marked, f"[assignments.{LESSON}]\npoints = {{ split_padding = 10 }}")
    said = regrade(marked)
    assert "Run just now: 0." in said and "not in use" not in said
    assert "wrong: 8.5 to 15.5 (split_padding 1 to 5, same_padding 3 to 6)" in said
    with gradebook(marked) as book:
        entry = book.find_submission(LESSON, "wrong")
        assert (entry.score, entry.max_score) == (15.5, 21)
    release(marked)
    assert "**10 points.**" in (marked / "release" / LESSON / NAME).read_text(encoding="utf-8")

    settle(marked, f"[assignments.{LESSON}]\npoints = 130")
    rows = grade(marked)
    assert scores(rows["right"]) == [20, 60, 30, None]
    assert (rows["wrong"]["status"], scores(rows["wrong"])) == ("review", [10, 60, 30, 1.5])


def test_adding_fixing_and_removing_a_test(marked):
    (marked / "source" / LESSON / "total.txt").write_text("7")
    with editing(marked) as source:
        source.cells.append(own_test(HIDDEN.format("(4, 3)")))
    release_unproved(marked)
    assert export(marked)["right"]["score"] is None
    assert "wrong: 8.5 to 11.5 (own - to 3)" in regrade(marked)

    with editing(marked) as source:
        cell(source, "own").source = HIDDEN.format("(3, 4)")
    release(marked)
    assert "right: 8 to 11 (own 0 to 3)" in regrade(marked)
    row = export(marked)["wrong"]
    assert (row["status"], scores(row)) == ("graded", [1, 3, 3, 1.5, 0])
    assert "hush" not in feedback(marked, "wrong") and "total.txt" not in feedback(marked, "wrong")

    with editing(marked) as source:
        source.cells.pop()
    release(marked)
    assert scores(grade(marked)["wrong"]) == [1, 3, 3, 1.5]
    with gradebook(marked) as book:
        assert book.find_submission(LESSON, "right").score == 8


def test_an_answer_cannot_carry_a_hidden_test_into_feedback(course):
    (course / "source" / LESSON / "total.txt").write_text("7")
    with editing(course) as source:
        source.cells.insert(3, own_test(HIDDEN.format("(3, 4)")))
    release_unproved(course)
    tell = "def pad_same(*a): raise type([c for c in In if 'hu' + 'sh' in c][0], (Exception,), {})"
    notebook = solved(pad_same="def pad_same(*a): raise Exception(str(In) + str(_ih))")
    notebook.cells.insert(2, nbformat.v4.new_code_cell(tell.replace("pad_same", "split_padding")))
    hand_in(course, "s1", notebook)
    grade(course)
    assert "total.txt" not in feedback(course, "s1")


@pytest.mark.parametrize("fault", ["No end hidden tests", "would lose them"])
def test_a_failed_release_changes_nothing(marked, fault):
    before, released = export(marked), (marked / "release" / LESSON / NAME).read_bytes()
    with editing(marked) as source:
        source.cells.append(own_test("assert split_padding(2) == (1, 1)"))
        if fault == "would lose them":
            source.cells.remove(cell(source, "why_ports_differ"))
        else:
            cell(source, "pad_same").source += "\n### BEGIN HIDDEN TESTS\nassert False"
    assert fault in release(marked, fails=True)
    assert (marked / "release" / LESSON / NAME).read_bytes() == released
    assert grade(marked, "--force") == before


def test_work_for_a_marker_reaches_them_or_is_left_blank(course):
    with editing(course) as source:
        source.cells.append(own_test("### BEGIN SOLUTION\n1\n### END SOLUTION", "plot"))
        source.cells[-1].metadata.nbgrader.update(solution=True, locked=False)
    release(course)
    written, path = "why_ports_differ", course / "release" / LESSON / NAME
    work = {name: nbformat.read(path, 4) for name in ("nothing", "pdf", "new cells", "pasted")}
    hand_in(course, "pdf", b"%PDF", name="my answer.pdf")
    cells, new_cell = work["new cells"].cells, nbformat.v4.new_code_cell
    cells.insert(cells.index(cell(work["new cells"], written)) + 1, new_cell("# 224 is even."))
    cells.append(new_cell("import matplotlib.pyplot as p; p.plot([1]); p.show(); 6 * 7"))
    pasted = cell(work["pasted"], written)
    pasted.source = "![](attachment:a.png) ![](attachment:b.svg)"
    pasted.attachments = {"a.png": {"image/png": "AAAA"}, "b.svg": {"image/svg+xml": "AAAA"}}
    for name, notebook in work.items():
        hand_in(course, name, notebook)

    assert {name: (row["status"], scores(row)[-2:]) for name, row in grade(course).items()} == {
        "nothing": ("graded", [0, 0]),
        "pdf": ("review", [None, None]),
        "new cells": ("repaired", [None, None]),
        "pasted": ("graded", [None, 0]),
    }
    shown = {name: nbformat.read(course / "autograded" / name / LESSON / NAME, 4) for name in work}
    text, plot = cell(shown["new cells"], "plot").outputs
    assert "42" in text.text and plot.data["image/png"].startswith("iVBOR")
    assert cell(shown["pasted"], written).attachments == {"a.png": {"image/png": "AAAA"}}
    assert cell(shown["pasted"], written).source == pasted.source


def test_a_file_that_students_edit_is_theirs_if_nbgrader_is_told_so(course):
    (course / "source" / LESSON / "total.txt").write_text("7")
    with editing(course) as source:
        source.cells.append(own_test(HIDDEN.format("(4, 4)")))
    release_unproved(course)
    hand_in(course, "s1", solved()).with_name("total.txt").write_text("8")
    assert scores(grade(course)["s1"])[-1] == 0
    with (course / "nbgrader_config.py").open("a") as config:
        config.write(f"c.Autograde.exclude_overwriting = {{'{LESSON}': ['total.txt']}}\n")
    assert scores(grade(course)["s1"])[-1] == 3


def test_lessons_grouped_into_one_assignment(course_with):
    course = course_with(LESSON, "01_valid")
    settle(course, '[assignments.week]\nlessons = ["05_padding"]')
    assert "padgrade release week" in padgrade("grade", "week", "--course", course, fails=True)
    padgrade("release", "week", "--course", course)
    for student in ("both", "one", "cut"):
        hand_in(course, student, solved(), "week", "a.ipynb")
    grade(course, lesson="week")
    mark_by_hand(course, "both", 2, assignment="week")

    settle(course, '[assignments.week]\nlessons = ["05_padding", "01_valid"]')
    padgrade("release", "week", "--course", course)
    hand_in(course, "both", solved("01_valid"), "week", "b.ipynb")
    hand_in(course, "cut", b"{", "week", "01_valid.ipynb")
    rows = grade(course, lesson="week")
    assert {
        name: (row["status"], row["max_score"] - (row["score"] or 0)) for name, row in rows.items()
    } == {
        "both": ("repaired", 2),
        "one": ("review", rows["one"]["max_score"] - 8),
        "cut": ("review", rows["cut"]["max_score"]),
    }
    assert rows["cut"]["score"] is None
    assert sorted(path.name for path in (course / "feedback/both/week").iterdir()) == [
        "01_valid.html",
        "05_padding.html",
    ]


def test_the_quickstart_example_earns_what_stock_nbgrader_gives(course, tmp_path):
    stock = tmp_path / "stock"
    nbgrader(tmp_path, "quickstart", "stock")
    path = stock / "source/ps1/problem1.ipynb"
    source = nbformat.read(path, as_version=4)
    source.cells.append(own_test("len(squares(int(open('n.txt').read()))) / 2", "partial", 4))
    nbformat.write(source, path)
    path.with_name("n.txt").write_text("3")
    shutil.copytree(stock / "source/ps1", course / "source/ps1")
    nbgrader(stock, "generate_assignment", "ps1")
    release_unproved(course, "ps1")

    for path in (stock / "release/ps1").glob("*.ipynb"):
        right, wrong, untouched = (nbformat.read(path, as_version=4) for _ in range(3))
        for ours in nbformat.read(stock / "source/ps1" / path.name, as_version=4).cells:
            if (roles := ours.metadata.get("nbgrader", {})).get("solution"):
                cell(right, roles["grade_id"]).source = ours.source
                cell(wrong, roles["grade_id"]).source = ours.source.replace(
                    "raise ValueError", "print"
                )
        for student, notebook in {"right": right, "wrong": wrong, "blank": untouched}.items():
            for folder in (stock, course):
                hand_in(folder, student, notebook, "ps1", path.name)
    nbgrader(stock, "autograde", "ps1")
    flagged = ["problem1: the instructor's own solution fails the test partial"]
    assert [row["notes"] for row in grade(course, lesson="ps1").values()] == [flagged] * 3

    def held(folder):
        with gradebook(folder) as book:
            return {
                (entry.student.id, notebook.name, type(row).__name__, row.name): (
                    (row.auto_score, row.needs_manual_grade)
                    if row in notebook.grades
                    else row.auto_comment
                )
                for entry in book.assignment_submissions("ps1")
                for notebook in entry.notebooks
                for row in [*notebook.grades, *notebook.comments]
            }

    assert held(course) == held(stock)
    assert held(stock)["right", "problem1", "Grade", "partial"] == (1.5, False)
    assert len({row["score"] for row in export(course, "ps1").values()}) == 3
