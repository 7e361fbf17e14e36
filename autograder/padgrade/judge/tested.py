"""What an instructor's pytest tests are and what they did, as plain data; and their verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from padgrade.judge.evidence import not_their_own
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.verdict import Finding, FindingKind, Verdict, did_not_finish, not_attempted
from padlib.language import _

FOLDER = "tests"
MARKS = {
    "points(n)": "what the test is worth; by default 1",
    "hidden": "students do not get the test",
    "forbid(*names)": "library functions that the student's code may not call",
    "may_call(*names)": "functions of padlib that it may call",
}


@dataclass(frozen=True)
class Listed:
    """One test function. Its cases' markers may differ, so each field has all their values."""

    id: str  # as in tests/test_a.py::TestB::test_c
    line: int
    points: tuple[float, ...]  # -1 for a marker that has no number
    hidden: tuple[bool, ...]
    problem: str  # with what it forbids


@dataclass(frozen=True)
class Listing:
    """What pytest collects."""

    tests: tuple[Listed, ...] = ()
    errors: tuple[str, ...] = ()  # each starts with its file and line


@dataclass(frozen=True)
class Tested:
    """What became of one test function."""

    id: str
    failure: Outcome | None  # the first, or None if it passed
    case: str = ""  # that failed, as pytest names it
    passed: int = 0  # cases
    failed: int = 0
    may_call: tuple[str, ...] = ()


def judge_test(name: str, tested: Tested) -> Verdict:
    """Return the verdict on a test that the student can read. It passes only if every case does."""
    if (failure := tested.failure) is None:
        return Verdict(name, _("test passed"), share=1.0)
    if failure.kind is Kind.FORBIDDEN:
        return not_their_own(name, tested.may_call, failure.text)
    if failure.kind is Kind.BLANK:
        return not_attempted(name, _("{name} is not written yet.").format(name=failure.text))
    lines = [f"{tested.case or name} {failure.text}"]
    if failure.kind is Kind.STOPPED:
        return did_not_finish(name, lines[0])
    if tested.passed + tested.failed > 1:
        words = _("It fails {failed} of its {count} cases.")
        lines.insert(0, words.format(failed=tested.failed, count=tested.passed + tested.failed))
    if failure.printed.strip():
        lines += [_("It printed:"), failure.printed.rstrip()]
    evidence, findings = "\n".join(lines), list(_where_it_raised(failure))
    return Verdict(
        name, _("test failed"), evidence=evidence, error=failure.error, findings=findings
    )


def _where_it_raised(failure: Outcome) -> Sequence[Finding]:
    if not failure.file:
        return []
    words = _("The {error} comes from line {number} of {file}.")
    text = words.format(error=failure.error, number=failure.line, file=failure.file)
    return [Finding(FindingKind.ERROR, failure.error, text, failure.line)]
