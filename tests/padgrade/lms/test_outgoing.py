"""What leaves for a platform, read as the platform would read it. The students are generated."""

import csv
import html
import io
import json
import os
import random
import re
import shutil
import stat
import time
from unittest.mock import Mock

import openpyxl
import pytest

from markers import entries
from padgrade.execution.result import Ending, Result
from padgrade.formats.table import Table
from padgrade.lms.comments import add_comments
from padgrade.marks.model import Mark, NotebookMarks, StudentMarks
from padgrade.marks.outgoing import has_mark
from support import (
    LESSON,
    NAME,
    export,
    feedback,
    grade,
    hand_in,
    mark_by_hand,
    padgrade,
    posix,
    solved,
    zipped,
)

ESCAPES = "\x1b[2J\x9b0m\u202e"
COMMENT = 'Check n<k first, then "s>1" & a &lt; b.\n    Second line'
CANVAS = (
    f"Student,ID,SIS Login ID,Section,Notes,Quiz (7),{LESSON} (8),Current Score\n"
    "    Points Possible,,,,,5,10,(read only)\n"
    "Ann,1,ann,A,Old note,3,,60\nBo,2,bo,A,,,9.5,0\nCy,3,cy,A,,,,0\nDi,4,di,A,,,,0\n"
)
BLACKBOARD = (
    f"Last Name,First Name,Username,Quiz [Total Pts: 5 Score] |7,{LESSON} [Total Pts: 10 Score] |8,"
    "Feedback to Learner\nA,A,ann,3,,Old\nB,B,bo,,9.5,\nC,C,cy,,,\nD,D,di,,,\n"
)


@pytest.fixture(scope="module")
def graded_class(course_with):
    """Ann's 9.5 is final, Bo has 8 and an unmarked answer, and Cy's file cannot be read."""
    course = course_with(LESSON)
    for student, work in {"ann": solved(), "bo": solved(), "cy": b"{"}.items():
        hand_in(course, student, work)
    grade(course)
    mark_by_hand(course, "ann", 1.5, COMMENT)
    export(course)
    return course


@pytest.fixture
def course(graded_class, tmp_path):
    return shutil.copytree(graded_class, tmp_path / "a course")


def send(course, form, *options, output="filled.csv", fails=False):
    """Return what was said, and the rows that were written."""
    files = ["--sheet", course / "sheet.csv", "--output", course / output]
    said = padgrade(
        "export", LESSON, "--course", course, "--format", form, *files, *options, fails=fails
    )
    text = "" if fails else (course / output).read_text(encoding="utf-8")
    return said, list(csv.reader(io.StringIO(text)))


def pack(course, *options, output="feedback.zip", fails=False):
    options = ["--format", "zip", "--output", course / output, *options]
    said = padgrade("feedback", LESSON, "--course", course, *options, fails=fails)
    return said, {} if fails else {n.split("/")[0]: p for n, p in entries(course / output).items()}


def as_plain_text(stored):
    """A comment as a worksheet gives it, going by the recordings from Moodle 4.3."""
    return html.unescape(re.sub(r"<[^\s>][^>]*>", "", stored.replace("</p>", "   ")))


class Moodle:
    """Keeps marks, and comments as HTML. It skips a row that has changed since the download."""

    def __init__(self, course):
        self.course, self.rows = course, {name: ["", 0, ""] for name in ("ann", "bo", "cy")}

    def download(self):
        with (self.course / "sheet.csv").open("w", newline="", encoding="utf-8") as file:
            file.write(
                "Identifier,Full name,Grade,Maximum Grade,Last modified (grade),Feedback comments\n"
            )
            for number, (name, (mark, version, comment)) in enumerate(self.rows.items()):
                row = [f"Participant {number}", name, mark, 100, version, as_plain_text(comment)]
                csv.writer(file).writerow(row)
        os.utime(self.course / "sheet.csv", (time.time(),) * 2)  # a file's own clock is coarse

    def upload(self, *options):
        for _id, name, mark, _most, seen, comment in send(self.course, "moodle", *options)[1][1:]:
            held, version, earlier = self.rows[name]
            if int(seen) == version and (mark or comment != earlier):
                self.rows[name] = [f"{float(mark):.2f}" if mark else held, version + 1, comment]

    def shows(self, name):
        mark, _version, comment = self.rows[name]
        return mark, " ".join(as_plain_text(comment).split())


@pytest.mark.parametrize(
    ("form", "sheet", "width"), [("canvas", CANVAS, 5), ("blackboard", BLACKBOARD, 4)]
)
def test_a_sheet_has_only_final_marks_and_only_our_column(course, form, sheet, width):
    (course / "sheet.csv").write_text(sheet)
    before = export(course)
    said, rows = send(course, form)
    assert [row[-1] for row in rows[-4:]] == ["9.5", "9.5", "", ""]
    assert {len(row) for row in rows} == {width} and LESSON in rows[0][-1]
    assert "2 of 3 students" in said and f"padgrade mark {LESSON}" in said
    assert [row[-1] for row in send(course, form, "--provisional")[1][-4:]] == ["9.5", "8", "", ""]
    assert export(course) == before

    # That 8 may be on the platform by now, and this sheet's 9.5 would undo it.
    assert [row[2] for row in send(course, form)[1][-3:]] == ["ann", "cy", "di"]


