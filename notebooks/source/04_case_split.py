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
from padgrade import check, progress
from padlib import drawing, widgets

# %% [markdown] key="predict-cycle"
r"""
## Watch the last window

Cut the input into blocks of $s$ cells. With all the padding on the right, each window starts at the
start of a block. The cells left over are the **remainder**, $r = n_i \bmod s$, which is `n % s` in
Python. For example, $7 \bmod 3 = 1$.

**Predict.** Keep $k = 4$ and $s = 3$, and let the input grow from 7 cells to 10, one cell at a time.
What will the padding do? Watch the last window in each picture.
"""

# %% key="cycle-figure"
for length in (7, 8, 9, 10):
    total = padlib.same_total_padding(length, k=4, s=3)
    display(drawing.windows(n=length, k=4, s=3, padding=(0, total)))

# %% [markdown] key="divisible"
r"""
It goes round: 3, 2, 1, and 3 again. Adding a whole block adds one window, and leaves the right-hand
end looking just as it did. So $n_i$ should cancel out of (1), and leave only $r$. The ceiling is in
the way, and how it rounds depends on whether there is a remainder. That makes two cases.

## When the stride divides the input

Here $r = 0$, and the last block is full.
"""

# %% key="divisible-figure"
drawing.windows(n=9, k=4, s=3, padding=(0, 1))

# %% [markdown] key="divisible-task"
r"""
| Line | Why | With $n_i = 9$, $k = 4$, $s = 3$ |
|---|---|---|
| $n_o = n_i/s$ | the division is exact, so the ceiling does nothing | $n_o = 3$ |
| $p_i = \max\bigl(s(n_i/s - 1) + k - n_i,\ 0\bigr)$ | put that into (1) | $\max(3 \cdot 2 + 4 - 9,\ 0) = 1$ |

### Your step: the total when $r = 0$

**Multiply out the bracket and simplify, until $n_i$ has gone.** Type the whole right-hand side between the
quotes, much as you would on paper. `max(a, b)` is the larger of two values.
"""

# %% answer="total_if_divisible"
### BEGIN SOLUTION
total_if_divisible = "max(k - s, 0)"
### END SOLUTION

# %% [markdown] hints="total_if_divisible"
r"""
1. Work on the first of the two values inside $\max$. The second, 0, stays.
2. $s$ multiplies both terms in the bracket. What is $s \cdot n_i/s$?
3. You now have $n_i$ once with a plus and once with a minus. Two terms are left. Keep the $\max$
   round them.
"""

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


# %% [markdown] hints="padding_when_divisible"
r"""
1. The last window starts with a full block of real cells left. How many cells does it need, and how
   many has it got?
2. This is your last step as Python, where `max` works just as it does there. Try it on a stride
   longer than the kernel: the total must not be negative.
"""

# %% [markdown] key="predict-remainder"
r"""
## When there is a remainder

**Predict.** Take $n_i = 11$, $k = 5$ and $s = 3$. How many real cells are left when the last window
starts? So how many more does it need?
"""

# %% key="remainder-figure"
drawing.windows(n=11, k=5, s=3, padding=(0, 3))

# %% [markdown] key="remainder"
r"""
Two are left, so it needs three more. That suggests a rule. To prove it for every input, we again need
to link $n_i$ with $n_o$. Start from something that is always true, and bring the ceiling in:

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

# %% [markdown] hints="n_from_remainder"
r"""
1. Copy the second line of the table. The third line tells you the value of its large bracket.
2. With that bracket replaced, there are three terms. Write `n_o` for the ceiling in the first.
3. To test it, think of $n_o$ full blocks, with the last one swapped for $r$ cells. With $s = 3$,
   $n_o = 4$ and $r = 2$ you should get 11.
"""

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

# %% [markdown] hints="total_if_remainder"
r"""
1. As before, work on the first value inside $\max$, and keep the clamp.
2. $s$ multiplies both terms in the bracket. It undoes the division in the first, and turns the $-1$
   into $-s$.
3. Write out all six terms, and cross out the pairs that cancel. With $k = 5$ and $r = 2$, what is
   left should give 3.
"""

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


# %% [markdown] hints="padding_with_remainder"
r"""
1. The last window starts with `r` real cells left. How many more does it need?
2. This is your last step as Python. A kernel that is shorter than `r` needs no padding, so keep the
   clamp.
"""

# %% [markdown] key="both-cases"
r"""
Now you have both cases. Drag the input from 7 up to 13, and watch them take turns. Then make the
stride longer than the kernel, to see the clamp at work.
"""

# %% key="slider"
widgets.case_split(n=7, k=4, s=3)

# %% [markdown] key="derive"
r"""
`padlib.derive` works the whole argument on any numbers that you give it. Try a few. Its last line
looks ahead to lesson 05.
"""

# %% key="derive-run"
padlib.derive(n=7, k=4, s=3)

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

# %% [markdown] hints="total_either_case"
r"""
1. In both cases the total is what the last window lacks: $k$, less the length of the last block,
   and never below 0.
2. The second line of the table gives that length with no cases. Put it where your last step had
   $r$.
3. Mind the brackets. `mod` binds as tightly as `*`, so $n_i - 1$ needs its own pair, and the minus
   sign must cover the whole length.
"""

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
SAME asks for 3.
"""

# %% [markdown] key="credit"
r"""
---
Save your notebook before you hand it in. The VALID and SAME rules, and this case split, are
TensorFlow's, from the notes on padding in its `tf.nn` documentation.
"""
