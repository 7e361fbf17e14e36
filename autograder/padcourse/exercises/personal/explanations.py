"""What a student is told of each mistake in lesson 11.

Two slips can give the same numbers, so each explanation says what the answer does.
"""

from padlib.language import N_

# By the section to read again, and then by id.
BY_SECTION = {
    N_("Get your rule"): {
        "rule-is-tensorflows": N_(
            "That is TensorFlow's rule, not yours. The method carries over from the earlier "
            "lessons, but their formulas do not."
        ),
    },
    N_("How many outputs?"): {
        "rule-no-extra-cells": N_(
            "That is what your rule would give if it did not pretend that the input is longer."
        ),
        "rule-no-more-outputs": N_(
            "That is what your rule would give with one output for each block, and none more."
        ),
        "rule-short-block-dropped": N_(
            "You count the full blocks only. A short last block gets an output too."
        ),
        "rule-short-or-inside": N_(
            "You are one short wherever the last block is short. That comes of rounding down, or "
            "of adding the further output before cutting into blocks, as if it were a cell."
        ),
        "rule-numbers-swapped": N_(
            "That would be right with the pretend cells and the further outputs swapped."
        ),
        "rule-outputs-as-cells": N_(
            "You add the further outputs as if they were cells, before cutting into blocks. They "
            "come after the blocks have been counted."
        ),
        "rule-cells-as-outputs": N_(
            "You add the pretend cells as if they were outputs. They make the input longer, before "
            "it is cut into blocks."
        ),
    },
    N_("How many windows fit?"): {
        "rule-pretend-as-real": N_(
            "That would be right if the pretend cells were really there. They only decide how many "
            "outputs there are. Windows slide over the real input and its padding."
        ),
        "rule-no-dilation": N_(
            "That would be right if a window's taps were side by side. Yours are spread out."
        ),
        "rule-gaps-too-wide": N_(
            "That would be right if the taps were one cell further apart. Your rule gives the "
            "step from one tap to the next, and not the number of cells between them."
        ),
        "rule-gap-after-last-tap": N_(
            "That would be right if a window went on for one more gap after its last tap. It "
            "stops at that tap: k taps have only k - 1 gaps between them."
        ),
        "rule-window-one-short": N_(
            "That would be right if a window were one cell shorter. It covers both its first "
            "tap and its last."
        ),
        "rule-padding-twice": N_("You added p twice. It is already the total for both sides."),
        "rule-one-window-short": N_(
            "You are always one short. The first window needs no move, and it counts too."
        ),
    },
    N_("Undo the ceiling"): {
        "rule-least-for-greatest": N_(
            "That is the least total that gives your size. Your rule takes the greatest."
        ),
        "rule-greatest-for-least": N_(
            "That is the greatest total that gives your size. Your rule takes the least."
        ),
        "rule-total-one-over": N_(
            "Your total is always 1 too high. Check the 1s, in the window's span and on the tread."
        ),
        "rule-total-one-under": N_(
            "Your total is always 1 too low. Check the 1s, in the window's span and on the tread."
        ),
        "rule-total-stride-over": N_(
            "Your total is one whole stride too high, which lets in one window too many."
        ),
        "rule-total-stride-under": N_(
            "Your total is one whole stride too low, which leaves one window too few."
        ),
    },
    N_("Two cases"): {
        "rule-total-lacks-extra": N_(
            "Your total is short by just the pretend cells. They count towards the blocks, but "
            "the input does not have them, so padding must make them up."
        ),
        "rule-extra-wrong-sign": N_(
            "Your total is short by twice the pretend cells, as it would be with their sign "
            "reversed. The real input is shorter than the pretend one."
        ),
        "rule-block-uncounted": N_(
            "Your total is one stride too low, as it would be if the short block had no output."
        ),
        "rule-cases-swapped": N_("Each of the two cases gets the other's formula."),
        "rule-divisible-case-only": N_(
            "That is the total for r = 0. With a remainder the last block is short, by s - r."
        ),
        "rule-remainder-case-only": N_(
            "Where r is 0 your total is one stride too high, as if the last block were empty. "
            "It is full."
        ),
        "rule-remainder-of-n": N_(
            "That is the total for the remainder of n itself. Your rule cuts the longer, pretend "
            "input into blocks, so that is the remainder that counts."
        ),
        "rule-case-by-n": N_(
            "You choose the case by whether s divides n. What counts is whether your r is 0."
        ),
    },
    N_("Share out the total"): {
        "rule-split-in-half": N_(
            "The total is right, but you split it in half. That is TensorFlow's rule, not yours."
        ),
        "rule-rounded-other-way": N_(
            "The share is right, but it is rounded the other way from your rule's."
        ),
        "rule-sides-swapped": N_("You put before the input what your rule puts after it."),
        "rule-rounded-too-soon": N_(
            "You round after dividing, and then multiply. Multiply first, and round only once."
        ),
    },
    N_("From formulas to code"): {
        "rule-zero-fill": N_(
            "The windows are right, but the padding holds zeros. Your rule fills it otherwise."
        ),
        "rule-other-fill": N_(
            "The windows are right, but the padding does not hold what your rule puts there."
        ),
        "rule-taps-side-by-side": N_(
            "The padding is right, but each window reads cells that are side by side."
        ),
        "rule-kernel-flipped": N_(
            "You flip the kernel. As in lesson 06, its first tap goes on the window's first cell."
        ),
    },
}
# id: (section, explanation)
WORDS = {id: (section, text) for section, texts in BY_SECTION.items() for id, text in texts.items()}
