"""Find the passes that may not be the student's doing, and hold them for a person."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import filterfalse
from pathlib import PurePosixPath

from padgrade import code
from padgrade.execution.result import is_named
from padgrade.execution.verdicts import RunVerdicts
from padgrade.formats.cells import Cell
from padgrade.formats.files import Files
from padgrade.formats.notes import Code, Note, note
from padgrade.judge.verdict import State, Verdict
from padlib.language import _

LENIENT = "lenient"  # the tag of a test that its author knows a blank or wrong work may pass
TOOL = re.compile(r"assert|check|verify|test|close|equal|approx")  # in a function's name
LISTING = re.compile(r"\b(listdir|scandir|iterdir|[ir]?glob|walk)\(")
PYTEST_FILES = re.compile(r"conftest\.py|test_.*\.py|.*_test\.py|.*\.(ini|cfg|toml)")


def is_lenient(test: Cell) -> bool:
    """Whether the author has said that any pass of this test counts."""
    return LENIENT in test.metadata.get("tags", [])


def doubt_passes(marked: RunVerdicts, cells: list[Cell], lax: Mapping[str, str]) -> list[Note]:
    """Return a note for each test in `lax` that earned marks. They stand, but are pending."""
    doubted = (cell for cell in cells if cell.grade_id in lax.keys() & marked.verdicts.keys())
    return [
        note(Code.DOUBTFUL_PASS, test.mark_name, lax[test.grade_id], holds=(test.grade_id,))
        for test in doubted
        if marked.verdicts[test.grade_id].share > 0
    ]


def withhold_pass(marked: RunVerdicts, test: Cell, cause: str) -> None:
    """Withhold what a test earned, since `cause` may have earned it."""
    if marked.verdicts[test.grade_id].share > 0 and not is_lenient(test):
        advice, name = _("The course staff will look at it."), test.mark_name
        held = Verdict(name, _("not marked yet"), advice=advice, state=State.WITHHELD)
        marked.enter(test, held, None)
        marked.notes.append(note(Code.DOUBTFUL_PASS, name, cause, holds=(test.grade_id,)))


def doubt_hidden_files(marked: RunVerdicts, cells: list[Cell], hidden: Collection[str]) -> None:
    """Withhold each pass if the student's code names a file that only hidden tests use."""
    own = "\n".join(cell.source for cell in cells if cell.is_code and _is_theirs(cell))
    if used := [name for name in sorted(hidden) if is_named(name.replace("/__init__", ""), own)]:
        for test in (cell for cell in cells if cell.grade_id in marked.verdicts):
            withhold_pass(marked, test, f"their use of {used[0]}")


def trick(test: Cell, agreeable: Iterable[str], cells: list[Cell], helpers: str) -> str:
    """Return what of the student's may have fooled a test, or "".

    `agreeable` names the test's values that agree with anything, such as "ANY" or "class Same".
    One that the instructor's code names too, in the notebook or in `helpers`, is taken for theirs.
    """
    given = _blocks(c for c in cells if c is test or not (c.is_test or _is_theirs(c)))
    ours = "\n".join([helpers, *filterfalse(code.is_import, given)])
    theirs = _blocks(filter(_is_theirs, cells))
    for kind in agreeable:
        sign = re.compile(r"(Mock|patch)\b" if kind == "Mock" else rf"\b{re.escape(kind)}\b")
        if not sign.search(ours) or (kind == "ANY" and any(map(sign.search, theirs))):
            return f"a value that agrees with anything ({kind[:40]})"
    replaced = _replaced_tools(test, cells)
    return f"their own {min(replaced)}" if replaced else ""


def _replaced_tools(test: Cell, cells: list[Cell]) -> set[str]:
    """Return the functions that the test checks with, and whose place their code has taken."""
    used = code.names_read(test.assertions) - code.names_bound(test.assertions)
    asked = {name for cell in cells if cell.is_answer for name in code.defined(cell.released)}
    if not (tools := set(filter(TOOL.search, used)) - asked):
        return set()
    given = _blocks(filterfalse(_is_theirs, cells))
    tools &= code.names_bound("\n".join(filter(code.is_definition, given)))
    ours, theirs = set(map(code.canonical, given)), _blocks(filter(_is_theirs, cells))
    changed = (block for block in theirs if code.canonical(block) not in ours)
    return tools & {name for block in changed for name in code.defined(block)}


def _blocks(cells: Iterable[Cell]) -> list[str]:
    return [block for cell in cells for block in code.blocks(cell.source)]


def _is_theirs(cell: Cell) -> bool:
    return cell.is_answer or cell.is_students


def helper_code(files: Files, theirs: Collection[str]) -> str:
    """Return the code of the instructor's modules."""
    ours = (files[name] for name in files if name.endswith(".py") and name not in theirs)
    return b"\n".join(ours).decode(errors="replace")


def reached_by_tests(theirs: Collection[str], cells: list[Cell], helpers: str) -> list[str]:
    """Return the handed-in files that the instructor's code may read, import or be set up by."""
    ours = "\n".join([helpers, *(cell.source for cell in cells if not _is_theirs(cell))])
    own = "\n".join(cell.source for cell in cells if _is_theirs(cell))

    def is_reached(path: PurePosixPath) -> bool:
        module = re.escape(path.parts[0].partition(".")[0])  # a package would hide our module too
        if path.name in ours or re.search(rf"\b(from|import) (.*, *)?{module}\b", ours):
            return True
        if path.suffix == ".pyc" or ("pytest" in ours and PYTEST_FILES.fullmatch(path.name)):
            return True
        # Our code may build its name, as in "*.csv" or f"{n}.csv", or find it in a folder.
        is_built = re.search(rf"""([*}}'"]|%\w+){re.escape(path.suffix)}['"]""", ours)
        is_listed = path.suffix != ".py" and LISTING.search(ours)
        return bool(is_built or is_listed) and not is_named(path.name, own)

    return sorted(name for name in theirs if is_reached(PurePosixPath(name)))
