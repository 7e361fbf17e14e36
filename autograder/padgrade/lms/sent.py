"""Remember what was written into a platform's sheet, to know a sheet that is older than that.

A sheet holds no date of its own, and a fresh one is like the last if nothing was uploaded in
between. So its age is that of its file.
"""

import contextlib
from datetime import datetime

from padgrade.errors import CourseError
from padgrade.marks.ledger import signed, write_transaction
from padgrade.marks.migration import AUTHOR
from padgrade.marks.model import ClassMarks
from padgrade.marks.records import Decision, DecisionKind, Platform

SITTING = 3600  # seconds, in which someone downloads a sheet and finishes the work for it
RECORDED_LATE = (AUTHOR, "formgrader")  # whose decisions are dated when padgrade notices them


def is_old(marks: ClassMarks, saved_at: float) -> bool:
    """Return whether a sheet is from an earlier sitting than the latest work or decision."""
    times = [each.imported_at for own in marks.facts.attempts.values() for each in own]
    decisions = (each for own in marks.facts.decisions.values() for each in own)
    times += [
        each.made_at
        for each in decisions
        if each.kind is not DecisionKind.SEND and each.made_by not in RECORDED_LATE
    ]
    return any(
        datetime.fromisoformat(time).timestamp() > saved_at + SITTING for time in times if time
    )


class SentMarks:
    """What one assignment's exports wrote into each row of one platform's sheets."""

    def __init__(self, marks: ClassMarks, platform: Platform, saved_at: float) -> None:
        self.assignment, self.platform, self.saved_at = marks.assignment, platform, saved_at
        self.new: list[Decision] = []
        self.earlier: dict[str, list[Decision]] = {}  # by subject, from the earliest
        decisions = (each for own in marks.facts.decisions.values() for each in own)
        sent = (each for each in decisions if each.kind is DecisionKind.SEND)
        for each in sorted(sent, key=lambda each: each.made_at):
            self.earlier.setdefault(each.subject, []).append(each)

    def last(self, row: str) -> object:
        """Return what was last sent to the row with this id, or None."""
        return sent[-1].value if (sent := self._to(row)) else None

    def is_newer_than(self, row: str, cell: str) -> bool:
        """Return whether a row was sent after this sheet, in which it has `cell`, was saved.

        A mark that no export has met is the platform's own, so its sheet is a new one.
        """
        if not (sent := self._to(row)):
            return False
        is_known = not cell or any(cell in each.basis for each in sent)
        return is_known and self.saved_at <= datetime.fromisoformat(sent[-1].made_at).timestamp()

    def add(self, student: str, row: str, value: list[object], cells: list[str]) -> None:
        """Note what a row is given, with its cell before and after."""
        subject = f"{self.platform}/{row}"
        self.new.append(Decision(student, DecisionKind.SEND, subject, value, cells))

    def save(self) -> None:
        """Store what was added, once the sheet is written. A read-only course goes without."""
        if self.new:
            with (
                contextlib.suppress(CourseError, OSError),
                write_transaction(self.assignment) as store,
            ):
                store.put(map(signed, self.new))

    def _to(self, row: str) -> list[Decision]:
        return self.earlier.get(f"{self.platform}/{row}", [])
