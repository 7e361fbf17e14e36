"""From each platform's download to its filled sheet. The students and the files are generated."""

import csv
import io
import shutil
import zipfile

import pytest

from padgrade.course.roster import Roster, RosterRow
from padgrade.formats.table import Table
from padgrade.lms.downloads import Download, find_uploads
from padgrade.lms.layouts import read_layout
from padgrade.marks.records import Platform
from support import (
    EXTRA_FIRST,
    LESSON,
    NAME,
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

POLICY = f"""timezone = "Asia/Taipei"
roster = "sheet.csv"
[late]
percent_per_day = 10
[assignments.{LESSON}]
due = 2021-03-05 23:59:00
"""
RIGHT, WRONG = saved(solved()), saved(solved(split_padding=EXTRA_FIRST))
CUT = RIGHT[:999]


def fill(course, platform, *options, fails=False):
    files = ["--sheet", course / "sheet.csv", "--output", course / "filled.csv", "--provisional"]
    said = padgrade(
        "export", LESSON, "--course", course, "--format", platform, *files, *options, fails=fails
    )
    return said, None if fails else (course / "filled.csv").read_bytes()


def column_of(sheet, heading):
    return [row[heading] for row in csv.DictReader(io.StringIO(sheet.decode()))]


def statuses(course):
    return {student: (row["status"], row["score"]) for student, row in export(course).items()}


def test_canvas(course):
    sheet = (
        "\ufeffStudent,ID,SIS User ID,SIS Login ID,Section,"
        "Quiz (7),05 Padding (8),Current Score\r\n"
        ",,,,,,Manual Posting,\r\n"
        "    Points Possible,,,,,5.00,10.00,(read only)\r\n"
        '"陳, 甲",11,,a,A,3.00,{},60\r\n"Late, B",12,,b,A,=1+1,{},0\r\n"Cut, C",13,,c,A,,,0\r\n'
        '"Again, D",14,,d,A,,{},0\r\n"Absent, E",15,,e,A,,,0\r\n"Excused, F",16,,f,A,,EX,0\r\n'
    )
    (course / "sheet.csv").write_bytes(sheet.format("", "", "1.00").encode())
    settle(course, POLICY)
    said = bring(
        course,
        {
            f"陳甲_11_501_{NAME}": RIGHT,
            f"lateb_LATE_12_502_{NAME}": RIGHT,
            f"cutc_13_503_{NAME}": CUT,
            "againd_14_1004_05_padding-1.ipynb": RIGHT,
            f"againd_14_504_{NAME}": WRONG,
            f"excusedf_16_506_{NAME}": WRONG,
            f"dropped_17_507_{NAME}": WRONG,
            "stray.ipynb": RIGHT,
        },
    )
    assert (
        "Read as a Canvas download: 6 new." in said and "unmatched/05_padding/: stray.ipynb" in said
    )
    assert "not on the roster: 17" in said
    assert (course / "attempts/14" / LESSON / "1" / NAME).read_bytes() == WRONG
    assert statuses(course) == {
        "11": ("graded", 8), "12": ("graded", 7.2), "13": ("unreadable", None), "14": ("graded", 8),
        "15": ("missing", None), "16": ("graded", 7), "17": ("graded", 7),
    }  # fmt: skip

    mark_by_hand(course, "12", 2)
    padgrade("answer", LESSON, "late", "1", "--course", course)
    assert [id for id, row in export(course).items() if row["final"]] == ["12"]
    said, filled = fill(course, "canvas")
    assert column_of(filled, "05 Padding (8)")[2:] == ["8", "9", "", "8", "", "EX"]
    assert filled.startswith("\ufeffStudent,ID,SIS User ID,SIS Login ID,Section,05 Pad".encode())
    assert "9 of 10" in feedback(course, "12") and "flagged late" in feedback(course, "12")
    for words in (
        "cannot be read: 1 (13)",
        "as it was: 16",
        "of the sheet: 17",
        "different mark: 14 (Again, D): 1.00 to 8.",
        "late: 12 (Late, B): 10%.",
        "4 answers",
    ):
        assert words in said
    settle(course, POLICY + "extensions = { 12 = 2 }")
    assert "12 (Late, B): 9 to 10 (late penalty 10% to 0%)" in padgrade(
        "grade", LESSON, "--course", course
    )


def test_moodle(course):
    sheet = (
        'Identifier,"Full name","Email address",Status,Grade,"Maximum Grade",'
        '"Grade can be changed",'
        '"Last modified (submission)","Last modified (grade)","Feedback comments"\n'
        '"Participant 1","陳 甲",a@example.org,Submitted,{},100.00,Yes,'
        '"Friday, 5 March 2021, 11:59 PM",-,"a\nb"\n'
        '"Participant 2","B Late",b@example.org,Submitted - 1 day 9 hours late,{},100.00,Yes,'
        '"Sunday, 7 March 2021, 9:00 AM",-,\n'
        '"Participant 3","C-Cut",c@example.org,Submitted,,100.00,Yes,-,-,\n'
        '"Participant 4","D Twin",d@example.org,Submitted,{},100.00,Yes,-,-,\n'
        '"Participant 5","D Twin",e@example.org,Submitted,{},100.00,Yes,-,-,\n'
        '"Participant 6","F Absent",f@example.org,"No submission",,100.00,Yes,-,-,\n'
    )
    (course / "sheet.csv").write_bytes(sheet.format(*[""] * 4).encode())
    settle(course, POLICY)
    first = {
        f"陳 甲_1_assignsubmission_file/{NAME}": WRONG,
        f"B Late_2_assignsubmission_file_/{NAME}": RIGHT,
        f"C Cut_3_assignsubmission_file_{NAME}": CUT,
        f"D Twin_4_assignsubmission_file/{NAME}": RIGHT,
        f"D Twin_5_assignsubmission_file/{NAME}": WRONG,
    }
    assert "worksheet has the times" in bring(course, first)
    assert export(course)["B Late"]["pending"] == ["unmarked", "lateness-unknown"]
    said = bring(course, first | {f"陳 甲_1_assignsubmission_file/{NAME}": RIGHT})
    assert "1 resubmitted, 4 unchanged" in said and "Run just now: 1." in said
    assert "1 older than what is here" in bring(course, first)

    said, filled = fill(course, "moodle")
    assert column_of(filled, "Grade") == ["80", "64", "", "80", "70", ""]
    assert "scaled to the sheet's 100" in said
    assert export(course)["B Late"]["pending"] == ["unmarked"]
    assert statuses(course) == {
        "陳 甲": ("graded", 8), "B Late": ("graded", 6.4), "C Cut": ("unreadable", None),
        "D Twin (4)": ("graded", 8), "D Twin (5)": ("graded", 7), "F Absent": ("missing", None),
    }  # fmt: skip


def test_another_weeks_download_is_refused_and_one_notebook_is_not(course):
    bring(course, {"ann.ipynb": RIGHT, "bo.ipynb": WRONG})
    before = statuses(course)
    assert before == {"ann": ("graded", 8), "bo": ("graded", 7)}
    other, one = course.parent / "other.zip", course.parent / "bo.ipynb"
    other.write_bytes(zipped(dict.fromkeys(["ann.ipynb", "bo.ipynb"], solved("01_valid"))))
    options = ["grade", LESSON, "--course", course, "--from"]
    assert "nothing was imported" in padgrade(*options, other, fails=True)
    assert statuses(course) == before
    one.write_bytes(RIGHT)
    assert "bo: 7 to 8" in padgrade(*options, one)


def test_blackboard(course):
    rows = [
        [
            "Last Name",
            "First Name",
            "Username",
            "Student ID",
            "Week_5 [Total Pts: 10 Score] |12",
            "Week_6 |13",
        ],
        ["陳", "甲", "a_1", "", "{}", "1"],
        ["Late", "B", "b", "", "{}", ""],
        ["Cut", "C", "c", "", "Needs Grading", ""],
        ["Again", "D", "d", "", "{}", ""],
        ["Absent", "E", "e", "", "", ""],
    ]
    sheet = "".join("\t".join(f'"{text}"' for text in row) + "\r\n" for row in rows)
    (course / "sheet.csv").write_bytes(sheet.format(*["Needs Grading"] * 3).encode("utf-16"))
    settle(course, POLICY)
    files = {}
    for user, time, work in [
        ("a_1", "05-23-59-00", RIGHT), ("b", "05-23-59-01", RIGHT), ("c", "01-09-00-00", RIGHT),
        ("c", "02-09-00-00", CUT), ("d", "04-09-00-00", RIGHT), ("d", "03-09-00-00", WRONG),
    ]:  # fmt: skip
        files[f"Week_5_{user}_attempt_2021-03-{time}_{NAME}"] = work
        files[f"Week_5_{user}_attempt_2021-03-{time}.txt"] = f"Name: 陳 ({user})\r\n".encode()
    unpacked = course.parent / "unpacked"
    (course.parent / "a.zip").write_bytes(zipped(files))
    shutil.unpack_archive(course.parent / "a.zip", unpacked / "gradebook_5")
    said = padgrade("grade", LESSON, "--course", course, "--from", unpacked)
    assert (
        "Blackboard download: 4 new" in said
        and f"earlier attempt is kept in attempts/c/{LESSON}" in said
    )
    ours = "".join("\t".join(f'"{text}"' for text in row[:5]) + "\r\n" for row in rows)
    assert fill(course, "blackboard")[1] == ours.format("8", "7.2", "8").encode("utf-16")
    assert statuses(course)["e"] == ("missing", None)
    assert "Run just now: 0." in bring(course, files)


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("陳大文", "cp950"),
        ("許功蓋", "cp950"),
        ("张三", "gbk"),
        ("许功盖 王伟 陈静 李强 张三", "gbk"),  # the first alone is also three characters of Big5
        ("Zoë", "utf-8"),
        ("Zoë Jürgen", "cp437"),
    ],
)
def test_names_in_a_zip_that_does_not_say_its_encoding(course, names, encoding):
    raws = {f"_{i}_": name.encode(encoding) for i, name in enumerate(names.split(), start=1)}
    data = zipped(
        {f"{'x' * len(raw)}{i}assignsubmission_file/{NAME}": b"%PDF" for i, raw in raws.items()}
    )
    for i, raw in raws.items():
        data = data.replace(b"x" * len(raw) + i.encode(), raw + i.encode())
    bring(course, data)
    assert list(export(course)) == sorted(names.split())


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_no_entry_lands_outside_the_course_and_none_is_dropped(course):
    names = [
        "../../a.txt",
        "/b.txt",
        "C:\\c.txt",
        "d" * 400,
        "e",
        "e/f",
        "..._1_assignsubmission_file/../../g",
    ]
    data = {name: f"content {i}".encode() for i, name in enumerate(names)}
    (course.parent / "download.zip").write_bytes(
        zipped(data | {"x_2_assignsubmission_file/a": b"1"})
    )
    with zipfile.ZipFile(course.parent / "download.zip", "a") as archive:
        archive.writestr("/b.txt", b"content again")
    bring(course, (course.parent / "download.zip").read_bytes())
    assert sorted(path.name for path in course.parent.iterdir()) == ["a course", "download.zip"]
    kept = {path.read_bytes() for path in course.rglob("*") if path.is_file()}
    assert {*data.values(), b"content again"} <= kept


