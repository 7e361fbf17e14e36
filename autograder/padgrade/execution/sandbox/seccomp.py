"""Use seccomp to refuse every system call but those listed.

This covers what Landlock leaves open, or closes only on a new kernel: sockets, signals, new
processes, and a file's permissions, owner and times.
"""

import ctypes
import errno
import functools
import os
import platform
import signal
import struct
import sys

from padgrade.execution.sandbox import libc

# The filter is a program for a tiny machine with one register.
LOAD, AND, IF_EQUAL, RETURN = 0x20, 0x54, 0x15, 0x06
NUMBER, PROCESSOR, ARGUMENTS = 0, 4, 16  # where it finds the facts of a call
FAIL_WITH, ALLOW, CRASH, FILTER_MODE = 0x0005_0000, 0x7FFF_0000, 0x8000_0000, 2

CLONE_THREAD, AF_UNIX, SOCK_STREAM = 0x10000, 1, 1
# Duplicating, flags and locks; not F_SETOWN, which would aim a signal at another process.
FCNTL = [0, 1, 2, 3, 4, 5, 6, 7, 36, 37, 38, 1030]
IOCTL = [0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451]  # "is it a terminal?", and flags

# For each processor: the column of its numbers, and how seccomp names it.
PROCESSORS = {"x86_64": (1, 0xC000003E), "aarch64": (2, 0xC00000B7)}

# The calls that are allowed, as name:x86_64:aarch64. The numbers are from Linux's headers.
SYSCALLS = """
# Files. Landlock decides which.
read:0:63 write:1:64 readv:19:65 writev:20:66 pread64:17:67 pwrite64:18:68 open:2:- openat:257:56
close:3:57 lseek:8:62 stat:4:- fstat:5:80 lstat:6:- newfstatat:262:79 statx:332:291 statfs:137:43
fstatfs:138:44 access:21:- faccessat:269:48 faccessat2:439:439 readlink:89:- readlinkat:267:78
getdents64:217:61 getcwd:79:17 chdir:80:49 fchdir:81:50 mkdir:83:- mkdirat:258:34 rmdir:84:-
unlink:87:- unlinkat:263:35 rename:82:- renameat:264:38 renameat2:316:276 ftruncate:77:46
fsync:74:82 fdatasync:75:83 flock:73:32 umask:95:166 creat:85:- link:86:- linkat:265:37
symlink:88:- symlinkat:266:36 preadv:295:69 pwritev:296:70 preadv2:327:286 pwritev2:328:287
sendfile:40:71 copy_file_range:326:285 fadvise64:221:223 close_range:436:436
# Its own pipes.
dup:32:23 dup2:33:- dup3:292:24 pipe:22:- pipe2:293:59 poll:7:- ppoll:271:73 select:23:-
pselect6:270:72 epoll_create1:291:20 epoll_ctl:233:21 epoll_wait:232:- epoll_pwait:281:22
sendto:44:206 recvfrom:45:207 getsockname:51:204 getpeername:52:205 getsockopt:55:209
shutdown:48:210 epoll_create:213:- eventfd2:290:19
# Memory.
brk:12:214 mmap:9:222 munmap:11:215 mremap:25:216 mprotect:10:226 madvise:28:233 msync:26:227
# Threads and its own signals.
futex:202:98 set_robust_list:273:99 rseq:334:293 sched_yield:24:124 sched_getaffinity:204:123
rt_sigaction:13:134 rt_sigprocmask:14:135 rt_sigreturn:15:139 sigaltstack:131:132
restart_syscall:219:128 alarm:37:- setitimer:38:103 getitimer:36:102 pause:34:- exit:60:93
exit_group:231:94 rt_sigpending:127:136 rt_sigtimedwait:128:137 rt_sigsuspend:130:133
sched_get_priority_max:146:125 sched_get_priority_min:147:126
# Time, chance and who it is.
clock_gettime:228:113 clock_getres:229:114 clock_nanosleep:230:115 nanosleep:35:101
gettimeofday:96:169 time:201:- times:100:153 getrusage:98:165 getrandom:318:278 getpid:39:172
getppid:110:173 gettid:186:178 getuid:102:174 geteuid:107:175 getgid:104:176 getegid:108:177
getrlimit:97:163 getcpu:309:168 uname:63:160 sysinfo:99:179 getgroups:115:158 getresuid:118:148
getresgid:120:150 getpgrp:111:-
# With some arguments only, or answered by the filter: see `common_rules`.
clone:56:220 fcntl:72:25 ioctl:16:29 kill:62:129 tgkill:234:131 prlimit64:302:261
socketpair:53:199 clone3:435:435 fallocate:285:47 getxattr:191:8 lgetxattr:192:9 fgetxattr:193:10
listxattr:194:11 llistxattr:195:12 flistxattr:196:13
"""


