# %% [markdown] key="opening"
r"""
# 09 · Gradients: learning a filter

**A puzzle.** Someone has put a signal through a filter of 4 weights. You are shown what went in and
what came out, but not the filter. Can you find it, by starting from zeros and making small
corrections? For that you need to know which way to move each weight.

By the end of this lesson you will be able to:

- send a gradient back through padding and through a convolution;
- test a gradient numerically;
- train a filter with gradients that you wrote yourself.

It takes about 45 minutes, and needs no calculus. Run each cell with **Shift+Enter**.

*From lesson 06:* pad the input $x$ to get $\tilde{x}$. Then output $j$ is
$y_j = \sum_t \tilde{x}_{js + t}\, w_t$, for a kernel $w$ and a stride $s$. SAME pads by
`padlib.same_padding(n, k, s)`.
"""

# %% key="setup"
import math

import numpy as np

import padlib
from padgrade import check, progress
from padlib import drawing, widgets

# %% [markdown] key="gradient"
r"""
## What a gradient is

Training tries to lower one number, the **loss** $L$. The **gradient** of a cell says how much $L$
changes, for each unit of a tiny change in that cell. We write the gradient of `y` as `dy`. It has
the shape of `y`.

Each layer is handed `dy`, and must work out `dx` and `dw`. One rule does it all:

> If raising a cell by 1 raises $y_j$ by $c$, then it changes $L$ by $c \cdot dy_j$. Add that up over every output that the cell feeds.

For example, if $y_0 = 3x$ and $y_1 = 2x$, and `dy` is `[10, 1]`, then
$dx = 3 \cdot 10 + 2 \cdot 1 = 32$.

## The gradient of padding

**Predict.** We pad `[7, 8, 9]` by `(1, 2)`, and the gradient of the padded row is
`[1, 2, 3, 4, 5, 6]`. What is the gradient of the 7? Which cell of the input does the 6 belong to?
"""

# %% key="pad-figure"
drawing.padded([7, 8, 9], (1, 2))

# %% [markdown] reveals="gradient"
r"""
The 7 was copied to cell 1, so its gradient is 2. The 6 belongs to no cell of the input: it is the
gradient of a zero that we added.
"""

# %% [markdown] key="crop"
r"""
| Line | Why | Padded by `(2, 1)`, with gradient `[10, 20, 30, 40, 50]` |
|---|---|---|
| $x_i$ feeds one cell, $\tilde{x}_{\text{before} + i}$, with $c = 1$ | it is only copied | $x_0$ feeds cell 2 |
| $dx_i = d\tilde{x}_{\text{before} + i}$ | the rule | `dx` is `[30, 40]` |
| The other gradients go nowhere | the zeros come from no cell of $x$ | 10, 20 and 50 are dropped |

**The gradient of padding with zeros is a crop.**

### Exercise: `pad_grad`

`d_padded` is the gradient of a row that was padded by `before` and `after`. Either may be 0. Return
the gradient of the row itself. For example, `pad_grad(np.array([10., 20, 30, 40, 50]), 2, 1)` is
`[30, 40]`.
"""


# %% answer="pad_grad"
def pad_grad(d_padded, before, after):
    """The gradient of x, given that of x with zeros around it."""
    ### BEGIN SOLUTION
    return d_padded[before : len(d_padded) - after]
    ### END SOLUTION


# %% [markdown] hints="pad_grad"
r"""
1. Which cells of the padded row are copies of the row itself? Their gradients are the answer.
2. One slice does it. But `-0` is `0`, so a stop of `-after` fails when nothing comes after. Work
   out the stop from `len(d_padded)`.
"""

# %% [markdown] key="predict-w"
r"""
## The gradient of the weights

**Predict.** The input is `[1, 2, 3, 4, 5, 6]`, with $k = 3$, $s = 2$ and SAME. If you raise weight
1 by 1, how much does each of the three outputs rise? Drag *weight t* to see.
"""

# %% key="slider"
widgets.weight_gradient(n=6, k=3, s=2)

# %% [markdown] reveals="predict-w"
r"""
By 2, 4 and 6: the cells that it is multiplied by.
"""

# %% [markdown] key="grad-w"
r"""
| Line | Why | For $t = 0$, with `dy` $= [1, -1, 2]$ |
|---|---|---|
| $w_t$ feeds every output | each window uses the whole kernel | $y_0$, $y_1$, $y_2$ |
| It feeds $y_j$ with $c = \tilde{x}_{js + t}$ | that is the cell under it | 1, 3, 5 |
| $dw_t = \sum_j \tilde{x}_{js + t}\, dy_j$ | the rule | $1 - 3 + 10 = 8$ |

### Exercise: `conv1d_grad_w`

`x`, `w` and `dy` are 1-D arrays of floats, and `padding` is `"VALID"` or `"SAME"`. Return `dw`. For
example, with `x` as `[1, 2, 3, 4, 5, 6]`, three weights, `dy` as `[1, -1, 2]`, stride 2 and `"SAME"`,
it is `[8, 10, -2]`. You will need only the length of `w`, and not its values. Build the result in a
new array: whoever called you still needs `w`.
"""


