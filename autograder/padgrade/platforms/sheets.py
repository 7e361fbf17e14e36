"""Fill in one column of the instructor's own grade sheet, and change nothing else."""

import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path

from padgrade.course.assignments import Assignment
from padgrade.course.handed_in import WORKSHEET, Platform, platforms_time
from padgrade.errors import CourseError
from padgrade.formats.files import safe_name
from padgrade.formats.stored import store
from padgrade.formats.table import Table, loosely
from padgrade.grading.marks import StudentMarks
from padgrade.platforms.layouts import LAYOUTS, Column, Person, number
from padgrade.runner.task import Status

EXCUSED = {"ex", "n/a", "exempt", "exempted", "excused"}


def _lines(groups: dict[str, list[str]]) -> list[str]:
    return [f"{why}: {'; '.join(who)}." for why, who in groups.items() if who]


class GradeSheet:
    def __init__(self, platform: Platform, path: Path) -> None:
        self.platform, self.table = platform, Table(path)
        self.layout = LAYOUTS[platform](self.table)

    def take_in_times(self, assignment: Assignment, everyone: list[StudentMarks]) -> list[str]:
        """Moodle says when work came in its worksheet alone. Returns what is in doubt."""
        groups = defaultdict(list)
        for person, student in self._pairs(everyone):
            origin, time, who = student.origin, person.time, student.label
            if origin.platform is not Platform.MOODLE or not time:
                continue
            folder, when = (
                assignment.path("submitted", student.folder),
                assignment.on_the_clock(time),
            )
            if datetime.fromisoformat(origin.fetched) < when <= datetime.now(UTC):
                groups["Handed in again after your download, so download again"].append(who)
                continue
            is_known = {student.id, origin.key} & assignment.policy.extensions.keys()
            if person.extended and not is_known:
                groups[
                    "Not penalised, since Moodle shows an extension that course.toml lacks"
                ].append(who)
                time = ""
            elif platforms_time(folder) not in ("", time):
                groups["This sheet changed the time of handing in"].append(who)
            store(folder / WORKSHEET, {"time": time})
        return _lines(groups)

    def fill(
        self, assignment: Assignment, everyone: list[StudentMarks], wanted: str | None
    ) -> list[str]:
        """Returns what the instructor should know before uploading it."""
        column, pairs = self._column(assignment, everyone, wanted), self._pairs(everyone)
        ours = everyone[0].max_score if everyone else 0
        scale = column.out_of / ours if column.out_of and ours else 1
        mark, filled, groups = self._decimal_mark(), 0, defaultdict(list)
        for person, student in pairs:
            held, who = person.row.text(column.place), student.label
            if held.casefold() in EXCUSED or person.locked:
                groups["Excused or locked, so left as it was"].append(who)
                continue
            if student.score is None:
                groups["Not graded, so left as it was"].append(f"{who}: {student.status}")
                continue
            text = f"{student.score * scale:.2f}".rstrip("0").removesuffix(".")
            self.table.put(person.row, column.place, text.replace(".", mark))
            filled += 1
            if number(held) not in (None, float(text)):
                groups["Replaced a different mark"].append(f"{who}: {held} to {text}")
            if student.penalty:
                groups["Penalised as late"].append(f"{who}: {student.late.percent:g}%")
            if student.status is Status.REVIEW:
                groups["Filled in, but needs a look"].append(who)

        matched = {id(side) for pair in pairs for side in pair}
        groups["In the sheet, with no work here"] = [
            f"{p.name} ({p.key})" if p.name else p.key
            for p in self.layout.people
            if id(p) not in matched
        ]
        groups["Handed in work, but not matched to one row of the sheet"] = [
            s.label for s in everyone if id(s) not in matched and not s.is_missing
        ]
        said = [f'Filled in {filled} of {len(self.layout.people)} rows under "{column.title}".']
        if not column.out_of:
            said.append(
                f"The sheet gives no maximum for that column. The marks are out of {ours:g}."
            )
        elif scale != 1:
            said.append(f"Marks out of {ours:g} were scaled to the sheet's {column.out_of:g}.")
        return said + _lines(groups)

    def _pairs(self, everyone: list[StudentMarks]) -> list[tuple[Person, StudentMarks]]:
        """By the platform's own key if the work came from there. A doubtful match is no match."""
        by_key, by_name = defaultdict(list), defaultdict(list)
        for person in self.layout.people:
            by_key[person.key.casefold()].append(person)
            for name in self._folder_names(person):
                by_name[name].append(person)

        def rows_of(student: StudentMarks) -> list[Person]:
            if student.origin.platform is self.platform:
                people = by_key[student.origin.key.casefold()]
            else:
                people = by_name[safe_name(student.id).casefold()]
            return people if len({person.key for person in people}) == 1 else []

        pairs = [(person, student) for student in everyone for person in rows_of(student)]
        claims = Counter(id(person) for person, student in pairs if not student.is_missing)
        # A row goes to the one student with work who claims it, or else to those with none.
        return [(p, s) for p, s in pairs if claims[id(p)] == (0 if s.is_missing else 1)]

    def _folder_names(self, person: Person) -> set[str]:
        """Moodle's key is a number that means nothing outside one assignment."""
        names = person.others if self.platform is Platform.MOODLE else [*person.others, person.key]
        return {safe_name(name).casefold() for name in names if name}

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
