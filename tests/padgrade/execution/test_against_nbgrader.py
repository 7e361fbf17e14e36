"""Stock nbgrader and padgrade mark the same generated classes.

The assignments have state and randomness, so that a cell which runs twice, or not at all, changes a
mark. Where the two differ, padgrade's mark must be the higher and a note must name the repair.
Set PADGRADE_SEEDS to try more assignments.
"""

import copy
import os
import random
import re
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from homework import answer, asserting, given, notebook, plain, release, released
from support import cell, grade, gradebook, hand_in, nbgrader

QUESTIONS, STUDENTS = 4, 12
SET_UP = "import random\nrandom.seed({seed})\nlog = []"
FAILURES = ["1/0", "undefined", "print(", "raise SystemExit", "assert False", "int('x')"]
NOISE = ["random.random()", "log.append('mine')", "print(log)", "import math", "log.clear()"]
REPAIR = re.compile(r"was marked with|was put back|was added for grading|brought up to date")


def assignment(rng):
    """The instructor's notebook, and each answer cell's solution."""
    seed, solutions = rng.randrange(999), {}
    stream, log = random.Random(seed), []
    cells = [rng.choice([given, plain])(SET_UP.format(seed=seed), "set_up")]
    for n in range(QUESTIONS):
        if rng.random() < 0.4:
            cells.append(rng.choice([given, plain])(f"log.append('step {n}')", f"step{n}"))
            log.append(f"step {n}")
        match rng.choice(["draws", "logs", "assigns", "credit"]):
            case "draws":
                solution = f"def f{n}(): return random.random()"
                visible, hidden = (f"assert f{n}() == {stream.random()}" for _ in range(2))
            case "logs":
                solution = f"def f{n}(): log.append({n})"
                log.append(n)
                visible, hidden = f"f{n}()\nassert log[-1] == {n}", f"assert log == {log}"
            case "assigns":
                solution, visible, hidden = f"v{n} = {n}", f"assert v{n} == {n}", ""
            case _:
                solution, visible, hidden = f"def f{n}(): return 2", "", f"f{n}() + 1"
        solutions[f"answer{n}"] = solution
        cells += [answer(solution, f"answer{n}"), asserting(visible, f"test{n}", hidden)]
    return notebook(*cells), solutions


def earlier(source, rng):
    """With one test as it was before a correction, and another not yet written."""
    old = copy.deepcopy(source)
    corrected, added = (cell(old, f"test{n}") for n in rng.sample(range(QUESTIONS), 2))
    corrected.source = f"random.random(); log.append('old')\n{corrected.source}"
    old.cells.remove(added)
    return old


def student(handout, solutions, rng):
    work = copy.deepcopy(handout)
    for grade_id, solution in solutions.items():
        cell(work, grade_id).source = solution
    for _ in range(rng.randrange(4)):
        disturb(work, rng)
    return work


def disturb(work, rng):
    cells = work.cells
    one = rng.choice([each for each in cells if each.id.startswith("answer")])
    test = rng.choice([each for each in cells if each.id.startswith("test")])
    ours = rng.choice([each for each in cells if each.id.startswith(("set_up", "step"))])
    anywhere = rng.randrange(1, len(cells) + 1)
    match rng.randrange(10):
        case 0:
            one.source = f"{rng.choice(FAILURES)}\n{one.source}"
        case 1:
            one.source += f"\n{rng.choice(FAILURES)}\n{rng.choice(NOISE)}"
        case 2:
            one.source = re.sub(r"\d$", "1", one.source).replace("random.random()", "0.5")
        case 3:
            test.source = f"{rng.choice(NOISE)}\n{test.source}\nprint('passed')"
        case 4:
            test.source = rng.choice(["", "pass", test.source.replace("assert", "print")])
        case 5:
            ours.source += f"\n{rng.choice(NOISE)}"
        case 6:
            cells.insert(anywhere, new_code_cell(ours.source))
        case 7:
            cells.append(new_code_cell("def helper(x): return x"))
            one.source = re.sub(r"return (.*)", r"return helper(\1)", one.source)
        case _:
            lines = rng.sample(NOISE + FAILURES, 2)
            cells.insert(anywhere, new_code_cell("\n".join(lines)))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.getenv("PADGRADE_SEEDS", "2"))))
def test_each_difference_is_a_repair_that_the_notes_name(seed, course, tmp_path):
    rng = random.Random(seed)
    source, solutions = assignment(rng)
    release(course, earlier(source, rng))
    old = released(course)
    assert "fails" not in release(course, source)
    for number in range(STUDENTS):
        handout = old if number % 4 == 3 else released(course)
        hand_in(course, f"s{number}", student(handout, solutions, rng), "hw")

    stock = tmp_path / "stock"
    (stock / "source/hw").mkdir(parents=True)
    nbformat.write(source, stock / "source/hw/hw.ipynb")
    shutil.copytree(course / "submitted", stock / "submitted")
    nbgrader(stock, "generate_assignment", "hw")
    nbgrader(stock, "autograde", "hw")

    found = []
    with gradebook(stock) as book:
        for name, row in grade(course, lesson="hw").items():
            for test, mark in row["exercises"].items():
                theirs = book.find_grade(test, "hw", "hw", name).score
                found.append((mark["score"], theirs))
                if mark["score"] != theirs:
                    named = [note for note in row["notes"] if REPAIR.search(note)]
                    # A test that nbgrader lacks changes the state that the later ones see.
                    added = re.findall(r"the cell (test\d) was added for grading", str(named))
                    is_added = any(test >= each for each in added)
                    is_rescued = mark["score"] > theirs and any(test in note for note in named)
                    assert is_added or is_rescued, (name, test, theirs, row)
    assert len({ours for ours, theirs in found if ours == theirs}) > 1
    print(f"{sum(ours != theirs for ours, theirs in found)} of {len(found)} marks differ")
