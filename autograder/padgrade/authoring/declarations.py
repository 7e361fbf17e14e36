"""Run the files that declare a course's exercises, and report any fault at its own line."""

import contextlib
import importlib.util
import inspect
import random
import re
import runpy
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from padgrade.authoring.model import Exercise, on_declaring
from padgrade.authoring.timing import time_limit

FORM = "A declaration starts like this: @exercise(examples=[(1, 2), (3, 4)])"
FILE = "exercises.py"  # in an assignment's source


class DeclarationError(Exception):
    """A fault in the instructor's code. The message gives the line, the cause and the cure."""


@dataclass
class Declarations:
    """The exercises that a folder's files declare, and the problems found in those files."""

    folder: Path
    seconds: float  # for each file, and for each of an exercise's functions
    locations: dict[Exercise, str] = field(default_factory=dict)  # as in "a.py, line 3"
    problems: list[str] = field(default_factory=list)
    # If the folder is an assignment's source: its modules, with the names that each asks for.
    modules: Mapping[str, Sequence[str]] | None = None

    def load(self) -> None:
        """Run each file, and record what it declares."""
        if self.modules is None:
            sys.path.append(str(self.folder))  # so they can share a helper, but hide no library
        else:
            sys.path.insert(0, str(self.folder))
            sys.path += [str((self.folder / path).parent) for path in self.modules]
        on_declaring.set(self._declare)
        for path in python_files(self.folder) if self.modules is None else [self.folder / FILE]:
            earlier = set(self.locations)
            try:
                with self.running(f"{path}, line 1", "it"):
                    _run(path)
            except DeclarationError as broken:
                self.problems.append(str(broken))
                for made in self.locations.keys() - earlier:
                    if self.locations[made].startswith(f"{path}, "):
                        del self.locations[made]  # it may lack its mistakes

    def _declare(self, made: Exercise) -> None:
        location = self._innermost(traceback.extract_stack())
        self.locations[made] = location or f"{self.folder}, line 1"

    def location_of(self, function: Any, otherwise: str) -> str:
        """Return where a function is defined, if that is in one of the files."""
        code = getattr(inspect.unwrap(function), "__code__", None)
        is_ours = code and Path(code.co_filename).is_relative_to(self.folder)
        return f"{code.co_filename}, line {code.co_firstlineno}" if code and is_ours else otherwise

    def _innermost(self, frames: traceback.StackSummary) -> str:
        ours = [frame for frame in frames if Path(frame.filename).is_relative_to(self.folder)]
        drivers = [frame for frame in ours[:-1] if frame.filename == str(self.folder / FILE)]
        is_in_solution = drivers and ours[-1].filename != drivers[-1].filename
        shown = [drivers[-1], ours[-1]] if is_in_solution else ours[-1:]
        return ", and then ".join(f"{each.filename}, line {each.lineno or 1}" for each in shown)

    @contextlib.contextmanager
    def running(self, location: str, what: str) -> Iterator[None]:
        """Turn whatever goes wrong in the instructor's code into an error at their own line."""
        timed_out = threading.Event()
        try:
            with time_limit(self.seconds, timed_out):
                yield
        except DeclarationError:
            raise
        except SyntaxError as error:
            cure = "Save the file as UTF-8." if _is_encoding(error) else "Fix that line."
            location = f"{error.filename}, line {error.lineno or 1}" if error.filename else location
            problem = f"this is not valid Python: {error.msg}. {cure}"
        except BaseException as error:
            location = self._innermost(traceback.extract_tb(error.__traceback__)) or location
            if timed_out.is_set():
                cure = "End its loop, or use smaller cases."
                problem = f"{what} was still running after {self.seconds:g} seconds. {cure}"
            else:
                lines = traceback.format_exception_only(error)  # with any note of ours
                raised = ", ".join(line.strip().rstrip(".") for line in lines)
                problem = f"{what} raised {raised[:500]}. {_cure(error)}"
        else:
            return
        raise DeclarationError(f"{location}: {problem}")


def are_in(source: Path) -> bool:
    """Return whether an assignment's exercises.py has declarations, and is not for students."""
    path = source / FILE
    return path.is_file() and bool(
        re.search(rb"padgrade\.authoring|@exercise\b", path.read_bytes())
    )


def python_files(folder: Path) -> list[Path]:
    """Return the folder's Python files, in order."""
    return sorted(path for path in folder.glob("[!.]*.py") if path.is_file())


def _run(path: Path) -> None:
    """Run a file once only, even if another of the files imports it."""
    spec = importlib.util.find_spec(path.stem) if path.stem.isidentifier() else None
    if spec and spec.origin == str(path):
        importlib.import_module(path.stem)
    else:
        runpy.run_path(str(path))


def _is_encoding(error: SyntaxError) -> bool:
    return any(sign in error.msg for sign in ("unicode error", "null bytes", "encoding", "UTF-8"))


def _cure(error: BaseException) -> str:
    if isinstance(error, NameError) and error.name in ("exercise", "Group", "Tolerance"):
        return f"Start the file with: from padgrade.authoring import {error.name}"
    if isinstance(error, ModuleNotFoundError):
        return "Install that package, or fix the import."
    if isinstance(error, AttributeError) and isinstance(error.obj, random.Random):
        return "draw is given Python's random.Random, not NumPy's: use randint, uniform or sample."
    return FORM if str(error).startswith("exercise() ") else "Fix that line."
