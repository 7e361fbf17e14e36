# %% [markdown] key="opening"
r"""
# 10 · Real networks, and a broken port

**A puzzle.** You copy a network from TensorFlow to PyTorch, weight for weight. On a 225 × 225 image
the two agree exactly. On a 224 × 224 image every shape agrees, nothing raises an error, and the
numbers differ. By the end of this lesson you will have mended it, and will be able to:

- follow an image's size through a network;
- work out how much of the image one output can see;
- write TensorFlow's SAME in PyTorch.

It takes about 45 minutes. Run each cell with **Shift+Enter**.

*From the earlier lessons:* a layer with kernel $k$ and stride $s$ turns $n$ cells into
`padlib.valid_output_size(n, k, s)` under VALID, and into `padlib.same_output_size(n, s)` under
SAME. SAME pads by `padlib.same_padding(n, k, s)`. In a max pool, padding must never win.
"""

# %% key="setup"
import math

import numpy as np

import padlib
from padgrade import check, progress
from padlib import drawing, widgets
from padlib.frameworks import like_torch as F

# %% [markdown] key="predict-sizes"
r"""
## Sizes, layer by layer

A network is a list of layers, and each reads the output of the one before. For sizes, a pool is
just like a convolution. We follow one axis, and write a layer as `(k, s, padding)`.

**Predict.** Inception-v3 starts with the three layers below, on an input of 299. What are the three
sizes?
"""

# %% key="sizes-figure"
padlib.networks.trace(299, [(3, 2, "VALID"), (3, 1, "VALID"), (3, 1, "SAME")])

# %% [markdown] reveals="predict-sizes"
r"""
$\lfloor (299 - 3)/2 \rfloor + 1 = 149$, then $149 - 3 + 1 = 147$, and then SAME keeps 147.
"""

# %% [markdown] key="sizes-task"
r"""
Each row of the table takes one layer from its input size to its output size. The *unread* columns count
cells that no window touches, and the last three belong to the next section.

### Exercise: `layer_sizes`

`layers` is a list of `(k, s, padding)`, where `padding` is `"VALID"` or `"SAME"`. Return a list of
the size after each layer. Every kernel will fit. For example,
`layer_sizes(28, [(5, 1, "VALID"), (2, 2, "VALID"), (3, 2, "SAME")])` is `[24, 12, 6]`.
"""


# %% answer="layer_sizes"
def layer_sizes(n, layers):
    """The size after each layer."""
    ### BEGIN SOLUTION
    sizes = []
    for k, s, padding in layers:
        same = padding == "SAME"
        n = padlib.same_output_size(n, s) if same else padlib.valid_output_size(n, k, s)
        sizes.append(n)
    return sizes
    ### END SOLUTION


# %% [markdown] hints="layer_sizes"
r"""
1. Keep the current size in a variable, and go through the layers in order.
   `for k, s, padding in layers:` takes each one apart.
2. At each layer, choose `padlib.valid_output_size` or `padlib.same_output_size`. Its result goes
   into your list, and also becomes the current size.
"""

# %% [markdown] key="predict-field"
r"""
## How much does one output see?

An output's **receptive field** is the stretch of the network's input that it depends on, from the
first cell to the last.

**Predict.** The first layer has $k = 3$ and $s = 2$, as drawn. A second layer, with $k = 3$, reads
$y_0$, $y_1$ and $y_2$. How many input cells is that: 5, 7 or 9?
"""

# %% key="field-figure"
drawing.windows(n=9, k=3, s=2)

# %% [markdown] reveals="predict-field"
r"""
Seven: cells 0 to 6.
"""

# %% [markdown] key="field"
r"""
To go on to any depth, carry two numbers along. $R$ is the receptive field of
one cell. $S$, the **effective stride**, is how far apart the fields of two neighbouring cells
start.

| Line | Why | A layer with $k = 4$, $s = 3$ | Then $k = 3$, $s = 2$ |
|---|---|---|---|
| Start with $R = 1$ and $S = 1$ | an input cell sees itself | | |
| $R$ grows by $(k - 1)S$ | each cell of the window after the first reaches $S$ further | $1 + 3 \cdot 1 = 4$ | $4 + 2 \cdot 3 = 10$ |
| *Then* $S$ is multiplied by $s$ | the next window starts $s$ cells on | $1 \cdot 3 = 3$ | $3 \cdot 2 = 6$ |

Padding does not change how wide a field is, only where it lies. The **effective padding** is how
far before the input the first field starts. Each layer adds its own *before*, times $S$.

### Exercise: `receptive_field`

`layers` is as before. Return $R$ after the last layer. For the three layers of Inception-v3 above
it is `11`.
"""


