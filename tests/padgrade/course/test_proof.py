"""A release proves its tests, and an earlier release that is unsound gives pending marks."""

import nbformat
import pytest

from homework import answer, asserting, given, notebook, release, submit
from own import OWN, answered, declare, set_assignment
from padgrade.course import releasing
from padgrade.course.folder import Course
from padgrade.course.weak_tests import ignored_check
from support import grade, hand_in, padgrade, scores, settle

RIGHT, WRONG = "def f(x): return x * x", "def f(x): return x"
HELPERS = """import contextlib, numpy as np
from course_tools import insist, report
def both(f): insist(f(2) == 4); insist(f(3) == 9)"""
TOOLS = "def insist(x): assert x\ndef report(x): print('right' if x else 'wrong')"
OTHER_ANSWERS = "from math import pi\nsquares = [1, 4]\ndef is_odd(n): return n % 2 == 1"
ABLE_TO_FAIL = [
    "assert f(2) == 4\nprint('ok')",
    "assert squares is not None",
    "f(2) == 4",
    "f(2) + 1",
    "insist(f(2) == 4)\nprint('ok')",
    "insist(is_odd(3))",
    "insist(not is_odd(2))",
    "insist(f(1) < pi)",
    "both(f);",
    "np.testing.assert_equal(f(2), 4);",
    "with np.testing.assert_raises(TypeError): f('a')",
    "try: f('a')\nexcept TypeError: pass\nelse: raise AssertionError",
    "try: squares\nexcept NameError: raise AssertionError",
    "n = 0\ntry:\n    assert f(2) == 4\n    n += 3\nexcept AssertionError: pass\nn",
    "assert f(2) == 4\nn = 0\nif f(3) == 9: n += 3\nassert n >= 0\nn",
    "assert callable(f)",
    "assert isinstance(f(2.0), float) or type(f(2.0)) == int",
    "assert np.ndim(f(2)) == 0",
    "assert f(2) == f(-2)",
    "assert f(2) == 4 or f(2) == 5",
    "assert is_odd(7), 7",
    "assert len(squares) == 2\nsquares",
    "assert f(2) == 4\nf(2);",
    "assert f(2) == 4\nfloat(f(2))",
]
UNABLE_TO_FAIL = [
    "print('ok' if np.isclose(f(2), 4) else 'wrong')",
    "print('ok' if len(squares) == 2 and sorted(squares)[0] == 1 else 'wrong')",
    "a, b = squares\nprint(a == 1, b == 4)",
    "report(f(2) == 4)",
    "f(2) == 4;",
    "f(2) == 4\nprint('ok')",
    "try: insist(f(2) == 4)\nexcept AssertionError as error: print(error)",
    "with contextlib.suppress(AssertionError): assert f(2) == 4",
    "assert callable(f)\nnp.isclose(f(2), 4)\nprint('done')",
    "assert f(2) == 4 or 5",
    "assert [f(n) == n * n for n in (2, 3)]",
    "assert (f(n) == n * n for n in (2, 3))\nf(2);",
    "assert np.isclose(f(2), 4).all",
    "def test_f(): assert f(2) == 4\nf(2);",
    "assert callable(f)\nif f(2) != 4: AssertionError('wrong')",
    "assert f(2), 4",
    "assert squares.sort() == [1, 4].sort()",
    # These can fail, but they show a value that would be taken as the mark.
    "assert f(2) > 1\nf(3)",
    "error = f(2) / 1\nassert error <= 5\nerror",
]


@pytest.mark.parametrize(
    ("test", "is_ignored"),
    [
        ("unittest.main(exit=False)", False),
        ("assert pytest.main(['t.py']) == 0\n!rm t.py", False),
        ("assert (f(2) == 4, 'wrong')", True),
        ("assert f\npytest.main(['t.py'])", True),
        ("assert f\n!python -m pytest", True),
        ("assert f\nos.system('pytest')", True),
        ("assert f\nsubprocess.run(['pytest'])", True),
        ("%%bash\npytest", True),
        ("assert f\ndoctest.testmod()", True),
        ("unittest.main(exit=False)\nprint('done')", True),
    ],
)
def test_a_check_whose_failure_is_ignored_is_found(test, is_ignored):
    assert bool(ignored_check(test)) == is_ignored


