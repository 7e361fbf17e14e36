"""Write each student's feedback, and the class report."""

import os
import statistics
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2

from padgrade.course import overview
from padgrade.course.assignments import Assignment
from padgrade.course.files import write_whole
from padgrade.course.marks import Mark, Standing
from padgrade.course.pages.prose import markdown, typeset
from padlib.language import _, speaking

BARS = 10  # in the histogram, and one more for full marks

PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("padgrade.course.pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
PAGES.globals |= {"_": _, "typeset": typeset}
PAGES.filters |= {"markdown": markdown, "show": overview.show}


class Rates(NamedTuple):
    """How many students earned what, on one exercise."""

    full: int
    part: int
    none: int
    unmarked: int

    @classmethod
    def of(cls, marks: list[Mark]) -> "Rates":
        scored = [(mark.score, mark.max_score) for mark in marks if mark.score is not None]
        full = sum(score >= most for score, most in scored)
        part = sum(0 < score < most for score, most in scored)
        return cls(full, part, len(scored) - full - part, len(marks) - len(scored))


def write_pages(assignment: Assignment, standings: list[Standing]) -> None:
    template, pages = PAGES.get_template("feedback.html"), dict[str, Path]()
    for standing in standings:
        if standing.status == "missing":
            continue
        for sheet in standing.sheets:
            path = assignment.path("feedback", standing.student) / f"{sheet.notebook}.html"
            with speaking(sheet.result.language):
                write_whole(path, template.render(standing=standing, sheet=sheet))
            if sheet.result.status not in ("graded", "repaired") or standing.id not in pages:
                pages[standing.id] = path
    folder = assignment.report.parent
    links = {
        id: quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))
        for id, path in pages.items()
    }
    report = PAGES.get_template("report.html").render(_facts(assignment, standings), links=links)
    write_whole(assignment.report, report)


def _facts(assignment: Assignment, standings: list[Standing]) -> dict[str, Any]:
    graded = [standing for standing in standings if standing.score is not None]
    scores = [standing.score or 0.0 for standing in graded]
    most = standings[0].max_score if standings else 0.0
    steps = int(most) if most.is_integer() and 0 < most <= 2 * BARS else BARS
    bins = [min(int(max(score, 0) / (most or 1) * steps + 1e-9), steps) for score in scores]
    marks: dict[str, list[Mark]] = {}
    for standing in graded:
        for name, mark in standing.marks.items():
            marks.setdefault(name, []).extend([mark] if mark.answer or mark.verdict else [])
    return {
        "name": assignment.name,
        "standings": standings,
        "graded": graded,
        "most": most,
        "median": statistics.median(scores) if scores else None,
        "mean": statistics.fmean(scores) if scores else None,
        "spread": [(most * step / steps, bins.count(step)) for step in range(steps + 1)],
        "rates": {name: Rates.of(own) for name, own in marks.items() if own},
        "mistakes": overview.mistakes(standings),
        "doubtful": overview.need_a_look(standings),
        "missing": [standing for standing in standings if standing.status == "missing"],
        "loose_ends": list(overview.loose_ends(assignment, standings)),
    }
