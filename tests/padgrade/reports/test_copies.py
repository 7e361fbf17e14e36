"""The report's list of answers that are alike."""

import re

import pytest

from padgrade.formats import likeness
from support import LESSON, blank, cell, grade, hand_in, padgrade, settle, solved

PAD = """def pad_same(image, k, s):
    rows = padlib.same_padding(image.shape[0], k[0], s[0])
    columns = padlib.same_padding(image.shape[1], k[1], s[1])
    out = np.zeros((image.shape[0] + sum(rows), image.shape[1] + sum(columns)))
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            out[i + rows[0], j + columns[0]] = image[i, j]
    return out"""
DISGUISED = '''import numpy
def pad_same(img: "array", kk, st):
    """My own work."""
    a = padlib.same_padding( img.shape[0],kk[0],st[0] )  # <b>top</b>

    b = (padlib.same_padding(img.shape[1], kk[1], st[1]))
    res = np.zeros((img.shape[0] + sum(a),
                    img.shape[1] + sum(b)))
    for j in range(img.shape[0]):
        for i in range(img.shape[1]): res[j + a[0], i + b[0]] = img[j, i]
    return res
    raise NotImplementedError()
print(pad_same(np.ones((2, 2)), (1, 1), (1, 1)))'''
WORDS = (
    "The total is odd, so the two sides cannot be equal, and PyTorch pads both of them by the same."
)


@pytest.fixture
def course(small_course):
    return small_course


@pytest.mark.parametrize(
    ("old", "new"),
    [("rows[0], j", "rows[1], j"), ("zeros", "ones"), ("i + rows", "j + rows"), ("sum(r", "max(r")],
)
def test_names_make_no_difference_and_anything_else_does(old, new):
    assert likeness.of_code(PAD) == likeness.of_code(DISGUISED)
    assert likeness.of_code(PAD) != likeness.of_code(PAD.replace(old, new))


def test_code_that_is_deep_huge_or_broken_can_be_read():
    for source in ["x = " + "1+" * 2_000 + "1", "x = 0x" + "f" * 9_000, "def f(:\n  \ud800"]:
        assert likeness.of_code(source).size > 0


def work(pad, words):
    notebook = solved(pad_same=pad)
    cell(notebook, "why_ports_differ").source = words
    return notebook


def listed(course):
    said = padgrade("grade", LESSON, "--course", course)
    return re.findall(r"  (.+)", said.partition("Answers that are alike")[2].split("\n\n")[0])


def test_copies_are_listed_side_by_side_and_no_mark_changes(course):
    short = "def pad_same(x, k, s):\n    return np.pad(x, [*map(same_padding, x.shape, k, s)])"
    [question] = [each.source[:300] for each in blank().cells if "# In your own" in each.source]
    everyone = {
        "a": work(PAD, WORDS),
        "b": work(
            DISGUISED, "**Answer:** " + WORDS.upper().replace(", ", " ,\n") + "YOUR ANSWER HERE"
        ),
        "c": work(PAD.replace("zeros((", "zeros(shape=("), "It is odd."),
        "d": work(short, "It is odd."),
        "e": work(short, WORDS.replace("odd", "not even")),
        "f": blank(),
        "h": work(short, question),
        "i": work(short, question),
        "g": blank(),
    }
    for student, notebook in everyone.items():
        hand_in(course, student, notebook)
    assert listed(course) == ["a, b: pad_same, why_ports_differ"]
    rows = grade(course)
    assert {(rows[s]["status"], rows[s]["score"]) for s in "abcde"} == {("graded", 8)}
    shown = (
        (course / "reports" / f"{LESSON}.html").read_text(encoding="utf-8").split('id="copies"')[1]
    )
    assert "out[i + rows[0]" in shown and "&lt;b&gt;top" in shown and "<b>top" not in shown


def test_a_group_is_not_listed_for_its_own_work(course):
    (course / "roster.csv").write_text("id,group\na,1\nb,1\nc,2\n")
    settle(course, f'roster = "roster.csv"\n[assignments.{LESSON}]\ngroups = true')
    hand_in(course, "a", work(PAD, WORDS))
    assert listed(course) == []
    hand_in(course, "c", work(DISGUISED, "Mine."))
    assert listed(course) == ["a, b, c: pad_same"]
