"""Calls into Linux that Python has no function for."""

import ctypes
import functools
import os

SET_PARENT_DEATH_SIGNAL, SET_SECCOMP, SET_NO_NEW_PRIVILEGES = 1, 22, 38  # for prctl


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | None) -> int:
    """Call a function of the C library, and raise OSError if it fails."""
    padded = [*arguments, 0, 0, 0, 0]  # prctl insists that its unused arguments are zero
    typed = [ctypes.c_long(value) if isinstance(value, int) else value for value in padded]
    result: int = getattr(_library(), function)(*typed)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
