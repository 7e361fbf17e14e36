"""A broken declaration stops a release, with its file, its line and a cure."""

import pytest

from own import CIRCULAR, HEAD, OWN, compiled_here, declare, set_assignment
from padcourse.exercises.built_in import BUILT_IN
from padgrade.authoring import loading
from support import LESSON, grade, hand_in, padgrade, solved

ONE = "@exercise(examples=[(1,), (2,)])\n"
F = "def f(n): return n\n"


def options(text):
    return f"@exercise(examples=[(1,), (2,)], {text})\n{F}"


def mistake(body):
    return f"{ONE}{F}@f.mistake('No.')\ndef slip(n):\n    {body}"


BROKEN = [
    ("x = 1\ndef (", 2, "not valid Python"),
    ("\nimport no_such_package", 2, "Install that package"),
    ("import sys\nsys.exit()", 2, "SystemExit"),
    (f"@exercise\n{F}", 1, "@exercise(examples="),
    (f"@exercise(example=[(1,)])\n{F}", 1, "@exercise(examples="),
    (f"@exercise(examples=[])\n{F}", 1, "no examples"),
    (f"@exercise(examples=[([1, 2])])\n{F}", 1, "needs a comma"),
    (f"@exercise(examples=[(1, 2)])\n{F}", 1, "one value for each parameter"),
    (f"@exercise(examples=[(print,)])\n{F}", 1, "holds a value of type builtin"),
    (f"{ONE}def f(n):\n    return 1 / (n - 2)", 3, "division by zero, in f(2)"),
    (f"{ONE}def f(n):\n    while True: pass", 3, "still running"),
    (f"{ONE}def f(n): return [object()]", 1, "f(1) returned a value of type object"),
    (f"{ONE}def f(n): return np.zeros(10**6)", 1, "far too many values"),
    (f"{ONE}def f(n): print(n)", 1, "returns None on every case"),
    (f"{ONE}def conv1d(n): return n", 1, "conv1d is taken"),
    (f"{ONE}def check(n): return n", 1, "check is taken"),
    (f"{ONE}{F}{ONE}{F}", 3, "f is taken, by"),
    ("exercise(examples=[(1,)])(lambda n: n)", 1, "Write it with def"),
    (options("draw=lambda rng: rng.randint(1, 9)"), 1, "needs a comma"),
    (options("\n    draw=lambda rng: rng.integers(9)"), 2, "not NumPy"),
    (options("draw=(3,)"), 1, "draw must be a function"),
    (options("tolerance=-1"), 1, "tolerance must be"),
    (options("tolerance='0.1'"), 1, "tolerance must be"),
    (options("may_call='pad'"), 1, "may_call must list"),
    (options("may_call=['padd']"), 1, "may_call must list"),
    (options("picture=lambda *a: 3"), 1, "must return SVG"),
    (options("groups=[Group('a', 0, bool)]"), 1, "groups must be"),
    (options("groups=[Group('a', 1, bool)] * 2"), 1, "2 groups called 'a'"),
    (
        options("groups=[Group('a', 1, bool),\nGroup('b', 1, lambda n: n > 5)]"),
        2,
        "'b' has no case",
    ),
    (options("groups=[Group('a', 1, lambda n: n == 1)]"), 1, "f(2) is in no group"),
    (f"{ONE}{F}@f.mistake\ndef slip(n): return 0", 3, "say what it does wrong"),
    (mistake("return n + 1e-12"), 3, "slip gives the same as f"),
    (mistake("return n if n == 1 else m"), 5, "NameError"),
    (mistake("return n[0]"), 5, "TypeError"),
    (mistake("return print"), 3, "slip returned a value of type"),
    (options("may_call=[3]"), 1, "may_call must list"),
    (options("judge=object()"), 1, "Remove judge=, or move the exercise to a course package"),
    (options("diagnosers=[print]"), 1, "Remove diagnosers="),
    (f"from padgrade.authoring import Order\n{options('order=Order()')}", 2, "Remove order="),
    (options("small_cases=True"), 1, "Remove small_cases="),
]


def assert_problem(problem, course, line, words):
    line += HEAD.count("\n")
    assert problem.startswith(f"{course / 'exercises/mine.py'}, line {line}: ") and words in problem


@pytest.mark.parametrize(("text", "line", "words"), BROKEN, ids=[row[2] for row in BROKEN])
def test_the_file_the_line_and_the_cure(tmp_path, monkeypatch, text, line, words):
    monkeypatch.setattr(loading, "SECONDS", 0.3 if "while" in text else 60)
    (tmp_path / "exercises").mkdir()
    declare(tmp_path, text)
    own = compiled_here(tmp_path / "exercises", ("seed", BUILT_IN))
    [problem] = own.problems
    assert_problem(problem, tmp_path, line, words)
    assert not own.keys


def test_what_differs_from_run_to_run(tmp_path):
    by_chance = {
        "the results of a differ from run to run": f"{ONE}def a(n): return np.random.rand()\n",
        "sort a set": f"{ONE}def b(n): return list(set('abcdefghij'))\n",
        "use only the rng": options("draw=lambda rng: (np.random.rand(),)"),
    }
    (tmp_path / "exercises").mkdir()
    declare(tmp_path, "".join(by_chance.values()))
    own = loading.own_exercises(tmp_path, "seed", BUILT_IN)
    for problem, line, words in zip(own.problems, (1, 3, 5), by_chance, strict=True):
        assert_problem(problem, tmp_path, line, words)
    assert not own.keys


def test_files_as_people_write_and_save_them(tmp_path):
    (folder := tmp_path / "exercises").mkdir()
    declare(
        tmp_path, f"print('hello')\nfrom shared import g\n{ONE}def f(n): return g(n)", "week 1.py"
    )
    declare(tmp_path, f"{ONE}def g(n): return open('word.txt').read() * n", "shared.py")
    (folder / "word.txt").write_text("ab")
    (folder / "random.py").write_bytes(f"{HEAD}{ONE}def 一(n): return n".encode("utf-8-sig"))
    (folder / "._week 1.py").write_bytes(b"\0\5\x16")
    own = loading.own_exercises(tmp_path, "seed", BUILT_IN)
    assert (sorted(own.keys), own.problems) == (["f", "g", "一"], [])
    (folder / "wide.py").write_bytes(HEAD.encode("utf-16"))
    [problem] = compiled_here(folder, ("seed", BUILT_IN)).problems
    assert "wide.py, line 1" in problem and "Save the file as UTF-8" in problem


@pytest.mark.slow
def test_the_earlier_release_stays_and_other_work_is_still_graded(course):
    declare(course, CIRCULAR)
    set_assignment(course, "conv1d_circular")
    released = (course / "release" / OWN / f"{OWN}.ipynb").read_bytes()
    declare(course, "1 / 0", "draft.py")
    said = padgrade("release", OWN, "--course", course, fails=True)
    assert "draft.py, line 3" in said and "Traceback" not in said
    assert (course / "release" / OWN / f"{OWN}.ipynb").read_bytes() == released
    assert "draft.py, line 3" in padgrade("doctor", "--course", course, fails=True)
    hand_in(course, "s1", solved())
    assert grade(course, lesson=LESSON)["s1"]["score"] == 8
    padgrade("grade", OWN, "--course", course)

    declare(course, CIRCULAR.replace("% len(x)", "% 0"))
    assert "mine.py, line 10" in padgrade("grade", OWN, "--course", course, fails=True)
    declare(course, "import os; os._exit(3)")
    assert "crashed Python" in padgrade("release", OWN, "--course", course, fails=True)
