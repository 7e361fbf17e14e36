"""Add bytecode to the archives that Python starts from, so that no browser has to compile them.

Bytecode belongs to one version of Python, so this module runs in Pyodide while the site is built.
"""

import importlib
import importlib.util
import marshal
import re
import site
import sys
import zipfile
from pathlib import Path

CHECKED_HASH = (0b11).to_bytes(4, "little")  # PEP 552's flags: valid while the source is the same
# A browser unpacks each file at every start. These, about half, are of no use there.
UNUSED = re.compile(
    r"numpy/((.+/)?tests/|_core/(include|lib)/|_core/\w+_tests\.|f2py/)"
    r"|jedi/third_party/(django-stubs|typeshed/\w+/2|typeshed/third_party/\w+/\w+)/"
    r"|.+\.pyc$"  # from an earlier site
)


def repack(archive: Path, installed_in: str, imported: set[str]) -> None:
    """Write an archive again, with bytecode for those of its modules whose paths are `imported`."""
    with zipfile.ZipFile(archive) as old:
        files = {name: old.read(name) for name in old.namelist() if not UNUSED.match(name)}
    for name, source in list(files.items()):
        if (path := f"{installed_in}/{name}") in imported and name.endswith(".py"):
            # A wheel is unpacked. The standard library is not, and zipimport has no __pycache__.
            is_wheel = archive.suffix == ".whl"
            compiled = importlib.util.cache_from_source(name) if is_wheel else f"{name}c"
            header = importlib.util.MAGIC_NUMBER + CHECKED_HASH + importlib.util.source_hash(source)
            files[compiled] = header + marshal.dumps(compile(source, path, "exec"))
    with zipfile.ZipFile(archive, "w") as new:
        for name, data in files.items():
            new.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


def main(*modules: str) -> None:
    """Import these modules from the wheels in this folder, and repack each archive there."""
    packages, wheels = site.getsitepackages()[0], list(Path().glob("*.whl"))
    for wheel in wheels:
        zipfile.ZipFile(wheel).extractall(packages)
    for module in modules:
        importlib.import_module(module)
    files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    imported = {file.removesuffix("c") for file in files if file}  # a zip's may be the .pyc
    for wheel in wheels:
        repack(wheel, packages, imported)
    repack(Path("python_stdlib.zip"), next(p for p in sys.path if p.endswith(".zip")), imported)
