"""A week on nbgrader's exchange, by the real buttons of two JupyterLab servers, in Chromium."""

import nbformat
import pytest

from browser import command, expect, jupyterlab
from buttons import COURSE_ID, exchange_of, exchange_settings, make_old
from support import EXTRA_FIRST, LESSON, NAME, cell, editing, own_test, settle, solved

pytestmark = pytest.mark.slow

HIDDEN = """\
### BEGIN HIDDEN TESTS
assert same_padding(4, 3, 1) == (1, 1), 'HIDDEN_MARKER'
### END HIDDEN TESTS"""
POLICY = f"""\
timezone = "UTC"
[late]
percent_per_day = 10
cap_percent = 10
[assignments.{LESSON}]
due = 2001-01-01
points = {{ pad_same = 13 }}
"""


def press(row, button):
    """One of formgrader's. Returns the log that it shows."""
    row.locator(f"td.{button} a").click()
    dialog = row.page.locator(".modal.in")
    expect(dialog.locator(".modal-title")).to_have_text("Success")
    log = dialog.inner_text()
    row.page.reload()
    return log


def test_the_whole_exchange(page, course, tmp_path):
    make_old(course)
    settle(course, POLICY)
    with editing(course) as source:
        source.cells.append(own_test(HIDDEN))
    home = tmp_path / "home"
    home.mkdir()
    staffs = f"c.CourseDirectory.root = {str(course)!r}"  # the server starts outside the course
    students = f"{exchange_settings(course)}c.Exchange.cache = {str(tmp_path / 'cache')!r}"
    with (
        jupyterlab(tmp_path, tmp_path / "staff", staffs) as staff_url,
        jupyterlab(home, tmp_path / "student", students) as student_url,
    ):
        staff, student = page, page.context.browser.new_page()
        student.set_default_timeout(60_000)
        student.route(lambda url: not url.startswith(student_url), lambda route: route.abort())
        staff.goto(f"{staff_url}formgrader/manage_assignments?token=test")
        lesson = staff.locator("tbody tr", has_text=LESSON)
        assert "Released" in press(lesson, "assign")
        press(lesson, "release")

        student.goto(f"{student_url}lab?token=test")
        expect(student.locator(".jp-Launcher")).to_be_visible()
        command(student, "nbgrader:open-assignment-list")
        student.get_by_role("button", name="Fetch", exact=True).click()
        submit = student.get_by_role("button", name="Submit", exact=True)
        expect(submit).to_be_visible()
        fetched = home / LESSON / NAME
        assert "**13 points.**" in fetched.read_text(encoding="utf-8")
        notebook = nbformat.read(fetched, as_version=4)
        for name in ("same_padding_answer", "pad_same_answer", "why_ports_differ"):
            cell(notebook, name).source = cell(solved(), name).source
        cell(notebook, "split_padding_answer").source = EXTRA_FIRST
        nbformat.write(notebook, fetched.rename(fetched.with_name("my work.ipynb")))
        submit.click()
        fetch_feedback = student.get_by_role("button", name="Fetch Feedback")
        expect(fetch_feedback).to_be_visible()

        press(lesson, "collect")
        lesson.locator("td.num-submissions a").click()
        work = staff.locator("tbody tr", has=staff.locator("td.autograde"))
        assert "read my work.ipynb" in press(work, "autograde")
        expect(work.locator("td.score")).to_have_text("18 / 23")  # a day late

        staff.goto(f"{staff_url}formgrader/gradebook/{LESSON}/{LESSON}")
        staff.get_by_role("link", name="Submission #1").click()
        staff.wait_for_load_state("networkidle")
        with staff.expect_response(lambda response: response.request.method == "PUT"):
            staff.locator("input#why_ports_differ").fill("2")
            staff.keyboard.press("Tab")
        staff.goto(f"{staff_url}formgrader/manage_assignments")
        press(lesson, "generate-feedback")
        assert "Released feedback for" in press(lesson, "release-feedback")

        fetch_feedback.click()
        expect(student.get_by_text("view feedback")).to_be_visible()
        student.get_by_text("view feedback").click()
        student.locator(".jp-DirListing-item", has_text="my work.html").dblclick()
        shown = student.frame_locator(".jp-HTMLViewer iframe")
        expect(shown.get_by_text("19.8 of 23")).to_be_visible()
        expect(shown.get_by_text("2.2 taken off for lateness")).to_be_visible()
        expect(shown.get_by_text("That is ONNX's SAME_LOWER")).to_be_attached()

    theirs = [*home.rglob("*.*"), *(exchange_of(course) / COURSE_ID).rglob("*.*")]
    assert not [path for path in theirs if path.is_file() and b"MARKER" in path.read_bytes()]
