"""Get the text out of a file of any kind, in a form that is the same however it was exported."""

import bz2
import codecs
import contextlib
import gzip
import html
import io
import json
import lzma
import re
import tarfile
import unicodedata
import zipfile
from collections.abc import Iterator
from typing import Any

from padgrade.formats.archives import DAMAGED_OR_LOCKED
from padgrade.formats.text import decode_text

SAMPLE = 2**20  # bytes that are searched at each end of a big data file
MAX_UNPACKED = 2**28  # bytes of one document or archive inside another
MAX_DEPTH = 8  # of archives in archives

_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_READ_WHOLE = re.compile(r"(?i)\.(ipynb|html?|md|pdf|docx|zip|tar|t?gz)\b|word/document")
_MEDIA = re.compile(r"(?i)\.(png|jpe?g|gif|bmp|tiff?|webp|wav|mp[34]|flac|ogg|npy)$")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_LAYOUT = b"\0 \t\r\n\f\"'`*_$\\#"  # what an export or a formatter adds, drops or changes


def squeeze(text: str | bytes) -> bytes:
    """Return text without its spaces, quotes and Markdown.

    >>> squeeze("x = f('a')  # **Why**")
    b'x=f(a)Why'
    """
    data = text.encode(errors="replace") if isinstance(text, str) else text
    return data.translate(None, _LAYOUT)


def texts_in(name: str, data: bytes, depth: int = 0) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the squeezed text of a file, and of each file that is packed in it.

    Unlike `archives.unpack`, this refuses no archive for its size: a course's data may be large.
    """
    yield name, squeeze(_text(name, data))
    if depth < MAX_DEPTH:
        with contextlib.suppress(*DAMAGED_OR_LOCKED, tarfile.TarError):
            for inner, file in _members(name, data):
                if not _MEDIA.search(inner):
                    content = file.read(MAX_UNPACKED if _READ_WHOLE.search(inner) else SAMPLE)
                    yield from texts_in(inner, content, depth + 1)


def _members(name: str, data: bytes) -> Iterator[tuple[str, Any]]:
    """Yield the name and the open file of each thing in an archive. Other files hold nothing."""
    file = io.BytesIO(data)
    compression = next((way for start, way in _COMPRESSED.items() if data.startswith(start)), None)
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(file)
        for entry in archive.infolist():
            with contextlib.suppress(*DAMAGED_OR_LOCKED):
                yield entry.filename, archive.open(entry)
    elif (compression or data[257:262] == b"ustar") and tarfile.is_tarfile(file):
        with tarfile.open(fileobj=file) as tar:
            yield from ((each.name, tar.extractfile(each)) for each in tar if each.isfile())
    elif compression:
        yield name.rpartition(".")[0], compression.open(io.BytesIO(data))


def _text(name: str, data: bytes) -> str | bytes:
    """Return what a reader would see in a file. Markup is given with its tags and without."""
    if data.startswith(b"%PDF"):
        return _pdf_text(data)
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    is_binary = b"\0" in data[:SAMPLE] and not is_utf16
    if len(data) > 2 * SAMPLE and (is_binary or not _READ_WHOLE.search(name)):
        data = data[:SAMPLE] + data[-SAMPLE:]
    if is_binary:
        return data  # with any text in it as it is
    text = decode_text(data)
    if text.lstrip().startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            text = "\n".join(_strings(json.loads(text)))
    return text + html.unescape(_TAG.sub("", text)) if "</" in text else text


def _strings(value: object) -> Iterator[str]:
    """Yield each key and text in a JSON value, such as a notebook."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(each)


def _pdf_text(data: bytes) -> str:
    import pypdfium2  # type: ignore[import-untyped]

    try:
        with contextlib.closing(pypdfium2.PdfDocument(data)) as document:
            text = "".join(page.get_textpage().get_text_range() for page in document)
    except pypdfium2.PdfiumError:  # it is damaged or locked, for students too
        return data.decode("ascii", "ignore")
    return unicodedata.normalize("NFKC", text).translate(dict.fromkeys(range(0x2018, 0x201E)))
