"""What Python runs inside WebAssembly: `warm_up` ahead of the snapshot, and `serve` after it."""

import asyncio
import errno
import functools
import os
import selectors
import socket
import subprocess
import threading
import time
from types import SimpleNamespace
from typing import Any, NoReturn

from padgrade.execution import child
from padgrade.execution.wasm import no_plots, wide_integers

NAP = 5  # milliseconds

_shell = functools.cache(child.warm_shell)


def warm_up() -> None:
    """Load all that every student needs. No submission has been seen yet."""
    _refuse_as_natively()
    _use_plain_event_loop()
    vars(time).update(sleep=_sleep)
    child.preload(["pytest"])
    _shell()
    wide_integers.install()
    no_plots.install()


def serve() -> None:
    """Become the student's process."""
    child.serve(_shell(), os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))


def _refuse_as_natively() -> None:
    """Make what is missing here raise PermissionError, which leaves a mark pending and not lost.

    This is no guard. Code that undoes it only meets Deno's own refusals.
    """

    def refuse(*_arguments: Any, **_keywords: Any) -> NoReturn:
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

    vars(os).update(fork=refuse, posix_spawn=refuse, link=refuse)
    vars(threading).update(_start_joinable_thread=refuse)
    vars(subprocess).update(_can_fork_exec=True, _fork_exec=refuse)
    no_sockets = type("socket", (), {"__init__": refuse})
    vars(socket).update(_socket=SimpleNamespace(socket=no_sockets, getaddrinfo=refuse))


def _sleep(seconds: float) -> None:
    """Sleep in short naps. Pyodide's own sleep keeps a core busy, and cannot be interrupted."""
    import js

    never_woken, end = js.Int32Array.new(js.SharedArrayBuffer.new(4)), time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        js.Atomics.wait(never_woken, 0, 0, min(1000 * left, NAP))


class _EventLoop(asyncio.SelectorEventLoop):
    """An event loop with no sockets: while it waits for a timer, it sleeps."""

    class Selector(selectors.SelectSelector):
        def select(self, timeout: float | None = None) -> list[Any]:
            time.sleep(1 if timeout is None else timeout)
            return []

    def __init__(self) -> None:
        super().__init__(self.Selector())

    def _make_self_pipe(self) -> None:
        self._csock = None

    def _close_self_pipe(self) -> None:
        pass


def _use_plain_event_loop() -> None:
    """Replace Pyodide's event loop, which is JavaScript's and never turns while a cell runs."""
    asyncio._set_running_loop(None)
    asyncio.get_event_loop_policy().new_event_loop = _EventLoop  # type: ignore[method-assign]
    asyncio.set_event_loop(_EventLoop())
