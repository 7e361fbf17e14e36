"""The commands that make a course and what it hands out. They join padgrade to our lessons.

Each imports its work late, so that neither --help nor another command waits for its libraries.
"""

import functools
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import click

from padgrade.cli import terminal
from padgrade.cli.status import status
from padgrade.cli.terminal import FILE, FOLDER, assignment_argument, course_option, say, say_waiting
from padgrade.errors import CourseError, shell_quote
from padgrade.execution.runtimes import Sandbox

MAX_PAPERS = 2_000
LANGUAGES = ("en", "zh_TW")  # padlib's, which --help cannot wait to import
TEMPLATES = ("functions", "classes", "pytorch")

folder_argument = click.argument("folder", metavar="DIR", type=FOLDER)
language_option = click.option(
    "--lang",
    "language",
    type=click.Choice(LANGUAGES),
    default="en",
    help="The lessons' language: English, or Traditional Chinese.",
)
any_course_option = click.option(
    "--course", "root", type=FOLDER, help="By default this folder, if it is a course."
)
courses_language_option = click.option(
    "--lang", "language", type=click.Choice(LANGUAGES), help="By default, the course's language."
)


@click.command()
@click.argument("folder", metavar="[DIR]", type=FOLDER, required=False)
@language_option
@click.option("--no-open", is_flag=True, help="Copy the lessons without starting JupyterLab.")
def learn(folder: Path | None, language: str, no_open: bool) -> None:
    """Copy the lessons to DIR (padlib-lessons), or update them around your work, and open them."""
    from padcourse.building.courses import student_files
    from padgrade.publish.handout import copy_for_student
    from padgrade.student import EXTENSIONS

    usual = "padlib-lessons" + ("" if language == "en" else f"-{language}")
    folder = folder or Path.cwd() / ("" if Path.cwd().name == usual else usual)
    lessons = student_files(None, language, say)
    copy_for_student(folder, lessons, say)
    if not no_open:
        lab = [sys.executable, "-P", "-m", "jupyterlab", min(lessons)]
        lab.append(f"--LabApp.extra_labextensions_path={EXTENSIONS}")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            lab.append("--allow-root")
        os.chdir(folder)
        with status.hidden():
            if sys.platform == "win32":
                sys.exit(subprocess.call(lab))
            os.execv(sys.executable, lab)  # so that Ctrl-C is JupyterLab's to answer


@click.command()
@folder_argument
@language_option
def init(folder: Path, language: str) -> None:
    """Make an nbgrader course in DIR, with every lesson released."""
    from padcourse.building import courses

    _release(courses.create(folder, language).root, None, prove=False)  # padlib's tests prove them
    say("Keep that folder private. To write what students get, run one of these in it:")
    say("  padgrade site DIR       a web site, with nothing for them to install")
    say("  padgrade handout DIR    the notebooks, and a wheel")
    say("When their work is in, run this in it, and drop the download on the page: padgrade open")


@click.command()
@click.argument("folder", metavar="[DIR]", type=FOLDER, default="padgrade-demo")
@terminal.sandbox_option
def demo(folder: Path, sandbox: Sandbox | None) -> None:
    """Make a course in DIR with a generated class, and grade it."""
    from padcourse.building.demo import ASSIGNMENT, HOMEWORK, SHOWN, make_demo
    from padgrade.cli.grading import say_examples
    from padgrade.course.assignments import Assignment
    from padgrade.execution import workers
    from padgrade.workflow.grading import GradeOptions, grade_assignment

    status.show("Making the course")
    course, show_progress = make_demo(folder, sandbox), functools.partial(status.show, "Grading")
    with workers.local(terminal.CORES, sandbox) as pool, course.lock(say_waiting):
        for name, shown in SHOWN.items():
            if any(course.path("submitted", name, each).is_dir() for each in course.students()):
                run = grade_assignment(
                    Assignment.open(course, name), pool, GradeOptions(), say, show_progress
                )
                say_examples(run.marks, shown)
    say("This class is generated. Open these in a browser:", bold=True)
    say(f"  the class report        {folder / 'reports' / ASSIGNMENT}.html")
    say(f"  one student's feedback  {folder / 'feedback/s002' / ASSIGNMENT / ASSIGNMENT}.html")
    say(f"  feedback on a module    {folder / 'feedback/s002' / HOMEWORK / HOMEWORK}.html")
    say("To settle, mark and return its work, open the class in the staff's screen:", True)
    say("  " + terminal.command_line("open", folder))


