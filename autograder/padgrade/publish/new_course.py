"""Make a course folder."""

import secrets
from pathlib import Path

from padgrade.course import settings
from padgrade.course.config import CONFIG
from padgrade.course.folder import SEED, SETTINGS, Course
from padgrade.course.releasing import require_plain_path
from padgrade.errors import CourseError
from padgrade.formats.files import atomic_write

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


def create(root: Path, files: dict[str, str]) -> Course:
    """Make a course that starts with these files, by their paths in it. Nothing is released."""
    require_plain_path(root)
    for name in (SETTINGS, SEED, CONFIG, "source", "release", "gradebook.db"):
        if (root / name).exists():
            raise CourseError(
                f"{root} already has {name}, which is left as it is. Use a new folder."
            )
    (root / "submitted").mkdir(parents=True, exist_ok=True)
    (root / SEED).touch(mode=0o600)
    (root / SEED).write_text(secrets.token_hex(32) + "\n", encoding="ascii")
    for name, text in (files | {CONFIG: CONFIG_TEXT, SETTINGS: settings.TEMPLATE}).items():
        if not (root / name).exists():
            atomic_write(root / name, text)
    return Course.open(root)
