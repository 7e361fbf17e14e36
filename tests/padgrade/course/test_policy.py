"""`course.toml`, the roster and lateness."""

from datetime import datetime

import pytest

from padgrade.course.roster import read_roster
from padgrade.course.settings import TEMPLATE, Settings
from padgrade.errors import CourseError
from support import LESSON, export, grade, gradebook, hand_in, padgrade, settle, solved

TABLE = f"[assignments.{LESSON}]\n"
ZONE = 'timezone = "Europe/Berlin"\n'


@pytest.fixture
def course(small_course):
    return small_course


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ('timezon = "UTC"', 2, "Did you mean timezone?"),
        ('timezone = "taipei"', 2, "Did you mean Asia/Taipei?"),
        ('timezone = "../x"', 2, "a region and a city"),
        ("timezone = 8", 2, "a region and a city"),
        ("timezone = “UTC”", 2, "straight quotes"),
        ("\n[lates]", 3, "Did you mean late?"),
        ("late = 10", 2, "must be a table"),
        ("[late]\n# grace\ngrace = 5", 4, "Did you mean grace_minutes?"),
        ("[late]\npercent_per_day = 110", 3, "from 0 to 100"),
        ("[late]\npercent_per_day = nan", 3, "from 0 to 100"),
        ('[late]\ncap_percent = "50"', 3, "without quotes"),
        ("[late]\ncap_percent = 50%", 3, "no % or unit"),
        ('[late]\nroster = "a.csv"', 3, "at the top"),
        ('roster = "a.csv"', 2, "there is no file"),
        ("[assignments.05_pading]", 2, "Did you mean 05_padding?"),
        ('[assignments."../x"]\nlessons = ["01_valid"]', 2, "cannot name a folder"),
        ('[assignments.w]\nlessons = [\n"05_padding",\n"05"]', 3, "Did you mean 05_padding?"),
        ('[assignments.w]\nlessons = "01_valid"', 3, "must be a list"),
        (f"{TABLE}due = 2027-03-05", 3, "no time zone"),
        (f'{ZONE}{TABLE}due = "5 March"', 4, "2027-03-05 23:59:00"),
        (f"{TABLE}points = {{ same_pading = 1 }}", 3, "Did you mean same_padding?"),
        (f"[assignments.{LESSON}.points]\npad_same = 1\nsame_padding = -1", 4, "from 0 to"),
        (f"{TABLE}extensions = {{ s1 = 2 }}", 3, "Add a line for due"),
        (f"{TABLE}extensions = {{ j.doe = 2 }}", 3, "in quotes"),
    ],
)
def test_a_fault_gets_its_line_and_a_suggestion(course, text, line, advice):
    settle(course, text)
    said = padgrade("grade", LESSON, "--course", course, fails=True)
    assert f"course.toml, line {line}: " in said and advice in said


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp950"])
def test_every_line_of_the_template_works(tmp_path, encoding):
    lines = [
        line.removeprefix("# ") if " = " in line or "# [" in line else line
        for line in TEMPLATE.splitlines()
    ]
    (tmp_path / "course.toml").write_bytes("\r\n".join([*lines, "# 作業"]).encode(encoding))
    settings = Settings(tmp_path / "course.toml")
    assert settings.late == (10, 15, 50, 1, "padgrade")
    assert {
        student: str(due) for student, due in settings.policies["week3"].extensions.items()
    } == {
        "s001": "2027-03-08 12:00:00+08:00",
        "s002": "2027-03-07 23:59:00+08:00",
    }


def test_late_penalties(course):
    times = {
        "on time": "2027-03-27 10:00:00 UTC",
        "in grace": "2027-03-27 11:15:00 UTC",
        "one day": "2027-03-27 11:15:01 UTC",
        "clocks changed": "2027-03-28 12:59:00 Europe/Berlin",
        "two days": "2027-03-28 11:00:01 UTC",
        "capped": "2027-05-01 00:00:00 UTC",
        "extended": "2027-03-29 09:00:00 UTC",
        "garbled": "soon",
    }
    for student, time in times.items():
        hand_in(course, student, solved()).with_name("timestamp.txt").write_text(time)
    rule = "[late]\npercent_per_day = 25\ngrace_minutes = 15\ncap_percent = 75\n"
    settle(
        course,
        f"{ZONE}{rule}{TABLE}due = 2027-03-27 12:00:00\n"
        "extensions = { extended = 2, extnded = 1 }",
    )
    assert "no such student. Did you mean extended?" in padgrade(
        "grade", LESSON, "--course", course
    )
    rows = export(course)
    assert [rows[student]["score"] for student in times] == [8, 8, 6, 6, 4, 2, 8, 8]
    assert rows["two days"]["notes"] == [
        "handed in at 2027-03-28 13:00, 2 days late",
        "4 taken off for lateness",
    ]
    assert rows["garbled"]["status"] == "review"


