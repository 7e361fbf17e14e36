"""One command at a time writes to a course."""

import contextlib

from padgrade.cli.terminal import say
from padgrade.course.folder import Course


def alone(course: Course) -> contextlib.AbstractContextManager[None]:
    return course.lock(
        lambda: say("Another padgrade is at work in this course. Waiting.", err=True)
    )
