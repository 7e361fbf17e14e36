"""Write and read zip files in memory, within limits, whatever the encoding of their names."""

import io
import lzma
import struct
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from padgrade.formats.files import Files, is_clutter, require_small
from padgrade.formats.notes import Code, Unreadable
from padgrade.formats.text import IN_ZIP_NAMES, detect_encoding

MAX_LAYERS = 3  # of zips in zips
OUR_MARK = b"written by padgrade"  # so that our feedback is never taken for students' work

DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error, EOFError, OSError)
DAMAGED_OR_LOCKED = (*DAMAGED, ValueError, RuntimeError, OverflowError)


def unpack(files: Files) -> tuple[Files, dict[str, Unreadable]]:
    """Return `files` with each zip opened as a folder of its name, and the zips that failed."""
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
                    waiting.append((f"{name}/{inner}", read_entry(archive, entry), layers + 1))
        except DAMAGED_OR_LOCKED:
            failed[name] = Unreadable(Code.ZIP_DAMAGED)
        except Unreadable as cause:
            failed[name] = cause
    return dict(sorted(found.items())), failed


def pack(files: Files) -> bytes:
    """Return a zip of these files. The same files give the same bytes, and scripts can be run."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.comment = OUR_MARK
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """Return an entry's bytes: no more than it declares, however well it is compressed."""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("zipfile would unpack this method with no limit")
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)


def entries(archive: zipfile.ZipFile) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    """Yield each file but the clutter, under a name that cannot lead out of a folder."""
    unmarked = [entry for entry in archive.infolist() if not entry.flag_bits & 0x800]
    raw = {entry: entry.orig_filename.encode("cp437") for entry in unmarked}
    encoding = detect_encoding(b"\n".join(raw.values()), IN_ZIP_NAMES).codec or "cp437"
    for entry in archive.infolist():
        name = raw[entry].decode(encoding, "replace") if entry in raw else entry.filename
        name = unicodedata.normalize("NFC", name).replace("\\", "/")
        parts = [part for part in PurePosixPath(name).parts if part.strip("./")]
        if parts and not name.endswith("/") and not is_clutter("/".join(parts)):
            yield "/".join(parts), entry
