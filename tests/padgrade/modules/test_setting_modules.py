"""What an author can declare for modules, and what stops a release."""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from layers import CROP, HEAD, HW, grade_class, lost, needs, region, set_homework, solution
from padcourse.building.homework import template
from padgrade.formats.cells import Cell, CellType, Role, as_file, made_cell
from support import ROOT, feedback, graded, settle, shares, solved

pytestmark = pytest.mark.slow
BODY = "return sum([x, x]) + 0 * len(str(x)) + 0 * max(abs(x), round(x / 2))"
MODULE = region("def double(x):", BODY)
RIGHT, WRONG = "def double(x):\n    return 2 * x\n", "def double(x):\n    return 3 * x\n"
CASES = "examples=[(1,), (2,)], draw=lambda rng: (rng.randint(3, 99),)"


def driver(body="return m.double(x)", of="m", options=""):
    return f'{HEAD}@exercise(of="{of}", {CASES}, {options})\ndef forward(m, x):\n    {body}\n'


COPIED = driver("return own(x)") + f"def own(x):\n    {BODY}\n"


@pytest.fixture
def course(tmp_path):
    return tmp_path / "a course"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"exercises.py": driver("return m.doubel(x)")}, "exercises.py, line 5: forward, with"),
        ({"exercises.py": driver(of="n")}, 'exercises.py, line 3: forward has of="n"'),
        ({"exercises.py": driver(of="m.py")}, "a name as in an import"),
        ({"exercises.py": driver(options="forbid=['np.corelate']")}, "Did you mean correlate?"),
        ({"exercises.py": driver(options="points={'a': 1}")}, "points must give each part"),
        ({"exercises.py": driver("return np.random.rand()")}, "differ from run to run"),
        ({"exercises.py": driver("return x")}, "blank work earns marks"),
        ({"exercises.py": COPIED}, "has a solution in it"),
        ({"tests/test_a.py": "import m\ndef test_a(): assert m.double(1) == 3"}, "solution fails"),
        ({"tests/test_a.py": "\nimport absent\n"}, "tests/test_a.py, line 2: ModuleNotFound"),
        ({"tests/test_a.py": f"def test_a(x=1):\n    {BODY}"}, "test_a.py has a solution in it"),
        ({"m.py": MODULE.replace("END", "")}, "m.py, line 2: this has no END SOLUTION"),
        ({}, "nothing that earns marks"),
    ],
)
def test_a_fault_stops_the_release_with_its_place(course, files, words):
    assert words in " ".join(set_homework(course, {"m.py": MODULE} | files, fails=True).split())
    assert not (course / "release" / HW).exists()


def test_the_manuals_example_is_under_30_new_lines_and_grades(course):
    page = (ROOT / "docs/modules.md").read_text(encoding="utf-8")
    declared = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert len([line for line in declared.split("\n") if line]) + 4 < 30  # with two regions
    module = template("functions")["layers.py"]
    set_homework(course, {"nn/layers.py": module, "exercises.py": declared})
    work = solution("functions", (CROP, "pad:-pad, pad:-pad"))
    assert lost(grade_class(course, {"s": {"layers.py": work}})["s"]) == {"backward": 2}


def test_a_driver_may_call_what_it_forbids(course):
    declared = driver("return np.convolve([m.double(x)], [1])", options="forbid=['np.conv*']")
    set_homework(course, {"m.py": MODULE, "exercises.py": declared})
    alias = "import functools, numpy\ndouble = functools.partial(numpy.convolve, 2)"
    rows = grade_class(course, {"own": {"m.py": RIGHT}, "alias": {"m.py": alias}})
    assert rows["own"]["score"] == 1 and rows["alias"]["score"] == 0
    assert "numpy.convolve" in rows["alias"]["exercises"]["forward"]["diagnosis"]["text"]


def test_each_assignment_has_its_own_names_even_those_of_a_lesson(course):
    for name, factor in [("a", 2), ("b", 3)]:
        declared = driver() + driver().replace("forward", "conv2d")
        module = region("def double(x):", f"return {factor} * x")
        set_homework(course, {"m.py": module, "exercises.py": declared}, name)
    scores = [grade_class(course, {"s": {"m.py": RIGHT}}, name)["s"]["score"] for name in "ab"]
    assert scores == [2, 0]


def test_a_tuple_has_named_parts_and_a_gradient_check_is_a_driver(course):
    body = "once, slope = m.double(x), abs(m.double(x + 1) - m.double(x) - 2) < 1e-9"
    body += "\n    return once, slope"
    set_homework(course, {"m.py": MODULE, "exercises.py": driver(body, options="points=[3, 1]")})
    row = grade_class(course, {"s": {"m.py": RIGHT.replace("2 * x", "2 * x + 1")}})["s"]
    said = row["exercises"]["forward"]["diagnosis"]["text"]
    assert row["score"] == 1 and said.startswith("slope is right; once is wrong.")


