"""Judge a line of the derivation, by evaluating the student's formula on a grid of integers."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

from padgrade.exercises.model import Case, Exercise, Step, cases
from padgrade.judge.formula import SYMBOLS, FormulaError, Node, parse
from padgrade.judge.judging import judge
from padgrade.judge.outcome import Outcome
from padgrade.judge.verdict import NOT_ATTEMPTED, Verdict
from padlib.geometry import ceil_div
from padlib.language import _


def rules(step: Step) -> str:
    """What a formula for this step may use, and what it may assume."""
    if step.may_round:
        words = _("Use only the symbols {symbols}.")
    else:
        words = _("Use only the symbols {symbols}, with no division and no rounding.")
    return f"{words.format(symbols=', '.join(step.symbols))} {_(step.assumption)}".strip()


def judge_step(step: Step, seed: str, formula: object) -> Verdict:
    if not isinstance(formula, str):
        advice = _('Write the formula as text, between quotes: {name} = "..."')
        return Verdict(step.name, _("not a formula"), advice=advice.format(name=step.name))
    if not formula.strip(" .…"):
        return Verdict(step.name, NOT_ATTEMPTED)
    try:
        tree = parse(formula)
    except FormulaError as error:
        return Verdict(step.name, _("could not be read"), advice=f"{error} {rules(step)}")

    latex = f"{_(step.subject)} = {tree.latex()}"
    banned = SYMBOLS.keys() - set(step.symbols)
    if not step.may_round:
        banned |= {"/", "//", "ceil", "floor"}
    if used := sorted(tree.heads() & banned):
        advice = _("It uses {symbols}. {rules}").format(symbols=", ".join(used), rules=rules(step))
        return Verdict(step.name, _("not in the form asked for"), advice=advice, latex=latex)

    results = {case: _evaluate(tree, _values(step, case)) for case in cases(step, seed)}

    def counterexample(_step: Exercise, case: Case, outcome: Outcome, right: Any) -> str:
        values = _values(step, case)
        shown = [name for name in values if name in step.inputs.names or name in step.symbols]
        place = ", ".join(f"{name}={values[name]}" for name in shown)
        if results[case] is None:
            words = _("At {place} your formula divides by zero; expected {right}.")
        else:
            words = _("At {place} your formula gives {yours}; expected {right}.")
        return words.format(place=place, yours=results[case], right=right)

    outcomes = [_outcome(results[case]) for case in cases(step, seed)]
    verdict = judge(step, seed, outcomes, counterexample)
    headline = verdict.headline if verdict.share == 1 else _("this step is false")
    return replace(verdict, headline=headline, latex=latex)


def _values(step: Step, case: Case) -> dict[str, int]:
    values = dict(zip(step.inputs.names, case, strict=True))
    return values | {"n_o": ceil_div(values["n"], values["s"]), "r": values["n"] % values["s"]}


def _evaluate(tree: Node, values: dict[str, int]) -> Any:
    try:
        return tree.evaluate(values)
    except ZeroDivisionError:
        return None


def _outcome(result: int | Fraction | None) -> Outcome:
    """Every right value is whole, so a fraction needs no more than to be unequal to it."""
    if result is None or result.denominator != 1:
        return Outcome("value", float("nan"))
    return Outcome("value", int(result))
