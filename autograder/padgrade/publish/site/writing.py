"""Put the site together."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from padgrade.course import imports
from padgrade.course.folder import Course
from padgrade.formats.archives import Files
from padgrade.publish import handout
from padgrade.publish.site import lite, pages, pyodide
from padlib.language import LANGUAGES


def write_site(
    folder: Path,
    course: Course | None,
    language: str | None,
    given: Path | None,
    tell: Callable[[str], None],
) -> list[str]:
    """Returns what the instructor should know. `given` is a distribution of Pyodide."""
    said: list[str] = []
    if course:
        handout.require_apart(folder, course)
    editions = _editions(course, language or handout.language_of_course(course), said)
    contents = {each.folder + name: data for each in editions for name, data in each.files.items()}
    said += [
        f"The site cannot read {name}, since its name has # or ? or % in it. Rename it."
        for name in editions[0].files
        if set(name) & set("#?%")
    ]
    with tempfile.TemporaryDirectory() as scratch:
        python = pyodide.Distribution(pyodide.runtime_folder(given, Path(scratch), tell), tell)
        _add_packages(python, course, said)
        files = lite.build(contents, python.finished(), Path(scratch))
    files |= {each.page: pages.front_page(each, editions).encode() for each in editions}
    files["lab/index.html"] = pages.with_bar(files["lab/index.html"], editions)
    files[".nojekyll"] = b""  # or GitHub Pages leaves out the names that start with "_"
    return said + handout.renew(folder, files, handout.SITE_RECORD)


def _editions(course: Course | None, first: str, said: list[str]) -> list[pages.Edition]:
    """The first language is at the top. Another has a folder, if any of its files differ."""
    files: Files = handout.notebooks(course, first, said)
    editions = [pages.Edition(first, files, "", "index.html")]
    for language in (each for each in LANGUAGES if each != first):
        theirs = handout.notebooks(course, language, [])
        folder = "" if theirs == files else f"{language}/"
        editions.append(pages.Edition(language, theirs, folder, f"index.{language}.html"))
    return editions


def _add_packages(python: pyodide.Distribution, course: Course | None, said: list[str]) -> None:
    python.add(lite.KERNEL_NEEDS)
    for module in (name.replace("-", "_") for name in lite.KERNEL_WHEELS):
        path = lite.kernel_wheel(module)
        python.add_wheel(path.name, path.read_bytes(), [module])
    python.add_wheel(*handout.student_wheel(), ["padlib", "padgrade"], ["ipywidgets", "numpy"])
    found = imports.in_course(course, "release") if course else []
    for package, assignment in {each.package: each.assignment for each in found}.items():
        if not python.add_for_import(package):
            said.append(
                f"{assignment} imports {package}, which the site lacks, so that import will fail "
                "there. If Pyodide's full distribution has it, name that with --pyodide."
            )
