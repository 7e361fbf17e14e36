"""Fetch Pyodide and its NumPy into the user's cache, once, and check them. The site shares them."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

import filelock
import platformdirs

from padgrade.errors import CourseError
from padgrade.formats.files import atomic_write

VERSION, PYTHON, ABI = "314.0.8", "3.14", "2026_0"  # Pyodide's
NUMPY = "2.6.0"  # Pyodide's lock file names an earlier one, of which PyPI has no WebAssembly build
NUMPY_WHEEL = f"numpy-{NUMPY}-cp314-cp314-pyemscripten_{ABI}_wasm32.whl"
DENO = "deno==2.9.9"  # as in pyproject.toml
LOCK = "pyodide-lock.json"
PYODIDE = {  # each file's SHA-256
    "pyodide.mjs": "1bb8cc14f9405aaa7cd4e00c12edd0a8539de9cc026618d6ee5a9663f367dc70",
    "pyodide.asm.mjs": "22514b8be6980e28a02c8b1d6387ce8dfe666fc4edf8d547cff5dce29ff4d972",
    "pyodide.asm.wasm": "e14d49ceca9b4a0e274ea918f3a898de2d3880b6e5573a6cfe1a2267ecc70329",
    "python_stdlib.zip": "2bd3394a145bfbbe5bbc9d9d6ab9136abbb986c6fef6c142b3a2962227aa5c28",
    LOCK: "5dc2fc119108bc148c7457dc86e7675b5c87e1cafd420b9c34c1eaef7b36c010",
}
PINNED = PYODIDE | {NUMPY_WHEEL: "25d2d483a1f15de63ea4a840f2ba0995bcf6e752a51394d67d3460632022a7fc"}


class FetchError(CourseError):
    """Deno or pip could not fetch something."""


def folder() -> Path:
    """Return the folder that the runtime is kept in."""
    return platformdirs.user_cache_path("padlib").resolve() / f"pyodide-{VERSION}"


def deno() -> str:
    """Return the path of the Deno program."""
    try:
        from deno import find_deno_bin

        return str(find_deno_bin())
    except (ImportError, FileNotFoundError):
        raise CourseError(
            "Running code in WebAssembly needs Deno, which is not installed. In padlib's folder, "
            "run: pip install '.[wasm]'"
        ) from None


def fetched(names: Collection[str] = PINNED) -> Path:
    """Return the runtime's folder, with these files checked. Fetch those that it lacks."""
    if missing := [name for name in names if not (folder() / name).exists()]:
        with filelock.FileLock(f"{folder()}.lock"):
            _fetch([name for name in missing if not (folder() / name).exists()])
    for name in names:
        if sha256(folder() / name) != PINNED[name]:
            raise damaged(folder() / name)
    return folder()


def damaged(path: Path) -> CourseError:
    """Return the error for a file whose digest is not the pinned one."""
    return CourseError(
        f"{path} is damaged, so no code was run. Delete that file, and run this again with a "
        "connection: what is missing will be fetched."
    )


def sha256(path: Path) -> str:
    """Return a file's SHA-256."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def announce(step: str) -> None:
    """Name a slow step that is done once. In a terminal, write over the command's status line."""
    print("\r\x1b[K" * sys.stderr.isatty() + step, file=sys.stderr)


def run_program(step: str, command: list[str], cwd: Path, **variables: str) -> str:
    """Announce a step and run its program. If that fails, return the end of what it said."""
    # A campus proxy's certificate is in the system's store, which Deno does not use by default.
    settings = {"DENO_TLS_CA_STORE": "system,mozilla", "DENO_NO_UPDATE_CHECK": "1", "NO_COLOR": "1"}
    variables = settings | os.environ | variables
    announce(step)
    done = subprocess.run(
        command, cwd=cwd, env=variables, capture_output=True, text=True, errors="replace"
    )
    if not done.returncode:
        return ""
    said = done.stderr.strip() or f"It ended with code {done.returncode}."
    return "\n".join(line[:300] for line in said.splitlines()[-5:])


def _fetch(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if PYODIDE.keys() & names:
            command = [deno(), "cache", "--no-config", "--no-lock", f"npm:pyodide@{VERSION}"]
            _download(f"Pyodide {VERSION}", command, Path(scratch))
        if NUMPY_WHEEL in names:
            download_wheel(f"numpy=={NUMPY}", Path(scratch))
        for name in names:
            path = next(Path(scratch).rglob(name), None)
            if path is None or sha256(path) != PINNED[name]:
                raise FetchError(
                    f"The {name} that was fetched is not the one that padgrade pins, and was not "
                    "kept. Run this again. If you use a proxy or a mirror, try without it."
                )
            atomic_write(folder() / name, path.read_bytes())


def download_wheel(requirement: str, into: Path) -> None:
    """Download a wheel that Pyodide can use."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    command += ["--disable-pip-version-check", "--only-binary=:all:"]
    command += [f"--platform=pyemscripten_{ABI}_wasm32", f"--python-version={PYTHON}", requirement]
    _download(requirement, command, into)


def _download(what: str, command: list[str], into: Path) -> None:
    if said := run_program(f"Fetching {what}, once", command, into, DENO_DIR=str(into)):
        raise FetchError(
            f"Could not fetch {what}:\n{said}\nCheck the connection, and run this again. With no "
            f"connection, copy {folder()} from a machine that has run it."
        )
