"""Grade sheets as people really save them."""

import pytest

from padgrade.formats.table import Table
from padgrade.lms.layouts import read_layout
from padgrade.marks.records import Platform


@pytest.mark.parametrize("most", ["1000", "1000.000", '"1,000.00"', "１０００", "1.0E+03"])
def test_a_sheet_that_has_been_through_other_programs(tmp_path, most):
    text = f"Autumn marks\n\nStudent,id,Quiz（7）\nPoints Possible,,{most}\nA\xa0B,12.0\n"
    (tmp_path / "sheet").write_bytes(text.encode())
    layout = read_layout(Platform.CANVAS, table := Table(tmp_path / "sheet"))
    [row] = layout.rows
    assert (layout.columns, row.platform_id, row.name) == ([(2, "Quiz", 1000)], "12", "A B")
    table.put(row.cells, 2, "8")
    assert (
        table.as_bytes() == text.removeprefix("Autumn marks\n\n").replace("12.0", "12.0,8").encode()
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp950", "gbk"])
@pytest.mark.parametrize(
    ("lead", "separator", "ending"),
    [("", ",", "\n"), ("sep=;\r\n", ";", "\r\n"), ("\r", "\t", "\r")],
)
def test_a_translated_sheet_keeps_every_other_byte(tmp_path, encoding, lead, separator, ending):
    lines = [
        "代碼|全名|電子郵件|狀態|成績|最高成績|可更改",
        '參與者7|"大, ""文"""|a@b|交了|{}|10.00|是',
        "",
        "參與者8|乙||||10.00",
    ]
    sheet = lead + ending.join(lines).replace("|", separator)
    (tmp_path / "sheet").write_bytes(sheet.format("").encode(encoding))
    layout = read_layout(Platform.MOODLE, table := Table(tmp_path / "sheet"))
    table.put(layout.rows[0].cells, layout.columns[0].position, "8")
    assert table.as_bytes() == sheet.format("8").encode(encoding)
    assert [row.platform_id for row in layout.rows] == ["7", "8"]
