"""Find whose marks go in each row of a grade sheet. A doubtful match is no match."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from padgrade.course.handed_in import Origin, Platform
from padgrade.formats.files import safe_name
from padgrade.formats.table import loosely
from padgrade.lms.rows import Person
from padgrade.marks.marks import StudentMarks


class Pair(NamedTuple):
    person: Person
    student: StudentMarks
    by_group: bool = False  # by the sheet's own Group column

    @property
    def label(self) -> str:
        person = self.person
        return (
            f"{person.name or person.key} ({person.group})" if self.by_group else self.student.label
        )


@dataclass
class Matches:
    pairs: list[Pair] = field(default_factory=list)
    rows_left: list[Person] = field(default_factory=list)
    work_left: list[StudentMarks] = field(default_factory=list)


def match(platform: Platform, people: list[Person], everyone: list[StudentMarks]) -> Matches:
    """A row goes to the one piece of work that claims it, or else to a student with none."""
    index, claims = _Index(platform, people, everyone), defaultdict(list)
    for student in everyone:
        for pair in index.claims(student):
            claims[id(pair.person)].append(pair)

    found, placed = Matches(), set[str]()
    for person in people:
        with_work = [pair for pair in claims[id(person)] if not pair.student.is_missing]
        rivals = {
            (p.student.group, "") if p.student.group else ("", p.student.id) for p in with_work
        }
        if claims[id(person)] and len(rivals) <= 1:
            found.pairs.append((with_work or claims[id(person)])[0])
            placed |= {pair.student.folder for pair in with_work}
        else:
            found.rows_left.append(person)
    found.work_left = [s for s in everyone if not s.is_missing and s.folder not in placed]
    return found


class _Index:
    def __init__(
        self, platform: Platform, people: list[Person], everyone: list[StudentMarks]
    ) -> None:
        self.platform, self.on_moodle = platform, platform is Platform.MOODLE
        self.by_key: dict[str, list[Person]] = defaultdict(list)
        self.by_name: dict[str, list[Person]] = defaultdict(list)
        self.by_group: dict[str, list[Person]] = defaultdict(list)
        for person in people:
            self.by_key[person.key.casefold()].append(person)
            # Moodle's key is a number that means nothing outside one assignment.
            names = person.others if self.on_moodle else [*person.others, person.key]
            for name in {safe_name(name).casefold() for name in names if name}:
                self.by_name[name].append(person)
            if person.group:
                self.by_group[_rough(person.group)].append(person)

        # A Moodle download is all of groups or all of students, and most of its names say which.
        origins = [s.origin for s in everyone if s.origin.platform is Platform.MOODLE]
        agreeing = sum(any(_is_named(p, o) for p in self.by_key[o.key]) for o in origins)
        self.numbers_hold = 2 * agreeing > len(origins) and not self.by_group

    def claims(self, student: StudentMarks) -> list[Pair]:
        own, group = self._own_rows(student), self._group_rows(student)
        if group and (student.work.origin.platform is Platform.MOODLE or not own):
            return [Pair(person, student, by_group=True) for person in group]
        return [Pair(person, student) for person in own]

    def _own_rows(self, student: StudentMarks) -> list[Person]:
        """By the platform's own key, if the work came from there."""
        origin = student.origin
        if origin.platform is self.platform:
            people = [p for p in self.by_key[origin.key.casefold()] if self._owns(p, origin)]
        else:
            people = self.by_name[safe_name(student.id).casefold()]
            if not people and student.group and student.name:
                people = self.by_name[safe_name(student.name).casefold()]
        return people if len({person.key for person in people}) == 1 else []

    def _owns(self, person: Person, origin: Origin) -> bool:
        """In Moodle's group work the number is the group's, and a student may have the same one."""
        if not self.on_moodle or _is_named(person, origin):
            return True
        return self.numbers_hold and person.progress.has_work

    def _group_rows(self, student: StudentMarks) -> list[Person]:
        if student.is_missing:
            return []
        folder, origin = student.work
        name = origin.name if origin.platform is Platform.MOODLE else folder
        people = self.by_group.get(_rough(name), [])
        if len({person.group for person in people}) > 1:  # such as "1.1" and "11"
            people = [person for person in people if person.group.replace("_", " ") == name]
        # Two groups may have one name. Every member's row shows a group's work.
        return [person for person in people if person.progress.has_work] or people


def _rough(name: str) -> str:
    return loosely(name) or name


def _is_named(person: Person, origin: Origin) -> bool:
    """Moodle drops punctuation, and a site may turn a name round or put something before it."""
    theirs, ours = _words(person.name), _words(origin.name)
    if "".join(ours) in ("participant", "".join(_words(person.alias))):
        return True  # marking is anonymous
    is_within = len("".join(theirs)) > 1 and set(theirs) <= set(ours)
    return is_within or (bool(theirs) and sorted("".join(theirs)) == sorted("".join(ours)))


def _words(name: str) -> list[str]:
    """
    >>> _words("Doe, Zoë")
    ['doe', 'zoe']
    """
    letters = unicodedata.normalize("NFKD", name.casefold())
    return re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c)))
