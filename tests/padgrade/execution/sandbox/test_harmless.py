"""What a kernel allows and does no harm works in the sandbox. A new process is refused at once."""

import contextlib

import pytest

from padgrade.execution.process import StudentProcess

SET_UP = """import os, shutil, socket, sys, threading
import concurrent.futures as futures, multiprocessing as mp
from pathlib import Path"""
ARCHIVE = "shutil.unpack_archive(shutil.make_archive('a', {!r}, 'data'), 'b')"

COPIES = {
    "copy": "os.mkdir('b'); shutil.copy('data/a.txt', 'b')",
    "copy2": "os.mkdir('b'); shutil.copy2('data/a.txt', 'b')",
    "copytree": "shutil.copytree('data', 'b')",
    "move": "shutil.move('data', 'b')",
    "zip": ARCHIVE.format("zip"),
    "tar": ARCHIVE.format("gztar"),
    "symbolic link": "os.mkdir('b'); os.symlink('../data/a.txt', 'b/a.txt')",
    "hard link": "os.mkdir('b'); os.link('data/a.txt', 'b/a.txt')",
    "tree with a link": "os.symlink('a.txt', 'data/c'); shutil.copytree('data', 'b', True)",
}
OTHERS = {
    "copy from a library": "import numpy; shutil.copy2(numpy.__file__, 'a'); open('a').read(1)[0]",
    "touch": "Path('a').touch(); Path('a').touch(); assert Path('a').exists()",
    "modes": "f = open('a', 'w'); os.fchmod(f.fileno(), 0o600); os.chmod(b'a', 0o644)",
    "umask": "os.umask(0o022)",
    "owner": "os.chown('data', os.getuid(), os.getgid())",
    "by a folder": "os.utime('a.txt', dir_fd=os.open('data', os.O_RDONLY))",
    "truncate": "os.truncate('data/a.txt', 2); assert open('data/a.txt').read() == 'gi'",
    "allocate": "f = open('a', 'w'); getattr(os, 'posix_fallocate', print)(f.fileno(), 0, 9)",
    "tempfile": """import tempfile
with tempfile.TemporaryDirectory() as d, tempfile.NamedTemporaryFile(dir=d):
    tempfile.TemporaryFile().write(b'x')""",
    "sqlite": """import sqlite3
db = sqlite3.connect('a.db')
db.executescript('pragma journal_mode=wal; create table t(x); insert into t values (1); vacuum')
assert db.execute('select x from t').fetchall() == [(1,)]""",
    "shelve": "import shelve\nwith shelve.open('a') as s: s['x'] = 1",
    "memmap": "import numpy as np; np.save('a', [1]); assert np.load('a.npy', 'r+')[0] == 1",
    "user": "import getpass, platform; getpass.getuser(), platform.platform(), os.getuid()",
    "its own memory": "import psutil; assert psutil.Process().memory_info().rss",
    "ThreadPool": """from multiprocessing.pool import ThreadPool
with ThreadPool() as pool: assert pool.map(abs, [-1, -2]) == [1, 2]""",
    "dummy": """from multiprocessing.dummy import Pool
pool = Pool(2); assert list(pool.imap(abs, [-1])) == [1]; pool.close(); pool.join()""",
    "futures": "assert futures.ThreadPoolExecutor().submit(abs, -1).result() == 1",
    "asyncio": "import asyncio; assert asyncio.run(asyncio.to_thread(abs, -1)) == 1",
    "asyncio alone": "import asyncio; assert asyncio.run(asyncio.sleep(0.01, 1)) == 1",
    "await": "import asyncio; assert await asyncio.sleep(0, 1) == 1",
    "queue": "q = mp.JoinableQueue(); q.put(1); assert q.get() == 1; q.task_done(); q.join()",
    "pipe": "a, b = mp.Pipe(); a.send(1); assert b.recv() == 1",
    "value": "v = mp.Value('i', 1)\nwith v.get_lock(): v.value += 1\nassert v.value == 2",
    "event": "e = mp.Event(); threading.Timer(0.01, e.set).start(); assert e.wait()",
    "lock": """lock = mp.Lock()
with lock: assert not lock.acquire(False) and not lock.acquire(timeout=0.01)
assert lock.acquire(False)""",
    "semaphore": "s = mp.Semaphore(2); assert s.acquire() and s.get_value() == 1",
    "recursive lock": """lock = mp.RLock()
def is_free(): return futures.ThreadPoolExecutor().submit(lock.acquire, False).result()
with lock:
    with lock: pass
    assert not is_free()
assert is_free()""",
}
# WebAssembly has no links, threads or multiprocessing, nor dbm or psutil.
NOT_IN_WASM = {
    *("symbolic link", "hard link", "tree with a link", "shelve", "its own memory"),
    *("ThreadPool", "dummy", "futures", "asyncio", "event", "recursive lock"),
    *("queue", "pipe", "value", "lock", "semaphore"),
}


