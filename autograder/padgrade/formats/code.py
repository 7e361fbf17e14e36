"""What can be told about a cell's Python without running it."""

import ast
import functools
import itertools
import re
import warnings

IMPORTS = ast.Import | ast.ImportFrom
DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | IMPORTS

_DEFINITION = re.compile(r"^(?:(?:def|class) +(\w+)|(\w+) *(?::[^=\n]+)?=(?!=))", re.MULTILINE)
_MAGIC = re.compile(r"^([ \t]*)[%!].*", re.MULTILINE)


@functools.lru_cache(256)
def parse(source: str) -> ast.Module | None:
    """The cell's tree, or None if it has a syntax error. IPython's magics are left out."""
    for text in (source, _MAGIC.sub(r"\1pass", source)):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return None


@functools.lru_cache(256)
def defined(source: str) -> frozenset[str]:
    """The names that it defines at the left margin, even if it has a syntax error.

    >>> sorted(defined("def f(:\\n    y = 1\\nx: int = 2"))
    ['f', 'x']
    """
    if tree := parse(source):
        return frozenset(name for node in tree.body for name in _names(node))
    return frozenset(function or variable for function, variable in _DEFINITION.findall(source))


def _names(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    targets = [node.target] if isinstance(node, ast.AnnAssign) else getattr(node, "targets", [])
    is_given = not isinstance(node, ast.Delete)
    return [target.id for target in targets if is_given and isinstance(target, ast.Name)]


def blocks(source: str) -> list[str]:
    """The cell cut into its top-level statements, as well as can be if it has a syntax error.

    >>> blocks("@a\\ndef f():\\n    pass\\nprint(\\nx = 1")
    ['@a\\ndef f():\\n    pass', 'print(', 'x = 1']
    """
    lines = source.split("\n")
    if tree := parse(source):
        firsts = ([node, *getattr(node, "decorator_list", [])] for node in tree.body)
        starts = [min(node.lineno for node in nodes) - 1 for nodes in firsts]
    else:
        opens = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}]")
        starts = [
            i for i, line in enumerate(lines) if opens.match(line) and lines[i - 1][:1] != "@"
        ]
    edges = sorted({0, *starts[1:], len(lines)})
    return ["\n".join(lines[start:end]) for start, end in itertools.pairwise(edges)]


def is_definition(block: str) -> bool:
    """
    >>> is_definition("import a"), is_definition("import a; b = 1"), is_definition("def f(:")
    (True, False, False)
    """
    statements = getattr(parse(block), "body", [])
    return bool(statements) and all(isinstance(each, DEFINITIONS) for each in statements)


def is_import(block: str) -> bool:
    return is_definition(block) and block.lstrip().startswith(("import ", "from "))


def versions(source: str, name: str) -> set[str]:
    """Its definitions of `name`, in a form that comments and spacing do not change."""
    found = [block for block in blocks(source) if name in defined(block)]
    return {canonical(block) for block in found}


def last_answer(source: str, name: str) -> str | None:
    """The last of its `versions` that is a function or a formula, and not a wrapper or a result."""
    written = rf"(?m)^(def {name}\b|{name}\b[^=\n]*= *\(?\s*(lambda\b|[rf]*['\"]))"
    found = [b for b in blocks(source) if name in defined(b) and re.search(written, b)]
    return canonical(found[-1]) if found else None


@functools.lru_cache(256)
def canonical(block: str) -> str:
    try:
        return ast.dump(tree) if (tree := parse(block)) else block.strip()
    except (RecursionError, ValueError):
        return block


def continues(first: str, second: str) -> bool:
    """Whether `second` is the rest of a statement that `first` begins.

    >>> continues("def f(x):\\n    y = x", "    return y"), continues("x = 1", " print(x)")
    (True, False)
    """
    indented = second.lstrip("\n").startswith((" ", "\t"))
    if parse(first) is None and parse(second) is None and first.rstrip().endswith(":"):
        return True
    return (indented or parse(first) is None) and parse(f"{first}\n{second}") is not None
