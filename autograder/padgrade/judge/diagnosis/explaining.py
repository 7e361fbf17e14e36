"""Add to a verdict what experiments show: first what the answer does, then where."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from padgrade.authoring.keys import Key
from padgrade.judge.diagnosis import lines, outside, patterns, watching, windows
from padgrade.judge.diagnosis.conditions import where_it_fails
from padgrade.judge.diagnosis.lab import Lab
from padgrade.judge.diagnosis.lines import Repair
from padgrade.judge.evidence import show_call
from padgrade.judge.judging import failures, shown_on
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.recognising import recognise
from padgrade.judge.verdict import Finding, Found, State, Verdict
from padgrade.judge.workbench.records import Bench, Stopped
from padlib.language import _, ngettext

MOST_MEASURED = 4  # findings about the windows


def needs_explaining(verdict: Verdict) -> bool:
    was_compared = bool(verdict.groups) or verdict.state is State.DID_NOT_FINISH
    return verdict.share < 1 and was_compared


def explain(
    verdict: Verdict,
    key: Key,
    outcomes: Sequence[Outcome],
    bench: Bench,
    cells: Sequence[str] = (),
    helpers: Sequence[str] = (),
) -> Verdict:
    """The same verdict, with findings.

    `cells` has the answer's cell, and then any others. `helpers` are known to hold the whole fault.
    """
    if not needs_explaining(verdict):
        return verdict
    inquiry = _Inquiry(Lab(key, outcomes, bench, cells), verdict)
    with contextlib.suppress(Stopped):  # what has been found so far is still true
        inquiry.lab.code = bench.read()
        if verdict.state is State.DID_NOT_FINISH:
            inquiry.of_a_stop()
        elif helpers:
            inquiry.of_helpers(helpers)
        else:
            inquiry.of_wrong_results()
    return replace(inquiry.verdict, findings=inquiry.found)


def explain_formula(verdict: Verdict, key: Key, outcomes: Sequence[Outcome], text: str) -> Verdict:
    if not needs_explaining(verdict):
        return verdict
    if known := recognise(key, outcomes):
        return replace(verdict, advice=known.foreseen.mistake.advice(text))
    return _with_findings(verdict, list(_described(key, outcomes, failures(key, outcomes))))


def _with_findings(verdict: Verdict, found: list[Finding]) -> Verdict:
    return replace(verdict, findings=found, advice="" if found else verdict.advice)


def _described(key: Key, outcomes: Sequence[Outcome], failing: list[int]) -> Iterator[Finding]:
    """How the results are off, and on which cases."""
    wrongs = patterns.wrong_results(key, outcomes, failing)
    how = patterns.rearrangement(wrongs) or next(patterns.patterns(key, wrongs), None)
    if key.lesson:
        yield from filter(None, [how or patterns.ignored_argument(key, outcomes)])
        yield from filter(None, [where_it_fails(key, failing)])
    elif how:
        yield how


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
        self.verdict = replace(self.verdict, mistake=None, advice="")
        self.found.append(outside.wrong_helper(names))
        repairs = lines.repairs(self.lab, failures(self.lab.key, self.lab.outcomes))
        self.found += self._lines(repairs if all(each.piece for each in repairs) else [])

    def of_wrong_results(self) -> None:
        lab, key, outcomes = self.lab, self.lab.key, self.lab.outcomes
        failing, known = failures(key, outcomes), recognise(key, outcomes)
        place = known.place if known else failing[0]
        if memory := outside.memory(lab, place):
            self.found += [memory, *outside.borrowed(lab, [])]
            self.verdict = replace(self.verdict, mistake=None, advice="")
            return
        measured = []
        if known:
            self.verdict = replace(
                self.verdict, advice=known.foreseen.mistake.advice(lab.code.text)
            )
        elif measured := self._windows(failing):
            place = measured[0].place
            self.found += measured[0].findings[:MOST_MEASURED]
            self._show(place, measured[0].picture)
        watched = lab.watch(place)
        if not watched.ran_out and (ending := watching.ending(lab, watched)):
            self.found.append(ending)
            self._renumber(outcomes[place], watched.last and lab.number(watched.last))
        if not (known or measured):
            self.found += _described(key, outcomes, failing)
        self.found += outside.overwriting(key, watched.changed)
        if self.found and not (known or outcomes[place].error):
            self.verdict = replace(self.verdict, advice="")

        repairs = lines.repairs(lab, list(dict.fromkeys([failing[0], *failing])))
        if len(repairs) != 1 and not known:  # there may be a second fault, which other cases show
            self.found += self._elsewhere(place, failing, measured[1:])
        self.found += outside.borrowed(lab, [repair.spot for repair in repairs])
        self.found += self._lines(repairs)
        if self.found and not (known or outcomes[place].error):
            self.verdict = replace(self.verdict, advice="")

    def _windows(self, failing: list[int]) -> list[windows.Measured]:
        key = self.lab.key
        roles = key.lesson and key.lesson.roles
        if not roles or patterns.rearrangement(
            patterns.wrong_results(key, self.lab.outcomes, failing)
        ):
            return []
        return windows.measure(self.lab, roles, failing)

    def _show(self, place: int, picture: str) -> None:
        verdict = shown_on(self.verdict, self.lab.key, place, self.lab.outcomes[place])
        self.verdict = replace(verdict, picture=picture or verdict.picture)

    def _renumber(self, outcome: Outcome, number: int | None) -> None:
        """The finding gives the error's line, as the student's cell counts it."""
        error, _newline, line = outcome.text.rpartition("\n")
        if outcome.error and error and number and f"{number}" not in line.partition(":")[0].split():
            evidence = self.verdict.evidence.replace(f"\n{line}", "", 1)
            self.verdict = replace(self.verdict, evidence=evidence)

    def _elsewhere(
        self, shown: int, failing: list[int], measured: list[windows.Measured]
    ) -> Iterator[Finding]:
        lab, topics = self.lab, {finding.topic for finding in self.found}
        others = [
            (each.place, f) for each in measured for f in each.findings if f.topic not in topics
        ]
        others = [pair for pair in others if pair[1].topic != windows.WRONG_TERMS][:1]
        errors = (
            p for p in failing if lab.outcomes[p].error not in ("", lab.outcomes[shown].error)
        )
        for place in list(errors)[:1]:
            watched = lab.watch(place)
            if not watched.ran_out and (ending := watching.ending(lab, watched)):
                others.append((place, ending))
        for place, finding in others:
            words = _("Now try `{call}`. {finding}")
            call = show_call(lab.key, lab.key.cases[place])
            yield replace(finding, text=words.format(call=call, finding=finding.text))

    def _lines(self, repairs: list[Repair]) -> Iterator[Finding]:
        lab, count = self.lab, len(self.lab.key.cases)
        places = dict.fromkeys((repair.spot, self._part(repair)) for repair in repairs)
        if len(repairs) == 1:
            words = [
                ngettext(
                    "Look at {line}: `{part}`. One small change there makes the case pass.",
                    "Look at {line}: `{part}`. One small change there makes all {count} cases pass.",
                    count,
                )
            ]
        elif len(places) == 1:
            words = [_("Look at {line}: `{part}`. Two small changes there make every case pass.")]
        else:
            words = [
                _("Look at {line}: `{part}`."),
                _("Look at {line} too: `{part}`. A small change in each makes every case pass."),
            ]
        for (spot, part), repair, said in zip(places, repairs, words, strict=False):
            text = said.format(line=lab.where(spot), part=part, count=count)
            yield Finding(Found.LINE, repair.edit.slip, text, lab.number_in_answer(spot), True)

    def _part(self, repair: Repair) -> str:
        """The student's own words. A second edit's part may hold the first edit, which is secret."""
        part, source = repair.edit.part, self.lab.code.pieces[repair.piece].source
        return watching.quoted(part if part and part in source else self.lab.text_at(repair.spot))
