"""Which differences between two results are more than rounding.

A matrix product adds in another order when the batch size changes, so results that are right
still differ in their last digits. How much depends on f, so it is measured: scale the input by
1, 1 + d, 1 + 2d and 1 + 3d for a tiny d. A smooth function's third difference is then all but
zero, and what is left is f's own rounding, float32 steps inside a float64 function included.
Token ids cannot be scaled, so half precision inside a PyTorch model is measured by half_precision.py.
"""

import sys
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .batches import altered
from .report import Difference
from .tester import BatchResult, InBatch, Tester

_MARGIN = 8  # over the rounding that was measured
_SAMPLE = 100_000  # this many cells are enough to recognise a precision
_JUMP = 1e-3  # a change above this share of the results' size is a jump in f, not rounding
_HALF_MARGIN = 2  # smaller, because half_precision.py disturbs every cell, and another batch only a few
_FEW_CELLS = 256  # with fewer cells, the largest change is a poor estimate, so it is doubled
_ROW_MARGIN, _WIDE = 3, 32  # a margin over a row's mean change, for rows with this many columns
_MOST_GROWN = 0.01  # a much larger batch may round by up to this share of the results' size


def gaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """How far apart the cells are. NaN equals NaN, and is infinitely far from any number."""
    same = (a == b) | ((a != a) & (b != b))
    if a.dtype.kind not in "fc" and b.dtype.kind not in "fc":
        return np.where(same, 0.0, np.inf)
    with np.errstate(all="ignore"):
        return np.where(same, 0.0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))


def _row_means(apart: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(apart).mean(axis=tuple(range(1, apart.ndim)), keepdims=True))


def _size(data: np.ndarray) -> float:
    """The size of the results, leaving out the huge numbers that stand for "masked"."""
    sizes = np.abs(data[np.isfinite(data)].astype(np.result_type(data, np.float32)))
    sizes = sizes[sizes > 0]
    return float(sizes[sizes <= 1e4 * np.median(sizes)].max()) if sizes.size else 0.0


