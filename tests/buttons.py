"""Ways to press formgrader's and the assignment list's buttons with no browser."""

import warnings

import nbformat
import pytest
from nbgrader.apps.api import NbGraderAPI
from nbgrader.auth import Authenticator
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange import default
from traitlets.config import Config, PyFileConfigLoader

from support import LESSON, POSIX, saved

needs_exchange = pytest.mark.skipif(not POSIX, reason="nbgrader has no exchange on Windows")

COURSE_ID = "padding101"
FIRST_CONFIG = """\
from padgrade import plugin

c = get_config()
c.GenerateAssignment.preprocessors = plugin.RELEASE
c.Autograde.sanitize_preprocessors = plugin.SANITIZE
c.Autograde.autograde_preprocessors = plugin.AUTOGRADE
"""


def exchange_of(course):
    return course.parent / "exchange"


def exchange_settings(course):
    exchange_of(course).mkdir(exist_ok=True)
    return (
        f"c.CourseDirectory.course_id = {COURSE_ID!r}\n"
        f"c.Exchange.root = {str(exchange_of(course))!r}\n"
    )


def make_old(course):
    """Give it the configuration that the first release wrote, and an exchange."""
    (course / "nbgrader_config.py").write_text(FIRST_CONFIG + exchange_settings(course))


def formgrader(course, **from_elsewhere):
    """What formgrader's handlers call. The working folder is not the course."""
    config = PyFileConfigLoader("nbgrader_config.py", str(course)).load_config()
    config.merge(Config(from_elsewhere))
    config.CourseDirectory.root = str(course)
    return NbGraderAPI(config=config)


def press(course, button, *arguments, fails=False, **options):
    """Returns the log that formgrader shows."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Passing unrecognized arguments")  # from inside nbgrader
        reply = getattr(formgrader(course), button)(*arguments, **options)
    assert reply["success"] != fails, reply
    return reply.get("log", "")


class Student:
    def __init__(self, course, name, assignment=LESSON):
        self.home, self.assignment = course.parent / "homes" / name, assignment
        self.folder = self.home / assignment
        self.home.mkdir(parents=True)
        places = {"root": exchange_of(course), "cache": self.home / ".cache"}
        places["assignment_dir"] = self.home
        self.config = Config(
            Exchange={key: str(path) for key, path in places.items()},
            CourseDirectory={"course_id": COURSE_ID, "assignment_id": assignment},
        )
        self.config.CourseDirectory.student_id = name
        self._do(default.ExchangeFetchAssignment)

    def _do(self, action, **options):
        layout = CourseDirectory(config=self.config)
        return action(layout, Authenticator(), config=self.config, **options).start()

    def notebook(self):
        return nbformat.read(self.folder / f"{self.assignment}.ipynb", as_version=4)

    def submit(self, files):
        """These files, in place of the notebooks that they have."""
        for path in self.folder.glob("*.ipynb"):
            path.unlink()
        for name, content in files.items():
            (self.folder / name).write_bytes(saved(content))
        self._do(default.ExchangeSubmit)
        return self

    def fetch_feedback(self):
        """The pages for their latest attempt, by name."""
        self._do(default.ExchangeFetchFeedback)
        [listed] = self._do(default.ExchangeList, cached=True)
        latest = listed["submissions"][-1]
        paths = list(self.folder.glob(f"feedback/{latest['timestamp']}/*"))
        assert latest["has_local_feedback"] == bool(paths)  # which gives them "view feedback"
        return {path.name: path.read_text(encoding="utf-8") for path in paths}
