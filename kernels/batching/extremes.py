"""Neighbours far longer, larger or smaller than any in x. Each search returns two cases that differ."""

import time

import numpy as np

from .batches import altered, resized
from .layouts import Subsampled, item_offsets
from .rounding import Comparer, gaps
from .tester import BatchResult, InBatch, Pair

# Some models store a length n as n / longest, and n / longest * longest may not give n back.
# With these three as the longest, some n up to 8 rounds down and some up, in float32 and in float64.
_AWKWARD = (37, 43, 47)
_SHORT = np.arange(8, 0, -1)
_LONG = (67, 131, 263, 521, 1031, 2053, 4099)  # each is just past a power of two
# Nothing longer is tried after a slow call. Many models change at 512 rows, so we wait longer up to there.
_SLOW_SECONDS, _USUAL_ROWS, _USUAL_SLOW_SECONDS = 1.0, 521, 10.0
_MOST_CELLS = 2**25

_LARGE_SCALE, _EXTREME_SCALES = 1e4, (3e6, 1e-8)
_STEPS = np.array([1.13, 1.29, 1.41, 1.57, 1.69])  # no ratio is a power of two, by which rounding would scale


def beside_long(comparer: Comparer, limit: int | None, notes: list[str]) -> Pair | None:
    """Make the longest sequence longer and longer: up to `limit` rows, or for as long as that is cheap."""
    tester, base = comparer.tester, comparer.base
    own = tester.whole_batch[(tester.lengths > 0) & (tester.lengths < _AWKWARD[0])][:3]
    short = _SHORT + tester.shortest - 1
    made_up = resized(np.repeat(tester.longest_sequence, len(short)), short)
    top = limit or max(_LONG[-1], int(tester.lengths.max()) + tester.more_rows)
    # The second attempt is for an f that needs more rows than the short sequences have.
    first = tester.attempt(np.r_[own, made_up[top >= short]]) or tester.attempt(tester.longest_sequence)
    if not first:
        return None
    few = first.batch
    if any(isinstance(layouts[0], Subsampled) for layouts in tester.layouts.values()):
        # A stride reaches the padding at some lengths only, and only a run alone shows the real rows.
        for at in range(len(few)):
            if (alone := tester.attempt_at(few[[at]], 0)) and comparer.difference(alone, InBatch(first, at)):
                return alone, InBatch(first, at)
    cells = base.x.data.size + sum(base.rows(name).data.size for name in tester.layouts)
    inner_sequences = np.diff(item_offsets(base.x.lod)[-2])[tester.lengths.argmax()]
    cells_a_step = cells / base.x.lod.rows * inner_sequences
    seconds = 0.0
    for length in [*(length for length in (*_AWKWARD, *_LONG) if tester.shortest < length < top), top]:
        slow = _USUAL_SLOW_SECONDS if length <= _USUAL_ROWS else _SLOW_SECONDS
        if not limit and (seconds > slow or length * cells_a_step > _MOST_CELLS):
            notes.append(f"Longer sequences would be slow or large. To try them, pass longest={length}.")
            return None
        kept = np.arange(len(few) if length <= _AWKWARD[-1] else 1)
        start = time.perf_counter()
        run = tester.attempt(np.concatenate([few[kept], resized(tester.added_sequence, length)]))
        seconds = time.perf_counter() - start
        if run is None:
            notes.append(f"Not checked with a sequence of {length:,} rows, where f raised {tester.failure}")
            return None
        differing = comparer.differing(first, kept, run, kept, growth=run.x.lod.rows / base.x.lod.rows)
        if differing.any():
            return InBatch(first, int(differing.argmax())), InBatch(run, int(differing.argmax()))
    return None


def beside_scaled(comparer: Comparer) -> Pair | None:
    """Scale the neighbours. That shows a small leak, and a floor or a scale that the whole batch sets."""
    tester, base = comparer.tester, comparer.base
    if not comparer.scalable or (tester.floats and tester.x.dtype.itemsize < 4):
        return None
    odd = np.arange(len(base.batch)) % 2 == 1
    between = np.concatenate([tester.added_sequence, base.batch, tester.added_sequence])
    ends = np.r_[True, np.zeros(len(base.batch), bool), True]
    large = [(base.batch, odd), (base.batch, ~odd)] if odd.any() else [(between, ends)]
    trials = [(*each, _LARGE_SCALE) for each in large] + [(between, ends, each) for each in _EXTREME_SCALES]
    for batch, scaled, scale in trials:
        if not (run := tester.attempt(altered(batch, scaled, scale=scale))):
            continue
        kept = np.flatnonzero(~scaled)
        for at in kept[comparer.differing(base, batch["seq"][kept], run, kept)][:1]:
            before, after = InBatch(base, int(batch["seq"][at])), InBatch(run, int(at))
            if _is_leak(comparer, before, after, scale):
                return before, after
    return None


def _is_leak(comparer: Comparer, before: InBatch, after: InBatch, scale: float) -> bool:
    """Whether a difference beside scaled neighbours is more than their larger rounding errors."""
    name, cell, one, other = comparer.worst(before, after)
    if not cell:
        return False
    if scale == _LARGE_SCALE and (rounding := comparer.allowed[name].unit):
        if np.isfinite(gap := gaps(one, other)[cell]):
            if gap > rounding * scale:  # rounding grows at most in proportion to the neighbours
                return True
        # An overflow counts only if the largest neighbour does not also overflow alone.
        elif (alone := comparer.tester.attempt(_largest_member(after.run))) and (
            np.isfinite(alone.rows(name).data).all()
        ):
            return True
    return _follows_the_scale(after, name, cell)


def _largest_member(run: BatchResult) -> np.ndarray:
    row = np.nan_to_num(np.abs(run.x.data)).reshape(len(run.x.data), -1).max(axis=1).argmax()
    return run.batch[[np.searchsorted(item_offsets(run.x.lod)[-1], row, "right") - 1]]


def _follows_the_scale(case: InBatch, name: str, cell: tuple[int, ...]) -> bool:
    """A leak changes smoothly with the neighbours' size. Rounding jumps about, or does not change."""
    batch, first = case.run.batch, case.piece(name)
    scaled, values = batch["scale"] != 1, [first[cell]]
    for step in _STEPS:
        again = case.run.tester.attempt_at(
            altered(batch, scaled, scale=batch["scale"][scaled] * step), case.at
        )
        if not again or again.piece(name).shape != first.shape:
            return False
        values.append(again.piece(name)[cell])
    with np.errstate(all="ignore"):
        slopes = np.diff(np.array(values, complex).real) / np.diff(_STEPS, prepend=1)
        shares = slopes / slopes.mean()
    return bool(((shares > 0.4) & (shares < 2)).all())
