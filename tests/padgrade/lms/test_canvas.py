"""Canvas's names for groups and for anonymous work, and its own late policy. All is generated."""

import pytest

from padgrade.lms.downloads import read_canvas_names
from support import LESSON, NAME, export, mark_by_hand, padgrade, settle, solved, zipped


@pytest.mark.parametrize(
    ("names", "roster", "users"),
    [
        (["1_101_5001_x", "team_2_102_5002_x"], [], ["101", "102"]),
        (["team_2_102_5002_x"], [], [None]),
        (["team_2_102_5002_x"], ["102"], ["102"]),
        (["team_2_102_5002_x"], ["2", "102"], [None]),
        (["a_101_5001_x", "team_2_102_5002_x"], ["2"], ["101", None]),
        (["lab_3_4_LATE_102_5002_7_x"], [], ["102"]),
        (["a_11_501_x", "b_12_502_410012345_x", "c_13_503_600_x"], [], ["11", "12", None]),
        (["a_11_501_10_networks"], [], ["11"]),
        (["LATE_anon_Zz9Qx_5002_x", "anon_12345_5003_7_x"], [], ["anon_Zz9Qx", "anon_12345"]),
    ],
)
def test_which_number_is_the_users(names, roster, users):
    found = read_canvas_names([f"{name}.ipynb" for name in names], ["10_networks"], roster)
    assert [each and each.user for each in found.values()] == users


def test_anonymous_work_keeps_its_marks_when_the_names_come(course):
    def bring(*names):
        (course / "a.zip").write_bytes(zipped({f"{name}_{NAME}": solved() for name in names}))
        return padgrade("grade", LESSON, "--course", course, "--from", course / "a.zip")

    def fill():
        files = ["--sheet", course / "sheet.csv", "--output", course / "filled.csv"]
        files.append("--provisional")
        said = padgrade("export", LESSON, "--course", course, "--format", "canvas", *files)
        return said, (course / "filled.csv").read_text()

    sheet = "Student,ID,05_padding (8)\nPoints Possible,,10\nAnn,101,{}\nBo,102,{}\n".format
    (course / "sheet.csv").write_text(sheet("", ""))
    settle(course, 'roster = "sheet.csv"\n[late]\npercent_per_day = 10')
    anonymous = "anon_aB3dE_5001", "LATE_anon_Zz9Qx_5002"
    assert "Canvas download: 2 new" in bring(*anonymous)
    mark_by_hand(course, "anon_aB3dE", 3)
    said, filled = fill()
    assert filled == sheet("", "") and "Post the grades in Canvas first" in said

    said = bring("ann_101_5001", "bo_LATE_102_5002", "team_4000_5000_6000")
    assert "2 unchanged" in said and "unmatched/05_padding/: team_4000" in said
    assert (course / "unmatched" / LESSON / f"team_4000_5000_6000_{NAME}").is_file()
    assert "2 unchanged" in bring(*anonymous)
    said, filled = fill()
    assert filled == sheet("11", "7.2") and "over the maximum: 101 (Ann): 11" in said
    assert "a question with no answer: 1 (102)" in said and "Anonymous" not in said
    assert list(export(course)) == ["101", "102"]
