"""Read a platform's grade sheet: where it keeps its students and its marks."""

import contextlib
import functools
import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from padgrade.errors import CourseError
from padgrade.formats.table import Row, Table
from padgrade.marks.records import Platform, Worksheet
from padlib.language import _

# Moodle's headings and words, in the languages that are known.
STATUS = ["Status", "Statut", "État", "Estado", "Estatus", "狀態", "状态"]
GROUP = ["Group", "Groupe", "Gruppe", "Grupo", "群組", "小組", "小组"]
DUE = ["Due date", "Date limite", "Date de remise", "Date d'échéance", "Fälligkeitsdatum"]
DUE += ["Fecha de entrega", "規定繳交時間", "截止日期"]
SCALE = ["Scale", "Barème", "Bewertungsskala", "Skala", "Escala", "量尺"]
NO = {"no", "non", "nein", "nee", "não", "否", "いいえ"}
DRAFT = re.compile(r"(?i)draft|brouillon|entwurf|borrador|kladwerk|草稿|下書き")
REOPENED = re.compile(r"(?i)reopen|r(é)?ouvert|erneut geöffnet|reabiert|重新?[開开]|再オープン")
DURATION = re.compile(r"(\d+) (year|day|hour|min|sec)")
HOURS = {"year": 365 * 24, "day": 24, "hour": 1, "min": 1 / 60, "sec": 1 / 3600}
EXTENSION = re.compile(r"(?i)extensi[oó]n|prolong|verlänger|erweiter|ampliad|prórroga|寬延|延期")

# A year, a time of day, or a date in figures. "3 days 2 hours late" has none of them.
LIKE_A_DATE = re.compile(r"\d{4}|\d:\d\d|\d[./-]\d+[./-]\d")
AMBIGUOUS_DATE = re.compile(r"(?<![\d./-])\d\d?[./-] ?\d\d?[./-] ?\d\d")  # which is the month?
HAS_MONTH = re.compile(r"[^\W\d].*\d{4}|\d{4}([^\d:]{1,3}\d\d?){2}")  # a word, or year first


class WrongSheet(CourseError):
    """A table is not the grade sheet that it was taken for."""


class Column(NamedTuple):
    """A column of marks."""

    position: int
    title: str
    out_of: float | None


class SheetRow(NamedTuple):
    """One student's row."""

    cells: Row
    platform_id: str  # as in the platform's download
    other_ids: list[str]  # what else their folder might be called
    name: str
    # Only Moodle has the rest.
    is_locked: bool = False
    alias: str = ""  # what it calls everyone when marking is anonymous
    group: str = ""
    email: str = ""
    times: Worksheet = Worksheet()
    is_reopened: bool = False  # so its time is when that was done
    graded_at: str = ""

    @property
    def label(self) -> str:
        """Their name and id, for a message."""
        return f"{self.name} ({self.platform_id})" if self.name else self.platform_id

    @property
    def has_work(self) -> bool:
        """Whether Moodle shows a time of handing in."""
        return bool(self.times.time or self.times.unreadable_time)


@dataclass
class SheetLayout:
    """What was found in a sheet."""

    columns: list[Column]
    rows: list[SheetRow]
    comments: int | None = None  # the column for feedback


def read_layout(platform: Platform, table: Table) -> SheetLayout:
    """Read a table as this platform's grade sheet."""
    readers = {Platform.CANVAS: _canvas, Platform.MOODLE: _moodle, Platform.BLACKBOARD: _blackboard}
    return readers[platform](table)


def platform_of(sheet: Path) -> Platform:
    """Return the platform whose grade sheet this is."""
    for platform in (Platform.CANVAS, Platform.BLACKBOARD):
        table = Table(sheet)
        with contextlib.suppress(CourseError):
            read_layout(platform, table)
            return platform
    try:
        read_layout(Platform.MOODLE, Table(sheet))
    except WrongSheet:
        words = _(
            "{file} is not a grade sheet from Canvas, Moodle or Blackboard. Download the sheet "
            "again, and leave its headings as they are. In Moodle it is the grading worksheet."
        )
        raise WrongSheet(words.format(file=sheet.name)) from None
    return Platform.MOODLE


