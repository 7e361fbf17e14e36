"""Build what a student's Deno starts from, and return the command that starts it.

An image is a library of Python packages, and a snapshot of Python's memory with them loaded. It is
to this sandbox what the fork server is to the native one. Both parts are made from the runtime,
kept in the cache under their digests, and made again if they are damaged.
"""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from padgrade.errors import CourseError
from padgrade.execution import protocol
from padgrade.execution.wasm import library, runtime
from padgrade.formats.files import Files, digest

HOME = "/scratch"  # as Python sees it
HOST = "padgrade/execution/wasm/host.mjs"
SNAPSHOT = "snapshot.bin"
KEPT_SECONDS = 7 * 24 * 3600  # after its last use
FLAGS = ("--quiet", "--no-prompt", "--no-lock", "--no-npm", "--no-remote", "--no-code-cache")
# With this stack, in kB, Python's limit on recursion comes first. Only very hot code is optimised,
# since most processes end before that has paid for itself.
V8_FLAGS = "--v8-flags=--stack-size=16000,--wasm-tiering-budget=1000000000"


class Image(NamedTuple):
    """The files that students' processes start from."""

    library: Path
    compiled: list[str]  # NumPy's modules, which the snapshot has
    hash_seed: int
    snapshot: Path | None = None

    def command(self, scratch: Path) -> list[str]:
        """Return the command for a Deno that may read the image, and use only this folder.

        Its permissions are written beside the folder, since a flag cannot take a path with a comma.
        """
        pyodide = [runtime.folder() / name for name in runtime.PYODIDE]
        readable = filter(None, [*pyodide, self.library, self.snapshot, scratch])
        allowed = {"read": list(map(str, readable)), "write": [str(scratch)]}
        config = scratch.with_name("deno.json")
        config.write_text(json.dumps({"permissions": {"default": allowed}}), "ascii")

        variables = protocol.student_variables(HOME, self.hash_seed)
        variables |= {"PYTHONDONTWRITEBYTECODE": "1", "IPYTHONDIR": "/tmp"}
        paths = {"runtime": runtime.folder(), "scratch": scratch}
        settings = json.dumps(self._asdict() | paths | {"variables": variables}, default=str)
        flags = [f"--config={config}", "--permission-set", *FLAGS, V8_FLAGS]
        return [runtime.deno(), "run", *flags, str(self.library / HOST), settings]

    def variables(self, scratch: Path) -> dict[str, str]:
        """Return Deno's own environment variables, which students' code may not read."""
        variables = {name: os.environ[name] for name in ["SYSTEMROOT"] if name in os.environ}
        variables |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TMP"), str(scratch))
        variables |= dict.fromkeys(
            ("NO_COLOR", "DENO_NO_UPDATE_CHECK", "DENO_NO_PACKAGE_JSON"), "1"
        )
        # No folder can be made beneath a file, so Deno keeps its caches in memory.
        return variables | {"DENO_DIR": str(self.library / HOST / "nowhere")}


@functools.cache
def image(imports: tuple[str, ...], hash_seed: int) -> Image:
    """Return the image that has these top-level modules, as far as they can run in WebAssembly."""
    bare = _library(imports)._replace(hash_seed=hash_seed)
    folder = _kept(f"{bare.library.name}-{hash_seed}", lambda: {SNAPSHOT: _take_snapshot(bare)})
    return bare._replace(snapshot=folder / SNAPSHOT)


@functools.cache
def _library(imports: tuple[str, ...]) -> Image:
    runtime.deno()  # so that its absence is said before anything is fetched or built
    runtime.fetched()
    files = library.gather(imports)
    compiled = [name for name in files if name.startswith("numpy/") and name.endswith(".so")]
    return Image(_kept(digest(files)[:16], lambda: files), sorted(compiled), 0)


def _take_snapshot(bare: Image) -> bytes:
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as errors:
        (scratch := Path(home, protocol.SCRATCH).resolve()).mkdir()
        # It ends when its input is closed, so that must stay open.
        streams: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        command, variables = bare.command(scratch), bare.variables(scratch)
        runtime.announce("Preparing the WebAssembly sandbox")
        with subprocess.Popen(command, cwd=home, env=variables, **streams) as process:
            assert process.stdout
            snapshot: bytes = process.stdout.read()
        if process.returncode or not snapshot:
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip()[-500:] or "it gave no error"
            raise CourseError(
                f"The WebAssembly sandbox would not start, so no code was run: {said}. "
                "Install padlib again in a new environment, or grade on Linux."
            )
    return snapshot


def _kept(name: str, make: Callable[[], Files]) -> Path:
    """Return a folder of the cache. Write it anew unless it is just as it was last written."""
    folder = runtime.folder() / "images" / name
    record = folder.with_suffix(".digest")
    with filelock.FileLock(folder.with_suffix(".lock")):
        paths = (path for path in folder.rglob("*") if path.is_file())
        found = digest({path.relative_to(folder).as_posix(): path.read_bytes() for path in paths})
        if not record.exists() or record.read_bytes() != found.encode():
            _remove_unused(folder.parent)
            shutil.rmtree(folder, ignore_errors=True)
            for inner, data in (files := make()).items():
                (folder / inner).parent.mkdir(parents=True, exist_ok=True)
                (folder / inner).write_bytes(data)
            record.write_bytes(digest(files).encode())
        record.touch()
    return folder


def _remove_unused(images: Path) -> None:
    for record in images.glob("*.digest"):
        with contextlib.suppress(OSError):  # another grader is doing the same
            if record.stat().st_mtime < time.time() - KEPT_SECONDS:
                record.unlink()
                shutil.rmtree(record.with_suffix(""))
