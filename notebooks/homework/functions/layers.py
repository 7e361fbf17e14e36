"""Convolution and max pooling in NumPy. Write each function where it says YOUR CODE HERE.

Arrays have their channels first: x has shape (batch, channels, rows, columns). A forward pass also
returns a cache, which holds whatever you want its backward pass to be given.

To check your work, run:  python check_work.py
"""

import numpy as np


def conv_forward(x, w, b, settings):
    """Slide each filter over x, and add its bias. The filters are not reversed.

    w has shape (filters, channels, kernel rows, kernel columns), and b has one value for each filter.
    settings["pad"] zeros go on every side of x, and the windows are settings["stride"] apart.
    Return (out, cache), where out has shape (batch, filters, windows down, windows across).
    """
    ### BEGIN SOLUTION
    stride, pad = settings["stride"], settings["pad"]
    kh, kw = w.shape[2:]
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    rows = (padded.shape[2] - kh) // stride + 1
    columns = (padded.shape[3] - kw) // stride + 1
    out = np.zeros((len(x), len(w), rows, columns))
    for i in range(rows):
        for j in range(columns):
            top, left = i * stride, j * stride
            window = padded[:, :, top : top + kh, left : left + kw]
            out[:, :, i, j] = np.einsum("nchw,fchw->nf", window, w) + b
    return out, (padded, w, stride, pad)
    ### END SOLUTION


def conv_backward(dout, cache):
    """Return (dx, dw, db), given dout, the gradient of the loss with respect to out."""
    ### BEGIN SOLUTION
    padded, w, stride, pad = cache
    kh, kw = w.shape[2:]
    dpadded, dw = np.zeros(padded.shape), np.zeros(w.shape)
    for i in range(dout.shape[2]):
        for j in range(dout.shape[3]):
            top, left, here = i * stride, j * stride, dout[:, :, i, j]
            dw += np.einsum("nf,nchw->fchw", here, padded[:, :, top : top + kh, left : left + kw])
            dpadded[:, :, top : top + kh, left : left + kw] += np.einsum("nf,fchw->nchw", here, w)
    dx = dpadded[:, :, pad : padded.shape[2] - pad, pad : padded.shape[3] - pad]
    return dx, dw, dout.sum(axis=(0, 2, 3))
    ### END SOLUTION


def max_pool_forward(x, settings):
    """Take the largest cell of each window, which is settings["size"] cells on each side.

    The stride and the padding are as for conv_forward, but a padded cell is never the largest.
    Return (out, cache).
    """
    ### BEGIN SOLUTION
    size, stride, pad = settings["size"], settings["stride"], settings["pad"]
    sides = [(0, 0), (0, 0), (pad, pad), (pad, pad)]
    padded = np.pad(x, sides, constant_values=-np.inf)
    views = np.lib.stride_tricks.sliding_window_view(padded, (size, size), axis=(2, 3))
    return views[:, :, ::stride, ::stride].max(axis=(4, 5)), (padded, settings)
    ### END SOLUTION
