"""A wheel of this very code. An installed padlib has no source tree to build one from."""

import base64
import hashlib
import importlib.metadata
import re
from collections.abc import Callable, Collection
from pathlib import Path

import padgrade
import padlib
from padgrade.formats.archives import pack
from padgrade.formats.files import paths_in


def build(wanted: Callable[[str], bool], needs: Collection[str]) -> tuple[str, bytes]:
    """Its name and its bytes. It has the `wanted` files, and `needs` some of our requirements."""
    ours = importlib.metadata.distribution("padlib")
    files = {
        name: path.read_bytes()
        for package in (padlib, padgrade)
        for inner, path in paths_in(Path(package.__path__[0])).items()
        if wanted(name := f"{package.__name__}/{inner}")
    }
    about = ["Metadata-Version: 2.1", "Name: padlib", f"Version: {ours.version}"]
    about.append(f"Requires-Python: {ours.metadata['Requires-Python']}")
    about += [f"Requires-Dist: {r}" for r in ours.requires or [] if re.split(r"\W", r)[0] in needs]
    info = f"padlib-{ours.version}.dist-info"
    files[f"{info}/METADATA"] = "".join(f"{line}\n" for line in about).encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/LICENSE"] = (ours.read_text("licenses/LICENSE") or "").encode()
    record = "".join(f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    return f"padlib-{ours.version}-py3-none-any.whl", pack(files)


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
