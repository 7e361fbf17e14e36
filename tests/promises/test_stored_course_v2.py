"""A course that commit a31b023 stored keeps its marks, and its notebooks keep running.

tests/data/README.md describes the course. If a test here fails, fix the code and leave the course
as it is: instructors have ones like it. Use only the command here, and none of padgrade's modules.
"""

import csv
import json
import shutil
import zipfile

import nbformat
import pytest
from nbgrader.utils import determine_grade

from markers import facts_of, pages
from stored_courses import exported_then, fill_again, handed_in, marks, run_all, unpack
from support import LESSON, export, feedback, grade, padgrade

pytestmark = pytest.mark.slow

ASSIGNMENTS = ["02_same", "03_ceiling", LESSON, "07_pooling", "11_your_rule", "own"]
ROSTER = [str(number) for number in range(101, 111)]
SHEETS = [  # the file's name, its platform and its assignment
    ("blackboard", "blackboard", LESSON),
    ("canvas", "canvas", "07_pooling"),
    ("moodle", "moodle", "03_ceiling"),
    ("moodle_groups", "moodle", "02_same"),
]
DOWNLOADS = {
    "02_same": ["moodle_groups.zip"],
    "03_ceiling": ["moodle.zip"],
    LESSON: ["blackboard_1.zip", "blackboard_2.zip", "106.ipynb"],
    "07_pooling": ["canvas_anonymous.zip", "canvas_1.zip", "canvas_2.zip"],
}

every_assignment = pytest.mark.parametrize("name", ASSIGNMENTS)
every_sheet = pytest.mark.parametrize(("sheet", "platform", "name"), SHEETS)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The archive's files. No test runs a command on this copy."""
    return unpack("v2", tmp_path_factory.mktemp("stored"))


@pytest.fixture(scope="module", params=["as stored", "graded again"])
def opened(request, stored, tmp_path_factory):
    """The course, shared by the tests that only read it."""
    course = shutil.copytree(stored / "course", tmp_path_factory.mktemp("opened") / "course")
    if request.param == "graded again":
        for name in ASSIGNMENTS:
            padgrade("grade", name, "--course", course, "--force")
    return course


@pytest.fixture
def course(stored, tmp_path):
    """The course, which no command has opened yet."""
    return shutil.copytree(stored / "course", tmp_path / "course")


def assert_same(rows, stored, name):
    keys = "score", "max_score", "mistake", "comment"
    then = exported_then(stored, name)
    assert marks(rows, keys) == marks(then, keys)
    assert [rows[id]["status"] for id in ROSTER] == [then[id]["status"] for id in ROSTER]


@every_assignment
def test_no_mark_changes(stored, opened, name):
    assert_same(export(opened, name), stored, name)


@every_assignment
def test_no_late_penalty_changes(stored, opened, tmp_path, name):
    def penalties(path):
        rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines(keepends=True))
        return {row["student"]: row["late_penalty"] for row in rows if row["late_penalty"]}

    padgrade("export", name, "--course", opened, "--format", "csv", "--output", tmp_path / "a.csv")
    assert penalties(tmp_path / "a.csv") == penalties(stored / "exported" / f"{name}.csv")


def test_the_export_says_which_marks_are_final(opened):
    rows = export(opened)
    del rows["109"]  # handed nothing in
    pending = {id for id in ROSTER if id in rows and rows[id]["pending"]}
    final = {id for id in ROSTER if id in rows and rows[id]["final"] is True}
    assert pending == {"103", "104", "105", "106", "110"}  # not marked yet, or flagged
    assert final == {"101", "102", "107", "108"}


@every_assignment
def test_the_upgrade_raises_no_question(opened, name):
    assert "no open question" in padgrade("answer", name, "--course", opened)


def test_the_term_has_the_same_marks(stored, opened, tmp_path):
    def term(rows):
        return {
            (row["student"], name): [mark[key] for key in ("state", "score", "in_review")]
            + [row["total"], row["max_total"]]
            for row in rows
            for name, mark in row["assignments"].items()
        }

    padgrade("export", "--course", opened, "--format", "json", "--output", tmp_path / "term.json")
    now = json.loads((tmp_path / "term.json").read_bytes())
    assert term(now) == term(exported_then(stored, "term").values())


