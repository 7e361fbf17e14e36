"""What `grade` and `resolve` do."""

from pathlib import Path

from padgrade.cli import doctor, summary
from padgrade.cli.terminal import say
from padgrade.cli.turns import alone
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.handed_in import Platform
from padgrade.course.roster import read_roster
from padgrade.errors import CourseError, suggestion
from padgrade.execution.task import Status
from padgrade.execution.workers import Workers
from padgrade.lms.importing import bring_in
from padgrade.marks import flags
from padgrade.marks.gradebook import Ledger, student_id
from padgrade.marks.marks import StudentMarks, class_marks, show_score
from padgrade.marks.scheduling import Grader
from padgrade.reports import overview
from padgrade.reports.pages import write_pages


def grade(
    root: Path,
    name: str,
    pool: Workers,
    *,
    download: Path | None = None,
    timeout: float | None = None,
    force: bool = False,
    require_sandbox: bool = False,
) -> None:
    course = Course.open(root)
    read_roster(course.settings)  # a fault in it should show now, and not after the grading
    with alone(course):
        if require_sandbox and pool.gaps:
            raise CourseError(
                f"Nothing was graded, because students' code could: {'; '.join(pool.gaps)}. "
                f"{doctor.FULL_SANDBOX} Or leave out --require-sandbox."
            )
        assignment = Assignment.open(course, name)
        if download:
            _bring_in(assignment, download)
        with course.gradebook() as book, summary.progress(len(course.students())) as advance:
            grader = Grader(book, assignment, assignment.task(timeout, require_sandbox))
            ran = grader.grade_class(pool, force, advance)

        everyone = class_marks(assignment, grader.digests)
        if handed_in := not all(student.is_missing for student in everyone):
            alike = write_pages(assignment, everyone)
            summary.show(name, everyone, ran, overview.moves(assignment, everyone))
            summary.alike(alike)
        else:
            place = assignment.path("submitted", "STUDENT")
            say(f"Nothing has been handed in. Give a download with --from, or put work in {place}")
    summary.section("Loose ends", overview.loose_ends(assignment, everyone))
    summary.section("Not enforced here: students' code can", pool.gaps)
    if handed_in:
        say("")
        say(f"Report:   {assignment.report}")
        say(f"Feedback: {assignment.path('feedback', 'STUDENT')}")
        summary.next_steps(assignment, everyone)


def _bring_in(assignment: Assignment, download: Path) -> None:
    imported = bring_in(assignment, download)
    tally = ", ".join(f"{n} {what}" for what, n in imported.arrivals.items()) or "nobody's work"
    is_plain = imported.platform is Platform.FOLDER
    kind = "plain folder" if is_plain else f"{imported.platform.title()} download"
    for line in [f"Read as a {kind}: {tally}.", *imported.problems, ""]:
        say(line)


def resolve(root: Path, name: str, students: tuple[str, ...]) -> None:
    course = Course.open(root)
    with alone(course):
        assignment = Assignment.open(course, name)
        everyone = {student.id: student for student in class_marks(assignment)}
        for id in (id for id in students if id not in everyone):
            raise CourseError(f"There is no student {id!r}. {suggestion(id, everyone)}")
        for id in dict.fromkeys(students):
            for note in flags.resolve(assignment, everyone[id]):
                say(f"{id}: cleared: {note}")
            with course.gradebook() as book:
                Ledger(book, assignment).confirm(student_id(everyone[id].work.folder or id))
        now = class_marks(assignment)
        write_pages(assignment, now)
    for student in (student for student in now if student.id in students):
        say(_standing(student))


def _standing(student: StudentMarks) -> str:
    facts = [f"{student.id}: {student.status}"]
    if student.score is not None:
        facts.append(f"{show_score(student.score)} of {student.max_score:g}")
    if student.unmarked:
        facts.append(f"{student.unmarked} still to mark by hand")
    if student.status in (Status.REVIEW, Status.UNREADABLE):
        facts.append(f"with no result to accept: {'; '.join(student.notes)}")
    return ", ".join(facts)
