"""Build and grade a generated course, to measure what reads its marks."""

import argparse
import csv
import json
import random
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from grading import ACTIVATED, SLIPS, UNLISTED

from padgrade.course.assignments import read_cells, read_notebook
from padgrade.course.folder import Course
from padgrade.formats.cells import Role
from padgrade.formats.files import atomic_write

SMALL = 25  # students
MAIN, QUESTION = "05_padding", "why_ports_differ"  # to which no two written answers are alike
PERSONAL = "11_your_rule"  # which differs for each student
SHEET = f"sheets/{MAIN}/canvas/grades.csv"  # where the screen keeps one that was dropped on it
UNREADABLE = "Not a notebook."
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


def seconds(folder: Path, command: str) -> float:
    """Run a command that must work, and return how long it took."""
    start = time.perf_counter()
    done = subprocess.run(command.split(), cwd=folder, env=ACTIVATED, capture_output=True)
    if done.returncode:
        raise SystemExit(f"{command}: {(done.stdout + done.stderr).decode()[-2000:]}")
    return time.perf_counter() - start


def make(root: Path, students: int, assignments: int) -> list[str]:
    """Build a course in a new folder, and grade it. Return its assignments, `MAIN` first."""
    root.mkdir(parents=True, exist_ok=True)
    seconds(root, "padgrade init .")
    others = [name for name in Course.open(root).assignments() if name not in (MAIN, PERSONAL)]
    names, ids = [MAIN, *others][:assignments], [f"s{n:04}" for n in range(students)]
    dues = {name: FIRST_DUE + timedelta(weeks=week) for week, name in enumerate(sorted(names))}
    policies = (f"\n[assignments.{n}]\ndue = {due:%Y-%m-%d} 23:59:00\n" for n, due in dues.items())
    atomic_write(root / "course.toml", SETTINGS + "".join(policies))
    with (root / "roster.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "name"), *((id, _name(n)) for n, id in enumerate(ids))])

    for name in names:
        _hand_in(Course.open(root), name, ids, dues[name])
        seconds(root, f"padgrade grade {name}")
    rows = "".join(f"Student {n},{1000 + n},{id},\n" for n, id in enumerate(ids))
    atomic_write(root / SHEET, f"Student,ID,SIS Login ID,{MAIN} (1)\nPoints Possible,,,10\n{rows}")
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
        atomic_write(folder / file, UNREADABLE if number % 50 == 30 else json.dumps(notebook))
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
