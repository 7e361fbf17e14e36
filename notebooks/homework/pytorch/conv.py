"""A convolution layer in PyTorch. Write each method where it says YOUR CODE HERE.

You may use indexing, F.pad, F.unfold and matrix products, but none of PyTorch's own convolutions.
Tensors have their channels first: x has shape (batch, channels, rows, columns).

To check your work, run:  python check_work.py
"""

import torch
import torch.nn.functional as F
from torch import nn


class Conv2d(nn.Module):
    """Like nn.Conv2d. `padding` is a number of zeros for every side, or "same".

    "same" has just enough zeros for ceil(n / stride) windows on an axis, with any odd one after.
    """

    def __init__(self, channels, filters, kernel_size, stride, padding):
        super().__init__()
        self.stride, self.padding = stride, padding
        self.weight = nn.Parameter(torch.randn(filters, channels, *kernel_size))
        self.bias = nn.Parameter(torch.zeros(filters))

    def pad(self, x):
        """Return x with its zeros."""
        ### BEGIN SOLUTION
        if self.padding != "same":
            return F.pad(x, [self.padding] * 4)
        (kh, kw), s = self.weight.shape[2:], self.stride
        down = max(kh - (x.shape[2] % s or s), 0)
        across = max(kw - (x.shape[3] % s or s), 0)
        return F.pad(x, [across // 2, across - across // 2, down // 2, down - down // 2])
        ### END SOLUTION

    def forward(self, x):
        """Return the output. Use only operations on tensors, so that autograd gives the gradients."""
        ### BEGIN SOLUTION
        kh, kw = self.weight.shape[2:]
        patches = self.pad(x).unfold(2, kh, self.stride).unfold(3, kw, self.stride)
        out = torch.einsum("ncijhw,fchw->nfij", patches, self.weight)
        return out + self.bias[:, None, None]
        ### END SOLUTION
