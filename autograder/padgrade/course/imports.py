"""Find what a course's notebooks and modules import."""

import ast
import contextlib
from collections.abc import Iterator
from pathlib import Path

from padgrade.course.assignments import read_cells
from padgrade.course.folder import Course
from padgrade.formats import code
from padgrade.formats.files import paths_in
from padgrade.formats.text import read_text


def imports_in(course: Course, step: str) -> Iterator[tuple[str, str, str]]:
    """Yield the package, the statement and the assignment of each import in `source` or `release`.

    A module that is beside the notebook is left out.
    """
    for assignment in course.assignments():
        files = paths_in(course.path(step, assignment))
        modules = (Path(name).with_suffix("") for name in files if name.endswith(".py"))
        beside = {part for module in modules for part in module.parts}
        for source in (source for path in files.values() for source in _code_in(path)):
            for module, statement in _statements_in(source):
                if (package := module.partition(".")[0]) not in beside:
                    yield package, statement, assignment


def _code_in(path: Path) -> list[str]:
    with contextlib.suppress(Exception):  # `release` says what is wrong with a notebook
        if path.suffix == ".ipynb":
            return [cell.source for cell in read_cells(path) if cell.is_code]
        if path.suffix == ".py":
            return [read_text(path)]
    return []


def _statements_in(source: str) -> Iterator[tuple[str, str]]:
    tree = code.parse(source)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            yield from ((each.name, f"import {each.name}") for each in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module, ast.unparse(node)
