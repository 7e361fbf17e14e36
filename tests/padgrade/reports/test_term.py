"""The term's export and report. The students are generated."""

import csv
import io
import json
import os
import re
import shutil

import nbformat
import pytest

from padgrade.formats.table import Table
from support import (
    EXTRA_FIRST,
    LESSON,
    blank,
    cell,
    export,
    grade,
    gradebook,
    hand_in,
    padgrade,
    settle,
    solved,
    zipped,
)

pytestmark = pytest.mark.slow

FIRST, SECOND = "01_valid", "02_same"
WRITTEN = {FIRST: "why_sizes_coincide", SECOND: "why_not_symmetric", LESSON: "why_ports_differ"}


def code_only(lesson, **answers):
    """With the written answer left alone, it has nothing to wait for."""
    notebook = solved(lesson, **answers)
    cell(notebook, WRITTEN[lesson]).source = "YOUR ANSWER HERE"
    return notebook


def term(course, form="csv", *options, fails=False):
    output = course / "term.out"
    arguments = ["--course", course, "--format", form, "--output", output, *options]
    said = padgrade("export", *arguments, fails=fails)
    return said if fails else (said, output.read_bytes().decode("utf-8-sig"))


def rows(course, *columns):
    table = csv.DictReader(io.StringIO(term(course)[1]))
    return {row["student"]: tuple(row[column] for column in columns) for row in table}


@pytest.fixture
def course(course_with):
    return course_with(*WRITTEN)


@pytest.fixture(scope="module")
def three_weeks(course_with):
    course = course_with(*WRITTEN)
    points = "".join(f"[assignments.{name}]\npoints = 10\n" for name in WRITTEN)
    again = f'[assignments.again]\nlessons = ["{LESSON}"]\n'
    settle(course, f'roster = "roster.csv"\n{points}{again}')
    (course / "roster.csv").write_text("id,name\n1,=Ann\n2,<b>Bo\n3,Cy\n4,Di\n5,Ed\n6,Flo\n")
    padgrade("release", "again", "--course", course)
    wrong = code_only(LESSON, split_padding=EXTRA_FIRST)
    for lesson, works in {
        FIRST: [solved(FIRST), solved(FIRST), solved(FIRST), solved(FIRST), solved(FIRST)],
        LESSON: [solved(), wrong, solved(), b"{", None],
        "again": [solved(), wrong, solved(), solved(), blank()],
    }.items():
        for student, work in enumerate(works, start=1):
            if work:
                hand_in(course, str(student), work, lesson)
        grade(course, lesson=lesson)
    with gradebook(course) as book:
        for student in "1245":
            for submission in book.student_submissions(student):
                for each in (
                    each for each in submission.notebooks[0].grades if each.auto_score is None
                ):
                    each.manual_score, each.needs_manual_grade = each.max_score, False
        book.db.commit()
    return course


@pytest.fixture
def ours(three_weeks, tmp_path):
    return shutil.copytree(three_weeks, tmp_path / "a course")


def test_a_gap_is_never_a_low_total(ours):
    assert rows(ours, FIRST, LESSON, "again", "total") == {
        "1": ("10.0", "10.0", "10.0", "30.0"),
        "2": ("10.0", "7.0", "7.0", "24.0"),
        "3": ("not marked yet", "not marked yet", "not marked yet", "incomplete"),
        "4": ("10.0", "not graded", "10.0", "incomplete"),
        "5": ("10.0", "missing", "0.0", "10.0"),
        "6": ("missing", "missing", "missing", "missing"),
    }
    said, text = term(ours)
    assert text.startswith(f"student,name,{FIRST},{LESSON},again,total,max_total,notes,")
    assert "\r\n1,'=Ann," in text
    assert "pending for 2: 3, 4." in said
    students = json.loads(term(ours, "json")[1])
    first = export(ours, FIRST)["3"]["score"]
    assert [each["total"] for each in students] == [30, 24, None, None, 10, None]
    assert students[2]["assignments"][FIRST] == {
        "state": "not marked yet", "score": None, "max_score": 10, "in_review": False,
        "score_so_far": first, "final": False, "pending": ["unmarked"],
    }  # fmt: skip
    assert students[2]["total_so_far"] == pytest.approx(first + 16)
    so_far = rows(ours, "total_so_far", "pending", "notes")
    assert so_far["4"][:2] == ("20.0", "unreadable") and so_far["1"] == ("30.0", "", "")
    assert f"{LESSON} is pending at 8 (unmarked)" in so_far["3"][2]

    hand_in(ours, "1", solved(SECOND), SECOND)  # and never graded
    (ours / f"unmatched/{LESSON}").mkdir(parents=True)
    (ours / f"unmatched/{LESSON}/Untitled.ipynb").write_text("{}")
    found = rows(ours, SECOND, LESSON, "total")
    assert found["1"] == ("not graded", "10.0", "incomplete")
    assert found["5"] == ("missing", "missing or unmatched", "incomplete")


