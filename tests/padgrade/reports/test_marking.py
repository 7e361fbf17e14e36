"""Pages for markers, and their marks on the way back. The students are generated."""

import json
import re
import shutil

import pytest
from nbformat import v4

import homework
from markers import (
    PNG,
    PNG_BYTES,
    QUESTION,
    facts_of,
    mark,
    page_of,
    pages,
    send_back,
    shown,
    writing,
)
from support import (
    LESSON,
    blank,
    cell,
    export,
    feedback,
    grade,
    gradebook,
    hand_in,
    mark_by_hand,
    padgrade,
    settle,
    solved,
)

pytestmark = pytest.mark.slow

WORDS = {"ann": "Alpha", "bo": "Beta", "cy": "Gamma  ray", "di": " Gamma\nray \n\n", "ed": "Delta"}
GIVEN = {"Alpha": (2, "Good."), "Beta": (1, ""), "Gamma": (0.5, "a < b"), "Delta": (0, "No.")}


@pytest.fixture
def course(small_course):
    return small_course


@pytest.fixture(scope="module")
def graded_class(course_with):
    course = course_with(LESSON)
    for student, words in WORDS.items():
        hand_in(course, student, writing(words))
    hand_in(course, "untouched", blank())
    grade(course)
    return course


@pytest.fixture
def ours(graded_class, tmp_path):
    return shutil.copytree(graded_class, tmp_path / "a course")


def marks(course, lesson=LESSON, name=QUESTION):
    rows = export(course, lesson).items()
    return {id: (r["exercises"][name]["score"], r["exercises"][name]["comment"]) for id, r in rows}


def test_identical_answers_are_marked_once_and_the_marks_reach_nbgrader(ours):
    assert "3 answers, 2 of them distinct" in mark(ours, "--markers", 2)
    assert [len(shown(page)) for page in pages(ours)] == [2, 2]
    text = "".join(page.read_text() for page in pages(ours))
    seed = (ours / "secret_seed").read_text().strip()
    assert not re.search(rf"\b({'|'.join(WORDS)}|untouched|{seed})\b", text)
    assert "Explain why." in text and "112 windows" in text and "Shift+Enter" not in text

    files = [send_back(page, GIVEN, f"{page.stem}.json") for page in pages(ours)]
    assert "Entered 5 marks. There already: 0. Not entered: 0." in mark(ours, "--from", *files)
    expected = {"ann": (2, "Good."), "bo": (1, None), "cy": (0.5, "a < b"), "di": (0.5, "a < b")}
    assert marks(ours) == expected | {"ed": (0, "No."), "untouched": (0, None)}
    assert "8.5 of 10" in feedback(ours, "di") and "a &lt; b" in feedback(ours, "di")
    with gradebook(ours) as book:
        submission = book.find_submission(LESSON, "ann")
        assert (submission.score, submission.needs_manual_grade) == (10, False)
        assert book.find_comment(QUESTION, LESSON, LESSON, "ann").comment == "Good."

    before = export(ours)
    said = mark(ours, "--from", files[0], "--from", files[1], files[0])
    assert "Entered 0 marks. There already: 5. Not entered: 0." in said
    assert grade(ours, "--force") == before
    assert "no page was written" in mark(ours) and not pages(ours)


def test_what_is_in_the_gradebook_is_not_changed_in_silence(ours):
    page = page_of(ours)
    file = send_back(page, GIVEN)
    mark_by_hand(ours, "ann", 1, "Mine.")
    mark_by_hand(ours, "bo", 1, "The same mark.")
    mark_by_hand(ours, "cy", None, "Only a comment.")
    said = mark(ours, "--from", file, send_back(page, {"Delta": (2, "")}, "other.json"))
    assert f'ann, {QUESTION}: marks.json has 2 "Good."; the gradebook had 1 "Mine."' in said
    assert f'ed, {QUESTION}: marks.json has 0 "No."; other.json has 2' in said
    now = marks(ours)
    assert [now[student] for student in ("ann", "bo", "cy", "ed")] == [
        (1, "Mine."), (1, "The same mark."), (0.5, "Only a comment.\n\na < b"), (None, None)
    ]  # fmt: skip
    assert "Entered 1 mark. There already: 3. Not entered: 1." in mark(ours, "--from", file)
    assert "Replaced\n  ann, " in mark(ours, "--from", file, "--replace")
    assert marks(ours) == now | {"ann": (2, "Good."), "ed": (0, "No.")}


