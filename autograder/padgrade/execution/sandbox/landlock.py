"""Use Landlock to close every file but those listed."""

import os
import stat
import struct
from collections.abc import Iterable

from padgrade.execution.sandbox import libc

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # the same on every processor
PATH_BENEATH = 1  # the kind of rule
O_PATH = getattr(os, "O_PATH", 0o10000000)  # a Python built for an old C library lacks the name

WRITE_FILE, READ_FILE, LIST, MOVE, TRUNCATE = 1 << 1, 1 << 2, 1 << 3, 1 << 13, 1 << 14
REMOVE = 1 << 4 | 1 << 5  # folders and files
MAKE = 1 << 7 | 1 << 8 | 1 << 12  # folders, plain files and links: no devices, pipes or sockets
READ = READ_FILE | LIST
CHANGE = READ | WRITE_FILE | REMOVE | MAKE | MOVE | TRUNCATE

PathRule = tuple[str, int]  # a path, and the rights to all that is beneath it


def version() -> int:
    """Return this kernel's version of Landlock, or 0 if it has none."""
    try:
        return libc.call("syscall", CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def new_ruleset() -> int:
    """Return the handle of a ruleset that allows nothing."""
    return libc.call("syscall", CREATE_RULESET, struct.pack("Q", _rights_of(version())), 8, 0)


def add_rules(ruleset: int, rules: Iterable[PathRule]) -> None:
    """Allow more in a ruleset. That does not reach a process that has already restricted itself."""
    handled = _rights_of(version())
    for path, rights in rules:
        _allow(ruleset, path, rights & handled)


def restrict(ruleset: int) -> None:
    """Close every path to this process, for good, except as the ruleset allows."""
    libc.call("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _rights_of(version: int) -> int:
    """Return the rights that we use and that this version knows. It refuses any other."""
    rights = MOVE - 1  # the first version has all the bits below that one
    return rights | (MOVE if version >= 2 else 0) | (TRUNCATE if version >= 3 else 0)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        handle = os.open(path, O_PATH)
    except OSError:  # it is missing, or closed to us too
        return
    if not stat.S_ISDIR(os.fstat(handle).st_mode):
        rights &= READ_FILE | WRITE_FILE | TRUNCATE
    libc.call("syscall", ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, handle))
    os.close(handle)
