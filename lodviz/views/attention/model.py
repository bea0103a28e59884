"""What the Attention page runs, and on which part of the visitor's tensor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Excerpt, fits
from lodviz.mistakes.packings import Packing, queries, with_offsets
from lodviz.views import Scenario

HEAD_WIDTH = 2
MAX_STEPS = 512  # of a sequence: the matrices grow with the square


def one_head(packing: Packing, grad_out: K.LoDTensor | None, **settings: Any) -> dict[str, Any]:
    q, v = queries(packing), packing.tokens
    if grad_out is None:
        return {"q": q, **K.attention_steps(q, q, v, **settings)}

    def attend(q: K.LoDTensor, k: K.LoDTensor, v: K.LoDTensor) -> tuple[Any, ...]:
        steps = K.attention_steps(q, k, v, **settings)
        return steps["scores"], steps["weights"], steps["out"], steps["out"].data[packing.real]

    (scores, weights, out, _), pullback = K.vjp(attend, q, q, v)
    grad_q, grad_k, grad_v = pullback((None, None, None, grad_out.data))
    grads = {"grad_q": grad_q, "grad_k": grad_k, "grad_v": grad_v, "grad_x": grad_q + grad_k + grad_v}
    return {"q": q, "scores": scores, "weights": weights, "out": out, **grads}


def right_and_wrong(
    x: K.LoDTensor,
    pack: Callable[[K.LoDTensor], Packing] | None,
    grad_out: K.LoDTensor | None,
    wrong_grad_out: K.LoDTensor | None,
    causal: bool,
    window: int | None,
    scale: float,
) -> dict[str, Any]:
    """Each model has its own upstream gradient, since that may depend on its result."""
    settings = {"causal": causal, "window": window, "scale": scale}
    results = one_head(with_offsets(x), grad_out, **settings)
    if pack is not None:
        results |= {
            f"wrong_{name}": each for name, each in one_head(pack(x), wrong_grad_out, **settings).items()
        }
    return results


def pack_for(scenario: Scenario, seq: int | None) -> Excerpt:
    """One head of a small batch. Of a large one, the chosen sequence and a neighbour to be packed with it."""
    x = scenario.tensor
    if x.lod.rows == 0:
        raise K.InputError("This tensor has no rows to attend to. Choose one that has some.")
    first = min(scenario["head"], (x.shape[1] - 1) // HEAD_WIDTH) * HEAD_WIDTH
    filled = np.flatnonzero(x.lod.lengths)
    before = max(min(int(filled.searchsorted(seq or 0)), len(filled) - 1) - 1, 0)
    return Excerpt.within(
        x,
        seq,
        sequences=x.lod.sequences if fits(x.lod) else 1,
        rows=x.lod.rows,
        steps=MAX_STEPS,
        cols=range(first, first + HEAD_WIDTH),
        also=filled[before : before + 2].tolist(),
    )
