# %% [markdown] key="opening"
r"""
# 04 · Two cases: only the remainder matters

**A puzzle.** With a kernel of 4 and a stride of 3, SAME pads an input of 7 cells by 3. It pads
10 cells by 3 as well, and 100, and 1,000,000. But it pads 8 cells by 2, and 9 cells by 1. The
formula has the input's length in it, so why does that length hardly matter?

By the end of this lesson you will be able to:

- work out SAME padding in your head, for an input of any size;
- derive the two short formulas, and say when each applies;
- join them into one.

It takes about 40 minutes, and paper helps. Run each cell with **Shift+Enter**.

*From lesson 03:* on $n_i$ cells, with kernel $k$ and stride $s$, SAME makes $n_o = \lceil n_i/s \rceil$
outputs, and its total padding is

$$p_i = \max\bigl(s(n_o - 1) + k - n_i,\ 0\bigr). \tag{1}$$
"""

# %% key="setup"
import math

import numpy as np

import padlib
from padgrade import check
from padlib import drawing, widgets

# %% [markdown] key="predict-cycle"
r"""
## Watch the last window

Cut the input into blocks of $s$ cells. With all the padding on the right, each window starts at the
start of a block. The cells left over are the **remainder**, $r = n_i \bmod s$, which is `n % s` in
Python. For example, $7 \bmod 3 = 1$.

**Predict.** Drag the input from 7 up to 13, one cell at a time. What will the padding do?
"""

# %% key="slider"
widgets.case_split(n=7, k=4, s=3)

# %% [markdown] key="divisible"
r"""
It goes round: 3, 2, 1, 3, 2, 1, 3. Adding a whole block adds one window, and leaves the right-hand
end looking just as it did. So $n_i$ should cancel out of (1), and leave only $r$. The ceiling is in
the way, and how it rounds depends on whether there is a remainder. That makes two cases. The captions
already show where each one leads, but a picture covers one input. We shall prove them for all.

## When the stride divides the input

Here $r = 0$, and the last block is full.
"""

# %% key="divisible-figure"
drawing.case_split(n=9, k=4, s=3)

# %% [markdown] key="divisible-task"
r"""
| Line | Why | With $n_i = 9$, $k = 4$, $s = 3$ |
|---|---|---|
| $n_o = n_i/s$ | the division is exact, so the ceiling does nothing | $n_o = 3$ |
| $p_i = \max\bigl(s(n_i/s - 1) + k - n_i,\ 0\bigr)$ | put that into (1) | $\max(3 \cdot 2 + 4 - 9,\ 0) = 1$ |

### Your step: the total when $r = 0$

**Multiply out the bracket and simplify, until $n_i$ has gone.** Type the result between the quotes,
much as you would on paper.
"""

# %% answer="total_if_divisible"
### BEGIN SOLUTION
total_if_divisible = "max(k - s, 0)"
### END SOLUTION

# %% [markdown] key="divisible-code"
r"""
<details><summary><b>Compare with the worked step</b></summary>

| Line | Why | With $n_i = 9$, $k = 4$, $s = 3$ |
|---|---|---|
| $p_i = \max(n_i - s + k - n_i,\ 0)$ | $s \cdot n_i/s = n_i$ | $\max(9 - 3 + 4 - 9,\ 0)$ |
| $p_i = \max(k - s,\ 0)$ | $n_i$ cancels | $\max(4 - 3,\ 0) = 1$ |

</details>

### Exercise: `padding_when_divisible`

Return the total padding for any input that the stride divides. For example,
`padding_when_divisible(4, 3)` is `1`.
"""


# %% answer="padding_when_divisible"
def padding_when_divisible(k, s):
    """The SAME total when n % s == 0."""
    ### BEGIN SOLUTION
    return max(k - s, 0)
    ### END SOLUTION


# %% [markdown] key="predict-remainder"
r"""
## When there is a remainder

**Predict.** Take $n_i = 11$, $k = 5$ and $s = 3$. How many real cells are left when the last window
starts? So how many more does it need?
"""

# %% key="remainder-figure"
drawing.case_split(n=11, k=5, s=3)

# %% [markdown] key="remainder"
r"""
The picture suggests a rule. To prove it for every input, we again need to link $n_i$ with $n_o$.
Start from something that is always true, and bring the ceiling in:

| Line | Why | $n_i = 11$, $s = 3$ |
|---|---|---|
| $n_i = s\lfloor n_i/s \rfloor + r$ | full blocks, and the rest | $3 \cdot 3 + 2$ |
| $n_i = s\lceil n_i/s \rceil - s\bigl(\lceil n_i/s \rceil - \lfloor n_i/s \rfloor\bigr) + r$ | add $s\lceil n_i/s \rceil$, and take it away | $3 \cdot 4 - 3(4 - 3) + 2$ |
| $\lceil n_i/s \rceil - \lfloor n_i/s \rfloor = 1$ | $r \ne 0$, so $n_i/s$ is not whole | $4 - 3 = 1$ |

The last line is the only one that uses $r \ne 0$. With no remainder that bracket would be 0.

### Your step: the input's length, when $r \ne 0$

**Put the third line into the second, and write $n_o$ for $\lceil n_i/s \rceil$. What is $n_i$?**
"""

# %% answer="n_from_remainder"
### BEGIN SOLUTION
n_from_remainder = "s*n_o - s + r"
### END SOLUTION

