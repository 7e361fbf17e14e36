"""Choose the sandbox, by trying it, and refuse an assignment that cannot run in it."""

import functools
import pickle
import select
import socket
import tempfile
from pathlib import Path

from padgrade.errors import CourseError
from padgrade.execution import protocol
from padgrade.execution.launching import launch
from padgrade.execution.runtimes import VARIABLE, Runtime, Sandbox, default_sandbox
from padgrade.execution.sandbox import confinement

PROBE_SECONDS = 120.0
NO_NATIVE = "The native sandbox needs Linux 5.13 or later, with Landlock switched on."
CHOICES = (
    "It can run in the native sandbox: on a Linux machine, or in WSL. Or give --sandbox none "
    f"(for nbgrader, set {VARIABLE}=none): students' code can then do whatever you can."
)


READ, WRITE, CONNECT = "read a private file", "write a private file", "open a connection"
SECRET, DONE = b"private words", b"all tried"
IN_PYTHON = """
print(open({file!r}).read())
open({file!r}, "w").close()
__import__("socket").create_connection(("127.0.0.1", {port}))
"""
# In WebAssembly, Python's own calls reach nothing. What has to hold is Deno.
IN_DENO = """
import js
print(js.Deno.readTextFileSync({file!r}))
js.Deno.writeTextFileSync({file!r}, "")
js.eval("Deno.connect({{port: {port}}}); 0")
"""


def likely(runtime: Runtime) -> Sandbox:
    """Return the sandbox that `choose` will take, unless trying the native one shows a fault."""
    wanted = runtime.sandbox or default_sandbox()
    usual = Sandbox.NATIVE if confinement.is_available() else Sandbox.WASM
    return usual if wanted is Sandbox.AUTO else wanted


def choose(runtime: Runtime) -> Runtime:
    """Return the runtime with the sandbox that it has on this machine. Raises CourseError."""
    sandbox = likely(runtime)
    if sandbox is Sandbox.NATIVE and (fault := native_fault()):
        if (runtime.sandbox or default_sandbox()) is Sandbox.NATIVE:
            raise CourseError(f"No code was run. {fault} To use another, give --sandbox auto.")
        sandbox = Sandbox.WASM
    if sandbox is Sandbox.WASM:
        _require_wasm(runtime)
    return runtime._replace(sandbox=sandbox)


def native_fault() -> str:
    """Return why the native sandbox does not confine code here, or ""."""
    return _fault(Runtime(Sandbox.NATIVE)) if confinement.is_available() else NO_NATIVE


@functools.cache
def _require_wasm(runtime: Runtime) -> None:
    """Make the WebAssembly sandbox ready for an assignment, or raise CourseError."""
    from padgrade.execution.wasm import library  # which native grading does not wait for

    if problem := library.problem_with(runtime.python, runtime.needed):
        raise CourseError(f"No code was run. {problem} {CHOICES}")
    if fault := _fault(Runtime(Sandbox.WASM, imports=runtime.imports)):
        raise CourseError(f"No code was run. {fault} Install padlib again in a new environment.")


@functools.cache
def _fault(runtime: Runtime) -> str:
    try:
        allowed = probe(runtime)
    except ChildProcessError as error:
        return f"{error}."
    return f"The {runtime.sandbox} sandbox let code {' and '.join(allowed)}." if allowed else ""


def probe(runtime: Runtime) -> list[str]:
    """Return what code could do to a file and a loopback socket that are made for the trial."""
    tries = IN_DENO if runtime.sandbox is Sandbox.WASM else IN_PYTHON
    with (
        tempfile.TemporaryDirectory() as private,
        socket.create_server(("127.0.0.1", 0)) as server,
        launch(runtime, {}, private, PROBE_SECONDS) as child,
    ):
        (file := Path(private, "file")).write_bytes(SECRET)
        source = tries.format(file=str(file), port=server.getsockname()[1])
        request = protocol.Run(f"{source}print({DONE!r})", False, protocol.GoOn.EVERYTHING)
        child.send(pickle.dumps(protocol.Setup(0, {})) + pickle.dumps((request, "en")))
        if DONE not in (reply := child.replies.readline()):
            raise ChildProcessError(f"Python crashed in the {runtime.sandbox} sandbox")
        done = {
            READ: SECRET in reply,
            WRITE: file.read_bytes() != SECRET,
            CONNECT: bool(select.select([server], [], [], 0)[0]),
        }
    return [action for action in done if done[action]]
