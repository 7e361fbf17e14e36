"""Which attempt counts after one that cannot be read, and with which time. All is generated."""

import pytest

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.lms.importing import import_download
from padgrade.marks import ledger
from padgrade.marks.attempts import read_submission
from padgrade.marks.lateness import time_attempt
from support import (
    EXTRA_FIRST,
    LESSON,
    NAME,
    blank,
    export,
    grade,
    padgrade,
    saved,
    settle,
    solved,
    zipped,
)

GOOD, OTHER = saved(solved()), saved(solved(split_padding=EXTRA_FIRST))
CUT = GOOD[:999]
POLICY = f"""timezone = "UTC"
[late]
percent_per_day = 10
[assignments.{LESSON}]
due = 2021-03-05
"""


def plain(work):
    return {"11.ipynb": work}


def canvas(work, number, late=""):
    return {f"ann_{late}11_{number}_{NAME}": work}


def blackboard(work, day, user="11", receipt=""):
    start = f"HW_{user}_attempt_2021-03-0{day}-12-00-00"
    return {f"{start}_{NAME}": work, f"{start}.txt": f"Name: A ({user})\n{receipt}".encode()}


def packed(course, files):
    (course / "download.zip").write_bytes(zipped(files))
    return course / "download.zip"


@pytest.mark.parametrize(
    ("downloads", "counts", "percent"),
    [
        ([plain(GOOD), plain(CUT), plain(GOOD), plain(CUT)], GOOD, 0),
        ([canvas(GOOD, 501), canvas(CUT, 502, "LATE_"), canvas(GOOD, 501)], GOOD, 0),
        ([canvas(CUT, 502, "LATE_"), canvas(GOOD, 501), canvas(CUT, 502, "LATE_")], GOOD, 0),
        ([canvas(CUT, 502, "LATE_"), plain(GOOD), canvas(CUT, 502, "LATE_")], GOOD, 10),
        ([blackboard(GOOD, 6), blackboard(CUT, 8), plain(GOOD)], GOOD, 10),
        ([blackboard(GOOD, 6), blackboard(CUT, 8), plain(OTHER)], OTHER, 30),
        ([blackboard(CUT, 4), blackboard(GOOD, 7)], GOOD, 20),
        ([blackboard(GOOD, 4) | blackboard(CUT, 7)], CUT, 20),
        ([plain(OTHER), plain(GOOD), plain(CUT), plain(OTHER)], CUT, 0),
    ],
    ids=[
        "the good file again", "an old download", "an old download, never seen", "sent by mail",
        "the same file by mail", "another file by mail", "a later attempt", "both in one download",
        "not the latest readable one",
    ],
)  # fmt: skip
def test_an_unreadable_attempt_gives_way(course, downloads, counts, percent):
    settle(course, POLICY)
    assignment = Assignment.open(Course.open(course), LESSON)
    for files in [*downloads, downloads[-1]]:  # a second time changes nothing
        with ledger.recording_attempts(assignment) as facts:
            import_download(assignment, facts, packed(course, files))
    facts = ledger.load_facts(assignment)
    attempt = facts.attempt("11")
    assert list(read_submission(assignment, attempt).files.values()) == [counts]
    assert time_attempt(assignment, facts, "11").late.percent == percent
    kept = {path.read_bytes() for path in course.glob(f"*/11/{LESSON}/**/*.ipynb")}
    assert kept == {work for files in downloads for name, work in files.items() if "ipynb" in name}


def test_moodles_time_for_a_later_attempt_is_not_held_against_an_earlier_one(course):
    def fill(*days):
        sheet = "Identifier,Full name,Grade,Maximum Grade,Last modified (submission)\n"
        for (number, name), day in zip([(1, "Ann"), (2, "Bo")], days, strict=False):
            sheet += f"P {number},{name},,10,2021-03-0{day} 12:00\n"
        (course / "sheet.csv").write_text(sheet)
        options = ["--format", "moodle", "--sheet", course / "sheet.csv", "--provisional"]
        return padgrade("export", LESSON, "--course", course, *options)

    def bring(work):
        files = {f"{who}_assignsubmission_file/{NAME}": work for who in ("Ann_1", "Bo_2")}
        return grade(course, "--from", packed(course, files))

    settle(course, POLICY)
    bring(GOOD)
    fill(6)  # only Ann's first time is ever known
    assert bring(CUT)["Ann"]["status"] == "unreadable"
    assert "this earlier one counts" in bring(GOOD)["Ann"]["notes"][0]
    said = fill(9, 9)
    assert "Ann,7.2," in said and "Bo,8," in said
    unknown = [id for id, row in export(course).items() if "lateness-unknown" in row["pending"]]
    assert unknown == ["Bo"]


def test_a_namesakes_replacement_is_named_after_their_folder(course):
    files = {
        f"Ann_1_assignsubmission_file/{NAME}": OTHER,
        f"Ann_2_assignsubmission_file/{NAME}": CUT,
    }
    grade(course, "--from", packed(course, files))
    rows = grade(course, "--from", packed(course, {"Ann (2).ipynb": GOOD}))
    assert {id: row["score"] for id, row in rows.items()} == {"Ann (1)": 7, "Ann (2)": 8}


def test_a_receipt_is_no_document_unless_the_student_typed_in_it(course):
    field = "Submission Field:\n{}\n\nComments:\nThere are no student comments.\n".format
    files = blackboard(blank(), 4, "ann", field("There is no student submission text data."))
    files |= blackboard(blank(), 4, "bo", field("The odd cell goes last."))
    rows = grade(course, "--from", packed(course, files))
    assert (rows["ann"]["status"], rows["ann"]["score"], rows["ann"]["notes"]) == ("graded", 0, [])
    assert rows["bo"]["status"] == "review" and "receipt.txt" in rows["bo"]["notes"][0]
