"""What a real Moodle gave, in tests/data/moodle, gets the marks that are known to be right."""

import csv
import json
import os
import re
import shutil
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import time_machine

from markers import as_moodle_reads, mark, pages, send_back
from support import LESSON, ROOT, export, padgrade

pytestmark = pytest.mark.slow

RECORDED = ROOT / "tests/data/moodle"
THAT_MORNING = datetime(2027, 1, 1, 8, tzinfo=ZoneInfo("Asia/Taipei"))
A, B, A_AGAIN = "padding-1-rexA", "padding-2-rexB", "padding-3-rexA-again"
NED_LATE = "padding-5-ned-late"
WRITTEN = {  # by a word in the answer
    **dict.fromkeys(["amy", "ben", "cara", "rexA", "ned", "gA"], 2),
    **{"wang": 1.5, "olga": 1.5, "sam1": 1, "sam2": 0.5, "rexB": 0},
    **{"gB": 1, "gC": 1, "gDefault": 0},
}
# Out of 10, by the start of the email address. Uma's file is cut short.
PADDING = {"amy": 10, "ben": 9, "cara": 7, "wang": 3.5, "sam1": 9, "sam2": 5.5, "zoe": 0}
PADDING |= {"rex": 10, "olga": 9.5}
GROUPS = {"amy ben": 10, "wang sam1": 5.4, "cara sam2 zoe": 3, "rex olga": 8}
PAIRS = {member: score for members, score in GROUPS.items() for member in members.split()}
REOPEN = {"amy": 10, "ben": 9, "wang": 3.5, "sam1": 9, "sam2": 5.5}


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel(THAT_MORNING.timestamp()) as clock:
        yield clock


@pytest.fixture
def course(small_course):
    shutil.copy(RECORDED / "course.toml", small_course)
    return small_course


@pytest.fixture
def pairs(course):
    padgrade("release", "pairs", "--course", course)
    return course


def saved_now(course, name):
    """Return a copy of a recording, as a browser would save it now."""
    path = shutil.copyfile(RECORDED / name, course.parent / name)
    os.utime(path, (time.time(), time.time()))
    return path


def bring_in(course, name, lesson=LESSON):
    """Grade a download, and mark its written answers."""
    padgrade("grade", lesson, "--course", course, "--from", saved_now(course, f"{name}.zip"))
    mark(course, lesson=lesson)
    given = {f"TOKEN{word}END": (score, "") for word, score in WRITTEN.items()}
    for page in pages(course, lesson):
        mark(course, "--from", send_back(page, given), lesson=lesson)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["Email address"].split("@")[0]: row for row in csv.DictReader(file)}


def fill(course, name, lesson=LESSON):
    """Return the marks in a worksheet once it is filled in, out of 10."""
    filled = course.parent / "filled.csv"
    files = ["--sheet", saved_now(course, f"{name}.csv"), "--output", filled]
    padgrade("export", lesson, "--course", course, "--format", "moodle", *files)
    return {
        who: round(10 * float(row["Grade"]) / float(row["Maximum Grade"]), 6)
        for who, row in rows_of(filled).items()
        if row["Grade"]
    }


def sent_back(course, lesson=LESSON):
    """Return the mark on each page of the feedback zip, by Moodle's number for its owner."""
    packed = course.parent / "feedback.zip"
    padgrade("feedback", lesson, "--course", course, "--format", "moodle", "--output", packed)
    return {
        number: float(total[1])
        for number, files in as_moodle_reads(packed).items()
        if (total := re.search(r'class="total"><b>([\d.]+) of 10<', files[f"{LESSON}.html"]))
    }


def by_participant(right, name):
    rows = rows_of(RECORDED / f"{name}.csv")
    return {int(rows[who]["Identifier"].split()[1]): score for who, score in right.items()}


def by_name(*rights):
    """Return each student's name and total, sorted. Two of them share a name."""
    rows = rows_of(RECORDED / f"{A}.csv")
    return sorted(
        (plain(rows[who]["Full name"]), round(sum(each.get(who, 0) for each in rights), 6))
        for who in set().union(*rights)
    )


def plain(name):
    """Return a name without what tells namesakes apart, or what a folder's name leaves out."""
    return name.split(" (")[0].replace("'", "")


def final_marks(course, lesson=LESSON):
    rows = export(course, lesson).items()
    return sorted((plain(id), row["score"]) for id, row in rows if row["final"])


def final_totals(course):
    path = course.parent / "term.json"
    padgrade("export", "--course", course, "--format", "json", "--output", path)
    rows = json.loads(path.read_text(encoding="utf-8"))
    known = [row for row in rows if row["final"] and row["total"] is not None]
    return sorted((plain(row["student"]), row["total"]) for row in known)


