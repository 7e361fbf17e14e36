"""The grader's end of the student's process: send requests, enforce limits, and restart it."""

import contextlib
import pickle
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from queue import SimpleQueue

from padgrade.authoring.keys import Key
from padgrade.diagnosis.workbench.records import Stopped
from padgrade.errors import writable
from padgrade.execution import protocol, shortages
from padgrade.execution.choosing import choose
from padgrade.execution.launching import launch
from padgrade.execution.programs import Child
from padgrade.execution.protocol import Call, CallResult, CellResult, Experiment, GoOn, Request, Run
from padgrade.execution.replies import CRASHED, read_reply, short
from padgrade.execution.runtimes import USUAL, Runtime, Sandbox
from padgrade.execution.sandbox.watch import MAX_MEMORY, OUT_OF_MEMORY, Watchdog
from padgrade.formats.files import Files
from padgrade.formats.text import is_base64
from padgrade.judge.outcome import LAST_RESORT, LAYERS_TIME_LIMIT
from padlib.language import _, current

MAX_REPLY = 2_000_000  # bytes
MAX_REPLIES = 50_000_000  # to one request
START_SECONDS = 120.0
MAX_PAUSE = 0.003  # seconds between reads of a long run of replies, in which a pipe may fill
GRACE = 0.5  # seconds of work in which a cell must answer an interrupt
LIMITS_IN_ALL = 60  # by the clock, a notebook may take this many time limits, and START_SECONDS


class CannotRun(Exception):
    """The notebook could not be run to its end, so it has no marks at all."""


class Starved(CannotRun):
    """The notebook ran out of time while the machine was busy, or suspended."""


