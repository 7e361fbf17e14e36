"""Start a student's process in a new scratch folder, and end it."""

import base64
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
from typing import IO, Any, NamedTuple, cast

from padgrade.authoring.interpreter import python_command
from padgrade.execution.protocol import READY, SCRATCH, student_variables
from padgrade.execution.runtimes import Runtime, Sandbox
from padgrade.execution.sandbox import confinement
from padgrade.execution.sandbox.watch import MAX_MEMORY, Overheads
from padgrade.execution.wasm.image import Image, image
from padgrade.formats.files import Files

KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
PIPE_SIZE = 2**16  # bytes
MAX_ERROR = 1_000  # characters
SIGKILL = 9  # which Windows has no name for
# With several threads, a library's CPU time would depend on how busy the machine is.
THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "PJRT_NPROC")

# Python's loops take up to 5 times as long there, and Deno holds memory before any code runs.
WASM_OVERHEADS = Overheads(slowdown=8, memory=400 * 2**20)

_per_thread = threading.local()  # each thread that grades has its own fork servers, or next Deno


class Child(NamedTuple):
    """A student's process, and the pipes to it."""

    pid: int
    scratch: Path
    send: Callable[[bytes], None]
    replies: io.BufferedReader
    was_killed: Callable[[], bool]  # by SIGKILL, so far
    interrupt: Callable[[], None] | None  # raises KeyboardInterrupt in it
    overheads: Overheads = Overheads()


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
        started = _take_deno(runtime, hash_seed).running(seconds)
    elif runtime.sandbox is Sandbox.NONE and not confinement.ON_LINUX:
        started = _unconfined(runtime, hash_seed, seconds)
    else:
        started = _forkserver(runtime, hash_seed).fork(course, seconds, memory)
    with started as child:
        for name, content in files.items():
            (child.scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (child.scratch / name).write_bytes(content)
        yield child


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


def _take_deno(runtime: Runtime, hash_seed: int) -> "Deno":
    """Return a Deno that has run no code, and start this thread's next one."""
    ahead: dict[Path | None, Deno] = vars(_per_thread).setdefault("denos", {})
    wanted = image(runtime.imports, hash_seed)
    deno = ahead.pop(wanted.snapshot, None)
    if deno is None or deno.process.poll() is not None:
        deno = Deno(wanted)
    if hash_seed == 0:  # few students need another
        ahead.clear()
        ahead[wanted.snapshot] = Deno(wanted)
    return deno


class _Program:
    """A program with a temporary home, which is deleted when the program has been closed."""

    def __init__(self) -> None:
        self.cleanup = contextlib.ExitStack()
        self.close = weakref.finalize(self, self.cleanup.close)
        self.home = Path(tempfile.mkdtemp(prefix="padgrade-")).resolve()
        self.scratch = self.home / SCRATCH
        self.cleanup.callback(_remove, self.home)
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


class ForkServer(_Program):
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
            stack.callback(_remove, self.scratch)
            (their_requests, writing), (reading, their_replies) = os.pipe(), os.pipe()
            requests = os.fdopen(writing, "wb")
            replies = cast(io.BufferedReader, os.fdopen(reading, "rb", PIPE_SIZE))
            stack.callback(_close_pipes, requests, replies)
            self._order([their_requests, their_replies], pickle.dumps((memory, private)))
            self.require_ready(replies, seconds)
            pid = int.from_bytes(self.control.recv(4))
            stack.callback(self._kill_child)
            send = functools.partial(_write, requests)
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


class _Standalone(_Program):
    """A program that is itself one student's process, and talks on its standard streams."""

    def start_piped(self, command: list[str], variables: dict[str, str]) -> None:
        """Start it. Closing it will kill it."""
        self.scratch.mkdir()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.start(command, variables, bufsize=PIPE_SIZE, **pipes)
        self.cleanup.callback(_close_pipes, self.process.stdin, self.process.stdout)
        self.cleanup.callback(_kill, self.process)

    @contextlib.contextmanager
    def running(self, seconds: float) -> Iterator[Child]:
        """Wait until it is ready, and close it on leaving the block."""
        process = self.process
        assert process.stdin and isinstance(process.stdout, io.BufferedReader)
        send = functools.partial(_write, process.stdin)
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


class Deno(_Standalone):
    """The grader's end of wasm/host.mjs, which exits when this end closes."""

    def __init__(self, image: Image) -> None:
        super().__init__()
        self.start_piped(image.command(self.scratch), image.variables(self.scratch))

    @contextlib.contextmanager
    def running(self, seconds: float) -> Iterator[Child]:
        with super().running(seconds) as child:

            def send(data: bytes) -> None:
                child.send(base64.b64encode(data) + b"\n")

            yield child._replace(send=send, interrupt=lambda: send(b""), overheads=WASM_OVERHEADS)


def _unconfined(
    runtime: Runtime, hash_seed: int, seconds: float
) -> contextlib.AbstractContextManager[Child]:
    """Start a plain Python, on a system that has no fork server."""
    program = _Standalone()
    program.start_piped(*_python(runtime, f"be_student({seconds})", program.scratch, hash_seed))
    return program.running(seconds)


def _write(pipe: IO[bytes], data: bytes) -> None:
    pipe.write(data)
    pipe.flush()


def _kill(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS's, for a zombie
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, SIGKILL)  # with whatever it started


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
