"""`causal=True`: keep a sequence's first rows, change the rest, and see whether their results move."""

import numpy as np

from ..tensor.errors import InputError
from .probes import NO_CAP, REDRAWN, SHIFTED, InBatch, altered, resized
from .report import Finding, numbers, one_line, place
from .rounding import Comparer

_SEQUENCES = 2  # of x, besides a longer one that is made up
_LONGER = 70  # rows, for a window or a chunk that x's own sequences are too short to show
_CUTS = 16  # a longer sequence is cut at a sample of this many rows
_ADVICE = (
    "Look for a missing causal mask, a window that is centred, a backward direction, or a statistic "
    "of the whole sequence."
)


class ReadAheadCheck:
    """Each sequence is run alone, so that a leak from a neighbour is not taken for one from a later row."""

    def __init__(self, comparer: Comparer, notes: list[str], lookahead: int) -> None:
        self.lookahead = lookahead  # the later rows that a row may read
        self.comparer, self.tester, self.notes = comparer, comparer.tester, notes
        self.comparisons = 0
        self.names = [name for name in self.tester.layouts if self.tester.by_row(comparer.base, name)]
        if not self.names:
            raise InputError(
                "check_batching: causal=True needs a result with a row for each row of x, but f returns "
                "fewer. Return the rows from before they are pooled or subsampled."
            )
        if skipped := [name for name in self.tester.layouts if name not in self.names]:
            notes.append(f"Not checked for reading ahead, having no row for each row: {', '.join(skipped)}.")

    def finding(self, limit: int | None) -> tuple[Finding, InBatch, InBatch] | None:
        """The first leak found, and the two runs that show it."""
        tester = self.tester
        own = tester.everyone[np.argsort(-tester.lengths, kind="stable")[:_SEQUENCES]]
        longer = resized(own[:1], length := min(_LONGER + self.lookahead, limit or NO_CAP))
        for member in [*own[:, None], *([longer] if tester.lengths.max() < length else [])]:
            if not (run := tester.attempt(member)):
                continue
            whole, rows = InBatch(run, 0), run.x.lod.rows - self.lookahead
            spread = np.random.default_rng(0).permutation(np.arange(4, rows))[: _CUTS - 4]
            for compared in sorted({1, 2, 3, rows - 1, *spread.tolist()} & set(range(1, rows))):
                kept = compared + self.lookahead
                if changed := self._moved(whole, kept, compared):
                    return self._explained(whole, changed, kept)
        return None

    def _moved(self, whole: InBatch, kept: int, compared: int) -> InBatch | None:
        """The sequence, changed or cut after `kept` rows, if that moves its first `compared` results."""
        member, flat = whole.run.batch, len(whole.run.x.lod) == 1
        variants = [altered(member, values=REDRAWN, kept=kept)]
        variants += [altered(member, values=SHIFTED, kept=kept)] * self.tester.floats
        variants += [altered(member, cap=kept, kept=kept)] * flat
        for variant in variants:
            if run := self.tester.attempt(variant):
                self.comparisons += 1
                if self._first_moved(whole, InBatch(run, 0), compared):
                    return InBatch(run, 0)
        return None

    def _first_moved(self, a: InBatch, b: InBatch, rows: int) -> tuple[str, tuple[int, ...]] | None:
        """An output, and the worst cell of its earliest row that differs."""
        for name in self.names:
            one, other = (self.tester.piece(case.run, name, 0)[:rows] for case in (a, b))
            one = one[: len(other)]
            if one.shape == other.shape and (excess := self.comparer.excess(name, one, other)).any():
                row = int(np.argwhere(excess)[0, 0])
                return name, (row, *map(int, np.unravel_index(excess[row].argmax(), excess.shape[1:])))
        return None

    def _explained(self, whole: InBatch, changed: InBatch, kept: int) -> tuple[Finding, InBatch, InBatch]:
        found = self._first_moved(whole, changed, kept - self.lookahead)
        assert found is not None
        name, cell = found
        # Keep more and more rows, to find the last one that this row reads.
        far, beyond = kept, whole.run.x.lod.rows
        while beyond - far > 1:
            middle = (far + beyond) // 2
            far, beyond = (middle, beyond) if self._moved(whole, middle, cell[0] + 1) else (far, middle)
        before, after = (self.tester.piece(case.run, name, 0) for case in (whole, changed))
        one, two = numbers(before[cell], after[cell])
        member = whole.run.batch[0]
        seq = int(member["seq"])
        which = f"sequence {seq}" + f", made {whole.run.x.lod.lengths.max()} rows long," * bool(
            member["grow"]
        )
        how = "change" if changed.run.x.lod == whole.run.x.lod else "are cut off"
        summary = (
            f"Result of {which} depends on later rows, as far as row {far}: {place(name, cell, before)} "
            f"is {one}, but {two} when the rows from {kept} on {how}."
        )
        listings = [
            f"  {one_line(case.run.x.data)} gives {one_line(piece)}"
            for case, piece in ((whole, before), (changed, after))
        ]
        details = "\n".join(["Example:", *listings, _ADVICE])
        return Finding("future", summary, details, seq, cell[0], None, whole.run.x), changed, whole
