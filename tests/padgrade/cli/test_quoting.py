"""A printed command can be pasted into the terminal that it was printed in."""

import subprocess
import sys

import pytest

from padgrade.errors import shell_quote


@pytest.mark.parametrize("argument", ["05_padding", r"C:\a course", r"a\b", "O'Neil (2)", "a&b"])
def test_the_shell_gives_a_quoted_argument_back(argument):
    words = [sys.executable, "-c", "import sys; print(sys.argv[1:])", argument]
    said = subprocess.check_output(" ".join(map(shell_quote, words)), shell=True, text=True)
    assert said.strip() == str([argument])


def test_no_name_becomes_a_command_on_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_quote('a" & $(b) %c%.py') == '"a_ & _(b) _c_.py"'
