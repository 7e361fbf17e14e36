"""Run the files in a course's `exercises/`, and say where one is broken."""

import contextlib
import importlib.util
import inspect
import random
import runpy
import sys
import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from padgrade.authoring.model import Exercise, on_declaring
from padgrade.authoring.timing import time_limit

FORM = "A declaration starts like this: @exercise(examples=[(1, 2), (3, 4)])"


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


class Broken(Exception):
    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(f"{place}: {problem}")


@dataclass
class Declarations:
    folder: Path
    seconds: float  # for each file, and for each of an exercise's functions
    places: dict[Exercise, Place] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def load(self) -> None:
        sys.path.append(str(self.folder))  # so that they can share a helper, but hide no library
        on_declaring.set(self._declare)
        for path in python_files(self.folder):
            earlier = dict(self.places)
            try:
                with self.running(Place(str(path), 1), "it"):
                    _run(path)
            except Broken as broken:
                self.problems.append(str(broken))
                self.places = {  # its exercises may lack their mistakes
                    made: place
                    for made, place in self.places.items()
                    if made in earlier or place.file != str(path)
                }

    def _declare(self, made: Exercise) -> None:
        self.places[made] = self._innermost(traceback.extract_stack()) or Place(str(self.folder), 1)

    def place_of(self, function: Any, otherwise: Place) -> Place:
        code = getattr(inspect.unwrap(function), "__code__", None)
        is_ours = code and Path(code.co_filename).is_relative_to(self.folder)
        return Place(code.co_filename, code.co_firstlineno) if code and is_ours else otherwise

    def _innermost(self, frames: traceback.StackSummary) -> Place | None:
        ours = [frame for frame in frames if Path(frame.filename).is_relative_to(self.folder)]
        return Place(ours[-1].filename, ours[-1].lineno or 1) if ours else None

    @contextlib.contextmanager
    def running(self, place: Place, what: str) -> Iterator[None]:
        """Turn whatever goes wrong in the instructor's code into `Broken`, at their own line."""
        timed_out = threading.Event()
        try:
            with time_limit(self.seconds, timed_out):
                yield
        except Broken:
            raise
        except SyntaxError as error:
            cure = "Save the file as UTF-8." if _is_encoding(error) else "Mend that line."
            place = Place(error.filename or place.file, error.lineno or 1)
            raise Broken(place, f"this is not valid Python: {error.msg}. {cure}") from None
        except BaseException as error:
            place = self._innermost(traceback.extract_tb(error.__traceback__)) or place
            if timed_out.is_set():
                cure = "End its loop, or use smaller cases."
                problem = f"{what} was still running after {self.seconds:g} seconds. {cure}"
            else:
                lines = traceback.format_exception_only(error)  # with any note of ours
                raised = ", ".join(line.strip().rstrip(".") for line in lines)
                problem = f"{what} raised {raised[:500]}. {_cure(error)}"
            raise Broken(place, problem) from None


def python_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*.py") if path.is_file())


def _run(path: Path) -> None:
    """Once only, even if another of the files imports it."""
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
        return "Install that package, or mend the import."
    if isinstance(error, AttributeError) and isinstance(error.obj, random.Random):
        return "draw is given Python's random.Random, not NumPy's: use randint, uniform or sample."
    return FORM if str(error).startswith("exercise() ") else "Mend that line."
