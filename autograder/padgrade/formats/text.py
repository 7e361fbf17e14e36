"""Bytes to text, however they were saved. Nothing else in padgrade guesses an encoding."""

import codecs
import re
from pathlib import Path

import chardet

from padgrade.errors import CourseError

MAX_TEXT = 20 * 2**20  # bytes in a settings file, a roster or a grade sheet
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
CHINESE = ["cp950", "gbk"]
# Left in, a sheet's ASCII drowns out its few names. Pairs are cut, so that UTF-16 stays in step.
ASCII_RUN = re.compile(rb"(?<=[\x01-\x7f])(?:[\x01-\x7f]{2})+(?=[\x01-\x7f])")


def encoding_of(data: bytes, western: str = "cp1252") -> str:
    """Named so that a byte order mark stays in the text, and is written back with it.

    >>> [name.encode(page).decode(encoding_of(name.encode(page))) for name, page in
    ...     [("陳大文", "cp950"), ("张三", "gbk"), ("Zoë Müller", "cp1252")]]
    ['陳大文', '张三', 'Zoë Müller']
    """
    sample, choices = ASCII_RUN.sub(b"", data), [*UNICODE, *CHINESE, western]
    found = chardet.detect(
        sample,
        include_encodings=choices,
        no_match_encoding=western,
        max_bytes=len(sample) + 1,
        compat_names=False,
    )
    name = (found["encoding"] or "utf-8").removesuffix("-sig")
    order = "-le" if data.startswith(codecs.BOM_LE) else "-be"
    return name + order if name in ("utf-16", "utf-32") else name


def as_text(data: bytes) -> str:
    return tidy(data.decode(encoding_of(data), "replace").strip("\ufeff\x1a\0"))


def read_text(path: Path) -> str:
    return as_text(text_bytes(path))


def text_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(MAX_TEXT + 1)
    if len(data) > MAX_TEXT:
        raise CourseError(f"{path} is over {MAX_TEXT >> 20} MB. Is it the right file?")
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise CourseError(f"{path} is a workbook or a zip, not text. Save it as CSV (UTF-8).")
    return data


def tidy(text: str) -> str:
    return writable(re.sub(r"\r+\n?", "\n", text))


def writable(value: object) -> str:
    """Text that any file can hold. Students' files and file names may hold half a character."""
    return str(value).encode(errors="replace").decode()


def is_base64(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[A-Za-z0-9+/=\n]+", value))
