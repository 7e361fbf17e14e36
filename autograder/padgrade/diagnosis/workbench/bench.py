"""Run an answer, or an edited copy of it, and count its steps. The answer itself is left alone."""

import contextlib
import copy
import functools
import pickle
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

from padgrade.authoring.model import Case
from padgrade.diagnosis.workbench.describing import is_data, sort_of, values_on
from padgrade.diagnosis.workbench.reading import MAX_PIECES, code_of, functions_behind
from padgrade.diagnosis.workbench.records import CHOICE, Code, Sort, Spot, Trial, Variant, Watched
from padgrade.judge.calling import Printed, changed_arguments, finished, type_of
from padgrade.judge.guard import is_off_limits, module_of, unguarded
from padgrade.judge.outcome import Kind, Outcome, returned

# A step is about a microsecond's work. A line counts for one, and a library's function for more.
CALL_STEPS = {"numpy": 6, "padlib.geometry": 10, "padlib": 250, "padgrade": 250, "padcourse": 250}
PAD_STEPS = 60
LOOK_EVERY, LARGEST, LARGEST_NUMBER = 16, 1_000_000, 1_000  # steps; bytes; bytes
EDITED = "<edited {}>"


class OutOfSteps(BaseException):
    """Stops a loop that may never end, at the same place on any computer."""


class OffLimits(BaseException):
    """An edit has led to a library function that the answer may not call."""


@dataclass
class Counter:
    """Counts the steps of the functions that have these globals. Its methods are tracers."""

    variables: object
    most: int
    may_call: tuple[str, ...]
    see: Callable[[FrameType], object] | None = None
    steps: int = 0
    next_look: int = LOOK_EVERY

    def on_call(self, frame: FrameType, _event: str, _arg: object) -> Any:
        if frame.f_globals is self.variables:
            return self.on_line
        if (caller := frame.f_back) and caller.f_globals is self.variables:
            if is_off_limits(module_of(frame), frame.f_code.co_name, self.may_call):
                raise OffLimits
            self.steps += _cost(frame)
        return None

    def on_line(self, frame: FrameType, event: str, _arg: object) -> Any:
        self.steps += 1
        if self.see:
            self.see(frame)
        if event == "line" and (self.steps > self.most or self._has_swollen(frame)):
            raise OutOfSteps
        return self.on_line

    def _has_swollen(self, frame: FrameType) -> bool:
        """A loop that doubles a list, or squares a number, fills the memory in a few steps."""
        if self.steps < self.next_look:
            return False
        self.next_look = self.steps + LOOK_EVERY
        sizes = ((sys.getsizeof(value), type(value)) for value in frame.f_locals.values())
        return any(size > (LARGEST_NUMBER if kind is int else LARGEST) for size, kind in sizes)


def _cost(frame: FrameType) -> int:
    module = module_of(frame)
    if frame.f_code.co_name == "pad" and module.startswith("numpy"):
        return PAD_STEPS
    return next((steps for name, steps in CALL_STEPS.items() if module.startswith(name)), 0)


def _attempt(
    function: Any,
    arguments: Case,
    counter: Counter | None,
    on_error: Callable[[BaseException], object] = id,
) -> Outcome:
    """As `call`, but with only the type of an error, since this is done thousands of times."""
    try:
        sys.settrace(counter.on_call if counter else None)
        try:
            result = finished(function(*arguments))
        finally:
            sys.settrace(None)
        return returned(result)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        on_error(error)
        return Outcome(Kind.OTHER, error=type_of(error))


def _size(outcome: Outcome) -> int:
    """About how many values it holds."""
    size, part = 1, outcome.packed
    while isinstance(part, list) and part:
        size, part = size * len(part), part[0]
    return size


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with unguarded(), Printed().capturing(), warnings.catch_warnings(action="ignore"):
        yield


