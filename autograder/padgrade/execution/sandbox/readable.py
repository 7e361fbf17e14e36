"""Which files students' code may read: Python and its libraries, and nothing that is private."""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from padgrade.execution.sandbox import importable
from padgrade.execution.sandbox.importable import children
from padgrade.execution.sandbox.landlock import LIST, READ, Rule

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

PACKAGE = Path(__file__).resolve().parents[1]
SOLUTIONS = [PACKAGE / "notebooks", PACKAGE.parents[1] / "notebooks"]  # in a wheel; in a checkout


def rules(private: Sequence[Path]) -> list[Rule]:
    """A library folder inside a private one stays open, and the other way round stays closed."""
    searched = {Path(name).resolve() for name in sys.path}
    closed = [path.resolve() for path in (*private, *SOLUTIONS)]
    closed += [folder / "padgrade/notebooks" for folder in searched]  # an editable install's copy
    libraries = _libraries(searched)

    roots = libraries | {Path(name).resolve() for name in SYSTEM}
    for folder in searched - libraries:
        roots.update(importable.on_path(folder, closed))
    for link in (path for folder in searched & libraries for path in _links(folder)):
        roots.update(importable.code_in(link, closed))
    for name in filter(None, os.getenv("LD_LIBRARY_PATH", "").split(os.pathsep)):
        roots.update(path for path in children(Path(name)) if path.match("lib*.so*"))
    roots.update(importable.by_hooks(closed))
    secrets = {str(path) for path in closed if importable.has(path.parent, path.name)}
    found = {rule for root in roots for rule in _around(root, secrets)}
    return [*found, *((str(folder), LIST) for folder in searched & libraries)]


def _libraries(searched: set[Path]) -> set[Path]:
    """The folders that hold only Python and what was installed for it."""
    found = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    for prefix in (sys.prefix, sys.base_prefix):
        found += [f"{prefix}/{name}" for name in ("lib", "lib64", "share")]
    others = {path for path in searched if path.name in LIBRARY_NAMES}
    return {Path(name).resolve() for name in found} | others


def _around(path: Path, secrets: set[str]) -> Iterator[Rule]:
    """Landlock has no exceptions, so a folder with something private in it is opened piecemeal."""
    real = os.path.realpath(path)
    if real in secrets:
        return
    if not any(secret.startswith(f"{real}/") for secret in secrets):
        yield str(path), READ
        return
    if importable.is_package(path):
        yield str(path), LIST
    for child in children(path):
        if not child.is_symlink():
            yield from _around(child, secrets)


def _links(folder: Path) -> list[Path]:
    return [child for child in children(folder) if child.is_symlink()]
