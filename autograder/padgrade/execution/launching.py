"""Start a student's process in a new scratch folder, and end it."""

import contextlib
import functools
import io
import os
import pickle
import shutil
import signal
import site
import socket
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from textwrap import shorten
from typing import IO, Any, NamedTuple

from padgrade.execution.protocol import READY
from padgrade.execution.sandbox import confinement
from padgrade.execution.sandbox.watch import MAX_MEMORY
from padgrade.formats.files import Files

KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
PIPE_SIZE = 2**16  # bytes
MAX_ERROR = 1_000  # characters
# With several threads, a library's CPU time would depend on how busy the machine is.
THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_per_thread = threading.local()  # each thread that grades has fork servers of its own


class Child(NamedTuple):
    """A student's process, and the pipes to it."""

    pid: int
    scratch: Path
    requests: IO[bytes]
    replies: io.BufferedReader
    was_killed: Callable[[], bool]  # by SIGKILL, so far


def launch(
    files: Files, course: str, seconds: float, memory: int = MAX_MEMORY, hash_seed: int = 0
) -> contextlib.AbstractContextManager[Child]:
    """Start a process with `files` in its folder and no way into `course`, for `seconds` at most.

    `memory` is in bytes. If it cannot start, raises ChildProcessError with its own error.
    """
    if confinement.ON_LINUX:
        return _forkserver(hash_seed).fork(files, course, seconds, memory)
    return _spawn(files, seconds, hash_seed)


def prepare() -> None:
    """Start the fork server ahead of the first `launch`, which reports any failure."""
    if confinement.ON_LINUX:
        with contextlib.suppress(OSError):
            _forkserver(0)


def _forkserver(hash_seed: int) -> "ForkServer":
    """Return this thread's fork server, which serves any course. Start one if need be."""
    servers: dict[int, ForkServer] = vars(_per_thread).setdefault("servers", {})
    known = servers.get(hash_seed)
    if known is None or known.path != sys.path or known.python.process.poll() is not None:
        known = servers[hash_seed] = ForkServer(hash_seed)
    return known


class _Interpreter(NamedTuple):
    process: "subprocess.Popen[bytes]"
    errors: IO[bytes]  # its standard error, which no student's code ever has

    def failure(self) -> ChildProcessError:
        """Return the last error that it printed, on one line and without its traceback."""
        self.errors.seek(0)
        printed = self.errors.read().decode(errors="replace")
        last = printed.rpartition("Traceback (most recent call last):")[2]
        lines = [line for line in last.splitlines() if line and not line.startswith(" ")]
        cause = shorten(" ".join(lines), MAX_ERROR) or "it ended or hung, and gave no error"
        return ChildProcessError(f"Python would not start for students' code: {cause}")


