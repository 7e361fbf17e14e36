"""`padgrade grade` beside stock nbgrader, on the same generated submissions, in one run.

Each command is timed from its start to its end. Stock does not diagnose, so it is timed only on the
class with listed mistakes. Memory is the main process's resident size, sampled 50 times a second.
"""

import argparse
import functools
import json
import os
import random
import shutil
import sysconfig
import tempfile
import time
from pathlib import Path

import nbformat
import psutil

from padgrade.formats.cells import Cell

SCRIPTS = sysconfig.get_path("scripts")
ACTIVATED = os.environ | {"PATH": os.pathsep.join([SCRIPTS, os.environ["PATH"]])}

# For each lesson: an answer cell, some right code in it, and a wrong line to put in its place.
Slips = dict[str, list[tuple[str, str, str]]]
SLIPS: Slips = {
    "05_padding": [
        ("split_padding_answer", "before = total // 2", "before = (total + 1) // 2"),
        ("split_padding_answer", "total - before", "before"),
        ("same_padding_answer", "padlib.same_total_padding(n, k, s)", "k - 1"),
        ("pad_same_answer", "[rows, columns]", "[columns, rows]"),
    ],
    "06_convolution": [
        ("conv1d_answer", "### BEGIN SOLUTION", "w = w[::-1]"),
        ("conv2d_answer", "### BEGIN SOLUTION", "padding = 'VALID'"),
    ],
}
# These are on no list of mistakes. In each lesson, no small edit mends the last.
UNLISTED: Slips = {
    "05_padding": [
        ("split_padding_answer", "before = total // 2", "before = total // 3"),
        ("same_padding_answer", "padding(n, k, s))", "padding(n, s, k))"),
        ("pad_same_answer", "image.shape[1]", "image.shape[0]"),
        ("same_padding_answer", "padlib.same_total_padding(n, k, s)", "abs(k - s) + n % 2"),
    ],
    "06_convolution": [
        ("conv1d_answer", "np.sum(", "np.max("),
        ("conv2d_answer", "j * across", "j * down"),
        ("conv2d_batch_answer", "cells @ w[a, b]", "cells.mean() * w[0, 0, 0]"),
    ],
}


def run(folder: Path, *command: str) -> tuple[float, float]:
    """Seconds from the command's start to its end, and the most megabytes that it held itself."""
    start, most = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(command, cwd=folder, env=ACTIVATED, stdout=log, stderr=log)
        while process.poll() is None:
            most = max(most, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            log.seek(0)
            raise SystemExit(log.read().decode()[-2000:])
    return time.perf_counter() - start, most / 2**20


def hand_in(course: Path, lesson: str, students: int, slips: Slips = SLIPS) -> None:
    """No two have the same code, and every third has a slip in it."""
    name, rng = f"{lesson}.ipynb", random.Random(0)
    solved = nbformat.read(course / "source" / lesson / name, as_version=4)
    notebook = nbformat.read(course / "release" / lesson / name, as_version=4)
    for number in range(students):
        place, right, wrong = rng.choice(slips[lesson]) if number % 3 == 0 else ("", "", "")
        for cell, solution in zip(notebook.cells, solved.cells, strict=True):
            if (read := Cell.read(cell)).is_answer:
                cell.source = solution.source
                if read.grade_id == place:
                    cell.source = cell.source.replace(right, wrong)
                cell.source = cell.source.replace("### END SOLUTION", "")
                cell.source = cell.source.replace(
                    '"""\n', f'"""\n    mine_{number} = {number}\n', 1
                )
        path = course / "submitted" / f"s{number:04}" / lesson / name
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(notebook), encoding="utf-8")


def ours(
    course: Path, lesson: str, students: int, before: tuple[str, ...] = ()
) -> tuple[float, float]:
    measured = run(course, *before, "padgrade", "grade", lesson, "--require-sandbox")
    run(course, "padgrade", "export", lesson, "--format", "json", "--output", "marks.json")
    scores = [row["score"] for row in json.loads((course / "marks.json").read_bytes())]
    assert [score < max(scores) for score in scores] == [n % 3 == 0 for n in range(students)]
    assert len(list(course.glob("feedback/*/*/*.html"))) == students
    return measured


def named_mistakes(course: Path) -> int:
    rows = json.loads((course / "marks.json").read_bytes())
    return sum(bool(mark["mistake"]) for row in rows for mark in row["exercises"].values())


def stock(course: Path, lesson: str, students: int) -> float:
    for config in course.glob("nbgrader_config.*"):
        config.unlink()  # so that every setting is nbgrader's default
    seconds = sum(
        run(course, "nbgrader", step, lesson)[0] for step in ("autograde", "generate_feedback")
    )
    assert len(list(course.glob("feedback/*/*/*.html"))) == students
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=200)
    parser.add_argument("--no-stock", action="store_true", help="leave out the slow part")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        run(root, "padgrade", "init", "new")

        def course(
            name: str, lesson: str, students: int, slips: Slips = SLIPS
        ) -> tuple[Path, str, int]:
            folder = shutil.copytree(root / "new", root / f"{name}-{lesson}")
            hand_in(folder, lesson, students, slips)
            return folder, lesson, students

        say = functools.partial(print, flush=True)
        for lesson in SLIPS:
            seconds, memory = ours(*course("ours", lesson, options.students))
            say(f"{lesson}, {options.students}: padgrade {seconds:.1f} s, {memory:.0f} MB")
            unlisted = course("unlisted", lesson, options.students, UNLISTED)
            searching, memory = ours(*unlisted)
            assert named_mistakes(unlisted[0]) == 0 < named_mistakes(root / f"ours-{lesson}")
            say(f"  with mistakes on no list: {searching:.1f} s, {memory:.0f} MB")
            if lesson == "05_padding":
                more, memory = ours(*course("many", lesson, 10 * options.students))
                each = more / 10 / seconds
                say(f"  10 x as many: {more:.1f} s, {each:.2f} of the time each, {memory:.0f} MB")
            if not options.no_stock:
                theirs = stock(*course("stock", lesson, options.students))
                ratios = f"{theirs / seconds:.1f} and {theirs / searching:.1f} times as long"
                say(f"  stock nbgrader: {theirs:.0f} s, {ratios}")


if __name__ == "__main__":
    main()
