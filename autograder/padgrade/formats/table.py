"""Read a table as people really save it, and change single cells and nothing else.

The csv module would read it, but it forgets each cell's quoting and each line's ending.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from padgrade.errors import CourseError
from padgrade.formats.text import OLD_OFFICE, ZIP, detect_encoding, read_bytes, writable
from padgrade.formats.workbook import read_workbook

LEAD = re.compile(r'\ufeff*(?:"?sep=(.)"?[,;]*[\r\n]+)?[\r\n]*')  # sep=; is a line of Excel's
TOP = 20  # rows in which to look for the headings
# The detector's codecs cannot encode. These write no second byte order mark, and all of Big5.
PYTHON_CODECS = {"UTF-8-SIG": "utf-8", "Big5": "cp950"}

MARKDOWN_RULE = re.compile(r"(?=.*\|)(?=.*--)[-|:+ \t]+")  # the line under a table's headings
COMMENT = re.compile(r"(#+|//)\s")
TOTALS = {"total", "totals", "grandtotal", "average", "合計", "合计", "總計", "总计"}
ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+\d+")
FORMULA_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


class Field(NamedTuple):
    """One cell of a table."""

    text: str  # without its quotes or the spaces round it
    start: int  # in the file
    end: int


class Row(list[Field]):
    """One row of a table."""

    ending = ""  # its line break

    def text(self, column: int | None) -> str:
        """Return a cell's text, which is empty if the row lacks that column."""
        return self[column].text if column is not None and column < len(self) else ""

    @property
    def filled(self) -> list[str]:
        """The text of each cell that has any."""
        return [field.text for field in self if field.text]


class Table:
    """A CSV file, an .xlsx workbook or a Markdown table.

    `rows` has those that are not blank. After `start_at`, the headings are first.
    """

    def __init__(self, path: Path) -> None:
        self.path, data = path, read_bytes(path)
        if data.startswith(OLD_OFFICE):
            raise CourseError(
                f"{path} has a password, or is in the old .xls format. "
                "Save it as .xlsx with no password, or as CSV."
            )
        self.is_workbook = data.startswith(ZIP)
        self._worksheets = read_workbook(path, data) if self.is_workbook else {}
        if self.is_workbook:
            self._load_cells(next(iter(self._worksheets.values()), []))
            return
        # ASCII reads the same in any encoding, and UTF-8 can hold whatever we then write in it.
        name = "utf-8" if data.isascii() else detect_encoding(data).encoding or "utf-8"
        self._load(data, PYTHON_CODECS.get(name, name))

    def _load_cells(self, rows: Iterable[Iterable[str]]) -> None:
        csv.writer(text := io.StringIO()).writerows(rows)
        self._load(writable(text.getvalue()).encode(), "utf-8", ",")

    def _load(self, data: bytes, encoding: str, separator: str = "") -> None:
        self.data, self.encoding = data, encoding
        try:
            self.source = data.decode(encoding, "surrogateescape")
        except UnicodeError:
            advice = "Download or save it again."
            raise CourseError(f"{self.path} is damaged or cut short. {advice}") from None
        lead = LEAD.match(self.source)
        assert lead
        top = re.sub(r'"[^"]*"', "", self.source[lead.end() : 20_000]).splitlines()[:TOP]
        if not separator and any(map(MARKDOWN_RULE.fullmatch, top)):
            self._load_cells(_markdown_cells(self.source[lead.end() :]))
            return
        self.separator = separator or lead[1] or max(",\t;", key="".join(top).count)
        self._lead, self._lines = lead[0], self._parse(lead.end())
        self._changes: dict[tuple[int, int], str] = {}  # by the row's start, and the column
        self._columns_left_out: set[int] = set()
        self.rows = _inside_fences([row for row in self._lines if row.filled])
        self._rows_left_out: set[int] = set()  # by their starts
        if not self.rows:
            raise CourseError(f"{self.path} is empty. Is it the right file?")

    def _parse(self, position: int) -> list[Row]:
        separator = re.escape(self.separator)
        field = re.compile(
            rf'(?: *"((?:[^"]|"")*+)" *|([^{separator}\r\n]*))({separator}|[\r\n]+|\Z)'
        )
        rows = [Row()]
        while True:
            found = field.match(self.source, position)
            assert found
            if (found[2] or "").lstrip(" ").startswith('"') and found[2].count('"') == 1:
                line = len(self.source[: position + 1].splitlines())
                raise CourseError(
                    f"{self.path}, line {line}: a quotation mark is never closed. "
                    "Was the file cut short? Download or save it again."
                )
            text = found[2] if found[1] is None else found[1].replace('""', '"')
            text = writable(text).replace("\xa0", " ").strip("\ufeff\u200b\x1a\0").strip()
            rows[-1].append(Field(unicodedata.normalize("NFC", text), position, found.start(3)))
            position = found.end()
            if not found[3]:
                return rows
            if found[3] != self.separator:
                rows[-1].ending = found[3]
                rows.append(Row())

    def start_at(self, *headings: str) -> None:
        """Find the row with one of these headings, and drop the titles and notes round the table.

        In a workbook, that also chooses the worksheet.
        """
        wanted = set(map(match_key, headings))

        def find(rows: Iterable[Iterable[str]]) -> int | None:
            tops = (index for index, row in enumerate(rows) if wanted & set(map(match_key, row)))
            return next(tops, None)

        if len(sheets := self._worksheets) > 1:
            names = [name for name, rows in sheets.items() if find(rows[:TOP]) is not None]
            if len(names) != 1:
                raise CourseError(
                    f"{self.path} has several worksheets that could be the one: "
                    f"{', '.join(names or sheets)}. Delete or hide the others."
                )
            self._load_cells(sheets[names[0]])
        self.rows = _without_notes(self.rows, find(row.filled for row in self.rows[:TOP]))

    def column(self, *headings: str) -> int | None:
        """Return the index of the first of these headings that it has, in any case or spacing."""
        own = [match_key(field.text) for field in self.rows[0]]
        return next((own.index(match_key(h)) for h in headings if match_key(h) in own), None)

    def id(self, row: Row, column: int | None) -> str:
        """Return the id in a cell, and refuse one that a spreadsheet has destroyed."""
        text = row.text(column)
        if ROUNDED.fullmatch(text) or FORMULA_ERROR.fullmatch(text):
            raise CourseError(
                f"{self.path}: a spreadsheet has turned an id into {text}, in the row "
                f'"{", ".join(row.filled[:3])}". Use the file as it was downloaded, or format '
                "that column as Text and enter the ids again."
            )
        return re.sub(r'^(?:="(.*)"|\'(\d+)|(\d+)\.0)$', r"\1\2\3", text)  # ="007", '007 or 7.0

    def put(self, row: Row, column: int, text: str) -> None:
        """Change one cell, for `as_bytes` to write."""
        cell = self.source[row[column].start : row[column].end] if column < len(row) else ""
        if cell.lstrip(" ").startswith('"') or set(text) & {self.separator, '"', "\r", "\n"}:
            text = '"{}"'.format(text.replace('"', '""'))
        self._changes[row[0].start, column] = text

    def leave_out(self, columns: Iterable[int] = (), rows: Iterable[Row] = ()) -> None:
        """Keep columns and rows out of what `as_bytes` writes. They can still be read."""
        self._columns_left_out.update(columns)
        self._rows_left_out.update(row[0].start for row in rows)

    def as_bytes(self) -> bytes:
        """Return the changed table as CSV, with no title or notes. A workbook's is in UTF-8."""
        position, offset = 0, 0  # in the text, and in the bytes

        def encoded(text: str) -> bytes:
            return text.encode(self.encoding, "surrogateescape")

        def copied(field: Field) -> bytes:  # not encoded again, as Big5 spells some text two ways
            nonlocal position, offset
            start = offset + len(encoded(self.source[position : field.start]))
            position, offset = field.end, start + len(encoded(self.source[field.start : field.end]))
            return self.data[start:offset]

        written = {row[0].start for row in self.rows} - self._rows_left_out
        changes: dict[int, dict[int, bytes]] = {start: {} for start in written}
        for (start, column), text in self._changes.items():
            changes.setdefault(start, {})[column] = encoded(text)
        pieces = [encoded(self._lead)]
        for row in self._lines[self._lines.index(self.rows[0]) :]:
            if row[0].start in written or not row.filled:
                cells = dict(enumerate(map(copied, row))) | changes.get(row[0].start, {})
                # Some programs leave out a row's last cells when they are empty.
                columns = (i for i in range(max(cells) + 1) if i not in self._columns_left_out)
                pieces.append(encoded(self.separator).join(cells.get(i, b"") for i in columns))
                pieces.append(encoded(row.ending))
        return b"".join(pieces)


