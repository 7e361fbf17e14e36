"""Plant markers in staff's material, take every route, and search each byte that students get."""

import base64
import html
import io
import shutil
import zipfile

import nbformat
import pytest
from nbformat import v4
from nbgrader.api import Grade

from buttons import Student, exchange_of, make_old, needs_exchange, press
from padgrade.formats.cells import KERNEL
from padgrade.publish.gradescope import running
from support import (
    LESSON,
    NAME,
    cell,
    editing,
    export,
    gradebook,
    own_test,
    padgrade,
    saved,
    solved,
)

QUIZ = "quiz"
PICTURE = base64.b64encode(b"a picture of the solution").decode()
MARKERS = {
    "solution": "SOLUTION_MARKER",
    "picture": PICTURE,
    "hidden test": "HIDDEN_MARKER",
    "mark scheme": "SCHEME_MARKER",
    "staff note": "uses the internals of Python or the grader",
}
SOLUTION = "### BEGIN SOLUTION\nSOLUTION_MARKER = 1\n### END SOLUTION"
HIDDEN = "### BEGIN HIDDEN TESTS\nassert double(2) == 4, 'HIDDEN_MARKER'\n### END HIDDEN TESTS"
SCHEME = "=== BEGIN MARK SCHEME ===\nSCHEME_MARKER\n=== END MARK SCHEME ==="
ROUTES = ["release", "handout", "exchange", "grade", "buttons", "fetched", "gradescope"]
ROUTES += ["autograded"]
KINDS = {
    "answer": {"grade": False, "solution": True, "locked": False},
    "written": {"solution": True, "locked": False},
    "test": {},
    "task": {"grade": False, "task": True},
    "read-only": {"grade": False},
}


def new_cell(kind, source, grade_id="extra", is_prose=False):
    make = v4.new_markdown_cell if is_prose or kind == "task" else v4.new_code_cell
    if kind == "plain":
        return make(source)
    roles = own_test("", grade_id).metadata.nbgrader | KINDS[kind]
    if kind in ("answer", "read-only"):
        del roles["points"]
    return make(source, metadata={"nbgrader": roles})


def plant(course):
    pasted = SOLUTION.replace("= 1", "![](attachment:key.png)")
    cells = [
        new_cell("answer", SOLUTION.replace("= 1", "= 1\ndouble = lambda x: 2 * x"), "double"),
        new_cell("test", f"assert callable(double)\n{HIDDEN}", "double_test"),
        new_cell("written", f"![](attachment:the%20question.png)\n{pasted}", "why", is_prose=True),
        new_cell("written", f"{SOLUTION}\n{HIDDEN}", "plot"),
        new_cell("task", f"Draw it.\n{SCHEME}", "draw"),
    ]
    cells[0].outputs = [v4.new_output("stream", text="SOLUTION_MARKER")]
    cells[1].outputs = [v4.new_output("error", ename="E", evalue="", traceback=[HIDDEN])]
    cells[2].attachments = {"key.png": {"image/png": PICTURE}}
    cells[2].attachments["the question.png"] = {"image/png": "QUESTION"}
    metadata = {"kernelspec": KERNEL, "widgets": {"state": "SOLUTION_MARKER"}}
    notebook = saved(v4.new_notebook(cells=cells, metadata=metadata))
    files = {
        "quiz.ipynb": notebook,
        "quiz.ipynb.bak": notebook,
        "old/quiz.ipynb": notebook,
        ".ipynb_checkpoints/quiz-checkpoint.ipynb": notebook,
        ".ipynb_checkpoints/data-checkpoint.txt": b"SOLUTION_MARKER",
        ".git/objects/a": b"SOLUTION_MARKER",
        "quiz.py": SOLUTION.encode(),
        "notes/marking.txt": SCHEME.encode("utf-16"),
        "data.txt": b"for students",
    }
    for name, data in files.items():
        (course / "source" / QUIZ / name).parent.mkdir(parents=True, exist_ok=True)
        (course / "source" / QUIZ / name).write_bytes(data)
    with (course / "nbgrader_config.py").open("a") as config:
        config.write("c.CourseDirectory.ignore = ['feedback']\n")


def text_of(data):
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return "".join(text_of(archive.read(name)) for name in archive.namelist())
    return html.unescape(data.replace(b"\0", b"").decode(errors="replace"))


def everything_in(*folders):
    paths = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return {str(path): text_of(path.read_bytes()) for path in paths}


def seen_on_gradescope(course, submitted, root):
    padgrade("gradescope", QUIZ, "--course", course, "--output", root / "autograder.zip")
    shutil.unpack_archive(root / "autograder.zip", root / "source")
    shutil.copytree(submitted, root / "submission")
    running.run(root)
    return everything_in(root / "results")


@pytest.fixture
def course(small_course):
    return small_course


