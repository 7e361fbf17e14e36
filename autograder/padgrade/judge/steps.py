"""Judge a line of the derivation, by evaluating the student's formula on a grid of integers."""

from dataclasses import replace
from fractions import Fraction

from padgrade.authoring.keys import Key
from padgrade.authoring.model import Case, Formula
from padgrade.judge.formula import SYMBOLS, FormulaError, Node, parse
from padgrade.judge.judging import judge
from padgrade.judge.outcome import Kind, Outcome
from padgrade.judge.verdict import Verdict, not_attempted
from padlib.language import _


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
        tree = parse(typed)
    except FormulaError as error:
        return Verdict(key.name, _("could not be read"), advice=f"{error} {rules(formula)}")

    latex = f"{_(formula.subject)} = {tree.latex()}"
    banned = SYMBOLS.keys() - set(formula.symbols)
    if not formula.may_round:
        banned |= {"/", "//", "ceil", "floor"}
    if used := ", ".join(sorted(tree.heads() & banned)):
        advice = _("It uses {symbols}. {rules}").format(symbols=used, rules=rules(formula))
        return Verdict(key.name, _("not in the form asked for"), advice=advice, latex=latex)

    def values(case: Case) -> dict[str, int]:
        derived = {n: v for n, v in formula.derived(*case).items() if n in formula.symbols}
        return dict(zip(key.parameters, case, strict=True)) | derived

    results = [_evaluate(tree, values(case)) for case in key.cases]

    def counterexample(_key: Key, place: int, _outcome: Outcome) -> str:
        where = ", ".join(f"{name}={value}" for name, value in values(key.cases[place]).items())
        if results[place] is None:
            words = _("At {place} your formula divides by zero; expected {right}.")
        else:
            words = _("At {place} your formula gives {yours}; expected {right}.")
        return words.format(place=where, yours=results[place], right=key.expected[place])

    verdict = judge(key, list(map(_outcome, results)), counterexample)
    headline = verdict.headline if verdict.share == 1 else _("this step is false")
    return replace(verdict, headline=headline, latex=latex)


def _evaluate(tree: Node, values: dict[str, int]) -> int | Fraction | None:
    try:
        result: int | Fraction = tree.evaluate(values)
    except ZeroDivisionError:
        return None
    return result


def _outcome(result: int | Fraction | None) -> Outcome:
    """Every right value is whole and modest, so any other needs only to be unequal to it."""
    if result is None or result.denominator != 1 or abs(result.numerator) > 10**100:
        return Outcome(Kind.VALUE, float("nan"))
    return Outcome(Kind.VALUE, int(result))
