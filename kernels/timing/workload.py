"""What is timed: an operator and the shape of a batch. Sizes are known before any memory is taken."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..tensor.arrays import as_integer, as_real
from ..tensor.errors import InputError
from ..tensor.lod import LoD
from .operators import OPERATORS, Sizes

MAX_CELLS = 32_000_000  # in any one array: 128 MB of float32
_LARGEST = {
    "sequences": 1_000_000,
    "mean_length": 1_000_000,
    "width": 65_536,
    "taps": 1_000,
    "hidden": 65_536,
}
_MAX_SKEW = 3
# As in a real pipeline, the longest half percent are cut short. Else a larger batch would pad ever worse.
_LONGEST_QUANTILE = 0.995


@dataclass(frozen=True)
class Workload:
    """Lengths are log-normal, and `skew` is the standard deviation of their logarithm: 0 makes them equal.

    `taps` is the length of any window, and `hidden` a recurrent layer's size, by default the width.

    >>> sorted(Workload("gru", sequences=4, mean_length=10, skew=1.0).lengths.tolist())
    [2, 5, 10, 23]
    """

    op: str
    sequences: int = 128
    mean_length: int = 24
    skew: float = 0.6
    width: int = 64
    taps: int = 3
    hidden: int | None = None
    like: tuple[int, ...] = field(default=(), repr=False)  # real lengths, in place of log-normal ones

    def __post_init__(self) -> None:
        if self.op not in OPERATORS:
            raise InputError(f"timing: op must be one of {', '.join(OPERATORS)}, got {self.op!r:.80}.")
        for name, largest in _LARGEST.items():
            if name == "hidden" and self.hidden is None:
                continue
            value = as_integer("timing", name, getattr(self, name))
            if not 1 <= value <= largest:
                raise InputError(f"timing: {name} must be from 1 to {largest:,}, got {value!r:.80}.")
            object.__setattr__(self, name, value)  # a NumPy integer could not be written as JSON
        object.__setattr__(self, "skew", as_real("timing", "skew", self.skew))
        if not 0 <= self.skew <= _MAX_SKEW:
            raise InputError(f"timing: skew must be from 0 to {_MAX_SKEW}, got {self.skew}.")

    @classmethod
    def of_lengths(cls, op: str, lengths: Any, **sizes: Any) -> "Workload":
        """A batch of these very lengths, less the empty sequences. Its sweep of sizes keeps their spread.

        >>> Workload.of_lengths("gru", [3, 0, 5], width=12).lengths.tolist()
        [3, 5]
        """
        lengths = LoD.from_lengths([lengths]).lengths
        if not len(lengths := lengths[lengths > 0]):
            raise InputError("timing: the batch has no rows, so there is nothing to time.")
        skew = min(round(float(np.log(lengths).std()), 2), _MAX_SKEW)
        return cls(op, len(lengths), round(lengths.mean()), skew, like=tuple(lengths.tolist()), **sizes)

    @cached_property
    def lengths(self) -> np.ndarray:
        """Evenly spaced quantiles in a fixed shuffle, so that no lucky draw decides the longest."""
        if len(self.like) == self.sequences:
            return np.array(self.like)
        quantiles = (np.arange(self.sequences) + 0.5) / self.sequences
        if self.like:
            lengths = np.sort(self.like)[(quantiles * len(self.like)).astype(np.int64)]
        else:
            spread = np.exp(self.skew * ndtri(np.minimum(quantiles, _LONGEST_QUANTILE)))
            lengths = np.maximum(1, np.rint(spread * self.mean_length / spread.mean())).astype(np.int64)
        return np.random.default_rng(0).permutation(lengths)

    @property
    def rows(self) -> int:
        return int(self.lengths.sum())

    @property
    def longest(self) -> int:
        return int(self.lengths.max())

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.width, self.taps, self.longest, self.hidden or self.width)

    def cells(self, padded: bool) -> int:
        """The size of the largest array that timing this makes."""
        op = OPERATORS[self.op]
        rows = self.sequences * self.longest if padded or op.pads else self.rows
        # A row also costs a few int64 indices, which count when it is narrow.
        row = max(8, op.row_cells(self.sizes))
        return max([rows * row, *map(math.prod, op.weights(self.sizes))])

    def check_size(self, padded: bool, max_cells: int) -> None:
        if (cells := self.cells(padded)) > max_cells:
            how = f", padded to {self.longest:,} rows each" if padded else ""
            raise InputError(
                f"timing: {self.op} on {self.sequences:,} sequences of width {self.width:,}{how} needs an "
                f"array of {cells:,} cells, and the limit is {max_cells:,}. "
                "Use fewer, shorter or narrower sequences, or less skew."
            )
