"""An answer key: an exercise's cases and results, which is all that the judge needs.

An instructor's code stays in their course. Only its key travels, as JSON: to the graders with the
hidden cases, and into the released notebook without them.
"""

import copy
import functools
import itertools
import json
import pickle
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from padgrade.authoring import drivers, precision
from padgrade.authoring.drivers import Driver
from padgrade.authoring.model import Case, Draw, Exercise, Group, Lazy, Mistake, Order, Test
from padgrade.authoring.values import CLOSE, Packed, Tolerance, plain, unpack
from padgrade.errors import CourseError

FORMAT = 1
PUBLIC_SEED = "practice"  # where there is no course, and so no secret one
DRAWS = 12  # hidden cases for each group
MAX_TRIES = 10_000  # at finding them
MAX_KEPT = 64  # keys in memory


class Raised(NamedTuple):
    """What a mistake gives in place of a result."""

    error: str  # the name of its type


class Part(NamedTuple):
    """A group, with the indices of its cases."""

    name: str
    points: float
    cases: Sequence[int]


class ResultPart(NamedTuple):
    """One item of a result that is a dict or a tuple."""

    name: str
    at: str | int  # its key or its index
    points: float  # 0 for all of them, if they earn their points together


class KnownMistake(NamedTuple):
    """A mistake, with what it gives on the case at each index."""

    mistake: Mistake
    gives: Callable[[int], Any]
    pictures: Mapping[int, str] = {}  # drawn ahead, by index


@dataclass(frozen=True, eq=False)
class Key:
    """An exercise's cases for one seed, with their right results."""

    name: str
    parameters: Sequence[str]
    cases: Sequence[Case]  # the examples, then the hidden ones
    examples: int  # how many
    expected: Sequence[Any]
    parts: Sequence[Part]
    mistakes: Sequence[KnownMistake]
    tolerance: Tolerance
    may_call: Sequence[str]
    points: float
    exercise: Exercise | None = None  # the declaration, if a package has it and so it is at hand
    has_picture: bool = False  # that the instructor's code can draw later
    hides_cases: bool = False  # whether grading has cases that this key lacks
    # For follow-through: what other exercises return, by arguments, where the reference calls them.
    helpers: Mapping[str, Mapping[str, Packed]] = field(default_factory=dict)
    is_exhaustive: bool = False
    tolerances: Sequence[Tolerance] = ()  # for each case, where floats of few digits need their own
    driver: Driver | None = None
    forbid: Sequence[str] = ()
    result_parts: Sequence[ResultPart] = ()
    diagnosers: Sequence[Callable[..., Any] | Lazy] = ()

    @property
    def answer_name(self) -> str:
        """The name that the student's function, class or module has."""
        return self.driver.of if self.driver else self.name

    def tolerance_at(self, index: int) -> Tolerance:
        """Return how far off a number may be in one case."""
        return self.tolerances[index] if self.tolerances else self.tolerance

    @property
    def order(self) -> Order | None:
        """The exercise's `order`, if it has one."""
        return self.exercise.order if self.exercise else None

    @functools.cached_property
    def pickled_cases(self) -> bytes:
        """The cases as one pickle. No two share an argument, so an answer may change any."""
        return pickle.dumps([copy.deepcopy(case) for case in self.cases])

    @functools.cached_property
    def typical(self) -> list[list[int]]:
        """The indices of the cases in each of `Order.typical`."""
        return [indices(self.cases, where) for where in self.order.typical] if self.order else []

    @functools.cached_property
    def ranks(self) -> list[tuple[bool, Any]]:
        """Each case's `Order.rank`, after whether it is hidden, so that examples come first."""
        rank, hidden = (self.order or Order()).rank, range(self.examples, len(self.cases))
        return [(i in hidden, rank(self.arguments(i), i in hidden)) for i in range(len(self.cases))]

    def arguments(self, index: int) -> dict[str, Any]:
        """Return a case's arguments by name."""
        return dict(zip(self.parameters, self.cases[index], strict=False))


def indices(cases: Sequence[Case], where: Test) -> list[int]:
    """Return the indices of the cases for which `where` holds."""
    return [index for index, case in enumerate(cases) if where(*case)]


def hidden_cases(name: str, draw: Draw, groups: Sequence[Group], seed: str) -> list[Case]:
    """Return cases for each group, which only the holder of `seed` can predict."""
    rng, drawn = random.Random(f"{seed} {name}"), list[Case]()
    for group in groups:
        candidates = (draw(rng) for _try in range(MAX_TRIES))
        drawn += itertools.islice((case for case in candidates if group.where(*case)), DRAWS)
    return drawn


def case_tolerances(
    exercise: Exercise, cases: list[Case], results: list[Any], expected: list[Any]
) -> list[Tolerance]:
    """Return a tolerance for each case, or none if the exercise's own suits them all."""
    if exercise.tolerance is not CLOSE:
        return []
    for_case = functools.partial(precision.for_case, exercise.reference)
    found = list(map(for_case, cases, results, expected))
    return found if set(found) != {CLOSE} else []


@functools.lru_cache(MAX_KEPT)
def for_narrow_answers(key: Key, bits: int) -> Key:
    """Return the key by which to judge an answer that works in floats of so many bits."""
    return replace(key, tolerances=precision.for_answers(bits, key.cases, key.expected))


