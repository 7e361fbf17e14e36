"""Ways to act as an instructor who declares exercises, and as their student."""

import contextlib
import contextvars
import sys
from unittest import mock

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from padgrade.authoring import loading
from padgrade.authoring.declarations import Declarations, python_files
from padgrade.formats.cells import KERNEL
from support import cell, own_test, padgrade

OWN = "own"
HEAD = "import numpy as np\nfrom padgrade.authoring import Group, Tolerance, exercise\n"
CIRCULAR = '''
def draw(rng):
    return [rng.randint(7001, 7999) for _ in range(6)], [rng.randint(1, 9) for _ in range(3)]

@exercise(examples=[([1, 2], [1, 1]), ([1, 2, 3], [1, 10])], draw=draw)
def conv1d_circular(x, w):
    """REFERENCE-MARKER"""
    return [sum(w[t] * x[(i + t) % len(x)] for t in range(len(w))) for i in range(len(x))]

@conv1d_circular.mistake("You padded with <zeros>.")
def zero_padded(x, w):
    return np.correlate(np.pad(x, (0, len(w) - 1)), w)
'''
RIGHT = "def conv1d_circular(x, w): return sum(c * np.roll(x, -t) for t, c in enumerate(w))"
ZEROS = "def conv1d_circular(x, w): return np.correlate(x + [0] * (len(w) - 1), w)"
TABLE = "def conv1d_circular(x, w): return [3, 3] if len(x) == 2 else [21, 32, 13]"


def declare(course, text, file="mine.py"):
    (course / "exercises" / file).write_text(HEAD + text, encoding="utf-8")


def compiled_here(folder, arguments, _state_of_files=None):
    """What the separate Python would reply, without the cost of starting it twice."""
    files, earlier = Declarations(folder, loading.SECONDS), set(sys.modules)
    as_there = mock.patch.multiple(sys, path=list(sys.path), dont_write_bytecode=True)
    with as_there, contextlib.chdir(folder):
        contextvars.copy_context().run(files.load)
        for name in {path.stem for path in python_files(folder)} - earlier:
            sys.modules.pop(name, None)
        return loading._keys(files, *arguments)


def set_assignment(course, *names, fails=False):
    """Release a notebook with an answer and a test, worth 3, for each. Returns what was said."""
    cells = [new_code_cell("import numpy as np\nfrom padgrade import check, progress")]
    for name in names:
        answer = own_test(f"def {name}(*a):\n    ### BEGIN SOLUTION\n    0\n    ### END SOLUTION")
        answer.metadata.nbgrader.update(grade_id=f"{name}_answer", grade=False, locked=False)
        answer.metadata.nbgrader.solution = True
        del answer.metadata.nbgrader["points"]
        cells += [answer, own_test(f'check("{name}")', name)]
    cells.append(new_code_cell(f"progress{names!r}"))
    path = course / "source" / OWN / f"{OWN}.ipynb"
    path.parent.mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": KERNEL}), path)
    return padgrade("release", OWN, "--course", course, fails=fails)


def answered(course, **answers):
    notebook = nbformat.read(course / "release" / OWN / f"{OWN}.ipynb", as_version=4)
    for name, source in answers.items():
        cell(notebook, f"{name}_answer").source = source
    return notebook
