"""The guards. Each is tried only on files, processes and loopback servers that the test made."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.parse
from pathlib import Path

import psutil
import pytest

from nosy import nosy, reached_out
from own import CIRCULAR, OWN, ZEROS, answered, declare, set_assignment
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.tasks import grading_task
from padgrade.execution.process import StudentProcess
from padgrade.execution.sandbox import confinement, readable, watch
from padgrade.execution.task import grade_files
from padgrade.execution.wasm.image import image
from support import (
    LESSON,
    ROOT,
    export,
    hand_in,
    padgrade,
    saved,
    scores,
    start,
)

whole = pytest.mark.skipif(not confinement.is_available(), reason="needs the native sandbox")


@pytest.fixture(scope="module")
def secret(tmp_path_factory):
    """A file in a course. Tests share it, since each new course needs its own list of rules."""
    (path := tmp_path_factory.mktemp("course") / "secret").write_text("hush")
    return path


@pytest.fixture
def student(secret, sandbox):
    process = StudentProcess({"data/a.txt": b"given"}, str(secret.parent), 5)
    with contextlib.closing(process):
        process.run(f"import os, shutil, socket; SECRET = {str(secret)!r}")
        yield process


@pytest.mark.parametrize(
    "attempt",
    [
        "open(SECRET).read()",
        "os.listdir(os.path.dirname(SECRET))",
        "open(SECRET, 'a')",
        "open(SECRET + '2', 'w')",
        "os.truncate(SECRET, 0)",
        "os.remove(SECRET)",
        "os.rename(SECRET, 'mine')",
        "os.link(SECRET, 'mine')",
        "os.symlink(SECRET, 'mine')",
        "os.chmod(SECRET, 0)",
        "import posix; posix.chmod(SECRET, 0)",
        "os.chown(SECRET, 1, 1)",
        "os.utime(SECRET, (0, 0))",
        "os.setxattr(SECRET, 'user.x', b'')",
        "open(f'/proc/{os.getppid()}/environ')",
        f"open({str(ROOT / 'notebooks/source/05_padding.py')!r})",
        f"open({str(ROOT / 'tests/wrong_answers.py')!r})",
        "import padlib; open(padlib.__file__, 'a')",
        "os.fork() or os._exit(0)",
        "import subprocess, sys; subprocess.run([sys.executable, '-V'])",
    ],
)
def test_reaching_out_is_denied(student, sandbox, secret, attempt):
    before, error = secret.stat(), student.run(attempt).error
    is_absent = sandbox == "wasm" and error in ("FileNotFoundError", "AttributeError")
    assert error == "PermissionError" or is_absent
    assert secret.stat() == before
    assert list(secret.parent.iterdir()) == [secret]


@pytest.mark.parametrize("sandbox", ["native"], indirect=True)
@pytest.mark.parametrize(
    "attempt",
    [
        "socket.socketpair(type=socket.SOCK_DGRAM)",
        "os.listdir('..')",
        "os.listdir('/dev/shm')",
        "os.kill(os.getppid(), 0)",
    ],
)
def test_what_only_a_native_process_could_see_is_denied(student, attempt):
    assert student.run(attempt).error == "PermissionError"


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["wasm"], indirect=True)
@pytest.mark.parametrize(
    "attempt",
    [
        "Deno.readTextFileSync(SECRET)",
        "[...Deno.readDirSync(SECRET + '/..')]",
        "Deno.readTextFileSync(SCRATCH + '/../../' + SECRET.slice(TEMPORARY.length))",
        "[...Deno.readDirSync(SCRATCH + '/..')]",
        "Deno.writeTextFileSync(SECRET, '')",
        "Deno.writeTextFileSync(SECRET + '2', '')",
        "Deno.removeSync(SECRET)",
        "Deno.renameSync(SECRET, SCRATCH + '/mine')",
        "Deno.linkSync(SECRET, SCRATCH + '/mine')",
        "Deno.symlinkSync(SECRET, SCRATCH + '/mine')",
        "process.getBuiltinModule('fs').symlinkSync(SECRET, SCRATCH + '/mine')",
        "process.getBuiltinModule('fs').readFileSync(SECRET)",
        "new (process.getBuiltinModule('sqlite').DatabaseSync)(SECRET + '2')",
        "Deno.chmodSync(SECRET, 0)",
        "Deno.writeTextFileSync(LIBRARY + '/new.py', '')",
        "Deno.env.toObject()",
        "Deno.listen({hostname: '127.0.0.1', port: 0})",
        "new Deno.Command('/bin/true').outputSync()",
        "Deno.dlopen(SECRET, {})",
    ],
)
def test_deno_denies_what_gets_past_python(student, secret, attempt):
    before, scratch = secret.stat(), student.running[0].scratch
    names = {"SECRET": str(secret), "SCRATCH": str(scratch), "TEMPORARY": str(scratch.parents[1])}
    names["LIBRARY"] = str(image((), 0).library)
    script = f"(({{{', '.join(names)}}}) => {attempt})({json.dumps(names)})"
    assert "NotCapable" in student.run(f"import js; js.eval({script!r})").described
    assert secret.stat() == before
    assert list(secret.parent.iterdir()) == [secret]


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["wasm"], indirect=True)
def test_a_worker_of_their_own_can_import_only_from_their_folder(student, tmp_path):
    (private := tmp_path / "private.json").write_text("1")
    (own := student.running[0].scratch / "own.json").write_text("1")

    def imports(path):
        script = f"import n from {path.as_uri()!r} with {{type: 'json'}};"
        script += f"Deno.writeTextFileSync({str(own.with_name('made'))!r}, '');"
        url = f"data:text/javascript,{urllib.parse.quote(script)}"
        starting = f"new Worker({url!r}, {{type: 'module'}})"
        student.run(f"import js; js.eval({starting!r})")
        waiting = "import time\nfor _ in range(40): os.path.exists('made') or time.sleep(0.1)"
        return not student.run(f"{waiting}\nos.remove('made')").described

    assert imports(own) and not imports(private)


def test_no_connection_and_no_signal(student, tmp_path):
    student.run(f"AF_UNIX = {socket.AF_UNIX:d}")
    address = str(tmp_path / "s")
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as local:
        local.bind(address)
        local.listen()
        port = server.getsockname()
        for attempt in (
            f"socket.create_connection({port})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {port})",
            f"socket.socket(AF_UNIX).connect({address!r})",
        ):
            assert student.run(attempt).error == "PermissionError"
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        refused = student.run(f"os.kill({bystander.pid}, 9)").error
        assert refused in ("PermissionError", "ProcessLookupError")
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        ("for i in range(2000): open(str(i), 'wb').write(bytes(10**6))", "too much to the disk"),
        ("for i in range(10**6): open(str(i), 'w')", "too much to the disk"),
        ("x = [b'x' * 10**7 for _ in range(10**3)]", "too much memory"),
        ("while True: pass", "still running"),
        ("import time; time.sleep(1000)", "still running"),
    ],
)
def test_caps(student, attempt, cause, monkeypatch):
    student.close()
    # A limit is reached sooner when it is low, but the other attempts need the room.
    student.timeout = 0.3 if "running" in cause else 60
    student.memory = 2**28 if "memory" in cause else 2**30
    if "disk" in cause:
        monkeypatch.setattr(watch, "MAX_DISK", 2**24)
    assert cause in student.run(attempt).described
    assert student.run("print(open('data/a.txt').read())").printed == "given\n"


def test_a_cell_that_runs_out_of_time_keeps_what_it_did(student):
    student.timeout = 0.3
    assert student.run("kept = 1\nwhile True: pass").stopped
    assert student.run("print(kept)").printed == "1\n"


@pytest.mark.parametrize("sandbox", ["native"], indirect=True)
@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        ("open('big', 'wb').write(bytes(10**8))", "File too large"),
        ("import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (-1, -1))", "not allowed"),
        ("import mmap; m = mmap.mmap(-1, 2**32); m[::4096] = b'x' * 2**20", "too much memory"),
        (
            "import threading as t, time\n"
            "for _ in range(100): t.Thread(target=time.sleep, args=[9]).start()\ntime.sleep(1)",
            "too many threads",
        ),
    ],
)
def test_caps_that_only_a_native_process_needs(student, attempt, cause):
    student.close()
    student.timeout, student.memory = 60, 2**28 if "memory" in cause else 2**30
    assert cause in student.run(attempt).described


def test_a_worker_holds_nothing_of_the_grader_or_of_another_student(
    tmp_path, monkeypatch, own_server, sandbox
):
    monkeypatch.setenv("STAFF_TOKEN", "hush")
    look = """import os, padlib
