import asyncio
import itertools
import re

import pytest

from padlib import PaddingError, widgets
from padlib.practice import EXPLANATIONS, KINDS, Drill
from padlib.practice.questions import case, same, split, total, valid
from padlib.widgets import quiz


def asked(question):
    drill = Drill(seed=0)
    drill.question = question
    return drill


def miss(drill):
    right = drill.question.right
    return drill.answer({"r": "s", "s": "r"}.get(right, "99" if type(right) is int else "9 9"))


@pytest.mark.parametrize(
    ("kind", "sizes", "typed", "right", "ids"),
    [
        (valid, (8, 3, 2), "2", 3, ["valid-no-plus-one"]),
        (valid, (7, 3, 2), "2", 3, ["valid-no-plus-one", "valid-floor"]),
        (valid, (8, 3, 2), "4", 3, ["valid-partial-window"]),
        (valid, (3, 4, 2), "1", 0, ["valid-truncates", "valid-partial-window"]),
        (valid, (1, 6, 3), "−1", 0, ["valid-negative-size"]),
        (same, (7, 1, 2), "7", 4, ["same-keeps-size"]),
        (same, (7, 1, 2), "3", 4, ["same-floor"]),
        (same, (8, 1, 2), "5", 4, ["same-floor-plus-one"]),
        (same, (8, 5, 2), "2", 4, ["same-uses-valid"]),
        (total, (8, 3, 2), "2", 1, ["total-ignores-stride"]),
        (total, (8, 1, 2), "-1", 0, ["total-no-clamp"]),
        (total, (7, 5, 3), "2", 4, ["total-divisible-case-only"]),
        (total, (8, 3, 2), "3", 1, ["total-remainder-case-only"]),
        (total, (8, 3, 2), "9", 1, ["total-restores-input-size"]),
        (total, (8, 3, 2), "40", 1, []),
        (split, (6, 4, 1), "2, 1", (1, 2), ["split-extra-first"]),
        (split, (6, 4, 1), "1 1", (1, 2), ["split-drops-odd-cell"]),
        (split, (6, 4, 1), "（０，３）", (1, 2), ["split-all-at-end"]),
        (split, (6, 4, 1), "[2,2]", (1, 2), ["split-half-kernel"]),
        (case, (7, 3, 2), "S", "r", ["total-divisible-case-only"]),
        (case, (8, 3, 2), " r ", "s", ["total-remainder-case-only"]),
    ],
)
def test_a_wrong_answer_is_named_by_its_behaviour(kind, sizes, typed, right, ids):
    question = kind(*sizes)
    mark = asked(question).answer(typed)
    assert (question.right, mark.right, mark.mistakes) == (right, False, ids)


@pytest.mark.parametrize("typed", ["", " ", "four", "2.5", ".5", "1,2,3", "-", "1e3", "9" * 5000])
@pytest.mark.parametrize("kind", KINDS)
def test_bad_typing_does_not_count(kind, typed):
    drill = asked(kind(7, 3, 2))
    assert (drill.answer(typed), drill.answered, drill.owed) == (None, 0, {})


def test_a_long_run_meets_every_kind_and_every_mistake():
    drill, kinds, ids = Drill(seed=1), [], set()
    for _ in range(400):
        question = drill.question
        kinds.append(drill.kind)
        ids |= {id for id, answer in question.wrong.items() if answer != question.right}
        assert drill.answer(str(question.right)) == (question.right, True, [])
        drill.advance()
    assert all(set(kinds[i : i + 5]) == set(KINDS) for i in range(0, 400, 5))
    assert (ids, drill.right) == (set(EXPLANATIONS), 400)


def test_the_seed_decides_the_questions():
    assert Drill(5).question == Drill(5).question
    assert len({Drill(seed).question.text for seed in range(10)}) > 5
    with pytest.raises(PaddingError, match="seed is 'x'"):
        widgets.practice("x")


@pytest.mark.parametrize("seed", range(20))
def test_a_missed_kind_comes_back_until_it_is_right_twice(seed):
    drill, following = Drill(seed), []
    missed = drill.kind
    miss(drill)
    while drill.owed:
        drill.advance()
        following.append(drill.kind)
        drill.answer(str(drill.question.right))
    assert [kind is missed for kind in following] == [False, True, False, True]


def test_missing_everything_starves_no_kind():
    drill, kinds = Drill(seed=1), []
    for _ in range(40):
        kinds.append(drill.kind)
        miss(drill)
        drill.advance()
    assert set(kinds[-20:]) == set(KINDS)


def test_only_the_first_answer_counts():
    drill = Drill(seed=1)
    first = miss(drill)
    assert drill.answer(str(drill.question.right)) == first
    assert (drill.right, drill.answered) == (0, 1)


def test_which_case_is_asked_only_where_the_cases_differ():
    drill = Drill(seed=0)
    for _ in range(100):
        drill._ask(case)
        n, k, s = map(int, re.findall(r"= (\d+)", drill.question.text))
        assert max(k - s, 0) != max(k - n % s, 0)


@pytest.mark.parametrize(
    ("events", "marked"),
    [
        (["enter", "right"], True),
        (["right", "enter", "pause"], True),
        (["wrong", "enter", "right", "pause"], True),
        (["right", "pause"], False),
        (["enter", "pause", "right", "pause"], False),
    ],
)
def test_enter_marks_the_text_that_was_in_the_box(events, marked, monkeypatch):
    monkeypatch.setattr(quiz, "TEXT_LAG", 0)
    _asking, row, status, _feedback = widgets.practice(2).children
    box, texts = row.children[0], {"right": str(Drill(2).question.right), "wrong": "?"}

    async def browser():
        for event in events:
            if event == "enter":
                box._handle_custom_msg({"event": "submit"}, [])
            elif event == "pause":
                await asyncio.sleep(0.001)
            else:
                box.value = texts[event]

    asyncio.run(browser())
    assert ("1 of 1" in status.value, bool(status.value)) == (marked, marked)


def test_the_widget_marks_explains_and_goes_on():
    seed = next(seed for seed in itertools.count() if Drill(seed).kind is case)
    asking, row, status, feedback = widgets.practice(seed).children
    (box, check), question = row.children, asking.value

    box.value = "<what?>"
    check.click()
    assert "does not count" in status.value
    assert (asking.value, feedback.value) == (question, "")

    box.value = "r" if Drill(seed).question.right == "s" else "s"
    assert feedback.value == ""  # the box was only left
    check.click()
    assert all(part in feedback.value for part in ("✗", "-case-only", r"\bmod", "<svg"))
    assert "Right so far: 0 of 1. Coming back: which case." in status.value
    assert (box.value, "Question 2" in asking.value) == ("", True)
