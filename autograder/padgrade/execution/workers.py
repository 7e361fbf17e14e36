"""Start the workers that grade notebooks: on this machine's cores, or on a Dask cluster."""

import contextlib
import ipaddress
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from typing import NamedTuple
from urllib.parse import urlsplit

from padgrade.errors import CourseError
from padgrade.execution import launching, tuning
from padgrade.execution.result import version
from padgrade.execution.sandbox import confinement

CONNECT_SECONDS = 15
STARTED_AHEAD = 2


class Workers(NamedTuple):
    """A pool of workers. They keep nothing of a course, so one pool can grade for any."""

    executor: Executor
    size: int  # how many notebooks they grade at once
    gaps: list[str]  # what their sandbox does not enforce


@contextlib.contextmanager
def local(jobs: int) -> Iterator[Workers]:
    """Start a pool here. The first few workers start at once, and the rest when needed."""
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
    try:
        for _worker in range(min(jobs, STARTED_AHEAD)):
            pool.submit(version)
        yield Workers(pool, jobs, confinement.gaps())
    finally:  # without waiting for an endless loop to run out of time
        for child in set(multiprocessing.active_children()) - others:
            child.terminate()
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    tuning.collect_garbage_seldom()
    launching.prepare()


def _exit_with_parent() -> None:
    """Exit when the grader does, however it does. The students' processes then exit too."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Workers]:
    """Connect to a Dask scheduler, and check that its workers have this version of padgrade."""
    try:
        from distributed import Client
    except ImportError:
        advice = "In padlib's folder, run: pip install '.[cluster]'"
        raise CourseError(f"--scheduler needs Dask. {advice}") from None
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
        for each in (client.scheduler_info()["address"], *client.nthreads()):
            _require_private(each)
        versions = client.run(version, on_error="return")
        if odd := [worker for worker, theirs in versions.items() if theirs != version()]:
            raise CourseError(f"The worker at {odd[0]} lacks this version of padlib. Install it.")
        gaps = [gap for own in client.run(confinement.gaps).values() for gap in own]
        count = sum(client.nthreads().values())
        yield Workers(client.get_executor(pure=False), count, list(dict.fromkeys(gaps)))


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
        "docs/grading.md. On one machine, start them with --host 127.0.0.1."
    )
