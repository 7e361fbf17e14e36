"""Disturbed cells and disturbed files earn what the clean notebook does."""

import copy
import itertools
import json
import math
import random

import jupytext
import nbconvert
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from homework import noted, status
from padgrade.execution.declared import ExerciseRun
from padgrade.formats import files
from padgrade.formats.cells import as_notebook, mark_as_released
from padgrade.formats.notes import Code, Note
from padgrade.submission import reading
from padgrade.submission.finding import find
from support import (
    EXTRA_FIRST,
    FULL,
    LESSON,
    NAME,
    blank,
    cell,
    graded,
    master_of,
    notes,
    saved,
    shares,
    solved,
    zipped,
)

pytestmark = pytest.mark.slow

WRITTEN = "Because 224 is even."


@pytest.fixture(autouse=True)
def no_diagnosis(monkeypatch):
    """Skip explaining the same wrong answer in every test. That changes no mark and no note."""
    monkeypatch.setattr(ExerciseRun, "_diagnose", lambda *_: None)


def clean():
    """Wrong in one place, so that full marks cannot pass for the same marks."""
    notebook = solved(split_padding=EXTRA_FIRST)
    cell(notebook, "why_ports_differ").source = WRITTEN
    return notebook


def assert_as_clean(result, expected):
    assert (status(result), shares(result)) == (expected, FULL | {"split_padding": 0.5}), notes(
        result
    )
    [written] = [c.source for c in result.cells if c.grade_id == "why_ports_differ"]
    assert WRITTEN in written
    assert bool(result.notes) == (expected != "graded")


def duplicated(cells, i):
    cells.insert(i, copy.deepcopy(cells[i]))


def moved_to_the_top(cells, i):
    cells.insert(0, cells.pop(i))


def moved_to_the_end(cells, i):
    cells.append(cells.pop(i))


def turned_to_markdown(cells, i):
    cells[i].cell_type = "markdown"


def turned_to_raw(cells, i):
    cells[i].cell_type = "raw"


def retyped_in_a_new_cell(cells, i):
    cells[i] = new_code_cell(cells[i].source)


def split(cells, i):
    cells[i].source, _, rest = cells[i].source.partition("\n")
    cells.insert(i + 1, new_code_cell(rest))


def split_as_jupyterlab_does(cells, i):
    duplicated(cells, i)
    cells[i].source, _, cells[i + 1].source = cells[i].source.partition("\n")
    cells[i].id = "new"


def tagged(cells, i):
    cells[i].metadata.tags = ["skip-execution", "demo", "raises-exception"]


ANY_CELL = [duplicated, moved_to_the_top, moved_to_the_end, turned_to_markdown, turned_to_raw]


@pytest.mark.parametrize("grade_id", ["split_padding_answer", "pad_same_answer", "same_padding"])
@pytest.mark.parametrize(
    "disturb", [*ANY_CELL, retyped_in_a_new_cell, split, split_as_jupyterlab_does, tagged]
)
def test_a_disturbed_cell(disturb, grade_id):
    notebook = clean()
    disturb(notebook.cells, notebook.cells.index(cell(notebook, grade_id)))
    result = graded(notebook)
    assert status(result) in ("graded", "repaired")
    assert_as_clean(result, "repaired" if disturb in ANY_CELL[::3] else status(result))


@pytest.mark.parametrize("source", [None, "pass", "3", "check = lambda name: None"])
def test_a_deleted_or_edited_test_is_put_back(source):
    notebook = clean()
    cell(notebook, "split_padding").source = source
    notebook.cells = [each for each in notebook.cells if each.source is not None]
    result = graded(notebook)
    assert_as_clean(result, "review" if source and "check" in source else "repaired")
    assert (Code.TEST_RESTORED, "split_padding") in noted(result)


@pytest.mark.parametrize("lost", [["metadata"], ["id"], ["metadata", "id"]])
def test_stripped_metadata(lost):
    notebook = clean()
    notebook.metadata = {}
    for each in notebook.cells:
        for key in lost:
            del each[key]
    assert_as_clean(graded(notebook), "repaired" if len(lost) == 2 else "graded")


def test_answers_and_helpers_count_wherever_they_were_put():
    notebook, right = blank(), solved()
    notebook.cells[1].source += "\nfrom math import floor"
    cell(
        notebook, "split_padding_answer"
    ).source = "split_padding = lambda t: (half(t), t - half(t))"
    notebook.cells += [
        new_code_cell("def half(t): return floor(t / 2)"),
        *(new_code_cell(cell(right, f"{name}_answer").source) for name in list(FULL)[1:]),
    ]
    assert shares(graded(notebook)) == FULL


