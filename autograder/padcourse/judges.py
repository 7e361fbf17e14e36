"""The lessons' judges: of a function that returns numbers, and of a typed formula."""

import functools
import itertools
import re
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from padcourse.diagnosis.formulas import explain_formula
from padcourse.exercises.built_in import BUILT_IN
from padcourse.formulas import SYMBOLS, FormulaError, Line, Node, Side, read_line
from padgrade.authoring.keys import Key, KnownMistake, Raised
from padgrade.authoring.model import Case
from padgrade.authoring.values import shape_of
from padgrade.judge.evidence import cause_of, failing_call, tidied, unknown_name
from padgrade.judge.judging import Judge, judge, shown_on
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.verdict import Verdict, not_attempted
from padlib.language import N_, _

# A pattern in Python's own error, and its usual cause in a lesson.
CAUSES = {
    r"float\d*' object cannot be interpreted as an integer|must be integers.*not \S*float": N_(
        "A size or an index is a float, such as 2.0, and here it must be an integer. / and np.ceil "
        "give floats, perhaps in one of your earlier functions; // and math.ceil do not."
    ),
    "integral type|slice indices must be integers|only integers, slices": N_(
        "A size or an index must be an integer. Not even 2.0 will do."
    ),
    "No window fits": N_("That call's input, with its padding, is smaller than its kernel."),
    "broadcast|matmul": N_("Two arrays have shapes that do not go together."),
    "out of bounds|index out of range": N_("An index ran past the end."),
    "zero-size array|empty sequence|argument is empty": N_(
        "There is no largest or smallest of nothing, and what you ask it of is empty."
    ),
    "values to unpack": N_(
        "The names before an = or an in must be as many as the values that they take apart."
    ),
    "Cannot cast ufunc.*int": N_("An array of integers cannot take a fraction."),
    "UnboundLocalError": N_("On this case, no line that sets that variable has run yet."),
    r"PaddingError: \w+ is \(": N_(
        "That function takes one axis at a time. Call it once for the rows, and once for the "
        "columns."
    ),
}
SHAPES = {
    0: N_("The result should be a single number."),
    1: N_("The result should be a flat list of numbers."),
    2: N_("The result should be a table of rows and columns."),
    3: N_("The result should be an array with {axes} axes."),
}


class Subject(NamedTuple):
    """What a step asks for."""

    symbol: str
    in_words: str


SUBJECTS = {
    "p_i": Subject("p", N_("the total padding, p")),
    "n_i": Subject("n", N_("the input's length, n")),
    "n_o": Subject("n_o", N_("the number of outputs, n_o")),
    r"\text{windows}": Subject("n_o", N_("the number of windows")),
    r"\text{before}": Subject("before", N_("the padding before the input")),
}


@dataclass(kw_only=True)
class FunctionJudge(Judge):
    """Judges a lesson's function, which always returns numbers and always has hints."""

    reimplements: str = ""
    if_wrong = N_("Next: go back to {name}. Its check shows what fails, and it has hints.")
    if_done = N_("Next: answer the written question, if you have not yet, and save the notebook.")

    def evidence(self, key: Key, index: int, outcome: Outcome) -> str:
        text = outcome.text or _not_numbers(tidied(outcome.value))
        return failing_call(key, index, replace(outcome, text=text), by_shape=True)

    def advice(self, key: Key, index: int, outcome: Outcome) -> str:
        if outcome.kind is Kind.VALUE and outcome.value is not None:
            yours = tidied(outcome.value)
            return "" if shape_of(yours) is None else _result_advice(yours, key.expected[index])
        if (name := unknown_name(outcome)) not in key.may_call and (words := _name_advice(name)):
            return words.format(name=name)
        return super().advice(key, index, outcome) or cause_of(outcome, CAUSES)

    def proofs(self, known: KnownMistake, failed: dict[int, Outcome]) -> list[int]:
        """Return the cases that match in value, or else those that fail in the mistake's way.

        A lesson's mistake raises where any result would be wrong, so to fail there proves little.
        """
        if matched := [index for index in failed if not isinstance(known.gives(index), Raised)]:
            return matched
        errors = {index: each.text.split("\n")[0] for index, each in failed.items() if each.text}
        if not (sign := known.mistake.sign):
            return [] if errors else list(failed)
        return list(errors) if all(re.search(sign, text) for text in errors.values()) else []


