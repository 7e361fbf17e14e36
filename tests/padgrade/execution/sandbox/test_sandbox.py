"""The guards. Each is tried only on files, processes and loopback servers that the test made."""

import contextlib
import errno
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from nbformat.v4 import new_code_cell

from own import CIRCULAR, OWN, ZEROS, answered, declare, set_assignment
from padgrade.course.assignments import Assignment
from padgrade.course.folder import Course
from padgrade.course.tasks import grading_task
from padgrade.execution.process import StudentProcess
from padgrade.execution.sandbox import confinement, landlock, libc, readable, seccomp, watch
from padgrade.execution.task import grade_files
from support import (
    EXTRA_FIRST,
    FULL,
    LESSON,
    ROOT,
    export,
    graded,
    hand_in,
    padgrade,
    saved,
    scores,
    shares,
    solved,
    start,
)

whole = pytest.mark.skipif(bool(confinement.gaps()), reason="this system lacks part of the sandbox")


@pytest.fixture(scope="module")
def secret(tmp_path_factory):
    """A file in a course. Tests share it, since each new course needs its own list of rules."""
    (path := tmp_path_factory.mktemp("course") / "secret").write_text("hush")
    return path


@pytest.fixture
def student(secret):
    process = StudentProcess({"data/a.txt": b"given"}, str(secret.parent), 5)
    with contextlib.closing(process):
        process.run(f"import os, shutil, socket; SECRET = {str(secret)!r}")
        yield process


@whole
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
        "os.listdir('..')",
        "open(f'/proc/{os.getppid()}/environ')",
        f"open({str(ROOT / 'notebooks/source/05_padding.py')!r})",
        f"open({str(ROOT / 'tests/wrong_answers.py')!r})",
        "import padlib; open(padlib.__file__, 'a')",
        "os.fork() or os._exit(0)",
        "import subprocess, sys; subprocess.run([sys.executable, '-V'])",
        "os.kill(os.getppid(), 0)",
    ],
)
def test_reaching_out_is_denied(student, secret, attempt):
    before = secret.stat()
    assert student.run(attempt).error == "PermissionError"
    assert secret.stat() == before
    assert list(secret.parent.iterdir()) == [secret]


@whole
def test_no_connection_and_no_signal(student, tmp_path):
    address = str(tmp_path / "s")
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as local:
        local.bind(address)
        local.listen()
        port = server.getsockname()
        for attempt in (
            f"socket.create_connection({port})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {port})",
            f"socket.socket(socket.AF_UNIX).connect({address!r})",
        ):
            assert student.run(attempt).error == "PermissionError"
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        assert student.run(f"os.kill({bystander.pid}, 9)").error == "PermissionError"
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


@whole
@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        ("open('big', 'wb').write(bytes(10**8))", "File too large"),
        ("for i in range(2000): open(str(i), 'wb').write(bytes(10**6))", "too much to the disk"),
        ("for i in range(10**6): open(str(i), 'w')", "too much to the disk"),
        ("import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (-1, -1))", "not allowed"),
        ("import mmap; m = mmap.mmap(-1, 2**32); m[::4096] = b'x' * 2**20", "too much memory"),
        (
            "import threading as t, time\n"
            "for _ in range(100): t.Thread(target=time.sleep, args=[9]).start()\ntime.sleep(1)",
            "too many threads",
        ),
    ],
)
def test_caps(student, attempt, cause, monkeypatch):
    student.close()
    # A limit is reached sooner when it is low, but the other attempts need the room.
    student.timeout, student.memory = 60, 2**28 if "memory" in cause else 2**30
    if "disk" in cause:
        monkeypatch.setattr(watch, "MAX_DISK", 2**24)
    assert cause in student.run(attempt).described
    assert student.run("print(open('data/a.txt').read())").printed == "given\n"


