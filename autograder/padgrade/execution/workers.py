"""Start the workers that grade notebooks: on this machine's cores, or on a Dask cluster."""

import contextlib
import ipaddress
import logging
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from padgrade.errors import CourseError
from padgrade.execution import choosing, launching, tuning
from padgrade.execution.programs import remove_folder
from padgrade.execution.result import version
from padgrade.execution.runtimes import Runtime, Sandbox

CONNECT_SECONDS = 15
STARTED_AHEAD = 2
LOST = (
    "The grading processes, or their scheduler, were lost. Finished results are kept. "
    "Run this again to do the rest, with fewer --jobs if memory ran out."
)


class Workers(NamedTuple):
    """A pool of workers. They keep nothing of a course, so one pool can grade for any."""

    executor: Executor
    size: int  # how many notebooks they grade at once
    prepare: Callable[[Runtime], object]  # the sandbox, on each machine. Raises CourseError.


@contextlib.contextmanager
def local(jobs: int, sandbox: Sandbox | None = None) -> Iterator[Workers]:
    """Start a pool here. The first few workers start at once, and the rest when needed."""
    others = set(multiprocessing.active_children())
    is_native = choosing.likely(Runtime(sandbox)) is Sandbox.NATIVE
    context = multiprocessing.get_context("spawn")
    temporary = Path(tempfile.mkdtemp(prefix="padgrade-"))  # a worker that is ended cannot tidy up
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (is_native, temporary))

    def prepare(runtime: Runtime) -> None:
        try:
            pool.submit(choosing.choose, runtime).result()
        except BrokenExecutor:
            raise CourseError(LOST) from None

    try:
        for _worker in range(min(jobs, STARTED_AHEAD)):
            pool.submit(version)
        yield Workers(pool, jobs, prepare)
    finally:  # without waiting for an endless loop to run out of time
        for child in set(multiprocessing.active_children()) - others:
            child.terminate()
        pool.shutdown(cancel_futures=True)
        remove_folder(temporary)


def _start_worker(is_native: bool, temporary: Path) -> None:
    tempfile.tempdir = str(temporary)
    start_worker(lambda: remove_folder(temporary))
    if is_native:
        launching.prepare()


def start_worker(tidy_up: Callable[[], object] = lambda: None) -> None:
    """Make this process exit when its parent does, however it does. Students' then exit too."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            tidy_up()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    tuning.collect_garbage_seldom()


@contextlib.contextmanager
def cluster(address: str, needs_tls: bool = True) -> Iterator[Workers]:
    """Connect to a Dask scheduler, and check that its workers have this version of padgrade."""
    try:
        from distributed import Client
    except ImportError:
        advice = "In padlib's folder, run: pip install '.[cluster]'"
        raise CourseError(f"--scheduler needs Dask. {advice}") from None
    if needs_tls:
        _require_private(address)
    with contextlib.ExitStack() as stack:
        logging.disable()  # Dask logs a traceback for each fault that we go on to explain
        stack.callback(logging.disable, logging.NOTSET)
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            stack.callback(client.close)
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, ValueError, TypeError) as error:
            raise CourseError(
                f"No Dask scheduler with a worker answered at {address}: {error}. "
                f"Start them with `dask scheduler` and `dask worker {address}`."
            ) from None
        if needs_tls:
            for each in (client.scheduler_info()["address"], *client.nthreads()):
                _require_private(each)
        for worker, theirs in _on_each(client, version).items():
            if theirs != version():
                raise CourseError(
                    f"The worker at {worker} lacks this version of padlib. Install it."
                )

        def prepare(runtime: Runtime) -> None:
            for worker, chosen in _on_each(client, choosing.choose, runtime).items():
                if isinstance(chosen, Exception):
                    raise CourseError(f"On the worker at {worker}: {chosen}")

        yield Workers(client.get_executor(pure=False), sum(client.nthreads().values()), prepare)


def _on_each(client: Any, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """Return what a function returns, or the error that it raises, on each of Dask's workers."""
    results: dict[str, Any] = client.run(function, *arguments, on_error="return")
    for worker, result in results.items():
        if isinstance(result, OSError):  # as Dask's error for a closed connection is
            raise CourseError(
                f"The worker at {worker} failed before grading began: {result}. See its log, "
                "start it again, and then run this again."
            )
    return results


def _require_private(address: str) -> None:
    """Refuse a scheduler or a worker that others on the network could reach or overhear."""
    with contextlib.suppress(ValueError):
        url = urlsplit(address if "://" in address else f"tcp://{address}")
        if url.scheme == "tls" or url.hostname == "localhost":
            return
        if ipaddress.ip_address(url.hostname or "").is_loopback:
            return
    raise CourseError(
        f"Dask at {address} has no TLS, so the hidden tests and the seed would be open to the "
        "network. Start the scheduler and its workers with TLS, and give a tls:// address: see "
        "docs/grading.md. On one machine, start them with --host 127.0.0.1. If nobody else can "
        "reach or overhear that network, add --no-tls."
    )
