"""sequence_softmax, a few NumPy calls for each sequence."""

from itertools import pairwise

import numpy as np

from ...device import Array


@np.errstate(all="ignore")
def forward(x: Array, offsets: Array, out: Array) -> None:
    for start, end in pairwise(offsets):
        powers = np.exp(x[start:end] - x[start:end].max(0, initial=-np.inf))
        out[start:end] = powers / powers.sum(0)


@np.errstate(all="ignore")
def backward(out: Array, grad_out: Array, offsets: Array, grad_x: Array) -> None:
    for start, end in pairwise(offsets):
        weights, grad = out[start:end], grad_out[start:end]
        grad_x[start:end] = weights * (grad - (weights * grad).sum(0))
