"""A wheel of this very code. An installed padlib has no source tree to build one from."""

import base64
import hashlib
import importlib.metadata
import re
from collections.abc import Callable, Collection
from pathlib import Path

import padcourse
import padgrade
import padlib
from padgrade.formats.archives import pack
from padgrade.formats.files import paths_in


def requirements(names: Collection[str]) -> list[str]:
    """What padlib asks of these packages, such as "numpy>=1.26"."""
    ours = importlib.metadata.requires("padlib") or []
    return [each for each in ours if re.split(r"\W", each)[0] in names]


def build(wanted: Callable[[str], bool], needs: list[str]) -> tuple[str, bytes]:
    """Its name and its bytes. It has the `wanted` files, and `needs` are its requirements."""
    ours = importlib.metadata.distribution("padlib")
    files = {
        name: path.read_bytes()
        for package in (padlib, padgrade, padcourse)
        for inner, path in paths_in(Path(package.__path__[0])).items()
        if wanted(name := f"{package.__name__}/{inner}")
    }
    about = ["Metadata-Version: 2.1", "Name: padlib", f"Version: {ours.version}"]
    about.append(f"Requires-Python: {ours.metadata['Requires-Python']}")
    about += [f"Requires-Dist: {each}" for each in needs]
    info = f"padlib-{ours.version}.dist-info"
    files[f"{info}/METADATA"] = "".join(f"{line}\n" for line in about).encode()
    files[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/LICENSE"] = (ours.read_text("licenses/LICENSE") or "").encode()
    record = "".join(f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    return f"padlib-{ours.version}-py3-none-any.whl", pack(files)


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
