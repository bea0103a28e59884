"""PyTorch layers for ragged batches. They need no padding, packing or sorting.

Each takes a jagged tensor, a PackedSequence, or plain rows with their offsets as `lod=`, and gives its
rows back in the same form.

>>> import torch
>>> rows, offsets = torch.ones(5, 3), torch.tensor([0, 3, 5])
>>> out, h_n = GRU(3, 4)(RowConv(3, taps=2)(rows, lod=offsets), lod=offsets)
>>> tuple(out.shape), tuple(h_n.shape)
((5, 4), (1, 2, 4))
"""

from ..convert.optional import library as _library

_library("kernels.nn", "torch")

from .layers import GRU, LSTM, RNN, RowConv  # noqa: E402

__all__ = ["GRU", "LSTM", "RNN", "RowConv"]
