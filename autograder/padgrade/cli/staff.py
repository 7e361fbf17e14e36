"""The commands that make a course and what it hands out. They join padgrade to our lessons.

Each imports its work late, so that no command waits for another's libraries.
"""

import contextlib
import importlib.util
import os
import shlex
import subprocess
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from padcourse.building import lesson_files
from padgrade.authoring.keys import PUBLIC_SEED
from padgrade.cli.terminal import say, say_waiting
from padgrade.course import imports
from padgrade.course.assignments import Assignment
from padgrade.course.folder import SETTINGS, Course
from padgrade.errors import CourseError
from padgrade.execution.variants import Variant
from padgrade.publish import handout as handouts
from padlib.language import LANGUAGES

if TYPE_CHECKING:
    from padgrade.marks.model import StudentMarks


def learn(folder: Path | None, language: str, no_open: bool) -> None:
    """Copy the lessons to `folder`, never over a file, and open them in JupyterLab."""
    folder = folder or Path("padlib-lessons" + ("" if language == "en" else f"-{language}"))
    folder.mkdir(parents=True, exist_ok=True)
    lessons, copied = lesson_files(language), 0
    for name, data in lessons.items():
        with contextlib.suppress(FileExistsError), (folder / name).open("xb") as file:
            file.write(data)
            copied += 1
    say(f"Lessons in {folder}: {copied} copied, {len(lessons) - copied} left as you had them.")
    if not no_open:
        lab = [sys.executable, "-P", "-m", "jupyterlab", min(lessons)]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            lab.append("--allow-root")
        os.chdir(folder)
        if sys.platform == "win32":
            sys.exit(subprocess.call(lab))
        os.execv(sys.executable, lab)  # so that Ctrl-C is JupyterLab's to answer


def init(folder: Path, language: str) -> None:
    """Make a course with every lesson released. padlib's own tests prove the lessons."""
    from padcourse.building import courses

    release(courses.create(folder, language).root, None, prove=False)
    say("Keep that folder private. To write what students get, run one of these in it:")
    say("  padgrade site DIR       a web site, with nothing for them to install")
    say("  padgrade handout DIR    the notebooks, and a wheel")
    say("When their work is in, run: padgrade grade ASSIGNMENT --from download.zip")


def demo(folder: Path, jobs: int) -> None:
    """Make a course with a generated class, grade it, and sum it up on one screen."""
    from padcourse.building.demo import ASSIGNMENT, SHOWN, make_demo
    from padgrade.cli.grading import GradeOptions, grade_assignment
    from padgrade.execution import workers

    course = make_demo(folder)
    with workers.local(jobs) as pool, course.lock(say_waiting):
        for name, shown in SHOWN.items():
            if any(course.path("submitted", name, each).is_dir() for each in course.students()):
                run = grade_assignment(Assignment.open(course, name), pool, GradeOptions())
                _say_marks(name, run.marks.students, shown)
    if pool.gaps:
        say("Part of the sandbox is missing on this machine. To see which, run: padgrade doctor")
    say("This class is generated. Open these in a browser:", bold=True)
    say(f"  the class report        {folder / 'reports' / ASSIGNMENT}.html")
    say(f"  one student's feedback  {folder / 'feedback/s002' / ASSIGNMENT / ASSIGNMENT}.html")
    say("Then mark the written answers:", bold=True)
    say(f"  padgrade mark {ASSIGNMENT} --course {shlex.quote(str(folder))}")


def _say_marks(name: str, everyone: "list[StudentMarks]", shown: list[str]) -> None:
    from padgrade.reports.summary import common_mistakes

    statuses = Counter(student.status for student in everyone).most_common()
    tally = ", ".join(f"{number} {status}" for status, number in statuses)
    say(f"{name}: {len(everyone)} students: {tally}. For example:", bold=True)
    for student in (student for student in everyone if student.id in shown):
        score = "" if student.score is None else f"{student.score:g} of {student.max_score:g}"
        row = f"  {student.id}  {student.status:10} {score:>8}  {'; '.join(student.notes)}"
        for line in textwrap.wrap(row, 100, subsequent_indent=" " * 29, max_lines=2):
            say(line)
    for first in (each for each in common_mistakes(everyone)[:1] if len(each.students) > 1):
        say(f"  Commonest mistake: {first.id}, {len(first.students)} students ({first.taught_in})")
    say("")


def release(root: Path, name: str | None, prove: bool = True) -> None:
    """Release one assignment, or all. A lesson that the course lacks is added first."""
    from padcourse.building import courses
    from padgrade.course import releasing

    course = Course.open(root)
    with course.lock(say_waiting):
        if name and courses.add_lesson(course, name):
            say(f"Added the lesson {name} to {course.path('source')}")
        for each in [name] if name else course.assignments():
            warnings = releasing.release(course, each, prove)
            say(f"Released {course.path('release', each)}")
            for warning in warnings:
                say(f"  {warning}")


def handout(folder: Path, root: Path | None, language: str | None) -> None:
    """Write the notebooks and the student's wheel in `folder`."""
    from padcourse.building.courses import student_files

    with _publishing(folder, root, language) as (course, language):
        handouts.write_handout(folder, student_files(course, language, say), language, say)
    _say_written(folder, course, "the student's wheel, and a note on installing it")


