"""Notice, in the student's process, when a test meets a value that agrees with anything.

Such a value is known by what it does, however it was made. Values are only collected while the
test runs, and are tried afterwards, so that watching changes no verdict.
"""

import ast
import builtins
import contextlib
import copy
import gc
import itertools
import math
import operator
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

from padgrade.formats import code

HOOK = "__padgrade_see__"
MAX_LOOKS, MAX_LOOKS_IN_ONE = 50_000, 200  # objects, for a test and for one value as it passes
MAX_OF_A_TYPE = 5
TRACE_SECONDS = 1.0  # of CPU time, since tracing slows a test
RUNNER = re.compile(r"(pytest|unittest)\.main|ipytest|TestRunner")
TIMER = re.compile(r"\btime(it)?\b|perf_counter")
CONTAINERS = (list, tuple, set, frozenset, deque, dict)
SCALARS = {type(None), bool, int, float, complex, str, bytes, *np.sctypeDict.values()}
PLAIN = set(map(id, SCALARS))  # by id, since even a class can equal everything
TEST_DOUBLES = ("unittest.mock", "_pytest.python_api")
OPERATORS = {f"__{name}__" for name in ["eq", "ne", "lt", "le", "gt", "ge", "sub", "rsub"]}
OPERATORS.add("__array_function__")

# No honest value agrees, in any one of these ways, with both of a pair.
NUMBERS = [(0, 1), (7919.0, 7920.0)]
COLLECTIONS = [("?a", "?b"), ([7919], [7920]), ((7919,), (7920,)), ({"?a": 0}, {"?b": 0})]
WAYS: list[Callable[[Any, Any], Any]] = [
    lambda value, other: value == other,
    lambda value, other: not (_has_own_equality(value) or operator.ne(value, other)),
    lambda value, other: abs(value - other) < 1e-9,
    lambda value, other: abs(other - value) <= 1e-9,
    lambda value, other: value <= other <= value,
    lambda value, other: value < other < value,
    lambda value, other: "__array_function__" in vars(type(value)) and np.allclose(value, other),
]
# These hold for an honest infinity, so they are tried only on what a test itself handles.
BOUNDLESS: list[Callable[[Any, Any], Any]] = [
    lambda value, _other: value < -math.inf,
    lambda value, _other: value > math.inf,
]


class _Watcher:
    """Collects the objects that have their own way of comparing, from inside any value."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables, self.looks = variables, MAX_LOOKS
        self.found: dict[int, deque[Any]] = defaultdict(lambda: deque(maxlen=MAX_OF_A_TYPE))
        self.handled: set[int] = set()  # these types, like those above, are kept by id
        self.trace_until = time.process_time() + TRACE_SECONDS
        self.folder = str(Path.cwd())

    def see(self, value: Any, most: int = MAX_LOOKS_IN_ONE) -> Any:
        """Look through a value, and return it."""
        if id(type(value)) not in PLAIN and self.looks > 0:
            self.handled.add(id(type(value)))
            waiting = [value]
            with contextlib.suppress(Exception):  # the test must go on, whatever the value does
                for each in (each for each in waiting if id(type(each)) not in PLAIN):
                    if _has_own_operators(type(each)):
                        self.found[id(type(each))].append(each)
                    waiting += itertools.islice(self._parts(each), most - len(waiting))
            self.looks -= len(waiting)
        return value

    def _parts(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        if kind in CONTAINERS:
            return itertools.chain(value.values() if kind is dict else (), value)
        if issubclass(kind, np.ndarray):
            return np.asarray(value).flat if value.dtype == object else ()
        if kind is FunctionType:
            names = value.__code__.co_names if value.__globals__ is self.variables else ()
            return map(self.variables.get, names)
        return () if issubclass(kind, type | ModuleType) else gc.get_referents(value)

    def trace(self, frame: FrameType, event: str, result: Any) -> Any:
        """See what the student's functions return, where the test has another call them."""
        if event == "return":
            self.see(result)
        elif time.process_time() > self.trace_until:
            sys.settrace(None)
        elif frame.f_globals is self.variables or frame.f_code.co_filename.startswith(self.folder):
            frame.f_trace_lines = False
            return self.trace
        return None


