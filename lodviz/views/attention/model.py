"""What the Attention page runs, and on which part of the visitor's tensor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import fits
from lodviz.mistakes.packings import Packing, queries, with_offsets
from lodviz.views import Scenario, SettingError
from lodviz.views.common.chosen import named

HEAD_WIDTH = 2
MAX_STEPS = 512  # of a sequence: the matrices grow with the square


def one_head(packing: Packing, grad_out: K.LoDTensor | None, **settings: Any) -> dict[str, Any]:
    q, v = queries(packing), packing.tokens
    results = {"q": q, **K.attention_steps(q, q, v, **settings)}
    if grad_out is not None:
        _, pullback = K.vjp(lambda *qkv: K.sequence_attention(*qkv, **settings).data[packing.real], q, q, v)
        grad_q, grad_k, grad_v = pullback(grad_out.data)
        results |= {"grad_q": grad_q, "grad_k": grad_k, "grad_v": grad_v, "grad_x": grad_q + grad_k + grad_v}
    return results


def right_and_wrong(
    x: K.LoDTensor,
    pack: Callable[[K.LoDTensor], Packing] | None,
    grad_out: K.LoDTensor | None,
    causal: bool,
    window: int | None,
    scale: float,
) -> dict[str, Any]:
    settings = {"causal": causal, "window": window, "scale": scale}
    results = one_head(with_offsets(x), grad_out, **settings)
    if pack is not None:
        results |= {f"wrong_{name}": each for name, each in one_head(pack(x), grad_out, **settings).items()}
    return results


@dataclass(frozen=True)
class Shown:
    """One head of some sequences. `seqs` are their numbers in the visitor's tensor."""

    x: K.LoDTensor
    seqs: np.ndarray
    words: list[str] | None
    columns: list[str] | None
    is_whole: bool
    note: str


def shown_part(scenario: Scenario, seq: int | None) -> Shown:
    """A small batch whole. Of a large one, the chosen sequence and a neighbour for it to be packed with."""
    whole, batch, head = scenario.tensor, scenario.batch, scenario["head"]
    heads, lengths = -(-whole.shape[1] // HEAD_WIDTH), whole.lod.lengths
    if whole.lod.rows == 0:
        raise K.InputError("This tensor has no rows to attend to. Choose one that has some.")
    if head >= heads:
        raise SettingError(
            "head", f"There is no such head: each takes {HEAD_WIDTH} columns, so the last is {heads - 1:,}."
        )
    seqs, notes = np.arange(len(lengths)), []
    if not fits(whole.lod):
        filled = np.flatnonzero(lengths)
        first = max(min(int(filled.searchsorted(seq or 0)), len(filled) - 1) - 1, 0)
        seqs = filled[first : first + 2]
        notes.append(f"This pack holds {' and '.join(map(named, seqs.tolist()))}.")
    if lengths[seqs].max() > MAX_STEPS:
        notes.append(f"Only the first {MAX_STEPS} rows of a sequence are used.")
    cols = range(whole.shape[1])[head * HEAD_WIDTH :][:HEAD_WIDTH]
    if heads > 1:
        own = " and ".join(f"{col:,}" for col in cols)
        notes.append(f"Head {head:,}, of {heads:,}, has column{'s' * (len(cols) > 1)} {own}.")

    lod = K.LoD.from_lengths([np.minimum(lengths[seqs], MAX_STEPS)])
    rows = whole.lod.offsets[seqs][lod.row_ids] + lod.positions
    x = K.LoDTensor(whole.data[rows, cols.start : cols.stop].astype(np.float64), lod)
    words = [batch.row_labels[row] for row in rows.tolist()] if batch.row_labels else None
    columns = [batch.col_labels[col] for col in cols] if batch.col_labels else None
    return Shown(x, seqs, words, columns, fits(whole.lod), " ".join(notes))
