"""Release an assignment's modules and pytest tests.

The rest of padgrade, and nbgrader's gradebook, know an assignment as notebooks. So the modules and
their tests are also written as one: a cell for each file, and a test cell for each mark.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from padgrade import code
from padgrade.authoring.declarations import FILE
from padgrade.authoring.keys import for_students, read_key
from padgrade.course import tasks
from padgrade.course.assignments import MODULES, editable_files
from padgrade.course.folder import Course
from padgrade.course.homework import Homework, cleared
from padgrade.course.staff_material import require_sound_delimiters
from padgrade.errors import CourseError
from padgrade.execution.process import CannotRun
from padgrade.execution.pytests import list_tests
from padgrade.formats.cells import Cell, CellType, Role, as_file, file_cell, made_cell
from padgrade.formats.files import atomic_write
from padgrade.formats.text import read_text
from padgrade.judge.tested import MARKS, Listed
from padgrade.student.checking import SCRIPT
from padgrade.submission.modules import asked_for

SCRIPT_TEXT = '''\
"""Check your work.

In a terminal:    python {script}
For one check:    python {script} {first}
In a notebook:    %run {script}

It needs the padlib wheel that came with this folder. Grading does not use this file.
"""

from padgrade import use_examples
from padgrade.student.script import main

{examples}
if __name__ == "__main__":
    main(__file__, {modules!r}, {points!r}, {tests!r})
'''
PYTEST_INI = "[pytest]\npythonpath = .\nmarkers =\n" + "".join(
    f"    {marker}: {meaning}\n" for marker, meaning in MARKS.items()
)


def write_files(course: Course, homework: Homework, staged: Path) -> None:
    """Replace the copies of the source's Python files with what students get of them."""
    source, delimiters = course.path("source", staged.name), homework.delimiters
    editable = (name for name in editable_files(course, staged.name) if name.endswith(".py"))
    for name in dict.fromkeys([*homework.modules, *editable]):
        if (staged / name).is_file():
            text = read_text(staged / name)
            require_sound_delimiters(delimiters, source / name, [Cell(CellType.CODE, text)])
            _require_ended(homework, source / name, text)
            atomic_write(staged / name, cleared(delimiters, text))
    for name, (public, _hidden) in homework.split_tests.items():
        if delimiters.hidden_tests.begin in public:
            raise CourseError(
                f"{source / name} has {delimiters.hidden_tests.begin}. In a pytest file, put "
                "@pytest.mark.hidden above each function that students should not get."
            )
        (staged / name).unlink(missing_ok=True)
        if public:
            atomic_write(staged / name, public)
    if homework.declarations:
        (staged / FILE).unlink(missing_ok=True)


def _require_ended(homework: Homework, path: Path, text: str) -> None:
    """Refuse a solution region that has no last line, or that leaves no valid Python when cut."""
    (begin, end), text = homework.delimiters.solution, homework.delimiters.respelt(text)
    marks = [
        (n, line) for n, line in enumerate(text.split("\n"), 1) if begin in line or end in line
    ]
    for (number, line), (_next, following) in zip(marks, [*marks[1:], (0, begin)], strict=False):
        if begin in line and begin in following:
            raise CourseError(f"{path}, line {number}: this has no {end} below it. Add that line.")
    if code.parse(text) and not code.parse(cleared(homework.delimiters, text)):
        raise CourseError(
            f"{path} is not valid Python once its solutions are cut out. Put whole statements "
            f"between {begin} and {end}, and indent those two lines as the code between them is."
        )


def make_cells(
    course: Course, homework: Homework, staged: Path, keys: Mapping[str, str]
) -> list[Cell]:
    """Return the cells that stand for the modules, for the drivers in `keys` and for the tests."""
    cells = [file_cell(name, stub, Role.ANSWER) for name, stub in homework.stubs.items()]
    cells = [replace(cell, released=cell.source) for cell in cells]
    for name, key in ((name, read_key(text)) for name, text in keys.items()):
        if key.driver:
            names = code.identifiers(key.driver.source) | set(key.driver.of.split("."))
            cells.append(_test_cell(homework, name, f'check("{name}")', key.points, names))
    for name, (public, _hidden) in homework.split_tests.items():
        cells.append(
            replace(file_cell(name, homework.tests[name], Role.READ_ONLY), released=public)
        )
    cells += _pytest_cells(course, homework, staged.name) if homework.tests else []
    for name, count in Counter(cell.grade_id for cell in cells).items():
        if count > 1:
            raise CourseError(f"{staged.name} has {count} checks called {name}. Rename one.")
    return cells