def test_the_terms_json_says_what_is_final_and_why_the_rest_is_pending(ours):
    def pending():
        found = {}
        for row in json.loads(term(ours, "json")[1]):
            parts = [row, row["assignments"][LESSON]]
            assert all(part["final"] == (not part["pending"]) for part in parts)
            found[row["student"]] = [part["pending"] for part in parts]
        return found

    assert pending() == {
        "1": [[], []],
        "2": [[], []],
        "3": [["unmarked"], ["unmarked"]],
        "4": [["unreadable"], ["unreadable"]],
        "5": [[], ["missing"]],
        "6": [["missing"], ["missing"]],
    }
    hand_in(ours, "1", blank())
    (ours / f"unmatched/{LESSON}").mkdir(parents=True)
    (ours / f"unmatched/{LESSON}/Untitled.ipynb").write_text("{}")
    found = pending()
    assert found["1"] == [["not-graded"]] * 2 and found["2"] == [[], []]
    assert found["5"] == found["6"] == [["unmatched"]] * 2


def test_every_matching_column_of_a_sheet_is_filled(ours):
    sheet = ours / "sheet.csv"
    head = "Student,ID,Lesson 05 padding (1),Essay (2),01_valid (3),Total\n"
    head += "    Points Possible,,100,5,10,(read only)\n"
    sheet.write_text(head + "A,1\nB,2,,4,EX,\nC,3,,,,\nD,4,55,,,\nE,5,,,,\n")
    said, filled = term(ours, "canvas", "--sheet", sheet)
    assert filled.splitlines() == [
        "Student,ID,Lesson 05 padding (1),01_valid (3)", "    Points Possible,,100,10",
        "A,1,100,10", "B,2,70,EX", "C,3,,", "D,4,55,10", "E,5,,10",
    ]  # fmt: skip
    assert "again: Left out, because no column has its name" in said
    assert "not marked: 1 (3)." in said
    assert "\nC,3,80," in term(ours, "canvas", "--sheet", sheet, "--provisional")[1]
    os.utime(sheet, (0, 0))  # its empty cells would erase marks, and their rows cannot go
    assert "Download the sheet again" in term(ours, "canvas", "--sheet", sheet, fails=True)

    head = (
        "Last Name,First Name,Username,again [Total Pts: 10 Score] |1,01_valid and 05_padding |2\n"
    )
    sheet.write_text(head + "B,B,2,,\n")
    said, filled = term(ours, "blackboard", "--sheet", sheet)
    assert (
        filled == head.rpartition(",")[0] + "\nB,B,2,7\n"
        and said.count("unclear which column") == 2
    )
    sheet.write_text("Student,ID,Essay (2)\nA,1,\n")
    assert "no column is named after" in term(ours, "canvas", "--sheet", sheet, fails=True)
    assert "is for one assignment" in term(ours, "moodle", "--sheet", sheet, fails=True)


def test_cells_are_added_to_a_short_row_in_any_order(tmp_path):
    (tmp_path / "sheet.csv").write_text("a,b,c,d,e\n1,\n")
    table = Table(tmp_path / "sheet.csv")
    for column in (4, 1, 2):
        table.put(table.rows[1], column, f"at {column}")
    assert table.as_bytes() == b"a,b,c,d,e\n1,at 1,at 2,,at 4\n"


def test_the_terms_report(ours):
    term(ours)
    page = (ours / "reports/index.html").read_text()
    links = re.findall(r'href="([^"]+)"', page)
    assert {f"{FIRST}.html", f"{LESSON}.html", "again.html"} <= set(links)
    assert all((ours / "reports" / link).is_file() for link in links)
    persisting, behind = re.search(
        r'(?s)id="persist"(.*)id="behind"(.*)<h2>Everyone', page
    ).groups()
    assert re.findall(r"<h3>(.*?)</h3>.*?(\d+) made it again", persisting) == [
        ("split-extra-first", "1")
    ]
    assert "&lt;b&gt;Bo" in persisting and "<b>Bo" not in page
    assert re.findall(r"<tr><td>(\d).*?<td>(.*?)</td>", behind) == [
        ("6", f"{FIRST} missing, {LESSON} missing, again missing"),
        ("5", f"{LESSON} missing, 0% in again"),
    ]


