"""Faults in the run itself, and grading on a cluster."""

import contextlib
import errno
import functools
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import psutil
import pytest
from nbformat.v4 import new_code_cell

from capstone import CAPSTONE, with_code, worked
from nosy import nosy, reached_out
from own import CIRCULAR, OWN, RIGHT, ZEROS, answered, declare, set_assignment
from padcourse.exercises.personal.rules import rule_for
from padgrade.course import database
from padgrade.errors import CourseError
from padgrade.execution import workers
from padgrade.marks.gradebook import Gradebook
from support import (
    EXTRA_FIRST,
    LESSON,
    SCRIPTS,
    eventually,
    export,
    grade,
    gradebook,
    hand_in,
    padgrade,
    solved,
    start,
)


@pytest.fixture
def expected(course):
    """The marks of a class that is slow enough to be interrupted."""
    marks = {}
    for number in range(16):
        notebook = solved(split_padding=EXTRA_FIRST) if number % 2 else solved()
        notebook.cells.append(new_code_cell("import time; time.sleep(0.4)"))
        hand_in(course, f"s{number:02}", notebook)
        marks[f"s{number:02}"] = 8 - number % 2
    return marks


def totals(course):
    return {student: row["score"] for student, row in export(course).items()}


def stored(course):
    return list(course.glob(f"autograded/s*/{LESSON}/*.ipynb"))


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signals to send")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
@pytest.mark.slow
def test_a_rerun_finishes_what_a_killed_grader_left(course, expected, how, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    grader = start("grade", LESSON, "--course", course, "--jobs", "2")
    eventually(lambda: stored(course))
    family = psutil.Process(grader.pid).children(recursive=True)
    grader.send_signal(signal.Signals[how])
    assert "Traceback" not in grader.communicate()[0]
    eventually(lambda: all(map(is_gone, family)))
    assert not list((tmp_path / "scratch").iterdir())

    left = [student for student, score in totals(course).items() if score is None]
    assert left and all(score in (None, expected[s]) for s, score in totals(course).items())
    unwritten = len(expected) - len(stored(course))
    assert f"Run just now: {unwritten}." in padgrade("grade", LESSON, "--course", course)
    assert totals(course) == expected
    with gradebook(course) as book:
        assert {
            entry.student.id: entry.score for entry in book.assignment_submissions(LESSON)
        } == expected


@pytest.mark.slow
def test_the_second_of_two_graders_waits(course, expected):
    graders = [start("grade", LESSON, "--course", course) for _ in range(2)]
    said = sorted(grader.communicate()[0] for grader in graders)
    assert "Run just now: 16." in said[0] and "Run just now: 0." in said[1]
    assert said[1].startswith("Another padgrade is at work")
    assert totals(course) == expected


def test_a_locked_gradebook_is_waited_for_or_named(course, monkeypatch):
    hand_in(course, "s1", solved())
    other = sqlite3.connect(course / "gradebook.db", check_same_thread=False)
    other.execute("begin immediate")
    with monkeypatch.context() as patch:
        patch.setattr(database, "LOCK_TIMEOUT", 0.1)
        assert "database is locked" in padgrade("grade", LESSON, "--course", course, fails=True)
    assert totals(course) == {"s1": None}
    threading.Timer(0.5, other.close).start()
    assert grade(course)["s1"]["score"] == 8


@pytest.mark.parametrize("folder", ["autograded", "feedback"])
def test_a_full_disk_is_named_and_loses_nothing(course, monkeypatch, folder):
    hand_in(course, "s1", solved())
    replace = os.replace

    def fill_up(source, target):
        if folder in Path(target).parts:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fill_up)
        assert "No space left" in padgrade("grade", LESSON, "--course", course, fails=True)
    assert not list(course.glob(f"{folder}/s1/{LESSON}/*"))
    assert grade(course)["s1"]["score"] == 8
    assert list(course.glob(f"{folder}/s1/{LESSON}/*"))


def test_a_gradebook_that_fills_up_stores_nothing_of_that_batch(course, monkeypatch):
    hand_in(course, "s1", solved())

    def fill_up(*_arguments):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Gradebook, "write_auto_marks", fill_up)
        assert "disk is full" in padgrade("grade", LESSON, "--course", course, fails=True)
    assert export(course)["s1"]["pending"] == ["not-graded"]
    assert grade(course)["s1"]["score"] == 8


