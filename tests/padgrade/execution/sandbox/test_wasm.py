"""The WebAssembly sandbox's runtime, and what its slowness and its 32 bits must not cost."""

import contextlib
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tomllib
import zipfile

import numpy as np
import psutil
import pytest

from homework import status
from own import OWN, answered, declare, set_assignment
from padgrade.execution.process import StudentProcess
from padgrade.execution.runtimes import Runtime, Sandbox
from padgrade.execution.wasm import library, runtime
from padgrade.execution.wasm.image import image
from support import (
    LESSON,
    ROOT,
    SOURCES,
    eventually,
    export,
    graded,
    hand_in,
    padgrade,
    scores,
    shares,
    solved,
)

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("sandbox", ["wasm"], indirect=True)]


@pytest.fixture
def cache(sandbox, tmp_path, monkeypatch, unprobed, own_server):
    """A copy of the runtime, in a folder with a comma in its name, and no way to fetch more."""
    fetched, copy = runtime.fetched(), tmp_path / "Doe, Jane/padlib" / runtime.folder().name
    copy.mkdir(parents=True)
    for name in runtime.PINNED:
        shutil.copy(fetched / name, copy)
    monkeypatch.setattr(runtime, "folder", lambda: copy)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        yield copy
    library._locked.cache_clear()


@pytest.mark.parametrize(
    ("name", "keep", "cure"),
    [
        ("pyodide.asm.wasm", None, "Check the connection"),
        (runtime.NUMPY_WHEEL, None, "Check the connection"),
        ("pyodide.asm.wasm", 10**6, "Delete that file"),
        ("pyodide.mjs", 0, "Delete that file"),
        (runtime.NUMPY_WHEEL, 10**6, "Delete that file"),
    ],
)
def test_a_missing_or_damaged_runtime_stops_grading(small_course, cache, name, keep, cure):
    hand_in(small_course, "s1", solved())
    (cache / name).unlink() if keep is None else os.truncate(cache / name, keep)
    assert cure in padgrade("grade", LESSON, "--course", small_course, fails=True)
    assert export(small_course)["s1"]["score"] is None


def test_a_download_that_is_not_the_pinned_file_is_not_kept(cache, tmp_path):
    (cache / runtime.NUMPY_WHEEL).replace(wheel := tmp_path / runtime.NUMPY_WHEEL)
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("numpy/extra.py", "")
    with pytest.raises(runtime.FetchError, match="not the one"):
        runtime.fetched()
    assert not (cache / runtime.NUMPY_WHEEL).exists()


def test_it_works_offline_and_makes_a_damaged_image_again(small_course, cache):
    made = image((), 0)
    os.truncate(made.snapshot, 10**6)
    (made.library / "numpy/__init__.py").unlink()
    hand_in(small_course, "s1", solved())
    image.cache_clear()
    sys.modules[image.__module__]._library.cache_clear()
    padgrade("grade", LESSON, "--course", small_course)
    assert scores(export(small_course)["s1"]) == [2, 3, 3, None]


def test_a_wheel_of_pyodides_own_is_used_if_it_has_its_digest(cache, monkeypatch):
    with zipfile.ZipFile(wheel := cache / "built-1-wasm32.whl", "w") as archive:
        archive.writestr("built.py", "value = 7")
    entry = {"file_name": wheel.name, "imports": ["built"], "depends": ["tomlkit"]}
    entry["sha256"] = hashlib.sha256(wheel.read_bytes()).hexdigest()
    monkeypatch.setitem(library._locked(), "built", entry)
    assert not library.problem_with("", ["built", "tomlkit", "misspelt"])
    assert str(cache) in library.problem_with("", ["scipy"])
    assert "no WebAssembly build" in library.problem_with("", ["pypdfium2_raw"])
    assert "course.toml" in library.problem_with(sys.executable, [])
    assert {"built.py", "tomlkit/__init__.py"} <= library.gather(["built"]).keys()
    os.truncate(wheel, 100)
    with pytest.raises(runtime.CourseError, match="damaged"):
        library.gather(["built"])


def test_the_library_has_no_solutions(sandbox):
    ours = [name for name in library.gather([]) if name.startswith("padcourse/")]
    assert ours and not [n for n in ours if "solution" in n or "notebooks" in n or "building" in n]


def test_one_deno_is_pinned(sandbox):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"]["wasm"] == [runtime.DENO]
    assert f"{runtime.DENO}; sys_platform != 'linux'" in project["dependencies"]


def test_deno_ends_with_the_grader_even_in_an_endless_loop(sandbox):
    program = f"""from {StudentProcess.__module__} import StudentProcess
student = StudentProcess({{}}, "", 600)
student.run("")
print(student.running[0].scratch, flush=True)
student.run("open('begun', 'w')\\nwhile True: pass")"""
    with psutil.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as grader:
        scratch = grader.stdout.readline().strip()
        eventually(lambda: os.listdir(scratch))  # noqa: PTH208
        denos = grader.children()
        grader.kill()
    assert len(denos) == 2  # the student's, and the one that was started ahead
    eventually(lambda: not any(d.is_running() and d.status() != "zombie" for d in denos))


def test_code_that_is_just_in_time_natively_is_in_time(sandbox):
    work = "def work():\n    for i in range(5 * 10**6): i * i % 7\n"
    timed = f"import time\n{work}work()\nprint(time.process_time())"
    seconds = float(subprocess.run([sys.executable, "-c", timed], capture_output=True).stdout)
    with contextlib.closing(StudentProcess({}, "", seconds, runtime=Runtime(Sandbox.WASM))) as wasm:
        assert not wasm.run(f"{work}work()").described