def test_answers_in_odd_places():
    notebook = blank()
    split, same, pad = (cell(clean(), f"{name}_answer").source for name in FULL)
    notebook.cells.insert(2, new_code_cell(split))  # above the untouched stub
    cell(notebook, "same_padding").source = f"{same}\ncheck('same_padding')"
    cell(notebook, "pad_same_answer").source = f"print(image.shape)  # from a demonstration\n{pad}"
    below = notebook.cells.index(cell(notebook, "why_ports_differ")) + 1
    notebook.cells.insert(below, new_markdown_cell(WRITTEN))
    assert_as_clean(graded(notebook), "repaired")


def test_two_different_answers_need_a_look():
    notebook = solved(pad_same="def pad_same(image, k, s): return image")
    notebook.cells.append(new_code_cell(cell(solved(), "pad_same_answer").source))
    result = graded(notebook)
    assert (status(result), shares(result)) == ("review", FULL)
    assert noted(result) == [(Code.SEVERAL_ANSWERS, "pad_same", "2")]


def test_demonstrations_are_skipped_by_the_instructors_tags():
    notebook = clean()
    for each in notebook.cells:
        each.metadata.pop("tags", None)
    result = graded(notebook)
    assert_as_clean(result, "graded")
    assert not any(each.outputs for each in result.cells)


def text():
    return json.dumps(clean(), indent=1, ensure_ascii=False)


def other_kernel():
    kernel = {"kernelspec": {"name": "conda-env-ml", "language": "python"}}
    return clean() | {"nbformat_minor": 2, "metadata": kernel}


def as_nbconvert_exports(notebook, magic):
    cell(notebook, "pad_same_answer").source = magic + cell(notebook, "pad_same_answer").source
    return nbconvert.PythonExporter().from_notebook_node(notebook)[0].encode()


def as_colab_exports(notebook):
    parts = ['"""Automatically generated by Colab.\n"""']
    for kind, cells in itertools.groupby(notebook.cells, lambda each: each.cell_type):
        joined = "\n\n".join(each.source for each in cells)
        parts.append(joined if kind == "code" else f'"""{joined}\n"""')
    return "\n\n".join(parts).encode()


def draft():
    notebook = blank()
    cell(notebook, "split_padding_answer").source = EXTRA_FIRST
    return notebook


FILES = {
    "numbered": lambda: {"05_padding (1).ipynb": clean()},
    "any name": lambda: {"作業五 final.IPYNB": clean(), "notes.txt": b"Sorry it is late"},
    "in a folder": lambda: {f"hw/week 5/{NAME}": clean()},
    "in zips": lambda: {"a.zip": zipped({"b.zip": zipped({f"../x/{NAME}": clean()})})},
    "json": lambda: {f"{NAME}.json": clean()},
    "txt": lambda: {f"{NAME}.txt": clean()},
    "nbconvert": lambda: {"a.py": as_nbconvert_exports(clean(), "")},
    "jupytext": lambda: {"a.py": jupytext.writes(clean(), "py:percent").encode()},
    "nbconvert, timed": lambda: {"a.py": as_nbconvert_exports(clean(), "%%time\n")},
    "colab": lambda: {"a.py": as_colab_exports(clean())},
    "beside an early draft": lambda: {NAME: draft(), "final.ipynb": clean()},
    "beside the blank one": lambda: {NAME: blank(), "05_padding-Copy1.ipynb": clean()},
    "beside another lesson": lambda: {NAME: solved("03_ceiling"), "mine.ipynb": clean()},
    "with clutter": lambda: {
        "a.zip": zipped(
            {
                NAME: clean(),
                f"__MACOSX/._{NAME}": b"\0\5\x16\7",
                ".ipynb_checkpoints/05_padding-checkpoint.ipynb": solved(),
            }
        )
    },
}


@pytest.mark.parametrize("kind", FILES)
def test_a_disturbed_file(kind):
    assert_as_clean(graded(FILES[kind]()), "review" if kind.startswith("beside an") else "repaired")


@pytest.mark.parametrize(
    "save",
    [
        lambda: text().encode("utf-8-sig"),
        lambda: text().encode("utf-16"),
        lambda: f"\ufeff{text()}".encode("utf-16-be"),
        lambda: text().replace("\\n", "\\r\\n").replace("\n", "\r\n").encode(),
        other_kernel,
        lambda: saved(clean()).replace(b"{", b'{"x": ' + b"[" * 200 + b"]" * 200 + b",", 1),
    ],
)
def test_another_way_of_saving(save):
    assert_as_clean(graded(save()), "graded")


def test_a_notebook_from_a_later_release_needs_a_look():
    notebook = clean()
    notebook.metadata.padgrade.format = 99
    assert_as_clean(result := graded(notebook), "review")
    assert noted(result) == [(Code.NEWER_PADGRADE,)]


def test_two_different_notebooks_need_a_look():
    result = graded({NAME: clean(), "05_padding (1).ipynb": solved()})
    assert_as_clean(result, "review")
    assert noted(result) == [(Code.OTHER_FILES, "05_padding (1).ipynb")]


def test_a_blank_notebook_beside_a_damaged_one_is_not_a_zero():
    result = graded({NAME: blank(), "final.ipynb": saved(solved())[:900]})
    assert status(result) == "unreadable"
    assert result.notes == [Note(Code.FILE_DAMAGED, about="final.ipynb")]