# %% answer="conv1d_grad_w"
def conv1d_grad_w(x, w, dy, s, padding):
    """The gradient of the kernel."""
    ### BEGIN SOLUTION
    if padding == "SAME":
        x = np.pad(x, padlib.same_padding(len(x), len(w), s))
    return np.array([np.sum(x[t::s][: len(dy)] * dy) for t in range(len(w))])
    ### END SOLUTION


# %% [markdown] hints="conv1d_grad_w"
r"""
1. The result has one number for each weight. Start by padding `x`, just as the convolution did.
2. There is one window for each cell of `dy`, and window `j` starts at `j * s`. Its cells are what
   the weights were multiplied by.
3. Start from `len(w)` zeros. For each `j`, add the whole of window `j`, multiplied by `dy[j]`.
"""

# %% [markdown] key="predict-x"
r"""
## The gradient of the input

An earlier layer made `x`, so that layer needs `dx` as its own `dy`.

**Predict.** Keep the same sizes and `dy`, and let `w` be `[1, 2, 3]`. Which windows read cell 2,
and with which weights? So what is $dx_2$?
"""

# %% key="x-figure"
drawing.transposed([1, -1, 2], [1, 2, 3], s=2, padding="SAME", cell=2, names=("dy", "dx"))

# %% [markdown] reveals="predict-x"
r"""
Window 0 reads it with $w_2 = 3$, and window 1 with $w_0 = 1$. So $dx_2 = 1 \cdot 3 + (-1) \cdot 1 = 2$.
"""

# %% [markdown] key="grad-x"
r"""
| Line | Why | For cell 4 |
|---|---|---|
| $\tilde{x}_{js + t}$ feeds $y_j$ with $c = w_t$ | that is the weight above it | $y_1$ by $w_2$, and $y_2$ by $w_0$ |
| So window $j$ hands back $dy_j \cdot w$ to its $k$ cells | the rule, one output at a time | $-1 \cdot 3$, and $2 \cdot 1$ |
| Where windows overlap, add | a cell feeds them all | $dx_4 = -1$ |
| Crop the padding | the gradient of padding | the last cell is dropped |

Stamp, add up and crop: this is lesson 08's transposed convolution, of `dy`. Here there is no size
to choose, as `dx` has the shape of `x`. A cell that no window reads gets 0.

### Exercise: `conv1d_grad_x`

The arguments are as before. Return `dx`. For the last exercise's example, with `w` as `[3, 1, 2]`, it
is `[3, 1, -1, -1, 4, 2]`.
"""


# %% answer="conv1d_grad_x"
def conv1d_grad_x(x, w, dy, s, padding):
    """The gradient of the input."""
    ### BEGIN SOLUTION
    k = len(w)
    before, after = padlib.same_padding(len(x), k, s) if padding == "SAME" else (0, 0)
    d_padded = np.zeros(before + len(x) + after)
    for j, gradient in enumerate(dy):
        d_padded[j * s : j * s + k] += gradient * w
    return pad_grad(d_padded, before, after)
    ### END SOLUTION


# %% [markdown] hints="conv1d_grad_x"
r"""
1. Find the gradient of the *padded* input first. You need only the length of `x`, and not its
   values.
2. Start from zeros, as many as `x` and its padding together. Window `j` adds `dy[j] * w` to the
   cells that it read, which start at `j * s`.
3. Use `+=`, since windows overlap. Then crop with your `pad_grad`. For VALID, both amounts are 0.
"""

# %% [markdown] key="numerical"
r"""
## Checking a gradient without an answer key

For a layer of your own there will be no `check`. But a gradient can be *measured*: nudge a cell up
and down by a small $h$, and see how the loss moves.

$$dx_i \approx \frac{L(x_i + h) - L(x_i - h)}{2h}$$

To test a given `dy`, take the loss `np.sum(y * dy)`, whose gradient is just that. Measuring runs
the layer twice for each cell, which is why it serves for testing and not for training.

The next cell measures `dx` for the kernel `[1, 2, 3]`, nudging one cell at a time. Under that it shows
what your `conv1d_grad_x` gives, once you have written it.
"""

# %% key="numerical-run" tags=["raises-exception"]
signal, kernel, upstream = np.arange(1.0, 7), np.array([1.0, 2, 3]), np.array([1.0, -1, 2])
measured = []
for nudge in 0.001 * np.eye(6):
    up = np.sum(padlib.conv(signal + nudge, kernel, 2, "SAME") * upstream)
    down = np.sum(padlib.conv(signal - nudge, kernel, 2, "SAME") * upstream)
    measured.append((up - down) / 0.002)
