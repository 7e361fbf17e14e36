"""Notice when an answer calls a protected or forbidden function, at no cost to its other calls.

While an answer is tried, each function of the library has its code swapped for a hook: one line
that looks at the caller, and then runs the real code. An alias or a wrapper holds that same
function, so it meets the same hook. Course packages say which modules are protected, and an
exercise's `forbid` adds functions of any library. A compiled function has no code to swap: PyTorch
reports its own calls, and any other is replaced by a hooked function where it is named.
"""

import contextlib
import functools
import gc
import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from padgrade.authoring import forbidding, packages
from padgrade.authoring.drivers import DRIVER_FILE

ANSWER = "__padgrade_answer__"  # among the globals of a student's module: the name of its file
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
    forbid: Sequence[str] = ()
    staff: str = DRIVER_FILE  # how the path of the author's code starts; it may call anything
    caught: str = ""  # the first such function, even if the answer goes on after the error

    def refuse(self, name: str) -> None:
        """Raise `Forbidden`, unless the function that is being called is called for the author."""
        for frame, _line in traceback.walk_stack(sys._getframe()):
            if is_students(frame.f_globals) or _is_of_their_class(frame):
                break
            if frame.f_code.co_filename.startswith(self.staff):
                return
        self.caught = self.caught or name
        raise Forbidden

    def require_not_forbidden(self, names: dict[str, str]) -> None:
        """Refuse a function, given its full name under each pattern that names it."""
        for pattern in filter(names.__contains__, self.forbid):
            self.refuse(names[pattern])


active_guard: Guard | None = None


def is_students(variables: dict[str, Any]) -> bool:
    """Return whether these are the globals of a student's notebook or module."""
    return ANSWER in variables or variables.get("__name__") == "__main__"


def _is_of_their_class(frame: FrameType) -> bool:
    """Return whether it is a method that a student's class inherits, as from `nn.Conv2d`."""
    if frame.f_code.co_varnames[:1] != ("self",):
        return False
    module = sys.modules.get(type(frame.f_locals.get("self")).__module__)
    return module is not None and is_students(vars(module))


def as_their_own(answer: Any, variables: dict[str, Any]) -> Any:
    """Return an answer so that it is called from the student's code, even if it is a library's."""
    is_borrowed = getattr(answer, "__globals__", None) is not variables and (
        inspect.isroutine(answer) or isinstance(answer, functools.partial)
    )
    if not is_borrowed:
        return answer
    return eval("lambda answer: lambda *a, **k: answer(*a, **k)", variables)(answer)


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
        self.module, self.name = variables.get("__name__", ""), code.co_name
        self.forbidden_as: dict[str, str] = {}  # by each pattern that names it
        self.real = FunctionType(code, variables, None, function.__defaults__, function.__closure__)
        self.real.__kwdefaults__ = function.__kwdefaults__
        self.real.__qualname__ = function.__qualname__  # for the message of a TypeError
        plain = _hook_code(len(code.co_freevars), bool(code.co_flags & inspect.CO_GENERATOR))
        constants = tuple(self if each == "hook" else each for each in plain.co_consts)
        self.code = plain.replace(co_consts=constants)

    def target(self) -> Callable[..., Any]:
        """Return the real function, unless the active guard forbids the call."""
        if not active_guard:
            return self.real
        is_protected = is_off_limits(self.module, self.name, tuple(active_guard.may_call))
        may_refuse = is_protected or self.forbidden_as
        if may_refuse and _caller_of(sys._getframe(1)) not in _hooks.modules:
            if is_protected:
                active_guard.refuse(self.name)
            active_guard.require_not_forbidden(self.forbidden_as)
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
        self.patterns: set[str] = set()  # those of `forbid` whose functions have hooks
        self.in_torch: dict[str, dict[str, str]] = {}  # `forbidden_as`, by the names of operators
        self.replaced: list[tuple[dict[str, Any], str, Any, Any]] = []  # where, real and hooked
        self.last_look: tuple[Sequence[str], int] = ((), 0)  # patterns; modules then loaded

    def forbid(self, patterns: Sequence[str]) -> None:
        """Hook the functions that these name, in the libraries that have been imported so far."""
        if self.last_look == (patterns, len(sys.modules)):
            return
        self.last_look = patterns, len(sys.modules)
        for pattern in (each for each in patterns if each not in self.patterns):
            if (owner := forbidding.loaded_owner(pattern)) is None:
                continue
            self.patterns.add(pattern)
            module = forbidding.split(pattern)[0]
            for name, value in forbidding.functions_in(owner, pattern).items():
                for names in self._hooks_for(value, owner, name):
                    names[pattern] = f"{module}.{name}"
            if self.are_installed:
                self.install()

    def _hooks_for(self, value: Any, owner: Any, name: str) -> Iterator[dict[str, str]]:
        """Hook a function or a class, and yield the `forbidden_as` of each hook that this takes."""
        is_class = isinstance(value, type)
        called = [vars(value).get("__init__")] if is_class else [value, inspect.unwrap(value)]
        functions = [each for each in called if type(each) is FunctionType]
        if not (functions or is_class):
            if owner.__name__.partition(".")[0] in ("torch", "Tensor"):
                yield self.in_torch.setdefault(getattr(value, "__name__", name), {})
            elif isinstance(owner, ModuleType):
                functions = [self._replace(value, vars(owner))]
        for function in functions:
            if function not in self.made:
                self.made[function] = CallHook(function, function.__globals__)
            yield self.made[function].forbidden_as

    def _replace(self, compiled: Any, library: dict[str, Any]) -> Any:
        """Return a function to stand for a compiled one, in its library and in the notebook."""

        def hooked(*arguments: Any, **keywords: Any) -> Any:
            return compiled(*arguments, **keywords)

        for variables in (library, vars(sys.modules["__main__"])):
            names = (name for name, value in variables.items() if value is compiled)
            self.replaced += [(variables, name, compiled, hooked) for name in names]
        return hooked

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
        for variables, name, _real, hooked in self.replaced:
            variables[name] = hooked

    def remove(self) -> None:
        self.are_installed = False
        for function, hook in self.made.items():
            function.__code__ = hook.real.__code__
        for variables, name, real, _hooked in self.replaced:
            variables[name] = real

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


_hooks, _NOTHING = _Hooks(), contextlib.nullcontext()


@functools.cache
def _torch_watcher() -> Any:
    """Return a mode in which PyTorch shows the guard each operator, however it was reached."""

    def on_call(
        _self: Any, function: Any, _types: Any, arguments: Any = (), named: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "").partition(".")[0]  # as in conv2d.default
        if active_guard and name in _hooks.in_torch:
            active_guard.require_not_forbidden(_hooks.in_torch[name])
        return function(*arguments, **named or {})

    mode = sys.modules["torch"].overrides.TorchFunctionMode
    return type("Watcher", (mode,), {"__torch_function__": on_call})


def forbidding_calls(patterns: Sequence[str]) -> contextlib.AbstractContextManager[object]:
    """Return the context for one call of an answer. An earlier one may have imported a library."""
    if not patterns:
        return _NOTHING
    _hooks.forbid(patterns)
    return _torch_watcher()() if _hooks.in_torch else _NOTHING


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
