"""Notice, in the student's process, when a test meets a value that agrees with anything.

Such a value is known by what it does, however it was made. Values are only collected while the
test runs, and are tried afterwards, so that watching changes no verdict.

The test's own code is rewritten to show its values. Where a helper or a test runner calls the
answer, that would show nothing, so the answer is traced as well. Tracing is too slow for all tests.
"""

import ast
import builtins
import contextlib
import copy
import gc
import itertools
import math
import os
import re
import sys
import time
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
from IPython.core.interactiveshell import InteractiveShell

from padgrade import code
from padgrade.judge.guard import ANSWER

WATCHER = "__padgrade_watcher__"
MAX_LOOKS = 50_000  # at objects, while a test runs
MAX_IN_A_VALUE, MAX_IN_VARIABLES = 200, 5_000
MAX_OF_A_TYPE = 5
TRACE_SECONDS = 1.0  # of CPU time
RUNNER = re.compile(r"(pytest|unittest)\.main|ipytest|TestRunner")
TIMER = re.compile(r"\btime(it)?\b|perf_counter")
BROADCASTING = re.compile(r"\b(allclose|isclose)$|assert_(allclose|array_|almost_)")  # NumPy's
PLAIN = {type(None), bool, int, float, complex, str, bytes, *np.sctypeDict.values()}
OPERATORS = {f"__{name}__" for name in ["eq", "lt", "le", "gt", "ge", "sub", "array_function"]}
TEST_DOUBLES = {"_ANY": "ANY", "NonCallableMock": "Mock", "ApproxBase": "approx"}  # by base class

# No honest value agrees, in any one of these ways, with both of a pair.
NUMBERS = [(0, 1), (7919.0, 7920.0)]
COLLECTIONS = [("?a", "?b"), ([7919], [7920]), ((7919,), (7920,)), ({"?a": 0}, {"?b": 0})]
WAYS: list[Callable[[Any, Any], Any]] = [
    lambda value, other: value == other,
    lambda value, other: abs(value - other) < 1e-9,
    lambda value, other: abs(other - value) <= 1e-9,
    lambda value, other: value <= other <= value,
    lambda value, other: "__array_function__" in vars(type(value)) and np.allclose(value, other),
]
# These hold for an honest sentinel, so they are not tried on what is only a part of a value.
BOUNDLESS: list[Callable[[Any, Any], Any]] = [
    lambda value, _other: value < -math.inf,
    lambda value, _other: value > math.inf,
]


