"""An instructor's own exercises, from the declaration to the marks."""

import functools
import json
import re
import shutil

import nbformat
import pytest

from buttons import press
from own import CIRCULAR, OWN, RIGHT, TABLE, ZEROS, answered, compiled_here, declare, set_assignment
from padgrade.authoring import loading, packages
from support import (
    LESSON,
    ROOT,
    cell,
    export,
    feedback,
    grade,
    hand_in,
    nbgrader,
    padgrade,
    run_in_kernel,
    scores,
    settle,
    solved,
)

pytestmark = pytest.mark.slow

NAME = "conv1d_circular"


@pytest.fixture
def course(small_course, request, monkeypatch):
    """Quick tests compile its exercises in this process. test_broken.py tries the separate one."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(loading, "_compiled", functools.cache(compiled_here))
    return small_course


@pytest.fixture
def circular(course):
    declare(course, CIRCULAR)
    set_assignment(course, NAME)
    for student, source in {"right": RIGHT, "zeros": ZEROS, "table": TABLE}.items():
        hand_in(course, student, answered(course, conv1d_circular=source), OWN)
    hand_in(course, "blank", answered(course), OWN)
    return course


def marks(rows):
    return {student: (row["status"], *scores(row)) for student, row in rows.items()}


def run(notebook, folder):
    run_in_kernel(notebook, folder, allow_errors=True)
    return [
        "".join(o.data["text/plain"] for o in c.outputs if "data" in o) for c in notebook.cells[2:]
    ]


def test_marks_feedback_and_the_report(circular, tmp_path):
    twin = shutil.copytree(circular, tmp_path / "twin")
    rows = grade(circular, lesson=OWN)
    assert marks(rows) == {
        "right": ("graded", 3), "zeros": ("graded", 0), "table": ("graded", 0),
        "blank": ("graded", 0),
    }  # fmt: skip
    assert rows["zeros"]["exercises"][NAME]["mistake"] == "zero_padded"
    page = feedback(circular, "zeros", OWN)
    assert "returned [3, 2]; expected [3, 3]" in page and "<svg" in page
    assert "You padded with &lt;zeros&gt;." in page and "MARKER" not in page
    report = (circular / "reports" / f"{OWN}.html").read_text(encoding="utf-8")
    assert "1. zero_padded" in report and f"exercise {NAME}" in report
    press(twin, "autograde", OWN, "*")
    assert export(twin, OWN) == rows


def test_the_notebook_holds_the_examples_and_nothing_more(circular, tmp_path):
    path = circular / "release" / OWN / f"{OWN}.ipynb"
    text = path.read_text(encoding="utf-8")
    assert "MARKER" not in text and not re.search(r"[\[,]7\d{3}[\],]", text)
    assert (circular / "secret_seed").read_text().strip() not in text
    nbgrader(circular, "generate_assignment", OWN, "--force")
    assert nbformat.read(path, 4).cells == nbformat.reads(text, 4).cells

    checked, progress = run(answered(circular, conv1d_circular=ZEROS), tmp_path)
    assert "Mistake: zero_padded" in checked and "(0 / 3): not right yet" in progress
    checked, progress = run(answered(circular, conv1d_circular=RIGHT), tmp_path)
    assert "right on all 2 cases\nGrading also tries" in checked and "3 of 3 points" in progress


def test_check_works_in_the_instructors_own_notebook(circular, monkeypatch, capsys):
    source = nbformat.read(circular / "source" / OWN / f"{OWN}.ipynb", as_version=4)
    cell(source, f"{NAME}_answer").source = RIGHT
    monkeypatch.chdir(circular / "source" / OWN)
    exec("\n".join(each.source for each in source.cells), {})
    assert "right on all 14 cases" in capsys.readouterr().out


def test_editing_a_declaration_regrades_what_it_touches(circular):
    def regraded(lesson=OWN):
        said = padgrade("grade", lesson, "--course", circular)
        return int(re.search(r"Run just now: (\d+)", said)[1])

    hand_in(circular, "right", solved())
    assert (regraded(), regraded(LESSON)) == (4, 1)
    declare(circular, f"# A comment.\n{CIRCULAR}\n@exercise(examples=[(1,)])\ndef new(n): return n")
    assert regraded() == 0

    zeros = "    return list(np.correlate(x + [0] * (len(w) - 1), w))\n"
    declare(circular, CIRCULAR.partition('    """')[0] + zeros)
    assert export(circular, OWN)["right"]["score"] is None
    assert (regraded(), regraded(LESSON)) == (4, 0)
    padgrade("release", OWN, "--course", circular)
    rows = grade(circular, lesson=OWN)
    assert (marks(rows)["right"], marks(rows)["zeros"]) == (("graded", 0), ("graded", 3))

    (circular / "exercises/mine.py").unlink()
    assert "no such exercise" in padgrade("release", OWN, "--course", circular, fails=True)
    row = grade(circular, lesson=OWN)["zeros"]
    assert (row["status"], row["score"], scores(row)) == ("review", None, [None])
    assert row["notes"] == [f"a test checks {NAME}, but there is no such exercise"]


