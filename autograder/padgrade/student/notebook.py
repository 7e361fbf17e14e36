"""The notebook that `check` runs in: who is there, and how to show them a verdict.

nbgrader gives full marks to a test cell with no error, so `check` raises unless an answer is right.
For a person, that error is shown as a red line and Run All goes on. This needs no cell tag.
"""

import html
import os
import sys
from typing import Any

from padgrade.judge.verdict import Verdict
from padlib.language import _

MAX_WRITES, MAX_CHARACTERS = 4_000, 1_000_000  # from one cell; a `print` makes two writes or more


class _Brief(BaseException):
    """An exception that IPython shows as one plain message, in place of a traceback."""

    def __init__(self, message: str, shown: str | None = None) -> None:
        super().__init__(message)
        self.shown = shown or message

    def _render_traceback_(self) -> list[str]:
        return self.shown.splitlines()


class CheckFailed(_Brief, AssertionError):
    """The answer is not right yet. Raising is what makes plain nbgrader withhold the marks."""


class CheckInterrupted(_Brief, KeyboardInterrupt):
    """The student stopped the kernel while their answer was running."""


def ipython() -> Any:
    """Return the running IPython shell, or None."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def request() -> dict[str, Any]:
    """Return the message in which the front end asked for the running cell, or nothing."""
    kernel = getattr(ipython(), "kernel", None)
    return dict(kernel.get_parent()) if kernel and hasattr(kernel, "get_parent") else {}


def cell_id() -> str:
    """Return the id of the running cell, or "" if the front end does not say."""
    return str(request().get("metadata", {}).get("cellId", ""))


def is_grading() -> bool:
    """Return whether nbgrader or our grader is running the notebook from top to bottom."""
    return bool(os.environ.get("NBGRADER_EXECUTION"))


def has_reader() -> bool:
    """Return whether a student is there to read a diagnosis."""
    return not is_grading() or bool(os.environ.get("NBGRADER_VALIDATING"))


def show(page: str, text: str) -> None:
    """Display HTML in a notebook, and print text anywhere else."""
    if _can_display():
        from IPython.display import display

        display({"text/html": page, "text/plain": text}, raw=True)
    else:
        print(text)


def report(verdict: Verdict, below: str = "") -> None:
    """Show a verdict with this HTML below it, and raise `CheckFailed` unless it is right."""
    right = verdict.share == 1
    if not _can_display():
        if not right:
            raise CheckFailed(verdict.text())
        print(f"✓ {verdict.text()}")
        return

    if page := as_html(verdict, "✓" * right):
        show(page + below, verdict.text())
    if not right:
        if not is_grading() and _has_front_end():
            _let_run_all_go_on(ipython())
        raise CheckFailed(verdict.text(), shown=verdict.title)


def as_html(verdict: Verdict, sign: str) -> str:
    """Return a verdict as a notebook shows it. It has its title only if it is given a sign."""
    title = f"<p><b>{sign} {html.escape(verdict.title)}</b></p>" if sign else ""
    return title + verdict.html(lambda latex: rf"\(\displaystyle {html.escape(latex)}\)")


def _can_display() -> bool:
    # `nbgrader validate` has a kernel, but prints the error alone, so it counts as a terminal.
    return hasattr(ipython(), "kernel") and not os.environ.get("NBGRADER_VALIDATING")


def _has_front_end() -> bool:
    # A front end offers to answer `input()`. A program that runs a whole notebook does not.
    return bool(request().get("content", {}).get("allow_stdin"))


def _let_run_all_go_on(shell: Any) -> None:
    """If `CheckFailed` ends the running cell, show its message and report success.

    JupyterLab, JupyterLite, Colab and VS Code all stop at an error, and only JupyterLab heeds the
    `raises-exception` tag. So a person sees the check's line in red with no error behind it.
    nbgrader gets the error, and it also gives no marks for a saved cell that wrote to stderr.
    """
    if CheckFailed in shell.custom_exceptions:
        return
    earlier = shell.custom_exceptions, shell.CustomTB

    def print_it(_shell: Any, _kind: Any, error: Any, *_rest: Any, **_options: Any) -> None:
        print(error.shown, file=sys.stderr)

    def after_the_cell(result: Any) -> None:
        shell.events.unregister("post_run_cell", after_the_cell)
        shell.custom_exceptions, shell.CustomTB = earlier
        if result is not None and isinstance(result.error_in_exec, CheckFailed):
            result.error_in_exec = None

    shell.set_custom_exc((CheckFailed,), print_it)
    shell.events.register("post_run_cell", after_the_cell)


class LimitedStream:
    """Stands in front of a stream, and raises once a cell has written too much to it."""

    def __init__(self, stream: Any, shell: Any) -> None:
        self.stream, self.writes, self.characters = stream, 0, 0
        shell.events.register("post_run_cell", self._reset)

    def _reset(self, _result: object) -> None:
        self.writes = self.characters = 0

    def write(self, text: str) -> Any:
        """Pass the text on, unless the cell has written too much."""
        self.writes, self.characters = self.writes + 1, self.characters + len(text)
        if self.writes > MAX_WRITES or self.characters > MAX_CHARACTERS:
            words = _("This cell printed too much for the page. Is there a loop that never ends?")
            raise RuntimeError(words)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def limit_printing(shell: Any) -> None:
    """Stop a cell that prints without end. On a site it would freeze the page, menus and all."""
    sys.stdout, sys.stderr = LimitedStream(sys.stdout, shell), LimitedStream(sys.stderr, shell)
