"""What lateness costs."""

import math
from datetime import datetime
from typing import NamedTuple

from padgrade.course.settings import LateRule
from padgrade.formats.notes import Note, remark

DAY = 24 * 60 * 60


class Lateness(NamedTuple):
    percent: float = 0
    note: Note | None = None


def lateness(
    rule: LateRule, handed_in: datetime | None, due: datetime | None, flagged: bool, extended: bool
) -> Lateness:
    """By the time if that is known, and otherwise by the platform's flag."""

    def percent(days: float) -> float:
        return min(days * rule.percent_per_day, rule.cap_percent)

    if handed_in and due:
        seconds = handed_in.timestamp() - due.timestamp()  # right even if the clocks changed
        if seconds <= rule.grace_minutes * 60:
            return Lateness()
        days, when = math.ceil(seconds / DAY), f"{handed_in.astimezone(due.tzinfo):%Y-%m-%d %H:%M}"
        if days == 1:
            return Lateness(percent(1), remark("handed in at {}, 1 day late", when))
        return Lateness(percent(days), remark("handed in at {}, {} days late", when, days))
    if not flagged:
        return Lateness()
    if extended:
        return Lateness(0, remark("flagged late, with no time; the extension is taken to cover it"))
    note = remark("flagged late, with no time; days counted: {}", format(rule.flagged_days, "g"))
    return Lateness(percent(rule.flagged_days), note)
