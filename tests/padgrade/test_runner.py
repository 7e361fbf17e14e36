"""One notebook at a time, in the student's process."""

import copy
import json

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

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


def test_an_answer_in_an_odd_place_keeps_its_marks():
    notebook, right = blank(), solved()
    split, same, pad = (cell(right, f"{name}_answer").source for name in FULL)
    notebook.cells.insert(2, new_code_cell(split))  # above the untouched stub
    cell(notebook, "same_padding").source = f"{same}\ncheck('same_padding')"
    cell(notebook, "pad_same_answer").source = f"print(image.shape)  # from a demonstration\n{pad}"
    notebook.cells.append(new_markdown_cell("Because 224 is even."))
    result = graded(notebook)
    assert (result.status, shares(result)) == ("repaired", FULL)
    assert [c["source"] for c in result.cells if c["id"] == "05-why_ports_differ"] == [
        "Because 224 is even."
    ]


def test_a_second_try_below_the_check_counts_and_needs_a_look():
    notebook = solved(pad_same="def pad_same(image, k, s): return image")
    notebook.cells.append(new_code_cell(cell(solved(), "pad_same_answer").source))
    result = graded(notebook)
    assert (result.status, shares(result)) == ("review", FULL)


@pytest.mark.parametrize(
    ("test", "blank_share", "solved_share"),
    [
        ('check( "pad_same" );', 0, 1),
        ("check(pad_same)  # by the function", 0, 1),
        ('check("pad_same")\ncheck("same_padding")', 0, 1),
        ('%time check("pad_same")', 0, 1),
        ("split_padding(3) == (1, 2)", 0, 1),
        ("np.equal(split_padding(3)[0], 2)", 0, 0),
        ("split_padding(3)[0] * 1.5", 0, 0.5),
        ("assert split_padding(3) == (2, 1)\n3", 0, 0),
    ],
)
def test_an_edited_test_still_fails_closed(test, blank_share, solved_share):
    master = blank()
    cell(master, "pad_same").source = test
    for notebook, share in [(blank(), blank_share), (solved(), solved_share)]:
        cell(notebook, "pad_same").source = test
        result = grade_notebook(json.dumps(notebook).encode(), Task(master.cells, {}, "secret", 60))
        assert shares(result)["pad_same"] == share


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
