"""JupyterLite's own build: JupyterLab for the browser, with the course's files in it."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_path

from padgrade.errors import CourseError
from padgrade.formats.archives import Files
from padgrade.formats.files import atomic_write, paths_in
from padgrade.publish.site.pyodide import LOCK

KERNEL = "@jupyterlite/pyodide-kernel-extension"
WIDGETS = "@jupyter-widgets/jupyterlab-manager"
KERNEL_NEEDS = ("micropip", "comm", "jedi", "ipython", "ipython-pygments-lexers")
KERNEL_WHEELS = ("piplite", "ipykernel", "pyodide-kernel")
PYODIDE = "static/pyodide"


def kernel_wheel(module: str) -> Path:
    return max((_extension(KERNEL) / "static/pypi").glob(f"{module}-*.whl"))


def build(contents: Files, python: Files, scratch: Path) -> Files:
    """The site, with `contents` in the lab's list of files, and `python` as its Pyodide."""
    for name, data in contents.items():
        atomic_write(scratch / "contents" / name, data)
    project, output = scratch / "project", scratch / "output"
    options = {
        "apps": ["lab"],
        "contents": [str(scratch / "contents")],
        "ignore_contents": [],
        "output_dir": str(output),
        "no_sourcemaps": True,
        "no_unused_shared_packages": True,
        "ignore_sys_prefix": True,  # or nbgrader's extensions would be copied too
        "federated_extensions": [str(_extension(name)) for name in (KERNEL, WIDGETS)],
    }
    atomic_write(project / "jupyter_lite_config.json", json.dumps({"LiteBuildConfig": options}))
    settings = {"jupyter-lite-schema-version": 0, "jupyter-config-data": _settings(python[LOCK])}
    atomic_write(project / "jupyter-lite.json", json.dumps(settings))
    command = [sys.executable, "-P", "-m", "jupyterlite_core", "build"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = "\n".join(done.stderr.strip().splitlines()[-5:])
        raise CourseError(f"JupyterLite's build failed:\n{said}\nTry it in a new environment.")
    built = {name: path.read_bytes() for name, path in paths_in(output).items()}
    return built | {f"{PYODIDE}/{name}": data for name, data in python.items()}


def _settings(lock: bytes) -> dict[str, Any]:
    return {
        "appName": "padlib",
        "exposeAppInBrowser": True,  # for the bar's buttons
        # It wipes ?path= from the address, and traps the Back button. bar.js does its work.
        "disabledExtensions": ["@jupyterlite/application-extension:opener"],
        # Otherwise each lesson that was ever opened opens again, and each starts a Python.
        "enableMemoryStorage": True,
        "workspacesStorageDrivers": ["memoryStorageDriver"],
        # Never memory: where nothing can be stored, saving must fail and not seem to work.
        "contentsStorageDrivers": ["asyncStorage", "localStorageWrapper"],
        "settingsOverrides": {
            "@jupyterlab/docmanager-extension:plugin": {
                "autosaveInterval": 0.25,
                # On a busy page two such saves overlap, and one takes the other for a conflict.
                # So this is never checked. bar.js keeps a notebook to one tab instead.
                "lastModifiedCheckMargin": 10**13,
            },
            # The notebooks ask for "python3", and the kernel here is called "python".
            "@jupyterlab/notebook-extension:tracker": {"autoStartDefaultKernel": True},
        },
        "litePluginSettings": {
            f"{KERNEL}:kernel": {
                "pyodideUrl": f"./{PYODIDE}/pyodide.mjs",
                "disablePyPIFallback": True,
                "loadPyodideOptions": {
                    "lockFileURL": f"./{PYODIDE}/{LOCK}?{hashlib.sha256(lock).hexdigest()[:8]}",
                    # These arrive while the runtime is starting.
                    "packages": [*KERNEL_NEEDS, *KERNEL_WHEELS, "padlib"],
                },
            }
        },
    }


def _extension(name: str) -> Path:
    for folder in map(Path, jupyter_path("labextensions", name)):
        if (folder / "package.json").exists():
            return folder
    raise CourseError(
        f"The JupyterLab extension {name} is missing. Run: pip install --force-reinstall "
        "jupyterlab_widgets jupyterlite-pyodide-kernel"
    )
