"""What a course's `nbgrader_config.py` imports.

Courses name the three lists below, so those names are public. nbgrader has no setting that replaces
a whole command, so the import itself puts padgrade's work behind the commands and buttons listed
here. In a folder that is not a padgrade course, each goes on doing what it did.
"""

from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback
from nbgrader.exchange import default

from padgrade.course.steps import RELEASE
from padgrade.plugin import autograding, converters, exchange
from padgrade.plugin.takeover import take_over

__all__ = ["AUTOGRADE", "RELEASE", "SANITIZE"]

SANITIZE: list[type] = []  # the notebook is rebuilt on the instructor's, which does it all
AUTOGRADE = [autograding.Grade]

take_over(GenerateAssignment, "start", converters.generate_assignment)
take_over(Autograde, "start", converters.autograde)
take_over(GenerateFeedback, "start", converters.generate_feedback)
take_over(default.ExchangeReleaseAssignment, "start", exchange.release_assignment)
take_over(default.ExchangeCollect, "copy_files", exchange.collect)
take_over(default.ExchangeReleaseFeedback, "copy_files", exchange.release_feedback)
