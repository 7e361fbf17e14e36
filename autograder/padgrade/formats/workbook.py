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
CELL_SIZE = 10  # bytes that a cell counts for, besides its text, even if the file leaves it out
CELL_TAG = re.compile(rb"<(?:\w+:)?c[\s/>]")
MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def read_workbook(path: Path, data: bytes) -> dict[str, list[list[str]]]:
    """Return the rows of each worksheet that is neither hidden nor blank, by its name."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and features that it skips
            return {name: rows for name, rows in _worksheets(_unpack(data)) if rows}
    except CourseError as cause:
        raise CourseError(f"{path} {cause}") from None
    except Exception as error:  # openpyxl raises errors of any type for a damaged file
        advice = "Download or save it again, as .xlsx or CSV."
        raise CourseError(f"{path} is damaged or cut short. {advice}") from error


def _unpack(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise CourseError(
                "is a zip, or a document such as .ods or .numbers, and not an Excel workbook. "
                "If it is the right file, save it as .xlsx or CSV."
            )
        _require_small(size=sum(entry.file_size for entry in archive.infolist()))
        parts = {entry.filename: read_entry(archive, entry) for entry in archive.infolist()}
    sheets = (part for name, part in parts.items() if name.startswith("xl/worksheets/"))
    _require_small(cells=sum(len(CELL_TAG.findall(sheet)) for sheet in sheets))
    return parts


def _require_small(size: int = 0, cells: int = 0) -> None:
    if size > MAX_UNPACKED or cells > MAX_CELLS:
        raise CourseError(
            f"unpacks to over {MAX_UNPACKED >> 20} MB, or has over {MAX_CELLS:,} cells. "
            "Copy only the table to a new file, and give that."
        )


def _worksheets(parts: dict[str, bytes]) -> Iterator[tuple[str, list[list[str]]]]:
    from openpyxl import load_workbook  # slow to import

    data = pack(parts)  # so that no part is larger than it said
    # A program that writes formulas cannot work them out, and may store 0 as their results.
    is_calculated = b'fullCalcOnLoad="1"' not in parts["xl/workbook.xml"]
    values: Any = load_workbook(io.BytesIO(data), read_only=True, data_only=is_calculated)
    formulas = load_workbook(io.BytesIO(data), read_only=True)
    for sheet in values.worksheets:
        if sheet.sheet_state == "visible":
            rows = _filled_rows(sheet, formulas[sheet.title])
            yield sheet.title, _as_table(rows, MERGED.findall(parts[sheet._worksheet_path]))


def _filled_rows(sheet: Any, formulas: Any) -> dict[int, dict[int, str]]:
    """Return the text of each cell that has any, by its row and its column."""
    sheet.reset_dimensions()  # some programs state them wrongly
    formulas.reset_dimensions()
    rows, size = dict[int, dict[int, str]](), 0
    for row, typed in zip(sheet.iter_rows(), formulas.iter_rows(), strict=True):
        size += CELL_SIZE * (len(row) + 1)
        for cell, own in zip(row, typed, strict=True):
            has_no_result = cell.data_type == "f" or (cell.value, cell.data_type) == (None, "n")
            if own.data_type == "f" and has_no_result:
                raise CourseError(
                    f"has a formula with no saved result, in cell {cell.coordinate} of "
                    f"{sheet.title}. Open the file in a spreadsheet, recalculate, and save it."
                )
            if cell.value is not None and (text := _cell_text(cell)).strip():
                rows.setdefault(cell.row, {})[cell.column] = text
                size += len(text)
        _require_small(size)
    return rows


def _as_table(rows: dict[int, dict[int, str]], merged: list[bytes]) -> list[list[str]]:
    """Return the rows without any empty column. A cell that spans several rows is in each."""
    from openpyxl.utils import range_boundaries

    columns = sorted({column for row in rows.values() for column in row})
    _require_small(cells=len(rows) * len(columns))
    last = max(rows, default=0)
    for span in merged:
        column, top, _right, bottom = cast(tuple[int, ...], range_boundaries(span.decode()))
        for number in rows.keys() & range(top, min(bottom, last) + 1):
            rows[number][column] = rows.get(top, {}).get(column, "")
    _require_small(sum(len(text) for row in rows.values() for text in row.values()))
    return [[row.get(column, "") for column in columns] for row in rows.values()]


def _cell_text(cell: Any) -> str:
    """Return a value unrounded, with any leading zeros that its format adds."""
    value, shown_as = cell.value, cell.number_format
    match value:
        case bool():
            return str(value).upper()
        case int() | float() if abs(value) >= MAX_EXACT:
            return f"{value:.5E}"
        case int() | float() if shown_as.endswith("%"):
            return f"{value * 100:.15g}%"
        case int() | float():
            return f"{value:.15g}".zfill(len(shown_as) if set(shown_as) == {"0"} else 0)
        case datetime() if value.time() == time() and "h" not in shown_as.lower():
            return value.date().isoformat()
        case datetime():
            return (value + timedelta(seconds=0.5)).isoformat(" ", "seconds")
    return str(value).replace("_x000D_", "\r")
