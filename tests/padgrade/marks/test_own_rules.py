"""Grading lesson 11: each student by their own rule, with a flag where it may not be theirs."""

import json
import shutil

import nbformat
import pytest

from capstone import CAPSTONE, POINTS, TENSORFLOWS, code_in, handed_out, with_code, worked
from homework import status
from padcourse import solutions
from padcourse.building.courses import add_lesson
from padcourse.exercises.personal.card import in_words
from padcourse.exercises.personal.rules import PUBLIC_CODE, SAMPLE, rule_for
from padcourse.variants import ChosenRule
from padgrade.course.folder import Course
from padgrade.publish.gradescope import running
from support import (
    LESSON,
    cell,
    export,
    feedback,
    grade,
    gradebook,
    graded,
    hand_in,
    nbgrader,
    notes,
    padgrade,
    saved,
    scores,
    settle,
    shares,
    solved,
)

pytestmark = pytest.mark.slow

CODE = "tests"
NAME = f"{CAPSTONE}.ipynb"


@pytest.fixture
def course(course_with):
    return with_code(course_with(CAPSTONE), CODE)


def rule(id):
    return rule_for(id, CODE)


def only_an_id(id, course):
    notebook = handed_out(course)
    cell(notebook, "rule_id_answer").source = f"student_id = {id!r}"
    return notebook


def only_steps(id, course, rule):
    """Return the typed steps for a rule. Wrong functions would each be diagnosed, which is slow."""
    notebook = only_an_id(id, course)
    for name, formula in solutions.formulas(rule).items():
        cell(notebook, f"{name}_answer").source = f"{name} = {formula!r}"
    return notebook


def graded_class(course, work, *options):
    for student, notebook in work.items():
        hand_in(course, student, notebook, CAPSTONE)
    return grade(course, *options, lesson=CAPSTONE)


def with_roster(course, text):
    (course / "roster.csv").write_text(text, encoding="utf-8")
    settle(course, 'roster = "roster.csv"')


def flagged(rows):
    return {id: "; ".join(row["notes"]) for id, row in rows.items() if row["status"] == "review"}


@pytest.mark.parametrize(
    "typed",
    [
        'student_id = " Ｂ０９ 123 "',
        "student_id: str = 'B09123'  # me",
        'student_id = "b1"\nprint(student_id)\nstudent_id = "b09123"',
        '!ls\nstudent_id = "b09123"\nprint(',
    ],
)
def test_an_id_as_people_type_it(typed):
    notebook = handed_out()
    cell(notebook, "rule_id_answer").source = typed
    result = graded(notebook, CAPSTONE)
    assert ChosenRule.read(result.variant).rule == rule_for("b09123", PUBLIC_CODE)
    assert (result.variant.student_id, status(result)) == ("b09123", "graded")


def test_an_id_that_is_a_number_or_is_in_a_cell_of_their_own():
    assert set(shares(graded(worked(2041), CAPSTONE)).values()) == {1}
    notebook = worked("b1", rule_id='student_id = ""')
    notebook.cells.insert(6, nbformat.v4.new_code_cell('student_id = "b1"'))
    assert set(shares(graded(notebook, CAPSTONE)).values()) == {1}


def test_tensorflows_answers_earn_nothing_and_are_told_why():
    result = graded(worked("b1", **TENSORFLOWS), CAPSTONE)
    told = {(verdict.share, verdict.mistake) for verdict in result.verdicts.values()}
    assert told == {(0, "rule-is-tensorflows")} and result.variant.data["lookalike"] is None


def test_follow_through_pays_for_ones_own_convolution_and_not_for_anothers():
    own = rule_for("b1", PUBLIC_CODE)
    fixed = graded(worked("b1", rule_padding=TENSORFLOWS["rule_padding"]), CAPSTONE).verdicts
    assert (fixed["rule_conv"].share, fixed["rule_conv"].follows) == (1, ["rule_padding"])
    for change in [{"dilation": 5}, {"fill": 0}]:
        copied = graded(worked("b1", rule=own._replace(extra=9, **change)), CAPSTONE)
        assert shares(copied)["rule_padding"] == shares(copied)["rule_conv"] == 0