def read_number(text: str) -> float | None:
    """Return the number in a cell, however its decimals and thousands are marked.

    >>> [read_number(text) for text in ("7,5", "1,000.00", "1.000,00", "1,000", "3.125", "EX")]
    [7.5, 1000.0, 1000.0, 1000.0, 3.125, None]
    """
    text = unicodedata.normalize("NFKC", text)
    # A third decimal is written only if it is not 0, so 1.250 is over a thousand.
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d\d0|,\d{3}\.\d+|\.\d{3},\d+)", text):
        text = re.sub(r"[.,]", "", text, count=1)
    is_number = re.fullmatch(r"\d+([.,]\d+)?(?i:e\+?\d\d?)?", text)
    return float(text.replace(",", ".")) if is_number else None


def _wrong_sheet(table: Table, platform: str, wanted: str) -> CourseError:
    return WrongSheet(
        f"{table.path} is not a {platform} grade sheet: it should have {wanted}. "
        f"Check --format, or download the sheet from {platform} again."
    )


def _canvas(table: Table) -> SheetLayout:
    table.start_at("ID")
    headings = [unicodedata.normalize("NFKC", field.text) for field in table.rows[0]]
    titles = {i: m[1] for i, h in enumerate(headings) if (m := re.fullmatch(r"(?s)(.*)\(\d+\)", h))}
    ids, rows = table.column("ID"), table.rows[1:]
    if ids is None or not titles:
        raise _wrong_sheet(table, "Canvas", "an ID column, and one headed like Title (12345)")

    above = [row for row in rows[:3] if not row.text(ids)]  # the posting policy, then the points
    columns = [
        Column(i, title.strip(), next(filter(None, (read_number(r.text(i)) for r in above)), None))
        for i, title in titles.items()
    ]
    others = [table.column(name) for name in ("SIS User ID", "SIS Login ID", "Integration ID")]
    students = [
        SheetRow(row, id, [*map(row.text, others)], ", ".join(map(row.text, range(ids))))
        for row in rows
        if (id := table.id(row, ids))
    ]
    return SheetLayout(columns, students)


def _blackboard(table: Table) -> SheetLayout:
    table.start_at("Username")
    pattern = re.compile(r"(?s)(.*?)(?:\[[^\[\]]*?(\d[\d.,]*)?[^\[\]\d]*\])? *\|\d+")
    headings = enumerate(pattern.fullmatch(field.text) for field in table.rows[0])
    columns = [Column(i, h[1].strip(), read_number(h[2] or "")) for i, h in headings if h]
    if not columns:
        wanted = "a column headed like Title [Total Pts: 100 Score] |1344236"
        raise _wrong_sheet(table, "Blackboard", wanted)
    ids, other = table.column("Username"), table.column("Student ID")
    ids = 2 if ids is None else ids  # in any language it follows the two names
    rows = (row for row in table.rows[1:] if row.text(ids))
    students = [SheetRow(row, table.id(row, ids), [row.text(other)], "") for row in rows]
    return SheetLayout(columns, students)


class _MoodleColumns(NamedTuple):
    name: int | None
    email: int | None
    status: int | None
    due: int | None
    group: int | None
    changeable: int | None
    modified: int | None
    graded: int | None
    comments: int | None


ENGLISH_HEADINGS = ["Full name", "Email address", "Status", "Due date", "Group"]
ENGLISH_HEADINGS += ["Grade can be changed", "Last modified (submission)", "Last modified (grade)"]
ENGLISH_HEADINGS += ["Feedback comments"]


