"""Check answers in a notebook, and grade them.

Students use `check` and `progress`; staff use the `padgrade` command, and `padgrade.authoring`.
A course package may add names here, as the padding course does `show_rule` and `rule_widget`.
"""

import importlib.util
import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from padgrade.student.checking import check as check
    from padgrade.student.checking import progress as progress
    from padgrade.student.checking import use_examples as use_examples

_OURS = {
    name: f"padgrade.student.checking:{name}" for name in ("check", "progress", "use_examples")
}


def __getattr__(name: str) -> Any:
    """Load a name on first use, so that a student's process in grading has no judge or answers."""
    if name in _OURS:
        return pkgutil.resolve_name(_OURS[name])
    if name.isidentifier() and not importlib.util.find_spec(f"{__name__}.{name}"):
        from padgrade.authoring.packages import installed

        exports = {k: v for package in installed().values() for k, v in package.exports.items()}
        if name == "__all__":
            return sorted(_OURS | exports)
        if name in exports:
            return pkgutil.resolve_name(exports[name])
    raise AttributeError(f"padgrade has no {name!r}")
