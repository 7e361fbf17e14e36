"""Moodle's groups, extra time, drafts, scales and comments. The sheets are generated."""

import csv
import html
import io
from pathlib import Path

import pytest

from padgrade.cli.exporting import export_marks
from padgrade.errors import CourseError
from padgrade.execution.result import Ending, Result
from padgrade.formats.table import Table
from padgrade.lms.comments import add_comments, summary_of
from padgrade.lms.layouts import read_date, read_layout
from padgrade.lms.matching import match_rows
from padgrade.marks.model import Mark, NotebookMarks, StudentMarks
from padgrade.marks.records import Attempt, Platform
from support import (
    EXTRA_FIRST,
    LESSON,
    NAME,
    bring,
    export,
    feedback,
    mark_by_hand,
    padgrade,
    settle,
    solved,
)

SHEETS = {
    path.stem.removeprefix("moodle_"): path.read_text(encoding="utf-8-sig")
    for path in Path(__file__).with_name("sheets").glob("*.csv")
}
POLICY = f"""timezone = "Asia/Taipei"
[late]
percent_per_day = 10
[assignments.{LESSON}]
due = 2026-12-04 23:59:00
"""
FRIDAY, MONDAY = "Friday, 4 December 2026, 2:15 PM", "Monday, 7 December 2026, 2:15 PM"


def bring_folders(course, folders):
    settle(course, POLICY)
    files = {f"{name}_assignsubmission_file/{NAME}": work for name, work in folders.items()}
    bring(course, files)


def fill(course, sheet, column="Grade"):
    """What was said, and one column of the filled sheet."""
    (course / "sheet.csv").write_bytes(sheet.encode())
    files = ["--sheet", course / "sheet.csv", "--output", course / "filled.csv", "--provisional"]
    said = padgrade("export", LESSON, "--course", course, "--format", "moodle", *files)
    return said, cells(course, column)


def cells(course, column):
    rows = csv.DictReader(io.StringIO((course / "filled.csv").read_bytes().decode()))
    return [row[column] for row in rows]


def table(tmp_path, sheet, encoding="utf-8"):
    (tmp_path / "sheet.csv").write_bytes(sheet.encode(encoding))
    return Table(tmp_path / "sheet.csv")


def worksheet(tmp_path, sheet):
    return read_layout(Platform.MOODLE, table(tmp_path, sheet))


def test_each_member_gets_their_groups_mark(course):
    bring_folders(course, {"Team A_12": solved(), "Team B_13": solved(split_padding=EXTRA_FIRST)})
    sheet = SHEETS["group"]
    said, grades = fill(course, sheet.replace("Group", "Other"))
    assert grades == [""] * 4 and "of the sheet: Team A; Team B." in said and "Group column" in said

    late = sheet.replace(FRIDAY, MONDAY)
    settle(course, POLICY + "extensions = { 12 = 7, 'Student D' = 1 }")  # 12 is not in Team A
    said, grades = fill(course, late)
    assert grades == ["5.6", "", "5.6", "5.6"] and "no work here: Student C (12)." in said
    longer = '"Submitted - Extension granted until: Friday, 11 December 2026, 11:59 PM"'
    said, grades = fill(course, late.replace("Submitted for grading", longer, 1))
    assert grades == ["8", "", "8", "5.6"] and "Team A: until 2026-12-11 23:59" in said

    settle(course, 'roster = "sheet.csv"\n' + POLICY)
    padgrade("grade", LESSON, "--course", course)
    regrouped = late.replace("Team A", "Team X", 1).replace("Team B", "Team A")
    assert fill(course, regrouped)[1] == ["8", "", "8", "4.9"]
    assert {student: row["score"] for student, row in export(course).items()} == {
        "Student A": 8, "Student B": 8, "Student C": None, "Student D": 4.9,
    }  # fmt: skip
    assert "8 of 10" in feedback(course, "Student B")


def test_extra_time_drafts_and_dates(course):
    bring_folders(course, {"Student A_11": solved(), "Student B_13": solved()})

    said, grades = fill(course, SHEETS["override"])
    assert grades == ["8", "8"] and "only a draft in Moodle: Student B." in said
    assert export(course)["Student A"]["notes"] == ["Moodle gives until 2026-12-11 23:59"]
    assert "draft" in export(course)["Student B"]["notes"][0]
    assert fill(course, SHEETS["override"].replace("Friday, 11", "Sunday, 6"))[1] == ["8", "8"]


