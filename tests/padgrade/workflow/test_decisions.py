"""Each decision that the screen offers, made by a script, and then undone."""

import csv
import io
import json
import os
import random
import re
import zipfile

import pytest
from click.testing import CliRunner

from markers import QUESTION, mark, page_of, send_back, writing
from padgrade.cli import main
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.marks import deciding
from padgrade.marks.ledger import class_marks
from padgrade.reports.marking.answers import written_questions
from padgrade.reports.marking.rubrics import load_rubrics
from support import (
    EXTRA_FIRST,
    LESSON,
    NAME,
    ROOT,
    blank,
    bring,
    export,
    feedback,
    grade,
    hand_in,
    mark_by_hand,
    padgrade,
    saved,
    settle,
    solved,
    zipped,
)

pytestmark = pytest.mark.slow

CHEAT = "def same_padding(n, k, s):\n    return padlib.same_padding(n, k, s)"
MOODLE = ROOT / "tests/data/moodle"
LATE = 'timezone = "UTC"\nmark_written = false\n[late]\npercent_per_day = 10\n'


@pytest.fixture
def course(small_course):
    hand_in(small_course, "ann", writing("Ann's words"))
    hand_in(small_course, "bo", writing("Bo's words", split_padding=EXTRA_FIRST))
    hand_in(small_course, "cy", b"%PDF-1.4")
    (small_course / "submitted/di").mkdir()
    grade(small_course)
    return small_course


def run(course, command, *arguments, fails=False):
    return padgrade(command, LESSON, *arguments, "--course", course, fails=fails)


def undo(course, back=1, fails=False):
    """Undo the action that is this far from the end of the history."""
    number = run(course, "history").splitlines()[-back].split()[0]
    return padgrade("undo", number, "--course", course, fails=fails)


def standing(course, student):
    row = export(course)[student]
    return row["score"], row["pending"]


def written(course, student):
    row = export(course)[student]["exercises"][QUESTION]
    return row["score"], row["comment"]


def give(course, student, score, *options):
    return run(course, "adjust", student, "--question", QUESTION, "--to", score, *options)


@pytest.mark.parametrize(
    "command",
    [
        ["adjust", "ann", "bo", "--by", "-1.5", "--reason", "Why"],
        ["adjust", "cy", "di", "--to", "3", "--reason", "Why"],
        ["adjust", "ann", "bo", "--question", QUESTION, "--to", "1", "--comment", "So"],
        ["adjust", "bo", "--question", "split_padding", "--to", "1.5", "--comment", "So"],
        ["excuse", "ann", "cy", "di"],
    ],
    ids=lambda command: " ".join(command),
)
def test_a_decision_is_undone_and_redone_whole_whatever_is_graded_between(course, command):
    before = export(course)
    run(course, *command)
    after = grade(course, "--force")
    assert after != before
    undo(course)
    assert export(course) == before == grade(course)
    undo(course)
    assert export(course) == after == grade(course)
    assert "undone or replaced" in undo(course, 2, fails=True)


def test_the_history_says_who_what_and_why(course, monkeypatch):
    monkeypatch.setenv("LOGNAME", "ta")
    give(course, "ann", 1)
    give(course, "ann", 2, "--reason", "On appeal")
    first, second = run(course, "history").splitlines()
    assert first.endswith(f"| ta | ann | Marked {QUESTION}: 1 | replaced")
    assert re.search(rf"\d{{4}}-.* \| ta \| ann \| Marked {QUESTION}: 2 \| On appeal$", second)


def test_undoing_brings_back_what_formgrader_had_and_overwrites_nothing_newer(course):
    mark_by_hand(course, "ann", 0.5, "From formgrader")
    run(course, "adjust", "ann", "bo", "--question", QUESTION, "--to", 2, "--comment", "Ours")
    mark_by_hand(course, "bo", 1, "Later")
    undo(course)
    assert (written(course, "ann"), written(course, "bo")) == (
        (0.5, "From formgrader"),
        (1, "Later"),
    )


def test_a_mark_that_comes_back_is_still_flagged_if_it_was_for_other_work(course):
    give(course, "ann", 2)
    hand_in(course, "ann", writing("Other words"))
    assert grade(course)["ann"]["pending"] == ["flagged"]
    for settling in (["resolve", "ann"], ["adjust", "ann", "--question", QUESTION, "--to", 1]):
        run(course, *settling)
        assert grade(course)["ann"]["final"]
        undo(course)
        assert standing(course, "ann") == (10, ["flagged"])
        assert grade(course)["ann"]["pending"] == ["flagged"]


