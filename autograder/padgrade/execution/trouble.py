"""Errors that are the grader's doing, and what they go on to spoil. This runs beside the student.

A failed import costs nothing if nothing uses it. So each statement is followed as it runs, and a
test is put down to the trouble only if the trouble reaches it.
"""

import ast
import errno
import socket
import sys
import traceback
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from padgrade.execution.protocol import EnvironmentFailure
from padgrade.formats import names
from padgrade.formats.notes import Code

ANY_NAME = "*"  # stands for what `import *` or a magic such as %run would have defined
PROCESS = EnvironmentFailure(Code.SANDBOX_REFUSED, "starting another process")
NETWORK = EnvironmentFailure(Code.SANDBOX_REFUSED, "using the network")
SHELL = EnvironmentFailure(Code.SANDBOX_REFUSED, "a shell command")
BY_LIBRARY = {"multiprocessing": PROCESS, "subprocess": PROCESS, "socket": NETWORK}


def trouble_in(error: BaseException | None) -> EnvironmentFailure | None:
    """A library may have wrapped the first error in one of its own, so the chain is searched."""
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
    return EnvironmentFailure(
        Code.SANDBOX_REFUSED, f"using {error.filename}" if error.filename else "a system call"
    )


def _absent(attempt: ast.Try) -> EnvironmentFailure | None:
    """The first package that it tried to import and did not."""
    for node in attempt.body:
        match node:
            case ast.Import([ast.alias(module), *_]) | ast.ImportFrom(str(module), level=0):
                if (package := module.partition(".")[0]) not in sys.modules:
                    return EnvironmentFailure(Code.PACKAGE_MISSING, package)
    return None


class Fallout:
    """The variables that are missing or wrong because of some trouble."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables = variables
        self.spoilt: dict[str, EnvironmentFailure] = {}
        self.definitions: dict[str, ast.stmt] = {}  # of functions and classes
        self.unwritten: EnvironmentFailure | None = (
            None  # why a file that is looked for may not be there
        )

    def behind(self, error: BaseException | None) -> EnvironmentFailure | None:
        """The trouble that caused this error, at first or at second hand."""
        if direct := trouble_in(error):
            return direct
        if isinstance(error, NameError):
            return self.of_name(str(error.name))
        return self.unwritten if isinstance(error, FileNotFoundError) else None

    def of_name(self, name: str) -> EnvironmentFailure | None:
        unknown = None if name in self.variables else self.spoilt.get(ANY_NAME)
        return self._among({name}) or unknown

    def _among(self, used: set[str]) -> EnvironmentFailure | None:
        """In these variables, or in those that their functions use."""
        waiting = sorted(used) if self.spoilt else []
        for name in waiting:
            if name in self.spoilt:
                return self.spoilt[name]
            if name in self.definitions:
                waiting += sorted(names.read(ast.unparse(self.definitions[name])) - set(waiting))
        return None

    def follow(
        self, statement: ast.stmt, trouble: EnvironmentFailure | None
    ) -> EnvironmentFailure | None:
        """Note a statement that has run, or that `trouble` stopped. Returns what reached it."""
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            self.definitions[statement.name] = statement
        if not trouble and isinstance(statement, ast.Try) and (absent := _absent(statement)):
            for name in names.bound(ast.unparse(statement)):  # the error was caught, and no more
                if self.variables.get(name) is None:
                    self.spoilt[name] = absent
            return None
        if not (trouble or self.spoilt):
            return None
        source = ast.unparse(statement)
        if not (trouble := trouble or self._among(names.read(source))):
            for name in names.bound(source):
                self.spoilt.pop(name, None)
            return None
        self.spoilt |= dict.fromkeys([*names.bound(source), *self._changed(statement)], trouble)
        is_magic = source.startswith("get_ipython().run_") and trouble is not SHELL
        if is_magic or source.endswith(" import *"):
            self.spoilt[ANY_NAME] = trouble
        if any(isinstance(node, ast.Call) for node in ast.walk(statement)):
            self.unwritten = trouble
        return trouble

    def _changed(self, statement: ast.stmt) -> Iterator[str]:
        """What it changes in place: the `x` of `x[0] = 1` or of `x.append(1)`."""
        for node in [] if isinstance(statement, ast.FunctionDef) else ast.walk(statement):
            match node:
                case ast.Expr(ast.Call(ast.Attribute(owner, "seed"))):
                    yield _root(owner)
                case (
                    ast.Expr(ast.Call(ast.Attribute(owner)))
                    | ast.Subscript(owner, ctx=ast.Store())
                    | ast.Attribute(owner, ctx=ast.Store())
                ) if not isinstance(self.variables.get(_root(owner)), ModuleType):
                    yield _root(owner)


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
