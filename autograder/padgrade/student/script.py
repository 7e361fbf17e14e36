"""What `check_work.py` does: check a student's modules, from a terminal or with %run."""

import contextlib
import importlib.util
import io
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from padgrade.authoring.drivers import Modules
from padgrade.authoring.model import show_points
from padgrade.judge import importing
from padgrade.judge.tested import judge_test
from padgrade.judge.verdict import State, Verdict
from padgrade.student import checking, notebook
from padlib.language import _


def main(
    script: str, modules: Modules, points: Mapping[str, float], tests: Mapping[str, str]
) -> None:
    """Show the verdict on each check, or on those that the command names. Released files call this.

    `points` has every check by name, and `tests` the ids of those that are pytest's.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    names = sys.argv[1:] or list(points)
    for name in (name for name in names if name not in points):
        words = _("There is no check called {name}. Give one of these: {names}.")
        sys.exit(words.format(name=name, names=", ".join(points)))
    folder, earned = Path(script).resolve().parent, 0.0
    with contextlib.chdir(folder):
        for verdict in _verdicts(folder, modules, names, tests):
            earned += verdict.share * points[verdict.name]
            _show(verdict)
    most = sum(points[name] for name in names)
    words = _("These checks give {earned} of {most}. Grading also tries cases that you cannot see.")
    print(words.format(earned=show_points(earned), most=show_points(most)))
    if earned < most - 1e-9 and not notebook.ipython():
        sys.exit(1)


def _verdicts(
    folder: Path, modules: Modules, names: Sequence[str], tests: Mapping[str, str]
) -> Iterator[Verdict]:
    yield from (checking.verdict_on(name) for name in names if name not in tests)
    if not (wanted := {tests[name]: name for name in names if name in tests}):
        return
    if not importlib.util.find_spec("pytest"):
        sys.exit(_("The other checks need pytest. To install it: python -m pip install pytest"))
    from padgrade.judge.testing import Session

    found: list[Verdict] = []
    with importing.afresh(folder, modules):
        Session(
            folder, list(wanted), lambda t, _errors: found.append(judge_test(wanted[t.id], t))
        ).run()
    yield from found


def _show(verdict: Verdict) -> None:
    sign = "✓" if verdict.share == 1 else "○" if verdict.state is State.NOT_ATTEMPTED else "✗"
    text = verdict.title if verdict.share == 1 else f"{verdict.text()}\n"
    notebook.show(notebook.as_html(verdict, sign), f"{sign} {text}")
