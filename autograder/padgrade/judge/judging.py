"""Compare an answer's outcomes with the reference, and name the mistake by its behaviour."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from padgrade.exercises.inputs import counting
from padgrade.exercises.model import DRAWS, Case, Exercise, Mistake, Test, cases
from padgrade.judge.advice import general_advice, off_limits
from padgrade.judge.outcome import Outcome, agree, returned
from padgrade.judge.verdict import DID_NOT_FINISH as DID_NOT_FINISH
from padgrade.judge.verdict import NOT_ATTEMPTED as NOT_ATTEMPTED
from padgrade.judge.verdict import Verdict
from padlib.language import _, ngettext

TIME_LIMIT = 10.0  # seconds for all the cases of one exercise, unless the instructor says otherwise

Evidence = Callable[[Exercise, Case, Outcome, Any], str]


@functools.cache
def _expected(exercise: Exercise, seed: str) -> list[Any]:
    return [returned(exercise.reference(*case)).value for case in cases(exercise, seed)]


@functools.cache
def _chosen(exercise: Exercise, seed: str, where: Test) -> list[int]:
    return [i for i, case in enumerate(cases(exercise, seed)) if where(*case)]


@functools.cache
def _mistaken(exercise: Exercise, seed: str, mistake: Mistake, i: int) -> Outcome | None:
    """What a mistake gives on case `i`, or None if it raises."""
    try:
        return returned(mistake.wrong(*cases(exercise, seed)[i]))
    except (ValueError, IndexError):
        return None


def failing_call(exercise: Exercise, case: Case, outcome: Outcome, right: Any) -> str:
    call = show_call(exercise, case)
    if outcome.kind == "blank":
        words = _("{call} reached a raise NotImplementedError() in {function}.")
        return words.format(call=call, function=outcome.text)
    if outcome.kind != "value":
        if "\n" in outcome.text or outcome.text.endswith("."):
            return f"{call} {outcome.text}"
        return _("{call} {what_it_did}.").format(call=call, what_it_did=outcome.text)
    shapes = np.shape(outcome.value), np.shape(right)
    if shapes[0] != shapes[1] and max(map(len, shapes)) > 1:
        words = _("{call} returned shape {yours}; expected shape {right}.")
        return words.format(call=call, yours=shapes[0], right=shapes[1])
    yours = outcome.value
    if isinstance(right, tuple) and isinstance(yours, list):
        yours = tuple(yours)
    if max(len(str(yours)), len(str(right))) > 120:
        return _first_difference(call, yours, right)
    words = _("{call} returned {yours}; expected {right}.")
    return words.format(call=call, yours=yours, right=right)


def _first_difference(call: str, yours: Any, right: Any) -> str:
    yours, right = np.array(yours, dtype=float), np.array(right, dtype=float)
    if yours.shape != right.shape:
        words = ngettext(
            "{call} returned {yours} value; expected {right}.",
            "{call} returned {yours} values; expected {right}.",
            yours.size,
        )
        return words.format(call=call, yours=yours.size, right=right.size)
    place = tuple(np.argwhere(yours != right)[0].tolist())
    return _("{call} returned {yours} at {place}; expected {right}.").format(
        call=call, yours=f"{yours[place]:g}", place=list(place), right=f"{right[place]:g}"
    )


def show_call(exercise: Exercise, case: Case) -> str:
    """The call as Python, for the student to paste into a cell."""

    def show(value: Any) -> str:
        if not isinstance(value, np.ndarray):
            return repr(value)
        listed = f"np.array({value.tolist()})".replace(".0,", ".,").replace(".0]", ".]")
        if len(listed) < 50:
            return listed
        if np.array_equal(value * np.sign(value.flat[0]), counting(*value.shape)):
            sign = "-" if value.flat[0] < 0 else ""
            return f"{sign}np.arange(1., {value.size + 1}).reshape{value.shape}"
        return _("<array of shape {shape}>").format(shape=value.shape)

    named = zip(exercise.inputs.names, case, strict=True)
    return f"{exercise.name}({', '.join(f'{name}={show(value)}' for name, value in named)})"


def judge(
    exercise: Exercise, seed: str, outcomes: Sequence[Outcome], evidence: Evidence = failing_call
) -> Verdict:
    """The verdict on the outcomes of `cases(exercise, seed)`. A case without one has failed."""
    tried, expected = cases(exercise, seed), _expected(exercise, seed)
    if ended := _ended_early(exercise, tried, outcomes):
        return ended
    exact = not any(isinstance(value, np.ndarray) for value in tried[0])
    passed = [
        outcome.kind == "value" and agree(outcome.value, right, exact)
        for outcome, right in zip(outcomes, expected, strict=True)
    ]
    won = [
        group
        for group in exercise.groups
        if all(passed[i] for i in _chosen(exercise, seed, group.where))
    ]
    groups = {_(group.name): group in won for group in exercise.groups}
    share = sum(group.points for group in won) / exercise.points
    if all(passed):
        headline = _("right on all {count} cases").format(count=len(tried))
        return Verdict(exercise.name, headline, share, groups=groups)

    def explains(mistake: Mistake, i: int) -> bool:
        if (wrong := _mistaken(exercise, seed, mistake, i)) is None:
            return not passed[i]
        return outcomes[i].kind == "value" and agree(outcomes[i].value, wrong.value, exact)

    mistake, first = _diagnose(exercise, seed, passed, explains)
    case, outcome = tried[first], outcomes[first]
    if outcome.kind == "value":
        outcome = returned(outcome.value, outcome.printed)  # to show 2.0 as 2
    right = exercise.reference(*case)
    right = right if isinstance(right, tuple) else returned(expected[first]).value
    shown = evidence(exercise, case, outcome, right)
    if outcome.printed.strip():
        shown = "\n".join([shown, _("It printed:"), outcome.printed.rstrip()])
    drawn = DRAWS * len(exercise.groups)
    memorised = not mistake and all(passed[:-drawn]) and sum(passed[-drawn:]) < drawn / 2
    score = ngettext("{right} of {all} group right", "{right} of {all} groups right", len(groups))
    return Verdict(
        exercise.name,
        score.format(right=len(won), all=len(groups)),
        share,
        mistake.id if mistake else None,
        shown,
        mistake.advice() if mistake else general_advice(exercise, outcome, right),
        groups,
        picture=exercise.picture(case, outcome.value, right) if outcome.kind == "value" else "",
        trick="table" if memorised else "",
    )


def _ended_early(
    exercise: Exercise, tried: Sequence[Case], outcomes: Sequence[Outcome]
) -> Verdict | None:
    """The verdict on an answer that is missing, is not the student's own or did not finish."""
    for case, outcome in zip(tried, outcomes, strict=False):
        if outcome.kind == "forbidden":
            under_test = (exercise.name, getattr(exercise.reference, "__name__", ""))
            trick = "library" if outcome.text in under_test else ""
            advice = off_limits(exercise, outcome.text)
            return Verdict(exercise.name, _("not your own answer"), advice=advice, trick=trick)
        if outcome.kind == "stopped":
            evidence = f"{show_call(exercise, case)} {outcome.text}"
            return Verdict(exercise.name, DID_NOT_FINISH, evidence=evidence)
    if len(outcomes) != len(tried):
        return Verdict(exercise.name, DID_NOT_FINISH, advice=_("Some cases gave no result."))
    if all(outcome.kind == "blank" for outcome in outcomes):
        unwritten = outcomes[0].text
        if unwritten == exercise.name:
            return Verdict(exercise.name, NOT_ATTEMPTED)
        words = _("It calls {name}, which is not written yet. Finish that and run its cell.")
        advice = words.format(name=unwritten)
        return Verdict(exercise.name, _("waiting for another answer"), advice=advice)
    return None


def _diagnose(
    exercise: Exercise,
    seed: str,
    passed: Sequence[bool],
    explains: Callable[[Mistake, int], bool],
) -> tuple[Mistake | None, int]:
    """The mistake that behaves just as the answer does, and the first case that shows it."""
    narrower = (_chosen(exercise, seed, among) for among in exercise.inputs.everyday)
    for among in (range(len(passed)), *narrower):
        chosen = sorted(among, key=passed.__getitem__)  # failures rule a mistake out soonest
        if passed[chosen[0]]:
            break
        for mistake in exercise.mistakes:
            if all(explains(mistake, i) for i in chosen):
                return mistake, chosen[0]
    return None, passed.index(False)
