"""The class list: a CSV of ids and names, or a platform's own grade sheet."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from padcourse.exercises.personal.rules import ids_in
from padgrade.course.settings import Settings
from padgrade.errors import CourseError
from padgrade.formats.files import safe_name
from padgrade.formats.table import Row, Table, loosely

# Blackboard's downloads know students by "Username", and Canvas's by "ID".
IDS = ["Username", "ID", "Student ID", "Student number", "User ID", "Login", "學號", "学号"]
IDS.append("Student")  # last, since on Canvas it holds the name
NAMES = ["Name", "Full name", "Student name", "姓名", "Student"]
AN_ID = re.compile(r"(?i)(^|[ _]|student|user|net)id\b|login|username|number|e-?mail|[學学][號号]")
NO_GROUP = {"", "-", "–", "—", "?", "none", "n/a", "na", "tbd", "無"}


class Enrolled(NamedTuple):
    id: str  # the name of their folder
    name: str
    group: str


class Groups:
    """Who works with whom, by the roster's `group` column."""

    def __init__(self, students: Iterable[Enrolled] = (), are_standing: bool = True) -> None:
        self.are_standing = are_standing  # and not those of one assignment, from its worksheet
        titles: dict[str, str] = {}
        own: dict[str, set[str]] = {}
        for id, _name, group in students:
            own.setdefault(id, set())
            if group.casefold() not in NO_GROUP:
                own[id].add(titles.setdefault(" ".join(group.casefold().split()), group))
        self.torn = [id for id, groups in own.items() if len(groups) > 1]
        self._groups = {id: min(groups) if len(groups) == 1 else "" for id, groups in own.items()}
        self._by_student = _unambiguous(self._groups.items())
        self._by_title = _unambiguous((title, title) for title in titles.values())

    def of(self, aliases: set[str]) -> str:
        """The group of the student who has these `spellings`, if any."""
        return _look_up(self._by_student, aliases)

    def named(self, *names: str) -> str:
        """The group that a file or folder is named after: by its title, or by several members.

        >>> groups = Groups(Enrolled(id, "", group) for id, group in ["a1", "b1", "c2"])
        >>> [groups.named(name) for name in ("Group 1", "a_b", "a_c", "a")]
        ['1', '1', '', '']
        """
        for name in names:
            if not self._by_title or name.casefold() in self._by_student:
                continue
            for title in (name, re.sub(r"(?i)^(group|team|pair)[ _-]*", "", name)):
                if group := _look_up(self._by_title, spellings(title)):
                    return group
            theirs = [self._groups[id] for id in mentioned(self._groups, name)]
            if len(theirs) > 1 and len(set(theirs)) == 1:
                return theirs[0]
        return ""


def _unambiguous(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each value by the spellings of its name. A spelling that has two values gets neither."""
    found: dict[str, str] = {}
    for name, value in pairs:
        for way in spellings(name) - {"/"}:
            found[way] = value if found.get(way, value) == value else ""
    return found


def _look_up(values: dict[str, str], ways: set[str]) -> str:
    exact_first = sorted(ways & values.keys(), key=lambda way: way.startswith("/"))
    return values[exact_first[0]] if exact_first else ""


def read_roster(settings: Settings) -> dict[str, str]:
    """Each student's name, by the name of their folder."""
    table = _table(settings)
    return {student.id: student.name for student in _enrolled(table)} if table else {}


def read_namesakes(settings: Settings) -> set[str]:
    """The names that Moodle's worksheet, as the roster, gives to more than one student."""
    table = _table(settings)
    if not table or table.column("Identifier") is None:
        return set()
    return {id for id, n in Counter(student.id for student in _enrolled(table)).items() if n > 1}


def read_ids(settings: Settings) -> dict[str, set[str]]:
    """Every id that the roster gives a student, by each of the `spellings` of their folder."""
    if not (table := _table(settings)):
        return {}
    headings = table.rows[0]
    columns = [i for i in range(len(headings)) if AN_ID.search(headings.text(i))]
    found: dict[str, set[str]] = {}
    for student, row in _with_rows(table):
        texts = [student.id, *map(row.text, columns)]
        ids = {id for text in texts for id in ids_in(text)}
        for way in spellings(student.id) - {"/"}:
            found.setdefault(way, set()).update(ids)
    return found


def read_groups(settings: Settings) -> Groups:
    table = _table(settings)
    return Groups(_enrolled(table), table.column("Identifier") is None) if table else Groups()


def _table(settings: Settings) -> Table | None:
    if settings.roster is None:
        return None
    path = settings.path.parent / settings.roster
    if not path.is_file():
        settings.refuse(("roster",), f"there is no file {path}. Put it there, or remove this line.")
    table = Table(path)
    table.start_at(*IDS, "Identifier")
    return table


def _enrolled(table: Table) -> list[Enrolled]:
    return [student for student, _row in _with_rows(table)]


def _with_rows(table: Table) -> list[tuple[Enrolled, Row]]:
    ids, names, rows = table.column(*IDS), table.column(*NAMES), table.rows[1:]
    if table.column("Identifier") is not None:  # Moodle's downloads know students by name
        ids = table.column("Full name")
    if ids is None:
        if not re.search(r"\d", table.rows[0].text(0)):
            raise CourseError(f"{table.path} has no column of ids. Start it with the line: id,name")
        ids, names, rows = 0, 1, table.rows  # it has no headings
    parts = (
        [names] if names is not None else [table.column("First name"), table.column("Last name")]
    )
    group = table.column("Group")

    def enrolled(row: Row) -> Enrolled:
        name = " ".join(row.text(i) for i in parts if i != ids).strip()
        return Enrolled(safe_name(row.text(ids)), name, row.text(group))

    return [(enrolled(row), row) for row in rows if row.text(ids)]


def mentioned(ids: Iterable[str], text: str) -> list[str]:
    """The ids that stand in the text as whole words."""
    text = text.casefold()
    within = (id for id in ids if id.casefold() in text)
    return [
        s for s in within if re.search(rf"(?<![^\W_]){re.escape(s.casefold())}(?![^\W_])", text)
    ]


def spellings(name: str) -> set[str]:
    """Moodle drops punctuation from the names in a download. No folder's name has the slash."""
    return {name.casefold(), f"/{loosely(name)}"}
