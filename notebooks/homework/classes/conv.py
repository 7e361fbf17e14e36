"""A convolution layer in NumPy. Write each method where it says YOUR CODE HERE.

Arrays have their channels last: x has shape (batch, rows, columns, channels).

To check your work, run:  python check_work.py
"""

import numpy as np


def pads(n, k, stride, padding):
    """Return the zeros (before, after) on an axis of n cells, for a kernel of k cells.

    "VALID" has none. "SAME" has just enough for ceil(n / stride) windows, with any odd one after.
    """
    ### BEGIN SOLUTION
    if padding == "VALID":
        return 0, 0
    total = max(k - (n % stride or stride), 0)
    return total // 2, total - total // 2
    ### END SOLUTION


class Conv2d:
    """w has shape (kernel rows, kernel columns, channels, filters), and is not reversed."""

    def __init__(self, w, b, stride, padding):
        self.w, self.b, self.stride, self.padding = w, b, stride, padding
        self.dw = self.db = None

    def forward(self, x):
        """Return the output. Keep in self whatever backward will need."""
        ### BEGIN SOLUTION
        (kh, kw), s = self.w.shape[:2], self.stride
        self.down = pads(x.shape[1], kh, s, self.padding)
        self.across = pads(x.shape[2], kw, s, self.padding)
        self.padded = np.pad(x, [(0, 0), self.down, self.across, (0, 0)])
        rows = (self.padded.shape[1] - kh) // s + 1
        columns = (self.padded.shape[2] - kw) // s + 1
        out = np.zeros((len(x), rows, columns, len(self.b)))
        for i in range(rows):
            for j in range(columns):
                window = self.padded[:, i * s : i * s + kh, j * s : j * s + kw]
                out[:, i, j] = np.tensordot(window, self.w, axes=3) + self.b
        return out
        ### END SOLUTION

    def backward(self, dout):
        """Return dx, and set self.dw and self.db. dout is the gradient of the last output."""
        ### BEGIN SOLUTION
        (kh, kw), s = self.w.shape[:2], self.stride
        dpadded = np.zeros(self.padded.shape)
        self.dw, self.db = np.zeros(self.w.shape), dout.sum(axis=(0, 1, 2))
        for i in range(dout.shape[1]):
            for j in range(dout.shape[2]):
                place = np.s_[:, i * s : i * s + kh, j * s : j * s + kw]
                self.dw += np.einsum("nhwc,nf->hwcf", self.padded[place], dout[:, i, j])
                dpadded[place] += np.einsum("hwcf,nf->nhwc", self.w, dout[:, i, j])
        (top, bottom), (left, right) = self.down, self.across
        return dpadded[:, top : dpadded.shape[1] - bottom, left : dpadded.shape[2] - right]
        ### END SOLUTION
