"""The machine's trouble withholds a mark, and a student's own does not pass for the machine's."""

import contextlib
import errno
import mmap
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from unittest import mock

import psutil
import pytest

from buttons import press
from homework import answer, answered, asserting, given, handed_out, notebook, noted, result_of
from padgrade.execution import process, shortages
from padgrade.execution.sandbox import confinement, watch
from padgrade.formats.notes import Code
from padgrade.publish.gradescope import running
from support import (
    LESSON,
    NAME,
    export,
    grade,
    gradebook,
    graded,
    hand_in,
    padgrade,
    saved,
    shares,
    solved,
    start,
)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not confinement.is_available(), reason="needs the whole sandbox"),
]

NO_SPACE = "raise OSError(28, 'No space left on device')"
CAME_AND_WENT = "import tempfile; tempfile.TemporaryFile().close()"
SAVES = """def split_padding(t):
    np.save("kept.npy", np.full(50_000, t) if t == 3 else [t])
    return t // 2, t - t // 2"""


def outcome(body, test="assert f() == 1", timeout=60):
    """Return the share that an answer earns, or None if that is withheld, and the notes' codes."""
    source = notebook(answer(""), asserting(test), asserting("assert 1", "other"))
    work = answered(handed_out(source), answer=f"import os, time\ndef f():\n    {body}")
    result = result_of(source, work, timeout)
    assert shares(result)["other"] == 1
    verdict = result.verdicts["test"]
    return None if verdict.state == "withheld" else verdict.share, [n.code for n in result.notes]


def free_space(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda _path: mock.Mock(free=free))


@pytest.mark.parametrize(
    ("free", "body", "expected"),
    [
        (0, NO_SPACE, (None, [Code.DISK_FULL])),
        (0, "return 0", (None, [Code.DISK_FULL])),  # it may have caught the error
        (0, "return 1", (1, [Code.DISK_FULL])),
        (2**20, f"{CAME_AND_WENT}; return 0", (None, [Code.DISK_FULL])),
        (2**20, NO_SPACE, (0, [])),
        (2**30, f"{CAME_AND_WENT}; {NO_SPACE}", (0, [])),
    ],
)
def test_the_disk_is_measured_from_outside(monkeypatch, free, body, expected):
    free_space(monkeypatch, free)
    assert outcome(body) == expected


@pytest.mark.parametrize(
    ("module", "name", "error", "body", "failure"),
    [
        (tempfile, "TemporaryFile", errno.EDQUOT, "return 0", shortages.DISK_FULL),
        (tempfile, "TemporaryFile", errno.ENFILE, "return 0", shortages.OPEN_FILES),
        (mmap, "mmap", errno.ENOMEM, "raise MemoryError", shortages.MEMORY),
    ],
)
def test_what_the_grader_is_refused_too(monkeypatch, module, name, error, body, failure):
    assert outcome(body) == (0, [])
    monkeypatch.setattr(module, name, mock.Mock(side_effect=OSError(error, "")))
    assert outcome(body) == (None, [failure.code])


def test_a_machine_with_less_memory_than_the_allowance(monkeypatch):
    def within_1_gb(_file, size, **_options):
        if size > 2**30:
            raise OSError(errno.ENOMEM, "")
        return mock.Mock()

    monkeypatch.setattr(mmap, "mmap", within_1_gb)
    caught = "try: return len(bytes(2**40))\n    except MemoryError: return 0"
    assert (outcome(caught), outcome(NO_SPACE)) == ((None, [Code.MACHINE_SHORT]), (0, []))


@pytest.mark.parametrize(
    "body",
    [
        "os.kill(os.getpid(), 9)",
        "import signal; signal.raise_signal(signal.SIGSTOP)",
        "os.closerange(3, 99); time.sleep(99)",
        "import threading; threading.Event().wait()",
        "import threading as t; t.Thread(target=exec, args=['while 1: 0']).start(); time.sleep(99)",
        "for n in range(99): open(str(n), 'wb').write(bytes(2**16)); time.sleep(0.002)",
    ],
)
def test_a_students_own_trouble_costs_the_mark(monkeypatch, body):
    monkeypatch.setattr(watch, "MAX_DISK", 2**20)
    assert outcome(body, timeout=0.2) == (0, [])


@pytest.fixture
def meddle(monkeypatch):
    """Return a function that has something done to the student's process as each test starts."""
    real = process.StudentProcess.run

    def arrange(*actions):
        waiting = list(actions)

        def run(self, source, *arguments, **keywords):
            if "f()" in source and "def" not in source and waiting:
                waiting.pop(0)(psutil.Process(self.running[0].pid))
            return real(self, source, *arguments, **keywords)

        monkeypatch.setattr(process.StudentProcess, "run", run)

    return arrange


def suspend(child):
    def resume():
        with contextlib.suppress(psutil.NoSuchProcess):
            child.resume()

    child.suspend()
    threading.Timer(0.5, resume).start()


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ([psutil.Process.kill], (1, [])),
        ([psutil.Process.kill] * 2, (None, [Code.PROCESS_KILLED])),
        ([psutil.Process.terminate] * 2, (1, [])),
        ([suspend], (1, [])),
        pytest.param([lambda child: child.parent().kill()], (1, []), marks=pytest.mark.slow),
    ],
)
def test_a_signal_from_outside(meddle, actions, expected):
    meddle(*actions)
    assert outcome("time.sleep(0.05); return 1", timeout=0.2) == expected


