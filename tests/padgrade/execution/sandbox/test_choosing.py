"""Every way of running students' code takes a sandbox that works, or runs nothing."""

import json
import shutil
import subprocess
import sys

import pytest
from nbformat.v4 import new_code_cell

from nosy import NO_LANDLOCK, nosy, reached_out
from padgrade.execution import choosing, programs
from padgrade.execution.runtimes import VARIABLE, Runtime, Sandbox
from padgrade.execution.sandbox import confinement
from padgrade.execution.wasm.image import Image
from support import (
    ACTIVATED,
    FULL,
    LESSON,
    NAME,
    cell,
    editing,
    export,
    graded,
    hand_in,
    padgrade,
    saved,
    scores,
    shares,
    solved,
)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not confinement.is_available(), reason="it hides Landlock"),
]
EVERYTHING = [choosing.READ, choosing.WRITE, choosing.CONNECT]


@pytest.fixture
def course(small_course):
    hand_in(small_course, "s1", nosy(small_course))
    return small_course


def without_landlock(*command, cwd, **variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run([*NO_LANDLOCK, *command], cwd=cwd, env=ACTIVATED | variables, **pipes)
    return done.stdout, done.returncode


def test_the_probe_is_refused_by_each_sandbox(sandbox):
    assert choosing.probe(Runtime(Sandbox(sandbox))) == []


def test_the_probe_gets_through_where_nothing_confines(monkeypatch, own_server):
    assert choosing.probe(Runtime(Sandbox.NONE)) == EVERYTHING
    real = Image.command

    def allowing_all(image, scratch):
        program, verb, *rest = (each for each in real(image, scratch) if each != "--permission-set")
        return [program, verb, "--allow-all", *rest]

    monkeypatch.setattr(Image, "command", allowing_all)
    assert choosing.probe(Runtime(Sandbox.WASM)) == EVERYTHING


@pytest.mark.parametrize(
    ("broken", "fault"),
    [("landlock", "read a private file and write a private file"), ("seccomp", "a connection")],
)
def test_a_kernel_that_only_claims_to_confine_is_not_used(at_start, broken, fault):
    at_start(f"from padgrade.execution.sandbox import {broken} as m; m.restrict = lambda *_: None")
    assert choosing.choose(Runtime(Sandbox.AUTO)).sandbox is Sandbox.WASM
    assert fault in choosing.native_fault()


@pytest.mark.parametrize("command", [("padgrade", "grade"), ("nbgrader", "autograde")])
def test_with_no_landlock_the_default_still_confines(course, command, tmp_path):
    said, code = without_landlock(*command, LESSON, cwd=course, TMPDIR=str(tmp_path))
    assert code == 0 and not list(tmp_path.iterdir()), said
    assert scores(export(course)["s1"]) == [1, 3, 3, None]
    assert reached_out(course) == (False, False)


def test_with_no_landlock_gradescope_still_confines(course, tmp_path):
    padgrade("gradescope", LESSON, "--course", course)
    shutil.unpack_archive(course / "gradescope" / f"{LESSON}.zip", tmp_path / "source")
    (tmp_path / "submission").mkdir()
    (tmp_path / "submission" / NAME).write_bytes(saved(nosy(course)))
    program = [sys.executable, "-m", "padgrade.publish.gradescope.running", tmp_path]
    said, code = without_landlock(*program, cwd=tmp_path, **{VARIABLE: "none"})
    assert code == 0 and not (course / "left").exists(), said
    assert json.loads((tmp_path / "results/results.json").read_text())["score"] == 7


def test_native_is_refused_where_it_is_missing_and_doctor_says_what_is_used(course):
    said, code = without_landlock("padgrade", "grade", LESSON, "--sandbox", "native", cwd=course)
    assert code == 1 and "Landlock" in said and not (course / "autograded").exists()
    said, code = without_landlock("padgrade", "doctor", cwd=course)
    assert code == 0 and "works (wasm)" in said and "Landlock" in said


def test_none_is_only_had_by_asking(course, monkeypatch):
    options = ["grade", LESSON, "--course", course]
    monkeypatch.setenv(VARIABLE, "off")
    assert "Choose from: auto, native, wasm, none" in padgrade(*options, fails=True)
    monkeypatch.setenv(VARIABLE, "none")
    assert "Nothing was graded" in padgrade(*options, "--require-sandbox", fails=True)
    monkeypatch.delenv(VARIABLE)
    assert "whatever you can" in padgrade(*options, "--sandbox", "none")
    assert reached_out(course) == (True, True)  # so this notebook does test the guards


def test_none_on_another_system_has_a_process_and_time_limits(monkeypatch):
    monkeypatch.setattr(confinement, "ON_LINUX", False)
    monkeypatch.setenv(VARIABLE, "none")
    monkeypatch.setattr("padgrade.execution.process.LAST_RESORT", 0.3)
    result = graded(solved(same_padding="def same_padding(*a):\n    while True: pass"), timeout=0.5)
    assert shares(result) == FULL | {"same_padding": 0}
    assert "still running" in result.verdicts["same_padding"].evidence


def test_pytorch_is_refused_before_anything_runs(small_course, monkeypatch):
    options = ["--course", small_course, "--sandbox", "wasm"]
    with editing(small_course) as source:
        source.cells.insert(0, new_code_cell("import torch\ndef half(n): return torch.tensor(n)"))
        cell(source, "split_padding_answer").source += "\nhalf(1)"
    hand_in(small_course, "s1", solved())
    monkeypatch.setattr(programs.Program, "start", None)
    for command in ("release", "grade"):
        said = " ".join(padgrade(command, LESSON, *options, fails=True).split())
        assert all(each in said for each in ("torch", "Linux", "WSL", "--sandbox none")), said
    assert not (small_course / "autograded").exists()


def test_a_package_that_only_draws_is_not_needed_but_one_in_a_test_is(small_course):
    options = ["release", LESSON, "--course", small_course, "--sandbox", "wasm"]
    with editing(small_course) as source:
        source.cells.insert(0, new_code_cell("import matplotlib.pyplot as plt"))
        source.cells.insert(1, new_code_cell("import tomlkit\nplt.plot([1])"))
        cell(source, "split_padding_answer").source += "\ntomlkit.dumps({})"
    padgrade(*options)
    with editing(small_course) as source:
        cell(source, "pad_same").source += "\nassert plt.figure()"
    assert "needs matplotlib" in " ".join(padgrade(*options, fails=True).split())
