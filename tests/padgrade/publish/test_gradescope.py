"""The zip's own scripts, in a folder laid out as Gradescope's specification says."""

import json
import os
import re
import shutil
import subprocess
import zipfile

import pytest

from own import CIRCULAR, RIGHT, ZEROS, declare
from padgrade.publish.gradescope import running
from support import (
    EXTRA_FIRST,
    LESSON,
    NAME,
    cell,
    editing,
    own_test,
    padgrade,
    saved,
    settle,
    solved,
)


@pytest.fixture
def course(small_course):
    return small_course


@pytest.mark.slow
def test_set_up_and_run(course, tmp_path):
    settle(course, "[late]\npercent_per_day = 10")
    with editing(course) as source:
        source.cells.append(
            own_test("### BEGIN HIDDEN TESTS\nassert open('hush').read()\n### END HIDDEN TESTS")
        )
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
    assert "PDF" in results["output"] and results["tests"][0]["name"] == "Not graded"


def test_every_result_is_within_the_specification(course, tmp_path, monkeypatch):
    settle(course, "[late]\npercent_per_day = 10")
    assert "at least 13 minutes and 3 GB" in padgrade("gradescope", LESSON, "--course", course)
    root = tmp_path / "autograder"
    shutil.unpack_archive(course / "gradescope" / f"{LESSON}.zip", root / "source")
    (root / "submission").mkdir()
    metadata, grade_files = root / "submission_metadata.json", running.grade_files

    def written():
        return json.loads((root / "results/results.json").read_text())

    def run(work):
        (root / "submission" / NAME).write_bytes(saved(work))
        running.run(root)
        return written()

    def meddling(*arguments):
        """As a student's code can, where there is no Landlock."""
        so_far.append(written())
        metadata.write_text("[]")
        return grade_files(*arguments)

    so_far = []
    users = [{"assignment": {"due_date": due}} for due in (None, "2027-03-06T23:59:00Z")]
    facts = {"created_at": "2027-03-07T12:00:00Z", "users": users}
    metadata.write_text(json.dumps(facts | {"assignment": {"due_date": "2027-03-05T23:59:00Z"}}))
    monkeypatch.setattr(running, "grade_files", meddling)
    assert run(solved())["score"] == 7.2
    undated = run(solved())
    assert undated["score"] == 8 and "dates cannot be read" in undated["output"]

    for results, cause in [(run(b"%PDF"), "PDF"), (so_far[0], "stopped early")]:
        [test] = results["tests"]
        assert (results["score"], test["name"], test["visibility"]) == (0, "Not graded", "visible")
        assert cause in results["output"] and "not a mark of zero" in results["output"]