@click.command()
@assignment_argument
@course_option
@click.option(
    "--template",
    type=click.Choice(TEMPLATES),
    required=True,
    help="NumPy functions with caches, NumPy classes, or a PyTorch module.",
)
def new(assignment: str, root: Path, template: str) -> None:
    """Start a homework in modules, from a template."""
    from padcourse.building.homework import add_homework
    from padgrade.course.folder import Course

    course = Course.open(root)
    files = add_homework(course, assignment, template)
    say(f"Wrote {course.path('source', assignment)}: {', '.join(files)}")
    say("Edit those as you like. Then run:")
    say("  " + terminal.command_line(f"release {assignment}", course.root))


@click.command()
@terminal.optional_assignment
@course_option
@terminal.sandbox_option
def release(assignment: str | None, root: Path, sandbox: Sandbox | None) -> None:
    """Rebuild release/ from source/, and try the tests on your solution and on a blank."""
    _release(root, assignment, prove=True, sandbox=sandbox)


def _release(root: Path, name: str | None, prove: bool, sandbox: Sandbox | None = None) -> None:
    """Release one assignment, or all. A lesson that the course lacks is added first."""
    from padcourse.building import courses
    from padgrade.course import releasing
    from padgrade.course.folder import Course
    from padgrade.formats.files import paths_in

    course = Course.open(root, sandbox)
    with course.lock(say_waiting):
        if name and courses.add_lesson(course, name):
            say(f"Added the lesson {name} to {course.path('source')}")
        names = [name] if name else course.assignments()
        for done, each in enumerate(names):
            status.show("Releasing", done, 0 if name else len(names))
            warnings = releasing.release(course, each, prove)
            folder = course.path("release", each)
            say(f"Released {folder}: {', '.join(paths_in(folder))}")
            for warning in warnings:
                say(f"  {warning}")


@click.command()
@folder_argument
@any_course_option
@courses_language_option
def handout(folder: Path, root: Path | None, language: str | None) -> None:
    """Write what students get in DIR: the notebooks, and a wheel with no grader in it."""
    from padcourse.building.courses import student_files
    from padgrade.course.leaks import HANDOUT_MANIFEST
    from padgrade.publish.handout import publishing, require_fit_folder, write_handout

    with publishing(folder, root, language, say_waiting) as (course, language):
        require_fit_folder(course, folder, HANDOUT_MANIFEST)
        write_handout(folder, student_files(course, language, say), language, say)
    besides = "the student's wheel, and a note on installing it"
    _say_written(folder, course.root if course else None, besides)


@click.command()
@folder_argument
@any_course_option
@courses_language_option
@click.option(
    "--pyodide",
    type=terminal.EXISTING_PATH,
    help="A distribution of Pyodide, or an earlier site, to use in place of the pinned one.",
)
def site(folder: Path, root: Path | None, language: str | None, pyodide: Path | None) -> None:
    """Write a static web site in DIR, where students work with nothing to install."""
    for module in ("jupyterlite_core", "jupyterlite_pyodide_kernel"):
        if importlib.util.find_spec(module) is None:
            raise CourseError(
                f"Building a site needs padlib's `site` extra, and {module} is missing. In "
                "padlib's folder, run: pip install '.[site]'"
            )
    from padcourse.building.courses import introduction, student_files
    from padgrade.course.leaks import SITE_MANIFEST
    from padgrade.publish.handout import publishing, require_fit_folder
    from padgrade.publish.site.building import browser_python, write_site

    with publishing(folder, root, language, say_waiting) as (course, language):
        require_fit_folder(course, folder, SITE_MANIFEST)
        say_once = functools.cache(say)
        languages = dict.fromkeys([language, *LANGUAGES])
        files = {each: student_files(course, each, say_once) for each in languages}
        write_site(folder, files, introduction, browser_python(pyodide, course, say), say)
    besides = "a front page, and Python for the browser"
    _say_written(folder, course.root if course else None, besides)
    say("Copy the folder to any web host, or serve it from here:")
    say(f"  python -m http.server --directory {shell_quote(str(folder))}")


