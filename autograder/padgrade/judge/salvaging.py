"""Read a module that has syntax errors, so that each costs only the function that it is in."""

import itertools
import re
import warnings

UNLOADED = "__padgrade_unloaded__"  # in the new source, it is called with the index of an error
MAX_JOINED = 40  # lines at the margin that may turn out to be inside one statement

_DEFINES = re.compile(r"\s*(?:(?:async +)?def|class) +(\w+)")
_ASSIGNS = re.compile(r"\s*(\w+) *=")
_OPENS = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}]")


def salvage(source: str, file: str) -> tuple[str, list[SyntaxError]]:
    """Return source that compiles, with every line in its place, and the errors that it had.

    >>> text, errors = salvage("def f(:\\n    pass\\ndef g(): pass", "a.py")
    >>> text, errors[0].lineno
    ('f = __padgrade_unloaded__(0)\\n\\ndef g(): pass', 1)
    """
    salvager = _Salvager(source.split("\n"), file)
    if salvager.error_in(0, len(salvager.lines), ""):
        salvager.mend(0, len(salvager.lines), "")
    return "\n".join(salvager.lines), salvager.errors


class _Salvager:
    """Replaces, in a list of lines, each statement or method that does not compile."""

    def __init__(self, lines: list[str], file: str) -> None:
        self.lines, self.file, self.errors = lines, file, list[SyntaxError]()

    def error_in(self, start: int, stop: int, indent: str) -> SyntaxError | None:
        """Return the error in these lines, which are in a class if they have an indent."""
        above = "\n" * (start - 1) + "class _:\n" if indent else "\n" * start
        try:
            with warnings.catch_warnings(action="ignore"):
                compile(above + "\n".join(self.lines[start:stop]), "", "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as found:
            number = min(getattr(found, "lineno", None) or start + 1, stop)
            words = getattr(found, "msg", None) or str(found)
            return SyntaxError(words, (self.file, number, None, self.lines[number - 1]))
        return None

    def mend(self, start: int, stop: int, indent: str) -> None:
        """Replace each broken statement that has this indent."""
        starts = [i for i in range(start, stop) if i == start or self._opens(i, indent)] + [stop]
        earlier = None
        while len(starts) > 1:
            first, ends = starts[0], self._possible_ends(starts)
            whole = next((end for end in ends if not self.error_in(first, end, indent)), None)
            end = whole or self._end_of_broken(first, ends)
            if not whole:
                text = "\n".join(self.lines[first:end])
                is_rest = not self._name(first, end) and re.search(r"\breturn\b", text)
                self._replace(earlier if is_rest and earlier is not None else first, end, indent)
            earlier = first if whole and self._name(first, end) else None
            starts = starts[starts.index(end) :]

    def _end_of_broken(self, start: int, ends: list[int]) -> int:
        """Return the first of `ends` that is outside any long string, such as a docstring."""
        texts = ((end, "\n".join(self.lines[start:end])) for end in ends)
        return next((end for end, text in texts if text.count('"""') % 2 == 0), ends[0])

    def _opens(self, index: int, indent: str) -> bool:
        line, is_decorated = self.lines[index], self.lines[index - 1].startswith(f"{indent}@")
        return (
            line.startswith(indent) and bool(_OPENS.match(line, len(indent))) and not is_decorated
        )

    def _possible_ends(self, starts: list[int]) -> list[int]:
        """Return where the first statement may end: at any start, up to the next definition's."""
        for count, (start, end) in enumerate(itertools.pairwise(starts[1:MAX_JOINED]), start=2):
            if self._name(start, end):
                return starts[1:count]
        return starts[1:MAX_JOINED]

    def _name(self, start: int, stop: int) -> str:
        """Return the name of the function or class that these lines start with, or ""."""
        header = (line for line in self.lines[start:stop] if not line.lstrip().startswith("@"))
        return found[1] if (found := _DEFINES.match(next(header, ""))) else ""

    def _replace(self, start: int, stop: int, indent: str) -> None:
        name, error = self._name(start, stop), self.error_in(start, stop, indent)
        header = next((i for i in range(start, stop) if self.lines[i].startswith("class ")), stop)
        body = [line for line in self.lines[header:stop] if re.match(r"\s+(def |@)", line)]
        if name and body and not indent:
            self.mend(header + 1, stop, body[0].removesuffix(body[0].lstrip()))
            if not self.error_in(start, stop, indent):
                return
        assigned = _ASSIGNS.match(self.lines[start])
        name = name or (assigned[1] if assigned else "_")
        self.lines[start:stop] = [""] * (stop - start)
        self.lines[start] = f"{indent}{name} = {UNLOADED}({len(self.errors)})"
        self.errors.append(error or SyntaxError())