def _result_advice(yours: Any, right: Any) -> str:
    axes = np.ndim(right)
    if isinstance(right, tuple) and np.shape(yours) != (2,):
        return _("The result should be a pair, (before, after).")
    if yours == [] and right != []:
        return _("The result is empty.")
    if np.ndim(yours) != axes:
        wanted = _(SHAPES[min(axes, 3)])
        extra = [_("Yours has more axes than that.")] if np.ndim(yours) > axes > 0 else []
        return " ".join([wanted.format(axes=axes), *extra])
    if isinstance(yours, float) and isinstance(right, int):
        return _("The result should be a whole number.")
    if axes and np.shape(yours) != np.shape(right):
        return _("The size is wrong, so look at that before the values. Work it out by hand here.")
    if not np.isfinite(np.array(yours, dtype=float)).all():
        return _("The result holds nan or inf.")
    return _(
        "Work this case by hand. Then follow your answer through it, until the two differ. "
        "If you are stuck, open a hint under the check."
    )


def _name_advice(name: str) -> str:
    if name in BUILT_IN:
        return _("Run the cell that defines {name}. If that is in another notebook, copy it here.")
    if name in ("math", "np", "padlib", "F"):
        return _("Run the cell with the imports, at the top of the notebook.")
    if name in ("n_i", "n_o", "p_i"):
        return _(
            "{name} is a symbol of the formulas. Your function knows only its arguments, and "
            "what it works out from them."
        )
    return ""


def _not_numbers(value: Any) -> str:
    """Return what was returned in place of numbers, in words, or ""."""
    found, in_list = value, False
    if shape_of(value) is not None:
        return ""
    while isinstance(found, list | tuple):
        if not (odd := [item for item in found if shape_of(item) is None]):
            return _("returned rows of unequal length")
        found, in_list = odd[0], True
    if isinstance(found, str):
        what = _("the text {text}").format(text=reprlib.repr(found))
    else:
        what = _("a value of type {type}").format(type=type(found).__name__)
    words = _("returned a list that holds {what}") if in_list else _("returned {what}")
    return words.format(what="None" if found is None else what)


