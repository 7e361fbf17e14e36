from typing import Any

from padcourse import ID_CELL as ID_CELL  # MOVED


# TEMPORARY
def course_code(cells: Any) -> str:
    from padcourse import variants

    return variants.course_code(cells)


def typed_ids(cells: Any) -> list[str]:
    from padcourse import variants

    return variants.typed_ids(cells)


def shows_the_rule(cell: Any) -> bool:
    return bool(cell.is_demo and cell.source.startswith("show_rule("))
