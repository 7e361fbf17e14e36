"""A course package that is not about padding, found through its own entry point.

It is the one in docs/exercises.md, with a typed answer that varies by student added.
"""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from homework import answer, answered, asserting, handed_out, notebook
from padgrade.authoring import CoursePackage, packages
from padgrade.errors import CourseError
from support import ROOT

pytestmark = pytest.mark.slow

VARYING = """
from padgrade.authoring import CoursePackage, exercise
from padgrade.execution.variants import Variant
from padgrade.judge.judging import Judge
from padgrade.judge.verdict import Verdict

class Spelling(Judge):
    is_typed = True
    def judge_text(self, key, text):
        return Verdict(key.name, "read", share=float(text == key.expected[0]), groups={"a": True})

def exercises_for(id):
    def backwards():
        return id[::-1]
    return {"backwards": exercise(examples=[()], judge=Spelling())(backwards)}

class Scheme:
    names = ["backwards"]
    def choose(self, master, rebuilt, handed_in):
        return Variant("words", {"student_id": rebuilt[0].source.split("'")[1]}), []
    def exercises(self, variant):
        return exercises_for(variant.student_id)
    def examine(self, variant, wrong):
        return Variant("words", variant.data | {"wrong": [each.text for each in wrong]})

class Words(CoursePackage):
    variants = "words:SCHEME"
    def exercises(self):
        return exercises_for("sample")

COURSE, SCHEME = Words(), Scheme()
"""
TRY_IT = """
import io, json, pathlib, sys, zipfile
import nbformat
from padgrade import check
from padgrade.authoring import packages
from padgrade.authoring.keys import Registry
from padgrade.course.assignments import with_exercises
from padgrade.execution.result import version
from padgrade.execution.task import Task, grade_files
from padgrade.formats.cells import Cell
from padgrade.publish.handout import student_wheel

released, works = json.load(sys.stdin)
known = Registry(packages.exercises())
master = with_exercises(list(map(Cell.read, nbformat.from_dict(released).cells)), known)
found = {}
for student, work in works.items():
    work = json.dumps(work).encode()
    result = grade_files({"hw.ipynb": work}, Task({"hw": master}, known, {}, "s", 60), ["hw"])["hw"]
    found[student] = {
        "shares": [verdict.share for verdict in result.verdicts.values()],
        "said": result.verdicts["factor"].text(),
        "notes": [note.code for note in result.notes],
        "variant": result.variant.data,
    }
try:
    check("factor", lambda n: n)
except AssertionError as error:
    found["check"] = str(error)
found["wheel"] = zipfile.ZipFile(io.BytesIO(student_wheel()[1])).namelist()
import primes.hooks
found["versions"] = [version()]
pathlib.Path(primes.hooks.__file__).write_text("")
found["versions"].append(version.__wrapped__())
print(json.dumps(found))
"""


def notebooks():
    """The released notebook, and each student's."""
    source = notebook(
        answer("me = ''", "me"),
        answer("def factor(n): pass", "factor_answer"),
        asserting('check("factor")', "factor"),
        answer("backwards = ''", "backwards_answer"),
        asserting('check("backwards")', "backwards"),
    )
    works = {}
    for student, body in {
        "ann": "return max(d for d in range(2, n) if n % d == 0)",
        "bo": "return n",
        "cy": "import primes.exercises; return primes.exercises.factor(n)",
    }.items():
        works[student] = answered(
            handed_out(source),
            me=f"me = {student!r}",
            factor_answer=f"def factor(n): {body}",
            backwards_answer="backwards = 'nna'",
        )
    return handed_out(source), works


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """What a Python finds that has the two packages installed."""
    site, guide = tmp_path_factory.mktemp("site"), (ROOT / "docs/exercises.md").read_text("utf-8")
    files = dict(re.findall(r"(?s)```python\n# (primes/\w+\.py)[^\n]*\n(.*?)```", guide)) | {
        "words.py": VARYING,
        "primes-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: primes\nVersion: 1\n",
        "primes-1.dist-info/entry_points.txt": "[padgrade.courses]\n"
        "primes = primes:COURSE\nwords = words:COURSE\n",
    }
    for name, text in files.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text, encoding="utf-8")
    env, given = os.environ | {"PYTHONPATH": str(site)}, json.dumps(notebooks())
    command = [sys.executable, "-c", TRY_IT]
    done = subprocess.run(command, input=given, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_its_judge_accepts_a_result_that_is_not_the_references(found):
    assert (found["ann"]["shares"], found["ann"]["notes"]) == ([1, 1], [])


def test_its_order_and_its_diagnoser_act_in_grading_and_in_check(found):
    for said in (found["bo"]["said"], found["check"]):
        assert "factor(n=15) returned 15" in said and "You return `n` itself." in said


def test_its_own_code_is_no_answer(found):
    assert found["cy"]["shares"][0] == 0 and "not your own answer" in found["cy"]["said"]
    assert found["cy"]["notes"] == ["calls-library"]


def test_a_typed_answer_is_judged_by_the_students_own_variant(found):
    assert found["ann"]["variant"] == {"student_id": "ann", "wrong": []}
    assert found["bo"]["variant"] == {"student_id": "bo", "wrong": ["nna"]}


def test_students_get_it_and_an_edit_makes_results_stale(found):
    assert {"primes/hooks.py", "words.py"} <= set(found["wheel"])
    assert len(set(found["versions"])) == 2


@pytest.mark.parametrize(
    ("value", "words"),
    [("no_such_module:COURSE", "cannot be imported"), ("json:loads", "not an instance")],
)
def test_a_broken_package_is_named(monkeypatch, value, words):
    point = importlib.metadata.EntryPoint("broken", value, packages.GROUP)
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda group: [point])
    with pytest.raises(CourseError, match=f"{value}.* {words}.*Fix or uninstall"):
        packages.installed.__wrapped__()


def test_two_packages_cannot_share_an_exercises_name(monkeypatch):
    both = {
        "a": CoursePackage(),
        **dict.fromkeys("bc", SimpleNamespace(exercises=lambda: {"f": 0})),
    }
    monkeypatch.setattr(packages, "installed", lambda: both)
    with pytest.raises(CourseError, match="both have an exercise called f"):
        packages.exercises.__wrapped__()


def test_finding_the_exercises_and_reading_results_loads_no_judge():
    code = (
        "import sys, padgrade.execution.result, padcourse.variants\n"
        "from padgrade.authoring import packages\n"
        "packages.exercises(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert not re.search("judging|judges|diagnosis|widgets|IPython|nbgrader|sandbox", loaded)
