"""Every `padgrade` command and its `--help`, on a small and a large course, beside stock nbgrader.

`grading.py` times a first `grade`, `platforms.py` times `pull` and `push`, and `screen_speed.py`
times `open`.
"""

import argparse
import csv
import json
import re
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from large_course import MAIN, PERSONAL, QUESTION, SHEET, SMALL, UNREADABLE, make, seconds

from padgrade.cli import main as padgrade

# Each command's arguments, and those of stock nbgrader's for the same job, if it has one.
WITH_NO_COURSE = {
    "init": ("init new", "quickstart stock"),
    "demo": ("demo", ""),
    "learn": ("learn --no-open", ""),
    "site": ("site site", ""),
    "slides": ("slides slides.html", ""),
}
# These run in this order. `due` outdates the pages, so that the next command must render them all.
IN_A_COURSE = {
    "grade, nothing new": (f"grade {MAIN}", f"autograde {MAIN}"),
    "export, JSON": (f"export {MAIN} --format json --output marks.json", ""),
    "export, CSV": (
        f"export {MAIN} --format csv --output marks.csv",
        f"export --assignment={MAIN}",
    ),
    "export, Canvas": (f"export {MAIN} --format canvas --sheet {SHEET} --provisional", ""),
    "export, the term": ("export --format csv --output term.csv", "export"),
    "feedback": (f"feedback {MAIN} --format zip --provisional --output zip.zip", ""),
    "due": (f"due {MAIN} 2025-01-01", f"db assignment add {MAIN} --duedate=2025-01-01"),
    "feedback, new pages": (
        f"feedback {MAIN} --format zip --provisional --output zip.zip",
        f"generate_feedback {MAIN} --force",
    ),
    "mark": (f"mark {MAIN}", ""),
    "mark --from": (f"mark {MAIN} --from marker.json", ""),
    "rubric": (f"rubric {MAIN} {QUESTION} 1 --mark 0.5", ""),
    "answer, to list": (f"answer {MAIN}", ""),
    "answer": (f"answer {MAIN} days 0 --for s0001", ""),
    "resolve": (f"resolve {MAIN} s0020", ""),
    "adjust": (f"adjust {MAIN} s0002 --by -1 --reason Agreed", ""),
    "excuse": (f"excuse {MAIN} s0003", ""),
    "history": (f"history {MAIN}", ""),
    "undo": ("undo 1", ""),
    "doctor": ("doctor", ""),
    "key": (f"key {PERSONAL} --student s0001 --output key.ipynb", ""),
    "papers": ("papers papers --count {students}", ""),
    "handout": ("handout ../handout-{students}", ""),
    "gradescope": (f"gradescope {MAIN}", ""),
    "release": ("release 06_convolution", "generate_assignment 06_convolution --force"),
    "new": ("new homework --template functions", ""),
}
SMALL_ONLY = "generate_feedback"  # stock takes minutes over a large class
Times = tuple[float, float | None]  # ours, and stock's


def both(ours: Path, stock: Path, arguments: str, theirs: str) -> Times:
    """Time our command in one folder, and stock nbgrader's in another."""
    own = seconds(ours, f"padgrade {arguments}")
    return own, seconds(stock, f"nbgrader {theirs}") if theirs else None


def save_marks(course: Path) -> None:
    """Write the file that a marker would save, after pressing 1 for every answer."""
    page = (course / "marking" / MAIN / "marker-1.html").read_text(encoding="utf-8")
    facts = json.loads(re.findall(r'id="facts">(.*?)</script>', page)[0])
    marks = [each | {"mark": 1, "comment": "", "line": "1"} for each in facts["answers"]]
    (course / "marker.json").write_text(json.dumps(facts["head"] | {"marks": marks}))


def time_course(course: Path, students: int) -> Iterator[Times]:
    """Time each command in a graded course, and stock's in a copy with none of our settings."""
    stock = shutil.copytree(course, course.with_name(f"stock-{students}"))
    for config in stock.glob("nbgrader_config.*"):
        config.unlink()
    for path in list(stock.glob("submitted/*/*/*.ipynb")):
        if path.read_text(encoding="utf-8") == UNREADABLE:  # on which stock fails
            shutil.rmtree(path.parent)
            shutil.rmtree(stock / "autograded" / path.parent.relative_to(stock / "submitted"), True)
    for label, (arguments, theirs) in IN_A_COURSE.items():
        is_too_slow = theirs.startswith(SMALL_ONLY) and students > SMALL
        yield both(
            course, stock, arguments.format(students=students), "" if is_too_slow else theirs
        )
        if label == "mark":
            save_marks(course)
    with (course / "term.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == students


def say(label: str, *columns: Times) -> None:
    """Print one row of the table."""
    cells = (
        f"{own:6.2f} s" + (f" {stock:6.2f} s {stock / own:5.1f}x" if stock else " " * 16)
        for own, stock in columns
    )
    print(f"{label:22}", *cells, sep="   ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=300)
    parser.add_argument("--assignments", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, small, large = Path(scratch), Path(scratch, "small"), Path(scratch, "large")
        make(small, SMALL, 1)
        make(large, options.students, options.assignments)

        print("Each cell: padgrade, stock nbgrader, and how many times as long stock takes")
        say("--help", both(root, root, "--help", "--help"))
        helps = [seconds(root, f"padgrade {name} --help") for name in padgrade.commands]
        stocks = seconds(root, "nbgrader autograde --help")
        say("COMMAND --help, median", (statistics.median(helps), stocks))
        say("COMMAND --help, worst", (max(helps), stocks))
        for label, commands in WITH_NO_COURSE.items():
            say(label, both(root, root, *commands))

        print(f"{'Students x assignments':25}{f'{SMALL} x 1':27}", end="")
        print(f"{options.students} x {options.assignments}")
        times = time_course(small, SMALL), time_course(large, options.students)
        for label, *columns in zip(IN_A_COURSE, *times, strict=True):
            say(label, *columns)


if __name__ == "__main__":
    main()
