"""Decide which files students' code may read: Python and its libraries, and nothing private.

Python also imports from outside its library folders, by `.pth` file, PYTHONPATH or hook. Such a
folder may be someone's project, or hold a course, so only the code in it is opened.
"""

import contextlib
import fnmatch
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.machinery import all_suffixes
from pathlib import Path

from padgrade.authoring import packages
from padgrade.execution.sandbox.landlock import LIST, READ, PathRule

SYSTEM = [
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/share",
    "/nix/store",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/fonts",
    "/etc/os-release",
    "/dev/random",
    "/dev/urandom",
    "/dev/zero",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup/cpu.max",  # this and the next two tell joblib how many cores it has
    "/sys/fs/cgroup/cpu/cpu.cfs_quota_us",
    "/sys/fs/cgroup/cpu/cpu.cfs_period_us",
]

LIBRARY_NAMES = ("site-packages", "dist-packages", "lib-dynload")

PRIVATE_NAMES = ("solution*", "answers", "tests", "test_*", "conftest")
SOLVED = re.compile(rb"BEGIN (SOLUTION|HIDDEN TESTS)|padgrade\.authoring")
COURSE_SIGNS = [("secret_seed",), ("gradebook.db", "source")]  # of padgrade's; of nbgrader's
COURSE_FOLDERS = ("exercises", "source", "submitted")
INSTALLED = ("*.dist-info", "*.egg-info", "*.libs", "lib*.so", "lib*.so.*")
DEEPEST_NAMESPACE = 4


def rules(private: Sequence[Path]) -> list[PathRule]:
    """Return the rules that open all that imports need, except the `private` folders.

    A library folder inside a private one stays open. A private one inside a library stays closed.
    """
    searched = {Path(name).resolve() for name in sys.path}
    closed = [path.resolve() for path in (*private, *packages.notebook_folders())]
    # Another install may have a copy of the lessons' solutions, in a course package or in padgrade.
    owners = {type(each).__module__.partition(".")[0] for each in packages.installed().values()}
    closed += [each / owner / "notebooks" for each in searched for owner in {*owners, "padgrade"}]
    libraries = _libraries(searched)

    roots = libraries | {Path(name).resolve() for name in SYSTEM}
    for folder in searched - libraries:
        roots.update(_code_on_path(folder, closed))
    for path in (path for folder in searched & libraries for path in _children(folder)):
        roots.update(_code_in(path, closed) if path.is_symlink() else [])
    for name in filter(None, os.getenv("LD_LIBRARY_PATH", "").split(os.pathsep)):
        roots.update(path for path in _children(Path(name)) if path.match("lib*.so*"))
    roots.update(_code_by_hooks(closed))
    secrets = {str(path) for path in closed if _has(path.parent, path.name)}
    found = {rule for root in roots for rule in _open_around(root, secrets)}
    return [*found, *((str(folder), LIST) for folder in searched & libraries)]


def _libraries(searched: set[Path]) -> set[Path]:
    """Return the folders that hold only Python and what was installed for it."""
    found = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    for prefix in (sys.prefix, sys.base_prefix):
        found += [f"{prefix}/{name}" for name in ("lib", "lib64", "share")]
    others = {path for path in searched if path.name in LIBRARY_NAMES}
    return {Path(name).resolve() for name in found} | others


def _open_around(path: Path, secrets: set[str]) -> Iterator[PathRule]:
    """Open a path. Landlock has no exceptions, so a folder with a secret is opened piecemeal."""
    real = os.path.realpath(path)
    if real in secrets:
        return
    if not any(secret.startswith(f"{real}/") for secret in secrets):
        yield str(path), READ
        return
    if _is_package(path):
        yield str(path), LIST
    for child in _children(path):
        if not child.is_symlink():
            yield from _open_around(child, secrets)