@pytest.mark.parametrize(("written", "cell"), [(2, "3.125"), (-2.4, "1.75")])
def test_a_scaled_mark_keeps_the_decimals_of_its_maximum(course, written, cell):
    (course / "sheet.csv").write_text(BLACKBOARD.replace("Pts: 10", "Pts: 3.125"))
    mark_by_hand(course, "ann", written)
    assert send(course, "blackboard", "--provisional")[1][1][-1] == cell


def test_an_old_sheet_has_only_the_rows_that_are_filled(course, monkeypatch):
    """Marks may have been entered on the platform, though nothing has happened here since."""
    (course / "sheet.csv").write_text(CANVAS)
    monkeypatch.setattr("padgrade.lms.sent.time", Mock(time=lambda: time.time() + 86400))
    assert send(course, "canvas")[1][2:] == [["Ann", "1", "ann", "A", "9.5"]]


def test_the_zip_holds_pending_marks_back_and_tells_of_an_unreadable_file(course):
    said, pages = pack(course)
    assert list(pages) == ["ann", "cy"] and "1 of 3 students" in said
    assert not any(b"provisional" in page for page in pages.values())
    assert "provisional" in feedback(course, "bo")
    assert b"provisional" in pack(course, "--provisional")[1]["bo"]

    shutil.rmtree(course / "submitted/cy")
    for student in ("ann", "cy"):
        hand_in(course, student, solved("01_valid"))
    assert "every mark is pending" in pack(course, fails=True)[0]


def test_an_answer_that_nobody_marks_is_not_said_to_wait(course):
    (course / "course.toml").write_text("format = 1\nmark_written = false")
    page = pack(course)[1]["bo"]
    assert b"8 of 8" in page and b"not marked yet" not in page and b"provisional" not in page