def test_wrong_answers_show_which_tests_cannot_fail(small_course):
    tests = {f"t{n}": text for n, text in enumerate(ABLE_TO_FAIL + UNABLE_TO_FAIL)}
    cells = (asserting(text, id) for id, text in tests.items())
    write(small_course, answer(OTHER_ANSWERS, "other"), given(HELPERS), *cells)
    (small_course / "source/hw/course_tools.py").write_text(TOOLS)
    said = padgrade("release", "hw", "--course", small_course, fails=True)
    assert [text for id, text in tests.items() if f"test {id} " in said] == UNABLE_TO_FAIL, said


def write(course, *cells):
    (course / "source/hw").mkdir(exist_ok=True)
    nbformat.write(notebook(answer(RIGHT), *cells), course / "source/hw/hw.ipynb")


def test_a_solution_over_the_time_limit_is_told_so(small_course):
    settle(small_course, "[assignments.hw]\ntimeout = 0.3")
    source = notebook(answer("import time\ntime.sleep(9)\nx = 1"), asserting("assert x"))
    said = release(small_course, source, fails=True)
    assert "after 0.3 seconds" in said and "timeout" in said


UNSOUND = [
    asserting("assert f(2) == 4", "sound"),
    asserting("assert f(2) == 5", "strict"),
    asserting("assert 'f' not in dir() or f", "lax"),
]


def test_a_release_stops_at_each_unsound_test_unless_it_is_meant(small_course):
    easy = asserting("assert True", "easy")
    easy.metadata.tags = ["lenient"]
    meant = [easy, asserting("assert False", "unmarked", points=0)]
    write(small_course, *UNSOUND, *meant)
    said = padgrade("release", "hw", "--course", small_course, fails=True)
    names = ["sound", "strict", "lax", "easy", "unmarked"]
    assert [name for name in names if f"test {name} " in said] == ["strict", "lax"]
    assert not (small_course / "release/hw").exists()
    release(small_course, notebook(answer(RIGHT), UNSOUND[0], *meant))


@pytest.mark.slow
def test_an_earlier_release_that_is_unsound_gives_pending_marks(small_course):
    runner = "import pytest\nopen('t.py', 'w').write(f'def test(): assert {f(2) == 4}')\n"
    write(small_course, UNSOUND[0], asserting(f"{runner}pytest.main(['t.py'])", points=1))
    assert "assert pytest.main" in padgrade("release", "hw", "--course", small_course, fails=True)
    releasing.release(Course.open(small_course), "hw", prove=False)
    submit(small_course, "right", answer=RIGHT)
    submit(small_course, "wrong", answer=WRONG)
    assert not any(row["final"] for row in grade(small_course, lesson="hw").values())

    write(small_course, UNSOUND[0], asserting(f"{runner}assert pytest.main(['t.py']) == 0"))
    padgrade("release", "hw", "--course", small_course)
    rows = grade(small_course, lesson="hw").values()
    assert [(row["final"], scores(row)) for row in rows] == [(True, [3, 3]), (True, [0, 0])]


@pytest.mark.slow
def test_a_declaration_needs_hidden_cases_unless_its_examples_are_all(small_course):
    text = "@exercise(examples=[(True,), (False,)]{})\ndef f(x): return not x"
    for draw in ("", ", draw=lambda rng: (rng.random() < 0.5,)"):
        declare(small_course, text.format(draw))
        assert "exhaustive=True" in set_assignment(small_course, "f", fails=True)
    releasing.release(Course.open(small_course), OWN, prove=False)
    hand_in(small_course, "ann", answered(small_course, f="f = {True: 0, False: 1}.get"), OWN)
    row = grade(small_course, lesson=OWN)["ann"]
    assert (row["score"], row["final"]) == (3, False)
    declare(small_course, text.format(", exhaustive=True"))
    assert grade(small_course, lesson=OWN)["ann"]["final"]
    set_assignment(small_course, "f")


@pytest.mark.slow
def test_a_file_that_students_edit_is_their_answer(small_course):
    with (small_course / "nbgrader_config.py").open("a") as config:
        config.write("\nc.Autograde.exclude_overwriting = {'hw': ['mine.py']}\n")
    write(small_course, asserting("import mine\nassert mine.g() == f(2)"))
    (small_course / "source/hw/mine.py").write_text("def g(): return 4")
    padgrade("release", "hw", "--course", small_course)
    submit(small_course, "ann", answer=RIGHT).with_name("mine.py").write_text("g = lambda: 4")
    row = grade(small_course, lesson="hw")["ann"]
    assert (row["score"], row["final"]) == (3, True)
