"""Each kind of thing to do is shown with its evidence, and settled by the page's own forms."""

import csv
import io
import json
import os
import re
import shutil
import time
import zipfile
from urllib.parse import unquote_plus

import nbformat
import pytest

from markers import QUESTION, writing
from padgrade.course.folder import create_course
from screen import Client, script, served, text_of
from stored_courses import unpack
from support import (
    EXTRA_FIRST,
    LESSON,
    NAME,
    ROOT,
    bring,
    cell,
    editing,
    export,
    feedback,
    grade,
    hand_in,
    mark_by_hand,
    own_test,
    padgrade,
    settle,
    solved,
    start,
    zipped,
)

pytestmark = pytest.mark.slow

CHEAT = "def same_padding(n, k, s):\n    return padlib.same_padding(n, k, s)"
MOODLE = ROOT / "tests/data/moodle"


@pytest.fixture
def client(small_course):
    with served(small_course) as process:
        yield Client(process.address)


def standing(course):
    return {id: (row["score"], row["pending"]) for id, row in export(course).items()}


def test_causes_come_largest_first_and_one_answer_settles_the_like_cases(small_course, client):
    settle(small_course, "mark_written = false")
    for number in range(5):
        hand_in(small_course, f"s{number}", solved(same_padding=f"{CHEAT}  # {number}"))
    hand_in(small_course, "pdf", b"%PDF")
    grade(small_course)
    page = client.get("todo")
    shown = text_of(page)
    assert shown.index("calls the library's own") < shown.index("A file cannot be read")
    assert "return padlib.same_padding(n, k, s) # 0" in shown and "See all 5" in shown
    assert "# 4" in client.get("todo", cause="flag-calls-library")

    reply = client.press(page, "Accept these 5")
    assert [pending for _score, pending in standing(small_course).values()] == [
        ["unreadable"]
    ] + 5 * [[]]
    client.post("undo", **reply["undo"])
    assert standing(small_course)["s3"] == (5, ["flagged"])
    client.drop({"my work.ipynb": json.dumps(solved()).encode()}, student="pdf")
    assert standing(small_course)["pdf"] == (8, [])


def test_a_page_that_is_out_of_date_decides_nothing(small_course, client):
    hand_in(small_course, "ann", writing("Words", same_padding=CHEAT))
    grade(small_course)
    todo, student, term, back = (
        client.get(p, id="ann") for p in ("todo", "student", "term", "return")
    )
    mark_by_hand(small_course, "ann", 1)
    client.press(
        client.get("term"), 'name="zone"', date="2027-03-05", time="23:59", zone="Asia/Taipei"
    )
    before = export(small_course), (small_course / "course.toml").read_text()
    assert 'timezone = "Asia/Taipei"' in before[1]

    client.press(todo, "Accept the mark", 409)
    client.press(student, f'value="{QUESTION}"', 409, mark="2")
    client.press(term, 'name="zone"', 409, date="2027-04-01", time="12:00")
    assert "Reload" in client.press(back, "plain CSV", 409)["error"]
    assert (export(small_course), (small_course / "course.toml").read_text()) == before


