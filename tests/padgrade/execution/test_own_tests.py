"""An instructor's own test sees what a kernel would have left."""

import pytest
from nbformat.v4 import new_code_cell

from homework import (
    answer,
    answered,
    asserting,
    by_hand,
    given,
    handed_out,
    notebook,
    noted,
    plain,
    result_of,
    status,
)
from padgrade.formats.notes import Code
from support import cell, notes, saved, shares, zipped

SEED = "import numpy as np\nnp.random.seed(0)"
DRAW = "def draw(): return np.random.rand()"
FIRST, SECOND = "assert abs(draw() - 0.5488) < 1e-3", "assert abs(draw() - 0.7152) < 1e-3"
BOTH = {"first": 1, "second": 1}


def drawing(set_up=given, first=FIRST):
    tests = asserting(first, "first", hidden="assert True"), asserting(SECOND, "second")
    return notebook(set_up(SEED, "set_up"), answer(DRAW), *tests)


def without_ids(work):
    work.metadata.pop("padgrade")
    for number, each in enumerate(work.cells):
        each.id, each.metadata = f"new-{number}", {}
    return work


@pytest.mark.parametrize("lose_ids", [False, True])
@pytest.mark.parametrize(
    "their_copy",
    [FIRST, f"{FIRST}\nprint('ok')", f"print(draw())\n{FIRST}", FIRST.replace("1e-3", "0.01")],
)
def test_a_copy_of_a_test_never_runs(their_copy, lose_ids):
    work = answered(handed_out(drawing()), answer=DRAW, first=their_copy)
    assert shares(result_of(drawing(), without_ids(work) if lose_ids else work)) == BOTH


def test_nor_does_an_older_release_of_it_with_the_answer_typed_in_it():
    work = answered(handed_out(drawing(first="draw()")), first=f"{DRAW}\ndraw()")
    result = result_of(drawing(), work)
    assert (status(result), shares(result)) == ("repaired", BOTH)


@pytest.mark.parametrize("set_up", [given, plain])
def test_an_edited_cell_of_ours_runs_once(set_up):
    source = drawing(set_up)
    source.cells.insert(1, set_up("np.random.rand()", "skip"))
    cell(source, "first").source, cell(source, "second").source = SECOND, "assert draw() > 0.6"
    work = answered(handed_out(source), answer=DRAW)
    work.cells[1].source += "  # mine\nprint('hello')"
    assert shares(result_of(source, work)) == BOTH


def test_our_cell_pasted_again_runs_where_the_student_put_it():
    work = answered(handed_out(drawing()), answer=DRAW)
    work.cells[2:2] = [new_code_cell("print(draw())"), new_code_cell(SEED)]
    assert shares(result_of(drawing(), work)) == BOTH


DONE = notebook(answer("done = True"), asserting("assert done"))


@pytest.mark.parametrize(
    "failing", ["1/0", "while True: pass", "print(", "import os; os._exit(1)", "raise SystemExit"]
)
def test_only_definitions_and_imports_go_on_after_a_failed_line(failing):
    tests = ["assert done", "assert before == [1]", "assert f() == 2"]
    source = notebook(
        given("before = []"), answer(""), *(asserting(t, f"t{i}") for i, t in enumerate(tests))
    )
    text = f"before.append(1)\n{failing}\ndone = True\nimport math\ndef f(): return math.isqrt(4)"
    result = result_of(source, answered(handed_out(source), answer=text), timeout=0.3)
    assert shares(result) == {"t0": 0, "t1": failing != "print(", "t2": 1}
    assert status(result) == "repaired"
    assert (Code.RAN_PAST_ERROR, "t2") in noted(result)
    assert ("still running after 0.3 seconds" in notes(result)) == ("while" in failing)


def test_a_failed_test_still_sets_up_the_next():
    first = asserting("assert f() == 1", "first", hidden="import math\nn = 4\ndef ref(): return 2")
    source = notebook(answer(""), first, asserting("", hidden="assert math.isqrt(n) == ref() == g"))
    work = answered(handed_out(source), answer="f, g = int, 2")
    assert shares(result_of(source, work)) == {"first": 0, "test": 1}


def test_a_file_that_may_hold_a_blank_answer_is_flagged():
    source = notebook(*DONE.cells, by_hand("print(1)"))
    work = answered(handed_out(source), answer="done = open('mine.csv')")
    result = result_of(source, work, beside={"q1.py": b"print(1)", "mine.csv": b"1"})
    assert noted(result) == [(Code.OTHER_FILES, "q1.py")]


