"""Start a student's process in a new scratch folder, and end it."""

import contextlib
import io
import os
import pickle
import shutil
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
from typing import IO, Any, NamedTuple, cast

from padgrade.authoring.interpreter import python_command
from padgrade.execution.protocol import READY, SCRATCH
from padgrade.execution.sandbox import confinement
from padgrade.execution.sandbox.watch import MAX_MEMORY
from padgrade.formats.files import Files

KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
PIPE_SIZE = 2**16  # bytes
MAX_ERROR = 1_000  # characters
SIGKILL = 9  # which Windows has no name for
# With several threads, a library's CPU time would depend on how busy the machine is.
THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "PJRT_NPROC")

_per_thread = threading.local()  # each thread that grades has fork servers of its own


class Runtime(NamedTuple):
    """The Python that an assignment's code runs in."""

    python: str = ""  # by default, the grader's own
    libraries: tuple[str, ...] = ()  # to import once, ahead of every student's process


USUAL = Runtime()


class Child(NamedTuple):
    """A student's process, and the pipes to it."""

    pid: int
    scratch: Path
    requests: IO[bytes]
    replies: io.BufferedReader
    was_killed: Callable[[], bool]  # by SIGKILL, so far


@contextlib.contextmanager
def launch(
    files: Files,
    course: str,
    seconds: float,
    memory: int = MAX_MEMORY,
    hash_seed: int = 0,
    runtime: Runtime = USUAL,
) -> Iterator[Child]:
    """Start a process with `files` in its folder and no way into `course`, for `seconds` at most.

    `memory` is in bytes. If it cannot start, raises ChildProcessError with its own error.
    """
    if confinement.ON_LINUX:
        started = _forkserver(hash_seed, runtime).fork(course, seconds, memory)
    else:
        started = _spawn(seconds, hash_seed, runtime)
    with started as child:
        for name, content in files.items():
            (child.scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (child.scratch / name).write_bytes(content)
        yield child


def prepare() -> None:
    """Start the fork server ahead of the first `launch`, which reports any failure."""
    if confinement.ON_LINUX:
        with contextlib.suppress(OSError):
            _forkserver(0, USUAL)


def _forkserver(hash_seed: int, runtime: Runtime) -> "ForkServer":
    """Return this thread's fork server, which serves any course. Start one if need be."""
    servers: dict[tuple[int, Runtime], ForkServer] = vars(_per_thread).setdefault("servers", {})
    for other in [key for key in servers if key[1] not in (runtime, USUAL) and runtime != USUAL]:
        servers.pop(other).close()  # another assignment's, which may hold a lot of memory
    known = servers.get((hash_seed, runtime))
    if known is None or known.path != sys.path or known.process.poll() is not None:
        known = servers[hash_seed, runtime] = ForkServer(hash_seed, runtime)
    return known


class _Python:
    """A new Python with a temporary home, which makes one call to `forkserver`."""

    def __init__(self, call: str, stdin: Any, hash_seed: int, python: str) -> None:
        self.cleanup = contextlib.ExitStack()
        self.close = weakref.finalize(self, self.cleanup.close)
        home = Path(tempfile.mkdtemp(prefix="padgrade-")).resolve()
        self.scratch = home / SCRATCH
        self.cleanup.callback(_remove, home)
        self.errors = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        code = f"from padgrade.execution import forkserver; forkserver.{call}"
        self.process = subprocess.Popen(
            python_command(python, code),
            stdin=stdin,
            stdout=subprocess.PIPE if stdin == subprocess.PIPE else subprocess.DEVNULL,
            stderr=self.errors,  # which no student's code ever has
            cwd=home,
            env=_environment(self.scratch, hash_seed, python),
            start_new_session=True,
        )
        self.cleanup.callback(self.process.wait)

    def require_ready(self, replies: io.BufferedReader, seconds: float) -> None:
        """Wait for a child's first line. If none comes, end this Python and raise its error."""
        timer = threading.Timer(seconds, self.process.kill)
        timer.start()
        try:
            if replies.readline() == READY:
                return
        finally:
            timer.cancel()
        self.process.kill()
        self.errors.seek(0)
        printed = self.errors.read().decode(errors="replace")
        self.close()
        last = printed.rpartition("Traceback (most recent call last):")[2]
        lines = [line for line in last.splitlines() if line and not line.startswith(" ")]
        cause = shorten(" ".join(lines), MAX_ERROR) or "it ended or hung, and gave no error"
        raise ChildProcessError(f"Python would not start for students' code: {cause}")


class ForkServer(_Python):
    """The grader's end of `forkserver.fork_children`, which exits when this end closes."""

    def __init__(self, hash_seed: int, runtime: Runtime) -> None:
        self.path = list(sys.path)  # where its children import from
        self.control, theirs = socket.socketpair()
        with theirs:
            super().__init__(
                f"fork_children({runtime.libraries})", theirs, hash_seed, runtime.python
            )
        self.cleanup.enter_context(self.control)

    @contextlib.contextmanager
    def fork(self, course: str, seconds: float, memory: int) -> Iterator[Child]:
        """Fork a child, and kill it on leaving the block."""
        private = [Path(course), Path.home()] if course else [Path.home()]
        self.scratch.mkdir()  # which fails if another student's files are still there
        with contextlib.ExitStack() as stack:
            stack.callback(_remove, self.scratch)
            (their_requests, writing), (reading, their_replies) = os.pipe(), os.pipe()
            requests = os.fdopen(writing, "wb")
            replies = cast(io.BufferedReader, os.fdopen(reading, "rb", PIPE_SIZE))
            stack.callback(_close_pipes, requests, replies)
            self._order([their_requests, their_replies], pickle.dumps((memory, private)))
            self.require_ready(replies, seconds)
            pid = int.from_bytes(self.control.recv(4))
            stack.callback(self._kill_child)
            yield Child(pid, self.scratch, requests, replies, lambda: _was_killed(pid))

    def _order(self, pipes: list[int], order: bytes) -> None:
        try:
            with contextlib.suppress(ConnectionError):  # it has ended, as the pipes will show
                socket.send_fds(self.control, [order], pipes)
        finally:
            for pipe in pipes:
                os.close(pipe)

    def _kill_child(self) -> None:
        with contextlib.suppress(ConnectionError):  # it was killed, and the child too
            self.control.send(b"-")
            self.control.recv(1)


def _was_killed(pid: int) -> bool:
    """Return whether SIGKILL has ended a forked child. It stays a zombie while its server lives."""
    try:
        status = Path(f"/proc/{pid}/stat").read_bytes().split()[-1]
    except (FileNotFoundError, ProcessLookupError):
        return True
    return int(status) == SIGKILL


@contextlib.contextmanager
def _spawn(seconds: float, hash_seed: int, runtime: Runtime) -> Iterator[Child]:
    """Start a Python that is itself the student's process, and kill it on leaving the block."""
    python = _Python(f"be_student({seconds})", subprocess.PIPE, hash_seed, runtime.python)
    process = python.process
    assert process.stdin and isinstance(process.stdout, io.BufferedReader)

    def was_killed() -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)
        return process.returncode == -SIGKILL

    try:
        python.require_ready(process.stdout, seconds)
        yield Child(process.pid, python.scratch, process.stdin, process.stdout, was_killed)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, SIGKILL)  # with whatever it started
        python.close()
        _close_pipes(process.stdin, process.stdout)


