"""Experiment on the work that a driver runs, which may be many functions, methods and files."""

import ast
import contextlib
import copy
import functools
import gc
from collections.abc import Generator, Iterator, Sequence
from types import CodeType, FrameType, FunctionType
from typing import Any

from padgrade.authoring.drivers import Driven
from padgrade.authoring.model import Case
from padgrade.diagnosis.workbench import reading, records
from padgrade.diagnosis.workbench.bench import (
    EDITED_FILE,
    StepCounter,
    Workbench,
    quietly,
    run_once,
)
from padgrade.diagnosis.workbench.records import EditedCode, Location
from padgrade.judge.guard import is_students

MAX_STEPS = 400_000  # in looking for the functions


def workbench(answer: Any, may_call: Sequence[str], cases: Sequence[Case]) -> Workbench:
    """Return the bench for an answer. `cases` are a few that it fails."""
    if isinstance(answer, Driven):
        return DrivenBench(answer, may_call, _definitions_run_by(answer, cases))
    return Workbench(answer, may_call, reading.definitions_behind(answer))


def _definitions_run_by(answer: Driven, cases: Sequence[Case]) -> list[reading.Definition]:
    """Return the student's functions that run on these cases, the last to start first."""
    codes: dict[CodeType, None] = {}

    def on_step(frame: FrameType) -> None:
        codes.setdefault(frame.f_code)

    with quietly():
        counter = StepCounter(is_students, MAX_STEPS, (), on_step, is_guarded=False)
        for case in cases:
            run_once(answer, copy.deepcopy(case), counter)
    functions = {f.__code__: f for f in gc.get_referrers(*codes) if type(f) is FunctionType}
    outer = (code for code in reversed(codes) if "<" not in code.co_qualname and code in functions)
    found = (reading.definition_of(functions[code]) for code in outer)
    return list(filter(None, found))[: records.MAX_FUNCTIONS]


class DrivenBench(Workbench):
    """A `Workbench` that edits a function in place, so that its class and its callers follow."""

    def _last_line(self, visited: list[Location]) -> Location | None:
        return visited[-1] if visited else None

    def _functions(self, version: EditedCode | None) -> Generator[tuple[Any, records.IsOwn]]:
        for choice in range(version.choices if version else 1):
            with contextlib.ExitStack() as stack:
                try:
                    for index, text in enumerate(version.sources if version else ()):
                        stack.enter_context(self._edited(index, text, choice))
                except (SyntaxError, ValueError, RecursionError, MemoryError):
                    yield None, is_students
                else:
                    yield self.answer, is_students

    @contextlib.contextmanager
    def _edited(self, index: int, text: str, choice: int) -> Iterator[None]:
        function, own = self.definitions[index][:2]
        real = function.__code__
        try:
            if text != own.source:
                function.__code__ = _compile(text, index, real.co_qualname)
                function.__globals__[records.CHOICE] = choice
            yield
        finally:
            function.__code__ = real
            function.__globals__.pop(records.CHOICE, None)


@functools.lru_cache(2 * records.MAX_FUNCTIONS)
def _compile(text: str, index: int, qualified_name: str) -> CodeType:
    """Compile a function. A method goes in a class of the same name, for `super` and `self.__x`."""
    tree, (*classes, name) = ast.parse(text), qualified_name.split(".")
    for owner in classes[-1:]:
        function, tree = tree.body, ast.parse(f"class {owner}: pass")
        vars(tree.body[0])["body"] = function
    code = compile(tree, EDITED_FILE.format(index), "exec")
    for wanted in [*classes[-1:], name]:
        code = next(each for each in code.co_consts if getattr(each, "co_name", "") == wanted)
    return code
