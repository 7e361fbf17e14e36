"""Limit the time of code in this very process."""

import _thread
import contextlib
import signal
import sys
import threading
from collections.abc import Iterator

# Pyodide has no threads, but every so often it reads a signal's number from cell 0 of an array.
# This stands in for that array. It gives SIGINT when the time is up, and twice a second after that,
# since a browser's stop button does nothing about an answer that catches the first.
ALARM = """
(seconds) => ({
  due: performance.now() + 1000 * seconds,
  rang: false,
  get 0() {
    if (performance.now() < this.due) return 0;
    this.due = performance.now() + 500;
    this.rang = true;
    return 2;
  },
  set 0(cleared) {},
})
"""


@contextlib.contextmanager
def _by_alarm(seconds: float, timed_out: threading.Event) -> Iterator[None]:
    from pyodide.code import run_js
    from pyodide_js import setInterruptBuffer

    alarm = run_js(ALARM)(seconds)
    setInterruptBuffer(alarm)
    try:
        yield
    finally:
        setInterruptBuffer(None)
        if alarm.rang:
            timed_out.set()


@contextlib.contextmanager
def _by_timer(seconds: float, timed_out: threading.Event) -> Iterator[None]:
    def interrupt() -> None:
        timed_out.set()
        _thread.interrupt_main()

    debugging = sys.gettrace() is not None
    if debugging or threading.current_thread() is not threading.main_thread():
        yield
        return
    is_ignored = signal.getsignal(signal.SIGINT) is signal.SIG_IGN  # as in a background job
    if is_ignored:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(seconds, interrupt)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        if is_ignored:
            signal.signal(signal.SIGINT, signal.SIG_IGN)


# Raises KeyboardInterrupt after `seconds`: an endless loop that appends soon fills memory.
time_limit = _by_alarm if sys.platform == "emscripten" else _by_timer
