"""What the instructor should hear about a class: its mistakes, moved marks, and loose ends."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from padcourse.exercises.catalogue import CATALOGUE
from padcourse.exercises.personal.explanations import WORDS as OWN_RULE
from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import Platform
from padgrade.course.roster import read_groups, read_roster, spellings
from padgrade.errors import suggestion
from padgrade.execution.task import Status
from padgrade.formats.files import paths_in
from padgrade.formats.notes import Cause
from padgrade.formats.stored import store, stored
from padgrade.judge.verdict import Found, State, Verdict
from padgrade.marks import groups, own_rules, results
from padgrade.marks.marks import StudentMarks, show_score
from padlib.drawing.canvas import count


@dataclass
class Tally:
    """Those who made one mistake, or of whose answers one thing was found."""

    id: str
    place: str  # where to teach it
    students: list[StudentMarks] = field(default_factory=list)
    examples: list[Verdict] = field(default_factory=list)  # one for each student

    @property
    def example(self) -> Verdict:
        """One with a picture, in English if there is one."""
        return min(self.examples, key=lambda v: (not v.picture, _is_chinese(v), len(v.evidence)))

    @property
    def said(self) -> list[str]:
        """What the example's feedback says of this."""
        if self.example.mistake:
            return [self.example.advice]
        return [finding.text for finding in self.example.findings if finding.topic == self.id]


def _is_chinese(verdict: Verdict) -> bool:
    return not verdict.headline.isascii()


def mistakes(everyone: list[StudentMarks]) -> list[Tally]:
    """The commonest first. A student who makes one of the catalogue's twice counts once."""
    found: dict[tuple[str, str], Tally] = {}
    for student in everyone:
        verdicts = [mark.verdict for mark in student.marks.values() if mark.verdict]
        made = {(id, _place(v)): v for v in reversed(verdicts) for id in _causes(v)}
        for (id, place), verdict in made.items():
            found.setdefault((id, place), Tally(id, place)).students.append(student)
            found[id, place].examples.append(verdict)
    return sorted(
        found.values(),
        key=lambda tally: (-len(tally.students), not tally.example.mistake, tally.id),
    )


def _causes(verdict: Verdict) -> list[str]:
    """Its mistake; or all that was measured; or else the one finding that says most."""
    if verdict.mistake:
        return [verdict.mistake]
    order = [Found.MEASURED, Found.LINE, Found.ERROR, Found.PATTERN]
    findings = sorted(verdict.findings, key=lambda finding: order.index(finding.kind))
    measured = [finding for finding in findings if finding.kind is Found.MEASURED]
    return [finding.topic for finding in measured or findings[:1]]


def _place(verdict: Verdict) -> str:
    if verdict.mistake in OWN_RULE:
        return f"lesson 11, {OWN_RULE[verdict.mistake][0]}"
    if verdict.mistake not in CATALOGUE:
        return f"exercise {verdict.name}"
    lesson, section, _explanation = CATALOGUE[verdict.mistake]
    return f"lesson {lesson}, {section}"


def need_a_look(everyone: list[StudentMarks]) -> list[StudentMarks]:
    return [s for s in everyone if s.status in (Status.REVIEW, Status.UNREADABLE)]


def listed(names: list[str], most: int = 20, between: str = ", ") -> str:
    """
    >>> listed(["a", "b", "c"], most=2)
    'a, b and 1 more'
    """
    return between.join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def moves(assignment: Assignment, everyone: list[StudentMarks]) -> list[str]:
    """How marks differ from when this was last asked, apart from what markers have entered."""
    path = results.folder(assignment).with_name(f"{assignment.name}.last.json")
    last, now, lines = stored(path).get("students", {}), {}, []
    for student in everyone:
        marks, percent = student.marks, student.late.percent
        autos = {name: mark.auto for name, mark in marks.items()}
        now[student.id] = [student.score is not None, percent, autos]
        was_graded, old_percent, old = then = last.get(student.id, now[student.id])
        if then == now[student.id] or not was_graded:
            continue
        changes = [
            f"{name} {show_score(old.get(name))} to {show_score(autos.get(name))}"
            for name in autos | old
            if old.get(name) != autos.get(name)
        ]
        if old_percent != percent:
            changes.append(f"late penalty {old_percent:g}% to {percent:g}%")
        if not changes:
            continue
        kept = [replace(marks[name], auto=old[name]).score for name in old if name in marks]
        earned = sum(filter(None, [*kept, *(old[name] for name in old if name not in marks)]))
        before = earned * (1 - old_percent / 100) - student.other_penalty
        total = f"{show_score(before)} to {show_score(student.score)}"
        lines.append(f"{student.label}: {total} ({', '.join(changes)})")
    store(path, {"students": now})
    return lines


def _was_stopped(student: StudentMarks) -> bool:
    states = {mark.verdict.state for mark in student.marks.values() if mark.verdict}
    return State.DID_NOT_FINISH in states or any(n.cause is Cause.LIMIT for n in student.all_notes)


def loose_ends(assignment: Assignment, everyone: list[StudentMarks]) -> Iterator[str]:
    course, policy = assignment.course, assignment.policy
    handed_in = [student for student in everyone if not student.is_missing]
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
    if anonymous := [s.id for s in handed_in if s.origin.is_anonymous]:
        yield (
            f"Anonymous, so tied to no row of a grade sheet: {listed(anonymous, 5)}. Post the "
            "grades in Canvas first, which shows the names. Then download the submissions again, "
            "and give them to grade --from: the marks and comments stay."
        )
    strangers = [s.id for s in handed_in if not s.aliases & roster and s.id not in anonymous]
    if roster and strangers:
        yield f"Graded, but not on the roster: {listed(strangers)}."
    if sharing := [f"{s.id} ({s.group})" for s in everyone if s.group and not s.has_files]:
        yield f"Given the mark of their group on the roster: {listed(sharing)}."
    yield from groups.loose_ends(read_groups(course.settings), everyone)
    yield from own_rules.loose_ends(course.settings, everyone)
    names = [name for s in everyone for name in (s.id, s.origin.key, *s.known_as) if name]
    for student in sorted(policy.extensions.keys() - names):
        yield f"course.toml gives {student} an extension, but there is no such student. " + (
            suggestion(student, names)
        )
    platforms = {s.id: s.work.origin.platform for s in handed_in if not s.handed_in}
    untimed = [id for id, platform in platforms.items() if platform is not Platform.CANVAS]
    if policy.due and course.settings.late.percent_per_day and untimed:
        moodle = Platform.MOODLE in platforms.values()
        cure = " Export reads it from Moodle's worksheet." if moodle else ""
        yield f"No hand-in time is known, so no late penalty, for: {listed(untimed, 5)}.{cure}"
    if stopped := [student.id for student in handed_in if _was_stopped(student)]:
        yield (
            f"Lost marks to code that hung, crashed or passed a limit: {listed(stopped)}. If right "
            "answers need more, raise timeout or memory_gb in course.toml, and grade again."
        )
    by_group = {student.group: student.unmarked for student in everyone if student.group}
    if waiting := sum([*by_group.values(), *(s.unmarked for s in everyone if not s.group)]):
        yield f"Still to mark by hand, and not in the totals: {count(waiting, 'answer')}."
