"""Call a student's function and record what happens. This is the only part that runs beside it.

For follow-through, right functions stand in for their wrong earlier ones during the call.
"""

import contextlib
import functools
import io
import itertools
import linecache
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import Parameter, Signature, signature
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from padgrade.authoring.drivers import DRIVER_FILE, Driven, Driver
from padgrade.authoring.keys import call_text
from padgrade.authoring.model import Case, Exercise
from padgrade.authoring.values import MAX_VALUES, NotPlain, Packed, unpack
from padgrade.judge import guard
from padgrade.judge.outcome import MAX_TEXT, Kind, Outcome, returned
from padlib.language import _


class Printed(io.StringIO):
    """Stands in for the screen, and keeps only the start of what it is given."""

    def __init__(self, most: int = MAX_TEXT) -> None:
        super().__init__()
        self.most = most

    def write(self, text: str) -> int:
        """Keep as much of the text as there is room for."""
        super().write(text[: max(self.most - self.tell(), 0)])
        return len(text)

    @contextlib.contextmanager
    def capturing(self) -> Iterator[None]:
        """Take the place of stdout and stderr."""
        with contextlib.redirect_stdout(self), contextlib.redirect_stderr(self):
            yield


def call(
    answer: Any,
    case: Case,
    may_call: Sequence[str],
    on_error: Callable[[BaseException], object] = id,
    forbid: Sequence[str] = (),
) -> Outcome:
    """Call `answer` on arguments that it may change. Only an interrupt gets out of here.

    The caller has `guard.hooks_installed`, once for all the cases.
    """
    if not callable(answer):
        words = _("could not be called: that name now holds a {type}")
        return Outcome(Kind.OTHER, text=words.format(type=type(answer).__name__))
    printed, own = Printed(), guard.Guard(may_call, forbid)
    # Set by hand, since a `with` for each would take longer than most answers do.
    earlier = sys.stdout, sys.stderr, guard.active_guard
    try:
        try:
            sys.stdout, sys.stderr, guard.active_guard = printed, printed, own
            with guard.forbidding_calls(forbid):
                result = consume_iterator(answer(*case))
        finally:
            sys.stdout, sys.stderr, guard.active_guard = earlier
        outcome = returned(result, printed.getvalue())
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        on_error(error)
        outcome = raised(error, printed.getvalue())
    return Outcome(Kind.FORBIDDEN, text=own.caught) if own.caught else outcome


def raised(error: BaseException, printed: str = "") -> Outcome:
    """Return the outcome of a call that ended in this error."""
    codes = [frame.f_code for frame, _line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, NotImplementedError) and codes and _is_blank(codes[-1]):
        return Outcome(Kind.BLANK, text=codes[-1].co_name)
    text = _("raised {error}").format(error=describe(error))
    file, line, _code = _own_line(error) or ("", None, "")
    return Outcome(Kind.OTHER, None, text, printed, type_of(error), line, file=file)


def answer_in(variables: dict[str, Any], name: str, driver: Driver | None) -> Any:
    """Return what to call for an exercise: the student's function, or a driver with their work."""
    if driver is None:
        return variables.get(name)
    return Driven(driver, {driver.of: guard.as_their_own(variables.get(driver.of), variables)})


def consume_iterator(result: Any) -> Any:
    """Return a result with any generator read, since that does its work as it is read."""
    is_lazy = isinstance(result, Iterator)
    return list(itertools.islice(result, MAX_VALUES + 1)) if is_lazy else result


def changed_arguments(before: Case, after: Case) -> Iterator[int]:
    """Yield the indices of the arrays and lists that a call has written into."""
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        if isinstance(old, np.ndarray) and (old.shape, old.tobytes()) != (new.shape, new.tobytes()):
            yield index
        if isinstance(old, list) and repr(old) != repr(new):
            yield index


def _is_blank(code: CodeType) -> bool:
    """Return whether a function only raises. If it does more, that line was just left in."""
    return code.co_names == ("NotImplementedError",) and code.co_nlocals == code.co_argcount


