"""The class list: a CSV of ids and names, or a platform's own grade sheet."""

import re

from padgrade.course.settings import Settings
from padgrade.errors import CourseError
from padgrade.formats.files import safe_name
from padgrade.formats.table import Table, loosely

# Blackboard's downloads know students by "Username", and Canvas's by "ID".
IDS = ["Username", "ID", "Student ID", "Student number", "User ID", "Login", "學號", "学号"]
IDS.append("Student")  # last, since on Canvas it holds the name
NAMES = ["Name", "Full name", "Student name", "姓名", "Student"]


def read_roster(settings: Settings) -> dict[str, str]:
    """Each student's name, by the name of their folder."""
    if settings.roster is None:
        return {}
    path = settings.path.parent / settings.roster
    if not path.is_file():
        settings.refuse(("roster",), f"there is no file {path}. Put it there, or remove this line.")
    table = Table(path)
    table.start_at(*IDS, "Identifier")
    ids, names, rows = table.column(*IDS), table.column(*NAMES), table.rows[1:]
    if table.column("Identifier") is not None:  # Moodle's downloads know students by name
        ids = table.column("Full name")
    if ids is None:
        if not re.search(r"\d", table.rows[0].text(0)):
            raise CourseError(f"{path} has no column of ids. Start it with the line: id,name")
        ids, names, rows = 0, 1, table.rows  # it has no headings
    parts = (
        [names] if names is not None else [table.column("First name"), table.column("Last name")]
    )
    return {
        safe_name(row.text(ids)): " ".join(row.text(i) for i in parts if i != ids).strip()
        for row in rows
        if row.text(ids)
    }


def spellings(name: str) -> set[str]:
    """Moodle drops punctuation from the names in a download. No folder's name has the slash."""
    return {name.casefold(), f"/{loosely(name)}"}
