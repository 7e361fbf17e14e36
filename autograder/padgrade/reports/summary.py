"""Sum up a class for the instructor: its mistakes, flags, moved marks and to-do list."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from padgrade.authoring import packages
from padgrade.course.folder import Course
from padgrade.course.roster import read_roster
from padgrade.errors import suggestion
from padgrade.formats.notes import Code, Note
from padgrade.judge.verdict import FindingKind, State, Verdict
from padgrade.marks.compute import unclaimed_extensions
from padgrade.marks.model import ClassMarks, Status, StudentMarks, show_score
from padgrade.marks.records import Doubt
from padlib.drawing.canvas import count
from padlib.language import N_, _

CURES = {
    Code.PACKAGE_MISSING: N_(
        "Install it where padgrade runs, and grade again. The WebAssembly sandbox needs more than "
        "that: see Packages, in docs/security.md. If it is a file of theirs or a typing slip, ask "
        "for the file or enter a mark."
    ),
    Code.SANDBOX_REFUSED: N_(
        "Read the code, and enter a mark. If it only fetches data, put that file in "
        "source/, then release and grade again."
    ),
    Code.DISK_FULL: N_("Free some space in the temporary folder, or set TMPDIR to another."),
    Code.MACHINE_BUSY: N_("Grade when the machine is quieter, or with fewer --jobs."),
    Code.MACHINE_SHORT: N_(
        "Use fewer --jobs, or raise the system's limit. If the machine has less memory than "
        "memory_gb in course.toml, lower that."
    ),
    Code.PROCESS_KILLED: N_(
        "If memory ran out, use fewer --jobs, or lower memory_gb in course.toml."
    ),
    Code.DEPENDS_ON_LUCK: N_(
        "Read the code, and enter a mark. If the test draws too few cases, or its "
        "tolerance is too tight, fix it, then release and grade again."
    ),
    Code.NOT_RECEIVED: N_(
        "Send them the new release, or enter a mark, or give the question 0 points in course.toml."
    ),
    Code.TWO_FOLDERS: N_(
        "Moodle's worksheet tells namesakes apart. Otherwise choose the one that counts, "
        "or move the other out of submitted/."
    ),
    Code.NO_SUCH_EXERCISE: N_("Declare it or fix the name, then release and grade again."),
    Code.SOLUTION_FAILS: N_(
        "padgrade release says why. Fix the test or the solution, then release and grade again."
    ),
    Code.NO_STUDENT_ID: N_(
        "It may be blank, lack its quotes, or be the source's. Ask which id they worked with, type "
        "it into their notebook in submitted/, and grade again."
    ),
}


def listed(names: list[str], most: int = 20, between: str = ", ") -> str:
    """Return the first few names, and how many more there are.

    >>> listed(["a", "b", "c"], most=2)
    'a, b and 1 more'
    """
    first = between.join(names[:most])
    return _("{} and {} more").format(first, len(names) - most) if names[most:] else first


def show_time(when: datetime | None, course: Course) -> str:
    """Return a time on the course's clock, or else on this machine's. None gives ""."""
    return f"{when.astimezone(course.settings.zone):%Y-%m-%d %H:%M}" if when else ""


@dataclass
class CommonMistake:
    """The students who made one mistake, or of whose answers one thing was found."""

    id: str
    taught_in: str
    students: list[StudentMarks] = field(default_factory=list)
    examples: list[tuple[Verdict, str]] = field(default_factory=list)  # each with its language

    @property
    def example(self) -> Verdict:
        """One with a picture, in English if there is one."""
        return min(
            self.examples, key=lambda e: (not e[0].picture, e[1] != "en", len(e[0].evidence))
        )[0]

    @property
    def feedback(self) -> list[str]:
        """What the example's feedback says of this."""
        if self.example.mistake:
            return [self.example.advice]
        return [finding.text for finding in self.example.findings if finding.topic == self.id]