def test_a_class_with_copies_and_ids_that_are_not_right(course):
    others = solutions.answer_cells(rule("ann"))
    steps = {name: others[f"{name}_answer"] for name in solutions.formulas(rule("ann"))}
    own = rule("slip")
    other_way = own.split._replace(rounds_up=not own.split.rounds_up)
    slipped = own._replace(greatest=not own.greatest, split=other_way, dilation=own.dilation + 1)
    curious = worked("curious", course)
    curious.cells.append(nbformat.v4.new_code_cell('student_id = "pal"'))
    rows = graded_class(
        course,
        {
            "ann": worked("ann", course),
            "copier": worked("copier", course, rule("ann")),
            "steps": worked("steps", course, **steps),
            "outsider": only_steps("outsider", course, rule("last year")),
            "slip": worked("slip", course, slipped),
            "sample": worked("sample", course, SAMPLE),
            "typo": only_steps("tpyo", course, rule("typo")),
            "curious": curious,
            "twin": only_an_id("twin", course),
            "twin2": only_an_id("twin", course),
            "blank": worked("", course, rule("blank")),
            "source": solved(CAPSTONE),
            "practice": worked("practice"),
            "borrower": only_an_id("slip2", course),
            "slip2": only_an_id("elsewho", course),
        },
    )
    flags = flagged(rows)
    assert set(rows) - set(flags) == {"ann", "slip", "slip2"}
    assert scores(rows["ann"])[:-1] == scores(rows["practice"])[:-1] == POINTS
    assert "copied from ann" in flags["copier"] and rows["copier"]["score"] <= 15 / 4
    assert "copied from ann" in flags["steps"] and "rule_padding" not in flags["steps"]
    assert all("fit another variant" in flags[student] for student in ("outsider", "sample"))
    assert "is it mistyped?" in flags["typo"] and "also has the student id pal" in flags["curious"]
    assert rows["curious"]["score"] == 15 and flags["twin"].startswith("their own")
    assert "also in the work of twin2" in flags["twin"] and "of twin" in flags["twin2"]
    assert "course code, practice" in flags["practice"]
    assert "another student's" in flags["borrower"]
    assert rows["slip"]["exercises"]["rule_before"]["mistake"] == "rule-rounded-other-way"
    for student in ("blank", "source"):
        assert "no student id" in flags[student] and rows[student]["score"] is None
        assert scores(rows[student])[:-1] == [None] * len(POINTS)
        assert "no student id" in feedback(course, student, CAPSTONE)

    page = feedback(course, "copier", CAPSTONE)
    marked = (course / "autograded/copier" / CAPSTONE / NAME).read_text(encoding="utf-8")
    for _part, words in in_words(rule("copier")):
        assert words in page and words in marked
    assert "from ann" not in page + marked
    padgrade("resolve", CAPSTONE, "copier", "blank", "--course", course)
    assert set(flags) - set(flagged(export(course, CAPSTONE))) == {"copier"}
    hand_in(course, "blank", worked("blank", course), CAPSTONE)
    assert grade(course, lesson=CAPSTONE)["blank"]["score"] == 15


def test_any_of_a_students_ids_on_the_roster_is_theirs(course):
    with_roster(
        course,
        "Student,ID,SIS User ID,SIS Login ID,Quiz 1\n"
        "A,11,B001,a@example.edu,87\nB,12,B002,b@example.edu,88\nC,13,B003,c@example.edu,89\n"
        "D,14,B004,d@example.edu,90\nE,15,B005,e@example.edu,91\n",
    )
    typed = {"11": "b001", "12": "B", "13": "13", "14": "B005", "15": "91"}
    flags = flagged(graded_class(course, {s: only_an_id(id, course) for s, id in typed.items()}))
    assert set(flags) == {"14", "15"} and all(
        "not theirs on the roster" in f for f in flags.values()
    )


def test_a_group_may_use_the_id_of_any_member(course):
    with_roster(course, "id,group\na,1\nb,1\nc,2\nd,2\n")
    with (course / "course.toml").open("a") as settings:
        settings.write(f"\n[assignments.{CAPSTONE}]\ngroups = true\n")
    work = {
        "a": only_an_id("b", course),
        "b": only_an_id("b", course),
        "c": only_an_id("a", course),
    }
    assert set(flagged(graded_class(course, work))) == {"c", "d"}


def test_with_no_roster_staff_are_told_that_ids_were_not_checked(course):
    hand_in(course, "4711", only_an_id("b001", course), CAPSTONE)
    assert "could not be checked for 1 of 1" in padgrade("grade", CAPSTONE, "--course", course)


def test_each_course_has_its_own_code_in_every_language(new_course, tmp_path):
    padgrade("handout", tmp_path / "out", "--course", new_course, "--lang", "zh_TW")
    given = nbformat.read(tmp_path / "out" / NAME, as_version=4)
    code = code_in(handed_out(new_course))
    assert code_in(given) == code != PUBLIC_CODE and "你的規則" in given.cells[0].source
    assert code not in (new_course / "secret_seed").read_text()