def from_moodle(course, lesson, folders, blanks=()):
    work = {
        f"{name}_assignsubmission_file/{lesson}.ipynb": (blank if name in blanks else code_only)(
            lesson
        )
        for name in folders
    }
    (course / "download.zip").write_bytes(zipped(work))
    grade(course, "--from", course / "download.zip", lesson=lesson)


def to_worksheet(course, lesson, *people):
    """Each is a number, a name, an email address and a group."""
    lines = "".join(f"Participant {person},,10\n" for person in people)
    (course / "sheet.csv").write_text(
        f"Identifier,Full name,Email address,Group,Grade,Maximum Grade\n{lines}"
    )
    padgrade(
        "export", lesson, "--course", course, "--format", "moodle", "--sheet", course / "sheet.csv"
    )


@pytest.mark.parametrize("roster", ["", 'roster = "roster.csv"'])
@pytest.mark.parametrize(
    ("folders", "group"), [(["Team 1_1"], "Team 1"), (["Participant_21", "Participant_22"], "")]
)
def test_moodle_has_a_groups_name_or_none(course, roster, folders, group):
    settle(course, f"{roster}\n[assignments.{FIRST}]\npoints = 0")
    (course / "roster.csv").write_text("id\nAnn O'Neil\nBo\n")
    from_moodle(course, FIRST, ["Ann ONeil_1", "Bo_2"])
    from_moodle(course, LESSON, folders)
    assert rows(course, LESSON, "total")["Bo"] == ("missing or unmatched", "incomplete")
    assert "export that assignment to its worksheet" in term(course)[0]
    to_worksheet(course, LESSON, f"21,Ann O'Neil,,{group}", f"22,Bo,,{group}")
    assert rows(course, "total") == {"Ann ONeil": ("8.0",), "Bo": ("8.0",)}


def test_a_group_that_hands_in_after_the_worksheet_is_not_missing(course):
    from_moodle(course, FIRST, ["Ann_1", "Bo_2"])
    from_moodle(course, LESSON, ["Team 1_1"])
    to_worksheet(course, LESSON, "21,Ann,,Team 1", "22,Bo,,Team 2")
    from_moodle(course, LESSON, ["Team 1_1", "Team 2_2"])
    assert rows(course, LESSON, "total")["Bo"] == ("missing or unmatched", "incomplete")


def test_namesakes_on_moodle_are_told_apart_by_email_or_not_at_all(course):
    settle(course, f"[assignments.{FIRST}]\npoints = 0")
    from_moodle(course, FIRST, ["Ann_1", "Cy_3", "Di_4"])
    from_moodle(course, LESSON, ["Ann_11", "Ann_12", "Cy_13", "Di_15"], blanks=["Ann_11"])
    to_worksheet(
        course, FIRST, "1,Ann,a1@x,", "2,Ann,a2@x,", "3,Cy,c@x,", "4,Di,d1@x,", "5,Di,d2@x,"
    )
    totals = rows(course, "total")
    assert totals.pop("Cy") == ("8.0",) and set(totals.values()) == {("incomplete",)}
    to_worksheet(
        course, LESSON, "11,Ann,a2@x,", "12,Ann,a1@x,", "13,Cy,c@x,", "14,Di,d1@x,", "15,Di,d2@x,"
    )
    assert rows(course, FIRST, LESSON) == {
        "Ann (a1@x)": ("0.0", "8.0"),
        "Ann (a2@x)": ("missing", "0.0"),
        "Cy": ("0.0", "8.0"),
        "Di (d1@x)": ("0.0", "missing"),
        "Di (d2@x)": ("missing", "8.0"),
    }


def test_a_total_waits_while_a_question_may_give_a_missing_student_a_mark(course):
    settle(course, 'roster = "roster.csv"')
    (course / "roster.csv").write_text("id,group\nann,a\nbo,a\ncy,b\n")
    hand_in(course, "ann", code_only(LESSON))
    grade(course)
    assert rows(course, "total") == {"ann": ("8.0",), "bo": ("incomplete",), "cy": ("missing",)}
    assert f"answer {LESSON} groups yes" in (course / f"reports/{LESSON}.html").read_text()


def test_a_course_with_no_work(course):
    assert "Run: padgrade grade" in term(course, fails=True)


def test_an_email_that_replaces_an_upload_holds_nobody_elses_total(course):
    from_moodle(course, FIRST, ["Ann_1", "Bo_2"])
    from_moodle(course, LESSON, ["Ann_11", "Cy_13"], blanks=["Cy_13"])
    nbformat.write(code_only(LESSON), course / "Cy.ipynb")
    grade(course, "--from", course / "Cy.ipynb")
    marks = rows(course, LESSON, "pending")
    assert marks["Cy"][0] == "8.0" and marks["Bo"] == ("missing", "")