def asks_nothing(course, lesson=LESSON):
    return f"answer {lesson} " not in padgrade("answer", lesson, "--course", course)


def assert_everywhere(course, right, sheet):
    assert fill(course, sheet) == right
    assert sent_back(course) == by_participant(right, sheet)
    assert final_marks(course) == final_totals(course) == by_name(right)
    assert asks_nothing(course)


def test_each_download_with_its_worksheet(course):
    for name, rex in [(A, 10), (B, 2), (A_AGAIN, 10)]:
        bring_in(course, name)
        assert asks_nothing(course)
        assert_everywhere(course, PADDING | {"rex": rex}, name)
    assert_everywhere(course, PADDING, "padding-4-after-upload")
    bring_in(course, NED_LATE)
    assert_everywhere(course, PADDING | {"ned": 9}, NED_LATE)
    assert_everywhere(course, PADDING | {"ned": 9}, "padding-7-fresh")


def test_nothing_leaves_before_the_worksheet_gives_the_times(course):
    bring_in(course, A)
    assert set(final_marks(course) + final_totals(course)) <= {("Zoë Zero", 0)}


@pytest.mark.parametrize(
    "order",
    [
        (A_AGAIN, B, A, B),
        *(
            pytest.param(order, marks=pytest.mark.slow)
            for order in [(A, A_AGAIN, B), (B, A, A_AGAIN), (B, A_AGAIN, A), (A_AGAIN, A, B)]
        ),
    ],
    ids=" ".join,
)
def test_downloads_and_worksheets_in_another_order(course, order):
    for name in order:
        bring_in(course, name)
        fill(course, name)
    assert_everywhere(course, PADDING, A_AGAIN)


def test_older_downloads_and_worksheets_change_nothing_a_year_on(course, clock):
    clock.shift(timedelta(days=365))
    bring_in(course, NED_LATE)
    fill(course, NED_LATE)
    before = export(course)
    for name in (B, A):
        bring_in(course, name)
        fill(course, name)
        assert export(course) == before
    assert_everywhere(course, PADDING | {"ned": 9}, NED_LATE)


def assert_pairs_leave(course):
    bring_in(course, "pairs-1", "pairs")
    assert asks_nothing(course, "pairs")
    assert fill(course, "pairs-1", "pairs") == PAIRS
    assert sent_back(course, "pairs") == {1: 10, 2: 5.4, 3: 3}  # the default group has no number
    assert asks_nothing(course, "pairs")


def test_pairs_with_no_roster(pairs):
    assert_pairs_leave(pairs)
    assert sorted(score for _, score in final_marks(pairs, "pairs")) == [3, 5.4, 8, 10]


def test_pairs_after_another_assignment(pairs):
    bring_in(pairs, A)
    fill(pairs, A)
    assert_pairs_leave(pairs)
    assert final_marks(pairs, "pairs") == by_name(PAIRS)
    assert final_marks(pairs) == by_name(PADDING)
    assert final_totals(pairs) == by_name(PADDING, PAIRS)


@pytest.mark.parametrize("roster", ["pairs-1", pytest.param(A, marks=pytest.mark.slow)])
def test_pairs_with_a_worksheet_as_the_roster(pairs, roster):
    shutil.copy(RECORDED / f"{roster}.csv", pairs / "roster.csv")
    settings = pairs / "course.toml"
    settings.write_text(f'roster = "roster.csv"\n{settings.read_text()}')
    assert_pairs_leave(pairs)
    assert final_marks(pairs, "pairs") == final_totals(pairs) == by_name(PAIRS)

    bring_in(pairs, A)  # the groups of one assignment are not another's
    assert fill(pairs, A) == PADDING and asks_nothing(pairs)
    assert final_totals(pairs) == by_name(PADDING, PAIRS)


def test_reopening_costs_nothing_and_removed_work_is_held(course):
    bring_in(course, "reopen-1")
    assert_everywhere(course, REOPEN, "reopen-1")
    bring_in(course, "reopen-2")
    assert_everywhere(course, REOPEN, "reopen-2")

    bring_in(course, "reopen-3-removed")
    assert fill(course, "reopen-3-removed")["amy"] == 10
    others = {who: score for who, score in REOPEN.items() if who != "sam2"}
    assert final_marks(course) == final_totals(course) == by_name(others)
    assert sent_back(course) == by_participant(others, "reopen-1")


def test_the_time_of_a_reopening_is_not_that_of_the_work(course):
    bring_in(course, "reopen-1")
    assert fill(course, "reopen-2").get("amy") in (10, None)
    assert_everywhere(course, REOPEN, "reopen-1")
