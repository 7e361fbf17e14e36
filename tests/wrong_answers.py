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
    "padding_by_case": functions(
        "padding_by_case(k, s, r)",
        {
            "total-remainder-case-only": "max(k - r, 0)",
            "total-divisible-case-only": "max(k - s, 0)",
            "total-no-clamp": "k - s if r == 0 else k - r",
            "total-ignores-stride": "k - 1",
        },
    ),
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

POOL = """
def {name}(x, k, s, padding):
    t = {total} if padding == "SAME" else 0
    x = np.pad(x, ({split}), constant_values={fill})
    return [np.{reduce}(x[i : i + k]) for i in range(0, len(x) - k + 1, s)]"""
BACKWARDS = """
def {header}:
    n, k = {n}, len(w)
    t = {total} if padding == "SAME" else 0
    before, after = {split}
    padded, back = np.pad(np.resize(x, n), (before, after)), np.zeros(before + n + after)
    for j, value in enumerate({upstream}):
        back[j * s : j * s + k] += value * w
    return {result}"""
PORT = """
def mended_port(image, w):
    def pads(x, k):
        return [p for n in x.shape[::-1] for p in padlib.same_padding(n, k, 2)]
    x = F.conv2d(F.pad(image, pads(image, len(w))), w, stride=2)
    return {pool}"""
FIRST, CROP = SPLITS["split-extra-first"], "back[before : before + n]"
SAME_SIZE = 'len(x) * s if padding == "SAME" else (len(x) - 1) * s + len(w)'


def pool(name, reduce, fill, split=SPLIT):
    total = TOTAL.replace("n ", "len(x) ")
    return POOL.format(name=name, total=total, split=split, fill=fill, reduce=reduce)


def transposed(result=CROP, split=SPLIT):
    header = "conv_transpose1d(x, w, s, padding)"
    return BACKWARDS.format(
        header=header, n=SAME_SIZE, total=TOTAL, split=split, upstream="x", result=result
    )


def gradient(name, result, split=SPLIT):
    header = f"{name}(x, w, dy, s, padding)"
    return BACKWARDS.format(
        header=header, n="len(x)", total=TOTAL, split=split, upstream="dy", result=result
    )


def dilated(span, total=TOTAL, split=SPLIT):
    return f"def dilated_same_padding(n, k, s, d):\n k = {span}\n t = {total}\n return {split}"


def sizes(valid="(n - k) // s + 1", same="math.ceil(n / s)"):
    return f"[n := {same} if name == 'SAME' else {valid} for k, s, name in layers]"


DW = "[padded[i::s][: len(dy)] @ dy for i in range(k)]"
WRONG |= {
    "max_pool1d": {
        "max-pads-zero": pool("max_pool1d", "max", 0),
        "split-extra-first": pool("max_pool1d", "max", "-np.inf", FIRST),
    },
    "avg_pool1d": {
        "average-counts-pads": pool("avg_pool1d", "mean", 0),
        "split-extra-first": pool("avg_pool1d", "nanmean", "np.nan", FIRST),
    },
    "ceil_mode_size": functions(
        "ceil_mode_size(n, k, s, p)",
        {
            "ceil-keeps-empty-window": "math.ceil((n + 2 * p - k) / s) + 1",
            "pad-counted-once": "math.ceil((n + p - k) / s) + 1",
        },
    ),
    "dilated_output_size": functions(
        "dilated_output_size(n, k, s, d)",
        {
            "valid-ignores-dilation": "max((n - k) // s + 1, 0)",
            "total-span-k-times-d": "max((n - k * d) // s + 1, 0)",
            **{id: c.replace("- k", "- (d * k - d + 1)") for id, c in COUNTS.items()},
        },
    ),
    "dilated_same_padding": {
        "total-ignores-dilation": dilated("k"),
        "total-span-k-times-d": dilated("k * d"),
        **{id: dilated("d * k - d + 1", *rule) for id, rule in PADS.items()},
    },
    "causal_padding": functions(
        "causal_padding(k, d)",
        {
            "causal-centred": "(k - 1) * d // 2, ((k - 1) * d + 1) // 2",
            "total-ignores-dilation": "k - 1, 0",
        },
    ),
    "transposed_size": functions(
        "transposed_size(m, k, s, padding)", {"transposed-not-cropped": "(m - 1) * s + k"}
    ),
    "conv_transpose1d": {
        "transposed-not-cropped": transposed("back"),
        "split-extra-first": transposed(split=FIRST),
    },
    "conv1d_grad_w": {
        "kernel-flipped": gradient("conv1d_grad_w", f"{DW}[::-1]"),
        "split-extra-first": gradient("conv1d_grad_w", DW, FIRST),
    },
    "conv1d_grad_x": {
        "transposed-not-cropped": gradient("conv1d_grad_x", "back"),
        "split-extra-first": gradient("conv1d_grad_x", CROP, FIRST),
    },
    "layer_sizes": functions(
        "layer_sizes(n, layers)",
        {
            "valid-no-plus-one": sizes(valid=COUNTS["valid-no-plus-one"]),
            **{id: sizes(same=size) for id, size in SIZES.items()},
        },
    ),
    "torch_padding": functions(
        "torch_padding(shape, k, s)", {"split-half-kernel": "[k[1] // 2] * 2 + [k[0] // 2] * 2"}
    ),
    "mended_port": {
        "split-half-kernel": PORT.format(pool="F.max_pool2d(x, 3, 2, padding=1)"),
        "max-pads-zero": PORT.format(pool="F.max_pool2d(F.pad(x, pads(x, 3)), 3, 2)"),
    },
}
