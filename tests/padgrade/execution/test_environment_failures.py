"""An environment failure costs no marks, and an honest class does not fill up with flags."""

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from homework import (
    answer,
    answered,
    asserting,
    by_hand,
    given,
    handed_out,
    notebook,
    noted,
    result_of,
    status,
    task,
)
from padgrade.execution.sandbox import confinement
from padgrade.formats.notes import Code
from support import EXTRA_FIRST, FULL, cell, graded, shares, solved

SOURCE = notebook(
    given("found = [0]"),
    answer("def f(): return 1"),
    asserting("assert f() == 1"),
    answer("def g(x): return 2", "other"),
    asserting("assert g(0) == 2", "unrelated"),
)
WRONG = "def g(x): return x"


def withheld(result):
    return [id for id, verdict in result.verdicts.items() if verdict.state == "withheld"]


def result_for(text, **others):
    return result_of(SOURCE, answered(handed_out(SOURCE), answer=text, other=WRONG, **others))


@pytest.mark.parametrize(
    "text",
    [
        "import absent as ab\ndef f(): return ab.one()",
        "def f():\n    import absent.part\n    return absent.part.one()",
        "def f(): return ab.one()\nimport absent as ab",
        "from absent import *\ndef f(): return one()",
        "from absent import one as f",
        "import absent\nx = 1\ndef f(): return x",
        "def f(): return found[-1]\nimport absent\nfound.append(1)",
        "def f():\n    try: import absent\n    except ImportError: raise RuntimeError('no')",
        "try: import absent\nexcept ImportError: print('Install it')\ndef f(): return absent.one()",
        "try: import absent as ab\nexcept ImportError: ab = None\ndef f(): return ab.one()",
        "%%time\nimport absent\ndef f(): return 1",
        "open('t.py', 'w').write('import absent\\ndef f(): return 1')\n%run t.py",
        "def f(): return int(open('one').read())\nimport absent\nabsent.write('one')",
    ],
)
def test_a_missing_package_withholds_the_marks_that_it_cost_and_no_others(text):
    result = result_for(text)
    assert (status(result), withheld(result)) == ("review", ["test"])
    assert any(
        code is Code.PACKAGE_MISSING and args[0].startswith("absent")
        for code, *args in noted(result)
    )
    assert "spelling" not in result.verdicts["test"].text()


@pytest.mark.parametrize(
    ("text", "share"),
    [
        ("import absent\ndef f(): return 1", 1),
        ("import absent\ndef f(): return 0\nprint(f())", 0),
        ("def f(): return 0\nimport absent\nx = absent.plot(f())", 0),
        ("try: import absent\nexcept ImportError: pass\ndef f(): return 0", 0),
        ("def f():\n    import numpy.randm", 0),
        ("def f(): raise PermissionError('mine')", 0),
        ("!pip install absent\n!ls\ndef f(): return 0", 0),
    ],
)
def test_a_failure_that_costs_nothing_needs_no_look(text, share):
    result = result_for(text)
    assert status(result) != "review" and shares(result) == {"test": share, "unrelated": 0}


@pytest.mark.skipif(not confinement.is_available(), reason="needs the sandbox")
@pytest.mark.parametrize(
    ("line", "what"),
    [
        ("import multiprocessing as m; m.Pool(2).map(abs, [1])", "starting another process"),
        ("import subprocess; subprocess.run(['true'])", "starting another process"),
        ("import socket; socket.socket()", "using the network"),
        ("open('{outside}')", "using {outside}"),
        ("import os; os.system('touch made'); open('made')", "a shell command"),
        ("!touch made\n    open('made')", "a shell command"),
    ],
)
def test_a_refusal_is_named(line, what, tmp_path):
    (outside := tmp_path / "outside").touch()
    line, what = line.format(outside=outside), what.format(outside=outside)
    result = result_for(f"def f():\n    {line}\n    return 1")
    assert (status(result), withheld(result)) == ("review", ["test"])
    assert (Code.SANDBOX_REFUSED, what) in noted(result)


@pytest.mark.parametrize(
    "text",
    [
        "import absent as ab\ndef same_padding(n, k, s): return ab.same(n, k, s)",
        "def same_padding(n, k, s):\n    import absent\n    return absent.same(n, k, s)",
        "from absent import same as same_padding",
    ],
)
def test_in_a_lesson(text):
    result = graded(solved(same_padding=text, split_padding=EXTRA_FIRST))
    assert (status(result), withheld(result)) == ("review", ["same_padding"])
    assert shares(result) == FULL | {"split_padding": 0.5, "same_padding": 0}


def test_scratch_work_with_a_missing_package_does_not_excuse_a_mistake():
    work = solved(split_padding=EXTRA_FIRST)
    work.cells.insert(
        3, new_code_cell("import absent\ntotal = absent.ones(3)\nnp.save('a', total)")
    )
    assert status(graded(work)) == "graded"


@pytest.mark.parametrize("has_record", [True, False])
def test_a_question_that_was_added_later(has_record):
    work = answered(handed_out(notebook(*SOURCE.cells[:3])), answer="def f(): return 0")
    work.cells.append(new_code_cell("print(f())"))  # which is no answer to it
    if not has_record:
        del work.metadata["padgrade"]
    result = result_of(SOURCE, work)
    assert (status(result), withheld(result)) == ("review", ["unrelated"])
    assert (Code.NOT_RECEIVED, "unrelated") in noted(result)


def test_prose_is_not_taken_for_the_answer_to_a_later_question():
    work = handed_out(notebook(task("Say why.")))
    work.cells.append(new_markdown_cell("Because."))
    later = new_markdown_cell("YOUR ANSWER HERE", metadata=by_hand("").metadata)
    result = result_of(notebook(task("Say why."), later), work)
    assert withheld(result) == ["by_hand"] and (Code.ANSWER_MOVED, "by_hand") not in noted(result)


def test_a_question_that_now_asks_for_another_name():
    def asking(name):
        source = notebook(answer(""), asserting(f"assert {name}()"))
        cell(source, "answer").source = f"def {name}():\n    pass"
        return source

    work = answered(handed_out(asking("old")), answer="def old(): return 1")
    assert withheld(result_of(asking("new"), work)) == ["test"]


def test_a_question_that_the_student_deleted_or_a_new_test_of_an_old_answer_is_marked():
    work = answered(handed_out(SOURCE), answer="def f(): return 0")
    del work.cells[3:]
    added = notebook(*SOURCE.cells[:3], asserting("assert f()", "new"), *SOURCE.cells[3:])
    result = result_of(added, work)
    assert (status(result), withheld(result)) == ("repaired", [])
    assert (Code.CELL_ADDED, "new") in noted(result)
