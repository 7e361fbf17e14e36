"""What the course commands do. Importing this loads nbgrader, which takes seconds."""

import contextlib
import importlib.util
import shlex
from collections.abc import Iterator
from pathlib import Path

from padgrade.building import new_course
from padgrade.building.demo import ASSIGNMENT, make_demo
from padgrade.building.handout import write_handout
from padgrade.building.key import write_key
from padgrade.building.lessons import CAPSTONE
from padgrade.building.papers.writing import KEY, PAPERS, write_papers
from padgrade.cli import doctor, summary
from padgrade.cli.terminal import say
from padgrade.course import releasing
from padgrade.course.assignments import Assignment
from padgrade.course.folder import SETTINGS, Course
from padgrade.course.handed_in import Platform
from padgrade.course.roster import read_roster
from padgrade.errors import CourseError, suggestion
from padgrade.grading import flags, results, workers
from padgrade.grading.gradebook import Ledger, student_id
from padgrade.grading.marks import StudentMarks, class_marks, show_score
from padgrade.grading.scheduling import Grader
from padgrade.platforms.gradescope.building import build, needs
from padgrade.platforms.importing import bring_in
from padgrade.reports import overview
from padgrade.reports.pages import write_pages
from padgrade.runner.task import Status


def alone(course: Course) -> contextlib.AbstractContextManager[None]:
    return course.lock(
        lambda: say("Another padgrade is at work in this course. Waiting.", err=True)
    )


def init(folder: Path, language: str) -> None:
    # The lessons are proved by padlib's own tests.
    release(new_course.create(folder, language).root, None, prove=False)
    say("Keep that folder private. To write what students get, run one of these in it:")
    say("  padgrade site DIR       a web site, with nothing for them to install")
    say("  padgrade handout DIR    the notebooks, and a wheel")
    say("When their work is in, run: padgrade grade ASSIGNMENT --from download.zip")


def demo(folder: Path, jobs: int) -> None:
    course = make_demo(folder)
    grade(course.root, ASSIGNMENT, jobs)
    if any(course.path("submitted", CAPSTONE, student).is_dir() for student in course.students()):
        say("")
        grade(course.root, CAPSTONE, jobs)


def release(root: Path, name: str | None, prove: bool = True) -> None:
    course = Course.open(root)
    with alone(course):
        if name and new_course.add_lesson(course, name):
            say(f"Added the lesson {name} to {course.path('source')}")
        for each in [name] if name else course.assignments():
            warnings = releasing.release(course, each, prove)
            say(f"Released {course.path('release', each)}")
            for warning in warnings:
                say(f"  {warning}")


def handout(folder: Path, root: Path | None, language: str | None) -> None:
    with _handing_out(root) as course:
        said = write_handout(folder, course, language)
    _say_written(folder, course, "the student's wheel, and a note on installing it", said)


def site(folder: Path, root: Path | None, language: str | None, pyodide: Path | None) -> None:
    for module in ("jupyterlite_core", "jupyterlite_pyodide_kernel"):
        if importlib.util.find_spec(module) is None:
            raise CourseError(
                f"Building a site needs padlib's `site` extra, and {module} is missing. In "
                "padlib's folder, run: pip install '.[site]'"
            )
    from padgrade.building.site.writing import write_site

    with _handing_out(root) as course:
        said = write_site(folder, course, language, pyodide, say)
    _say_written(folder, course, "a front page, and Python for the browser", said)
    say("Copy the folder to any web host, or serve it from here:")
    say(f"  python -m http.server --directory {shlex.quote(str(folder))}")


def papers(folder: Path, root: Path | None, language: str | None, count: int) -> None:
    with _handing_out(root) as course:
        said = write_papers(folder, course, language, count)
    say(f"Wrote {folder / PAPERS}, with a page for each of {count}, and {folder / KEY}, for staff.")
    say("Open each in a browser and print it, on A4 or Letter, with the papers single-sided.")
    if not course:
        say("Anyone with padlib can make these same papers. In a course, they come from its seed.")
    for line in said:
        say(line)


def key(root: Path, name: str, student: str, output: Path) -> None:
    assignment = Assignment.open(Course.open(root), name)
    if not (card := write_key(assignment, student, output)):
        say(f"Wrote {output}. This notebook's answers are the same for every student.")
        return
    say(f"Wrote {output}")
    for line in card.text().split("\n"):
        say(line)
    graded = results.load(assignment, student) if student in assignment.course.students() else {}
    for own in (each.result.own for each in graded.values()):
        if own and own.rule != card.rule:
            say(f"Their work was graded by another rule, that of the id in it: {own.student_id}")


@contextlib.contextmanager
def _handing_out(root: Path | None) -> Iterator[Course | None]:
    """The course, if one is named or this folder is one."""
    course = Course.open(root or Path()) if root or Path(SETTINGS).exists() else None
    with alone(course) if course else contextlib.nullcontext():
        yield course


def _say_written(folder: Path, course: Course | None, besides: str, said: list[str]) -> None:
    whose = f"the notebooks released in {course.root}" if course else "the lessons"
    say(f"Wrote {folder}: {whose}, {besides}.")
    for line in said:
        say(line)
    say("It has no seed, and none of your code. But padlib's own repository is public, and has the")
    say("lessons' solutions.")


def grade(
    root: Path,
    name: str,
    jobs: int,
    *,
    download: Path | None = None,
    timeout: float | None = None,
    force: bool = False,
    require_sandbox: bool = False,
    scheduler: str | None = None,
) -> None:
    course = Course.open(root)
    read_roster(course.settings)  # a fault in it should show now, and not after the grading
    with alone(course), workers.cluster(scheduler) if scheduler else workers.local(jobs) as pool:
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

        everyone = class_marks(assignment)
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


def gradescope(root: Path, name: str, output: Path | None) -> None:
    assignment = Assignment.open(Course.open(root), name)
    target = output or assignment.course.root / "gradescope" / f"{name}.zip"
    automatic = build(assignment, target)
    say(f"Wrote {target}")
    say(f"Upload it as the autograder, worth {automatic:g} points. It holds the secret seed.")
    minutes, gigabytes = needs(assignment)
    say(
        f"In the assignment's settings there, allow at least {minutes} minutes and {gigabytes} GB. "
        "With Gradescope's defaults, 10 minutes and 768 MB, one runaway answer can leave a whole "
        "submission ungraded."
    )
    if by_hand := sum(sum(own.values()) for own in assignment.points.values()) - automatic:
        say(f"Add the written answers there as manual questions, worth {by_hand:g} in all.")


def examine(root: Path) -> None:
    levels = set()
    for level, text in doctor.examine(root):
        say(f"{level:6}{text}", bold=level is doctor.Level.FAULT)
        levels.add(level)
    if doctor.Level.FAULT in levels:
        raise SystemExit(1)
