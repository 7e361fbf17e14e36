"""Build the site: JupyterLite's JupyterLab, with the course's files and Pyodide in it."""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_path

from padgrade.course.folder import Course
from padgrade.course.imports import imports_in
from padgrade.course.leaks import SITE_MANIFEST
from padgrade.errors import CourseError
from padgrade.formats.files import Files, atomic_write, paths_in
from padgrade.publish.handout import Say, student_wheel, update_folder
from padgrade.publish.site.pages import TEMPLATES, Edition, Introduction, pages
from padgrade.publish.site.pyodide import Distribution, run_step, runtime_folder
from padgrade.student import EXTENSIONS

KERNEL = "@jupyterlite/pyodide-kernel-extension"
WIDGETS = "@jupyter-widgets/jupyterlab-manager"
KERNEL_NEEDS = ("micropip", "comm", "jedi", "ipython", "ipython-pygments-lexers")
KERNEL_WHEELS = ("piplite", "ipykernel", "pyodide-kernel")
PACKAGES = (*KERNEL_NEEDS, *KERNEL_WHEELS, "padlib")  # loaded at every start
MODULES = ("piplite", "pyodide_kernel", "padgrade.publish.site.kernel", "padlib.widgets")  # too
PYODIDE = "static/pyodide"


def write_site(
    folder: Path,
    by_language: dict[str, Files],
    introduce: Callable[[Files], Introduction],
    python: Files,
    say: Say,
) -> None:
    """Write a site of these files in `folder`, which runs the Pyodide whose files are `python`.

    The first language is at the top. Another has a folder, if any of its files differ.
    """
    (first, top), *others = by_language.items()
    editions = [Edition(first, top, "", "index.html")]
    for language, theirs in others:
        inside = "" if theirs == top else f"{language}/"
        editions.append(Edition(language, theirs, inside, f"index.{language}.html"))
    for name in (name for name in top if set(name) & set("#?%")):
        say(f"The site cannot read {name}, since its name has # or ? or % in it. Rename it.")
    contents = {each.folder + name: data for each in editions for name, data in each.files.items()}
    with tempfile.TemporaryDirectory() as scratch:
        files = _jupyterlite(contents, Path(scratch))
    [worker] = (_extension(KERNEL) / "static").glob("comlink.worker.*.js")
    files |= {f"{PYODIDE}/{name}": data for name, data in (python | _scripts(worker.name)).items()}
    files |= pages(editions, introduce, files["lab/index.html"], worker.name)
    files[".nojekyll"] = b""  # or GitHub Pages leaves out the names that start with "_"
    update_folder(folder, files, SITE_MANIFEST, say)


def browser_python(given: Path | None, course: Course | None, say: Say) -> Files:
    """Return Pyodide's files, with the kernel, the student's wheel and what the course imports.

    `given` is a distribution to use in place of the pinned one.
    """
    found = imports_in(course, "release") if course else []
    imports = {package: assignment for package, _statement, assignment in found}
    with tempfile.TemporaryDirectory() as scratch:
        python = Distribution(runtime_folder(given, Path(scratch)))
        python.add(KERNEL_NEEDS)
        for module in (name.replace("-", "_") for name in KERNEL_WHEELS):
            path = max((_extension(KERNEL) / "static/pypi").glob(f"{module}-*.whl"))
            python.add_wheel(path.name, path.read_bytes(), [module])
        python.add_wheel(*student_wheel(), ["padlib", "padgrade"], ["ipywidgets", "numpy"])
        python.compile(MODULES)
        for module, assignment in imports.items():
            if not python.add_for_import(module):
                say(
                    f"{assignment} imports {module}, which the site lacks, so that import will "
                    "fail there. If Pyodide's full distribution has it, name that with --pyodide."
                )
    return python.finished()


def _scripts(worker: str) -> Files:
    """Return the module that starts Python, and a kernel's worker that does so at once."""
    start = TEMPLATES.get_template("python.js").render(packages=PACKAGES, modules=MODULES)
    spare = f'import "./python.js";\nimport "../../extensions/{KERNEL}/static/{worker}";\n'
    return {"python.js": start.encode(), "spare.js": spare.encode()}


def _jupyterlite(contents: Files, scratch: Path) -> Files:
    """Run JupyterLite's own build, with `contents` in the lab's list of files."""
    for name, data in contents.items():
        atomic_write(scratch / "contents" / name, data)
    project, output = scratch / "project", scratch / "output"
    extensions = [_extension(KERNEL), _extension(WIDGETS), *EXTENSIONS.iterdir()]
    options = {
        "apps": ["lab"],
        "contents": [str(scratch / "contents")],
        "ignore_contents": [],
        "output_dir": str(output),
        "no_sourcemaps": True,
        "no_unused_shared_packages": True,
        "ignore_sys_prefix": True,  # or nbgrader's extensions would be copied too
        "federated_extensions": [*map(str, extensions)],
    }
    atomic_write(project / "jupyter_lite_config.json", json.dumps({"LiteBuildConfig": options}))
    settings = {"jupyter-lite-schema-version": 0, "jupyter-config-data": _settings()}
    atomic_write(project / "jupyter-lite.json", json.dumps(settings))
    run_step("Building JupyterLite", [sys.executable, "-Pm", "jupyterlite_core", "build"], project)
    return {name: path.read_bytes() for name, path in paths_in(output).items()}


def _settings() -> dict[str, Any]:
    return {
        "appName": "padlib",
        "exposeAppInBrowser": True,  # for the bar's buttons
        "disabledExtensions": [
            # It wipes ?path= from the address, and traps the Back button. bar.js does its work.
            "@jupyterlite/application-extension:opener",
            "@jupyterlab/apputils-extension:splash",  # its animation takes time from Python's start
        ],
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
                "pyodideUrl": f"./{PYODIDE}/python.js",
                "disablePyPIFallback": True,
                "loadPyodideOptions": {"packages": PACKAGES},  # so that it installs none of them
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
