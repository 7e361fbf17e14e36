"""A feedback page for each student: one file, which needs no network and runs no script."""

import jinja2
from latex2mathml.converter import convert as to_mathml

from padgrade.course.files import write_whole
from padgrade.course.folder import Course
from padgrade.course.marks import Sheet

PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("padgrade.course"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def write_feedback(course: Course, assignment: str, sheets: dict[str, list[Sheet]]) -> None:
    template = PAGES.get_template("feedback.html")
    for student in course.submitters(assignment):
        for sheet in sheets.get(student, []):
            page = template.render(student=student, sheet=sheet, typeset=to_mathml)
            write_whole(
                course.path("feedback", assignment, student) / f"{sheet.notebook}.html", page
            )