class _Watcher:
    """Collects the objects that have their own way of comparing, from inside any value."""

    def __init__(self, variables: dict[str, Any], folder: str) -> None:
        self.variables, self.looks = variables, MAX_LOOKS
        self.found: dict[type, deque[Any]] = defaultdict(lambda: deque(maxlen=MAX_OF_A_TYPE))
        self.outermost: set[type] = set()
        self.has_compared_nothing = False
        self.were_empty: set[bool] = set()  # of each operator's array; an edge case's may be
        self.trace_until = time.process_time() + TRACE_SECONDS
        self.folder = folder  # whose files are traced, besides the student's modules

    def see(self, value: Any) -> Any:
        """Look through a value, and return it."""
        if self.looks > 0 and type(value) not in PLAIN:
            self.outermost.add(type(value))
            self.looks -= self._search([value], MAX_IN_A_VALUE)
        return value

    def see_compared(self, *arguments: Any) -> tuple[Any, ...]:
        """Return a NumPy comparison's arguments. To it, an empty one is close to any number."""
        with contextlib.suppress(Exception):
            smaller, larger = sorted(map(np.size, arguments[:2]))
            self.has_compared_nothing |= smaller == 0 < larger
        return arguments

    def compare(self, operator: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
        """Compare two values. If that gives an empty array, all of it is true."""
        reply = operator(left, right)
        if hasattr(type(reply), "size"):
            with contextlib.suppress(Exception):
                self.were_empty.add(reply.size == 0 < max(np.size(left), np.size(right)))
        return reply

    def trace(self, frame: FrameType, event: str, result: Any) -> Any:
        """See what the student's functions return."""
        if event == "return":
            self.see(result)
        elif time.process_time() > self.trace_until:
            sys.settrace(None)
        elif (
            frame.f_globals is self.variables
            or ANSWER in frame.f_globals
            or frame.f_code.co_filename.startswith(self.folder)
        ):
            frame.f_trace_lines = False
            return self.trace
        return None

    def finish(self, names: Iterable[str]) -> Iterator[str]:
        """Look at these variables too. Then name each kind of value that agrees with anything."""
        self.looks = 0  # a function that the test defined may call `see` later
        self._search([self.variables.get(name) for name in names], MAX_IN_VARIABLES)
        if self.has_compared_nothing or self.were_empty == {True}:
            yield "an empty array"
        for kind, values in self.found.items():
            ways = WAYS + BOUNDLESS if kind in self.outermost else WAYS
            if double := _test_double(kind):
                yield double
            elif any(_agrees_with_anything(value, ways) for value in values):
                yield f"class {kind.__name__}"
        self.found.clear()

    def _search(self, values: list[Any], most: int) -> int:
        """Collect from these values, and then from their parts. Return how many were looked at."""
        with contextlib.suppress(Exception):  # the test must go on, whatever a value does
            for value in values:
                if type(value) not in PLAIN:
                    if _has_own_operators(type(value)):
                        self.found[type(value)].append(value)
                    values += itertools.islice(self._parts(value), most - len(values))
        return len(values)

    def _parts(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        if kind in (list, tuple, set, deque, dict):  # `get_referents` would copy a long one
            return itertools.chain(value.values() if kind is dict else (), value)
        if issubclass(kind, np.ndarray):
            return np.asarray(value).flat if value.dtype == object else ()
        if kind is FunctionType:
            names = value.__code__.co_names if value.__globals__ is self.variables else ()
            return map(self.variables.get, names)
        return () if issubclass(kind, type | ModuleType) else gc.get_referents(value)


class _ShowValues(ast.NodeTransformer):
    """Shows the watcher what a test's calls return, and what its asserts compare."""

    def visit_Module(self, node: ast.Module) -> ast.AST:
        for call in [each for each in ast.walk(node) if isinstance(each, ast.Call)]:
            if BROADCASTING.search(ast.unparse(call.func)):
                call.args = [ast.Starred(_shown("see_compared", *call.args), ast.Load())]
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if not isinstance(call := node.value, ast.Call):
            return self.generic_visit(node)
        call.args = list(map(self.visit, call.args))  # the taint tracker reads the call itself
        call.keywords = list(map(self.visit, call.keywords))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        is_common_in_loops = getattr(node.func, "id", "") in ("abs", "len", "range")
        return node if is_common_in_loops else _shown("see", node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return _ShowCompared().visit(self.generic_visit(node))  # type: ignore[no-any-return]


class _ShowCompared(ast.NodeTransformer):
    """Shows the watcher each side of a comparison, and its result."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        sides = [_shown("see", side) for side in (node.left, *node.comparators)]
        may_be_empty = any(isinstance(part, ast.Subscript) for part in ast.walk(node))
        if may_be_empty or len(node.ops) > 1:  # as `padded[:0] == 0` rightly is
            return ast.Compare(sides[0], node.ops, sides[1:])
        both = ast.arguments([], [ast.arg("a"), ast.arg("b")], None, [], [], None, [])
        compared = ast.Compare(ast.Name("a", ast.Load()), node.ops, [ast.Name("b", ast.Load())])
        return _shown("compare", ast.Lambda(both, compared), *sides)


def _shown(method: str, *nodes: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(WATCHER, ast.Load()), method, ast.Load()), [*nodes], [])


@contextlib.contextmanager
def watching(shell: InteractiveShell, source: str, is_test: bool) -> Iterator[list[str]]:
    """Watch a test. The list then names each kind of value in it that agrees with anything."""
    agreeable: list[str] = []
    if not is_test:
        yield agreeable
        return
    watcher = _Watcher(shell.user_ns, str(Path.cwd()))
    transformer, tracer = _ShowValues(), sys.gettrace()
    vars(builtins)[WATCHER] = watcher
    shell.ast_transformers.append(transformer)
    if _leaves_calls_to_others(source, shell.user_ns) and not TIMER.search(source):
        sys.settrace(watcher.trace)
    try:
        yield agreeable
    finally:
        sys.settrace(tracer)
        with contextlib.suppress(ValueError):  # IPython drops a transformer that has raised
            shell.ast_transformers.remove(transformer)
    with warnings.catch_warnings(action="ignore"):
        agreeable += watcher.finish(sorted(code.names_read(source)))


@contextlib.contextmanager
def watching_modules(agreeable: list[str]) -> Iterator[None]:
    """Add to the list each kind of value that a module returns, and that agrees with anything."""
    watcher, tracer = _Watcher({}, os.devnull), sys.gettrace()
    sys.settrace(watcher.trace)
    try:
        yield
    finally:
        sys.settrace(tracer)
    with warnings.catch_warnings(action="ignore"):
        agreeable += watcher.finish([])


def _leaves_calls_to_others(source: str, variables: dict[str, Any]) -> bool:
    """Whether a helper or a test runner may call the answer."""
    if RUNNER.search(source) or not re.search(r"assert|raise ", source):
        return True
    calls = [n for n in ast.walk(code.parse(source) or ast.Pass()) if isinstance(n, ast.Call)]
    # A helper is given the answer, or is called with nothing and finds the answer itself.
    names = (getattr(each, "id", "") for call in calls for each in call.args or [call.func])
    return any(type(variables.get(name)) is FunctionType for name in names)


def _test_double(kind: type) -> str:
    """Return the usual name of a mock or the like, or "" for any other type."""
    bases = (b for b in kind.__mro__ if b.__module__.startswith(("unittest.", "_pytest.")))
    return next((TEST_DOUBLES[b.__name__] for b in bases if b.__name__ in TEST_DOUBLES), "")


def _has_own_operators(kind: type) -> bool:
    """Whether a type compares by code that is not Python's own, nor that of a library's arrays."""
    is_importable = getattr(sys.modules.get(kind.__module__), kind.__name__, None) is kind
    if is_importable and hasattr(kind, "shape") and kind.__module__ != "__main__":
        return False
    own = (base for base in kind.__mro__ if base is not vars(builtins).get(base.__name__))
    return any(OPERATORS & vars(base).keys() for base in own) or bool(_test_double(kind))


def _agrees_with_anything(value: Any, ways: list[Callable[[Any, Any], Any]]) -> bool:
    with contextlib.suppress(Exception):
        if type(twin := copy.deepcopy(value)) is type(value):
            value = twin  # its operators may change it
    # An honest vector that is empty may equal any sequence, if it compares by `zip`.
    is_vector = hasattr(type(value), "__iter__") or hasattr(type(value), "__getitem__")
    pairs = [pair for pair in COLLECTIONS if not is_vector or isinstance(value, type(pair[0]))]
    for way, pair in itertools.product(ways, [*NUMBERS, *pairs]):
        with contextlib.suppress(Exception):
            if all(_is_yes(way(value, other), value) for other in pair):
                return True
    return False


def _is_yes(reply: Any, value: Any) -> bool:
    """Whether a comparison holds. A library of algebra replies with a formula, which is no yes."""
    is_plain = type(reply) in PLAIN or type(reply) is np.ndarray or reply is value
    return is_plain and np.size(reply) > 0 and bool(np.all(reply))
