"""Fill in marks on the instructor's own grade sheet, and change nothing else."""

import math
import re
from collections import Counter, defaultdict
from pathlib import Path

from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import Platform
from padgrade.errors import CourseError
from padgrade.execution.task import Status
from padgrade.formats.table import Table, loosely
from padgrade.judge.verdict import State
from padgrade.lms import times
from padgrade.lms.comments import add_comments, comments_on, summary_of
from padgrade.lms.layouts import LAYOUTS
from padgrade.lms.matching import Matches, Pair, match
from padgrade.lms.rows import Column, lines, number
from padgrade.marks.marks import StudentMarks
from padgrade.marks.register import Class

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
NO_PLACE_FOR_COMMENTS = (
    "The worksheet has no Feedback comments column. Tick that feedback type in the assignment's "
    "settings, and download it again."
)


class GradeSheet:
    def __init__(self, platform: Platform, path: Path, with_comments: bool = False) -> None:
        self.platform, self.table = platform, Table(path)
        self.with_comments = with_comments
        self.layout = LAYOUTS[platform](self.table)
        self.lists: dict[str, list[str]] = defaultdict(list)  # who, by what is to be said of them

    def take_in_times(self, assignment: Assignment, everyone: list[StudentMarks]) -> list[str]:
        """From Moodle's worksheet. Returns what the instructor should hear of them."""
        people = self.layout.people
        return times.take_in(assignment, match(self.platform, people, everyone).pairs, people)

    def fill(
        self, assignment: Assignment, everyone: list[StudentMarks], wanted: str | None
    ) -> list[str]:
        """Returns what the instructor should know before uploading it."""
        return self._fill(self._column(assignment, everyone, wanted), everyone, is_term=False)

    def fill_term(self, classes: list[Class]) -> dict[str, list[str]]:
        """Every column that is named after one assignment. Returns what to know, by assignment."""
        found = {each.name: self._named(each, everyone, None) for each, everyone in classes}
        claims = Counter(column for columns in found.values() for column in set(columns))
        said = {}
        for assignment, everyone in classes:
            columns = found[assignment.name]
            if len(columns) == 1 and claims[columns[0]] == 1:
                said[assignment.name] = self._fill(columns[0], everyone, is_term=True)
                continue
            why = "it is unclear which column is its own" if columns else "no column has its name"
            said[assignment.name] = [f"Left out, because {why}. Export it alone, with --column."]
        if not any(found.values()):
            raise CourseError(
                f"In {self.table.path}, no column is named after {', '.join(found)}. Export each "
                f"assignment alone, and give one of these with --column:{self._listed([])}"
            )
        return said

    def _fill(self, column: Column, everyone: list[StudentMarks], is_term: bool) -> list[str]:
        self.lists.clear()
        matches = match(self.platform, self.layout.people, everyone)
        ours = everyone[0].max_score if everyone else 0
        scale = column.out_of / ours if column.out_of and ours else 1
        decimal_mark, filled = self._decimal_mark(), []
        for pair in matches.pairs:
            student, who = pair.student, pair.label
            if pair.person.row.text(column.place).casefold() in EXCUSED or pair.person.locked:
                self.lists["Excused or locked, so left as it was"].append(who)
            elif student.score is None:
                self.lists["Not graded, so left as it was"].append(f"{who}: {student.status}")
            elif is_term and student.unmarked:  # the platform would add it up as a low mark
                self.lists["Not fully marked yet, so left as it was"].append(who)
            else:
                self._put_mark(pair, column, student.score * scale, decimal_mark)
                self._put_comments(pair)
                filled.append(student)
        self.lists["In the sheet, with no work here"] = [p.label for p in matches.rows_left]
        self.lists["Handed in work, but not matched to one row of the sheet"] = [
            student.label for student in matches.work_left
        ]

        said = [
            f'Filled in {len(filled)} of {len(self.layout.people)} rows under "{column.title}".'
        ]
        if in_part := sum(bool(student.unmarked) for student in filled):
            said.append(f"{in_part} of those still lack a marker's marks.")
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

    def _put_comments(self, pair: Pair) -> None:
        row, place = pair.person.row, self.layout.comments
        if self.with_comments and place is not None:
            texts = summary_of(pair.student), comments_on(pair.student)
            if add_comments(self.table, row, place, *texts) and row.text(place):
                self.lists["Comments were added after the one in the sheet"].append(pair.label)

    def _warnings(self, matches: Matches) -> list[str]:
        if self.platform is not Platform.MOODLE:
            return [TWICE] if self.platform is Platform.CANVAS and PENALISED in self.lists else []
        left = {student.work.origin.platform for student in matches.work_left}
        said = [UNMATCHED_ON_MOODLE] if Platform.MOODLE in left else []
        if self.with_comments and self.layout.comments is None:
            said.append(NO_PLACE_FOR_COMMENTS)
        elif not self.with_comments and self.layout.comments is not None:
            said.append("To give each a summary and the markers' comments too, add --comments.")
        return said

    def _column(
        self, assignment: Assignment, everyone: list[StudentMarks], wanted: str | None
    ) -> Column:
        columns, found = self.layout.columns, self._named(assignment, everyone, wanted)
        ours = {loosely(name) for name in assignment.course.assignments()}
        if not found and not wanted and len(columns) == 1 and not _mentions(columns[0].title, ours):
            held = (number(person.row.text(columns[0].place)) for person in self.layout.people)
            found = columns if self.platform is Platform.MOODLE or not any(held) else []
        if len(found) != 1:
            raise CourseError(
                f"In {self.table.path}, {'more than one' if found else 'no'} column is named after "
                f"{wanted or assignment.name}. Give one of these with --column:"
                + self._listed(found)
            )
        return found[0]

    def _named(
        self, assignment: Assignment, everyone: list[StudentMarks], wanted: str | None
    ) -> list[Column]:
        """Those with just its name, or else with its name in theirs."""
        titles = {loosely(student.origin.title) for student in everyone} - {""}
        names = {loosely(wanted)} if wanted else {loosely(assignment.name), *titles}
        others = {loosely(name) for name in assignment.course.assignments()} - names
        headings = {c: self.table.rows[0].text(c.place) for c in self.layout.columns}
        exact = [c for c in headings if {loosely(c.title), loosely(headings[c])} & names]
        free = [c for c in headings if wanted or loosely(c.title) not in others]
        return exact or [c for c in free if _mentions(headings[c] if wanted else c.title, names)]

    def _listed(self, columns: list[Column]) -> str:
        headings = self.table.rows[0]
        return "".join(f"\n  {headings.text(c.place)}" for c in columns or self.layout.columns)

    def _decimal_mark(self) -> str:
        first = min(column.place for column in self.layout.columns)
        texts = (field.text for row in self.table.rows[1:] for field in row[first:])
        marks = Counter(m[1] for text in texts if (m := re.fullmatch(r"\d+([.,])\d\d?", text)))
        usual = "," if self.table.separator == ";" else "."
        return marks.most_common(1)[0][0] if marks else usual


def _mentions(title: str, words: set[str]) -> bool:
    return any(re.search(rf"(?<!\d){re.escape(word)}(?!\d)", loosely(title)) for word in words)