def test_one_kind_of_flag_is_accepted_alone(course):
    give(course, "ann", 2)
    hand_in(course, "ann", writing("Other words", same_padding=CHEAT))
    grade(course)
    assert "pending: flagged" in run(course, "resolve", "ann", "--flag", "calls-library")
    assert "final" in run(course, "resolve", "ann", "--flag", "answer-changed")


def test_an_adjustment_comes_after_lateness_and_its_reason_stays_with_staff(course):
    settle(course, f"{LATE}[assignments.{LESSON}]\ndue = 2020-01-01\n")
    (course / f"submitted/ann/{LESSON}/timestamp.txt").write_text("2020-01-02 12:00:00 UTC")
    grade(course)
    run(course, "adjust", "ann", "--by", 0.5, "--reason", "A private matter")
    assert standing(course, "ann") == (7.7, [])
    assert "adjusted the total by +0.5" in feedback(course, "ann")
    assert "private" not in feedback(course, "ann")
    run(course, "adjust", "ann", "--by", -8, "--reason", "Why")
    assert standing(course, "ann") == (0, [])


def test_new_work_ends_a_given_mark_and_flags_an_adjustment(course):
    settle(course, "mark_written = false")
    run(course, "adjust", "cy", "di", "--to", 0, "--reason", "Why")
    run(course, "adjust", "bo", "--by", 1, "--reason", "Why")
    assert [standing(course, id) for id in ("bo", "cy", "di")] == [(8, []), (0, []), (0, [])]
    assert "0 of 8" in feedback(course, "cy") and "not a mark of zero" not in feedback(course, "cy")
    for id in ("bo", "cy", "di"):
        hand_in(course, id, solved())
    assert standing(course, "di") == (None, ["not-graded"])
    grade(course)
    assert [standing(course, id) for id in ("bo", "cy", "di")] == [
        (9, ["flagged"]),
        (8, []),
        (8, []),
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ann", "--by", 1], "Give a reason"),
        (["ann", "--by", "nan", "--reason", "x"], "from -10 to 10"),
        (["ann", "--to", 5, "--reason", "x"], "has graded work"),
        (["di", "--by", 5, "--reason", "x"], "no graded work"),
        (["ann", "--question", QUESTION, "--to", 3], "from 0 to 2"),
        (["ann", "--question", "same_pad", "--to", 1], "Did you mean same_padding"),
        (["cy", "--question", QUESTION, "--to", 1], "no graded work"),
        (["anne", "--by", 1, "--reason", "x"], "Did you mean ann"),
    ],
)
def test_a_wrong_adjustment_is_refused_with_its_cure(course, arguments, words):
    assert words in run(course, "adjust", *arguments, fails=True)
    assert run(course, "history") == ""


def test_an_excused_student_has_no_mark_anywhere(course, tmp_path):
    run(course, "excuse", "ann", "di")
    give(course, "bo", 2)
    assert {k: export(course)["ann"][k] for k in ("status", "score", "final")} == {
        "status": "excused",
        "score": None,
        "final": True,
    }
    sheet, zip = tmp_path / "sheet.csv", tmp_path / "feedback.zip"
    sheet.write_text(f"Student,ID,{LESSON} (7)\nPoints,,10\nA,ann,\nB,bo,\nD,di,\n")
    assert "A,ann,EX\nB,bo,9\nD,di,EX\n" in run(
        course, "export", "--format", "canvas", "--sheet", sheet
    )
    sheet.write_text(f"Last,First,Username,{LESSON} [Total Pts: 10] |7\nA,A,ann,\nB,B,bo,\n")
    said = run(course, "export", "--format", "blackboard", "--sheet", sheet)
    assert (
        "A,A,ann,\nB,B,bo,9\n" in said and "Excused here, which this sheet cannot say: ann" in said
    )
    run(course, "feedback", "--format", "zip", "--output", zip)
    assert [name.split("/")[0] for name in zipfile.ZipFile(zip).namelist()] == ["bo", "cy"]
    padgrade("export", "--course", course, "--format", "csv", "--output", sheet)
    ann = next(csv.DictReader(io.StringIO(sheet.read_text("utf-8-sig"))))
    assert (ann[LESSON], ann["total"], ann["max_total"], ann["pending"]) == (
        "excused",
        "excused",
        "0",
        "",
    )
    run(course, "excuse", "ann", "--no-longer")
    assert standing(course, "ann") == (8, ["unmarked"])


