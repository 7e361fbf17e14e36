"""Compare an answer's outcomes with its key, for a mark and the case to show."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from padgrade.authoring import pictures
from padgrade.authoring.keys import Key
from padgrade.authoring.values import shape_of
from padgrade.judge.advice import general_advice, off_limits
from padgrade.judge.evidence import failing_call, show_call, tidied
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.recognising import clearest_first, passes, recognise
from padgrade.judge.verdict import Trick, Verdict, did_not_finish, not_attempted
from padlib.language import _, ngettext

LEAST_TABLE = 8  # with fewer examples, an honest answer may well be right on them alone

Evidence = Callable[[Key, int, Outcome], str]


def judge(key: Key, outcomes: Sequence[Outcome], evidence: Evidence = failing_call) -> Verdict:
    """The verdict on the outcomes of the key's cases. A case without one has failed."""
    if ended := _ended_early(key, outcomes):
        return ended
    passed = passes(key, outcomes)
    won = [part for part in key.parts if all(passed[place] for place in part.cases)]
    groups = {_(part.name): part in won for part in key.parts}
    if all(passed):
        words = ngettext("right on the {count} case", "right on all {count} cases", len(passed))
        advice = _("Grading also tries cases that you cannot see.") if key.hides_cases else ""
        return Verdict(key.name, words.format(count=len(passed)), 1.0, advice=advice, groups=groups)

    known = recognise(key, outcomes)
    words = ngettext("{right} of {all} group right", "{right} of {all} groups right", len(groups))
    verdict = Verdict(
        key.name,
        words.format(right=len(won), all=len(groups)) if len(groups) > 1 else _("not right yet"),
        share=sum(part.points for part in won) / sum(part.points for part in key.parts),
        groups=groups,
        trick=Trick.TABLE if not known and _is_memorised(key, passed) else Trick.NONE,
    )
    if not known:
        place = failures(key, outcomes)[0]
        return shown_on(verdict, key, place, outcomes[place], evidence)
    foreseen, place = known
    verdict = shown_on(verdict, key, place, outcomes[place], evidence)
    return replace(
        verdict,
        mistake=foreseen.mistake.id,
        advice=foreseen.mistake.advice(),
        picture=foreseen.pictures.get(place, verdict.picture)
        if _is_numbers(outcomes[place])
        else "",
    )


def failures(key: Key, outcomes: Sequence[Outcome]) -> list[int]:
    """The places of the cases that fail, the clearest first."""
    return clearest_first(key, [place for place, ok in enumerate(passes(key, outcomes)) if not ok])


def shown_on(
    verdict: Verdict, key: Key, place: int, outcome: Outcome, evidence: Evidence = failing_call
) -> Verdict:
    """The verdict, with this case as its evidence."""
    shown = evidence(key, place, outcome)
    if outcome.printed.strip():
        shown = "\n".join([shown, _("It printed:"), outcome.printed.rstrip()])
    return replace(
        verdict,
        evidence=shown,
        advice=general_advice(key, place, outcome),
        picture=_picture(key, place, outcome) if _is_numbers(outcome) else "",
        error=outcome.error,
        to_draw=(place, outcome.packed) if _is_numbers(outcome) and key.has_picture else None,
    )


def _is_numbers(outcome: Outcome) -> bool:
    return outcome.kind is Kind.VALUE and shape_of(outcome.value) is not None


def _ended_early(key: Key, outcomes: Sequence[Outcome]) -> Verdict | None:
    """The verdict on an answer that is missing, is not the student's own or did not finish."""
    for case, outcome in zip(key.cases, outcomes, strict=False):
        if outcome.kind is Kind.FORBIDDEN:
            twin = key.lesson and key.lesson.twin
            is_under_test = outcome.text in (key.name, twin and twin.__name__)
            trick = Trick.LIBRARY if is_under_test else Trick.NONE
            advice = off_limits(key, outcome.text)
            return Verdict(key.name, _("not your own answer"), advice=advice, trick=trick)
        if outcome.kind is Kind.STOPPED:
            return did_not_finish(key.name, f"{show_call(key, case)} {outcome.text}")
    if len(outcomes) != len(key.cases):
        return did_not_finish(key.name, _("Some cases gave no result."))
    if all(outcome.kind is Kind.BLANK for outcome in outcomes):
        unwritten = outcomes[0].text
        if unwritten == key.name:
            return not_attempted(key.name)
        words = _("It calls {name}, which is not written yet. Finish that and run its cell.")
        advice = words.format(name=unwritten)
        return Verdict(key.name, _("waiting for another answer"), advice=advice)
    return None


def _is_memorised(key: Key, passed: Sequence[bool]) -> bool:
    seen, hidden = passed[: key.examples], passed[key.examples :]
    return len(seen) >= LEAST_TABLE and all(seen) and sum(hidden) < len(hidden) / 2


def _picture(key: Key, place: int, outcome: Outcome) -> str:
    if shape_of(right := key.expected[place]) is None:
        return ""
    draw = (key.lesson and key.lesson.picture) or pictures.values
    return str(draw(key.cases[place], tidied(outcome.value), tidied(right)))
