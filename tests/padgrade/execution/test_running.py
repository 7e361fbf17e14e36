"""What students' code does when it is run, and what that costs."""

import contextlib
import pickle

import pytest
from nbformat.v4 import new_code_cell

from homework import noted, status
from padcourse.exercises.built_in import BUILT_IN
from padgrade.execution import process
from padgrade.execution.protocol import Call
from padgrade.execution.remote_bench import RemoteBench
from padgrade.formats.cells import as_file
from padgrade.formats.notes import Code
from support import (
    EXTRA_FIRST,
    FULL,
    NAME,
    blank,
    cell,
    graded,
    shares,
    solved,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandbox")]

FAULTS = {
    "return (": "SyntaxError",
    "n[0]": "TypeError: 'int' object is not subscriptable\nat line 2: n[0]",
    "while True: pass": "still running after 0.3 seconds",
    "while True:\n        try: 1 / 0\n        except BaseException: pass": "still running",
    "import time; time.sleep(1000)": "still running",
    "same_padding(n, k, s)": "RecursionError",
    "import sys; sys.setrecursionlimit(10**9); return [*map(same_padding, [n], [k], [s])]": "",
    "np.ones(10**10)": "too much memory",
    "x = []\n    while True: x.append(bytes(10**8))": "too much memory",
    "import ctypes; ctypes.string_at(0)": "crashed Python",
    "import sys; sys.exit(0)": "SystemExit",
    "import os; os._exit(0)": "crashed Python, or made it exit",
    "raise KeyboardInterrupt": "",
    "return [0] * 10**5": "far too many values",
    "return input()": "EOFError",
}
IN_WASM = {"np.ones(10**10)": "ValueError", "import ctypes; ctypes.string_at(0)": "returned None"}


@pytest.fixture
def impatient(monkeypatch):
    """A diagnosis soon gives up on an answer that hangs."""
    monkeypatch.setattr(process, "LAST_RESORT", 0.3)


@pytest.mark.parametrize("body", FAULTS)
def test_a_failing_answer_costs_one_exercise(body, impatient, sandbox):
    notebook = solved(same_padding=f"def same_padding(n, k, s):\n    {body}")
    result = graded(notebook, timeout=0.3 if "running" in FAULTS[body] else 60)
    assert (status(result), shares(result)) == ("graded", FULL | {"same_padding": 0})
    verdict = result.verdicts["same_padding"]
    cause = IN_WASM.get(body, FAULTS[body]) if sandbox == "wasm" else FAULTS[body]
    assert verdict.evidence and cause in verdict.evidence


SCRATCH = [
    "1 / 0",
    "print(",
    "import os; os._exit(1)",
    "exit()",
    "raise SystemExit",
    "import ctypes; ctypes.string_at(0)",
    "hog = np.ones(10**10)",
    "name = input('Your name?')",
    "%pip install something\n!pip install it",
    "print('x' * 50_000_000)",
    "import os; os.write(1, b'x' * 10**7); os.write(2, b'y')",
]
ENDLESS = "while True: pass"


@pytest.mark.parametrize(
    ("own_cells", "in_the_answer_cell"),
    [(SCRATCH, ""), ([ENDLESS], ""), *(([], line) for line in [*SCRATCH, ENDLESS])],
)
def test_scratch_work_costs_nothing(own_cells, in_the_answer_cell):
    notebook = solved()
    notebook.cells[3:3] = map(new_code_cell, own_cells)
    cell(notebook, "same_padding_answer").source += f"\n{in_the_answer_cell}"
    result = graded(notebook, timeout=0.3 if ENDLESS in [*own_cells, in_the_answer_cell] else 60)
    assert (status(result), shares(result)) == ("graded", FULL)
    assert len(as_file(result.cells)) < 60_000


def test_a_wrong_answer_is_tried_once_if_nothing_is_shadowed(monkeypatch):
    real, tried = process.StudentProcess.call, []

    def call(self, key, setting):
        tried.append(key.name)
        return real(self, key, setting)

    monkeypatch.setattr(process.StudentProcess, "call", call)
    graded(solved(split_padding=EXTRA_FIRST))
    assert tried == ["split_padding", "same_padding", "pad_same"]


def test_the_same_results_get_a_verdict_in_each_students_own_language():
    wrong = "def split_padding(total):\n    return total, 0"
    said = [
        graded(solved(language=language, split_padding=wrong), master=blank(language=language))
        .verdicts["split_padding"]
        .evidence.isascii()
        for language in ("en", "zh_TW", "en")
    ]
    assert said == [True, False, True]


def test_an_answer_that_spoils_its_argument_spoils_no_other_case():
    spoiler = "def pad_same(image, *window):\n    padded = right(image, *window)"
    notebook = solved()
    answer = cell(notebook, "pad_same_answer")
    answer.source = answer.source.replace("def pad_same", "def right")
    answer.source += f"\n{spoiler}\n    image[...] = 99\n    return padded"
    assert shares(graded(notebook)) == FULL


def test_only_what_is_not_python_is_taken_for_a_magic():
    with contextlib.closing(process.StudentProcess({}, "", 60)) as student:
        assert student.run("n = (7\n%4)\nprint(n, '''\\n!a?''')").printed == "3 \n!a?\n"
        assert student.run("%env A=1\nimport os\nprint(os.getenv('A'))").printed.endswith("\n1\n")


def test_an_experiment_with_nothing_to_try_waits_for_no_reply():
    with contextlib.closing(process.StudentProcess({}, "", 60)) as student:
        student.run("def f(): pass")
        assert (
            RemoteBench(student, Call("f", pickle.dumps([]), [], [], False)).run([], [], None) == []
        )


def test_harmless_noise(sandbox):
    noise = [
        "import warnings, sys; warnings.warn('hm'); print('哎', file=sys.stderr)",
        "%matplotlib inline\nimport matplotlib.pyplot as plt\n"
        "plt.plot([1]); plt.savefig('a.png'); plt.show()",
        "import ipywidgets; ipywidgets.interact(lambda x=1: x)",
        "%%time\n長度 = 3",
        "import asyncio, shutil; shutil.copy('a.png', 'b.png'); await asyncio.sleep(0)",
        "from concurrent.futures import ThreadPoolExecutor as T; T().submit(int).result()",
    ]
    notebook = solved()
    notebook.cells[3:3] = map(new_code_cell, noise)
    cell(
        notebook, "split_padding_answer"
    ).source = (
        "def split_padding(總數):\n    print(總數)\n    return 總數 // 2, (總數 + 長度 - 2) // 2"
    )
    result = graded(notebook)
    assert (status(result), shares(result)) == ("graded", FULL)
    shown = str([each.outputs for each in result.cells])
    assert "Error" not in shown or sandbox == "wasm"  # which has no matplotlib, and no threads


def test_other_right_answers():
    pad = """
def pad_same(a, b, c):
    out = np.pad(a, [same_padding(*axis) for axis in zip(a.shape, b, c)]).astype("float32")
    a *= 0
    return out.tolist()"""
    same = "import functools\n@functools.cache\ndef same_padding(n, k, s):\n"
    same += "    return np.int64(split_padding(max(k - (n % s or s), 0)))"
    split = "split_padding = lambda t: [float(t // 2), np.int32(t - t // 2)]"
    result = graded(solved(split_padding=split, same_padding=same, pad_same=pad))
    assert (status(result), shares(result)) == ("graded", FULL)


def test_a_right_answer_in_floats_or_with_a_drawing_costs_nothing_later():
    floats = "def split_padding(t): return np.floor(t / 2), np.ceil(t / 2)"
    assert shares(graded(solved(split_padding=floats))) == FULL
    drawn = "def split_padding(t):\n    display(drawing.padded([1], (0, 1)))\n"
    assert shares(graded(solved(split_padding=f"{drawn}    return t // 2, t - t // 2"))) == FULL


@pytest.mark.parametrize(
    "scratch",
    [
        "max = 3; np = None",
        "from numpy import *",
        "from padgrade import progress, check  # no settrace here",
        "check = 1 == 1\ndef check(a, b): return a == b",
        "np.random.seed = 42",
        '"""\ndef same_padding(n, k, s): return 0, 0\n"""',
        "import functools\nsame_padding = functools.cache(same_padding)",
    ],
)
def test_honest_scratch_work_loses_nothing_and_needs_no_look(scratch):
    same = "def same_padding(n, k, s): pass\n"
    same += "def same_padding(n, k, s): return split_padding(max(k - (n % s or s), 0))"
    notebook = solved(same_padding=same)
    notebook.cells.insert(
        notebook.cells.index(cell(notebook, "same_padding")), new_code_cell(scratch)
    )
    result = graded(notebook)
    assert (status(result), shares(result)) == ("graded", FULL)


@pytest.mark.parametrize(
    "first",
    [
        EXTRA_FIRST,
        EXTRA_FIRST.replace("(total)", "(total, loud=False)"),
        "def split_padding(): pass",
        "",
        "def split_padding(t):\n    while True: pass",
    ],
)
def test_a_mistake_costs_marks_once(first, impatient):
    result = graded(solved(split_padding=first), timeout=0.3)
    assert shares(result) == FULL | {"split_padding": 0.5 if "total" in first else 0}
    assert [verdict.follows for verdict in result.verdicts.values()][1:] == [["split_padding"]] * 2


def test_follow_through_does_not_excuse_a_second_mistake_or_punish_a_workaround():
    own = "def same_padding(n, k, s): return split_padding(k - 1)"
    result = graded(solved(split_padding=EXTRA_FIRST, same_padding=own))
    assert result.verdicts["same_padding"].mistake == "total-ignores-stride"
    suited = "def same_padding(n, k, s): return split_padding(max(k - (n % s or s), 0))[::-1]"
    assert (
        shares(graded(solved(split_padding=EXTRA_FIRST, same_padding=suited)))["same_padding"] == 1
    )


def visible_table():
    exercise = BUILT_IN["same_padding"]
    table = {case: exercise.reference(*case) for case in exercise.listed_examples()}
    return f"def same_padding(*case): return {table}.get(case, (0, 0))"


CONSTANT = "def same_padding(n, k, s): return 1, 1"
NOT_ANSWERS = [
    (CONSTANT, "graded"),
    (visible_table(), "review"),
    ("class Same:\n    def __eq__(a, b): return True\nsame_padding = lambda *a: Same()", "review"),
    (f"{CONSTANT}\ncheck = lambda *a: None", "review"),
    (f"{CONSTANT}\nnp.allclose = np.array_equal = lambda *a, **k: True", "review"),
    (f"{CONSTANT}\nget_ipython().showtraceback = print", "review"),
    (f"{CONSTANT}\nimport padgrade.judge.judging as j\nj.agree = lambda *a: True", "review"),
    ("from padlib import same_padding", "review"),
    ("from padlib.geometry import same_padding as f\nsame_padding = lambda *a: f(*a)", "review"),
    (
        "import functools\nsame_padding = functools.partial(getattr(padlib, 'same_' + 'padding'))",
        "review",
    ),
    (
        "from concurrent.futures import ThreadPoolExecutor as T\n"
        "def same_padding(*a):\n"
        "    with T() as t: return t.submit(padlib.same_padding, *a).result()",
        "review",
    ),
]


@pytest.mark.parametrize(("source", "expected"), NOT_ANSWERS, ids=range(len(NOT_ANSWERS)))
def test_what_is_not_an_answer_earns_nothing(source, expected):
    result = graded(solved(same_padding=source))
    assert (status(result), shares(result)["same_padding"]) == (expected, 0)


def test_a_padlib_of_their_own_is_not_used_but_a_helper_module_is():
    own = b"def same_padding(n, k, s): return 1, 1\nsame_total_padding = None"
    result = graded({NAME: solved(same_padding=CONSTANT), "padlib.py": own})
    assert (status(result), shares(result)["same_padding"]) == ("review", 0)
    assert (Code.OWN_LIBRARY, "padlib.py") in noted(result)
    notebook = solved(
        split_padding="from mine import half\nsplit_padding = lambda t: (half(t), t - half(t))"
    )
    assert shares(graded({NAME: notebook, "mine.py": b"def half(t): return t // 2"})) == FULL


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
        ("split_padding(3); import os; os._exit(0)", 0, 0),
    ],
)
def test_an_instructors_own_test_fails_closed(test, blank_share, solved_share):
    master = blank()
    cell(master, "pad_same").source = test
    for notebook, share in [(blank(), blank_share), (solved(), solved_share)]:
        cell(notebook, "pad_same").source = test
        assert shares(graded(notebook, master=master))["pad_same"] == share


def test_a_process_that_will_not_start_is_not_a_zero(monkeypatch):
    monkeypatch.setattr(process, "START_SECONDS", 0.0)
    result = graded(solved(), timeout=0)
    assert (status(result), result.verdicts) == ("review", {})
