"""An assignment's marks, or the term's, as JSON or CSV."""

import csv
import io
import json

from padgrade.judge.verdict import Verdict
from padgrade.marks.marks import StudentMarks
from padgrade.marks.term import Term


def as_json(everyone: list[StudentMarks]) -> str:
    rows = [
        {
            "student": student.id,
            "status": student.status,
            "score": student.score,
            "max_score": student.max_score,
            "notes": student.notes,
            "exercises": {
                name: {
                    "score": mark.score,
                    "max_score": mark.max_score,
                    "mistake": mark.verdict.mistake if mark.verdict else None,
                    "diagnosis": _diagnosis(mark.verdict),
                    "comment": mark.entered.comment or None,
                }
                for name, mark in student.marks.items()
            },
        }
        for student in everyone
    ]
    return _json(rows)


def term_as_json(term: Term) -> str:
    rows = [
        {
            "student": record.id,
            "name": record.name,
            "total": record.total,
            "max_total": term.most,
            "assignments": {
                name: {
                    "state": entry.state,
                    "score": entry.score,
                    "max_score": term.maxima[name],
                    "in_review": entry.is_in_review,
                }
                for name, entry in record.entries.items()
            },
        }
        for record in term.records
    ]
    return _json(rows)


def _json(rows: object) -> str:
    return json.dumps(rows, indent=2, ensure_ascii=False) + "\n"


def _diagnosis(verdict: Verdict | None) -> dict[str, object] | None:
    return found._asdict() if (found := verdict and verdict.diagnosis) else None


def as_csv(everyone: list[StudentMarks]) -> str:
    """One column for each exercise. What has no mark is left empty."""
    exercises = list(everyone[0].marks) if everyone else []
    headings = ["student", "name", "status", "score", "max_score", "late_penalty"]
    table: list[list[object]] = [[*headings, *exercises, "notes", "comments"]]
    for s in everyone:
        start = [s.id, s.name, s.status, s.score, s.max_score, s.penalty or None]
        said = {name: mark.entered.comment for name, mark in s.marks.items()}
        comments = "\n".join(f"{name}: {text}" for name, text in said.items() if text)
        scores = (mark.score for mark in s.marks.values())
        table.append([*start, *scores, "; ".join(s.notes), comments])
    return _csv(table)


def term_as_csv(term: Term) -> str:
    """What has no mark, or no total, says so in words."""
    table: list[list[object]] = [["student", "name", *term.maxima, "total", "max_total", "notes"]]
    for record in term.records:
        marks = (e.state if e.score is None else e.score for e in record.entries.values())
        total = record.why_no_total if record.total is None else record.total
        notes = "; ".join(f"{name} is in review" for name in record.in_review)
        table.append([record.id, record.name, *marks, total, term.most, notes])
    return _csv(table)


def _csv(table: list[list[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in line] for line in table)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
