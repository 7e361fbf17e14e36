from typing import Any

from padcourse.variants import ChosenRule as Own  # MOVED
from padgrade.execution.variants import personal_tests as personal_tests  # MOVED
from padgrade.formats.notes import Code, Note, note


# TEMPORARY
def not_theirs(own: Own) -> Note:
    return note(Code.ID_NOT_ON_ROSTER, own.student_id)


def for_another_rule(found: Any, whose: str = "") -> Note:
    answers = ", ".join(found.answers)
    if whose:
        return note(Code.FITS_CLASSMATE, whose, answers)
    return note(Code.FITS_OTHER_RULE, answers)
