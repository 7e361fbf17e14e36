"""The grader's end of the student's process: time limits, restarts, and distrust of replies."""

import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from padgrade.exercises.model import Case
from padgrade.judge.outcome import MOST_TEXT, Kind, Outcome, returned
from padgrade.runner.notebook import writable

MOST_REPLY = 200_000  # bytes
START_SECONDS = 120.0
LIMITS_IN_ALL = 30  # a whole notebook may take this many time limits, and START_SECONDS
KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")

CANCELLED = threading.Event()  # set this to end every notebook that is running


class CannotRun(Exception):
    """The notebook could not be run to its end, so it has no marks at all."""


@dataclass(frozen=True)
class Ran:
    """What became of one cell."""

    error: str = ""
    printed: str = ""
    number: float | None = None  # the points that its value claims


class StudentProcess:
    """Runs one notebook. After a hang or a crash it starts again, without the cell at fault."""

    def __init__(self, folder: Path, timeout: float) -> None:
        self.folder, self.timeout = folder, timeout
        self.deadline = time.monotonic() + START_SECONDS + LIMITS_IN_ALL * timeout
        self.finished_cells: list[list[Any]] = []
        self.process: subprocess.Popen[bytes] | None = None

    def run(self, source: str, is_test: bool = False) -> Ran:
        replies, stopped = self._ask("run", [source, is_test])
        if stopped:
            return Ran(f"The cell {stopped}")
        self.finished_cells.append([source, is_test])
        error, printed, number = (replies[0].get(key) for key in ("error", "printed", "number"))
        return Ran(
            writable(error), writable(printed), number if isinstance(number, float) else None
        )

    def look_up(self, name: str) -> tuple[bool, str | None]:
        """Whether the notebook defines `name`, and its value if that is text."""
        replies, stopped = self._ask("look_up", [name])
        if stopped:
            return False, None
        text = replies[0].get("text")
        return replies[0].get("defined") is True, None if text is None else writable(text)

    def call(self, name: str, cases: Sequence[Case], may_call: Sequence[str]) -> list[Outcome]:
        replies, stopped = self._ask("call", [name, cases, may_call], len(cases))
        outcomes = [_outcome(reply) for reply in replies]
        return [*outcomes, Outcome("stopped", text=stopped)] if stopped else outcomes

    def close(self) -> None:
        if self.process is not None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if sys.platform == "win32":
                    self.process.kill()
                else:
                    os.killpg(self.process.pid, signal.SIGKILL)  # with whatever it started
            self.process.wait()
            self.process = None

    def _ask(
        self, method: str, arguments: list[Any], count: int = 1
    ) -> tuple[list[dict[str, Any]], str]:
        """The replies that came and, if some did not, why."""
        if time.monotonic() > self.deadline:
            raise CannotRun("the notebook as a whole ran out of time")
        if self.process is None:
            self._start()
        return self._exchange(method, arguments, count, self.timeout)

    def _start(self) -> None:
        variables = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
        variables |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(self.folder))
        variables |= {
            "PYTHONPATH": os.pathsep.join(path for path in sys.path if Path(path).is_absolute()),
            "PYTHONHASHSEED": "0",
            "PYTHONUTF8": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "MPLBACKEND": "agg",
            "NBGRADER_EXECUTION": "autograde",
        }
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from padgrade.runner.worker import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self.folder,
            env=variables,
            start_new_session=True,
        )
        if self._exchange("run", ["", False], 1, START_SECONDS)[1]:
            raise CannotRun("a Python process for it would not start")
        for cell in self.finished_cells:
            if self._exchange("run", cell, 1, self.timeout)[1]:
                raise CannotRun("a cell that had run once hung or crashed when run again")

    def _exchange(
        self, method: str, arguments: list[Any], count: int, seconds: float
    ) -> tuple[list[dict[str, Any]], str]:
        assert self.process and self.process.stdin and self.process.stdout
        requests, lines = self.process.stdin, self.process.stdout
        received: list[dict[str, Any]] = []

        def talk() -> None:  # in a thread, because either pipe may block for ever
            with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
                pickle.dump((method, arguments, seconds), requests)
                requests.flush()
                for _ in range(count):
                    received.append(dict(json.loads(lines.readline(MOST_REPLY))))

        thread = threading.Thread(target=talk, daemon=True)
        thread.start()
        end = time.monotonic() + seconds
        while thread.is_alive() and (left := end - time.monotonic()) > 0:
            if CANCELLED.is_set():
                raise CannotRun("grading was interrupted")
            thread.join(min(left, 0.2))
        late, replies = thread.is_alive(), list(received)
        if len(replies) == count:
            return replies, ""
        self.close()
        if late:
            return replies, f"was still running after {seconds:g} seconds, and was stopped."
        return replies, "crashed Python, or made it exit."


def _outcome(reply: dict[str, Any]) -> Outcome:
    kind, printed = reply.get("kind"), writable(reply.get("printed"))[:MOST_TEXT]
    if kind == "value":
        return returned(reply.get("value"), printed)
    kind = kind if kind in typing.get_args(Kind) else "other"
    return Outcome(typing.cast(Kind, kind), None, writable(reply.get("text"))[:MOST_TEXT], printed)
