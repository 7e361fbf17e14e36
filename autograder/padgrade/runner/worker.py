"""The student's process. It runs cells and calls answers, and is never told what is right.

Requests come in as pickles, from the grader. Replies go out as lines of JSON, which the grader
does not trust.
"""

import dataclasses
import faulthandler
import json
import math
import numbers
import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from padgrade.exercises.model import Case
from padgrade.judge.calling import Printed, call, describe
from padgrade.judge.outcome import MOST_TEXT

MOST_MEMORY = 4 * 2**30
MOST_PRINTED = 5_000  # characters kept from one cell

Reply = dict[str, Any]


def _ignore(*_args: object, **_keywords: object) -> None:
    """Stands in for what has no place in grading."""


class Shell(InteractiveShell):
    """IPython, so that magics work, but with no shell commands and no printed tracebacks."""

    system = showtraceback = showsyntaxerror = _ignore
    is_test = False

    async def run_code(self, *arguments: Any, **keywords: Any) -> bool:
        """IPython calls this for each statement of a cell, and stops if it returns True."""
        failed: bool = await super().run_code(*arguments, **keywords)  # type: ignore[no-untyped-call]
        return failed and self.is_test  # a stray line must not cost the answer under it

    def run(self, source: str, is_test: bool) -> Iterator[Reply]:
        printed, self.is_test = Printed(MOST_PRINTED), is_test
        with printed.capturing():
            result = self.run_cell(source)  # type: ignore[no-untyped-call]
        error, value = result.error_before_exec or result.error_in_exec, result.result
        yield {
            "error": "" if error is None else describe(error),
            "printed": printed.getvalue(),
            "number": _credit(value),
        }

    def look_up(self, name: str) -> Iterator[Reply]:
        value = self.user_ns.get(name)
        text = value[:MOST_TEXT] if isinstance(value, str) else None
        yield {"defined": name in self.user_ns, "text": text}

    def call(self, name: str, cases: list[Case], may_call: list[str]) -> Iterator[Reply]:
        for case in cases:
            yield dataclasses.asdict(call(self.user_ns[name], case, may_call))


def _credit(value: object) -> float | None:
    """The points that a cell's value claims; None for all of them."""
    if isinstance(value, bool | np.bool_):
        return None if value else 0.0
    if isinstance(value, numbers.Real):
        return 0.0 if math.isnan(value) else float(value)
    return None


def main() -> None:
    # Keep the pipes to ourselves, so that the student's prints and input() cannot reach them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", encoding="ascii")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))

    shell = Shell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    for magic in ("pip", "conda", "mamba", "micromamba", "uv", "matplotlib"):
        shell.register_magic_function(_ignore, magic_name=magic)
    sys.path.append(str(Path.cwd()))  # the instructor's modules, after ours

    while True:
        method, arguments, seconds = pickle.load(requests)
        # The grader ends us when time is up. This is for when the grader itself has been killed.
        faulthandler.dump_traceback_later(seconds + 5, exit=True, file=nowhere)
        for reply in getattr(shell, method)(*arguments):
            print(json.dumps(reply), file=replies, flush=True)
        faulthandler.cancel_dump_traceback_later()