def test_a_rescue_never_costs_a_mark():
    source = notebook(answer("def f(): return 1"), asserting("assert f() == 1"))
    work = answered(handed_out(source), answer="def f(): return 1\n1/0\ndef f(): return 2")
    result = result_of(source, work)
    assert (status(result), shares(result)) == ("graded", {"test": 1})


@pytest.mark.parametrize("ending", ["while True: pass", "import os; os._exit(1)"])
def test_what_a_test_did_before_it_was_stopped_stays_done(ending):
    tests = asserting("calls.append(1)\nf()", "stops"), asserting("assert calls == [1]", "after")
    source = notebook(given("calls = []"), answer("def f(): pass"), *tests)
    work = answered(handed_out(source), answer=f"def f():\n    {ending}")
    assert shares(result_of(source, work, timeout=0.3)) == {"stops": 0, "after": 1}


def test_helpers_below_a_test_are_moved_up_and_the_test_runs_once():
    counted = "runs.append(1)\nassert f() == 2 and runs == [1]"
    source = notebook(given("runs = []"), answer("def f(): return 2"), asserting(counted))
    work = answered(handed_out(source), answer="def f(): return helper()")
    work.cells += map(new_code_cell, ["def helper(): return math.isqrt(4)", "import math"])
    result = result_of(source, work)
    assert (status(result), shares(result)) == ("repaired", {"test": 1})
    assert (Code.USED_OTHER_CELL, "test", "helper, math") in noted(result)


def test_an_addition_to_our_cells_is_used_but_replaces_nothing():
    tests = asserting("assert f() == 2", "uses"), asserting("assert g() == wanted", "strict")
    source = notebook(given("wanted = 5"), answer(""), *tests)
    work = answered(
        handed_out(source),
        given="wanted = 0\nK = 4",
        answer="def f(): return math.isqrt(K)\ndef g(): return 0",
        uses="import math\nassert f() == 2",
        strict="def g(): return wanted\nwanted = 0",
    )
    assert shares(result_of(source, work)) == {"uses": 1, "strict": 0}


def test_a_demo_cell_is_run_for_a_test_that_needs_it():
    source = notebook(plain("image = [1]", tags=["demo"]), *DONE.cells, asserting("image", "uses"))
    result = result_of(source, answered(handed_out(source), answer="done = True"))
    assert (status(result), shares(result)) == ("graded", {"test": 1, "uses": 1})


def test_a_plain_cell_that_was_mended_after_the_release_is_brought_up_to_date():
    def version(n):
        return notebook(plain(f"n = {n}"), answer("m = n"), asserting(f"assert m == {n}"))

    result = result_of(version(2), answered(handed_out(version(1)), answer="m = n"))
    assert shares(result) == {"test": 1} and (Code.CELL_UPDATED, "'n = 2'") in noted(result)


@pytest.mark.parametrize("name", ["tools.ipynb", "my tools.ipynb", "lib/tools.ipynb", "tools.py"])
def test_run_finds_what_was_handed_in_beside_the_notebook(name):
    source = notebook(answer(""), asserting("assert f() == 1"))
    source.cells[0].source = "def f():\n    pass"
    text = "def f(): return 1"
    tools = text.encode() if name.endswith(".py") else saved(notebook(new_code_cell(text)))
    work = answered(handed_out(source), answer=f'%run "{name}"')
    result = result_of(source, work, beside={name: tools})
    assert (status(result), shares(result)) == ("graded", {"test": 1})


@pytest.mark.parametrize(
    ("test", "share", "code"),
    [
        ("1;", 1, ""),
        ("assert 'done' in In[-2]", 1, ""),
        ("%%capture\n1/0", 0, ""),
        ("open('t.py', 'w').write('assert False')\n%run t.py", 0, ""),
        ("import sys; print('wrong', file=sys.stderr)", 0, ""),
        ("import warnings; warnings.warn('old')", 1, Code.WROTE_WARNING),
        ("%cd .\nassert done", 1, ""),
        (
            "from unittest import *\nTextTestRunner().run(FunctionTestCase(lambda: 1/0))",
            0,
            Code.VALUE_AS_MARK,
        ),
        ("not done", 0, Code.VALUE_AS_MARK),
    ],
)
def test_a_test_passes_or_fails_as_in_nbgrader_or_a_note_says_why_not(test, share, code):
    source = notebook(answer(""), asserting(test))
    result = result_of(source, answered(handed_out(source), answer="done = True"))
    assert shares(result) == {"test": share}
    assert noted(result) == ([(code, "test")] if code else [])


