"""Remember what was written into a platform's sheet, to know a sheet that is older than that.

A sheet holds no date of its own, and a fresh one is like the last if nothing was uploaded in
between. So its age is that of its file.
"""

import contextlib
import time
from datetime import datetime

from padgrade.errors import CourseError
from padgrade.marks.ledger import signed, write_transaction
from padgrade.marks.model import ClassMarks, StudentMarks
from padgrade.marks.records import Decision, DecisionKind

SITTING = 3600  # seconds, in which someone downloads a sheet and finishes the work for it


class SentMarks:
    """What one assignment's exports wrote into each row of one platform's sheets."""

    def __init__(self, marks: ClassMarks, platform: str, saved_at: float) -> None:
        self.assignment, self.prefix, self.saved_at = marks.assignment, f"{platform}/", saved_at
        self.new: list[Decision] = []
        self.earlier: dict[str, list[Decision]] = {}  # by the row's id, from the earliest
        for each in marks.facts.of_kind(DecisionKind.SEND):
            if each.subject.startswith(self.prefix):
                self.earlier.setdefault(each.subject.removeprefix(self.prefix), []).append(each)

    def last(self, row: str) -> list[object] | None:
        """Return what was last sent to the row with this id."""
        return self.earlier[row][-1].value if row in self.earlier else None

    def is_newer_than(self, row: str, cell: str) -> bool:
        """Return whether a row was sent after this sheet, in which it has `cell`, was saved.

        A mark that no export has met is the platform's own, so its sheet is a new one.
        """
        if not (sent := self.earlier.get(row)):
            return False
        is_known = not cell or any(cell in each.basis for each in sent)
        return is_known and self.saved_at <= datetime.fromisoformat(sent[-1].made_at).timestamp()

    def may_be_stale(self, row: str, cell: str) -> bool:
        """Return whether the platform may have got another mark, from us or by hand, since."""
        return self.saved_at < time.time() - SITTING or self.is_newer_than(row, cell)

    def add(
        self,
        student: StudentMarks,
        row: str,
        value: list[object],
        cells: list[str],
        column: str = "",
    ) -> None:
        """Note what a row is given, with its cell before and after, and the mark before scaling."""
        basis = [*cells, {"score": student.score, "column": column}]
        self.new.append(Decision(student.id, DecisionKind.SEND, self.prefix + row, value, basis))

    def save(self) -> None:
        """Store what was added, once the sheet is written. A read-only course goes without."""
        if self.new:
            with (
                contextlib.suppress(CourseError, OSError),
                write_transaction(self.assignment) as store,
            ):
                store.put(signed(self.new))
