"""Take the tests marked `hidden` out of pytest files, with whatever only they use."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from padgrade import code


class SplitFile(NamedTuple):
    """A file's text, in two."""

    public: str  # "" if students do not get the file
    hidden: str


class _Statement(NamedTuple):
    """A top-level statement, or a hidden method."""

    file: str
    lines: range  # with the comments above it, counted from 0
    text: str
    is_hidden: bool
    is_used: bool  # pytest or Python runs it, whether or not anything names it


def split_files(texts: Mapping[str, str]) -> dict[str, SplitFile]:
    """Return what students get of each file, and what they do not.

    >>> text = "A = 1\\n# why\\n@pytest.mark.hidden\\ndef test_a(): A\\ndef test_b(): 2\\n"
    >>> split_files({"test_x.py": text})["test_x.py"].public
    'def test_b(): 2\\n'
    """
    statements = [each for file, text in texts.items() for each in _statements(file, text)]
    parts = [each.text for each in statements]

    def used_by(users: Iterator[_Statement]) -> set[int]:
        names = {name for each in users for name in _names_in(each.text)}
        return set(code.needed_for(names, parts, _names_in))

    secret = used_by(each for each in statements if each.is_hidden)
    secret -= used_by(each for each in statements if each.is_used and not each.is_hidden)
    cut = [each for index, each in enumerate(statements) if each.is_hidden or index in secret]
    found = {}
    for file, text in texts.items():
        lines = text.splitlines(keepends=True)
        gone = {number for each in cut if each.file == file for number in each.lines}
        public = "".join(line for number, line in enumerate(lines) if number not in gone)
        is_left = any(_is_more_than_setup(each) for each in getattr(code.parse(public), "body", []))
        hidden = "".join(lines[number] for number in sorted(gone))
        found[file] = (
            SplitFile(public or "\n", hidden) if is_left or not gone else SplitFile("", text)
        )
    return found


def _statements(file: str, text: str) -> Iterator[_Statement]:
    lines, body = text.splitlines(keepends=True), getattr(code.parse(text), "body", [])

    def span(node: ast.stmt) -> range:
        first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])]) - 1
        while first and (lines[first - 1].isspace() or lines[first - 1].lstrip().startswith("#")):
            first -= 1
        return range(first, node.end_lineno or 0)

    for node in body:
        inner = node.body if isinstance(node, ast.ClassDef) else []
        tests = [each for each in inner if getattr(each, "name", "").startswith("test")]
        methods = list(filter(_is_marked, tests))
        is_hidden = (
            _is_marked(node) or _marks_all([*body, *inner]) or bool(tests and methods == tests)
        )
        for method in [] if is_hidden else methods:
            yield _Statement(file, span(method), ast.unparse(method), True, True)
        rest = ast.parse(ast.unparse(node)).body[0]
        if methods and not is_hidden and isinstance(rest, ast.ClassDef):
            rest.body = [each for each in inner if each not in methods]
        source = ast.unparse(rest)
        is_run = re.search(
            r"(?m)^(def (test|pytest_)|class Test|pytestmark)|autouse|TestCase", source
        )
        yield _Statement(
            file, span(node), source, is_hidden, bool(is_run or not code.names_bound(source))
        )


def _is_marked(node: ast.stmt) -> bool:
    decorators = getattr(node, "decorator_list", [])
    return any(re.search(r"(^|\.)hidden(\(.*)?$", ast.unparse(each)) for each in decorators)


def _marks_all(statements: list[ast.stmt]) -> bool:
    assigned = (ast.unparse(each) for each in statements if isinstance(each, ast.Assign))
    return any(re.match(r"pytestmark\b.*\bhidden\b", text) for text in assigned)


def _names_in(text: str) -> set[str]:
    """Return the names in some code, with those in quotes, as a fixture's may be."""
    return code.identifiers(text) | set(re.findall(r"'(\w+)'", text))


def _is_more_than_setup(statement: ast.stmt) -> bool:
    return not isinstance(statement, code.IMPORTS | ast.Expr)
