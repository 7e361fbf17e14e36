"""Formgrader and `nbgrader export` show the one mark, by the one due date."""

import csv
import shutil
import tomllib
from datetime import UTC, datetime, timedelta

import pytest
from nbgrader.apps import ExportApp
from nbgrader.plugins import ExportPlugin
from packaging.requirements import Requirement

from buttons import Student, exchange_of, formgrader, make_old, press
from padgrade.cli import nbgrader_commands
from support import (
    LESSON,
    NAME,
    ROOT,
    cell,
    editing,
    export,
    grade,
    gradebook,
    hand_in,
    mark_by_hand,
    own_test,
    padgrade,
    settle,
    solved,
)

pytestmark = pytest.mark.slow

RULE = 'timezone = "Asia/Taipei"\n[late]\npercent_per_day = 10\n'
DUE = f"{RULE}[assignments.{LESSON}]\ndue = 2020-03-05 20:00:00\n"
DUE_IN_UTC = datetime(2020, 3, 5, 12)
TIMES = {"early": "2020-03-05 11:00:00 UTC", "late": "2020-03-07 11:00:00 UTC"}


def work(words="The total is odd."):
    notebook = solved()
    cell(notebook, "why_ports_differ").source = words
    return notebook


@pytest.fixture(scope="module")
def graded(course_with):
    """Two students with 8 automatic points, one of them two days late."""
    course = course_with(LESSON)
    for student, time in TIMES.items():
        hand_in(course, student, work()).with_name("timestamp.txt").write_text(time)
    grade(course)
    return course


@pytest.fixture
def course(graded, tmp_path):
    make_old(course := shutil.copytree(graded, tmp_path / "a course"))
    return course


def set_due(course, due):
    with gradebook(course) as book:
        book.update_or_create_assignment(LESSON, duedate=due)


def extend(course, days):
    with gradebook(course) as book:
        book.grant_extension(LESSON, "late", days=days)


def configure(course, line):
    with (course / "nbgrader_config.py").open("a") as config:
        config.write(f"{line}\n")


def nbgrader_export(course, **options):
    api = formgrader(course, ExportPlugin={"to": str(course / "grades.csv")})
    app = ExportApp(config=api.config, coursedir=api.coursedir, **options)
    app.start()
    with (course / "grades.csv").open() as file:
        return {row["student_id"]: row for row in csv.DictReader(file)}


def everywhere(course, student="late"):
    """The set of marks that a student is shown with."""
    api = formgrader(course)
    lists = [api.get_submissions(LESSON), api.get_notebook_submissions(LESSON, LESSON)]
    rows = [row for each in lists for row in each if row["student"] == student]
    rows += api.get_student_submissions(student)
    rows += api.get_student_notebook_submissions(student, LESSON)
    rows += [api.get_student(student), export(course)[student], nbgrader_export(course)[student]]
    assert len(rows) == 7
    return {float(row["score"]) for row in rows}


def test_lateness_shows_everywhere_and_follows_a_mark(course):
    settle(course, DUE)
    assert everywhere(course) == {6.4}
    shown = formgrader(course).get_assignment(LESSON)
    assert (shown["duedate"], shown["average_score"]) == ("2020-03-05T12:00:00", 7.2)
    mark_by_hand(course, "late", 2)
    assert everywhere(course) == {8}


def test_a_students_total_is_out_of_what_has_been_graded(course):
    def total():
        row = formgrader(course).get_student("early")
        return row["score"], row["max_score"]

    settle(course, f"[assignments.{LESSON}]\npoints = 100")
    assert total() == (export(course)["early"]["score"], 100)
    hand_in(course, "early", work("Other words."))
    assert total() == (0, 0) and export(course)["early"]["score"] is None


def test_nbgraders_due_date_and_extension_count(course):
    settle(course, RULE)
    set_due(course, DUE_IN_UTC)
    assert everywhere(course) == {6.4}
    extend(course, 1)
    assert export(course)["late"]["score"] == 7.2
    settle(course, f"{DUE}extensions = {{ late = 1 }}")  # which agrees
    assert export(course)["late"]["score"] == 7.2


def test_two_dates_that_differ_stop_the_marks(course):
    def refusal():
        return padgrade("export", LESSON, "--course", course, "--format", "csv", fails=True)

    settle(course, f"{DUE}extensions = {{ late = 1 }}")
    set_due(course, DUE_IN_UTC + timedelta(days=3))
    assert "2020-03-05 20:00" in refusal() and "2020-03-08 20:00" in refusal()
    api = formgrader(course)
    assert "course.toml" in api.get_assignment(LESSON)["display_duedate"]
    assert not any(row["autograded"] for row in api.get_submissions(LESSON))
    set_due(course, None)
    extend(course, 2)
    assert "extension of late" in refusal()


