"""The zip's own scripts, in a folder laid out as Gradescope's specification says."""

import copy
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata

import pytest

from own import CIRCULAR, RIGHT, ZEROS, declare
from padgrade.execution.task import grade_files
from padgrade.publish.gradescope import building, running
from support import (
    EXTRA_FIRST,
    LESSON,
    NAME,
    cell,
    editing,
    graded,
    own_test,
    padgrade,
    saved,
    settle,
    solved,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def course(small_course):
    return small_course


def test_set_up_and_run(course, tmp_path):
    settle(course, "[late]\npercent_per_day = 10")
    with editing(course) as source:
        source.cells.append(
            own_test("### BEGIN HIDDEN TESTS\nassert open('hush').read()\n### END HIDDEN TESTS")
        )
        source.cells[-1].metadata.tags = ["lenient"]
        source.cells.append(own_test("check('conv1d_circular')", "circular", 1))
    declare(course, CIRCULAR)
    (course / "source" / LESSON / "hush").write_text("data")
    padgrade("release", LESSON, "--course", course)
    assert "worth 12 points" in padgrade("gradescope", LESSON, "--course", course)

    root = tmp_path / "autograder"
    shutil.unpack_archive(course / "gradescope" / f"{LESSON}.zip", root / "source")
    [wheel] = root.glob("source/*.whl")
    assert not re.search("notebooks/|solutions", str(zipfile.ZipFile(wheel).namelist()))
    assert not re.search("SOLUTION|MARKER", (root / "source/assignment.json").read_text())
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    setup = subprocess.run(["bash", root / "source/setup.sh"], env=variables, capture_output=True)
    if b"No matching distribution" in setup.stderr and not os.getenv("CI"):
        pytest.skip("setup.sh needs a package index")
    assert setup.returncode == 0, setup.stderr
    shutil.copy(root / "source/run_autograder", root)
    (root / "submission").mkdir()

    def run(work, day):
        (root / "submission" / NAME).write_bytes(saved(work))
        facts = {"created_at": f"2027-03-{day}T12:00:00.000-08:00", "users": [{"assignment": None}]}
        facts["assignment"] = {"due_date": "2027-03-05T23:59:00.000-08:00"}
        (root / "submission_metadata.json").write_text(json.dumps(facts))
        subprocess.run(["bash", "run_autograder"], cwd=root, env=variables, check=True)
        return json.loads((root / "results/results.json").read_text())

    right = f"{cell(solved(), 'pad_same_answer').source}\n{{}}".format
    results = run(solved(split_padding=EXTRA_FIRST, pad_same=right(ZEROS)), "05")
    assert results["score"] == 10
    assert [(t["score"], t["max_score"], t["visibility"]) for t in results["tests"]] == [
        (1, 2, "visible"), (3, 3, "visible"), (3, 3, "visible"), (3, 3, "after_published"),
        (0, 1, "visible"),
    ]  # fmt: skip
    assert "split-extra-first" in results["tests"][0]["output"] and "hush" not in str(results)
    assert "zero_padded" in results["tests"][-1]["output"]
    assert run(solved(pad_same=right(RIGHT)), "07")["score"] == 9.6
    results = run(b"%PDF", "05")
    assert "PDF" in results["output"] and is_pending(results)

    stored = json.loads((root / "source/assignment.json").read_text())
    (root / "source/assignment.json").write_text(json.dumps(stored | {"seconds": 1}))
    results = run(solved(split_padding="while True: pass"), "05")
    assert "stopped early" in results["output"] and is_pending(results)


def test_the_program_needs_only_the_packages_that_are_installed_there():
    required = (each for each in metadata.requires("padlib") if "extra ==" not in each)
    absent = {re.split(r"[^\w-]", each)[0] for each in required} - set(building.NEEDED)
    program = f"import sys; sys.modules |= dict.fromkeys({absent}); import {running.__name__}"
    subprocess.run([sys.executable, "-c", program], check=True)


def is_pending(results):
    """No number at all, since Gradescope adds up the tests' scores when there is no total."""
    parts = [results, *results["tests"]]
    return parts[1]["name"] == "Not graded" and not any("score" in part for part in parts)


class Gradescope:
    """The autograder of one assignment, unpacked, and run in this process."""

    def __init__(self, course, lesson=LESSON):
        self.said, self.lesson = padgrade("gradescope", lesson, "--course", course), lesson
        self.root = course.parent / "autograder"
        shutil.unpack_archive(course / "gradescope" / f"{lesson}.zip", self.root / "source")
        (self.root / "submission").mkdir(exist_ok=True)
        self.metadata = self.root / "submission_metadata.json"

    def run(self, work, day=1, users=({"sid": "s9"},), due=5):
        facts = {"created_at": f"2027-03-{day:02}T12:00:00Z" if day else "?", "users": users}
        self.metadata.write_text(json.dumps(facts | terms(due)))
        (self.root / "submission" / f"{self.lesson}.ipynb").write_bytes(saved(work))
        running.run(self.root)
        return self.results()

    def results(self):
        return json.loads((self.root / "results/results.json").read_text())


def terms(day):
    return {"assignment": {"due_date": day and f"2027-03-{day:02}T23:59:00.000000+00:00"}}


POLICY = f"""timezone = "UTC"
roster = "roster.csv"
[late]
percent_per_day = 10
[assignments.{LESSON}]
due = 2027-03-05 23:59:00
extensions = {{ s1 = 2027-03-08 23:59:00, s2 = 2027-03-02 23:59:00 }}
"""


def test_lateness_goes_by_the_latest_date_that_is_theirs(course, monkeypatch):
    settle(course, POLICY)
    (course / "roster.csv").write_text(
        "id,name,email\ns1,A B,ab@x.test\ns2,C D,\ns3,E F,ef@x.test\n"
    )
    gradescope, result = Gradescope(course), graded(solved())
    monkeypatch.setattr(running, "grade_files", lambda *_: {LESSON: copy.deepcopy(result)})
    for day, users, due, score in [
        (5, [{"sid": "s3"}], 5, 8),
        (7, [{"sid": "s3"}], 5, 6.4),
        (7, [{"sid": "s3"}], None, 6.4),  # course.toml's due date
        (7, [{"sid": "s3"} | terms(6)], 5, 7.2),  # an extension that was given in Gradescope
        (7, [{"sid": "s3"} | terms(2)], 5, 6.4),
        (7, [{"sid": "S1"}], 5, 8),
        (7, [{"sid": None, "email": "AB@x.test"}], 5, 8),
        (7, [{"email": "other@x.test", "name": "A B"}], 5, 8),
        (7, [{"sid": "s3"}, {"sid": "s1"}], 5, 8),
        (9, [{"sid": "s1"}], 5, 7.2),
        (11, [{"sid": "s1"}], 12, 8),  # the class's date has moved past the extension
        (5, [{"sid": "s2"}], 5, 8),
        (5, [{"email": "who@x.test"}], 5, 8),
        (7, [{"email": "who@x.test"}], 5, None),  # the extension may be theirs
        (None, [{"sid": "s3"}], 5, None),
    ]:
        results = gradescope.run(b"", day, users, due)
        assert results.get("score") == score, (day, users, due)
        assert is_pending(results) == (score is None)


def test_what_could_not_be_graded_has_no_score(course, monkeypatch):
    settle(course, "[late]\npercent_per_day = 10")
    gradescope, so_far = Gradescope(course), []
    assert "at least 13 minutes and 3 GB" in gradescope.said

    def meddling(*arguments):
        """As a student's code can, where there is no Landlock."""
        so_far.append(gradescope.results())
        gradescope.metadata.write_text("[]")
        return grade_files(*arguments)

    monkeypatch.setattr(running, "grade_files", meddling)
    assert gradescope.run(solved(), day=6)["score"] == 7.2
    for results, cause in [(gradescope.run(b"%PDF"), "PDF"), (so_far[0], "stopped early")]:
        assert is_pending(results) and cause in results["output"]
    assert is_pending(gradescope.run(solved(pad_same="def pad_same(*_, **__): import absent")))


def test_the_time_is_within_gradescopes_most(course):
    settle(course, f"[assignments.{LESSON}]\ntimeout = 60")
    gradescope = Gradescope(course)
    assert "40 minutes" in gradescope.said
    assert json.loads((gradescope.root / "source/assignment.json").read_text())["seconds"] < 2400


def test_nbgraders_late_plugin_is_refused(course):
    with (course / "nbgrader_config.py").open("a") as config:
        config.write("\nc.LateSubmissionPlugin.penalty_method = 'zero'")
    assert "[late]" in padgrade("gradescope", LESSON, "--course", course, fails=True)


def test_a_check_with_hidden_tests_is_not_shown_at_once(course):
    with editing(course) as notebook:
        test = next(c for c in notebook.cells if c.metadata.get("nbgrader", {}).get("grade"))
        test.source += "\n# BEGIN HIDDEN TESTS\nassert split_padding(9)\n# END HIDDEN TESTS"
    padgrade("release", LESSON, "--course", course)
    shown = [test["visibility"] for test in Gradescope(course).run(solved())["tests"]]
    assert shown == ["after_published", "visible", "visible"]


def test_the_zip_replaces_only_an_earlier_one(course):
    for _again in range(2):
        padgrade("gradescope", LESSON, "--course", course)
    padgrade(
        "gradescope", LESSON, "--course", course, "--output", course / "secret_seed", fails=True
    )


def test_the_seed_is_not_shown_even_if_an_answer_finds_it(course):
    seed = (course / "secret_seed").read_text().strip()
    work = solved(split_padding=f"def split_padding(total): raise OSError({seed[::-1]!r}[::-1])")
    results = Gradescope(course).run(work)
    assert results["score"] == 6 and seed not in str(results)


def test_a_doubt_about_an_id_is_for_staff_alone_and_needs_a_sid(course_with, monkeypatch, capsys):
    lesson = "11_your_rule"
    course = course_with(lesson)
    padgrade("key", lesson, "--course", course, "--student", "s1", "--output", course / "key.ipynb")
    gradescope, work = Gradescope(course, lesson), (course / "key.ipynb").read_bytes()
    views, once = [], {}

    def grade_once(*arguments):
        once.update(once or grade_files(*arguments))
        return copy.deepcopy(once)

    monkeypatch.setattr(running, "grade_files", grade_once)
    for user, is_flagged in [
        ({"sid": "s1", "email": "a@x.test"}, False),
        ({"email": "a@x.test"}, False),
        ({"sid": "", "email": "a@x.test"}, False),
        ({"sid": "s2", "email": "a@x.test"}, True),
    ]:
        results = gradescope.run(work, users=[user])
        assert ("Review" in capsys.readouterr().out) == is_flagged
        views.append([results[key] for key in ("score", "tests", "output")])
    assert views[0][0] > 0 and all(view == views[0] for view in views)
    assert {test["visibility"] for test in views[0][1]} == {"visible"}
