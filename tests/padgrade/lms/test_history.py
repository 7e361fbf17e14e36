"""What is recorded stays, through a new roster, a renamed folder and a killed import."""

import itertools
import shutil

import pytest

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.lms import history, importing
from padgrade.marks import ledger
from padgrade.marks.store import Store
from support import (
    EXTRA_FIRST,
    LESSON,
    NAME,
    bring,
    export,
    grade,
    hand_in,
    mark_by_hand,
    padgrade,
    saved,
    settle,
    solved,
    zipped,
)

pytestmark = pytest.mark.slow

RIGHT, WRONG = saved(solved()), saved(solved(split_padding=EXTRA_FIRST))
CUT = RIGHT[:999]
POLICY = f"""timezone = "UTC"
[late]
percent_per_day = 10
[assignments.{LESSON}]
due = 2021-03-05
"""
GROUP_WORK = f"[assignments.{LESSON}]\ngroups = true"
DAY_LATE = b"2021-03-06 12:00"


def pair(course, **groups):
    settle(course, f'roster = "roster.csv"\n{GROUP_WORK}')
    rows = "".join(f"{id},{group}\n" for group, ids in groups.items() for id in ids.split())
    (course / "roster.csv").write_text(f"id,group\n{rows}")


def totals(rows):
    return {id: row["score"] for id, row in rows.items()}


def files_in(course):
    paths = (
        path
        for top in ("submitted", "attempts", "unmatched")
        for path in course.glob(f"{top}/**/*")
    )
    return {path.relative_to(course): path.read_bytes() for path in paths if path.is_file()}


def blackboard(user, day, work):
    return {f"HW_{user}_attempt_2021-03-0{day}-12-00-00_{NAME}": work}


def moodle(folder, work):
    return {f"{folder}_assignsubmission_file/{NAME}": work}


def moodle_marks(course, *rows):
    """Return the Grade column of a filled worksheet. A row is a number, a name and a day."""
    sheet = "Identifier,Full name,Grade,Maximum Grade,Last modified (submission)\n"
    sheet += "".join(f"P {number},{name},,10,2021-03-0{day} 12:00\n" for number, name, day in rows)
    (course / "sheet.csv").write_text(sheet)
    files = ["--sheet", course / "sheet.csv", "--output", course / "filled.csv", "--provisional"]
    padgrade("export", LESSON, "--course", course, "--format", "moodle", *files)
    return [line.split(",")[2] for line in (course / "filled.csv").read_text().splitlines()[1:]]


def rename(course, old, new):
    (course / "submitted" / old).rename(course / "submitted" / new)


@pytest.fixture(scope="module")
def first_pairs(course_with):
    course = course_with(LESSON)
    pair(course, red="a1 a2", blue="b1 b2", green="c1 c2", pink="d1 d2", none="solo")
    bring(course, {"a1.ipynb": RIGHT, "b1_b2.ipynb": WRONG, "solo.ipynb": WRONG})
    mark_by_hand(course, "a1", 2)
    return course


@pytest.fixture
def paired(first_pairs, tmp_path):
    """One pair has handed in under a member's name, one under both, and two not at all."""
    return shutil.copytree(first_pairs, tmp_path / "a course")


def pair_again(course):
    pair(course, red="c1 d1", blue="a1 b1", green="a2 c2", pink="b2 solo", none="d2")


def drop_some(course):
    pair(course, red="a1", blue="b2", green="c1 c2", pink="d1 d2")


def drop_the_roster(course):
    settle(course, GROUP_WORK)


@pytest.mark.parametrize("change", [pair_again, drop_some, drop_the_roster])
def test_a_new_roster_changes_no_mark(paired, change):
    def with_work(rows):
        return {id: row for id, row in rows.items() if row["status"] != "missing"}

    before = with_work(export(paired))
    assert totals(before) == {"a1": 10, "a2": 10, "b1": 7, "b2": 7, "solo": 7}
    assert before["a2"]["final"]
    change(paired)
    for rows in (export(paired), grade(paired), grade(paired, "--force")):
        assert with_work(rows) == before


