"""Build and grade a large generated course, to measure what reads its marks."""

import argparse
import csv
import json
import random
from collections.abc import Callable
from concurrent.futures import Executor, Future
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from grading import SLIPS, UNLISTED, run

from padgrade.course.assignments import Assignment, read_cells, read_notebook
from padgrade.course.folder import Course
from padgrade.execution import workers
from padgrade.formats.cells import Role
from padgrade.formats.files import atomic_write, digest
from padgrade.workflow.grading import GradeOptions, grade_assignment

MAIN = "05_padding"  # in which no two written answers are alike
PERSONAL = "11_your_rule"  # which differs for each student
FIRST_DUE = datetime(2025, 9, 12, 15, 59, tzinfo=UTC)  # 23:59 in Taipei
WRONG = SLIPS[MAIN] + UNLISTED[MAIN]
FLAGGED = (
    "same_padding_answer",
    "split_padding(padlib.same_total_padding(n, k, s))",
    "padlib.same_padding(n, k, s)",
)
GIVEN = ["Ada", "Bo", "Chloé", "Dev", "Emeka", "Farah", "Goran", "Hana", "Iris", "José", "Kai"]
FAMILY = ["Lin", "Moreau", "Nguyen", "O'Brien", "Patel", "Quist", "Rossi", "Sato", "Tan", "Weiß"]
CHINESE = ["陳怡君", "林志豪", "黃雅婷", "張家瑋", "歐陽詩涵"]
LONG = "María de los Ángeles Wolfeschlegelsteinhausen-Featherstonehaugh y Villavicencio"
SETTINGS = """\
format = 1
timezone = "Asia/Taipei"
roster = "roster.csv"

[late]
percent_per_day = 10
grace_minutes = 15
cap_percent = 50
"""


class RunOnce(Executor):
    """Grades identical files once, for one assignment."""

    def __init__(self, pool: Executor) -> None:
        self.pool, self.runs = pool, dict[str, Future[Any]]()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        """Return a new future for the first run of these files."""
        if (key := digest(arguments[0])) not in self.runs:
            self.runs[key] = self.pool.submit(function, *arguments)
        own = Future[Any]()

        def finish(first: Future[Any]) -> None:
            if error := first.exception():
                own.set_exception(error)
            else:
                own.set_result(first.result())

        self.runs[key].add_done_callback(finish)
        return own


def make(root: Path, students: int, assignments: int) -> list[str]:
    """Build a course in a new folder, and grade it. Return its assignments, `MAIN` first."""
    root.mkdir(parents=True, exist_ok=True)
    run(root, "padgrade", "init", ".")
    others = [name for name in Course.open(root).assignments() if name not in (MAIN, PERSONAL)]
    names, ids = [MAIN, *others][:assignments], [f"s{n:04}" for n in range(students)]
    dues = {name: FIRST_DUE + timedelta(weeks=week) for week, name in enumerate(sorted(names))}
    policies = (f"\n[assignments.{n}]\ndue = {due:%Y-%m-%d} 23:59:00\n" for n, due in dues.items())
    atomic_write(root / "course.toml", SETTINGS + "".join(policies))
    with (root / "roster.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "name"), *((id, _name(n)) for n, id in enumerate(ids))])

    with workers.local(2) as pool:
        for name in names:
            course = Course.open(root)
            _hand_in(course, name, ids, dues[name])
            once = pool._replace(executor=RunOnce(pool.executor))
            with course.lock(print):
                grade_assignment(Assignment.open(course, name), once, GradeOptions())
    return names


def _name(number: int) -> str:
    if number % 40 == 7:
        return CHINESE[number // 40 % len(CHINESE)]
    usual = f"{GIVEN[number % len(GIVEN)]} {FAMILY[number % len(FAMILY)]}"
    return LONG if number % 200 == 11 else usual


def _hand_in(course: Course, name: str, ids: list[str], due: datetime) -> None:
    """Hand in a class's work. A third is wrong, and 2% each is missing, unreadable or late."""
    file, rng = f"{name}.ipynb", random.Random(name)
    solved = read_cells(course.path("source", name) / file)
    notebook = read_notebook(course.path("release", name) / file)
    answers = [pair for pair in zip(notebook["cells"], solved, strict=True) if pair[1].is_answer]
    stub = answers[0][0]["source"]
    for number, id in enumerate(ids):
        if number % 50 == 10:
            continue
        slip = rng.choice(WRONG) if number % 3 == 0 else ("", "", "")
        place, right, wrong = FLAGGED if number % 50 == 20 else slip
        for cell, solution in answers:
            lines = solution.source.splitlines()
            cell["source"] = "\n".join(line for line in lines if not line.endswith(" SOLUTION"))
            if name == MAIN and solution.role is Role.WRITTEN:
                cell["source"] += f" I also tried a side of ${number + 226}$."
            elif name == MAIN and solution.grade_id == place:
                cell["source"] = cell["source"].replace(right, wrong)
        if name != MAIN and number % 3 == 0:
            answers[0][0]["source"] = stub
        folder = course.path("submitted", name, id)
        atomic_write(
            folder / file, "Not a notebook." if number % 50 == 30 else json.dumps(notebook)
        )
        hours = rng.uniform(1, 100) * (1 if number % 50 == 40 else -1)
        atomic_write(folder / "timestamp.txt", f"{due + timedelta(hours=hours):%Y-%m-%d %H:%M} UTC")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--students", type=int, default=2000)
    parser.add_argument("--assignments", type=int, default=10)
    options = parser.parse_args()
    print(*make(options.folder, options.students, options.assignments))


if __name__ == "__main__":
    main()
