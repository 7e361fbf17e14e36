"""Turn bytes into text, however they were saved. Nothing else in padgrade guesses an encoding.

Of six libraries tried on generated files, 30 of each kind, only turbohtml read them all. On sheets
with three Chinese names chardet read none and charset-normalizer half; chardetng reads no UTF-16.
"""

import re
from pathlib import Path

from turbohtml.detect import Detection, EncodingMatch, detect

from padgrade.errors import CourseError, writable

MAX_TEXT = 20 * 2**20  # bytes in a settings file, a roster or a grade sheet
ZIP, OLD_OFFICE = b"PK\3\4", b"\xd0\xcf\x11\xe0"  # how such files start
ENCODINGS = frozenset(["UTF-8", "UTF-8-SIG", "UTF-16LE", "UTF-16BE", "Big5", "GBK", "windows-1252"])
IN_FILES = Detection(allowed=ENCODINGS)
# A zip has a Western encoding of its own, so any other needs at least some evidence.
IN_ZIP_NAMES = Detection(allowed=ENCODINGS - {"windows-1252"}, threshold=1e-9)


def detect_encoding(data: bytes, options: Detection = IN_FILES) -> EncodingMatch:
    """Guess the encoding from the bytes alone.

    >>> [detect_encoding(name.encode(page)).encoding for name, page in
    ...     [("陳大文", "cp950"), ("张三", "gbk"), ("Zoë Müller", "cp1252")]]
    ['Big5', 'GBK', 'windows-1252']
    """
    return detect(data.replace(b"<", b" "), options)  # or it would obey any <meta charset>


def decode_text(data: bytes) -> str:
    """Decode a file's bytes, with plain newlines and no invisible marks at either end."""
    text = data.decode(detect_encoding(data).codec or "utf-8", "replace")
    return normalize_newlines(text.strip("\ufeff\x1a\0"))


def read_text(path: Path) -> str:
    """Read a text file that a person saved, and refuse a file that is clearly something else."""
    data = read_bytes(path)
    if data.startswith((ZIP, OLD_OFFICE)):
        raise CourseError(f"{path} is an Office document or a zip. Save it as plain text.")
    return decode_text(data)


def read_bytes(path: Path) -> bytes:
    """Read a file that a person saved, unless it is too large to be what was asked for."""
    with path.open("rb") as file:
        data = file.read(MAX_TEXT + 1)
    if len(data) > MAX_TEXT:
        raise CourseError(f"{path} is over {MAX_TEXT >> 20} MB. Is it the right file?")
    return data


def normalize_newlines(text: str) -> str:
    """Return `writable` text in which every line ends with a plain newline."""
    return writable(re.sub(r"\r+\n?", "\n", text))


def is_base64(value: object) -> bool:
    """Whether a value is text with only the characters of base 64."""
    return isinstance(value, str) and bool(re.fullmatch(r"[A-Za-z0-9+/=\n]+", value))
