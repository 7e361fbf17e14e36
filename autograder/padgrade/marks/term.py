"""The term: each student's marks in every assignment that has had work, and their total.

Work is joined only where it is surely one person's. Canvas and Blackboard keep a student's id all
term. Moodle keeps only their name, which two may share, and which may be a group's or be hidden.
Its worksheet has the names and email addresses.
"""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.roster import Roster, read_roster
from padgrade.formats.files import paths_in, safe_name
from padgrade.formats.table import match_key
from padgrade.marks.ledger import class_marks, graded_assignments
from padgrade.marks.model import ClassMarks, Pending, Status, StudentMarks
from padgrade.marks.outgoing import has_mark
from padgrade.marks.records import Platform


class Stage(StrEnum):
    """How far one assignment of one student has got."""

    MARKED = "marked"
    TO_MARK = "not marked yet"
    NOT_GRADED = "not graded"
    MISSING = "missing"
    UNMATCHED = "missing or unmatched"  # some work is tied to no student, and may be theirs


class TermMark(NamedTuple):
    """One student's mark for one assignment."""

    state: Stage
    marks: StudentMarks | None = None

    @property
    def score(self) -> float | None:
        """The mark, once all of it has been given."""
        return self.marks.score if self.marks and self.state is Stage.MARKED else None

    @property
    def score_so_far(self) -> float | None:
        """The mark as it stands, if any of the work has one."""
        return self.marks.score if self.marks and has_mark(self.marks) else None

    @property
    def is_in_review(self) -> bool:
        """Whether it has an open flag."""
        return bool(self.marks and self.marks.status is Status.REVIEW)

    @property
    def pending(self) -> list[Pending]:
        """Why it is not final."""
        without_work = Pending.MISSING if self.state is Stage.MISSING else Pending.UNMATCHED
        return self.marks.pending if self.marks else [without_work]


@dataclass
class Transcript:
    """One student's term."""

    id: str
    name: str
    marks: dict[str, TermMark] = field(default_factory=dict)  # by assignment

    @property
    def why_no_total(self) -> str:
        """Missing work earns nothing. Any other gap leaves the total unknown."""
        states = {mark.state for mark in self.marks.values()}
        if states == {Stage.MISSING}:
            return "missing"
        return "" if states <= {Stage.MARKED, Stage.MISSING} else "incomplete"

    @property
    def total(self) -> float | None:
        """The sum of the marks, unless there is a reason for none."""
        scores = (mark.score or 0.0 for mark in self.marks.values())
        return None if self.why_no_total else round(sum(scores), 4)

    @property
    def total_so_far(self) -> float | None:
        """The sum of the marks as they stand, if there are any."""
        scores = [m.score_so_far for m in self.marks.values() if m.score_so_far is not None]
        return round(sum(scores), 4) if scores else None

    @property
    def pending(self) -> list[Pending]:
        """Why the total is not final. A missed assignment is no reason, unless all were missed."""
        reasons = {reason for mark in self.marks.values() for reason in mark.pending}
        reasons -= set() if self.why_no_total == "missing" else {Pending.MISSING}
        return [reason for reason in Pending if reason in reasons]


@dataclass
class Term:
    """The assignments that have had work, and everyone's transcript."""

    classes: list[ClassMarks]
    transcripts: list[Transcript]
    unmatched: dict[str, list[str]]  # by assignment: the work that is tied to no student

    @functools.cached_property
    def maxima(self) -> dict[str, float]:
        """Each assignment's points."""
        return {each.assignment.name: each.students[0].max_score for each in self.classes}

    @property
    def max_total(self) -> float:
        """The points of all the assignments."""
        return round(sum(self.maxima.values()), 4)


def term_marks(course: Course) -> Term:
    """Return the term, with its assignments in the order of their due dates if all have one."""
    students, graded, classes = course.students(), graded_assignments(course), []
    for name in course.assignments():
        if name in graded or any(course.path("submitted", name, s).is_dir() for s in students):
            classes.append(class_marks(Assignment.open(course, name)))
    classes = [each for each in classes if not all(s.is_missing for s in each.students)]
    dues = {each.assignment.name: due for each in classes if (due := each.assignment.policy.due)}
    if len(dues) == len(classes):
        classes.sort(key=lambda each: dues[each.assignment.name])
    return _Joiner(read_roster(course.settings), classes).term()


class _Claim(NamedTuple):
    """One author's claim to one piece of work."""

    assignment: str
    marks: StudentMarks
    id: str
    name: str
    is_on_moodle: bool
    is_on_worksheet: bool = False
    email: str = ""
    has_namesake: bool = False


def _authors(marks: ClassMarks) -> list[_Claim]:
    assignment, found = marks.assignment.name, []
    for student in (student for student in marks.students if not student.is_missing):
        is_on_moodle = student.attempt.platform is Platform.MOODLE
        listed = student.attempt.worksheet.authors if is_on_moodle and not student.team else ()
        for name, email, has_namesake in listed:
            found.append(
                _Claim(assignment, student, safe_name(name), name, True, True, email, has_namesake)
            )
        if not listed:
            name = student.attempt.name if is_on_moodle else student.name
            found.append(_Claim(assignment, student, student.id, name, is_on_moodle))
    return found


