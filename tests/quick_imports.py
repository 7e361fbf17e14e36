"""A pytest plugin, which loads before conftest.py and spares each process a slow import."""

from padgrade.execution import tuning

tuning.skip_unused_parser()
