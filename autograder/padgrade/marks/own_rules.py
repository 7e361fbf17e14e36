"""Lesson 11, across a class: whose id is whose, and who has the answers to another's rule."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from padcourse.exercises.personal.rules import Rule, plain_id, rule_for
from padgrade.course.roster import read_ids
from padgrade.course.settings import Settings
from padgrade.execution.personal import Own, for_another_rule, not_theirs
from padgrade.formats.notes import Note, doubt

if TYPE_CHECKING:
    from padgrade.marks.marks import StudentMarks

MAX_NAMED = 4  # classmates, in one note


class Author(NamedTuple):
    """One student, or all who share a group's mark."""

    name: str
    members: list[StudentMarks]
    own: Own


def flag(settings: Settings, everyone: list[StudentMarks]) -> None:
    """Put in review those whose rule may not be theirs. No mark changes."""
    if not (authors := _authors(everyone)):
        return
    checked = _Class(authors, everyone, read_ids(settings))
    for author in authors:
        notes = [*checked.doubts_about_the_id(author), *checked.doubts_about_answers(author)]
        for member in author.members:
            member.remarks += notes


def loose_ends(settings: Settings, everyone: list[StudentMarks]) -> Iterator[str]:
    if not (authors := _authors(everyone)):
        return
    roster = read_ids(settings)
    checked = _Class(authors, everyone, roster)
    strange = [author.name for author in authors if not checked.is_theirs(author)]
    if strange and not roster:
        yield (
            f"With no roster, the student id that was typed could not be checked for {len(strange)}"
            f" of {len(authors)}. Name one in course.toml, so that nobody can choose their rule."
        )
    elif len(strange) > max(len(authors) / 2, MAX_NAMED):
        yield (
            "Most of the student ids that were typed are not on the roster. If students know "
            'themselves by another id, add it to the roster in a column called "Typed ID".'
        )


def _authors(everyone: list[StudentMarks]) -> list[Author]:
    found: dict[str, Author] = {}
    for student in everyone:
        for own in [each.result.own for each in student.notebooks if each.result.own][:1]:
            name = f"group {student.group}" if student.group else student.id
            found.setdefault(name, Author(name, [], own)).members.append(student)
    return [found[name] for name in sorted(found)]


class _Class:
    """Everything is looked up in a table, so that the cost grows in step with the class."""

    def __init__(
        self, authors: list[Author], everyone: list[StudentMarks], roster: dict[str, set[str]]
    ) -> None:
        self.authors, self.roster = authors, roster
        self.folders = {plain_id(student.id) for student in everyone}
        self.by_id: dict[str, list[str]] = defaultdict(list)
        for author in authors:
            self.by_id[author.own.student_id].append(author.name)
        self.by_parts = functools.cache(self._by_parts)

    def is_theirs(self, author: Author) -> bool:
        listed = (self.roster.get(alias, ()) for each in author.members for alias in each.aliases)
        folders = {plain_id(member.id) for member in author.members}
        return author.own.student_id in folders.union(*listed)

    def doubts_about_the_id(self, author: Author) -> Iterator[Note]:
        id = author.own.student_id
        others, is_theirs = _named(self.by_id[id], but=author.name), self.is_theirs(author)
        if others:
            whose = "their own student id" if is_theirs else "the student id in it"
            yield doubt("{}, {}, is also in the work of {}", whose, id, others)
        if is_theirs:
            return
        if self.roster and not author.members[0].origin.is_anonymous:
            yield not_theirs(author.own)
        elif id in self.folders and not others:
            yield doubt("the student id in it, {}, is another student's", id)

    def doubts_about_answers(self, author: Author) -> Iterator[Note]:
        if not (found := author.own.lookalike):
            return
        parts = tuple(found.parts)
        by_folder = _chosen(rule_for(author.members[0].id, author.own.course_code), parts)
        if found.is_beyond_chance(1) and by_folder in (_chosen(r, parts) for r in found.rules):
            words = "wrong for the student id in it, {}, and right for their own: is it mistyped?"
            yield doubt(words, author.own.student_id)
            return
        holders = (self.by_parts(parts).get(_chosen(rule, parts), []) for rule in found.rules)
        whose = _named([name for names in holders for name in names[: MAX_NAMED + 2]], author.name)
        if found.is_beyond_chance(len(self.authors) - 1 if whose else None):
            yield for_another_rule(found, whose)

    def _by_parts(self, parts: tuple[str, ...]) -> dict[tuple[Any, ...], list[str]]:
        found = defaultdict(list)
        for author in self.authors:
            found[_chosen(author.own.rule, parts)].append(author.name)
        return found


def _chosen(rule: Rule, parts: tuple[str, ...]) -> tuple[Any, ...]:
    return tuple(getattr(rule, part) for part in parts)


def _named(names: list[str], but: str) -> str:
    others = [name for name in names[: MAX_NAMED + 2] if name != but]
    return ", ".join(others[:MAX_NAMED]) + " and others" * (len(others) > MAX_NAMED)