@pytest.mark.parametrize("change", [pair_again, drop_some])
def test_a_resubmission_is_for_the_team_that_first_handed_in(paired, change):
    change(paired)
    bring(paired, {"a1.ipynb": WRONG, "b1_b2.ipynb": RIGHT, "solo.ipynb": RIGHT})
    assert totals(export(paired)) == {
        "a1": 9, "a2": 9, "b1": 8, "b2": 8, "solo": 8, **dict.fromkeys(["c1", "c2", "d1", "d2"])
    }  # fmt: skip


def test_latecomers_get_todays_partners_but_none_who_has_a_mark(paired):
    before = export(paired)
    pair_again(paired)
    bring(paired, {"c1.ipynb": WRONG, "c2.ipynb": RIGHT, "a1_b1.ipynb": RIGHT})
    rows = export(paired)
    assert all(rows[id] == before[id] for id in ("a1", "a2", "b1", "b2", "solo"))
    assert [rows[id]["score"] for id in ("c1", "d1", "c2", "d2", "a1_b1")] == [7, 7, 8, None, 8]
    marks = ledger.class_marks(Assignment.open(Course.open(paired), LESSON))
    teams = {student.id: student.team for student in marks.students}
    assert [teams[id] for id in ("a1", "c1", "d1", "c2")] == ["red", "red (2)", "red (2)", ""]


@pytest.mark.parametrize("change", [pair_again, drop_some])
def test_a_partners_late_copy_joins_the_first_team(paired, change):
    before = totals(export(paired))
    change(paired)
    hand_in(paired, "a2", RIGHT)
    assert totals(grade(paired)) == before
    hand_in(paired, "a2", WRONG)
    assert [id for id, row in grade(paired).items() if "flagged" in row["pending"]] == ["a1", "a2"]


def test_regroup_takes_todays_roster(course):
    pair(course, red="a1 a2", blue="b1 b2")
    assert "--regroup" not in bring(course, {"a1.ipynb": RIGHT, "b1.ipynb": WRONG})
    pair(course, red="a1 b2", blue="b1 a2")
    assert "--regroup" in padgrade("grade", LESSON, "--course", course)
    assert totals(export(course)) == {"a1": 8, "a2": 8, "b1": 7, "b2": 7}
    assert "--regroup" not in padgrade("grade", LESSON, "--course", course, "--regroup")
    pair(course, none="a1 a2 b1 b2")
    assert totals(grade(course)) == {"a1": 8, "a2": 7, "b1": 7, "b2": 8}
    assert totals(grade(course, "--regroup")) == {"a1": 8, "a2": None, "b1": 7, "b2": None}


def test_an_earlier_attempt_does_not_bring_back_an_earlier_team(course):
    pair(course, red="a1 a2")
    bring(course, {"a1.ipynb": RIGHT})
    bring(course, {"a1.ipynb": CUT})
    pair(course, none="a1 a2")
    grade(course, "--regroup")
    bring(course, {"a1.ipynb": RIGHT})
    assert totals(export(course)) == {"a1": 8, "a2": None}


def test_a_folder_named_after_a_group_is_recognised_later(course):
    bring(course, {"Team red.ipynb": RIGHT, "b1.ipynb": WRONG})
    pair(course, red="a1 a2", blue="b1 b2")
    assert totals(grade(course)) == {"a1": 8, "a2": 8, "b1": 7, "b2": None}


def test_anonymous_work_gets_its_team_when_its_author_is_named(course):
    pair(course, red="101 102")
    bring(course, {f"anon_aB3dE_5001_{NAME}": RIGHT})
    bring(course, {f"ann_101_5001_{NAME}": RIGHT})
    assert totals(export(course)) == {"101": 8, "102": 8}


