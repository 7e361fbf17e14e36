"""Import a student's modules so that a fault at the top level costs only what depends on it.

Each statement is run by itself, as a notebook's are. A name that one failed to define raises that
error when it is used.
"""

import __future__

import ast
import contextlib
import importlib
import linecache
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from padgrade import code
from padgrade.authoring.drivers import Modules
from padgrade.judge import guard
from padgrade.judge.salvaging import UNLOADED, salvage
from padlib.language import _


class Unloaded:
    """Stands for a name whose definition failed."""

    def __init__(self, error: BaseException) -> None:
        self._error, self._traceback = error, error.__traceback__

    def __call__(self, *_arguments: Any, **_keywords: Any) -> NoReturn:
        raise self._error.with_traceback(self._traceback)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # which Python and pytest ask of any value
            raise AttributeError(name)
        self()

    __getitem__ = __mro_entries__ = __bool__ = __index__ = __float__ = __array__ = __call__
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __call__


class _Loader(SourceFileLoader):
    """Loads one of the student's files, which they know as `file`."""

    def __init__(self, name: str, path: str, file: str, asked: Sequence[str]) -> None:
        super().__init__(name, path)
        self.file, self.asked = file, asked

    @guard.unguarded()  # down the file, they may compare their work with a library's
    def exec_module(self, module: ModuleType) -> None:
        source, errors = salvage(decode_source(self.get_data(self.path)), self.file)
        linecache.cache[self.path] = (0, None, source.splitlines(True), self.path)
        variables = vars(module)
        variables |= {guard.ANSWER: self.file, UNLOADED: lambda index: Unloaded(errors[index])}
        self._run(ast.parse(source).body, variables)
        for name in self.asked:
            words = _("{file} does not define {name}").format(file=self.file, name=name)
            absent = Unloaded(next(iter(errors), NameError(words)))
            variables[name] = guard.as_their_own(variables.get(name, absent), variables)

    def _run(self, statements: list[ast.stmt], variables: dict[str, Any]) -> None:
        flags = 0
        for statement in statements:
            try:
                compiled = compile(ast.Module([statement], []), self.path, "exec", flags, True)
                flags |= compiled.co_flags & __future__.annotations.compiler_flag
                exec(compiled, variables)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                if (text := ast.unparse(statement)).endswith(" import *"):
                    raise  # there is no telling which names it would have given
                for name in code.names_bound(text):
                    variables.setdefault(name, Unloaded(error))


class _Finder:
    """An import hook. The assignment's own modules come before any library of the same name."""

    def __init__(self, folder: Path, modules: Modules) -> None:
        self.folder, self.modules = folder, modules
        self.files = {str(folder / file): file for file in modules}
        self.tops = {file.partition("/")[0].removesuffix(".py") for file in modules}

    def find_spec(self, name: str, path: Any, _target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [str(self.folder)] if name in self.tops else path)
        if spec and spec.origin and (file := self.files.get(spec.origin)):
            spec.loader = _Loader(name, spec.origin, file, self.modules[file])
            return spec
        return spec if name in self.tops else None


def install(folder: Path, modules: Modules) -> None:
    """Make these modules importable: by their paths, and by name alone from beside one another."""
    sys.meta_path.insert(0, _Finder(folder, modules))
    sys.path += dict.fromkeys([str(folder), *(str((folder / file).parent) for file in modules)])
    importlib.invalidate_caches()


def is_in_assignment(file: str) -> bool:
    """Return whether a file is in the folder of the modules that are being checked."""
    folders = (each.folder for each in sys.meta_path if isinstance(each, _Finder))
    return "site-packages" not in file and any(map(Path(file).is_relative_to, folders))


def own_code() -> str:
    """Return the text of the student's modules."""
    paths = (Path(p) for each in sys.meta_path if isinstance(each, _Finder) for p in each.files)
    return "\n".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())


@contextlib.contextmanager
def afresh(folder: Path, modules: Modules) -> Iterator[None]:
    """Import a folder's modules as they are now saved. Afterwards, put back what was imported."""

    def take_out() -> dict[str, ModuleType]:
        inside = [name for name, module in list(sys.modules.items()) if _is_in(folder, module)]
        return {name: sys.modules.pop(name) for name in inside if name != "__main__"}

    earlier, path = take_out(), list(sys.path)
    install(folder, modules)
    finder = sys.meta_path[0]
    try:
        yield
    finally:
        take_out()
        sys.modules.update(earlier)
        sys.meta_path.remove(finder)
        sys.path[:] = path


def _is_in(folder: Path, module: object) -> bool:
    """Return whether a module is one of the folder's, and not of an environment inside it."""
    known = getattr(module, "__dict__", {})
    places = [known.get("__file__"), *getattr(known.get("__path__"), "_path", [])]
    inside = (each for each in places if isinstance(each, str) and each.startswith(str(folder)))
    return any("site-packages" not in each and Path(each).is_relative_to(folder) for each in inside)
