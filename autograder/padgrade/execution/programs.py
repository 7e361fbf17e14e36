"""Run a program that students' processes come from, and leave nothing of it behind."""

import contextlib
import functools
import io
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from textwrap import shorten
from typing import IO, Any, NamedTuple

from padgrade.execution.protocol import READY, SCRATCH
from padgrade.execution.sandbox.watch import Overheads

PIPE_SIZE = 2**16  # bytes
MAX_ERROR = 1_000  # characters
SIGKILL = 9  # which Windows has no name for


class Child(NamedTuple):
    """A student's process, and the pipes to it."""

    pid: int
    scratch: Path
    send: Callable[[bytes], None]
    replies: io.BufferedReader
    was_killed: Callable[[], bool]  # by SIGKILL, so far
    interrupt: Callable[[], None] | None  # raises KeyboardInterrupt in it
    overheads: Overheads = Overheads()


class Program:
    """A program with a temporary home, which is deleted when the program has been closed."""

    def __init__(self) -> None:
        self.cleanup = contextlib.ExitStack()
        self.close = weakref.finalize(self, self.cleanup.close)
        self.home = Path(tempfile.mkdtemp(prefix="padgrade-")).resolve()
        self.scratch = self.home / SCRATCH
        self.cleanup.callback(remove_folder, self.home)
        self.errors: IO[bytes] = io.BytesIO()

    def start(self, command: list[str], variables: dict[str, str], **streams: Any) -> None:
        """Start it, out of reach of the terminal's Ctrl-C."""
        self.process = subprocess.Popen(
            command, cwd=self.home, env=variables, start_new_session=True, **streams
        )
        self.cleanup.callback(self.process.wait)

    def require_ready(self, replies: io.BufferedReader, seconds: float) -> None:
        """Wait until a child says that it is ready. If none does, end this and raise its error."""
        timer, said = threading.Timer(seconds, self.process.kill), []
        timer.start()
        try:
            for line in replies:
                if line == READY:
                    return
                said.append(line)
        finally:
            timer.cancel()
        self.process.kill()
        self.errors.seek(0)
        printed = b"".join([*said, self.errors.read()]).decode(errors="replace")
        self.close()
        last = printed.rpartition("Traceback (most recent call last):")[2]
        lines = [line for line in last.splitlines() if line and not line.startswith(" ")]
        cause = shorten(" ".join(lines), MAX_ERROR) or "it ended or hung, and gave no error"
        raise ChildProcessError(f"Python would not start for students' code: {cause}")


class Standalone(Program):
    """A program that is itself one student's process, and talks on its standard streams."""

    def start_piped(self, command: list[str], variables: dict[str, str]) -> None:
        """Start it. Closing it will kill it."""
        self.scratch.mkdir()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.start(command, variables, bufsize=PIPE_SIZE, **pipes)
        self.cleanup.callback(close_pipes, self.process.stdin, self.process.stdout)
        self.cleanup.callback(_kill, self.process)

    @contextlib.contextmanager
    def running(self, seconds: float) -> Iterator[Child]:
        """Wait until it is ready, and close it on leaving the block."""
        process = self.process
        assert process.stdin and isinstance(process.stdout, io.BufferedReader)
        send = functools.partial(write, process.stdin)
        interrupt = functools.partial(process.send_signal, signal.SIGINT)
        with contextlib.closing(self):
            self.require_ready(process.stdout, seconds)
            yield Child(
                process.pid,
                self.scratch,
                send,
                process.stdout,
                self._was_killed,
                None if sys.platform == "win32" else interrupt,
            )

    def _was_killed(self) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        return self.process.returncode == -SIGKILL


def write(pipe: IO[bytes], data: bytes) -> None:
    """Write to a pipe, at once."""
    pipe.write(data)
    pipe.flush()


def _kill(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS's, for a zombie
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, SIGKILL)  # with whatever it started


def close_pipes(*pipes: Any) -> None:
    """Close pipes from beneath their buffers, which a thread that is stuck on one has locked."""
    for pipe in pipes:
        pipe.raw.close()


def remove_folder(folder: Path) -> None:
    """Delete a folder, even one with locked folders in it or too deep for `shutil.rmtree`."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and sys.platform != "win32":
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], capture_output=True, check=False)
