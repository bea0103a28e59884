"""Signs in the data that a column or a row is no value. They work in any language."""

from itertools import pairwise

import numpy as np

from lodviz import kernels as K
from lodviz.inputs.readers.steps import Steps


def is_whole(x: np.ndarray) -> bool:
    return x.dtype.kind in "biu" or bool((x[:9] == x[:9].round()).all() and (x == x.round()).all())


def is_time(steps: Steps, x: np.ndarray) -> bool:
    """Whether numbers are dates (20260309, or time since 1970), or count the steps of each sequence."""
    if x.ndim > 1 or not steps.inside.any() or not (low := x.min()) >= 0 or np.isinf(high := x.max()):
        return False
    if 19000101 <= low < high <= 21001231 and is_whole(x) and (x % 100 <= 31).all():
        return bool((x // 100 % 100 <= 12).all())
    if any(0.9 * 10**digits < low < high < 2.2 * 10**digits for digits in (9, 12, 15, 18)):
        return True
    at = steps.lod.lengths.argmax()
    longest = np.sort(x[steps.lod.offsets[at] : steps.lod.offsets[at + 1]])
    gaps = np.diff(longest)
    is_even, in_order = np.ptp(gaps) <= 1e-6 * gaps[0], not goes_back(steps, x).any()
    if not gaps.all() or steps.inside.sum() < 2 or not (is_even or np.isin(x[:99], longest).all()):
        return False
    if steps.lod.sequences == 1:
        return bool(is_even and low <= 1 and len(x) > 4 and not in_order)
    rising = x[np.lexsort((x, steps.lod.row_ids))]
    if (rising == longest[steps.lod.positions]).all():  # every sequence starts with the same times
        return True
    is_shared = (1900 <= low < high <= 2100) or (not in_order and len(np.unique(x)) < len(x))
    return bool(is_shared and steps.inside.sum() > 2 and np.allclose(np.diff(rising)[steps.inside], gaps[0]))


def goes_back(steps: Steps, x: np.ndarray) -> np.ndarray:
    return (x[1:] < x[:-1]) & steps.inside


def is_label(steps: Steps, x: np.ndarray, repeats: int) -> bool:
    """Whether numbers differ between sequences, and never inside one."""
    changes = x[1:] != x[:-1]
    return (
        x.ndim == 1 and not (changes & steps.inside).any() and steps.inside.sum() >= repeats and changes.any()
    )


def fills(values: list[np.ndarray], padding: np.ndarray) -> bool:
    """Whether some values are all the same on these steps, and not on the others."""

    def is_constant(x: np.ndarray) -> bool:
        return len(x) > 0 and bool(((x == x[0]) | (x != x)).all())

    return any(
        is_constant(fill := x[padding])
        and (len(fill) > 1 or not (fill > 0).any())
        and not is_constant(x[~padding])
        for x in values
    )


def is_padded(steps: Steps, real: np.ndarray, side: str) -> bool:
    """Whether the other steps all lie on this side of the real ones."""
    return not goes_back(steps, real if side == "left" else ~real).any()


def pieces(steps: Steps, i: int, form: str) -> K.LoD | None:
    """How a column of lists would cut each sequence, if it fits them in this form."""
    sizes, lod = steps.lod.lengths, steps.cells.lod(i)
    if lod is None or steps.cells.kinds[i] != "numbers" or len(lod) > 1 or lod.sequences != len(sizes):
        return None
    is_per_step = form in ("positions", "sequence ids")
    x = steps[i] if is_per_step and i in steps else steps.cells[i]
    if x.size != len(x) or not is_whole(x) or (is_per_step and i not in steps) or (x < 0).any():
        return None
    x = x.ravel().astype(np.int64)
    if form == "positions":
        cut = runs(steps, x, 1)
        return cut if (x[cut.offsets[:-1]] == x[:1]).all() else None
    if form == "sequence ids":
        if goes_back(steps, x).any():
            return None
        if len(sizes) == 1 and len(x) and x[0] == 0 and x[-1] <= 2 * len(x):  # a number left out is empty
            return K.LoD.from_lengths([[x[-1] + 1], np.bincount(x)])
        return runs(steps, x, 0)
    counts = lod.lengths
    if form == "offsets":
        if not counts.all() or x[lod.offsets[:-1]].any():
            return None
        x, counts = np.diff(x)[Steps(steps.cells, lod).inside], counts - 1
    sums = np.diff(np.r_[0, x.cumsum()][np.r_[0, counts.cumsum()]])
    return K.LoD.from_lengths([counts, x]) if (x >= 0).all() and (sums == sizes).all() else None


def runs(steps: Steps, x: np.ndarray, gap: int) -> K.LoD:
    """Each sequence in pieces, inside which the numbers rise by `gap`."""
    starts = np.r_[True, (np.diff(x) != gap) | ~steps.inside][: len(x)]
    return K.LoD([np.r_[0, steps.counts(starts).cumsum()], np.r_[np.flatnonzero(starts), len(starts)]])


def totals(values: list[np.ndarray], ids: np.ndarray, is_odd: bool) -> np.ndarray:
    """The rows that add up the rows beside them. `is_odd` says that the last id is unlike the others."""
    count = len(ids)
    ends = np.r_[np.flatnonzero(ids[1:] != ids[:-1]) + 1, count]
    last_alone, first_alone = (ids == ids[-1]).sum() == 1, (ids == ids[0]).sum() == 1
    # A total of all, last or first; then one after each id, with that id or its own, perhaps before a total.
    layouts = [([0, count], -1, last_alone), ([0, count], 0, first_alone)]
    for bounds in ends, ends[:-1], ends[1::2] * (np.diff(ends)[::2] == 1).all():
        if 1 < len(bounds) <= count // 2 and np.diff(np.r_[0, bounds]).min() > 1:
            layouts.append((np.r_[0, bounds], -1, bounds[-1] >= count - 1))
    for bounds, side, is_apart in layouts:
        rows = np.array(bounds[:-1]) if side == 0 else np.array(bounds[1:]) - 1
        odds = [_odds(x, list(bounds), rows) for x in values if not np.isnan(x[rows]).all()]
        needed = (4 if is_odd and side else 15) if is_apart and min(odds, default=0) else 1000
        if max(odds, default=0) >= needed:
            return np.union1d(rows, [count - 1]) if bounds[-1] == count - 1 else rows
    means = [np.isclose(x[:-1].mean(), x[-1], 1e-4, 0) and np.ptp(x) > 0 for x in values if count > 3]
    return np.array([count - 1] * bool(is_odd and last_alone and means and all(means)), int)


def _odds(x: np.ndarray, bounds: list[int], rows: np.ndarray) -> float:
    """About how unlikely it is that these rows add up by chance, as 1, 2, 3 does. 0 if they do not add up."""
    odds = 1.0
    for (start, end), row in zip(pairwise(bounds), rows):
        part = x[start:end]
        if not abs(part.sum(dtype=float) - 2.0 * x[row]) <= 1e-6 * abs(x[row]) < np.inf:
            return 0
        units = np.rint(np.abs(part[part != 0]) * (1e6 if np.abs(part).max() < 1e9 else 1)).astype(np.int64)
        if len(units) > 2:
            odds = min(odds * units.sum() / 2 / max(np.gcd.reduce(units), 1), 1e9)
    return odds
