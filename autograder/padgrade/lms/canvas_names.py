"""Take Canvas's file names apart: name[_LATE]_user_attachment_file.

A group's name may end in a number, and a file's may start with one, so there can be several ways.
"""

import posixpath
import re
import statistics
from collections.abc import Callable, Collection
from typing import NamedTuple

from padgrade.course.handed_in import ANONYMOUS

ENDING = r"(?:([1-9]\d*)_(.+)|(?:text|link)\.html)"  # an attachment, or what was typed in
BY_CODE = re.compile(rf"(?i)(late_)?{ANONYMOUS}([a-z0-9]+)_{ENDING}")
BY_USER = re.compile(rf"(?i)([1-9]\d*)_{ENDING}")


class Reading(NamedTuple):
    name: str | None  # None if the file's name starts with the user
    is_late: bool
    user: str
    attachment: int
    file: str


Clue = Callable[[Reading], bool]


def read_names(
    paths: list[str], notebooks: list[str], roster: Collection[str]
) -> dict[str, Reading | None]:
    """For each path that is named as Canvas does: how, or None if that is unclear."""
    ways = {path: found for path in paths if (found := _ways(posixpath.basename(path), notebooks))}
    clues: list[Clue] = [lambda way: way.is_late, lambda way: way.name is not None]
    plain = (_the_one(own, clues) for own in ways.values())
    if attachments := [way.attachment for way in plain if way and way.attachment]:
        usual = statistics.median_high(attachments)  # Canvas numbers them as they come
        clues.append(lambda way: usual <= 2 * way.attachment <= 4 * usual)
    clues.append(lambda way: way.user in roster)
    return {path: _the_one(own, clues) for path, own in ways.items()}


def _the_one(ways: list[Reading], clues: list[Clue]) -> Reading | None:
    """The only way that fits every clue. A clue that fits none of them says nothing."""
    telling = [clue for clue in clues if any(map(clue, ways))]
    fitting = [way for way in ways if all(clue(way) for clue in telling)]
    return fitting[0] if len(fitting) == 1 else None


def _ways(name: str, notebooks: list[str]) -> list[Reading]:
    if coded := BY_CODE.fullmatch(name):
        user, file = ANONYMOUS + coded[2], coded[4] or "entry.html"
        return [Reading("", bool(coded[1]), user, int(coded[3] or 0), file)]
    ways = []
    for start in [0, *(gap.end() for gap in re.finditer("_", name))]:
        if not (match := BY_USER.fullmatch(name, start)):
            continue
        attachment, file = int(match[2] or 0), match[3] or "entry.html"
        if f"{attachment}_{file}".startswith(tuple(notebooks)):  # as 12_10_networks is
            break
        who, is_late = re.subn(r"(?i)(?:^|_)late_$", "", name[:start])
        who = who.removesuffix("_")
        ways.append(Reading(who if start else None, bool(is_late), match[1], attachment, file))
    return ways
