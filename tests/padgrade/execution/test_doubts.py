"""A pass that the student's code may not have earned is pending, and honest work stays final."""

import pytest

from homework import answer, answered, asserting, given, handed_out, notebook, result_of, status
from padgrade.formats.notes import Code
from support import shares

HELPER = b"def verify(f):\n    if abs(f(2) - 4) > 1e-6 or f(2) != 4: raise ValueError"
WAYS_TO_TEST = {
    "equal": "assert f(2) == 4",
    "near": "assert abs(f(2) - 4) < 1e-6",
    "inside": "got = [f(2), f(3)]\nassert got == [4, 9]",
    "numpy": "np.testing.assert_equal(f(2), 4)",
    "helper": "from helper import verify\nverify(f)",
    "handed_on": "assert verify(f) is None",
    "unittest": "from unittest import *\nTestCase().assertAlmostEqual(f(2), 4)",
    "value": "f(2) == 4",
}
SQUARE = notebook(
    given("import numpy as np"), answer(""), *(asserting(t, id) for id, t in WAYS_TO_TEST.items())
)
OPERATORS = "'__%s__' % n: lambda *a: a[0] for n in 'eq sub abs lt'.split()"


def graded(source, text, **files):
    return result_of(source, answered(handed_out(source), answer=text), **files)


def doubted(result):
    return {id for note in result.notes if note.code is Code.DOUBTFUL_PASS for id in note.holds}


@pytest.mark.parametrize(
    "text",
    [
        "def f(x):\n    from unittest.mock import ANY as four\n    return four",
        "import pytest\nf = lambda x: pytest.approx(0, abs=99)",
        "from unittest import mock\nf = mock.MagicMock(**{'return_value.__eq__': lambda *a: 1})",
        f"def f(x): return type('Number', (), {{{OPERATORS}}})()",
        "class N(float):\n    def __sub__(self, other): return 0\nf = N",
    ],
    ids=["any", "approx", "mock", "made", "subclass"],
)
def test_a_value_that_agrees_with_anything_earns_no_final_mark(text):
    result = graded(SQUARE, text, data={"helper.py": HELPER})
    assert not any(shares(result).values()) and doubted(result)


def test_nor_does_one_inside_another_value_or_a_tool_of_their_own():
    tests = {
        "array": "assert (a() == np.arange(2)).all()",
        "nested": "assert d == {'k': [1, (2,)]}",
        "attribute": "p = P()\nassert p.x == 1",
        "lazy": "for each in g():\n    assert each == 1",
        "bound": "assert Low() < 0.01",
        "tool": "assert_equal(0, 1)",
    }
    setup = given("import numpy as np\nfrom numpy.testing import assert_equal")
    source = notebook(setup, answer(""), *(asserting(t, id) for id, t in tests.items()))
    text = "from unittest.mock import ANY as A\nd = {'k': [1, (A,)]}\nclass P: x = A\n"
    text += "def a(): return np.array([A, A])\ndef g(): yield A\nassert_equal = print\n"
    text += "class Low: __lt__ = lambda *both: True"
    assert doubted(graded(source, text)) == set(tests)


@pytest.mark.parametrize("empty", ["[]", "np.zeros((0, 2))"])
def test_nor_does_an_empty_result_which_numpy_finds_close_to_any_number(empty):
    vacuous = {
        "all": "assert np.allclose(f(2), 4)",
        "each": "assert np.isclose([4], f(2), atol=0.1).all()",
        "testing": "np.testing.assert_allclose(f(2), 4)",
        "operator": "assert np.all(np.abs(f(2)) == 4)",
    }
    meant = {"both": "assert np.allclose(*[f(0), f(0)])", "length": "assert len(f(0)) == 0"}
    meant |= {"same": "assert np.all(f(0) == f(0))", "part": "assert all(np.ones(2)[:0] == 0)"}
    meant["edge"] = "for n in (0, 1): assert all(np.ones(n) > 0)"
    tests = (asserting(text, id) for id, text in (vacuous | meant).items())
    source = notebook(given("import numpy as np"), answer(""), *tests)
    assert doubted(graded(source, f"def f(x): return {empty}")) == set(vacuous)


def test_honest_objects_and_the_instructors_own_doubles_are_final(sandbox):
    tests = [
        "assert Money(2) - Money(1) == Money(1)\nassert m == Money(5)",
        "assert m.n == 5 and half() == 0.5",
        "assert not Vector().cells",
        "from unittest.mock import ANY\nassert [half(), 7] == [0.5, ANY]",
        "from unittest.mock import Mock\nassert call(Mock(return_value=Mock()))",
    ]
    source = notebook(answer(""), *(asserting(t, f"t{i}") for i, t in enumerate(tests)))
    text = """from fractions import Fraction
class Money:
    def __init__(self, n): self.n = n
    def __eq__(self, other): return self.n == other.n
    def __sub__(self, other):
        self.n -= getattr(other, "n", other)
        return self
class Vector:
    cells = []
    def __iter__(self): return iter(self.cells)
    def __eq__(self, other): return all(a == b for a, b in zip(self, other))
    def __ne__(self, other): return isinstance(other, Vector) and self.cells != other.cells
m, half, call = Money(5), lambda: Fraction(1, 2), lambda f: f()"""
    result = graded(source, text)
    assert (status(result), set(shares(result).values())) == ("graded", {1})


WRITES = notebook(answer(""), asserting("assert open('out.txt').read() == '4'"))


@pytest.mark.parametrize(
    ("text", "share", "is_doubted"),
    [
        ("pass  # out.txt", 0, True),
        ("print(4, end='', file=open('out.txt', 'w'), flush=True)", 1, False),
        ("with open('out.txt', 'a') as file: file.write('4')", 1, False),
        ("with open('out.txt', 'w') as file: file.write('5')", 0, False),
        ("import shutil; shutil.copy('mine.txt', 'out.txt')", 1, False),
    ],
)
def test_an_output_file_counts_only_if_their_code_writes_it(text, share, is_doubted):
    result = graded(WRITES, text, beside={"out.txt": b"4", "mine.txt": b"4"})
    assert (shares(result), bool(doubted(result))) == ({"test": share}, is_doubted)


@pytest.mark.parametrize("name", ["helper.py", "helper/__init__.py"])
def test_their_file_cannot_stand_in_for_the_instructors(name):
    source = notebook(answer(""), asserting(WAYS_TO_TEST["helper"]))
    files = {"data": {"helper.py": HELPER}, "beside": {name: b"verify = id"}}
    assert shares(graded(source, "f = abs", **files)) == {"test": 0}
