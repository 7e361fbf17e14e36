"""Reading a course without nbgrader gives what nbgrader would, and the gradebook's transactions."""

import sqlite3
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbgrader import preprocessors
from nbgrader.converters import GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import find_all_files
from traitlets.utils.importstring import import_item

from padgrade.course import database
from padgrade.course.assignments import read_cells
from padgrade.course.config import CONFIG, RELEASE_STEPS, load_config
from padgrade.course.folder import SEED, SETTINGS, Course
from padgrade.course.staff_material import Delimiters
from padgrade.errors import CourseError
from padgrade.formats.cells import Cell
from support import LESSON

CHANGED = """
c.CourseDirectory.source_directory = "masters"
c.CourseDirectory.feedback_directory = "/elsewhere/back"
c.CourseDirectory.directory_structure = "{student_id}/{nbgrader_step}/{assignment_id}"
c.CourseDirectory.db_url = "sqlite:///marks.db"
c.CourseDirectory.course_id = " padding101 "
c.CourseDirectory.ignore.append("*.csv")
c.ClearSolutions.begin_solution_delimeter = "ANSWER"
c.ClearHiddenTests.end_test_delimeter = "SHOWN"
c.NbGraderPreprocessor.begin_mark_scheme_delimeter = "SCHEME"
"""


def empty_course(root, config=""):
    for name, text in {SETTINGS: "format = 1", SEED: "seed", CONFIG: config}.items():
        (root / name).write_text(text)
    return Course.open(root)


@pytest.mark.filterwarnings("ignore:Config option")
@pytest.mark.parametrize("config", ["", CHANGED], ids=["defaults", "changed"])
def test_the_settings_are_those_that_nbgrader_reads(tmp_path, config):
    course = empty_course(tmp_path, config)
    ours, theirs = course.layout, CourseDirectory(config=load_config(course.root)[0])
    assert (ours.db_url, ours.ignore) == (theirs.db_url, theirs.ignore)
    assert ours.course_id == (theirs.course_id or "default_course")
    for step in ours.folders:
        path = theirs.format_path(getattr(theirs, f"{step}_directory"), "ann", "hw")
        assert course.path(step, "hw", "ann") == Path(path)

    steps = {"ClearSolutions": "solution", "ClearHiddenTests": "test"}
    steps["ClearMarkScheme"] = "mark_scheme"
    for region, (name, kind) in zip(Delimiters.of(course), steps.items(), strict=True):
        step = getattr(preprocessors, name)(config=course.config)
        assert region == tuple(getattr(step, f"{end}_{kind}_delimeter") for end in ("begin", "end"))

    source = course.path("source", "hw")
    names = "a.py a.pyc a.csv .b.csv a.ipynb .b.ipynb feedback/x/y d/__pycache__/z d/e [x]/a.pyc"
    for name in names.split():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).touch()
    copied = find_all_files(str(source), [*theirs.ignore, "*.ipynb"])
    assert ours.data_files(source) == sorted(map(Path, copied))


def test_a_setting_of_the_wrong_type_is_named(tmp_path):
    with pytest.raises(CourseError, match=r"c\.CourseDirectory\.ignore is 3"):
        empty_course(tmp_path, "c.CourseDirectory.ignore = 3")


def test_the_release_steps_are_nbgraders_with_two_of_ours():
    steps = [import_item(name) for name in RELEASE_STEPS if not name.endswith("AddExamples")]
    theirs = GenerateAssignment.preprocessors.default()
    assert all(issubclass(*pair) for pair in zip(steps, theirs, strict=True))


def test_cells_are_read_as_nbformat_reads_them(tmp_path):
    pasted = {"a.svg": {"image/svg+xml": "<svg>\n</svg>", "application/json": ["x", "y"]}}
    cell = nbformat.v4.new_markdown_cell("a\nb", attachments=pasted)
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "a.ipynb")
    assert read_cells(tmp_path / "a.ipynb") == [Cell.read(cell)]


def test_a_handout_with_no_course_loads_no_database():
    code = "import sys, padgrade.publish.handout; sys.exit('sqlalchemy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


BOTH_IN_ONE_PROCESS = """
import sys
from pathlib import Path
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.staff_material import Delimiters

course = Course.open(Path.cwd())
assignment = Assignment.open(course, sys.argv[1])
assert assignment.tests and Delimiters.of(course) and not assignment.unreleased()
slow = {"nbgrader", "nbformat", "nbconvert", "sqlalchemy.orm", "IPython"}
slow.add("padgrade.execution.process")
assert not slow & sys.modules.keys(), slow & sys.modules.keys()

from padgrade.execution import tuning

tuning.skip_unused_parser()
tuning.collect_garbage_seldom()

from nbgrader.converters import Autograde
from nbgrader.preprocessors import LockCells
from traitlets.config import PyFileConfigLoader

stock = Autograde.start
config = PyFileConfigLoader("nbgrader_config.py", ".").load_config()
assert Autograde.start.__wrapped__ is stock
assert LockCells in config.GenerateAssignment.preprocessors
"""


def test_padgrade_opens_a_course_without_nbgrader_which_still_gets_the_hooks(small_course):
    command = [sys.executable, "-c", BOTH_IN_ONE_PROCESS, LESSON]
    subprocess.run(command, cwd=small_course, check=True)


def test_a_transaction_is_whole_and_reading_changes_nothing(tmp_path):
    course, file = empty_course(tmp_path), tmp_path / "gradebook.db"

    def tables():
        with course.transaction() as db:
            return db.exec_driver_sql("select name from sqlite_master").scalars().all()

    assert tables() == [] and not file.exists()
    with course.transaction(write=True) as db:
        db.exec_driver_sql("create table kept (x)")
    with pytest.raises(KeyError), course.transaction(write=True) as db:
        db.exec_driver_sql("create table undone (x)")
        raise KeyError
    before = file.read_bytes()
    file.chmod(0o444)
    assert tables() == ["kept"] and file.read_bytes() == before


def test_a_writer_takes_the_lock_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT", 0.01)
    course, other = empty_course(tmp_path), sqlite3.connect(tmp_path / "gradebook.db")
    other.execute("begin immediate")
    with pytest.raises(CourseError, match="database is locked"), course.transaction(write=True):
        pass
    other.close()
