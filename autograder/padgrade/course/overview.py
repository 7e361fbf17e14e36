"""What the instructor should hear about a class: its mistakes, moved marks, and loose ends."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from padgrade.course import results
from padgrade.course.assignments import Assignment
from padgrade.course.files import paths_in, store, stored, suggestion
from padgrade.course.lms.roster import read_roster, spellings
from padgrade.course.marks import Standing
from padgrade.exercises.catalogue import CATALOGUE
from padgrade.judge.verdict import Verdict
from padlib.drawing.canvas import count


@dataclass
class Mistake:
    id: str
    students: list[Standing] = field(default_factory=list)
    examples: list[Verdict] = field(default_factory=list)  # one for each student

    @property
    def example(self) -> Verdict:
        """One with a picture, in English if there is one."""
        return min(
            self.examples, key=lambda v: (not v.picture, not v.advice.isascii(), len(v.evidence))
        )

    @property
    def place(self) -> str:
        lesson, section, _ = CATALOGUE[self.id]
        return f"{lesson}, {section}"


def mistakes(standings: list[Standing]) -> list[Mistake]:
    """The commonest first. A student who makes one in two exercises counts once."""
    found: dict[str, Mistake] = {}
    for standing in standings:
        verdicts = [mark.verdict for mark in standing.marks.values() if mark.verdict]
        for id, verdict in {v.mistake: v for v in reversed(verdicts)}.items():
            if id in CATALOGUE:
                found.setdefault(id, Mistake(id)).students.append(standing)
                found[id].examples.append(verdict)
    return sorted(found.values(), key=lambda mistake: (-len(mistake.students), mistake.id))


def need_a_look(standings: list[Standing]) -> list[Standing]:
    return [standing for standing in standings if standing.status in ("review", "unreadable")]


def listed(names: list[str], most: int = 20, between: str = ", ") -> str:
    """
    >>> listed(["a", "b", "c"], most=2)
    'a, b and 1 more'
    """
    return between.join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def show(score: float | None) -> str:
    return "-" if score is None else f"{round(score, 2):g}"


def moves(assignment: Assignment, standings: list[Standing]) -> list[str]:
    """How marks differ from when this was last asked, apart from what markers have entered."""
    path = results.folder(assignment).with_name(f"{assignment.name}.last.json")
    last, now, lines = stored(path).get("students", {}), {}, []
    for standing in standings:
        marks, percent = standing.marks, standing.late.percent
        autos = {name: mark.auto for name, mark in marks.items()}
        now[standing.id] = [standing.score is not None, percent, autos]
        was_graded, old_percent, old = then = last.get(standing.id, now[standing.id])
        if then == now[standing.id] or not was_graded:
            continue
        changes = [
            f"{name} {show(old.get(name))} to {show(autos.get(name))}"
            for name in autos | old
            if old.get(name) != autos.get(name)
        ]
        if old_percent != percent:
            changes.append(f"late penalty {old_percent:g}% to {percent:g}%")
        kept = [replace(marks[name], auto=old[name]).score for name in old if name in marks]
        earned = sum(filter(None, [*kept, *(old[name] for name in old if name not in marks)]))
        before = earned * (1 - old_percent / 100) - standing.other_penalty
        lines.append(
            f"{standing.label}: {show(before)} to {show(standing.score)} ({', '.join(changes)})"
        )
    store(path, {"students": now})
    return lines


def loose_ends(assignment: Assignment, standings: list[Standing]) -> Iterator[str]:
    course, policy = assignment.course, assignment.policy
    handed_in = [standing for standing in standings if standing.status != "missing"]
    if edited := assignment.unreleased():
        yield (
            f"The tests of {listed(edited)} were edited in source/ after the release, and the "
            f"edits are not in use. To use them: padgrade release {assignment.name}"
        )
    if files := list(paths_in(course.root / "unmatched" / assignment.name)):
        yield (
            f"Tied to no student, and kept in unmatched/{assignment.name}/: {listed(files)}. "
            f"Move each to submitted/STUDENT/{assignment.name}/, or delete it."
        )
    if files := [p.name for p in sorted(course.path("submitted").glob("[!.]*.*")) if p.is_file()]:
        yield f"Not graded, because they are in no student's folder in submitted/: {listed(files)}."
    roster = {way for name in read_roster(course.settings) for way in spellings(name)}
    if roster and (strangers := [s.id for s in handed_in if not s.aliases & roster]):
        yield f"Graded, but not on the roster: {listed(strangers)}."
    names = [name for s in standings for name in (s.id, s.origin.key) if name]
    for student in sorted(policy.extensions.keys() - names):
        yield f"course.toml gives {student} an extension, but there is no such student. " + (
            suggestion(student, names)
        )
    untimed = [s.id for s in handed_in if not s.handed_in and s.origin.platform != "canvas"]
    if policy.due and course.settings.late.percent_per_day and untimed:
        moodle = any(standing.origin.platform == "moodle" for standing in handed_in)
        cure = " Export reads it from Moodle's worksheet, in English or Chinese." if moodle else ""
        yield f"No hand-in time is known, so no late penalty, for: {listed(untimed, 5)}.{cure}"
    if waiting := sum(standing.unmarked for standing in standings):
        yield f"Still to mark in formgrader, and not in the totals: {count(waiting, 'answer')}."
