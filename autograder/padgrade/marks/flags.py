"""Doubts about what a marker entered, and the record of flags that staff have dealt with."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from padgrade.course.assignments import Assignment
from padgrade.formats.files import digest
from padgrade.formats.notes import Cause, Note, Weight, doubt
from padgrade.formats.stored import store, stored
from padgrade.marks import manual_marks
from padgrade.marks.results import StoredResult

if TYPE_CHECKING:
    from padgrade.marks.marks import Mark, StudentMarks

SLIPPED_POINT = 5  # extra credit of this many times a question's points is likely a typing slip
IN_PART = doubt("one of the notebooks has no mark")


def stale(mark: Mark, result: StoredResult, points: float) -> Note | None:
    """If what lay under a marker's entry has moved."""
    is_reweighted = mark.entered.manual is not None and result.points.get(mark.id) != points
    if not (is_reweighted or mark.is_outdated):
        return None
    then, now = result.marked_on.get(mark.id, manual_marks.UNKNOWN), result.basis(mark.id)
    if is_reweighted or (then.answer, then.points) != (now.answer, now.points):
        return doubt("{} was marked by hand before its answer or its points changed", mark.name)
    if then.share == now.share:
        return doubt(
            "{} was marked by hand before a cell or file that it rests on changed", mark.name
        )
    autos = ("none" if s is None else f"{s * points:.4g}" for s in (then.share, now.share))
    return doubt(
        "{} was marked by hand before its test's mark went from {} to {}", mark.name, *autos
    )


def out_of_range(mark: Mark, is_total_over: bool) -> Note | None:
    manual, extra = mark.entered.manual or 0, mark.entered.extra or 0
    if manual > mark.max_score:
        return doubt("the manual mark for {} is over its points", mark.name)
    is_slip = 0 < SLIPPED_POINT * mark.max_score <= extra
    if is_slip or (extra > mark.max_score and is_total_over):
        return doubt("the extra credit of {} for {} is over its points", f"{extra:g}", mark.name)
    if (mark.score or 0) < 0:
        return doubt("the mark for {} is below zero", mark.name)
    return None


def clear_resolved(assignment: Assignment, everyone: list[StudentMarks]) -> None:
    """A flag that was resolved stays in the notes, but no longer asks for a look."""
    resolved = stored(_path(assignment)).get("students", {})
    for student in everyone:
        keys = set(resolved.get(student.id, []))
        for notes, marks in _lists(student):
            for place, note in enumerate(notes):
                held = [mark for mark in marks if mark.id in note.holds]
                is_marked = note.cause and all(
                    m.entered.manual is not None or not m.max_score for m in held
                )
                if note.weight is Weight.DOUBT and (is_marked or _key(student, note, held) in keys):
                    notes[place] = note._replace(weight=Weight.RESOLVED)
        student.may_be_in_part = _key(student, IN_PART, []) in keys


def resolve(assignment: Assignment, student: StudentMarks) -> list[Note]:
    """Returns the flags that it cleared. Each comes back if what it is about changes."""
    cleared = {
        _key(student, note, [mark for mark in marks if mark.id in note.holds]): note
        for notes, marks in _lists(student)
        for note in notes
        if note.weight is Weight.DOUBT and note.cause is not Cause.NO_ID  # no mark to accept
    }
    if student.is_in_part and not student.may_be_in_part:
        cleared[_key(student, IN_PART, [])] = IN_PART
    resolved = stored(_path(assignment)).get("students", {})
    resolved[student.id] = [*resolved.get(student.id, []), *cleared]
    store(_path(assignment), {"students": resolved})
    return list(cleared.values())


def _lists(student: StudentMarks) -> Iterator[tuple[list[Note], list[Mark]]]:
    """Work with no result has nothing to accept, so its notes are left out."""
    yield student.remarks, []
    yield from ((each.result.notes, each.marks) for each in student.notebooks if each.result.ran)


def _key(student: StudentMarks, note: Note, held: list[Mark]) -> str:
    entries = held if note.cause is Cause.NONE else []
    numbers = [[m.auto, m.entered.manual, m.entered.extra, m.max_score] for m in entries]
    work = [notebook.work for notebook in student.notebooks]
    return digest(
        {"": json.dumps([note.template, note.values, note.holds, work, numbers]).encode()}
    )


def _path(assignment: Assignment) -> Path:
    return assignment.course.root / "resolved" / f"{assignment.name}.json"
