"""Every lesson, in a real kernel and through the grader."""

import ast
import itertools

import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell
from nbgrader.utils import determine_grade

from padgrade.course import lessons
from padgrade.exercises import EXERCISES
from padgrade.exercises.catalogue import CATALOGUE
from padgrade.runner.notebook import exercise_name
from support import ROOT, SOURCES, blank, cell, grade, hand_in, scores, solved
from wrong_answers import WRONG

every_lesson = pytest.mark.parametrize("lesson", SOURCES)


def exercises(lesson):
    return list(filter(None, map(exercise_name, blank(lesson).cells)))


def run_all(notebook, folder):
    """As in JupyterLab, an error stops the run unless its cell is tagged."""
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": folder}}).execute()


@every_lesson
def test_the_student_notebook_is_not_stale(lesson):
    committed = (ROOT / "notebooks" / f"{lesson}.ipynb").read_text(encoding="utf-8")
    assert committed == lessons.as_text(lessons.student_notebook(SOURCES[lesson])), "make notebooks"
    assert "SOLUTION" not in committed


def test_lessons_exercises_and_mistakes_match_up():
    assert sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb")) == list(SOURCES)
    assert sorted(name for lesson in SOURCES for name in exercises(lesson)) == sorted(EXERCISES)
    assert {id for answers in WRONG.values() for id in answers} == set(CATALOGUE)
    texts = {lesson[:2]: path.read_text(encoding="utf-8") for lesson, path in SOURCES.items()}
    for number, section, _ in CATALOGUE.values():
        assert f"\n## {section}\n" in texts[number]


@every_lesson
def test_no_answer_can_come_to_need_a_demonstration(lesson):
    """Grading skips those cells, so they must import and define nothing."""
    demos = [c.source for c in blank(lesson).cells if "demo" in c.metadata.get("tags", [])]
    kinds = {type(node) for node in ast.walk(ast.parse("\n".join(demos)))}
    assert demos
    assert not kinds & {ast.Import, ast.ImportFrom, ast.FunctionDef}


@every_lesson
def test_run_all_on_a_fresh_notebook(lesson, tmp_path):
    notebook = blank(lesson)
    run_all(notebook, tmp_path)
    for name in exercises(lesson):
        [output] = cell(notebook, name).outputs
        assert output.traceback == [f"{name}: not attempted yet"]
        assert determine_grade(cell(notebook, name))[0] == 0
    widgets = [c.outputs[0].data for c in notebook.cells if c.source.startswith("widgets.")]
    assert widgets
    assert all("application/vnd.jupyter.widget-view+json" in shown for shown in widgets)
    assert not [
        o for c in notebook.cells for o in c.get("outputs", []) if o.get("name") == "stderr"
    ]


@every_lesson
def test_solutions_pass_and_mistakes_are_named_in_a_kernel(lesson, tmp_path):
    notebook = solved(lesson)
    tries = [
        (id, new_code_cell(f"{source}\ncheck({name!r})", metadata={"tags": ["raises-exception"]}))
        for name in exercises(lesson)
        for id, source in WRONG.get(name, {}).items()
    ]
    notebook.cells += [attempt for _, attempt in tries]
    run_all(notebook, tmp_path)
    for name in exercises(lesson):
        assert determine_grade(cell(notebook, name)) == (EXERCISES[name].points,) * 2
    if lesson == "09_gradients":
        [training] = [c for c in notebook.cells if c.id == "09-training"]
        assert "learnt: [ 0.5  -1.    2.    0.25]" in training.outputs[0].text
    for id, attempt in tries:
        shown, error = attempt.outputs
        assert f"<b>{id}.</b>" in shown.data["text/html"], attempt.source
        assert len(error.traceback) == 1
        if "\nexpected" in shown.data["text/plain"].replace("; ", "\n"):
            assert "<svg" in shown.data["text/html"], attempt.source


@every_lesson
def test_marks_for_solutions_blanks_and_mistakes(lesson, course):
    names = exercises(lesson)
    hand_in(course, "solved", solved(lesson), lesson)
    hand_in(course, "blank", blank(lesson), lesson)
    wrong = [[(name, *item) for item in WRONG.get(name, {}).items()] for name in names]
    students = [list(filter(None, picks)) for picks in itertools.zip_longest(*wrong)]
    for number, picks in enumerate(students):
        answers = {name: source for name, _, source in picks}
        hand_in(course, f"s{number}", solved(lesson, **answers), lesson)

    rows = grade(course, lesson=lesson)
    assert {row["status"] for row in rows.values()} == {"graded"}
    assert scores(rows["solved"]) == [*(EXERCISES[name].points for name in names), None]
    assert scores(rows["blank"]) == [0] * (len(names) + 1)
    for number, picks in enumerate(students):
        for name, id, _ in picks:
            mark = rows[f"s{number}"]["exercises"][name]
            assert mark["mistake"] == id, name
            assert mark["score"] < mark["max_score"]
