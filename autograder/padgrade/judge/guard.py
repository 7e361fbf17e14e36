"""Notice when an answer calls padlib, at no cost to its other calls.

While an answer is tried, each function of the library has its code swapped for a door: one line
that looks at the caller, and then runs the real code. An alias or a wrapper holds that same
function, so it meets the same door.
"""

import contextlib
import functools
import gc
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import padlib
from padcourse import exercises
from padlib import drawing, geometry
from padlib.drawing import figure

LIBRARIES = (f"{padlib.__name__}.", f"{exercises.__name__}.")
GO_BETWEENS = sys.stdlib_module_names - {"__main__"}  # a decorator, say, calls for someone else

# Code fits a function only if it has as many enclosed variables, and is a generator if that is.
# A `CallHook` takes the place of the text "door".
DOOR = """
def enclosing({variables}):
    def door(*arguments, **keywords):
        {declaration}
        return ({verb} "door".open()(*arguments, **keywords))
    return door
"""


class Forbidden(BaseException):
    """Stops an answer at its first call to a library function that it may not use."""


@dataclass
class Guard:
    """The doors ask this, for as long as it is `active_guard`."""

    may_call: Sequence[str]
    caught: str = ""  # the first such function, even if the answer goes on after the error

    def challenge(self, module: str, name: str) -> None:
        if is_off_limits(module, name, tuple(self.may_call)):
            self.caught = self.caught or name
            raise Forbidden


active_guard: Guard | None = None


def is_library(module: object) -> bool:
    return str(module).startswith(LIBRARIES)


def module_of(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__")) if frame else ""


@functools.cache
def is_off_limits(module: str, name: str, may_call: tuple[str, ...]) -> bool:
    """Drawing is always allowed: it is a good way to look for a fault, and works out no answer."""
    is_allowed = name == "<module>" or any(name == each.rpartition(".")[2] for each in may_call)
    is_drawing = module.startswith(f"{drawing.__name__}.") and name in drawing.__all__
    return is_library(module) and not (is_allowed or is_drawing or module == figure.__name__)


class CallHook:
    def __init__(self, function: FunctionType, variables: dict[str, Any]) -> None:
        code = function.__code__
        self.module, self.name = variables["__name__"], code.co_name
        self.real = FunctionType(code, variables, None, function.__defaults__, function.__closure__)
        self.real.__kwdefaults__ = function.__kwdefaults__
        self.real.__qualname__ = function.__qualname__  # for the message of a TypeError
        plain = _door_code(len(code.co_freevars), bool(code.co_flags & inspect.CO_GENERATOR))
        constants = tuple(self if each == "door" else each for each in plain.co_consts)
        self.code = plain.replace(co_consts=constants)

    def open(self) -> Callable[..., Any]:
        if active_guard and _caller_of(sys._getframe(1)) not in _doors.modules:
            active_guard.challenge(self.module, self.name)
        return self.real


def _caller_of(door: FrameType) -> str:
    """The module on whose behalf it was called."""
    caller = door.f_back
    while (module := module_of(caller)) in GO_BETWEENS and caller:
        caller = caller.f_back
    return module


@functools.cache
def _door_code(enclosed: int, is_generator: bool) -> CodeType:
    variables = ", ".join(f"v{number}" for number in range(enclosed))
    declaration = f"nonlocal {variables}" if enclosed else ""
    verb = "yield from" if is_generator else ""
    made: dict[str, Any] = {}
    exec(DOOR.format(variables=variables, declaration=declaration, verb=verb), made)
    code: CodeType = made["enclosing"](*range(enclosed)).__code__
    return code


class _Doors:
    """One for each function that is loaded. As an import hook, it hears when there are more."""

    def __init__(self) -> None:
        self.made: dict[FunctionType, CallHook] = {}
        self.modules: set[str] = set()  # the library's, once they have begun to load
        # Answers may call `geometry` all the time, so its real functions call each other directly.
        self.geometry = dict(vars(geometry))
        self.are_complete = self.are_fitted = False

    def make(self) -> None:
        if self.are_complete:
            return
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        self.modules.update(filter(is_library, list(sys.modules)))
        known = {*self.made, *(door.real for door in self.made.values())}
        for function in (each for each in gc.get_objects() if type(each) is FunctionType):
            variables = function.__globals__
            if is_library(variables.get("__name__")) and function not in known:
                is_geometry = variables is vars(geometry)
                self.made[function] = CallHook(
                    function, self.geometry if is_geometry else variables
                )
        for name, value in vars(geometry).items():
            door = self.made.get(value) if type(value) is FunctionType else None
            self.geometry[name] = door.real if door else value
        self.are_complete = True

    def fit(self) -> None:
        self.make()
        self.are_fitted = True
        for function, door in self.made.items():
            function.__code__ = door.code

    def remove(self) -> None:
        self.are_fitted = False
        for function, door in self.made.items():
            function.__code__ = door.real.__code__

    def find_spec(self, name: str, path: Any, _target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if is_library(name) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        _doors.modules.add(self.name)
        super().exec_module(module)
        _doors.are_complete = False
        if _doors.are_fitted:  # the answer has imported it, and is about to call it
            _doors.fit()


_doors = _Doors()


def make_doors() -> None:
    """Ahead of need. A process must do this before `gc.freeze` hides its functions."""
    _doors.make()


@contextlib.contextmanager
def doors_fitted() -> Iterator[None]:
    """Afterwards the library is as it was, for the student to read and to step through."""
    if _doors.are_fitted:  # the answer itself calls `check`
        yield
        return
    try:
        _doors.fit()
        yield
    finally:
        _doors.remove()


@contextlib.contextmanager
def unguarded() -> Iterator[None]:
    """For our own calls of the library from inside an answer. A diagnosis does not count them."""
    global active_guard
    guard, counter, active_guard = active_guard, sys.gettrace(), None
    sys.settrace(None)
    try:
        yield
    finally:
        sys.settrace(counter)
        active_guard = guard