def test_a_test_with_a_clock_of_its_own(monkeypatch):
    timed = "began = time.perf_counter(); f(); assert time.perf_counter() - began < 0.1"
    pause = "time.sleep(0.3)"
    monkeypatch.setattr(watch, "_is_awake", lambda _process: True)  # as if it waited for a core
    assert outcome(pause, timed) == (None, [Code.MACHINE_BUSY])
    assert outcome(pause) == (0, [])


def test_a_clock_in_a_helper_or_another_cell(monkeypatch):
    monkeypatch.setattr(watch.Watchdog, "was_starved", lambda _self: True)
    data = {"clock.py": b"import time\ndef took(f): f(); return time.perf_counter()"}
    timing = given("import clock\nseconds = clock.took(f)")
    for test, codes in [("assert seconds < 0", [Code.MACHINE_BUSY]), ("assert f()", [])]:
        source = notebook(answer(""), timing, asserting(test))
        result = result_of(source, answered(handed_out(source), answer="f = int"), data=data)
        assert [note.code for note in result.notes] == codes


def test_the_clock_runs_out_on_a_starved_process(monkeypatch):
    def starve(self, *arguments):
        self.deadline = 0
        return real(self, *arguments)

    real = process.StudentProcess._wait
    monkeypatch.setattr(process.StudentProcess, "_wait", starve)
    result = graded(solved())
    assert (result.ran, noted(result)) == (False, [(Code.MACHINE_BUSY,)])


@pytest.mark.parametrize("run", [grade, lambda c: press(c, "autograde", LESSON, "s1", force=False)])
def test_the_next_run_tries_it_again(small_course, monkeypatch, run):
    hand_in(small_course, "s1", solved(split_padding=f"def split_padding(t): {NO_SPACE}"))
    for free, score in [(0, None), (2**30, 0)]:
        free_space(monkeypatch, free)
        run(small_course)
        row = export(small_course)["s1"]
        assert row["exercises"]["split_padding"]["score"] == score
        assert ("withheld" in row["pending"]) == (score is None)
        with gradebook(small_course) as book:
            assert book.find_grade("split_padding", LESSON, LESSON, "s1").auto_score == score


def test_gradescope_gets_no_score(small_course, tmp_path, monkeypatch):
    padgrade("gradescope", LESSON, "--course", small_course)
    root = tmp_path / "autograder"
    shutil.unpack_archive(small_course / "gradescope" / f"{LESSON}.zip", root / "source")
    (root / "submission").mkdir()
    work = solved(split_padding=f"def split_padding(t): {NO_SPACE}")
    (root / "submission" / NAME).write_bytes(saved(work))
    free_space(monkeypatch, 0)
    running.run(root)
    assert '"score"' not in (root / "results/results.json").read_text()


@pytest.mark.parametrize("size", ["size=200k", "nr_inodes=25"])
def test_a_real_disk_that_fills_up(small_course, tmp_path, size):
    if subprocess.run(["unshare", "-Urm", "true"], check=False).returncode:
        pytest.skip("needs a private mount")
    files = "for n in range(30): open(str(n), 'w').close()\n    "
    hand_in(small_course, "s1", solved(split_padding=SAVES.replace("np.save", f"{files}np.save")))
    (disk := tmp_path / "disk").mkdir()
    mount = f'mount -t tmpfs -o {size} none "$TMPDIR" && exec "$@"'
    before, variables = ["unshare", "-Urm", "sh", "-c", mount, "sh"], {"TMPDIR": str(disk)}
    grader = start("grade", LESSON, before=before, env=os.environ | variables, cwd=small_course)
    assert "disk was full" in grader.communicate()[0]
    assert export(small_course)["s1"]["exercises"]["split_padding"]["score"] is None
    assert grade(small_course)["s1"]["score"] == 8


WORK = """import asyncio, subprocess, sys, time
from concurrent.futures import ThreadPoolExecutor
LOOP = "import time\\nend = time.process_time() + 0.3\\nwhile time.process_time() < end: pass"
"""


@pytest.mark.parametrize(
    ("work", "may_fork"),
    [
        ("exec(LOOP)", False),
        ("ThreadPoolExecutor(1).submit(exec, LOOP, {}).result()", False),
        ("await asyncio.to_thread(exec, LOOP, {})", False),
        ("subprocess.run([sys.executable, '-c', LOOP])", True),
    ],
)
def test_a_busy_machine_does_not_time_a_right_answer_out(monkeypatch, work, may_fork):
    monkeypatch.setenv("PADGRADE_SANDBOX", "none" if may_fork else "native")
    core, spin = [min(os.sched_getaffinity(0))], [sys.executable, "-c", "while True: pass"]
    with contextlib.ExitStack() as stack:
        student = stack.enter_context(contextlib.closing(process.StudentProcess({}, "", 0.6)))
        student.run(WORK)
        psutil.Process(student.running[0].pid).cpu_affinity(core)
        for _ in range(4):
            busy = stack.enter_context(psutil.Popen(spin, start_new_session=True))
            stack.callback(busy.kill)
            busy.cpu_affinity(core)
        assert not student.run(work).described
