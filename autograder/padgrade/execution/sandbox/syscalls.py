"""The system calls that students' code may make. The numbers are from Linux's headers."""

# For each processor: the column of its numbers, and how seccomp names it.
PROCESSORS = {"x86_64": (1, 0xC000003E), "aarch64": (2, 0xC00000B7)}

TABLE = """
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
# With some arguments only, or answered by the filter: see `seccomp.py`.
clone:56:220 fcntl:72:25 ioctl:16:29 kill:62:129 tgkill:234:131 prlimit64:302:261
socketpair:53:199 clone3:435:435 fallocate:285:47 getxattr:191:8 lgetxattr:192:9 fgetxattr:193:10
listxattr:194:11 llistxattr:195:12 flistxattr:196:13
"""


def numbers(processor: str) -> dict[str, int]:
    """
    >>> numbers("x86_64")["write"], numbers("aarch64")["write"], "open" in numbers("aarch64")
    (1, 64, False)
    """
    column = PROCESSORS[processor][0]
    lines = (line for line in TABLE.splitlines() if not line.startswith("#"))
    rows = (entry.split(":") for line in lines for entry in line.split())
    return {row[0]: int(row[column]) for row in rows if row[column] != "-"}
