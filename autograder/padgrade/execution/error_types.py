"""Name the type of a hidden test's error, if that name cannot be a piece of the test."""

import builtins
import contextlib
import functools
import re

from padgrade.execution.process import CannotRun, StudentProcess
from padgrade.execution.protocol import Ran
from padgrade.formats.cells import Cell


def safe_type(ran: Ran, cells: list[Cell], process: StudentProcess) -> str:
    """Python's own, one that the student can read in their notebook, or a library's."""
    if not (ran.error.isidentifier() and re.fullmatch(r"\w+(\.\w+)*", ran.error_module)):
        return ""
    in_view = (cell.released if cell.is_test else cell.source for cell in cells)
    is_known = isinstance(getattr(builtins, ran.error, None), type) or any(
        re.search(rf"\bclass +{ran.error}\b", source) for source in in_view
    )
    process.close()  # there is room for only one at a time
    is_known = is_known or _is_in_library(ran.error_module, ran.error, process.course)
    return ran.error if is_known else ""


@functools.lru_cache(256)
def _is_in_library(module: str, name: str, course: str) -> bool:
    """A process that has seen nothing of the student's is asked."""
    trial = f"from {module} import {name} as found; assert issubclass(found, BaseException)"
    with (
        contextlib.closing(StudentProcess({}, course, 60)) as clean,
        contextlib.suppress(CannotRun),
    ):
        return not clean.run(trial).described
    return False
