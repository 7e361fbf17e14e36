"""Judge an instructor's pytest tests, which run beside the student's modules.

The tests that students have run first, in a process that has no hidden one, so that their errors
can be quoted. Of a hidden test, nothing comes out but whether it passed.
"""

from collections.abc import Iterator

from padgrade.errors import writable
from padgrade.execution import doubts
from padgrade.execution.process import StudentProcess
from padgrade.execution.protocol import RunTests, TestResult
from padgrade.execution.replies import read_reply, sanitize_outcome
from padgrade.execution.verdicts import RunVerdicts
from padgrade.formats.cells import Cell
from padgrade.judge.outcome import MAX_TEXT, Kind, Outcome
from padgrade.judge.tested import Listing, Tested, judge_test
from padgrade.judge.verdict import Verdict
from padlib.language import _


def judge_pytests(cells: list[Cell], process: StudentProcess) -> RunVerdicts:
    """Return the verdict on each test function. `cells` has them, and their files."""
    marked, others = RunVerdicts(), process.files
    for is_hidden in (False, True):
        tests = {c.pytest_id: c for c in cells if c.pytest_id and c.is_hidden == is_hidden}
        texts = {c.file: c.source if is_hidden else c.released for c in cells if c.is_test_file}
        process.forget(has_hidden_tests=is_hidden)
        process.files = others | {name: text.encode() for name, text in texts.items() if text}
        try:
            for result in _results(process, list(tests)):
                test = tests[result.tested.id]
                marked.enter(test, _verdict(test, result.tested), result.env_failure)
                if result.doubt:
                    doubts.withhold_pass(marked, test, writable(result.doubt[:100]))
        finally:
            process.files = others
    process.forget()
    return marked


def _results(process: StudentProcess, ids: list[str]) -> Iterator[TestResult]:
    """Yield each test's result. One that is stopped gets the whole time limit to itself."""
    while ids:
        lines, stopped = process.ask(RunTests(ids), len(ids))
        for id, line in zip(ids, lines, strict=False):
            result = read_reply(line, TestResult)
            is_genuine = result and result.tested.id == id
            yield result if result and is_genuine else _no_result(id, _("gave no result."))
        if not lines:
            yield _no_result(ids[0], stopped)
        ids = ids[len(lines) or 1 :]


def _no_result(id: str, why: str) -> TestResult:
    return TestResult(Tested(id, Outcome(Kind.STOPPED, text=why)))


def _verdict(test: Cell, tested: Tested) -> Verdict:
    if tested.failure and test.released != test.source:
        return Verdict(test.mark_name, _("test failed"), advice=_("This test is hidden."))
    failure = tested.failure and sanitize_outcome(tested.failure)
    case, may_call = (
        writable(tested.case[:MAX_TEXT]),
        tuple(filter(str.isidentifier, tested.may_call)),
    )
    safe = Tested(tested.id, failure, case, tested.passed, tested.failed, may_call[:50])
    return judge_test(test.mark_name, safe)


def list_tests(process: StudentProcess) -> Listing:
    """Return what pytest collects from the process's files."""
    lines, stopped = process.ask(RunTests([]), 1)
    found = read_reply(lines[0], Listing) if lines else None
    return found or Listing(errors=(f"tests: collecting them {stopped}",))
