"""The stored results: one file for each student and assignment, which is whole or absent."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from padgrade.course.assignments import Assignment
from padgrade.execution.task import Result, is_named
from padgrade.formats.cells import Cell, CellType, Role, answers, fingerprint
from padgrade.formats.notes import Weight
from padgrade.formats.stored import store, stored
from padgrade.judge.verdict import State
from padgrade.marks.in_view import in_view, related
from padlib.language import _, use_locale

FOLDER = "results"
FORMAT = 2
MAX_ANSWER = 20_000  # characters of one cell that are kept for feedback


class Stamp(NamedTuple):
    """What a result was made from. While this stays the same, it is not graded again."""

    work: str
    tests: str
    grader: str
    timeout: float
    setting: str = ""  # the rest: the memory limit, `demo` cells, and tests that the solution fails


class Answer(NamedTuple):
    type: CellType
    text: str


class Basis(NamedTuple):
    """What lies under one mark."""

    answer: int  # a fingerprint
    context: int | None  # of the other cells that a marker goes by
    share: float | None  # that the test gave
    points: float
    view: int | None = None  # of pasted pictures, and cells that the answer runs on into


@dataclass
class StoredResult:
    """One notebook's result, with what it was made from. Each dictionary is by grade id."""

    result: Result
    stamp: Stamp
    points: dict[str, float]
    answers: dict[str, list[Answer]] = field(default_factory=dict)
    untouched: list[str] = field(default_factory=list)  # answer cells that are as they were given
    outdated: dict[str, list[Any]] = field(default_factory=dict)  # see `gradebook.Entered.by_hand`
    contexts: dict[str, int] = field(default_factory=dict)
    marked_on: dict[str, Basis] = field(default_factory=dict)
    views: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls, result: Result, stamp: Stamp, master: list[Cell], points: dict[str, float]
    ) -> "StoredResult":
        stubs = {cell.grade_id: cell.source for cell in master if cell.is_answer}
        same = [cell for cell in result.cells if stubs.get(cell.grade_id) == cell.source]
        doubts = (note for note in result.notes if note.weight is Weight.DOUBT)
        if any(not note.cause for note in doubts):  # their answer may be where the notes say
            same = [cell for cell in same if not cell.is_graded]
        texts = {
            grade_id: [Answer(cell.type, _short(cell.source)) for cell in cells]
            for grade_id, cells in answers(result.cells).items()
        }
        by_hand = [cell for cell in result.cells if cell.role in (Role.WRITTEN, Role.TASK)]
        contexts = {cell.grade_id: _context(cell, result) for cell in by_hand}
        views = {cell.grade_id: _view(cell, result) for cell in by_hand}
        untouched = [cell.grade_id for cell in same]
        return cls(result, stamp, points, texts, untouched, contexts=contexts, views=views)

    def basis(self, grade_id: str) -> Basis:
        answer = fingerprint("\0".join(text for _type, text in self.answers.get(grade_id, [])))
        verdict = self.result.verdicts.get(grade_id)
        share = verdict.share if verdict and verdict.state is not State.WITHHELD else None
        context, points = self.contexts.get(grade_id), self.points.get(grade_id, 0)
        return Basis(answer, context, share, points, self.views.get(grade_id))

    def auto_score(self, grade_id: str, points: float) -> float | None:
        """None for what a person has to mark. As in nbgrader, no response earns 0."""
        if verdict := self.result.verdicts.get(grade_id):
            if verdict.state is State.WITHHELD:
                return None if points else 0.0
            return points if verdict.share == 1 else round(points * verdict.share, 4)
        return 0.0 if grade_id in self.untouched else None


def _context(marked: Cell, result: Result) -> int:
    """A fingerprint of what a marker goes by besides the answer itself: cells, and files."""
    text = "\n".join(cell.source for cell in related(marked, result.cells))
    files = [
        crc for name, crc in result.beside.items() if is_named(name, f"{text}\n{marked.source}")
    ]
    return fingerprint(f"{text}{sorted(files)}")


def _view(marked: Cell, result: Result) -> int:
    """A fingerprint of the cells that a marker is shown, with their pictures."""
    shown = [cell for cell in in_view(marked, result.cells) if cell.source.strip()]
    pictures = [sorted(map(str, cell.attachments.values())) for cell in shown]
    return fingerprint(f"{[cell.source.strip() for cell in shown]}{pictures}")


def _short(text: str) -> str:
    too_long = len(text) > MAX_ANSWER
    return f"{text[:MAX_ANSWER]}\n… [{fingerprint(text):08x}]" if too_long else text


def folder(assignment: Assignment) -> Path:
    return assignment.course.root / FOLDER / assignment.name


def save(assignment: Assignment, student: str, notebooks: dict[str, StoredResult]) -> None:
    """The cells have files of their own, since they are large and seldom read."""
    for name, each in notebooks.items():
        if each.result.cells:
            store(_cells_path(assignment, student, name), {"cells": each.result.cells})
    bare = {
        name: replace(each, result=replace(each.result, cells=[]))
        for name, each in notebooks.items()
    }
    store(folder(assignment) / f"{student}.json", {"notebooks": bare}, FORMAT)


def load(assignment: Assignment, student: str) -> dict[str, StoredResult]:
    """By notebook. A damaged file counts as absent, so that the work is graded again."""
    try:
        content = stored(folder(assignment) / f"{student}.json", FORMAT)
        if content["format"] == 1:
            _upgrade(content["notebooks"])
        return msgspec.convert(content["notebooks"], dict[str, StoredResult])
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}


def _upgrade(notebooks: dict[str, Any]) -> None:
    """Format 1 has no state in a verdict. It keeps these two headlines in English in its place."""
    states = {"not attempted yet": State.NOT_ATTEMPTED, "did not finish": State.DID_NOT_FINISH}
    for result in (each["result"] for each in notebooks.values()):
        with use_locale(result["language"]):
            for verdict in (v for v in result["verdicts"].values() if v["headline"] in states):
                verdict.update(state=states[verdict["headline"]], headline=_(verdict["headline"]))


def load_cells(assignment: Assignment, student: str, notebook: str) -> list[Cell]:
    try:
        return msgspec.convert(
            stored(_cells_path(assignment, student, notebook))["cells"], list[Cell]
        )
    except (ValueError, KeyError):
        return []


def _cells_path(assignment: Assignment, student: str, notebook: str) -> Path:
    return folder(assignment) / "cells" / notebook / f"{student}.json"
