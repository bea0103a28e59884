"""Neighbours far longer, louder or quieter than any in x. Each search returns two cases that differ."""

import time

import numpy as np

from .layouts import Subsampled
from .probes import BatchResult, InBatch, altered, resized
from .rounding import Comparer, gaps

# A length that is kept as a share of the longest, n / longest * longest, need not come back as n.
# Beside these three, some n up to 8 falls short and some overshoots, in float32 and in float64.
_AWKWARD = (37, 43, 47)
_SHORT = np.arange(8, 0, -1)
_LONG = (67, 131, 263, 521, 1031, 2053, 4099)  # each is just past a power of two
# Nothing longer is tried after a call that took this many seconds. Many models change at 512 rows.
_PATIENCE, _USUAL_ROWS, _USUAL_PATIENCE = 1.0, 521, 10.0
_MOST_CELLS = 2**25

_LOUD, _FAR = 1e4, (3e6, 1e-8)
_STEPS = np.array([1.13, 1.29, 1.41, 1.57, 1.69])  # no ratio is a power of two, by which rounding would scale


def beside_long(comparer: Comparer, limit: int | None, notes: list[str]) -> tuple[InBatch, InBatch] | None:
    """Make the longest sequence longer and longer: up to `limit` rows, or for as long as that is cheap."""
    tester, base = comparer.tester, comparer.base
    own = tester.everyone[(tester.lengths > 0) & (tester.lengths < _AWKWARD[0])][:3]
    short = _SHORT + tester.shortest - 1
    made_up = resized(np.repeat(tester.everyone[[tester.lengths.argmax()]], len(short)), short)
    top = limit or max(_LONG[-1], int(tester.lengths.max()) + tester.more_rows)
    few = np.concatenate([own, made_up[top >= short]])
    if not (first := tester.attempt(few)):  # f may need more rows than these have
        few = tester.everyone[[tester.lengths.argmax()]]
        if not (first := tester.attempt(few)):
            return None
    if any(isinstance(layouts[0], Subsampled) for layouts in tester.layouts.values()):
        # A stride reaches the padding at some lengths only, and only a run alone shows the real rows.
        for at in range(len(few)):
            if (alone := tester.attempt(few[[at]])) and comparer.differs(
                InBatch(alone, 0), InBatch(first, at)
            ):
                return InBatch(alone, 0), InBatch(first, at)
    cells = base.x.data.size + sum(tester.rows(base, name).data.size for name in tester.layouts)
    cells_a_step = cells / base.x.lod.rows * tester.sequences_in(tester.added_sequence)
    seconds = 0.0
    for length in [*(length for length in (*_AWKWARD, *_LONG) if tester.shortest < length < top), top]:
        patience = _USUAL_PATIENCE if length <= _USUAL_ROWS else _PATIENCE
        if not limit and (seconds > patience or length * cells_a_step > _MOST_CELLS):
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


def beside_loud(comparer: Comparer) -> tuple[InBatch, InBatch] | None:
    """Scale the neighbours. That shows a faint leak, and a floor or a scale that the whole batch sets."""
    tester, base = comparer.tester, comparer.base
    if not comparer.scalable or (tester.floats and tester.x.dtype.itemsize < 4):
        return None
    odd = np.arange(len(base.batch)) % 2 == 1
    between = np.concatenate([tester.added_sequence, base.batch, tester.added_sequence])
    ends = np.r_[True, np.zeros(len(base.batch), bool), True]
    trials = [(base.batch, odd), (base.batch, ~odd)] if odd.any() else [(between, ends)]
    for batch, scaled, gain in [*((*trial, _LOUD) for trial in trials), *((between, ends, g) for g in _FAR)]:
        if not (run := tester.attempt(altered(batch, scaled, gain=gain))):
            continue
        kept = np.flatnonzero(~scaled)
        for at in kept[comparer.differing(base, batch["seq"][kept], run, kept)][:1]:
            before, after = InBatch(base, int(batch["seq"][at])), InBatch(run, int(at))
            if (gain == _LOUD and _beyond_rounding(comparer, before, after)) or _follows(
                comparer, before, after
            ):
                return before, after
    return None


def _beyond_rounding(comparer: Comparer, before: InBatch, after: InBatch) -> bool:
    """Rounding grows at most in proportion to the neighbours."""
    name, cell = comparer.worst(before, after)
    if cell is None or not comparer.allowed[name].unit:
        return False
    gap = gaps(*(comparer.tester.piece(run, name, at) for run, at in (before, after)))[cell]
    if np.isfinite(gap):
        return bool(gap > comparer.allowed[name].unit * _LOUD)
    # Values that overflow in f on their own are no fair test of it.
    alone = comparer.tester.attempt(_loudest(after.run))
    return alone is not None and bool(np.isfinite(comparer.tester.rows(alone, name).data).all())


def _loudest(run: BatchResult) -> np.ndarray:
    sizes = np.nan_to_num(np.abs(run.x.data)).reshape(len(run.x.data), -1).max(axis=1)
    at = int(sizes.argmax())
    for level in reversed(list(run.x.lod)):
        at = int(np.searchsorted(level, at, "right")) - 1
    return run.batch[[at]]


def _follows(comparer: Comparer, before: InBatch, after: InBatch) -> bool:
    """A leak follows the neighbours' size smoothly. Rounding jumps about, or stands still."""
    tester, batch = comparer.tester, after.run.batch
    name, cell = comparer.worst(before, after)
    if cell is None:
        return False
    first, scaled = tester.piece(after.run, name, after.at), batch["gain"] != 1
    values = [first[cell]]
    for step in _STEPS:
        run = tester.attempt(altered(batch, scaled, gain=batch["gain"][scaled] * step))
        if not run or (piece := tester.piece(run, name, after.at)).shape != first.shape:
            return False
        values.append(piece[cell])
    with np.errstate(all="ignore"):
        slopes = np.diff(np.array(values, complex).real) / np.diff(_STEPS, prepend=1)
        shares = slopes / slopes.mean()
    return bool(((shares > 0.4) & (shares < 2)).all())
