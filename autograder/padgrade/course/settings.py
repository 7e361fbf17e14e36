"""Read `course.toml`. A misspelt key or a bad value gets its line and a suggestion."""

import contextlib
import re
import tomllib
import zoneinfo
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from padgrade.errors import CourseError, suggestion
from padgrade.formats.text import read_text

FORMAT = 1

TEMPLATE = f"""\
# This course's policy. To use a line, remove its "#".
format = {FORMAT}  # the version of this folder's layout; leave it as it is

# timezone = "Asia/Taipei"  # of the times below, and of those in the platform's files
# roster = "roster.csv"     # one student on each row, to show who is missing

# [late]
# percent_per_day = 10      # of the marks earned, for each day or part of one
# grace_minutes = 15        # work that is no later than this is on time
# cap_percent = 50          # the most that lateness can cost
# flagged_days = 1          # Canvas says "late" but not how late: count it as this many days

# Each lesson is an assignment already. A table like this one gives it a policy, or makes a new one.
# [assignments.week3]
# lessons = ["05_padding", "06_convolution"]  # then run: padgrade release week3
# due = 2027-03-05 23:59:00
# points = {{ same_padding = 5, conv2d = 8 }}   # or a total to scale to, as in: points = 100
# extensions = {{ s001 = 2027-03-08 12:00:00, s002 = 2 }}  # a new due date, or extra days
# timeout = 60                                 # seconds of work for each cell; by default 10
# memory_gb = 4                                # for each student's notebook; by default 2
"""

POLICY = ["lessons", "points", "due", "extensions", "timeout", "memory_gb"]
LIMITS = {"timeout": (0.1, 3600), "memory_gb": (0.5, 512)}  # the least and the most

Setting = tuple[str, ...]  # the keys that lead to it


class LateRule(NamedTuple):
    percent_per_day: float = 0
    grace_minutes: float = 0
    cap_percent: float = 100
    flagged_days: float = 1


@dataclass(frozen=True)
class Policy:
    """What `course.toml` says about one assignment."""

    lessons: list[str] = field(default_factory=list)
    points: dict[str, float] = field(default_factory=dict)
    total: float | None = None
    due: datetime | None = None
    extensions: dict[str, datetime] = field(default_factory=dict)
    timeout: float | None = None
    memory_gb: float | None = None


