"""A class's marks as JSON or CSV."""

import csv
import io
import json

from padgrade.course.marks import Standing


def as_json(standings: list[Standing]) -> str:
    rows = [
        {
            "student": standing.id,
            "status": standing.status,
            "score": standing.score,
            "max_score": standing.max_score,
            "notes": standing.notes,
            "exercises": {
                name: {
                    "score": mark.score,
                    "max_score": mark.max_score,
                    "mistake": mark.verdict.mistake if mark.verdict else None,
                }
                for name, mark in standing.marks.items()
            },
        }
        for standing in standings
    ]
    return json.dumps(rows, indent=2, ensure_ascii=False) + "\n"


def as_csv(standings: list[Standing]) -> str:
    """One column for each exercise. What has no mark is left empty."""
    exercises = list(standings[0].marks) if standings else []
    table: list[list[object]] = [
        ["student", "name", "status", "score", "max_score", "late_penalty", *exercises, "notes"]
    ]
    for s in standings:
        start = [s.id, s.name, s.status, s.score, s.max_score, s.penalty or None]
        table.append([*start, *(mark.score for mark in s.marks.values()), "; ".join(s.notes)])
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in line] for line in table)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