class Workbench:
    def __init__(self, answer: Any, may_call: Sequence[str]) -> None:
        self.answer, self.may_call = answer, tuple(may_call)
        self.written = functions_behind(answer)
        self.around = {n: v for each in self.written for n, v in each.variables.items()}

    def read(self) -> Code:
        return code_of(self.answer, self.written)

    def run(
        self, variants: Sequence[Variant | None], cases: Sequence[bytes], steps: int | None
    ) -> list[Trial]:
        """A trial for each choice of each variant. None stands for the answer as it is.

        Counting doubles the time, so it is done only if there is a limit on the `steps`.
        """
        trials = []
        with _quietly():
            for function, variables in (f for each in variants for f in self._functions(each)):
                counter, outcomes = Counter(variables, steps or 0, self.may_call), []
                for case in cases if function else []:
                    outcome = _attempt(function, pickle.loads(case), counter if steps else None)
                    if counter.steps > counter.most:
                        break
                    outcomes.append(outcome)
                trials.append(Trial(tuple(outcomes), counter.steps, sum(map(_size, outcomes))))
        return trials

    def watch(self, variant: Variant | None, case: bytes, steps: int) -> Watched:
        sources = variant.sources if variant else [each.piece.source for each in self.written]
        visited: list[Spot] = []
        spots: dict[tuple[CodeType, int], Spot | None] = {}
        sorts: dict[tuple[int, str], Sort] = {}
        stops: list[tuple[Spot, list[str]]] = []

        def on_line(frame: FrameType) -> None:
            is_new = (at := (frame.f_code, frame.f_lineno)) not in spots
            if spot := spots.setdefault(at, self._spot(frame, at[1]) if is_new else None):
                visited.append(spot)
                for name, value in frame.f_locals.items() if is_new or len(visited) < 200 else ():
                    if (spot.piece, name) not in sorts:
                        sorts[spot.piece, name] = sort_of(value)

        def on_error(error: BaseException) -> None:
            variables, met = dict(self.around), set()
            for frame, line in traceback.walk_tb(error.__traceback__):
                if spot := self._spot(frame, line):
                    if spot in met and isinstance(error, RecursionError):
                        return  # how deep it got depends on where it was called from
                    met.add(spot)
                    variables |= frame.f_locals
                    if isinstance(error, OutOfSteps):
                        spot = _loop(visited, sources) or spot
                    stops[:] = [(spot, values_on(sources[spot.piece], spot.line, variables))]

        with _quietly():
            function, variables = next(self._functions(variant))
            counter, arguments = (
                Counter(variables, steps, self.may_call, on_line),
                pickle.loads(case),
            )
            outcome = _attempt(function, arguments, counter, on_error)
        own = [(spot, list[str]()) for spot in visited if spot.piece == 0]
        last, values = (stops or own)[-1] if stops or own else (None, [])
        return Watched(
            outcome,
            counter.steps,
            ran_out=outcome.error == OutOfSteps.__name__,
            visited=tuple(sorted(set(visited))),
            last=last,
            values=tuple(values),
            sorts=tuple((piece, name, sort) for (piece, name), sort in sorts.items()),
            changed=tuple(changed_arguments(pickle.loads(case), arguments)),
        )

    def _spot(self, frame: FrameType, line: int | None) -> Spot | None:
        file = frame.f_code.co_filename
        for place, each in enumerate(self.written if line else []):
            if file == EDITED.format(place):
                return Spot(place, line or 0)
            own = (line or 0) - each.piece.line + 1
            is_inside = 1 <= own <= len(each.piece.source.splitlines())
            if is_inside and file == each.function.__code__.co_filename:
                return Spot(place, own)
        return None

    def _functions(self, variant: Variant | None) -> Iterator[tuple[Any, object]]:
        """Each choice of the variant, with its globals. It is None if it is not valid Python."""
        if variant is None:
            function = self.written[0].function if self.written else self.answer
            yield self.answer, getattr(function, "__globals__", None)
            return
        compiled = _compiled(variant.sources)
        data = {name: value for name, value in self.around.items() if is_data(value)}
        for choice in range(variant.choices):
            variables = self.around | {"__name__": "edited", CHOICE: choice}
            try:
                # So that no edit can write into the notebook's own lists and arrays.
                variables |= copy.deepcopy(data) if data else {}
                for code in reversed(compiled):
                    exec(code, variables)
            except Exception:
                compiled = []
            yield variables[self.written[0].piece.name] if compiled else None, variables


def _loop(visited: list[Spot], sources: Sequence[str]) -> Spot | None:
    """The outermost `while` that was still going round."""
    lately = sorted(set(visited[len(visited) // 2 :]))
    texts = ((spot, sources[spot.piece].split("\n")[spot.line - 1]) for spot in lately)
    return next((spot for spot, text in texts if text.lstrip().startswith("while")), None)


def _compiled(sources: Sequence[str]) -> list[CodeType]:
    try:
        return [_compiled_piece(text, place) for place, text in enumerate(sources)]
    except (SyntaxError, RecursionError, MemoryError):
        return []


@functools.lru_cache(2 * MAX_PIECES)  # a variant differs from the last in one piece
def _compiled_piece(text: str, place: int) -> CodeType:
    return compile(text, EDITED.format(place), "exec")
