"""Notice when an answer calls a protected library, at no cost to its other calls.

While an answer is tried, each function of the library has its code swapped for a hook: one line
that looks at the caller, and then runs the real code. An alias or a wrapper holds that same
function, so it meets the same hook. Course packages say which modules are protected.
"""

import contextlib
import functools
import gc
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from padgrade.authoring import packages

FORWARDERS = sys.stdlib_module_names - {"__main__"}  # a decorator, say, calls for someone else

# Code fits a function only if it has as many enclosed variables, and is a generator if that is.
# A `CallHook` takes the place of the text "hook".
HOOK = """
def enclosing({variables}):
    def hook(*arguments, **keywords):
        {declaration}
        return ({verb} "hook".target()(*arguments, **keywords))
    return hook
"""


class Forbidden(BaseException):
    """Stops an answer at its first call to a library function that it may not use."""


@dataclass
class Guard:
    """What one call of an answer may use. The hooks consult it while it is `active_guard`."""

    may_call: Sequence[str]
    caught: str = ""  # the first such function, even if the answer goes on after the error

    def require_allowed(self, module: str, name: str) -> None:
        """Raise `Forbidden` if the answer may not call this function."""
        if is_off_limits(module, name, tuple(self.may_call)):
            self.caught = self.caught or name
            raise Forbidden


active_guard: Guard | None = None


def is_library(module: object) -> bool:
    """Return whether a module of this name is protected, or is inside one that is."""
    return f"{module}.".startswith(_prefixes())


@functools.cache
def _prefixes() -> tuple[str, ...]:
    return tuple(f"{name}." for name in packages.protected_modules())


def module_of(frame: FrameType | None) -> str:
    """Return the name of the module that a frame's code is in."""
    return str(frame.f_globals.get("__name__")) if frame else ""


@functools.cache
def is_off_limits(module: str, name: str, may_call: tuple[str, ...]) -> bool:
    """Return whether an answer is forbidden to call this function."""
    is_listed = name == "<module>" or any(name == each.rpartition(".")[2] for each in may_call)
    with unguarded():  # the method that we ask may itself be hooked
        is_free = any(p.is_always_allowed(module, name) for p in packages.installed().values())
    return is_library(module) and not (is_listed or is_free)


class CallHook:
    """Stands in front of one function of the library."""

    def __init__(self, function: FunctionType, variables: dict[str, Any]) -> None:
        code = function.__code__
        self.module, self.name = variables["__name__"], code.co_name
        self.real = FunctionType(code, variables, None, function.__defaults__, function.__closure__)
        self.real.__kwdefaults__ = function.__kwdefaults__
        self.real.__qualname__ = function.__qualname__  # for the message of a TypeError
        plain = _hook_code(len(code.co_freevars), bool(code.co_flags & inspect.CO_GENERATOR))
        constants = tuple(self if each == "hook" else each for each in plain.co_consts)
        self.code = plain.replace(co_consts=constants)

    def target(self) -> Callable[..., Any]:
        """Return the real function, unless the active guard forbids the call."""
        if active_guard and _caller_of(sys._getframe(1)) not in _hooks.modules:
            active_guard.require_allowed(self.module, self.name)
        return self.real


def _caller_of(hook: FrameType) -> str:
    """Return the module on whose behalf it was called."""
    caller = hook.f_back
    while (module := module_of(caller)) in FORWARDERS and caller:
        caller = caller.f_back
    return module


@functools.cache
def _hook_code(enclosed: int, is_generator: bool) -> CodeType:
    variables = ", ".join(f"v{number}" for number in range(enclosed))
    declaration = f"nonlocal {variables}" if enclosed else ""
    verb = "yield from" if is_generator else ""
    made: dict[str, Any] = {}
    exec(HOOK.format(variables=variables, declaration=declaration, verb=verb), made)
    code: CodeType = made["enclosing"](*range(enclosed)).__code__
    return code


class _Hooks:
    """The `CallHook` of each loaded function. It is also an import hook, to notice new ones."""

    def __init__(self) -> None:
        self.made: dict[FunctionType, CallHook] = {}
        self.modules: set[str] = set()  # the library's, once they have begun to load
        # For each module that answers call often, globals in which real functions call each other.
        self.direct: dict[str, dict[str, Any]] = {}
        self.are_complete = self.are_installed = False

    def make(self) -> None:
        if self.are_complete:
            return
        for name in (name for each in packages.installed().values() for name in each.called_often):
            self.direct.setdefault(name, dict(vars(importlib.import_module(name))))
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        self.modules.update(filter(is_library, list(sys.modules)))
        known = {*self.made, *(hook.real for hook in self.made.values())}
        for function in (each for each in gc.get_objects() if type(each) is FunctionType):
            variables = function.__globals__
            if is_library(module := variables.get("__name__", "")) and function not in known:
                self.made[function] = CallHook(function, self.direct.get(module, variables))
        for module, variables in self.direct.items():
            for name, value in vars(sys.modules[module]).items():
                hook = self.made.get(value) if type(value) is FunctionType else None
                variables[name] = hook.real if hook else value
        self.are_complete = True

    def install(self) -> None:
        self.make()
        self.are_installed = True
        for function, hook in self.made.items():
            function.__code__ = hook.code

    def remove(self) -> None:
        self.are_installed = False
        for function, hook in self.made.items():
            function.__code__ = hook.real.__code__

    def find_spec(self, name: str, path: Any, _target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if is_library(name) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        _hooks.modules.add(self.name)
        super().exec_module(module)
        _hooks.are_complete = False
        if _hooks.are_installed:  # the answer has imported it, and is about to call it
            _hooks.install()


_hooks = _Hooks()


def prepare_hooks() -> None:
    """Make the hooks now. A process must do this before `gc.freeze` hides its functions."""
    _hooks.make()


@contextlib.contextmanager
def hooks_installed() -> Iterator[None]:
    """Hook the library. Afterwards it is as it was, for the student to read and step through."""
    if _hooks.are_installed:  # the answer itself calls `check`
        yield
        return
    try:
        _hooks.install()
        yield
    finally:
        _hooks.remove()


@contextlib.contextmanager
def unguarded() -> Iterator[None]:
    """Allow our own calls of the library from inside an answer, and do not count their steps."""
    global active_guard
    guard, counter, active_guard = active_guard, sys.gettrace(), None
    sys.settrace(None)
    try:
        yield
    finally:
        sys.settrace(counter)
        active_guard = guard