def common_mistakes(students: list[StudentMarks]) -> list[CommonMistake]:
    """Return the mistakes, the commonest first. A student who makes one twice counts once."""
    found: dict[tuple[str, str], CommonMistake] = {}
    for student in students:
        made: dict[tuple[str, str], tuple[Verdict, str]] = {}
        for notebook in student.notebooks:
            for verdict in filter(None, (mark.verdict for mark in notebook.marks)):
                for id in causes_of(verdict):
                    lesson = packages.taught_in(verdict.mistake) if verdict.mistake else ""
                    key = (id, lesson or _("exercise {}").format(verdict.name))
                    made.setdefault(key, (verdict, notebook.result.language))
        for key, example in made.items():
            found.setdefault(key, CommonMistake(*key)).students.append(student)
            found[key].examples.append(example)
    return sorted(found.values(), key=lambda m: (-len(m.students), not m.example.mistake, m.id))


def causes_of(verdict: Verdict) -> list[str]:
    """Return its mistake; or all that was measured; or else the one finding that says most."""
    if verdict.mistake:
        return [verdict.mistake]
    order = [FindingKind.MEASURED, FindingKind.LINE, FindingKind.ERROR, FindingKind.PATTERN]
    findings = sorted(verdict.findings, key=lambda finding: order.index(finding.kind))
    measured = [finding for finding in findings if finding.kind is FindingKind.MEASURED]
    return [finding.topic for finding in measured or findings[:1]]


def need_a_look(students: list[StudentMarks]) -> list[StudentMarks]:
    """Return those who are in review, or whose work is unreadable."""
    return [each for each in students if each.status in (Status.REVIEW, Status.UNREADABLE)]


@dataclass
class SharedCause:
    """The students whose marks are pending for one reason, which is told once with its cure."""

    cause: str
    cure: str
    students: list[StudentMarks] = field(default_factory=list)


def shared_causes(students: list[StudentMarks]) -> list[SharedCause]:
    """Return the causes that are no fault of the students', the one with the most first."""
    found: dict[str, SharedCause] = {}
    for student in (student for student in students if not student.is_settled):
        for words, note in {str(n): n for n in student.all_notes if _has_cure(n)}.items():
            found.setdefault(words, SharedCause(words, CURES[note.code])).students.append(student)
    return sorted(found.values(), key=lambda each: -len(each.students))


def other_notes(student: StudentMarks) -> list[str]:
    """Return what is left to say of one who needs a look, after `shared_causes`."""
    flags = [note for note in student.all_notes if note.is_open_flag]
    if flags and all(map(_has_cure, flags)):
        return []
    return [words for words, note in student.worded_notes if not _has_cure(note)]


def _has_cure(note: Note) -> bool:
    return note.is_open_flag and note.code in CURES


def snapshot(students: list[StudentMarks]) -> dict[str, Any]:
    """Return, for `moved_marks`, whether each has a mark, their lateness and automatic marks."""
    return {
        s.id: [
            s.score is not None,
            s.timing.late.percent,
            {name: m.auto for name, m in s.marks.items()},
        ]
        for s in students
    }


def moved_marks(students: list[StudentMarks], last: dict[str, Any]) -> Iterator[str]:
    """Yield how marks differ from an earlier `snapshot`, apart from what markers have entered."""
    for student in (each for each in students if each.id in last and not each.is_settled):
        was_graded, old_percent, old = last[student.id]
        marks, percent = student.marks, student.timing.late.percent
        new = {name: mark.auto for name, mark in marks.items()}
        changes = [
            f"{name} " + _("{} to {}").format(show_score(old.get(name)), show_score(new.get(name)))
            for name in new | old
            if old.get(name) != new.get(name)
        ]
        if old_percent != percent:
            changes.append(_("late penalty {:g}% to {:g}%").format(old_percent, percent))
        if was_graded and changes:
            scores = (replace(marks[n], auto=old[n]).score if n in marks else old[n] for n in old)
            before = sum(filter(None, scores)) * (1 - old_percent / 100) - student.nbgrader_penalty
            before += student.adjustment
            total = _("{} to {}").format(show_score(before), show_score(student.score))
            yield f"{student.label}: {total} ({', '.join(changes)})"


