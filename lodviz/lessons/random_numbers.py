"""Fresh numbers, small enough to work with in one's head."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from lodviz import kernels as K


class RandomNumbers:
    def __init__(self, seed: Sequence[int]) -> None:
        # NumPy keeps RandomState's stream the same for ever, so a link always gives the same exercise.
        self._random = np.random.RandomState(seed)

    def whole(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return int(self._random.randint(low, high + 1))

    def shuffled(self, items: Sequence[int]) -> list[int]:
        return self._random.permutation(items).tolist()

    def sequences(self, lengths: Sequence[int]) -> list[list[int]]:
        """Sequences of these lengths, of up to nine digits that all differ."""
        digits = iter(self.shuffled(range(1, 10)))
        return [list(islice(digits, length)) for length in lengths]

    def batch(self, *lengths: int) -> str:
        """Sequences of these lengths in any order, as they would be typed."""
        return str(self.sequences(self.shuffled(lengths or (1, 2, 3))))

    def taps(self) -> tuple[int, int]:
        return self.whole(1, 5), 10


def as_typed(taps: Sequence[int]) -> str:
    return "\n".join(map(str, taps))


def rows_of(x: K.LoDTensor, seq: int) -> range:
    return range(*x.lod.offsets[seq : seq + 2].tolist())


def of_length(x: K.LoDTensor, length: int) -> int:
    """The first sequence that is this long."""
    return x.lod.lengths.tolist().index(length)
