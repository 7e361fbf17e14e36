"""A class's marks as JSON or CSV."""

import csv
import io
import json
from typing import Any

from padgrade.course.marks import Sheet

Row = dict[str, Any]


def rows(sheets: dict[str, list[Sheet]]) -> list[Row]:
    return [_row(student, own) for student, own in sheets.items()]


def _row(student: str, sheets: list[Sheet]) -> Row:
    scores = [sheet.score for sheet in sheets if sheet.score is not None]
    statuses = {sheet.status for sheet in sheets}
    if scores and len(scores) < len(sheets):
        statuses.add("review")  # the total leaves a notebook out
    names = [mark.name for sheet in sheets for mark in sheet.marks]
    return {
        "student": student,
        "status": min(
            statuses, key=["review", "unreadable", "missing", "repaired", "graded"].index
        ),
        "score": round(sum(scores), 4) if scores else None,
        "max_score": sum(sheet.max_score for sheet in sheets),
        "notes": [
            f"{sheet.notebook}: {note}" if len(sheets) > 1 else note
            for sheet in sheets
            for note in sheet.notes
        ],
        "exercises": {
            mark.name if names.count(mark.name) == 1 else f"{sheet.notebook}/{mark.name}": {
                "score": mark.score,
                "max_score": mark.max_score,
                "mistake": mark.verdict.mistake if mark.verdict else None,
            }
            for sheet in sheets
            for mark in sheet.marks
        },
    }


def as_json(rows: list[Row]) -> str:
    return json.dumps(rows, indent=2, ensure_ascii=False) + "\n"


def as_csv(rows: list[Row]) -> str:
    """One column for each exercise. What has no mark is left empty."""
    exercises = list(rows[0]["exercises"]) if rows else []
    table = [["student", "status", "score", "max_score", *exercises, "notes"]]
    for row in rows:
        marks = [row["exercises"].get(name, {}).get("score") for name in exercises]
        start = [row[key] for key in ("student", "status", "score", "max_score")]
        table.append([*start, *marks, "; ".join(row["notes"])])
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in line] for line in table)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
