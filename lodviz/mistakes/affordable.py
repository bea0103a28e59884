"""How much of the visitor's tensor a mistake is run on: all of it, unless the faulty code could not cope.

Faulty code pads every sequence to the longest, or steps through the whole batch as if it were one sequence,
so it can cost thousands of times what the right code does.
"""

from dataclasses import dataclass

import numpy as np

from lodviz import kernels as K
from lodviz.figure.style.text import count

MAX_PADDED_CELLS = 2_500_000
MAX_SEQUENCES = 200_000
MAX_STEPS = 1_000  # a state that doubles at every step overflows soon after
# For a heavy mistake: one that takes a step for each row, or compares all rows or all columns in pairs.
MAX_HEAVY_ROWS = 6_000
MAX_HEAVY_WIDTH = 32


@dataclass(frozen=True)
class Part:
    """`x` is float64, and `seqs` are its sequences' numbers in the whole. `note` is None if it is all."""

    x: K.LoDTensor
    seqs: np.ndarray
    rows: np.ndarray
    note: str | None

    def place_of(self, seq: int | None) -> int | None:
        """The number that a sequence of the whole has here."""
        return None if seq is None else int(self.seqs.searchsorted(seq))


def affordable(whole: K.LoDTensor, seq: int | None, heavy: bool) -> Part:
    """The whole tensor, or as much as fits from sequence `seq` on.

    Most mistakes show only where lengths differ. So a part always has the longest sequence and the shortest,
    and the longest stays longer than the others when they are cut.
    """
    full, longest = whole.lod.lengths, int(whole.lod.lengths.max(initial=0))
    lengths = full if longest <= MAX_STEPS else np.minimum(full, MAX_STEPS - 1) + (full == longest)
    steps = max(min(longest, MAX_STEPS), 1)
    width = min(whole.shape[1], MAX_HEAVY_WIDTH if heavy else MAX_PADDED_CELLS // (3 * steps))
    most = min(MAX_SEQUENCES, MAX_PADDED_CELLS // (steps * width))
    seqs = np.arange(len(full))
    if len(seqs) > most or (heavy and lengths.sum() > MAX_HEAVY_ROWS):
        run = seqs[max(0, (seq or 0) - 1) :][: most - 2]
        if heavy:
            run = run[lengths[run].cumsum() <= MAX_HEAVY_ROWS - 2 * steps]
        seqs = np.union1d(run, [seq or 0, full.argmax(), full.argmin()])

    levels = [np.concatenate([[0], lengths[seqs].cumsum()])]
    if len(whole.lod) > 1:
        groups = seqs.searchsorted(whole.lod[-2])
        levels.insert(0, groups if len(seqs) == len(full) else np.unique(groups))
    lod = K.LoD(levels)
    rows = whole.lod.offsets[seqs][lod.row_ids] + lod.positions
    x = K.LoDTensor(whole.data[rows, :width].astype(np.float64), lod)

    kept = []
    if len(seqs) < len(full):
        kept.append(
            f"{len(seqs):,} of its {len(full):,} sequences (the chosen one, its neighbours, the longest and "
            "the shortest, lettered afresh)"
        )
    if longest > MAX_STEPS:
        kept.append(f"at most the first {count(MAX_STEPS, 'row')} of each sequence")
    if width < whole.shape[1]:
        kept.append(f"the first {width:,} of its {whole.shape[1]:,} columns")
    note = f"Your tensor is too large for the faulty code, so this runs on {' and '.join(kept)}."
    return Part(x, seqs, rows, note if kept else None)
