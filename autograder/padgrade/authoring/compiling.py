"""Run the files in a course's `exercises/`, and compile each exercise into its key.

An exercise that could give a wrong mark is refused, at the instructor's own line.
"""

import contextlib
import contextvars
import copy
import importlib.util
import inspect
import json
import math
import numbers
import random
import reprlib
import runpy
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from padgrade.authoring import keys, packages
from padgrade.authoring.model import Case, Exercise, Group, Mistake, on_call, on_declaring
from padgrade.authoring.timing import time_limit
from padgrade.authoring.values import NotPlain, Packed, agree, pack, shape_of, unpack

FORM = "A declaration starts like this: @exercise(examples=[(1, 2), (3, 4)])"
MAX_IN_A_CASE = 200_000  # values
MAX_SHOWN = 300_000  # characters of examples that go into a notebook
MAX_HELPER_CALLS = 5_000
PLAIN = "numbers, booleans, text, None, arrays, and lists, tuples, sets and dicts of them"
HOOKS = ("judge", "diagnosers", "order", "small_cases")


class DeclarationError(Exception):
    """A fault in the instructor's code. The message gives the line, the cause and the cure."""


@dataclass
class Declarations:
    """The exercises that a folder's files declare, and the problems found in those files."""

    folder: Path
    seconds: float  # for each file, and for each of an exercise's functions
    locations: dict[Exercise, str] = field(default_factory=dict)  # as in "a.py, line 3"
    problems: list[str] = field(default_factory=list)

    def load(self) -> None:
        """Run each file, and record what it declares."""
        sys.path.append(str(self.folder))  # so that they can share a helper, but hide no library
        on_declaring.set(self._declare)
        for path in python_files(self.folder):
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
        return f"{ours[-1].filename}, line {ours[-1].lineno or 1}" if ours else ""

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


