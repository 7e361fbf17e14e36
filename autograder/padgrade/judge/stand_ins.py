"""Follow-through: while one answer is tried, right functions stand in for wrong earlier ones."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from padgrade.authoring.keys import call_text
from padgrade.authoring.model import Case, Exercise
from padgrade.authoring.values import NotPlain, Packed, unpack
from padgrade.judge.guard import unguarded


class Recorded(NamedTuple):
    """Stands in for an instructor's function, whose code is never sent."""

    name: str
    parameters: Sequence[str]
    results: Mapping[str, Packed]  # by `call_text`


@contextlib.contextmanager
def replacing(variables: dict[str, Any], ours: dict[str, Any]) -> Iterator[None]:
    theirs = {name: variables[name] for name in ours if name in variables}
    variables.update(ours)
    try:
        yield
    finally:
        for name in ours:
            variables.pop(name, None)
        variables.update(theirs)


class StandIn:
    """The right function where it knows the result, and the student's own elsewhere."""

    def __init__(self, right: Exercise | Recorded, theirs: Any) -> None:
        self.right, self.theirs = right, theirs
        self.was_used = self.was_short = False
        self.parameters: Sequence[str] = right.parameters
        ours = [
            inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in self.parameters
        ]
        self.signatures = [inspect.Signature(ours)]
        with contextlib.suppress(TypeError, ValueError):
            self.signatures.insert(0, inspect.signature(theirs))  # it may have other parameters

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        for signature in self.signatures:
            try:
                bound = signature.bind(*arguments, **keywords)
            except TypeError:
                continue
            bound.apply_defaults()
            if result := self._result(bound.args[: len(self.parameters) or None]):
                self.was_used = True
                with unguarded():
                    return result()
        self.was_short = isinstance(self.right, Recorded)
        return self.theirs(*arguments, **keywords)

    def _result(self, case: Case) -> Callable[[], Any] | None:
        right = self.right
        if isinstance(right, Exercise):  # or a stand-in for conv1d would also do conv2d's work
            return (lambda: right.reference(*case)) if _axes(case) == _usual_axes(right) else None
        with contextlib.suppress(NotPlain), unguarded():
            if (call := call_text(case)) in right.results:
                return lambda: unpack(right.results[call])
        return None


@functools.cache
def _usual_axes(exercise: Exercise) -> list[int]:
    with unguarded():
        return _axes(exercise.listed_examples()[0])


def _axes(arguments: Case) -> list[int]:
    return [
        each.ndim if isinstance(each, np.ndarray) else np.array(each, dtype=object).ndim
        for each in arguments
    ]
