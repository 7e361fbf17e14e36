"""Fill in one column of the instructor's own grade sheet, and change nothing else."""

import math
import re
from collections import Counter, defaultdict
from pathlib import Path

from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import Platform
from padgrade.errors import CourseError
from padgrade.formats.table import Table, loosely
from padgrade.grading.marks import StudentMarks
from padgrade.judge.verdict import State
from padgrade.platforms import times
from padgrade.platforms.comments import add_comments, comments_on
from padgrade.platforms.layouts import LAYOUTS
from padgrade.platforms.matching import Matches, Pair, match
from padgrade.platforms.rows import Column, lines, number
from padgrade.runner.task import Status

EXCUSED = {"ex", "n/a", "exempt", "exempted", "excused"}
PENALISED = "Penalised as late"
TWICE = (
    "If Canvas's own late policy is on, lateness will be taken off twice. Turn it off in the "
    "gradebook's settings, or remove [late] from course.toml and export again."
)
UNMATCHED_ON_MOODLE = (
    "A Moodle folder must have a row's name and number, or the name in its Group column. If this "
    "is group work, download the worksheet again and keep that column."
)


class GradeSheet:
    def __init__(self, platform: Platform, path: Path, with_comments: bool = False) -> None:
        self.platform, self.table = platform, Table(path)
        self.with_comments = with_comments
        self.layout = LAYOUTS[platform](self.table)
        self.lists: dict[str, list[str]] = defaultdict(list)  # who, by what is to be said of them

    def take_in_times(self, assignment: Assignment, everyone: list[StudentMarks]) -> list[str]:
        """From Moodle's worksheet. Returns what the instructor should hear of them."""
        return times.take_in(assignment, match(self.platform, self.layout.people, everyone).pairs)

    def fill(
        self, assignment: Assignment, everyone: list[StudentMarks], wanted: str | None
    ) -> list[str]:
        """Returns what the instructor should know before uploading it."""
        column = self._column(assignment, everyone, wanted)
        matches = match(self.platform, self.layout.people, everyone)
        ours = everyone[0].max_score if everyone else 0
        scale = column.out_of / ours if column.out_of and ours else 1
        decimal_mark, filled = self._decimal_mark(), 0
        for pair in matches.pairs:
            student, who = pair.student, pair.label
            if pair.person.row.text(column.place).casefold() in EXCUSED or pair.person.locked:
                self.lists["Excused or locked, so left as it was"].append(who)
            elif student.score is None:
                self.lists["Not graded, so left as it was"].append(f"{who}: {student.status}")
            else:
                self._put_mark(pair, column, student.score * scale, decimal_mark)
                self._put_comments(pair, column)
                filled += 1
        self.lists["In the sheet, with no work here"] = [p.label for p in matches.rows_left]
        self.lists["Handed in work, but not matched to one row of the sheet"] = [
            student.label for student in matches.work_left
        ]

        said = [f'Filled in {filled} of {len(self.layout.people)} rows under "{column.title}".']
        if not column.out_of:
            said.append(
                f"The sheet gives no maximum for that column. The marks are out of {ours:g}."
            )
        elif scale != 1:
            said.append(f"Marks out of {ours:g} were scaled to the sheet's {column.out_of:g}.")
        return said + lines(self.lists) + self._warnings(matches)

    def _put_mark(self, pair: Pair, column: Column, score: float, decimal_mark: str) -> None:
        row, student, who = pair.person.row, pair.student, pair.label
        score = round(score, 2) or 0.0  # and not -0.0
        allowed = min(max(score, 0.0), column.out_of or math.inf)
        if allowed != score and self.platform is Platform.MOODLE:
            why = "Capped, since Moodle skips a mark that is negative or over the maximum"
            self.lists[why].append(f"{who}: {score:g} to {allowed:g}")
            score = allowed
        elif allowed != score:
            self.lists["Filled in, but negative or over the maximum"].append(f"{who}: {score:g}")

        held, text = row.text(column.place), f"{score:.2f}".rstrip("0").removesuffix(".")
        self.table.put(row, column.place, text.replace(".", decimal_mark))
        if number(held) not in (None, float(text)):
            self.lists["Replaced a different mark"].append(f"{who}: {held} to {text}")
        if student.penalty:
            self.lists[PENALISED].append(f"{who}: {student.late.percent:g}%")
        unmarked = (mark.verdict for mark in student.marks.values() if mark.score is None)
        if any(verdict and verdict.state is State.WITHHELD for verdict in unmarked):
            self.lists["Filled in, but short of marks that are held back"].append(who)
        elif student.status is Status.REVIEW:
            self.lists["Filled in, but needs a look"].append(who)

    def _put_comments(self, pair: Pair, marks: Column) -> None:
        row, place, comments = pair.person.row, self.layout.comments, comments_on(pair.student)
        if self.platform is not Platform.MOODLE or not comments:
            return
        if not self.with_comments:
            self.lists["Markers' comments are left out, without --comments"].append(pair.label)
        elif place is None or len(row) <= marks.place:
            self.lists["The sheet has no Feedback comments cell for"].append(pair.label)
        elif add_comments(self.table, row, place, comments) and row.text(place):
            self.lists["Comments were added after the one in the sheet"].append(pair.label)

    def _warnings(self, matches: Matches) -> list[str]:
        if self.platform is Platform.CANVAS and PENALISED in self.lists:
            return [TWICE]
        left = {student.work.origin.platform for student in matches.work_left}
        is_from_moodle = self.platform is Platform.MOODLE and Platform.MOODLE in left
        return [UNMATCHED_ON_MOODLE] if is_from_moodle else []

    def _column(
        self, assignment: Assignment, everyone: list[StudentMarks], wanted: str | None
    ) -> Column:
        columns, headings = self.layout.columns, self.table.rows[0]
        titles = {loosely(student.origin.title) for student in everyone} - {""}
        names = {loosely(wanted)} if wanted else {loosely(assignment.name), *titles}
        others = {loosely(name) for name in assignment.course.assignments()} - names

        def mentions(column: Column, words: set[str]) -> bool:
            text = loosely(headings.text(column.place) if wanted else column.title)
            return any(re.search(rf"(?<!\d){re.escape(word)}(?!\d)", text) for word in words)

        found = [c for c in columns if {loosely(c.title), loosely(headings.text(c.place))} & names]
        found = found or [column for column in columns if mentions(column, names)]
        if not found and not wanted and len(columns) == 1 and not mentions(columns[0], others):
            held = (number(person.row.text(columns[0].place)) for person in self.layout.people)
            found = columns if self.platform is Platform.MOODLE or not any(held) else []
        if len(found) != 1:
            candidates = "".join(
                f"\n  {headings.text(column.place)}" for column in found or columns
            )
            raise CourseError(
                f"In {self.table.path}, {'more than one' if found else 'no'} column is named after "
                f"{wanted or assignment.name}. Give one of these with --column:{candidates}"
            )
        return found[0]

    def _decimal_mark(self) -> str:
        first = min(column.place for column in self.layout.columns)
        texts = (field.text for row in self.table.rows[1:] for field in row[first:])
        marks = Counter(m[1] for text in texts if (m := re.fullmatch(r"\d+([.,])\d\d?", text)))
        usual = "," if self.table.separator == ";" else "."
        return marks.most_common(1)[0][0] if marks else usual