def _precision(data: np.ndarray, eps: float) -> float:
    """eps, or that of a shorter float which all the values fit, as they do after autocast and .float()."""
    if data.dtype.kind != "f":
        return eps
    data = data[:: 1 + data.size // _SAMPLE]
    # Round numbers fit any type, so they are no evidence.
    digits = np.frexp(np.unique(data[np.isfinite(data) & (data != np.round(data, 3))]))[0].astype(np.float64)
    for bits, evidence in ((8, 32), (11, 32), (24, 1)):  # bfloat16, float16, float32
        if len(digits) >= evidence and not (digits * 2.0**bits % 1).any():
            return max(eps, 2.0 ** (1 - bits))
    return eps


class Allowance(NamedTuple):
    """Two cells agree when they are no further apart than `absolute`, or `relative` times their size."""

    absolute: float = 0.0
    relative: float = 0.0
    unit: float = 0.0  # the rounding itself, which grows with the sums in a batch
    size: float = 0.0
    row: float = np.inf  # for a whole row's root mean square: a leak moves every cell, if only a little


class Comparer:
    """Compares the results of one member in two runs. `tolerance` is the caller's own (rtol, atol)."""

    def __init__(self, tester: Tester, base: BatchResult, tolerance: tuple[float, float] | None) -> None:
        self.tester, self.base, self.tolerance = tester, base, tolerance
        self.scalable = tester.floats  # whether x's values are quantities
        self.allowed = {name: self._allowance(name, [], []) for name in tester.layouts}

    def measure(self) -> None:
        """Find out how much f rounds, and allow for that."""
        tester, batch = self.tester, self.base.batch
        step = max(2.0**-20, 8 * float(np.finfo(tester.x.dtype if tester.floats else np.float64).eps))
        self.scalable = tester.floats or self._integers_are_quantities(step)
        if self.tolerance is not None:
            return
        nudged = [tester.attempt(altered(batch, scale=1 + k * step)) for k in (1, 2, 3) if self.scalable]
        jittered: list[BatchResult | None] = []
        if "torch" in sys.modules:
            from .half_precision import Jitter

            jitter = Jitter()
            while len(jittered) < (3 if jitter.used else 1):
                jittered.append(tester.attempt(batch, jitter))
            jittered = jittered if jitter.used else []
        self.allowed = {name: self._allowance(name, nudged, jittered) for name in tester.layouts}

    def _integers_are_quantities(self, step: float) -> bool:
        """Scaling token ids makes f raise, or changes nothing. Scaling counts changes its result a little."""
        if self.tester.x.dtype.kind == "b" or not all(out.eps for out in self.base.outputs.values()):
            return False
        if not (run := self.tester.attempt(altered(self.base.batch, scale=1 + step))):
            return False
        pairs = [(self.base.rows(name).data, run.rows(name).data) for name in self.tester.layouts]
        moves = [gaps(a, b).max(initial=0) / (_size(a) or 1) if a.shape == b.shape else 1 for a, b in pairs]
        return bool(0 < max(moves, default=0) < _JUMP)

    def _allowance(
        self, name: str, nudged: list[BatchResult | None], jittered: list[BatchResult | None]
    ) -> Allowance:
        data, eps = self.base.rows(name).data, self.base.outputs[name].eps
        if not eps:
            return Allowance()
        size = _size(data)
        others, shaken = (
            [rows for run in runs if run and (rows := run.rows(name).data).shape == data.shape]
            for runs in (nudged, jittered)
        )
        noise = 0.0  # stays so when there is nothing to measure with, as for token ids
        with np.errstate(all="ignore"):
            if len(others) == 3:
                third = np.abs((others[2] - data) - 3 * (others[1] - others[0]))
                noise = float(third[third <= _JUMP * (size or 1)].max(initial=0))
            # Results that fit a short float only by luck stop fitting it once the input is nudged.
            eps = _precision(np.concatenate([array.ravel() for array in (data, *others)]), eps)
        # Compared with each other, since under Jitter PyTorch leaves its fused paths, which pad otherwise.
        moves = [gaps(*pair) for pair in combinations(shaken, 2)]
        jitter = max((float(move[move <= size].max(initial=0)) for move in moves), default=0.0)
        jitter *= 2 if data.size < _FEW_CELLS else 1
        floor = min(max((16 if noise else 128) * eps, 1e-13), 0.02)
        if jitter:  # measured, so the floor need only cover the last rounding
            floor = min(floor, max(eps, 1e-5))
        absolute = max(_MARGIN * noise, _HALF_MARGIN * jitter, floor * size)
        allowance = Allowance(absolute, floor, max(_MARGIN * noise, jitter, eps * size), size)
        if jitter and data.size >= max(_FEW_CELLS, _WIDE * len(data)):
            worst = max(float(_row_means(np.minimum(move, size)).max()) for move in moves)
            return allowance._replace(row=max(_ROW_MARGIN * worst, _MARGIN * noise, 1e-5 * size))
        return allowance

    def gap_ratio(self, name: str, a: np.ndarray, b: np.ndarray, growth: float = 1) -> np.ndarray:
        """The gaps between cells, as multiples of what is allowed. Above 1 they are more than rounding."""
        absolute, relative, unit, size, row = self.allowed[name]
        with np.errstate(all="ignore"):
            apart, sizes = gaps(a, b), np.minimum(np.abs(a * 1.0), np.abs(b * 1.0)).astype(np.float64)
            sizes = np.nan_to_num(sizes, posinf=0)
            if self.tolerance is not None and relative:
                allowed = self.tolerance[1] + self.tolerance[0] * sizes
            else:
                grown = min(unit * growth, _MOST_GROWN * size)
                allowed = np.maximum(max(absolute, grown), relative * sizes)
            gap_ratio = apart / allowed
            if row < np.inf:
                gap_ratio = np.maximum(gap_ratio, _row_means(apart) / row)
            return np.where(apart == 0, 0.0, gap_ratio)

    def _plainly_agree(self, name: str, a: np.ndarray, b: np.ndarray) -> bool:
        """The usual case, in one pass: logits may have 50,000 columns."""
        if a.dtype.kind != "f" or b.dtype.kind != "f":
            return False
        allowed = self.allowed[name]
        absolute = min(allowed.absolute, allowed.row) if self.tolerance is None else self.tolerance[1]
        with np.errstate(all="ignore"):
            return bool(np.abs(a - b).max(initial=0) <= absolute)

    def excess(self, name: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The gaps between cells, with those that rounding explains set to 0."""
        if self._plainly_agree(name, a, b):
            return np.zeros(a.shape)
        return np.where(self.gap_ratio(name, a, b) > 1, gaps(a, b), 0)

    def differing(
        self, a: BatchResult, at_a: np.ndarray, b: BatchResult, at_b: np.ndarray, growth: float = 1
    ) -> np.ndarray:
        """For members that stand at `at_a` in one run and `at_b` in another, whether their results differ.

        `growth` is how many times larger than the base one of the batches is.
        """
        found = np.zeros(len(at_a), bool)
        for name in self.tester.layouts:
            (data_a, cut_a), (data_b, cut_b) = a.rows(name), b.rows(name)
            sizes, sizes_b = np.diff(cut_a)[at_a], np.diff(cut_b)[at_b]
            if data_a.shape[1:] != data_b.shape[1:]:
                found |= (sizes > 0) | (sizes_b > 0)
                continue
            found |= sizes != sizes_b
            sizes = sizes * (sizes == sizes_b)
            owners = np.repeat(np.arange(len(sizes)), sizes)
            steps = np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners]
            one, other = data_a[cut_a[at_a][owners] + steps], data_b[cut_b[at_b][owners] + steps]
            if self._plainly_agree(name, one, other):
                continue
            beyond = self.gap_ratio(name, one, other, growth) > 1
            found[owners[beyond.any(axis=tuple(range(1, beyond.ndim)))]] = True
        return found

    def difference(self, a: InBatch | None, b: InBatch | None) -> Difference | None:
        """The first output that differs, with its worst cell. None if none does, or if a run failed."""
        if a is None or b is None:
            return None
        for name in self.tester.layouts:
            one, other = a.piece(name), b.piece(name)
            if one.shape != other.shape:
                if len(one) or len(other):
                    return Difference(name, (), one, other)
            elif (excess := self.excess(name, one, other)).any():
                cell = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
                return Difference(name, cell, one, other)
        return None

    def worst(self, a: InBatch, b: InBatch) -> Difference:
        """The difference between two cases that are known to differ."""
        difference = self.difference(a, b)
        assert difference is not None
        return difference
