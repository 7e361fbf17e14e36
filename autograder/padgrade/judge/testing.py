"""Run an instructor's pytest tests beside a student's modules. Only this module imports pytest."""

import itertools
import os
import sys
import traceback
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pytest

from padgrade.authoring import forbidding
from padgrade.judge import guard, importing
from padgrade.judge.calling import Printed, describe, raised
from padgrade.judge.outcome import MAX_TEXT, Kind, Outcome
from padgrade.judge.tested import FOLDER, MARKS, Listed, Listing, Tested
from padlib.language import _

OPTIONS = (
    *("-q", "--tb=native", "--capture=sys", "--continue-on-collection-errors"),
    *("-p", "no:cacheprovider", "-p", "no:faulthandler", "-c", os.devnull),
)
SETTINGS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}

Report = Callable[[Tested, list[BaseException]], object]  # is given each function, and its errors
Wrapper = Generator[None, Any, Any]


class Session:
    """A pytest plug-in that runs the `wanted` test functions in order, and reports each at once."""

    def __init__(self, folder: Path, wanted: Sequence[str] = (), report: Report = print) -> None:
        self.folder, self.waiting, self.report = folder, list(wanted), report
        self.cases: dict[str, list[pytest.Item]] = {}  # by function
        self.broken: dict[str, BaseException] = {}  # by the file that could not be collected
        self.errors: list[BaseException] = []  # of the case that is running
        self.reports: list[pytest.TestReport] = []  # likewise

    def run(self) -> None:
        """Run pytest, with no settings and no plug-ins from anywhere else."""
        files = dict.fromkeys(id.partition("::")[0] for id in self.waiting) or [FOLDER]
        places = [f"--rootdir={self.folder}", f"--confcutdir={self.folder}"]
        arguments = [*OPTIONS, *places, *(str(self.folder / name) for name in files)]
        no_bytecode = patch.object(sys, "dont_write_bytecode", True)
        with patch.dict(os.environ, SETTINGS), no_bytecode, Printed().capturing():
            pytest.main(arguments, plugins=[self])
        for id in self.waiting:
            self._report_absent(id)

    def listing(self) -> Listing:
        """Return what was collected."""
        errors = (f"{self._place_of(each)}: {describe(each)}" for each in self.broken.values())
        return Listing(tuple(itertools.starmap(_listed, self.cases.items())), tuple(errors))

    def _place_of(self, error: BaseException) -> str:
        places = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        places += [(str(error.filename), error.lineno)] if isinstance(error, SyntaxError) else []
        inside = [each for each in places if Path(each[0]).is_relative_to(self.folder / FOLDER)]
        file, line = inside[-1] if inside else (str(self.folder / FOLDER), 1)
        return f"{Path(file).relative_to(self.folder).as_posix()}, line {line}"

    def pytest_configure(self, config: pytest.Config) -> None:
        for marker, meaning in MARKS.items():
            config.addinivalue_line("markers", f"{marker}: {meaning}")

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self) -> Wrapper:
        try:
            return (yield)
        except Exception as error:
            self.broken[""] = error.__cause__ or error
            raise

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if isinstance(node, pytest.Collector):
            error = call.excinfo.value
            is_wrapped = isinstance(error, pytest.Collector.CollectError) and error.__cause__
            self.broken[node.nodeid.partition("::")[0]] = error.__cause__ if is_wrapped else error

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Wrapper:
        report = yield
        self.errors += [call.excinfo.value] if call.excinfo else []
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            self.cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
        items = [item for id in self.waiting for item in self.cases.get(id, [])]
        following = dict(itertools.zip_longest(items, items[1:]))
        with guard.hooks_installed():
            while self.waiting:
                if (id := self.waiting[0]) in self.cases:
                    self._run_function(id, following)
                else:
                    self._report_absent(id)
                self.waiting.pop(0)
        return True

    def _report_absent(self, id: str) -> None:
        error = self.broken.get(id.partition("::")[0]) or next(iter(self.broken.values()), None)
        failure = raised(error) if error else Outcome(Kind.OTHER, text=_("gave no result."))
        self.report(Tested(id, failure), [error] if error else [])

    def _run_function(self, id: str, following: dict[pytest.Item, Any]) -> None:
        tested, errors = Tested(id, None, may_call=_named("may_call", self.cases[id][0])), []
        for item in self.cases[id]:
            if failure := self._run_case(item, following[item]):
                first = (
                    tested if tested.failure else replace(tested, failure=failure, case=item.name)
                )
                tested = replace(first, failed=tested.failed + 1)
                errors += self.errors
            elif not self.errors:
                tested = replace(tested, passed=tested.passed + 1)
        if not (tested.passed or tested.failed):
            tested = replace(tested, failure=Outcome(Kind.OTHER, text=_("was skipped.")))
        self.report(tested, errors)

    def _run_case(self, item: pytest.Item, following: pytest.Item | None) -> Outcome | None:
        """Return how a case failed, if it did. Only the instructor's own code can skip one."""
        self.errors, self.reports = [], []
        forbid, staff = _named("forbid", item), f"{self.folder / FOLDER}{os.sep}"
        forbidding.import_if_named(forbid, importing.own_code() if forbid else "")
        own = guard.Guard(_named("may_call", item), forbid, staff)
        with patch.object(guard, "active_guard", own), guard.forbidding_calls(forbid):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if own.caught:
            return Outcome(Kind.FORBIDDEN, text=own.caught)
        has_failed = any(each.failed for each in self.reports) or any(map(_is_theirs, self.errors))
        if not has_failed:
            return None
        printed = self.reports[-1].capstdout[:MAX_TEXT]
        return raised(next(iter(self.errors), AssertionError()), printed)


def _is_theirs(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(guard.ANSWER in frame.f_globals for frame, _line in frames)


def _named(marker: str, item: pytest.Item) -> tuple[str, ...]:
    """Return the names in a case's markers of one kind, given one by one or as a list."""
    given = (each for mark in item.iter_markers(marker) for each in mark.args)
    return tuple(name for each in given for name in (each if type(each) is list else [each]))


def _listed(id: str, cases: list[pytest.Item]) -> Listed:
    def points(item: pytest.Item) -> float:
        mark = item.get_closest_marker("points")
        match [*mark.args, *mark.kwargs.values()] if mark else [1]:
            case [int(number) | float(number)]:
                return float(number)
        return -1

    hidden = {bool(item.get_closest_marker("hidden")) for item in cases}
    forbid = list(dict.fromkeys(name for item in cases for name in _named("forbid", item)))
    line, problem = (cases[0].location[1] or 0) + 1, forbidding.problem_with(forbid)
    return Listed(id, line, tuple(set(map(points, cases))), tuple(hidden), problem)