def _moodle(table: Table) -> SheetLayout:
    """Read the offline grading worksheet, whose headings are translated and whose columns vary."""
    table.start_at("Identifier")
    ids = table.column("Identifier") or 0
    rows = [row for row in table.rows[1:] if re.fullmatch(r"\D+\d+", row.text(ids))]
    grade = _grade_column(table, rows)
    if table.column(*SCALE) is not None or (rows and grade and "\n" in rows[0].text(grade + 1)):
        raise CourseError(
            f"{table.path} is for an assignment that is graded on a scale, where Moodle skips any "
            "number, so nothing was written. In the assignment's settings, set the grade's type "
            "to Point, and download the worksheet again. Or export with --format csv, and choose "
            "each label yourself."
        )
    if grade is None or not rows:
        raise _wrong_sheet(table, "Moodle", "the offline grading worksheet's Identifier and Grade")

    if table.column("Grade") is None:
        columns = _columns_by_order(table, rows, grade)
    else:
        columns = _MoodleColumns(*map(table.column, ENGLISH_HEADINGS))
    maximum = rows[0].text(table.column("Maximum Grade") or grade + 1)
    out_of = read_number(re.sub(r"(?<=[.,]\d\d)0$", "", maximum))  # Moodle groups no thousands
    students = [_moodle_row(row, row.text(ids), columns) for row in rows]
    column = Column(grade, table.rows[0].text(grade), out_of)
    return SheetLayout([column], students, columns.comments)


def _texts(rows: list[Row], column: int) -> set[str]:
    return {row.text(column) for row in rows}


def _grade_column(table: Table, rows: list[Row]) -> int | None:
    """In any language it is followed by the maximum, or the scale, which is alike in every row."""
    if (found := table.column("Grade")) is not None:
        return found
    backwards = range(len(table.rows[0]) - 1, 2, -1)
    numbers = {i: set(map(read_number, _texts(rows, i))) for i in backwards}
    maxima = [i for i in backwards if len(numbers[i]) == 1 and all(numbers[i])]
    scales = [i for i in backwards[2:] if len(t := _texts(rows, i)) == 1 and "\n" in t.pop()]
    return max(maxima + scales) - 1 if maxima or scales else None


def _columns_by_order(table: Table, rows: list[Row], grade: int) -> _MoodleColumns:
    """Find the columns by Moodle's order, in which the parts in brackets may be left out:

    identifier, [name, email], status, [opens, due, cut-off], [group], [marker], grade, maximum,
    [workflow], changeable, modified, [online text], graded, [comments]
    """

    def holds_dates(column: int) -> bool:
        return all(text in ("", "-") or re.search(r"\d", text) for text in _texts(rows, column))

    def holds_times(column: int) -> bool:  # Moodle leaves none of these empty
        return holds_dates(column) and _texts(rows, column) != {""}

    email = next((i for i in range(1, grade) if any("@" in t for t in _texts(rows, i))), None)
    status = table.column(*STATUS) or (email + 1 if email else min(2, grade - 1))
    has_overrides = grade - status > 3 and all(holds_dates(status + i) for i in (1, 2, 3))
    after_status, due = status + (4 if has_overrides else 1), table.column(*DUE)
    modified = next(filter(holds_times, (grade + 3, grade + 4)), grade + 3)
    last = len(table.rows[0]) - 1
    has_comments = last > modified + 1 and holds_times(last - 1) and "-" not in _texts(rows, last)
    return _MoodleColumns(
        name=1 if status > 1 else None,
        email=email,
        status=status,
        due=due if due and due < grade else status + 2 if has_overrides else None,
        group=table.column(*GROUP) or (after_status if after_status < grade else None),
        changeable=modified - 1,
        modified=modified,
        graded=last - has_comments,
        comments=last if has_comments else None,
    )


