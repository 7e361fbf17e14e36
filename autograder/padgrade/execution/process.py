"""The grader's end of the student's process: limits, restarts, and distrust of replies."""

import contextlib
import functools
import io
import itertools
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

from padgrade.authoring.keys import MAX_KEPT, Key
from padgrade.diagnosis.workbench.records import Stopped
from padgrade.execution import protocol
from padgrade.execution.launching import Child, launch
from padgrade.execution.protocol import (
    Call,
    Called,
    Experiment,
    GoOn,
    LookedUp,
    LookUp,
    Ran,
    Request,
    Run,
)
from padgrade.execution.replies import CRASHED, read, read_outcome
from padgrade.execution.sandbox.watch import MAX_MEMORY, OUT_OF_MEMORY, Watch
from padgrade.formats.text import is_base64, writable
from padgrade.judge.outcome import LAST_RESORT, Kind, Outcome
from padlib.language import _, current

MAX_REPLY = 2_000_000  # bytes
MAX_REPLIES = 50_000_000  # to one request
START_SECONDS = 120.0
GATHERING = 0.0005  # seconds between reads of a long run of replies
GRACE = 0.5  # seconds of work in which a cell must answer an interrupt
LIMITS_IN_ALL = 60  # by the clock, a notebook may take this many time limits, and START_SECONDS


class CannotRun(Exception):
    """The notebook could not be run to its end, so it has no marks at all."""


class StudentProcess:
    """Runs one notebook. After a hang or a crash it starts again, without the cell at fault."""

    def __init__(
        self, files: dict[str, bytes], course: str, timeout: float, memory: int = MAX_MEMORY
    ) -> None:
        self.files, self.course, self.timeout, self.memory = files, course, timeout, memory
        self.deadline = time.monotonic() + START_SECONDS + LIMITS_IN_ALL * timeout
        self.finished_cells: list[Run] = []
        self.running: tuple[Child, Watch] | None = None
        self.endings = contextlib.ExitStack()

    def run(self, source: str, is_test: bool = False, go_on: GoOn = GoOn.NOTHING) -> Ran:
        lines, stopped = self._ask(request := Run(source, is_test, go_on))
        words = _("The cell {stopped}").format(stopped=stopped or _(CRASHED))
        if not (ran := read(lines[0], Ran) if lines else None):
            self.close()
            return Ran(described=words, stopped=True, ended=True)
        self.finished_cells.append(request)
        return replace(
            ran,
            error="" if stopped else writable(ran.error),
            described=words if stopped else writable(ran.described),
            printed=writable(ran.printed),
            plots=tuple(filter(is_base64, ran.plots)),
            stopped=bool(stopped),
            ended=False,
        )

    def look_up(self, name: str) -> LookedUp:
        lines, stopped = self._ask(LookUp(name))
        found = (None if stopped else read(lines[0], LookedUp)) or LookedUp()
        return replace(found, text=found.text and writable(found.text))

    def call(self, key: Key, setting: Call) -> tuple[list[Outcome], Called]:
        count = len(key.cases)
        lines, stopped = self._ask(setting._replace(cases=_pickled_cases(key)), count + 1)
        if stopped:
            return [
                *map(read_outcome, lines[: count - 1]),
                Outcome(Kind.STOPPED, text=stopped),
            ], Called()
        return list(map(read_outcome, lines[:count])), read(lines[count], Called) or Called()

    def experiment(self, request: Experiment, count: int) -> list[bytes]:
        """It takes none of the notebook's own time, and cannot leave the notebook ungraded."""
        began, deadline = time.monotonic(), self.deadline
        self.deadline = max(deadline, began + START_SECONDS)
        try:
            if self.running is None:
                self._start()
            lines, stopped = self._exchange(request, count, LAST_RESORT)
        except CannotRun:
            self.close()
            raise Stopped from None
        finally:
            self.deadline = deadline + time.monotonic() - began
        if stopped:
            raise Stopped
        return lines

    def forget(self) -> None:
        """Start from nothing, in a new process."""
        self.close()
        self.finished_cells.clear()

    def close(self) -> None:
        self.running = None
        self.endings.close()

    def _ask(self, request: Request, count: int = 1) -> tuple[list[bytes], str]:
        """The replies that came and, if some did not, why."""
        if self.running is None:
            self._start()
        return self._exchange(request, count, self.timeout)

    def _start(self) -> None:
        left = self.deadline - time.monotonic()
        try:
            launched = launch(self.files, self.course, max(left, 0) + 5, self.memory)
            child = self.endings.enter_context(launched)
        except ChildProcessError as error:
            raise CannotRun(f"{error}; run padgrade doctor") from None
        self.running = child, Watch(child.pid, child.scratch, self.files, self.memory)
        if self._exchange(None, 1, START_SECONDS)[1]:
            raise CannotRun("a Python process for it would not start; run padgrade doctor")
        for place, cell in enumerate(self.finished_cells):
            if not self._exchange(cell, 1, self.timeout)[0]:
                del self.finished_cells[place]  # it ran once, but only just
                return self._start()

    def _exchange(
        self, request: Request | None, count: int, seconds: float
    ) -> tuple[list[bytes], str]:
        assert self.running
        (child, watch), received = self.running, list[bytes]()
        ending, sent = [CRASHED], pickle.dumps((request, current())) if request else b""

        def talk() -> None:  # in a thread, because either pipe may block for ever
            with contextlib.suppress(OSError, ValueError):
                child.requests.write(sent)
                child.requests.flush()
                room = MAX_REPLIES
                for line in itertools.islice(_lines(child.replies), count):
                    if (room := room - len(line)) < 0 or line == protocol.NO_MEMORY:
                        ending[0] = OUT_OF_MEMORY
                        return
                    if not (line.startswith(b"{") and line.endswith(b"}\n")):
                        return
                    received.append(line)

        thread = threading.Thread(target=talk, daemon=True)
        thread.start()
        stopped = self._wait(thread, watch, seconds)
        is_whole = not stopped
        if stopped and max(watch.worked, watch.slept) > seconds and _is_as_in_a_kernel(request):
            os.kill(child.pid, signal.SIGINT)
            is_whole = not self._wait(thread, watch, GRACE)
        lines = list(received)
        if is_whole and len(lines) == count:
            return lines, stopped
        self.close()
        thread.join(1)
        return lines[: count - 1], stopped or _(ending[0])

    def _wait(self, thread: threading.Thread, watch: Watch, seconds: float) -> str:
        """Why the process has to be stopped before the thread has its replies, if it has."""
        watch.restart_clock()
        stopped = ""
        while thread.is_alive() and not stopped:
            thread.join(max(watch.due - time.monotonic(), 0))
            if time.monotonic() > self.deadline:
                raise CannotRun("the notebook as a whole ran out of time")
            stopped = watch.look(seconds)
        return stopped


def _lines(replies: io.BufferedReader) -> Iterator[bytes]:
    """To be woken for each reply would cost more than most cases do, so they are left to gather."""
    while True:
        for _line in range(replies.peek().count(b"\n") or 1):
            yield replies.readline(MAX_REPLY)
        time.sleep(GATHERING)


def _is_as_in_a_kernel(request: Request | None) -> bool:
    """Such a cell is interrupted when its time is up, and what it has done so far stays done."""
    can_signal = sys.platform != "win32"
    return can_signal and isinstance(request, Run) and request.go_on is not GoOn.EVERYTHING


@functools.lru_cache(MAX_KEPT)
def _pickled_cases(key: Key) -> list[bytes]:
    return [pickle.dumps(case) for case in key.cases]
