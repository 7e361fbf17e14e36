"""The stored results: one file for each student and assignment, which is whole or absent."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from padgrade.course.assignments import Assignment
from padgrade.course.files import store, stored
from padgrade.judge.verdict import Verdict
from padgrade.runner.grading import Result
from padgrade.runner.notebook import Cell, answers, fingerprint, nbgrader
from padgrade.runner.notes import Note

MOST_ANSWER = 20_000  # characters of one cell that are kept for feedback


class Stamp(NamedTuple):
    """What a result was made from. While this stays the same, it is not graded again."""

    work: str
    tests: str
    grader: str
    timeout: float


@dataclass
class Record:
    """One notebook's result. Each dictionary is by grade id."""

    result: Result
    stamp: Stamp
    points: dict[str, float]
    answers: dict[str, list[list[str]]] = field(default_factory=dict)  # each cell's type and text
    untouched: list[str] = field(default_factory=list)  # answer cells that are as they were given
    outdated: dict[str, list[Any]] = field(default_factory=dict)  # see `gradebook.Marked.by_hand`

    @classmethod
    def of(
        cls, result: Result, stamp: Stamp, master: list[Cell], points: dict[str, float]
    ) -> "Record":
        stubs = {nbgrader(c, "grade_id"): c["source"] for c in master if nbgrader(c, "solution")}
        same = [c for c in result.cells if stubs.get(nbgrader(c, "grade_id")) == c["source"]]
        if result.status == "review":  # their answer may be where the notes say
            same = [cell for cell in same if not nbgrader(cell, "grade")]
        texts = {
            grade_id: [[cell["cell_type"], _short(cell["source"])] for cell in cells]
            for grade_id, cells in answers(result.cells).items()
        }
        return cls(result, stamp, points, texts, [nbgrader(cell, "grade_id") for cell in same])

    def auto_score(self, grade_id: str, points: float) -> float | None:
        """None for what a person has to mark. As in nbgrader, no response earns 0."""
        if verdict := self.result.verdicts.get(grade_id):
            return points if verdict.share == 1 else round(points * verdict.share, 4)
        return 0.0 if grade_id in self.untouched else None


def _short(text: str) -> str:
    too_long = len(text) > MOST_ANSWER
    return f"{text[:MOST_ANSWER]}\n… [{fingerprint(text):08x}]" if too_long else text


def folder(assignment: Assignment) -> Path:
    return assignment.course.root / "results" / assignment.name


def save(assignment: Assignment, student: str, records: dict[str, Record]) -> None:
    def plain(record: Record) -> dict[str, Any]:
        verdicts = {key: vars(verdict) for key, verdict in record.result.verdicts.items()}
        result = vars(replace(record.result, cells=[])) | {"verdicts": verdicts}
        return vars(record) | {"result": result}

    notebooks = {name: plain(record) for name, record in records.items()}
    store(folder(assignment) / f"{student}.json", {"notebooks": notebooks})


def load(assignment: Assignment, student: str) -> dict[str, Record]:
    """By notebook. A damaged file counts as absent, so that the work is graded again."""

    def record(result: dict[str, Any], stamp: list[Any], **rest: Any) -> Record:
        result["notes"] = [
            Note(text, tuple(values), *more) for text, values, *more in result["notes"]
        ]
        result["verdicts"] = {key: Verdict(**v) for key, v in result["verdicts"].items()}
        return Record(Result(**result), Stamp(*stamp), **rest)

    try:
        notebooks = stored(folder(assignment) / f"{student}.json")["notebooks"]
        return {name: record(**fields) for name, fields in notebooks.items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}
