"""Add to a verdict what experiments show: first what the answer does, then where."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from padgrade.authoring.keys import Key
from padgrade.diagnosis import lines, outside, patterns, watching, windows
from padgrade.diagnosis.axes import WRONG_TERMS
from padgrade.diagnosis.conditions import where_it_fails
from padgrade.diagnosis.lab import Lab
from padgrade.diagnosis.lines import Repair
from padgrade.diagnosis.workbench.records import Stopped
from padgrade.judge.evidence import show_call
from padgrade.judge.judging import failures, shown_on
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.recognising import recognise
from padgrade.judge.verdict import Finding, Found, State, Verdict
from padlib.language import _, ngettext

MAX_MEASURED = 4  # findings about the windows


def needs_explaining(verdict: Verdict) -> bool:
    was_compared = bool(verdict.groups) or verdict.state is State.DID_NOT_FINISH
    return verdict.share < 1 and was_compared


def explain(
    verdict: Verdict, lab: Lab, helpers: Sequence[str] = (), stop: type[BaseException] = Stopped
) -> Verdict:
    """The same verdict, with findings.

    `helpers` are answers known to hold the whole fault. `stop` is what cuts an experiment short.
    """
    inquiry = _Inquiry(lab, verdict)
    try:
        lab.code = lab.bench.read()
        if verdict.state is State.DID_NOT_FINISH:
            inquiry.of_a_stop()
        elif helpers:
            inquiry.of_helpers(helpers)
        else:
            inquiry.of_wrong_results()
    except stop:
        pass  # what has been found so far is still true
    except Exception:  # such as on code too deep to walk; that must not cost the verdict
        logging.getLogger(__name__).debug(
            "The diagnosis of %s broke off", lab.key.name, exc_info=True
        )
    return _with_findings(inquiry.verdict, inquiry.found)


def explain_formula(
    verdict: Verdict, key: Key, outcomes: Sequence[Outcome], text: str, part: Finding | None
) -> Verdict:
    """`part` points to where an edit would mend it."""
    found = []
    if known := recognise(key, outcomes):
        verdict = replace(verdict, advice=known.foreseen.mistake.advice(text))
    else:
        found += _described(key, outcomes, failures(key, outcomes))
    return _with_findings(verdict, [*found, *filter(None, [part])])


def _with_findings(verdict: Verdict, found: list[Finding]) -> Verdict:
    """Stock advice gives way to them. An error's is kept, since it puts that in plain words."""
    is_kept = verdict.mistake or verdict.error or not found
    return replace(verdict, findings=found, advice=verdict.advice if is_kept else "")


def _described(key: Key, outcomes: Sequence[Outcome], failing: list[int]) -> list[Finding]:
    """How the results are off, and on which cases."""
    how = patterns.pattern(key, outcomes, patterns.wrong_results(key, outcomes, failing))
    if how and any(outcomes[place].error for place in failing):
        how = replace(how, text=_("Some cases raise no error. {finding}").format(finding=how.text))
    return list(filter(None, [how, where_it_fails(key, failing) if key.lesson else None]))


