"""A time limit for code in this very process."""

import _thread
import contextlib
import sys
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def time_limit(seconds: float, timed_out: threading.Event) -> Iterator[None]:
    """Press the stop button for the user: an endless loop that appends soon fills the memory."""

    def interrupt() -> None:
        timed_out.set()
        _thread.interrupt_main()

    timer = threading.Timer(seconds, interrupt)
    debugging = sys.gettrace() is not None
    if threading.current_thread() is threading.main_thread() and not debugging:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
