"""Any package's exercise can list diagnosers, and the engine needs none of the lessons'."""

import re
import subprocess
import sys

from cells import run_cells
from padgrade.authoring import exercise
from padgrade.authoring.keys import packaged_key
from padgrade.diagnosis.diagnoser import Explanation, WrongAnswer
from padgrade.diagnosis.explain import explain
from padgrade.diagnosis.workbench.driven import workbench
from padgrade.judge.calling import call
from padgrade.judge.judging import judge
from padgrade.judge.verdict import Finding, FindingKind
from padgrade.student.checking import checked
from support import ROOT

EXAMPLES = [([1],), ([2, 3],), ([4, 5],)]
TOO_HIGH = "def total(values):\n    return sum(values) + 1"


def key_with(*diagnosers):
    def total(values):
        return sum(values)

    return packaged_key(exercise(examples=EXAMPLES, diagnosers=diagnosers)(total), "seed")


def saying(*explanations):
    return lambda _answer: explanations


def about(topic, index=None, picture=""):
    return Explanation([Finding(FindingKind.MEASURED, topic, "Some words.")], index, picture)


def topics(verdict):
    return [finding.topic for finding in verdict.findings]


def test_the_documented_diagnoser():
    page = (ROOT / "docs/diagnosis.md").read_text(encoding="utf-8")
    declared = run_cells(re.search(r"```python\n(.*?)```", page, re.S)[1])["total"]
    answer = run_cells("def total(values):\n    return sum(map(abs, values))")["total"]
    assert topics(checked(packaged_key(declared, "seed"), answer))[0] == "it ignores signs"


def test_the_first_diagnoser_to_speak_chooses_the_case_and_its_picture():
    key = key_with(saying(), saying(about("first", 2, "<svg/>")), saying(about("second")))
    verdict = checked(key, run_cells(TOO_HIGH)["total"])
    assert topics(verdict) == ["first", "something extra"]
    assert "[4, 5]" in verdict.evidence and verdict.picture == "<svg/>"


def test_if_none_speaks_the_results_are_compared():
    verdict = checked(key_with(saying()), run_cells(TOO_HIGH)["total"])
    assert topics(verdict) == ["too high by 1", "something extra"]


def test_another_case_is_used_only_if_no_edit_is_found():
    key = key_with(saying(about("first", 0), about("first", 1), about("second", 2)))
    assert "second" not in topics(checked(key, run_cells(TOO_HIGH)["total"]))
    verdict = checked(key, run_cells("def total(v):\n    return 'no'")["total"])
    assert topics(verdict) == ["first", "second"] and "[4, 5]" in verdict.findings[1].text


def test_a_diagnoser_that_raises_leaves_the_verdict():
    verdict = checked(key_with(lambda _answer: 1 / 0), run_cells(TOO_HIGH)["total"])
    assert verdict.share == 0 and verdict.evidence and not verdict.findings


def test_pythons_line_number_is_dropped_if_the_cell_counts_otherwise():
    source, key = "def total(values):\n    return values.nothing.at.all", key_with()
    function = run_cells(source)["total"]
    outcomes = [call(function, case, ()) for case in key.cases]

    def explained(cell):
        answer = WrongAnswer(key, outcomes, workbench(function, (), []), [cell])
        return explain(judge(key, outcomes), answer)

    same, lower = explained(source), explained(f"x = = 1\n{source}")
    assert same.findings[0].line == 2 and "values.nothing" in same.evidence
    assert lower.findings[0].line == 3 and lower.evidence == same.evidence.rpartition("\n")[0]


def test_declarations_load_no_diagnosis_and_the_workbench_loads_no_answers():
    script = """
import sys
from padgrade.authoring import packages
from padgrade.diagnosis.workbench.driven import workbench

workbench(len, (), []).run([None], [], 1)
assert not [name for name in sys.modules if name.startswith("padcourse.")]
packages.exercises()
assert not [name for name in sys.modules if ".diagnosis." in name and "workbench" not in name]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