def test_a_late_plug_in_keeps_its_marks_and_follows_the_due_date(course):
    (course / "halving.py").write_text(
        "from nbgrader.plugins import BasePlugin\n"
        "class Half(BasePlugin):\n"
        "    def late_submission_penalty(self, student_id, score, total_seconds_late):\n"
        "        return score / 2\n"
    )
    configure(course, "c.AssignLatePenalties.plugin_class = 'halving.Half'")
    set_due(course, DUE_IN_UTC)
    mark_by_hand(course, "late", 2)
    assert everywhere(course) == {5}
    with gradebook(course) as book:  # as autograding once left it, before the answer was marked
        book.find_submission_notebook(LESSON, LESSON, "late").late_submission_penalty = 4
        book.db.commit()
    assert [row["score"] for row in export(course).values()] == [8, 6]
    extend(course, 2)
    assert export(course)["late"]["score"] == 10


def test_flags_show_and_marks_for_other_tests_do_not(course):
    mark_by_hand(course, "late", 7)  # of 2
    rows = formgrader(course).get_notebook_submissions(LESSON, LESSON)
    assert {row["student"]: row["flagged"] for row in rows} == {"early": False, "late": True}
    with editing(course) as source:
        source.cells.append(own_test("assert split_padding(2) == (1, 1)"))
    padgrade("release", LESSON, "--course", course)
    api = formgrader(course)
    assert {(r["autograded"], r["score"]) for r in api.get_submissions(LESSON)} == {(False, None)}
    assert api.get_notebook_submissions(LESSON, LESSON) == []
    row = nbgrader_export(course)["early"]
    assert (row["score"], row["pending"]) == ("", "not-graded")


def test_another_exporter_gets_the_penalty_and_no_pending_mark(course):
    class Poster(ExportPlugin):
        def export(self, gradebook):
            late = gradebook.find_submission(LESSON, "late")
            score = late.score - late.late_submission_penalty
            (course / "grades.csv").write_text(f"student_id,score\nlate,{score}")

    settle(course, DUE)
    mark_by_hand(course, "late", 2)
    with pytest.raises(SystemExit):
        nbgrader_export(course, plugin_class=Poster)
    mark_by_hand(course, "early", 2)
    assert nbgrader_export(course, plugin_class=Poster)["late"]["score"] == "8.0"
    with gradebook(course) as book:
        assert book.find_assignment(LESSON).duedate is None


def test_a_mark_for_an_earlier_answer_is_not_released(course):
    press(course, "release_assignment", LESSON)
    students = [Student(course, name).submit({NAME: work()}) for name in ("again", "once")]
    press(course, "collect", LESSON)
    grade(course)
    for name in ("again", "once"):
        mark_by_hand(course, name, 1.5, "Good.")
    students[0].submit({NAME: work("No idea.")})
    press(course, "collect", LESSON)
    grade(course)
    assert "open flag: 1 (again)" in press(course, "release_feedback", LESSON)
    assert students[0].fetch_feedback() == {}
    assert "9.5 of 10" in students[1].fetch_feedback()[f"{LESSON}.html"]


def test_a_student_cannot_date_their_own_work(course):
    due = datetime.now(UTC) - timedelta(hours=3)
    settle(course, f"{RULE}[assignments.{LESSON}]\ndue = {due.isoformat()}")
    press(course, "release_assignment", LESSON)
    for name in ("honest", "edits", "renames"):
        Student(course, name).submit({NAME: work()})
    inbound = {p.name.split("+")[0]: p for p in exchange_of(course).glob("*/inbound/*")}
    for name in ("edits", "renames"):
        (inbound[name] / "timestamp.txt").write_text(TIMES["early"])
    inbound["renames"].rename(inbound["renames"].with_name(f"renames+{LESSON}+{TIMES['early']}+x"))
    assert press(course, "collect", LESSON).count("no time of handing in") == 1
    rows = grade(course)
    assert rows["honest"]["score"] == rows["edits"]["score"] == 7.2
    assert set(rows["renames"]["pending"]) > set(rows["honest"]["pending"])


def test_collecting_before_the_due_date_goes_by_course_toml(course, monkeypatch):
    monkeypatch.setattr(nbgrader_commands, "SUBMITTING", timedelta(days=36500))
    settle(course, f"{DUE}extensions = {{ extended = 3 }}")
    configure(course, "c.ExchangeCollect.before_duedate = True")
    press(course, "release_assignment", LESSON)
    [inbound] = exchange_of(course).glob("*/inbound")
    for name in ("plain", "extended"):
        for time in TIMES.values():
            (inbound / f"{name}+{LESSON}+{time}+x").mkdir()
    press(course, "collect", LESSON)
    for name, time in zip(("plain", "extended"), TIMES.values(), strict=True):
        assert (course / "submitted" / name / LESSON / "timestamp.txt").read_text() == time


def test_an_nbgrader_with_a_path_traversal_is_not_accepted():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    [needed] = (r for r in map(Requirement, project["dependencies"]) if r.name == "nbgrader")
    assert "0.9.5" not in needed.specifier and "0.9.6" in needed.specifier