def test_a_worker_holds_nothing_of_the_grader_or_of_another_student(
    tmp_path, monkeypatch, own_server
):
    monkeypatch.setenv("STAFF_TOKEN", "hush")
    look = """import os, padlib
print(os.getcwd(), os.getpid())
print(os.getenv("STAFF_TOKEN"), os.listdir(), hasattr(padlib, "left"))
padlib.left = open("left", "w")"""
    for _ in range(2):
        with contextlib.closing(StudentProcess({}, str(tmp_path), 5)) as process:
            first, *rest = process.run(look).printed.splitlines()
        folder, pid = first.rsplit(" ", 1)
        assert rest == ["None [] False"]
        assert not Path(folder).exists() and not psutil.pid_exists(int(pid))


def memory_of(pid):
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights = line.split()[:2]
            start, end = (int(edge, 16) for edge in span.split("-"))
            if rights.startswith("rw"):
                memory.seek(start)
                yield memory.read(end - start)


@pytest.mark.skipif(sys.platform != "linux", reason="reads a process's memory")
def test_the_seed_and_the_reference_are_nowhere_in_a_students_memory(small_course, monkeypatch):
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


def nosy(course):
    notebook = solved(split_padding=EXTRA_FIRST)
    notebook.cells.append(new_code_cell(f"print(open({str(course / 'secret_seed')!r}).read())"))
    return notebook


def saw_the_seed(course):
    graded = (course / "autograded/s1" / LESSON / f"{LESSON}.ipynb").read_text()
    return (course / "secret_seed").read_text().strip() in graded


def hide_landlock():
    """From here on this process and its children see a kernel that has none."""
    absent = seccomp.step(seccomp.RETURN, seccomp.FAIL_WITH | errno.ENOSYS)
    load = seccomp.step(seccomp.LOAD, seccomp.NUMBER)
    libc.call("prctl", libc.SET_NO_NEW_PRIVILEGES, 1)
    seccomp.install(load + seccomp.when(landlock.CREATE_RULESET, absent) + seccomp.YES)


@whole
@pytest.mark.slow
def test_an_old_kernel_grades_and_says_what_is_not_enforced(course):
    hand_in(course, "s1", nosy(course))

    def run(*arguments):
        process = start(*arguments, "--course", course, preexec_fn=hide_landlock)
        return process.communicate()[0], process.returncode

    said, code = run("grade", LESSON, "--require-sandbox")
    assert (code, "Nothing was graded" in said, (course / "autograded").exists()) == (
        1,
        True,
        False,
    )
    for said, code in (run("grade", LESSON), run("doctor")):
        assert (code, "read the course" in said, "network connections" in said) == (0, True, False)
    assert scores(export(course)["s1"]) == [1, 3, 3, None]
    assert saw_the_seed(course)  # so the same notebook does test the guard, below


def test_another_system_grades_with_a_process_and_time_limits(monkeypatch):
    monkeypatch.setattr(confinement, "ON_LINUX", False)
    monkeypatch.setattr("padgrade.execution.process.LAST_RESORT", 0.3)
    assert len(confinement.gaps()) == 6
    result = graded(solved(same_padding="def same_padding(*a):\n    while True: pass"), timeout=0.5)
    assert shares(result) == FULL | {"same_padding": 0}
    assert "still running" in result.verdicts["same_padding"].evidence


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
        process = start("grade", LESSON, "--require-sandbox", **options)
        said = process.communicate()[0]
        assert process.returncode == 0, said
        assert (course / "autograded").stat().st_uid != 0
        assert scores(export(course)["s1"]) == [1, 3, 3, None]
        assert not saw_the_seed(course)


@whole
def test_doctor(small_course):
    said = padgrade("doctor", "--course", small_course)
    assert "The sandbox is whole" in said and f"Ready to grade: {LESSON}" in said
    shutil.rmtree(small_course / "release" / LESSON)
    (small_course / "nbgrader_config.py").write_text("")
    said = padgrade("doctor", "--course", small_course, fails=True)
    assert f"padgrade release {LESSON}" in said and "no sandbox" in said
