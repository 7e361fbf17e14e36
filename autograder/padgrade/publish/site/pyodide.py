"""Python for the browser: Pyodide's runtime, the wheels that the course needs, and their lock file.

The versions are those of Pyodide's own lock file. A wheel comes from the distribution if it is
there, and otherwise through pip. Whatever is fetched is kept in the user's cache.
"""

import hashlib
import importlib.metadata
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import platformdirs
from jupyterlite_pyodide_kernel.constants import PYODIDE_PYTHON_VERSION, PYODIDE_VERSION
from packaging.utils import canonicalize_name, parse_wheel_filename

from padgrade.errors import CourseError
from padgrade.formats.files import Files, atomic_write
from padgrade.publish.handout import Say

LOCK = "pyodide-lock.json"
RUNTIME = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", LOCK)
# Pyodide's lock file lacks these. They get the versions that are installed here, and so the
# Python half of ipywidgets matches the JavaScript half, which is copied from here.
INSTALLED_HERE = ("comm", "ipywidgets", "ipython-pygments-lexers")

LockEntry = dict[str, Any]  # one package in a lock file


class FetchError(CourseError):
    """npm or pip failed."""


def _cache() -> Path:
    return platformdirs.user_cache_path("padlib") / f"pyodide-{PYODIDE_VERSION}"


def runtime_folder(given: Path | None, scratch: Path, say: Say) -> Path:
    """Return the folder of the distribution that the instructor gave, or else of npm's."""
    if given is None:
        if not all((_cache() / name).exists() for name in RUNTIME):
            say(f"Fetching Pyodide {PYODIDE_VERSION} with npm, into {_cache()}")
            _unpack(_npm_package(scratch), _cache())
        return _cache()
    folder = given if given.is_dir() else _unpack(given, scratch / "distribution")
    for inner in (folder, folder / "pyodide", folder / "package", folder / "static/pyodide"):
        if all((inner / name).is_file() for name in RUNTIME):
            return inner
    raise _not_pyodide(given, f"it should hold {', '.join(RUNTIME)}")


def _not_pyodide(path: Path, why: str) -> CourseError:
    return CourseError(
        f"{path} is not a distribution of Pyodide {PYODIDE_VERSION}: {why}. Give that release's "
        "archive or folder, or a site that padgrade built; or leave out --pyodide."
    )


def _npm_package(scratch: Path) -> Path:
    npm = shutil.which("npm")
    if npm is None:
        raise CourseError(
            "Pyodide is fetched with npm, which is not installed. Install Node.js; or download "
            f"pyodide-core-{PYODIDE_VERSION}.tar.bz2 from Pyodide's releases, and name it with "
            "--pyodide."
        )
    _fetch("Pyodide", [npm, "pack", "--loglevel=error", f"pyodide@{PYODIDE_VERSION}"], scratch)
    return scratch / f"pyodide-{PYODIDE_VERSION}.tgz"


def _unpack(archive: Path, folder: Path) -> Path:
    """Unpack one of Pyodide's archives, which has its files in one folder, into `folder`."""
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                is_wanted = member.isfile() and len(Path(member.name).parts) == 2
                if is_wanted and (file := tar.extractfile(member)):
                    atomic_write(folder / Path(member.name).name, file.read())
    except (tarfile.TarError, EOFError):
        raise _not_pyodide(archive, "it is not a whole .tar.bz2 or .tgz file") from None
    return folder


