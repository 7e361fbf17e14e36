"""Text in each encoding that is supported. The names are common ones, paired at random."""

import json
import random

import pytest

from padgrade.formats import archives
from padgrade.formats.table import Table
from padgrade.formats.text import decode_text
from support import ROOT

NAMES = {
    "cp950": ("陳林黃張李王吳劉蔡許", ["怡君", "家豪", "淑芬", "宗翰", "雅婷", "承恩"]),
    "gbk": ("张王李刘陈赵杨周黄许", ["伟", "秀英", "静", "杰", "敏", "志强"]),
    "cp1252": (["Zoë ", "José ", "Søren ", "Ann "], ["Müller", "Muñoz", "Lefèvre", "O’Neil"]),
    "utf-8": (["Иван ", "Łukasz ", "陳", "محمد ", "Zoë "], ["Nguyễn", "민수", "Öztürk", "😀"]),
}


@pytest.mark.parametrize("encoding", [*NAMES, "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_sheet_that_is_nearly_all_ascii(encoding):
    rng, (firsts, lasts) = random.Random(0), NAMES.get(encoding, NAMES["utf-8"])
    for _ in range(30):
        names = [rng.choice(firsts) + rng.choice(lasts) for _ in range(3)] + ["A B"] * 27
        rows = (f"Participant {i},{n},{i}@example.org,Submitted,,10\n" for i, n in enumerate(names))
        text = "".join(rows)
        mark = "\ufeff" if encoding == "utf-16-be" else ""
        assert decode_text((mark + text).encode(encoding)) == text


def test_utf_8_is_never_taken_for_anything_else():
    texts = [path.read_text(encoding="utf-8") for path in ROOT.glob("notebooks/**/*.ipynb")]
    rng = random.Random(0)
    for size in [1, 2, 5, 500] * 50:
        odd = "".join(chr(rng.randrange(0xA0, rng.choice([0x250, 0xD000]))) for _ in range(size))
        texts.append(json.dumps({"cells": ["x" * size, odd]}, ensure_ascii=False))
    for text in texts:
        assert decode_text(text.encode()) == text


@pytest.mark.parametrize(
    "data",
    [
        "id,name,mark\n1,陳大文,?\n2,林怡君,十".encode("cp950"),
        "\ufeffid,name,mark\r\n1,陳😀,?\r\n".encode("utf-16-be"),
        "\ufeffid,name,mark\r\n1,陳😀,?\r\n".encode(),
        "id,name,mark\n1,张三,?\n2,王伟,".encode("gbk"),
        b"id,name,mark\n1,Zo\xeb \x81,?\n\x1a",
    ],
)
def test_a_filled_sheet_keeps_every_other_byte(tmp_path, data):
    (tmp_path / "sheet").write_bytes(data)
    table = Table(tmp_path / "sheet")
    table.put(table.rows[1], 2, "8")
    assert table.as_bytes() == data.replace(b"?", b"8")


def test_a_sheet_of_only_ascii_is_filled_in_utf_8(tmp_path):
    (tmp_path / "sheet").write_bytes(b"id,comment\n1,\n")
    table = Table(tmp_path / "sheet")
    table.put(table.rows[1], 1, "é好")
    assert table.as_bytes().decode() == "id,comment\n1,é好\n"


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp950") for name in ("陳大文", "許功蓋", "林恒")),
        *((name, "cp437") for name in ("Zoë", "Jürgen", "José Muñoz")),
        ("张三", "gbk"),
        ("Zoë", "utf-8"),
    ],
)
def test_a_name_in_a_zip_that_does_not_say_its_encoding(name, encoding):
    raw = name.encode(encoding)
    data = archives.pack({f"{'~' * len(raw)}_1_file/a.ipynb": b""}).replace(b"~" * len(raw), raw)
    assert list(archives.unpack({"z": data})[0]) == [f"z/{name}_1_file/a.ipynb"]
