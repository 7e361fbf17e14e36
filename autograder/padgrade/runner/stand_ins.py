"""Follow-through: while one answer is tried, right functions stand in for wrong earlier ones."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from padgrade.exercises import EXERCISES
from padgrade.exercises.model import Exercise
from padgrade.judge.calling import unwatched


@contextlib.contextmanager
def standing_in(
    variables: dict[str, Any], names: list[str], restored: dict[str, Any]
) -> Iterator[set[str]]:
    """Gives the set of those `names` that have been called. `restored` stands in as it is."""
    used = set[str]()
    ours = restored | {
        name: _stand_in(EXERCISES[name], variables.get(name), used) for name in names
    }
    theirs = {name: variables[name] for name in ours if name in variables}
    variables.update(ours)
    try:
        yield used
    finally:
        for name in ours:
            variables.pop(name, None)
        variables.update(theirs)


def _stand_in(exercise: Exercise, theirs: Any, used: set[str]) -> Callable[..., Any]:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    names = exercise.inputs.names
    signatures = [inspect.Signature([inspect.Parameter(name, kind) for name in names])]
    with contextlib.suppress(TypeError, ValueError):
        signatures.insert(0, inspect.signature(theirs))  # theirs may have other parameters
    axes = _axes(next(iter(exercise.inputs.small())))

    def stand_in(*arguments: Any, **keywords: Any) -> Any:
        for signature in signatures:
            try:
                bound = signature.bind(*arguments, **keywords)
            except TypeError:
                continue
            bound.apply_defaults()
            case = bound.args[: len(names)]
            if _axes(case) == axes:  # or a stand-in for conv1d would also do conv2d's work
                used.add(exercise.name)
                with unwatched():
                    return exercise.reference(*case)
        return theirs(*arguments, **keywords)

    return stand_in


def _axes(arguments: tuple[Any, ...]) -> list[int]:
    return [np.ndim(np.array(argument, dtype=object)) for argument in arguments]
