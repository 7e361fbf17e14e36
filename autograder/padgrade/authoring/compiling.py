"""Compile one of a course's own exercises into its key.

An exercise that could give a wrong mark is refused, at the instructor's own line.
"""

import contextlib
import contextvars
import copy
import inspect
import json
import math
import numbers
import reprlib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from padgrade.authoring import drivers, forbidding, keys, packages
from padgrade.authoring.declarations import FILE, DeclarationError, Declarations
from padgrade.authoring.model import Case, Exercise, Group, Lazy, Mistake, on_call
from padgrade.authoring.values import NotPlain, Packed, agree, pack, shape_of, unpack

MAX_IN_A_CASE = 200_000  # values
MAX_SHOWN = 300_000  # characters of examples that go into a notebook
MAX_HELPER_CALLS = 5_000
PLAIN = "numbers, booleans, text, None, arrays, and lists, tuples, sets and dicts of them"
HOOKS = ("judge", "order", "small_cases")


class KeyCompiler:
    """Compiles one exercise. Every function is given its own copy of a case."""

    def __init__(self, exercise: Exercise, files: Declarations) -> None:
        self.exercise, self.files, self.location = exercise, files, files.locations[exercise]
        self.name = exercise.name
        self.tensors: dict[str, str] = {}  # see `Driver`
        self.driver = self._driver() if exercise.of else None
        self.cases: list[Case] = []
        self.expected: list[Packed] = []
        self.results: list[Any] = []  # the same, before they were packed
        self.calls: list[tuple[Exercise, Case]] = []  # of other exercises, by the reference

    def refuse(self, problem: str, function: Any = None) -> NoReturn:
        """Raise a `DeclarationError`, at `function` if it is given."""
        raise DeclarationError(f"{self.files.location_of(function, self.location)}: {problem}")

    def _driver(self) -> drivers.Driver:
        """Return the driver as it travels. From here on, the exercise runs it on the solution."""
        files, declared = self.files, self.exercise
        if files.modules is None:
            self.refuse(f"{self.name} has of=, so move it to its assignment: source/NAME/{FILE}")
        references = [each.name for each in files.locations if not each.of]
        with files.running(self.location, f"loading {declared.of} for {self.name}"):
            try:
                driver = drivers.describe(declared, files.folder, files.modules, references)
                solution = drivers.solution_for(driver, files.folder)
            except drivers.DriverError as problem:
                self.refuse(str(problem))
        self.exercise = drivers.run_on(solution, declared, self.tensors)
        return driver._replace(tensors=self.tensors)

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
        optional = {
            "exhaustive": bool(exercise.exhaustive),
            "tolerances": tolerances,
            "driver": self.driver,
            "forbid": exercise.forbid,
            "result_parts": self._result_parts(),
            "diagnosers": list(map(self._diagnoser, exercise.diagnosers)),
        }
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
        with self.files.running(self.location, f"looking up what {self.name} forbids"):
            if problem := forbidding.problem_with(exercise.forbid):
                self.refuse(problem)
        if not all(map(_is_amount, _amounts(exercise.worth))):
            self.refuse('points must be a number, or one for each part, as in {"dx": 2, "dw": 1}.')
        hooks = [hook for hook in HOOKS if getattr(exercise, hook)]
        for hook in hooks + ["diagnosers"] * (not all(map(_is_packaged, exercise.diagnosers))):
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
            self.tensors |= drivers.tensors_in(case)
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
        what = f'{self.name}, with of="{self.exercise.of}",' if self.driver else self.name
        with self.files.running(self.location, what):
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

    def _result_parts(self) -> list[keys.ResultPart]:
        """Return the parts of a dict or a tuple, if every result has the same ones."""
        worth, first = self.exercise.worth, self.results[0]
        has_own_points = isinstance(worth, Mapping | list | tuple)
        [places, *others] = map(_places, self.results)
        has_arrays = any(getattr(first[at], "ndim", 0) for at in places)
        if any(each != places for each in others) or not (
            has_own_points or has_arrays or self.driver
        ):
            places = []
        returned = drivers.returned_names(self.exercise.reference, len(places))
        names = [at if isinstance(at, str) else returned[at] for at in places]
        if not has_own_points:
            return [keys.ResultPart(*part, 0) for part in zip(names, places, strict=True)]
        amounts = _amounts(worth)
        given = list(worth) if isinstance(worth, Mapping) else names
        if len(amounts) != len(names) or set(given) != set(names) or not any(amounts):
            parts = ", ".join(names) or "none, since it is not the same dict or tuple on every case"
            self.refuse(f"points must give each part of {self.name}'s result. Its parts: {parts}.")
        points = dict(zip(given, amounts, strict=True))
        return [keys.ResultPart(n, at, points[n]) for n, at in zip(names, places, strict=True)]

    def _diagnoser(self, hook: Any) -> tuple[str, dict[str, Any]]:
        """Return a package's diagnoser as data, with whatever it measures on the right answer."""
        with self.files.running(self.location, f"a diagnoser of {self.name}"):
            keywords = dict(hook.keywords)
            if hasattr(hook.value, "prepare"):
                reference, parameters = self.exercise.reference, self.exercise.parameters
                parts = {part.name: part.at for part in self._result_parts()}
                keywords["prepared"] = [
                    hook.value.prepare(_on_a_copy(reference), parameters, parts, case)
                    for case in self.cases
                ]
            return hook.target, json.loads(json.dumps(keywords))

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


def _amounts(points: Any) -> list[Any]:
    if isinstance(points, Mapping | list | tuple):
        return list(points.values() if isinstance(points, Mapping) else points)
    return [] if points is None else [points]


def _places(result: Any) -> list[Any]:
    """Return the keys of a dict of named parts, or the indices of a tuple."""
    if isinstance(result, Mapping) and all(isinstance(key, str) for key in result):
        return list(result)
    return list(range(len(result))) if isinstance(result, tuple) else []


def _is_packaged(hook: Any) -> bool:
    """Return whether it names code in a course package, which is wherever answers are judged."""
    roots = [package.root for package in packages.installed().values()]
    return isinstance(hook, Lazy) and hook.target.replace(":", ".").partition(".")[0] in roots


def _is_group(group: Any) -> bool:
    if not isinstance(group, Group):
        return False
    has_points = _is_amount(group.points) and group.points > 0
    return isinstance(group.name, str) and has_points and callable(group.where)