def test_a_course_that_holds_the_lesson_back_keeps_its_start_page(new_course, tmp_path):
    course = shutil.copytree(new_course, tmp_path / "course")
    shutil.rmtree(course / "release" / CAPSTONE)
    padgrade("handout", tmp_path / "out", "--course", course)
    start = (tmp_path / "out/00_start_here.ipynb").read_text(encoding="utf-8")
    assert "10_networks" in start and CAPSTONE not in start
    assert not (tmp_path / "out" / NAME).exists()


def test_release_warns_only_of_the_public_code(course):
    assert padgrade("release", CAPSTONE, "--course", course).count("\n") == 1
    with_code(course, PUBLIC_CODE)
    assert "no course code of its own" in padgrade("release", CAPSTONE, "--course", course)


def test_a_key_earns_full_marks_for_its_student(course_with, tmp_path):
    course = with_code(course_with(CAPSTONE, LESSON), CODE)
    for lesson, most in [(CAPSTONE, 15), (LESSON, 8)]:
        path = tmp_path / f"{lesson}-key.ipynb"
        padgrade("key", lesson, "--student", 'a"b', "--output", path, "--course", course)
        nbformat.validate(notebook := nbformat.read(path, as_version=4))
        assert "SOLUTION" not in path.read_text(encoding="utf-8")
        hand_in(course, "s", notebook, lesson)
        row = grade(course, lesson=lesson)["s"]
        assert (row["status"], row["score"]) == ("graded", most)
    said = padgrade("key", CAPSTONE, "--student", "s", "--output", path, "--course", course)
    assert in_words(rule("s"))[0][1] in said and 'variant of the id in it: a"b' in said
    assert in_words(rule("s"))[0][1] in path.read_text(encoding="utf-8")


def test_a_key_is_refused_where_it_would_do_harm(course, tmp_path):
    def key(student, output, name=CAPSTONE):
        options = ["--student", student, "--output", output, "--course", course]
        return padgrade("key", name, *options, fails=True)

    assert "for staff alone" in key("a", course / "release" / CAPSTONE / NAME)
    assert "left as it is" in key("a", course / "secret_seed")
    assert "--student is empty" in key(" ", tmp_path / "key.ipynb")
    for lesson in ("01_valid", "02_same"):
        add_lesson(Course.open(course), lesson)
    settle(course, '[assignments.both]\nlessons = ["01_valid", "02_same"]')
    padgrade("release", "both", "--course", course)
    assert "01_valid.ipynb, 02_same.ipynb" in key("a", tmp_path / "key.ipynb", "both")
    assert not (tmp_path / "key.ipynb").exists()


def test_on_gradescope(course, tmp_path, capsys):
    padgrade("gradescope", CAPSTONE, "--course", course)
    root = tmp_path / "autograder"
    shutil.unpack_archive(course / "gradescope" / f"{CAPSTONE}.zip", root / "source")
    (root / "submission").mkdir()
    users = [{"sid": "B001", "email": "ann@example.edu"}]
    (root / "submission_metadata.json").write_text(json.dumps({"users": users}))

    def run(work):
        (root / "submission" / NAME).write_bytes(saved(work))
        running.run(root)
        results = json.loads((root / "results/results.json").read_text())
        return results.get("score"), capsys.readouterr().out.strip(), results

    score, doubts, results = run(worked("b001", course))
    assert (score, doubts) == (15, "") and in_words(rule("b001"))[0][1] in results["output"]
    assert "not theirs" in run(only_an_id("b002", course))[1]
    assert "fit another variant" in run(only_steps("ann", course, rule("b002")))[1]
    score, _doubts, results = run(worked("", course))
    assert score is None and not any("score" in test for test in results["tests"])


@pytest.mark.parametrize("is_stock", [False, True])
def test_through_nbgrader_autograde(course, is_stock):
    hand_in(course, "ann", worked("ann", course), CAPSTONE)
    hand_in(course, "bob", worked("bob", course, **TENSORFLOWS), CAPSTONE)
    if is_stock:
        (course / "nbgrader_config.py").unlink()
        (course / "nbgrader_config.json").unlink()
    nbgrader(course, "autograde", CAPSTONE)
    with gradebook(course) as book:
        assert [book.find_submission(CAPSTONE, s).score for s in ("ann", "bob")] == [15, 0]


def test_what_is_not_a_number_fits_no_rule():
    odd = {
        name: f"def {name}(*case):\n    return [[1], 'a']" for name in ("rule_padding", "rule_conv")
    }
    result = graded(worked("b1", rule_size='rule_size = "n / (s - s)"', **odd), CAPSTONE)
    assert result.variant.data["lookalike"] is None and not notes(result)
    assert cell(handed_out(), "rule_id_answer").source.startswith('student_id = ""')
