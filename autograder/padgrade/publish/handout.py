"""The handout: the released notebooks, a wheel to run them with, and a note on installing it."""

import json
from collections.abc import Iterator
from pathlib import Path

import nbformat

from padcourse import exercises
from padcourse.building.lessons import CAPSTONE, START_PAGE, as_text, sources, student_notebook
from padgrade import authoring, diagnosis, errors, judge, student
from padgrade.course.assignments import read_cells
from padgrade.course.folder import Course
from padgrade.course.staff_material import require_fit_to_hand_out
from padgrade.errors import CourseError
from padgrade.formats import identity, wheel
from padgrade.formats.archives import Files
from padgrade.formats.cells import Cell, language_of
from padgrade.formats.files import atomic_write, digest, lesson_files, lessons_folder, paths_in
from padgrade.formats.stored import store, stored
from padlib.language import LANGUAGES, _, use_locale

WIDGETS = "ipywidgets>=7.7"  # Colab has 7.7, and shows no widgets if that is upgraded
FOR_STUDENTS = tuple(
    part.__name__ for part in (authoring, diagnosis, errors, exercises, judge, student)
)
NOTE = "INSTALL.txt"
HANDOUT_RECORD, SITE_RECORD = ".handout.json", ".site.json"  # each lists what is ours to replace


def write_handout(folder: Path, course: Course | None, language: str | None) -> list[str]:
    """Returns what the instructor should know."""
    said: list[str] = []
    if course:
        require_apart(folder, course)
    language = language or language_of_course(course)
    files = notebooks(course, language, said)
    wheel_name, content = student_wheel()
    with use_locale(language):
        files |= {wheel_name: content, NOTE: _note(wheel_name).encode()}
    return said + renew(folder, files, HANDOUT_RECORD)


def notebooks(course: Course | None, language: str, said: list[str]) -> Files:
    """What the course has released, or else the lessons."""
    return dict(_released(course, language, said)) if course else lesson_files(language)


def student_wheel() -> tuple[str, bytes]:
    return wheel.build(_is_for_students, [WIDGETS, *wheel.requirements(["numpy"])])


def renew(folder: Path, files: Files, record: str) -> list[str]:
    """Replace the files that `record` lists. One that was changed since is left, and named."""
    earlier, kept = stored(folder / record).get("files", {}), []
    for name, path in paths_in(folder).items():
        if not path.is_symlink() and digest({name: path.read_bytes()}) == earlier.get(name):
            path.unlink()
        elif path.is_symlink() or path.read_bytes() != files.get(name):
            kept.append(name)
    store(folder / record, {"files": {name: digest({name: data}) for name, data in files.items()}})
    for name in files.keys() - kept:
        atomic_write(folder / name, files[name])
    said = []
    if changed := [name for name in kept if name in files or name in earlier]:
        said.append(
            "These were changed, and are left as they are. Delete them and run this again before "
            f"you hand it out: {', '.join(changed[:20])}."
        )
    if others := [name for name in kept if name not in changed]:
        said.append(
            "These are no part of it, and are left as they are. Check that they belong: "
            f"{', '.join(others[:20])}."
        )
    return said


def require_apart(folder: Path, course: Course) -> None:
    folder = folder.resolve()
    own = [course.path(step) for step in ("source", "release", "submitted", "autograded")]
    if course.root.is_relative_to(folder) or any(map(folder.is_relative_to, own)):
        raise CourseError(f"{folder} holds the course's own files. Give a new folder.")


def _is_for_students(path: str) -> bool:
    module = path.removesuffix(".py").replace("/", ".")
    is_top = path.count("/") == 1 and path.endswith(("__init__.py", "py.typed"))
    is_library = path.startswith("padlib/") and not path.endswith(".po")
    return is_top or is_library or module.startswith(FOR_STUDENTS)


def language_of_course(course: Course | None) -> str:
    paths = sorted(course.path("release").glob("*/*.ipynb")) if course else []
    return language_of(read_cells(paths[0])) if paths else "en"


def _released(course: Course, language: str, said: list[str]) -> Iterator[tuple[str, bytes]]:
    """An assignment that is one notebook of its own name needs no folder."""
    lessons, found = lesson_files(language), set()
    for assignment in course.assignments():
        require_fit_to_hand_out(course, assignment)
        folder = course.path("release", assignment)
        files = {name: path.read_bytes() for name, path in paths_in(folder).items()}
        if not files:
            said.append(f"{assignment} is left out. To release it: padgrade release {assignment}")
        is_alone = list(files) == [f"{assignment}.ipynb"]
        for name, data in files.items():
            if name in lessons and language_of(read_cells(folder / name)) != language:
                if translated := _in_language(folder / name, language):
                    data = translated
                else:
                    said.append(f"{assignment}/{name} was edited here, so it keeps its language.")
            place = name if is_alone else f"{assignment}/{name}"
            found.add(place)
            yield place, data
    if not found:
        raise CourseError(f"Nothing is released in {course.root}. Run: padgrade release")
    if found >= core_lessons():  # the start page links them all
        del lessons[f"{CAPSTONE}.ipynb"]  # a course hands out its own, or none
        if f"{CAPSTONE}.ipynb" not in found:
            lessons[f"{START_PAGE}.ipynb"] = _without_capstone(lessons[f"{START_PAGE}.ipynb"])
        yield from ((name, lessons[name]) for name in lessons.keys() - found)


def core_lessons() -> set[str]:
    """The files of all but the capstone, which a course may lack or hold back."""
    return {f"{path.stem}.ipynb" for path in sources() if path.stem != CAPSTONE}


def _without_capstone(start_page: bytes) -> bytes:
    notebook = nbformat.reads(start_page.decode(), as_version=4)
    for cell in notebook.cells:
        cell.source = "\n".join(line for line in cell.source.split("\n") if CAPSTONE not in line)
    return as_text(notebook).encode()


def _in_language(path: Path, language: str) -> bytes | None:
    """A released lesson in another language, unless it has been edited."""
    cells = read_cells(path)
    if path.stem == CAPSTONE:
        source, code = next(s for s in sources() if s.stem == CAPSTONE), identity.course_code(cells)
        given = {each: as_text(student_notebook(source, each, code)).encode() for each in LANGUAGES}
    else:
        given = {each: (lessons_folder(each) / path.name).read_bytes() for each in LANGUAGES}
    versions = ([Cell.read(cell) for cell in json.loads(data)["cells"]] for data in given.values())
    return given[language] if cells in versions else None


def _note(wheel_name: str) -> str:
    steps = [
        _("You need Python 3.11 or later. In a terminal, go to this folder and run:"),
        f"    python -m pip install {wheel_name} jupyterlab\n    python -m jupyterlab",
        _("Then open a notebook. If you have Jupyter already, install the .whl file alone there."),
        _("In Colab, VS Code or JupyterHub, put that file beside the notebook, and run this cell:"),
        f"    %pip install {wheel_name}",
    ]
    return "\n\n".join(steps) + "\n"