@pytest.mark.parametrize(
    ("download", "is_fixed"),
    [
        (blackboard("11", 6, RIGHT), False),
        ({f"ann_LATE_11_501_{NAME}": RIGHT}, True),
        ({f"11/{NAME}": RIGHT, "11/timestamp.txt": DAY_LATE}, False),
        ({f"11/{NAME}": RIGHT, "11/timestamp.txt": DAY_LATE}, True),
    ],
    ids=["Blackboard", "Canvas, fixed by staff", "timestamp", "timestamp, fixed by staff"],
)
def test_a_renamed_folder_keeps_its_time(course, download, is_fixed):
    settle(course, POLICY)
    bring(course, download)
    if is_fixed:
        hand_in(course, "11", WRONG)
    before = grade(course)["11"]
    assert before["score"] == (6.3 if is_fixed else 7.2)
    for old, new in [("11", "ann"), ("ann", "anne")]:
        rename(course, old, new)
        assert grade(course)[new] == before | {"student": new}


@pytest.mark.parametrize("name", ["Amy", "Zoe"])
def test_a_renamed_folder_keeps_its_row_and_gets_the_next_attempt(course, name):
    settle(course, POLICY)
    bring(course, moodle("Lee_1", WRONG))
    moodle_marks(course, (1, "Lee", 6))
    rename(course, "Lee", name)
    assert grade(course)[name]["score"] == 6.3
    assert "1 resubmitted" in bring(course, moodle("Lee_1", RIGHT))
    assert [path.name for path in (course / "submitted").iterdir()] == [name]
    assert moodle_marks(course, (1, "Lee", 7)) == ["6.4"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (blackboard("11", 4, WRONG), blackboard("11", 6, RIGHT)),
        ({f"ann_11_501_{NAME}": WRONG}, {f"ann_LATE_11_502_{NAME}": RIGHT}),
    ],
    ids=["Blackboard", "Canvas"],
)
def test_later_work_does_not_get_the_time_that_an_older_backup_has(course, first, second):
    settle(course, POLICY)
    bring(course, first)
    backup = max(course.glob("backups/*")).read_bytes()
    bring(course, second)
    before = export(course)["11"]
    (course / "gradebook.db").write_bytes(backup)
    assert "lateness-unknown" in grade(course)["11"]["pending"]
    bring(course, second)
    assert before["score"] == 7.2 and export(course)["11"] == before


def test_the_same_files_do_not_get_another_students_time(course):
    settle(course, POLICY)
    bring(course, blackboard("a", 4, RIGHT) | blackboard("b", 7, RIGHT) | blackboard("c", 7, WRONG))
    for id in "abc":
        rename(course, id, f"{id}2")
    assert grade(course)["c2"]["score"] == 5.6
    hand_in(course, "d", WRONG)
    unknown = [id for id, row in grade(course).items() if "lateness-unknown" in row["pending"]]
    assert unknown == ["a2", "b2", "d"]


@pytest.mark.parametrize(
    ("start", "student", "score"),
    [
        ("ann_LATE_11_501_", "11", 7.2),
        ("Ann_1_assignsubmission_file/", "Ann", 8),
        ("HW_ann_attempt_2021-03-06-12-00-00_", "ann", 7.2),
    ],
)
def test_a_timestamp_in_a_platforms_upload_dates_nothing(course, start, student, score):
    settle(course, POLICY)
    bring(course, {start + NAME: RIGHT, f"{start}timestamp.txt": b"2021-03-01"})
    row = grade(course)[student]
    assert (row["score"], "lateness-unknown" in row["pending"]) == (score, student != "ann")


def test_staff_may_add_or_delete_a_timestamp_unless_the_platform_gave_a_time(course):
    settle(course, POLICY)
    bring(course, moodle("Ann_1", RIGHT))
    bring(course, blackboard("bo", 7, RIGHT))
    stamps = [course / "submitted" / id / LESSON / "timestamp.txt" for id in ("Ann", "bo")]
    for path in stamps:
        path.write_bytes(DAY_LATE)
    assert totals(grade(course)) == {"Ann": 7.2, "bo": 6.4}
    for path in stamps:
        path.unlink()
    assert totals(grade(course)) == {"Ann": 8, "bo": 6.4}


