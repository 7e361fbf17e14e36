"""What a marker of a task or a written answer is shown, and what stock nbgrader can find."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from nbformat import v4

from buttons import exchange_of, make_old
from padgrade.cli.formgrader import page_to_mark
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.formats.cells import KERNEL
from padgrade.marks.ledger import write_transaction
from support import SCRIPTS, cell, export, grade, gradebook, hand_in, own_test, padgrade

QUIZ = "quiz"
SOLUTION = "### BEGIN SOLUTION\ndef double(x): return 2 * x\n### END SOLUTION"
HIDDEN = "### BEGIN HIDDEN TESTS\nassert double(31337) == 62674\n### END HIDDEN TESTS"
SCHEME = "=== BEGIN MARK SCHEME ===\nA point for 31337.\n=== END MARK SCHEME ==="
RIGHT = "def double(x): return 2 * x"


def graded_cell(make, source, grade_id, **roles):
    return make(source, metadata={"nbgrader": own_test("", grade_id).metadata.nbgrader | roles})


def submit(course, double=RIGHT, below="print('drawn')", name="Ann"):
    notebook = nbformat.read(course / "release" / QUIZ / "quiz.ipynb", as_version=4)
    cell(notebook, "double").source, cell(notebook, "why").source = double, "Because."
    notebook.cells = [v4.new_markdown_cell(name), *notebook.cells, v4.new_code_cell(below)]
    hand_in(course, "s1", notebook, QUIZ)
    return grade(course, lesson=QUIZ)["s1"]


@pytest.fixture(scope="module")
def marked(course_with):
    """A quiz with a hidden test, a written answer and a task, and one student's final mark."""
    course = course_with("05_padding")
    answer = graded_cell(v4.new_code_cell, SOLUTION, "double", grade=False, solution=True)
    del answer.metadata.nbgrader["points"]
    answer.metadata.nbgrader.locked = False
    cells = [
        answer,
        own_test(f"assert double(1) == 2\n{HIDDEN}", "double_test"),
        graded_cell(v4.new_markdown_cell, "It is linear.", "why", solution=True, locked=False),
        graded_cell(v4.new_markdown_cell, f"Draw it.\n{SCHEME}", "draw", grade=False, task=True),
    ]
    (course / "source" / QUIZ).mkdir()
    source = v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})
    nbformat.write(source, course / "source" / QUIZ / "quiz.ipynb")
    padgrade("release", QUIZ, "--course", course)
    submit(course)
    with gradebook(course) as book:
        for name in ("why", "draw"):
            row = book.find_grade(name, QUIZ, QUIZ, "s1")
            row.manual_score, row.needs_manual_grade = 2, False
        book.db.commit()
    assert export(course, QUIZ)["s1"]["final"]
    return course


@pytest.fixture
def course(marked, tmp_path):
    return shutil.copytree(marked, tmp_path / "a course")


def outdated(course):
    with gradebook(course) as book:
        grades = book.find_submission_notebook(QUIZ, QUIZ, "s1").grades
        return [row.name for row in grades if row.needs_manual_grade]


def has_secret(*folders):
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return any(b"31337" in path.read_bytes() for path in paths)


def test_a_task_is_pending_when_any_work_that_was_shown_changes(course):
    assert submit(course, name="Ann Lee")["final"]
    assert submit(course, double="def double(x): return x + x")["pending"] == ["flagged"]
    assert outdated(course) == ["draw"]
    assert submit(course)["final"]


@pytest.mark.parametrize(("double", "flagged"), [(RIGHT, []), (f"{RIGHT} + 0", ["draw"])])
def test_so_is_one_that_an_earlier_release_graded(course, double, flagged):
    assignment = Assignment.open(Course.open(course), QUIZ)
    with write_transaction(assignment) as store:
        old = store.load(assignment).results["s1"][QUIZ]
        views = {id: old.views[id] for id in ("why", "draw")}
        old = replace(old, views=views, stamp=old.stamp._replace(grader="older"))
        store.put_results({"s1": {QUIZ: old}})
    assert submit(course, double) if flagged else grade(course, lesson=QUIZ)
    assert outdated(course) == flagged


def test_only_markers_see_the_secrets_and_the_outputs(course):
    submit(course, "def double(x):\n    double.seen = x\n    return 2 * x", "print(double.seen)")
    assert not has_secret(course / "autograded")
    page = str(page_to_mark(Course.open(course), QUIZ, "s1", QUIZ))
    assert "double(31337)" in page and "A point for" in page and "'31337\\n'" in page


def test_grading_clears_what_an_earlier_release_left(course):
    shutil.copy(course / ".graded/quiz/s1/quiz.ipynb", course / "autograded/s1/quiz")
    shutil.rmtree(course / ".graded")
    shutil.rmtree(course / "submitted/s1")  # so it is not run again
    grade(course, lesson=QUIZ)
    assert not has_secret(course / "autograded") and has_secret(course / ".graded")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["generate_feedback", "autograde", "generate_assignment", "release_assignment"]
)
def test_nbgrader_stops_if_the_configuration_cannot_be_run(course, command):
    def run(*options):
        line = [Path(SCRIPTS, "nbgrader"), command, QUIZ, "--force", *options]
        return subprocess.run(line, cwd=course, capture_output=True, text=True)

    make_old(course)
    with (course / "nbgrader_config.py").open("a") as config:
        config.write("c.CourseDirectory.course_id = 'unclosed\n")
    done = run("--course=padding101", f"--Exchange.root={exchange_of(course)}")
    assert done.returncode and "could not be run" in done.stderr
    assert not any(exchange_of(course).iterdir())
    if command == "generate_feedback":  # and with no guard, it finds nothing to give away
        (course / "nbgrader_config.json").unlink()
        assert run().returncode == 0
    assert not has_secret(course / "feedback", course / "autograded", course / "release")
