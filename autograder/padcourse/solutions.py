"""Lesson 11's answers for any rule, in closed form. Students' wheel does not have this file."""

from padcourse.exercises.personal.rules import Rule


def formulas(rule: Rule) -> dict[str, str]:
    """Return each typed step, left unsimplified so that it shows where its numbers come from."""
    a, b, (top, bottom, rounds_up) = rule.extra, rule.more, rule.split
    span, slack = f"{rule.dilation} * (k - 1) + 1", " + s - 1" if rule.greatest else ""
    return {
        "rule_size": f"ceil((n + {a}) / s) + {b}",
        "rule_windows": f"ceil((n + p - ({span}) + 1) / s)",
        "rule_total": f"s * (n_o - 1) + {span} - n{slack}",
        "rule_if_divisible": f"{span} + {a} + {b} * s - s{slack}",
        "rule_if_remainder": f"{span} + {a} + {b} * s - r{slack}",
        "rule_before": f"{'ceil' if rounds_up else 'floor'}({top} * p / {bottom})",
    }


def answer_cells(rule: Rule) -> dict[str, str]:
    """Return the text of each answer cell, by its grade id."""
    steps, d = formulas(rule), rule.dilation
    fill = f'mode="{rule.fill}"' if isinstance(rule.fill, str) else f"constant_values={rule.fill}"
    padding = f'''\
def rule_padding(n, k, s):
    """Your rule's padding, as (before, after)."""
    r = (n + {rule.extra}) % s
    last_block = s if r == 0 else r
    total = {steps["rule_if_remainder"].replace("- r", "- last_block")}
    before = math.{steps["rule_before"].replace("* p", "* total")}
    return before, total - before'''
    conv = f'''\
def rule_conv(x, w, s):
    """Your framework's one-dimensional convolution."""
    padded = np.pad(x, rule_padding(len(x), len(w), s), {fill})
    span = {d} * (len(w) - 1) + 1
    starts = range(0, len(padded) - span + 1, s)
    return np.array([padded[start : start + span : {d}] @ w for start in starts])'''
    typed = {f"{name}_answer": f'{name} = "{formula}"' for name, formula in steps.items()}
    return typed | {"rule_padding_answer": padding, "rule_conv_answer": conv}
