"""Read the replies of a student's process. Its code may have made any up, so each is checked."""

import contextlib
import functools
import json
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import msgspec

from padgrade.authoring.values import unpack
from padgrade.diagnosis.workbench.records import Trial
from padgrade.errors import writable
from padgrade.judge.outcome import MAX_TEXT, Kind, Outcome
from padlib.language import N_, _

CRASHED = N_("crashed Python, or made it exit.")
MAX_CACHED, MAX_CACHED_LINE = 5_000, 5_000  # lines; bytes in one

Reply = TypeVar("Reply")


def short(text: str) -> str:
    """Return text cut to size, which any file can hold."""
    return writable(text[:MAX_TEXT])


def read_reply(line: bytes, kind: type[Reply]) -> Reply | None:
    """Parse one reply, or return None if it is not a `kind`."""
    try:
        return msgspec.convert(json.loads(line), kind)
    except (ValueError, RecursionError):
        return None


def sanitize_outcome(found: Outcome | None) -> Outcome:
    """Cut an outcome's texts to size. One that cannot be genuine counts as a crash."""
    if found:
        text, printed, error = map(short, (found.text, found.printed, found.error))
        with contextlib.suppress(ValueError, TypeError):
            unpack(found.packed, has_arrays=False)  # which refuses what `pack` cannot have made
            return replace(found, text=text, printed=printed, error=error, file=short(found.file))
    return Outcome(Kind.OTHER, text=_(CRASHED))


def _cached(reader: Callable[[bytes], Reply]) -> Callable[[bytes], Reply]:
    """Cache short replies: most of a class returns the same, as do most edits of one answer."""
    cached = functools.lru_cache(MAX_CACHED)(reader)
    return lambda line: cached(line) if len(line) < MAX_CACHED_LINE else reader(line)


@_cached
def read_outcome(line: bytes) -> Outcome:
    """Parse and sanitize the outcome of one case."""
    return sanitize_outcome(read_reply(line, Outcome))


@_cached
def read_trial(line: bytes) -> Trial | None:
    """Parse and sanitize one trial of an experiment."""
    found = read_reply(line, Trial)
    return found and Trial(
        tuple(map(sanitize_outcome, found.outcomes)), max(found.steps, 0), max(found.size, 0)
    )
