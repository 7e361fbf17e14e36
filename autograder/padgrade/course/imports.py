"""Find what a course's notebooks and modules import, and which files they name."""

import ast
import contextlib
import fnmatch
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from padgrade import code
from padgrade.authoring.declarations import FILE
from padgrade.course.assignments import read_cells
from padgrade.course.folder import Course
from padgrade.execution.runtimes import TENSORS
from padgrade.formats.cells import Cell, CellType
from padgrade.formats.files import paths_in
from padgrade.formats.text import decode_text, read_text

IMPORT = re.compile(r"(?m)^[ \t]*(?:from|import) .*")
# A string that may be a folder or a pattern, unless a file's name is joined to it.
_QUOTED_PATH = re.compile(r"""['"](?:\./)?([\w*{][^'"\s]*?)/?['"](?!\)?\s*[,/]\s*f?['"]\w)""")
# Libraries that take long to import, and that work after a fork.
HEAVY = (*TENSORS, "torchvision", "matplotlib", "pandas", "pytest", "scipy", "sklearn")
ALWAYS_THERE = {*sys.stdlib_module_names, "numpy", "padlib", "padgrade", "padcourse", "pytest"}


def heavy_imports(folder: Path, cells: list[str], has_modules: bool) -> tuple[str, ...]:
    """Return the modules to import ahead for an assignment's source, and for these cells of its."""
    files = {name: path for name, path in paths_in(folder).items() if name.endswith(".py")}
    texts = [*cells, *(decode_text(path.read_bytes()) for path in files.values())]
    wanted = HEAVY if has_modules else TENSORS
    found = (
        {"pytest"} if has_modules and any(name.startswith("tests/") for name in files) else set()
    )
    for text in (text for text in texts if any(library in text for library in wanted)):
        found.update(re.findall(r"\btorch\.(?:optim|testing)\b", text))  # which need no import
        for module, statement in _statements_in(text):
            inner = re.findall(r"(?:import|,) ([a-z]\w*)", statement) if statement[0] == "f" else []
            found |= {module, *(f"{module}.{name}" for name in inner)}
    return tuple(sorted(name for name in found if name.partition(".")[0] in wanted))


def imports_in(course: Course, step: str) -> Iterator[tuple[str, str, str]]:
    """Yield the package, the statement and the assignment of each import in `source` or `release`.

    A module that is beside the notebook is left out.
    """
    for assignment in course.assignments():
        files = paths_in(course.path(step, assignment))
        beside = _importable(files)
        for cell in (cell for path in files.values() for cell in _cells_in(path)):
            for module, statement in _statements_in(cell.source):
                if (package := module.partition(".")[0]) not in beside:
                    yield package, statement, assignment


def outside_imports(folder: Path, own_files: list[Cell]) -> tuple[set[str], set[str]]:
    """Return the packages that an assignment's source imports, and those that its marks rest on.

    `own_files` are its modules, tests and drivers. A package that only draws a picture, say, is
    among the first and not the second.
    """
    files = {name: path for name, path in paths_in(folder).items() if name != FILE}
    cells = [cell for path in files.values() for cell in _cells_in(path) if not cell.is_demo]
    helpers = {name: path for name, path in files.items() if name.endswith(".py")}
    beside = _importable(files)

    def packages_in(texts: list[str]) -> set[str]:
        modules = (module for text in texts for module, _statement in _statements_in(text))
        return {module.partition(".")[0] for module in modules} - beside - ALWAYS_THERE

    texts = [cell.source for cell in (*cells, *own_files)]
    if not (imported := packages_in(texts)):
        return set(), set()
    graded = [cell.source for cell in cells if cell.is_answer or cell.is_test]
    graded += [cell.source for cell in own_files]
    blocks = [block for text in texts for block in code.blocks(text)]
    names = {name for text in graded for name in code.names_read(text)}
    used = [blocks[index] for index in code.needed_for(names, blocks)]
    used += [block for text in graded for block in code.blocks(text) if not code.is_import(block)]
    for name in files_named("\n".join(filter(code.is_import, used)), helpers):
        used += filter(code.is_import, code.blocks(decode_text(helpers[name].read_bytes())))
    return imported, packages_in([block for block in used if not block.startswith("try:")])


def _importable(files: Iterable[str]) -> set[str]:
    """Return the names by which these files' modules, or their folders, may be imported."""
    modules = (Path(name).with_suffix("") for name in files if name.endswith(".py"))
    return {part for module in modules for part in module.parts}


def files_named(text: str, paths: dict[str, Path]) -> set[str]:
    """Return the files that a text names or imports, and those that such modules do in turn."""
    found: set[str] = set()
    while new := set(_named_in(text, list(paths))) - found:
        found |= new
        text += "".join(f"\n{decode_text(paths[n].read_bytes())}" for n in new if n.endswith(".py"))
    return found


def _named_in(text: str, names: list[str]) -> Iterator[str]:
    """Yield each file that a text has the name of, an import of, or a folder or a pattern for.

    >>> names = ["a.py", "old/a.py", "b.csv", "in/1.txt", "in/x.dat", "out/y"]
    >>> sorted(_named_in("import a; f('ab.csv', 1); f(f'in/{n}.txt'); f('out')", names))
    ['a.py', 'in/1.txt', 'out/y']
    """
    for pattern in {re.sub(r"\{.*?\}", "*", each) for each in _QUOTED_PATH.findall(text)}:
        if re.search(r"\w", pattern):
            yield from fnmatch.filter(names, pattern) + fnmatch.filter(names, f"{pattern}/*")
    imported = set(re.findall(r"\w+", "\n".join(IMPORT.findall(text))))
    folders = {"", *imported, *re.findall(r"""([\w-]+)[/\\'"]""", text)}
    for name in names:
        path = PurePosixPath(name.replace("/__init__.py", ".py"))
        is_written = path.name in text and re.search(rf"(?a)(?<!\w){re.escape(path.name)}", text)
        is_imported = path.suffix == ".py" and path.stem in imported
        if (is_written or is_imported) and path.parent.name.rpartition(" ")[2] in folders:
            yield name


def _cells_in(path: Path) -> list[Cell]:
    with contextlib.suppress(Exception):  # `release` says what is wrong with a notebook
        if path.suffix == ".ipynb":
            return [cell for cell in read_cells(path) if cell.is_code]
        if path.suffix == ".py":
            return [Cell(CellType.CODE, read_text(path))]
    return []


def _statements_in(source: str) -> Iterator[tuple[str, str]]:
    tree = code.parse(source)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            yield from ((each.name, f"import {each.name}") for each in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module, ast.unparse(node)
