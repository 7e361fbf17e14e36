"""What a student did to the cells that were not theirs to change."""

import difflib
from collections.abc import Container

from padgrade.formats import code, names
from padgrade.formats.cells import Cell

ALIKE = 0.8  # of the characters in two lines that are versions of one another
MAX_LINES = 200


def is_copy_of(test: Cell, source: str) -> bool:
    """Whether a cell that has lost its id is this test, edited or from an older release.

    >>> from padgrade.formats.cells import CellType
    >>> test = Cell(CellType.CODE, "assert f(1) == 2\\nassert f(2) == 4")
    >>> is_copy_of(test, "print(1)\\nassert f(1) == 3"), is_copy_of(test, "assert x")
    (True, False)
    """
    ours, theirs = _lines(test.source), _lines(source)
    if not theirs or code.defined(source) - code.defined(test.source):  # it may hold an answer
        return False
    asserted = (line for line in theirs if "assert" in line)
    return set(theirs) <= set(ours) or any(
        difflib.get_close_matches(line, ours, 1, ALIKE) for line in asserted
    )


def _lines(source: str) -> list[str]:
    lines = (line.strip()[:200] for line in source.split("\n", MAX_LINES)[:MAX_LINES])
    return [line for line in lines if line and not line.startswith("#")]


def added(given: Cell, source: str, asked_for: Container[str] = ()) -> list[str]:
    """The statements that only their copy has. A copy of a test must never run, so all that is
    taken from one is definitions, imports and what a question asks for.
    """
    ours = set(map(code.canonical, code.blocks(given.source)))
    new = [block for block in code.blocks(source) if code.canonical(block) not in ours]
    if not given.is_test:
        return new
    return [b for b in new if code.is_definition(b) or any(n in asked_for for n in code.defined(b))]


def spare(given: Cell, source: str, taken: set[str]) -> str:
    """What they added to a cell of ours, but for anything that would replace a name in `taken`."""
    blocks = added(given, source)
    return "\n".join(b for b in blocks if code.is_import(b) or not names.bound(b) & taken).strip()