def available() -> bool:
    """Whether this kernel and processor can run our filter."""
    if platform.machine() not in PROCESSORS or sys.maxsize < 2**32:
        return False
    try:
        libc.call("prctl", libc.SET_SECCOMP, FILTER_MODE, None)
    except OSError as error:
        return error.errno == errno.EFAULT  # it got as far as looking for our filter
    return False


def step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    """Return one instruction of a filter."""
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


YES, NO = step(RETURN, ALLOW), step(RETURN, FAIL_WITH | errno.EPERM)


def when(value: int, then: bytes) -> bytes:
    """Return instructions that run `then`, which must return, if the register holds `value`."""
    return step(IF_EQUAL, value, 0, len(then) // 8) + then


def _only(argument: int, values: list[int], mask: int = 0xFFFF_FFFF) -> bytes:
    """Return instructions that allow a call only if this argument has one of these values."""
    load = step(LOAD, ARGUMENTS + 8 * argument) + step(AND, mask)
    return load + b"".join(when(value, YES) for value in values) + NO


@functools.cache
def common_rules() -> bytes:
    """Return the part of the filter that is the same for every process."""
    no_new_limit = step(LOAD, ARGUMENTS + 20) + when(0, _only(2, [0])) + NO  # both halves of NULL
    unix_stream = step(LOAD, ARGUMENTS) + when(AF_UNIX, _only(1, [SOCK_STREAM], mask=0xF)) + NO
    unsupported = step(RETURN, FAIL_WITH | errno.ENOTSUP)  # as on a disk that has no attributes
    # Before Linux 6.2, Landlock lets a file be emptied by opening it to read with O_TRUNC.
    modes = [os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_TRUNC, os.O_RDWR | os.O_TRUNC]
    conditions = {
        "open": _only(1, modes, mask=os.O_ACCMODE | os.O_TRUNC),
        "openat": _only(2, modes, mask=os.O_ACCMODE | os.O_TRUNC),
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
    numbers = syscall_numbers(platform.machine())
    return b"".join(when(number, conditions.get(name, YES)) for name, number in numbers.items())


def _signal_to_itself(argument: int) -> bytes:
    """Return instructions that let this process send only itself the signal in this argument.

    To kill or stop itself is a crash, so that those signals are known to come from outside.
    """
    crashes = (when(each, step(RETURN, CRASH)) for each in (signal.SIGKILL, signal.SIGSTOP))
    by_signal = step(LOAD, ARGUMENTS + 8 * argument) + b"".join(crashes) + YES
    return step(LOAD, ARGUMENTS) + when(os.getpid(), by_signal) + NO


def restrict() -> None:
    """Apply the filter to this process, for good."""
    numbers = syscall_numbers(platform.machine())
    rules = step(LOAD, NUMBER) + when(numbers["kill"], _signal_to_itself(1))
    rules += when(numbers["tgkill"], _signal_to_itself(2)) + common_rules() + NO
    ours = step(IF_EQUAL, PROCESSORS[platform.machine()][1], 1, 0)
    install(step(LOAD, PROCESSOR) + ours + NO + rules)


def install(program: bytes) -> None:
    """Give the kernel a filter for this process."""
    steps = ctypes.create_string_buffer(program)
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    libc.call("prctl", libc.SET_SECCOMP, FILTER_MODE, described)


@functools.cache
def syscall_numbers(processor: str) -> dict[str, int]:
    """Return the number of each allowed system call on this processor.

    >>> intel, arm = syscall_numbers("x86_64"), syscall_numbers("aarch64")
    >>> intel["write"], arm["write"], "open" in arm
    (1, 64, False)
    """
    column = PROCESSORS[processor][0]
    lines = (line for line in SYSCALLS.splitlines() if not line.startswith("#"))
    rows = (entry.split(":") for line in lines for entry in line.split())
    return {row[0]: int(row[column]) for row in rows if row[column] != "-"}
