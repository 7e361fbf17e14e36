"""What Python can import from outside its library folders: by `.pth` file, PYTHONPATH or hook.

Such a folder may be someone's project, or hold a course. So this picks out the code in it.
"""

import contextlib
import fnmatch
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import all_suffixes
from pathlib import Path

PRIVATE_NAMES = ("solution*", "tests", "test_*", "conftest")
COURSE_SIGNS = [("secret_seed",), ("gradebook.db", "source")]  # of padgrade's; of nbgrader's
COURSE_FOLDERS = ("exercises", "source", "submitted")
INSTALLED = ("*.dist-info", "*.egg-info", "*.libs", "lib*.so", "lib*.so.*")
DEEPEST_NAMESPACE = 4


def on_path(place: Path, private: Sequence[Path]) -> Iterator[Path]:
    """The files, and the whole folders, that imports need in one entry of `sys.path`."""
    if place.suffix in (".zip", ".egg", ".whl", ".pyz") and not _is_guarded(place.parent, private):
        yield place
    for child in children(place):
        if any(map(child.match, INSTALLED)):
            yield from [child, *_recorded(child)]
        else:
            yield from code_in(child, private)
    if place.name.startswith("__editable__"):  # setuptools' strict mode: a tree of links
        yield from (path for path in place.rglob("*") if path.is_symlink())


def by_hooks(private: Sequence[Path]) -> Iterator[Path]:
    """An editable install's finder has a table from modules' names to their places."""
    for finder in sys.meta_path:
        for holder in (finder, sys.modules.get(getattr(finder, "__module__", ""))):
            tables = [each for each in getattr(holder, "__dict__", {}).values() if _is_table(each)]
            for place in (Path(name) for table in tables for name in table.values()):
                for ending in ("", *all_suffixes()):
                    path = Path(f"{place}{ending}")
                    yield from code_in(path.parent if path.stem == "__init__" else path, private)


def code_in(path: Path, private: Sequence[Path], depth: int = 0) -> Iterator[Path]:
    """`path` if it is a package or a module. If it is a namespace package, the code in it."""
    name = path.name.partition(".")[0]
    if not name.isidentifier() or name == "__pycache__" or _has_private_name(name):
        return
    with contextlib.suppress(OSError, RuntimeError):  # closed to us, or a loop of links
        real = path.resolve()
        if is_package(real):
            yield from [] if _is_course_work(real) else [path]
        elif real.is_dir():
            is_guarded = _is_guarded(real, private) or _is_guarded(real.parent, private)
            if depth < DEEPEST_NAMESPACE and not is_guarded:
                for child in children(path):
                    yield from code_in(child, private, depth + 1)
        elif path.name.removeprefix(name) in all_suffixes() and real.is_file():
            yield from [] if _is_guarded(real.parent, private) else [path]


def is_package(path: Path) -> bool:
    return any(has(path, f"__init__{ending}") for ending in all_suffixes())


def children(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return list(folder.iterdir())
    return []


def _recorded(metadata: Path) -> set[Path]:
    """What pip says that it installed beside this, which may include data."""
    with contextlib.suppress(OSError):
        rows = (metadata / "RECORD").read_text("utf-8", "replace").splitlines()
        names = {row.partition(",")[0].partition("/")[0] for row in rows}
        return {metadata.parent / name for name in names - {"", ".", ".."}}
    return set()


def _is_table(value: object) -> bool:
    return type(value) is dict and all(
        isinstance(place, str) and Path(place).is_absolute() for place in value.values()
    )


def _has_private_name(name: str) -> bool:
    return any(fnmatch.fnmatch(name.lower(), pattern) for pattern in PRIVATE_NAMES)


def _is_guarded(folder: Path, private: Sequence[Path]) -> bool:
    """Whether a loose Python file here is more likely to be private than to be a library."""
    if folder in private or not folder.parents:
        return True
    return any(_is_course(each) or _is_padlibs(each) for each in [folder, *folder.parents])


def _is_course_work(path: Path) -> bool:
    named = (each for each in [path, *path.parents] if each.name in COURSE_FOLDERS)
    return _is_course(path) or any(_is_course(each.parent) for each in named)


def _is_course(folder: Path) -> bool:
    return any(all(has(folder, name) for name in names) for names in COURSE_SIGNS)


def _is_padlibs(folder: Path) -> bool:
    """A checkout, which has the lessons' solutions."""
    return has(folder, "autograder/padgrade")


def has(folder: Path, name: str) -> bool:
    with contextlib.suppress(OSError):
        return (folder / name).exists()
    return False
