"""IPython as a kernel has it, but run a statement at a time, and with no shell commands."""

import ast
import base64
import contextlib
import io
import math
import numbers
import re
import signal
import sys
import unittest
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from IPython.core.interactiveshell import InteractiveShell

from padgrade.execution.protocol import EnvironmentFailure, GoOn, Ran
from padgrade.execution.trouble import SHELL, Fallout
from padgrade.formats.code import DEFINITIONS
from padgrade.judge.calling import Printed, describe, type_of

MAX_PRINTED = 5_000  # characters kept from one cell
MAX_PLOTS, MAX_PLOT = 4, 400_000  # kept from one cell; characters in each
INSTALLING = re.compile(r"\b(pip3?|conda|mamba|uv)\b")  # if that mattered, an import will say so


def ignore(*_args: object, **_keywords: object) -> None:
    """Stands in for what has no place in grading."""


@dataclass
class _Cell:
    """What has happened so far in the cell that is running."""

    is_test: bool = False
    go_on: GoOn = GoOn.NOTHING
    errors: list[BaseException] = field(default_factory=list)
    plots: list[str] = field(default_factory=list)  # PNG, in base 64
    refused: int = 0  # shell commands
    passed: int = 0  # statements, before the first error
    skipped_definitions: bool = False
    trouble: EnvironmentFailure | None = None


class _Stderr(io.TextIOBase):
    """nbgrader fails a test that writes here, so that is noticed."""

    def __init__(self, printed: Printed) -> None:
        self.printed, self.was_used = printed, False

    def write(self, text: str) -> int:
        self.was_used |= bool(text)
        return self.printed.write(text)


class Kernel(InteractiveShell):
    enable_gui = ask_exit = ignore

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)  # type: ignore[no-untyped-call]
        self.cell, self.fallout = _Cell(), Fallout(self.user_ns)
        self.db = {}  # for %cd and %store, which would write outside the scratch folder
        self.publish_text = self.display_pub.publish
        vars(self.display_pub).update(publish=self._publish)

    def run(self, source: str, is_test: bool, go_on: GoOn = GoOn.NOTHING) -> Ran:
        cell = self.cell = _Cell(is_test, go_on)
        printed = Printed(MAX_PRINTED)
        self._draw(not is_test)
        assert self.history_manager  # it has `In`, and says whether a `;` hides the cell's value
        self.history_manager.store_inputs(len(self.history_manager.input_hist_raw), source)
        stderr = _Stderr(printed)
        with printed.capturing(), contextlib.redirect_stderr(stderr), _interruptible():
            result = self.run_cell(source)  # type: ignore[no-untyped-call]
        self._draw(False)
        errors = [*cell.errors, result.error_before_exec, result.error_in_exec]
        error = next((each for each in errors if each is not None), None)
        cell.errors.clear()  # their frames may hold a lot of memory
        return Ran(
            error="" if error is None else type_of(error),
            described="" if error is None else describe(error),
            printed=printed.getvalue(),
            number=_credit(result.result),
            plots=tuple(cell.plots),
            error_module="" if error is None else str(type(error).__module__),
            passed=cell.passed,
            unknown=tuple(str(each.name) for each in errors if isinstance(each, NameError))[:20],
            skipped_definitions=cell.skipped_definitions,
            warned=stderr.was_used,
            is_plain_number=type(result.result) in (int, float),
            trouble=cell.trouble,
        )

    async def run_ast_nodes(  # type: ignore[override]
        self, statements: list[ast.stmt], name: str, interactivity: str, **settings: Any
    ) -> bool:
        """IPython calls this with a cell's statements. Returns whether one failed."""
        cell, failed, stopped_by = self.cell, False, None
        for statement in statements:
            is_definition = isinstance(statement, DEFINITIONS)
            is_rescued = is_definition and cell.go_on is GoOn.DEFINITIONS
            if failed and not is_rescued and cell.go_on is not GoOn.EVERYTHING:
                cell.skipped_definitions |= is_definition
                if stopped_by:
                    self.fallout.follow(statement, stopped_by)
                continue
            errors, refused = len(cell.errors), cell.refused
            shown = interactivity if statement is statements[-1] else "none"
            raised = await super().run_ast_nodes([statement], name, shown, **settings)
            trouble = self.fallout.behind(cell.errors[-1]) if cell.errors[errors:] else None
            trouble = self.fallout.follow(statement, SHELL if cell.refused > refused else trouble)
            cell.trouble = cell.trouble or trouble
            cell.passed += not cell.errors
            if raised and not failed:
                failed, stopped_by = True, trouble
        return failed

    def _draw(self, is_wanted: bool) -> None:
        """Pictures take time to make, and only a marker sees them."""
        assert self.display_formatter
        self.display_formatter.active_types = ["text/plain", *["image/png"] * is_wanted]

    def _publish(self, data: dict[str, Any], *arguments: Any, **keywords: Any) -> None:
        """What `display` calls. Jupyter's own matplotlib backend shows its figures this way."""
        if not (png := data.get("image/png")):
            self.publish_text(data, *arguments, **keywords)
            return
        png = base64.b64encode(png).decode() if isinstance(png, bytes) else str(png).strip()
        if len(png) <= MAX_PLOT and len(self.cell.plots) < MAX_PLOTS:
            self.cell.plots.append(png)
        self._draw(len(self.cell.plots) < MAX_PLOTS)

    def showtraceback(self, exc_tuple: Any = None, *_args: Any, **_keywords: Any) -> None:
        """A magic such as %run shows its error and goes on. To nbgrader, the cell has failed."""
        if (error := exc_tuple[1] if exc_tuple else sys.exception()) is not None:
            self.cell.errors.append(error)

    def showsyntaxerror(self, *_args: Any, **_keywords: Any) -> None:
        self.showtraceback()

    def system(self, command: str) -> int:
        if not INSTALLING.search(str(command)):
            self.cell.refused += 1
            self.fallout.unwritten = SHELL
        return 1

    def getoutput(self, cmd: str, *_args: Any, **_keywords: Any) -> list[str]:
        self.system(cmd)
        return []


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)


def _credit(value: object) -> float | None:
    """The points that a cell's value claims; None for all of them."""
    if isinstance(value, unittest.TestProgram):
        value = value.result
    if isinstance(value, unittest.TestResult):
        value = value.wasSuccessful()
    if isinstance(value, bool | np.bool_):
        return None if value else 0.0
    if isinstance(value, numbers.Real):
        return 0.0 if math.isnan(value) else float(value)
    return None