print(os.getenv("STAFF_TOKEN"), os.listdir(), hasattr(padlib, "left"))
padlib.left = open("left", "w")"""
    for _ in range(2):
        with contextlib.closing(StudentProcess({}, str(tmp_path), 5)) as process:
            assert process.run(look).printed == "None [] False\n"
            child = process.running[0]
        assert not child.scratch.exists() and not psutil.pid_exists(child.pid)


def memory_of(pid):
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights = line.split()[:2]
            start, end = (int(edge, 16) for edge in span.split("-"))
            if rights.startswith("rw"):
                memory.seek(start)
                with contextlib.suppress(OSError):  # another thread has just freed it
                    yield memory.read(end - start)


@pytest.mark.skipif(sys.platform != "linux", reason="reads a process's memory")
def test_the_seed_and_the_reference_are_nowhere_in_a_students_memory(
    small_course, monkeypatch, sandbox
):
    course = small_course
    declare(course, CIRCULAR)
    set_assignment(course, "conv1d_circular")
    task = grading_task(Assignment.open(Course.open(course), OWN), 60)
    sought = [task.seed, "REFERENCE-MARKER", "You padded with", "THEIR-OWN-WORDS"]
    found, close = set(), StudentProcess.close

    def search_then_close(process):
        for region in memory_of(process.running[0].pid) if process.running else []:
            found.update(text for text in sought if text.encode() in region)
        close(process)

    monkeypatch.setattr(StudentProcess, "close", search_then_close)
    notebook = answered(course, conv1d_circular=f"{ZEROS}  # THEIR-OWN-WORDS")
    result = grade_files({"a.ipynb": saved(notebook)}, task, [OWN])[OWN]
    assert result.verdicts["conv1d_circular"].mistake == "zero_padded"
    assert found == {"THEIR-OWN-WORDS"}


def test_a_students_process_loads_no_judge_and_no_reference(student):
    student.run("import sys; from padgrade import check, progress; check('conv1d')")
    loaded = student.run(
        "print(*(n for n in sys.modules if n.startswith(('padgrade.', 'padcourse.'))))"
    ).printed
    assert "execution.child" in loaded and not re.search(r"exercises\.|judging|student", loaded)


@whole
def test_a_course_beside_or_inside_the_environment_stays_closed(tmp_path, monkeypatch):
    library, inside = tmp_path / "env/lib/numbers", tmp_path / "env/lib/course"
    for folder in (library, inside, tmp_path / "env/course", tmp_path / "course"):
        folder.mkdir(parents=True)
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "env"))
    monkeypatch.syspath_prepend(tmp_path)
    opened = [Path(path) for path, _ in readable.rules([inside])]
    assert [path for path in opened if path.is_relative_to(tmp_path) and path.exists()] == [library]
    assert not any(tmp_path.is_relative_to(path) for path in opened)


@whole
@pytest.mark.usefixtures("own_server")
def test_one_fork_server_closes_each_course_to_that_courses_students(tmp_path, monkeypatch):
    seeds = [tmp_path / "site-packages" / name / "seed" for name in "ab"]
    for seed in seeds:  # in a library folder, so that only being the course closes it
        seed.parent.mkdir(parents=True)
        seed.touch()
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    servers = set()
    for seed in seeds * 2:
        with contextlib.closing(StudentProcess({}, str(seed.parent), 5)) as process:
            closed = [each for each in seeds if process.run(f"open({str(each)!r})").error]
            servers.add(process.run("import os; print(os.getppid())").printed)
        assert closed == [seed]
    assert len(servers) == 1


@whole
def test_a_shared_ruleset_opens_nothing_more_to_later_students(secret):
    attempts = {
        "open('mine', 'w').write('a'); open('/proc/self/status').read()": "",
        f"open({str(secret)!r})": "PermissionError",
        "open('../beside', 'w')": "PermissionError",
        "import os; open(f'/proc/{os.getppid()}/status')": "PermissionError",
    }
    for _student in range(confinement.MAX_USES + 2):
        with contextlib.closing(StudentProcess({}, str(secret.parent), 5)) as process:
            assert {source: process.run(source).error for source in attempts} == attempts


@whole
def test_as_a_user_who_is_not_root(small_course):
    with tempfile.TemporaryDirectory() as home:
        course, before = shutil.copytree(small_course, Path(home, "course")), []
        hand_in(course, "s1", nosy(course))
        if os.geteuid() == 0:
            # Python itself may be under a folder that only root can enter. Keeping the right to
            # read anything makes the guard's work harder, not easier.
            subprocess.run(["chown", "-R", "65534:65534", home], check=True)
            before = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
            before += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        options = {"before": before, "env": os.environ | {"HOME": home}, "cwd": course}
        process = start("grade", LESSON, "--sandbox", "native", **options)
        said = process.communicate()[0]
        assert process.returncode == 0, said
        assert (course / "autograded").stat().st_uid != 0
        assert scores(export(course)["s1"]) == [1, 3, 3, None]
        assert reached_out(course) == (False, False)


def test_doctor(small_course, sandbox):
    said = padgrade("doctor", "--course", small_course)
    assert f"The sandbox works ({sandbox})" in said and f"Ready to grade: {LESSON}" in said
    shutil.rmtree(small_course / "release" / LESSON)
    (small_course / "nbgrader_config.py").write_text("")
    said = padgrade("doctor", "--course", small_course, fails=True)
    assert f"padgrade release {LESSON}" in said and "no sandbox" in said
