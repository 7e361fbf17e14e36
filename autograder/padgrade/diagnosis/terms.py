"""Write each output of an answer as a sum of products, from what it does with unit impulses.

A convolution is linear in its input and in its kernel. So with a 1 in one cell, a 1 in one weight
and 0 elsewhere, an output is 1 just where that cell meets that weight.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from padgrade.authoring.model import Case
from padlib.arrays.arguments import Array

Index = tuple[int, ...]
Factor = tuple[str, Index]  # a cell of the argument with that name
Term = tuple[Factor, ...]
Sum = dict[Term, Fraction]
Sums = dict[Index, Sum]  # for each output
Results = Callable[[list[Case]], list[Array] | None]  # None unless all are arrays of one shape


def terms_of(parameters: Sequence[str], case: Case) -> list[Term]:
    """The constant, each cell, and each product of two cells of different arrays."""
    arrays = [
        [(name, index) for index in np.ndindex(value.shape)]
        for name, value in zip(parameters, case, strict=True)
        if isinstance(value, np.ndarray)
    ]
    pairs = (itertools.product(*two) for two in itertools.combinations(arrays, 2))
    return [(), *((cell,) for array in arrays for cell in array), *itertools.chain(*pairs)]


def measure(parameters: Sequence[str], case: Case, results: Results) -> Sums | None:
    """None unless the sums also foretell the answer's results, on this case and on another."""
    terms = terms_of(parameters, case)
    checks = [case, _uneven(case)]
    found = results([*(_impulses(parameters, case, term) for term in terms), *checks])
    if found is None or not np.isfinite(found).all():
        return None
    weights: dict[Term, Array] = {}
    for term, result in zip(terms, found, strict=False):
        parts = (part for size in range(len(term)) for part in itertools.combinations(term, size))
        weights[term] = result - sum(weights[part] for part in parts)
    for check, result in zip(checks, found[-2:], strict=True):
        given = dict(zip(parameters, check, strict=True))
        foretold = sum(w * math.prod(given[n][i] for n, i in term) for term, w in weights.items())
        if not np.allclose(foretold, result, rtol=1e-4, atol=1e-4):
            return None
    sums: Sums = {index: {} for index in np.ndindex(found[0].shape)}
    for term, weight in weights.items():
        for index in map(tuple, np.argwhere(np.abs(weight) > 1e-5).tolist()):
            sums[index][term] = Fraction(float(weight[index])).limit_denominator(1000)
    return sums


def _impulses(parameters: Sequence[str], case: Case, term: Term) -> Case:
    given = {
        name: np.zeros_like(value) if isinstance(value, np.ndarray) else value
        for name, value in zip(parameters, case, strict=True)
    }
    for name, index in term:
        given[name][index] = 1
    return tuple(given.values())


def _uneven(case: Case) -> Case:
    """Values with fractions, both signs and no order."""
    return tuple(
        3 * np.sin(np.arange(1, v.size + 1) ** 2 + place).reshape(v.shape)
        if isinstance(v, np.ndarray)
        else v
        for place, v in enumerate(case)
    )


def cell(name: str, index: Index) -> str:
    return f"{name}[{', '.join(map(str, index))}]"


def written(total: Sum) -> str:
    """
    >>> written({(("x", (0,)),): Fraction(1, 3), (("x", (1,)),): Fraction(1, 3)})
    '(x[0] + x[1]) / 3'
    >>> written({(): Fraction(2), (("x", (0,)), ("w", (1,))): Fraction(-1)})
    '2 - x[0]·w[1]'
    """
    divisor = math.lcm(*(weight.denominator for weight in total.values()))
    parts = []
    for term, weight in total.items():
        size = abs(weight * divisor)
        factors = [str(size)] * (size != 1 or not term) + [cell(*factor) for factor in term]
        parts.append(f"{'-' if weight < 0 else '+'} {'·'.join(factors)}")
    text = " ".join(parts).removeprefix("+ ") or "0"
    if divisor == 1:
        return text
    return f"({text}) / {divisor}" if len(parts) > 1 else f"{text} / {divisor}"
