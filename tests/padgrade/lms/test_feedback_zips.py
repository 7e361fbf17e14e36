"""Each zip of feedback, read as its platform would read it. The downloads are generated."""

import io
import json

import nbformat

import homework
from markers import QUESTION, as_canvas_reads, as_moodle_reads, entries, mark, pages, shown, writing
from support import (
    EXTRA_FIRST,
    LESSON,
    NAME,
    bring,
    cell,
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

CUT = saved(solved())[:999]


def pack(course, form, *options, lesson=LESSON, fails=False):
    output = course / "feedback.zip"
    arguments = [lesson, "--course", course, "--format", form, "--output", output, *options]
    arguments.append("--provisional")  # most written answers are not marked
    return padgrade("feedback", *arguments, fails=fails), output


def text_of(data):
    notebook = nbformat.reads(data.decode(), as_version=4)
    nbformat.validate(notebook)
    return "\n".join(cell.source for cell in notebook.cells)


def from_moodle(folders):
    return {f"{name}_assignsubmission_file/{NAME}": work for name, work in folders.items()}


def test_moodle(course):
    settle(course, 'roster = "roster.csv"')
    (course / "roster.csv").write_text("id\nAbsent One\n")
    works = {"Ann_van_Lee_11": writing("First"), "陳 甲_12": writing("Good"), "Cut_13": CUT}
    bring(course, from_moodle(works | {"Twin_14": writing("Ours"), "Twin_15": writing("By email")}))
    hand_in(course, "emailed", solved())
    grade(course)
    hand_in(course, "new", solved())
    mark_by_hand(course, "陳 甲", 2, "Well put.")
    said, output = pack(course, "moodle")
    got = {number: files[f"{LESSON}.html"] for number, files in as_moodle_reads(output).items()}
    expected = {11: "First", 12: "Well put.", 13: "cut short", 14: "Ours", 15: "By email"}
    assert {n: [w for w in expected.values() if w in page] for n, page in got.items()} == {
        number: [words] for number, words in expected.items()
    }
    assert "under their name: Absent One." in said and "not graded: 1 (new)." in said
    assert "the worksheet too: emailed." in said and "no mark, and tells them why: Cut." in said
    assert said.index("Upload grading worksheet") < said.index("multiple feedback files in a zip")


def test_a_moodle_group_gets_one_folder_under_its_own_number(course):
    settle(course, 'roster = "sheet.csv"')
    sheet = course / "sheet.csv"
    rows = ["Participant 1,Ann,Team 1", "Participant 2,Bo,Team 1", "Participant 7,Cy,Team 2"]
    sheet.write_text(
        "Identifier,Full name,Group,Grade,Maximum Grade\n" + ",,10\n".join([*rows, ""])
    )
    bring(course, from_moodle({"Team 1_7": writing("Ours")}))
    hand_in(course, "Cy", writing("By email"))
    grade(course)
    said, output = pack(course, "moodle", "--sheet", sheet)
    [(number, files)] = as_moodle_reads(output).items()
    assert number == 7 and "feedback for Team 1" in files[f"{LESSON}.html"]
    assert "surely theirs; use a plain zip: Cy." in said
    assert sorted(entries(pack(course, "zip")[1])) == [
        f"{s}/{LESSON}.html" for s in ("Ann", "Bo", "Cy")
    ]


def test_a_moodle_groups_members_are_not_said_to_get_nothing(course):
    settle(course, 'roster = "roster.csv"')
    (course / "roster.csv").write_text("id\nAnn O'Neil\nBo\nCy\nDi\n")
    rows = ["1,Ann O'Neil,Team_A", "2,Bo,Team_A", "3,Cy,Default group", "4,Di,Team D"]
    (sheet := course / "sheet.csv").write_text(
        "Identifier,Full name,Group,Grade,Maximum Grade\n"
        + "".join(f"Participant {row},,10\n" for row in rows)
    )
    bring(course, from_moodle({"Team A_1": writing("Ours"), "Default group": writing("Ours")}))
    assert "Unless they get their Moodle group's file" in pack(course, "moodle")[0]
    padgrade("export", LESSON, "--course", course, "--format", "moodle", "--sheet", sheet)
    said, output = pack(course, "moodle")
    assert list(as_moodle_reads(output)) == [1]
    assert "No work is under their name: Di." in said and "use a plain zip: Cy." in said


def test_the_worksheet_reaches_a_partner_with_no_folder(course):
    settle(course, f'roster = "roster.csv"\n[assignments.{LESSON}]\ngroups = true')
    (course / "roster.csv").write_text("id,group\nAnn,a\nBo,a\n")
    sheet = course / "sheet.csv"
    sheet.write_text(
        "Identifier,Full name,Grade,Maximum Grade\nParticipant 1,Ann,,10\nParticipant 2,Bo,,10\n"
    )
    bring(course, from_moodle({"Ann_1": writing("Ours")}))
    said, output = pack(course, "moodle")
    assert list(as_moodle_reads(output)) == [1] and "the worksheet too: Bo." in said
    got = as_moodle_reads(pack(course, "moodle", "--sheet", sheet)[1])
    assert list(got) == [1, 2] and "feedback for Bo" in got[2][f"{LESSON}.html"]


def test_canvas(course):
    settle(course, f'roster = "roster.csv"\n[assignments.{LESSON}]\ngroups = true')
    (course / "roster.csv").write_text("id,group\n101,\n102,a\n103,a\n104,\n105,\n106,\n107,\n")
    script = "\n\n".join(cell.source for cell in solved().cells if cell.cell_type == "code")
    bring(
        course, {f"ann_101_5001_{NAME}": writing("First"), f"di_105_5002_{NAME}": writing("Good")}
    )
    bring(
        course,
        {
            f"ann_LATE_101_5011_{LESSON}-1.ipynb": writing("Second", split_padding=EXTRA_FIRST),
            "ann_LATE_101_5012_notes.csv": b"1,2",
            f"team_2_102_5013_{NAME}": writing("Ours"),
            "cy_104_5014_work.zip": zipped({NAME: writing("Zipped")}),
            f"di_105_5015_{LESSON}-1.ipynb": CUT,
            "ed_106_5016_work.py": script.encode(),
            "flo_107_text.html": b"<p>Sorry</p>",
            f"anon_Zz9Qx_5017_{NAME}": writing("Ours"),
        },
    )
    bring(course, {"105.ipynb": writing("Good")})  # her earlier attempt counts
    mark_by_hand(course, "101", 1, "2*112+3, $5 or $6\n\n<b>__init__</b>")
    said, output = pack(course, "canvas")
    got = as_canvas_reads(output)
    assert list(got) == [
        ("101", 5011), ("102", 5013), ("104", 5014), ("105", 5015), ("106", 5016), ("Zz9Qx", 5017)
    ]  # fmt: skip
    ann = text_of(got["101", 5011])
    assert all(part in ann for part in ("Second", EXTRA_FIRST, "8 of 10", "split-extra-first"))
    assert "2*112+3, <span>&#36;</span>5 or <span>&#36;</span>6<br><br>&lt;b&gt;__init__" in ann
    assert "image/svg+xml" in ann
    assert "feedback for a<" in text_of(got["102", 5013]) and "Good" in text_of(got["105", 5015])
    assert "Zipped" in text_of(entries(io.BytesIO(got["104", 5014]))["feedback.ipynb"])
    assert "group assignment in Canvas: 103." in said and "add .ipynb: 106 (ed): work.py." in said
    assert "use a plain zip: 107 (flo)." in said and "Re-Upload Submissions" in said


def test_a_feedback_notebook_can_be_fixed_and_handed_in(course):
    bring(course, {f"ann_101_5001_{NAME}": writing("Second", split_padding=EXTRA_FIRST)})
    data = as_canvas_reads(pack(course, "canvas")[1])["101", 5001]
    notebook = nbformat.reads(data.decode(), as_version=4)
    cell(notebook, "split_padding_answer").source = cell(solved(), "split_padding_answer").source
    bring(course, {f"ann_101_5002_{NAME}": notebook})
    row = export(course)["101"]
    assert (row["status"], row["score"], row["notes"]) == ("graded", 8, [])
    mark(course)
    assert "Second" in (answer := shown(pages(course)[0])[0]) and "not marked yet" not in answer


def test_nothing_hidden_is_in_any_feedback(course):
    scheme = "=== BEGIN MARK SCHEME ===\nSECRET scheme\n=== END MARK SCHEME ==="
    source = homework.notebook(
        homework.answer("x = 'SECRET solution'"),
        homework.asserting(
            "assert x",
            hidden="print('SECRET output'); assert x == 'SECRET solution', 'SECRET test'",
        ),
        homework.by_hand("y = 'SECRET model'"),
        homework.task(f"Describe it.\n\n{scheme}"),
    )
    homework.release(course, source)
    settle(course, f'[assignments.week]\nlessons = ["hw", "{LESSON}"]')
    padgrade("release", "week", "--course", course)
    work = homework.answered(homework.released(course), answer="x = 'mine'")
    work.cells.append(nbformat.v4.new_markdown_cell("My own cell"))
    bring(course, {"a_1_11_hw.ipynb": work, f"a_1_12_{NAME}": writing("Words")}, "week")
    padgrade("mark", "week", "--course", course)
    [data] = as_canvas_reads(pack(course, "canvas", lesson="week")[1]).values()
    assert all(part in text_of(data) for part in ("'mine'", "My own cell", "Words", QUESTION))
    assert not any(cell.get("outputs") for cell in json.loads(data)["cells"])
    packed = entries(pack(course, "zip", lesson="week")[1])
    assert sorted(packed) == [f"1/{LESSON}.html", "1/hw.html"]
    for secret in (
        b"SECRET",
        b"112 windows",
        b"Neither part",
        (course / "secret_seed").read_bytes()[:20],
    ):
        assert all(secret not in each for each in [data, *packed.values()])


def test_no_empty_zip_is_written(course):
    assert "Run: padgrade grade" in pack(course, "zip", fails=True)[0]
    hand_in(course, "ann", solved())
    grade(course)
    said, output = pack(course, "canvas", fails=True)
    assert "use a plain zip: ann." in said and not output.exists()
