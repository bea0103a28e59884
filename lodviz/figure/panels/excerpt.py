"""Part of a batch, cut out so that a page can run it, or trace it, quickly enough.

Every page that cannot take a whole batch cuts it here. An excerpt holds the chosen sequence, and its
sequences keep the labels and colours that they have in the whole batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lodviz import kernels as K

from ..style.look import Labels
from ..style.text import count, listed
from .matrix import Ints, locate


def outer_range(offsets: Ints, inner: range) -> range:
    """The sequences that contain some of `inner`, and the empty ones between them."""
    if not inner:
        return range(0)
    return range(locate(offsets, inner[0]), locate(offsets, inner[-1]) + 1)


def inner_range(offsets: Ints, outer: range) -> range:
    """The rows, or inner sequences, that these sequences contain."""
    return range(int(offsets[outer.start]), int(offsets[outer.stop]))


def covering_range(*spans: range) -> range:
    """The shortest range that covers them all."""
    spans = tuple(filter(None, spans)) or spans[:1]
    return range(min(span.start for span in spans), max(span.stop for span in spans))


def spans_around(lod: K.LoD, depth: int, span: range) -> list[range]:
    """For each level, and last for the rows: what holds `span`, which counts level `depth`, or lies in it."""
    spans = [span]
    for level in range(depth, len(lod)):
        spans.append(inner_range(lod[level], spans[-1]))
    for level in reversed(range(depth)):
        spans.insert(0, outer_range(lod[level], spans[0]))
    return spans


def depth_in(lod: K.LoD, tensor: Any, per_sequence: bool) -> int | None:
    """The level whose sequences a tensor's rows stand for, or the number of levels if they are the rows.

    None for a tensor that does not follow the batch, such as a weight.
    """
    if not (per_sequence or isinstance(tensor, K.LoDTensor)):
        return None
    sizes = [len(offsets) - 1 for offsets in lod] + [lod.rows] * (not per_sequence)
    return max((depth for depth, size in enumerate(sizes) if size == tensor.shape[0]), default=None)


@dataclass(frozen=True, eq=False)
class Excerpt:
    """`kept` has the sequences kept of each level of `batch`, in order, and last the rows kept.

    cols: the columns kept, if not all. note: what was kept, in words, if not everything.
    """

    batch: K.LoD
    kept: Sequence[Ints]
    cols: range | None = None
    note: str = ""

    @classmethod
    def spanning(cls, batch: K.LoD, spans: Sequence[range], cols: range | None = None) -> "Excerpt":
        """From ranges such as `spans_around` gives."""
        return cls(batch, [np.arange(span.start, span.stop) for span in spans], cols)

    @classmethod
    def within(
        cls,
        x: K.LoDTensor,
        seq: int | None,
        *,
        sequences: int,
        rows: int,
        steps: int,
        cols: range,
        also: Sequence[int] = (),
    ) -> "Excerpt":
        """All of x if it is within the limits. Else the sequences from `seq` on that fit, and `also`.

        Many mistakes show only where lengths differ, so the longest stays longer than others that are cut.

        >>> x = K.LoDTensor.from_lengths(np.zeros((20, 3)), [[2, 5, 9, 4]])
        >>> excerpt = Excerpt.within(x, 1, sequences=2, rows=100, steps=4, cols=range(3))
        >>> excerpt.rows.tolist(), excerpt.of(x).lod.tolist(), excerpt.labels[0]
        ([2, 3, 4, 7, 8, 9, 10], [[0, 3, 7]], 'B')
        >>> excerpt.note
        'sequences B and C of the 4, and at most the first 4 rows of each sequence'
        """
        lod, lengths, seq, cols = x.lod, x.lod.lengths, seq or 0, range(x.shape[1])[cols.start : cols.stop]
        if (longest := int(lengths.max(initial=0))) > steps:
            lengths = np.minimum(lengths, steps - 1) + (lengths == longest)
        kept, said = [np.arange(len(offsets) - 1) for offsets in lod], []
        if lod.sequences > sequences or lengths.sum() > rows:
            following = kept[-1][seq:][:sequences]
            following = following[lengths[following].cumsum() <= rows - lengths[list(also)].sum()]
            kept[-1] = np.union1d(following, [seq, *also])
            for level in reversed(range(len(lod) - 1)):
                kept[level] = np.unique(lod[level].searchsorted(kept[level + 1], "right") - 1)
        if len(seqs := kept[-1]) < lod.sequences:
            few = listed([Labels(lod.sequences)[each] for each in seqs[:3].tolist()])
            some = f"{len(seqs):,} sequences" if len(seqs) > 3 else f"sequence{'s' * (len(seqs) > 1)} {few}"
            said.append(f"{some} of the {lod.sequences:,}")
        if (lengths[seqs] < lod.lengths[seqs]).any():
            said.append(f"at most the first {count(steps, 'row')} of each sequence")
        if len(cols) < x.shape[1]:
            ends = f"columns {cols[0]:,} to {cols[-1]:,}" if len(cols) > 1 else f"column {cols[0]:,}"
            said.append(f"{ends} of the {x.shape[1]:,}")
        own = K.LoD.from_lengths([lengths[seqs]])
        return cls(lod, [*kept, lod.offsets[seqs][own.row_ids] + own.positions], cols, ", and ".join(said))

    @property
    def seqs(self) -> Ints:
        return self.kept[-2]

    @property
    def rows(self) -> Ints:
        return self.kept[-1]

    @property
    def labels(self) -> Labels:
        return Labels(self.batch.sequences, self.seqs)

    def in_batch(self, row: int, col: int) -> tuple[int, int]:
        """Where a cell of the excerpt lies in the whole batch."""
        return int(self.rows[row]), self.cols[col] if self.cols else col

    def place_of(self, seq: int) -> int:
        """The number that a sequence of the whole batch has in the excerpt."""
        return int(self.seqs.searchsorted(seq))

    def of(self, tensor: Any, depth: int | None = -1) -> Any:
        """A tensor's part. `depth` is as `depth_in` gives it."""
        if isinstance(tensor, K.LoD):
            return self._lod_of(tensor, self.rows)
        has_cols = self.cols is not None and len(getattr(tensor, "shape", ())) == 2
        if depth is None and not has_cols:
            return tensor
        data = K.data_of(tensor)
        data = data[:, self.cols.start : self.cols.stop] if self.cols is not None and has_cols else data
        data = data if depth is None else data[self.kept[depth]]
        if not isinstance(tensor, K.LoDTensor):
            return data
        return K.LoDTensor(data, tensor.lod if depth is None else self._lod_of(tensor.lod, self.kept[depth]))

    def _lod_of(self, lod: K.LoD, rows: Ints) -> K.LoD:
        """`lod` is the batch's, or its outer levels, or cuts the same rows at other places."""
        kept = self.kept
        if not (len(lod) <= len(self.batch) and all(map(np.array_equal, lod, self.batch))):
            span = range(rows[0], rows[-1] + 1) if len(rows) else range(0)
            kept = [*Excerpt.spanning(lod, spans_around(lod, len(lod), span)).kept[:-1], rows]
        return K.LoD(
            [
                [*inner.searchsorted(level[outer]), len(inner)]
                for level, outer, inner in zip(lod, kept, kept[1:])
            ]
        )