def test_a_mark_for_an_answer_that_has_changed(ours):
    page = page_of(ours)
    file = send_back(page, GIVEN)
    mark(ours, "--from", send_back(page, {"Alpha": (2, "Good.")}, "early.json"))
    hand_in(ours, "ann", writing("Second try"))
    hand_in(ours, "cy", writing("Third try"))
    hand_in(ours, "bo", writing("Beta", split_padding="def split_padding(total): ..."))
    assert "Left out until you run: padgrade grade 05_padding\n  ann, bo, cy" in mark(ours)
    assert f"(run padgrade grade)\n  bo, {QUESTION}" in re.sub(
        r"  (ann|cy).*\n", "", mark(ours, "--from", file)
    )
    assert grade(ours)["ann"]["status"] == "review"
    said = mark(ours, "--from", file)
    assert re.search(r"answer has changed.*\n  ann, .*\n  cy, ", said)
    assert marks(ours)["cy"] == (None, None) and marks(ours)["bo"] == (1, None)

    said = mark(ours, "--from", send_back(page_of(ours), {"try": (1, "")}))
    assert re.search(r'before the answer.*\n  ann, .*the gradebook had 2 "Good."', said)
    assert marks(ours)["ann"] == (1, None) and export(ours)["ann"]["status"] == "graded"


def test_a_new_picture_or_another_cell_is_a_changed_answer(course):
    def work(picture, more):
        notebook = writing("See below. ![](attachment:a.png)")
        cell(notebook, QUESTION).attachments = {"a.png": {"image/png": picture}}
        notebook.cells.append(v4.new_markdown_cell(more))
        return notebook

    for student in ("ann", "bo", "cy"):
        hand_in(course, student, work(PNG, "At the end"))
    grade(course)
    mark(course, "--from", send_back(page_of(course), {"At the end": (0, "")}))
    hand_in(course, "ann", work(f"AAAA{PNG}", "At the end"))
    hand_in(course, "bo", work(PNG, "Rewritten"))
    assert [row["status"] for row in grade(course, "--force").values()] == [
        "review",
        "review",
        "graded",
    ]
    assert len(shown(page_of(course))) == 2


def test_other_points_scale_the_rubric_and_refuse_an_earlier_file(ours):
    file = send_back(page_of(ours), GIVEN)
    settle(ours, f"[assignments.{LESSON}]\npoints = {{ {QUESTION} = 5 }}")
    grade(ours)
    assert "points have changed" in mark(ours, "--from", file)
    assert marks(ours)["ann"] == (None, None)
    rubric = facts_of(page_of(ours))["rubrics"][QUESTION]
    assert {key: level["mark"] for key, level in rubric.items()} == {
        "0": 0, "1": 2.5, "2": 5, "3": 2.5
    }  # fmt: skip


def test_late_work_leaves_each_answer_with_its_marker(ours):
    def ids():
        return [{answer["id"] for answer in facts_of(page)["answers"]} for page in pages(ours)]

    mark(ours, "--markers", 2)
    before = ids()
    for number in range(4):
        hand_in(ours, f"late{number}", writing(f"Late {number}"))
    grade(ours)
    mark(ours, "--markers", 2)
    assert [(then <= now, len(now)) for then, now in zip(before, ids(), strict=True)] == [
        (1, 4)
    ] * 2
    mark(ours, "--from", send_back(pages(ours)[0], {"": (1, "")}))
    mark(ours, "--markers", 2)
    assert list(map(len, ids())) == [2, 2]
    assert "too few different answers for 9" in mark(ours, "--markers", 9)
    assert len(pages(ours)) == 4 and len(shown(page_of(ours))) == 4


def test_a_bad_file_enters_nothing_from_any(ours):
    page = page_of(ours)
    good, bad = send_back(page, GIVEN), ours / "bad.json"
    content = json.loads(good.read_text())

    def with_mark(score):
        return json.dumps(content | {"marks": [content["marks"][0] | {"mark": score}]})

    for text, cause in [
        ("", "is damaged"), ("[]", "is damaged"), (good.read_text()[:200], "is damaged"),
        (with_mark("2"), "is damaged"), (with_mark(-1), "is damaged"),
        (with_mark(float("nan")), "is damaged"), (with_mark(3), "a mark of 3 out of 2"),
        (json.dumps(content | {"format": 2}), "a later padgrade"),
        (json.dumps(content | {"assignment": "01_valid"}), "marks for 01_valid"),
        (json.dumps(content | {"course": "0"}), "another course"),
    ]:  # fmt: skip
        bad.write_text(text)
        assert cause in mark(ours, "--from", good, bad, fails=True)
    assert "press S" in mark(ours, "--from", page, fails=True)
    assert "after --from" in mark(ours, good, fails=True)
    assert marks(ours)["ann"] == (None, None)
    good.write_bytes(json.dumps(content, indent=1).replace("\n", "\r\n").encode("utf-16"))
    assert "Entered 5 marks" in mark(ours, "--from", good)


