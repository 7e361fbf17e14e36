"""Where an input has two readings, the mark waits for one short answer. All is generated."""

import io
import os
import re
import shlex
import time
import zipfile

import pytest

from support import (
    EXTRA_FIRST,
    LESSON,
    NAME,
    bring,
    export,
    grade,
    hand_in,
    padgrade,
    saved,
    settle,
    solved,
)

pytestmark = pytest.mark.slow

RIGHT, WRONG = saved(solved()), saved(solved(split_padding=EXTRA_FIRST))
THERE_AND_BACK = RIGHT, WRONG, RIGHT
POLICY = f"""timezone = "UTC"
mark_written = false
{{top}}
[late]
percent_per_day = 10
{{late}}
[assignments.{LESSON}]
due = 2021-03-{{due}} 23:59:00
{{own}}
"""


@pytest.fixture
def course(small_course):
    policy(small_course)
    return small_course


def policy(course, top="", late="", own="", due="05"):
    settle(course, POLICY.format(top=top, late=late, own=own, due=due))


def enrol(course, roster, **more):
    (course / "roster.csv").write_text(roster)
    policy(course, top='roster = "roster.csv"', **more)


def dated(day, files):
    """Return a zip whose entries were written on this day of March, as Moodle's says."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name, (2021, 3, day, 12, 0, 0)), data)
    return packed.getvalue()


def moodle(day, work):
    return dated(day, {f"Ann_1_assignsubmission_file/{NAME}": work})


def blackboard(day, work):
    return {f"HW_Ann_attempt_2021-03-0{day}-12-00-00_{NAME}": work}


def worksheet(course, status, time="-", other="2021-03-04 12:00"):
    sheet = "Identifier,Full name,Email address,Status,Grade,Maximum Grade,"
    sheet += "Last modified (submission)\n"
    sheet += f"P 1,Ann,a@example.org,{status},,8,{time if time == '-' else f'2021-03-{time}'}\n"
    (course / "sheet.csv").write_text(f"{sheet}P 2,Bo,,Submitted,,8,{other}\n")
    files = ["--sheet", course / "sheet.csv", "--output", course / "filled.csv"]
    padgrade("export", LESSON, "--course", course, "--format", "moodle", *files)


def answer(course, *words, fails=False):
    return padgrade("answer", LESSON, *words, "--course", course, fails=fails)


def finals(course):
    """Return each final mark, and for the other students why they have none."""
    rows = export(course).items()
    return {id: row["score"] if row["final"] else " ".join(row["pending"]) for id, row in rows}


def test_canvas_asks_once_who_takes_lateness_off_and_again_for_an_extension(course):
    policy(course, own="extensions = { 13 = 2 }")
    files = {f"a_11_501_{NAME}": RIGHT, f"b_LATE_12_502_{NAME}": RIGHT}
    files |= {"b_LATE_12_503_timestamp.txt": b"2021-03-01", f"c_LATE_13_504_{NAME}": RIGHT}
    said = bring(course, files)
    assert finals(course) == {
        "11": 8,
        "12": "lateness-unknown question",
        "13": "lateness-unknown question",
    }
    [command, _other] = re.findall(r"padgrade'? (answer .*)", said)
    assert "12: graded, 7.2 of 8, final" in padgrade(*shlex.split(command))
    assert finals(course) == {"11": 8, "12": 7.2, "13": "lateness-unknown"}
    answer(course, "days", "3", "--for", "13")
    assert finals(course)["13"] == 5.6 and "no open question" in answer(course)
    policy(course, own="extensions = { 13 = 4 }")
    assert finals(course)["13"] == 7.2
    answer(course, "late", "platform")
    assert finals(course) == {"11": 8, "12": 8, "13": 8}


@pytest.mark.parametrize(
    ("late", "mark"),
    [
        ("flagged_days = 2", "lateness-unknown question"),
        ('taken_by = "padgrade"', "lateness-unknown question"),
        ('taken_by = "padgrade"\nflagged_days = 2', 6.4),
        ('taken_by = "platform"', 8),
    ],
)
def test_the_course_may_answer_for_every_assignment(course, late, mark):
    policy(course, late=late)
    bring(course, {f"b_LATE_12_502_{NAME}": RIGHT})
    assert finals(course) == {"12": mark}


@pytest.mark.parametrize("flags", [("LATE_", ""), ("", "LATE_")])
def test_a_flag_that_canvas_took_back_counts_in_neither_order(course, flags):
    for flag in flags:
        bring(course, {f"b_{flag}12_502_{NAME}": RIGHT})
    assert finals(course) == {"12": 8}


def test_an_extension_never_costs(course):
    policy(course, own="extensions = { ann = 2021-03-08 }", due="12")
    bring(course, {f"HW_ann_attempt_2021-03-11-12-00-00_{NAME}": RIGHT})
    assert finals(course) == {"ann": 8}


@pytest.mark.parametrize("year", [2021, 2999])
def test_late_work_that_comes_again_by_email_is_still_in_doubt(course, year):
    settings = course / "course.toml"
    settings.write_text(settings.read_text().replace("2021", str(year)))
    bring(course, {f"HW_ann_attempt_{year}-03-07-12-00-00_{NAME}": WRONG})
    bring(course, {"ann.ipynb": WRONG})
    assert finals(course) == {"ann": 5.6}
    bring(course, {"ann.ipynb": RIGHT})
    assert finals(course) == {"ann": "lateness-unknown"}
    answer(course, "days", "3")
    assert finals(course) == {"ann": 5.6}


def test_files_that_staff_change_after_the_due_time_raise_a_question(course):
    bring(course, {f"HW_ann_attempt_2021-03-06-12-00-00_{NAME}": WRONG})
    hand_in(course, "ann", RIGHT)
    assert grade(course)["ann"]["pending"] == ["lateness-unknown"]
    answer(course, "days", "shown")
    assert finals(course) == {"ann": 7.2}


def test_days_that_were_counted_from_an_extension_are_asked_again_without_it(course):
    bring(course, {f"HW_ann_attempt_2021-03-07-12-00-00_{NAME}": RIGHT})
    settings = (course / "course.toml").read_text()
    padgrade("due", LESSON, "2021-03-06", "--for", "ann", "--course", course)
    answer(course, "days", "0", "--for", "ann")
    assert finals(course) == {"ann": 8}
    (course / "course.toml").write_text(settings)
    assert finals(course) == {"ann": "lateness-unknown"}
    answer(course, "days", "2")
    assert finals(course) == {"ann": 6.4}


def test_a_timestamp_counts_only_if_every_folder_has_one(course):
    def folders(*ids):
        return {f"{id}/timestamp.txt": b"2021-03-01" for id in ids} | {
            f"{id}/{NAME}": RIGHT for id in ids
        }

    bring(course, folders("a", "b"))
    bring(course, folders("c") | {f"d/{NAME}": RIGHT})
    assert finals(course) == {"a": 8, "b": 8, "c": "lateness-unknown", "d": "lateness-unknown"}


@pytest.mark.parametrize(
    ("status", "time", "mark"),
    [
        ("Submitted for grading", "06 07:00", "lateness-unknown"),
        ("Submitted for grading - 2 hours late", "05 18:00", "lateness-unknown"),
        ("Submitted for grading - 20 hours late", "07 04:00", "lateness-unknown"),
        ("Remis pour évaluation - En retard de 2 heures", "05 18:00", "lateness-unknown"),
        ("Remis pour évaluation - En retard de 2 jours", "07 18:00", 6.4),
        ("Submitted for grading - 1 day 4 hours late", "07 04:00", 6.4),
        ("Submitted for grading - 18 hours late", "05 18:00", 8),  # course.toml gives a day more
    ],
)
def test_moodles_status_must_bear_out_its_time(course, status, time, mark):
    bring(course, moodle(1, RIGHT))
    assert finals(course) == {"Ann": "lateness-unknown"}
    worksheet(course, status, time)
    assert finals(course) == {"Ann": mark}


def test_a_worksheets_time_is_taken_only_for_the_files_that_it_fits(course):
    late = "Submitted - 1 day 12 hours late", "07 12:00"
    bring(course, moodle(4, WRONG))
    worksheet(course, "Submitted", "04 12:00")
    assert finals(course) == {"Ann": 7}
    worksheet(course, *late)
    assert finals(course) == {"Ann": "flagged"}
    bring(course, moodle(7, RIGHT))
    worksheet(course, "Submitted", "04 12:00")
    assert finals(course) == {"Ann": "lateness-unknown"}
    for row in (late, ("Submitted", "04 12:00"), ("No submission",)):
        worksheet(course, *row)
        assert finals(course) == {"Ann": 6.4}
    worksheet(course, "No submission", other="2021-03-08 12:00")
    assert finals(course) == {"Ann": "flagged"}


def test_an_older_worksheet_that_comes_first_does_not_date_newer_files(course):
    bring(course, moodle(4, WRONG))
    bring(course, moodle(7, RIGHT))
    worksheet(course, "Submitted", "04 12:00")
    assert finals(course) == {"Ann": "lateness-unknown"}


@pytest.mark.parametrize(
    ("day", "row", "pending"),
    [
        (4, ("Submitted - 1 day 12 hours late", "07 12:00"), "flagged lateness-unknown"),
        (7, ("Submitted", "04 12:00"), "lateness-unknown"),
    ],
)
def test_the_classs_times_show_a_worksheet_that_is_not_of_the_download(course, day, row, pending):
    bring(course, dated(4, {f"Bo_2_assignsubmission_file/{NAME}": RIGHT}))
    bring(course, moodle(day, RIGHT))
    worksheet(course, *row)
    assert finals(course) == {"Ann": pending, "Bo": 8}
    padgrade("resolve", LESSON, "Ann", "--course", course)
    assert finals(course)["Ann"] == (6.4 if day == 4 else 8)


def test_the_same_files_at_a_later_time_are_a_new_hand_in(course):
    bring(course, moodle(4, RIGHT))
    worksheet(course, "Submitted", "04 12:00")
    bring(course, moodle(7, RIGHT))
    assert finals(course) == {"Ann": "lateness-unknown"}


def test_a_zip_whose_files_all_have_its_own_time_brings_nothing_new(course):
    for hours in (2, 1):
        path, when = course.parent / "old Moodle.zip", time.time() - 3600 * hours
        with zipfile.ZipFile(path, "w") as archive:
            name = f"Ann_1_assignsubmission_file/{NAME}"
            archive.writestr(zipfile.ZipInfo(name, time.localtime(when)[:6]), RIGHT)
        os.utime(path, (when, when))
        said = padgrade("grade", LESSON, "--course", course, "--from", path)
    assert "1 unchanged" in said


def test_an_answer_is_only_for_those_whom_the_question_names(course):
    bring(course, moodle(4, RIGHT))
    bring(course, {"cy.ipynb": RIGHT})
    answer(course, "days", "0")
    assert finals(course) == {"Ann": "lateness-unknown", "cy": 8}


def test_late_work_on_moodle_is_asked_about_if_no_due_time_is_set(course):
    settle(course, "mark_written = false\n[late]\npercent_per_day = 10")
    bring(course, moodle(6, RIGHT))
    worksheet(course, "Submitted - 12 hours late", "06 12:00")
    assert finals(course) == {"Ann": "lateness-unknown"}


def test_unpacked_moodle_downloads_that_lost_their_times_raise_a_question(course):
    settle(course, "mark_written = false")
    path = course.parent / "unpacked" / "Ann_1_assignsubmission_file" / NAME
    path.parent.mkdir(parents=True)
    for work, mark in zip(THERE_AND_BACK, [8, "question", "question"], strict=True):
        path.write_bytes(work)
        grade(course, "--from", course.parent / "unpacked")
        assert finals(course) == {"Ann": mark}
        if work is WRONG:
            answer(course, "attempt", "keep")


def test_a_surname_that_is_anothers_username_ties_no_file(course):
    enrol(course, "id,name\nlee,Ann Lee\nblee,Bo Lee\n", late='taken_by = "platform"')
    bring(course, {"Lee_Bo.ipynb": RIGHT, "Bobby_Lee.ipynb": WRONG})
    assert finals(course) == {"blee": 8, "lee": "missing question"}


def test_a_canvas_groups_latest_attempt_counts_whoever_sent_it(course):
    enrol(course, "id,group\n1,red\n2,red\n")
    bring(course, {f"red_2_502_{NAME}": RIGHT})
    bring(course, {f"red_1_501_{NAME}": WRONG})
    assert finals(course) == {"1": 8, "2": 8}


def test_our_own_feedback_is_no_download(course):
    bring(course, {f"ann_1_501_{NAME}": RIGHT})
    ours, options = course.parent / "feedback.zip", [LESSON, "--course", course]
    padgrade("feedback", *options, "--format", "canvas", "--output", ours)
    assert "padgrade wrote" in padgrade("grade", *options, "--from", ours, fails=True)


def test_an_unpacked_moodle_download_keeps_its_order(course):
    settle(course, "mark_written = false")
    bring(course, moodle(5, RIGHT))
    path = course.parent / "Monday" / "Ann_1_assignsubmission_file" / NAME
    path.parent.mkdir(parents=True)
    path.write_bytes(WRONG)
    os.utime(path, (0, time.mktime((2021, 3, 1, 12, 0, 0, 0, 0, -1))))
    assert grade(course, "--from", course.parent / "Monday")["Ann"]["score"] == 8


@pytest.mark.parametrize(
    ("downloads", "kept", "other"),
    [
        ([dated(5, {"Ann.ipynb": RIGHT}), dated(1, {"Ann.ipynb": WRONG})], 8, 7),
        (
            [dated(day, {"Ann.ipynb": work}) for day, work in enumerate([RIGHT, WRONG, RIGHT], 1)],
            7,
            8,
        ),
        ([dated(5, {"Ann.ipynb": RIGHT}), moodle(1, WRONG)], 7, 8),
        ([moodle(5, WRONG), dated(1, {"Ann.ipynb": RIGHT})], 8, 7),
        ([moodle(1, WRONG), dated(2, {"Ann.ipynb": RIGHT}), moodle(3, WRONG)], 7, 8),
        ([{"Ann.ipynb": RIGHT}, blackboard(3, RIGHT[:99]) | blackboard(4, WRONG)], 7, 8),
    ],
    ids=["older", "again", "email first", "older email", "email between", "two at once"],
)
@pytest.mark.parametrize("choice", ["keep", "other"])
def test_a_person_says_which_attempt_counts(course, downloads, kept, other, choice):
    settle(course, "mark_written = false")
    for download in downloads:
        bring(course, download)
    assert finals(course) == {"Ann": "question"}
    answer(course, "attempt", choice)
    for download in downloads:
        bring(course, download)
    assert finals(course) == {"Ann": kept if choice == "keep" else other}


@pytest.mark.parametrize(("choice", "partner"), [("yes", 8), ("no", "missing")])
def test_the_rosters_groups_share_nothing_until_the_course_says_so(course, choice, partner):
    enrol(course, "id,group\na,1\nb,1\nc,2\nd,2\n", late='taken_by = "platform"')
    said = bring(course, {"a.ipynb": RIGHT, "c.ipynb": RIGHT, "d.ipynb": WRONG})
    assert said.count("Is this group work") == 1 and export(course)["b"]["score"] is None
    assert finals(course) == {"a": 8, "b": "missing question", "c": 8, "d": 7}
    answer(course, "groups", choice)
    assert finals(course)["b"] == partner


@pytest.mark.parametrize("name", ["redteam_1_501_", "Red team_7_assignsubmission_file/"])
def test_the_platforms_group_work_needs_no_question(course, name):
    enrol(course, "id,group\n1,Red team\n2,Red team\n", late='taken_by = "platform"')
    bring(course, {name + NAME: RIGHT})
    assert finals(course) == {"1": 8, "2": 8}


def test_names_that_may_not_be_canvass_raise_one_question(course):
    settle(course, "mark_written = false")
    files = {f"cs101_2027_100{n}_{NAME}": RIGHT for n in (1, 2, 3)}
    assert bring(course, files, fails=True).count("Whose are these") == 1 and not finals(course)
    answer(course, "whose", "names")
    assert "1 new, 3 unchanged" in bring(course, {f"cs101_2027_1000_{NAME}": RIGHT} | files)
    assert finals(course) == {f"cs101_2027_100{n}": 8 for n in (0, 1, 2, 3)}


def test_the_roster_reads_such_names_with_no_question(course):
    enrol(course, "id\n1001\n1002\n", late='taken_by = "platform"')
    bring(course, {f"cs101_2027_100{n}_{NAME}": RIGHT for n in (1, 2)})
    assert finals(course) == {"1001": 8, "1002": 8}


def test_a_stray_file_is_asked_about_once(course):
    enrol(
        course, "id,name,username\n1001,A,ann\n1002,B,bo\n1003,C,cy\n", late='taken_by = "platform"'
    )
    files = {"01001.ipynb": WRONG, "bo.ipynb": RIGHT, "ann_or_cy.ipynb": RIGHT, "notes.txt": b"?"}
    bring(course, files)
    assert finals(course) == {"1001": "question", "1002": 8, "1003": "missing question"}
    assert "--for FILE" in answer(course, "whose", "cy", fails=True)
    assert "not on the roster" in answer(course, "whose", "di", "--for", "notes.txt", fails=True)
    answer(course, "whose", "cy", "--for", "ann_or_cy.ipynb")
    answer(course, "whose", "nobody")
    assert "Whose" not in bring(course, files)
    assert finals(course) == {"1001": 7, "1002": 8, "1003": 8}
    assert b"?" in {path.read_bytes() for path in course.glob("unmatched/**/notes.txt")}


def test_an_unclear_canvas_name_keeps_its_flag_when_its_owner_is_named(course):
    bring(course, {f"team_2_102_5002_{NAME}": RIGHT}, fails=True)
    answer(course, "whose", "102")
    assert finals(course) == {"102": 8}


def test_work_under_two_of_a_students_ids_is_one_students(course):
    enrol(course, "id,username\n1001,ann\n", own="extensions = { ANN = 1 }")
    bring(course, {f"HW_ann_attempt_2021-03-06-12-00-00_{NAME}": WRONG})
    assert finals(course) == {"ann": 7}
    bring(course, {"1001.ipynb": RIGHT})
    assert finals(course) == {"ann": "lateness-unknown"}


@pytest.mark.parametrize(("name", "folders"), [("Ann", 1), ("Anne", 2)])
def test_an_emailed_file_and_a_moodle_folder_are_one_students(course, name, folders):
    enrol(course, f"id,name,email\n7,{name},a@example.org\n", late='taken_by = "platform"')
    bring(course, {"7.ipynb": WRONG})
    bring(course, moodle(1, RIGHT))
    worksheet(course, "Submitted", "04 12:00")
    assert list(finals(course).values()) == (["question"] if folders == 1 else ["flagged"] * 2)
    if folders == 2:
        (course / "submitted/7").rename(course / "set aside")
        assert finals(course) == {"Ann": 8}


@pytest.mark.parametrize(
    "words",
    [
        "late soon",
        "late nan",
        "late -1",
        "days 1",
        "days 1 --for 99",
        "groups maybe",
        "attempt other --for 12",
        "whose 12",
        "groups",
    ],
)
def test_a_bad_answer_changes_nothing(course, words):
    bring(course, {f"b_LATE_12_502_{NAME}": RIGHT})
    before = export(course)
    assert "Error" in answer(course, *words.split(), fails=True) and export(course) == before
