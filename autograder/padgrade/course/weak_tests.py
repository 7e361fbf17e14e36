"""Read a test for ways in which wrong work would pass it, which grading a blank may not show."""

import ast
import builtins
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from padgrade.authoring.keys import Key, call_text
from padgrade.authoring.values import agree
from padgrade.formats import code
from padgrade.formats.cells import Cell

# Libraries that fail a test only through a function whose name says so.
NOT_FOR_TESTING = {"numpy", "math", "pandas", "scipy", "matplotlib", "random", "time", "os", "sys"}
FAILS = re.compile(r"assert|exit|exec|eval", re.IGNORECASE)
RUNNERS = {  # which report a failure and go on; and how to make each fail the test
    "pytest.main": "assert pytest.main([...]) == 0",
    "doctest.testmod": "assert doctest.testmod().failed == 0",
    "doctest.testfile": "assert doctest.testfile(...).failed == 0",
    "doctest.run_docstring_examples": "assert doctest.testmod().failed == 0",
    "unittest.main": "assert unittest.main(argv=[''], exit=False).result.wasSuccessful()",
}
PROGRAM = re.compile(
    r"(?m)^\s*%%(bash|sh|script|python3?)\b"
    r"|^\s*(!|os\.system\(|subprocess\.)(?!.*\b(pip3?|conda|rm|cat)\b).*(py\.?test|python|diff)\b"
)


class Weakness(NamedTuple):
    """Why wrong work may pass a test."""

    cause: str  # it follows "may pass only because of"
    cure: str


def weakness_of_key(key: Key) -> Weakness | None:
    """Return why a table of a declared exercise's examples would pass it, if it would."""
    examples, hidden = key.cases[: key.examples], key.expected[key.examples :]
    if key.is_exhaustive or not any(map(len, examples)):
        return None
    shown = set(map(call_text, examples))
    if all(call_text(case) in shown for case in key.cases[key.examples :]):
        cure = "Give it a draw, or exhaustive=True if the examples are all the cases there are."
        return Weakness(f"a table of the examples, as {key.name} has no other case", cure)
    if all(agree(result, hidden[0], key.tolerance) for result in hidden):
        cure = "Vary its draw, add groups, or give it a smaller tolerance."
        return Weakness(f"a constant, as every hidden case of {key.name} has the same result", cure)
    return None


def weakness_of_code(test: Cell, cells: list[Cell]) -> Weakness | None:
    """Return why a test's code would not fail on a wrong result. `cells` has the solutions."""
    source = test.assertions
    if PROGRAM.search(source):
        cure = f"Programs are not started in grading. Use assert, as in: {RUNNERS['pytest.main']}"
        return Weakness("a command whose failure is ignored", cure)
    if not (tree := code.parse(source)):
        return None
    value = _last_value(tree, source, cells)
    for node in ast.walk(tree):
        match node:
            case ast.Expr(ast.Call(function) as call) if (name := ast.unparse(function)) in RUNNERS:
                if call is not value or name != "unittest.main":  # whose result is the mark
                    return Weakness(f"{name}, whose result is not checked", f"Use: {RUNNERS[name]}")
            case ast.Assert(ast.Tuple([_, *_])):
                return Weakness(
                    "an assert of a tuple, which is always true", "Remove its brackets."
                )
    has_magics = re.search(r"(?m)^\s*%", source)
    if test.exercise or value or has_magics or "stderr" in source:
        return None
    if _can_fail(tree, _harmless_names(cells)):
        return None
    return Weakness("a test that cannot fail on a wrong result", "Use assert, and do not catch it.")


def _last_value(tree: ast.Module, source: str, cells: list[Cell]) -> ast.expr | None:
    """Return the expression that ends a test, if its value could be the mark."""
    if not (tree.body and isinstance(last := tree.body[-1], ast.Expr)):
        return None
    if isinstance(last.value, ast.Constant) or source.rstrip().endswith(";"):
        return None
    called = ast.unparse(last.value.func) if isinstance(last.value, ast.Call) else ""
    helpers = (b for c in cells if not c.is_answer for b in code.blocks(c.source))
    silent = (b for b in helpers if b.startswith(f"def {called}(") and "return " not in b)
    return None if called in ("print", "display") or any(silent) else last.value


def _harmless_names(cells: list[Cell]) -> set[str]:
    """Return the names whose calls do not check anything: the answers, and plain helpers."""
    names = {"", "display", *vars(builtins)}.union(*(code.names_bound(c.source) for c in cells))
    for cell in (cell for cell in cells if not cell.is_answer):
        for statement in getattr(code.parse(cell.source), "body", []):
            names -= set(_testing_imports(statement))
            if _can_fail(statement, names):
                names -= code.names_bound(ast.unparse(statement))
    return names


def _testing_imports(statement: ast.stmt) -> Iterator[str]:
    """Yield the names that it imports from modules which could hold checks."""
    for node in (node for node in ast.walk(statement) if isinstance(node, code.IMPORTS)):
        for each in node.names:
            if (getattr(node, "module", "") or each.name).split(".")[0] not in NOT_FOR_TESTING:
                yield each.asname or each.name.split(".")[0]


def _can_fail(node: ast.AST, harmless: Container[str]) -> bool:
    """Whether some code has a check whose error it does not catch."""
    parts = list(ast.iter_child_nodes(node))
    match node:
        case ast.Assert() | ast.Raise():
            return True
        case ast.Call(function):
            if FAILS.search(ast.unparse(function)) or code.root_name(function) not in harmless:
                return True
        case ast.Try(_, handlers, orelse, last) if any(_catches(each.type) for each in handlers):
            parts = [*handlers, *orelse, *last]
        case ast.With([ast.withitem(ast.Call(function, [caught, *_]))]):
            if ast.unparse(function).endswith("suppress") and _catches(caught):
                return False
    return any(_can_fail(part, harmless) for part in parts)


def _catches(caught: ast.expr | None) -> bool:
    return not caught or bool(re.search(r"\b(AssertionError|\w*Exception)\b", ast.unparse(caught)))