@dataclass
class StepJudge(FunctionJudge):
    """Judges a line of the derivation, by evaluating the student's formula on every case."""

    subject: str  # the left-hand side, in LaTeX: one of `SUBJECTS`
    symbols: Sequence[str]
    derived: Callable[..., dict[str, int]]  # from a case, the symbols that are not its arguments
    assumption: str = ""  # a sentence; the cases all satisfy it
    may_round: bool = True
    is_personal: bool = False  # in lesson 11
    is_typed = True

    def rules(self) -> str:
        """Return what a formula may use, and what it may assume."""
        if self.may_round:
            words = _("Use only the symbols {symbols}.")
        else:
            words = _("Use only the symbols {symbols}, with no division and no rounding.")
        return f"{words.format(symbols=', '.join(self.symbols))} {_(self.assumption)}".strip()

    def judge_text(self, key: Key, text: object) -> Verdict:
        if not isinstance(text, str):
            advice = _('Write the formula as text, between quotes: {name} = "..."')
            return Verdict(key.name, _("not a formula"), advice=advice.format(name=key.name))
        if not text.strip(" .…"):
            return not_attempted(key.name)
        try:
            line = read_line(text, SUBJECTS[self.subject].symbol)
        except FormulaError as error:
            advice = f"{error} {self.rules()}"
            if self.is_personal:
                hint = _("Write your rule's numbers as numbers, and keep q for your paper.")
                advice += f" {hint}"
            return Verdict(key.name, _("could not be read"), advice=advice)
        if len(line.sides) > 1 and (fault := self._fault_in_equation(key, line)):
            return fault
        return self._judge_answer(key, line)

    def outcomes(self, key: Key, text: str) -> list[Outcome]:
        """Return what a step gives on each case. `judge_text` must have compared it."""
        tree = read_line(text, SUBJECTS[self.subject].symbol).sides[-1].tree
        return [_outcome(_evaluate(tree, self._values(key, case))) for case in key.cases]

    def _fault_in_equation(self, key: Key, line: Line) -> Verdict | None:
        """Return the verdict on an equation that is false, or that is true of something else."""
        subject = SUBJECTS[self.subject]
        asked = _("This step asks for {subject}. One formula for that is enough.")
        asked = f"{asked.format(subject=_(subject.in_words))} {self.rules()}"
        cases = [
            dict(zip(key.parameters, case, strict=True))
            | self.derived(*case)
            | {subject.symbol: right}
            for case, right in zip(key.cases, key.expected, strict=True)
        ]
        unsolved = Verdict(key.name, _("not in the form asked for"), latex=_latex(*line.sides))
        if unknown := ", ".join(sorted(_symbols(*line.sides) - cases[0].keys())):
            advice = _("It uses {symbols}. {rules}").format(symbols=unknown, rules=asked)
            return replace(unsolved, advice=advice)

        for left, right in itertools.pairwise(line.sides):
            shown = {*key.parameters, *_symbols(left, right)}
            for case in cases:
                values = {name: value for name, value in case.items() if name in shown}
                if evidence := _difference(left, right, values):
                    headline, latex = _("this step is false"), _latex(left, right)
                    return Verdict(key.name, headline, evidence=evidence, advice=asked, latex=latex)

        answer = line.sides[-1].tree
        if line.names_subject or all(answer.evaluate(c) == c[subject.symbol] for c in cases):
            return None
        true = _("Your equation is true, but its sides are not what is asked for.")
        return replace(unsolved, advice=f"{true} {asked}")

    def _judge_answer(self, key: Key, line: Line) -> Verdict:
        tree, latex = line.sides[-1].tree, f"{_(self.subject)} = {_latex(*line.sides)}"
        banned = SYMBOLS.keys() - set(self.symbols)
        if not self.may_round:
            banned |= {"/", "//", "ceil", "floor"}
        if used := ", ".join(sorted(tree.heads() & banned)):
            advice = _("It uses {symbols}. {rules}").format(symbols=used, rules=self.rules())
            return Verdict(key.name, _("not in the form asked for"), advice=advice, latex=latex)

        values = functools.partial(self._values, key)
        results = [_evaluate(tree, values(case)) for case in key.cases]

        def counterexample(_key: Key, index: int, _outcome: Outcome) -> str:
            where = _where(values(key.cases[index]))
            if results[index] is None:
                words = _("At {place} your formula divides by zero; expected {right}.")
            else:
                words = _("At {place} your formula gives {yours}; expected {right}.")
            return words.format(place=where, yours=results[index], right=key.expected[index])

        outcomes = list(map(_outcome, results))
        verdict = judge(key, outcomes, counterexample)

        def is_right(other: Node) -> bool:
            pairs = zip(key.cases[::-1], key.expected[::-1], strict=True)  # large ones tell soonest
            agrees = (_evaluate(other, values(case)) == right for case, right in pairs)
            return not other.heads() & banned and all(agrees)

        if verdict.share < 1:
            if None in results and not verdict.mistake:
                index = results.index(None)
                verdict = shown_on(verdict, key, index, outcomes[index], counterexample)
            verdict = explain_formula(
                verdict, key, outcomes, line.sides[-1], self.symbols, is_right, self.is_personal
            )
        headline = verdict.headline if verdict.share == 1 else _("this step is false")
        return replace(verdict, headline=headline, latex=latex)

    def _values(self, key: Key, case: Case) -> dict[str, int]:
        derived = {n: v for n, v in self.derived(*case).items() if n in self.symbols}
        return dict(zip(key.parameters, case, strict=True)) | derived


def _difference(left: Side, right: Side, values: dict[str, int]) -> str:
    """Return how two sides differ at these values, or "" if they are equal."""
    first, second = _evaluate(left.tree, values), _evaluate(right.tree, values)
    if first is None or second is None:
        words = _("{link} is false at {place}: it divides by zero.")
    elif first != second:
        words = _("{link} is false at {place}: the left side is {left}, and the right is {right}.")
    else:
        return ""
    link = f"{left.text} = {right.text}"
    return words.format(link=link, place=_where(values), left=first, right=second)


def _symbols(*sides: Side) -> set[str]:
    return {head for side in sides for head in side.tree.heads() if head in SYMBOLS}


def _latex(*sides: Side) -> str:
    return " = ".join(side.tree.latex() for side in sides)


def _where(values: dict[str, int]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _evaluate(tree: Node, values: dict[str, int]) -> int | Fraction | None:
    try:
        result: int | Fraction = tree.evaluate(values)
    except ZeroDivisionError:
        return None
    return result


def _outcome(result: int | Fraction | None) -> Outcome:
    """Return the outcome. A right value is whole and modest, so any other need only differ."""
    if result is None or abs(result.numerator) > 10**100:
        return Outcome(Kind.VALUE, float("nan"))
    if result.denominator != 1:  # as a float, it might be near enough to a whole number to pass
        is_clear = abs(float(result) - round(result)) > 1e-3 and abs(float(result)) < 2**40
        return Outcome(Kind.VALUE, float(result) if is_clear else float("nan"))
    return Outcome(Kind.VALUE, int(result))
