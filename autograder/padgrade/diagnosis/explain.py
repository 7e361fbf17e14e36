"""Add to a verdict what experiments show: first what the answer does, then where."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from padgrade.authoring.keys import Key
from padgrade.authoring.model import resolved
from padgrade.authoring.values import shape_of
from padgrade.code import identifiers
from padgrade.diagnosis import patterns, slices
from padgrade.diagnosis.conditions import settings_in
from padgrade.diagnosis.diagnoser import Diagnoser, Explanation, WrongAnswer
from padgrade.diagnosis.repairs import Repair, find_repairs
from padgrade.diagnosis.workbench.reading import describe_value
from padgrade.diagnosis.workbench.records import Location, Stopped, Trace, VarType
from padgrade.judge.evidence import show_call
from padgrade.judge.judging import recognise, shown_on
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.verdict import Finding, FindingKind, State, Verdict
from padlib.language import _, ngettext

FROM_ANOTHER_CELL = "a variable from another cell"
NOT_AN_INTEGER = r"interpreted as an integer|must be integers|only integers|tuple of ints"
REPEATS = 8  # of one call, to see whether its result changes
MAX_QUOTED = 100  # characters of code

logger = logging.getLogger(__name__)


def needs_explaining(verdict: Verdict) -> bool:
    """Return whether the answer ran, and was wrong or did not finish."""
    was_compared = bool(verdict.groups) or verdict.state is State.DID_NOT_FINISH
    return verdict.share < 1 and was_compared


def explain(
    verdict: Verdict,
    answer: WrongAnswer,
    helpers: Sequence[str] = (),
    stop: type[BaseException] = Stopped,
) -> Verdict:
    """Return the same verdict, with findings.

    `helpers` are answers known to hold the whole fault. `stop` is what cuts an experiment short.
    """
    explainer = _Explainer(answer, verdict, list(verdict.findings))
    try:
        answer.code = answer.bench.read()
        if verdict.state is State.DID_NOT_FINISH:
            explainer.explain_hang()
        elif helpers:
            explainer.blame_helpers(helpers)
        else:
            explainer.explain_results()
    except stop:
        pass  # what has been found so far is still true
    except Exception:  # such as on code too deep to walk; that must not cost the verdict
        logger.debug("The diagnosis of %s failed", answer.key.name, exc_info=True)
    return with_findings(explainer.verdict, explainer.found)


def with_findings(verdict: Verdict, found: list[Finding]) -> Verdict:
    """Put findings in place of stock advice. An error's is kept, as it puts that in plain words."""
    is_kept = verdict.mistake or verdict.error or not found
    return replace(verdict, findings=found, advice=verdict.advice if is_kept else "")


def argument_findings(key: Key, changed: Iterable[int]) -> Iterator[Finding]:
    """Yield a finding for each argument that an answer wrote into, given their indices."""
    words = _(
        "Your function writes into its argument `{name}`, so the caller's own `{name}` is "
        "changed too."
    )
    for index in sorted(set(changed) & set(range(len(key.parameters)))):
        text = words.format(name=key.parameters[index])
        yield Finding(FindingKind.MEASURED, "it changes an argument", text)


def syntax_finding(outcome: Outcome) -> Finding:
    """Return the finding for a function that a syntax error kept out of its module."""
    words = _("Python cannot read line {number} of {file}, so what is defined there is missing.")
    text = words.format(number=outcome.line, file=outcome.file)
    return Finding(FindingKind.ERROR, outcome.error, text, outcome.line)


def start_in(cell: str, source: str) -> int | None:
    """Return the line at which the cell has this source for the last time."""
    wanted = [line.strip() for line in source.rstrip().split("\n")]
    lines = [line.strip() for line in cell.split("\n")]
    starts = (i for i in reversed(range(len(lines))) if lines[i : i + len(wanted)] == wanted)
    return next((start + 1 for start in starts), None)


