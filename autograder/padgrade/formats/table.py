"""Read a CSV file as people really save it, and change single cells and nothing else.

The csv module would read it, but it forgets each cell's quoting and each line's ending.
"""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from padgrade.errors import CourseError
from padgrade.formats.text import detect_encoding, text_bytes, writable

LEAD = re.compile(r'\ufeff*(?:"?sep=(.)"?[,;]*[\r\n]+)?[\r\n]*')  # sep=; is a line of Excel's
TOP = 10  # rows in which to look for the headings
# The detector's codecs cannot encode. These write no second byte order mark, and all of Big5.
PYTHON_CODECS = {"UTF-8-SIG": "utf-8", "Big5": "cp950"}


class Field(NamedTuple):
    """One cell of a table."""

    text: str  # without its quotes or the spaces round it
    start: int  # in the file
    end: int


class Row(list[Field]):
    """One row of a table."""

    def text(self, column: int | None) -> str:
        """Return a cell's text, which is empty if the row lacks that column."""
        return self[column].text if column is not None and column < len(self) else ""


class Table:
    """A CSV file. `rows` has those that are not blank, with the headings first."""

    def __init__(self, path: Path) -> None:
        self.path, self.data = path, text_bytes(path)
        # ASCII reads the same in any encoding, and UTF-8 can hold whatever we then write in it.
        name = "utf-8" if self.data.isascii() else detect_encoding(self.data).encoding or "utf-8"
        self.encoding = PYTHON_CODECS.get(name, name)
        try:
            self.source = self.data.decode(self.encoding, "surrogateescape")
        except UnicodeError:
            advice = "Download or save it again."
            raise CourseError(f"{path} is damaged or cut short. {advice}") from None
        self.changes: dict[tuple[int, int, int], str] = {}  # by start, end and column
        lead = LEAD.match(self.source)
        assert lead
        start = re.sub(r'"[^"]*"', "", self.source[lead.end() : 20_000])
        self.separator = lead[1] or max(",\t;", key="".join(start.splitlines()[:TOP]).count)
        self.rows = [row for row in self._rows(lead.end()) if any(field.text for field in row)]
        if not self.rows:
            raise CourseError(f"{path} is empty. Is it the right file?")

    def _rows(self, position: int) -> list[Row]:
        separator = re.escape(self.separator)
        field = re.compile(
            rf'(?: *"((?:[^"]|"")*+)" *|([^{separator}\r\n]*))({separator}|[\r\n]+|\Z)'
        )
        rows, ended = [Row()], False
        while not ended:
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
            rows[-1].append(Field(text, position, found.start(3)))
            position, ended = found.end(), not found[3]
            if found[3] != self.separator:
                rows.append(Row())
        return rows

    def start_at(self, *headings: str) -> None:
        """Drop any title or notes above the row that has one of these headings."""
        wanted = set(map(match_key, headings))
        keys = ({match_key(field.text) for field in row} for row in self.rows[:TOP])
        tops = (index for index, own in enumerate(keys) if wanted & own)
        del self.rows[: next(tops, 0)]

    def column(self, *headings: str) -> int | None:
        """Return the index of the first of these headings that it has, in any case or spacing."""
        own = [match_key(field.text) for field in self.rows[0]]
        return next((own.index(match_key(h)) for h in headings if match_key(h) in own), None)

    def put(self, row: Row, column: int, text: str) -> None:
        """Change one cell, for `as_bytes` to write."""
        is_quoted = self.is_quoted(row, column) or self.separator in text
        text = f'"{text}"' if is_quoted else text
        if column < len(row):
            self.changes[row[column].start, row[column].end, column] = text
            return
        # Some programs leave out a row's last cells when they are empty.
        end = row[-1].end
        for skipped in range(len(row), column):
            self.changes.setdefault((end, end, skipped), self.separator)
        self.changes[end, end, column] = self.separator + text

    def is_quoted(self, row: Row, column: int) -> bool:
        """Whether a cell has quotes round it in the file."""
        cell = self.source[row[column].start : row[column].end] if column < len(row) else ""
        return cell.lstrip(" ").startswith('"')

    def as_bytes(self) -> bytes:
        """Return the changed file. Other bytes are copied, as Big5 spells some text two ways."""

        def encoded(text: str) -> bytes:
            return text.encode(self.encoding, "surrogateescape")

        pieces, position, offset = [], 0, 0  # in the text, and in the bytes
        for (start, end, _column), text in sorted(self.changes.items()):
            kept = len(encoded(self.source[position:start]))
            pieces += [self.data[offset : offset + kept], encoded(text)]
            position, offset = end, offset + kept + len(encoded(self.source[start:end]))
        return b"".join([*pieces, self.data[offset:]])


def match_key(text: str) -> str:
    """Return text without its case, spacing or punctuation, for matching.

    >>> match_key("05_Padding ") == match_key("05 padding")
    True
    """
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())