def nested(depth):
    return saved(solved()).replace(
        b'"metadata": {', b'"x": ' + b"[" * depth + b"]" * depth + b', "metadata": {', 1
    )


def with_stated_size(real, stated):
    sizes = (size.to_bytes(4, "little") for size in (real, stated))
    return zipped({NAME: bytes(real)}).replace(*sizes)


NOT_NOTEBOOKS = [
    (Code.FILE_EMPTY, lambda: b""),
    (Code.FILE_IS_PDF, lambda: b"%PDF-1.7"),
    (Code.FILE_IS_HTML, lambda: b"<!doctype html>"),
    (Code.FILE_DAMAGED, lambda: saved(solved())[:900]),
    (Code.FILE_DAMAGED, lambda: b'{"cells": [1]}'),
    (Code.NOT_A_NOTEBOOK, lambda: b"[" * 100_000),
    (Code.OTHER_LESSON, lambda: solved("03_ceiling")),
    (Code.TOO_NESTED, "100", lambda: nested(100_000)),
    (Code.TOO_MANY_CELLS, "2000", lambda: {"cells": [{"cell_type": "code"}] * 2001}),
    (Code.TOO_MUCH_CODE, "2", lambda: solved(pad_same="#" * (reading.MAX_CODE + 1))),
    (Code.ZIP_DAMAGED, lambda: zipped({NAME: solved()})[:-30]),
    (Code.TOO_MANY_FILES, "10000", lambda: zipped({str(n): b"" for n in range(10_001)})),
    (Code.TOO_LARGE, "150", lambda: with_stated_size(1000, files.MAX_BYTES + 1)),
    (
        Code.ZIPS_TOO_DEEP,
        "3",
        lambda: zipped({"a": zipped({"b": zipped({"c": zipped({NAME: solved()})})})}),
    ),
]


@pytest.mark.parametrize(("make", "why"), [(row[-1], row[:-1]) for row in NOT_NOTEBOOKS])
def test_what_is_not_this_notebook_gets_no_marks(make, why):
    result = graded(make())
    assert (status(result), result.verdicts) == ("unreadable", {})
    assert noted(result) == [why]


def test_a_zip_that_lies_about_its_size_is_not_unpacked():
    assert noted(graded(with_stated_size(10**7, 100))) == [(Code.ZIP_DAMAGED,)]


ODD_VALUES = [None, True, 0, -1.5, math.nan, math.inf, "", "code", "é\0\r\n", "\ud800", "def f(:"]
ODD_VALUES += [[], {}, *([each] for each in ODD_VALUES), *({"": each} for each in ODD_VALUES)]
MASTER, SOLVED = master_of(blank()), saved(solved())


def assert_found_or_explained(data):
    found = find({NAME: data}, {LESSON: MASTER})[LESSON]
    if hasattr(found, "rebuilt"):
        tests = [c for c in found.rebuilt.cells if c.is_test]
        assert tests == [c for c in MASTER if c.is_test]
        json.dumps(as_notebook(found.rebuilt.cells), ensure_ascii=False).encode()
    else:
        assert str(found).startswith(f"{NAME}: ")


def test_fuzz_the_structure():
    draw = random.Random(0)
    for _example in range(400):
        notebook = json.loads(SOLVED)
        for _edit in range(draw.randint(1, 4)):
            inner, steps = notebook, draw.randint(1, 5)
            for step in range(steps):
                if not (isinstance(inner, dict | list) and inner):
                    break
                key = draw.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
                outer, key = inner, "cells" if step == 0 and steps > 3 else key
                inner = outer[key]
            outer[key] = copy.deepcopy(draw.choice(ODD_VALUES))
        assert_found_or_explained(saved(notebook))


@pytest.mark.parametrize("whole", [SOLVED, zipped({NAME: SOLVED})], ids=["bare", "in a zip"])
def test_fuzz_the_bytes(whole):
    draw = random.Random(0)
    for _example in range(200):
        data = bytearray(whole)
        for _edit in range(draw.randint(1, 4)):
            # A zip's structure is at its two ends.
            start, junk = int(draw.betavariate(0.3, 0.3) * len(data)), draw.randbytes(6)
            junk = junk[: draw.randint(1, 6)]
            data[start : start + len(junk)] = junk
        found = find({NAME: bytes(data)}, {LESSON: MASTER})[LESSON]
        assert hasattr(found, "rebuilt") or str(found).startswith(NAME)


def test_prose_that_was_taken_out_after_the_release_is_no_answer():
    notebook = blank()
    above = notebook.cells.index(cell(notebook, "why_ports_differ"))
    notebook.cells.insert(above, new_markdown_cell("Now wrap it round."))
    mark_as_released(notebook)
    result = graded(notebook)
    assert (status(result), result.notes) == ("graded", [])
    assert not any("wrap it round" in each.source for each in result.cells)