class Settings:
    def __init__(self, path: Path) -> None:
        self.path, self.text = path, read_text(path).replace("\xa0", " ")
        values = self._parse()
        if (found := values.get("format")) != FORMAT:
            self.refuse(
                ("format",),
                f"format is {found!r}, and this padgrade reads {FORMAT}. If a later padgrade made "
                f"the course, upgrade; otherwise make the first setting: format = {FORMAT}",
            )
        self._table((), values, ["format", "timezone", "roster", "late", "assignments"])
        self.zone = self._zone(values.get("timezone"))
        self.roster = values.get("roster")
        if not isinstance(self.roster, str | None):
            self.refuse(("roster",), 'roster must be a file name in quotes, such as "roster.csv".')
        late = self._table(("late",), values.get("late", {}), LateRule._fields)
        self.late = LateRule(**{key: self._number(("late", key), late[key]) for key in late})
        tables = self._table(("assignments",), values.get("assignments", {}))
        self.policies = {name: self._policy(("assignments", name), tables[name]) for name in tables}

    def policy(self, assignment: str) -> Policy:
        return self.policies.get(assignment, Policy())

    def refuse(self, key: Setting, problem: str) -> NoReturn:
        raise CourseError(f"{self.path}, line {_line_of(key, self.text)}: {problem}")

    def _parse(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            lines, place = self.text.splitlines(), re.search(r"line (\d+)", str(error))
            number = min(int(place[1]), len(lines)) if place else len(lines)
            raise CourseError(
                f"{self.path}, line {number}: this is not valid TOML: {error}.\n"
                f"    {lines[number - 1][:200]}\n"
                'Text goes in "straight quotes", a number has no % or unit, and a time is written '
                "with its seconds: 2027-03-05 23:59:00."
            ) from None

    def _table(self, key: Setting, value: Any, known: Collection[str] = ()) -> dict[str, Any]:
        if not isinstance(value, dict):
            self.refuse(key, f"{key[-1]} must be a table, under the heading [{'.'.join(key)}].")
        for name in value:
            if known and name not in known:
                advice = suggestion(name, known)
                if name in _HOMES:
                    advice = f"It belongs {_HOMES[name]}."
                self.refuse((*key, name), f"there is no setting {name} here. {advice}")
        return value

    def _number(self, key: Setting, value: Any) -> float:
        most = 100 if key[0] == "late" and "percent" in key[-1] else 100_000
        least, most = LIMITS.get(key[-1], (0, most)) if len(key) == 3 else (0, most)
        if type(value) not in (int, float) or not least <= value <= most:
            advice = f"Give a number from {least} to {most}, without quotes."
            self.refuse(key, f"{key[-1]} is {value!r}. {advice}")
        return float(value)

    def _zone(self, name: Any) -> tzinfo | None:
        if name is None:
            return None
        with contextlib.suppress(KeyError, ValueError, TypeError, OSError):
            return zoneinfo.ZoneInfo(name)
        zones = sorted(zoneinfo.available_timezones())
        cities = [zone for zone in zones if zone.lower().endswith(f"/{name}".lower())]
        advice = suggestion(next(iter(cities), str(name)), zones)
        if not advice.startswith("Did"):
            advice = 'Give a region and a city, such as "Europe/Berlin".'
        self.refuse(("timezone",), f"there is no time zone {name!r}. {advice}")

    def _time(self, key: Setting, value: Any) -> datetime:
        with contextlib.suppress(ValueError, TypeError):
            value = (date if len(value) <= 10 else datetime).fromisoformat(value)
        if type(value) is date:
            value = datetime.combine(value, time(23, 59, 59))
        if not isinstance(value, datetime) or not 1970 < value.year < 3000:
            self.refuse(key, f"{key[-1]} is not a time. Write one as 2027-03-05 23:59:00.")
        if not (value.tzinfo or self.zone):
            advice = 'Add a line such as timezone = "Asia/Taipei", under the one for format.'
            self.refuse(key, f"{key[-1]} has no time zone. {advice}")
        return value.replace(tzinfo=value.tzinfo or self.zone)

    def _policy(self, key: Setting, table: Any) -> Policy:
        table = self._table(key, table, POLICY)
        if not re.fullmatch(r"\w([\w .-]*\w)?", key[-1]):
            self.refuse(key, f"{key[-1]!r} cannot name a folder. Use letters, digits, _ and -.")
        lessons, points, total = table.get("lessons", []), table.get("points", {}), None
        if not (isinstance(lessons, list) and all(isinstance(name, str) for name in lessons)):
            self.refuse((*key, "lessons"), 'lessons must be a list, such as ["05_padding"].')
        if not isinstance(points, dict):
            points, total = {}, self._number((*key, "points"), points)
        points = {name: self._number((*key, "points", name), points[name]) for name in points}

        due = self._time((*key, "due"), table["due"]) if "due" in table else None
        extensions = {}
        for student, value in self._table(
            (*key, "extensions"), table.get("extensions", {})
        ).items():
            place = (*key, "extensions", student)
            if isinstance(value, dict):
                self.refuse(place, 'put an id that has a dot in quotes, as in "j.doe" = 2.')
            if not isinstance(value, int | float):
                extensions[student] = self._time(place, value)
            elif due is None:
                self.refuse(place, "extra days need a date to count from. Add a line for due.")
            else:
                extensions[student] = due + timedelta(days=self._number(place, value))
        limits = {name: self._number((*key, name), table[name]) for name in LIMITS if name in table}
        return Policy(lessons, points, total, due, extensions, **limits)


_HOMES = {
    **dict.fromkeys(["timezone", "roster"], "at the top, above every [heading]"),
    **dict.fromkeys(LateRule._fields, "under the heading [late]"),
    **dict.fromkeys(POLICY, "under [assignments.NAME]"),
}


def _line_of(key: Setting, text: str) -> int:
    """The line that names as much of `key` as any does. tomllib keeps no positions.

    >>> _line_of(("late", "cap"), "cap = 1\\n[late]\\n# cap\\ncap = 2")
    4
    """
    table: Setting = ()
    best = (0, -1)
    for number, line in enumerate(text.split("\n"), start=1):
        is_heading = line.lstrip().startswith("[")
        with contextlib.suppress(ValueError):
            named = _path(tomllib.loads(line if is_heading else f"{line.partition('=')[0]}= 0"))
            table = named if is_heading else table
            path = table if is_heading else table + named
            if path[: len(key)] == key[: len(path)]:
                best = max(best, (min(len(path), len(key)), -number))
    return -best[1]


def _path(nested: Any) -> Setting:
    if not (isinstance(nested, dict) and nested):
        return ()
    name = next(iter(nested))
    return (name, *_path(nested[name]))