KINDS = """
@exercise(examples=[("b a b",), ("",)], draw=lambda rng: (" ".join(rng.choices("abc", k=9)),))
def counts(text):
    return {word: text.split().count(word) for word in text.split()}

@exercise(examples=[([3, 1, 2],), ([1],)], draw=lambda rng: (rng.sample(range(99), 5),))
def pop_least(x):
    x.sort()
    return x.pop(0), x

@pop_least.mistake("You did not sort.")
def unsorted(x):
    return x.pop(0), x

@pop_least.mistake("You ran past the end.")
def overran(x):
    return min(x), [sorted(x)[1], *sorted(x)[2:]]

@exercise(
    examples=[(np.array([1.0, 2.0]),), (np.array([-1.0, -4.0]),)],
    draw=lambda rng: (np.array([rng.uniform(1, 9) for _ in range(4)]) * rng.choice([1, -1]),),
    groups=[Group("positive", 2, lambda x: x[0] > 0), Group("negative", 1, lambda x: x[0] < 0)],
    tolerance=0.01,
    picture=lambda case, yours, right: f"<svg><text>drawn {yours:.1f}</text></svg>",
    may_call=["pad"],
)
def sum(x):
    return x.sum() / 3

@exercise(examples=[("SAME", {1}), ("valid", set())], exhaustive=True)
def is_same(name, seen):
    return name == "SAME"
"""


def test_exercises_that_are_not_about_padding(course):
    declare(course, KINDS)
    settle(course, "[assignments.own]\npoints = { counts = 5 }")
    set_assignment(course, "counts", "pop_least", "sum", "is_same")
    work = {
        "right": [
            "from collections import Counter\ndef counts(t): return Counter(t.split())",
            "def pop_least(x): x.remove(least := min(x)); x.sort(); return [least, np.array(x)]",
            "import padlib\ndef sum(x): return round(padlib.pad(x, 1).sum() / 3, 2)",
            "def is_same(name, seen): seen.add(0); return np.str_(name).isupper()",
        ],
        "wrong": [
            "def counts(t): return dict.fromkeys(t.split(), '<b>')",
            "def pop_least(x): return x[0], x[1:]",
            "def sum(x): return abs(x.sum()) / 3",
            "def is_same(name, seen): return name",
        ],
        "other": [
            "import padlib\ndef counts(t): return padlib.same_padding(1, 1, 1)",
            "def pop_least(x): x.sort(); x[1]; return x[0], x[1:]",
            "def sum(x): return round(x.sum() / 3, 1)",
            "def is_same(name, seen): print(name == 'SAME')",
        ],
    }
    for student, sources in work.items():
        answers = dict(zip(["counts", "pop_least", "sum", "is_same"], sources, strict=True))
        hand_in(course, student, answered(course, **answers), OWN)
    rows = grade(course, lesson=OWN)
    assert marks(rows) == {
        "right": ("graded", 5, 3, 3, 3), "wrong": ("graded", 0, 0, 2, 0),
        "other": ("graded", 0, 0, 0, 0),
    }  # fmt: skip
    named = [rows[student]["exercises"]["pop_least"]["mistake"] for student in work]
    assert named == [None, "unsorted", "overran"]
    page = feedback(course, "wrong", OWN)
    assert "<text>drawn 1.7</text>" in page and "&lt;b&gt;" in page
    assert not re.search("window|hint|before, after", page + feedback(course, "other", OWN))
    assert '"points":5.0' in cell(answered(course), "counts").source


CHAIN = """
@exercise(examples=[(1,), (2,)], draw=lambda rng: (rng.randint(3, 999),))
def double(n): return 2 * n

@exercise(examples=[(1,), (2,)], draw=lambda rng: (rng.randint(3, 999),))
def doubles(n): return [double(i) for i in range(n, 0, -max(n // 5, 1))]

@exercise(examples=[(1,), (2,)], draw=lambda rng: (rng.randint(3, 999),))
def quadruple(n): return 4 * n
"""