@dataclass
class _Inquiry:
    lab: Lab
    verdict: Verdict
    found: list[Finding] = field(default_factory=list)

    def of_a_stop(self) -> None:
        """Only a loop is looked into. Whatever else hung or crashed would just do so again."""
        lab, place = self.lab, len(self.lab.outcomes) - 1
        if place < 0 or lab.outcomes[place].kind is not Kind.STOPPED:
            return
        if lab.code.only_computes and "while" in lab.code.text:
            watched = lab.watch(place)
            if watched.ran_out:
                self.found += filter(None, [watching.ending(lab, watched)])
                self.found += self._lines(lines.repairs(lab, [place]))

    def of_helpers(self, names: Sequence[str]) -> None:
        lab = self.lab
        self.verdict = replace(self.verdict, mistake=None, advice="")
        self.found.append(outside.wrong_helper(names))
        lab.work /= 3  # to find that took work too
        lab.sound = [*lab.sound, *(piece.name for piece in lab.code.pieces[:1])]
        self.found += self._lines(lines.repairs(lab, failures(lab.key, lab.outcomes)))

    def of_wrong_results(self) -> None:
        lab, key, outcomes = self.lab, self.lab.key, self.lab.outcomes
        failing, known = failures(key, outcomes), recognise(key, outcomes)
        place, measured = known.place if known else failing[0], []
        if memory := outside.memory(lab, place):
            self.verdict = replace(self.verdict, mistake=None, advice="")
            self.found += [memory]
            return
        if known:
            advice = known.foreseen.mistake.advice(lab.code.text)
            self.verdict = replace(self.verdict, advice=advice)
        elif measured := self._windows(failing):
            place, findings, picture = measured[0]
            self._show(place, picture)
            self.found += findings[:MAX_MEASURED]
        elif errors := [each for each in failing if outcomes[each].error]:
            self._show(place := errors[0])
        self._follow(place)
        if not (known or measured):
            self.found += _described(key, outcomes, failing)

        # The search for two edits is long, and adds little once the mistake has a name.
        repairs = lines.repairs(lab, failing, may_pair=not known)
        if not (repairs or known):  # there may be a second fault, which only other cases show
            self.found += self._elsewhere(place, failing, measured[1:])
        self.found += outside.borrowed(lab, [repair.spot for repair in repairs])
        self.found += self._lines(repairs)

    def _follow(self, place: int) -> None:
        lab, watched = self.lab, self.lab.watch(place)
        is_same = watched.outcome.error == lab.outcomes[place].error
        if is_same and watched.last and (ending := watching.ending(lab, watched)):
            self.found.append(ending)
            self._renumber(lab.outcomes[place], ending.line)
        self.found += outside.skipped_cell(lab, place)
        self.found += outside.overwriting(lab.key, watched.changed)

    def _windows(self, failing: list[int]) -> list[windows.Measured]:
        key = self.lab.key
        roles = key.lesson and key.lesson.roles
        if not roles or patterns.rearrangement(
            patterns.wrong_results(key, self.lab.outcomes, failing)
        ):
            return []
        measured = windows.measure(self.lab, roles, failing)
        mostly_raises = 2 * sum(bool(self.lab.outcomes[p].error) for p in failing) > len(failing)
        return [] if mostly_raises and not any(each.rules for each in measured[:1]) else measured

    def _show(self, place: int, picture: str = "") -> None:
        verdict = shown_on(self.verdict, self.lab.key, place, self.lab.outcomes[place])
        self.verdict = replace(verdict, picture=picture or verdict.picture)

    def _renumber(self, outcome: Outcome, number: int | None) -> None:
        """Python's number for an error's line goes, if the student's cell counts otherwise."""
        error, _newline, line = outcome.text.rpartition("\n")
        if outcome.error and error and re.findall(r"\d+", line)[:1] != [str(number)]:
            evidence = self.verdict.evidence.replace(f"\n{line}", "", 1)
            self.verdict = replace(self.verdict, evidence=evidence)

    def _elsewhere(
        self, shown: int, failing: list[int], measured: list[windows.Measured]
    ) -> Iterator[Finding]:
        lab, topics = self.lab, {finding.topic for finding in self.found}
        others = [
            (each.place, f) for each in measured for f in each.findings if f.topic not in topics
        ]
        others = [pair for pair in others if pair[1].topic != WRONG_TERMS][:1]
        errors = (
            p for p in failing if lab.outcomes[p].error not in ("", lab.outcomes[shown].error)
        )
        for place in list(errors)[:1]:
            watched = lab.watch(place)
            if watched.outcome.error == lab.outcomes[place].error and (
                ending := watching.ending(lab, watched)
            ):
                others.append((place, ending))
        for place, finding in others:
            words = _("Now try `{call}`. {finding}")
            call = show_call(lab.key, lab.key.cases[place])
            text = words.format(call=call, finding=finding.text)
            yield replace(finding, text=text, has_own_case=True)

    def _lines(self, repairs: list[Repair]) -> Iterator[Finding]:
        lab, count = self.lab, len(self.lab.key.cases)
        places = [(repair.spot, self._part(repair)) for repair in repairs]
        if len(places) == 2 and places[0][0] == places[1][0]:
            inner, outer = sorted(places, key=lambda place: len(place[1]))
            places = [outer] if inner[1] in outer[1] else places
        if len(repairs) == 1:
            words = [
                ngettext(
                    "Look at {line}: `{part}`. With one small change there, the case passes.",
                    "Look at {line}: `{part}`. "
                    "With one small change there, all {count} cases pass.",
                    count,
                )
            ]
        elif len(places) == 1:
            words = [
                _("Look at {line}: `{part}`. With two small changes there, every case passes.")
            ]
        else:
            words = [
                _("Look at {line}: `{part}`."),
                _("Look at {line} too: `{part}`. With a small change in each, every case passes."),
            ]
        for (spot, part), repair, said in zip(places, repairs, words, strict=False):
            text = said.format(line=lab.where(spot), part=part, count=count)
            yield Finding(Found.LINE, repair.edit.slip, text, lab.number_in_answer(spot), True)

    def _part(self, repair: Repair) -> str:
        """In the student's own words: a second edit's part may give the first edit away."""
        part, source = repair.edit.part, self.lab.code.pieces[repair.piece].source
        return watching.quoted(part if part and part in source else self.lab.text_at(repair.spot))