def _moodle_row(row: Row, identifier: str, columns: _MoodleColumns) -> SheetRow:
    name, email, status = row.text(columns.name), row.text(columns.email), row.text(columns.status)
    # The only date that Moodle writes in a status is that of an extension.
    parts = re.split(r" +- +(?!\d\d?:)", status)
    dues = {p: _date_after_label(p) for p in parts if LIKE_A_DATE.search(p) or EXTENSION.search(p)}
    if override := row.text(columns.due).strip("-"):
        dues[override] = read_date(override)
    modified = row.text(columns.modified).strip("-")
    times = Worksheet(
        time=read_date(modified),
        unreadable_time="" if read_date(modified) else modified,
        due=max(dues.values(), default=""),
        unreadable_due=next((text for text, due in dues.items() if not due), ""),
        is_draft=bool(DRAFT.match(status)),
        hours_late=_hours_late([part for part in parts if part and part not in dues]),
        is_removed=row.text(columns.modified) == "-" and not re.match("Submitted|$", status),
    )
    return SheetRow(
        row,
        platform_id=re.sub(r"\D", "", identifier),
        other_ids=[name, email, email.partition("@")[0]],
        name=name,
        is_locked=row.text(columns.changeable).casefold() in NO,
        alias=re.sub(r"\d", "", identifier),
        group=row.text(columns.group),
        email=email,
        times=times,
        is_reopened=bool(REOPENED.match(status)),
        graded_at=row.text(columns.graded),
    )


def _hours_late(status: list[str]) -> float | None:
    """Return how late the parts of a Status say it is: -1 if only in unknown words.

    >>> [_hours_late(["Submitted", part]) for part in ("2 days 3 hours late", "Graded", "2 天")]
    [51, 0, -1]
    """
    if not status or DRAFT.match(status[0]):  # a draft's lateness grows as time goes by
        return None
    durations = [part for part in status if re.search(r"\d|\blate$", part) and "early" not in part]
    units = DURATION.findall(" ".join(durations))
    return sum(int(number) * HOURS[unit] for number, unit in units) or -bool(durations)


def read_date(text: str) -> str:
    """Return a date in the site's language in ISO form, or "" if it is not certain.

    >>> read_date("Friday, 5 March 2027, 2:15 PM"), read_date("2027年 03月 5日(週五) 14:15")
    ('2027-03-05T14:15:00', '2027-03-05T14:15:00')
    >>> read_date("Freitag, 5. März 2027, 14:15"), read_date("3/5/27 14:15")
    ('2027-03-05T14:15:00', '')
    """
    text = unicodedata.normalize("NFKC", text)
    text = re.sub(r"(?<=日) ?\(.*?\)", " ", text)  # the day of the week
    text = re.sub(r"(?<=\d) ?h ?(?=\d\d\b)", ":", text)  # 14h15
    text = re.sub(r"(?i)\b([ap])\. ?m\.?", r"\1m", text)
    is_whole = HAS_MONTH.search(text) and re.search(r"\d{4}.*\d:\d\d", text)
    if AMBIGUOUS_DATE.search(text) or not is_whole:
        return ""
    # Parsing is slow, and a class's times fall in few hours.
    before, minutes, after = re.split(r"(?<=\d:)(\d\d)", text, maxsplit=1)
    when = _parse_date(f"{before}00{after}") if int(minutes) < 60 else None
    return when.replace(minute=int(minutes), tzinfo=None).isoformat() if when else ""


@functools.lru_cache(2_000)
def _parse_date(text: str) -> datetime | None:
    import dateparser  # slow to import, and only Moodle's sheets need it

    return dateparser.parse(text, settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]})


def _date_after_label(text: str) -> str:
    """Return the date that ends a text, as `read_date` does.

    >>> _date_after_label("寬延繳交日期到：2026年 12月 11日(週五) 23:59")
    '2026-12-11T23:59:00'
    """
    after_colon = re.sub(r".*\D[:：]", "", text)
    if not (parts := re.search(r"([^\W\d]+ )?(\d.*)", after_colon)):
        return ""
    return read_date(parts[2]) or read_date(parts[0])  # the word before may be the month