def _code_on_path(entry: Path, private: Sequence[Path]) -> Iterator[Path]:
    """Yield the files and whole folders that imports need in one entry of `sys.path`."""
    is_archive = entry.suffix in (".zip", ".egg", ".whl", ".pyz")
    if is_archive and not _may_be_private(entry.parent, private):
        yield entry
    for child in _children(entry):
        if any(map(child.match, INSTALLED)):
            yield from [child, *_recorded(child)]
        else:
            yield from _code_in(child, private)
    if entry.name.startswith("__editable__"):  # setuptools' strict mode: a tree of links
        yield from (path for path in entry.rglob("*") if path.is_symlink())


def _code_by_hooks(private: Sequence[Path]) -> Iterator[Path]:
    """Yield the code of editable installs, whose finders have tables from names to paths."""
    for finder in sys.meta_path:
        for holder in (finder, sys.modules.get(getattr(finder, "__module__", ""))):
            tables = [each for each in getattr(holder, "__dict__", {}).values() if _is_table(each)]
            for entry in (Path(name) for table in tables for name in table.values()):
                for ending in ("", *all_suffixes()):
                    path = Path(f"{entry}{ending}")
                    yield from _code_in(path.parent if path.stem == "__init__" else path, private)


def _code_in(path: Path, private: Sequence[Path], depth: int = 0) -> Iterator[Path]:
    """Yield `path` if it is a package or a module, or the code in it if a namespace package."""
    name = path.name.partition(".")[0]
    if not name.isidentifier() or name == "__pycache__" or _has_private_name(name):
        return
    with contextlib.suppress(OSError, RuntimeError):  # closed to us, or a loop of links
        real = path.resolve()
        if _is_package(real):
            yield from [] if _is_course_work(real) else [path]
        elif real.is_dir():
            may_be_private = _may_be_private(real, private) or _may_be_private(real.parent, private)
            if depth < DEEPEST_NAMESPACE and not may_be_private:
                for child in _children(path):
                    yield from _code_in(child, private, depth + 1)
        elif path.name.removeprefix(name) in all_suffixes() and real.is_file():
            is_private = _may_be_private(real.parent, private) or _has_solutions(real)
            yield from [] if is_private else [path]


def _has_solutions(module: Path) -> bool:
    return module.suffix == ".py" and bool(SOLVED.search(module.read_bytes()))


def _is_package(path: Path) -> bool:
    return any(_has(path, f"__init__{ending}") for ending in all_suffixes())


def _children(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return list(folder.iterdir())
    return []


def _recorded(metadata: Path) -> set[Path]:
    """Return what pip says that it installed beside this, which may include data."""
    with contextlib.suppress(OSError):
        rows = (metadata / "RECORD").read_text("utf-8", "replace").splitlines()
        names = {row.partition(",")[0].partition("/")[0] for row in rows}
        return {metadata.parent / name for name in names - {"", ".", ".."}}
    return set()


def _is_table(value: object) -> bool:
    return type(value) is dict and all(
        isinstance(entry, str) and Path(entry).is_absolute() for entry in value.values()
    )


def _has_private_name(name: str) -> bool:
    return any(fnmatch.fnmatch(name.lower(), pattern) for pattern in PRIVATE_NAMES)


def _may_be_private(folder: Path, private: Sequence[Path]) -> bool:
    """Whether a loose Python file here is more likely to be private than to be a library."""
    if folder in private or not folder.parents:
        return True
    return any(_is_course(each) or _is_checkout(each) for each in [folder, *folder.parents])


def _is_course_work(path: Path) -> bool:
    named = (each for each in [path, *path.parents] if each.name in COURSE_FOLDERS)
    return _is_course(path) or any(_is_course(each.parent) for each in named)


def _is_course(folder: Path) -> bool:
    return any(all(_has(folder, name) for name in names) for names in COURSE_SIGNS)


def _is_checkout(folder: Path) -> bool:
    """Whether it is a checkout of padlib, which has the lessons' solutions."""
    return _has(folder, "autograder/padgrade")


def _has(folder: Path, name: str) -> bool:
    with contextlib.suppress(OSError):
        return (folder / name).exists()
    return False
