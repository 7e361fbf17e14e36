"""Read the class list: a CSV of ids and names or a platform's grade sheet, and who was pulled."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from padgrade.course.settings import Settings
from padgrade.errors import CourseError
from padgrade.formats.files import read_record, safe_name
from padgrade.formats.table import Row, Table, match_key
from padgrade.formats.text import read_bytes

PULLED = "platform-roster.json"  # in the course's folder: everyone whom a pull has met

MAX_NAME = 255  # characters in the name of a file
# The first that a roster has names a student who has no folder. Any of their ids finds them.
ID_HEADINGS = ["ID", "Username", "Student ID", "Student number", "User ID", "Login", "學號", "学号"]
ID_HEADINGS.append("Student")  # last, since on Canvas it holds the name
NAME_HEADINGS = ["Name", "Full name", "Student name", "姓名", "Student"]
ANY_ID = re.compile(r"(?i)(^|[ _]|student|user|net)id\b|login|username|number|e-?mail|[學学][號号]")
NO_GROUP = {"", "-", "–", "—", "?", "none", "n/a", "na", "#n/a", "0", "tbd", "無"}
NO_GROUP |= {"no group", "no groups", "unassigned", "solo", "alone", "individual"}


class RosterRow(NamedTuple):
    """One student, as the roster lists them."""

    id: str  # the name of their folder
    name: str = ""
    group: str = ""
    other_ids: tuple[str, ...] = ()  # their login, student number, email address and so on


class NameIndex:
    """Finds a name as it is written; or else, if just one fits, in other capitals or punctuation.

    >>> index = NameIndex(["Doe, Jane", "a.b", "ab"])
    >>> index.find("doe, jane"), index.find("Doe Jane", loose=True), index.find("a-b", loose=True)
    ('Doe, Jane', 'Doe, Jane', '')
    """

    def __init__(self, names: Iterable[str], aliases: Mapping[str, str] | None = None) -> None:
        self.names, self.aliases = set(names), aliases or {}  # each alias is an `id_key`
        self.by_case, self.by_letters = defaultdict(list), defaultdict(list)
        for name in self.names:
            self.by_case[name.casefold()].append(name)
            self.by_letters[match_key(name)].append(name)

    def find(self, name: str, loose: bool = False) -> str:
        """Return the name as the index has it, or "". Only `loose` ignores punctuation."""
        if name in self.names:
            return name
        found = self.by_case.get(name.casefold(), [])
        if not found and loose and match_key(name):
            found = self.by_letters.get(match_key(name), [])
        return found[0] if len(found) == 1 else self.aliases.get(id_key(name), "")


def id_key(id: str) -> str:
    """Return an id without its capitals, or the leading zeros that a spreadsheet drops."""
    return id.lstrip("0") if id.isdecimal() else id.casefold()


def addresses(ids: Iterable[str]) -> set[str]:
    """Return the email addresses among these ids, in small letters."""
    return {id.casefold() for id in ids if "@" in id}


def mentions(text: str) -> set[str]:
    """Return, in small letters, each piece of a text that may be an id, since it splits no word.

    >>> sorted(mentions("HW_a.b"))
    ['a', 'a.b', 'b', 'hw', 'hw_a', 'hw_a.b']
    """
    text = text.casefold()
    starts = [edge.start() for edge in re.finditer(r"(?<![^\W_])", text)][:MAX_NAME]
    ends = [edge.start() for edge in re.finditer(r"(?![^\W_])", text)][:MAX_NAME]
    return {text[start:end] for start in starts for end in ends if 0 < end - start <= MAX_NAME}


class Roster:
    """The students and their groups. It is empty if the course names no roster."""

    def __init__(self, rows: Iterable[RosterRow] = (), is_worksheet: bool = False) -> None:
        self.rows = rows = list(rows)
        self.is_given = bool(rows)  # by staff, and not only by a pull
        self.users: dict[str, str] = {}  # the id of each of the platform's users
        self.is_worksheet = is_worksheet  # Moodle's, whose groups are one assignment's
        self.students = {row.id: row for row in rows}
        owners = defaultdict(set)
        for row in rows:
            for id in row.other_ids:
                owners[id_key(safe_name(id))].add(row.id)
        aliases = {id: min(own) for id, own in owners.items() if id and len(own) == 1}
        self.ids = NameIndex(self.students, aliases)
        self.by_name, self.by_word = defaultdict(list), defaultdict(list)
        for row in self.students.values():
            self.by_name[name := _name_key(row.name or row.id)].append(row.id)
            for word in name.split():
                self.by_word[word].append(row.id)

        titles: dict[str, str] = {}  # the first spelling of each group's name
        memberships = defaultdict(set)
        for row in (row for row in rows if row.group.casefold() not in NO_GROUP):
            title = titles.setdefault(" ".join(row.group.casefold().split()), row.group)
            memberships[row.id].add(title)
        self.in_two_groups = [id for id, groups in memberships.items() if len(groups) > 1]
        self.groups = {id: min(groups) for id, groups in memberships.items() if len(groups) == 1}
        self.titles = NameIndex(titles.values())
        self.members: dict[str, list[str]] = defaultdict(list)  # by group
        for id, group in self.groups.items():
            self.members[group].append(id)

    def __len__(self) -> int:
        return len(self.students)

    def with_pulled(self, pulled: Mapping[str, RosterRow]) -> "Roster":
        """Return this roster with the platform's users in it. Whoever it has keeps their id."""
        if not pulled:
            return self
        names = Counter(_name_key(row.name) for row in pulled.values())
        ids = {user: self._id_of(row, names[_name_key(row.name)]) for user, row in pulled.items()}
        claims, merged, added = Counter(ids.values()), dict[str, RosterRow](), []
        for user, row in pulled.items():
            if ids[user] and claims[ids[user]] == 1:
                merged[ids[user]] = row
            else:
                ids[user] = f"{row.id} ({user})" if row.id in self.students else row.id
                added.append(row._replace(id=ids[user]))

        def enriched(own: RosterRow) -> RosterRow:
            if not (row := merged.get(own.id)):
                return own
            as_pulled = [] if self.ids.find(row.id) else [row.id]  # unless it is another's here
            other_ids = (*own.other_ids, *as_pulled, *row.other_ids)
            return own._replace(name=own.name or row.name, other_ids=other_ids)

        roster = Roster([*map(enriched, self.rows), *added], self.is_worksheet)
        roster.is_given, roster.users = self.is_given, ids
        return roster

    def _id_of(self, row: RosterRow, namesakes: int) -> str:
        """Return our id for one of the platform's users, or "". A name is the last resort."""
        if by_id := next(filter(None, map(self.ids.find, row.other_ids)), ""):
            return by_id
        named = self.named(row.name) if namesakes == 1 else []
        found = self.ids.find(row.id) or (named[0] if len(named) == 1 else "")
        # Two addresses that differ outweigh a name, or a number that may be of another kind.
        differ = found and addresses(row.other_ids) and addresses(self.students[found].other_ids)
        return "" if differ else found

    def named(self, name: str) -> list[str]:
        """Return the students who have this name, with its words in any order."""
        return self.by_name.get(_name_key(name), [])

    def group_named(self, name: str) -> str:
        """Return the group that a file or folder is named after, by its title or by its members.

        >>> roster = Roster(RosterRow(id, "", group) for id, group in ["a1", "b1", "c2"])
        >>> [roster.group_named(name) for name in ("Group 1", "a_b", "a_c", "a")]
        ['1', '1', '', '']
        """
        if not self.groups or self.ids.find(name):
            return ""
        for title in (name, re.sub(r"(?i)^(group|team|pair)[ _-]*", "", name)):
            if group := self.titles.find(title, loose=True):
                return group
        groups = [self.groups.get(id, "") for id in self.mentioned_in(name)]
        return groups[0] if len(groups) > 1 and len(set(groups)) == 1 else ""

    def mentioned_in(self, text: str) -> set[str]:
        """Return the students whose id stands in the text, or else one of their other ids."""
        pieces, index = mentions(text), self.ids
        by_id = {id for piece in pieces for id in index.by_case.get(piece, [])}
        return by_id or {index.aliases[piece] for piece in pieces if piece in index.aliases}

    def meant_by(self, text: str) -> set[str]:
        """Return whom a file's name may mean. One student's username may be another's surname."""
        if exact := self.ids.find(text):
            return {exact}
        if named := self.named(text):
            return set(named)
        ids = (word for word in _name_key(text).split() if self.ids.find(word))
        return self.mentioned_in(text).union(*(self.by_word.get(word, []) for word in ids))


