"""Sizes and padding along one axis: the rules that the lessons derive.

`n` is the input's length, `k` the kernel's, `s` the stride and `d` the dilation. The rules are
TensorFlow's. All of the arithmetic is on integers, so it is exact at any size.
"""

from padlib.errors import whole


def ceil_div(a: int, b: int) -> int:
    """The ceiling of a / b. `//` rounds down, so negate, round down and negate again.

    >>> ceil_div(7, 2)
    4
    """
    return -(-a // b)


def span(k: int, d: int = 1) -> int:
    """The cells from a window's first tap to its last. Without dilation that is `k`.

    >>> span(3, d=2)
    5
    """
    return (whole("k", k) - 1) * whole("d", d) + 1


def valid_output_size(n: int, k: int, s: int, d: int = 1) -> int:
    """The number of windows that fit without padding; 0 when none does.

    >>> valid_output_size(n=7, k=3, s=2)
    3
    >>> valid_output_size(n=2, k=5, s=1)
    0
    """
    places = whole("n", n) - span(k, d) + 1  # where a window may start
    return max(ceil_div(places, whole("s", s)), 0)  # every s-th place is used


def same_output_size(n: int, s: int) -> int:
    """The output length under SAME. This is a definition, and the kernel plays no part.

    >>> same_output_size(n=7, s=2)
    4
    """
    return ceil_div(whole("n", n), whole("s", s))


def same_total_padding(n: int, k: int, s: int, d: int = 1) -> int:
    """The least padding, both sides together, that gives the SAME output length.

    >>> same_total_padding(n=7, k=3, s=2)
    2
    >>> same_total_padding(n=2, k=1, s=2)  # the last window ends before the input does
    0
    """
    n, s = whole("n", n), whole("s", s)
    last_start = s * (same_output_size(n, s) - 1)
    overhang = last_start + span(k, d) - n
    return max(overhang, 0)


def split_padding(total: int) -> tuple[int, int]:
    """Share a total between the two sides as `(before, after)`. The odd cell goes after.

    >>> split_padding(3)
    (1, 2)
    """
    total = whole("total", total, least=0)
    before = total // 2
    return before, total - before


def same_padding(n: int, k: int, s: int, d: int = 1) -> tuple[int, int]:
    """The cells that SAME adds, as `(before, after)`.

    >>> same_padding(n=224, k=7, s=2)
    (2, 3)
    """
    return split_padding(same_total_padding(n, k, s, d))


def output_size(n: int, k: int, s: int, d: int, before: int, after: int, ceil_mode: bool) -> int:
    """The windows on a padded input; 0 when there are none.

    `ceil_mode` keeps a last window that hangs over the end, unless it starts past the real cells.

    >>> [output_size(5, 2, 2, 1, 0, 0, ceil_mode) for ceil_mode in (False, True)]
    [2, 3]
    """
    if not ceil_mode:
        return valid_output_size(before + n + after, k, s, d)
    out = ceil_div(before + n + after - span(k, d), s) + 1
    last_start = s * (out - 1)
    return max(out - 1 if last_start >= before + n else out, 0)


def covered(windows: int, k: int, s: int, d: int = 1) -> int:
    """The cells from the start of the first of so many windows to the end of the last.

    >>> covered(3, k=3, s=2)
    7
    """
    return s * (windows - 1) + span(k, d)
