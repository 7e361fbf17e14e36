"""Write and read zip files in memory, within limits, with the names that their makers saw."""

import io
import lzma
import re
import struct
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from padgrade.formats.notes import Code, Unreadable
from padgrade.formats.text import encoding_of

MAX_BYTES = 150 * 2**20  # of all that one student hands in, packed or unpacked
MAX_FILES = 10_000
MAX_LAYERS = 3  # of zips in zips

DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error, EOFError, OSError)
DAMAGED_OR_LOCKED = (*DAMAGED, ValueError, RuntimeError, OverflowError)
CLUTTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}
# Platforms put the student's name first, and people with one name may give "." as the other.
HIDDEN = re.compile(r"\._|\.(?!.*_\d+_(assignsubmission|\d+)_)")

Files = dict[str, bytes]  # by relative path, with forward slashes


def is_clutter(name: str) -> bool:
    """What systems and editors leave beside people's work: checkpoints, thumbnails and the like."""
    parts = (part for part in name.split("/") if part not in (".", ".."))
    return any(part in CLUTTER or HIDDEN.match(part) for part in parts)


def require_small(count: int, size: int) -> None:
    if count > MAX_FILES:
        raise Unreadable(Code.TOO_MANY_FILES, MAX_FILES)
    if size > MAX_BYTES:
        raise Unreadable(Code.TOO_LARGE, MAX_BYTES >> 20)


def unpack(files: Files) -> tuple[Files, dict[str, Unreadable]]:
    """`files`, with each zip opened as a folder of its name; and the zips that would not open."""
    found, failed, count, size = {}, {}, 0, 0
    waiting = [(name, data, 0) for name, data in files.items()]
    while waiting:
        name, data, layers = waiting.pop()
        if not data.startswith(b"PK") or name.endswith((".npz", ".xlsx", ".docx", ".pt")):
            found[name] = data
            continue
        try:
            if layers == MAX_LAYERS:
                raise Unreadable(Code.ZIPS_TOO_DEEP, MAX_LAYERS)
            require_small(count + data.count(b"PK\1\2"), 0)  # before the list of entries is built
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                count += len(archive.infolist())
                size += sum(entry.file_size for entry in archive.infolist())
                require_small(count, size)
                for inner, entry in entries(archive):
                    waiting.append((f"{name}/{inner}", content(archive, entry), layers + 1))
        except DAMAGED_OR_LOCKED:
            failed[name] = Unreadable(Code.ZIP_DAMAGED)
        except Unreadable as cause:
            failed[name] = cause
    return dict(sorted(found.items())), failed


def pack(files: Files) -> bytes:
    """A zip of these files, in which scripts can be run."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def content(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """An entry's bytes: no more of them than it declares, however well it is compressed."""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("zipfile would unpack this method with no limit")
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)


def entries(archive: zipfile.ZipFile) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    """Each file but the clutter, under a name that cannot lead out of a folder."""
    unmarked = [entry for entry in archive.infolist() if not entry.flag_bits & 0x800]
    raw = {entry: entry.orig_filename.encode("cp437") for entry in unmarked}
    encoding = encoding_of(b"\n".join(raw.values()), western="cp437")
    for entry in archive.infolist():
        name = raw[entry].decode(encoding, "replace") if entry in raw else entry.filename
        name = unicodedata.normalize("NFC", name).replace("\\", "/")
        parts = [part for part in PurePosixPath(name).parts if part.strip("./")]
        if parts and not name.endswith("/") and not is_clutter("/".join(parts)):
            yield "/".join(parts), entry
