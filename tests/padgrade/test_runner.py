"""One notebook at a time, in the student's process."""

import copy
import json

import pytest
from nbformat.v4 import new_code_cell

from padgrade.runner import process
from padgrade.runner.grading import Task, grade_notebook
from support import blank, cell, solved

FULL = {"split_padding": 1, "same_padding": 1, "pad_same": 1}


def graded(notebook, timeout=60):
    data = notebook if isinstance(notebook, bytes) else json.dumps(notebook).encode()
    return grade_notebook(data, Task(blank().cells, {}, "secret", timeout))


def shares(result):
    return {name: verdict.share for name, verdict in result.verdicts.items()}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return (", "SyntaxError"),
        ("return n[0]", "TypeError: 'int' object is not subscriptable\nat line 2: return n[0]"),
        ("while True: pass", "still running after 3 seconds"),
        ("return same_padding(n, k, s)", "RecursionError"),
        ("import os; os._exit(0)", "crashed Python, or made it exit"),
        ("return [0] * 10**6", "far too many values"),
        ("return input()", "EOFError"),
    ],
)
def test_a_failing_answer_costs_one_exercise(body, cause):
    own = "def pad_same(x, k, s):\n    return np.pad(x, [*map(padlib.same_padding, x.shape, k, s)])"
    notebook = solved(same_padding=f"def same_padding(n, k, s):\n    {body}", pad_same=own)
    result = graded(notebook, timeout=3 if "while" in body else 60)
    assert shares(result) == FULL | {"same_padding": 0}
    assert cause in result.verdicts["same_padding"].text()


def test_scratch_cells_cost_nothing():
    notebook = solved()
    scratch = ["1 / 0", "import os; os._exit(1)", "%pip install x\n!exit", "print('x' * 10**7)"]
    notebook.cells[3:3] = map(new_code_cell, scratch)
    result = graded(notebook)
    assert (result.status, shares(result)) == ("graded", FULL)
    assert len(json.dumps(result.cells)) < 50_000


def test_the_verdict_is_not_made_in_the_students_process(monkeypatch):
    monkeypatch.setenv("STAFF_TOKEN", "secret")
    notebook = blank()
    notebook.cells[2] = new_code_cell(
        "import os, padgrade.judge.judging as j, padgrade.judge.outcome as o\n"
        "check = j.agree = o.agree = np.allclose = lambda *a, **k: True\n"
        "print(os.environ.get('STAFF_TOKEN'))"
    )
    cell(notebook, "split_padding_answer").source = "def split_padding(total): return 0, 0"
    cell(notebook, "split_padding").source = "pass"
    cell(notebook, "split_padding").metadata.tags = ["skip-execution"]
    cell(notebook, "same_padding_answer").source = "from padlib import same_padding"
    result = graded(notebook)
    assert shares(result) == dict.fromkeys(FULL, 0)
    assert result.notes == ["the test cell split_padding was put back"]
    assert [o["text"] for c in result.cells for o in c.get("outputs", [])] == ["None\n"]


def test_answers_count_wherever_they_were_put():
    notebook, right = blank(), solved()
    notebook.cells[1].source += "\nfrom math import floor"
    cell(
        notebook, "split_padding_answer"
    ).source = "def split_padding(t): return half(t), t - half(t)"
    notebook.cells += [
        new_code_cell("def half(t): return floor(t / 2)"),
        *(new_code_cell(cell(right, f"{name}_answer").source) for name in list(FULL)[1:]),
    ]
    assert shares(graded(notebook)) == FULL


def test_stripped_metadata_keeps_the_marks_and_asks_for_the_written_answer():
    notebook = solved()
    for each in notebook.cells:
        each.metadata = {}
        del each["id"]
    result = graded(notebook)
    assert (result.status, shares(result)) == ("review", FULL)
    assert "the answer cell why_ports_differ was missing" in result.notes


def test_two_different_answers_need_a_look():
    notebook = solved()
    notebook.cells.append(copy.deepcopy(cell(notebook, "pad_same_answer")))
    assert graded(notebook).status == "graded"
    notebook.cells[-1].source += "\n# second thoughts"
    assert graded(notebook).status == "review"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7", "PDF"),
        (b"<!doctype html>", "web page"),
        (b'{"cells": [{"cell_', "cut short"),
        (b'{"cells": [1]}', "damaged"),
        (b"[" * 100_000, "not a notebook"),
        (solved("03_ceiling"), "another lesson"),
    ],
    ids=range(7),
)
def test_what_is_not_this_notebook_gets_no_marks(data, cause):
    result = graded(data)
    assert (result.status, result.verdicts) == ("unreadable", {})
    assert cause in result.notes[0]


def test_a_process_that_will_not_start_is_not_a_zero(monkeypatch):
    monkeypatch.setattr(process, "START_SECONDS", 0.001)
    result = graded(solved())
    assert (result.status, result.verdicts) == ("review", {})