def test_recursion_reaches_pythons_own_limit(sandbox):
    deep = "import functools\n@functools.cache\ndef f(n): return n and f(n - 1) + 1"
    with contextlib.closing(StudentProcess({}, "", 20)) as student:
        assert student.run(f"{deep}\nprint(f(900))").printed == "900\n"
        assert student.run("f(10**6)").error == "RecursionError"


@pytest.mark.parametrize(
    "result", ["-np.floor_divide(-a, b)", "np.ceil(a / b).astype(int)", "math.ceil(a / b)"]
)
def test_an_answer_that_fails_on_huge_numbers_anywhere_has_a_final_mark(sandbox, result):
    [lesson] = [name for name, path in SOURCES.items() if 'answer="ceil_div"' in path.read_text()]
    found = graded(solved(lesson, ceil_div=f"def ceil_div(a, b): return {result}"), lesson)
    assert (status(found), shares(found)["ceil_div"]) == ("graded", 0.5)


INTEGERS = """
np.arange(3), np.array([[1]]), np.zeros(1, int), np.full(1, 7), np.ones(1).astype(int)
np.ones(1).argmax(), np.argsort([2, 1]), np.where([0, 1]), np.ceil(2.5).astype(int)
np.arange(1).dtype == int, np.arange(1).dtype != np.int64, np.ones(1, np.int64).dtype == np.int_
np.issubdtype(np.arange(1).dtype, int), {np.dtype("int64"): 1}[np.arange(1).dtype]
np.arange(1, dtype=np.int32).dtype, np.ones(1).astype("int32").dtype, np.int32(1).dtype == int
np.where([1], "int", ""), np.full(1, 1e10).astype("int")
np.stack([np.ones(1, np.int32)]).dtype, np.add(np.ones(1, np.uint8), 1).dtype
np.arange(10**5).sum(), np.sum(np.arange(2001) ** 2) / 2000, np.ones(3, bool).sum()
np.full(2 * 10**7, 250, np.uint8).sum(), np.sum(np.ones((2, 2), np.int8), 0), np.sum([])
np.prod([10**5, 10**5]), np.prod(range(1, 16)), np.cumprod((10**6, 10**6)), np.sum([0.5], axis=0)
np.power(10, 12), np.square([10**5]), np.floor_divide(10**17 + 1, 3), np.array([10**30])
np.dot([10**5], [10**5]), np.convolve([10**5], [10**5], "same"), np.einsum("i,i", [10**5], [10**5])
np.add.reduce([1, 2]), np.maximum.accumulate([1, 0]), np.multiply(np.ones(1, np.float32), 2)
np.random.seed(0), np.random.randint(9), np.random.randint(0, 2**32 - 1, 2)
np.random.default_rng(0).integers(9, size=2), np.random.permutation(1), np.zeros(1, "int")
np.pad([1], np.array([1, 2])), np.arange(4)[np.array([1])], np.repeat([1], np.arange(2, 3))
"""


def test_numpy_has_the_integers_that_it_has_natively(sandbox):
    with contextlib.closing(StudentProcess({}, "", 20)) as student:
        for line in INTEGERS.strip().splitlines():
            ran = student.run(f"import numpy as np; print(({line}))")
            assert (ran.described, ran.printed) == ("", f"{eval(line, {'np': np})}\n")


@pytest.mark.parametrize(
    ("result", "share"),
    [("np.arange(n).sum()", 1), ("np.prod([n, n - 1]) // 2", 1), ("np.arange(n + 1).sum()", 0)],
)
def test_large_numbers_get_a_final_mark(sandbox, small_course, result, share):
    declared = "@exercise(examples=[(3,), (4,)], draw=lambda rng: (rng.randint(1, 10**5),))"
    declare(small_course, f"{declared}\ndef total(n): return sum(range(n))")
    set_assignment(small_course, "total")
    answer = f"import numpy as np\ndef total(n): return {result}"
    hand_in(small_course, "s1", answered(small_course, total=answer), OWN)
    padgrade("grade", OWN, "--course", small_course)
    row = export(small_course, OWN)["s1"]
    assert (row["final"], row["score"]) == (True, share * row["max_score"])


@pytest.mark.parametrize(
    ("drawing", "expected"),
    [
        ("plt.figure(figsize=(1, 1)); plt.imshow([[t]]); plt.show()", "graded"),
        ("fig, (a, b) = plt.subplots(1, 2); a.plot([t]); fig.tight_layout()", "graded"),
        ("fig, ax = plt.subplots(); ax.spines['top'].set_visible(False)", "graded"),
        ("t = int(plt.hist([0] * t)[0].sum())", "review"),
    ],
)
def test_drawing_costs_nothing_but_a_result_of_matplotlibs_is_pending(sandbox, drawing, expected):
    setup = "import matplotlib.pyplot as plt\nplt.rcParams['figure.dpi'] = 50"
    answer = f"{setup}\ndef split_padding(t):\n    {drawing}\n    return t // 2, t - t // 2"
    found = graded(solved(split_padding=answer))
    assert status(found) == expected and shares(found)["split_padding"] == (expected == "graded")


def test_a_long_search_finds_the_line_that_it_does_natively(sandbox, monkeypatch):
    answer = """def conv1d(x, w, s, padding):
    if padding == "SAME":
        x = np.pad(x, padlib.same_padding(len(x), len(w), s))
    y = np.zeros((len(x) - len(w)) // s + 1)
    for j in range(len(y)):
        y[j] = np.sum(x[j * s : j * s + len(w)])
    return y"""
    work = solved("06_convolution", conv1d=answer)
    in_wasm = graded(work, "06_convolution").verdicts["conv1d"].text()
    monkeypatch.setenv("PADGRADE_SANDBOX", "none")
    assert in_wasm == graded(work, "06_convolution").verdicts["conv1d"].text()
    assert "Look at line 6" in in_wasm
