"""Moved."""

from padgrade.formats.code import names_read as read  # MOVED  # noqa
from padgrade.formats.code import names_bound as bound  # MOVED  # noqa
