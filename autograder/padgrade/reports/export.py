"""An assignment's marks, or the term's, as JSON or CSV."""

import csv
import io
import json
import re
from typing import Any

from padgrade.marks.model import Mark, StudentMarks, show_score
from padgrade.marks.term import Term

# What could move a terminal's cursor, recolour it or turn its text round
CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def escaped(text: str) -> str:
    r"""Return text with its control characters spelt as in JSON, but for tabs and line breaks.

    >>> escaped("\x1b[2J\n")
    '\\u001b[2J\n'
    """
    return CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def as_json(students: list[StudentMarks]) -> bytes:
    """Return an object for each student, with every exercise."""
    rows = [
        {
            "student": student.id,
            "status": student.status,
            "score": student.score,
            "max_score": student.max_score,
            "final": not student.pending,
            "pending": student.pending,
            "notes": student.notes,
            "exercises": {name: _exercise(mark) for name, mark in student.marks.items()},
        }
        for student in students
    ]
    return _json(rows)


def _exercise(mark: Mark) -> dict[str, Any]:
    diagnosis = mark.verdict and mark.verdict.diagnosis
    return {
        "score": mark.score,
        "max_score": mark.max_score,
        "mistake": mark.verdict and mark.verdict.mistake,
        "diagnosis": diagnosis and diagnosis._asdict(),
        "comment": mark.entry.comment or None,
    }


def term_as_json(term: Term) -> bytes:
    """Return an object for each student, with every assignment and the total."""
    rows = [
        {
            "student": transcript.id,
            "name": transcript.name,
            "total": transcript.total,
            "total_so_far": transcript.total_so_far,
            "max_total": term.max_total_of(transcript),
            "final": not transcript.pending,
            "pending": transcript.pending,
            "assignments": {
                name: {
                    "state": mark.state,
                    "score": mark.score,
                    "score_so_far": mark.score_so_far,
                    "max_score": term.maxima[name],
                    "in_review": mark.is_in_review,
                    "final": not mark.pending,
                    "pending": mark.pending,
                }
                for name, mark in transcript.marks.items()
            },
        }
        for transcript in term.transcripts
    ]
    return _json(rows)


def _json(rows: object) -> bytes:
    return escaped(json.dumps(rows, indent=2, ensure_ascii=False) + "\n").encode(errors="replace")


def as_csv(students: list[StudentMarks]) -> bytes:
    """Return a row for each student and a column for each exercise. No mark is an empty cell."""
    exercises = list(students[0].marks) if students else []
    headings = ["student", "name", "status", "score", "max_score", "late_penalty"]
    table: list[list[object]] = [[*headings, *exercises, "notes", "comments", "pending"]]
    for s in students:
        start = [s.id, s.name, s.status, s.score, s.max_score, s.penalty or None]
        comments = (f"{name}: {m.entry.comment}" for name, m in s.marks.items() if m.entry.comment)
        end = ["; ".join(s.notes), "\n".join(comments), " ".join(s.pending)]
        table.append([*start, *(mark.score for mark in s.marks.values()), *end])
    return _csv(table)


def term_as_csv(term: Term) -> bytes:
    """Return a row for each student. What has no mark, or no total, says so in words."""
    headings = ["total", "max_total", "notes", "total_so_far", "pending"]
    table: list[list[object]] = [["student", "name", *term.maxima, *headings]]
    for each in term.transcripts:
        marks = (mark.state if mark.score is None else mark.score for mark in each.marks.values())
        total = each.why_no_total if each.total is None else each.total
        notes = "; ".join(
            f"{name} is pending at {show_score(mark.score_so_far)} ({', '.join(mark.pending)})"
            for name, mark in each.marks.items()
            if mark.pending and mark.score_so_far is not None
        )
        end = [notes, each.total_so_far, " ".join(each.pending)]
        table.append([each.id, each.name, *marks, total, term.max_total_of(each), *end])
    return _csv(table)


def _csv(table: list[list[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in table)
    return escaped(text.getvalue()).encode("utf-8-sig", "replace")  # the mark tells Excel


def _as_text(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
