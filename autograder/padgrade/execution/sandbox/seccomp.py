"""seccomp: a process gives up every system call but those that it lists.

This covers what Landlock leaves open, or closes only on a new kernel: sockets, signals, new
processes, and a file's permissions, owner and times.
"""

import ctypes
import errno
import functools
import os
import platform
import struct
import sys

from padgrade.execution.sandbox import libc, syscalls

# The filter is a program for a tiny machine with one register.
LOAD, AND, IF_EQUAL, RETURN = 0x20, 0x54, 0x15, 0x06
NUMBER, PROCESSOR, ARGUMENTS = 0, 4, 16  # where it finds the facts of a call
FAIL_WITH, ALLOW, FILTER_MODE = 0x0005_0000, 0x7FFF_0000, 2

CLONE_THREAD, AF_UNIX, SOCK_STREAM = 0x10000, 1, 1
# Duplicating, flags and locks; not F_SETOWN, which would aim a signal at another process.
FCNTL = [0, 1, 2, 3, 4, 5, 6, 7, 36, 37, 38, 1030]
IOCTL = [0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451]  # "is it a terminal?", and flags


def available() -> bool:
    if platform.machine() not in syscalls.PROCESSORS or sys.maxsize < 2**32:
        return False
    try:
        libc.call("prctl", libc.SET_SECCOMP, FILTER_MODE, None)
    except OSError as error:
        return error.errno == errno.EFAULT  # it got as far as looking for our filter
    return False


def step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


YES, NO = step(RETURN, ALLOW), step(RETURN, FAIL_WITH | errno.EPERM)


def when(value: int, then: bytes) -> bytes:
    """If the register holds `value`, run `then`, which must return."""
    return step(IF_EQUAL, value, 0, len(then) // 8) + then


def _only(argument: int, values: list[int], mask: int = 0xFFFF_FFFF) -> bytes:
    load = step(LOAD, ARGUMENTS + 8 * argument) + step(AND, mask)
    return load + b"".join(when(value, YES) for value in values) + NO


@functools.cache
def common_rules() -> bytes:
    """The part of the filter that is the same for every process."""
    no_new_limit = step(LOAD, ARGUMENTS + 20) + when(0, _only(2, [0])) + NO  # both halves of NULL
    unix_stream = step(LOAD, ARGUMENTS) + when(AF_UNIX, _only(1, [SOCK_STREAM], mask=0xF)) + NO
    unsupported = step(RETURN, FAIL_WITH | errno.ENOTSUP)  # as on a disk that has no attributes
    conditions = {
        "clone": _only(0, [CLONE_THREAD], mask=CLONE_THREAD),
        "clone3": step(RETURN, FAIL_WITH | errno.ENOSYS),  # its flags are hidden; libc tries clone
        "fallocate": _only(1, [0]),  # the other modes take space that no file's size shows
        "fcntl": _only(1, FCNTL),
        "ioctl": _only(1, IOCTL),
        "kill": NO,
        "tgkill": NO,
        "prlimit64": no_new_limit,  # or root could raise its caps
        "socketpair": unix_stream,  # for asyncio; it can reach nothing else
        **dict.fromkeys(("listxattr", "llistxattr", "flistxattr"), unsupported),
        **dict.fromkeys(("getxattr", "lgetxattr", "fgetxattr"), unsupported),
    }
    numbers = syscalls.numbers(platform.machine())
    return b"".join(when(number, conditions.get(name, YES)) for name, number in numbers.items())


def restrict() -> None:
    numbers, to_itself = syscalls.numbers(platform.machine()), _only(0, [os.getpid()])
    rules = step(LOAD, NUMBER) + when(numbers["kill"], to_itself)
    rules += when(numbers["tgkill"], to_itself) + common_rules() + NO
    ours = step(IF_EQUAL, syscalls.PROCESSORS[platform.machine()][1], 1, 0)
    install(step(LOAD, PROCESSOR) + ours + NO + rules)


def install(program: bytes) -> None:
    steps = ctypes.create_string_buffer(program)
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    libc.call("prctl", libc.SET_SECCOMP, FILTER_MODE, described)