class _SeeValues(ast.NodeTransformer):
    """Passes to the hook what a test's calls return, and the parts of objects that it asserts."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        if not isinstance(call := node.value, ast.Call):
            return self.generic_visit(node)
        call.args = list(map(self.visit, call.args))  # the taint tracker reads the call itself
        call.keywords = list(map(self.visit, call.keywords))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        return node if getattr(node.func, "id", "") in ("abs", "len", "range") else _seen(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        self.generic_visit(node)
        for each in [each for each in ast.walk(node) if isinstance(each, ast.Compare)]:
            each.left, *each.comparators = map(_seen, [each.left, *each.comparators])
        return node


def _seen(node: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(HOOK, ast.Load()), [node], []), node)


@contextlib.contextmanager
def watching(shell: InteractiveShell, source: str, is_test: bool) -> Iterator[list[str]]:
    """Watch a test. The list then has the type of each value in it that agrees with anything."""
    agreeable: list[str] = []
    if not is_test:
        yield agreeable
        return
    watcher, transformer, tracer = _Watcher(shell.user_ns), _SeeValues(), sys.gettrace()
    vars(builtins)[HOOK] = watcher.see
    shell.ast_transformers.append(transformer)
    if _leaves_calls_to_others(source, shell.user_ns):
        sys.settrace(watcher.trace)
    try:
        yield agreeable
    finally:
        sys.settrace(tracer)
        shell.ast_transformers = [
            each for each in shell.ast_transformers if each is not transformer
        ]
    watcher.looks = MAX_LOOKS
    watcher.see([*map(shell.user_ns.get, sorted(code.names_read(source)))], MAX_LOOKS // 10)
    watcher.looks = 0  # a function that the test defined still has the hook
    with warnings.catch_warnings(action="ignore"):
        for type_id, values in watcher.found.items():
            kind, ways = type(values[0]), WAYS + BOUNDLESS * (type_id in watcher.handled)
            if _is_test_double(kind) or any(_agrees_with_anything(each, ways) for each in values):
                agreeable.append(kind.__name__)
    watcher.found.clear()


def _leaves_calls_to_others(source: str, variables: dict[str, Any]) -> bool:
    """Whether a helper or a test runner calls the answer. A test that times it is not traced."""
    calls = [n for n in ast.walk(code.parse(source) or ast.Pass()) if isinstance(n, ast.Call)]
    # A helper is given the answer, or is called with nothing and finds the answer itself.
    names = (getattr(each, "id", "") for call in calls for each in call.args or [call.func])
    is_handed_on = any(type(variables.get(name)) is FunctionType for name in names)
    has_own_checks = re.search(r"assert|raise ", source) and not RUNNER.search(source)
    return (is_handed_on or not has_own_checks) and not TIMER.search(source)


def _is_test_double(kind: type) -> bool:
    names = (base.__name__ for base in kind.__mro__ if base.__module__ in TEST_DOUBLES)
    return not {"_ANY", "NonCallableMock", "ApproxBase"}.isdisjoint(names)


def _has_own_operators(kind: type) -> bool:
    """Whether a type compares by code that is not Python's own, nor that of a library's arrays."""
    is_importable = getattr(sys.modules.get(kind.__module__), kind.__name__, None) is kind
    is_array = hasattr(kind, "shape") and kind.__module__ != "__main__"
    if kind is FunctionType or (is_importable and (is_array or kind.__module__ == "builtins")):
        return False
    own = (vars(base) for base in kind.__mro__[:-1] if not any(base is c for c in CONTAINERS))
    return any(OPERATORS & members.keys() for members in own) or _is_test_double(kind)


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


def _has_own_equality(value: Any) -> bool:
    """Whether it defines `==`. Its `!=` may then honestly be False for another type's value."""
    return any("__eq__" in vars(base) for base in type(value).__mro__[:-1])


def _is_yes(reply: Any, value: Any) -> bool:
    """Whether a comparison holds. A library of algebra replies with a formula, which is no yes."""
    is_plain = id(type(reply)) in PLAIN or type(reply) is np.ndarray or reply is value
    return is_plain and np.size(reply) > 0 and bool(np.all(reply))
