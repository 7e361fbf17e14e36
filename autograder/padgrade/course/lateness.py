"""What lateness costs."""

import math
from datetime import datetime
from typing import NamedTuple

from padgrade.runner.notes import Note, remark

DAY = 24 * 60 * 60


class LateRule(NamedTuple):
    percent_per_day: float = 0
    grace_minutes: float = 0
    cap_percent: float = 100
    flagged_days: float = 1

    def days(self, handed_in: datetime, due: datetime) -> int:
        """Each day or part of one since `due`, unless the work came within the grace period.

        >>> due, rule = datetime.fromisoformat("2027-03-05T12:00Z"), LateRule(grace_minutes=15)
        >>> [rule.days(due.replace(minute=m), due) for m in (0, 15, 16)]
        [0, 0, 1]
        """
        seconds = handed_in.timestamp() - due.timestamp()  # right even if the clocks changed
        return math.ceil(seconds / DAY) if seconds > self.grace_minutes * 60 else 0

    def percent(self, days: float) -> float:
        return min(days * self.percent_per_day, self.cap_percent)


class Lateness(NamedTuple):
    percent: float = 0
    note: Note | None = None


def lateness(
    rule: LateRule, handed_in: datetime | None, due: datetime | None, flagged: bool, extended: bool
) -> Lateness:
    """By the time if that is known, and otherwise by the platform's flag."""
    if handed_in and due:
        if not (days := rule.days(handed_in, due)):
            return Lateness()
        when = f"{handed_in.astimezone(due.tzinfo):%Y-%m-%d %H:%M}"
        if days == 1:
            return Lateness(rule.percent(1), remark("handed in at {}, 1 day late", when))
        return Lateness(rule.percent(days), remark("handed in at {}, {} days late", when, days))
    if not flagged:
        return Lateness()
    if extended:
        return Lateness(0, remark("flagged late, with no time; the extension is taken to cover it"))
    note = remark("flagged late, with no time; days counted: {}", format(rule.flagged_days, "g"))
    return Lateness(rule.percent(rule.flagged_days), note)