@pytest.fixture
def cluster(tmp_path):
    """The address of a real scheduler, then its process and those of two workers."""

    def dask(*arguments):
        command = [Path(SCRIPTS, "dask"), *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", tmp_path / "address"]
        process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=log))
        stack.callback(process.kill)
        return process

    with contextlib.ExitStack() as stack, (tmp_path / "log").open("w") as log:
        processes = [dask("scheduler", "--port", "0")]
        processes += [dask("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        eventually(lambda: (tmp_path / "log").read_text().count("Registered to") == 2)
        yield json.loads((tmp_path / "address").read_text())["address"], *processes


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_marks(course, expected, cluster):
    address, _, victim, _ = cluster
    grader = start("grade", LESSON, "--course", course, "--scheduler", address)
    eventually(lambda: stored(course) or grader.poll() is not None)
    eventually(lambda: len(psutil.Process(victim.pid).children(recursive=True)) > 1)
    victim.kill()  # while it is running a student's notebook
    assert len(stored(course)) < len(expected)
    said = grader.communicate()[0]
    assert grader.returncode == 0 and "Traceback" not in said, said
    assert totals(course) == expected


@pytest.mark.slow
def test_a_worker_that_dies_at_the_start_is_not_said_to_lack_padlib(course, cluster, monkeypatch):
    monkeypatch.setattr(workers, "version", functools.partial(os._exit, 1))
    said = padgrade("grade", LESSON, "--course", course, "--scheduler", cluster[0], fails=True)
    assert "failed before grading began" in said and "lacks" not in said


@pytest.mark.slow
def test_a_clusters_workers_use_the_sandbox_that_is_asked_for(small_course, cluster):
    hand_in(small_course, "s1", nosy(small_course))
    options = ["--scheduler", cluster[0], "--force", "--sandbox"]
    for sandbox in ("auto", "wasm", "none"):
        assert grade(small_course, *options, sandbox)["s1"]["score"] == 7
        assert reached_out(small_course) == (sandbox == "none",) * 2


@pytest.mark.slow
def test_a_cluster_grades_an_exercise_whose_code_it_lacks(course, cluster):
    declare(course, CIRCULAR)
    set_assignment(course, "conv1d_circular")
    for student, source in {"right": RIGHT, "zeros": ZEROS}.items():
        hand_in(course, student, answered(course, conv1d_circular=source), OWN)
    rows = grade(course, "--scheduler", cluster[0], lesson=OWN)
    marks = [row["exercises"]["conv1d_circular"] for row in rows.values()]
    assert [(mark["score"], mark["mistake"]) for mark in marks] == [(3, None), (0, "zero_padded")]


@pytest.mark.slow
def test_a_cluster_grades_each_student_by_their_own_rule(course, cluster):
    with_code(course, "tests")
    for student in ("ann", "copier"):
        hand_in(course, student, worked(student, course, rule_for("ann", "tests")), CAPSTONE)
    ann, copier = grade(course, "--scheduler", cluster[0], lesson=CAPSTONE).values()
    assert (ann["score"], ann["status"]) == (15, "graded") and "from ann" in copier["notes"][0]


@pytest.mark.slow
def test_losing_the_scheduler_is_named_and_loses_nothing(course, expected, cluster):
    address, scheduler, *_ = cluster
    grader = start("grade", LESSON, "--course", course, "--scheduler", address)
    eventually(lambda: stored(course))
    scheduler.kill()
    said = grader.communicate(timeout=120)[0]
    assert "were lost" in said and "Traceback" not in said, said
    assert None in totals(course).values()
    grade(course)
    assert totals(course) == expected


@pytest.mark.parametrize(
    ("given", "scheduler", "worker", "refused"),
    [
        ("tcp://192.0.2.1:8786", "", "", "192.0.2.1"),
        ("grader.invalid:8786", "", "", "grader.invalid"),
        ("localhost:8786", "tcp://192.0.2.1:8786", "tcp://127.0.0.1:1", "192.0.2.1"),
        ("tcp://[::1]:8786", "tcp://[::1]:8786", "tcp://192.0.2.2:1", "192.0.2.2"),
        ("tls://192.0.2.1:8786", "tls://192.0.2.1:8786", "tls://192.0.2.2:1", None),
    ],
)
def test_a_cluster_beyond_this_machine_needs_tls(monkeypatch, given, scheduler, worker, refused):
    dask = mock.MagicMock()  # so that nothing connects to any of these
    client = dask.Client.return_value
    client.scheduler_info.return_value = {"address": scheduler}
    client.nthreads.return_value = {worker: 1}
    monkeypatch.setitem(sys.modules, "distributed", dask)
    expected = pytest.raises(CourseError, match=refused) if refused else contextlib.nullcontext()
    with expected, workers.cluster(given):
        pass
    assert (dask.Client.called, client.run.called) == (bool(scheduler), not refused)
    client.run.reset_mock()
    with workers.cluster(given, needs_tls=False):
        assert client.run.called


def test_no_cluster(course, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        options = ["--course", course, "--scheduler", f"127.0.0.1:{deaf.getsockname()[1]}"]
        assert "dask scheduler" in padgrade("grade", LESSON, *options, fails=True)
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "[cluster]" in padgrade("grade", LESSON, *options, fails=True)
