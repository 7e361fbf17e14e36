"""The class list: a CSV of ids and names, or a platform's own grade sheet."""

import re
import unicodedata

from padgrade.course.files import CourseError
from padgrade.course.lms.table import Table, plain
from padgrade.course.settings import Settings

# Blackboard's downloads know students by "Username", and Canvas's by "ID".
IDS = [
    "Username",
    "ID",
    "Student ID",
    "Student number",
    "User ID",
    "Login",
    "學號",
    "学号",
    "Student",
]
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
        folder_name(row.text(ids)): " ".join(row.text(i) for i in parts if i != ids).strip()
        for row in rows
        if row.text(ids)
    }


def spellings(name: str) -> set[str]:
    """Moodle drops punctuation from the names in a download. No folder's name has the slash."""
    return {name.casefold(), f"/{plain(name)}"}


def folder_name(name: str) -> str:
    """A name that is one folder on every system, and that nbgrader can work with.

    >>> folder_name("../x"), folder_name("Doe, 陳 "), folder_name("..")
    ('_x', 'Doe, 陳', '_')
    """
    name = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", name))
    name = re.sub(r'[\\/:*?"<>|\[\]]', "_", name).encode()[:200].decode(errors="ignore")
    return name.strip(". ") or "_"
