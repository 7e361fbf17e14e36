"""Random draws are the same on every run, and a verdict that depends on them is withheld."""

import contextlib

import pytest
from nbformat.v4 import new_code_cell

from homework import (
    answer,
    answered,
    asserting,
    given,
    handed_out,
    notebook,
    noted,
    result_of,
    status,
)
from layers import needs
from padgrade.execution import task
from padgrade.execution.process import StudentProcess
from padgrade.execution.reruns import OTHER_RERUNS, OWN_RERUNS
from padgrade.formats.notes import Code
from support import FULL, graded, shares, solved

pytestmark = pytest.mark.slow

IMPORTS = "import os, random, secrets, tempfile, uuid, numpy as np"
SOURCES = [
    "random.random()",
    "random.Random().random()",
    "random.seed() or random.random()",
    "random.SystemRandom().random()",
    "secrets.token_hex()",
    "os.urandom(8)",
    "uuid.uuid4()",
    "np.random.rand()",
    "np.random.seed() or np.random.rand()",
    "np.random.default_rng().random()",
    "np.random.RandomState().rand()",
    "(random.random(), random.seed(1))",
    "(np.random.rand(), np.random.seed(1))",
]
TORCH = pytest.param("__import__('torch').rand(1).item()", marks=needs("torch"))


def drawn(expression, draws=0):
    """Return an expression's value in a new process, and whether that was seen to draw."""
    with contextlib.closing(StudentProcess({}, "", 60)) as student:
        student.draws = draws
        result = student.run(f"{IMPORTS}\nprint({expression})")
    assert not result.described
    return result.printed, student.has_drawn


@pytest.mark.parametrize("source", [*SOURCES, TORCH])
def test_each_source_is_seeded_and_noticed(source):
    first, again, other = drawn(source), drawn(source), drawn(source, 1)
    assert first == again != other and first[1]


def test_seeded_draws_and_names_for_files_or_widgets_are_left_alone():
    seeded = "random.seed(1), random.random(), np.random.seed(1), np.random.default_rng(1).random()"
    others = "tempfile.mkdtemp(), __import__('ipywidgets').IntSlider(), np.random.RandomState(1)"
    printed, has_drawn = drawn(f"{seeded}, {others}")
    assert printed.startswith("None 0.13436424411240122 None 0.5118216247002567") and not has_drawn


@pytest.fixture
def runs(monkeypatch):
    """A list that gains an item each time that a notebook is run."""
    real, counted = task._run_tests, []
    monkeypatch.setattr(task, "_run_tests", lambda *a, **k: counted.append(1) or real(*a, **k))
    return counted


def result_for(text, test):
    source = notebook(given(IMPORTS), answer(""), asserting(test), asserting("assert 1", "other"))
    return result_of(source, answered(handed_out(source), answer=text))


@pytest.mark.parametrize(
    ("text", "test"),
    [
        ("def f(x): return x * (random.random() < 0.5)", "assert f(3) == 3"),
        ("def f(x): return x * (random.random() > 0.5)", "assert f(3) == 3"),
        ("def f(x): return np.random.default_rng().choice([0, x])", "assert f(3) == 3"),
        ("n = np.random.randint(2)\ndef f(x): return x * n", "assert f(3) == 3"),
        ("def f(x): return x", "x = random.choice([-1, 1]); assert f(x) == abs(x)"),
        pytest.param(
            "def f(x): return max(set(x), key=x.count)",
            "assert f(['yes', 'no']) == 'yes'",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "def f(x):\n    first, second = set(x)\n    return first",
            "assert f(['yes', 'no']) == 'yes'",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_verdict_that_luck_decides_is_withheld(text, test):
    result = result_for(text, test)
    assert noted(result) == [(Code.DEPENDS_ON_LUCK, "test")]
    assert (result.verdicts["test"].state, shares(result)["other"]) == ("withheld", 1)


@pytest.mark.parametrize(
    ("text", "test", "share", "reruns"),
    [
        ("def f(x): return x", "assert f(3) == 3", 1, 0),
        ("random.seed(1)\ndef f(x): return x + random.random()", "assert f(3) == 3", 0, 0),
        ("def f(x): return len(set(range(x)))", "assert f(3) == 3", 1, 0),
        ("def f(x): return random.choice([x, x])", "assert f(3) == 3", 1, OWN_RERUNS),
        ("def f(x): return random.random()", "assert f(3) == 3", 0, OWN_RERUNS),
        ("def f(x): return x", "x = np.random.rand(); assert f(x) == x", 1, OTHER_RERUNS),
    ],
)
def test_any_other_verdict_is_final(runs, text, test, share, reruns):
    result = result_for(text, test)
    assert (status(result), shares(result)["test"], len(runs)) == ("graded", share, 1 + reruns)


@pytest.mark.parametrize(("extra", "notes"), [("0", []), ("coin", [Code.DEPENDS_ON_LUCK])])
def test_in_a_lesson(extra, notes):
    work = solved(split_padding=f"def split_padding(t): return t // 2, t - t // 2 + {extra}")
    work.cells.insert(3, new_code_cell("import random; coin = random.randrange(2)"))
    result = graded(work)
    assert [note.code for note in result.notes] == notes
    assert shares(result) == FULL | {"split_padding": 0 if notes else 1}
