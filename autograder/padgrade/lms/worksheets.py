"""Moodle's offline grading worksheet, whose headings are translated and whose columns vary."""

import re
from typing import NamedTuple

from padgrade.errors import CourseError
from padgrade.formats.table import Row, Table
from padgrade.lms.dates import LIKE_A_DATE, read_after_label, read_time
from padgrade.lms.rows import Column, Layout, Person, Progress, not_a_sheet, number

STATUS = ["Status", "Statut", "État", "Estado", "Estatus", "狀態", "状态"]
GROUP = ["Group", "Groupe", "Gruppe", "Grupo", "群組", "小組", "小组"]
DUE = ["Due date", "Date limite", "Date de remise", "Date d'échéance", "Fälligkeitsdatum"]
DUE += ["Fecha de entrega", "規定繳交時間", "截止日期"]
SCALE = ["Scale", "Barème", "Bewertungsskala", "Skala", "Escala", "量尺"]
NO = {"no", "non", "nein", "nee", "não", "否", "いいえ"}
DRAFT = re.compile(r"(?i)draft|brouillon|entwurf|borrador|kladwerk|草稿|下書き")
EXTENSION = re.compile(r"(?i)extensi[oó]n|prolong|verlänger|erweiter|ampliad|prórroga|寬延|延期")


class Places(NamedTuple):
    """The columns, besides the identifier and the grade."""

    name: int | None
    email: int | None
    status: int | None
    due: int | None
    group: int | None
    changeable: int | None
    modified: int | None
    comments: int | None


def moodle(table: Table) -> Layout:
    table.start_at("Identifier")
    identifier = table.column("Identifier") or 0
    rows = [row for row in table.rows[1:] if re.fullmatch(r"\D+\d+", row.text(identifier))]
    grade = _grade(table, rows)
    if table.column(*SCALE) is not None or (rows and grade and "\n" in rows[0].text(grade + 1)):
        raise CourseError(
            f"{table.path} is for an assignment that is graded on a scale, where Moodle skips any "
            "number, so nothing was written. In the assignment's settings, set the grade's type "
            "to Point, and download the worksheet again. Or export with --format csv, and choose "
            "each label yourself."
        )
    if grade is None or not rows:
        raise not_a_sheet(table, "Moodle", "the offline grading worksheet's Identifier and Grade")

    is_english = table.column("Grade") is not None
    places = _by_heading(table) if is_english else _by_order(table, rows, grade)
    out_of = number(rows[0].text(table.column("Maximum Grade") or grade + 1))
    people = [_person(row, row.text(identifier), places) for row in rows]
    return Layout([Column(grade, table.rows[0].text(grade), out_of)], people, places.comments)


def _grade(table: Table, rows: list[Row]) -> int | None:
    """In any language it is followed by the maximum, or the scale, which is alike in every row."""
    if (found := table.column("Grade")) is not None:
        return found
    backwards = range(len(table.rows[0]) - 1, 2, -1)
    maxima = [i for i in backwards if len(v := {number(r.text(i)) for r in rows}) == 1 and all(v)]
    scales = [i for i in backwards[2:] if len(t := _texts(rows, i)) == 1 and "\n" in t.pop()]
    return max(maxima + scales) - 1 if maxima or scales else None


def _by_heading(table: Table) -> Places:
    return Places(
        name=table.column("Full name"),
        email=table.column("Email address"),
        status=table.column("Status"),
        due=table.column("Due date"),
        group=table.column("Group"),
        changeable=table.column("Grade can be changed"),
        modified=table.column("Last modified (submission)"),
        comments=table.column("Feedback comments"),
    )


def _by_order(table: Table, rows: list[Row], grade: int) -> Places:
    """Moodle's order is the same in every language. The parts in brackets may be left out:

    identifier, [name, email], status, [opens, due, cut-off], [group], [marker], grade, maximum,
    [workflow], changeable, modified, [online text], graded, [comments]
    """

    def holds_dates(place: int) -> bool:
        return all(text in ("", "-") or re.search(r"\d", text) for text in _texts(rows, place))

    def holds_times(place: int) -> bool:
        """Moodle leaves none of these empty."""
        return holds_dates(place) and _texts(rows, place) != {""}

    email = next((i for i in range(1, grade) if any("@" in t for t in _texts(rows, i))), None)
    status = table.column(*STATUS) or (email + 1 if email else min(2, grade - 1))
    has_overrides = grade - status > 3 and all(holds_dates(status + i) for i in (1, 2, 3))
    next_place = status + (4 if has_overrides else 1)
    due = table.column(*DUE)
    last = len(table.rows[0]) - 1
    modified = next(filter(holds_times, (grade + 3, grade + 4)), grade + 3)
    has_comments = last > modified + 1 and holds_times(last - 1) and "-" not in _texts(rows, last)
    return Places(
        name=1 if status > 1 else None,
        email=email,
        status=status,
        due=due if due and due < grade else status + 2 if has_overrides else None,
        group=table.column(*GROUP) or (next_place if next_place < grade else None),
        changeable=modified - 1,
        modified=modified,
        comments=last if has_comments else None,
    )


def _texts(rows: list[Row], place: int) -> set[str]:
    return {row.text(place) for row in rows}


def _person(row: Row, identifier: str, places: Places) -> Person:
    name, email = row.text(places.name), row.text(places.email)
    return Person(
        row,
        key=re.sub(r"\D", "", identifier),
        others=[name, email, email.partition("@")[0]],
        name=name,
        locked=row.text(places.changeable).casefold() in NO,
        alias=re.sub(r"\d", "", identifier),
        group=row.text(places.group),
        progress=_progress(row, places),
        email=email,
    )


def _progress(row: Row, places: Places) -> Progress:
    status, modified = row.text(places.status), row.text(places.modified).strip("-")
    # The only date that Moodle writes in a status is that of an extension.
    parts = re.split(r" +- +(?!\d\d?:)", status)
    extensions = [part for part in parts if LIKE_A_DATE.search(part) or EXTENSION.search(part)]
    dues = {text: read_after_label(text) for text in extensions}
    if override := row.text(places.due).strip("-"):
        dues[override] = read_time(override)
    time = read_time(modified)
    return Progress(
        time=time,
        unread_time="" if time else modified,
        due=max(dues.values(), default=""),
        unread_due=next((text for text, due in dues.items() if not due), ""),
        is_draft=bool(DRAFT.match(status)),
    )
