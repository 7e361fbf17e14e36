"""Start a student's process in a new scratch folder, and end it."""

import contextlib
import functools
import io
import os
import pickle
import signal
import site
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from padgrade.authoring.interpreter import python_command
from padgrade.execution.programs import (
    PIPE_SIZE,
    SIGKILL,
    Child,
    Program,
    Standalone,
    close_pipes,
    remove_folder,
    write,
)
from padgrade.execution.protocol import student_variables
from padgrade.execution.runtimes import Runtime, Sandbox
from padgrade.execution.sandbox import confinement
from padgrade.execution.sandbox.watch import MAX_MEMORY
from padgrade.formats.files import Files

KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# With several threads, a library's CPU time would depend on how busy the machine is.
THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "PJRT_NPROC")


_per_thread = threading.local()  # each thread that grades has fork servers of its own


@contextlib.contextmanager
def launch(
    runtime: Runtime,
    files: Files,
    course: str,
    seconds: float,
    memory: int = MAX_MEMORY,
    hash_seed: int = 0,
) -> Iterator[Child]:
    """Start a process with `files` in its folder and no way into `course`, for `seconds` at most.

    `memory` is in bytes. If it cannot start, raises ChildProcessError with its own error.
    """
    started: contextlib.AbstractContextManager[Child]
    if runtime.sandbox is Sandbox.WASM:
        from padgrade.execution.wasm.deno import take_deno  # which native grading does not wait for

        started = take_deno(runtime, hash_seed).running(seconds)
    elif runtime.sandbox is Sandbox.NONE and not confinement.ON_LINUX:
        started = _unconfined(runtime, hash_seed, seconds)
    else:
        started = _forkserver(runtime, hash_seed).fork(course, seconds, memory)
    with started as child:
        _write_files(child.scratch, files)
        yield child


def _write_files(scratch: Path, files: Files) -> None:
    """Write the files that fall inside `scratch`. Of two that the system takes for one, the first.

    macOS and Windows ignore capitals, and to Windows a name such as D:a.txt is on another drive.
    """
    for name, content in files.items():
        if (path := (scratch / name).resolve()).is_relative_to(scratch):
            with contextlib.suppress(FileExistsError, NotADirectoryError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    file.write(content)


def prepare() -> None:
    """Start the native sandbox's fork server ahead of need. `launch` reports any failure."""
    with contextlib.suppress(OSError):
        _forkserver(Runtime(Sandbox.NATIVE), 0)


def _forkserver(runtime: Runtime, hash_seed: int) -> "ForkServer":
    """Return this thread's fork server, which serves any course. Start one if need be."""
    servers: dict[tuple[int, Runtime], ForkServer] = vars(_per_thread).setdefault("servers", {})
    plain, runtime = Runtime(runtime.sandbox), runtime._replace(imports=(), needed=())
    for other in [key for key in servers if key[1] not in (runtime, plain) and runtime != plain]:
        servers.pop(other).close()  # another assignment's, which may hold a lot of memory
    known = servers.get((hash_seed, runtime))
    if known is None or known.path != sys.path or known.process.poll() is not None:
        known = servers[hash_seed, runtime] = ForkServer(runtime, hash_seed)
    return known


class ForkServer(Program):
    """The grader's end of `forkserver.fork_children`, which exits when this end closes."""

    def __init__(self, runtime: Runtime, hash_seed: int) -> None:
        super().__init__()
        self.path = list(sys.path)  # where its children import from
        self.errors = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.control, theirs = socket.socketpair()
        call = f"fork_children({runtime.libraries}, confines={runtime.sandbox is not Sandbox.NONE})"
        with theirs:
            python = _python(runtime, call, self.scratch, hash_seed)
            self.start(*python, stdin=theirs, stdout=subprocess.DEVNULL, stderr=self.errors)
        self.cleanup.enter_context(self.control)

    @contextlib.contextmanager
    def fork(self, course: str, seconds: float, memory: int) -> Iterator[Child]:
        """Fork a child, and kill it on leaving the block."""
        private = [Path(course), Path.home()] if course else [Path.home()]
        self.scratch.mkdir()  # which fails if another student's files are still there
        with contextlib.ExitStack() as stack:
            stack.callback(remove_folder, self.scratch)
            (their_requests, writing), (reading, their_replies) = os.pipe(), os.pipe()
            requests = os.fdopen(writing, "wb")
            replies = cast(io.BufferedReader, os.fdopen(reading, "rb", PIPE_SIZE))
            stack.callback(close_pipes, requests, replies)
            self._order([their_requests, their_replies], pickle.dumps((memory, private)))
            self.require_ready(replies, seconds)
            pid = int.from_bytes(self.control.recv(4))
            stack.callback(self._kill_child)
            send = functools.partial(write, requests)
            interrupt = functools.partial(os.kill, pid, signal.SIGINT)
            yield Child(pid, self.scratch, send, replies, lambda: _was_killed(pid), interrupt)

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


def _unconfined(
    runtime: Runtime, hash_seed: int, seconds: float
) -> contextlib.AbstractContextManager[Child]:
    """Start a plain Python, on a system that has no fork server."""
    program = Standalone()
    program.start_piped(*_python(runtime, f"be_student({seconds})", program.scratch, hash_seed))
    return program.running(seconds)


def _python(
    runtime: Runtime, call: str, scratch: Path, hash_seed: int
) -> tuple[list[str], dict[str, str]]:
    """Return the command that makes a call to `forkserver`, and its few environment variables."""
    code = f"from padgrade.execution import forkserver; forkserver.{call}"
    variables = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    variables |= student_variables(str(scratch), hash_seed) | dict.fromkeys(THREAD_COUNTS, "1")
    ours = [] if runtime.python else [path for path in sys.path if Path(path).is_absolute()]
    return python_command(runtime.python, code), variables | {
        "PYTHONPATH": os.pathsep.join(ours),
        "PYTHONUSERBASE": site.getuserbase(),  # which would otherwise move with HOME
        "PYTHONNOUSERSITE": "" if site.ENABLE_USER_SITE else "1",
        "OMP_WAIT_POLICY": "PASSIVE",  # if the code asks for threads, they do not spin as they wait
        "IPYTHONDIR": str(scratch.parent / ".ipython"),
    }
