"""Answers outside their cells, and notebooks from before the instructor's changes."""

import copy
import json

import pytest
from nbformat.v4 import new_code_cell as code
from nbformat.v4 import new_markdown_cell as prose

from homework import answer, answered, asserting, by_hand, handed_out, notebook, plain, task
from padgrade.formats.notes import Code
from padgrade.submission.reading import read
from padgrade.submission.rebuilding import rebuild
from support import cell, master_of

QUESTION = "## Question 2\n\nWhat is x?"
LOSSES = [(), ("stamp",), ("stamp", "id"), ("stamp", "id", "metadata")]


def named(name):
    stub = answer("", name)
    stub.source = f"{name} = None"
    return stub


def written(grade_id="second"):
    return prose("YOUR ANSWER HERE", id=grade_id, metadata=by_hand("", grade_id).metadata)


def rebuilt(source, work, lost=()):
    work = json.loads(json.dumps(work))
    work["metadata"] = {} if "stamp" in lost else work["metadata"]
    work["cells"] = [{k: v for k, v in each.items() if k not in lost} for each in work["cells"]]
    return rebuild(master_of(handed_out(source)), read(json.dumps(work).encode()))


FIRST = [prose("Write f.", id="ask"), answer("", "first"), asserting("assert f() == 1", "old")]
STUBS = {
    "written": [written()],
    "code for a marker": [by_hand("", "second")],
    "tested": [answer("", "second"), asserting("assert x == [1]")],
    "named": [named("x"), asserting("assert x == [1]")],
}
TYPED = {
    "in a cell": lambda: [code("x = [1]")],
    "in two cells": lambda: [code("x = []"), code("x += [1]")],
    "as prose": lambda: [prose("```python\nx = [1]\n```")],
    "in the question": list,
}


@pytest.mark.parametrize("lost", LOSSES)
@pytest.mark.parametrize("typed", TYPED)
@pytest.mark.parametrize("stub", STUBS)
def test_an_answer_under_the_question_is_found(stub, typed, lost):
    hint = [prose("Hint: a list.", id="hint")]
    source = notebook(*FIRST, prose(QUESTION, id="question"), *hint, *STUBS[stub])
    work = answered(handed_out(source), first="def f(): return 1")
    work.cells[3].source += "" if (theirs := TYPED[typed]()) else "\n\nx = [1]"
    work.cells[4:] = [*theirs, work.cells[4]]  # with neither the answer cell nor its test
    result = rebuilt(source, work, lost)
    found = "\n".join(each.source for each in result.cells[5:] if not each.is_test)
    assert (result.not_received, result.answered) == ([], 2)
    assert ("x = []" in found and "x += [1]" in found) or "x = [1]" in found
    assert "Question" not in found


@pytest.mark.parametrize("lost", LOSSES)
@pytest.mark.parametrize("stub", ["written", "code for a marker"])
def test_a_marker_gets_an_answer_above_a_blank_cell_and_no_false_excuse(stub, lost):
    source = notebook(*FIRST, prose(QUESTION, id="question"), *STUBS[stub])
    work = handed_out(source)
    assert rebuilt(source, work, lost).blank_for_marker
    work.cells.insert(4, prose("It is odd."))
    assert "It is odd." in rebuilt(source, work, lost).cells[-1].source
    del work.cells[4:]
    result = rebuilt(source, work, lost)
    assert not result.not_received
    assert Code.MANUAL_ANSWER_MISSING in [note.code for note in result.notes]


ASK = prose(QUESTION, id="question")
ONE, TWO = asserting("assert g(1) > 70", "one"), asserting("assert not g(-3456)", "two")
LATER = {
    "two tests": ([*FIRST, ASK, answer("", "new"), ONE, TWO], ["one", "two"]),
    "tests far below": ([ASK, named("g"), *FIRST, ONE, TWO], ["one", "two"]),
    "unnamed, far below": ([ASK, answer("", "new"), *FIRST, ONE, TWO], ["one", "two"]),
    "above an old test": ([*FIRST[:2], ASK, named("g"), FIRST[2], ONE], ["one"]),
    "through our code": (
        [named("h"), plain("def g(n): return h(n)"), *FIRST, ONE, asserting("f(9)", "extra")],
        ["one"],
    ),
    "for a marker": (
        [*FIRST, ASK, written(), prose("Plot it.", id="plot"), by_hand(""), task("Draw.")],
        ["second", "by_hand", "task"],
    ),
    "only a test": ([*FIRST, asserting("assert f()", "extra")], []),
}