def site(folder: Path, root: Path | None, language: str | None, pyodide: Path | None) -> None:
    """Write the static web site in `folder`."""
    for module in ("jupyterlite_core", "jupyterlite_pyodide_kernel"):
        if importlib.util.find_spec(module) is None:
            raise CourseError(
                f"Building a site needs padlib's `site` extra, and {module} is missing. In "
                "padlib's folder, run: pip install '.[site]'"
            )
    from padcourse.building.courses import introduction, student_files
    from padgrade.publish.site.building import browser_python, write_site

    with _publishing(folder, root, language) as (course, language):
        files = {language: student_files(course, language, say)}
        for other in (each for each in LANGUAGES if each != language):
            files[other] = student_files(course, other, lambda warning: None)
        found = imports.in_course(course, "release") if course else []
        imported = {each.package: each.assignment for each in found}
        python = browser_python(pyodide, imported, say)
        write_site(folder, files, introduction, python, say)
    _say_written(folder, course, "a front page, and Python for the browser")
    say("Copy the folder to any web host, or serve it from here:")
    say(f"  python -m http.server --directory {shlex.quote(str(folder))}")


def papers(folder: Path, root: Path | None, language: str | None, count: int) -> None:
    """Write `count` paper quizzes and their key in `folder`."""
    from padcourse.building.papers import KEY, PAPERS, printable_pages

    if any((folder / m).exists() for m in (handouts.HANDOUT_MANIFEST, handouts.SITE_MANIFEST)):
        raise CourseError(f"Students get everything in {folder}. Give the key a folder of its own.")
    with _publishing(folder, root, language) as (course, language):
        pages = printable_pages(course.seed if course else PUBLIC_SEED, count, language)
        handouts.update_folder(folder, pages, ".papers.json", say)
    say(f"Wrote {folder / PAPERS}, with a page for each of {count}, and {folder / KEY}, for staff.")
    say("Open each in a browser and print it, on A4 or Letter, with the papers single-sided.")
    if not course:
        say("Anyone with padlib can make these same papers. In a course, they come from its seed.")


@contextlib.contextmanager
def _publishing(
    folder: Path, root: Path | None, language: str | None
) -> Iterator[tuple[Course | None, str]]:
    """Yield the course, locked, if one is named or this folder is one; and the language to use."""
    if not root and not Path(SETTINGS).exists():
        yield None, language or "en"
        return
    course = Course.open(root or Path())
    handouts.require_separate(folder, course)
    with course.lock(say_waiting):
        yield course, language or handouts.course_language(course)


def _say_written(folder: Path, course: Course | None, besides: str) -> None:
    whose = f"the notebooks released in {course.root}" if course else "the lessons"
    say(f"Wrote {folder}: {whose}, {besides}.")
    say("It has no seed, and none of your code. But padlib's own repository is public, and has the")
    say("lessons' solutions.")


def key(root: Path, name: str, student: str, output: Path) -> None:
    """Write one student's notebook with the right answers in it."""
    from padgrade.publish.key import write_key

    assignment = Assignment.open(Course.open(root), name)
    if not (variant := write_key(assignment, student, output)):
        say(f"Wrote {output}. This notebook's answers are the same for every student.")
        return
    say(f"Wrote {output}")
    for line in variant.text().split("\n"):
        say(line)
    for used in _graded_variants(assignment, student):
        if used.identity != variant.identity:
            say(f"Their work was graded by another rule, that of the id in it: {used.student_id}")


def _graded_variants(assignment: Assignment, student: str) -> list[Variant]:
    """Return the variant that each of the student's notebooks was graded by."""
    from padgrade.marks.ledger import load_facts

    graded = load_facts(assignment).results.get(student, {})
    return [each.result.variant for each in graded.values() if each.result.variant]


def gradescope(root: Path, name: str, output: Path | None) -> None:
    """Write an assignment's autograder for Gradescope, and say how to set it up there."""
    from padgrade.publish.gradescope.building import required_limits, write_zip

    assignment = Assignment.open(Course.open(root), name)
    target = output or assignment.course.root / "gradescope" / f"{name}.zip"
    automatic = write_zip(
        assignment,
        target,
        ("padcourse/notebooks/", "padcourse/building/", "padcourse/solutions.py"),
    )
    say(f"Wrote {target}")
    say(f"Upload it as the autograder, worth {automatic:g} points. It holds the secret seed.")
    minutes, gigabytes = required_limits(assignment)
    say(
        f"In the assignment's settings there, allow at least {minutes} minutes and {gigabytes} GB. "
        "With Gradescope's defaults, 10 minutes and 768 MB, one runaway answer can leave a whole "
        "submission ungraded."
    )
    if by_hand := sum(sum(each.values()) for each in assignment.points.values()) - automatic:
        say(f"Add the written answers there as manual questions, worth {by_hand:g} in all.")


def examine(root: Path) -> None:
    """Print what works on this machine and in this course. Exit with 1 if there is a fault."""
    from padgrade.cli import doctor

    levels = set()
    for level, text in doctor.examine(root):
        say(f"{level:6}{text}", bold=level is doctor.Health.FAULT)
        levels.add(level)
    if doctor.Health.FAULT in levels:
        raise SystemExit(1)
