"""Start a student's process in a new scratch folder, and end it."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from padgrade.runner.nursery import be_student, fork_children
from padgrade.sandbox import confinement

KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")

_own = threading.local()  # each thread that grades has a nursery of its own


class Child(NamedTuple):
    pid: int
    scratch: Path
    requests: IO[bytes]
    replies: IO[bytes]


def launch(
    files: dict[str, bytes], course: str, seconds: float
) -> contextlib.AbstractContextManager[Child]:
    """A process with `files` in its folder and no way into `course`, for `seconds` at most."""
    return nursery(course).fork(files) if confinement.ON_LINUX else _spawn(files, seconds)


def nursery(course: str) -> "Nursery":
    known: Nursery | None = getattr(_own, "nursery", None)
    if known is None or known.course != course or known.process.poll() is not None:
        known = _own.nursery = Nursery(course)
    return known


class Nursery:
    """Our end of `nursery.fork_children`, which ends and clears up when this end closes."""

    def __init__(self, course: str) -> None:
        self.course, self.home = course, Path(tempfile.mkdtemp(prefix="padgrade-")).resolve()
        self.control, theirs = socket.socketpair()
        private = filter(None, [course, str(Path.home())])
        with theirs:
            self.process = _python(fork_children, private, self.home, self.home / "scratch", theirs)
        self.close = weakref.finalize(self, _close, self.control, self.process)

    @contextlib.contextmanager
    def fork(self, files: dict[str, bytes]) -> Iterator[Child]:
        with _scratch(self.home / "scratch", files) as scratch:
            (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
            with _closing(os.fdopen(requests, "wb"), os.fdopen(replies, "rb")) as pipes:
                try:
                    socket.send_fds(self.control, [b"+"], [their_requests, their_replies])
                finally:
                    os.close(their_requests)
                    os.close(their_replies)
                if not (pid := int.from_bytes(self.control.recv(4))):
                    raise ChildProcessError("Python would not start")
                try:
                    yield Child(pid, scratch, *pipes)
                finally:
                    self.control.send(b"-")
                    self.control.recv(1)


def _close(control: socket.socket, process: "subprocess.Popen[bytes]") -> None:
    control.close()
    process.wait()


@contextlib.contextmanager
def _spawn(files: dict[str, bytes], seconds: float) -> Iterator[Child]:
    with _scratch(Path(tempfile.mkdtemp(prefix="padgrade-")), files) as scratch:
        process = _python(be_student, [str(seconds)], scratch, scratch, subprocess.PIPE)
        assert process.stdin and process.stdout
        with _closing(process.stdin, process.stdout) as pipes:
            try:
                yield Child(process.pid, scratch, *pipes)
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    if sys.platform == "win32":
                        process.kill()
                    else:
                        os.killpg(process.pid, signal.SIGKILL)  # with whatever it started
                process.wait()


@contextlib.contextmanager
def _closing(*pipes: IO[bytes]) -> Iterator[tuple[IO[bytes], ...]]:
    try:
        yield pipes
    finally:
        for pipe in pipes:  # from beneath its buffer, which a thread that is stuck on it has locked
            pipe.raw.close()  # type: ignore[attr-defined]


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
) -> "subprocess.Popen[bytes]":
    """A new Python that knows nothing of our environment."""
    variables = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    variables |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(scratch))
    variables |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "PYTHONUTF8"), "1")
    variables |= {
        "PYTHONPATH": os.pathsep.join(path for path in sys.path if Path(path).is_absolute()),
        "PYTHONHASHSEED": "0",
        "IPYTHONDIR": str(folder / ".ipython"),
        "MPLBACKEND": "agg",
        "NBGRADER_EXECUTION": "autograde",
    }
    code = f"from {function.__module__} import {function.__name__} as main; main()"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", code, *arguments],
        stdin=stdin,
        stdout=subprocess.PIPE if stdin == subprocess.PIPE else subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=folder,
        env=variables,
        start_new_session=True,
    )
