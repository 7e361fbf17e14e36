"""The roster's groups share a mark. The students and their files are generated."""

import shutil

from padgrade.course.roster import Roster, RosterRow
from padgrade.lms.downloads import Download, find_uploads
from support import (
    EXTRA_FIRST,
    LESSON,
    export,
    feedback,
    hand_in,
    mark_by_hand,
    padgrade,
    settle,
    solved,
)

POLICY = f"""timezone = "UTC"
roster = "roster.csv"
[late]
percent_per_day = 10
[assignments.{LESSON}]
due = 2027-03-05
extensions = {{ b2 = 2 }}
groups = true
"""
RIGHT, WRONG = solved(), solved(split_padding=EXTRA_FIRST)


def enrol(course, students):
    """Each is in the group of their first letter."""
    settle(course, POLICY)
    rows = "".join(f"{student},{student[0]}\n" for student in students.split())
    (course / "roster.csv").write_text(f"id,Group\n{rows}x1,-\nx2,-\nz1,a\nz1,b\n")


def outcomes(course, students):
    rows = export(course)
    return [(rows[student]["status"], rows[student]["score"]) for student in students.split()]


def test_groups_share_a_mark(course):
    enrol(course, "a1 a2 b1 b2 c1 c2 d1 d2 d3 e1 e2 f1 f2")
    for student, work, day in [
        ("a1", RIGHT, 6), ("b1", RIGHT, 7), ("c1", RIGHT, 7), ("c2", RIGHT, 5), ("d1", RIGHT, 5),
        ("d2", WRONG, 5), ("Team e", WRONG, 5), ("x1", RIGHT, 5),
    ]:  # fmt: skip
        hand_in(course, student, work).with_name("timestamp.txt").write_text(f"2027-03-{day} 12:00")
    said = padgrade("grade", LESSON, "--course", course)
    assert "their group: a2 (a), b2 (b), e1 (e), e2 (e)." in said and "in neither: z1" in said
    assert "totals: 7 answers" in said and "not on the roster" not in said
    assert outcomes(course, "a1 a2") == [("graded", 7.2)] * 2
    assert outcomes(course, "b1 b2 c1 c2") == [("graded", 8)] * 4  # an extension; a copy on time
    assert outcomes(course, "d1 d2 d3") == [("review", 8), ("review", 7), ("review", None)]
    assert outcomes(course, "e1 e2") == [("graded", 7)] * 2 and "Team e" not in export(course)
    assert outcomes(course, "f1 x2 z1") == [("missing", None)] * 3
    page = feedback(course, "a2")
    assert "7.2 of 10" in page and "group a, handed in as a1" in page and "1 day late" in page

    mark_by_hand(course, "a1", 2)
    mark_by_hand(course, "c1", 1)
    shutil.move(course / "submitted/d2", course / "set aside")
    assert [score for _, score in outcomes(course, "a2 c1 c2 d2 d3")] == [9, 9, 9, 8, 8]
    mark_by_hand(course, "c2", 2)
    assert outcomes(course, "c1 c2") == [("review", 7.2), ("review", 10)]

    (course / "sheet.csv").write_text("Student,ID,SIS Login ID,05_padding (8)\nA,1,a1,\nB,2,a2,\n")
    options = ["--format", "canvas", "--sheet", course / "sheet.csv"]
    assert "A,1,a1,9\nB,2,a2,9\n" in padgrade("export", LESSON, "--course", course, *options)


def test_a_file_may_be_named_after_a_group_or_its_members():
    students = [RosterRow(id, "", f"Pair {id[0]}") for id in ("a1", "a2", "b1", "b2", "c1", "c2")]
    names = [
        "a1_a2.ipynb",
        "pair_b/work.ipynb",
        "a1_b1.ipynb",
        "Pair c/c1.ipynb",
        "Pair c/c2.ipynb",
    ]
    uploads = find_uploads(Download(names, str, [LESSON], Roster(students)))
    assert [upload.attempt.platform_id for upload in uploads] == ["a1_a2", "pair_b", "c1", "c2"]
