"""The attention mask, held as two numbers a query instead of a matrix."""

import functools

import numpy as np

from ...tensor.lod import Immutable, LoD
from ...tensor.offsets import frozen

# How far a query sees: one distance for both sides, or (left, right). None, or -1 in a pair, is no limit.
Window = int | tuple[int, int] | None


def reach(causal: bool, window: Window, everything: int) -> tuple[int, int]:
    """How many keys a query sees before its own level, and how many after it. No limit is `everything`."""
    sides = window if isinstance(window, tuple) else (window, window)
    left, right = (everything if side is None or side == -1 else min(side, everything) for side in sides)
    return left, 0 if causal else right


class Mask(Immutable):
    """Query `row` sees the keys first[row] <= key < stop[row]. Neither bound ever falls.

    >>> mask = Mask(LoD([[0, 3, 5]]), LoD([[0, 3, 5]]), causal=True, window=1)
    >>> mask.first.tolist(), mask.stop.tolist()
    ([0, 0, 1, 3, 3], [1, 2, 3, 4, 5])
    """

    __slots__ = ("first", "key_rows", "stop")

    def __init__(self, lod: LoD, key_lod: LoD, causal: bool, window: Window) -> None:
        seq, (left, right) = lod.row_ids, reach(causal, window, lod.rows + key_lod.rows)
        key_start, key_end = key_lod.offsets[seq], key_lod.offsets[seq + 1]
        level = key_end - (lod.offsets[seq + 1] - np.arange(lod.rows))
        self.first = frozen(np.maximum(level - left, key_start))
        self.stop = frozen(np.clip(level + right + 1, key_start, key_end))
        self.key_rows, self._cache = key_lod.rows, {}

    @property
    def counts(self) -> np.ndarray:
        """How many keys each query sees."""
        return self.stop - self.first

    @property
    def keyless(self) -> np.ndarray:
        """The queries that see no key."""
        return self.cached("keyless", lambda: frozen(np.flatnonzero(self.counts == 0)))

    # The other way round: `key` is seen by the queries first_query[key] <= row < stop_query[key].

    @property
    def first_query(self) -> np.ndarray:
        return self.cached("first_query", lambda: self._queries_at_or_below(self.stop))

    @property
    def stop_query(self) -> np.ndarray:
        return self.cached("stop_query", lambda: self._queries_at_or_below(self.first))

    def _queries_at_or_below(self, bounds: np.ndarray) -> np.ndarray:
        return frozen(bounds.searchsorted(np.arange(self.key_rows), "right"))


# Every layer of a model, forward and backward, asks for the same few masks.
mask_for = functools.lru_cache(maxsize=4)(Mask)