def test_due_times_go_in_the_settings_and_leave_their_comments(course):
    settle(course, f"# Ours\n{LATE}")
    (course / f"submitted/ann/{LESSON}/timestamp.txt").write_text("2020-01-03 12:00:00 UTC")
    grade(course)
    assert "no due time to extend" in run(course, "due", "2020-01-02", "--for", "ann", fails=True)
    assert "is not a time" in run(course, "due", "Friday", fails=True)
    run(course, "due", "2020-01-01")
    assert "must end after" in run(course, "due", "2019-12-31", "--for", "ann", fails=True)
    run(course, "due", "2020-01-02 13:00", "--for", "ann")
    assert standing(course, "ann") == (7.2, [])
    undo(course)
    assert standing(course, "ann") == (6.4, [])
    text = (settings := course / "course.toml").read_text()
    assert "# Ours" in text and "ann" not in text

    settings.write_text(text.replace("2020-01-01", "2020-01-05"))
    assert "has been changed since" in undo(course, 3, fails=True)
    assert "2020-01-05" in settings.read_text()


def test_a_due_time_that_the_course_could_not_use_is_not_written(course):
    before = (course / "course.toml").read_text()
    assert "no time zone" in run(course, "due", "2020-01-01", fails=True)
    assert (course / "course.toml").read_text() == before and run(course, "history") == ""


def by_line(course, student, key, score, comment):
    marks = class_marks(Assignment.open(Course.open(course), LESSON))
    given = deciding.ManualMark(student, LESSON, QUESTION, score, comment, key)
    deciding.give_marks(
        marks.assignment, [given], {given.cell: deciding.state_of(marks.facts, given.cell)}
    )


def test_a_rubrics_line_changes_the_marks_that_used_it_and_no_others(course):
    for id in ("ed", "flo"):
        hand_in(course, id, writing(f"From {id}"))
    grade(course)
    run(course, "rubric", QUESTION, "7", "--mark", 1, "--comment", "Old")
    by_line(course, "ann", "7", 1, "Old")
    by_line(course, "bo", "7", 1, "Their own")
    give(course, "ed", 1, "--comment", "Old")
    grade(course, "--force")

    def all_of_them():
        return [written(course, id) for id in ("ann", "bo", "ed", "flo")]

    assert "Marks changed: 2" in run(
        course, "rubric", QUESTION, "7", "--mark", 1.5, "--comment", "New"
    )
    by_line(course, "flo", "7", 1.5, "New")
    assert all_of_them() == [(1.5, "New"), (1.5, "Their own"), (1, "Old"), (1.5, "New")]
    undo(course, 2)
    assert all_of_them() == [(1, "Old"), (1, "Their own"), (1, "Old"), (1, "Old")]
    undo(course)
    assert all_of_them() == [(1.5, "New"), (1.5, "Their own"), (1, "Old"), (1.5, "New")]


def test_a_new_line_is_undone_whole_and_a_markers_file_follows_the_rubric(course):
    run(course, "rubric", QUESTION, "7", "--mark", 1)
    undo(course)
    assert f"[{QUESTION}.7]" not in (course / f"rubrics/{LESSON}.toml").read_text()
    file = send_back(page_of(course), {"Ann": (2, "")})
    saved = json.loads(file.read_text())
    saved["marks"][0]["line"] = "2"
    file.write_text(json.dumps(saved))
    mark(course, "--from", file)
    run(course, "rubric", QUESTION, "2", "--mark", 1.75)
    assert written(course, "ann")[0] == 1.75


def test_a_rubric_is_edited_in_todays_points(course):
    settle(course, f"[assignments.{LESSON}]\npoints = {{ {QUESTION} = 3 }}")
    grade(course)
    by_line(course, "ann", "1", 1.5, "")
    run(course, "rubric", QUESTION, "1", "--mark", 1)
    assert written(course, "ann")[0] == 1
    assert "Marks changed: 0" in run(course, "rubric", QUESTION, "1", "--mark", 1, "--when", "x")


