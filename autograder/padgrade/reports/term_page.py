"""The term's report: the assignments, the mistakes that persist, and who is falling behind."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from padgrade.formats.files import atomic_write
from padgrade.judge.verdict import Found
from padgrade.marks.register import Class
from padgrade.marks.term import Entry, Record, Stage, Term
from padgrade.reports import overview
from padgrade.reports.pages import PAGES, link, page_path

RECENT = 3  # assignments
LOW = 0.5  # of the points
DROP = 0.3  # of the points, from a student's own earlier mean
HOW_TO_MATCH = (
    "To match work from Moodle, export that assignment to its worksheet, which says who is who. "
    "Otherwise put the student on the roster, or their file in their folder in submitted/."
)


@dataclass
class Persisting:
    """One mistake, through the term."""

    tally: overview.Tally  # where it was commonest
    counts: dict[str, int] = field(default_factory=dict)  # of students, by assignment
    again: list[Record] = field(default_factory=list)  # who made it in more than one


def write_term_page(term: Term) -> Path:
    path = term.classes[0].assignment.report.with_name("index.html")
    assignments = {each.assignment.name: each.assignment for each in term.classes}

    def feedback_link(name: str, entry: Entry) -> str:
        marks = entry.marks
        page = marks and page_path(assignments[name], marks, marks.notebooks[0].name)
        return link(path, page) if page and page.exists() else ""

    page = PAGES.get_template("term.html").render(
        term=term,
        cure=HOW_TO_MATCH,
        today=f"{datetime.now(assignments[min(assignments)].course.settings.zone):%Y-%m-%d %H:%M}",
        reports={
            name: link(path, a.report) for name, a in assignments.items() if a.report.exists()
        },
        states={name: Counter(r.entries[name].state for r in term.records) for name in assignments},
        medians={name: _median(term, name) for name in assignments},
        persisting=persisting(term),
        behind=falling_behind(term),
        coming=[each.assignment.name for each in term.classes if _is_still_coming(each)],
        feedback_link=feedback_link,
        rule={"recent": RECENT, "low": LOW, "drop": DROP},
    )
    atomic_write(path, page)
    return path


def _median(term: Term, name: str) -> float | None:
    """None until all are marked, since blanks are marked first."""
    entries = [record.entries[name] for record in term.records]
    scores = [entry.score for entry in entries if entry.score is not None]
    is_marked = all(entry.state is not Stage.TO_MARK for entry in entries)
    return statistics.median(scores) if scores and is_marked else None


def persisting(term: Term) -> list[Persisting]:
    """Those made in several assignments, with the most repeated first."""
    records = defaultdict(list)
    for record in term.records:
        for entry in record.entries.values():
            records[id(entry.marks)].append(record)
    found, makers = dict[str, Persisting](), defaultdict[str, Counter[str]](Counter)
    for assignment, everyone in term.classes:
        made = defaultdict[str, set[str]](set)
        for tally in filter(_is_a_mistake, overview.mistakes(everyone)):
            each = found.setdefault(tally.id, Persisting(tally))
            each.tally = max(each.tally, tally, key=lambda one: len(one.students))
            made[tally.id] |= {r.id for student in tally.students for r in records[id(student)]}
        for mistake, students in made.items():
            found[mistake].counts[assignment.name] = len(students)
            makers[mistake].update(students)
    for mistake, each in found.items():
        each.again = [record for record in term.records if makers[mistake][record.id] > 1]
    lasting = (each for each in found.values() if len(each.counts) > 1)
    return sorted(lasting, key=lambda each: (-len(each.again), -sum(each.counts.values())))


def _is_a_mistake(tally: overview.Tally) -> bool:
    """And not just a line or an error, which mean something else in each exercise."""
    kinds = {finding.kind for finding in tally.example.findings if finding.topic == tally.id}
    return bool(tally.example.mistake) or Found.MEASURED in kinds


def falling_behind(term: Term) -> list[tuple[Record, str]]:
    """Each with why, and the worst first."""
    closed = [each.assignment.name for each in term.classes if not _is_still_coming(each)]
    found = []
    for record in term.records:
        shares = {name: s for name in closed if (s := _share(record.entries[name])) is not None}
        recent = [name for name in closed[-RECENT:] if name in shares]
        low = [name for name in recent if shares[name] < LOW]
        *earlier, last = shares.values() or [0.0]
        if len(low) > 1 or (low and len(closed) == 1):
            why = ", ".join(_told(name, record.entries[name], shares[name]) for name in low)
        elif earlier and recent and statistics.fmean(earlier) - last >= DROP - 1e-9:
            latest = _told(recent[-1], record.entries[recent[-1]], last)
            why = f"{latest}, after {statistics.fmean(earlier):.0%} before"
        else:
            continue
        found.append((statistics.fmean(shares[name] for name in recent), record.id, record, why))
    return [(record, why) for _mean, _id, record, why in sorted(found, key=lambda f: f[:2])]


def _is_still_coming(each: Class) -> bool:
    """It is not yet due, or has no date, and most of the class has not handed it in."""
    due = each.assignment.policy.due
    missing = sum(student.is_missing for student in each.everyone)
    return 2 * missing > len(each.everyone) and not (due and due < datetime.now(UTC))


def _share(entry: Entry) -> float | None:
    """Of the points that have been marked. None if that is not known."""
    if entry.state is Stage.MISSING:
        return 0.0
    if not entry.marks or entry.marks.score is None:
        return None
    marked = entry.marks.max_score - entry.marks.unmarked_points
    return entry.marks.score / marked if marked > 1e-3 else None


def _told(name: str, entry: Entry, share: float) -> str:
    return f"{name} missing" if entry.state is Stage.MISSING else f"{share:.0%} in {name}"