@dataclass
class _Explainer:
    """Collects findings one by one, so that they are kept if an experiment is stopped."""

    answer: WrongAnswer
    verdict: Verdict
    found: list[Finding] = field(default_factory=list)

    def explain_hang(self) -> None:
        """Look for an endless loop. Whatever else hung or crashed would just do so again."""
        answer, index = self.answer, len(self.answer.outcomes) - 1
        if index < 0 or answer.outcomes[index].kind is not Kind.STOPPED:
            return
        may_loop = answer.code.only_computes and "while" in answer.code.text
        if may_loop and (trace := answer.watch(index)).ran_out:
            self.found += self._ending(trace)
            self.found += self._lines_to_edit(find_repairs(answer, [index]))

    def blame_helpers(self, names: Sequence[str]) -> None:
        """Say that the fault is in these earlier answers, and look for its line there."""
        answer, self.verdict = self.answer, replace(self.verdict, mistake=None, advice="")
        text = _(
            "The fault is outside this answer. With a right {names} in place of yours, it passes "
            "every case. Fix that first, and run its cell."
        ).format(names=", ".join(f"`{name}`" for name in names))
        self.found.append(Finding(FindingKind.MEASURED, "an earlier answer is wrong", text))
        answer.budget /= 3  # to find that took steps too
        answer.right_helpers = [*answer.right_helpers, *(f.name for f in answer.code.functions[:1])]
        self.found += self._lines_to_edit(find_repairs(answer, answer.failing))

    def explain_results(self) -> None:
        """Name the mistake or ask the diagnosers, follow one call, and look for the line."""
        answer, others = self.answer, list[Explanation]()
        known, index = recognise(answer.key, answer.outcomes) or (None, answer.failing[0])
        if (outcome := answer.outcomes[index]).file and outcome.error == SyntaxError.__name__:
            self.found.append(syntax_finding(outcome))
            return
        if unstable := self._unstable(index):
            self.verdict = replace(self.verdict, mistake=None, advice="")
            self.found.append(unstable)
            return
        if known:
            self.verdict = replace(self.verdict, advice=known.mistake.advice(answer.code.text))
            self._follow(index)
        else:
            own: list[Diagnoser] = list(map(resolved, answer.key.diagnosers))
            first, *others = next(filter(None, (ask(answer) for ask in [*own, patterns.describe])))
            index = self._present(first)

        empty = None if answer.key.exercise else self._empty_slice(index)
        if empty and not empty.has_own_case:
            self.found.append(empty)
            return
        # The search for two edits is long, and adds little once the mistake has a name.
        repairs = find_repairs(answer, answer.failing, may_pair=not known)
        if not (repairs or known):  # there may be a second fault, which only other cases show
            self.found += self._other_cases(index, others)
        self.found += self._leftovers([repair.location for repair in repairs])
        self.found += [*self._lines_to_edit(repairs), *filter(None, [empty])]

    def _empty_slice(self, shown: int) -> Finding | None:
        """Return a finding if a slice ends at minus zero, on this case or on one with a 0 in it."""
        key = self.answer.key

        def has_zero(index: int) -> bool:
            values = settings_in(key.arguments(index)).values()
            return any(type(value) is int and value == 0 for value in values)

        indices = list(dict.fromkeys([shown, *filter(has_zero, self.answer.failing)]))
        if not (empty := slices.empty_slice(self.answer, indices)):
            return None
        where, number = self._line(empty.at)
        text = _(
            "Look at {line}: `{part}`. Here `{end}` is 0, since minus zero is zero. A slice that "
            "ends at 0 is empty: it does not run to the end."
        ).format(line=where, part=_quoted(empty.text), end=_quoted(empty.end))
        finding = Finding(FindingKind.LINE, "a slice that ends at minus zero", text, number, True)
        return finding if empty.case == shown else self._on_another_case(finding, empty.case)

    def _present(self, explanation: Explanation) -> int:
        """Choose the case that shows an explanation, or else an error, and return its index."""
        if (index := explanation.index) is not None:
            self._show(index, explanation.picture)
            self.found += explanation.findings
            self._follow(index)
            return index
        index = self.answer.failing[0]
        if errors := [each for each in self.answer.failing if self.answer.outcomes[each].error]:
            self._show(index := errors[0])
        self._follow(index)
        self.found += explanation.findings
        return index

    def _show(self, index: int, picture: str = "") -> None:
        verdict = shown_on(self.verdict, self.answer.key, index, self.answer.outcomes[index])
        self.verdict = replace(verdict, picture=picture or verdict.picture)

    def _unstable(self, index: int) -> Finding | None:
        """Return a finding if the same call gives different results."""
        [trial] = self.answer.run([self.answer.key.cases[index]] * REPEATS)
        results = [each.packed for each in trial.outcomes]
        if self.answer.may_be_uninitialised:  # other experiments can tell more of that
            results = [shape_of(each.value) for each in trial.outcomes]
        if len(set(map(repr, results))) < 2:
            return None
        words = _(
            "The very same call, made twice, gives two different results. "
            "So your result depends on something besides the arguments."
        )
        return Finding(FindingKind.MEASURED, "the result changes from call to call", words)

    def _follow(self, index: int) -> None:
        """Add what one call shows when it is followed line by line."""
        outcome, trace = self.answer.outcomes[index], self.answer.watch(index)
        is_same = trace.outcome.error == outcome.error
        if is_same and trace.failed_outside and self.answer.key.driver:
            said = _(", ").join(outcome.text.split("\n"))
            words = _("The check {what_it_did}.").format(what_it_did=said)
            self.found.append(Finding(FindingKind.ERROR, outcome.error, words.replace("`", "'")))
        for ending in self._ending(trace) if is_same else ():
            self.found.append(ending)
            if (
                outcome.line not in (None, ending.line) and not outcome.file
            ):  # Python counts otherwise than the cell
                location = "".join(outcome.text.rpartition("\n")[1:])
                evidence = self.verdict.evidence.replace(location, "", 1)
                self.verdict = replace(self.verdict, evidence=evidence)
        if is_same and self.answer.key.driver and re.search(NOT_AN_INTEGER, outcome.text):
            self.found += itertools.islice(self._floats_behind(trace), 1)
        if is_same and trace.undefined in self.answer.demo_variables:
            text = _(
                "`{name}` is set in one of the notebook's demonstration cells, and grading skips "
                "those. An answer has to work from its own arguments."
            ).format(name=trace.undefined)
            self.found.append(Finding(FindingKind.MEASURED, FROM_ANOTHER_CELL, text))
        self.found += argument_findings(self.answer.key, trace.changed)

    def _floats_behind(self, trace: Trace) -> Iterator[Finding]:
        """Yield each line on which `/` made a float that the line which raised then used."""
        for at in trace.visited if trace.last else ():
            found = re.match(r"(\w+) *=.*(?<!/)/(?!/)", self._text_at(at).partition("#")[0])
            is_float = found and (at.function, found[1], VarType.FLOAT) in trace.types
            if (
                found
                and is_float
                and trace.last
                and found[1] in identifiers(self._text_at(trace.last))
            ):
                where, number = self._line(at)
                text = _(
                    "Look at {line}: `{part}`. It makes `{name}` a float, since `/` always gives "
                    "one, and a size or an index must be an integer."
                ).format(line=where, part=_quoted(self._text_at(at)), name=found[1])
                yield Finding(FindingKind.LINE, "a size that is a float", text, number, True)

    def _ending(self, trace: Trace) -> Iterator[Finding]:
        """Yield where a call looped, raised or ended, if it gave no result."""
        outcome, at, kind, values = trace.outcome, trace.last, FindingKind.ERROR, trace.values
        if at is None or trace.failed_unseen:
            return
        if trace.ran_out:
            topic = "a loop that goes on and on"
            words = _("After many rounds it was still in the loop at {line}, `{code}`.")
        elif trace.failed_outside and self.answer.key.driver:
            kind, topic = FindingKind.LINE, "the check cannot use the result"
            words = _("The last line of yours to run before the check failed is {line}, `{code}`.")
        elif outcome.error:
            topic, words = outcome.error, _("It raises {error} at {line}, `{code}`.")
        elif self.answer.key.driver:
            if not (outcome.kind is Kind.VALUE and _count_none(outcome.value) > self._due_none()):
                return
            kind, topic, values = FindingKind.LINE, "it returns nothing", ()
            words = _(
                "The check gets None from your code. Its last line to run is {line}, `{code}`."
            )
        elif outcome.kind is Kind.VALUE and outcome.packed is None:
            kind, topic, values = FindingKind.LINE, "it returns nothing", ()
            ran = (self._text_at(each) for each in trace.visited if each.function == at.function)
            if any(re.search(r"\b(return|lambda)\b", line) for line in ran):
                words = _("Your function gives None. The last line to run is {line}, `{code}`.")
            else:
                words = _("Your function ends after {line}, `{code}`, without reaching a `return`.")
        else:
            return
        where, number = self._line(at)
        text = words.format(line=where, code=_quoted(self._text_at(at)), error=outcome.error)
        if listed := _("; ").join(values):
            text = _("{sentence} There, {values}.").format(sentence=text, values=listed)
        yield Finding(kind, topic, text, number)

    def _due_none(self) -> int:
        return max(map(_count_none, self.answer.key.expected))

    def _other_cases(self, shown: int, others: list[Explanation]) -> Iterator[Finding]:
        """Yield one new finding of the diagnoser's, and one error of another type."""
        answer, topics = self.answer, {finding.topic for finding in self.found}
        new = [(e.index or 0, f) for e in others for f in e.findings if f.topic not in topics][:1]
        seen = ("", answer.outcomes[shown].error)
        raising = [each for each in answer.failing if answer.outcomes[each].error not in seen]
        for index in raising[:1]:
            if (trace := answer.watch(index)).outcome.error == answer.outcomes[index].error:
                new += [(index, ending) for ending in self._ending(trace)]
        for index, finding in new:
            yield self._on_another_case(finding, index)

    def _on_another_case(self, finding: Finding, index: int) -> Finding:
        """Return a finding with its case. A driver cannot be pasted, so its case is put briefly."""
        key = self.answer.key
        if key.driver:
            values = _("; ").join(
                itertools.starmap(describe_value, settings_in(key.arguments(index)).items())
            )
            text = _("In another case, {values}. {finding}").format(
                values=values, finding=finding.text
            )
        else:
            words = _("Now try `{call}`. {finding}")
            text = words.format(call=show_call(key, key.cases[index]), finding=finding.text)
        return replace(finding, text=text, has_own_case=True)

    def _leftovers(self, edited: Sequence[Location]) -> Iterator[Finding]:
        """Yield the variables from other cells. If the wrong lines are known, only those there."""
        for name, described in list(self.answer.code.leftovers.items())[:2]:
            uses = [
                Location(index, line)
                for index, function in enumerate(self.answer.code.functions)
                for line, text in enumerate(function.source.split("\n"), start=1)
                if re.search(rf"(?<![\w.]){re.escape(name)}\b(?!=[^=])", text.partition("#")[0])
            ]
            if harmful := [at for at in uses if not edited or at in edited]:
                where, number = self._line(harmful[0])
                text = _(
                    "At {line}, `{name}` is not an argument, and the function never sets it. It is "
                    "left over from another cell: {described}."
                ).format(line=where, name=name, described=described)
                yield Finding(FindingKind.LINE, FROM_ANOTHER_CELL, text, number)

    def _lines_to_edit(self, repairs: list[Repair]) -> Iterator[Finding]:
        count, parts = len(self.answer.key.cases), list(map(self._part, repairs))
        if len(repairs) == 2 and repairs[0].location == repairs[1].location:
            inner, outer = sorted(parts, key=len)
            parts = [outer] if inner in outer else parts
        if any(repair.is_partial for repair in repairs):
            first = _(
                "Look at {line}: `{part}`. A small change there fixes some cases, but not all."
            )
        elif any(repair.edit.is_sweep for repair in repairs) and len(repairs) == 1:
            first = _(
                "Look at {line}: `{part}`. It has a slip that is made more than once. With that "
                "changed in each place, every case passes."
            )
        elif len(repairs) == 1:
            first = ngettext(
                "Look at {line}: `{part}`. With one small change there, the case passes.",
                "Look at {line}: `{part}`. With one small change there, all {count} cases pass.",
                count,
            )
        elif len(parts) == 1:
            first = _("Look at {line}: `{part}`. With two small changes there, every case passes.")
        else:
            first = _("Look at {line}: `{part}`.")
        second = _("Look at {line} too: `{part}`. With a small change in each, every case passes.")
        for part, repair, words in zip(parts, repairs, [first, second], strict=False):
            where, number = self._line(repair.location)
            text = words.format(line=where, part=part, count=count)
            yield Finding(FindingKind.LINE, repair.edit.topic, text, number, True)

    def _part(self, repair: Repair) -> str:
        """Quote only the student's own text: a second edit's part may give the first edit away."""
        part, source = repair.edit.part, self.answer.code.functions[repair.function].source
        return _quoted(part if part and part in source else self._text_at(repair.location))

    def _text_at(self, at: Location) -> str:
        lines = self.answer.code.functions[at.function].source.split("\n")
        return "".join(lines[at.line - 1 : at.line]).strip()

    def _line(self, at: Location) -> tuple[str, int | None]:
        """Return a line in words, and its number if it is in the answer's own cell.

        It is counted in its cell, of which Python may have been given only a part.
        """
        name, source, first, file = self.answer.code.functions[at.function]
        if file:
            number = first + at.line - 1
            return _("line {number} of {file}").format(number=number, file=file), number
        cells = self.answer.cells
        number = next(filter(None, (start_in(cell, source) for cell in cells)), first) + at.line - 1
        if cells and not start_in(cells[0], source):
            words = _("line {number} of the cell with your `{function}`")
            return words.format(number=number, function=name), None
        is_helper = name != self.answer.key.answer_name
        words = _("line {number}, in your `{function}`") if is_helper else _("line {number}")
        return words.format(number=number, function=name), number


def _count_none(result: object) -> int:
    """Count a result, or its parts, if they are None."""
    parts = (
        result.values()
        if isinstance(result, dict)
        else result
        if type(result) is tuple
        else [result]
    )
    return sum(part is None for part in parts)


def _quoted(code: str) -> str:
    text = " ".join(code.split()).replace("`", "'")
    return text if len(text) <= MAX_QUOTED else f"{text[:MAX_QUOTED]}…"