@pytest.mark.parametrize("start", ["{}_1_assignsubmission_file/", "{}/"], ids=["Moodle", "plain"])
def test_names_are_shortened_to_fit_the_longest_path_that_windows_takes(course, monkeypatch, start):
    monkeypatch.setattr("padgrade.formats.files.MAX_PATH", 255)
    own, long = start.format("Ann" * 60), "x" * 190
    others = {f"{own}{long}/{long}/a.txt": b"deep", f"{long}.txt": b"stray"}
    others |= {f"{own}{long[:90]}{n}{long[:90]}.txt": b"alike %d" % n for n in (1, 2)}
    download = others | {
        f"{own}{long}.ipynb": RIGHT,
        start.format("Bo").replace("1", "2") + NAME: WRONG,
    }
    assert "2 new" in bring(course, download)
    assert [score for _status, score in statuses(course).values()] == [8, 7]
    kept = {path: path.read_bytes() for path in course.rglob("*") if path.is_file()}
    assert set(download.values()) <= set(kept.values())
    assert max(len(str(path)) for path in kept) < 260
    assert "2 unchanged" in bring(course, download)


def test_a_student_whose_folder_has_other_capitals_is_graded_once(course):
    (course / "submitted/B01/an earlier assignment").mkdir(parents=True)
    bring(course, {"b01.ipynb": RIGHT})
    [work] = course.glob(f"submitted/*/{LESSON}")
    handed_in = {id: mark for id, mark in statuses(course).items() if mark[0] != "missing"}
    assert handed_in == {work.parent.name: ("graded", 8)}