NO_ROSTER = Roster()


def _name_key(name: str) -> str:
    return " ".join(sorted(map(match_key, re.split(r"[\s,_]+", name.strip()))))


def read_roster(settings: Settings) -> Roster:
    """Read the roster that `course.toml` names, and add everyone whom a pull has met."""
    path = settings.path.with_name(PULLED)
    return _with_pulled(given_roster(settings), path, path.read_bytes() if path.exists() else b"")


@functools.lru_cache(1)
def _with_pulled(given: Roster, path: Path, _data: bytes) -> Roster:
    return given.with_pulled(pulled_rows(read_record(path)))


def pulled_rows(record: Mapping[str, Any]) -> dict[str, RosterRow]:
    """Return the rows in the pulled roster's file, by the platform's user."""
    users = record.get("users", {}).items()
    return {user: RosterRow(u["id"], u["name"], other_ids=tuple(u["aliases"])) for user, u in users}


def given_roster(settings: Settings) -> Roster:
    """Read the roster that `course.toml` names."""
    if settings.roster is None:
        return NO_ROSTER
    path = settings.path.parent / settings.roster
    if not path.is_file():
        settings.refuse(("roster",), f"there is no file {path}. Put it there, or remove this line.")
    return _parse_roster(path, read_bytes(path))


