"""A sentence for each mistake that can be made by hand.

One answer may fit several mistakes. They are offered in this order, the most telling first.
"""

from padlib.language import N_

EXPLANATIONS = {
    "valid-negative-size": N_(
        "The formula was used on a kernel longer than the input. No window fits, so the count is 0."
    ),
    "valid-truncates": N_(
        "A negative fraction was rounded towards zero. The kernel is longer than the input, so "
        "there is no window to count."
    ),
    "valid-no-plus-one": N_(
        "This is how often the window moves. Count the place where it begins as well."
    ),
    "valid-floor": N_(
        "The n − k + 1 places were divided by s and rounded down. The very first place is used, "
        "so round up."
    ),
    "valid-partial-window": N_(
        "This includes a window that sticks out past the last cell, as ceil_mode would. VALID has "
        "no padding to hold it."
    ),
    "same-keeps-size": N_(
        "This is n itself. Despite its name, SAME gives one output for every s cells."
    ),
    "same-floor-plus-one": N_(
        "1 was added to a division that came out exact. The ceiling of a whole number is that "
        "number."
    ),
    "total-no-clamp": N_(
        "The last window has cells to spare, so the formula went below zero. Finish with max(…, 0)."
    ),
    "total-ignores-stride": N_(
        "This is k − 1, the total for stride 1. It gives the right size here too, but fewer cells "
        "will do, and SAME takes the fewest."
    ),
    "total-divisible-case-only": N_(
        "max(k − s, 0) is for a stride that divides n. This one leaves a remainder r, so take r "
        "from k."
    ),
    "total-remainder-case-only": N_(
        "max(k − r, 0) is for a remainder above 0. Here s divides n and the last block is full, "
        "so take s from k."
    ),
    "total-restores-input-size": N_(
        "This much padding would make n outputs. SAME wants only ⌈n/s⌉ of them."
    ),
    "same-floor": N_(
        "n/s was rounded down. The short block at the end starts a window too, so round up."
    ),
    "same-uses-valid": N_(
        "This is the count without padding, which is VALID's. SAME's size comes from n and s alone."
    ),
    "split-extra-first": N_(
        "The larger half is in front, as in ONNX's SAME_LOWER. SAME keeps it for the end."
    ),
    "split-drops-odd-cell": N_(
        "These two add up to one less than the total. The cell left over goes after the input."
    ),
    "split-all-at-end": N_(
        "Nothing was put in front. Half of the total, rounded down, belongs there."
    ),
    "split-half-kernel": N_(
        "This is k // 2 twice, the habit in PyTorch. SAME halves the total, not the kernel."
    ),
}
