"""A time limit for code in this very process."""

import _thread
import contextlib
import signal
import sys
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def time_limit(seconds: float, timed_out: threading.Event) -> Iterator[None]:
    """Press the stop button for the user: an endless loop that appends soon fills the memory."""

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