class KeyCompiler:
    """Compiles one exercise. Every function is given its own copy of a case."""

    def __init__(self, exercise: Exercise, files: Declarations) -> None:
        self.exercise, self.files, self.location = exercise, files, files.locations[exercise]
        self.name = exercise.name
        self.cases: list[Case] = []
        self.expected: list[Packed] = []
        self.results: list[Any] = []  # the same, before they were packed
        self.calls: list[tuple[Exercise, Case]] = []  # of other exercises, by the reference

    def refuse(self, problem: str, function: Any = None) -> NoReturn:
        """Raise a `DeclarationError`, at `function` if it is given."""
        raise DeclarationError(f"{self.files.location_of(function, self.location)}: {problem}")

    def key(self, seed: str) -> str:
        """Return the key as JSON."""
        exercise = self.exercise
        self._check_options()
        with self.files.running(self.location, f"listing the examples of {self.name}"):
            examples = exercise.listed_examples()
        if not examples:
            self.refuse(f"{self.name} has no examples. Give at least one tuple of arguments.")
        self.cases = [self._case(case, f"example {n}") for n, case in enumerate(examples, start=1)]
        self.cases += self._hidden_cases(seed)
        self.expected = contextvars.copy_context().run(self._expected)
        with self.files.running(self.location, self.name):
            expected = list(map(unpack, self.expected))
            tolerances = keys.case_tolerances(exercise, self.cases, self.results, expected)
        data = {
            "format": keys.FORMAT,
            "name": self.name,
            "parameters": exercise.parameters,
            "cases": [pack(list(case), True, MAX_IN_A_CASE) for case in self.cases],
            "examples": len(examples),
            "expected": self.expected,
            "parts": self._parts(),
            "mistakes": [self._mistake(mistake) for mistake in exercise.mistakes],
            "tolerance": list(map(float, exercise.tolerance[:2])),
            "may_call": sorted(exercise.may_call),
            "points": float(exercise.points),
            "has_picture": exercise.picture is not None,
            "hides_cases": False,
            "helpers": self._helpers(),
        }
        # These are left out where they change nothing, so that a stored result stays current.
        optional = {"exhaustive": bool(exercise.exhaustive), "tolerances": tolerances}
        data |= {name: value for name, value in optional.items() if value}
        self.picture(self.cases[0], expected[0], expected[0])  # to see that it can be drawn
        text = json.dumps(data)
        if len(keys.for_students(text)) > MAX_SHOWN:
            self.refuse(
                f"the examples of {self.name} would add over {MAX_SHOWN // 1000} kB to a "
                "notebook. Keep a few small ones, and make the large cases with draw."
            )
        return text

    def _check_options(self) -> None:
        exercise = self.exercise
        if not self.name.isidentifier():
            self.refuse("an exercise is named after its function. Write it with def.")
        if not all(_is_amount(amount) for amount in exercise.tolerance):
            self.refuse("tolerance must be a number, 0 or more, or a Tolerance of two such.")
        for option in ("draw", "picture"):
            if not (getattr(exercise, option) is None or callable(getattr(exercise, option))):
                self.refuse(f"{option} must be a function. Give it without calling it.")
        groups = exercise.groups
        if not (isinstance(groups, list | tuple) and groups and all(map(_is_group, groups))):
            self.refuse('groups must be a list such as [Group("odd", 2, lambda n: n % 2 == 1)].')
        for name, count in Counter(group.name for group in groups).items():
            if count > 1:
                self.refuse(f"{self.name} has {count} groups called {name!r}. Rename one.")
        allowed = exercise.may_call
        if not (isinstance(allowed, list | tuple | set) and all(map(packages.library_of, allowed))):
            library = next(iter(packages.protected_modules()), "a protected library")
            self.refuse(f"may_call must list functions of {library} by name, each in quotes.")
        for hook in (hook for hook in HOOKS if getattr(exercise, hook)):
            self.refuse(
                f"{self.name} has {hook}=, but the code in exercises/ is not sent to where answers "
                f"are judged. Remove {hook}=, or move the exercise to a course package: see "
                '"Course packages" in docs/exercises.md.'
            )

    def _case(self, case: Any, which: str) -> Case:
        """Return a case as JSON will give it back, so the reference sees what the answer will."""
        if not isinstance(case, tuple):
            self.refuse(
                f"{which} of {self.name} is {reprlib.repr(case)}, and not a tuple of arguments. "
                "Give them in order. A single argument needs a comma after it, as in ([1, 2],)."
            )
        try:
            inspect.signature(self.exercise.reference).bind(*case)
            return tuple(unpack(pack(list(case), True, MAX_IN_A_CASE)))
        except NotPlain as found:
            self.refuse(f"{which} of {self.name} holds {found}. Use a few {PLAIN}.")
        except (TypeError, ValueError) as error:
            cure = "Give a tuple with one value for each parameter, and have none after a *."
            self.refuse(f"{which} does not fit {self.name}: {error}. {cure}")

    def _hidden_cases(self, seed: str) -> list[Case]:
        if (draw := self.exercise.draw) is None:
            return []
        groups = [group._replace(where=_on_a_copy(group.where)) for group in self.exercise.groups]
        with self.files.running(self.location, f"drawing the hidden cases of {self.name}"):
            return keys.hidden_cases(
                self.name, lambda rng: self._case(draw(rng), "a drawn case"), groups, seed
            )

    def _expected(self) -> list[Packed]:
        on_call.set(self._note_call)
        expected, reference = [], self.exercise.reference
        with self.files.running(self.location, self.name):
            for case in self.cases:
                try:
                    self.results.append(_on_a_copy(reference)(*case))
                    expected.append(pack(self.results[-1]))
                except NotPlain as found:
                    cure = f"Return plain data, and not too much: {PLAIN}."
                    self.refuse(f"{self._call(case)} returned {found}. {cure}")
                except Exception as error:
                    error.add_note(f"in {self._call(case)}")
                    raise
        if all(result is None for result in expected):
            self.refuse(f"{self.name} returns None on every case. Make it return its result.")
        return expected

    def _call(self, case: Case) -> str:
        return f"{self.name}({', '.join(map(reprlib.repr, case))})"

    def _note_call(self, other: Exercise, case: Case) -> None:
        if other is not self.exercise and len(self.calls) < MAX_HELPER_CALLS:
            self.calls.append((other, copy.deepcopy(case)))

    def _helpers(self) -> dict[str, dict[str, Packed]]:
        """Return what the other exercises that the reference calls gave it."""
        found: dict[str, dict[str, Packed]] = {}
        with self.files.running(self.location, self.name):
            for other, case in self.calls:
                with contextlib.suppress(Exception):  # not plain data, or the reference catches it
                    call = keys.call_text(case)
                    found.setdefault(other.name, {})[call] = pack(other(*case), keep_arrays=True)
        return found

    def _parts(self) -> list[keys.Part]:
        with self.files.running(self.location, f"a group of {self.name}"):
            parts = [
                keys.Part(name, float(points), keys.indices(self.cases, _on_a_copy(where)))
                for name, points, where in self.exercise.groups
            ]
        for part, group in zip(parts, self.exercise.groups, strict=True):
            if not part.cases:
                cure = "Add an example that fits it, or fix its condition."
                self.refuse(f"the group {part.name!r} has no case. {cure}", group.where)
        for index in set(range(len(self.cases))).difference(*(part.cases for part in parts)):
            cure = "Add a group for it, or remove it."
            self.refuse(f"{self._call(self.cases[index])} is in no group, so earns nothing. {cure}")
        return parts

    def _mistake(self, mistake: Mistake) -> dict[str, Any]:
        what, wrong = f"the mistake {mistake.id}", mistake.wrong
        with self.files.running(self.files.location_of(wrong, self.location), what):
            tries = [_attempt(wrong, case) for case in self.cases]
            errors = [error for _result, error in tries if error]
            slips = [e for e in errors if isinstance(e, NameError | NotPlain)]
            if slips and isinstance(slips[0], NotPlain):
                self.refuse(f"{what} returned {slips[0]}. Return {PLAIN}.", wrong)
            if slips or len(errors) == len(tries):  # else it is a mistake that raises now and then
                raise (slips or errors)[0]
        differing = [
            index
            for index, ((result, error), right) in enumerate(zip(tries, self.expected, strict=True))
            if error or not agree(unpack(result), unpack(right), self.exercise.tolerance)
        ]
        if not differing:
            cure = "Add an example on which they differ, or remove it."
            self.refuse(f"{what} gives the same as {self.name} on every case. {cure}", wrong)
        first = differing[0]
        yours, right = unpack(tries[first][0]), unpack(self.expected[first])
        shown = self.picture(self.cases[first], yours, right)
        return {
            "id": mistake.id,
            "explanation": mistake.explanation,
            "results": [result for result, _error in tries],
            "errors": [type(error).__name__ if error else "" for _result, error in tries],
            "pictures": [[first, shown]] if shown else [],
        }

    def picture(self, case: Case, yours: Any, right: Any) -> str:
        """Draw two results, if they are numbers. A student's text would not be escaped."""
        draw = self.exercise.picture
        if draw is None or shape_of(yours) is None or shape_of(right) is None:
            return ""
        with self.files.running(self.files.location_of(draw, self.location), "the picture"):
            drawn = _on_a_copy(draw)(case, yours, right)
        if not isinstance(drawn, str):
            self.refuse("picture must return SVG as text, such as a padlib.drawing figure.", draw)
        return str(drawn)


def _on_a_copy(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *case: function(*copy.deepcopy(case))


def _attempt(function: Callable[..., Any], case: Case) -> tuple[Packed, Exception | None]:
    try:
        return pack(_on_a_copy(function)(*case)), None
    except Exception as error:
        return None, error


def _is_amount(value: Any) -> bool:
    return isinstance(value, numbers.Real) and 0 <= float(value) < math.inf


def _is_group(group: Any) -> bool:
    if not isinstance(group, Group):
        return False
    has_points = _is_amount(group.points) and group.points > 0
    return isinstance(group.name, str) and has_points and callable(group.where)
