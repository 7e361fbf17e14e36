"""A student's process starts with the memory that it is given, or says why it cannot start."""

import contextlib
import os
import sys
import tempfile
import time
from types import SimpleNamespace

import psutil
import pytest

from padgrade.execution import launching
from padgrade.execution.process import StudentProcess
from padgrade.execution.runtimes import Runtime, Sandbox
from padgrade.execution.sandbox import confinement, watch
from padgrade.execution.sandbox.watch import Watchdog

NATIVE, NONE = Runtime(Sandbox.NATIVE), Runtime(Sandbox.NONE)

pytestmark = pytest.mark.slow

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the forkserver")
whole = pytest.mark.skipif(not confinement.is_available(), reason="needs the native sandbox")


@on_linux
def test_each_process_has_its_own_memory_limit():
    for memory in (2**30, 5 * 2**30):
        with launching.launch(NATIVE, {}, "", 60, memory) as child:
            assert psutil.Process(child.pid).rlimit(psutil.RLIMIT_DATA) == (memory, memory)


@pytest.mark.parametrize(("memory", "stopped"), [(2**20, True), (2**40, False)])
def test_the_watch_keeps_to_the_memory_that_it_is_given(tmp_path, memory, stopped):
    watchdog = Watchdog(os.getpid(), tmp_path, memory)
    watchdog.due = 0
    assert ("too much memory" in watchdog.check(60)) == stopped


@pytest.mark.parametrize(
    ("forks", "fault", "error"),
    [
        pytest.param(True, "sys.modules['IPython'] = None", "IPython", marks=on_linux),
        pytest.param(True, "del os.fork", "no attribute 'fork'", marks=on_linux),
        pytest.param(True, "import resource; del resource.setrlimit", "setrlimit", marks=on_linux),
        pytest.param(True, "os._exit(3)", "gave no error", marks=on_linux),
        (False, "sys.modules['IPython'] = None", "IPython"),
    ],
)
def test_a_process_that_cannot_start_says_why(tmp_path, monkeypatch, at_start, forks, fault, error):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setattr(confinement, "ON_LINUX", forks)
    at_start(f"import os, sys; {fault}")
    launch = launching.launch(NONE, {"a.txt": b""}, str(tmp_path / "course"), 60)
    with pytest.raises(ChildProcessError, match=error) as raised, launch:
        pytest.fail("it yielded")
    assert "Traceback" not in str(raised.value) and not list(temporary.iterdir())


@pytest.mark.parametrize("forks", [pytest.param(True, marks=on_linux), False])
def test_a_process_that_hangs_as_it_starts_is_given_up(monkeypatch, at_start, forks):
    monkeypatch.setattr(confinement, "ON_LINUX", forks)
    at_start("import time; time.sleep(60)")
    with pytest.raises(ChildProcessError, match="hung"), launching.launch(NONE, {}, "", 0.1):
        pytest.fail("it yielded")


@on_linux
def test_the_error_holds_nothing_from_a_student(tmp_path, at_start):
    full = tmp_path / "full"
    at_start(f"import os\nsetsid = os.setsid\nos.setsid = lambda: os.path.exists({str(full)!r})"
             " and os._exit(1) or setsid()")  # fmt: skip
    course = str(tmp_path / "course")
    with contextlib.closing(StudentProcess({}, course, 5)) as process:
        process.run("import os; os.write(2, b'THEIRS'); os.write(1, b'THEIRS')")
    full.touch()
    with (
        pytest.raises(ChildProcessError, match="gave no error"),
        launching.launch(NATIVE, {}, course, 60),
    ):
        pass


@whole
def test_a_python_without_o_path_is_confined(tmp_path, at_start):
    at_start("import os; vars(os).pop('O_PATH', None)")
    with contextlib.closing(StudentProcess({}, str(tmp_path / "course"), 5)) as process:
        assert process.run("import os; print(hasattr(os, 'O_PATH'))").printed == "False\n"
        assert process.run(f"os.listdir({str(tmp_path)!r})").error == "PermissionError"


def test_cpu_time_is_right_where_psutil_gives_it_in_ticks(tmp_path, monkeypatch):
    real = psutil.Process.cpu_times
    monkeypatch.setattr(psutil.Process, "cpu_times", lambda p: [t / 41.67 for t in real(p)])
    monkeypatch.setattr(watch, "_cpu_unit", watch._cpu_unit.__wrapped__)
    watchdog = Watchdog(os.getpid(), tmp_path, 2**40)
    for _check in range(2):
        began, watchdog.due = time.process_time(), 0
        watchdog.check(60)
        while time.process_time() < began + 0.3:
            pass
    assert 0.2 < watchdog.worked < 0.6


@pytest.mark.parametrize(("percent_busy", "has_slept"), [(100.0, False), (0.0, True)])
def test_off_linux_waiting_for_a_busy_machine_is_not_sleep(
    tmp_path, monkeypatch, percent_busy, has_slept
):
    monkeypatch.setattr(watch, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(psutil, "cpu_percent", lambda: percent_busy)
    monkeypatch.setattr(psutil.Process, "cpu_times", lambda _process: [1.0, 0.0])
    monkeypatch.setattr(watch, "_cpu_unit", lambda: 1)
    watchdog = Watchdog(os.getpid(), tmp_path, 2**40)
    for _check in range(3):
        watchdog.due = 0
        watchdog.check(60)
    assert bool(watchdog.slept) == has_slept


def test_a_file_neither_replaces_an_earlier_one_nor_lands_outside():
    files = {"a.txt": b"ours", "./a.txt": b"theirs", "a.txt/b": b"", "../out": b""}
    with launching.launch(NONE, files, "", 60) as child:
        assert (child.scratch / "a.txt").read_bytes() == b"ours"
        assert not (child.scratch.parent / "out").exists()
