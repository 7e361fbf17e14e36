"""Analyse the Python in a cell or a file without running it."""

import ast
import contextlib
import functools
import itertools
import re
import symtable
import warnings
from collections.abc import Callable, Iterable, Sequence

IMPORTS = ast.Import | ast.ImportFrom
DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | IMPORTS

_DEFINITION = re.compile(r"^(?:(?:def|class) +(\w+)|(\w+) *(?::[^=\n]+)?=(?!=))", re.MULTILINE)
_MAGIC = re.compile(r"^([ \t]*)[%!].*", re.MULTILINE)
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


@functools.lru_cache(256)
def parse(source: str) -> ast.Module | None:
    """Return the cell's tree, or None if it has a syntax error. IPython's magics are left out."""
    return parse_python(source) or parse_python(_MAGIC.sub(r"\1pass", source))


def parse_python(source: str) -> ast.Module | None:
    """Return the tree of plain Python, or None if it has a syntax error or a magic."""
    with contextlib.suppress(*_UNPARSABLE), warnings.catch_warnings(action="ignore"):
        return ast.parse(source)
    return None


@functools.lru_cache(256)
def defined(source: str) -> frozenset[str]:
    """Return the names that a cell defines at the left margin, even with a syntax error.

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
    """Split a cell into its top-level statements, as well as can be if it has a syntax error.

    >>> blocks("@a\\ndef f():\\n    pass\\nprint(\\nx = 1")
    ['@a\\ndef f():\\n    pass', 'print(', 'x = 1']
    """
    lines = source.split("\n")
    if tree := parse(source):
        firsts = ([node, *getattr(node, "decorator_list", [])] for node in tree.body)
        starts = [min(node.lineno for node in nodes) - 1 for nodes in firsts]
    else:
        opens = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}]")
        opening = (i for i, line in enumerate(lines) if opens.match(line))
        starts = [i for i in opening if not lines[i - 1].startswith("@")]
    edges = sorted({0, *starts[1:], len(lines)})
    return ["\n".join(lines[start:end]) for start, end in itertools.pairwise(edges)]


def is_definition(block: str) -> bool:
    """Whether a block has only functions, classes and imports.

    >>> is_definition("import a"), is_definition("import a; b = 1"), is_definition("def f(:")
    (True, False, False)
    """
    statements = getattr(parse(block), "body", [])
    return bool(statements) and all(isinstance(each, DEFINITIONS) for each in statements)


def is_import(block: str) -> bool:
    """Whether a block is an import."""
    return is_definition(block) and block.lstrip().startswith(("import ", "from "))


def versions(source: str, name: str) -> set[str]:
    """Return a cell's definitions of `name`, each in `canonical` form."""
    found = [block for block in blocks(source) if name in defined(block)]
    return {canonical(block) for block in found}


def last_answer(source: str, name: str) -> str | None:
    """Return its last version that is a function or a formula, and not a wrapper or a result."""
    written = rf"(?m)^(def {name}\b|{name}\b[^=\n]*= *\(?\s*(lambda\b|[rf]*['\"]))"
    found = [b for b in blocks(source) if name in defined(b) and re.search(written, b)]
    return canonical(found[-1]) if found else None


@functools.lru_cache(256)
def canonical(block: str) -> str:
    """Return a block in a form that comments and spacing do not change."""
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


def names_read(source: str) -> set[str]:
    """Return the global names that some code uses, even inside a function.

    >>> sorted(names_read("def f(x): return g(x)\\nn += 1"))
    ['g', 'n']
    """
    nodes = ast.walk(parse(source) or ast.Pass())
    targets = (node.target for node in nodes if isinstance(node, ast.AugAssign))
    updated = {target.id for target in targets if isinstance(target, ast.Name)}
    return updated | {symbol.get_name() for symbol in _globals(source) if symbol.is_referenced()}


def names_bound(source: str) -> set[str]:
    """Return the global names that some code defines, assigns or imports.

    >>> sorted(names_bound("import a.b\\nfor c in d: e = 1\\ndef f(x): y = 1"))
    ['a', 'c', 'e', 'f']
    """
    return {s.get_name() for s in _globals(source) if s.is_assigned() or s.is_imported()}


@functools.lru_cache(256)
def _globals(source: str) -> list[symtable.Symbol]:
    tables = []
    with contextlib.suppress(*_UNPARSABLE), warnings.catch_warnings(action="ignore"):
        tables.append(symtable.symtable(ast.unparse(parse(source) or ast.Pass()), "", "exec"))
    for table in tables:
        tables += table.get_children()
    return [symbol for table in tables for symbol in table.get_symbols() if symbol.is_global()]


@functools.lru_cache(256)
def identifiers(source: str) -> set[str]:
    """Return every name in some code: of variables, parameters, attributes and imports.

    >>> sorted(identifiers("def f(x): return m.g(1)  # h"))
    ['f', 'g', 'm', 'x']
    """
    if not (tree := parse(source)):
        return set(re.findall(r"\w+", source))
    fields = ("id", "attr", "arg", "name")
    found = (getattr(node, field, None) for node in ast.walk(tree) for field in fields)
    return {name for name in found if isinstance(name, str)}


def needed_for(
    names: Iterable[str], parts: Sequence[str], uses: Callable[[str], set[str]] = names_read
) -> list[int]:
    """Return the indices of the blocks that define these names, and all that those use in turn.

    >>> needed_for(["f"], ["import a", "import b", "def f(): return a"])
    [0, 2]
    """
    bound = [defined(b) if re.search(r"(?m)^(def|class) ", b) else names_bound(b) for b in parts]
    wanted, found = set(names), set[int]()
    while new := {index for index, own in enumerate(bound) if own & wanted} - found:
        found |= new
        wanted = wanted.union(*(uses(parts[index]) for index in new))
    return sorted(found)


def root_name(node: ast.expr) -> str:
    """Return the variable that an expression starts from: the `x` of `x.a[0]`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
