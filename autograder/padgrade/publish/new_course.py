"""Make a course folder."""

from padgrade.course.folder import create  # MOVED  # noqa