def test_a_damaged_download(course):
    data = zipped({f"a_1_2_{NAME}": RIGHT, f"b_3_4_{NAME}": RIGHT})
    bring(course, data[:200] + bytes(50) + data[250:])
    assert statuses(course) == {"1": ("unreadable", None), "3": ("graded", 8)}
    assert "1 resubmitted" in bring(course, data)
    (course / "cut.zip").write_bytes(data[:-40])
    for source, words in [(course / "cut.zip", "Download it again"), (course, "the course itself")]:
        assert words in padgrade("grade", LESSON, "--course", course, "--from", source, fails=True)


@pytest.mark.parametrize(
    ("names", "roster", "students"),
    [
        (["ann.ipynb", "bo/a.ipynb", "bo/b.py", "cy.zip", "notes.txt"], [], ["ann", "bo", "cy"]),
        (["all/ann.ipynb", "all/bo (1).ipynb"], [], ["ann", "bo"]),
        ([f"ann/{NAME}"], [], ["ann"]),
        (
            ["Mon/s1.ipynb", "Mon/s2/a.ipynb", "Tue/s3.ipynb"],
            ["s1", "s2", "s3"],
            ["s1", "s2", "s3"],
        ),
        ([f"submitted/ann/{LESSON}/{NAME}"], [], ["ann"]),
        ([f"ann_{NAME}", "05 Padding - bo.ipynb", f"2027_{NAME}"], [], ["2027", "ann", "bo"]),
        ([NAME, "05_padding (2).ipynb", "Untitled1.ipynb"], [], []),
        (["12_10_networks.ipynb", "13_10_networks.ipynb"], [], ["12", "13"]),
        (["S1 Ann.ipynb", "s10.ipynb", "s1_s2.ipynb", "eve.ipynb"], ["s1", "s2"], ["s1"]),
        (
            [f"11_22_{NAME}", f"late_12_23_{NAME}", f"_13_24_{NAME}", "a_14_text.html"],
            [],
            ["11", "12", "13", "14"],
        ),
        (
            [f"HW_1_{u}_attempt_2027-01-01-00-00-00_a.ipynb" for u in ("j_doe", "k")],
            [],
            ["j_doe", "k"],
        ),
    ],
)
def test_whose_file_is_whose(names, roster, students):
    roster = Roster(map(RosterRow, roster))
    uploads = find_uploads(Download(names, lambda name: "", [LESSON, "10_networks"], roster))
    assert sorted(upload.attempt.platform_id for upload in uploads) == students