@pytest.fixture
def student(sandbox):
    with contextlib.closing(StudentProcess({"data/a.txt": b"given"}, "", 20)) as process:
        process.run(SET_UP)
        yield process


@pytest.mark.parametrize("name", COPIES | OTHERS)
def test_harmless_code_works_or_at_worst_leaves_its_mark_pending(student, sandbox, name):
    code = f"{COPIES[name]}; assert open('b/a.txt').read() == 'given'" if name in COPIES else ""
    ran = student.run(code or OTHERS[name], is_test=True)
    if sandbox == "wasm" and name in NOT_IN_WASM:
        assert ran.env_failure, ran.described
    else:
        assert ran.described == ""


@pytest.mark.parametrize("code", ["os.chmod('absent', 0)", "shutil.copy2('absent', 'a')"])
def test_a_students_own_mistake_is_not_taken_for_a_refusal(student, code):
    assert student.run(code).error == "FileNotFoundError"


@pytest.mark.parametrize(
    "code",
    [
        "mp.Pool(2).map(abs, [1])",
        "mp.get_context('spawn').Pool(2)",
        "mp.get_context('forkserver').Pool(2)",
        "mp.Process(target=print).start()",
        "mp.Manager()",
        "with futures.ProcessPoolExecutor(2) as pool: pool.submit(abs, 1).result()",
        "os.popen('true')",
        "os.posix_spawn(sys.executable, ['python', '-V'], {})",
        "import asyncio; asyncio.run(asyncio.create_subprocess_shell('true'))",
        "from multiprocessing.shared_memory import SharedMemory; SharedMemory(None, True, 1)",
        "socket.socketpair(socket.AF_INET)",
    ],
)
def test_a_process_or_anything_shared_is_refused(student, sandbox, code):
    ran = student.run(code, is_test=True)
    assert ran.error == "PermissionError" or (sandbox == "wasm" and ran.env_failure), ran.described


@pytest.mark.parametrize("sandbox", ["native"], indirect=True)
def test_a_link_opens_nothing_and_clearing_up_does_not_follow_it(student, tmp_path):
    (secret := tmp_path / "secret").write_text("hush")
    assert not student.run(f"import posix; posix.symlink({str(tmp_path)!r}, 'out')").error
    for code in ("open('out/secret')", "open('out/new', 'w')", "os.chmod('out/secret', 0)"):
        assert student.run(code).error == "PermissionError"
    assert student.run("posix.link('out/secret', 'mine')").error
    assert student.run("import padlib; posix.link(padlib.__file__, 'mine')").error
    student.close()
    assert secret.read_text() == "hush"


@pytest.mark.parametrize("sandbox", ["native"], indirect=True)
@pytest.mark.slow
def test_the_first_version_of_landlock_is_enough(sandbox, at_start):
    at_start("from padgrade.execution.sandbox import landlock; landlock.version = lambda: 1")
    with contextlib.closing(StudentProcess({"data/a.txt": b"given"}, "", 20)) as student:
        student.run(f"{SET_UP}; import posix; os.makedirs('b/c')")
        assert "cross-device" in student.run("posix.rename('data/a.txt', 'b/a.txt')").described
        moves = "os.rename('data/a.txt', 'b/a.txt'); Path('b').replace('data/b')"
        assert student.run(f"{moves}; print(open('data/b/a.txt').read())").printed == "given\n"
        assert student.run("print(os.listdir())").printed == "['data']\n"
        emptying = "os.open('data/b/a.txt', os.O_RDONLY | os.O_TRUNC)"
        assert student.run(emptying).error == "PermissionError"