@functools.lru_cache(MAX_KEPT)
def packaged_key(exercise: Exercise, seed: str) -> Key:
    """Return a packaged exercise's key. It may have many mistakes, so each is run when needed."""
    examples, draw = exercise.listed_examples(), exercise.draw
    cases = examples + (hidden_cases(exercise.name, draw, exercise.groups, seed) if draw else [])
    results = [exercise.reference(*case) for case in cases]
    expected = list(map(plain, results))
    by_name = exercise.worth if isinstance(exercise.worth, Mapping) else {}

    def gives(mistake: Mistake, index: int) -> Any:
        try:
            return plain(mistake.wrong(*copy.deepcopy(cases[index])))
        except Exception as error:
            return Raised(type(error).__name__)

    return Key(
        exercise.name,
        exercise.parameters,
        cases,
        len(examples),
        expected,
        [Part(group.name, group.points, indices(cases, group.where)) for group in exercise.groups],
        [KnownMistake(m, functools.cache(functools.partial(gives, m))) for m in exercise.mistakes],
        exercise.tolerance,
        exercise.may_call,
        exercise.points,
        exercise=exercise,
        is_exhaustive=exercise.exhaustive,
        tolerances=case_tolerances(exercise, cases, results, expected),
        driver=drivers.packaged(exercise),
        forbid=tuple(exercise.forbid),
        result_parts=[ResultPart(name, name, points) for name, points in by_name.items()],
        diagnosers=exercise.diagnosers,
    )


@functools.lru_cache(MAX_KEPT)
def read_key(text: str) -> Key:
    """Return the key in JSON that `compiling` wrote. Released notebooks hold it: keep its form."""
    data = json.loads(text)
    if data["format"] > FORMAT:
        problem = "This notebook is from a later padlib. Install the one that came with it."
        raise CourseError(problem)
    return Key(
        data["name"],
        data["parameters"],
        [tuple(unpack(case)) for case in data["cases"]],
        data["examples"],
        unpack(data["expected"]),
        [Part(*part) for part in data["parts"]],
        [_read_mistake(**mistake) for mistake in data["mistakes"]],
        Tolerance(*data["tolerance"]),
        data["may_call"],
        data["points"],
        has_picture=data["has_picture"],
        hides_cases=data["hides_cases"],
        helpers=data["helpers"],
        is_exhaustive=data.get("exhaustive", False),
        tolerances=[Tolerance(*each) for each in data.get("tolerances", [])],
        driver=Driver(*data["driver"]) if "driver" in data else None,
        forbid=tuple(data.get("forbid", [])),
        result_parts=[ResultPart(*each) for each in data.get("result_parts", [])],
        diagnosers=[Lazy(target, **keywords) for target, keywords in data.get("diagnosers", [])],
    )


def _read_mistake(
    id: str, explanation: str, results: list[Packed], errors: list[str], pictures: list[Any]
) -> KnownMistake:
    pairs = zip(results, errors, strict=True)
    gives = [Raised(error) if error else unpack(result) for result, error in pairs].__getitem__
    return KnownMistake(Mistake(id, explanation, gives), gives, dict(pictures))


def for_students(text: str, points: float | None = None) -> str:
    """Return a key's JSON with its examples alone, worth `points` if they are given."""
    data = json.loads(text)
    shown = data["examples"]
    for mistake in data["mistakes"]:
        del mistake["results"][shown:], mistake["errors"][shown:]
        mistake["pictures"] = [drawn for drawn in mistake["pictures"] if drawn[0] < shown]
    del data.get("tolerances", [])[shown:]
    for _target, keywords in data.get("diagnosers", []):
        del keywords.get("prepared", [])[shown:]
    parts = [Part(n, p, [i for i in cases if i < shown]) for n, p, cases in data["parts"]]
    data |= {
        "hides_cases": len(data["cases"]) > shown,
        "cases": data["cases"][:shown],
        "expected": data["expected"][:shown],
        "parts": [part for part in parts if part.cases],
        "points": data["points"] if points is None else points,
        "has_picture": False,
        "helpers": {},
    }
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


def call_text(arguments: Sequence[Any]) -> str:
    """Return text for arguments, which is the same for a list, a tuple and an array.

    >>> call_text([(1, 2.0)]) == call_text([[1.0, 2]])
    True
    """

    def loosely(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [loosely(item) for item in value]
        if isinstance(value, set | frozenset | dict):
            members = value.items() if isinstance(value, dict) else value
            return sorted(repr(loosely(member)) for member in members)
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return repr(loosely(plain(arguments)))


@dataclass(frozen=True)
class Registry:
    """Exercises by name: the packages' as they are declared, and a course's own as their keys."""

    packaged: Mapping[str, Exercise]
    own: Mapping[str, str] = field(default_factory=dict)

    def __contains__(self, name: object) -> bool:
        return name in self.packaged or name in self.own

    def key(self, name: str, seed: str) -> Key:
        """Return an exercise's key. A course's own has its hidden cases already."""
        if name in self.own:
            return read_key(self.own[name])
        return packaged_key(self.packaged[name], seed)
