"""Which differences between two results are more than rounding.

A matrix product adds in another order when the batch size changes, so results that are right
still differ in their last digits. How much depends on f, so it is measured: scale the input by
1, 1 + d, 1 + 2d and 1 + 3d for a tiny d. A smooth function's third difference is then all but
zero, and what is left is f's own rounding, float32 steps inside a float64 function included.
"""

import numpy as np

from .probes import Run, Subject, altered

_MARGIN = 8  # over the rounding that was measured
_JUMP = 1e-3  # a larger share of the results' size is a step in f, not rounding


def gaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """How far apart the cells are. NaN equals NaN, and is infinitely far from any number."""
    same = (a == b) | ((a != a) & (b != b))
    if a.dtype.kind not in "fc" and b.dtype.kind not in "fc":
        return np.where(same, 0.0, np.inf)
    with np.errstate(all="ignore"):
        return np.where(same, 0.0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))


def _size(data: np.ndarray) -> float:
    """The size of the results, leaving out the huge numbers that stand for "masked"."""
    sizes = np.abs(data[np.isfinite(data)].astype(np.result_type(data, np.float32)))
    sizes = sizes[sizes > 0]
    return float(sizes[sizes <= 1e4 * np.median(sizes)].max()) if sizes.size else 0.0


def _precision(data: np.ndarray, eps: float) -> float:
    """eps, or that of a shorter float which all the values fit, as they do after autocast and .float()."""
    if data.dtype.kind != "f":
        return eps
    # Round numbers fit any type, so they are no evidence.
    digits = np.frexp(np.unique(data[np.isfinite(data) & (data != np.round(data, 3))]))[0].astype(np.float64)
    for bits, evidence in ((8, 32), (11, 32), (24, 1)):  # bfloat16, float16, float32
        if len(digits) >= evidence and not (digits * 2.0**bits % 1).any():
            return max(eps, 2.0 ** (1 - bits))
    return eps


class Judge:
    """Compares the results of one member in two runs."""

    def __init__(self, subject: Subject, base: Run, measure: bool) -> None:
        self.subject = subject
        nudged = []
        if measure and subject.floats:
            step = max(2.0**-20, 8 * float(np.finfo(base.x.dtype).eps))
            nudged = [subject.attempt(altered(base.batch, gain=1 + k * step)) for k in (1, 2, 3)]
        self.allowed = {name: self._allowance(name, base, nudged) for name in base.outputs}

    @staticmethod
    def _allowance(name: str, base: Run, nudged: list[Run | None]) -> tuple[float, float]:
        """An absolute allowance, and one relative to each cell."""
        data, eps, _ = base.outputs[name]
        size = _size(data)
        others = [run.outputs[name].data for run in nudged if run]
        if not eps:
            return 0.0, 0.0
        noise = 0.0  # stays so when there is nothing to measure with, as for token ids
        with np.errstate(all="ignore"):
            if len(others) == 3 and all(other.shape == data.shape for other in others):
                third = np.abs((others[2] - data) - 3 * (others[1] - others[0]))
                noise = float(third[third <= _JUMP * (size or 1)].max(initial=0))
            # Results that fit a short float only by luck stop fitting it once the input is nudged.
            eps = _precision(np.concatenate([array.ravel() for array in (data, *others)]), eps)
        floor = min(max((16 if noise else 128) * eps, 1e-13), 0.02)
        return max(_MARGIN * noise, floor * size), floor

    def excess(self, name: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The gaps between cells, with those that rounding explains set to 0."""
        absolute, relative = self.allowed[name]
        apart = gaps(a, b)
        if relative:
            apart[apart <= np.maximum(absolute, relative * np.nan_to_num(np.abs(a), posinf=0))] = 0
        return apart

    def differing(self, a: Run, at_a: np.ndarray, b: Run, at_b: np.ndarray) -> np.ndarray:
        """For members that stand at `at_a` in one run and `at_b` in another, whether their results differ."""
        found = np.zeros(len(at_a), bool)
        for name in a.outputs:
            data_a, data_b = a.outputs[name].data, b.outputs[name].data
            cut_a, cut_b = self.subject.offsets(a, name), self.subject.offsets(b, name)
            sizes, sizes_b = np.diff(cut_a)[at_a], np.diff(cut_b)[at_b]
            if data_a.shape[1:] != data_b.shape[1:]:
                found |= (sizes > 0) | (sizes_b > 0)
                continue
            found |= sizes != sizes_b
            sizes = sizes * (sizes == sizes_b)
            owners = np.repeat(np.arange(len(sizes)), sizes)
            steps = np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners]
            excess = self.excess(
                name, data_a[cut_a[at_a][owners] + steps], data_b[cut_b[at_b][owners] + steps]
            )
            found[owners[excess.any(axis=tuple(range(1, excess.ndim)))]] = True
        return found

    def differs(self, a: Run, at_a: int, b: Run, at_b: int) -> bool:
        return bool(self.differing(a, np.array([at_a]), b, np.array([at_b]))[0])

    def worst(self, a: Run, at_a: int, b: Run, at_b: int) -> tuple[str, tuple[int, ...] | None]:
        """The first output that differs, and its cell that differs most. None if the shapes differ."""
        for name in a.outputs:
            one, other = self.subject.piece(a, name, at_a), self.subject.piece(b, name, at_b)
            if one.shape != other.shape:
                if len(one) or len(other):
                    return name, None
            elif (excess := self.excess(name, one, other)).any():
                return name, tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
        raise AssertionError("worst is only for results that differ")
