"""Read what a student's process sent. Their code may have made it up, so it is checked and cut."""

import contextlib
import functools
import json
from collections.abc import Callable
from typing import TypeVar

import msgspec

from padgrade.authoring.values import unpack
from padgrade.diagnosis.workbench.records import Trial
from padgrade.formats.text import writable
from padgrade.judge.outcome import MAX_TEXT, Kind, Outcome
from padlib.language import N_, _

CRASHED = N_("crashed Python, or made it exit.")
MAX_REMEMBERED, LONGEST_REMEMBERED = 5_000, 5_000  # lines; bytes in one

Reply = TypeVar("Reply")


def read(line: bytes, kind: type[Reply]) -> Reply | None:
    try:
        return msgspec.convert(json.loads(line), kind)
    except (ValueError, RecursionError):
        return None


def checked(found: Outcome | None) -> Outcome:
    if found:
        texts = (writable(text)[:MAX_TEXT] for text in (found.text, found.printed, found.error))
        with contextlib.suppress(ValueError, TypeError):
            unpack(found.packed, has_arrays=False)  # which refuses what `pack` cannot have made
            return Outcome(found.kind, found.packed, *texts)
    return Outcome(Kind.OTHER, text=_(CRASHED))


def _remembering(reader: Callable[[bytes], Reply]) -> Callable[[bytes], Reply]:
    """Most of a class returns the same, and so do most edits of one answer."""
    familiar = functools.lru_cache(MAX_REMEMBERED)(reader)
    return lambda line: familiar(line) if len(line) < LONGEST_REMEMBERED else reader(line)


@_remembering
def read_outcome(line: bytes) -> Outcome:
    return checked(read(line, Outcome))


@_remembering
def read_trial(line: bytes) -> Trial | None:
    found = read(line, Trial)
    return found and Trial(
        tuple(map(checked, found.outcomes)), max(found.steps, 0), max(found.size, 0)
    )
