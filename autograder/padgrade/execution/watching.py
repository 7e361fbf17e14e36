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
import re
import sys
import time
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
from IPython.core.interactiveshell import InteractiveShell

from padgrade.formats import code

HOOK = "__padgrade_see__"
MAX_LOOKS, MAX_LOOKS_IN_ONE = 50_000, 200  # objects, for a test and for one value as it passes
MAX_OF_A_TYPE = 5
TRACE_SECONDS = 0.5  # of CPU time, since tracing slows a test
CONTAINERS = (list, tuple, set, frozenset, deque)
PLAIN = {type(None), bool, int, float, complex, str, bytes, *np.sctypeDict.values()} - {np.object_}
TEST_DOUBLES = ("unittest.mock", "_pytest.python_api")
OPERATORS = ("__eq__", "__ne__", "__lt__", "__le__", "__sub__", "__rsub__", "__array_function__")

# No honest value agrees, in any one of these ways, with both of a pair.
PAIRS = [(0, 1), (7919.0, 7920.0), ("?a", "?b"), ([7919], [7920]), ((7919,), (7920,))]
WAYS: list[Callable[[Any, Any], Any]] = [
    lambda value, other: value == other,
    lambda value, other: (value != other) is False,
    lambda value, other: abs(value - other) < 1e-9,
    lambda value, other: abs(other - value) <= 1e-9,
    lambda value, other: value <= other <= value,
    lambda value, other: value < other < value,
    lambda value, other: np.size(value) > 0 and np.allclose(value, other),
]


class _Watcher:
    """Collects the objects that have their own way of comparing, from inside any value."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables, self.looks = variables, MAX_LOOKS
        self.found: dict[type, deque[Any]] = defaultdict(lambda: deque(maxlen=MAX_OF_A_TYPE))
        self.trace_until = time.process_time() + TRACE_SECONDS

    def see(self, value: Any, most: int = MAX_LOOKS_IN_ONE) -> Any:
        """Look through a value, and return it."""
        if type(value) not in PLAIN and self.looks > 0:
            waiting = [value]
            for each in waiting:
                if type(each) not in PLAIN:
                    if _has_own_operators(type(each)):
                        self.found[type(each)].append(each)
                    waiting += itertools.islice(self._parts(each), most - len(waiting))
            self.looks -= len(waiting)
        return value

    def _parts(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        if kind in CONTAINERS or kind is dict:
            return itertools.chain(value.values(), value) if kind is dict else value
        if issubclass(kind, np.ndarray):
            return np.asarray(value).flat if value.dtype == object else ()
        if kind is FunctionType:
            names = value.__code__.co_names if value.__globals__ is self.variables else ()
            return map(self.variables.get, names)
        return () if issubclass(kind, type | ModuleType) else gc.get_referents(value)

    def trace(self, frame: FrameType, event: str, result: Any) -> Any:
        """See what the notebook's functions return, where the test has another call them."""
        if event == "return":
            self.see(result)
        elif time.process_time() > self.trace_until:
            sys.settrace(None)
        elif frame.f_globals is self.variables and frame.f_code.co_name != "<module>":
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
        return _seen(node)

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
    if not re.search(r"(?m)^\s*assert .*\w\(|\.assert|assert_|time", source):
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
        for kind, values in list(watcher.found.items()):
            if _is_test_double(kind) or any(map(_agrees_with_anything, values)):
                agreeable.append(kind.__name__)
    watcher.found.clear()


def _is_test_double(kind: type) -> bool:
    names = (base.__name__ for base in kind.__mro__ if base.__module__ in TEST_DOUBLES)
    return not {"_ANY", "NonCallableMock", "ApproxBase"}.isdisjoint(names)


def _has_own_operators(kind: type) -> bool:
    """Whether a type compares by code that is not Python's own, nor that of a library's arrays."""
    if kind.__module__ == "builtins" and not kind.__flags__ & 1 << 9:  # it is not a heap type
        return False
    if kind.__module__ != "__main__" and hasattr(kind, "shape"):
        return False
    own = (vars(base) for base in kind.__mro__[:-1] if base not in (*CONTAINERS, dict))
    return any(name in members for members in own for name in OPERATORS) or _is_test_double(kind)


def _agrees_with_anything(value: Any) -> bool:
    with contextlib.suppress(Exception):
        value = copy.deepcopy(value)  # its operators may change it
    for way, pair in itertools.product(WAYS, PAIRS):
        with contextlib.suppress(Exception):
            if all(_is_yes(way(value, other), value) for other in pair):
                return True
    return False


def _is_yes(reply: Any, value: Any) -> bool:
    """Whether a comparison holds. A library of algebra replies with a formula, which is no yes."""
    is_plain = type(reply) in (*PLAIN, np.ndarray) or reply is value
    return is_plain and np.size(reply) > 0 and bool(np.all(reply))