def type_of(error: BaseException) -> str:
    """Return the name of an error's type, with NumPy's MemoryError and the like as the usual."""
    usual = (kind for kind in (MemoryError, SyntaxError) if isinstance(error, kind))
    return next(usual, type(error)).__name__


def describe(error: BaseException) -> str:
    """Return an error's type and message, and the student's own line that led to it."""
    try:
        message = error.msg if isinstance(error, SyntaxError) else str(error).strip()
        message = str(message).replace(f"{Path.cwd()}{os.sep}", "")  # the grader's own folder
    except Exception:
        message = ""
    text = f"{type_of(error)}: {message[: MAX_TEXT // 2]}" if message else type_of(error)
    if found := _own_line(error):
        file, number, line = found
        words = _("at line {number} of {file}: {code}") if file else _("at line {number}: {code}")
        return f"{text}\n" + words.format(file=file, number=number, code=line.strip()[:120])
    frames = traceback.extract_tb(error.__traceback__)
    for frame in [each for each in frames if each.filename == DRIVER_FILE][-1:]:
        return f"{text}\n" + _("in the check, at: {code}").format(code=frame.line)
    return text


def _own_line(error: BaseException) -> tuple[str, int | None, str] | None:
    """Return the module, if it is in one, the number and the text of their last line to run."""
    if isinstance(error, SyntaxError):
        file = Path(str(error.filename))
        is_module = file.suffix == ".py" and not file.is_absolute()  # as `salvage` names it
        return file.as_posix() if is_module else "", error.lineno, error.text or ""
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        if guard.is_students(frame.f_globals):
            line = linecache.getline(frame.f_code.co_filename, number)
            if line.strip():
                return frame.f_globals.get(guard.ANSWER, ""), number, line
    return None


class Recorded(NamedTuple):
    """Stands in for an instructor's function, whose code is never sent."""

    name: str
    parameters: Sequence[str]
    results: Mapping[str, Packed]  # by `call_text`


@contextlib.contextmanager
def replacing(variables: dict[str, Any], ours: dict[str, Any]) -> Iterator[None]:
    """Put `ours` among the variables, and afterwards put back what was there."""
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
        ours = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in right.parameters]
        self.count = len(ours) or None  # of the arguments that the right function is given
        self.signatures = [Signature(ours)]
        with contextlib.suppress(TypeError, ValueError):
            self.signatures.insert(0, signature(theirs))  # it may have other parameters

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        for case in self._readings(arguments, keywords):
            if result := self._result(case):
                self.was_used = True
                with guard.unguarded():
                    return result()
        self.was_short = isinstance(self.right, Recorded)
        return self.theirs(*arguments, **keywords)

    def _readings(self, arguments: Case, keywords: dict[str, Any]) -> Iterator[Case]:
        """Yield the right function's arguments for a call, by each signature that it fits."""
        if len(arguments) == self.count and not keywords:  # as is usual, and binding is slow
            yield arguments
            return
        for each in self.signatures:
            try:
                bound = each.bind(*arguments, **keywords)
            except TypeError:
                continue
            bound.apply_defaults()
            yield bound.args[: self.count]

    def _result(self, case: Case) -> Callable[[], Any] | None:
        right = self.right
        if isinstance(right, Exercise):  # or a stand-in for one axis would do the work for two
            return (lambda: right.reference(*case)) if _axes(case) == _usual_axes(right) else None
        with contextlib.suppress(NotPlain), guard.unguarded():
            if (call := call_text(case)) in right.results:
                return lambda: unpack(right.results[call])
        return None


@functools.cache
def _usual_axes(exercise: Exercise) -> list[int]:
    with guard.unguarded():
        return _axes(exercise.listed_examples()[0])


def _axes(arguments: Case) -> list[int]:
    return [(a if isinstance(a, np.ndarray) else np.array(a, dtype=object)).ndim for a in arguments]