# %% answer="receptive_field"
def receptive_field(layers):
    """How many input cells one output of the last layer spans."""
    ### BEGIN SOLUTION
    field, stride = 1, 1
    for k, s, _ in layers:
        field += (k - 1) * stride
        stride *= s
    return field
    ### END SOLUTION


# %% [markdown] hints="receptive_field"
r"""
1. Carry $R$ and $S$ through the layers, as the table does. A layer's padding plays no part.
2. Both start at 1, and the order of the two updates matters: $R$ grows by the $S$ from *before*
   this layer's stride.
"""

# %% [markdown] key="predict-224"
r"""
## 224 against 225

**Predict.** MobileNet halves its input five times, with $k = 3$, $s = 2$ and SAME. From 224, how
many of those five layers pad unevenly? And from 225? To check, read the *input* and *padding* of the
rows where *s* is 2. Click the number beside the slider to type a size.
"""

# %% key="slider"
widgets.network("mobilenet_v1")

# %% [markdown] reveals="predict-224"
r"""
From 224 their inputs are 224, 112, 56, 28 and 14. All are even, so all five pad $(0, 1)$. From 225
they are 225, 113, 57, 29 and 15. All are odd, so all five pad $(1, 1)$. That is lesson 04's case
split, five times over.
"""

# %% [markdown] key="parity"
r"""
Notice that the last receptive field is 315, which is wider than the image. Every output of
that layer sees some padding.

## The frameworks side by side

To compare libraries, look at where their windows really go. In the table below, **reach before** is how
many cells the first window sticks out in front of the input, and **reach after** is how many the last
one sticks out behind it. Padding that no window reads does not count. Two calls read the same cells
when their outputs and both reaches agree.

**Predict.** PyTorch's `padding=1` always pads $(1, 1)$. For which input sizes will it agree with
TensorFlow below? Afterwards, try $k = 1$ and $s = 4$ on 8 cells.
"""

# %% key="compare-slider"
widgets.compare(n=6, k=3, s=2)

# %% [markdown] reveals="parity"
r"""
For odd sizes only, which explains the puzzle. On an even size TensorFlow reaches 0 before and 1 after.
PyTorch reaches 1 before and 0 after: it pads a cell there, but never reads it.

With $k = 1$ and $s = 4$, even ONNX Runtime's SAME moves its windows, because it leaves out lesson 03's
clamp. A reach of −1 means that the first window starts one cell in.
"""

# %% [markdown] key="f-pad"
r"""
With a stride, PyTorch's layers can only pad both sides equally. The cure is to pad first, with `F.pad`, and to
give the layer itself no padding. `F.pad` takes its amounts as one flat tuple, **with the last axis
first**: `(left, right, top, bottom)`.

You do not need PyTorch here. Our `F` is a small stand-in with the same three calls, `F.pad`,
`F.conv2d` and `F.max_pool2d`, for one 2-D image.

### Exercise: `torch_padding`

Each argument is a pair, `(for the rows, for the columns)`. Return the tuple that makes `F.pad` add
SAME's padding. For example, `torch_padding((5, 6), (3, 3), (2, 2))` is `(0, 1, 1, 1)`.
"""


# %% answer="torch_padding"
def torch_padding(shape, kernel_size, strides):
    """SAME's padding, in the order that F.pad wants."""
    ### BEGIN SOLUTION
    top, bottom = padlib.same_padding(shape[0], kernel_size[0], strides[0])
    left, right = padlib.same_padding(shape[1], kernel_size[1], strides[1])
    return left, right, top, bottom
    ### END SOLUTION


