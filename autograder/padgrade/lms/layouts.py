"""Where each platform's grade sheet keeps its students and its marks."""

import re
import unicodedata

from padgrade.course.handed_in import Platform
from padgrade.formats.table import Table
from padgrade.lms.rows import Column, Layout, Person, not_a_sheet, number
from padgrade.lms.worksheets import moodle


def canvas(table: Table) -> Layout:
    table.start_at("ID")
    headings = [unicodedata.normalize("NFKC", field.text) for field in table.rows[0]]
    titles = {i: m[1] for i, h in enumerate(headings) if (m := re.fullmatch(r"(?s)(.*)\(\d+\)", h))}
    key = table.column("ID")
    if key is None or not titles:
        raise not_a_sheet(table, "Canvas", "an ID column, and one headed like Title (12345)")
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
        raise not_a_sheet(table, "Blackboard", wanted)
    key = table.column("Username")
    key = 2 if key is None else key  # in any language it follows the two names
    other = table.column("Student ID")
    rows = [row for row in table.rows[1:] if row.text(key)]
    return Layout(columns, [Person(row, row.text(key), [row.text(other)], "") for row in rows])


LAYOUTS = {Platform.CANVAS: canvas, Platform.MOODLE: moodle, Platform.BLACKBOARD: blackboard}
