"""Wrong rules that people really use, by id. An answer that agrees with one gives it away.

>>> WRONG_COUNTS["valid-no-plus-one"](7, 3, 2)  # three windows fit
2
"""

from collections.abc import Callable

from padlib.geometry import ceil_div, same_output_size, valid_output_size

Rule = Callable[[int, int, int], int]  # of n, k and s

WRONG_COUNTS: dict[str, Rule] = {
    "valid-no-plus-one": lambda n, k, s: (n - k) // s,
    "valid-floor": lambda n, k, s: (n - k + 1) // s,
    "valid-partial-window": lambda n, k, s: ceil_div(n - k, s) + 1,
    "valid-negative-size": lambda n, k, s: (n - k) // s + 1,
    "valid-truncates": lambda n, k, s: int((n - k) / s) + 1,
}

WRONG_SAME_SIZES: dict[str, Rule] = {
    "same-keeps-size": lambda n, k, s: n,
    "same-floor": lambda n, k, s: n // s,
    "same-floor-plus-one": lambda n, k, s: n // s + 1,
    "same-uses-valid": valid_output_size,
}

WRONG_TOTALS: dict[str, Rule] = {
    "total-ignores-stride": lambda n, k, s: k - 1,
    "total-no-clamp": lambda n, k, s: (same_output_size(n, s) - 1) * s + k - n,
    "total-divisible-case-only": lambda n, k, s: max(k - s, 0),
    "total-remainder-case-only": lambda n, k, s: max(k - n % s, 0),
    "total-restores-input-size": lambda n, k, s: (n - 1) * s + k - n,
    "same-floor": lambda n, k, s: max((n // s - 1) * s + k - n, 0),
}

WRONG_SPLITS: dict[str, Callable[[int], tuple[int, int]]] = {
    "split-extra-first": lambda total: (total - total // 2, total // 2),
    "split-drops-odd-cell": lambda total: (total // 2, total // 2),
    "split-all-at-end": lambda total: (0, total),
}


def half_kernel(n: int, k: int, s: int) -> tuple[int, int]:
    """The mistake `split-half-kernel`, which never looks at the total."""
    return k // 2, k // 2