print(np.round(measured, 3))
try:
    print(np.round(conv1d_grad_x(signal, kernel, upstream, 2, "SAME"), 3))
except NotImplementedError:
    progress("conv1d_grad_x")

# %% [markdown] key="predict-training"
r"""
## Training

Back to the puzzle. The loss is the average of $(y_j - \text{target}_j)^2$, over the $n_o$ outputs.
A small change $h$ in $y_j$ changes its squared error by about $2h(y_j - \text{target}_j)$, which gives
`dy`. Then we take a small step against `dw`, to go downhill, and repeat.

**Predict.** This cell trains with *your* `conv1d_grad_w`, so write that first. It shows the hidden
filter, `secret`, and the one that it has `learnt`. What will the curve of the loss look like?
Afterwards, try a `rate` of 0.01, and of 2.
"""

# %% key="training" tags=["raises-exception"]
secret, rate = np.array([0.5, -1, 2, 0.25]), 0.3
heard = np.random.default_rng(0).normal(size=41)
target = padlib.conv(heard, secret, 2, "SAME")

learnt, losses = np.zeros(4), []
try:
    for _ in range(40):
        error = padlib.conv(heard, learnt, 2, "SAME") - target
        losses.append(np.mean(error**2))
        step = conv1d_grad_w(heard, learnt, 2 * error / len(error), 2, "SAME")
        learnt = learnt - rate * np.array(step)
except NotImplementedError:
    progress("conv1d_grad_w")
else:
    print("secret:", secret, "\nlearnt:", learnt.round(2))
    display(drawing.curve(losses, "L"))

# %% [markdown] reveals="predict-training"
r"""
The loss falls fast and then levels out, as the weights reach the secret ones. With too small a rate
they do not get there in time. With too large a rate each step overshoots, and the loss grows.
"""

# %% [markdown] key="two-layers"
r"""
## Training through a second layer

That needed no `dx`, because the filter made the output itself. Now suppose that its output passes
through a second, known filter, `echo`, before you see it. The loss gives you the `dy` of the *echo*.
To reach the hidden filter, it must first be sent back through that layer.

| Direction | First | Then |
|---|---|---|
| Forwards | `learnt` turns `heard` into `middle` | `echo` turns `middle` into the output |
| Backwards | your `conv1d_grad_x` turns `dy` into `d_middle` | your `conv1d_grad_w` turns `d_middle` into `dw` |

Run the first training cell, and then this one. To see why `d_middle` is needed, put `dy` in its place in
the line that makes `dw`, and run the cell again.
"""

# %% key="training-two-layers" tags=["raises-exception"]
echo = np.array([1.0, -0.5, 0.25])
echoed = padlib.conv(target, echo, 1, "SAME")

learnt, losses = np.zeros(4), []
try:
    for _ in range(100):
        middle = padlib.conv(heard, learnt, 2, "SAME")
        error = padlib.conv(middle, echo, 1, "SAME") - echoed
        losses.append(np.mean(error**2))
        dy = 2 * error / len(error)
        d_middle = np.array(conv1d_grad_x(middle, echo, dy, 1, "SAME"))
        dw = np.array(conv1d_grad_w(heard, learnt, d_middle, 2, "SAME"))
        learnt = learnt - 0.2 * dw
except NotImplementedError:
    progress("conv1d_grad_w", "conv1d_grad_x")
else:
    print("secret:", secret, "\nlearnt:", learnt.round(2))
    display(drawing.curve(losses, "L"))

# %% [markdown] key="recap"
r"""
`dy` says how the output should change, and only `d_middle` says how the hidden layer should. Skip that
move, and the steps can lead uphill.

A real network is trained in this way. It has more layers, and each one's `dx` is the `dy` of the
layer before.

## Recap

- The gradient of zero padding is a crop.
- $dw_t$ adds up the cells that weight $t$ meets, each multiplied by its output's `dy`.
- `dx` stamps the kernel once for each `dy`, adds up and crops: a transposed convolution.
- When in doubt, measure the gradient with a small nudge.

### In your own words (2 points, marked by a person)

Suppose that `[a, b, c]` is padded by `(2, 0)` in `replicate` mode, to `[a, a, a, b, c]`. The
gradient of the padded row is `[1, 2, 3, 4, 5]`. What are the gradients of `a`, `b` and `c`, and why
is a crop no longer enough?
"""

# %% [markdown] written="why_not_a_crop"
r"""
They are 6, 4 and 5. The padding is now made from a, so a feeds three cells and collects all their
gradients: 1 + 2 + 3. Zeros depend on nothing, which is the only reason that their gradients can be
dropped.
"""

# %% [markdown] key="credit"
r"""
---
Save your notebook before you hand it in. The VALID and SAME rules are TensorFlow's.
"""