@functools.lru_cache(1)
def _parse_roster(path: Path, data: bytes) -> Roster:
    """Return the roster in a file's bytes. Callers share it, and so must not change it."""
    table = Table(path, data)
    table.start_at(*ID_HEADINGS, "Identifier")

    headings, *rows = table.rows
    is_worksheet = table.column("Identifier") is not None
    # Moodle's downloads know students by name.
    ids = table.column("Full name") if is_worksheet else table.column(*ID_HEADINGS)
    names = table.column(*NAME_HEADINGS)
    if ids is None:
        if not re.search(r"\d", headings.text(0)):
            raise CourseError(f"{path} has no column of ids. Start it with the line: id,name")
        ids, names, rows = 0, 1, table.rows  # it has no headings
    name_parts = (
        [table.column("First name"), table.column("Last name")] if names is None else [names]
    )
    other_ids = [index for index in range(len(headings)) if ANY_ID.search(headings.text(index))]
    group = table.column("Group")

    uses = Counter(row.text(ids) for row in rows)

    def read_row(row: Row) -> RosterRow:
        id = table.id(row, ids)
        name = " ".join(row.text(index) for index in name_parts if index != ids).strip()
        others = tuple(filter(None, map(row.text, other_ids)))
        if is_worksheet and uses[id] > 1:  # a namesake's number differs for each assignment
            number = re.sub(r"\D", "", row.text(table.column("Identifier")))
            address = next((each for each in others if "@" in each), number)
            id, name, others = f"{id} ({address})", id, (*others, f"{id} ({number})")
        return RosterRow(safe_name(id), name, row.text(group), others)

    return Roster((read_row(row) for row in rows if row.text(ids)), is_worksheet)
