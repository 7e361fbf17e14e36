"""Exercises that differ from student to student. The engine knows them only through this module.

A course package implements `Variants`. What it finds in one notebook is a `Variant`: plain data,
which is stored with the result, and which only that package reads.
"""

import functools
import pkgutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from padgrade.authoring import packages
from padgrade.authoring.keys import Key
from padgrade.authoring.model import Exercise
from padgrade.errors import CourseError
from padgrade.formats.cells import Cell, Json
from padgrade.formats.notes import Note
from padgrade.judge.outcome import Outcome


@dataclass(frozen=True)
class Variant:
    """One student's version of the exercises. Its words are in the current locale."""

    package: str  # the name of its entry point
    data: Json  # with "student_id", the id that chose it

    @property
    def scheme(self) -> "Variants":
        """The implementation that reads `data`."""
        if self.package not in _schemes():
            raise CourseError(f"This work needs the course package {self.package}. Install it.")
        return _schemes()[self.package]

    @property
    def student_id(self) -> str:
        """The id that chose it."""
        return str(self.data["student_id"])

    @property
    def identity(self) -> Any:
        """A JSON-able value that is equal for two variants with the same right answers."""
        return self.scheme.identity(self)

    def rows(self) -> list[tuple[str, str]]:
        """Return a heading and a sentence for each of its parts, for a marker."""
        return self.scheme.card(self).rows()

    def text(self) -> str:
        """Return its card as plain text."""
        return self.scheme.card(self).text()

    def html(self) -> str:
        """Return its card as HTML, which is trusted."""
        return self.scheme.card(self).html()

    def as_output(self) -> Json:
        """Return its card as a notebook stores a cell's output."""
        data = {"text/html": self.html(), "text/plain": self.text()}
        return {"output_type": "display_data", "metadata": {}, "data": data}

    def is_shown_by(self, cell: Cell) -> bool:
        """Return whether this cell displays the card when the student runs it."""
        return self.scheme.shows_card(cell)


class ReadableVariant(Protocol):
    """A variant as people read it. `Variant` says what each method returns."""

    def rows(self) -> list[tuple[str, str]]: ...
    def text(self) -> str: ...
    def html(self) -> str: ...


class JudgedAnswer(NamedTuple):
    """An answer that was compared with its key, and lost marks."""

    key: Key
    outcomes: Sequence[Outcome]
    text: str  # in place of outcomes, if the answer is typed


class Author(NamedTuple):
    """One student, or all who share a group's mark."""

    name: str
    variant: Variant
    folders: Sequence[str] = ()  # each member's id in the course
    listed: Collection[str] = ()  # the ids and addresses that the roster gives the members
    has_roster: bool = False
    is_anonymous: bool = False


class Review(NamedTuple):
    """What a look at the whole class finds. It changes no mark."""

    notes: dict[str, list[Note]]  # by the author's name
    advice: list[str]  # for the instructor


class Variants(Protocol):
    """How a course package varies its exercises. `master` is a notebook as it was released."""

    names: Collection[str]  # of the exercises that vary
    id_cell: str  # the grade id of the cell in which a student says who they are

    def choose(
        self, master: list[Cell], rebuilt: list[Cell], handed_in: list[Cell]
    ) -> tuple[Variant | None, list[Note]]:
        """Return the variant that a student's notebook chooses, without running it."""

    def exercises(self, variant: Variant) -> Mapping[str, Exercise]:
        """Return the exercises in `names`, as they are for this variant."""

    def examine(self, variant: Variant, wrong: Sequence[JudgedAnswer]) -> Variant:
        """Return the variant with whatever `review` will need to know of the wrong answers."""

    def review(self, authors: Sequence[Author], everyone: Collection[str]) -> Review:
        """Look for borrowed ids and copied answers. `everyone` has each id in the course."""

    def identity(self, variant: Variant) -> Any:
        """Return the part of its data that decides the right answers."""

    def card(self, variant: Variant) -> ReadableVariant:
        """Return the variant as people read it."""

    def shows_card(self, cell: Cell) -> bool:
        """Return whether this cell displays the card when the student runs it."""

    def solve(self, master: list[Cell], student_id: str) -> tuple[Variant, dict[str, str]]:
        """Return an id's variant, and the text of its right answer cells by grade id."""

    def warnings(self, master: list[Cell]) -> list[str]:
        """Return what to warn of at release, each in words that follow the notebook's path."""


@functools.cache
def _schemes() -> dict[str, Variants]:
    named = {name: package.variants for name, package in packages.installed().items()}
    return {name: pkgutil.resolve_name(target) for name, target in named.items() if target}


def scheme_of(master: list[Cell]) -> Variants | None:
    """Return the implementation behind this notebook's tests, if they vary by student."""
    tested = {cell.exercise for cell in master}
    return next((each for each in _schemes().values() if tested & set(each.names)), None)


def personal_tests(cells: list[Cell]) -> list[Cell]:
    """Return the tests whose exercises vary by student."""
    return [cell for cell in cells if cell.exercise and scheme_of([cell])]


def is_personal(master: list[Cell]) -> bool:
    """Return whether any of this notebook's tests vary by student."""
    return scheme_of(master) is not None


def solved(master: list[Cell], student_id: str) -> tuple[Variant, dict[str, str]] | None:
    """Return an id's variant and its right answers by grade id, if the notebook has variants."""
    return scheme.solve(master, student_id) if (scheme := scheme_of(master)) else None


def release_warnings(master: list[Cell]) -> list[str]:
    """Return what to warn of at release, each in words that follow the notebook's path."""
    return scheme.warnings(master) if (scheme := scheme_of(master)) else []


def is_id_cell(cell: Cell) -> bool:
    """Return whether a student says in this cell who they are, so that a marker must not see it."""
    return any(cell.grade_id == scheme.id_cell for scheme in _schemes().values())


def review(authors: Sequence[Author], everyone: Collection[str] = ()) -> Review:
    """Return each author's notes, and advice for the instructor. This reads and changes nothing."""
    found = Review({}, [])
    for package in sorted({author.variant.package for author in authors}):
        theirs = [author for author in authors if author.variant.package == package]
        notes, advice = theirs[0].variant.scheme.review(theirs, everyone)
        found.notes.update(notes)
        found.advice.extend(advice)
    return found
