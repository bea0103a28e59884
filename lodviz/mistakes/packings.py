"""The right way to give a batch to a transformer, and four wrong ones.

The model is one attention head. Its values are x, and its queries and keys are x plus a position encoding.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lodviz import kernels as K

SCALE = 0.1  # keeps the weights of one-digit numbers well away from 0 and 1


class Packing(NamedTuple):
    """What the model is given."""

    tokens: K.LoDTensor  # its offsets are all that attention knows of the boundaries
    positions: np.ndarray  # the position id of each token
    real: np.ndarray  # where the rows of x are among the tokens


def with_offsets(x: K.LoDTensor) -> Packing:
    return Packing(x, x.lod.positions, np.arange(x.lod.rows))


def causal_only(x: K.LoDTensor) -> Packing:
    return with_offsets(K.lod_reset(x, target_lod=[0, x.lod.rows]))


def positions_restarted(x: K.LoDTensor) -> Packing:
    return causal_only(x)._replace(positions=x.lod.positions)


def separator_token(x: K.LoDTensor) -> Packing:
    """A row of zeros stands between each sequence and the next."""
    real = np.arange(x.lod.rows) + x.lod.row_ids
    source = np.full(x.lod.rows + max(x.lod.sequences - 1, 0), x.lod.rows)
    source[real] = np.arange(x.lod.rows)
    rows = K.concatenate([x.data, np.zeros((1, x.shape[1]))])[source]
    return with_offsets(K.LoDTensor(rows, [[0, len(source)]]))._replace(real=real)


def left_padding(x: K.LoDTensor) -> Packing:
    """The mask hides the padding, as it should. But positions count the columns of the padded batch."""
    padding = x.lod.lengths.max(initial=0) - x.lod.lengths
    return with_offsets(x)._replace(positions=x.lod.positions + padding[x.lod.row_ids])


WRONG = {
    "causal_only": causal_only,
    "positions_restarted": positions_restarted,
    "separator_token": separator_token,
    "left_padding": left_padding,
}


def queries(packing: Packing) -> K.LoDTensor:
    """The tokens plus the sine of their position ids. They serve as the keys too."""
    return packing.tokens + np.sin(packing.positions)[:, None]


def attend(packing: Packing, x: K.LoDTensor, scale: float) -> K.LoDTensor:
    """The causal model's result for the rows of x."""
    q = queries(packing)
    return x.with_data(K.sequence_attention(q, q, packing.tokens, True, scale=scale).data[packing.real])


def compare(x: K.LoDTensor, pack: Callable[[K.LoDTensor], Packing]) -> dict[str, Any]:
    wrong = pack(x)
    return {
        "right": attend(with_offsets(x), x, SCALE),
        "position_ids": x.with_data(wrong.positions[wrong.real, None].astype(np.float64)),
        "wrong": attend(wrong, x, SCALE),
    }