def test_a_mark_for_what_has_changed_is_refused(course):
    marks = class_marks(Assignment.open(Course.open(course), LESSON))
    mark_by_hand(course, "ann", 1)
    hand_in(course, "bo", writing("Other words"))
    grade(course)
    for student in marks.find(["ann", "bo"]):
        with pytest.raises(deciding.Conflict):
            deciding.mark_students(marks, [student], QUESTION, 2, None, "")
    assert (written(course, "ann")[0], written(course, "bo")[0]) == (1, None)


def canvas(number, **answers):
    return {f"ann_101_{number}_{NAME}": solved(**answers), f"bo_102_5_{NAME}": solved()}


def test_the_choice_of_an_attempt_is_undone(small_course):
    settle(course := small_course, 'mark_written = false\nroster = "roster.csv"')
    (course / "roster.csv").write_text("id\n101\n102\n")
    bring(course, canvas(1))
    bring(course, canvas(9, split_padding=EXTRA_FIRST))
    for choice, chosen in [("1", (8, [])), ("none", (None, ["missing"]))]:
        run(course, "answer", "attempt", choice, "--for", "101")
        assert standing(course, "101") == chosen
        undo(course)
        assert grade(course)["101"]["score"] == 7 and not export(course)["101"]["notes"]
        assert "Decide it anew" in undo(course, fails=True)

    run(course, "answer", "attempt", "1", "--for", "101")
    bring(course, canvas(12, same_padding="def same_padding(n, k, s): return 0, 0"))
    latest = standing(course, "101")
    assert "have changed since" in undo(course, 2, fails=True) and standing(course, "101") == latest


@pytest.mark.parametrize("owner", ["101", "103", "nobody"])
def test_a_file_that_went_to_the_wrong_student_is_asked_about_again(small_course, owner):
    settle(course := small_course, 'mark_written = false\nroster = "roster.csv"')
    (course / "roster.csv").write_text("id\n101\n102\n103\n104\n")
    bring(course, canvas(1) | {"final.ipynb": solved(split_padding=EXTRA_FIRST)})
    before = export(course)
    run(course, "answer", "whose", owner)
    assert "final.ipynb" not in run(course, "answer")
    undo(course)
    assert grade(course) == before and "final.ipynb" in run(course, "answer")
    run(course, "answer", "whose", "103")
    assert [standing(course, id)[0] for id in ("101", "103")] == [8, 7]


def test_the_wrong_download_is_taken_back_with_its_students(small_course):
    settle(course := small_course, "mark_written = false")
    bring(course, canvas(1))
    before, wrong = (
        export(course),
        canvas(9, split_padding=EXTRA_FIRST) | {f"x_999_9_{NAME}": solved()},
    )
    bring(course, wrong)
    after = export(course)
    assert "Undid: Imported download.zip" in undo(course)
    assert grade(course) == before != after and "999" in after
    bring(course, wrong)
    assert export(course) == after


def test_a_given_mark_is_flagged_when_its_work_or_points_change(course):
    settle(course, "mark_written = false")
    run(course, "adjust", "cy", "di", "--to", 6, "--reason", "Why")
    run(course, "adjust", "bo", "--by", -2, "--reason", "Why")
    hand_in(course, "cy", blank())
    assert grade(course)["cy"]["pending"] == ["flagged"] and standing(course, "di") == (6, [])
    settle(course, f"mark_written = false\n[assignments.{LESSON}]\npoints = 80")
    grade(course)
    assert [standing(course, id) for id in ("bo", "di")] == [(68, ["flagged"]), (None, ["flagged"])]
    run(course, "resolve", "bo", "di")
    assert [standing(course, id) for id in ("bo", "di")] == [(68, []), (None, ["missing"])]


def test_a_zero_for_an_unreadable_notebook_leaves_the_other_its_marks(course_with):
    course = course_with(LESSON, "02_same")
    settle(course, f'mark_written = false\n[assignments.week]\nlessons = ["{LESSON}", "02_same"]')
    padgrade("release", "week", "--course", course)
    hand_in(course, "ann", solved(), "week", NAME)
    hand_in(course, "ann", saved(solved("02_same"))[:999], "week", "02_same.ipynb")
    assert "unreadable" in grade(course, lesson="week")["ann"]["pending"]
    padgrade("adjust", "week", "ann", "--to", 0, "--reason", "Why", "--course", course)
    assert [grade(course, lesson="week")["ann"][key] for key in ("score", "final")] == [8, True]
    page = (course / "feedback/ann/week/02_same.html").read_text("utf-8")
    assert "so it earns no marks" in page and "not a mark of zero" not in page