def _test_cell(
    homework: Homework, name: str, source: str, points: float, names: set[str], **facts: object
) -> Cell:
    """Return a test cell, which records the definitions in the modules that are among `names`."""
    defined = {name for text in homework.stubs.values() for name in code.defined(text)}
    cell = made_cell(name, source, Role.TEST, points, uses=sorted(names & defined), **facts)
    return replace(cell, released="" if facts.get("hidden") else source)


def _pytest_cells(course: Course, homework: Homework, assignment: str) -> Iterator[Cell]:
    source = course.path("source", assignment)
    with contextlib.closing(tasks.solution_process(course, assignment, homework)) as process:
        try:
            listing = list_tests(process)
        except CannotRun as cause:
            raise CourseError(f"{assignment} was not released: {cause}") from None
    for error in listing.errors:
        raise CourseError(f"{source}/{error}\npytest cannot collect that file. Fix that line.")
    blocks = [block for text in homework.tests.values() for block in code.blocks(text)]
    public = {name: parts.public for name, parts in homework.split_tests.items()}
    for test, name in zip(listing.tests, _names(listing.tests), strict=True):
        file, *path = test.id.split("::")
        if problem := _problem_with(test, public.get(file, "")):
            raise CourseError(f"{source / file}, line {test.line}: {problem}")
        own = (blocks[index] for index in code.needed_for(path, blocks, code.identifiers))
        names, facts = code.identifiers("\n".join(own)), {"hidden": test.hidden[0]}
        yield _test_cell(
            homework, name, f"# {test.id}", test.points[0], names, pytest=test.id, **facts
        )


def _names(tests: tuple[Listed, ...]) -> Iterator[str]:
    """Yield each function's name; if another has it too, with its class or else its file."""

    def choices(test: Listed) -> list[str]:
        file, *path = test.id.split("::")
        return [path[-1], "-".join(path), "-".join([PurePosixPath(file).stem, *path])]

    uses = Counter(name for test in tests for name in set(choices(test)))
    return (next((name for name in choices(t) if uses[name] == 1), choices(t)[0]) for t in tests)


def _problem_with(test: Listed, public: str) -> str:
    """Return why a test cannot be released, or "". `public` is what students get of its file."""
    _file, *path = test.id.split("::")
    if len(test.points) > 1 or len(test.hidden) > 1:
        return (
            f"the cases of {path[-1]} have different points, or only some are hidden. A function "
            "is marked as a whole, so put those cases in a function of their own."
        )
    if test.points[0] < 0:
        return "points takes one number, 0 or more, as in @pytest.mark.points(2)."
    own = [block for block in code.blocks(public) if path[0] in code.defined(block)]
    if test.hidden[0] and re.search(rf"\bdef {path[-1]}\(", "\n".join(own)):
        return f"students would get {path[-1]}. Put @pytest.mark.hidden right above it."
    return test.problem


def write_checks(
    staged: Path, cells: list[Cell], keys: Mapping[str, str], points: Mapping[str, float]
) -> None:
    """Write the cells in the release, with the script by which students check their work."""
    atomic_write(staged / MODULES, as_file([replace(c, source=c.released) for c in cells]))
    shown = [cell for cell in cells if cell.is_test and not cell.is_hidden]
    worth = {name: read_key(keys[name]).points for name in keys}
    worth |= {cell.grade_id: round(points[cell.grade_id], 4) for cell in shown}
    if not worth:
        return
    if (staged / SCRIPT).exists():
        raise CourseError(
            f"{staged.name} has a {SCRIPT}, and the release writes one. Rename yours."
        )
    lines = (f"use_examples({for_students(keys[name], worth[name])!r})\n" for name in keys)
    text = SCRIPT_TEXT.format(
        script=SCRIPT,
        first=next(iter(worth)),
        examples="".join(lines),
        modules={c.file: asked_for(c.source) for c in cells if c.is_answer},
        points=worth,
        tests={cell.grade_id: cell.pytest_id for cell in shown if cell.pytest_id},
    )
    atomic_write(staged / SCRIPT, text)
    if any(cell.pytest_id for cell in shown) and not (staged / "pytest.ini").exists():
        atomic_write(staged / "pytest.ini", PYTEST_INI)
