"""The templates of homework in modules, and how one gets into a course."""

import re

from padcourse import NOTEBOOKS
from padgrade.course.folder import Course
from padgrade.errors import CourseError
from padgrade.formats.files import Files, atomic_write, paths_in, read_all

TEMPLATES = NOTEBOOKS / "homework"  # which, like the lessons' solutions, students' code cannot read


def template(name: str) -> Files:
    """Return a template's files, with their solutions."""
    return read_all(paths_in(TEMPLATES / name))


def add_homework(course: Course, assignment: str, name: str) -> Files:
    """Copy the template `name` into the course as a new assignment, and return its files."""
    if not re.fullmatch(r"\w[\w-]*", assignment):
        raise CourseError(
            f"{assignment!r} cannot name an assignment. Use letters, digits, _ and -."
        )
    if paths_in(folder := course.path("source", assignment)):
        raise CourseError(f"{folder} is there already, and is left as it is. Give a new name.")
    for path, data in (files := template(name)).items():
        atomic_write(folder / path, data)
    return files
