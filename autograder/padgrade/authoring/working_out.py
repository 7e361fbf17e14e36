"""Work an instructor's exercise out into its key, and refuse one that could give a wrong mark."""

import contextvars
import copy
import inspect
import json
import math
import numbers
import operator
import reprlib
from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn

import padlib
from padgrade.authoring import keys
from padgrade.authoring.declarations import Broken, Declarations
from padgrade.authoring.model import Case, Exercise, Group, Mistake, on_call
from padgrade.authoring.values import NotPlain, Packed, agree, pack, shape_of, unpack

MAX_IN_A_CASE = 200_000  # values
MAX_SHOWN = 300_000  # characters of examples that go into a notebook
MAX_HELPER_CALLS = 5_000
PLAIN = "numbers, booleans, text, None, arrays, and lists, tuples, sets and dicts of them"


class Working:
    """One exercise on its way to a key. Every function is given its own copy of a case."""

    def __init__(self, exercise: Exercise, files: Declarations) -> None:
        self.exercise, self.files, self.place = exercise, files, files.places[exercise]
        self.name = exercise.name
        self.cases: list[Case] = []
        self.expected: list[Packed] = []
        self.calls: list[tuple[Exercise, Case]] = []  # of other exercises, by the reference

    def refuse(self, problem: str, function: Any = None) -> NoReturn:
        raise Broken(self.files.place_of(function, self.place), problem)

    def key(self, seed: str) -> str:
        exercise = self.exercise
        self._check_options()
        with self.files.running(self.place, f"listing the examples of {self.name}"):
            examples = exercise.listed_examples()
        if not examples:
            self.refuse(f"{self.name} has no examples. Give at least one tuple of arguments.")
        self.cases = [self._case(case, f"example {n}") for n, case in enumerate(examples, start=1)]
        self.cases += self._hidden_cases(seed)
        self.expected = contextvars.copy_context().run(self._expected)
        data = {
            "format": keys.FORMAT,
            "name": self.name,
            "parameters": exercise.parameters,
            "cases": [pack(list(case), True, MAX_IN_A_CASE) for case in self.cases],
            "examples": len(examples),
            "expected": self.expected,
            "parts": self._parts(),
            "mistakes": [self._foreseen(mistake) for mistake in exercise.mistakes],
            "tolerance": list(map(float, exercise.tolerance)),
            "may_call": sorted(exercise.may_call),
            "points": float(exercise.points),
            "has_picture": exercise.picture is not None,
            "hides_cases": False,
            "helpers": self._helpers(),
        }
        right = unpack(self.expected[0])
        self.picture(self.cases[0], right, right)  # to see that it can be drawn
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
        if not (isinstance(allowed, list | tuple | set) and all(map(_is_padlibs, allowed))):
            self.refuse('may_call must list functions of padlib by name, as in ["pad", "conv"].')

    def _case(self, case: Any, which: str) -> Case:
        """As it will come back from JSON, so that the reference sees what the answer will."""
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
        with self.files.running(self.place, f"drawing the hidden cases of {self.name}"):
            return keys.hidden_cases(
                self.name, lambda rng: self._case(draw(rng), "a drawn case"), groups, seed
            )

    def _expected(self) -> list[Packed]:
        on_call.set(self._note_call)
        expected, reference = [], self.exercise.reference
        with self.files.running(self.place, self.name):
            for case in self.cases:
                try:
                    expected.append(pack(_on_a_copy(reference)(*case)))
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
        found: dict[str, dict[str, Packed]] = {}
        with self.files.running(self.place, self.name):
            for other, case in self.calls:
                try:
                    call = keys.call_text(case)
                    found.setdefault(other.name, {})[call] = pack(other(*case), keep_arrays=True)
                except Exception:  # not plain data, or an error that the reference catches
                    continue
        return found

    def _parts(self) -> list[keys.Part]:
        with self.files.running(self.place, f"a group of {self.name}"):
            parts = [
                keys.Part(name, float(points), keys.places(self.cases, _on_a_copy(where)))
                for name, points, where in self.exercise.groups
            ]
        for part, group in zip(parts, self.exercise.groups, strict=True):
            if not part.cases:
                cure = "Add an example that fits it, or mend its condition."
                self.refuse(f"the group {part.name!r} has no case. {cure}", group.where)
        for place in set(range(len(self.cases))).difference(*(part.cases for part in parts)):
            cure = "Add a group for it, or remove it."
            self.refuse(f"{self._call(self.cases[place])} is in no group, so earns nothing. {cure}")
        return parts

    def _foreseen(self, mistake: Mistake) -> dict[str, Any]:
        place, what = self.files.place_of(mistake.wrong, self.place), f"the mistake {mistake.id}"
        with self.files.running(place, what):
            tries = [_attempt(mistake.wrong, case) for case in self.cases]
            errors = [error for _result, error in tries if error]
            slips = [e for e in errors if isinstance(e, NameError | NotPlain)]
            if slips and isinstance(slips[0], NotPlain):
                self.refuse(f"{what} returned {slips[0]}. Return {PLAIN}.", mistake.wrong)
            if slips or len(errors) == len(tries):  # else it is a mistake that raises now and then
                raise (slips or errors)[0]
        differing = [
            place
            for place, ((result, error), right) in enumerate(zip(tries, self.expected, strict=True))
            if error or not agree(unpack(result), unpack(right), self.exercise.tolerance)
        ]
        if not differing:
            cure = "Add an example on which they differ, or remove it."
            self.refuse(
                f"{what} gives the same as {self.name} on every case. {cure}", mistake.wrong
            )
        first = differing[0]
        shown = self.picture(
            self.cases[first], unpack(tries[first][0]), unpack(self.expected[first])
        )
        return {
            "id": mistake.id,
            "explanation": mistake.explanation,
            "results": [result for result, _error in tries],
            "errors": [type(error).__name__ if error else "" for _result, error in tries],
            "pictures": [[first, shown]] if shown else [],
        }

    def picture(self, case: Case, yours: Any, right: Any) -> str:
        """Numbers only, since a picture is not escaped, and so no student's text may reach it."""
        draw = self.exercise.picture
        if draw is None or shape_of(yours) is None or shape_of(right) is None:
            return ""
        with self.files.running(self.files.place_of(draw, self.place), "the picture"):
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


def _is_padlibs(name: Any) -> bool:
    try:
        return callable(operator.attrgetter(name)(padlib))
    except (AttributeError, TypeError):
        return False
