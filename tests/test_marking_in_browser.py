"""The instructor's week, with the marking done by keyboard in Chromium. The class is generated."""

import csv
import io
import json
import os
import re
import subprocess

import pytest

from browser import expect, jupyterlab, open_notebook
from markers import PNG, QUESTION, as_canvas_reads, as_moodle_reads, facts_of, mark, pages, writing
from support import (
    ACTIVATED,
    EXTRA_FIRST,
    LESSON,
    NAME,
    ROOT,
    cell,
    export,
    grade,
    hand_in,
    padgrade,
    zipped,
)

pytestmark = pytest.mark.slow

HOSTILE = (
    "<script>document.title = 'ran'</script> <img src=x onerror=\"document.title = 'ran'\"> "
    "</template></script> ![](http://127.0.0.1:9/a.png) [link](javascript:alert(1)) "
    "$\\text{<b>x</b>}$"
)


def opened(page, path):
    """Returns a list of whatever the page fetches or complains of."""
    events = []
    page.on(
        "request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or events.append(r.url)
    )
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.goto(path.as_uri())
    return events


def answer(page):
    return page.locator("#answer .theirs").inner_text()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved_by(page, folder):
    with page.expect_download() as download:
        press(page, "s")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_300_answers_take_300_keys_in_two_pages(page, course, tmp_path):
    """Each student says which key they deserve, so that a mark in the wrong place would show."""
    deserved = {n: str(n % 4) for n in range(1, 301)}
    download = {
        f"Student {n}_{n}_assignsubmission_file/{NAME}": writing(f"Key {key}, since $x^{{{n}}}$.")
        for n, key in deserved.items()
    }
    (course / "download.zip").write_bytes(zipped(download))
    grade(course, "--from", course / "download.zip")
    mark(course, "--markers", 2)

    files, keys = [], 0
    for path in pages(course):
        assert "Student" not in path.read_text()
        for answers in (100, 50):  # with the page closed in between
            tab = page.context.new_page()
            events = opened(tab, path)
            for _ in range(answers):
                press(tab, re.search(r"Key (\d)", answer(tab))[1])
                keys += 1
            if answers == 50:
                expect(tab.locator("#verdict")).to_have_text("All are marked.")
                files.append(saved_by(tab, tmp_path))
            tab.close()
            assert events == []
    assert keys == 300 and "Entered 300 marks" in mark(course, "--from", *files)

    points = {n: {"0": 8, "1": 9, "2": 10, "3": 9}[key] for n, key in deserved.items()}
    sheet, filled, zip = (tmp_path / name for name in ("sheet.csv", "filled.csv", "feedback.zip"))
    rows = "".join(f"Participant {n},Student {n},,10,\n" for n in deserved)
    sheet.write_text(f"Identifier,Full name,Grade,Maximum Grade,Feedback comments\n{rows}")
    common = [LESSON, "--course", course, "--format", "moodle"]
    padgrade("export", *common, "--sheet", sheet, "--comments", "--output", filled)
    table = list(csv.DictReader(io.StringIO(filled.read_text())))
    assert [int(row["Grade"]) for row in table] == list(points.values())
    assert "You have 10 of 10" in table[1]["Feedback comments"]
    padgrade("feedback", *common, "--output", zip)
    feedback = {n: files[f"{LESSON}.html"] for n, files in as_moodle_reads(zip).items()}
    assert all(
        f"Student {n}<" in feedback[n] and f"{points[n]} of 10" in feedback[n] for n in points
    )
    assert "Your totals are right" in feedback[3] and "Your totals" not in feedback[1]


def test_typing_reusing_and_going_back(page, course, tmp_path):
    for number in range(6):
        hand_in(course, f"s{number}", writing(f"From s{number}"))
    grade(course)
    mark(course)
    events, expected = opened(page, pages(course)[0]), {}

    def give(score, comment, *steps):
        expected[answer(page).split()[-1]] = (score, comment)
        for step in steps:
            page.keyboard.type(step[1:]) if step[0] == ":" else press(page, step)

    press(page, "m", "9", "Enter")
    expect(page.locator("#said")).to_contain_text("from 0 to 2")
    give(1.5, "<b>2 slips</b> 陳", ":1,5", "Tab", ":<b>2 slips</b> 陳", "Enter")
    expect(page.locator("#own")).to_contain_text("<b>2 slips</b> 陳")
    give(1.5, "<b>2 slips</b> 陳", "4")
    give(0.5, "<b>2 slips</b> 陳", "c", "ArrowUp", "Enter", ":.5", "Enter")
    press(page, "0", "ArrowLeft")
    give(2, "Mine", "c", ":Mine", "Escape", "2")
    skipped = answer(page).split()[-1]
    press(page, "ArrowRight")
    give(1, None, "m", "1", "Enter")
    expect(page.locator("#verdict")).to_contain_text("1 unmarked")
    press(page, "u", "2", "ArrowLeft", "Delete")
    page.reload()
    assert answer(page).split()[-1] == skipped and page.locator("#own button").count() == 3

    mark(course, "--from", saved_by(page, tmp_path))
    given = {id: row["exercises"][QUESTION] for id, row in export(course).items()}
    assert {id: (each["score"], each["comment"]) for id, each in given.items()} == expected | {
        skipped: (None, None)
    }
    assert events == []