def test_an_extension_in_another_language(course):
    bring_folders(course, {"Student A_11": solved(), "Student B_13": solved()})

    def first():
        row = export(course)["Student A"]
        return row["status"], row["notes"][0]

    chinese = SHEETS["zh_extension"]
    garbled = chinese.replace("2026年 12月 11日(週五)", "11/12/26")
    assert fill(course, garbled, "成績")[1] == ["8", "8"]
    assert first()[0] == "review" and "11/12/26" in first()[1]
    settle(course, POLICY + "extensions = { 11 = 1 }")
    assert fill(course, garbled, "成績")[1] == ["6.4", "8"] and first()[0] == "graded"
    assert fill(course, chinese, "成績")[1] == ["8", "8"]


def test_times_in_other_languages_and_one_that_cannot_be_read(course):
    times = ["lundi 7 décembre 2026, 14:15", "Sonntag, 6. Dezember 2026, 14:15"]
    times += ["sábado, 5 de diciembre de 2026, 14:15", "7/12/26 14:15"]
    bring_folders(course, {f"Name {i}_{i}": solved() for i in range(4)})
    sheet = "Identifiant,Nom complet,Statut,Note,Note maximale,Modifiable,Remis le,Noté le\n"
    sheet += "".join(
        f'Participant {i},Name {i},Remis,,10,Oui,"{t}",-\n' for i, t in enumerate(times)
    )
    said, grades = fill(course, sheet, "Note")
    assert grades == ["5.6", "6.4", "7.2", "8"] and "spreadsheet: Name 3: 7/12/26 14:15" in said
    assert [row["status"] for row in export(course).values()] == ["graded"] * 3 + ["review"]


def test_marks_out_of_range_are_capped(course):
    bring_folders(course, {"Student A_11": solved(), "Student B_13": solved()})
    mark_by_hand(course, "Student A", 20)
    mark_by_hand(course, "Student B", -9)
    sheet = "Identifier,Full name,Grade,Maximum Grade\n"
    sheet += "Participant 11,Student A,,10.000\nParticipant 13,Student B,,10.000\n"
    said, grades = fill(course, sheet)
    assert grades == ["10", "0"] and "Student A: 28 to 10; Student B: -1 to 0" in said


def test_comments_are_added_once_and_stay_text(course, capsys):
    def with_comments(sheet):
        (course / "sheet.csv").write_bytes(sheet.encode())
        files = course / "sheet.csv", None, course / "filled.csv"
        export_marks(course, LESSON, "moodle", *files, comments=True)
        return cells(course, "Feedback comments")

    bring_folders(course, {"Student A_11": solved(), "Student D_14": solved()})
    settle(course, "")
    typed = '=2*112+3, "__init__" <b> & 陳\nsecond line'
    mark_by_hand(course, "Student A", 2, typed)
    mark_by_hand(course, "Student D", 1)
    sheet = "Identifier,Full name,Grade,Maximum Grade,Feedback comments\n"
    sheet += "Participant 11,Student A,,10,\nParticipant 14,Student D,,10,Kept\n"
    comments = with_comments(sheet)
    assert "<b>" not in comments[0]
    assert html.unescape(comments[0].replace(" <br>", "\n")) == (
        f"<p>[padgrade: You have 10 of 10.]</p><p>why_ports_differ: {typed}</p>"
    )
    assert with_comments((course / "filled.csv").read_bytes().decode()) == comments
    mark_by_hand(course, "Student D", 2)
    edited = (course / "filled.csv").read_bytes().decode().replace("2.]</p>", "2.]</p>Too")
    assert with_comments(edited)[1] == "<p>Kept</p><p>[padgrade: You have 10 of 10.]</p>Too"
    with pytest.raises(KeyError):
        with_comments(sheet.replace("Feedback", ""))
    assert "has no Feedback comments column" in capsys.readouterr().err


def test_a_notebook_that_never_came_is_not_said_to_wait_for_a_marker():
    came = NotebookMarks("a", Result(Ending.RAN, []), [Mark("x", "x", 3, 3), Mark("y", "y", 2)])
    missing = NotebookMarks("b", Result(Ending.MISSING, []), [Mark("z", "z", 5)])
    summary = summary_of(StudentMarks("ann", "", [came, missing]))
    assert "You have 3 of 10." in summary and summary.endswith("marked by hand: 2.]")


def test_a_comment_that_the_sheets_encoding_lacks(tmp_path):
    sheet = table(tmp_path, "Zoë Müller;\n", "cp1252")
    add_comments(sheet, sheet.rows[0], 1, "陳 é", [])
    assert sheet.as_bytes().decode("cp1252") == 'Zoë Müller;"<p>&#38515; é</p>"\n'


