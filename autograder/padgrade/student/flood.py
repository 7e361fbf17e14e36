"""Stop a cell that prints without end. On a site it would freeze the page, menus and all."""

import sys
from typing import Any

from padlib.language import _

MAX_WRITES, MAX_CHARACTERS = 4_000, 1_000_000  # from one cell; a `print` makes two writes or more


class Limited:
    """Stands in front of a stream."""

    def __init__(self, stream: Any, shell: Any) -> None:
        self.stream, self.writes, self.characters = stream, 0, 0
        shell.events.register("post_run_cell", self.reset)

    def reset(self, _result: object) -> None:
        self.writes = self.characters = 0

    def write(self, text: str) -> Any:
        self.writes, self.characters = self.writes + 1, self.characters + len(text)
        if self.writes > MAX_WRITES or self.characters > MAX_CHARACTERS:
            words = _("This cell printed too much for the page. Is there a loop that never ends?")
            raise RuntimeError(words)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def limit_printing(shell: Any) -> None:
    sys.stdout, sys.stderr = Limited(sys.stdout, shell), Limited(sys.stderr, shell)
