"""A class of generated PyTorch modules: `padgrade grade` beside stock nbgrader, in one run.

Stock nbgrader gets the same modules, and a notebook that asserts the same things on as many cases.
"""

import argparse
import json
import random
import re
import shutil
import tempfile
from pathlib import Path

import grading
from grading import run

from padcourse.building.homework import template
from padgrade.course.folder import create_course
from padgrade.formats.cells import Cell, CellType, Role, as_file, made_cell
from padgrade.formats.files import atomic_write

NAME, MODULE = "hw", "conv.py"
SLIPS = [  # some right code, and what a student wrote in its place
    ("[across // 2, across - across // 2,", "[across - across // 2, across // 2,"),
    ("x.shape[3] % s or s", "x.shape[2] % s or s"),
    ("unfold(3, kw, self.stride)", "unfold(3, kw, 1)"),
    ("self.weight)", "self.weight.flip(2, 3))"),
    ("out + self.bias[:, None, None]", "out"),
    ("max(kh - (x.shape[2] % s or s), 0)", "kh - 1"),
]

SETUP = """\
import random, torch, torch.nn.functional as F
from conv import Conv2d

def layers(count=31):
    rng = random.Random(0)
    for _ in range(count):
        kernel, stride = (rng.randint(1, 3), rng.randint(1, 3)), rng.randint(1, 3)
        layer = Conv2d(2, 2, kernel, stride, padding := rng.choice([0, 1, 2, "same", "same"]))
        x = torch.randn(2, 2, rng.randint(3, 6), rng.randint(3, 6), requires_grad=True)
        totals = [max(k - (n % stride or stride), 0) for n, k in zip(x.shape[2:], kernel)]
        same = [side for total in totals[::-1] for side in (total // 2, total - total // 2)]
        padded = F.pad(x, same if padding == "same" else [padding] * 4)
        yield layer, x, padded, F.conv2d(padded, layer.weight, layer.bias, stride)
"""
TESTS = {
    "padding": "torch.testing.assert_close(layer.pad(x), padded)",
    "forward": "torch.testing.assert_close(layer(x), right)",
    "gradients": "torch.testing.assert_close(*(torch.autograd.grad(y.sum(), [x, layer.weight, "
    "layer.bias]) for y in (layer(x), right)))",
}


def hand_in(course: Path, students: int) -> None:
    """No two have the same code, and every third has a slip in it."""
    solution, rng = (
        re.sub(".* SOLUTION\n", "", template("pytorch")[MODULE].decode()),
        random.Random(0),
    )
    for number in range(students):
        work = solution.replace(*rng.choice(SLIPS)) if number % 3 == 0 else solution
        atomic_write(
            course / f"submitted/s{number:03}" / NAME / MODULE, f"{work}\nMINE = {number}\n"
        )


def ours(course: Path, students: int) -> float:
    create_course(course, {})
    run(course, "padgrade", "new", NAME, "--template", "pytorch")
    run(course, "padgrade", "release", NAME)
    hand_in(course, students)
    seconds, _memory = run(course, "padgrade", "grade", NAME, "--require-sandbox")
    run(course, "padgrade", "export", NAME, "--format", "json", "--output", "marks.json")
    rows = json.loads((course / "marks.json").read_bytes())
    assert all(row["final"] for row in rows)
    assert [r["score"] < r["max_score"] for r in rows] == [n % 3 == 0 for n in range(students)]
    return seconds


def stock(course: Path, students: int) -> float:
    loop = "for layer, x, padded, right in layers():\n    "
    tests = [made_cell(name, loop + test, Role.TEST, 1) for name, test in TESTS.items()]
    notebook = as_file([Cell(CellType.CODE, SETUP, "setup"), *tests])
    atomic_write(course / "source" / NAME / f"{NAME}.ipynb", notebook)
    run(course, "nbgrader", "generate_assignment", NAME)
    hand_in(course, students)
    for folder in course.glob(f"submitted/*/{NAME}"):
        shutil.copy(course / "release" / NAME / f"{NAME}.ipynb", folder)
    return grading.stock(course, NAME, students)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=100)
    parser.add_argument("--no-stock", action="store_true", help="leave out the slow part")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        seconds = ours(Path(scratch, "ours"), options.students)
        print(f"{options.students} PyTorch modules: padgrade {seconds:.1f} s", flush=True)
        if not options.no_stock:
            theirs = stock(Path(scratch, "stock"), options.students)
            print(f"  stock nbgrader: {theirs:.0f} s, {theirs / seconds:.1f} times as long")


if __name__ == "__main__":
    main()