class _Joiner:
    """Joins each person's work across the assignments."""

    def __init__(self, roster: Roster, classes: list[ClassMarks]) -> None:
        self.roster, self.classes = roster, classes
        self.authors = [author for each in classes for author in _authors(each)]
        self.people: dict[str, Transcript] = {}

        on_moodle = [author for author in self.authors if author.is_on_moodle]
        together = Counter((author.assignment, match_key(author.name)) for author in on_moodle)
        self.shared_names = {name for (_assignment, name), uses in together.items() if uses > 1}
        self.shared_names |= {match_key(author.name) for author in on_moodle if author.has_namesake}
        self.shared_names |= set(map(match_key, roster.namesakes))

    def term(self) -> Term:
        """Return everyone's transcript, and the work that belongs in none for certain."""
        strays = self._strays()  # which may be anyone's
        ambiguous = defaultdict[str, list[str]](list)  # which is one of some namesakes'
        for author in self.authors:
            if label := self._add(author):
                apart = ambiguous if self._is_ambiguous(author) else strays
                apart[author.assignment].append(label)
        self._add_absent()

        unsure = {match_key(author.name) for author in self.authors if self._is_ambiguous(author)}
        by_namesake = {
            (a.assignment, name) for a in self.authors if (name := match_key(a.name)) in unsure
        }
        names = [each.assignment.name for each in self.classes]
        for person in self.people.values():
            for name in (name for name in names if name not in person.marks):
                may_be_theirs = strays[name] or (name, match_key(person.name)) in by_namesake
                person.marks[name] = TermMark(Stage.UNMATCHED if may_be_theirs else Stage.MISSING)
            person.marks = {name: person.marks[name] for name in names}

        unmatched = {name: sorted({*strays[name], *ambiguous[name]}) for name in sorted(names)}
        transcripts = sorted(self.people.values(), key=lambda person: person.id)
        return Term(
            self.classes, transcripts, {name: ids for name, ids in unmatched.items() if ids}
        )

    def _key(self, id: str, is_on_moodle: bool) -> str:
        """Return the roster's id for someone, or else their own without its spelling."""
        plain = (is_on_moodle and match_key(id)) or id.casefold().replace(" ", "")
        return self.roster.ids.find(id, loose=is_on_moodle) or plain

    def _has_shared_name(self, author: _Claim) -> bool:
        return author.is_on_moodle and match_key(author.name) in self.shared_names

    def _is_ambiguous(self, author: _Claim) -> bool:
        return self._has_shared_name(author) and not author.email

    def _add(self, author: _Claim) -> str:
        """Put work in its author's transcript. If it needs one of its own, return that one's id."""
        key, id = self._key(author.id, author.is_on_moodle), author.id
        if self._has_shared_name(author) and author.email:
            key, id = author.email.casefold(), f"{author.name} ({author.email})"
        is_second = key in self.people and author.assignment in self.people[key].marks
        if is_apart := is_second or self._is_ambiguous(author):
            while any(person.id == id for person in self.people.values()):
                id = f"{id} in {author.assignment}"
            key = f"/{id}"

        person, marks = self.people.setdefault(key, Transcript(id, author.name)), author.marks
        person.name = person.name or author.name
        stage = Stage.TO_MARK if marks.waiting else Stage.MARKED
        person.marks[author.assignment] = TermMark(
            Stage.NOT_GRADED if marks.score is None else stage, marks
        )
        return id if is_apart else ""

    def _add_absent(self) -> None:
        seen = {
            id for author in self.authors for id in (author.marks.id, author.marks.work.student)
        }
        for student in (student for each in self.classes for student in each.students):
            if student.id not in seen and match_key(student.id) not in self.shared_names:
                self.people.setdefault(
                    self._key(student.id, False), Transcript(student.id, student.name)
                )

    def _strays(self) -> defaultdict[str, list[str]]:
        """Return, by assignment, the work that is anonymous, unmatched or not on the roster."""
        keys = defaultdict(set)
        for author in self.authors:
            keys[author.assignment].add(self._key(author.id, author.is_on_moodle))
        # With no author in common, one of the two has groups' names, or hides them.
        apart = {name for name in keys if any(map(keys[name].isdisjoint, keys.values()))}

        def is_stray(author: _Claim) -> bool:
            if author.marks.attempt.is_anonymous:
                return True
            if not self.roster:
                return (
                    author.is_on_moodle
                    and not author.is_on_worksheet
                    and author.assignment in apart
                )
            names = [author.id, author.name] if author.is_on_moodle else [author.id]
            is_listed = any(self.roster.ids.find(name, loose=author.is_on_moodle) for name in names)
            return not (is_listed or author.marks.roster_id)

        strays = defaultdict(list)
        for author in filter(is_stray, self.authors):
            strays[author.assignment].append(author.id)
        for assignment in (each.assignment for each in self.classes):
            strays[assignment.name] += paths_in(
                assignment.course.root / "unmatched" / assignment.name
            )
        return strays
