"""What a release leaves out, what it must still ship, and where staff's files may be written."""

import bz2
import gzip
import io
import os
import random
import shutil
import tarfile
import textwrap
from pathlib import Path

import nbformat
import pytest
from nbformat import v4
from pygments import formatters, highlight, lexers

from own import CIRCULAR, OWN, declare, set_assignment
from padgrade.course import releasing
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.leaks import Secrets, solved_copies
from padgrade.course.staff_material import Delimiters, require_sound_delimiters
from padgrade.course.tasks import grading_task
from padgrade.errors import CourseError
from padgrade.execution.task import grade_files
from padgrade.formats.cells import Cell, CellType
from padgrade.formats.files import atomic_write, paths_in
from padgrade.judge.verdict import State
from support import (
    LESSON,
    NAME,
    POSIX,
    blank,
    cell,
    editing,
    grade,
    hand_in,
    own_test,
    padgrade,
    posix,
    saved,
    settle,
    solved,
    zipped,
)

HIDDEN = "assert split_padding(101) == (50, 51)"
FIB = "    a, b = 0, 1\n    for _ in range(n):\n        a, b = b, a + b\n    return a"
SCHEME = "兩分：說明多出來的一格補在哪一邊，並舉出一個例子"
PROSE = cell(solved(), "why_ports_differ").source


def unmarked(text):
    return "\n".join(line for line in text.split("\n") if " SOLUTION" not in line)


def answer(name):
    return unmarked(cell(solved(), f"{name}_answer").source)


CODE = "\n\n".join(map(answer, ("split_padding", "same_padding", "pad_same")))


def solved_by_hand():
    notebook = solved()
    for each in notebook.cells:
        each.source = unmarked(each.source)
    return notebook