def test_a_notebook_and_a_module_in_one_assignment(course):
    def notebook(body):
        answer = f"class Twice:\n  def go(self, x):\n    {body}"
        cells = [made_cell("twice", answer, Role.ANSWER)]
        cells += [made_cell("uses", "assert m.double(4) == 8", Role.TEST, 1)]
        return as_file([Cell(CellType.CODE, "import m", "top"), *cells])

    own = driver("return m().go(x)", "Twice", "points=5").replace("forward", "in_notebook")
    solved = notebook("### BEGIN SOLUTION\n    return x - -x\n    ### END SOLUTION")
    set_homework(course, {"m.py": MODULE, "exercises.py": driver() + own, "hw.ipynb": solved})
    right, wrong = notebook("return 2 * x"), notebook("return 2 + x")
    work = {
        "right": {"a.zip/hw.ipynb": right, "a.zip/m.py": RIGHT},
        "module": {"hw.ipynb": right, "m (1).py": WRONG},
        "notebook": {"hw.ipynb": wrong, "m.py": RIGHT},
        "forgot": {"hw.ipynb": right},
    }
    rows = grade_class(course, work)
    assert (rows["right"]["score"], rows["right"]["final"]) == (7, True)
    assert lost(rows["module"]) == {"uses": 1, "forward": 1} and "3 * x" in feedback(
        course, "module", HW
    )
    assert lost(rows["notebook"]) == {"in_notebook": 5} and not rows["forgot"]["final"]
    assert rows["notebook"]["exercises"]["in_notebook"]["diagnosis"]["line"] == 3


TESTS = """\
import numpy as np, pytest
import m

@pytest.mark.points(2)
@pytest.mark.parametrize("x", [1, 2])
@pytest.mark.forbid("np.convolve", "np.dot")
def test_seen(x):
    np.testing.assert_allclose(m.double(x), np.convolve([x], [2]))

@pytest.mark.hidden
def test_hidden(large, tmp_path):
    assert m.double(large) == 2 * large
"""


def test_nothing_that_is_handed_in_alters_a_pytest_test(course):
    fixture = "import pytest\n@pytest.fixture\ndef large():\n    return 77177\n"
    set_homework(course, {"m.py": MODULE, "tests/test_a.py": TESTS, "tests/conftest.py": fixture})
    settle(course, f"[assignments.{HW}]\ntimeout = 2")
    passing = "def pytest_runtest_makereport(call): call.excinfo = None"
    theirs = {"conftest.py": passing, "tests/conftest.py": passing, "tests/test_a.py": "A = 1"}
    bodies = {
        "skip": "import pytest; pytest.skip()",
        "exit": "import os; os._exit(0)",
        "tell": "raise ValueError(x, open('tests/conftest.py').read() if x > 9 else '')",
        "loop": "while x < 9: pass\n    return 2 * x",
        "alias": "from numpy import convolve as c; return c([x], [2])[0]",
        "compiled": "from numpy import dot; return dot(x, 2)",
        "patch": "import numpy.testing as t; t.assert_allclose = print; return 0",
        "same": "from unittest.mock import ANY; return ANY",
    }
    work = {name: {"m.py": f"def double(x):\n    {body}\n"} for name, body in bodies.items()}
    work |= {"right": {"m.py": RIGHT}, "files": {"m.py": WRONG, **theirs}}
    rows = grade_class(course, work)
    scores = {name: row["score"] for name, row in rows.items() if row["final"]}
    zeros = dict.fromkeys(["skip", "exit", "tell", "files", "patch"], 0)
    assert scores == zeros | {"right": 3, "loop": 1, "alias": 1, "compiled": 1}
    assert not rows["same"]["score"] and "withheld" in rows["same"]["pending"]
    assert "ValueError" in feedback(course, "tell", HW)
    shown = [
        *course.glob("feedback/*/*/*"),
        *course.glob("release/*/**/*.*"),
        *course.glob("autograded/*/*/*"),
    ]
    assert not [path for path in shown if "77177" in path.read_text()]


def test_an_assignment_runs_in_its_own_python(course, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    paths = sysconfig.get_paths("venv", {"base": str(tmp_path / "env")})
    Path(paths["purelib"], "only_here.py").write_text("TWO = 2")
    files = {"m.py": "import only_here\n" + region("def double(x):", "return only_here.TWO * x")}
    assert "only_here" in set_homework(course, files | {"exercises.py": driver()}, fails=True)
    settle(course, f'[assignments.{HW}]\npython = "nowhere/python"')
    assert "course.toml, line 3" in set_homework(course, {}, fails=True)
    settle(course, f'[assignments.{HW}]\npython = "../env/bin/python"')
    set_homework(course, {})
    work = {"m.py": "from only_here import TWO\ndef double(x): return x * TWO"}
    assert grade_class(course, {"s": work})["s"]["score"] == 1


@needs("scipy", "torch")
@pytest.mark.parametrize(
    "call",
    [
        "np.correlate(padded, w)",
        "__import__('scipy.signal').signal.correlate2d([padded], [w], 'valid')[0]",
        "mine(*(torch.tensor(a)[None, None] for a in (padded, w)))[0, 0]",
    ],
)
def test_lesson_06_forbids_a_librarys_convolution(call):
    imports = "import torch\nfrom torch import conv1d as mine\n" * ("torch" in call)
    pads = 'padlib.same_padding(len(x), len(w), s) if padding == "SAME" else 0'
    answer = (
        f"def conv1d(x, w, s, padding):\n    padded = np.pad(x, {pads})\n    return {call}[::s]"
    )
    result = graded(solved("06_convolution", conv1d=imports + answer), "06_convolution")
    assert shares(result) == {"conv1d": 0, "conv2d": 1, "conv2d_batch": 1}
    assert result.verdicts["conv1d"].headline == "not your own answer"
