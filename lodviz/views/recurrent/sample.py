"""The part of the visitor's tensor that a page can afford, and a sentence on what was left out."""

from dataclasses import dataclass

import numpy as np

from lodviz import kernels as K
from lodviz.figure.style.text import count
from lodviz.inputs.sources import Batch


@dataclass(frozen=True)
class Sample:
    """`x` is float64. `described` is empty if nothing was left out."""

    x: K.LoDTensor
    row_labels: list[str] | None
    described: str


def sample(batch: Batch, *, rows: int, sequences: int, steps: int, width: int) -> Sample:
    """The first sequences, rows of each and columns that fit these bounds. Outer levels are kept."""
    whole = batch.tensor
    levels, kept = [], sequences
    for level in whole.lod:
        levels.append(level[: kept + 1])
        kept = min(int(levels[-1][-1]), sequences)
    full = np.diff(levels[-1])
    lengths = np.minimum(full, min(steps, rows))
    lengths = lengths[lengths.cumsum() <= rows]

    levels[-1] = np.concatenate([[0], lengths.cumsum()])
    for depth in reversed(range(len(levels) - 1)):
        level, below = levels[depth], len(levels[depth + 1]) - 1
        if level[-1] > below:
            levels[depth] = np.minimum(level[: level.searchsorted(below) + 1], below)
    lod = K.LoD(levels)
    chosen = whole.lod.offsets[lod.row_ids] + lod.positions
    x = K.LoDTensor(np.ascontiguousarray(whole.data[chosen, :width], np.float64), lod)

    parts = []
    if any(len(level) < len(before) for level, before in zip(lod, whole.lod)):
        parts.append(f"the first {lod.sequences:,} of {count(whole.lod.sequences, 'sequence')}")
    if (lengths < full[: len(lengths)]).any():
        parts.append(f"at most the first {count(int(lengths.max()), 'row')} of each sequence")
    if width < whole.shape[1]:
        parts.append(f"the first {width} of {whole.shape[1]:,} columns")
    labels = None if batch.row_labels is None else [batch.row_labels[row] for row in chosen.tolist()]
    return Sample(x, labels, ", ".join(parts))
