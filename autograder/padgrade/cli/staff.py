"""The commands that make a course and what it hands out."""

import contextlib
import importlib.util
import shlex
from collections.abc import Iterator
from pathlib import Path

from padcourse.building.demo import ASSIGNMENT, make_demo
from padcourse.building.lessons import CAPSTONE
from padcourse.building.papers.writing import KEY, PAPERS, write_papers
from padgrade.cli import doctor
from padgrade.cli.grading import grade
from padgrade.cli.terminal import say
from padgrade.cli.turns import alone
from padgrade.course import releasing
from padgrade.course.assignments import Assignment
from padgrade.course.folder import SETTINGS, Course
from padgrade.errors import CourseError
from padgrade.execution import workers
from padgrade.marks import results
from padgrade.publish import new_course
from padgrade.publish.gradescope.building import build, needs
from padgrade.publish.handout import write_handout
from padgrade.publish.key import write_key


def init(folder: Path, language: str) -> None:
    # The lessons are proved by padlib's own tests.
    release(new_course.create(folder, language).root, None, prove=False)
    say("Keep that folder private. To write what students get, run one of these in it:")
    say("  padgrade site DIR       a web site, with nothing for them to install")
    say("  padgrade handout DIR    the notebooks, and a wheel")
    say("When their work is in, run: padgrade grade ASSIGNMENT --from download.zip")


def demo(folder: Path, jobs: int) -> None:
    course = make_demo(folder)
    has_capstone = any(course.path("submitted", CAPSTONE, s).is_dir() for s in course.students())
    with workers.local(jobs, course.root) as pool:
        grade(course.root, ASSIGNMENT, pool)
        if has_capstone:
            say("")
            grade(course.root, CAPSTONE, pool)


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
    from padgrade.publish.site.writing import write_site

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
