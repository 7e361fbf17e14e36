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
def standing_in(variables: dict[str, Any], names: list[str]) -> Iterator[set[str]]:
    """Gives the set of those `names` that have been called."""
    theirs, used = {name: variables[name] for name in names if name in variables}, set[str]()
    variables.update({name: _stand_in(EXERCISES[name], theirs.get(name), used) for name in names})
    try:
        yield used
    finally:
        for name in names:
            variables.pop(name, None)
        variables.update(theirs)


def _stand_in(exercise: Exercise, theirs: Any, used: set[str]) -> Callable[..., Any]:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in exercise.inputs.names])
    with contextlib.suppress(TypeError, ValueError):
        signature = inspect.signature(theirs)  # their parameters may have other names
    axes = _axes(next(iter(exercise.inputs.small())))

    def stand_in(*arguments: Any, **keywords: Any) -> Any:
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        if _axes(bound.args) != axes:  # or a stand-in for conv1d would also do conv2d's work
            return theirs(*arguments, **keywords)
        used.add(exercise.name)
        with unwatched():
            return exercise.reference(*bound.args)

    return stand_in


def _axes(arguments: tuple[Any, ...]) -> list[int]:
    return [np.ndim(np.array(argument, dtype=object)) for argument in arguments]
