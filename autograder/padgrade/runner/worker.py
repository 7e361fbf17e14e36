"""The student's process. It runs cells and calls answers, and is never told what is right.

Requests come in as pickles, from the grader. Replies go out as lines of JSON, which the grader
does not trust.
"""

import base64
import builtins
import contextlib
import io
import json
import math
import numbers
import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO, ClassVar

import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import padgrade
from padgrade.checking import check
from padgrade.judge.calling import Printed, call, describe
from padgrade.judge.outcome import MOST_TEXT
from padgrade.runner.stand_ins import standing_in
from padlib.language import speaking

MOST_PRINTED = 5_000  # characters kept from one cell
MOST_PLOTS, MOST_PLOT = 4, 300_000  # kept from one cell; bytes in each

Reply = dict[str, Any]


def _ignore(*_args: object, **_keywords: object) -> None:
    """Stands in for what has no place in grading."""


class Shell(InteractiveShell):
    """IPython, so that magics work, but with no shell commands and no printed tracebacks."""

    system = showtraceback = showsyntaxerror = enable_gui = ask_exit = _ignore
    is_test = False
    modules: ClassVar[dict[str, Any]] = {}  # what each name was first imported as

    async def run_code(self, *arguments: Any, **keywords: Any) -> bool:
        """IPython calls this for each statement of a cell, and stops if it returns True."""
        failed: bool = await super().run_code(*arguments, **keywords)  # type: ignore[no-untyped-call]
        return failed and self.is_test  # a stray line must not cost the answer under it

    def check(self, *arguments: Any, **keywords: Any) -> None:
        """The student's own calls of `check` decide nothing, so they are not worth their time."""
        if self.is_test:
            exec("check(*a, **k)", self.user_ns | {"check": check, "a": arguments, "k": keywords})

    def run(self, source: str, is_test: bool) -> Iterator[Reply]:
        printed, self.is_test = Printed(MOST_PRINTED), is_test
        with printed.capturing():
            result = self.run_cell(source)  # type: ignore[no-untyped-call]
        for name, value in list(self.user_ns.items()):
            if type(value) is ModuleType:
                self.modules.setdefault(name, value)
        error = result.error_before_exec or result.error_in_exec
        yield {
            "error": "" if error is None else describe(error),
            "printed": printed.getvalue(),
            "number": _credit(result.result),
            "plots": [] if is_test else list(_plots()),
        }

    def look_up(self, name: str) -> Iterator[Reply]:
        value = self.user_ns.get(name)
        text = value[:MOST_TEXT] if isinstance(value, str) else None
        yield {"defined": name in self.user_ns, "text": text}

    def call(
        self, name: str, cases: list[bytes], may_call: list[str], mended: list[str], restore: bool
    ) -> Iterator[Reply]:
        self.is_test = False
        # Scratch work such as `max = x.max()` or `F = 5`, which may have been written afterwards.
        shadowed = {
            key: value
            for key, value in (vars(builtins) | self.modules).items()
            if self.user_ns.get(key, value) is not value and key not in self.user_ns_hidden
        }
        with standing_in(self.user_ns, mended, shadowed if restore else {}) as used:
            for case in cases:
                yield vars(call(self.user_ns[name], pickle.loads(case), may_call))
        yield {"used": sorted(used), "shadowed": bool(shadowed)}


def _plots() -> Iterator[str]:
    """What the cell drew with matplotlib, for whoever marks it."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        for number in pyplot.get_fignums()[:MOST_PLOTS]:
            with contextlib.suppress(Exception):
                pyplot.figure(number).savefig(png := io.BytesIO(), format="png", dpi=72)
                if png.tell() <= MOST_PLOT:
                    yield base64.b64encode(png.getvalue()).decode()
        pyplot.close("all")  # as Jupyter does after each cell


def _credit(value: object) -> float | None:
    """The points that a cell's value claims; None for all of them."""
    if isinstance(value, bool | np.bool_):
        return None if value else 0.0
    if isinstance(value, numbers.Real):
        return 0.0 if math.isnan(value) else float(value)
    return None


def new_shell() -> Shell:
    shell: Shell = Shell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    for magic in ("pip", "conda", "mamba", "micromamba", "uv", "matplotlib"):
        shell.register_magic_function(_ignore, magic_name=magic)
    shell.display_formatter.active_types = ["text/plain"]  # type: ignore[union-attr]
    padgrade.check = shell.check
    return shell


def silence() -> None:
    """So that the student's prints and input() reach nothing."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.close(nowhere)


def serve(shell: Shell, requests: BinaryIO, replies: BinaryIO) -> None:
    sys.path.append(str(Path.cwd()))  # modules beside the notebook, which never hide a library
    encode = json.JSONEncoder().encode
    replies.write(b"{}\n")  # ready
    replies.flush()
    while True:
        method, arguments, language = pickle.load(requests)
        with speaking(language):
            for reply in getattr(shell, method)(*arguments):
                replies.write(f"{encode(reply)}\n".encode())
                replies.flush()