def test_a_mistake_costs_marks_once_or_is_flagged(course):
    declare(course, CHAIN)
    set_assignment(course, "double", "doubles", "quadruple")
    answers = {
        "double": "def double(m): return m + 2",
        "doubles": "def doubles(n): return [double(m=i) for i in range(n, 0, -max(n // 5, 1))]",
    }
    for student, last in {"once": "n * 4", "unsure": "double(double(n))"}.items():
        notebook = answered(course, **answers, quadruple=f"def quadruple(n): return {last}")
        hand_in(course, student, notebook, OWN)
    rows = grade(course, lesson=OWN)
    assert marks(rows) == {"once": ("graded", 0, 3, 3), "unsure": ("review", 0, 3, 0)}
    assert rows["unsure"]["notes"] == [
        "quadruple may fail only because it calls their wrong answer to double"
    ]


def test_an_earlier_answer_that_is_right_but_rounded_costs_nothing_later(course):
    declare(course, CHAIN.replace("999),))\ndef double(", "999),), tolerance=0.5)\ndef double("))
    set_assignment(course, "double", "doubles")
    doubles = "def doubles(n): return [double(i) for i in range(n, 0, -max(n // 5, 1))]"
    hand_in(
        course,
        "s1",
        answered(course, double="double = lambda n: 2 * n + 0.1", doubles=doubles),
        OWN,
    )
    assert marks(grade(course, lesson=OWN)) == {"s1": ("graded", 3, 3)}


def test_a_release_names_what_would_mislead(course):
    text = (
        "@exercise(examples=[(np.float32([1]),)], draw=lambda rng: (np.float32([rng.random()]),))"
    )
    declare(course, f"{text}\ndef f(x): return x[0] > 0")
    assert "has the same result" in set_assignment(course, "f", fails=True)
    declare(course, f"{text}\ndef f(x): return x[0] / 3")
    set_assignment(course, "f")
    assert len(re.findall(r'"tolerances":\[\[[^]]*]]', cell(answered(course), "f").source)) == 1
    hand_in(course, "s2", answered(course, f="def f(x): return np.float16(x[0] / 3)"), OWN)
    hand_in(course, "s1", answered(course, f="def f(x, y): pass"), OWN)
    assert grade(course, lesson=OWN)["s2"]["score"] == 3
    assert "in order: x." in feedback(course, "s1", OWN)
    assert "np.array([1.], &#x27;float32&#x27;)" in feedback(course, "s1", OWN)

    source = nbformat.read(path := course / "source" / OWN / f"{OWN}.ipynb", as_version=4)
    cell(source, "f").metadata.clear()
    nbformat.write(source, path)
    assert "f earns no marks" in padgrade("release", OWN, "--course", course)
    assert grade(course, lesson=OWN)["s1"]["max_score"] == 0


def test_a_check_that_would_run_beside_the_student_is_refused(circular):
    path = circular / "source" / OWN / f"{OWN}.ipynb"
    source = nbformat.read(path, as_version=4)
    cell(source, NAME).source = f"for _ in range(2):\n    check('{NAME}')"
    nbformat.write(source, path)
    assert "a test cell of its own" in padgrade("release", OWN, "--course", circular, fails=True)


def test_the_example_that_init_leaves(course, new_course):
    shutil.copy(new_course / "exercises/example.py", course / "exercises")
    path = course / "exercises/example.py"
    path.write_text(re.sub(r"(?m)^# ", "", path.read_text().partition("\n\n")[2]))
    set_assignment(course, "pad_circular")
    assert "minus_zero" in json.dumps(answered(course))


def test_the_guides_example_is_short_and_sound(course):
    guide = (ROOT / "docs/exercises.md").read_text(encoding="utf-8")
    declaration = re.search(r"(?s)```python\n(.*?)```", guide)[1]
    (course / "exercises/mine.py").write_text(declaration)
    assert len(declaration.splitlines()) < 15
    set_assignment(course, NAME)


def test_a_later_lesson_does_not_replace_a_released_exercise_of_its_name(course, monkeypatch):
    name, lessons = "conv1d", packages.exercises()
    with monkeypatch.context() as earlier:
        earlier.setattr(
            packages, "exercises", lambda: {n: lessons[n] for n in lessons if n != name}
        )
        declare(course, CIRCULAR.replace(NAME, name))
        set_assignment(course, name)
    for student, source in {"right": RIGHT, "zeros": ZEROS}.items():
        hand_in(course, student, answered(course, conv1d=source.replace(NAME, name)), OWN)
    expected = {"right": ("graded", 3), "zeros": ("graded", 0)}
    assert marks(grade(course, lesson=OWN)) == expected

    assert "source/NAME/exercises.py" in padgrade("release", OWN, "--course", course, fails=True)
    (course / "exercises/mine.py").rename(spare := course / "mine.py")
    row = grade(course, lesson=OWN)["right"]
    assert (row["score"], row["notes"]) == (
        None,
        [f"a test checks {name}, but there is no such exercise"],
    )
    spare.rename(course / "source" / OWN / "exercises.py")
    padgrade("release", OWN, "--course", course)
    assert marks(grade(course, lesson=OWN)) == expected
