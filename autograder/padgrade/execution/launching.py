"""Start a student's process in a new scratch folder, and end it."""

import contextlib
import io
import os
import shutil
import signal
import site
import socket
import subprocess
import sys
import tempfile
import textwrap
import threading
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from padgrade.execution.forkserver import ORDER_SIZE, be_student, fork_children
from padgrade.execution.sandbox import confinement
from padgrade.execution.sandbox.watch import MAX_MEMORY

KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
PIPE_SIZE = 2**16  # bytes
MAX_ERROR = 1_000  # characters

_own = threading.local()  # each thread that grades has a forkserver of its own


class Child(NamedTuple):
    pid: int
    scratch: Path
    requests: IO[bytes]
    replies: io.BufferedReader


def launch(
    files: dict[str, bytes], course: str, seconds: float, memory: int = MAX_MEMORY
) -> contextlib.AbstractContextManager[Child]:
    """A process with `files` in its folder and no way into `course`, for `seconds` at most.

    `memory` is in bytes. If it cannot start, raises ChildProcessError with its own error.
    """
    if confinement.ON_LINUX:
        return forkserver(course).fork(files, seconds, memory)
    return _spawn(files, seconds)


def prepare(course: str) -> None:
    """Begin what the first `launch` would wait for. If that fails, the launch will say why."""
    if confinement.ON_LINUX:
        with contextlib.suppress(OSError):
            forkserver(course)


def forkserver(course: str) -> "ForkServer":
    known: ForkServer | None = getattr(_own, "forkserver", None)
    if known is None or known.course != course or known.python.process.poll() is not None:
        known = _own.forkserver = ForkServer(course)
    return known


class Python(NamedTuple):
    process: "subprocess.Popen[bytes]"
    errors: IO[bytes]  # its standard error, which no student's code ever has

    def failure(self) -> ChildProcessError:
        self.errors.seek(0)
        printed = self.errors.read().decode(errors="replace")
        cause = _last_error(printed) or "it ended or hung, and gave no error"
        return ChildProcessError(f"Python would not start for students' code: {cause}")


def _last_error(printed: str) -> str:
    """Without its traceback, and on one line."""
    last = printed.rpartition("Traceback (most recent call last):")[2]
    lines = [line for line in last.splitlines() if line and not line.startswith(" ")]
    return textwrap.shorten(" ".join(lines), MAX_ERROR)


class ForkServer:
    """Our end of `forkserver.fork_children`, which ends and clears up when this end closes."""

    def __init__(self, course: str) -> None:
        self.course, self.home = course, Path(tempfile.mkdtemp(prefix="padgrade-")).resolve()
        self.control, theirs = socket.socketpair()
        private = filter(None, [course, str(Path.home())])
        with theirs:
            self.python = _python(fork_children, private, self.home, self.home / "scratch", theirs)
        self.close = weakref.finalize(self, _close, self.control, self.python, self.home)

    @contextlib.contextmanager
    def fork(self, files: dict[str, bytes], seconds: float, memory: int) -> Iterator[Child]:
        with _scratch(self.home / "scratch", files) as scratch:
            (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
            with _closing(os.fdopen(requests, "wb"), os.fdopen(replies, "rb", PIPE_SIZE)) as pipes:
                self._order([their_requests, their_replies], memory)
                if not _is_ready(pipes[1], seconds):
                    raise self._give_up()
                pid = int.from_bytes(self.control.recv(4))
                try:
                    yield Child(pid, scratch, *pipes)
                finally:
                    self.control.send(b"-")
                    self.control.recv(1)

    def _order(self, pipes: list[int], memory: int) -> None:
        try:
            with contextlib.suppress(ConnectionError):  # it has ended, as the pipes will show
                socket.send_fds(self.control, [memory.to_bytes(ORDER_SIZE)], pipes)
        finally:
            for pipe in pipes:
                os.close(pipe)

    def _give_up(self) -> ChildProcessError:
        """The next notebook gets a new forkserver, in case the cause has passed."""
        self.python.process.kill()
        failure = self.python.failure()
        self.close()
        return failure


def _close(control: socket.socket, python: Python, home: Path) -> None:
    control.close()
    python.process.wait()
    python.errors.close()
    _remove(home)


@contextlib.contextmanager
def _spawn(files: dict[str, bytes], seconds: float) -> Iterator[Child]:
    with _scratch(Path(tempfile.mkdtemp(prefix="padgrade-")), files) as scratch:
        python = _python(be_student, [str(seconds)], scratch, scratch, subprocess.PIPE)
        process = python.process
        assert process.stdin and process.stdout
        with python.errors, _closing(process.stdin, process.stdout) as pipes:
            try:
                if not _is_ready(pipes[1], seconds):
                    raise python.failure()
                yield Child(process.pid, scratch, *pipes)
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    if sys.platform == "win32":
                        process.kill()
                    else:
                        os.killpg(process.pid, signal.SIGKILL)  # with whatever it started
                process.wait()


def _is_ready(replies: io.BufferedReader, seconds: float) -> bool:
    """Waits for the child's first line, and leaves it to be read."""
    ready = threading.Event()

    def wait() -> None:  # in a thread, because Windows has no other way to limit a wait on a pipe
        with contextlib.suppress(OSError, ValueError):
            if replies.peek(1):
                ready.set()

    thread = threading.Thread(target=wait, daemon=True)
    thread.start()
    thread.join(seconds)
    return ready.is_set()


@contextlib.contextmanager
def _closing(*pipes: Any) -> Iterator[tuple[IO[bytes], io.BufferedReader]]:
    try:
        yield pipes
    finally:
        for pipe in pipes:  # from beneath its buffer, which a thread that is stuck on it has locked
            pipe.raw.close()


@contextlib.contextmanager
def _scratch(folder: Path, files: dict[str, bytes]) -> Iterator[Path]:
    folder.mkdir(exist_ok=folder.name != "scratch")  # never over another student's files
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        yield folder
    finally:
        _remove(folder)


def _remove(folder: Path) -> None:
    """Even one with locked folders in it, or nested too deeply for `shutil.rmtree`."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and sys.platform != "win32":
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], capture_output=True, check=False)


def _python(
    function: Callable[[], None], arguments: Any, folder: Path, scratch: Path, stdin: Any
) -> Python:
    """A new Python that knows nothing of our environment."""
    variables = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    variables |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(scratch))
    variables |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "PYTHONUTF8"), "1")
    variables |= {
        "PYTHONPATH": os.pathsep.join(path for path in sys.path if Path(path).is_absolute()),
        "PYTHONUSERBASE": site.getuserbase(),  # which would otherwise move with HOME
        "PYTHONNOUSERSITE": "" if site.ENABLE_USER_SITE else "1",
        "USER": "student",  # /etc/passwd is closed
        "PYTHONHASHSEED": "0",
        "IPYTHONDIR": str(folder / ".ipython"),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",  # as in a kernel
        "NBGRADER_EXECUTION": "autograde",
    }
    code = f"from {function.__module__} import {function.__name__} as main; main()"
    errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the process)
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", code, *arguments],
        stdin=stdin,
        stdout=subprocess.PIPE if stdin == subprocess.PIPE else subprocess.DEVNULL,
        stderr=errors,
        cwd=folder,
        env=variables,
        start_new_session=True,
    )
    return Python(process, errors)