# %% [markdown] key="remainder-task"
r"""
<details><summary><b>Compare with the worked step</b></summary>

With the bracket equal to 1, $n_i = s\,n_o - s + r$. That is $n_o$ full blocks, with the last one
swapped for $r$ cells: $11 = 12 - 3 + 2$.

</details>

Now go on as in the first case.

| Line | Why | With $n_i = 11$, $k = 5$, $s = 3$ |
|---|---|---|
| $n_o = (n_i + s - r)/s$ | solve your step for $n_o$ | $12/3 = 4$ |
| $p_i = \max\bigl(s\bigl((n_i + s - r)/s - 1\bigr) + k - n_i,\ 0\bigr)$ | put that into (1) | $\max(3 \cdot 3 + 5 - 11,\ 0) = 3$ |

### Your step: the total when $r \ne 0$

**Multiply out the bracket and simplify, until $n_i$ and $s$ have both gone.**
"""

# %% answer="total_if_remainder"
### BEGIN SOLUTION
total_if_remainder = "max(k - r, 0)"
### END SOLUTION

# %% [markdown] key="short-route"
r"""
<details><summary><b>Compare with the worked step</b></summary>

| Line | Why | With $n_i = 11$, $k = 5$, $s = 3$ |
|---|---|---|
| $p_i = \max(n_i + s - r - s + k - n_i,\ 0)$ | $s$ undoes the division | $\max(12 - 3 + 5 - 11,\ 0)$ |
| $p_i = \max(k - r,\ 0)$ | $n_i$ cancels, and so does $s$ | $\max(5 - 2,\ 0) = 3$ |

</details>

Now that you know where it leads, here is a **shorter route**. Call the number of full blocks $q$.

| Line | Why | With $n_i = 11$, $k = 5$, $s = 3$ |
|---|---|---|
| $n_i = qs + r$ | the full blocks, and the remainder | $q = 3$, $r = 2$ |
| $n_o = q + 1$ | a window for each full block, and one for the short one | $n_o = 4$ |
| $s(n_o - 1) + k - n_i = sq + k - (qs + r) = k - r$ | put both into the inside of (1) | $9 + 5 - 11 = 3$ |

That is the picture in symbols: **the last window starts with $r$ real cells left, and it needs $k$.**

### Exercise: `padding_with_remainder`

Return the total padding for any input that leaves the remainder `r`, which is at least 1. For example,
`padding_with_remainder(5, 2)` is `3`.
"""


# %% answer="padding_with_remainder"
def padding_with_remainder(k, r):
    """The SAME total when n % s == r, and r is not 0."""
    ### BEGIN SOLUTION
    return max(k - r, 0)
    ### END SOLUTION


# %% [markdown] key="predict-both"
r"""
## Both cases at once

Both formulas say "$k$, less the length of the last block". That length is $r$, except that when $r$
is 0 it is $s$. So we want something like $n_i \bmod s$ that runs from 1 to $s$, and not from 0 to
$s - 1$.

**Predict.** The last cell is number $n_i - 1$. Where in its block is it, counting from 0, for
$n_i = 7$, $8$ and $9$ at stride 3?
"""

# %% key="both-figure"
for length in (7, 8, 9):
    display(drawing.case_split(n=length, k=4, s=3))

# %% [markdown] key="both"
r"""
| Line | Why | With $n_i = 7, 8, 9$ and $s = 3$ |
|---|---|---|
| The last cell is at place $(n_i - 1) \bmod s$ in its block | blocks start at the multiples of $s$ | 0, 1, 2 |
| The last block has $\bigl((n_i - 1) \bmod s\bigr) + 1$ cells | places count from 0 | 1, 2, 3 |

No case split was needed, because every input has a last cell.

### Your step: one formula for both cases

**Write the total padding, using `mod`.**
"""

# %% answer="total_either_case"
### BEGIN SOLUTION
total_either_case = "max(k - 1 - ((n - 1) mod s), 0)"
### END SOLUTION

# %% [markdown] key="recap"
r"""
<details><summary><b>Compare with the worked step</b></summary>

| Line | Why | $n_i = 7, 8, 9$ as above |
|---|---|---|
| $p_i = \max\bigl(k - \bigl(((n_i - 1) \bmod s) + 1\bigr),\ 0\bigr)$ | $k$, less the last block | $4 - 1$, $4 - 2$, $4 - 3$ |
| $p_i = \max\bigl(k - 1 - ((n_i - 1) \bmod s),\ 0\bigr)$ | the minus covers the 1 too | 3, 2, 1 |

</details>

That solves the puzzle: 7, 10, 100 and 1,000,000 all leave the remainder 1, so each gets $4 - 1 = 3$.

## Recap

With $r = n_i \bmod s$:

$$\boxed{\,p_i = \begin{cases} \max(k - s,\ 0) & \text{if } r = 0 \\ \max(k - r,\ 0) & \text{if } r \ne 0 \end{cases}\,}$$

- Padding makes up what the last window lacks, so only the last block matters.
- In one line, $p_i = \max\bigl(k - 1 - ((n_i - 1) \bmod s),\ 0\bigr)$.
- At stride 1 the remainder is always 0, and the total is always $k - 1$.

### In your own words (2 points, marked by a person)

It is tempting to use $\max(k - r, 0)$ for $r = 0$ too. Which line of the derivation fails then? For
$n_i = 6$, $k = 3$ and $s = 2$, what padding would that give, and how many outputs? Double-click the
cell below to write your answer.
"""

# %% [markdown] written="why_two_cases"
r"""
With r = 0 the ceiling and the floor are equal, so their difference is 0 and not 1: there is no short
block to start another window. The formula would pad 3 cells instead of 1. That makes 4 outputs where
SAME asks for 3, and the fourth reads nothing but padding.
"""

# %% [markdown] key="credit"
r"""
---
Save your notebook before you hand it in. The VALID and SAME rules, and this case split, are
TensorFlow's, from the notes on padding in its `tf.nn` documentation.
"""
