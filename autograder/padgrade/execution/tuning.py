"""Defaults of Python and its libraries that cost the grader seconds and gain it nothing."""

import atexit
import gc
import sys


def skip_unused_parser() -> None:
    """jsonschema builds this optional parser as it loads, for a check that no notebook needs."""
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def collect_garbage_seldom() -> None:
    """Each full collection walks the libraries' many objects. This is not for students' code."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # which spares the last one
