"""Read an Excel workbook's cells as text, within limits."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any, cast

from padgrade.errors import CourseError
from padgrade.formats.archives import pack, read_entry

MAX_UNPACKED = 50 * 2**20  # bytes
MAX_CELLS = 500_000
MAX_EXACT = 1e15  # a spreadsheet keeps 15 digits of a number
CELL_TAG = re.compile(rb"<(?:\w+:)?c[\s/>]")
MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
FORMAT_PART = re.compile(r'[0#]|\\.|"[^"]*"|[- ]')  # of a format for ids, such as 000-0000


def read_workbook(path: Path, data: bytes) -> dict[str, list[list[str]]]:
    """Return the rows of each worksheet that is neither hidden nor blank, by its name."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and features that it skips
            return _Reader(path, _unpack(path, data)).worksheets()
    except CourseError:
        raise
    except Exception as error:  # openpyxl raises errors of any type for a damaged file
        advice = "Download or save it again, as .xlsx or CSV."
        raise CourseError(f"{path} is damaged or cut short. {advice}") from error


def _unpack(path: Path, data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise CourseError(
                f"{path} is a zip, or a document such as .ods or .numbers, and not an Excel "
                "workbook. If it is the right file, save it as .xlsx or CSV."
            )
        _require_small(path, size=sum(entry.file_size for entry in archive.infolist()))
        parts = {entry.filename: read_entry(archive, entry) for entry in archive.infolist()}
    sheets = (part for name, part in parts.items() if name.startswith("xl/worksheets/"))
    _require_small(path, cells=sum(len(CELL_TAG.findall(sheet)) for sheet in sheets))
    return parts


def _require_small(path: Path, size: int = 0, cells: int = 0) -> None:
    if size > MAX_UNPACKED or cells > MAX_CELLS:
        cause = f"unpacks to over {MAX_UNPACKED >> 20} MB"
        cause = f"has over {MAX_CELLS:,} cells" if cells > MAX_CELLS else cause
        raise CourseError(f"{path} {cause}. Copy only the table to a new file, and give that.")


class _Reader:
    """Reads one workbook, and counts all that its worksheets take."""

    def __init__(self, path: Path, parts: dict[str, bytes]) -> None:
        self.path, self.parts, self.size, self.cells = path, parts, 0, 0

    def worksheets(self) -> dict[str, list[list[str]]]:
        from openpyxl import load_workbook  # slow to import

        data = pack(self.parts)  # so that no part is larger than it said
        values = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        formulas = load_workbook(io.BytesIO(data), read_only=True)
        visible = (sheet for sheet in values.worksheets if sheet.sheet_state == "visible")
        found = {sheet.title: self._table(sheet, formulas[sheet.title]) for sheet in visible}
        return {name: rows for name, rows in found.items() if rows}

    def _count(self, size: int = 0, cells: int = 0) -> None:
        self.size, self.cells = self.size + size, self.cells + cells
        _require_small(self.path, self.size, self.cells)

    def _table(self, sheet: Any, formulas: Any) -> list[list[str]]:
        """Return a worksheet's text, without its blank rows or its margins."""
        from openpyxl.utils import range_boundaries

        rows = {n: row for n, row in enumerate(self._rows(sheet, formulas), start=1) if row}
        if not rows:
            return []
        columns = range(min(map(min, rows.values())), max(map(max, rows.values())) + 1)
        self._count(cells=len(rows) * len(columns))
        # A cell that spans several rows, such as a group's name, belongs to each of them.
        for merged in MERGED.findall(self.parts[sheet._worksheet_path]):
            column, top, _right, bottom = cast(tuple[int, ...], range_boundaries(merged.decode()))
            text = rows.get(top, {}).get(column, "")
            self._count(size=abs(bottom - top) * (10 + len(text)))
            for number in filter(rows.__contains__, range(top, bottom + 1)):
                rows[number][column] = text
        return [[row.get(column, "") for column in columns] for row in rows.values()]

    def _rows(self, sheet: Any, formulas: Any) -> Iterator[dict[int, str]]:
        """Yield the text of each row's cells, by their columns."""
        # A program that writes formulas cannot work them out, and may store 0 as their results.
        is_calculated = b'fullCalcOnLoad="1"' not in self.parts["xl/workbook.xml"]
        sheet.reset_dimensions()  # some programs state them wrongly
        formulas.reset_dimensions()
        for row, typed in zip(sheet.iter_rows(), formulas.iter_rows(), strict=True):
            for cell in (row[index] for index, own in enumerate(typed) if own.data_type == "f"):
                if not is_calculated or (cell.value is None and cell.data_type == "n"):
                    raise CourseError(
                        f"{self.path}, {sheet.title}, cell {cell.coordinate}: this formula has no "
                        "saved result. Open the file in a spreadsheet, recalculate, and save it."
                    )
            texts = {cell.column: _cell_text(cell) for cell in row if cell.value is not None}
            self._count(size=10 * (len(row) + 1) + sum(map(len, texts.values())))  # with the gaps
            yield {column: text for column, text in texts.items() if text.strip()}


def _cell_text(cell: Any) -> str:
    value, shown_as = cell.value, cell.number_format
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number_text(value, shown_as)
    if isinstance(value, datetime):
        if value.time() == time() and "h" not in shown_as.lower():
            return value.date().isoformat()
        return (value + timedelta(seconds=0.5)).isoformat(" ", "seconds")
    return str(value).replace("_x000D_", "\r")


def _number_text(number: float, shown_as: str) -> str:
    r"""Return a number unrounded, with any leading zeros and letters that its format adds.

    >>> [_number_text(1001.0, shown_as) for shown_as in ("0.00", "000000", r'"S"00\-000')]
    ['1001', '001001', 'S01-001']
    >>> _number_text(7.125, "0"), _number_text(0.95, "0%"), _number_text(12345678901234567, "0")
    ('7.125', '95%', '1.23457E+16')
    """
    if abs(number) >= MAX_EXACT:
        return f"{number:.5E}"
    if shown_as.endswith("%"):
        return f"{number * 100:.15g}%"
    text, parts = f"{number:.15g}", FORMAT_PART.findall(shown_as)
    if not text.isdigit() or "".join(parts) != shown_as or parts.count("0") < 2:
        return text
    digits = list(text.zfill(parts.count("0")))
    places = [index for index, part in enumerate(parts) if part in ("0", "#")]
    for index in reversed(places):
        parts[index] = digits.pop() if digits else ""
    parts[places[0]] = "".join(digits) + parts[places[0]]
    return "".join(part.strip('\\"') for part in parts)