def _markdown_cells(text: str) -> list[list[str]]:
    r"""Return the cells of a Markdown table.

    >>> _markdown_cells("Class list\n\n| **id** | name |\n|---|:--|\n| `7` | Doe, Jo |")
    [['id', 'name'], ['7', 'Doe, Jo']]
    """
    lines = (line.strip() for line in text.splitlines() if not MARKDOWN_RULE.fullmatch(line))
    rows = (re.split(r"(?<!\\)\|", line.removeprefix("|")) for line in lines if "|" in line)
    cells = ([re.sub(r"\\(\W|_)", r"\1", cell.strip(" \t*`")) for cell in row] for row in rows)
    return [row if row[-1] else row[:-1] for row in cells]


def _inside_fences(rows: list[Row]) -> list[Row]:
    """Return the rows inside Markdown's fences, or all of them if there is no pair of fences."""
    fences = [index for index, row in enumerate(rows) if row.text(0).startswith(("```", "~~~"))]
    if len(fences) < 2:
        return [row for index, row in enumerate(rows) if index not in fences]
    pairs = zip(fences[::2], [*fences[1::2], len(rows)], strict=False)
    return [row for start, end in pairs for row in rows[start + 1 : end]]


def _without_notes(rows: list[Row], top: int | None) -> list[Row]:
    """Return the rows from the headings on, less comments, prose, totals and repeated headings."""
    records = [row for row in rows[top:] if len(row.filled) > 1 and not COMMENT.match(row.text(0))]
    if top is None:  # the headings are in another language, or there are none
        is_title = (len(row.filled) == 1 and not row.text(0).isdigit() for row in rows)
        top = next((index for index, is_so in enumerate(is_title) if not is_so), 0)
    headings = list(map(match_key, rows[top].filled))
    starts_with_ids = not any(" " in row.text(0) for row in records[1:])

    def is_note(row: Row) -> bool:
        first = row.text(0)
        if match_key(row.filled[0]) == headings[0]:
            return list(map(match_key, row.filled)) == headings
        is_alone = row.filled == [first] and len(headings) > 1
        is_prose = not match_key(first) or (starts_with_ids and re.search(r"^#|[\s:：]", first))
        return bool(COMMENT.match(first) or match_key(first) in TOTALS or (is_alone and is_prose))

    return [rows[top], *(row for row in rows[top + 1 :] if not is_note(row))]


def match_key(text: str) -> str:
    """Return text without its case, spacing or punctuation, for matching.

    >>> match_key("05_Padding ") == match_key("05 padding")
    True
    """
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())
