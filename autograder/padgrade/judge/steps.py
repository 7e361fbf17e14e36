"""Judge a line of the derivation, by evaluating the student's formula on a grid of integers."""

import functools
import itertools
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from padcourse.exercises.personal.exercises import Personal
from padcourse.formulas import SYMBOLS, FormulaError, Line, Node, Side, read_line
from padgrade.authoring.keys import Key
from padgrade.authoring.model import Case, Formula
from padgrade.diagnosis.explaining import explain_formula
from padgrade.diagnosis.formula_edits import part_at_fault
from padgrade.judge.judging import judge, shown_on
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.verdict import Verdict, not_attempted
from padlib.language import N_, _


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


def rules(formula: Formula) -> str:
    """What a formula may use, and what it may assume."""
    if formula.may_round:
        words = _("Use only the symbols {symbols}.")
    else:
        words = _("Use only the symbols {symbols}, with no division and no rounding.")
    return f"{words.format(symbols=', '.join(formula.symbols))} {_(formula.assumption)}".strip()


def judge_step(key: Key, formula: Formula, typed: object) -> Verdict:
    if not isinstance(typed, str):
        advice = _('Write the formula as text, between quotes: {name} = "..."')
        return Verdict(key.name, _("not a formula"), advice=advice.format(name=key.name))
    if not typed.strip(" .…"):
        return not_attempted(key.name)
    try:
        line = read_line(typed, SUBJECTS[formula.subject].symbol)
    except FormulaError as error:
        advice = f"{error} {rules(formula)}"
        if isinstance(key.lesson, Personal):
            advice += " " + _("Write your rule's numbers as numbers, and keep q for your paper.")
        return Verdict(key.name, _("could not be read"), advice=advice)
    if len(line.sides) > 1 and (fault := _fault_in_equation(key, formula, line)):
        return fault
    return _judge_answer(key, formula, line)


def _fault_in_equation(key: Key, formula: Formula, line: Line) -> Verdict | None:
    """The verdict on an equation that is false, or that is true of something else."""
    subject = SUBJECTS[formula.subject]
    asked = _("This step asks for {subject}. One formula for that is enough.")
    asked = f"{asked.format(subject=_(subject.in_words))} {rules(formula)}"
    cases = [
        dict(zip(key.parameters, case, strict=True))
        | formula.derived(*case)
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
    if line.names_subject or all(answer.evaluate(case) == case[subject.symbol] for case in cases):
        return None
    true = _("Your equation is true, but its sides are not what is asked for.")
    return replace(unsolved, advice=f"{true} {asked}")


def _difference(left: Side, right: Side, values: dict[str, int]) -> str:
    """How two sides differ at these values; nothing if they are equal."""
    first, second = _evaluate(left.tree, values), _evaluate(right.tree, values)
    if first is None or second is None:
        words = _("{link} is false at {place}: it divides by zero.")
    elif first != second:
        words = _("{link} is false at {place}: the left side is {left}, and the right is {right}.")
    else:
        return ""
    link = f"{left.text} = {right.text}"
    return words.format(link=link, place=_place(values), left=first, right=second)


def _judge_answer(key: Key, formula: Formula, line: Line) -> Verdict:
    tree, latex = line.sides[-1].tree, f"{_(formula.subject)} = {_latex(*line.sides)}"
    banned = SYMBOLS.keys() - set(formula.symbols)
    if not formula.may_round:
        banned |= {"/", "//", "ceil", "floor"}
    if used := ", ".join(sorted(tree.heads() & banned)):
        advice = _("It uses {symbols}. {rules}").format(symbols=used, rules=rules(formula))
        return Verdict(key.name, _("not in the form asked for"), advice=advice, latex=latex)

    values = functools.partial(_values, key, formula)
    results = [_evaluate(tree, values(case)) for case in key.cases]

    def counterexample(_key: Key, place: int, _outcome: Outcome) -> str:
        where = _place(values(key.cases[place]))
        if results[place] is None:
            words = _("At {place} your formula divides by zero; expected {right}.")
        else:
            words = _("At {place} your formula gives {yours}; expected {right}.")
        return words.format(place=where, yours=results[place], right=key.expected[place])

    outcomes = list(map(_outcome, results))
    verdict = judge(key, outcomes, counterexample)

    def is_right(other: Node) -> bool:
        pairs = zip(key.cases[::-1], key.expected[::-1], strict=True)  # the large ones tell soonest
        return not other.heads() & banned and all(
            _evaluate(other, values(c)) == r for c, r in pairs
        )

    if verdict.share < 1:
        if None in results and not verdict.mistake:
            verdict = shown_on(
                verdict, key, place := results.index(None), outcomes[place], counterexample
            )
        # A personal formula is a long sum, which an edit of a term that is right may also mend.
        is_personal = isinstance(key.lesson, Personal)
        part = None if is_personal else part_at_fault(tree, formula.symbols, is_right)
        verdict = explain_formula(verdict, key, outcomes, line.sides[-1].text, part)
    headline = verdict.headline if verdict.share == 1 else _("this step is false")
    return replace(verdict, headline=headline, latex=latex)


def outcomes_of(key: Key, formula: Formula, typed: str) -> list[Outcome]:
    """What a step gives on each case. It must be one that `judge_step` could compare."""
    tree = read_line(typed, SUBJECTS[formula.subject].symbol).sides[-1].tree
    return [_outcome(_evaluate(tree, _values(key, formula, case))) for case in key.cases]


def _values(key: Key, formula: Formula, case: Case) -> dict[str, int]:
    derived = {n: v for n, v in formula.derived(*case).items() if n in formula.symbols}
    return dict(zip(key.parameters, case, strict=True)) | derived


def _symbols(*sides: Side) -> set[str]:
    return {head for side in sides for head in side.tree.heads() if head in SYMBOLS}


def _latex(*sides: Side) -> str:
    return " = ".join(side.tree.latex() for side in sides)


def _place(values: dict[str, int]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _evaluate(tree: Node, values: dict[str, int]) -> int | Fraction | None:
    try:
        result: int | Fraction = tree.evaluate(values)
    except ZeroDivisionError:
        return None
    return result


def _outcome(result: int | Fraction | None) -> Outcome:
    """Every right value is whole and modest, so any other needs only to be unequal to it."""
    if result is None or abs(result.numerator) > 10**100:
        return Outcome(Kind.VALUE, float("nan"))
    if result.denominator != 1:  # as a float, it might be near enough to a whole number to pass
        is_clear = abs(float(result) - round(result)) > 1e-3 and abs(float(result)) < 2**40
        return Outcome(Kind.VALUE, float(result) if is_clear else float("nan"))
    return Outcome(Kind.VALUE, int(result))
