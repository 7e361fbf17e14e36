"""The commands that only read marks leave the gradebook alone, and keep the pages up to date."""

import os
import shutil
from pathlib import Path

import pytest

from markers import entries
from support import LESSON, export, feedback, grade, hand_in, mark_by_hand, padgrade, solved


@pytest.fixture(scope="module")
def graded_class(course_with):
    course = course_with(LESSON)
    for student in ("ann", "bo"):
        hand_in(course, student, solved())
    grade(course)
    return course


@pytest.fixture
def course(graded_class, tmp_path):
    return shutil.copytree(graded_class, tmp_path / "a course")


def dumped(course):
    """All of the gradebook but its header, which says when it was last backed up."""
    return [path.read_bytes()[100:] for path in course.glob("gradebook.db*")]


@pytest.mark.parametrize(
    "command",
    [
        *(f"export {LESSON} --format {form}" for form in ("json", "csv")),
        "export --format json",
        f"feedback {LESSON} --format zip --output feedback.zip",
        f"mark {LESSON}",
    ],
)
def test_a_command_that_reads_leaves_the_gradebook_as_it_was(course, monkeypatch, command):
    mark_by_hand(course, "ann", 2)
    hand_in(course, "not graded yet", solved())
    monkeypatch.chdir(course)
    before = dumped(course)
    padgrade(*command.split())
    assert dumped(course) == before


def test_export_writes_the_pages_again_only_if_they_show_other_marks(course):
    report = course / f"reports/{LESSON}.html"
    pages = [report, *course.glob("feedback/*/*/*.html")]

    def rewrites():
        for page in pages:
            os.utime(page, (0, 0))
        export(course)
        return {page.stat().st_mtime > 0 for page in pages}

    assert len(pages) == 3 and rewrites() == {False}
    mark_by_hand(course, "ann", 1.5)
    assert rewrites() == {True}
    assert "9.5 of 10" in feedback(course, "ann") and ">9.5<" in report.read_text()
    assert rewrites() == {False}
    mark_by_hand(course, "ann", 1.5, "Nearly.")
    assert rewrites() == {True} and "Nearly." in feedback(course, "ann")


def packed(course):
    output = course / "feedback.zip"
    options = ["--format", "zip", "--provisional", "--output", output]
    padgrade("feedback", LESSON, "--course", course, *options)
    return entries(output)


@pytest.mark.parametrize("spoil", [Path.unlink, lambda page: page.write_text("nbgrader's")])
def test_a_page_that_is_gone_or_not_ours_is_never_sent_and_export_writes_it_again(course, spoil):
    before = packed(course)
    spoil(course / f"feedback/ann/{LESSON}/{LESSON}.html")
    assert packed(course) == before
    export(course)
    assert feedback(course, "ann").encode() == before[f"ann/{LESSON}.html"]


def test_feedback_reuses_the_pages_until_a_mark_changes(course, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("padgrade.reports.pages.feedback_pages")
        assert b"8 of 10" in packed(course)[f"ann/{LESSON}.html"]
    mark_by_hand(course, "ann", 1.5)
    assert b"9.5 of 10" in packed(course)[f"ann/{LESSON}.html"]
