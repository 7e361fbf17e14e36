"""Start a Deno for each student, ahead of need."""

import base64
import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

from padgrade.execution.programs import Child, Standalone
from padgrade.execution.runtimes import Runtime
from padgrade.execution.sandbox.watch import Overheads
from padgrade.execution.wasm.image import Image, image

# Python's loops take up to 5 times as long there, and Deno holds memory before any code runs.
WASM_OVERHEADS = Overheads(slowdown=8, memory=400 * 2**20)

_per_thread = threading.local()


class Deno(Standalone):
    """The grader's end of wasm/host.mjs, which exits when this end closes."""

    def __init__(self, image: Image) -> None:
        super().__init__()
        self.start_piped(image.command(self.scratch), image.variables(self.scratch))

    @contextlib.contextmanager
    def running(self, seconds: float) -> Iterator[Child]:
        with super().running(seconds) as child:

            def send(data: bytes) -> None:
                child.send(base64.b64encode(data) + b"\n")

            yield child._replace(send=send, interrupt=lambda: send(b""), overheads=WASM_OVERHEADS)


def take_deno(runtime: Runtime, hash_seed: int) -> Deno:
    """Return a Deno that has run no code, and start this thread's next one."""
    ahead: dict[Path | None, Deno] = vars(_per_thread).setdefault("denos", {})
    wanted = image(runtime.imports, hash_seed)
    deno = ahead.pop(wanted.snapshot, None)
    if deno is None or deno.process.poll() is not None:
        deno = Deno(wanted)
    if hash_seed == 0:  # few students need another
        ahead.clear()
        ahead[wanted.snapshot] = Deno(wanted)
    return deno