def test_a_replacement_keeps_its_time_when_staff_fix_it(course):
    settle(course, POLICY)
    hand_in(course, "ann", CUT).with_name("timestamp.txt").write_bytes(DAY_LATE)
    bring(course, {"ann.ipynb": WRONG})
    assert totals(export(course)) == {"ann": 6.3}
    hand_in(course, "ann", RIGHT)
    assert totals(grade(course)) == {"ann": 7.2}


@pytest.mark.parametrize(
    "downloads",
    [
        [moodle("Ann_1", WRONG) | moodle("Ann_2", CUT), moodle("Ann_1", RIGHT) | {"stray": b"?"}],
        [blackboard("a", 4, WRONG) | blackboard("a", 3, CUT), blackboard("a", 7, RIGHT)],
        [{f"anon_x_501_{NAME}": WRONG}, {f"a_11_501_{NAME}": WRONG}, {f"a_11_502_{NAME}": RIGHT}],
        [{f"a_LATE_11_501_{NAME}": CUT}, {"11.ipynb": RIGHT}],
    ],
    ids=["Moodle", "Blackboard", "Canvas", "a replacement"],
)
def test_the_same_downloads_again_change_nothing(course, downloads):
    settle(course, POLICY)
    for files in downloads:
        bring(course, files)
    before = export(course), files_in(course)
    for files in downloads:
        assert "Run just now: 0." in bring(course, files)
        assert (export(course), files_in(course)) == before


class Killed(BaseException):
    """Nothing in an import catches this, or tidies up after it."""


def import_until_killed(course, download, steps):
    """Import a download, and die before the step with this number. Return that step, or None."""
    count = itertools.count()

    def counted(function):
        def step(*arguments, **options):
            if next(count) == steps:
                raise Killed(function.__name__)
            return function(*arguments, **options)

        return step

    assignment = Assignment.open(Course.open(course), LESSON)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(history, "atomic_write", counted(history.atomic_write))
        patch.setattr(Store, "put", counted(Store.put))
        patch.setattr(shutil, "move", counted(shutil.move))
        patch.setattr(shutil, "rmtree", counted(shutil.rmtree))
        try:
            with ledger.recording_attempts(assignment) as facts:
                importing.import_download(assignment, facts, download)
        except Killed as killed:
            return str(killed)
    return None


def test_an_import_that_is_killed_at_any_step_loses_nothing(course, tmp_path):
    settle(course, POLICY)
    bring(course, blackboard("ann", 4, WRONG))
    download = tmp_path / "next.zip"
    later = blackboard("ann", 6, CUT) | blackboard("ann", 7, RIGHT) | blackboard("bo", 6, WRONG)
    download.write_bytes(zipped(later))
    whole = shutil.copytree(course, tmp_path / "whole")
    before, after = export(course), grade(whole, "--from", download)
    assert (totals(before), totals(after)) == ({"ann": 7}, {"ann": 6.4, "bo": 6.3})

    killed_at = []
    for steps in itertools.count():
        copy = shutil.copytree(course, tmp_path / str(steps))
        if not (step := import_until_killed(copy, download, steps)):
            break
        killed_at.append(step)
        if step in ("move", "rmtree"):  # it is recorded
            rows = {id: (row["score"], row["pending"]) for id, row in export(copy).items()}
            assert rows == dict.fromkeys(after, (None, ["not-graded"])), killed_at
            assert grade(copy) == after, killed_at
        else:
            assert (export(copy), files_in(copy)) == (before, files_in(course)), killed_at
            assert grade(copy, "--from", download) == after, killed_at
        assert files_in(copy) == files_in(whole) and not any(copy.glob(".incoming/*"))
    assert killed_at == ["atomic_write"] * 3 + ["put"] * 3 + ["move"] * 4 + ["rmtree"]
