"""The program that students' processes come from.

On Linux it loads IPython and NumPy once, and forks a confined child for each notebook. It never
sees a notebook or the seed itself, so no child inherits one. Elsewhere it is the student's process.

The grader reads its standard error if it fails to start. A child gives that up before it is ready.
"""

import contextlib
import faulthandler
import gc
import importlib
import os
import shutil
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from padgrade.execution.sandbox import confinement, landlock, readable, seccomp

if TYPE_CHECKING:
    from padgrade.execution.worker import Shell

# What every lesson's first cell imports, and what NumPy loads on first use.
PRELOADED = ("padlib.drawing", "padlib.widgets", "numpy.ma", "numpy.testing", "numpy.random")
ORDER_SIZE = 8  # bytes in the order for a child, which is the memory that it may use


def fork_children() -> None:
    """For each pair of pipes from the grader: fork, report the child, and end it when told."""
    control, home = socket.socket(fileno=os.dup(0)), Path.cwd()
    rules = readable.rules([home, *map(Path, sys.argv[1:])])
    shell = _warm_shell()
    try:
        while True:
            order, pipes, *_ = socket.recv_fds(control, ORDER_SIZE, 2)
            if not pipes:
                break
            if (child := os.fork()) == 0:
                try:
                    control.close()
                    _be_child(shell, home / "scratch", rules, pipes, int.from_bytes(order))
                except Exception:
                    traceback.print_exc()
                finally:
                    os._exit(1)
            try:
                for pipe in pipes:
                    os.close(pipe)
                control.send(child.to_bytes(4))
                control.recv(1)  # an order, or the end of the grader
            finally:
                os.kill(child, signal.SIGKILL)
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child, signal.SIGKILL)
                os.waitpid(child, 0)
            control.send(b".")
    except Exception:
        traceback.print_exc()
    finally:
        shutil.rmtree(home, ignore_errors=True)
        os._exit(0)


def _warm_shell() -> "Shell":
    from padgrade.execution import worker  # late, since the grader has no use for IPython
    from padgrade.judge import guard

    for name in PRELOADED:
        importlib.import_module(name)
    shell = worker.new_shell()
    shell.run("def _(): pass\n_()\ndel _", is_test=False)  # IPython loads more on first use
    if seccomp.available():
        seccomp.common_rules()
    guard.make_doors()
    gc.freeze()  # so that a child's collector does not copy the pages that it shares
    return shell


def _be_child(
    shell: "Shell", scratch: Path, rules: list[landlock.Rule], pipes: list[int], memory: int
) -> None:
    from padgrade.execution import worker

    os.setsid()
    os.chdir(scratch)
    confinement.confine(scratch, rules, memory)
    sys.modules["numpy.random"].seed()  # or every student would draw the same numbers
    requests, replies = os.fdopen(pipes[0], "rb"), os.fdopen(pipes[1], "wb")
    worker.silence()
    worker.serve(shell, requests, replies)


def be_student() -> None:
    from padgrade.execution import worker

    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing printed at the start is taken for a reply
    shell = worker.new_shell()
    worker.silence()
    # The grader ends us when time is up. This is for when the grader itself has been killed.
    faulthandler.dump_traceback_later(float(sys.argv[1]), exit=True)
    worker.serve(shell, requests, replies)
