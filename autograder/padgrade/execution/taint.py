"""Track which variables an environment failure has tainted, inside the student's process.

A failed import costs nothing if nothing uses it. So each statement is recorded as it runs, and a
failed test is blamed on the environment only if the taint reaches it.
"""

import ast
import errno
import socket
import sys
import traceback
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from padgrade.code import names_bound, names_read, root_name
from padgrade.execution.protocol import EnvironmentFailure
from padgrade.formats.notes import Code

ANY_NAME = "*"  # stands for what `import *` or a magic such as %run would have defined
PROCESS = EnvironmentFailure(Code.SANDBOX_REFUSED, "starting another process")
NETWORK = EnvironmentFailure(Code.SANDBOX_REFUSED, "using the network")
SHELL = EnvironmentFailure(Code.SANDBOX_REFUSED, "a shell command")
THREAD = EnvironmentFailure(Code.SANDBOX_REFUSED, "starting a thread")
BY_LIBRARY = {
    "multiprocessing": PROCESS,
    "subprocess": PROCESS,
    "socket": NETWORK,
    "threading": THREAD,
}


def _failure_in(error: BaseException | None) -> EnvironmentFailure | None:
    """Find an environment failure in an error, or in the errors that a library wrapped in it."""
    seen = set()
    while error is not None and id(error) not in seen:
        if found := _missing_package(error) or _refusal(error):
            return found
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None


def _missing_package(error: BaseException) -> EnvironmentFailure | None:
    if not (isinstance(error, ModuleNotFoundError) and isinstance(error.name, str)):
        return None
    parent = sys.modules.get(error.name.rpartition(".")[0])
    is_misspelt = getattr(parent, "__file__", None)  # as in `import numpy.randm`
    return None if is_misspelt else EnvironmentFailure(Code.PACKAGE_MISSING, error.name)


def _refusal(error: BaseException) -> EnvironmentFailure | None:
    if isinstance(error, socket.gaierror):
        return NETWORK
    if not (isinstance(error, OSError) and error.errno in (errno.EPERM, errno.EACCES)):
        return None
    for frame, _line in traceback.walk_tb(error.__traceback__):
        if found := BY_LIBRARY.get(str(frame.f_globals.get("__name__")).partition(".")[0]):
            return found
    what = f"using {error.filename}" if error.filename else "a system call"
    return EnvironmentFailure(Code.SANDBOX_REFUSED, what)


def _failed_import(statement: ast.Try) -> EnvironmentFailure | None:
    """Return the first package that a `try` block failed to import."""
    for node in statement.body:
        match node:
            case ast.Import([ast.alias(module), *_]) | ast.ImportFrom(str(module), level=0):
                if (package := module.partition(".")[0]) not in sys.modules:
                    return EnvironmentFailure(Code.PACKAGE_MISSING, package)
    return None


class TaintTracker:
    """Knows which variables are missing or wrong because of an environment failure."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables = variables
        self.tainted: dict[str, EnvironmentFailure] = {}
        self.definitions: dict[str, ast.stmt] = {}  # of functions and classes
        self.missing_files: EnvironmentFailure | None = None  # why a file may not be there

    def cause_of(self, error: BaseException | None) -> EnvironmentFailure | None:
        """Return the environment failure that caused this error, directly or not."""
        if direct := _failure_in(error):
            return direct
        if isinstance(error, NameError):
            return self.taint_of(str(error.name))
        return self.missing_files if isinstance(error, FileNotFoundError) else None

    def taint_of(self, name: str) -> EnvironmentFailure | None:
        """Return the environment failure that has tainted this variable, if any."""
        unknown = None if name in self.variables else self.tainted.get(ANY_NAME)
        return self._taint_in({name}) or unknown

    def _taint_in(self, used: set[str]) -> EnvironmentFailure | None:
        """Return the first taint in these variables, or in those that their functions use."""
        waiting = sorted(used) if self.tainted else []
        for name in waiting:
            if name in self.tainted:
                return self.tainted[name]
            if name in self.definitions:
                waiting += sorted(names_read(ast.unparse(self.definitions[name])) - set(waiting))
        return None

    def record(
        self, statement: ast.stmt, failure: EnvironmentFailure | None
    ) -> EnvironmentFailure | None:
        """Record a statement that ran, or that `failure` stopped, and return its taint."""
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            self.definitions[statement.name] = statement
        if not failure and isinstance(statement, ast.Try) and (absent := _failed_import(statement)):
            for name in names_bound(ast.unparse(statement)):  # the error was caught, and no more
                if self.variables.get(name) is None:
                    self.tainted[name] = absent
            return None
        if not (failure or self.tainted):
            return None
        source = ast.unparse(statement)
        if not (failure := failure or self._taint_in(names_read(source))):
            for name in names_bound(source):
                self.tainted.pop(name, None)
            return None
        self.tainted |= dict.fromkeys([*names_bound(source), *self._mutated(statement)], failure)
        is_magic = source.startswith("get_ipython().run_") and failure is not SHELL
        if is_magic or source.endswith(" import *"):
            self.tainted[ANY_NAME] = failure
        if any(isinstance(node, ast.Call) for node in ast.walk(statement)):
            self.missing_files = failure
        return failure

    def _mutated(self, statement: ast.stmt) -> Iterator[str]:
        """Yield the variables that it changes in place: the `x` of `x[0] = 1` or `x.append(1)`."""
        for node in [] if isinstance(statement, ast.FunctionDef) else ast.walk(statement):
            match node:
                case ast.Expr(ast.Call(ast.Attribute(owner, "seed"))):
                    yield root_name(owner)
                case (
                    ast.Expr(ast.Call(ast.Attribute(owner)))
                    | ast.Subscript(owner, ctx=ast.Store())
                    | ast.Attribute(owner, ctx=ast.Store())
                ) if not isinstance(self.variables.get(root_name(owner)), ModuleType):
                    yield root_name(owner)
