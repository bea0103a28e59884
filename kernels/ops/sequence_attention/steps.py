"""Attention with its score matrix written out, to look at and to explain."""

from functools import partial

import numpy as np

from ...dispatch.declaration import Cases, Draw, declare
from ...tensor.device import Array
from ...tensor.lod import LoD, LoDTensor, wrap
from ..gather.op import FILL, RowMap, gather
from ..sequence_pool.op import sequence_pool
from ..sequence_softmax.op import sequence_softmax
from .mask import Window, mask_for
from .op import checked_arguments, out_shape


def attention_steps(
    q: LoDTensor,
    k: LoDTensor,
    v: LoDTensor,
    causal: bool = False,
    window: Window = None,
    scale: float | None = None,
) -> dict[str, LoDTensor]:
    """The "scores", "weights" and "out" of `sequence_attention`, each computed from the one before.

    The first two are (rows, heads, key_rows), or (rows, key_rows) for a q without heads. Where a query
    does not see a key, its score is -inf and its weight 0. Memory is quadratic, so keep the tensors small.

    >>> import kernels as K
    >>> x = LoDTensor([[0.0], [0.0], [5.0]], [[0, 2, 3]])
    >>> attention_steps(x, x, x, causal=True)["weights"].data.tolist()
    [[1.0, 0.0, 0.0], [0.5, 0.5, 0.0], [0.0, 0.0, 1.0]]
    >>> K.trace(attention_steps, x, x, x, causal=True).explain("out", (1, 0)).reads
    {'v': [(0, 0), (1, 0)], 'weights': [(1, 0), (1, 1)]}
    """
    queries, keys, values, _, causal, window, factor = checked_arguments(q, k, v, causal, window, scale)
    (rows, heads, width), (key_rows, key_heads, value_width) = queries.shape, values.shape
    mask = mask_for(q.lod, k.lod, causal, window)

    # The pairs that meet are themselves ragged: one sequence of keys for each head of each query.
    pairs = LoD.from_lengths([np.repeat(mask.counts, heads)])
    row, head = np.divmod(pairs.row_ids, heads)
    key = mask.first[row] + pairs.positions
    query_of = RowMap(pairs.row_ids, rows * heads)
    key_of = RowMap(key * key_heads + head * key_heads // heads, key_rows * key_heads)

    pair_q = gather(queries.data.reshape(rows * heads, width), query_of)
    pair_k = gather(keys.data.reshape(key_rows * key_heads, width), key_of)
    pair_v = gather(values.data.reshape(key_rows * key_heads, value_width), key_of)
    scores = factor * (pair_q * pair_k).sum(axis=1, keepdims=True)
    weights = sequence_softmax(wrap(scores, pairs)).data
    out = sequence_pool(wrap(weights * pair_v, pairs), "sum")

    cells = np.full(rows * heads * key_rows, FILL)
    cells[pairs.row_ids * key_rows + key] = np.arange(pairs.rows)
    pair_of, shape = RowMap(cells, pairs.rows), (rows, heads) if len(q.shape) == 3 else (rows,)

    def matrix(of_pairs: Array, hidden: float) -> LoDTensor:
        return wrap(gather(of_pairs, pair_of, hidden).reshape(*shape, key_rows), q.lod)

    return {
        "scores": matrix(scores, -np.inf),
        "weights": matrix(weights, 0),
        "out": wrap(out.reshape(out_shape(q, v)), q.lod),
    }


def _cases(draw: Draw) -> Cases:
    def out(x: LoDTensor, v: LoDTensor) -> LoDTensor:
        return attention_steps(x, x, v, window=1)["out"]

    return {"attention_steps": partial(out, x=draw.x, v=draw.sequences(draw.hidden))}


# Not isolated: the matrices have a column for every key of the batch.
declare(attention_steps, results=("scores", "weights", "out"), isolated=False, cases=_cases)
