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

import psutil
import pytest

from homework import noted, status
from own import OWN, answered, declare, set_assignment
from padgrade.execution.process import StudentProcess
from padgrade.execution.runtimes import Runtime, Sandbox
from padgrade.execution.wasm import library, runtime
from padgrade.execution.wasm.image import image
from padgrade.formats.notes import Code
from support import (
    LESSON,
    ROOT,
    SOURCES,
    blank,
    cell,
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
    entry = {"file_name": wheel.name, "imports": ["built"], "depends": ["tomli-w"]}
    entry["sha256"] = hashlib.sha256(wheel.read_bytes()).hexdigest()
    monkeypatch.setitem(library._locked(), "built", entry)
    assert not library.problem_with("", ["built", "tomli_w", "misspelt"])
    assert str(cache) in library.problem_with("", ["scipy"])
    assert "no WebAssembly build" in library.problem_with("", ["pypdfium2_raw"])
    assert "course.toml" in library.problem_with(sys.executable, [])
    assert {"built.py", "tomli_w/__init__.py"} <= library.gather(["built"]).keys()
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


def test_an_answer_that_is_also_wrong_on_small_numbers_has_a_final_mark(sandbox):
    whole = "def max_pool1d(*a, f=max_pool1d): return np.array([*map(float, f(*a))], int)"
    work = solved("07_pooling")
    cell(work, "max_pool1d_answer").source += f"\n{whole}"
    found = graded(work, "07_pooling")
    assert status(found) == "graded" and shares(found)["max_pool1d"] < 1


def test_a_large_argument_is_no_trouble_to_numpy(sandbox, small_course):
    declared = "@exercise(examples=[(3,), (4,)], draw=lambda rng: (rng.randint(0, 10**15),))"
    declare(small_course, f"{declared}\ndef half(n): return n // 2")
    set_assignment(small_course, "half")
    answer = "import numpy as np\ndef half(n): return np.floor_divide(n, 2)"
    hand_in(small_course, "s1", answered(small_course, half=answer), OWN)
    padgrade("grade", OWN, "--course", small_course)
    row = export(small_course, OWN)["s1"]
    assert row["final"] and row["score"] == row["max_score"]


SUMS = [
    ("n * (n - 1) // 2", "graded", 1),
    ("n * (n + 1) // 2", "graded", 0),
    ("np.arange(n).sum()", "review", None),  # it wraps round
    ("np.array([n * (n - 1) // 2], dtype=int)[0]", "review", None),  # it raises
]


@pytest.mark.parametrize(("result", "expected", "share"), SUMS)
def test_an_overflow_in_an_instructors_test_is_pending(sandbox, result, expected, share):
    master, work = blank(), solved()
    cell(work, "pad_same_answer").source = f"def total(n): return {result}"
    for notebook in (master, work):
        cell(notebook, "pad_same").source = "assert total(10**5) == 4999950000"
    found = graded(work, master=master)
    assert status(found) == expected and share in (None, shares(found)["pad_same"])
    assert ((Code.NARROW_INTEGERS, "") in noted(found)) == (share is None)


def test_an_overflow_in_a_declared_exercise_is_pending(sandbox, small_course):
    declared = "@exercise(examples=[(3,), (4,)], draw=lambda rng: (rng.randint(0, 10**5),))"
    declare(small_course, f"{declared}\ndef total(n): return sum(range(n))")
    set_assignment(small_course, "total")
    for number, (result, *_) in enumerate(SUMS):
        answer = f"import numpy as np\ndef total(n): return {result}"
        hand_in(small_course, f"s{number}", answered(small_course, total=answer), OWN)
    padgrade("grade", OWN, "--course", small_course)
    rows = export(small_course, OWN).values()
    assert [row["final"] for row in rows] == [share is not None for *_, share in SUMS]