def to_do(marks: ClassMarks) -> list[str]:
    """Return what is left for the instructor to do or to know, a sentence or two each."""
    return [*notices(marks), *_about_marks(marks)]


def notices(marks: ClassMarks) -> list[str]:
    """Return what the instructor should know that keeps no mark pending."""
    found = [*_about_files(marks), *_about_students(marks), *marks.advice]
    if stopped := [student.label for student in marks.students if _was_stopped(student)]:
        words = _(
            "Lost marks to code that hung, crashed or passed a limit: {}. If right answers need "
            "more, raise timeout or memory_gb in course.toml, and grade again."
        )
        found.append(words.format(listed(stopped)))
    return found


def _about_files(marks: ClassMarks) -> Iterator[str]:
    assignment, course = marks.assignment, marks.assignment.course
    if edited := assignment.unreleased():
        words = _(
            "The tests of {} were edited in source/ after the release, and the edits are not in "
            "use. To use them: padgrade release {}"
        )
        yield words.format(listed(edited), assignment.name)
    if files := [p.name for p in sorted(course.path("submitted").glob("[!.]*.*")) if p.is_file()]:
        words = _("Not graded, because they are in no student's folder in submitted/: {}.")
        yield words.format(listed(files))


def _about_students(marks: ClassMarks) -> Iterator[str]:
    roster = read_roster(marks.assignment.course.settings)
    handed_in = [student for student in marks.students if not student.is_missing]
    handed_in = [student for student in handed_in if not student.listings]  # a pull knows the rest
    if anonymous := [s.id for s in handed_in if s.attempt.is_anonymous]:
        yield _(
            "Anonymous, so tied to no row of a grade sheet: {}. Post the grades in Canvas first, "
            "which shows the names. Then download the submissions again, and grade that download: "
            "the marks and comments stay."
        ).format(listed(anonymous, 5))
    unlisted = (s for s in handed_in if not s.team and s.roster_id not in roster.students)
    strangers = [student.id for student in unlisted if student.id not in anonymous]
    if roster and strangers:
        yield _("Graded, but not on the roster: {}.").format(listed(strangers))
    if sharing := [f"{s.id} ({s.team})" for s in marks.students if s.team and not s.has_files]:
        yield _("Given the mark of their group: {}.").format(listed(sharing))
    if roster.in_two_groups:
        torn = listed(roster.in_two_groups)
        yield _("In two of the roster's groups, so counted in neither: {}.").format(torn)
    names = [name for student in marks.students for name in student.extension_names]
    for name in unclaimed_extensions(marks.assignment, marks.students):
        words = _("course.toml gives {} an extension, but there is no such student. {}")
        yield words.format(name, suggestion(name, names))


def _about_marks(marks: ClassMarks) -> Iterator[str]:
    doubts = {student.id: {each.doubt for each in student.questions} for student in marks.students}
    if untimed := [id for id in doubts if Doubt.NO_WORKSHEET in doubts[id]]:
        yield (
            f"No hand-in time is known yet for: {listed(untimed, 5)}. Moodle's worksheet has the "
            "times: give a new one to padgrade export, with --sheet. If you have none, and the "
            f"work is on time: padgrade answer {marks.assignment.name} days 0"
        )
    notebooks = (each for s in marks.students if not s.is_settled for each in s.notebooks)
    answers = {(n.owner, n.name, m.id) for n in notebooks for m in n.waiting if not m.is_withheld}
    if answers:
        yield (
            f"Still to mark by hand, and not in the totals: {count(len(answers), 'answer')}. If "
            "nobody marks them, put mark_written = false at the top of course.toml."
        )


def _was_stopped(student: StudentMarks) -> bool:
    states = {mark.verdict.state for mark in student.marks.values() if mark.verdict}
    codes = {note.code for note in student.all_notes}
    return State.DID_NOT_FINISH in states or Code.CELL_STOPPED in codes
