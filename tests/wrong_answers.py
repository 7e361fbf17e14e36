"""Generated wrong answers, as a student might type them. They share no code with the grader's."""

COUNTS = {
    "valid-no-plus-one": "(n - k) // s",
    "valid-floor": "math.floor((n - k + 1) / s)",
    "valid-partial-window": "math.ceil((n - k) / s) + 1",
    "valid-negative-size": "math.ceil((n - k + 1) / s)",
    "valid-truncates": "int((n - k) / s) + 1",
}
SIZES = {"same-keeps-size": "n", "same-floor": "int(n / s)", "same-floor-plus-one": "n // s + 1"}
TOTALS = {
    "total-ignores-stride": "k - 1",
    "total-no-clamp": "(math.ceil(n / s) - 1) * s + k - n",
    "total-divisible-case-only": "max(k - s, 0)",
    "total-remainder-case-only": "max(k - n % s, 0)",
    "total-restores-input-size": "(n - 1) * s + k - n",
}
SPLITS = {
    "split-extra-first": "(t + 1) // 2, t // 2",
    "split-drops-odd-cell": "t // 2, t // 2",
    "split-all-at-end": "0, t",
}
TOTAL, SPLIT = "max(k - (n % s or s), 0)", "t // 2, t - t // 2"
PADS = {
    **{id: (total, SPLIT) for id, total in TOTALS.items()},
    **{id: (TOTAL, split) for id, split in SPLITS.items()},
    "split-half-kernel": (TOTAL, "k // 2, k // 2"),
}

USES_PADS = {
    "same_padding": "same_padding = pads",
    "pad_same": """
def pad_same(image, k, s):
    return np.pad(image, [pads(image.shape[a], k[a], s[a]) for a in (0, 1)])""",
    "conv1d": """
def conv1d(x, w, s, padding):
    if padding == "SAME":
        x = np.pad(x, pads(len(x), len(w), s))
    return [x[i : i + len(w)] @ w[::FLIP] for i in range(0, len(x) - len(w) + 1, s)]""",
    "conv2d": """
def conv2d(x, w, s, padding):
    if padding == "SAME":
        x = np.pad(x, [pads(x.shape[a], w.shape[a], s[a]) for a in (0, 1)])
    views = np.lib.stride_tricks.sliding_window_view(x, w.shape)[:: s[0], :: s[1]]
    return (views * w[::FLIP, ::FLIP]).sum(axis=(2, 3))""",
    "conv2d_batch": """
def conv2d_batch(x, w, s, padding):
    if padding == "SAME":
        x = np.pad(x, [(0, 0), *(pads(x.shape[a + 1], w.shape[a], s[a]) for a in (0, 1)), (0, 0)])
    views = np.lib.stride_tricks.sliding_window_view(x, w.shape[:2], (1, 2))[:, :: s[0], :: s[1]]
    return np.einsum("nhwcab,abco->nhwo", views, w[::FLIP, ::FLIP])""",
}


def padded(name, total=TOTAL, split=SPLIT, flip=1):
    rule = f"def pads(n, k, s):\n    t = {total}\n    return {split}\n"
    return rule + USES_PADS[name].replace("FLIP", str(flip))


def functions(header, results):
    return {id: f"def {header}:\n    return {result}" for id, result in results.items()}


def formulas(name, texts):
    return {id: f"{name} = {text!r}" for id, text in texts.items()}


def convolutions(name):
    return {
        **{id: padded(name, *rule) for id, rule in PADS.items()},
        "kernel-flipped": padded(name, flip=-1),
        "same-uses-valid": padded(name, total="0"),
    }


# exercise: {mistake: the answer cell}
WRONG = {
    "window_starts": functions(
        "window_starts(n, k, s)",
        {id: f"[s * j for j in range({c})]" for id, c in COUNTS.items() if "negative" not in id},
    ),
    "valid_output_size": functions("valid_output_size(n, k, s)", COUNTS),
    "ceil_div": functions(
        "ceil_div(n, s)", {"same-floor": "n // s", "same-floor-plus-one": "n // s + 1"}
    ),
    "same_output_size": functions("same_output_size(n, s)", SIZES),
    "padded_output_size": functions(
        "padded_output_size(n, k, s, p)",
        {
            "pad-counted-once": "max((n + p - k) // s + 1, 0)",
            **{id: c.replace("(n ", "(n + 2 * p ") for id, c in COUNTS.items()},
        },
    ),
    "windows_after_padding": formulas("windows_after_padding", {"valid-no-plus-one": "(n+p-k)//s"}),
    "least_total": formulas("least_total", {"total-restores-input-size": "s(n - 1) + k - n"}),
    "clamped_total": formulas("clamped_total", TOTALS),
    "same_total_padding": functions("same_total_padding(n, k, s)", TOTALS),
    "total_if_divisible": formulas("total_if_divisible", {"total-no-clamp": "k - s"}),
    "padding_when_divisible": functions(
        "padding_when_divisible(k, s)",
        {
            "total-no-clamp": "k - s",
            "total-ignores-stride": "k - 1",
            "total-remainder-case-only": "k",
        },
    ),
    "total_if_remainder": formulas("total_if_remainder", {"total-no-clamp": "k - r"}),
    "padding_with_remainder": functions(
        "padding_with_remainder(k, r)", {"total-no-clamp": "k - r", "total-ignores-stride": "k - 1"}
    ),
    "total_either_case": formulas(
        "total_either_case", {"total-remainder-case-only": "max(k - n mod s, 0)"}
    ),
    "split_padding": functions("split_padding(t)", SPLITS),
    "same_padding": {id: padded("same_padding", *rule) for id, rule in PADS.items()},
    "pad_same": {id: padded("pad_same", *rule) for id, rule in PADS.items()},
    **{name: convolutions(name) for name in ("conv1d", "conv2d", "conv2d_batch")},
}
