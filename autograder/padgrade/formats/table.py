"""Read a table as people really save it, and change single cells and nothing else."""

import csv
import io
import re
import unicodedata
from collections.abc import Container
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from padgrade.errors import CourseError, writable
from padgrade.formats.text import MAX_TEXT, OLD_OFFICE, ZIP, detect_encoding, read_bytes
from padgrade.formats.workbook import read_workbook

csv.field_size_limit(MAX_TEXT)  # Moodle's online text may have pictures in it

LEAD = re.compile(r'\ufeff*(?:"?sep=(.)"?[,;]*[\r\n]+)?[\r\n]*')  # sep=; is a line of Excel's
TOP = 20  # rows in which to look for the headings
# The detector's codecs cannot encode. These write no second byte order mark, and all of Big5.
PYTHON_CODECS = {"UTF-8-SIG": "utf-8", "Big5": "cp950"}
SAVE_AGAIN = "Download or save it again."

MARKDOWN_RULE = re.compile(r"(?=.*\|)(?=.*--)[-|:+ \t]+")  # the line under a table's headings
COMMENT = re.compile(r"(#+|//)\s")
NOT_AN_ID = re.compile(r"^#|[\s:：]")
TOTALS = {"total", "totals", "grandtotal", "average", "合計", "合计", "總計", "总计"}
ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+\d+")
FORMULA_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


@dataclass
class Field:
    """One cell of a table."""

    text: str  # as it was read, without its quotes or the spaces round it
    saved: str  # as the file spells it, or will


class Row(list[Field]):
    """One row of a table."""

    ending = ""  # its line break, and any empty lines below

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

    def __init__(self, path: Path, data: bytes | None = None) -> None:
        self.path, data = path, read_bytes(path) if data is None else data
        if data.startswith(OLD_OFFICE):
            raise CourseError(
                f"{path} has a password, or is in the old .xls format. "
                "Save it as .xlsx with no password, or as CSV."
            )
        self.encoding, self._worksheets = "utf-8", {}
        if data.startswith(ZIP):
            self._worksheets = read_workbook(path, data)
            self._load(_as_csv(next(iter(self._worksheets.values()), [])))
            return
        if not data.isascii():  # which reads the same in any encoding, and UTF-8 can hold the most
            name = detect_encoding(data).encoding or "utf-8"
            self.encoding = PYTHON_CODECS.get(name, name)
        try:
            self._load(data.decode(self.encoding, "surrogateescape"))
        except UnicodeError:
            raise CourseError(f"{path} is damaged or cut short. {SAVE_AGAIN}") from None

    def _load(self, text: str) -> None:
        lead = LEAD.match(text)
        assert lead
        self._lead, text = lead[0], text[lead.end() :]
        top = re.sub(r'"[^"]*"', "", text).splitlines()[:TOP]
        if not self._worksheets and any(map(MARKDOWN_RULE.fullmatch, top)):
            self.separator, text = ",", _as_csv(_markdown_cells(text))
        else:
            separators = "," if self._worksheets else ",\t;"
            self.separator = lead[1] or max(separators, key="".join(top).count)
        self.rows = _inside_fences([row for row in self._parse(text, self.separator) if row.filled])
        if not self.rows:
            raise CourseError(f"{self.path} is empty. Is it the right file?")

    def _parse(self, text: str, separator: str) -> list[Row]:
        """Return the rows that the csv module reads, each with its spelling in the file."""
        lines, start, rows = io.StringIO(text, newline="").readlines(), 0, list[Row]()
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for values in reader:
            record = "".join(lines[start : reader.line_num])
            bare = record.rstrip("\r\n")
            pieces = iter(bare.split(separator))  # a quoted value may span several
            saved = [separator.join(islice(pieces, each.count(separator) + 1)) for each in values]
            if any(map(_is_unclosed, saved)):
                line = self._lead.count("\n") + start + 1
                raise CourseError(
                    f"{self.path}, line {line}: a quotation mark is never closed. "
                    f"Was the file cut short? {SAVE_AGAIN}"
                )
            if rows and len(values) <= 1 and not _tidy(bare):
                rows[-1].ending += record
            else:
                rows.append(Row(map(Field, map(_tidy, values), saved)))
                rows[-1].ending = record.removeprefix(bare)
            start = reader.line_num
        return rows

    def start_at(self, *headings: str) -> None:
        """Find the row with one of these headings, and drop the titles and notes round the table.

        In a workbook, that also chooses the worksheet.
        """
        wanted = set(map(match_key, headings))

        def has_heading(cells: list[str]) -> bool:
            return not wanted.isdisjoint(map(match_key, cells))

        if len(sheets := self._worksheets) > 1:
            names = [name for name, rows in sheets.items() if any(map(has_heading, rows[:TOP]))]
            if len(names) != 1:
                raise CourseError(
                    f"{self.path} has several worksheets that could be the one: "
                    f"{', '.join(names or sheets)}. Delete or hide the others."
                )
            self._load(_as_csv(sheets[names[0]]))
        tops = [i for i, row in enumerate(self.rows[:TOP]) if has_heading(row.filled)]
        # The headings may be in another language, or absent. A title is alone in its row.
        tops += [i for i, row in enumerate(self.rows) if row.filled[1:] or row.text(0).isdigit()]
        self.rows = _without_notes(self.rows[tops[0] if tops else 0 :])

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
        """Change one cell, for `as_bytes` to write. It still reads as it did."""
        while len(row) <= column:  # some programs leave out a row's last cells if they are empty
            row.append(Field("", ""))
        if _is_quoted(row[column].saved) or set(text) & {self.separator, '"', "\r", "\n"}:
            text = '"{}"'.format(text.replace('"', '""'))
        row[column].saved = text

    def as_bytes(self, without_columns: Container[int] = ()) -> bytes:
        """Return `rows` as CSV, spelt as the file was. A workbook's is in UTF-8."""
        lines = [self._lead]
        for row in self.rows:
            cells = (field.saved for i, field in enumerate(row) if i not in without_columns)
            lines.append(self.separator.join(cells) + row.ending)
        return "".join(lines).encode(self.encoding, "surrogateescape")


