"""The one error that the command shows in place of a traceback, and help in wording messages."""

import difflib
import re
import shlex
import sys
from collections.abc import Iterable


class CourseError(Exception):
    """Something that the user can fix. The message names the cause and the cure."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or else lists them.

    >>> suggestion("grase", ["grace", "cap"]), suggestion("x", ["grace", "cap"])
    ('Did you mean grace?', 'Choose from: grace, cap.')
    """
    known = {choice.lower(): choice for choice in choices}
    starts = [choice for choice in known if choice.startswith(word.lower()) and word]
    if close := starts or difflib.get_close_matches(word.lower(), known, 1):
        return f"Did you mean {known[close[0]]}?"
    return f"Choose from: {', '.join(list(known.values())[:40])}."


def shell_quote(argument: str) -> str:
    """Return an argument as it is typed in this system's terminal. cmd has no single quotes."""
    if sys.platform != "win32":
        return shlex.quote(argument)
    # Students choose some names, and cmd or PowerShell would act on these signs inside quotes.
    inert = re.sub(r'["“”„$`%]', "_", argument)
    return inert if re.fullmatch(r"[\w.:/\\-]+", inert) else f'"{inert}"'


def writable(value: object) -> str:
    """Return text that any file can hold. Students' files and their names may hold surrogates."""
    return str(value).encode(errors="replace").decode()
