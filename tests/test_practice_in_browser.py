"""What submits an answer in the practice widget, in JupyterLab with its default settings."""

import nbformat
import pytest

from browser import expect, jupyterlab, run_all
from padlib.practice import Drill
from padlib.widgets.quiz import TEXT_LAG


@pytest.mark.slow
def test_only_enter_and_check_submit(page, tmp_path):
    cell = nbformat.v4.new_code_cell("from padlib import widgets\nwidgets.practice(2)")
    notebook = nbformat.v4.new_notebook(cells=[cell])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "practice.ipynb")
    box, twin = page.get_by_label("your answer"), Drill(2)

    def type_and_leave(text):
        box.press_sequentially(str(text))
        page.get_by_text("Question").first.click()
        page.wait_for_timeout(2000 * TEXT_LAG)
        expect(box).to_have_value(str(text))

    def expect_right(count):
        expect(page.get_by_text(f"Right so far: {count} of {count}.")).to_be_visible()
        expect(box).to_have_value("")
        expect(box).to_be_focused()
        twin.advance()

    with jupyterlab(tmp_path, tmp_path) as url:
        run_all(page, f"{url}lab/tree/practice.ipynb")
        type_and_leave(twin.question.right)
        expect(page.get_by_text("Right so far")).to_have_count(0)
        box.press("Enter")
        expect_right(1)

        type_and_leave(99)
        box.press("ControlOrMeta+a")
        page.keyboard.type(f"{twin.question.right}\n")
        expect_right(2)

        page.keyboard.type(str(twin.question.right))
        page.get_by_role("button", name="Check", exact=True).click()
        expect_right(3)
