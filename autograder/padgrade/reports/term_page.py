"""Write the term's report: its assignments, lasting mistakes, and who is falling behind."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from padgrade.formats.files import atomic_write
from padgrade.judge.verdict import FindingKind
from padgrade.marks.model import ClassMarks
from padgrade.marks.term import Stage, Term, TermMark, Transcript
from padgrade.reports.pages import PAGES, link
from padgrade.reports.saved_pages import page_path
from padgrade.reports.summary import CommonMistake, common_mistakes, show_time

RECENT = 3  # assignments
LOW = 0.5  # of the points
DROP = 0.3  # of the points, from a student's own earlier mean
HOW_TO_MATCH = (
    "To match work from Moodle, export that assignment to its worksheet, which says who is who. "
    "Otherwise put the student on the roster, or their file in their folder in submitted/."
)


def write_term_page(term: Term) -> Path:
    """Write `reports/index.html`, and return its path."""
    assignments = {each.assignment.name: each.assignment for each in term.classes}
    first = term.classes[0].assignment
    path = first.report.with_name("index.html")

    def feedback_link(name: str, mark: TermMark) -> str:
        page = mark.marks and page_path(assignments[name], mark.marks, mark.marks.notebooks[0].name)
        return link(path, page) if page and page.exists() else ""

    page = PAGES.get_template("term.html").render(
        term=term,
        cure=HOW_TO_MATCH,
        today=show_time(datetime.now(UTC), first.course),
        reports={n: link(path, a.report) for n, a in assignments.items() if a.report.exists()},
        states={n: Counter(t.marks[n].state for t in term.transcripts) for n in assignments},
        medians={name: _median(term, name) for name in assignments},
        persisting=lasting_mistakes(term),
        behind=falling_behind(term),
        coming=[each.assignment.name for each in term.classes if _is_still_coming(each)],
        feedback_link=feedback_link,
        rule={"recent": RECENT, "low": LOW, "drop": DROP},
    )
    atomic_write(path, page)
    return path


def _median(term: Term, name: str) -> float | None:
    """Return the median mark, or None until all are marked, since blanks are marked first."""
    marks = [transcript.marks[name] for transcript in term.transcripts]
    scores = [mark.score for mark in marks if mark.score is not None]
    is_marked = all(mark.state is not Stage.TO_MARK for mark in marks)
    return statistics.median(scores) if scores and is_marked else None


@dataclass
class LastingMistake:
    """One mistake, through the term."""

    mistake: CommonMistake  # where it was commonest
    counts: dict[str, int] = field(default_factory=dict)  # of students, by assignment
    again: list[Transcript] = field(default_factory=list)  # who made it in more than one


def lasting_mistakes(term: Term) -> list[LastingMistake]:
    """Return the mistakes that were made in several assignments, the most repeated first."""
    authors = defaultdict(set)  # by the identity of their marks, which a Moodle group shares
    for transcript in term.transcripts:
        for mark in transcript.marks.values():
            authors[id(mark.marks)].add(transcript.id)

    found, makers = dict[str, LastingMistake](), defaultdict[str, Counter[str]](Counter)
    for marks in term.classes:
        made = defaultdict[str, set[str]](set)
        for mistake in filter(_is_same_in_any_exercise, common_mistakes(marks.students)):
            each = found.setdefault(mistake.id, LastingMistake(mistake))
            each.mistake = max(each.mistake, mistake, key=lambda one: len(one.students))
            made[mistake.id].update(*(authors[id(student)] for student in mistake.students))
        for name, students in made.items():
            found[name].counts[marks.assignment.name] = len(students)
            makers[name].update(students)

    for name, each in found.items():
        each.again = [maker for maker in term.transcripts if makers[name][maker.id] > 1]
    lasting = (each for each in found.values() if len(each.counts) > 1)
    return sorted(lasting, key=lambda each: (-len(each.again), -sum(each.counts.values())))


def _is_same_in_any_exercise(mistake: CommonMistake) -> bool:
    """A line or an error means something else in each."""
    kinds = {finding.kind for finding in mistake.example.findings if finding.topic == mistake.id}
    return bool(mistake.example.mistake) or FindingKind.MEASURED in kinds


def falling_behind(term: Term) -> list[tuple[Transcript, str]]:
    """Return the students who are falling behind, each with why, and the worst first."""
    closed = [each.assignment.name for each in term.classes if not _is_still_coming(each)]
    found = []
    for each in term.transcripts:
        shares = {name: s for name in closed if (s := _share(each.marks[name])) is not None}
        recent = [name for name in closed[-RECENT:] if name in shares]
        low = [name for name in recent if shares[name] < LOW]
        *earlier, last = shares.values() or [0.0]
        if len(low) > 1 or (low and len(closed) == 1):
            why = ", ".join(_in_words(name, each.marks[name], shares[name]) for name in low)
        elif earlier and recent and statistics.fmean(earlier) - last >= DROP - 1e-9:
            latest = _in_words(recent[-1], each.marks[recent[-1]], last)
            why = f"{latest}, after {statistics.fmean(earlier):.0%} before"
        else:
            continue
        found.append((statistics.fmean(shares[name] for name in recent), each.id, each, why))
    return [(each, why) for _mean, _id, each, why in sorted(found, key=lambda f: f[:2])]


def _is_still_coming(marks: ClassMarks) -> bool:
    """Return whether most of the class has not handed it in, and it is not past its due time."""
    due, missing = marks.assignment.policy.due, sum(s.is_missing for s in marks.students)
    return 2 * missing > len(marks.students) and not (due and due < datetime.now(UTC))


def _share(mark: TermMark) -> float | None:
    """Return the share earned of the points that have been marked, or None if it is unknown."""
    if mark.state is Stage.MISSING:
        return 0.0
    if not mark.marks or mark.marks.score is None:
        return None
    marked = mark.marks.max_score - sum(each.max_score for each in mark.marks.waiting)
    return mark.marks.score / marked if marked > 1e-3 else None


def _in_words(name: str, mark: TermMark, share: float) -> str:
    return f"{name} missing" if mark.state is Stage.MISSING else f"{share:.0%} in {name}"
