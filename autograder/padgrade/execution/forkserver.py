"""The program that students' processes come from.

On Linux it loads IPython, NumPy and the assignment's heavy libraries once, and forks a confined
child for each notebook. It never sees a notebook or the seed itself, so no child inherits one.
Elsewhere, with no sandbox, it is the student's process.

The grader reads its standard error if it fails to start. A child gives that up before it is ready.
"""

import contextlib
import faulthandler
import functools
import os
import pickle
import shutil
import signal
import socket
import tempfile
import traceback
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

from padgrade.execution import child, protocol
from padgrade.execution.sandbox import confinement, readable
from padgrade.execution.sandbox.confinement import Confiner

DRAWS_AS_IT_LOADS = "rich.style"  # which would make any `import sklearn` look like a random draw
MAX_ORDER = 2**16  # bytes


def fork_children(libraries: Sequence[str], confines: bool) -> None:
    """Serve the grader: for each order, fork a child, send its pid, and kill it when told.

    An order has the child's two pipes, its memory limit, and the folders that it must not read.
    """
    control, home = socket.socket(fileno=os.dup(0)), Path.cwd()
    rules_without = functools.lru_cache(16)(readable.rules)
    with patch.dict(os.environ, dict.fromkeys(("HOME", "TMPDIR", "TEMP"), str(home))):
        child.preload([*libraries, DRAWS_AS_IT_LOADS])
    tempfile.tempdir = None  # or a child would keep ours, in which it may not write
    shell = child.warm_shell()
    try:
        confiner = Confiner() if confines else None
        while True:
            order, pipes, *_ = socket.recv_fds(control, MAX_ORDER, 2)
            if not pipes:
                break
            memory, private = pickle.loads(order)
            if confiner:
                confiner.prepare(rules_without((home, *private)))
            if (pid := os.fork()) == 0:
                try:
                    control.close()
                    _be_child(shell, home / protocol.SCRATCH, confiner, pipes, memory)
                except Exception:
                    traceback.print_exc()
                finally:
                    os._exit(1)
            try:
                for pipe in pipes:
                    os.close(pipe)
                control.send(pid.to_bytes(4))
                control.recv(1)  # the word to end it, or the end of the grader
            finally:
                os.kill(pid, signal.SIGKILL)
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
            control.send(b".")
    except Exception:
        traceback.print_exc()
    finally:
        shutil.rmtree(home, ignore_errors=True)
        os._exit(0)


def _be_child(
    shell: child.Shell, scratch: Path, confiner: Confiner | None, pipes: list[int], memory: int
) -> None:
    os.setsid()
    os.chdir(scratch)
    confinement.limit(memory)
    if confiner:
        confiner.confine(scratch)
    child.serve(shell, os.fdopen(pipes[0], "rb"), os.fdopen(pipes[1], "wb"))


def be_student(seconds: float) -> None:
    """Become the student's process, on a system that has no fork server."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.chdir(protocol.SCRATCH)
    shell = child.new_shell()
    # The grader ends us when time is up. This is for when the grader itself has been killed.
    faulthandler.dump_traceback_later(seconds, exit=True)
    child.serve(shell, requests, replies)
