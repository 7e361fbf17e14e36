"""Make a course, and release its assignments with nbgrader."""

import logging
import logging.handlers
import re
import secrets
import tempfile
from pathlib import Path

from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from padgrade.course import lessons
from padgrade.course.files import CourseError, write_whole
from padgrade.course.folder import CONFIG, FORMAT, SEED, SETTINGS, Course

SETTINGS_TEXT = f"""\
# This file marks the folder as a padgrade course.
format = {FORMAT}  # the version of the folder's layout; leave it as it is
"""

CONFIG_TEXT = """\
# nbgrader's settings for this course. With these, `nbgrader autograde` and formgrader use the same
# runner and judge as `padgrade grade`. Add your own settings below them.
from padgrade import plugin

c = get_config()
c.GenerateAssignment.preprocessors = plugin.RELEASE
c.Autograde.sanitize_preprocessors = plugin.SANITIZE
c.Autograde.autograde_preprocessors = plugin.AUTOGRADE
c.CourseDirectory.ignore.append("*.padgrade.json")
"""


def create(root: Path) -> Course:
    """A new course with every lesson in `source/`. Nothing is released yet."""
    _require_plain_path(root)
    for name in (SETTINGS, SEED, CONFIG, "source", "release", "gradebook.db"):
        if (root / name).exists():
            raise CourseError(
                f"{root} already has {name}, which is left as it is. Use a new folder."
            )
    for source in lessons.sources():
        path = root / "source" / source.stem / f"{source.stem}.ipynb"
        write_whole(path, lessons.as_text(lessons.instructor_notebook(source)))
    (root / "submitted").mkdir(exist_ok=True)
    (root / SEED).touch(mode=0o600)
    (root / SEED).write_text(secrets.token_hex(32) + "\n", encoding="ascii")
    write_whole(root / CONFIG, CONFIG_TEXT)
    write_whole(root / SETTINGS, SETTINGS_TEXT)
    return Course.open(root)


def release(course: Course, assignment: str) -> None:
    """What `nbgrader generate_assignment` does, but a failure leaves the earlier release whole."""
    course.require(assignment)
    _require_plain_path(course.root)
    log, errors = logging.Logger("release", logging.ERROR), logging.handlers.BufferingHandler(1000)
    log.addHandler(errors)
    with tempfile.TemporaryDirectory(prefix=".release-", dir=course.root) as staging:
        layout = CourseDirectory(config=course.config)
        layout.assignment_id, layout.release_directory = assignment, Path(staging).name
        try:
            # nbgrader stores the tests halfway through, so first see that it can finish.
            for store in (False, True):
                config = Config({**course.config, "SaveCells": {"enabled": store}})
                converter = GenerateAssignment(layout, config=config, log=log)
                converter.force, converter.no_database = True, not store
                converter.start()
        except NbGraderException as error:
            messages = [record.getMessage().strip() for record in errors.buffer]
            traces = [message for message in messages if message.startswith("Traceback")]
            raised = re.findall(r"^[\w.]+: (.+)", traces[0], re.MULTILINE) if traces else []
            raise CourseError(
                f"{assignment} could not be released: {raised[0] if raised else error}\n"
                f"Mend the notebook in {course.path('source', assignment)}, and release it again."
            ) from None
        target = course.path("release", assignment)
        target.parent.mkdir(exist_ok=True)
        if target.exists():
            target.rename(Path(staging, ".earlier"))
        Path(staging, assignment).rename(target)


def _require_plain_path(root: Path) -> None:
    if signs := set(str(root.resolve())) & set("[*?"):
        raise CourseError(
            f"{root.resolve()} has {min(signs)!r} in it, which nbgrader takes for a file pattern. "
            "Use a folder without that character."
        )