@every_sheet
def test_a_sheet_gets_the_same_marks(stored, opened, tmp_path, sheet, platform, name):
    fill_again(stored, opened, name, platform, sheet, tmp_path)


@every_sheet
def test_a_feedback_zip_has_the_same_files(stored, opened, tmp_path, sheet, platform, name):
    options = ["--format", platform.replace("blackboard", "zip"), "--output", tmp_path / "a.zip"]
    if platform == "moodle":
        options += ["--sheet", stored / "platforms" / f"{sheet}.csv"]
    padgrade("feedback", name, "--course", opened, *options, "--provisional")
    then = json.loads((stored / "exported/feedback_names.json").read_bytes())
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert sorted(archive.namelist()) == then[sheet]


def test_feedback_keeps_its_language_and_its_comments(opened):
    export(opened)
    assert '<html lang="zh-TW">' in feedback(opened, "104")
    assert "Good work, both of you." in feedback(opened, "108")


def test_the_markers_files_are_taken_in(stored, opened, tmp_path):
    course = shutil.copytree(opened, tmp_path / "course")
    padgrade("mark", LESSON, "--course", course, "--from", *(stored / "markers").iterdir())
    assert_same(export(course), stored, f"{LESSON}.marked")


def test_new_pages_keep_the_rubric_and_each_markers_share(stored, opened, tmp_path):
    course = shutil.copytree(opened, tmp_path / "course")
    padgrade("mark", LESSON, "--course", course, "--markers", 2)
    shares = {}
    for page in pages(course):
        facts = facts_of(page)
        added = facts["rubrics"]["why_ports_differ"]["7"]
        assert (added["mark"], added["comment"]) == (1.25, "Add an example with numbers.")
        shares[page.name] = sorted(id for answer in facts["answers"] for id in answer["versions"])
    assert shares == json.loads((stored / "exported/shares.json").read_bytes())


def test_new_pairs_on_the_roster_change_no_old_mark(stored, course):
    export(course, "own")  # the first command records the pairs, in every assignment
    groups = {"107": "pair1", "109": "pair1", "101": "pair2", "102": "pair2"}
    head, *lines = (course / "roster.csv").read_text().splitlines()
    lines = [f"{line.rpartition(',')[0]},{groups.get(line[:3], '')}" for line in lines]
    (course / "roster.csv").write_text("\n".join([head, *lines]))
    for name in ASSIGNMENTS:
        options = ["--force"] if name == "own" else []
        assert_same(grade(course, *options, lesson=name), stored, name)


@pytest.mark.parametrize("name", DOWNLOADS)
def test_the_same_downloads_again_change_nothing(stored, course, name):
    for download in DOWNLOADS[name]:
        rows = grade(course, "--from", stored / "platforms" / download, lesson=name)
        assert_same(rows, stored, name)
    assert handed_in(course) == handed_in(stored / "course")


@every_assignment
def test_a_blank_handout_runs(stored, tmp_path, name):
    path = stored / "course/release" / name / f"{name}.ipynb"
    notebook = nbformat.read(path, as_version=4)
    for each in notebook.cells:
        if name == "own" and "check(" in each.source:  # an instructor's test is not tagged
            each.metadata["tags"] = ["raises-exception"]
    assert {determine_grade(test)[0] for test in run_all(notebook, tmp_path)} == {0}


@pytest.mark.parametrize(
    ("name", "student"),
    list(zip(ASSIGNMENTS, ["Team A", "Student A", "101", "anon_aB3dE", "101", "101"], strict=True)),
)
def test_a_notebook_with_right_answers_runs_and_passes(stored, tmp_path, name, student):
    [path] = (stored / "course/submitted" / student / name).glob("*.ipynb")
    grades = [determine_grade(test) for test in run_all(nbformat.read(path, 4), tmp_path)]
    assert grades and all(score == most for score, most in grades)
