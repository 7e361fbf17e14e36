"""Python for the browser: Pyodide's runtime, the wheels that the course needs, and their lock file.

The versions are those of Pyodide's own lock file. A wheel comes from the distribution if it is
there, and otherwise through pip. Whatever is fetched is kept in the user's cache.
"""

import hashlib
import importlib.metadata
import json
import sys
import tarfile
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import filelock
from packaging.utils import canonicalize_name, parse_wheel_filename

from padgrade.errors import CourseError
from padgrade.execution.wasm import runtime
from padgrade.execution.wasm.image import FLAGS
from padgrade.execution.wasm.runtime import LOCK, PYODIDE, PYTHON, VERSION
from padgrade.formats.files import Files, atomic_write, delete, digest

# Pyodide's lock file lacks these. They get the versions that are installed here, and so the
# Python half of ipywidgets matches the JavaScript half, which is copied from here.
INSTALLED_HERE = ("comm", "ipywidgets", "ipython-pygments-lexers")

RUN_IN_PYODIDE = """
import { loadPyodide } from "./pyodide.mjs";
const pyodide = await loadPyodide();
pyodide.mountNodeFS("/archives", ".");
pyodide.FS.chdir("/archives");
pyodide.pyimport("bytecode").main(...Deno.args);
"""

LockEntry = dict[str, Any]  # one package in a lock file


def runtime_folder(given: Path | None, scratch: Path) -> Path:
    """Return the folder of the distribution that the instructor gave, or else the pinned one."""
    if given is None:
        return runtime.fetched()
    folder = given if given.is_dir() else _unpack(given, scratch / "distribution")
    for inner in (folder, folder / "pyodide", folder / "package", folder / "static/pyodide"):
        if all((inner / name).is_file() for name in PYODIDE):
            return inner
    raise _not_pyodide(given, f"it should hold {', '.join(PYODIDE)}")


def _not_pyodide(path: Path, why: str) -> CourseError:
    return CourseError(
        f"{path} is not a distribution of Pyodide {VERSION}: {why}. Give that release's "
        "archive or folder, or a site that padgrade built; or leave out --pyodide."
    )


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


class Distribution:
    """Collects the files of the site's `static/pyodide/`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: Files = {name: (folder / name).read_bytes() for name in PYODIDE}
        self.chosen: dict[str, LockEntry] = {}
        try:
            lock = json.loads(self.files[LOCK])
            self.info, self.known = lock["info"], dict(lock["packages"])
            python = str(self.info["python"])
        except (ValueError, KeyError, TypeError):
            raise _not_pyodide(folder, f"its {LOCK} is damaged") from None
        if not python.startswith(f"{PYTHON}."):
            raise _not_pyodide(folder, f"it has Python {python}, not {PYTHON}")
        for name in INSTALLED_HERE:
            self.known.setdefault(name, _entry(name, version=importlib.metadata.version(name)))

    def add_wheel(
        self, file_name: str, data: bytes, imports: Collection[str], depends: Collection[str] = ()
    ) -> None:
        """Add a wheel that Pyodide's lock file does not list."""
        name = parse_wheel_filename(file_name)[0]
        self.add(depends)
        self.files[file_name] = data
        self.chosen[name] = _entry(name, file_name=file_name, imports=imports, depends=depends)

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
            self.chosen[name] = entry | {"file_name": path.name}

    def add_for_import(self, module: str) -> bool:
        """Add the package that has `module`. Return whether the browser can now import it."""
        for name, entry in (self.known | self.chosen).items():
            if module in entry["imports"]:
                try:
                    self.add([name])
                except runtime.FetchError:
                    return False
                return True
        return module in sys.stdlib_module_names

    def compile(self, modules: Collection[str]) -> None:
        """Add bytecode for all that these modules import. The last result is kept in the cache."""
        script = Path(__file__).with_name("bytecode.py")
        inputs = self.files | {script.name: script.read_bytes()}
        inputs["run.mjs"] = RUN_IN_PYODIDE.encode()
        folder = runtime.folder() / "site"
        done = folder / digest(inputs | dict.fromkeys(modules, b""))
        with filelock.FileLock(f"{folder}.lock"):
            if not done.exists():
                delete(folder)
                for name, data in inputs.items():
                    atomic_write(folder / name, data)
                deno = [runtime.deno(), "run", *FLAGS, "--no-config", "-R=.", "-W=.", "run.mjs"]
                run_step("Compiling Python for the browser", [*deno, *modules], folder)
                done.touch()
            self.files = {name: (folder / name).read_bytes() for name in self.files}

    def finished(self) -> Files:
        """Return the files, with a lock file that lists only the packages that were added.

        A wheel's build tag is its hash, so that no browser keeps an outdated one.
        """
        files, packages = {name: self.files[name] for name in PYODIDE}, {}
        for name, entry in self.chosen.items():
            data = self.files[file_name := entry["file_name"]]
            sha256 = hashlib.sha256(data).hexdigest()
            if file_name.endswith(".whl"):
                project, version, *tags = file_name.split("-")
                file_name = "-".join([project, version, f"0{sha256[:8]}", *tags[-3:]])
                entry["version"] = version  # pip may have had only a later one
            files[file_name] = data
            packages[name] = entry | {"file_name": file_name, "sha256": sha256}
        return files | {LOCK: json.dumps({"info": self.info, "packages": packages}).encode()}

    def _wheel(self, name: str, entry: LockEntry) -> Path:
        """Fetch a wheel, once. A compiled package may have only a later one for WebAssembly."""
        if name == "numpy":
            return runtime.fetched([runtime.NUMPY_WHEEL]) / runtime.NUMPY_WHEEL
        kept = runtime.folder() / "wheels" / f"{name}-{entry['version']}"
        if not any(kept.glob("*.whl")):
            relation = ">=" if "wasm32" in entry["file_name"] else "=="
            with tempfile.TemporaryDirectory() as scratch:
                runtime.download_wheel(f"{name}{relation}{entry['version']}", Path(scratch))
                [wheel] = Path(scratch).glob("*.whl")
                atomic_write(kept / wheel.name, wheel.read_bytes())
        return max(kept.glob("*.whl"))


def run_step(description: str, command: list[str], folder: Path) -> None:
    """Run one of the build's programs in `folder`, and show that it is running."""
    if said := runtime.run_program(description, command, folder):
        raise CourseError(f"{description} failed:\n{said}\nTry it in a new environment.")


def _entry(name: str, **fields: object) -> LockEntry:
    """Return the entry of a package that Pyodide's lock file lacks."""
    usual = {"install_dir": "site", "package_type": "package", "file_name": "", "depends": []}
    return usual | {"name": name, "imports": [name.replace("-", "_")]} | fields
