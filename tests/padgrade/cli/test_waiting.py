"""A command loads only what it needs, and a slow one shows progress only in a terminal."""

import contextlib
import os
import subprocess
import sys

import filelock

from padgrade.cli import staff
from padlib import language
from support import eventually, posix, start

EVERY_HELP = """
import sys
before = set(sys.modules)
from padgrade.cli import main
for words in [[], *([name] for name in main.commands)]:
    main([*words, "--help"], standalone_mode=False)
loaded = {name.partition(".")[0] for name in sys.modules.keys() - before if sys.modules[name]}
print(*sorted(loaded - sys.stdlib_module_names))
"""
ERASE_LINE, SHOW_CURSOR = b"\x1b[2K", b"\x1b[?25h"


def test_help_loads_nothing_but_click():
    said = subprocess.check_output([sys.executable, "-c", EVERY_HELP], text=True)
    assert said.splitlines()[-1] == "click padgrade"


def test_help_offers_each_of_padlibs_languages():
    assert staff.LANGUAGES == language.LANGUAGES


@posix
def test_a_slow_command_shows_its_progress_in_a_terminal_and_not_in_a_log(course):
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    shown = bytearray()

    def read():
        with contextlib.suppress(BlockingIOError):
            while True:
                shown.extend(os.read(ours, 4096))
        return shown

    words = "mark", "05_padding", "--course", course
    with filelock.FileLock(course / ".padgrade.lock"):  # which keeps both waiting
        logged = start(*words)
        assert "Waiting" in logged.stdout.readline()
        watched = start(*words, stderr=theirs, env=os.environ | {"TERM": "xterm"})
        eventually(lambda: b"Working" in read())
    log, piped = logged.communicate()[0], watched.communicate()[0]
    assert log == piped and "\x1b" not in log and "Working" not in log
    after = read().rpartition(b"Working")[2]
    assert ERASE_LINE in after and SHOW_CURSOR in after
    os.close(ours), os.close(theirs)


def test_copying_the_lessons_does_not_load_nbgrader(tmp_path):
    program = "import sys; sys.modules['nbgrader'] = None; from padgrade.cli import main; main()"
    subprocess.run([sys.executable, "-c", program, "learn", tmp_path, "--no-open"], check=True)
    assert (tmp_path / "05_padding.ipynb").is_file()
