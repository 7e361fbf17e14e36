"""Keep a student's module from changing what pytest tests check with, or else notice that it has.

It shares a process with them, so this stops what is easy and no more. A driver has no such limit.
"""

import os
import re
import sys
import traceback
from collections.abc import Iterator
from typing import Any

import pytest

from padgrade.execution.watching import watching_modules
from padgrade.judge.guard import ANSWER
from padgrade.judge.tested import FOLDER
from padgrade.judge.testing import Session, Wrapper

RUNNER = re.compile(r"_pytest\.(runner|reports|python|outcomes|assertion)|padgrade\.judge\.testing")
LIBRARY = re.compile(r"(builtins|math|pytest|(numpy|torch)(\.testing|\.linalg)?)$")
TOOL = re.compile(r"assert|close|equal|approx|raises|^(abs|all|any|len|max|norm|sum|isinstance)$")
WRITING = os.O_WRONLY | os.O_RDWR


class WatchedSession(Session):
    """A `Session` that notices replaced functions, and results that agree with anything."""

    def run(self) -> None:
        self.tools = [(owner, name, value) for owner, name, value in _tools() if callable(value)]
        self.agreeable: list[str] = []
        sys.addaudithook(_protect_tests)
        super().run()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        with watching_modules(self.agreeable):
            return (yield)

    def take_doubt(self) -> str:
        """Return what may have fooled the test that has just run, or ""."""
        agreeable, self.agreeable = self.agreeable, []
        for owner, name, value in self.tools:
            if vars(owner).get(name) is not value:
                return f"their own {name}"
        return f"a value that agrees with anything ({agreeable[0]})" if agreeable else ""


def _tools() -> Iterator[tuple[Any, str, Any]]:
    for name, module in list(sys.modules.items()):
        if LIBRARY.match(name):
            yield from ((module, n, value) for n, value in vars(module).items() if TOOL.search(n))
        elif RUNNER.match(name):
            own = [v for v in vars(module).values() if isinstance(v, type) and v.__module__ == name]
            yield from (
                (each, n, value) for each in [module, *own] for n, value in vars(each).items()
            )


def _protect_tests(event: str, arguments: tuple[Any, ...]) -> None:
    """Refuse a write by the student's code to the folder of tests, or to a conftest.py."""
    if event not in ("os.rename", "os.remove") and not (event == "open" and arguments[2] & WRITING):
        return
    paths = (
        os.fsdecode(each) for each in arguments[:2] if isinstance(each, str | bytes | os.PathLike)
    )
    if any(re.search(rf"(^|[/\\])({FOLDER}[/\\]|conftest\.py)", path) for path in paths):
        frames = traceback.walk_stack(sys._getframe())
        if any(ANSWER in frame.f_globals for frame, _line in frames):
            raise RuntimeError("an answer may not change the tests")