def test_our_own_exemption_gives_way_and_the_platforms_does_not(course, tmp_path):
    settle(course, "mark_written = false")
    run(course, "excuse", "ann")
    (sheet := tmp_path / "sheet.csv").write_text(f"Student,ID,{LESSON} (7)\nA,ann,\nB,bo,EX\n")
    run(course, "export", "--format", "canvas", "--sheet", sheet)
    run(course, "excuse", "ann", "--no-longer")
    sheet.write_text(f"Student,ID,{LESSON} (7)\nA,ann,EX\nB,bo,EX\n")
    assert "A,ann,8\nB,bo,EX\n" in run(course, "export", "--format", "canvas", "--sheet", sheet)


def test_only_the_feedback_that_has_changed_is_packed_again(course, tmp_path):
    def packed():
        run(course, "feedback", "--format", "zip", "--changed", "--output", tmp_path / "a.zip")
        return [name.split("/")[0] for name in zipfile.ZipFile(tmp_path / "a.zip").namelist()]

    run(course, "adjust", "ann", "bo", "--question", QUESTION, "--to", 2)
    assert packed() == ["ann", "bo", "cy"]
    give(course, "bo", 2, "--comment", "Only this is new")
    assert packed() == ["bo"]


def test_another_moodle_assignments_download_is_refused(small_course):
    bring(small_course, (MOODLE / "padding-1-rexA.zip").read_bytes())
    before = export(small_course)
    said = bring(small_course, (MOODLE / "pairs-1.zip").read_bytes(), fails=True)
    assert "another Moodle assignment" in said and export(small_course) == before


@pytest.mark.parametrize("seed", range(int(os.getenv("PADGRADE_SEEDS", "2"))))
def test_undoing_from_the_end_passes_through_every_earlier_state(small_course, seed):
    course, rng, ids = small_course, random.Random(seed), ["101", "102", "103"]
    settle(course, 'timezone = "UTC"\nroster = "roster.csv"\n[late]\npercent_per_day = 10\n')
    (course / "roster.csv").write_text("id\n101\n102\n103\n")
    versions = [
        writing("A"),
        writing("B", split_padding=EXTRA_FIRST),
        writing("C", same_padding=CHEAT),
        b"%PDF",
    ]
    bring(course, {f"x_{id}_1{id}_{NAME}": versions[0] for id in ids[:2]})

    def act(step):
        id, number, late = rng.choice(ids), rng.choice([0, 0.5, 1, 2]), rng.choice(["", "LATE_"])
        download, key = course.parent / "download.zip", rng.choice("012")
        download.write_bytes(zipped({f"x_{late}{id}_{step + 2}{id}_{NAME}": rng.choice(versions)}))
        if rng.random() < 0.15 and written(course, id) != (None, None):
            return by_line(course, id, key, *rubric_line(course, key))
        command, *arguments = rng.choice(
            [
                *3 * [["grade", "--from", download]],
                *2
                * [
                    ["adjust", id, "--question", rng.choice([QUESTION, "pad_same"]), "--to", number]
                ],
                ["adjust", id, rng.choice(["--by", "--to"]), number, "--reason", "Why"],
                ["excuse", id, *rng.choice([[], ["--no-longer"]])],
                ["resolve", id],
                ["answer", "attempt", rng.choice(["other", "1", "none"]), "--for", id],
                ["answer", "late", rng.choice(["1", "platform"])],
                ["answer", "days", number, "--for", id],
                ["due", f"2020-01-{step + 1:02}"],
                ["rubric", QUESTION, key, "--mark", number],
            ]
        )
        CliRunner().invoke(
            main,
            [*map(str, [command, LESSON, *arguments, "--course", course])],
            catch_exceptions=False,
        )

    def numbers():
        return [line.split()[0] for line in run(course, "history").splitlines()]

    earlier = []
    for step in range(20):
        before, known = grade(course), numbers()
        act(step)
        earlier += [(number, before) for number in numbers()[len(known) :]]
    assert len(earlier) > 8
    for number, before in reversed(earlier):
        padgrade("undo", number, "--course", course)
        assert grade(course) == before, run(course, "history")


def rubric_line(course, key):
    assignment = Assignment.open(Course.open(course), LESSON)
    line = load_rubrics(assignment, written_questions(assignment))[0][QUESTION][key]
    return line.mark, line.comment