@pytest.mark.parametrize("is_misspelt", [True, False])
def test_an_extension_for_nobody_holds_the_penalties_that_it_would_lower(course, is_misspelt):
    days = {"on time": "03-26", "jane": "03-28", "capped": "05-01"}
    for student, day in days.items():
        path = hand_in(course, student, solved())
        path.with_name("timestamp.txt").write_text(f"2027-{day} 09:00:00 UTC")
    policy = f"{ZONE}[late]\npercent_per_day = 25\n{TABLE}due = 2027-03-27 12:00:00\n"
    settle(course, policy + "extensions = { jnae = 2 }")
    rows = grade(course)
    assert [id for id in rows if "lateness-unknown" in rows[id]["pending"]] == ["jane"]
    assert "names no known student" in padgrade("answer", LESSON, "--course", course)

    if is_misspelt:
        settle(course, policy + "extensions = { jane = 2 }")
    else:
        padgrade("answer", LESSON, "days", "shown", "--course", course)
    jane = export(course)["jane"]
    assert "lateness-unknown" not in jane["pending"]
    assert jane["score"] == (8 if is_misspelt else 6)


def test_an_extension_for_a_listed_student_with_no_work_holds_nobody(course):
    (course / "roster.csv").write_text("Student,Email\nann,a@example.edu\njane,j@example.edu\n")
    (course / "submitted" / "a@example.edu").mkdir(parents=True)
    hand_in(course, "jane", solved()).with_name("timestamp.txt").write_text("2027-03-28 09:00 UTC")
    policy = f"{ZONE}[late]\npercent_per_day = 25\n{TABLE}due = 2027-03-27 12:00:00\n"
    settle(course, f'roster = "roster.csv"\n{policy}extensions = {{ ann = 2 }}')
    jane = grade(course)["jane"]
    assert jane["score"] == 6 and "lateness-unknown" not in jane["pending"]


def test_nbgraders_own_due_date_and_penalty_still_work(course):
    with gradebook(course) as book:
        book.update_or_create_assignment(LESSON, duedate=datetime(2027, 1, 1))
    with (course / "nbgrader_config.py").open("a") as config:
        config.write("c.LateSubmissionPlugin.penalty_method = 'zero'\n")
    for student, year in [("early", 2026), ("late", 2028)]:
        hand_in(course, student, solved()).with_name("timestamp.txt").write_text(f"{year}-01-01")
    assert [row["score"] for row in grade(course).values()] == [8, 0]


@pytest.mark.parametrize(
    "data",
    [
        "id,name\n007,陳大文\n".encode(),
        "Class of 2027\n# Exported: 2027-01-24\n\nID,Name\n007\xa0,陳大文\n".encode(),
        " Name ; Student_ID \r\n\r\n陳大文; 007 \r\n;\r\n".encode("utf-16"),
        "學號,姓名\n007,陳大文".encode("cp950"),
        '"007"\t"陳大文"\n007\t陳大文\n'.encode("utf-8-sig"),
        "Last Name,First Name,Username\n,陳大文,007".encode(),
    ],
)
def test_a_roster_as_people_save_it(tmp_path, data):
    settle(tmp_path, 'roster = "r.csv"')
    (tmp_path / "r.csv").write_bytes(data)
    students = read_roster(Settings(tmp_path / "course.toml")).students
    assert {id: row.name for id, row in students.items()} == {"007": "陳大文"}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"PK\3\4", "xlsx|CSV"),
        (b"a,b\nc,d", "id,name"),
        (b'id\n"s1\ns2', "line 2"),
    ],
)
def test_a_roster_that_cannot_be_read(tmp_path, data, words):
    settle(tmp_path, 'roster = "r.csv"')
    (tmp_path / "r.csv").write_bytes(data)
    with pytest.raises(CourseError, match=words):
        read_roster(Settings(tmp_path / "course.toml"))
