"""What is read from a grade sheet, whichever platform made it."""

import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

from padgrade.errors import CourseError
from padgrade.formats.table import Row, Table


class Column(NamedTuple):
    place: int
    title: str
    out_of: float | None


class Progress(NamedTuple):
    """What Moodle says of one student's work. The fields are as in `handed_in.Worksheet`."""

    time: str = ""
    unread_time: str = ""
    due: str = ""
    unread_due: str = ""
    is_draft: bool = False

    @property
    def has_work(self) -> bool:
        return bool(self.time or self.unread_time)


class Person(NamedTuple):
    row: Row
    key: str  # as in the platform's download
    others: list[str]  # what else their folder might be called
    name: str
    locked: bool = False
    alias: str = ""  # what Moodle calls everyone when marking is anonymous
    group: str = ""
    progress: Progress = Progress()
    email: str = ""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.key})" if self.name else self.key


@dataclass
class Layout:
    columns: list[Column]
    people: list[Person]
    comments: int | None = None  # the column for feedback


def lines(groups: dict[str, list[str]]) -> list[str]:
    """
    >>> lines({"Late": ["ann", "bo"], "Missing": []})
    ['Late: ann; bo.']
    """
    return [f"{why}: {'; '.join(who)}." for why, who in groups.items() if who]


def number(text: str) -> float | None:
    """
    >>> [number(text) for text in ("7,5", "1,000.00", "1.000,00", "1,000", "EX")]
    [7.5, 1000.0, 1000.0, 1000.0, None]
    """
    text = unicodedata.normalize("NFKC", text)
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+([.,]\d\d?)?", text):  # thousands are marked off
        text = re.sub(r"[.,](?=\d{3})", "", text)
    return (
        float(text.replace(",", "."))
        if re.fullmatch(r"\d+([.,]\d+)?(?i:e\+?\d\d?)?", text)
        else None
    )


def not_a_sheet(table: Table, platform: str, wanted: str) -> CourseError:
    return CourseError(
        f"{table.path} is not a {platform} grade sheet: it should have {wanted}. "
        f"Check --format, or download the sheet from {platform} again."
    )
