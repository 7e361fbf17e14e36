"""What an assignment's code runs in: its sandbox, its Python and its libraries."""

import os
from enum import StrEnum, auto
from typing import NamedTuple

from padgrade.errors import CourseError, suggestion

VARIABLE = "PADGRADE_SANDBOX"
TENSORS = ("torch", "jax")  # libraries that are large, and have no WebAssembly build
UNCONFINED = "Students' code can read and change whatever you can."


class Sandbox(StrEnum):
    """What confines students' code."""

    AUTO = auto()  # the native one where it works, and otherwise WebAssembly; never none
    NATIVE = auto()
    WASM = auto()
    NONE = auto()


def default_sandbox() -> Sandbox:
    """Return the sandbox for a command that names none, as nbgrader's cannot."""
    name = os.getenv(VARIABLE) or Sandbox.AUTO
    try:
        return Sandbox(name)
    except ValueError:
        raise CourseError(f"{VARIABLE} is {name!r}. {suggestion(name, Sandbox)}") from None


class Runtime(NamedTuple):
    """What an assignment's code runs in."""

    sandbox: Sandbox | None = None  # by default, `default_sandbox()` where it runs
    python: str = ""  # by default, the grader's own
    libraries: tuple[str, ...] = ()  # to import once, ahead of every student's process
    imports: tuple[str, ...] = ()  # the top-level modules that the assignment imports
    needed: tuple[str, ...] = ()  # those of them that its answers or its tests use


USUAL = Runtime()
