"""What a course's `nbgrader_config.py` imports: the lists RELEASE, SANITIZE and AUTOGRADE.

When nbgrader runs that file, this puts padgrade's work behind nbgrader's commands and buttons.
When padgrade runs it, nbgrader is not imported, and the lists hold the steps' dotted names.
"""

import importlib
import sys
from typing import Any

from traitlets.utils.importstring import import_item

from padgrade.course.config import RELEASE_STEPS, loaded_by_padgrade

_LISTS: dict[str, list[Any]] = {
    "RELEASE": list(RELEASE_STEPS),
    "SANITIZE": [],  # the notebook is rebuilt on the instructor's, which does it all
    "AUTOGRADE": ["padgrade.cli.nbgrader_hooks.refuse_to_grade"],
}


def __getattr__(name: str) -> Any:
    """Return one of the lists. It is a look-up, since both programs may run in one process."""
    if name == "Exchange":  # nbgrader_config.json names it, so that nbgrader imports this module
        _hook_into_nbgrader()
        return import_item("nbgrader.exchange.default.Exchange")
    if name not in _LISTS:
        raise AttributeError(f"padgrade.plugin has no {name!r}")
    _hook_into_nbgrader()
    steps = _LISTS[name]
    if name == "RELEASE" and "nbgrader" in sys.modules:  # a course may look a step up by its class
        steps[:] = [import_item(step) if step in RELEASE_STEPS else step for step in steps]
    return steps


def _hook_into_nbgrader() -> None:
    if not loaded_by_padgrade.get():
        importlib.import_module("padgrade.cli.nbgrader_hooks")


_hook_into_nbgrader()
