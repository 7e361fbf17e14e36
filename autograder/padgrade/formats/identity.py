"""The student id and the course code in a notebook of lesson 11, read without running it."""

import ast
from collections.abc import Iterable

from padgrade.formats import code
from padgrade.formats.cells import Cell

ID_CELL = "rule_id_answer"  # its grade id


def typed_ids(cells: Iterable[Cell]) -> list[str]:
    """One for each cell that sets it: that of its own cell first, and then from the last up."""
    last_first = list(cells)[::-1]
    in_order = sorted(last_first, key=lambda cell: cell.grade_id != ID_CELL)
    return list(filter(None, (_last_value("student_id", [cell]) for cell in in_order)))


def course_code(cells: Iterable[Cell]) -> str:
    return _last_value("course_code", cells)


def shows_the_rule(cell: Cell) -> bool:
    return cell.is_demo and cell.source.startswith("show_rule(")


def _last_value(name: str, cells: Iterable[Cell]) -> str:
    """The last text or whole number that is given to a name, at the left margin."""
    found = ""
    for cell in (cell for cell in cells if name in cell.source and cell.is_code):
        for block in (block for block in code.blocks(cell.source) if name in code.defined(block)):
            for statement in getattr(code.parse(block), "body", []):
                match statement:
                    case ast.Assign([ast.Name(target)], ast.Constant(str() | int() as value)) | (
                        ast.AnnAssign(ast.Name(target), _, ast.Constant(str() | int() as value))
                    ) if target == name:
                        found = _text(value) or found
    return found


def _text(value: str | int) -> str:
    return "" if isinstance(value, int) and value.bit_length() > 1_000 else str(value)