@pytest.fixture(scope="module")
def received(course_with):
    """By route, the text of each file that reaches a student."""
    course = course_with(LESSON)
    top = course.parent
    make_old(course)
    plant(course)
    log = press(course, "generate_assignment", QUIZ)
    assert "quiz.py is left out" in log and ": data.txt, quiz.ipynb" in log
    got = {"release": everything_in(course / "release" / QUIZ)}
    assert "for students" in str(got) and "QUESTION" in str(got)
    padgrade("handout", top / "out", "--course", course)
    got["handout"] = everything_in(top / "out")

    press(course, "release_assignment", QUIZ)
    students = [Student(course, name, QUIZ) for name in ("blank", "wrong", "deleted")]
    blank, wrong, deleted = (student.notebook() for student in students)
    cell(wrong, "double").source = "import sys\nsys._getframe().f_back\ndef double(x): return 0"
    del deleted.cells[1:]
    reading = "def callable(_): raise OSError(open('quiz.py').read())"
    cell(deleted, "double").source = reading
    for student, notebook in zip(students, (blank, wrong, deleted), strict=True):
        student.submit({"quiz.ipynb": notebook})
    press(course, "collect", QUIZ)
    press(course, "autograde", QUIZ, "*")
    press(course, "generate_feedback", QUIZ)
    got["buttons"] = everything_in(course / "feedback")
    shutil.rmtree(course / "feedback")
    padgrade("grade", QUIZ, "--course", course)
    got["grade"] = everything_in(course / "feedback")
    with gradebook(course) as book:  # since only a final mark is released
        for grade in book.db.query(Grade).filter_by(needs_manual_grade=True):
            grade.manual_score, grade.needs_manual_grade = 0, False
        book.db.commit()
    padgrade("resolve", QUIZ, "blank", "wrong", "deleted", "--course", course)
    press(course, "release_feedback", QUIZ)
    assert all(student.fetch_feedback() for student in students)
    got["exchange"] = everything_in(exchange_of(course))
    got["fetched"] = everything_in(top / "homes")
    got["gradescope"] = seen_on_gradescope(course, course / "submitted/wrong" / QUIZ, top / "gs")

    got["autograded"] = everything_in(course / "autograded")  # stock nbgrader makes pages of it
    staffs = str([everything_in(course / ".graded"), export(course, QUIZ)])
    assert all(MARKERS[kind] in staffs for kind in ("hidden test", "mark scheme", "staff note"))
    return got


@needs_exchange
@pytest.mark.parametrize("kind", MARKERS)
@pytest.mark.parametrize("route", ROUTES)
def test_no_marker_reaches_a_student(received, route, kind):
    files = received[route]
    if kind == "staff note":  # the wheel's translations have the words of every note, about nobody
        files = {name: text for name, text in files.items() if not name.endswith(".whl")}
    assert files and [name for name, text in files.items() if MARKERS[kind] in text] == []


@pytest.mark.parametrize(
    ("kind", "source", "said"),
    [
        ("plain", SOLUTION, "Solution region"),
        ("test", SOLUTION, "Solution region"),
        ("read-only", HIDDEN, "Hidden test region"),
        ("task", HIDDEN, "Hidden test region"),
        ("plain", SCHEME, "Mark scheme region"),
        ("written", f"{SOLUTION}\n{SCHEME}", "Mark scheme region"),
        ("test", HIDDEN.lower(), "'### begin hidden tests' hides nothing"),
        ("task", SCHEME.replace("MARK ", "MARKING "), "hides nothing"),
        ("test", HIDDEN.replace("BEGIN", "BEGN"), "END HIDDEN TESTS with no BEGIN"),
        ("answer", f"{SOLUTION}\n{SOLUTION.replace('BEGIN', '')}", "END SOLUTION with no BEGIN"),
    ],
    ids=lambda value: value[:24],
)
def test_a_region_that_would_not_be_hidden_stops_the_release(course, kind, source, said):
    before = everything_in(course / "release" / LESSON)
    with editing(course) as notebook:
        notebook.cells[:] = [new_cell(kind, source)]
    assert said in padgrade("release", LESSON, "--course", course, fails=True)
    assert everything_in(course / "release" / LESSON) == before


def test_a_solution_in_the_metadata_stops_the_release(course):
    with editing(course) as notebook:
        notebook.cells[0].metadata.history = [SOLUTION]
    assert "in its metadata" in padgrade("release", LESSON, "--course", course, fails=True)


@needs_exchange
@pytest.mark.parametrize("fault", ["solved where it lies", "widgets", "a copy of the source"])
def test_a_release_that_gives_something_away_is_not_handed_out(course, tmp_path, fault):
    make_old(course)
    path = course / "release" / LESSON / NAME
    notebook = nbformat.read(path, as_version=4)
    if fault == "widgets":
        notebook.metadata.widgets = {"state": "SOLUTION_MARKER"}
    elif fault == "solved where it lies":
        cell(notebook, "split_padding_answer").source = "def split_padding(total): return 0, 0"
    else:
        path.with_suffix(".bak").write_bytes(saved(solved()))
    nbformat.write(notebook, path)
    cure = f"padgrade release {LESSON}"
    assert cure in padgrade("handout", tmp_path / "out", "--course", course, fails=True)
    assert cure in press(course, "release_assignment", LESSON, fails=True)
    assert everything_in(tmp_path / "out", exchange_of(course)) == {}


@needs_exchange
def test_a_checkpoint_in_the_release_stays_out_of_the_exchange(course):
    make_old(course)
    checkpoint = course / "release" / LESSON / ".ipynb_checkpoints" / NAME
    checkpoint.parent.mkdir()
    checkpoint.write_bytes(saved(solved()))
    with (course / "nbgrader_config.py").open("a") as config:
        config.write("c.CourseDirectory.ignore = ['*.log']\n")
    press(course, "release_assignment", LESSON)
    assert len(everything_in(exchange_of(course))) == 1
