"""Show what a slow command is doing, on one line that appears only in a terminal.

Every command gets the line once it has printed nothing for a second. A step that knows how far it
has got says so with `show`.
"""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.live import Live

DELAY, TICK = 1.0, 0.1  # seconds


class StatusLine:
    """The line, which a thread draws on standard error."""

    def __init__(self) -> None:
        self.step = ("", 0, 0)
        self.live: Live | None = None  # while it is on the screen
        self.last_printed = 0.0
        self.lock = threading.RLock()  # held by whoever is using the terminal

    def show(self, stage: str, done: int = 0, total: int = 0) -> None:
        """Say how far a stage has got. Its total is 0 while that is unknown."""
        self.step = (stage, done, total)

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """Take the line away, so that the block can print or ask."""
        with self.lock:
            if self.live:
                self.live.stop()
                self.live = None
            try:
                yield
            finally:
                self.last_printed = time.monotonic()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Show the line whenever the block is slow to print, and leave nothing behind."""
        has_ended, start, terminal = threading.Event(), time.monotonic(), sys.stderr

        def keep_drawing() -> None:
            while not has_ended.wait(TICK):
                with self.lock:
                    if time.monotonic() - self.last_printed > DELAY and not has_ended.is_set():
                        self._draw(terminal, time.monotonic() - start)

        self.step, self.last_printed = ("Working", 0, 0), start
        if terminal.isatty():
            threading.Thread(target=keep_drawing, daemon=True).start()
        try:
            yield
        finally:
            with self.hidden():
                has_ended.set()

    def _draw(self, terminal: TextIO, seconds: float) -> None:
        from rich.console import Console  # which a quick command never loads
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        stage, done, total = self.step
        line, bar = Table.grid(padding=(0, 1)), ProgressBar(total or None, done, width=30)
        line.add_row(stage, bar, f"{done}/{total}" if total else "", f"{seconds:.0f} s")
        if not self.live:
            self.live = Live(
                console=Console(file=terminal, markup=False),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,  # the command's own thread may be redirecting these
                redirect_stderr=False,
            )
            self.live.start()
        self.live.update(line, refresh=True)


status = StatusLine()
