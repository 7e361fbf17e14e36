"""Make a course folder."""

import secrets
from pathlib import Path

from padcourse.building import lessons
from padgrade.authoring.loading import FOLDER
from padgrade.course import settings
from padgrade.course.folder import CONFIG, SEED, SETTINGS, Course
from padgrade.course.releasing import require_plain_path
from padgrade.errors import CourseError
from padgrade.formats.files import atomic_write
from padgrade.publish.handout import language_of_course

CONFIG_TEXT = """\
# nbgrader's settings for this course. With these, nbgrader's commands and formgrader's buttons do
# what padgrade's commands do. Add your own settings below them.
from padgrade import plugin

c = get_config()
c.GenerateAssignment.preprocessors = plugin.RELEASE
c.Autograde.sanitize_preprocessors = plugin.SANITIZE
c.Autograde.autograde_preprocessors = plugin.AUTOGRADE

# To hand out and collect through nbgrader's exchange, as on JupyterHub, remove the "# " from these.
# Students need the same two lines. See docs/jupyterhub.md in padlib's repository.
# c.CourseDirectory.course_id = "padding101"
# c.Exchange.root = "/srv/nbgrader/exchange"
"""

EXAMPLE_FILE = f"{FOLDER}/example.py"
EXAMPLE_HELP = """\
# Your own exercises go in this folder, in any .py file. Students never get this code.
# To try this one, remove the "# " from the lines below. Then, in a notebook in source/, add an
# nbgrader answer cell that defines pad_circular, and a test cell: check("pad_circular")
"""
EXAMPLE = """\
from padgrade.authoring import exercise


@exercise(
    examples=[([1, 2], 1), ([1, 2, 3], 0), ([1, 2, 3], 2)],  # tuples of arguments, smallest first
    draw=lambda rng: (rng.sample(range(99), 6), rng.randint(0, 6)),  # one hidden case
)
def pad_circular(x, p):  # the right answer, which gives the exercise its name
    return [x[i % len(x)] for i in range(-p, len(x) + p)]


@pad_circular.mistake("When p is 0, x[-p:] is the whole list, because -0 is 0.")  # optional
def minus_zero(x, p):
    return x[-p:] + x + x[:p]
"""


def create(root: Path, language: str = "en", course_code: str = "") -> Course:
    """A new course with every lesson in `source/`. Nothing is released yet."""
    require_plain_path(root)
    for name in (SETTINGS, SEED, CONFIG, "source", "release", "gradebook.db"):
        if (root / name).exists():
            raise CourseError(
                f"{root} already has {name}, which is left as it is. Use a new folder."
            )
    for source in lessons.sources():
        _write_lesson(source, root / "source" / source.stem, language, course_code)
    (root / "submitted").mkdir(exist_ok=True)
    (root / SEED).touch(mode=0o600)
    (root / SEED).write_text(secrets.token_hex(32) + "\n", encoding="ascii")
    atomic_write(root / CONFIG, CONFIG_TEXT)
    atomic_write(root / SETTINGS, settings.TEMPLATE)
    if not (root / EXAMPLE_FILE).exists():
        commented = "".join(f"# {line}\n" if line else "\n" for line in EXAMPLE.splitlines())
        atomic_write(root / EXAMPLE_FILE, f"{EXAMPLE_HELP}\n{commented}")
    return Course.open(root)


def add_lesson(course: Course, name: str) -> bool:
    """Put a lesson that the course lacks in `source/`. Returns whether `name` was one."""
    sources = {source.stem: source for source in lessons.sources()}
    if is_lacking := name in sources.keys() - course.assignments():
        _write_lesson(sources[name], course.path("source", name), language_of_course(course))
    return is_lacking


def _write_lesson(source: Path, folder: Path, language: str, course_code: str = "") -> None:
    """Students see the course code, so it is drawn afresh and owes nothing to the secret seed."""
    notebook = lessons.instructor_notebook(source, language, course_code or secrets.token_hex(6))
    atomic_write(folder / f"{source.stem}.ipynb", lessons.as_text(notebook))
