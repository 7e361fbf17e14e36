"""Read a course's `nbgrader_config.py` without nbgrader, which takes a second to import.

nbgrader's defaults are therefore repeated here. The tests compare them with nbgrader's own.
"""

import contextvars
import functools
import glob
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from traitlets.config.loader import Config, LazyConfigValue, PyFileConfigLoader

from padgrade.errors import CourseError

CONFIG = "nbgrader_config.py"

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

# If that file cannot be run, nbgrader logs the error and goes on, with no sandbox and no check for
# secrets. It reads this one all the same, and so imports the plug-in, which then stops it.
GUARD = "nbgrader_config.json"
GUARD_TEXT = '{"ExchangeFactory": {"exchange": "padgrade.plugin.Exchange"}}\n'

# nbgrader's steps for making a release, with one replaced and one added by padgrade.
RELEASE_STEPS = (
    "nbgrader.preprocessors.IncludeHeaderFooter",
    "nbgrader.preprocessors.InstantiateTests",
    "nbgrader.preprocessors.LockCells",
    "padgrade.course.generating.ClearAnswers",
    "nbgrader.preprocessors.ClearOutput",
    "nbgrader.preprocessors.CheckCellMetadata",
    "nbgrader.preprocessors.ComputeChecksums",
    "nbgrader.preprocessors.SaveCells",
    "nbgrader.preprocessors.ClearHiddenTests",
    "padgrade.course.generating.AddExamples",
    "nbgrader.preprocessors.ClearMarkScheme",
    "nbgrader.preprocessors.ComputeChecksums",
    "nbgrader.preprocessors.CheckCellMetadata",
)

# True while padgrade runs the file, so that `padgrade.plugin` need not import nbgrader.
loaded_by_padgrade = contextvars.ContextVar("loaded_by_padgrade", default=False)

# Cached, since each of a class's folders is asked for many times.
_joined: Callable[[Path, str], Path] = functools.lru_cache(4096)(Path.joinpath)


class Layout:
    """Where a course keeps its files and its gradebook: nbgrader's `CourseDirectory`."""

    def __init__(self, root: Path, config: Config) -> None:
        def get(name: str, default: Any) -> Any:
            return setting(config, "CourseDirectory", name, default)

        steps = ("source", "release", "submitted", "autograded", "feedback")
        self.root = root
        self.folders = {step: get(f"{step}_directory", step) for step in steps}
        self.structure = get("directory_structure", "{nbgrader_step}/{student_id}/{assignment_id}")
        self.db_url: str = get("db_url", f"sqlite:///{root / 'gradebook.db'}")
        self.course_id: str = get("course_id", "").strip() or "default_course"
        self.ignore = get("ignore", [".ipynb_checkpoints", "*.pyc", "__pycache__", "feedback"])

    def path(self, step: str, assignment: str = ".", student: str = ".") -> Path:
        """Return the folder for one of nbgrader's steps: source, release, submitted and so on."""
        names = {"assignment_id": assignment, "student_id": student}
        return _joined(self.root, self.structure.format(nbgrader_step=self.folders[step], **names))

    def data_files(self, folder: Path) -> list[Path]:
        """List the files that nbgrader copies from a folder, beside its notebooks."""
        found, ignored = [], self._ignored_in(folder.parent)
        for parent, folders, names in os.walk(folder):
            if Path(parent) in ignored:
                folders.clear()
            else:
                ignored |= self._ignored_in(Path(parent))
                found += [path for name in names if (path := Path(parent, name)) not in ignored]
        return sorted(found)

    def _ignored_in(self, folder: Path) -> set[Path]:
        """Match as nbgrader does. With `Path.glob`, a * would match hidden files too."""
        patterns = (str(folder / pattern) for pattern in [*self.ignore, "*.ipynb"])
        found = (Path(path) for pattern in patterns for path in glob.glob(pattern))  # noqa: PTH207
        return {path for path in found if path.parent == folder}


def load_config(root: Path) -> tuple[Config, Layout]:
    """Run the course's `nbgrader_config.py`, and return its settings."""
    token = loaded_by_padgrade.set(True)
    try:
        config = PyFileConfigLoader(CONFIG, str(root)).load_config()
        config.CourseDirectory.root = str(root)
        return config, Layout(root, config)
    except Exception as error:  # it is the instructor's own Python
        raise CourseError(f"{root / CONFIG} could not be run: {error}. Fix it.") from None
    finally:
        loaded_by_padgrade.reset(token)


def setting(config: Config, section: str, name: str, default: Any) -> Any:
    """Return the value of `c.SECTION.NAME`, which must have the type of its default."""
    value = config.get(section, {}).get(name, default)
    if isinstance(value, LazyConfigValue):  # as after c.CourseDirectory.ignore.append("*.csv")
        value = value.get_value(default)
    try:
        return msgspec.convert(value, type(default))
    except msgspec.ValidationError as error:
        raise CourseError(f"c.{section}.{name} is {value!r}. {error}") from None