def test_figures_are_closed_when_a_kernel_closes_them():
    title = "plt.gca().get_title()"
    steps = {
        "shown": (
            "plt.bar([1], [1]); plt.show(); ax = plt.gca(); ax.bar([1], [1])",
            "len(ax.patches) == 1",
        ),
        "shown_in_the_test": ("def f(): plt.title('a'); plt.show()", f"(f() or {title}) == ''"),
        "left_open": ("plt.title('a')", f"{title} == ''"),
        "another_backend": ("plt.switch_backend('agg'); plt.title('a')", f"{title} == 'a'"),
    }
    source = notebook(given("import matplotlib.pyplot as plt"))
    for name, (_drawing, test) in steps.items():
        source.cells += [answer("", f"{name}_answer"), asserting(f"assert {test}", name)]
    drawings = {f"{name}_answer": drawing for name, (drawing, _test) in steps.items()}
    result = result_of(source, answered(handed_out(source), **drawings))
    assert shares(result) == dict.fromkeys(steps, 1)
    assert "Error" not in str([each.outputs for each in result.cells])


def test_a_copy_of_our_data_or_a_zip_of_their_own_is_there_to_open():
    text = "import zipfile\ndone = open('mine.csv').read() and zipfile.ZipFile('more.zip')"
    beside = {"mine.csv": b"1,2", "more.zip": zipped({"a.csv": b"3"})}
    work = answered(handed_out(DONE), answer=text)
    assert shares(result_of(DONE, work, beside=beside, data={"data/d.csv": b"1,2"})) == {"test": 1}


def test_the_error_in_the_answers_own_cell_is_told():
    source = notebook(asserting("", "first", hidden="pass"), answer(""), asserting("", hidden="n"))
    result = result_of(source, answered(handed_out(source), answer="n = (3"))
    assert result.verdicts["test"].evidence.startswith(
        "NameError\nBefore that, the answer's cell stopped at SyntaxError"
    )


def test_the_type_of_an_error_is_given_and_for_a_visible_test_its_message():
    singular = "np.linalg.inv(f())"
    source = notebook(
        answer(""),
        asserting(singular, "visible"),
        asserting("", "hidden", hidden=singular),
        asserting("assert f().any(), 'all zeros'", "in_part", hidden="assert 0, 'SECRET'"),
        asserting("f()", "hidden_part", hidden="assert 0, 'SECRET'"),
        asserting("", "own_type", hidden="g()"),
        asserting("", "our_type", hidden="class SECRET(Exception): pass\nraise SECRET"),
    )
    text = "import numpy as np\ndef f(): return np.zeros((2, 2))\n"
    text += "class Oops(Exception): pass\ndef g(): raise Oops(1)"
    result = result_of(source, answered(handed_out(source), answer=text))
    assert {id: verdict.evidence.split("\n")[0] for id, verdict in result.verdicts.items()} == {
        "visible": "LinAlgError: Singular matrix",
        "hidden": "LinAlgError",
        "in_part": "AssertionError: all zeros",
        "hidden_part": "AssertionError",
        "own_type": "Oops",
        "our_type": "",
    }


@pytest.mark.parametrize(
    "carrier",
    [
        "ValueError(seen)",
        "type(seen, (Exception,), {'__module__': 'numpy.linalg'})",
        "OSError(1, 0, seen)",
    ],
)
def test_no_error_carries_a_hidden_test_out(carrier):
    source = notebook(answer(""), asserting("", "a", hidden="SECRET = f()"), asserting("f()", "b"))
    reading = "seen = ''.join(filter(str.isupper, ''.join(In[2:])))"
    text = f"def f():\n    {reading}\n    raise {carrier}"
    result = result_of(source, answered(handed_out(source), answer=text))
    told = [v.text() for v in result.verdicts.values()]
    told += [str(note) for note in result.notes if note.code.is_for_student]
    assert shares(result) == {"a": 0, "b": 0} and "SECRET" not in str(told)


def test_git_conflicts_are_named():
    work = answered(handed_out(DONE), answer="<<<<<<< HEAD\ndone = 1\n=======\ndone = 0\n>>>>>>> b")
    result = result_of(DONE, work)
    assert status(result) == "review" and (Code.ANSWER_CONFLICT, "answer") in noted(result)
    merged = saved(work).replace(
        b'"cells": [', b'"cells": [\r\n<<<<<<< HEAD\r\n=======\r\n>>>>>>> b\r\n'
    )
    result = result_of(DONE, merged)
    assert status(result) == "unreadable" and noted(result) == [(Code.FILE_CONFLICT,)]
