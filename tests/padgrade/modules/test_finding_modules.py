"""A student's module is found wherever it is, and read whatever is wrong with parts of it."""

import pytest

from padgrade.course.hidden_tests import split_files
from padgrade.formats.notes import Code
from padgrade.judge.salvaging import salvage
from padgrade.submission.modules import find_modules
from support import zipped

STUB = "def f():\n    raise NotImplementedError()\ndef g():\n    raise NotImplementedError()\n"
WORK = "def f():\n    return '陳'\ndef g():\n    return 2\n"
OTHER = WORK.replace("2", "3")


def found(files, chosen=(), stubs=None):
    encoded = {n: d.encode() if isinstance(d, str) else d for n, d in files.items()}
    return find_modules(encoded, stubs or {"nn/layers.py": STUB}, {"nn/fast.py": b""}, chosen)


@pytest.mark.parametrize(
    "files",
    [
        {"layers.py": WORK},
        {"assignment2/nn/layers.py": WORK},
        {"layers (1).py": WORK, "nn/layers.py": STUB},
        {"mine.py.txt": WORK},
        {"layers.py": WORK.replace("\n", "\r\n").encode("utf-16")},
        {"a.zip": zipped({"repo/b.zip": zipped({"nn/layers.py": WORK.encode()})})},
        {"a1/nn/layers.py": "def affine(): pass", "a2/nn/layers.py": WORK, "a2/nn/fast.py": OTHER},
        {"nn/layers.py": WORK, "old/layers.py": f"# a comment\n{WORK}"},
        {"layers.py": WORK, "env/lib/site-packages/x/layers.py": OTHER},
    ],
)
def test_it_is_found_with_no_question(files):
    modules = found(files)
    assert modules.texts == {"nn/layers.py": WORK}
    assert {note.code for note in modules.notes} <= {Code.FILE_RENAMED}


def test_two_different_copies_are_a_question_until_one_is_chosen():
    files = {"layers.py": WORK, "layers_v2.py": OTHER}
    [note] = found(files).notes
    assert (note.code, note.args) == (Code.MODULE_COPIES, ("nn/layers.py", *files))
    chosen = found(files, ["layers_v2.py"])
    assert chosen.texts["nn/layers.py"] == OTHER and chosen.notes[0].code is Code.FILE_RENAMED


def test_modules_with_the_same_functions_go_by_their_names():
    modules = found({"pool (1).py": OTHER}, stubs={"conv.py": STUB, "pool.py": STUB})
    assert modules.texts == {"conv.py": STUB, "pool.py": OTHER}
    assert modules.notes[0].code is Code.MODULE_MISSING


def test_an_addition_to_our_own_file_is_noticed_if_they_use_it():
    files = {"nn/layers.py": f"from .fast import mine\n{WORK}", "nn/fast.py": "def mine(): 1"}
    assert found(files).changed == ["nn/fast.py"]
    assert found(files | {"nn/layers.py": WORK}).changed == []


def test_only_the_helpers_that_it_imports_are_taken():
    text = f"import json, conftest\nfrom . import mine, fast\n{WORK}"
    others = dict.fromkeys(["nn/mine.py", "nn/fast.py", "json.py", "conftest.py", "x.py"], "A = 1")
    assert found({"nn/layers.py": text, **others}).helpers == {"nn/mine.py": "A = 1"}


@pytest.mark.parametrize(
    ("broken", "line"),
    [
        ("def b(:\n    pass", 3),
        ("def b():\n    x = (1,\n    return x", 4),
        ("def b():\n    # nothing yet", 4),
        ("def b():\n    x = 1\nreturn x", 5),
        ('@cache\ndef b():\n    """Text\nat the margin."""\n    print "x"', 7),
        ("class b:\n    def m(self) pass", 4),
    ],
)
def test_a_syntax_error_costs_only_its_own_definition(broken, line):
    text, [error] = salvage(f"def a():\n    return 1\n{broken}\ndef c(): return 2\nD = 3", "m.py")
    variables = {"__padgrade_unloaded__": lambda index: "lost"}
    exec(text, variables)
    assert (variables["a"](), variables["c"](), variables["D"]) == (1, 2, 3)
    assert getattr(variables["b"], "m", variables["b"]) == "lost" and error.lineno == line


def test_a_broken_method_leaves_the_others():
    source = "class A:\n  def f(self):\n    return (\n  @staticmethod\n  def g():\n    return 2"
    variables = {"__padgrade_unloaded__": lambda index: "lost"}
    exec(salvage(source, "m.py")[0], variables)
    assert (variables["A"].f, variables["A"].g()) == ("lost", 2)


def test_hidden_tests_go_with_all_that_only_they_use():
    files = {
        "tests/conftest.py": "@fixture\ndef shared(): 1\n@fixture\ndef secret(): SECRET\n",
        "tests/test_a.py": (
            "from oracle import SECRET\n"
            "class TestA:\n    def test_seen(self, shared): 1\n    # SECRET why\n"
            "    @pytest.mark.hidden\n    def test_b(self, secret, shared): 1\n"
        ),
        "tests/test_b.py": "pytestmark = [pytest.mark.hidden]\ndef test_c(): 'SECRET'\n",
        "tests/oracle.py": "import math\nSECRET = math.pi\n",
    }
    public = {name: each.public for name, each in split_files(files).items()}
    assert "secret" not in str(public).lower()
    assert "def test_seen" in public["tests/test_a.py"] and "shared" in public["tests/conftest.py"]
    assert public["tests/test_b.py"] == public["tests/oracle.py"] == ""