def tarred(files, mode="w:gz"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as tar:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def pdf(text):
    """A page whose text is in hexadecimal, so that only a reader of PDFs finds it."""
    lines = "".join(f"<{line.encode().hex()}> Tj T* " for line in text.split("\n"))
    page = f"BT /F 8 Tf 9 TL 20 780 Td {lines}ET"
    return f"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier>>>>>>>> endobj
4 0 obj <</Length {len(page)}>> stream\n{page}\nendstream endobj
trailer <</Root 1 0 R>>""".encode()


NOISE = random.Random(0).randbytes(3 * 2**20)
SECRET = {
    "copy.py": CODE.encode(),
    "one.py": answer("split_padding").encode(),
    "windows.txt": CODE.replace("\n", "\r\n").replace("    ", "\t").encode("utf-16"),
    "page.html": highlight(CODE, lexers.PythonLexer(), formatters.HtmlFormatter()).encode(),
    "export.md": f"# Padding\n\n```python\n{CODE}\n```\n".encode(),
    "print.pdf": pdf(CODE),
    "essay.txt": textwrap.fill(unmarked(PROSE), 40).encode(),
    "backup.zip": zipped({"old/a.ipynb": solved_by_hand()}),
    "nested.zip": zipped({"data.csv": b"1,2", "inner.dat": zipped({"a.py": CODE.encode()})}),
    "backup.tar.gz": tarred({"big.bin": NOISE, "a.py": CODE.encode()}),
    "backup.tar.xz": tarred({"a.zip": zipped({"a.py": CODE.encode()})}, "w:xz"),
    "a.py.gz": gzip.compress(CODE.encode()),
    "a.py.bz2": bz2.compress(CODE.encode()),
    "pictured.zip": zipped({"a.ipynb": b" " * 2**21 + saved(solved_by_hand())}),
    "work.py~": CODE.encode(),
    "#work.py#": CODE.encode(),
    "sub/folder/a.json": saved(solved_by_hand()),
    "solutions.py": b"split_padding = lambda t: (t >> 1, t + 1 >> 1)",
    "more_checks.py": f"from work import *\n\n\ndef test_it():\n    {HIDDEN}\n".encode(),
    "marking.txt": f"給助教的說明\n{SCHEME}\n".encode("cp950"),
    f"{LESSON}-Copy1.ipynb": None,  # of the source
    f"{LESSON}_done.ipynb": saved(solved_by_hand()),
    "solved.ipynb": saved(solved()),
    "b.ipynb": saved(solved_by_hand()),
    "checks.py": b"import graders\nCASES = 'cases/*.json'",  # the hidden test imports it
    "cases/1.json": b"[7, 3, 4]",  # and that names this
    "graders/__init__.py": b"",
    "graders/unused.py": b"A = 1",
    "run_me.py": b"B = 2",
    "solutions/helpers.py": b"C = 3",
    "hw_soln.py": b"D = 4",
    "test_hidden.py": b"E = 5",
    "answer_key.jpg": NOISE[:99],
    "next_week.py": f"def fib(n):\n{FIB}".encode(),
    "scratch.ipynb": saved(v4.new_notebook(cells=[v4.new_code_cell(CODE)])),
    "linked.txt": None,  # to the seed
    "marks.sqlite": None,
}
ORDINARY = {
    "data.csv": b"n,k,s\n" + b"5,3,2\n" * 500_000,
    "answers.csv": b"respondent,answer\n1,yes\n",
    "weights.bin": NOISE,
    "pictures.zip": zipped({"a.png": NOISE[:999], "labels.txt": b"cat"}),
    "damaged.zip": zipped({"a.txt": b"a"})[:-9],
    "helpers.py": b"import numpy as np\n\ndef show(total):\n    print(total // 2)\n",
    "starter.py": cell(blank(), "same_padding_answer").source.encode(),
    "questions.json": saved(blank()),
    "reading.pdf": pdf("Padding keeps the size."),
    "resolution.md": b"Use a high one.",
    "tour.ipynb": saved(v4.new_notebook(cells=[v4.new_code_cell("print(1)")])),
    "empty.txt": b"",
}


@pytest.fixture
def course(small_course):
    return small_course


def release(course, name=LESSON):
    return releasing.release(Course.open(course), name, prove=False)


def task(begin, end):
    made = v4.new_markdown_cell(
        f"Explain.\n{begin}\n{SCHEME}\n{end}", metadata=own_test("").metadata
    )
    made.metadata.nbgrader.update(grade=False, task=True, grade_id="task")
    return made


@pytest.fixture(scope="module")
def cluttered(course_with):
    """A course with every file above in its source, and what `release` said."""
    course = course_with(LESSON)
    with editing(course) as notebook:
        uses = "import checks, helpers\n%run run_me.py\nopen('answers.csv')"
        region = "### BEGIN HIDDEN TESTS\n{}\n### END HIDDEN TESTS\n".format
        hidden = own_test(region(uses) + region(HIDDEN))
        notebook.cells.append(v4.new_markdown_cell("See helpers.py and answers.csv."))
        notebook.cells += [hidden, task("=== BEGIN MARK SCHEME ===", "=== END MARK SCHEME ===")]
    source, later = course / "source" / LESSON, cell(solved(), "split_padding_answer")
    later.source = f"def fib(n):\n    ### BEGIN SOLUTION\n{FIB}\n    ### END SOLUTION"
    atomic_write(course / "source/later/later.ipynb", saved(v4.new_notebook(cells=[later])))
    for name, data in (SECRET | ORDINARY).items():
        if data is not None:
            atomic_write(source / name, data)
    shutil.copy(source / NAME, source / f"{LESSON}-Copy1.ipynb")
    shutil.copy(course / "gradebook.db", source / "marks.sqlite")
    (os.symlink if POSIX else shutil.copy)(course / "secret_seed", source / "linked.txt")
    return course, padgrade("release", LESSON, "--course", course)


def test_a_release_ships_the_ordinary_files_alone_and_lists_them(cluttered):
    course, said = cluttered
    shipped = paths_in(course / "release" / LESSON)
    assert shipped.keys() == {NAME, *ORDINARY}
    listed, left_out = said.split("\n", 1)
    assert set(listed.rpartition(": ")[2].split(", ")) == shipped.keys()
    assert [name for name in SECRET if f"{Path(name)} is left out" not in left_out] == []


@pytest.mark.parametrize(
    "place", ["release", pytest.param("release/linked", marks=posix), "handout"]
)
def test_a_file_that_is_added_by_hand_stops_the_handout(course, tmp_path, place):
    folder = course / "release" / LESSON if place == "release" else tmp_path / place
    atomic_write(folder / "backup.zip", SECRET["backup.zip"])
    if place == "release/linked":
        (course / "release" / LESSON / "linked").symlink_to(folder)
    said = padgrade("handout", tmp_path / "handout", "--course", course, fails=True)
    assert "backup.zip has a solution" in said and not (tmp_path / "handout" / NAME).exists()


def test_a_solution_in_a_scratch_cell_stops_the_release_unless_it_is_meant(course):
    with editing(course) as notebook:
        notebook.cells.insert(0, v4.new_code_cell(answer("split_padding")))
    with pytest.raises(CourseError, match="cell 1 repeats a solution"):
        release(course)
    with editing(course) as notebook:
        notebook.cells[0].metadata = own_test("").metadata
        notebook.cells[0].metadata.nbgrader.grade = False
        del notebook.cells[0].metadata.nbgrader["points"]
    release(course)


def test_instructions_may_give_the_code_to_type_below_them(course):
    words = "Type this into the cell below, run it, and see what it gives for an odd total. " * 2
    with editing(course) as notebook:
        notebook.cells.insert(0, v4.new_markdown_cell(f"{words}\n```\n{CODE}\n```"))
    earlier = v4.new_notebook(cells=[cell(solved(), "split_padding_answer")])
    earlier.cells[0].metadata.nbgrader.grade_id = "warm_up"
    atomic_write(course / "source" / LESSON / "00_warm_up.ipynb", saved(earlier))
    assert not Secrets.of(Course.open(course), LESSON).strays
    (course / "source" / LESSON / "00_warm_up.ipynb").unlink()
    release(course)
    with editing(course) as notebook:
        notebook.cells.append(notebook.cells.pop(0))
    with pytest.raises(CourseError, match="repeats a solution"):
        release(course)


def test_what_only_hidden_tests_name_is_there_in_grading(cluttered):
    files = grading_task(Assignment.open(Course.open(cluttered[0]), LESSON)).files
    assert files.keys() & SECRET.keys() == {
        "checks.py", "cases/1.json", "graders/__init__.py", "graders/unused.py", "run_me.py",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("rest", "is_stray"), [("", True), ("\nprint(slope)", True), ("\nangle = atan(slope)", False)]
)
def test_a_cell_that_is_little_but_a_short_solution(course, rest, is_stray):
    line = "slope = np.polyfit(x, y, 1)[0]"
    with editing(course) as notebook:
        cell(notebook, "split_padding_answer").source = line
        notebook.cells.append(v4.new_code_cell(line + rest))
    assert bool(Secrets.of(Course.open(course), LESSON).strays) == is_stray


def test_a_heading_of_hidden_tests_must_hide_them():
    def check(text, type=CellType.CODE):
        require_sound_delimiters(Delimiters(), NAME, [Cell(type, text)])

    for start in ("### HIDDEN TESTS", "### BEGIN TESTS HIDDEN", "# hidden tests: start"):
        with pytest.raises(CourseError, match="hides nothing"):
            check(f"{start}\n{HIDDEN}\n### END")
    check(f"# Hidden tests\n### BEGIN HIDDEN TESTS\n{HIDDEN}\n### END HIDDEN TESTS\nprint(1)")
    check("assert f(1)\n# Hidden tests")
    check("# Hidden tests\nThere are some (three).", CellType.MARKDOWN)


def test_a_modules_solution_region_never_ships(course):
    region = "def f():\n    ### BEGIN SOLUTION\n    return 1\n    ### END SOLUTION\nA = 1\n"
    atomic_write(course / "source" / LESSON / "mod.py", region)
    settle(course, f'[assignments.{LESSON}]\npublic = ["mod.py"]')
    release(course)
    stub = "def f():\n    # YOUR CODE HERE\n    raise NotImplementedError()\nA = 1\n"
    assert (course / "release" / LESSON / "mod.py").read_text() == stub


def test_a_hidden_test_cannot_compare_with_a_copy_of_the_solution(course):
    with editing(course) as notebook:
        notebook.cells.append(own_test("# BEGIN HIDDEN TESTS\nimport ref\n# END HIDDEN TESTS"))
    atomic_write(course / "source" / LESSON / "ref.py", CODE)
    with pytest.raises(CourseError, match=r"ref\.py, which is kept out of grading"):
        releasing.release(Course.open(course), LESSON)


def test_a_secret_in_one_students_error_stops_no_feedback(course, tmp_path):
    error = f"def split_padding(total): raise OSError({HIDDEN[::-1]!r}[::-1])"
    with editing(course) as notebook:
        notebook.cells.append(own_test(f"# BEGIN HIDDEN TESTS\n{HIDDEN}\n# END HIDDEN TESTS"))
    release(course)
    hand_in(course, "s1", saved(solved(split_padding=error)))
    grade(course)
    assert HIDDEN not in (course / "feedback/s1" / LESSON / f"{LESSON}.html").read_text()
    options = ["--format", "zip", "--output", tmp_path / "f.zip", "--provisional"]
    padgrade("feedback", LESSON, "--course", course, *options)


def test_an_answer_gains_nothing_from_a_file_that_hidden_tests_use(course):
    test = "# BEGIN HIDDEN TESTS\nimport grader\nassert total == grader.WANTED\n# END HIDDEN TESTS"
    with editing(course) as notebook:
        notebook.cells = [cell(notebook, "split_padding_answer"), own_test(test, "t")]
    atomic_write(course / "source" / LESSON / "grader.py", "WANTED = 6651")
    release(course)
    task = grading_task(Assignment.open(Course.open(course), LESSON))
    work = nbformat.read(course / "release" / LESSON / NAME, as_version=4)
    for text, share, state in [
        ("total = 6651", 1, State.JUDGED),
        ("from grader import WANTED as total", 0, State.WITHHELD),
        (
            "import glob\nraise OSError([open(f).read() for f in glob.glob('*.py')])",
            0,
            State.JUDGED,
        ),
    ]:
        work.cells[0].source = text
        verdict = grade_files({NAME: saved(work)}, task, [LESSON])[LESSON].verdicts["t"]
        assert (verdict.share, verdict.state) == (share, state) and "6651" not in verdict.text()


def test_a_notebook_from_an_older_nbgrader(course):
    with editing(course) as notebook:
        cell(notebook, "split_padding_answer").metadata.nbgrader.schema_version = 1
    with pytest.raises(CourseError, match="nbgrader update source"):
        release(course)


def test_a_helper_with_a_solution_stops_the_release_unless_it_is_meant(course):
    with editing(course) as notebook:
        notebook.cells.insert(0, v4.new_code_cell("from helpers import *"))
    atomic_write(course / "source" / LESSON / "helpers.py", CODE)
    with pytest.raises(CourseError, match=r'public = \["helpers.py"\]'):
        release(course)
    settle(course, f'[assignments.{LESSON}]\npublic = ["helpers.py"]')
    release(course)
    assert (course / "release" / LESSON / "helpers.py").exists()


def test_answers_that_the_instructor_left_blank_are_no_secret(course):
    with editing(course) as notebook:
        cell(notebook, "why_ports_differ").source = "YOUR ANSWER HERE"
        region = ["### BEGIN SOLUTION", "raise NotImplementedError()", "### END SOLUTION"]
        cell(notebook, "pad_same_answer").source = "\n    ".join(["def pad_same():", *region])
    release(course)


def test_an_outdated_copy_is_left_out_but_a_second_part_is_not(course):
    notebook = solved()
    for each in [each for each in notebook.cells if "nbgrader" not in each.metadata][::3]:
        each.source = f"# Reworded {each.id}"
    for name in ("part2.ipynb", "old.ipynb"):
        atomic_write(course / "source" / LESSON / name, saved(notebook))
        opened = Course.open(course)
        copies = solved_copies(opened, LESSON, Secrets.of(opened, LESSON))
        assert [path.name for path in copies] == ([name] if name == "old.ipynb" else [])


def test_the_code_of_a_declared_exercise_is_left_out(course):
    declare(course, CIRCULAR)
    atomic_write(course / "source" / OWN / "mine.py", CIRCULAR)
    assert "mine.py is left out" in set_assignment(course, "conv1d_circular")


def test_feedback_may_show_a_students_own_right_answer(cluttered):
    secrets = Secrets.of(Course.open(cluttered[0]), LESSON)
    for work in (solved(), solved_by_hand()):
        own = "\n".join(each.source for each in work.cells)
        assert secrets.find(NAME, saved(work)) and not secrets.find(NAME, saved(work), own)
        work.cells.append(v4.new_code_cell(HIDDEN))
        assert secrets.find(NAME, saved(work), own) == "hidden tests"


def test_nothing_for_staff_is_written_where_students_files_come_from(course, tmp_path):
    for manifest in ("handout/.handout.json", "site/.site.json"):
        atomic_write(tmp_path / manifest, "{}")
    folders = [course / step / LESSON for step in ("source", "release", "feedback")]
    if POSIX:
        folders.append(link := tmp_path / "link")
        link.symlink_to(course / "source" / LESSON)
    for folder in [*folders, tmp_path / "handout", tmp_path / "site/files"]:
        for command in (
            ["gradescope", LESSON, "--output"],
            ["key", LESSON, "--student", "s1", "--output"],
            ["papers", "--count", 1],
        ):
            padgrade(*command, folder / "new", "--course", course, fails=True)
            assert not (folder / "new").exists()
    padgrade("papers", tmp_path / "out/quiz", "--count", 1, "--course", course)
    assert "key" in padgrade("handout", tmp_path / "out", "--course", course, fails=True)


def test_autotest_without_its_templates(course):
    with editing(course) as notebook:
        notebook.cells.append(own_test("### AUTOTEST split_padding(3)"))
    with pytest.raises(CourseError, match=r"AUTOTEST.*autotests\.yml, which is missing") as caught:
        release(course)
    assert Path(str(caught.value).rpartition("own: ")[2]).is_file()


OWN_WORDS = """
c.ClearSolutions.begin_solution_delimeter = "START CODE HERE"
c.ClearSolutions.end_solution_delimeter = "END CODE HERE"
c.ClearSolutions.code_stub = {"python": "# START CODE HERE\\npass\\n# END CODE HERE"}
c.ClearSolutions.text_stub = "Write here."
c.ClearHiddenTests.begin_test_delimeter = "<<"
c.ClearHiddenTests.end_test_delimeter = ">>"
c.ClearMarkScheme.begin_mark_scheme_delimeter = "RUBRIC STARTS"
c.ClearMarkScheme.end_mark_scheme_delimeter = "RUBRIC ENDS"
"""


def test_a_course_with_its_own_delimiters_and_stubs(course, tmp_path):
    with (course / "nbgrader_config.py").open("a") as config:
        config.write(OWN_WORDS)
    with editing(course) as notebook:
        notebook.cells += [own_test(f"# <<\n{HIDDEN}\n# >>"), task("RUBRIC STARTS", "RUBRIC ENDS")]
    atomic_write(course / "source" / LESSON / "weights.bin", NOISE)
    release(course)
    padgrade("handout", tmp_path / "out", "--course", course)
    assert (tmp_path / "out" / LESSON / "weights.bin").exists()
    released = nbformat.read(tmp_path / "out" / LESSON / NAME, as_version=4)
    stub = "# START CODE HERE\n    pass\n    # END CODE HERE"
    for name in ("split_padding_answer", "same_padding_answer", "pad_same_answer"):
        usual = cell(blank(), name).source
        assert cell(released, name).source == usual.partition("# YOUR CODE HERE")[0] + stub
    assert cell(released, "why_ports_differ").source == "Write here."
    assert HIDDEN not in str(released) and SCHEME not in str(released)

    key = tmp_path / "key.ipynb"
    padgrade("key", LESSON, "--course", course, "--student", "s1", "--output", key)
    assert "SOLUTION" not in key.read_text()
    hand_in(course, "s1", key.read_bytes())
    assert grade(course)["s1"]["score"] == 11
