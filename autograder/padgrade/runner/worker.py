"""The student's process. It runs cells and calls answers.

It is sent no seed, no expected result and none of an instructor's code, and it loads neither the
judge nor the lessons' exercises. Follow-through is the exception: once an answer has been judged
wrong, it is sent a stand-in for that one. padlib itself is here, as it is in any student's kernel.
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
from padgrade.judge.calling import Printed, call, describe, type_of
from padgrade.judge.outcome import MOST_TEXT, Outcome
from padgrade.runner import protocol
from padgrade.runner.protocol import Call, Called, LookedUp, LookUp, Ran, Request, Run
from padgrade.runner.stand_ins import StandIn, replacing
from padlib.language import speaking

MOST_PRINTED = 5_000  # characters kept from one cell
MOST_PLOTS, MOST_PLOT = 4, 300_000  # kept from one cell; bytes in each

Reply = Ran | LookedUp | Outcome | Called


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
            from padgrade.student.checking import check

            exec("check(*a, **k)", self.user_ns | {"check": check, "a": arguments, "k": keywords})

    def answer(self, request: Request) -> Iterator[Reply]:
        match request:
            case Run(source, is_test):
                yield self.run(source, is_test)
            case LookUp(name):
                value = self.user_ns.get(name)
                yield LookedUp(
                    name in self.user_ns, value[:MOST_TEXT] if isinstance(value, str) else None
                )
            case Call():
                yield from self.call(request)

    def run(self, source: str, is_test: bool) -> Ran:
        printed, self.is_test = Printed(MOST_PRINTED), is_test
        with printed.capturing():
            result = self.run_cell(source)  # type: ignore[no-untyped-call]
        for name, value in list(self.user_ns.items()):
            if type(value) is ModuleType:
                self.modules.setdefault(name, value)
        error = result.error_before_exec or result.error_in_exec
        return Ran(
            error="" if error is None else type_of(error),
            described="" if error is None else describe(error),
            printed=printed.getvalue(),
            number=_credit(result.result),
            plots=() if is_test else tuple(_plots()),
        )

    def call(self, request: Call) -> Iterator[Reply]:
        self.is_test, variables = False, self.user_ns
        # Scratch work such as `max = x.max()` or `F = 5`, which may have been written afterwards.
        shadowed = {
            name: value
            for name, value in (vars(builtins) | self.modules).items()
            if variables.get(name, value) is not value and name not in self.user_ns_hidden
        }
        shadowed.pop(request.name, None)  # an exercise may be called `sum`
        ours = {each.name: StandIn(each, variables.get(each.name)) for each in request.stand_ins}
        with replacing(variables, (shadowed if request.restore else {}) | ours):
            for case in request.cases:
                yield call(variables[request.name], pickle.loads(case), request.may_call)
        used = tuple(name for name in ours if ours[name].was_used)
        yield Called(used, tuple(name for name in ours if ours[name].was_short), bool(shadowed))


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
    vars(padgrade).update(check=shell.check, progress=_ignore, use_examples=_ignore)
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
    replies.write(protocol.READY)
    replies.flush()
    while True:
        request, language = pickle.load(requests)
        with speaking(language):
            for reply in shell.answer(request):
                is_full = getattr(reply, "error", "") == MemoryError.__name__
                replies.write(
                    protocol.NO_MEMORY if is_full else f"{encode(vars(reply))}\n".encode()
                )
                replies.flush()