def test_staff_see_the_mark_so_far(course):
    text = padgrade("export", LESSON, "--course", course, "--format", "csv")
    rows = {row["\ufeffstudent"]: row for row in csv.DictReader(io.StringIO(text))}
    assert [(rows[id]["score"], rows[id]["pending"]) for id in ("ann", "bo", "cy")] == [
        ("9.5", ""), ("8.0", "unmarked"), ("", "unreadable")
    ]  # fmt: skip
    assert "pending: unmarked" in (course / f"reports/{LESSON}.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("auto", "is_marked"), [(None, False), (0, True)])
def test_work_with_no_mark_at_all_is_not_a_zero(auto, is_marked):
    marks = [Mark("x", "x", 3, auto), Mark("y", "y", 2), Mark("free", "free", 0, 0)]
    student = StudentMarks("ann", "", [NotebookMarks("a", Result(Ending.RAN, []), marks)])
    assert has_mark(student) == is_marked


def test_moodles_comments_survive_round_trips(course):
    moodle, theirs = Moodle(course), "If n<k and s>1, see &amp; me."
    moodle.rows["bo"] = ["95.00", 1, f"<p>{html.escape(theirs)}</p>"]
    for _ in range(2):
        moodle.download()
        moodle.upload()
        assert moodle.shows("ann") == ("95.00", " ".join(f"why_ports_differ: {COMMENT}".split()))
        assert "<br>" in moodle.rows["ann"][2] and moodle.shows("bo") == ("95.00", theirs)

    moodle.download()
    moodle.upload("--provisional")
    assert re.fullmatch(rf"{theirs} \[padgrade: .* 8 of 10.*provisional.*\]", moodle.shows("bo")[1])
    mark_by_hand(course, "bo", 2)
    moodle.download()
    moodle.upload()
    assert moodle.shows("bo") == ("100.00", f"{theirs} [padgrade: You have 10 of 10.]")


def test_any_comment_keeps_its_words_and_does_not_grow(tmp_path):
    pieces = [*"<>&\"',;\n 陳é\\(*$", "   ", "<b>", "&lt;", "&#38;", "n<k", "word", "</p>"]
    draw = random.Random(0)
    for _ in range(150):
        theirs, ours = ("".join(draw.choices(pieces, k=8)) + "." for _ in range(2))
        comments = [f"q: {ours}"] * draw.randrange(2)
        stored = [f"<p>{html.escape(theirs)}</p>"]
        for _trip in range(3):
            with (tmp_path / "sheet.csv").open("w", newline="", encoding="utf-8") as file:
                rows = [["a", "b", "c"], [1, 2, as_plain_text(stored[-1])]]
                csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
            table = Table(tmp_path / "sheet.csv")
            add_comments(table, table.rows[1], 2, "", comments)
            stored.append(list(csv.reader(io.StringIO(table.as_bytes().decode())))[1][2])
        assert as_plain_text(stored[-1]).split() == " ".join([theirs, *comments]).split()
        assert stored[-1] == stored[-2]


def test_an_older_worksheet_is_refused_only_if_it_would_lose_a_correction(course):
    moodle = Moodle(course)
    moodle.download()
    moodle.upload()
    mark_by_hand(course, "bo", 2)
    moodle.upload("--comments")  # more marking, and nothing that was sent has changed
    assert moodle.shows("bo")[0] == "100.00"

    mark_by_hand(course, "ann", 1)
    assert "Download the worksheet again" in send(course, "moodle", fails=True)[0]
    shutil.copy2(course / "filled.csv", course / "sheet.csv")
    send(course, "moodle", fails=True)
    moodle.download()
    assert "Allow updating records" in send(course, "moodle")[0]  # and never uploaded

    mark_by_hand(course, "ann", 1, "Reworded.")
    send(course, "moodle", fails=True)
    moodle.download()
    moodle.upload()
    assert moodle.shows("ann")[0] == "90.00" and "Reworded." in moodle.shows("ann")[1]


def test_a_workbook_comes_out_as_csv_and_is_not_called_anything_else(course):
    book = openpyxl.Workbook()
    for row in csv.reader(io.StringIO(CANVAS)):
        book.active.append(row)
    book.save(course / "sheet.csv")
    assert send(course, "canvas")[1][2] == ["Ann", "1", "ann", "A", "9.5"]
    for name in ("filled.xlsx", "filled.XLS"):
        assert "filled.csv" in send(course, "canvas", output=name, fails=True)[0]


@posix
def test_an_output_never_replaces_an_input_or_reaches_students(course):
    (course / "sheet.csv").write_text(CANVAS)
    (course / "roster.csv").write_text("id\nann\n")
    (course / "course.toml").write_text('format = 1\nroster = "roster.csv"')
    (course / "download.zip").write_bytes(zipped({f"ann_1_2_{NAME}": solved()}))
    (course / "link.csv").symlink_to("sheet.csv")
    (course / "hard.csv").hardlink_to(course / "roster.csv")
    (course / "shared").symlink_to("release")
    inputs = ["download.zip", "hard.csv", "gradebook.db", "source/../secret_seed", "course.toml"]
    before = [(course / name).read_bytes() for name in inputs]
    for name in [*inputs, f"source/{LESSON}/a.csv", "shared/a.csv", f"submitted/ann/{LESSON}/a"]:
        send(course, "canvas", output=name, fails=True)
        pack(course, output=name, fails=True)
        padgrade(
            "export", "--course", course, "--format=csv", "--output", course / name, fails=True
        )
    for name in ("sheet.csv", "link.csv"):
        send(course, "canvas", output=name, fails=True)
    assert [(course / name).read_bytes() for name in inputs] == before


@pytest.mark.parametrize("folder", ["Release", "FEEDBACK"])
def test_an_output_does_not_reach_students_by_other_capitals(course, folder):
    (course / "sheet.csv").write_text(CANVAS)
    assert "can reach students" in send(course, "canvas", output=f"{folder}/a.csv", fails=True)[0]


@posix
def test_an_output_keeps_its_permissions(course):
    (course / "sheet.csv").write_text(CANVAS)
    outputs = [course / "filled.csv", course / "feedback.zip"]
    for path in outputs:
        path.touch(0o600)
    for _ in range(2):
        send(course, "canvas")
        pack(course)
    assert {stat.S_IMODE(path.stat().st_mode) for path in outputs} == {0o600}


@posix
def test_no_escape_code_reaches_a_terminal(course, monkeypatch):
    hand_in(course, f"x{ESCAPES}", solved())
    mark_by_hand(course, "ann", 2, ESCAPES)
    (course / "sheet.csv").write_text(CANVAS.replace("Di", ESCAPES), encoding="utf-8")
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _stream: True)
    commands = [["--format=csv"], ["--format=json"], ["--format=canvas", "--sheet=sheet.csv"]]
    monkeypatch.chdir(course)
    for options in commands:
        for name in ([], [LESSON]):
            assert not set(padgrade("export", *name, *options)) & set("\x1b\x9b\u202e")
    assert export(course)["ann"]["exercises"]["why_ports_differ"]["comment"] == ESCAPES


def test_feedback_with_a_secret_in_it_is_not_packed(course):
    seed = (course / "secret_seed").read_text().strip()
    mark_by_hand(course, "ann", 2, f"Pasted by mistake: {seed}")
    assert "the seed" in pack(course, fails=True)[0] and not (course / "feedback.zip").exists()


def test_a_course_that_cannot_be_written_still_exports(course):
    url = json.dumps(f"sqlite:///file:{course / 'gradebook.db'}?mode=ro&uri=true")
    with (course / "nbgrader_config.py").open("a") as file:
        file.write(f"c.CourseDirectory.db_url = {url}\n")
    (course / "sheet.csv").write_text(CANVAS)
    assert send(course, "canvas")[1][2][-1] == "9.5"
