"""Fill in one column of the instructor's own grade sheet, and change nothing else."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from padgrade.course.assignments import Assignment
from padgrade.course.files import CourseError
from padgrade.course.lms.layouts import LAYOUTS, Column, Person, number
from padgrade.course.lms.roster import folder_name
from padgrade.course.lms.table import Table, plain
from padgrade.course.marks import Standing

EXCUSED = {"ex", "n/a", "exempt", "exempted", "excused"}


def _lines(groups: dict[str, list[str]]) -> list[str]:
    return [f"{why}: {'; '.join(who)}." for why, who in groups.items() if who]


class GradeSheet:
    def __init__(self, platform: str, path: Path) -> None:
        self.platform, self.table = platform, Table(path)
        self.layout = LAYOUTS[platform](self.table)

    def record_times(self, assignment: Assignment, standings: list[Standing]) -> list[str]:
        """Moodle says when work came in its worksheet alone. Returns what is in doubt."""
        groups = defaultdict(list)
        for person, standing in self._pairs(standings):
            origin, time = standing.origin, person.time
            if origin.platform != "moodle" or not time:
                continue
            when = assignment.on_the_clock(time)
            if datetime.fromisoformat(origin.fetched) < when <= datetime.now(UTC):
                groups["Handed in again after your download, so download again"].append(
                    standing.label
                )
                continue
            if (
                person.extended
                and not {standing.id, origin.key} & assignment.policy.extensions.keys()
            ):
                why = "Not penalised, since Moodle shows an extension that course.toml lacks"
                groups[why].append(standing.label)
                time = ""
            elif origin.time not in ("", time):
                groups["This sheet changed the time of handing in"].append(standing.label)
            replace(origin, time=time).save(assignment.path("submitted", standing.student))
        return _lines(groups)

    def fill(
        self, assignment: Assignment, standings: list[Standing], wanted: str | None
    ) -> list[str]:
        """Returns what the instructor should know before uploading it."""
        column, pairs = self._column(assignment, standings, wanted), self._pairs(standings)
        ours = standings[0].max_score if standings else 0
        scale = column.out_of / ours if column.out_of and ours else 1
        mark, filled, groups = self._decimal_mark(), 0, defaultdict(list)
        for person, standing in pairs:
            held = person.row.text(column.place)
            if held.casefold() in EXCUSED or person.locked:
                groups["Excused or locked, so left as it was"].append(standing.label)
            elif standing.score is None:
                groups["Not graded, so left as it was"].append(
                    f"{standing.label}: {standing.status}"
                )
            else:
                text = f"{standing.score * scale:.2f}".rstrip("0").removesuffix(".")
                self.table.put(person.row, column.place, text.replace(".", mark))
                filled += 1
                if number(held) not in (None, float(text)):
                    groups["Replaced a different mark"].append(
                        f"{standing.label}: {held} to {text}"
                    )
                if standing.penalty:
                    groups["Penalised as late"].append(
                        f"{standing.label}: {standing.late.percent:g}%"
                    )
                if standing.status == "review":
                    groups["Filled in, but needs a look"].append(standing.label)

        matched = {id(side) for pair in pairs for side in pair}
        groups["In the sheet, with no work here"] = [
            f"{p.name} ({p.key})" if p.name else p.key
            for p in self.layout.people
            if id(p) not in matched
        ]
        groups["Handed in work, but not matched to one row of the sheet"] = [
            s.label for s in standings if id(s) not in matched and s.status != "missing"
        ]
        said = [f'Filled in {filled} of {len(self.layout.people)} rows under "{column.title}".']
        if not column.out_of:
            said.append(
                f"The sheet gives no maximum for that column. The marks are out of {ours:g}."
            )
        elif scale != 1:
            said.append(f"Marks out of {ours:g} were scaled to the sheet's {column.out_of:g}.")
        return said + _lines(groups)

    def _pairs(self, standings: list[Standing]) -> list[tuple[Person, Standing]]:
        """By the platform's own key if the work came from there. A doubtful match is no match."""
        by_key, by_name = defaultdict(list), defaultdict(list)
        for person in self.layout.people:
            by_key[person.key.casefold()].append(person)
            names = filter(None, [*person.others, person.key * (self.platform != "moodle")])
            for name in {folder_name(name).casefold() for name in names}:
                by_name[name].append(person)
        pairs = []
        for standing in standings:
            if standing.origin.platform == self.platform:
                people = by_key[standing.origin.key.casefold()]
            else:
                people = by_name[folder_name(standing.id).casefold()]
            if len({person.key for person in people}) == 1:
                pairs += [(person, standing) for person in people]
        with_work = Counter(id(person) for person, s in pairs if s.status != "missing")
        return [(p, s) for p, s in pairs if with_work[id(p)] == (s.status != "missing")]

    def _column(
        self, assignment: Assignment, standings: list[Standing], wanted: str | None
    ) -> Column:
        columns, headings = self.layout.columns, self.table.rows[0]
        titles = {plain(standing.origin.title) for standing in standings} - {""}
        names = {plain(wanted)} if wanted else {plain(assignment.name), *titles}
        others = {plain(name) for name in assignment.course.assignments()} - names

        def mentions(column: Column, words: set[str]) -> bool:
            text = plain(headings.text(column.place) if wanted else column.title)
            return any(re.search(rf"(?<!\d){re.escape(word)}(?!\d)", text) for word in words)

        found = [c for c in columns if {plain(c.title), plain(headings.text(c.place))} & names]
        found = found or [column for column in columns if mentions(column, names)]
        if not found and not wanted and len(columns) == 1 and not mentions(columns[0], others):
            held = (number(person.row.text(columns[0].place)) for person in self.layout.people)
            found = columns if self.platform == "moodle" or not any(held) else []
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
