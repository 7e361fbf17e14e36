"""Find why wrong work may pass a test: by the marks that such work gets, and by a few misuses."""

import ast
import builtins
import re
from dataclasses import replace
from typing import NamedTuple

from padgrade import code
from padgrade.authoring.keys import Key, call_text
from padgrade.authoring.values import agree
from padgrade.formats.cells import Cell
from padgrade.judge.verdict import Verdict

# A number that also stands for any function, object or list. It is true if it is positive.
WRONG = """
class _Wrong(float):
    __call__ = __getitem__ = lambda self, *arguments, **keywords: self
    __getattr__ = lambda self, name: self.__getattribute__(name) if name[0] == "_" else self
    __iter__ = lambda self: iter([self])
    __len__ = lambda self: 1
    __bool__ = lambda self: self > 0
    __eq__, __hash__ = lambda self, other: float(self) == other, float.__hash__
    __pandas_priority__ = 9999  # so that a table compares it as a number, and not as a list
"""
# No bound holds for both of the first two. The last shows a test whose value is its mark.
WRONG_VALUES = (7919.5, -7919.5, 0.001)
COMPARING = re.compile(r"\b(isclose|allclose|array_equal|equals)$")  # functions that do as == does

RUNNERS = {  # which report a failure and go on; and how to make each fail the test
    "pytest.main": "assert pytest.main([...]) == 0",
    "doctest.testmod": "assert doctest.testmod().failed == 0",
    "doctest.testfile": "assert doctest.testfile(...).failed == 0",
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


BLANK_PASSES = Weakness(
    "a fault in it, since blank work earns marks from it",
    "Use assert on what the answer makes, and delete any file in source/ that your solution wrote.",
)
WRONG_PASSES = Weakness(
    "a test that cannot fail on a wrong result",
    "Assert each comparison, so that a false one raises an error, and do not catch that.",
)
SHOWS_VALUE = Weakness(
    "its last line, whose value is the mark and may also fail right work",
    "End that line with a semicolon, or assert it. If it is meant as the mark, write float(...).",
)


def with_wrong_answer(cell: Cell, value: float) -> Cell:
    """Return a solved cell. If it is an answer, all that it defines or returns is now `value`."""
    if not (cell.is_answer and cell.is_code):
        return cell
    imports = "\n".join(filter(code.is_import, code.blocks(cell.source)))
    names = sorted(code.names_bound(cell.source) - code.names_bound(imports))
    lines = [imports, WRONG, *(f"{name} = _Wrong({value})" for name in names)]
    return replace(cell, source="\n".join(lines))


def needs_trial(test: Cell) -> bool:
    """Whether a test has no plain assert, so that only wrong answers can show that it may fail."""
    tree = code.parse(test.assertions)
    return not (test.exercise or (tree and _has_plain_check(tree)))


def with_opposite_comparisons(test: Cell) -> str:
    """Return a test's code with each comparison of values negated, or "" if it makes none.

    Wrong answers may pass a sound test, such as one of a type. If the solution also passes this
    code, though, the test ignores what it compares.
    """
    tree = code.parse(test.assertions) or ast.Pass()
    negated = ast.unparse(_Negate().visit(ast.parse(ast.unparse(tree))))
    return "" if negated == ast.unparse(tree) else negated


class _Negate(ast.NodeTransformer):
    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        is_of_type = isinstance(node.ops[0], ast.Is | ast.IsNot) or "type(" in ast.unparse(node)
        return node if is_of_type else _negated(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        compares = COMPARING.search(ast.unparse(node.func))
        return _negated(node) if compares else self.generic_visit(node)


def _negated(node: ast.expr) -> ast.expr:
    return ast.Call(ast.parse("__import__('numpy').logical_not", mode="eval").body, [node], [])


def refusing_a_mark(test: Cell, answers: set[str]) -> str:
    """Return a test's code, made to fail if its last value is a mark, or "" if that may be meant.

    It is not meant if the test has asserts, and shows what they check or one of the `answers`.
    """
    match tree := code.parse(test.assertions):
        case ast.Module([*above, ast.Expr(last)]) if _has_plain_check(tree):
            shown, source = ast.unparse(last), code.root_name(getattr(last, "func", last))
            asserts = (node for node in above if isinstance(node, ast.Assert))
            checked = {ast.unparse(part) for node in asserts for part in ast.walk(node.test)}
            is_tally = f"{shown} += " in ast.unparse(tree) or isinstance(last, ast.Constant)
            is_hidden = test.assertions.rstrip().endswith(";")
            if (shown in checked or source in answers) and not (is_tally or is_hidden):
                kinds = "(__import__('numbers').Real, __import__('numpy').bool_)"
                check = f"assert not isinstance(({shown}), {kinds})"
                return "\n".join([*map(ast.unparse, above), check])
    return ""


def _has_plain_check(node: ast.AST) -> bool:
    """Whether some code asserts or raises where nothing can catch that."""
    if isinstance(node, ast.Assert | ast.Raise):
        return True
    if isinstance(node, ast.Call) and "assert" in ast.unparse(node.func):
        return True
    guarded = node.body if isinstance(node, ast.Try | ast.With) else []
    return any(_has_plain_check(part) for part in ast.iter_child_nodes(node) if part not in guarded)


def has_caught(test: Cell, verdict: Verdict | None) -> bool:
    """Whether a test failed a wrong answer. One that only prints may trip over its type instead."""
    nodes = ast.walk(code.parse(test.assertions) or ast.Pass())
    bare = [ast.unparse(node) for node in nodes if isinstance(node, ast.Expr)]
    only_prints = bare and all(text.startswith("print(") for text in bare)
    if verdict and only_prints and verdict.error in (TypeError.__name__, ValueError.__name__):
        return False
    return not verdict or verdict.share < 1


def ignored_check(source: str) -> Weakness | None:
    """Return a check in a test that would not fail it, whatever the test's other checks do."""
    if PROGRAM.search(source):
        cure = f"Programs are not started in grading. Use assert, as in: {RUNNERS['pytest.main']}"
        return Weakness("a command whose failure is ignored", cure)
    if not (tree := code.parse(source)):
        return None
    for node in ast.walk(tree):
        match node:
            case ast.Expr(ast.Call(function)) if (name := ast.unparse(function)) in RUNNERS:
                is_value = node is tree.body[-1] and not source.rstrip().endswith(";")
                if not (is_value and name == "unittest.main"):  # whose result is then the mark
                    return Weakness(f"{name}, whose result is not checked", f"Use: {RUNNERS[name]}")
            case ast.Assert(ast.Tuple([_, *_])):
                return Weakness("an assert of a tuple, which is always true", "Drop its brackets.")
            case ast.Compare() if ast.unparse(node).count(".sort()") == 2:
                return Weakness("a comparison of .sort(), which gives None", "Use sorted().")
            case ast.Assert(test, said) | ast.Call(ast.Attribute(_, "assertTrue"), [test, said]):
                if _is_expected_value(said, test):
                    return Weakness("a comma, which makes the expected value a message", "Use ==.")
    return None


def _is_expected_value(message: ast.expr | None, test: ast.expr) -> bool:
    """Whether an assert's message is a number that has no other purpose, as in `assert f(2), 4`."""
    match test, message:
        case ast.Call(ast.Name(name)), ast.Constant(int() | float() as number):
            return name not in vars(builtins) and str(number) not in ast.unparse(test)
    return False


def weakness_of_key(key: Key) -> Weakness | None:
    """Return why a table of a declared exercise's examples would pass it, if it would."""
    examples, hidden = key.cases[: key.examples], key.expected[key.examples :]
    if key.is_exhaustive or not any(map(len, examples)):
        return None
    shown = set(map(call_text, examples))
    if all(call_text(case) in shown for case in key.cases[key.examples :]):
        cure = "Give it a draw, or exhaustive=True if the examples are all the cases there are."
        return Weakness(f"a table of the examples, as {key.name} has no other case", cure)
    is_constant = all(agree(result, hidden[0], key.tolerance) for result in hidden)
    if is_constant and not key.driver:  # as a gradient check's True is
        cure = "Vary its draw, add groups, or give it a smaller tolerance."
        return Weakness(f"a constant, as every hidden case of {key.name} has the same result", cure)
    return None
