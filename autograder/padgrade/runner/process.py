"""The grader's end of the student's process: limits, restarts, and distrust of replies."""

import contextlib
import functools
import json
import pickle
import re
import threading
import time
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from padgrade.exercises.model import Exercise, cases
from padgrade.judge.outcome import MOST_TEXT, Kind, Outcome, returned
from padgrade.runner.launching import Child, launch
from padgrade.runner.notebook import is_base64, writable
from padgrade.sandbox.watch import OUT_OF_MEMORY, Watch
from padlib.language import N_, _, current

MOST_REPLY = 2_000_000  # bytes
START_SECONDS = 120.0
LIMITS_IN_ALL = 60  # by the clock, a notebook may take this many time limits, and START_SECONDS
CRASHED = N_("crashed Python, or made it exit.")
NO_MEMORY = re.compile(
    rb'{"(error": "|kind": "other", "value": null, "text": "[^":]{,40})MemoryError'
)


class CannotRun(Exception):
    """The notebook could not be run to its end, so it has no marks at all."""


@dataclass(frozen=True)
class Ran:
    """What became of one cell."""

    error: str = ""
    printed: str = ""
    number: float | None = None  # the points that its value claims
    plots: tuple[str, ...] = ()  # PNG, in base 64
    stopped: bool = False


class Called(typing.NamedTuple):
    outcomes: list[Outcome]
    used: list[str]  # the mended functions that the answer called
    shadowed: bool  # whether a built-in's or a module's name now means something else


class StudentProcess:
    """Runs one notebook. After a hang or a crash it starts again, without the cell at fault."""

    def __init__(self, files: dict[str, bytes], course: str, timeout: float) -> None:
        self.files, self.course, self.timeout = files, course, timeout
        self.deadline = time.monotonic() + START_SECONDS + LIMITS_IN_ALL * timeout
        self.finished_cells: list[list[Any]] = []
        self.running: tuple[Child, Watch] | None = None
        self.endings = contextlib.ExitStack()

    def run(self, source: str, is_test: bool = False) -> Ran:
        lines, stopped = self._ask("run", [source, is_test])
        if stopped:
            return Ran(_("The cell {stopped}").format(stopped=stopped), stopped=True)
        reply = _reply(lines[0])
        error, printed, number = (reply.get(key) for key in ("error", "printed", "number"))
        self.finished_cells.append([source, is_test])
        plots = reply["plots"] if isinstance(reply.get("plots"), list) else []
        number = number if isinstance(number, float) else None
        return Ran(writable(error), writable(printed), number, tuple(filter(is_base64, plots)))

    def look_up(self, name: str) -> tuple[bool, str | None]:
        """Whether the notebook defines `name`, and its value if that is text."""
        lines, stopped = self._ask("look_up", [name])
        reply = {} if stopped else _reply(lines[0])
        text = reply.get("text")
        return reply.get("defined") is True, None if text is None else writable(text)

    def call(
        self, exercise: Exercise, seed: str, mended: Sequence[str], restore: bool = False
    ) -> Called:
        """Try an answer, with right functions for `mended`. `restore` undoes shadowing."""
        tried = _pickled_cases(exercise, seed)
        arguments = [exercise.name, tried, exercise.may_call, mended, restore]
        lines, stopped = self._ask("call", arguments, len(tried) + 1)
        if stopped:
            outcomes = [*map(_outcome, lines[: len(tried) - 1]), Outcome("stopped", text=stopped)]
            return Called(outcomes, [], False)
        last = _reply(lines.pop())
        used = [name for name in mended if repr(name) in str(last.get("used"))]
        return Called(list(map(_outcome, lines)), used, last.get("shadowed") is True)

    def forget(self) -> None:
        """Start from nothing, in a new process."""
        self.close()
        self.finished_cells.clear()

    def close(self) -> None:
        self.running = None
        self.endings.close()

    def _ask(self, method: str, arguments: list[Any], count: int = 1) -> tuple[list[bytes], str]:
        """The replies that came and, if some did not, why."""
        if self.running is None:
            self._start()
        return self._exchange(_request(method, arguments), count, self.timeout)

    def _start(self) -> None:
        left = self.deadline - time.monotonic()
        child = self.endings.enter_context(launch(self.files, self.course, max(left, 0) + 5))
        self.running = child, Watch(child.pid, child.scratch, self.files)
        if self._exchange(b"", 1, START_SECONDS)[1]:
            raise CannotRun("a Python process for it would not start; run padgrade doctor")
        for place, cell in enumerate(self.finished_cells):
            if self._exchange(_request("run", cell), 1, self.timeout)[1]:
                del self.finished_cells[place]  # it ran once, but only just
                return self._start()

    def _exchange(self, request: bytes, count: int, seconds: float) -> tuple[list[bytes], str]:
        assert self.running
        (child, watch), received, stopped = self.running, list[bytes](), ""
        ending = [CRASHED]

        def talk() -> None:  # in a thread, because either pipe may block for ever
            with contextlib.suppress(OSError, ValueError):
                child.requests.write(request)
                child.requests.flush()
                while len(received) < count:
                    line = child.replies.readline(MOST_REPLY)
                    if NO_MEMORY.match(line):  # it may be holding on to what it got
                        ending[0] = OUT_OF_MEMORY
                        return
                    if not (line.startswith(b"{") and line.endswith(b"}\n")):
                        return
                    received.append(line)

        thread = threading.Thread(target=talk, daemon=True)
        thread.start()
        watch.restart_clock()
        while thread.is_alive() and not stopped:
            thread.join(max(watch.due - time.monotonic(), 0))
            if time.monotonic() > self.deadline:
                raise CannotRun("the notebook as a whole ran out of time")
            stopped = watch.look(seconds)
        lines = list(received)
        if stopped or len(lines) < count:
            self.close()
            thread.join(1)
            return lines, stopped or _(ending[0])
        return lines, ""


def _request(method: str, arguments: list[Any]) -> bytes:
    return pickle.dumps((method, arguments, current()))


@functools.cache
def _pickled_cases(exercise: Exercise, seed: str) -> list[bytes]:
    return [pickle.dumps(case) for case in cases(exercise, seed)]


def _reply(line: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(line))
    except (ValueError, RecursionError):
        return {}


def _outcome(line: bytes) -> Outcome:
    return _familiar_outcome(line) if len(line) < 5_000 else _read_outcome(line)


def _read_outcome(line: bytes) -> Outcome:
    reply = _reply(line)
    kind, printed = reply.get("kind"), writable(reply.get("printed"))[:MOST_TEXT]
    if kind == "value":
        return returned(reply.get("value"), printed)
    kind = kind if kind in typing.get_args(Kind) else "other"
    return Outcome(typing.cast(Kind, kind), None, writable(reply.get("text"))[:MOST_TEXT], printed)


_familiar_outcome = functools.lru_cache(5_000)(_read_outcome)  # most of a class returns the same