def _is_quoted(saved: str) -> bool:
    return saved.lstrip(" ").startswith('"')


def _is_unclosed(saved: str) -> bool:
    """Return whether a cell has swallowed what follows it, up to any other quotation mark."""
    ends_elsewhere = "\n" in saved and not saved.rstrip().endswith('"')
    return _is_quoted(saved) and (saved.count('"') % 2 == 1 or ends_elsewhere)


def _tidy(value: str) -> str:
    """Return a cell's text without what cannot be seen."""
    text = writable(value).replace("\xa0", " ").strip("\ufeff\u200b\x1a\0").strip()
    return unicodedata.normalize("NFC", text)


def _as_csv(rows: list[list[str]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return writable(text.getvalue())


def _markdown_cells(text: str) -> list[list[str]]:
    r"""Return the cells of a Markdown table.

    >>> _markdown_cells("Class list\n\n| **id** | name |\n|---|:--|\n| `7` | Doe, Jo |")
    [['id', 'name'], ['7', 'Doe, Jo']]
    """
    rows = []
    for line in text.splitlines():
        if "|" in line and not MARKDOWN_RULE.fullmatch(line):
            cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))
            rows.append([re.sub(r"\\(\W|_)", r"\1", cell.strip(" \t*`")) for cell in cells])
    return rows


def _inside_fences(rows: list[Row]) -> list[Row]:
    """Return the rows inside Markdown's fences, or all of them if there is no pair of fences."""
    fences = [index for index, row in enumerate(rows) if row.text(0).startswith(("```", "~~~"))]
    if len(fences) < 2:
        return [row for index, row in enumerate(rows) if index not in fences]
    pairs = zip_longest(fences[::2], fences[1::2])
    return [row for start, end in pairs for row in rows[start + 1 : end]]


def _without_notes(rows: list[Row]) -> list[Row]:
    """Return the headings and their rows, less comments, prose, totals and repeated headings."""
    headings = list(map(match_key, rows[0].filled))
    records = (row for row in rows[1:] if row.filled[1:] and not COMMENT.match(row.text(0)))
    starts_with_ids = not any(" " in row.text(0) for row in records)

    def is_note(row: Row) -> bool:
        first = row.text(0)
        if match_key(row.filled[0]) == headings[0]:
            return list(map(match_key, row.filled)) == headings
        if COMMENT.match(first) or match_key(first) in TOTALS:
            return True
        is_prose = not match_key(first) or (starts_with_ids and bool(NOT_AN_ID.search(first)))
        return is_prose and row.filled == [first] and len(headings) > 1

    return [rows[0], *(row for row in rows[1:] if not is_note(row))]


def match_key(text: str) -> str:
    """Return text without its case, spacing or punctuation, for matching.

    >>> match_key("05_Padding ") == match_key("05 padding")
    True
    """
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())
