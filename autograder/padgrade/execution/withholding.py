"""Moved."""

from padgrade.execution.marked import checks_of_nothing  # MOVED  # noqa