@pytest.mark.parametrize("headings", [{}, {"Grade,": "Cijfer,", "Scale": "Schaal"}])
def test_a_scale_is_refused(tmp_path, headings):
    sheet = SHEETS["scale"]
    for english, other in headings.items():
        sheet = sheet.replace(english, other)
    with pytest.raises(CourseError, match="graded on a scale"):
        worksheet(tmp_path, sheet)


@pytest.mark.parametrize(
    ("status", "due", "is_unread", "is_draft"),
    [
        ("Submitted for grading - 3 days 2 hours late - Graded", "", False, False),
        ("Draft - Extension granted until December 11, 2026, 11:59 PM", "11", False, True),
        ("Brouillon - Prolongation : vendredi 11 décembre 2026, 23:59", "11", False, True),
        ("Entwurf - Verlängert bis: Freitag, 11. Dezember 2026, 23:59 - 2 Tage", "11", False, True),
        ("Borrador - Ampliado hasta: martes, 8 de diciembre de 2026, 23:59", "08", False, True),
        ("草稿（尚未繳交）", "", False, True),
        ("Submitted - Whatever: 11.12.2026", "", True, False),
        ("Submitted - Extension granted", "", True, False),
    ],
)  # fmt: skip
def test_a_status(tmp_path, status, due, is_unread, is_draft):
    sheet = f'Identifier,Status,Grade,Maximum Grade\nParticipant 1,"{status}",,10'
    times = worksheet(tmp_path, sheet).rows[0].times
    assert times.due == (due and f"2026-12-{due}T23:59:00")
    assert (bool(times.unreadable_due), times.is_draft) == (is_unread, is_draft)


@pytest.mark.parametrize(
    "text",
    [
        "lundi 7 décembre 2026, 14h15",
        "7 de diciembre de 2026, 2:15 p. m.",
        "2026年 12月 7日(Mon) 14:15",
    ],
)
def test_other_ways_to_write_a_time(text):
    assert read_date(text) == "2026-12-07T14:15:00"


def test_a_sheet_in_an_unknown_language_is_read_by_its_order(tmp_path):
    sheet = ",".join("abcdefghijklmnopq")
    sheet += f'\nX 1,Ann,a@b,Zo,,"{MONDAY}",,Team 1,Prof,,10,Open,No,"{FRIDAY}",An essay,-,'
    layout = worksheet(tmp_path, sheet)
    [ann] = layout.rows
    assert (ann.name, ann.group, ann.is_locked, layout.comments) == ("Ann", "Team 1", True, 16)
    assert (ann.times.time[:10], ann.times.due[:10]) == ("2026-12-04", "2026-12-07")
    without_comments = sheet.replace(",q", "").removesuffix(",")
    assert worksheet(tmp_path, without_comments).comments is None


@pytest.mark.parametrize(
    ("folders", "rows", "owners"),
    [
        (["Lee Ann_1", "Zoe OHara_2"], ["Ann Lee,", "Zoë O'Hara,"], "12"),
        (["Participant_1", "Participant_2"], [",", ","], "12"),
        (["Ann_1", "Bo_2", "Cy Old_3"], ["Ann,", "Bo,", "Cy New,"], "123"),
        (["Red_1", "Blue_2"], ["Ann,", "Bo,"], "--"),
        (["Red-Ann_1", "Red-Bo_2"], ["Ann,Red", "Bo,Red"], "12"),  # as before Moodle 4.1
        (["team 1_2", "AB_1"], ["Ann,team_1", "Bo,A/B"], "21"),
        (["1.1_2", "11_1"], ["Ann,1.1", "Bo,11"], "21"),
        (["Red_7", "Red_8"], ["Ann,Red", "Bo,Red"], "--"),
        (["Ann_2"], ["Ann,Ann", "Bo,Blue", "Cy,Ann"], "2-2"),
    ],
)
def test_whose_row_is_whose(tmp_path, folders, rows, owners):
    sheet = "Identifier,Full name,Group,Grade,Maximum Grade,Last modified (submission)\n"
    sheet += "".join(f'Participant {i},{row},,10,"{FRIDAY}"\n' for i, row in enumerate(rows, 1))
    students, ran = [], NotebookMarks("", Result(Ending.RAN, []), [])
    for name, id in (folder.split("_") for folder in folders):
        attempt = Attempt(id, platform=Platform.MOODLE, platform_id=id, name=name)
        students.append(StudentMarks(id, name, [ran], attempt, attempt, has_files=True))
    rows = worksheet(tmp_path, sheet).rows
    matches = match_rows(Platform.MOODLE, rows, students).found
    found = {match.row.platform_id: match.student.id for match in matches}
    assert "".join(found.get(row.platform_id, "-") for row in rows) == owners