def test_the_choice_of_a_column(course):
    hand_in(course, "ann", solved())
    grade(course)
    sheet = "Student;ID;SIS Login ID;{}\nPoints Possible;;;10,00;10,00\nA;1;ANN;{};{}\n"
    for headings, words in [
        ("05_padding a (1);05_padding b (2)", "more than one column"),
        ("Quiz (1);Essay (2)", "no column"),
    ]:
        (course / "sheet.csv").write_text(sheet.format(headings, "", ""), newline="")
        said = fill(course, "canvas", fails=True)[0]
        assert words in said and all(heading in said for heading in headings.split(";"))
    mark_by_hand(course, "ann", 0.5)
    for wanted in ("essay", "2", "Essay (2)"):
        filled = fill(course, "canvas", "--column", wanted)[1].decode()
        assert filled == "Student;ID;SIS Login ID;Essay (2)\nPoints Possible;;;10,00\nA;1;ANN;8,5\n"
    (course / "sheet.csv").write_text("Student,ID,04_case_split (1)\nA,ann,3\n")
    assert "no column" in fill(course, "canvas", fails=True)[0]
    (course / "sheet.csv").write_text("Student,ID,Midterm (1)\nA,ann,93\n")
    assert "no column" in fill(course, "canvas", fails=True)[0]
    (course / "sheet.csv").write_bytes(b"Student,ID,Homework (1)\nA,ann,\n")
    assert fill(course, "canvas")[1].endswith(b"A,ann,8.5\n")
    assert "not a Moodle grade sheet" in fill(course, "moodle", fails=True)[0]
    assert "--sheet" in padgrade("export", LESSON, "--format", "canvas", fails=True)


def test_an_id_is_never_cut_into():
    names = ["lisa2.ipynb", "ma2345.ipynb", "a2_bo.ipynb", "cy-A2.ipynb", "陳a2.ipynb"]
    uploads = find_uploads(Download(names, str, ["a2", "a2"]))
    assert [each.attempt.platform_id for each in uploads] == ["lisa2", "ma2345", "bo", "cy", "陳"]


@pytest.mark.parametrize(
    ("points", "out_of"), [("3.125", 3.125), ("3,125", 3.125), ("1,000", 1000)]
)
def test_blackboards_points(tmp_path, points, out_of):
    (tmp_path / "a.csv").write_text(f'Username,"HW [Total Pts: {points} Score] |12"\nann,\n')
    assert read_layout(Platform.BLACKBOARD, Table(tmp_path / "a.csv")).columns[0].out_of == out_of