class ForkServer:
    """The grader's end of `forkserver.fork_children`, which exits when this end closes."""

    def __init__(self, hash_seed: int) -> None:
        self.path = list(sys.path)  # where its children import from
        self.home = Path(tempfile.mkdtemp(prefix="padgrade-")).resolve()
        self.control, theirs = socket.socketpair()
        with theirs:
            scratch = self.home / "scratch"
            self.python = _start_python("fork_children()", self.home, scratch, theirs, hash_seed)
        self.close = weakref.finalize(self, _close, self.control, self.python, self.home)

    @contextlib.contextmanager
    def fork(self, files: Files, course: str, seconds: float, memory: int) -> Iterator[Child]:
        """Fork a child, and kill it on leaving the block."""
        private = [Path(course), Path.home()] if course else [Path.home()]
        with _scratch(self.home / "scratch", files) as scratch:
            (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
            with _closing(os.fdopen(requests, "wb"), os.fdopen(replies, "rb", PIPE_SIZE)) as pipes:
                self._order([their_requests, their_replies], pickle.dumps((memory, private)))
                if not _is_ready(pipes[1], seconds):
                    raise self._abandon()
                pid = int.from_bytes(self.control.recv(4))
                try:
                    yield Child(pid, scratch, *pipes, functools.partial(_was_killed, pid))
                finally:
                    with contextlib.suppress(ConnectionError):  # it was killed, and the child too
                        self.control.send(b"-")
                        self.control.recv(1)

    def _order(self, pipes: list[int], order: bytes) -> None:
        try:
            with contextlib.suppress(ConnectionError):  # it has ended, as the pipes will show
                socket.send_fds(self.control, [order], pipes)
        finally:
            for pipe in pipes:
                os.close(pipe)

    def _abandon(self) -> ChildProcessError:
        """Stop this server and return its error. The next launch starts a new one."""
        self.python.process.kill()
        failure = self.python.failure()
        self.close()
        return failure


def _was_killed(pid: int) -> bool:
    """Return whether SIGKILL has ended a forked child. It stays a zombie while its server lives."""
    try:
        status = Path(f"/proc/{pid}/stat").read_bytes().split()[-1]
    except (FileNotFoundError, ProcessLookupError):
        return True
    return int(status) == signal.SIGKILL


def _close(control: socket.socket, python: _Interpreter, home: Path) -> None:
    control.close()
    python.process.wait()
    python.errors.close()
    _remove(home)


@contextlib.contextmanager
def _spawn(files: Files, seconds: float, hash_seed: int) -> Iterator[Child]:
    with _scratch(Path(tempfile.mkdtemp(prefix="padgrade-")), files) as scratch:
        python = _start_python(
            f"be_student({seconds})", scratch, scratch, subprocess.PIPE, hash_seed
        )
        process = python.process
        assert process.stdin and process.stdout

        def was_killed() -> bool:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
            return process.returncode == -9  # SIGKILL, which Windows has no name for

        with python.errors, _closing(process.stdin, process.stdout) as pipes:
            try:
                if not _is_ready(pipes[1], seconds):
                    raise python.failure()
                yield Child(process.pid, scratch, *pipes, was_killed)
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    if sys.platform == "win32":
                        process.kill()
                    else:
                        os.killpg(process.pid, signal.SIGKILL)  # with whatever it started
                process.wait()


def _is_ready(replies: io.BufferedReader, seconds: float) -> bool:
    """Wait for the child's first line, which says that it has started."""
    ready = threading.Event()

    def wait() -> None:  # in a thread, because Windows has no other way to limit a wait on a pipe
        with contextlib.suppress(OSError, ValueError):
            if replies.readline() == READY:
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
def _scratch(folder: Path, files: Files) -> Iterator[Path]:
    folder.mkdir(exist_ok=folder.name != "scratch")  # never over another student's files
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        yield folder
    finally:
        _remove(folder)


def _remove(folder: Path) -> None:
    """Delete a folder, even one with locked folders in it or too deep for `shutil.rmtree`."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and sys.platform != "win32":
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], capture_output=True, check=False)


def _start_python(
    call: str, folder: Path, scratch: Path, stdin: Any, hash_seed: int
) -> _Interpreter:
    """Make a call to `forkserver` in a new Python that has none of our environment."""
    variables = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    variables |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(scratch))
    variables |= dict.fromkeys((*THREAD_COUNTS, "PYTHONUTF8"), "1")
    variables |= {
        "PYTHONPATH": os.pathsep.join(path for path in sys.path if Path(path).is_absolute()),
        "PYTHONUSERBASE": site.getuserbase(),  # which would otherwise move with HOME
        "PYTHONNOUSERSITE": "" if site.ENABLE_USER_SITE else "1",
        "USER": "student",  # /etc/passwd is closed
        "PYTHONHASHSEED": str(hash_seed),
        "OMP_WAIT_POLICY": "PASSIVE",  # if the code asks for threads, they do not spin as they wait
        "IPYTHONDIR": str(folder / ".ipython"),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",  # as in a kernel
        "NBGRADER_EXECUTION": "autograde",
    }
    code = f"from padgrade.execution import forkserver; forkserver.{call}"
    errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the process)
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", code],
        stdin=stdin,
        stdout=subprocess.PIPE if stdin == subprocess.PIPE else subprocess.DEVNULL,
        stderr=errors,
        cwd=folder,
        env=variables,
        start_new_session=True,
    )
    return _Interpreter(process, errors)
