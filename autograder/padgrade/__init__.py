"""Checking and grading for the padlib course.

Students use `check` and `progress`; staff use the `padgrade` command. This import stays light:
nbgrader and nbformat take seconds to load, and only the command needs them.
"""

from padgrade.checking import check, progress

__all__ = ["check", "progress"]
