"""Run cells in IPython as a kernel would, but a statement at a time and with no shell commands."""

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
from IPython.core.inputtransformer2 import TransformerManager
from IPython.core.interactiveshell import InteractiveShell

from padgrade.code import DEFINITIONS, parse_python
from padgrade.execution.protocol import CellResult, EnvironmentFailure, GoOn
from padgrade.execution.taint import SHELL, TaintTracker
from padgrade.execution.watching import watching
from padgrade.judge.calling import Printed, describe, type_of

MAX_PRINTED = 5_000  # characters kept from one cell
MAX_PLOTS, MAX_PLOT = 4, 400_000  # kept from one cell; characters in each
INSTALLING = re.compile(r"\b(pip3?|conda|mamba|uv)\b")  # if that mattered, an import will say so


def ignore(*_args: object, **_keywords: object) -> None:
    """Do nothing. This replaces whatever has no place in grading."""


@dataclass
class _RunningCell:
    """What has happened so far in the cell that is running."""

    is_test: bool = False
    go_on: GoOn = GoOn.NOTHING
    errors: list[BaseException] = field(default_factory=list)
    plots: list[str] = field(default_factory=list)  # PNG, in base 64
    refused: int = 0  # shell commands
    passed: int = 0  # statements, before the first error
    skipped_definitions: bool = False
    env_failure: EnvironmentFailure | None = None


class _Stderr(io.TextIOBase):
    """Notices any write to stderr, for which nbgrader would fail a test."""

    def __init__(self, printed: Printed) -> None:
        self.printed, self.was_used = printed, False

    def write(self, text: str) -> int:
        self.was_used |= bool(text)
        return self.printed.write(text)


class _Magics(TransformerManager):
    """Turns magics into Python. Looking for them is slow, and valid Python has none."""

    def do_token_transforms(self, lines: list[str]) -> Any:
        if parse_python("".join(lines)):
            return lines
        return super().do_token_transforms(lines)  # type: ignore[no-untyped-call]


class Kernel(InteractiveShell):
    """An IPython shell that records what each cell does."""

    enable_gui = ask_exit = ignore

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)  # type: ignore[no-untyped-call]
        self.cell, self.taint = _RunningCell(), TaintTracker(self.user_ns)
        self.input_transformer_manager = _Magics()  # type: ignore[no-untyped-call]
        self.db = {}  # for %cd and %store, which would write outside the scratch folder
        self.publish_text = self.display_pub.publish
        vars(self.display_pub).update(publish=self._publish)

    def run(self, source: str, is_test: bool, go_on: GoOn = GoOn.NOTHING) -> CellResult:
        """Run one cell, and return what happened."""
        cell = self.cell = _RunningCell(is_test, go_on)
        printed = Printed(MAX_PRINTED)
        self._allow_plots(not is_test)
        assert self.history_manager  # it has `In`, and says whether a `;` hides the cell's value
        self.history_manager.store_inputs(len(self.history_manager.input_hist_raw), source)
        stderr = _Stderr(printed)
        with (
            watching(self, source, is_test) as agreeable,
            printed.capturing(),
            contextlib.redirect_stderr(stderr),
            _interruptible(),
        ):
            result = self.run_cell(source)  # type: ignore[no-untyped-call]
        self._allow_plots(False)
        errors = [*cell.errors, result.error_before_exec, result.error_in_exec]
        error = next((each for each in errors if each is not None), None)
        cell.errors.clear()  # their frames may hold a lot of memory
        return CellResult(
            error="" if error is None else type_of(error),
            described="" if error is None else describe(error),
            printed=printed.getvalue(),
            number=_claimed_points(result.result),
            plots=tuple(cell.plots),
            error_module="" if error is None else str(type(error).__module__),
            passed=cell.passed,
            unknown=tuple(str(each.name) for each in errors if isinstance(each, NameError))[:20],
            skipped_definitions=cell.skipped_definitions,
            warned=stderr.was_used,
            is_plain_number=type(result.result) in (int, float),
            env_failure=cell.env_failure,
            agreeable=tuple(agreeable),
        )

    async def run_ast_nodes(  # type: ignore[override]
        self, statements: list[ast.stmt], name: str, interactivity: str, **settings: Any
    ) -> bool:
        """Run a cell's statements for IPython, and return whether one failed."""
        cell, failed, stopped_by = self.cell, False, None
        for statement in statements:
            is_definition = isinstance(statement, DEFINITIONS)
            is_rescued = is_definition and cell.go_on is GoOn.DEFINITIONS
            if failed and not is_rescued and cell.go_on is not GoOn.EVERYTHING:
                cell.skipped_definitions |= is_definition
                if stopped_by:
                    self.taint.record(statement, stopped_by)
                continue
            errors, refused = len(cell.errors), cell.refused
            shown = interactivity if statement is statements[-1] else "none"
            raised = await super().run_ast_nodes([statement], name, shown, **settings)
            cause = self.taint.cause_of(cell.errors[-1]) if cell.errors[errors:] else None
            env_failure = self.taint.record(statement, SHELL if cell.refused > refused else cause)
            cell.env_failure = cell.env_failure or env_failure
            cell.passed += not cell.errors
            if raised and not failed:
                failed, stopped_by = True, env_failure
        return failed

    def _allow_plots(self, is_wanted: bool) -> None:
        """Turn plots on or off. They take time to make, and only a marker sees them."""
        assert self.display_formatter
        self.display_formatter.active_types = ["text/plain", *["image/png"] * is_wanted]

    def _publish(self, data: dict[str, Any], *arguments: Any, **keywords: Any) -> None:
        """Keep a plot that `display`, or Jupyter's matplotlib backend, shows."""
        if not (png := data.get("image/png")):
            self.publish_text(data, *arguments, **keywords)
            return
        png = base64.b64encode(png).decode() if isinstance(png, bytes) else str(png).strip()
        if len(png) <= MAX_PLOT and len(self.cell.plots) < MAX_PLOTS:
            self.cell.plots.append(png)
        self._allow_plots(len(self.cell.plots) < MAX_PLOTS)

    def showtraceback(self, exc_tuple: Any = None, *_args: Any, **_keywords: Any) -> None:
        """Record an error. A magic such as %run goes on after one, but nbgrader fails the cell."""
        if (error := exc_tuple[1] if exc_tuple else sys.exception()) is not None:
            self.cell.errors.append(error)

    def showsyntaxerror(self, *_args: Any, **_keywords: Any) -> None:
        """Record a syntax error."""
        self.showtraceback()

    def system(self, command: str) -> int:
        """Refuse a shell command."""
        if not INSTALLING.search(str(command)):
            self.cell.refused += 1
            self.taint.missing_files = SHELL
        return 1

    def getoutput(self, cmd: str, *_args: Any, **_keywords: Any) -> list[str]:
        """Refuse a shell command whose output is wanted."""
        self.system(cmd)
        return []


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)


def _claimed_points(value: object) -> float | None:
    """Return the points that a cell's value claims, or None for all of them."""
    if isinstance(value, unittest.TestProgram):
        value = value.result
    if isinstance(value, unittest.TestResult):
        value = value.wasSuccessful()
    if isinstance(value, bool | np.bool_):
        return None if value else 0.0
    if isinstance(value, numbers.Real):
        return 0.0 if math.isnan(value) else float(value)
    return None