class _Exchange:
    """Sends a request and reads its replies. It runs in a thread, as a pipe may block for ever."""

    def __init__(self, child: Child, request: Request, count: int) -> None:
        self.child, self.sent, self.count = child, pickle.dumps((request, current())), count
        self.received: list[bytes] = []
        self.has_drawn = False
        self.ending = CRASHED  # why some replies did not come, if they did not
        self.is_over = threading.Event()

    def run(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            self.child.send(self.sent)
            room, lines = MAX_REPLIES, self._lines()
            while len(self.received) < self.count:
                line = next(lines)
                room -= len(line)
                if room < 0 or line == protocol.NO_MEMORY:
                    self.ending = OUT_OF_MEMORY
                    return
                if line == protocol.HAS_DRAWN:
                    self.has_drawn = True
                elif line.startswith(b"{") and line.endswith(b"}\n"):
                    self.received.append(line)
                else:
                    return

    def _lines(self) -> Iterator[bytes]:
        """Yield replies in batches, since waking for each would cost more than most cases do."""
        replies, began = self.child.replies, time.monotonic()
        while True:
            for _line in range(replies.peek().count(b"\n") or 1):
                yield replies.readline(MAX_REPLY)
            pace = (time.monotonic() - began) / (len(self.received) + 1)
            time.sleep(min(pace * (self.count - len(self.received)) / 4, MAX_PAUSE))


def _run_exchanges(exchanges: SimpleQueue[_Exchange | None]) -> None:
    """Run each exchange with one process, until None comes."""
    while exchange := exchanges.get():
        try:
            exchange.run()
        finally:
            exchange.is_over.set()


class StudentProcess:
    """Runs one notebook. After a hang or a crash it restarts, without the cell at fault."""

    def __init__(
        self,
        files: Files,
        course: str,
        timeout: float,
        memory: int = MAX_MEMORY,
        runtime: Runtime = USUAL,
    ) -> None:
        self.runtime = choose(runtime)
        self.files, self.course, self.timeout, self.memory = files, course, timeout, memory
        self.allowed, self.used = START_SECONDS + LIMITS_IN_ALL * timeout, 0.0  # seconds
        self.deadline = time.monotonic() + self.allowed
        self.finished_cells: list[Run] = []
        self.hidden: frozenset[str] = frozenset()  # the files that only hidden tests use
        self.modules: dict[str, Sequence[str]] = {}  # see `protocol.Setup`
        self.has_hidden_tests = False  # in this run. If not, those files are absent.
        self.running: tuple[Child, Watchdog] | None = None
        self.cleanup = contextlib.ExitStack()
        self.reset()

    def reset(self) -> None:
        """Go back to the first random numbers, and forget what has been noticed."""
        self.draws = self.hash_seed = 0  # which random numbers the next process gets
        self.has_drawn = False
        self.was_lost = False  # in a hang or a crash, before it could say whether it had drawn
        self.fault: protocol.EnvironmentFailure | None = None  # the machine's, if it has had one

    def run(self, source: str, is_test: bool = False, go_on: GoOn = GoOn.NOTHING) -> CellResult:
        """Run a cell, and return what happened."""
        lines, stopped = self._exchange(request := Run(source, is_test, go_on), 1, self.timeout)
        words = _("The cell {stopped}").format(stopped=stopped or _(CRASHED))
        if not (result := read_reply(lines[0], CellResult) if lines else None):
            self.close()
            return CellResult(described=words, stopped=True, ended=True)
        self.finished_cells.append(request)
        return replace(
            result,
            error="" if stopped else writable(result.error),
            described=words if stopped else writable(result.described),
            printed=writable(result.printed),
            plots=tuple(filter(is_base64, result.plots)),
            agreeable=tuple(map(short, result.agreeable[:5])),
            stopped=bool(stopped),
            ended=False,
            starved=bool(self.running and self.running[1].was_starved()),
        )

    def look_up(self, name: str) -> protocol.LookUpResult:
        """Return what a variable holds."""
        lines, stopped = self._exchange(protocol.LookUp(name), 1, self.timeout)
        if stopped or not (found := read_reply(lines[0], protocol.LookUpResult)):
            return protocol.LookUpResult()
        return replace(found, text=found.text and writable(found.text))

    def call(self, key: Key, request: Call) -> tuple[bytes, str, CallResult]:
        """Call an answer on the key's cases, as far as the first that hangs or crashes.

        Returns a line for each outcome, why any are missing, and what else the answer did.
        """
        count, request = len(key.cases), request._replace(cases=key.pickled_cases)
        lines, stopped = self._exchange(request, count + 1, self.timeout)
        if stopped:
            return b"".join(lines[: count - 1]), stopped, CallResult()
        return b"".join(lines[:count]), "", read_reply(lines[count], CallResult) or CallResult()

    def ask(self, request: Request, count: int) -> tuple[list[bytes], str]:
        """Return the replies that came within the time limit and, if some did not, why."""
        return self._exchange(request, count, self.timeout)

    def experiment(self, request: Experiment, count: int) -> list[bytes]:
        """Return an experiment's `count` replies, or raise `Stopped`.

        It takes none of the notebook's own time, and cannot leave the notebook ungraded.
        """
        began, deadline = time.monotonic(), self.deadline
        noticed = self.fault, self.was_lost
        seconds = LAYERS_TIME_LIMIT if request.setting.driver else LAST_RESORT
        self.deadline = max(deadline, began + START_SECONDS)
        try:
            lines, stopped = self._exchange(request, count, seconds)
        except CannotRun:
            self.close()
            raise Stopped from None
        finally:
            self.deadline = deadline + time.monotonic() - began
            self.fault, self.was_lost = noticed
        if stopped:
            raise Stopped
        return lines

    def forget(self, has_hidden_tests: bool = False) -> None:
        """Kill the process and forget its cells. Say whether the next run has hidden tests."""
        self.close()
        self.has_hidden_tests = has_hidden_tests
        self.finished_cells.clear()

    def close(self) -> None:
        """Kill the process. The next request starts another, and reruns the cells in it."""
        if self.running and not self.fault:  # the code may have caught an error, and shown none
            sources = "".join(cell.source for cell in self.finished_cells)
            self.fault = shortages.shortage(self.running[1], sources.encode(errors="replace"))
        self.running = None
        self.cleanup.close()

    def _start(self) -> None:
        left = max(self.deadline - time.monotonic(), 0)
        files = {
            n: d for n, d in self.files.items() if self.has_hidden_tests or n not in self.hidden
        }
        try:
            launched = launch(
                self.runtime, files, self.course, left + 5, self.memory, self.hash_seed
            )
            child = self.cleanup.enter_context(launched)
        except ChildProcessError as error:
            raise CannotRun(f"{error}; run padgrade doctor") from None
        may_fork = self.runtime.sandbox is Sandbox.NONE
        watchdog = Watchdog(child.pid, child.scratch, self.memory, may_fork, child.overheads)
        self.exchanges = SimpleQueue[_Exchange | None]()
        threading.Thread(target=_run_exchanges, args=[self.exchanges], daemon=True).start()
        self.cleanup.callback(self.exchanges.put, None)
        self.running = child, watchdog
        with contextlib.suppress(OSError):  # it has been killed, as the first request will show
            child.send(pickle.dumps(protocol.Setup(self.draws, self.modules)))
        for index, cell in enumerate(self.finished_cells):
            if not self._exchange(cell, 1, self.timeout)[0]:
                del self.finished_cells[index]  # it ran once, but only just
                return self._start()

    def _exchange(self, request: Request, count: int, seconds: float) -> tuple[list[bytes], str]:
        """Send a request, and return the replies that came and, if some did not, why."""
        if self.running is None:
            self._start()
        assert self.running
        child, watchdog = self.running
        exchange = _Exchange(child, request, count)
        self.exchanges.put(exchange)
        stopped = self._wait(exchange, watchdog, seconds)
        is_alive = not stopped
        is_out_of_time = max(watchdog.worked, watchdog.slept) > seconds
        if stopped and is_out_of_time and child.interrupt and _is_interruptible(request):
            with contextlib.suppress(OSError):  # it has just ended
                child.interrupt()
            is_alive = not self._wait(exchange, watchdog, GRACE)
        lines = list(exchange.received)
        self.has_drawn |= exchange.has_drawn
        replies = protocol.NO_MEMORY if exchange.ending == OUT_OF_MEMORY else b"".join(lines)
        self.fault = self.fault or shortages.fault_behind(replies, watchdog)
        if is_alive and len(lines) == count:
            return lines, stopped
        if is_alive and exchange.ending == CRASHED and child.was_killed():
            self.fault = self.fault or shortages.KILLED
        self.was_lost = True
        self.close()
        exchange.is_over.wait(1)
        return lines[: count - 1], stopped or _(exchange.ending)

    def _wait(self, exchange: _Exchange, watchdog: Watchdog, seconds: float) -> str:
        """Wait for the replies. Return why the process must be stopped, if it must."""
        watchdog.restart_clock()
        while True:
            exchange.is_over.wait(max(watchdog.due - time.monotonic(), 0))
            used = self.used + watchdog.worked + watchdog.slept
            # The clock does not run for the work that a slow sandbox adds.
            if time.monotonic() > self.deadline + used * (watchdog.overheads.slowdown - 1):
                kind = Starved if used < self.allowed / 2 else CannotRun
                raise kind("the notebook as a whole ran out of time")
            if watchdog.is_disk_full():
                self.fault = self.fault or shortages.DISK_FULL
            if (stopped := watchdog.check(seconds)) or exchange.is_over.is_set():
                self.used = used
                return stopped


def _is_interruptible(request: Request) -> bool:
    """Whether running out of time only interrupts it, as in a kernel, and keeps what it did."""
    return isinstance(request, Run) and request.go_on is not GoOn.EVERYTHING
