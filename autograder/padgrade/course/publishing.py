"""Make a course, and release its assignments with nbgrader."""

import logging
import logging.handlers
import re
import secrets
import shutil
import tempfile
from pathlib import Path

import nbformat
from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from padgrade.course import assignments, lessons, settings
from padgrade.course.files import CourseError, paths_in, write_whole
from padgrade.course.folder import CONFIG, SEED, SETTINGS, Course
from padgrade.course.reshaping import reshape
from padgrade.runner.notebook import mark_as_released

CONFIG_TEXT = """\
# nbgrader's settings for this course. With these, `nbgrader autograde` and formgrader use the same
# runner and judge as `padgrade grade`. Add your own settings below them.
from padgrade import plugin

c = get_config()
c.GenerateAssignment.preprocessors = plugin.RELEASE
c.Autograde.sanitize_preprocessors = plugin.SANITIZE
c.Autograde.autograde_preprocessors = plugin.AUTOGRADE
"""


def create(root: Path, language: str = "en") -> Course:
    """A new course with every lesson in `source/`. Nothing is released yet."""
    _require_plain_path(root)
    for name in (SETTINGS, SEED, CONFIG, "source", "release", "gradebook.db"):
        if (root / name).exists():
            raise CourseError(
                f"{root} already has {name}, which is left as it is. Use a new folder."
            )
    for source in lessons.sources():
        path = root / "source" / source.stem / f"{source.stem}.ipynb"
        write_whole(path, lessons.as_text(lessons.instructor_notebook(source, language)))
    (root / "submitted").mkdir(exist_ok=True)
    (root / SEED).touch(mode=0o600)
    (root / SEED).write_text(secrets.token_hex(32) + "\n", encoding="ascii")
    write_whole(root / CONFIG, CONFIG_TEXT)
    write_whole(root / SETTINGS, settings.TEMPLATE)
    return Course.open(root)


def release(course: Course, assignment: str) -> None:
    """What `nbgrader generate_assignment` does, but a failure leaves the earlier release whole."""
    course.require(assignment)
    _require_plain_path(course.root)
    _gather_lessons(course, assignment)
    with tempfile.TemporaryDirectory(prefix=".release-", dir=course.root) as staging:
        staged = Path(staging, assignment)
        # nbgrader stores the tests halfway through, so first see that it can finish.
        _generate(course, staged, store=False)
        notebooks = {path.stem: assignments.read_cells(path) for path in staged.glob("*.ipynb")}
        points = assignments.points(course.settings, assignment, notebooks)
        with course.gradebook() as book:
            reshape(book, assignment, notebooks)
        _generate(course, staged, store=True)
        for name in notebooks:
            _finish(staged / f"{name}.ipynb", points[name])
        target = course.path("release", assignment)
        target.parent.mkdir(exist_ok=True)
        if target.exists():
            target.rename(Path(staging, ".earlier"))
        staged.rename(target)


def _gather_lessons(course: Course, assignment: str) -> None:
    """Copy the lessons that `course.toml` lists into the assignment's source, never over a file."""
    wanted, folder = (
        assignments.policy(course, assignment).lessons,
        course.path("source", assignment),
    )
    unlisted = {path.stem for path in folder.glob("*.ipynb")} - set(wanted)
    if wanted and (extra := sorted(unlisted & set(course.assignments()))):
        problem = f"{folder} also holds {extra[0]}.ipynb. List that lesson, or delete the copy."
        course.settings.refuse(("assignments", assignment, "lessons"), problem)
    for lesson in wanted:
        for name, path in paths_in(course.path("source", lesson)).items():
            if not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, folder / name)


def _generate(course: Course, staged: Path, store: bool) -> None:
    log, errors = logging.Logger("release", logging.ERROR), logging.handlers.BufferingHandler(1000)
    log.addHandler(errors)
    layout = CourseDirectory(config=course.config)
    layout.assignment_id, layout.release_directory = staged.name, staged.parent.name
    config = Config({**course.config, "SaveCells": {"enabled": store}})
    converter = GenerateAssignment(layout, config=config, log=log)
    converter.force, converter.no_database = True, not store
    try:
        converter.start()
    except NbGraderException as error:
        messages = [record.getMessage().strip() for record in errors.buffer]
        traces = [message for message in messages if message.startswith("Traceback")]
        raised = re.findall(r"^[\w.]+: (.+)", traces[0], re.MULTILINE) if traces else []
        raise CourseError(
            f"{staged.name} could not be released: {raised[0] if raised else error}\n"
            f"Mend the notebook in {course.path('source', staged.name)}, and release it again."
        ) from None


def _finish(path: Path, points: dict[str, float]) -> None:
    """The line above each exercise gives the points that it is worth in this course."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        name = re.fullmatch(r"\d+-(\w+)-terms", cell.get("id", ""))
        if name and name[1] in points:
            cell.source = lessons.with_points(cell.source, round(points[name[1]], 2))
    mark_as_released(notebook)
    write_whole(path, lessons.as_text(notebook))


def _require_plain_path(root: Path) -> None:
    if signs := set(str(root.resolve())) & set("[*?"):
        raise CourseError(
            f"{root.resolve()} has {min(signs)!r} in it, which nbgrader takes for a file pattern. "
            "Use a folder without that character."
        )
