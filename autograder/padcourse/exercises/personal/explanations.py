"""What a student is told of each mistake in lesson 11.

Two slips can give the same numbers, so each explanation says what the answer does.
"""

from padlib.language import N_

RULE = N_("Get your rule")
SIZE = N_("How many outputs?")
WINDOWS = N_("How many windows fit?")
CEILING = N_("Undo the ceiling")
CASES = N_("Two cases")
SPLIT = N_("Share out the total")
CODE = N_("From formulas to code")

# By id: the section to read again, and what to say.
WORDS = {
    "rule-is-tensorflows": (
        RULE,
        N_(
            "That is TensorFlow's rule, not yours. The method carries over from the earlier "
            "lessons, but their formulas do not."
        ),
    ),
    "rule-no-extra-cells": (
        SIZE,
        N_("That is what your rule would give if it did not pretend that the input is longer."),
    ),
    "rule-no-more-outputs": (
        SIZE,
        N_("That is what your rule would give with one output for each block, and none more."),
    ),
    "rule-short-block-dropped": (
        SIZE,
        N_("You count the full blocks only. A short last block gets an output too."),
    ),
    "rule-short-or-inside": (
        SIZE,
        N_(
            "You are one short wherever the last block is short. That comes of rounding down, or "
            "of adding the further output before cutting into blocks, as if it were a cell."
        ),
    ),
    "rule-numbers-swapped": (
        SIZE,
        N_("That would be right with the pretend cells and the further outputs swapped."),
    ),
    "rule-pretend-as-real": (
        WINDOWS,
        N_(
            "That would be right if the pretend cells were really there. They only decide how many "
            "outputs there are. Windows slide over the real input and its padding."
        ),
    ),
    "rule-outputs-as-cells": (
        SIZE,
        N_(
            "You add the further outputs as if they were cells, before cutting into blocks. They "
            "come after the blocks have been counted."
        ),
    ),
    "rule-cells-as-outputs": (
        SIZE,
        N_(
            "You add the pretend cells as if they were outputs. They make the input longer, before "
            "it is cut into blocks."
        ),
    ),
    "rule-no-dilation": (
        WINDOWS,
        N_("That would be right if a window's taps were side by side. Yours are spread out."),
    ),
    "rule-gaps-too-wide": (
        WINDOWS,
        N_(
            "That would be right if the taps were one cell further apart. Your rule gives the "
            "step from one tap to the next, and not the number of cells between them."
        ),
    ),
    "rule-gap-after-last-tap": (
        WINDOWS,
        N_(
            "That would be right if a window went on for one more gap after its last tap. It "
            "stops at that tap: k taps have only k - 1 gaps between them."
        ),
    ),
    "rule-window-one-short": (
        WINDOWS,
        N_(
            "That would be right if a window were one cell shorter. It covers both its first "
            "tap and its last."
        ),
    ),
    "rule-padding-twice": (
        WINDOWS,
        N_("You added p twice. It is already the total for both sides."),
    ),
    "rule-one-window-short": (
        WINDOWS,
        N_("You are always one short. The first window needs no move, and it counts too."),
    ),
    "rule-least-for-greatest": (
        CEILING,
        N_("That is the least total that gives your size. Your rule takes the greatest."),
    ),
    "rule-greatest-for-least": (
        CEILING,
        N_("That is the greatest total that gives your size. Your rule takes the least."),
    ),
    "rule-total-one-over": (
        CEILING,
        N_("Your total is always 1 too high. Check the 1s, in the window's span and on the tread."),
    ),
    "rule-total-one-under": (
        CEILING,
        N_("Your total is always 1 too low. Check the 1s, in the window's span and on the tread."),
    ),
    "rule-total-stride-over": (
        CEILING,
        N_("Your total is one whole stride too high, which lets in one window too many."),
    ),
    "rule-total-stride-under": (
        CEILING,
        N_("Your total is one whole stride too low, which leaves one window too few."),
    ),
    "rule-total-lacks-extra": (
        CASES,
        N_(
            "Your total is short by just the pretend cells. They count towards the blocks, but "
            "the input does not have them, so padding must make them up."
        ),
    ),
    "rule-extra-wrong-sign": (
        CASES,
        N_(
            "Your total is short by twice the pretend cells, as it would be with their sign "
            "reversed. The real input is shorter than the pretend one."
        ),
    ),
    "rule-block-uncounted": (
        CASES,
        N_("Your total is one stride too low, as it would be if the short block had no output."),
    ),
    "rule-cases-swapped": (CASES, N_("Each of the two cases gets the other's formula.")),
    "rule-divisible-case-only": (
        CASES,
        N_("That is the total for r = 0. With a remainder the last block is short, by s - r."),
    ),
    "rule-remainder-case-only": (
        CASES,
        N_(
            "Where r is 0 your total is one stride too high, as if the last block were empty. "
            "It is full."
        ),
    ),
    "rule-remainder-of-n": (
        CASES,
        N_(
            "That is the total for the remainder of n itself. Your rule cuts the longer, pretend "
            "input into blocks, so that is the remainder that counts."
        ),
    ),
    "rule-case-by-n": (
        CASES,
        N_("You choose the case by whether s divides n. What counts is whether your r is 0."),
    ),
    "rule-split-in-half": (
        SPLIT,
        N_("The total is right, but you split it in half. That is TensorFlow's rule, not yours."),
    ),
    "rule-rounded-other-way": (
        SPLIT,
        N_("The share is right, but it is rounded the other way from your rule's."),
    ),
    "rule-sides-swapped": (
        SPLIT,
        N_("You put before the input what your rule puts after it."),
    ),
    "rule-rounded-too-soon": (
        SPLIT,
        N_("You round after dividing, and then multiply. Multiply first, and round only once."),
    ),
    "rule-zero-fill": (
        CODE,
        N_("The windows are right, but the padding holds zeros. Your rule fills it otherwise."),
    ),
    "rule-other-fill": (
        CODE,
        N_("The windows are right, but the padding does not hold what your rule puts there."),
    ),
    "rule-taps-side-by-side": (
        CODE,
        N_("The padding is right, but each window reads cells that are side by side."),
    ),
    "rule-kernel-flipped": (
        CODE,
        N_("You flip the kernel. As in lesson 06, its first tap goes on the window's first cell."),
    ),
}