def test_no_typed_comment_is_lost(page, small_course, tmp_path):
    for number in range(2):
        hand_in(small_course, f"s{number}", writing(f"From s{number}"))
    grade(small_course)
    mark(small_course)
    [path] = pages(small_course)
    events, box, facts = opened(page, path), page.locator("#comment"), facts_of(path)

    def typing(words):
        press(page, "c", "End")
        page.keyboard.type(words)
        press(page, "Escape")

    def saved():
        marks = json.loads(saved_by(page, tmp_path).read_text())["marks"]
        return [(each["mark"], each["comment"]) for each in marks]

    typing("Mine")
    press(page, "ArrowRight", "ArrowLeft")  # with no mark yet
    page.reload()
    press(page, "1", "ArrowLeft", "2", "ArrowLeft")
    assert saved() == [(2, "Mine")]
    typing(" too")  # with no key after it
    press(page, "c", "ArrowUp", "Escape")
    assert saved() == [(2, "Mine too")]

    press(page, "Delete", "ArrowRight", "1", "ArrowLeft", "2", "ArrowLeft")
    two = facts["rubrics"][QUESTION]["2"]["comment"]
    assert saved() == [(2, two)]  # one key's comment does replace another's
    expect(page.locator("#said")).to_contain_text("Answer 1 has no mark, so its comment is not in")
    press(page, "u")
    expect(box).to_have_value("Mine too")

    # As the last release stored them.
    old = [{"mark": 1, "comment": "Old"}, {"mark": 2, "comment": two}]
    page.evaluate("localStorage.clear()")
    for each, given in zip(facts["answers"], old, strict=True):
        item = [f"padgrade-mark-1-{each['id']}", json.dumps(given | {"time": 1})]
        page.evaluate("item => localStorage.setItem(...item)", item)
    page.reload()
    press(page, "ArrowLeft", "1", "ArrowLeft", "ArrowLeft", "2")
    assert saved() == [(2, "Old"), (1, facts["rubrics"][QUESTION]["1"]["comment"])]
    assert events == []


def test_text_stays_text_and_pictures_show(page, course):
    work = writing(f"{HOSTILE}\n\n![](attachment:a.png)")
    cell(work, QUESTION).attachments = {"a.png": {"image/png": PNG}}
    hand_in(course, "ann", work)
    grade(course)
    mark(course)
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    events = opened(page, pages(course)[0])
    assert "<script>document.title" in answer(page) and "</template></script>" in answer(page)
    expect(page.locator("#answer img")).to_have_js_property("naturalWidth", 1)
    assert page.locator("#answer :is(a, b, script)").count() == 0 and page.title() != "ran"
    expect(page.locator("#answer pre")).to_be_hidden()
    press(page, "t")
    expect(page.locator("#answer pre")).to_be_visible()
    assert HOSTILE in page.locator("#answer pre").inner_text()
    press(page, "2")
    expect(page.locator("#forgetful")).to_be_visible()
    assert events == []


def test_the_guide_followed_exactly(page, tmp_path):
    first, guide = ((ROOT / f"docs/{n}.md").read_text("utf-8") for n in ("instructors", "commands"))
    assert len(first.split()) < 650, "It should be one page"
    blocks = [
        re.search(r"(?s)```sh\n(.*?)```", first)[1],
        *re.findall(r"(?s)```sh\n(.*?)```", guide),
    ]
    course, downloads = tmp_path / "my-course", tmp_path / "Downloads"
    variables = ACTIVATED | {"HOME": os.fspath(tmp_path)}

    def run(script, folder=course):
        subprocess.run(["bash", "-ec", script], cwd=folder, env=variables, check=True)

    run(blocks[0], tmp_path)
    (course / "course.toml").write_text(
        'format = 1\ntimezone = "UTC"\n[late]\npercent_per_day = 10'
    )
    work = {
        f"ann_101_5001_{NAME}": writing("Because 224 is even.", split_padding=EXTRA_FIRST),
        f"bo_LATE_102_5002_{NAME}": writing("It costs $1 or $2."),
    }
    (course / "download.zip").write_bytes(zipped(work))
    head = f"Student,ID,{LESSON} (7)\n    Points Possible,,10\n"
    (course / "grades.csv").write_text(f"{head}Ann,101,\nBo,102,\n")
    for line in "".join(blocks[1:]).strip().split("\n"):
        if "Downloads" in line:
            opened(page, pages(course)[0])
            for _ in work:
                press(page, "c")
                page.keyboard.type("As $k<s$, $5 and $6.")
                press(page, "Escape", "2")
            saved_by(page, downloads)
        run(line)

    assert (course / "filled.csv").read_text() == f"{head}Ann,101,9\nBo,102,9\n"
    assert "101,ann,9.0,9.0,10.0" in (course / "term.csv").read_text()
    page.goto((course / "reports/index.html").as_uri())
    page.get_by_role("link", name=LESSON).click()
    expect(page).to_have_title(f"{LESSON}: class report")

    (downloads / NAME).write_bytes(as_canvas_reads(course / "feedback.zip")["101", 5001])
    with jupyterlab(downloads, tmp_path / "jupyter") as url:
        open_notebook(page, f"{url}lab/tree/{NAME}")
        expect(page.locator(".jp-RenderedMarkdown").first).to_contain_text("9 of 10")
        box = page.locator(".jp-RenderedMarkdown", has_text="split-extra-first").first
        expect(box.locator("img")).not_to_have_js_property("naturalWidth", 0)
        comment = page.locator(".jp-RenderedMarkdown p", has_text=", $5 and $6.")
        expect(comment.locator("mjx-container:not(:has(mjx-merror))")).to_have_count(1)