def _close_pipes(*pipes: Any) -> None:
    """Close pipes from beneath their buffers, which a thread that is stuck on one has locked."""
    for pipe in pipes:
        pipe.raw.close()


def _remove(folder: Path) -> None:
    """Delete a folder, even one with locked folders in it or too deep for `shutil.rmtree`."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and sys.platform != "win32":
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], capture_output=True, check=False)


def _environment(scratch: Path, hash_seed: int, python: str) -> dict[str, str]:
    """Return the environment variables for students' code, which has few of ours."""
    variables = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    variables |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(scratch))
    variables |= dict.fromkeys((*THREAD_COUNTS, "PYTHONUTF8"), "1")
    ours = [] if python else [path for path in sys.path if Path(path).is_absolute()]
    return variables | {
        "PYTHONPATH": os.pathsep.join(ours),
        "PYTHONUSERBASE": site.getuserbase(),  # which would otherwise move with HOME
        "PYTHONNOUSERSITE": "" if site.ENABLE_USER_SITE else "1",
        "USER": "student",  # /etc/passwd is closed
        "PYTHONHASHSEED": str(hash_seed),
        "OMP_WAIT_POLICY": "PASSIVE",  # if the code asks for threads, they do not spin as they wait
        "IPYTHONDIR": str(scratch.parent / ".ipython"),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",  # as in a kernel
        "NBGRADER_EXECUTION": "autograde",
    }
