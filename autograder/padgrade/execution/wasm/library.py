"""Gather what students' code can import in WebAssembly, from the runtime and from this Python.

Packages that are pure Python are copied from here, so both sandboxes have the same versions.
"""

import functools
import importlib.metadata
import io
import json
import zipfile
from collections.abc import Collection, Iterator
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from padgrade.authoring import packages
from padgrade.execution.runtimes import TENSORS
from padgrade.execution.wasm import runtime
from padgrade.formats import wheel
from padgrade.formats.files import Files

ALWAYS = ("ipython", "ipywidgets", "pytest")
# padlib and NumPy come by another way. The rest are large, and only complete code or draw widgets.
NEVER = ("padlib", "numpy", "jedi", "jupyterlab-widgets", "widgetsnbextension")
PLATFORM = {
    "sys_platform": "emscripten",
    "platform_system": "Emscripten",
    "os_name": "posix",
    "python_version": runtime.PYTHON,
    "extra": "",
}
COMPILED = (".so", ".pyd", ".dylib", ".dll")


def gather(imports: Collection[str]) -> Files:
    """Return NumPy, IPython, padlib and whichever of these top-level modules can run there."""
    found = _unzip(runtime.folder() / runtime.NUMPY_WHEEL) | _unzip(io.BytesIO(_our_wheel()))
    waiting = [*ALWAYS, *(name for module in imports for name in _providers(module))]
    seen = set(NEVER)
    for name in map(canonicalize_name, waiting):
        if name not in seen:
            seen.add(name)
            files, requirements = _package(name)
            found |= files
            waiting += requirements
    return found


def problem_with(python: str, needed: Collection[str]) -> str:
    """Return why an assignment with this Python, which needs these modules, cannot run; or ""."""
    if python:
        return "The WebAssembly sandbox cannot use this assignment's Python from course.toml."
    tensors = (name for name in TENSORS if name in needed)  # first, since these need no fetch
    if not (module := next(tensors, "") or next(filter(_is_lacking, needed), "")):
        return ""
    if module in TENSORS or not _in_pyodide(module):
        return f"This assignment needs {module}, which has no WebAssembly build."
    return (
        f"This assignment needs {module}, which the WebAssembly sandbox lacks. To add it, "
        f"download pyodide-{runtime.VERSION}.tar.bz2 from Pyodide's releases, and copy its "
        f".whl files into {runtime.folder()} (see Packages, in docs/security.md)."
    )


def _is_lacking(module: str) -> bool:
    """Return whether a module is known, here or to Pyodide, and yet `gather` cannot provide it."""
    names = list(map(canonicalize_name, _providers(module)))
    return bool(names) and not any(n in NEVER or _built_wheel(n) or _pure(n) for n in names)


def _our_wheel() -> bytes:
    """Return a wheel of padlib, padgrade and what students get of each course package."""
    is_code = wheel.selecting(["padlib", "padgrade", *packages.student_modules()])
    courses = packages.installed().values()
    private = tuple(f"{each.root}/{each.notebooks.name}/" for each in courses if each.notebooks)
    return wheel.build(lambda path: is_code(path) and not path.startswith(private), [])[1]


def _package(name: str) -> tuple[Files, list[str]]:
    """Return a package's files and the names of its requirements, or nothing if it has no build."""
    if path := _built_wheel(name):
        if runtime.sha256(path) != _locked()[name]["sha256"]:
            raise runtime.damaged(path)
        return _unzip(path), _locked()[name]["depends"]
    if not (distribution := _pure(name)):
        return {}, []
    needs = map(Requirement, distribution.requires or [])
    names = [each.name for each in needs if not each.marker or each.marker.evaluate(PLATFORM)]
    return dict(_python_files(distribution)), names


def _built_wheel(name: str) -> Path | None:
    """Return the wheel from Pyodide's full distribution, if it has been put beside the runtime."""
    entry = _locked().get(name)
    path = entry and runtime.folder() / entry["file_name"]
    return path if path and path.is_file() else None


def _pure(name: str) -> Distribution | None:
    """Return an installed package that needs no compiled code, as its files or Pyodide say."""
    try:
        distribution = importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:
        return None
    is_known_pure = _locked().get(name, {}).get("file_name", "").endswith("-none-any.whl")
    is_compiled = any(path.suffix in COMPILED for path in distribution.files or [])
    return distribution if is_known_pure or not is_compiled else None


def _python_files(distribution: Distribution) -> Iterator[tuple[str, bytes]]:
    for path in distribution.files or []:
        is_wanted = ".." not in path.parts and path.suffix not in (*COMPILED, ".pyc", ".pyi")
        if is_wanted and Path(path.locate()).is_file():
            yield path.as_posix(), path.read_binary()


def _providers(module: str) -> list[str]:
    """Return the names of the packages that have a top-level module."""
    return _in_pyodide(module) or list(_installed().get(module, []))


def _in_pyodide(module: str) -> list[str]:
    return [name for name, entry in _locked().items() if module in entry["imports"]]


_installed = functools.cache(importlib.metadata.packages_distributions)


@functools.cache
def _locked() -> dict[str, dict[str, Any]]:
    """Return the packages of Pyodide's full distribution."""
    return dict(json.loads((runtime.fetched() / runtime.LOCK).read_bytes())["packages"])


def _unzip(file: Path | io.BytesIO) -> Files:
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
