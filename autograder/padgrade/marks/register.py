"""Who is who across the assignments. Work is joined only where it is surely one person's.

Canvas and Blackboard keep a student's id all term. Moodle keeps only their name, which two may
share, and which may be a group's or be hidden. Its worksheet has the names and email addresses.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import Platform, Worksheet
from padgrade.course.roster import read_namesakes, read_roster, spellings
from padgrade.course.settings import Settings
from padgrade.formats.files import paths_in, safe_name
from padgrade.formats.table import loosely
from padgrade.marks.marks import StudentMarks


class Class(NamedTuple):
    assignment: Assignment
    everyone: list[StudentMarks]


class Claim(NamedTuple):
    """One author of one piece of work."""

    assignment: str
    marks: StudentMarks
    id: str
    name: str
    email: str = ""
    on_moodle: bool = False
    is_on_worksheet: bool = False
    has_namesake: bool = False


@dataclass
class Student:
    id: str
    name: str
    work: dict[str, StudentMarks] = field(default_factory=dict)  # by assignment


class Register:
    def __init__(self, settings: Settings, classes: list[Class]) -> None:
        self.roster, self.by_spelling = read_roster(settings), defaultdict(list)
        for id in self.roster:
            for way in spellings(id) - {"/"}:
                self.by_spelling[way].append(id)
        claims = [claim for each in classes for claim in _claims(each)]
        self.shared = _shared_names(claims) | set(map(loosely, read_namesakes(settings)))
        self.people = dict[str, Student]()
        # By assignment: the work that is tied to no one student for certain.
        self.strays: dict[str, list[str]] = defaultdict(list)  # it may be anyone's
        self.unsure: dict[str, list[str]] = defaultdict(list)  # it is one of some namesakes'
        for claim in claims:
            self._enter(claim)
        self._find_strays(classes, claims)
        self._add_absent(classes, claims)
        unsure = {loosely(claim.name) for claim in claims if self._is_unsure(claim)}
        self.by_namesakes = {
            (claim.assignment, name) for claim in claims if (name := loosely(claim.name)) in unsure
        }

    @property
    def unmatched(self) -> dict[str, list[str]]:
        names = sorted({*self.strays, *self.unsure})
        found = {name: sorted({*self.strays[name], *self.unsure[name]}) for name in names}
        return {name: ids for name, ids in found.items() if ids}

    def surely_missed(self, person: Student, assignment: str) -> bool:
        may_be_theirs = (assignment, loosely(person.name)) in self.by_namesakes
        return not (may_be_theirs or self.strays[assignment])

    def _is_shared(self, claim: Claim) -> bool:
        return claim.on_moodle and loosely(claim.name) in self.shared

    def _is_unsure(self, claim: Claim) -> bool:
        return self._is_shared(claim) and not claim.email

    def _enter(self, claim: Claim) -> None:
        key, id = self._key(claim.id, claim.on_moodle), claim.id
        if self._is_shared(claim) and claim.email:
            key, id = claim.email.casefold(), f"{claim.name} ({claim.email})"
        is_second = key in self.people and claim.assignment in self.people[key].work
        if is_second or self._is_unsure(claim):  # it gets a row of its own
            while any(person.id == id for person in self.people.values()):
                id = f"{id} in {claim.assignment}"
            key = f"/{id}"
            (self.unsure if self._is_unsure(claim) else self.strays)[claim.assignment].append(id)
        person = self.people.setdefault(key, Student(id, claim.name))
        person.name = person.name or claim.name
        person.work[claim.assignment] = claim.marks

    def _key(self, id: str, is_loose: bool) -> str:
        """The roster's id for them, if it has just one. Moodle drops a name's punctuation."""
        if id in self.roster:
            return id
        ways = spellings(id) if is_loose else {id.casefold()}
        found = {each for way in ways for each in self.by_spelling.get(way, [])}
        if len(found) == 1:
            return found.pop()
        return (is_loose and loosely(id)) or id.casefold().replace(" ", "")

    def _find_strays(self, classes: list[Class], claims: list[Claim]) -> None:
        authors = defaultdict(set)
        for claim in claims:
            authors[claim.assignment].add(self._key(claim.id, claim.on_moodle))
        # With no author in common, one of the two has groups' names, or hides them.
        apart = {a for a in authors if any(authors[a].isdisjoint(b) for b in authors.values())}
        for claim in claims:
            if claim.marks.origin.is_anonymous:
                is_stray = True
            elif self.roster:
                names = [claim.id, claim.name] if claim.on_moodle else [claim.id]
                is_stray = not any(self._key(n, claim.on_moodle) in self.roster for n in names)
            else:
                is_stray = (
                    claim.on_moodle and not claim.is_on_worksheet and claim.assignment in apart
                )
            if is_stray:
                self.strays[claim.assignment].append(claim.id)
        for assignment, _everyone in classes:
            loose = paths_in(assignment.course.root / "unmatched" / assignment.name)
            self.strays[assignment.name] += loose

    def _add_absent(self, classes: list[Class], claims: list[Claim]) -> None:
        seen = {name for claim in claims for name in (claim.marks.id, claim.marks.work.folder)}
        for student in (student for each in classes for student in each.everyone):
            if student.id not in seen and loosely(student.id) not in self.shared:
                key = self._key(student.id, is_loose=False)
                self.people.setdefault(key, Student(student.id, student.name))


def _claims(each: Class) -> list[Claim]:
    assignment, found = each.assignment, []
    for marks in (student for student in each.everyone if not student.is_missing):
        on_moodle = marks.origin.platform is Platform.MOODLE
        folder = assignment.path("submitted", marks.folder)
        authors = Worksheet.load(folder).authors if on_moodle and not marks.group else []
        for name, email, has_namesake in authors:
            facts = {"on_moodle": True, "is_on_worksheet": True, "has_namesake": has_namesake}
            found.append(Claim(assignment.name, marks, safe_name(name), name, email, **facts))
        if not authors:
            name = marks.origin.name if on_moodle else marks.name
            found.append(Claim(assignment.name, marks, marks.id, name, on_moodle=on_moodle))
    return found


def _shared_names(claims: list[Claim]) -> set[str]:
    """Those that two people on Moodle have, by any sign of it."""
    claims = [claim for claim in claims if claim.on_moodle]
    together = Counter((claim.assignment, loosely(claim.name)) for claim in claims)
    listed = {loosely(claim.name) for claim in claims if claim.has_namesake}
    return listed | {name for (_assignment, name), number in together.items() if number > 1}
