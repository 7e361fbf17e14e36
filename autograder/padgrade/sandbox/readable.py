"""Which files students' code may read: Python and its libraries, and nothing that is private."""

import contextlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from padgrade.sandbox.landlock import LIST, READ, Rule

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
    "/dev/urandom",
    "/dev/zero",
    "/sys/devices/system/cpu",
]

PACKAGE = Path(__file__).resolve().parents[1]
SOLUTIONS = [PACKAGE / "notebooks", PACKAGE.parents[1] / "notebooks"]  # in a wheel; in a checkout


def rules(private: Sequence[Path]) -> list[Rule]:
    """A library folder inside a private one stays open, and the other way round stays closed."""
    closed = [path.resolve() for path in (*private, *SOLUTIONS)]
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    libraries = {Path(name).resolve() for name in installed}
    for prefix in (sys.prefix, sys.base_prefix):
        libraries |= {Path(prefix, name).resolve() for name in ("lib", "lib64", "share")}
    searched = {Path(name).resolve() for name in sys.path}

    # Any other folder on the path may be someone's project, so only its packages are opened.
    roots = libraries | {Path(name).resolve() for name in SYSTEM}
    for folder in searched - libraries:
        roots |= {child for child in _children(folder) if _is_package(child)}
    found = [rule for root in roots for rule in _around(root, closed)]
    return [*found, *((str(folder), LIST) for folder in searched & libraries)]


def _around(path: Path, closed: list[Path]) -> Iterator[Rule]:
    """Landlock has no exceptions, so a folder with something private in it is opened piecemeal."""
    if path in closed:
        return
    if not any(secret.is_relative_to(path) and secret.exists() for secret in closed):
        yield str(path), READ
        return
    if _is_package(path):
        yield str(path), LIST
    for child in _children(path):
        yield from _around(child, closed)


def _children(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return [child for child in folder.iterdir() if not child.is_symlink()]
    return []


def _is_package(path: Path) -> bool:
    with contextlib.suppress(OSError):
        return path.suffix == ".libs" or (path / "__init__.py").is_file()
    return False
