"""Change defaults of Python and its libraries that cost the grader seconds."""

import atexit
import gc
import sys


def skip_unused_parser() -> None:
    """Stop jsonschema from building an optional parser that no notebook needs."""
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def collect_garbage_seldom() -> None:
    """Make full collections rare, since each walks every library. Not for students' code."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # which spares the last one
