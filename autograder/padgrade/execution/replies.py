"""Moved."""

from padgrade.execution.process import read_reply as read  # MOVED  # noqa
from padgrade.execution.process import sanitize_outcome as checked  # MOVED  # noqa
from padgrade.execution.process import read_trial as read_trial  # MOVED  # noqa
