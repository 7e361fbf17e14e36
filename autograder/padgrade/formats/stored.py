"""Moved."""

from padgrade.formats.files import write_record as store  # MOVED  # noqa
from padgrade.formats.files import read_record as stored  # MOVED  # noqa
