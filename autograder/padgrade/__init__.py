"""Checking and grading for the padlib course.

Students use `check` and `progress`; staff use the `padgrade` command, and `padgrade.authoring`.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from padgrade.student.checking import check, progress, use_examples
    from padgrade.student.own_rule import rule_widget, show_rule

__all__ = ["check", "progress", "rule_widget", "show_rule", "use_examples"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that a student's process in grading has no judge and no answers."""
    if name not in __all__:
        raise AttributeError(f"padgrade has no {name!r}")
    from padgrade.student import checking, own_rule

    return getattr(checking if hasattr(checking, name) else own_rule, name)