def test_two_attempts_and_two_partners_are_side_by_side(small_course, client):
    settle(small_course, 'mark_written = false\nroster = "roster.csv"')
    (small_course / "roster.csv").write_text("id,group\n101,\nbo,pair\ncy,pair\n")
    bring(small_course, {"101.ipynb": solved()})
    bring(small_course, {f"ann_101_5_{NAME}": solved(split_padding=EXTRA_FIRST)})
    bring(small_course, {"bo.ipynb": solved()})
    page = client.get("todo")
    assert (
        "<mark>    return total - total // 2, total // 2</mark>" in page
        and "def pad_same" not in page
    )
    client.press(page, "Count this attempt", nth=1)
    client.wait()
    client.press(client.get("todo"), "each group shares")
    assert standing(small_course) == dict.fromkeys(["101", "bo", "cy"], (8, []))

    client.drop({"cy.ipynb": json.dumps(solved(split_padding=EXTRA_FIRST)).encode()})
    client.press(client.get("todo"), "Count only this work", nth=1)
    client.wait()
    assert standing(small_course) == {"101": (8, []), "bo": (7, []), "cy": (7, [])}
    client.press(client.get("history"), 'name="number" value')
    client.wait()
    assert standing(small_course)["bo"] == (8, ["flagged"])


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("notes.pdf", b"%PDF", "notes.pdf is not a zip"),
        ("cut.zip", zipped({NAME: solved()})[:500], "cut.zip is not a whole zip"),
        ("empty.zip", zipped({}), "empty.zip has no files"),
        (
            "other.zip",
            zipped({f"s{n}.ipynb": solved("02_same") for n in range(3)}),
            "other.zip are not for",
        ),
        ("list.csv", b"name,age\nAnn,20\n", "list.csv is not a grade sheet"),
        ("huge.csv", b"a,b\n" * 6_000_000, "huge.csv is over 20 MB"),
        (".DS_Store", b"", "no files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_gets_its_cause_on_the_page(small_course, client, name, data, words):
    reply = client.drop({name: data}, status=200 if name.endswith(".zip") else 400)
    said = reply.get("error") or text_of(client.get("assignment"))
    assert words in said and f"{os.sep}{name}" not in said and "--" not in said
    assert export(small_course) == {}


@pytest.mark.parametrize("order", ["sheet first", "zip first", "together", "as a folder"])
def test_moodles_recordings_give_the_command_lines_sheet(course_with, order):
    ours, theirs = course_with(LESSON), course_with(LESSON)
    zip, sheet = MOODLE / "padding-2-rexB.zip", MOODLE / "padding-2-rexB.csv"
    for course in (ours, theirs):
        text = (MOODLE / "course.toml").read_text()
        (course / "course.toml").write_text(
            text.replace("format = 1", "format = 1\nmark_written = false")
        )
    padgrade("grade", LESSON, "--course", theirs, "--from", zip)
    filled = theirs.parent / "filled.csv"
    padgrade(
        "export",
        LESSON,
        "--course",
        theirs,
        "--format",
        "moodle",
        "--sheet",
        sheet,
        "--output",
        filled,
    )

    work, marks = {zip.name: zip.read_bytes()}, {sheet.name: sheet.read_bytes()}
    if order == "as a folder":
        with zipfile.ZipFile(zip) as archive:
            work = {
                f"all/{each.filename}": (
                    archive.read(each),
                    time.mktime((*each.date_time, 0, 0, -1)),
                )
                for each in archive.infolist()
                if not each.is_dir()
            }
    with served(ours) as process:
        client = Client(process.address)
        for files in {"sheet first": [marks, work], "together": [work | marks]}.get(
            order, [work, marks]
        ):
            client.drop(files)
        assert standing(ours) == standing(theirs)
        assert client.press(client.get("return"), "filled sheet") == filled.read_bytes()
        tally = json.loads(client.get("tally"))
    assert tally["returned"] == tally["final"] > 0


def test_a_mark_that_changes_is_no_longer_returned(small_course, client):
    settle(small_course, "mark_written = false")
    bring(small_course, {f"ann_101_1_{NAME}": solved(), f"bo_102_2_{NAME}": solved()})
    client.drop(
        {"grades.csv": b"Student,ID,Quiz (6),Essay (7)\nPoints,,5,16\nAnn,101,3,16\nBo,102,4,\n"}
    )
    assert "Choose it above" in client.get("return")
    page = client.get("return", column="Essay (7)")
    assert "changes the mark in 1 of its 2 rows" in page
    assert client.press(page, "filled sheet").endswith(b"Ann,101,16\nBo,102,16\n")
    assert (
        len(zipfile.ZipFile(io.BytesIO(client.press(page, "Download the feedback"))).namelist())
        == 2
    )
    assert json.loads(client.get("tally"))["returned"] == 2
    client.press(client.get("student", id="101"), 'name="by"', by="-1,5", reason="Why")
    assert json.loads(client.get("tally"))["returned"] == 1


def test_marking_goes_on_beside_a_grade_in_a_terminal(small_course, client):
    for number in range(30):
        hand_in(small_course, f"s{number}", writing(f"Answer {number}"))
    grade(small_course)
    answers = script(client.get("marking", question=QUESTION), "facts")["answers"]
    with start("grade", LESSON, "--course", small_course, "--force") as grading:
        for answer in answers:
            reply = client.post(
                "give", question=QUESTION, versions=json.dumps(answer["versions"]), line="2", mark=2
            )
            assert reply["is_saved"]
            time.sleep(0.15)
        assert grading.wait() == 0
    assert set(map(str, standing(small_course).values())) == {"(10.0, [])"}


def test_grading_is_stopped_and_then_finished(small_course, client):
    slow = f"import time; time.sleep(0.5)\n{EXTRA_FIRST}"
    for number in range(24):
        hand_in(small_course, f"s{number}", writing(f"Answer {number}", split_padding=slow))
    client.press(client.get("assignment"), ">Grade</button>")
    while json.loads(client.get("job"))["progress"][0] < 6:
        time.sleep(0.05)
    assert "busy" in client.post("grade", 400)["error"]
    client.press(client.get("students"), "Stop")
    assert "What was finished is kept" in client.get("assignment")
    left = sum(pending == ["not-graded"] for _score, pending in standing(small_course).values())
    assert 0 < left < 24
    client.press(client.get("todo"), ">Grade</button>")
    client.wait()
    assert f"Graded just now: {left}." in client.get("assignment")


def test_an_assignment_is_released_from_the_term(small_course, client):
    (small_course / "source/own").mkdir()
    source = (small_course / "source" / LESSON / NAME).read_bytes()
    (small_course / "source/own" / NAME).write_bytes(source)
    client.assignment = "own"
    client.press(client.get("todo", 400), "Release")
    client.wait()
    assert (
        "Released own" in client.get("assignment")
        and (small_course / "release/own" / NAME).exists()
    )


def test_the_pages_on_the_disk_and_a_backup_are_up_to_date_when_it_ends(small_course):
    hand_in(small_course, "ann", writing("Words"))
    grade(small_course)
    with served(small_course) as process:
        client = Client(process.address)
        client.press(client.get("student", id="ann"), f'value="{QUESTION}"', mark="1.5")
    assert "9.5 of 10" in feedback(small_course, "ann")
    shutil.copy(max(small_course.glob("backups/*.db")), small_course / "gradebook.db")
    assert standing(small_course) == {"ann": (9.5, [])}


def test_a_mark_that_was_entered_on_the_platform_can_be_kept(small_course, client):
    settle(small_course, "mark_written = false")
    bring(small_course, {f"ann_101_1_{NAME}": solved()})
    client.drop({"grades.csv": f"Student,ID,{LESSON} (7)\nPoints,,100\nAnn,101,93.3\n".encode()})
    client.press(client.get("return"), "Keep the platform's mark")
    assert client.press(client.get("return"), "filled sheet").endswith(b"Ann,101,93.3\n")


def test_every_page_of_the_demo_opens_and_two_copies_of_a_module_are_told_apart(tmp_path):
    padgrade("demo", course := tmp_path / "demo")
    right = (course / "submitted/s001/layers/layers.py").read_text()
    (folder := course / "submitted/s001/layers/old").mkdir()
    (folder / "layers.py").write_text(right.replace("i * stride, j * stride", "i, j"))
    grade(course, lesson="layers")
    with served(course) as process:
        for name in (LESSON, "11_your_rule", "layers"):
            client = Client(process.address, name)
            for id in export(course, name):
                assert id in client.get("student", id=id) and client.get(
                    "feedback", id=id, notebook=name
                )
            for question in re.findall(r'question=([^"&]+)"', client.get("marking")):
                for answer in script(
                    client.get("marking", question=unquote_plus(question)), "facts"
                )["answers"]:
                    authors = json.dumps(list(answer["versions"]))
                    assert (
                        'class="theirs"'
                        in client.post("answer-html", question=answer["question"], authors=authors)[
                            "html"
                        ]
                    )
            assert all(client.get(path) for path in ("assignment", "alike", "todo", "return"))

        page = client.get("todo")
        assert "<mark>            top, left = i, j</mark>" in page
        client.press(page, 'value="old/layers.py"')
        client.wait()
        wrong = export(course, name)["s001"]
        assert wrong["final"] and wrong["score"] < wrong["max_score"]
        last = list(wrong["exercises"])[-1]  # for whose comment nbgrader has no place
        client.press(
            client.get("student", id="s001"), f'value="{last}"', mark="0.5", comment="Kept"
        )
    assert grade(course, "--force", lesson=name)["s001"]["exercises"][last]["comment"] == "Kept"


def test_the_column_is_remembered_and_a_sheet_that_was_not_uploaded_is_filled_again(
    small_course, client
):
    settle(small_course, "mark_written = false")
    bring(small_course, {f"ann_101_1_{NAME}": solved(), f"bo_102_2_{NAME}": solved()})
    client.drop(
        {"grades.csv": b"Student,ID,Quiz (6),Essay (7)\nPoints,,5,8\nAnn,101,3,\nBo,102,4,EX\n"}
    )
    client.press(client.get("return", column="Essay (7)"), "filled sheet")
    client.press(client.get("return"), "Excuse them here too")
    assert export(small_course)["102"]["status"] == "excused"
    page = client.get("return")
    assert "from before you downloaded a filled one" in page and "Choose it above" not in page
    client.press(page, "I did not upload it")
    assert (
        "from before" not in client.get("return")
        and not json.loads(client.get("tally"))["returned"]
    )


def test_a_second_test_of_one_cell_shows_that_cell_and_groups_only_like_code(small_course, client):
    with editing(small_course) as source:
        after = source.cells.index(cell(source, "split_padding")) + 1
        source.cells.insert(after, own_test("assert split_padding(1) == (0, 1)"))
    padgrade("release", LESSON, "--course", small_course)
    for id, code in enumerate([EXTRA_FIRST, EXTRA_FIRST, "def split_padding(total): return 7, 7"]):
        work = nbformat.read(small_course / "release" / LESSON / NAME, as_version=4)
        cell(work, "split_padding_answer").source = code
        hand_in(small_course, f"s{id}", work)
    grade(small_course)
    groups = script(client.get("marking", question="own"), "facts")["answers"]
    assert [len(each["versions"]) for each in groups] == [2, 1]
    authors = json.dumps(list(groups[1]["versions"]))
    assert "return 7, 7" in client.post("answer-html", question="own", authors=authors)["html"]


def test_a_course_with_nothing_in_it_says_what_to_do_and_takes_its_first_settings(tmp_path):
    with served(create_course(tmp_path, {}).root) as process:
        client = Client(process.address, "")
        page = client.get("term")
        assert "no assignment yet" in page
        late = {"percent_per_day": "5", "cap_percent": "100", "grace_minutes": "0"}
        assert (
            "Did you mean Asia/Taipei"
            in client.press(page, "Time zone", 400, timezone="Taipei", **late)["error"]
        )
        client.press(page, "Time zone", timezone="Asia/Taipei", **late)
        assert "Asia/Taipei" in text_of(client.get("history"))
    assert "Released" in padgrade("release", LESSON, "--course", tmp_path)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_course_from_an_earlier_release_opens_in_every_view(tmp_path, version):
    course = unpack(version, tmp_path) / "course"
    with served(course) as process:
        for name in (path.name for path in course.glob("results/*/")):
            client = Client(process.address, name)
            for path in ("assignment", "todo", "return", "history", "marking"):
                client.get(path)
            for id, row in export(course, name).items():
                shown = text_of(client.get("student", id=id))
                assert row["score"] is None or f"{row['score']:g} / {row['max_score']:g}" in shown


def test_a_moodle_groups_members_get_its_mark_whenever_the_class_list_comes(course_with):
    work = {name: (MOODLE / name).read_bytes() for name in ("pairs-1.zip", "pairs-1.csv")}
    terms = []
    for drops in (["roster", "take"], ["take", "roster"]):
        settle(course := course_with(LESSON), "mark_written = false")
        with served(course) as process:
            client = Client(process.address)
            for action in drops:
                sheet = {"list.csv": work["pairs-1.csv"]}
                client.drop(work if action == "take" else sheet, action=action)
            assert "Nothing handed in 2 students" in text_of(client.get("todo"))
            rows = csv.DictReader(io.StringIO(client.post("download-term").decode("utf-8-sig")))
            terms.append({row["student"]: row["total"] for row in rows})
    assert terms[0] == terms[1] and len(terms[0]) == 11