# %% [markdown] hints="torch_padding"
r"""
1. Use `padlib.same_padding` once for the rows, with item 0 of each argument, and once for the
   columns, with item 1.
2. The rows give `(top, bottom)`, and the columns `(left, right)`. `F.pad` wants four numbers in one
   flat tuple, and the columns come first.
"""

# %% [markdown] key="broken"
r"""
## Mend the port

Many networks start as this one does: a convolution at stride 2, and then a 3 × 3 max pool at stride
2, both SAME. The next cell runs the original, and a port of it.

**Predict.** With `size = 8` the port is wrong. Will it be right with 9? With 7? Think of the size
that each layer is given. Then change `size`, and run the cell again.
"""

# %% key="broken-run"
size = 8
image = np.random.default_rng(0).integers(0, 9, (size, size))
w = np.array([[1, -2, 0], [-1, 0, 1], [0, -1, -1]])

original = padlib.max_pool(padlib.conv(image, w, 2, "SAME"), 3, 2, "SAME")

port = F.conv2d(image, w, stride=2, padding=len(w) // 2)
port = F.max_pool2d(port, 3, stride=2, padding=1)

print(f"TensorFlow {original.shape}\n{original}\nPyTorch {port.shape}\n{port}")

# %% [markdown] reveals="broken"
r"""
With 9 it is right: the convolution is given 9 and the pool 5, and both are odd. With 7 the pool is
given 4, and the port is wrong again.
"""

# %% [markdown] key="mend-task"
r"""
### Exercise: `mended_port`

Copy the two lines that make `port`, and return it. Then change them until they give TensorFlow's values
for an `image` of any shape. `w` is a square kernel, 3 × 3 or 5 × 5. Both may hold negative values.

There is more than one thing to mend, and `check` knows the usual halfway stages.
`F.pad(x, amounts, value=v)` pads with `v`, which is 0 unless you say otherwise.
"""


# %% answer="mended_port"
def mended_port(image, w):
    """A SAME convolution at stride 2, then a SAME 3 x 3 max pool at stride 2, written with F."""
    ### BEGIN SOLUTION
    x = F.pad(image, torch_padding(image.shape, w.shape, (2, 2)))
    x = F.conv2d(x, w, stride=2)
    x = F.pad(x, torch_padding(x.shape, (3, 3), (2, 2)), value=-np.inf)
    return F.max_pool2d(x, 3, stride=2)
    ### END SOLUTION


# %% [markdown] hints="mended_port"
r"""
1. Take the padding out of both layers, and put an `F.pad` in front of each. Your `torch_padding`
   gives the amounts.
2. The pool's input is the convolution's output. Its padding must come from *that* shape, with the
   pool's own kernel size.
3. Zeros suit the convolution. But its output may be negative, so the pool needs lesson 07's value
   that never wins.
"""

# %% [markdown] key="helper"
r"""
When you meet this at work, `padlib.frameworks.port` writes the real PyTorch code, and the
attributes for ONNX. Give it `n=None` for code that suits any size.
"""

# %% key="helper-run"
padlib.frameworks.port(n=(224, 224), k=7, s=2)

# %% [markdown] key="recap"
r"""
## Recap

- Each layer's output size is the next one's input size.
- The receptive field grows by $(k - 1)S$ at each layer, where $S$ is the product of the strides before it.
- With a stride, SAME's padding depends on the input's size. A fixed, equal padding can match its shape and miss its values.
- To port it, pad explicitly: the last axis first, and with $-\infty$ before a max pool.

### In your own words (2 points, marked by a person)

You are to write the tests for a port like this one. What will you compare, at which input sizes and
on what kind of values? Say which fault each choice is there to catch.
"""

# %% [markdown] written="how_to_test_a_port"
r"""
Compare values, because a shifted window keeps the shape. Use sizes that give each strided layer
both an odd and an even input, because the padding is uneven for only one of them. Use non-square
images, to catch swapped axes, and negative values, to catch zeros that win a maximum.
"""

# %% [markdown] key="credit"
r"""
---
Save your notebook before you hand it in. The layers of Inception-v3 and MobileNet are those of
TensorFlow's TF-Slim models. The receptive fields agree with the table in Distill's *Computing
Receptive Fields of Convolutional Neural Networks*.
"""
