"""Where each platform's grade sheet keeps its students and its marks."""

import re
import unicodedata
from dataclasses import dataclass
from typing import NamedTuple

import dateparser

from padgrade.course.handed_in import Platform
from padgrade.errors import CourseError
from padgrade.formats.table import Row, Table


class Column(NamedTuple):
    place: int
    title: str
    out_of: float | None


class Person(NamedTuple):
    row: Row
    key: str  # as in the platform's download
    others: list[str]  # what else their folder might be called
    name: str
    locked: bool = False
    time: str = ""  # of handing in, in ISO form
    extended: bool = False


@dataclass
class Layout:
    columns: list[Column]
    people: list[Person]


def canvas(table: Table) -> Layout:
    table.start_at("ID")
    headings = [unicodedata.normalize("NFKC", field.text) for field in table.rows[0]]
    titles = {i: m[1] for i, h in enumerate(headings) if (m := re.fullmatch(r"(?s)(.*)\(\d+\)", h))}
    key = table.column("ID")
    if key is None or not titles:
        raise _not_a_sheet(table, "Canvas", "an ID column, and one headed like Title (12345)")
    rows = table.rows[1:]
    above = [row for row in rows[:3] if not row.text(key)]  # the posting policy, then the points
    columns = [
        Column(i, title.strip(), next(filter(None, (number(row.text(i)) for row in above)), None))
        for i, title in titles.items()
    ]
    others = [table.column(name) for name in ("SIS User ID", "SIS Login ID", "Integration ID")]
    people = [
        Person(row, id, [*map(row.text, others)], ", ".join(map(row.text, range(key))))
        for row in rows
        if (id := row.text(key).removesuffix(".0"))  # as a data frame writes a column with gaps
    ]
    return Layout(columns, people)


def blackboard(table: Table) -> Layout:
    table.start_at("Username")
    columns = []
    for i, field in enumerate(table.rows[0]):
        if heading := re.fullmatch(
            r"(?s)(.*?)(?:\[[^\[\]]*?(\d[\d.,]*)?[^\[\]\d]*\])? *\|\d+", field.text
        ):
            columns.append(Column(i, heading[1].strip(), number(heading[2] or "")))
    if not columns:
        wanted = "a column headed like Title [Total Pts: 100 Score] |1344236"
        raise _not_a_sheet(table, "Blackboard", wanted)
    key = table.column("Username")
    key = 2 if key is None else key  # in any language it follows the two names
    other = table.column("Student ID")
    rows = [row for row in table.rows[1:] if row.text(key)]
    return Layout(columns, [Person(row, row.text(key), [row.text(other)], "") for row in rows])


def moodle(table: Table) -> Layout:
    table.start_at("Identifier")
    identifier, grade = table.column("Identifier") or 0, table.column("Grade")
    rows = [row for row in table.rows[1:] if re.fullmatch(r"\D+\d+", row.text(identifier))]
    if grade is None:  # the headings are translated, but the maximum follows it in every row
        for i in range(len(table.rows[0]) - 1, 2, -1):
            values = {number(row.text(i)) for row in rows}
            grade = i - 1 if grade is None and len(values) == 1 and all(values) else grade
    if grade is None or not rows:
        raise _not_a_sheet(table, "Moodle", "the offline grading worksheet's Identifier and Grade")

    def column(heading: str, usual: int) -> int:
        found = table.column(heading)
        return usual if found is None else found

    name, email = column("Full name", 1), column("Email address", 2)
    changeable = column("Grade can be changed", grade + 2)
    modified = column("Last modified (submission)", grade + 3)
    people = [
        Person(
            row,
            re.sub(r"\D", "", row.text(identifier)),
            [row.text(name), row.text(email), row.text(email).partition("@")[0]],
            row.text(name),
            locked=row.text(changeable).casefold() in ("no", "nein", "non", "否"),
            time=_time(row.text(modified)),
            extended="extension" in row.text(table.column("Status")).casefold(),
        )
        for row in rows
    ]
    out_of = number(rows[0].text(column("Maximum Grade", grade + 1)))
    return Layout([Column(grade, table.rows[0].text(grade), out_of)], people)


LAYOUTS = {Platform.CANVAS: canvas, Platform.MOODLE: moodle, Platform.BLACKBOARD: blackboard}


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


def _time(text: str) -> str:
    """Nothing, if the day and the month could be taken for each other.

    >>> _time("Friday, 5 March 2027, 2:15 PM"), _time("2027年 03月 5日(週五) 14:15")
    ('2027-03-05T14:15:00', '2027-03-05T14:15:00')
    >>> _time("Freitag, 5. März 2027, 14:15"), _time("3/5/27 14:15"), _time("5.3.2027 14:15")
    ('2027-03-05T14:15:00', '', '')
    """
    is_unclear = re.search(r"(?<![\d./-])\d\d?[./-] ?\d\d?[./-] ?\d\d", text)
    if is_unclear or not re.search(r"\d{4}.*\d:\d\d", text):
        return ""
    when = dateparser.parse(text, settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]})
    return when.replace(tzinfo=None).isoformat() if when else ""


def _not_a_sheet(table: Table, platform: str, wanted: str) -> CourseError:
    return CourseError(
        f"{table.path} is not a {platform} grade sheet: it should have {wanted}. "
        f"Check --format, or download the sheet from {platform} again."
    )
