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
from typing import IO, Any

from padgrade.formats.archives import DAMAGED_OR_LOCKED
from padgrade.formats.text import decode_text

SAMPLE = 2**20  # bytes that are searched at each end of a big data file
MAX_UNPACKED = 2**28  # bytes of one document or archive inside another
MAX_DEPTH = 8  # of archives in archives

_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_DOCUMENT_NAME = re.compile(r"(?i)\.(py|md|tex|html?|ipynb)\b|word/document")
_DOCUMENT_START = re.compile(rb'%PDF|\W*<(?i:!doctype|html)|\W*\{\s*"cells"')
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
    """Yield the name and the squeezed text of a file, and of each file that is packed in it."""
    yield name, squeeze(_text(name, data))
    if depth < MAX_DEPTH:
        with contextlib.suppress(*DAMAGED_OR_LOCKED, tarfile.TarError):
            for inner, content in _members(name, io.BytesIO(data), data[:512]):
                yield from texts_in(inner, content, depth + 1)


def _members(name: str, file: IO[bytes], start: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield what an archive holds, but for pictures and sounds. Any other file holds nothing."""
    if start.startswith(b"PK"):
        with zipfile.ZipFile(file) as archive:
            for entry in (each for each in archive.infolist() if not _MEDIA.search(each.filename)):
                with contextlib.suppress(*DAMAGED_OR_LOCKED), archive.open(entry) as member:
                    yield entry.filename, _read(entry.filename, member)
    elif _is_tar(start):
        with tarfile.open(fileobj=file, mode="r:") as tar:
            for each in tar:
                if each.isfile() and not _MEDIA.search(each.name):
                    yield each.name, _read(each.name, tar.extractfile(each))
    elif module := _compression(start):
        with module.open(file) as unpacked:
            start = unpacked.read(512)
            unpacked.seek(0)
            if _is_tar(start):
                yield from _members(name, unpacked, start)
            else:
                yield name.rpartition(".")[0], _read(name, unpacked)


def _is_document(name: str, data: bytes) -> bool:
    return bool(_DOCUMENT_NAME.search(name) or _DOCUMENT_START.match(data[:512]))


def _is_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar"


def _compression(start: bytes) -> Any:
    return next((module for magic, module in _COMPRESSED.items() if start.startswith(magic)), None)


def _read(name: str, member: Any) -> bytes:
    """Unpack all of a document or an archive, and only the start of other data."""
    data: bytes = member.read(SAMPLE)
    if _is_document(name, data) or data.startswith(b"PK") or _is_tar(data) or _compression(data):
        data += member.read(MAX_UNPACKED)
    return data


def _text(name: str, data: bytes) -> str | bytes:
    """Return what a reader would see in a file. Markup is given with its tags and without."""
    if data.startswith(b"%PDF"):
        return _pdf_text(data)
    is_packed = data.startswith(b"PK") or _compression(data)
    if len(data) > 2 * SAMPLE and (is_packed or not _is_document(name, data)):
        data = data[:SAMPLE] + data[-SAMPLE:]
    if b"\0" in data[:4096] and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data  # binary, with any text in it as it is
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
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
