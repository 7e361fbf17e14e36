"""Call a student's function and record what happens. This is the only part that runs beside it."""

import contextlib
import io
import itertools
import linecache
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FrameType
from typing import Any

import numpy as np

from padgrade.authoring.model import Case
from padgrade.authoring.values import MAX_VALUES
from padgrade.judge import guard
from padgrade.judge.outcome import MAX_TEXT, Kind, Outcome, returned
from padlib.language import _


class Printed(io.StringIO):
    """Stands in for the screen, and keeps only the start of what it is given."""

    def __init__(self, most: int = MAX_TEXT) -> None:
        super().__init__()
        self.most = most

    def write(self, text: str) -> int:
        super().write(text[: max(self.most - self.tell(), 0)])
        return len(text)

    @contextlib.contextmanager
    def capturing(self) -> Iterator[None]:
        with contextlib.redirect_stdout(self), contextlib.redirect_stderr(self):
            yield


def call(
    answer: Any,
    case: Case,
    may_call: Sequence[str],
    on_error: Callable[[BaseException], object] = id,
) -> Outcome:
    """Call `answer` on arguments that it may change. Only an interrupt gets out of here.

    The caller has `guard.doors_fitted`, once for all the cases.
    """
    if not callable(answer):
        words = _("could not be called: that name now holds a {type}")
        return Outcome(Kind.OTHER, text=words.format(type=type(answer).__name__))
    printed, own = Printed(), guard.Guard(may_call)
    # Set by hand, since a `with` for each would take longer than most answers do.
    earlier = sys.stdout, sys.stderr, guard.active_guard
    try:
        try:
            sys.stdout, sys.stderr, guard.active_guard = printed, printed, own
            result = finished(answer(*case))
        finally:
            sys.stdout, sys.stderr, guard.active_guard = earlier
        outcome = returned(result, printed.getvalue())
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        on_error(error)
        code = _frames(error)[-1][0].f_code
        if isinstance(error, NotImplementedError) and _is_blank(code):
            outcome = Outcome(Kind.BLANK, text=code.co_name)
        else:
            text = _("raised {error}").format(error=describe(error))
            outcome = Outcome(Kind.OTHER, None, text, printed.getvalue(), type_of(error))
    return Outcome(Kind.FORBIDDEN, text=own.caught) if own.caught else outcome


def finished(result: Any) -> Any:
    """A generator does its work as it is read."""
    is_lazy = isinstance(result, Iterator)
    return list(itertools.islice(result, MAX_VALUES + 1)) if is_lazy else result


def changed_arguments(before: Case, after: Case) -> Iterator[int]:
    """The places of the arrays and lists that a call has written into."""
    for place, (old, new) in enumerate(zip(before, after, strict=True)):
        if (
            isinstance(old, np.ndarray) and (old.shape, old.tobytes()) != (new.shape, new.tobytes())
        ) or (isinstance(old, list) and repr(old) != repr(new)):
            yield place


def _is_blank(code: CodeType) -> bool:
    """Whether a function only raises. If it does more, its author forgot to delete that line."""
    return code.co_names == ("NotImplementedError",) and code.co_nlocals == code.co_argcount


def _frames(error: BaseException) -> list[tuple[FrameType, int]]:
    return list(traceback.walk_tb(error.__traceback__))


def type_of(error: BaseException) -> str:
    usual = (kind for kind in (MemoryError, SyntaxError) if isinstance(error, kind))
    return next(usual, type(error)).__name__


def describe(error: BaseException) -> str:
    """An error's type and message, and the student's own line that led to it."""
    if isinstance(error, SyntaxError):
        return _at_line(f"SyntaxError: {error.msg}", error.lineno, error.text or "")
    try:
        message = str(error).strip()[: MAX_TEXT // 2]
    except Exception:
        message = ""
    text = f"{type_of(error)}: {message}" if message else type_of(error)
    for frame, number in reversed(_frames(error)):
        if frame.f_globals.get("__name__") == "__main__":
            line = linecache.getline(frame.f_code.co_filename, number)
            if line.strip():
                return _at_line(text, number, line)
    return text


def _at_line(error: str, number: int | None, line: str) -> str:
    where = _("at line {number}: {code}").format(number=number, code=line.strip()[:120])
    return f"{error}\n{where}"