def test_a_marker_sees_all_of_an_answer(course):
    pasted = writing("See ![](attachment:a.png) and <img src='attachment:b c.png' width=9>")
    cell(pasted, QUESTION).attachments = {n: {"image/png": PNG} for n in ("a.png", "b c.png")}
    runs_on = writing("It starts here")
    below = runs_on.cells.index(cell(runs_on, QUESTION)) + 1
    runs_on.cells[below:below] = [
        v4.new_markdown_cell("and ends"),
        v4.new_code_cell("print(6 * 7)"),
    ]
    maths = "$\\frac{a}{b}$\n\n\\begin{align}x &= 1\\end{align}"
    for student, work in {
        "pasted": pasted,
        "runs_on": runs_on,
        "maths": writing(maths),
        "colab": writing(f"Colab ![](data:image/png;base64,{PNG})"),
        "beside": writing("Beside ![](plot.png) ![](http://example.org/far.png)"),
        "long": writing("word " * 30_000),
        "elsewhere": writing("YOUR ANSWER HERE"),
    }.items():
        hand_in(course, student, work)
    hand_in(course, "beside", PNG_BYTES, name="plot.png")
    hand_in(course, "elsewhere", b"%PDF", name="my answer.pdf")
    grade(course)
    said = mark(course)
    assert "100,000 characters: long." in said and "may say why: elsewhere." in said
    answers = shown(pages(course)[0])

    def with_(words):
        [found] = [answer for answer in answers if words in answer]
        return found

    assert len(answers) == 5 and with_("See").count(PNG) == 2 and PNG in with_("Colab")
    assert PNG in with_("Beside") and "not here: http://example.org/far.png" in with_("Beside")
    assert "and ends" in with_("It starts here") and ">42\n<" in with_("It starts here")
    assert "<mtable" in with_("<mfrac>")


def test_an_instructors_own_questions(course):
    scheme = "=== BEGIN MARK SCHEME ===\nOne for each axis.\n=== END MARK SCHEME ==="
    source = homework.notebook(
        v4.new_markdown_cell("# Week 1\n\nIntroduction\n\n## Count the windows"),
        homework.by_hand("print(the_secret)", points=10),
        homework.task(f"Describe it.\n\n{scheme}"),
    )
    homework.release(course, source)
    work = homework.answered(homework.released(course), by_hand="print('mine', 2 + 2)")
    work.cells.append(v4.new_markdown_cell("Under the task"))
    work.cells.insert(0, v4.new_markdown_cell("By Ann Lee"))
    hand_in(course, "ann", work, "hw")
    homework.submit(course, "bo", by_hand="import not_installed")
    grade(course, lesson="hw")
    assert "grade everything again): bo." in mark(course, lesson="hw")
    page = page_of(course, "hw")
    text, (code, *tasks) = page.read_text(), shown(page)
    [task] = [each for each in tasks if "not_installed" not in each]
    assert "Ann Lee" not in text and task.index("Under the task") < task.index("mine 4")
    assert "mine 4" in code and "Under the task" in task and "Describe it" not in task
    assert all(part in text for part in ("Count the windows", "the_secret", "One for each axis."))
    assert [level["mark"] for level in facts_of(page)["rubrics"]["by_hand"].values()] == [0, 5, 10]
    for name, given in {"by_hand": (7, "Code"), "task": (1, "Task")}.items():
        mark(course, "--from", send_back(page, {"mine": given}, only=name), lesson="hw")
        assert marks(course, "hw", name)["ann"] == given


def test_the_same_words_about_two_rules_are_two_answers(course_with):
    course = course_with(lesson := "11_your_rule")
    for student in ("b09901001", "b09901002"):
        path = course / "key.ipynb"
        padgrade("key", lesson, "--course", course, "--student", student, "--output", path)
        hand_in(course, student, path.read_bytes(), lesson)
    grade(course, lesson=lesson)
    first, second = shown(page := page_of(course, lesson))
    assert "Pretend that the input" in first and first != second and "b0990" not in page.read_text()


def test_a_groups_work_is_marked_once(course):
    settle(course, f'roster = "roster.csv"\n[assignments.{LESSON}]\ngroups = true')
    (course / "roster.csv").write_text("id,group\na1,a\na2,a\nb1,b\nb2,b\nc1,c\nc2,c\n")
    for student, words in {"a1": "Alpha", "b1": "Beta", "b2": "Beta", "Team c": "Delta"}.items():
        hand_in(course, student, writing(words))
    grade(course)
    file = send_back(page_of(course), GIVEN)
    with gradebook(course) as book:  # the second copy becomes the one that counts
        book.find_grade("same_padding", LESSON, LESSON, "b2").extra_credit = 1
        book.db.commit()
    assert "Entered 3 marks" in mark(course, "--from", file)
    rows = [(row["status"], row["score"]) for row in export(course).values()]
    assert rows == [("graded", score) for score in (10, 10, 10, 10, 8, 8)]


def test_nothing_to_mark(course):
    homework.release(
        course, homework.notebook(homework.answer("x = 1"), homework.asserting("assert x"))
    )
    assert "no question that a person marks" in mark(course, lesson="hw")
    settle(course, f"[assignments.{LESSON}]\npoints = {{ {QUESTION} = 0 }}")
    hand_in(course, "ann", solved())
    assert "Still to mark" not in padgrade("grade", LESSON, "--course", course)
