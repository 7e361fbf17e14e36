"""Tables as people save them: workbooks, Markdown, and CSV with notes round it."""

import io
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from padgrade.errors import CourseError
from padgrade.formats import archives, workbook
from padgrade.formats.table import Table
from padgrade.formats.text import decode_text
from padgrade.lms.layouts import read_date

CLEAN = "id,name\n1001,Ann Lee\n1002,陳大文\n"
CELLS = [["id", "name"], ["1001", "Ann Lee"], ["1002", "陳大文"]]
MARKDOWN = "| id | name |\n|:--|---|\n| 1001 | Ann Lee |\n| 1002 | 陳大文 |\n"


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "table").write_bytes(data.encode() if isinstance(data, str) else data)
        table = Table(tmp_path / "table")
        table.start_at("id")
        return table

    return read


def cells(table):
    return [row.filled for row in table.rows]


def xlsx(formats=None, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cell, shown_as in (formats or {}).items():
            sheet[cell].number_format = shown_as
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def edited(data, *replacements):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for old, new in replacements:
        assert any(old in part for part in parts.values())
        parts = {name: part.replace(old, new) for name, part in parts.items()}
    return archives.pack(parts)


@pytest.mark.parametrize(
    "text",
    [
        f"```csv\n{CLEAN}```\n",
        f"```\n{CLEAN}",
        f"Here is the list, as asked:\n\n~~~\n{CLEAN}~~~\n\nThanks,\nJo",
        "```\nid,name\n1001,Ann Lee\n```\nand\n```\nid,name\n1002,陳大文\n```",
        MARKDOWN,
        f"# Class\n\n```markdown\n{MARKDOWN}```\nThat is all.",
        "id | name\n--- | ---\n1001 | Ann Lee\n1002 | 陳大文",
        "sep=;\n" + CLEAN.replace(",", ";"),
        f"CS 101, spring\nPrinted,today\n,\n{CLEAN}",
        f"{CLEAN}\n,\n# dropped: 1003, Bo\n#end\n-----\nTotal: 2 students\nTotal,2\n",
        CLEAN.replace("1002", "ID,Name\n1002"),
    ],
)
def test_what_is_round_a_table_is_neither_read_nor_written(read, text):
    table = read(text)
    assert cells(table) == CELLS
    written = table.as_bytes().decode().removeprefix("sep=;").replace(";", ",").splitlines()
    assert [line for line in written if line.strip(",")] == CLEAN.splitlines()


@pytest.mark.parametrize(
    "text",
    [
        "id,name\n1001\n1002,Bo\n",
        "#,id\n#1,1001\n,1002\n",
        "id\n#1001\nAnn Lee\n",
        "id,group\nAnn Lee\nBo Chen,2\n",
        "1001\n1002,Bo\n1003,Cy\n",
        'id,text\n1001,"```\na|b\n--|--\n```"\n1002,\n',
    ],
)
def test_no_student_is_taken_for_a_note(read, text):
    table = read(text)
    assert len(table.rows) == 3
    assert table.as_bytes().decode() == text


def test_columns_and_rows_are_left_out(read):
    table = read('\ufeffid;"old";new;total\r\n1;"a;b";;9\r\n2;c;;9\r\n3\r\n'.encode("utf-16-le"))
    table.put(table.rows[1], 2, '7,5\n"')
    table.put(table.rows[3], 2, "8")
    del table.rows[2]
    written = table.as_bytes(without_columns=[1, 3])
    assert written == '\ufeffid;new\r\n1;"7,5\n"""\r\n3;8\r\n'.encode("utf-16-le")


@pytest.mark.parametrize("rest", ["", "2,Bo\n", '2,"Bo"\n', '2,"Bo\n3,Cy\n'])
def test_a_quotation_mark_that_is_not_closed_swallows_nobody(read, rest):
    with pytest.raises(CourseError, match="line 2: a quotation mark is never closed"):
        read(f'id,name\n1,"Ann\n{rest}')


def test_odd_quoting_and_a_huge_cell_are_kept(read):
    text = f'id,name\n1,"Bob" Lee\r\n\n2, "a,""b" \r3,5" disk\n4,"{"x" * 200_000}"'
    table = read(text)
    assert [row.text(1) for row in table.rows[1:4]] == ["Bob Lee", 'a,"b', '5" disk']
    assert table.as_bytes().decode() == text


def test_ids_that_a_spreadsheet_has_changed(read):
    table = read('id\n="007"\n\'007\n7.0\n1e5\n1.23E+11\n"1,23457E+11"\n#REF!\n#N/A\n')
    assert [table.id(row, 0) for row in table.rows[1:5]] == ["007", "007", "7", "1e5"]
    for row in table.rows[5:]:
        with pytest.raises(CourseError, match="spreadsheet has turned an id"):
            table.id(row, 0)


def test_a_workbook_reads_as_it_is_shown_and_is_written_as_csv(read):
    rows = [
        [None, "Class list"],
        [],
        [None, "id", "when", "note", "mark"],
        [None, 1001.0, datetime(2027, 3, 5, 14, 15), 'Zoë; "a", b'],
        [None, 42, date(2027, 3, 5), None, 7.125],
        [None, 123456789012, datetime(2027, 3, 5)],
    ]
    table = read(xlsx({"B5": "00000", "E5": "0.0"}, Class=rows))
    table.put(table.rows[1], 3, "8")
    assert table.as_bytes().decode().splitlines() == [
        "id,when,note,mark",
        '1001,2027-03-05 14:15:00,"Zoë; ""a"", b",8',
        "00042,2027-03-05,,7.125",
        "123456789012,2027-03-05 00:00:00,,",
    ]
    assert read_date(table.rows[1].text(1)) == "2027-03-05T14:15:00"


def test_numbers_that_a_workbook_does_not_hold_as_they_were_typed(read):
    table = read(xlsx({"A2": "0%"}, A=[["id"], [0.95], [12345678901234567]]))
    assert cells(table)[1:] == [["95%"], ["1.23457E+16"]]


def test_the_worksheet_with_the_headings_is_read(read):
    assert cells(read(xlsx(hidden=["Old"], Notes=[["Hi"]], Old=[["id"]], A=CELLS, B=[]))) == CELLS
    with pytest.raises(CourseError, match=r"several worksheets.*: A, B\."):
        read(xlsx(Notes=[["Hi"]], A=CELLS, B=CELLS))


def test_a_cell_that_spans_rows_is_in_each(read):
    merged = b'</sheetData><mergeCells><mergeCell ref="B2:B3"/></mergeCells>'
    data = edited(xlsx(A=[["id", "group"], [1, "G"], [2], [3]]), (b"</sheetData>", merged))
    assert cells(read(data))[1:] == [["1", "G"], ["2", "G"], ["3"]]


def test_a_formula_gives_its_saved_result(read):
    data, saved = xlsx(A=[["id"], ["=1000+1"]]), (b'fullCalcOnLoad="1"', b"")
    assert cells(read(edited(data, saved, (b"<v />", b"<v>1001</v>")))) == [["id"], ["1001"]]
    for change in (saved, (b"<v />", b"<v>0</v>")):
        with pytest.raises(CourseError, match="no saved result, in cell A2"):
            read(edited(data, change))


def test_a_workbook_that_states_the_wrong_size_is_read_whole(read):
    assert cells(read(edited(xlsx(A=CELLS), (b'ref="A1:B3"', b'ref="A1"')))) == CELLS


def test_files_that_cannot_be_read_say_why(read, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 100_000)
    monkeypatch.setattr(workbook, "MAX_CELLS", 1_000)
    whole = xlsx(A=CELLS)
    for data, cause in [
        (b"\xd0\xcf\x11\xe0" + bytes(600), "password, or is in the old .xls"),
        (archives.pack({"content.xml": b""}), r"\.ods"),
        (whole[:-50], "damaged"),
        (edited(whole, (b"</sheetData>", b"")), "damaged"),
        (xlsx(A=[]), "empty"),
        (edited(whole, (b"<sheetData>", b"<sheetData>" + b" " * 100_000)), "unpacks to over"),
        (edited(whole, (b'<row r="1">', b'<row r="1">' + b"<c/>" * 1_001)), "over 1,000 cells"),
        (xlsx(A=[["id"] * 50, *[[1]] * 50]), "over 1,000 cells"),
        (edited(whole, (b'<row r="3"', b'<row r="999999999"')), "unpacks to over"),
    ]:
        with pytest.raises(CourseError, match=cause):
            read(data)


@pytest.mark.parametrize("encoding", ["utf-8", "cp950"])
@pytest.mark.parametrize("claimed", ["windows-1252", "gbk", "shift_jis"])
def test_a_charset_that_a_file_merely_mentions_is_not_obeyed(encoding, claimed):
    text = f"id,name,text\n1,陳大文,<meta charset={claimed}>\n2,林怡君,\n"
    assert decode_text(text.encode(encoding)) == text
