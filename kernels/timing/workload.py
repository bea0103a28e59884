"""What is timed: an operator and the shape of a batch. Sizes are known before any memory is taken."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..backends.webgpu.launch import BLOCK
from ..dispatch.declaration import DECLARED, Sizes, Timed
from ..tensor.arrays import as_integer, as_real
from ..tensor.errors import InputError
from ..tensor.lod import LoD

# Every way to time an operator, by name. Each op declares its own.
OPERATORS = {name: timed for op in sorted(DECLARED) for name, timed in DECLARED[op].timed.items()}
MAX_CELLS = 32_000_000  # in any one array: 128 MB of float32
_LARGEST = {"sequences": 10**6, "mean_length": 10**6, "width": 2**16, "taps": 1_000, "hidden": 2**16}
_MAX_SKEW = 3
# The longest 0.5% are cut short, as in real data. Otherwise the share of padding would grow with the batch.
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
        """A batch of these lengths, without empty sequences. Its sweep of sizes keeps their distribution.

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
        """Evenly spaced quantiles in a fixed shuffle, so that chance does not decide the longest."""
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

    @property
    def timed(self) -> Timed:
        return OPERATORS[self.op]

    @property
    def input_shape(self) -> tuple[int, int]:
        return {"sequences": self.sequences, "nothing": 0}.get(self.timed.reads, self.rows), self.width

    @property
    def output_shape(self) -> tuple[int, int]:
        rows = self.sequences if self.timed.writes == "sequences" else self.rows
        return rows, self.timed.out_width(self.sizes)

    @property
    def weight_scale(self) -> float:
        """Small enough that rounding errors shrink from step to step in a recurrent layer."""
        return 1 / math.sqrt(max(self.width, self.sizes.hidden))

    def stored_rows(self, padded: bool) -> int:
        return self.sequences * self.longest if padded or self.timed.pads else self.rows

    @property
    def _weight_sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.timed.weights(self.sizes)]

    def work(self, padded: bool) -> int:
        """Roughly, the multiplications of one forward pass. A row counts as a block of threads at least."""
        op = self.timed
        weights = sum(self._weight_sizes) if op.reads != "nothing" else 0
        row = max(BLOCK, weights, op.row_cells(self.sizes), op.row_work(self.sizes))
        return self.stored_rows(padded) * row

    def cells(self, padded: bool) -> int:
        """The size of the largest array that timing this makes."""
        row = max(8, self.timed.row_cells(self.sizes))  # a narrow row costs a few int64 indices all the same
        return max([self.stored_rows(padded) * row, *self._weight_sizes])

    def check_size(self, max_cells: int) -> None:
        if (cells := self.cells(padded=True)) > max_cells:
            op, name = self.timed, "width"
            sizes = {"width": self.width, "hidden size": self.sizes.hidden, "number of taps": self.taps}
            for other, smallest in ("hidden size", {"hidden": 1}), ("number of taps", {"taps": 1}):
                if op.row_cells(self.sizes._replace(**smallest)) < op.row_cells(self.sizes):
                    name = other
            raise InputError(
                f"timing: with a {name} of {sizes[name]:,}, {self.op} on {self.stored_rows(True):,} padded "
                f"rows needs an array of {cells:,} cells, and the limit is {max_cells:,}. "
                f"Use a smaller {name}, or fewer or shorter sequences."
            )