@click.command()
@folder_argument
@click.option("--count", type=click.IntRange(1, MAX_PAPERS), required=True, help="How many.")
@any_course_option
@courses_language_option
def papers(folder: Path, count: int, root: Path | None, language: str | None) -> None:
    """Write a one-page quiz for each student in DIR, each with other numbers, and a key."""
    from padcourse.building.papers import KEY, PAPERS, printable_pages
    from padgrade.authoring.keys import PUBLIC_SEED
    from padgrade.course.leaks import PAPERS_MANIFEST, require_private
    from padgrade.publish.handout import publishing, update_folder

    with publishing(folder, root, language, say_waiting) as (course, language):
        require_private(course, folder)
        pages = printable_pages(course.seed if course else PUBLIC_SEED, count, language)
        update_folder(folder, pages, PAPERS_MANIFEST, say)
    say(f"Wrote {folder / PAPERS}, with a page for each of {count}, and {folder / KEY}, for staff.")
    say("Open each in a browser and print it, on A4 or Letter, with the papers single-sided.")
    if not course:
        say("Anyone with padlib can make these same papers. In a course, they come from its seed.")


@click.command()
@click.argument("file", metavar="FILE.html", type=FILE)
@language_option
def slides(file: Path, language: str) -> None:
    """Write lecture slides for lessons 01 to 05, as one file that works offline."""
    from padcourse.building.slides import write_deck

    write_deck(file, language)
    say(f"Wrote {file}. Open it in a browser: Space shows the next step, and F fills the screen.")


def _say_written(folder: Path, root: Path | None, besides: str) -> None:
    whose = f"the notebooks released in {root}" if root else "the lessons"
    say(f"Wrote {folder}: {whose}, {besides}.")
    say("It has no seed, and none of your code. But padlib's own repository is public, and has the")
    say("lessons' solutions.")


@click.command()
@assignment_argument
@course_option
@click.option("--student", metavar="ID", required=True, help="The id that they type.")
@click.option("--output", type=FILE, required=True, help="The notebook to write.")
def key(assignment: str, root: Path, student: str, output: Path) -> None:
    """Write one student's notebook with the right answers in it, for office hours."""
    from padgrade.course.assignments import Assignment
    from padgrade.course.folder import Course
    from padgrade.publish.key import write_key

    write_key(Assignment.open(Course.open(root), assignment), student, output, say)


@click.command()
@assignment_argument
@course_option
@click.option(
    "--output",
    type=FILE,
    help="The file to write; by default, gradescope/ASSIGNMENT.zip in the course.",
)
@terminal.sandbox_option
def gradescope(assignment: str, root: Path, output: Path | None, sandbox: Sandbox | None) -> None:
    """Build an autograder zip for Gradescope."""
    from padgrade.course.assignments import Assignment
    from padgrade.course.folder import Course
    from padgrade.publish.gradescope.building import write_zip

    course = Course.open(root, sandbox)
    target = output or course.root / "gradescope" / f"{assignment}.zip"
    solutions = ("padcourse/notebooks/", "padcourse/building/", "padcourse/solutions.py")
    for line in write_zip(
        Assignment.open(course, assignment), target, solutions, sandbox or Sandbox.AUTO
    ):
        say(line)


COMMANDS = [learn, demo, init, new, release, handout, site, papers, slides, key, gradescope]
