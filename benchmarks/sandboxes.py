"""The WebAssembly sandbox: its speed beside stock nbgrader, and its marks beside the native.

Landlock is hidden, so that a default `grade` takes it. The runtime has already been fetched.
"""

import argparse
import collections
import itertools
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
from grading import hand_in, ours, run, stock

from padgrade.formats.cells import Cell

LESSON = "05_padding"
NO_LANDLOCK = (sys.executable, str(Path(__file__).with_name("no_landlock.py")))
DATA = Path(__file__).parent.parent / "tests/data/answers"
COMPARED = ("score", "mistake", "diagnosis")


def speed(root: Path, students: int) -> None:
    """Time a default `grade` with Landlock hidden, and stock nbgrader, on the same class."""
    run(root, *NO_LANDLOCK, "padgrade", "doctor")  # which fetches the runtime, if need be
    for name in ("ours", "stock"):
        hand_in(shutil.copytree(root / "new", root / name), LESSON, students)
    seconds, _memory = ours(root / "ours", LESSON, students, NO_LANDLOCK)
    theirs = stock(root / "stock", LESSON, students)
    print(f"{LESSON}, {students}: padgrade in WebAssembly {seconds:.1f} s")
    print(f"  stock nbgrader: {theirs:.0f} s, {theirs / seconds:.1f} times as long", flush=True)


def answers() -> dict[str, list[str]]:
    """Return the model-written answers, right and wrong, by the grade id of their cell."""
    found = collections.defaultdict(list)
    for path in sorted(DATA.glob("*.jsonl")):
        for row in map(json.loads, path.read_text("utf-8").splitlines()):
            source = row.get("source") or f"{row['function']} = {row['text']!r}"
            found[f"{row['function']}_answer"].append(source)
    return found


def hand_in_answers(course: Path, lesson: str) -> int:
    """Hand in as many notebooks as it takes to hold each of a lesson's answers. Count those."""
    notebook = nbformat.read(course / "source" / lesson / f"{lesson}.ipynb", as_version=4)
    known = answers()
    cells = [cell for cell in notebook.cells if Cell.read(cell).grade_id in known]
    columns = [known[Cell.read(cell).grade_id] for cell in cells]
    for number, sources in enumerate(itertools.zip_longest(*columns)):
        for cell, source in zip(cells, sources, strict=True):
            cell.source = source or cell.source
        path = course / "submitted" / f"s{number:03}" / lesson / f"{lesson}.ipynb"
        path.parent.mkdir(parents=True)
        nbformat.write(notebook, path)
    return sum(map(len, columns))


def marks(course: Path, lesson: str, sandbox: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Grade a lesson, and yield each exercise's mark with its place."""
    run(course, "padgrade", "grade", lesson, "--force", "--timeout", "3", "--sandbox", sandbox)
    run(course, "padgrade", "export", lesson, "--format", "json", "--output", "marks.json")
    for row in json.loads((course / "marks.json").read_bytes()):
        for name, mark in row["exercises"].items():
            yield f"{lesson} {row['student']} {name}", mark


def same_marks(course: Path) -> bool:
    """Grade every answer in both sandboxes, and print what differs."""
    count, compared, differing = 0, 0, collections.Counter[str]()
    for lesson in sorted(path.name for path in (course / "source").iterdir()):
        if handed_in := hand_in_answers(course, lesson):
            native, wasm = (dict(marks(course, lesson, each)) for each in ("native", "wasm"))
            count, compared = count + handed_in, compared + len(native)
            for place, field in itertools.product(native, COMPARED):
                if native[place][field] != wasm[place][field]:
                    differing[field] += 1
                    print(place, native[place][field], wasm[place][field], sep="\n  ", flush=True)
    print(f"{count} answers, {compared} marks. These differ: {dict(differing)}")
    return not differing["score"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=100, help="or 0, to leave out the speed")
    parser.add_argument("--no-marks", action="store_true", help="leave out the comparison")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run(root := Path(scratch), "padgrade", "init", "new")
        if options.students:
            speed(root, options.students)
        if not (options.no_marks or same_marks(root / "new")):
            sys.exit(1)


if __name__ == "__main__":
    main()