def _fetch(what: str, command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = "\n".join(line[:300] for line in done.stderr.strip().splitlines()[-3:])
        raise FetchError(
            f"Could not fetch {what}:\n{said}\nCheck the connection, and run this again. With no "
            "connection, name a site that padgrade built earlier with --pyodide."
        )


class Distribution:
    """Collects the files of the site's `static/pyodide/`."""

    def __init__(self, folder: Path, say: Say) -> None:
        self.folder, self.say = folder, say
        self.files: Files = {name: (folder / name).read_bytes() for name in RUNTIME}
        self.chosen: dict[str, LockEntry] = {}
        try:
            lock = json.loads(self.files[LOCK])
            self.info, self.known = lock["info"], dict(lock["packages"])
            python = str(self.info["python"])
        except (ValueError, KeyError, TypeError):
            raise _not_pyodide(folder, f"its {LOCK} is damaged") from None
        if not python.startswith(f"{PYODIDE_PYTHON_VERSION}."):
            raise _not_pyodide(folder, f"it has Python {python}, not {PYODIDE_PYTHON_VERSION}")
        for name in INSTALLED_HERE:
            self.known.setdefault(name, _entry(name, importlib.metadata.version(name)))

    def add_wheel(
        self, file_name: str, data: bytes, imports: Collection[str], depends: Collection[str] = ()
    ) -> None:
        """Add a wheel, with its hash as its build tag so that no browser keeps an outdated one."""
        name, version = parse_wheel_filename(file_name)[:2]
        sha256 = hashlib.sha256(data).hexdigest()
        file_name = file_name.replace("-py3-", f"-0{sha256[:8]}-py3-")
        self.add(depends)
        self.files[file_name] = data
        self.chosen[name] = _entry(name, str(version)) | {"file_name": file_name, "sha256": sha256}
        self.chosen[name] |= {"imports": [*imports], "depends": [*depends]}

    def add(self, names: Iterable[str]) -> None:
        """Add these packages, and those that they depend on."""
        for name in map(canonicalize_name, names):
            if name in self.chosen:
                continue
            if name not in self.known:
                raise _not_pyodide(self.folder, f"its {LOCK} does not list {name}")
            entry = self.known[name]
            path = self.folder / Path(entry["file_name"]).name
            path = path if path.is_file() else self._wheel(name, entry)
            self.add(entry["depends"])
            self.files[path.name] = path.read_bytes()
            sha256 = hashlib.sha256(self.files[path.name]).hexdigest()
            self.chosen[name] = entry | {"file_name": path.name, "sha256": sha256}
            if path.name != entry["file_name"]:
                self.chosen[name]["version"] = str(parse_wheel_filename(path.name)[1])

    def add_for_import(self, module: str) -> bool:
        """Add the package that has `module`. Return whether the browser can now import it."""
        for name, entry in (self.known | self.chosen).items():
            if module in entry["imports"]:
                try:
                    self.add([name])
                except FetchError:
                    return False
                return True
        return module in sys.stdlib_module_names

    def finished(self) -> Files:
        """Return the files, with a lock file that lists only the packages that were added."""
        lock = json.dumps({"info": self.info, "packages": self.chosen})
        return self.files | {LOCK: lock.encode()}

    def _wheel(self, name: str, entry: LockEntry) -> Path:
        """Fetch a wheel, once. A compiled package may have only a later one for WebAssembly."""
        kept = _cache() / "wheels" / f"{name}-{entry['version']}"
        if not any(kept.glob("*.whl")):
            self.say(f"Fetching {name} with pip")
            is_compiled = "wasm32" in entry["file_name"]
            command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
            command += ["--disable-pip-version-check", "--only-binary=:all:"]
            command.append(f"--platform=pyemscripten_{self.info['abi_version']}_wasm32")
            command.append(f"--python-version={PYODIDE_PYTHON_VERSION}")
            command.append(f"{name}{'>=' if is_compiled else '=='}{entry['version']}")
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    _fetch(name, command, Path(scratch))
                except FetchError:  # that version may still be a release candidate, as NumPy's is
                    _fetch(name, [*command, "--pre"], Path(scratch))
                [wheel] = Path(scratch).glob("*.whl")
                atomic_write(kept / wheel.name, wheel.read_bytes())
        return max(kept.glob("*.whl"))


def _entry(name: str, version: str) -> LockEntry:
    return {
        "name": name,
        "version": version,
        "file_name": "",
        "sha256": "",
        "imports": [name.replace("-", "_")],
        "depends": [],
        "install_dir": "site",
        "package_type": "package",
    }