@pytest.mark.parametrize("lost", LOSSES)
@pytest.mark.parametrize("change", LATER)
def test_all_that_needs_a_later_question_waits_and_nothing_else(change, lost):
    cells, waiting = LATER[change]
    work = answered(handed_out(notebook(*FIRST)), first="def f(): return 0")
    work.cells.append(code("print(f())"))
    assert rebuilt(notebook(*cells), work, lost).not_received == waiting


@pytest.mark.parametrize("helper", [named("g"), answer("", "g")])
def test_an_old_test_that_now_needs_a_new_helper_waits(helper):
    source = copy.deepcopy(notebook(helper, *FIRST))
    cell(source, "old").source += "\nassert g(f())"
    work = answered(handed_out(notebook(*FIRST)), first="def f(): return 1")
    assert rebuilt(source, work).not_received == ["old"]


def test_an_earlier_answer_of_the_same_name_does_not_answer_a_later_question():
    old = [named("x"), asserting("assert x == 1", "old")]
    new = [answer("", "new"), asserting("assert x == 2", "one")]
    new[0].source = "x = None"
    work = answered(handed_out(notebook(*old)), x="x = 1")
    assert rebuilt(notebook(*old, *new), work).not_received == ["one"]


@pytest.mark.parametrize("ids", ["none", "none, in an earlier padgrade", "new in each release"])
def test_a_source_with_no_cell_ids_brings_no_notes(ids):
    def source():
        cells = copy.deepcopy([code("a = 1"), code("b = 2"), code("a = 1"), *FIRST, prose("Bye")])
        made = notebook(*cells)
        for each in made.cells if ids.startswith("none") else []:
            del each["id"]
        return made

    work = answered(handed_out(source()), first="def f(): return 1")
    assert len({each.id for each in work.cells}) == 7
    master = master_of(handed_out(source()))
    if "earlier" in ids:
        stamp = work.metadata.padgrade.released
        work.metadata.padgrade.released = {"": 1, "first": stamp["first"], "old": stamp["old"]}
        for ours, theirs in zip(master, work.cells, strict=True):
            ours.id = theirs.id = ""
    result = rebuild(master, read(json.dumps(work).encode()))
    assert (result.notes, len(result.cells)) == ([], 7)


@pytest.mark.parametrize("lost", LOSSES)
def test_what_is_typed_into_a_task_is_kept(lost):
    source = notebook(*FIRST, task("Say why."))
    result = rebuilt(source, answered(handed_out(source), task="Say why.\nIt is odd."), lost)
    assert (result.cells[-1].source, result.not_received) == ("It is odd.", [])


@pytest.mark.parametrize("copied", ["a", "b"])
def test_a_copy_of_one_answer_cell_may_stand_in_for_another(copied):
    source = notebook(FIRST[0], by_hand("", "a"), ASK, by_hand("", "b"))
    work = answered(handed_out(source), a="print(1)", b="print(2)")
    work.cells[1].metadata = work.cells[3].metadata = cell(work, copied).metadata
    work.cells[1].id = work.cells[3].id = copied
    assert [each.source for each in rebuilt(source, work).cells[1::2]] == ["print(1)", "print(2)"]


@pytest.mark.parametrize("lost", LOSSES[2:])
def test_an_answer_under_an_older_wording_is_found(lost):
    source = notebook(*FIRST, ASK, by_hand(""))
    work = handed_out(notebook(*FIRST, prose("Find x."), code("x = 1")))
    result = rebuilt(source, work, lost)
    assert (result.cells[-1].source, result.not_received) == ("x = 1", [])
