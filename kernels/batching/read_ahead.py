"""`causal=True`: keep a sequence's first rows, change the rest, and see whether the first results change."""

import numpy as np

from ..tensor.errors import InputError
from .batches import NO_LIMIT, REDRAWN, SHIFTED, altered, resized
from .report import Difference, Evidence, Finding, one_line
from .rounding import Comparer
from .tester import InBatch

_SEQUENCES = 2  # of x, besides a longer one that is made up
_LONGER = 70  # rows, for a window or a chunk that x's own sequences are too short to show
_CUTS = 16  # the most places at which one sequence is cut
_ADVICE = (
    "Look for a missing causal mask, a window that is centred, a backward direction, or a statistic "
    "of the whole sequence."
)


class ReadAheadCheck:
    """Each sequence is run alone, so that a leak from a neighbour is not taken for one from a later row."""

    def __init__(self, comparer: Comparer, notes: list[str], lookahead: int) -> None:
        self.lookahead = lookahead  # the later rows that a row may read
        self.comparer, self.tester = comparer, comparer.tester
        self.comparisons = 0
        self.names = [name for name in self.tester.layouts if comparer.base.by_row(name)]
        if not self.names:
            raise InputError(
                "check_batching: causal=True needs a result with a row for each row of x, but f returns "
                "fewer. Return the rows from before they are pooled or subsampled."
            )
        if skipped := [name for name in self.tester.layouts if name not in self.names]:
            notes.append(f"Not checked for reading ahead, having no row for each row: {', '.join(skipped)}.")

    def search(self, limit: int | None) -> list[Evidence]:
        """The first leak found, if any."""
        tester = self.tester
        own = tester.whole_batch[np.argsort(-tester.lengths, kind="stable")[:_SEQUENCES]]
        longer = resized(own[:1], length := min(_LONGER + self.lookahead, limit or NO_LIMIT))
        for member in [*own[:, None], *([longer] if tester.lengths.max() < length else [])]:
            if not (whole := tester.attempt_at(member, 0)):
                continue
            rows = whole.run.x.lod.rows - self.lookahead
            spread = np.random.default_rng(0).permutation(np.arange(4, rows))[: _CUTS - 4]
            for compared in sorted({1, 2, 3, rows - 1, *spread.tolist()} & set(range(1, rows))):
                if found := self._change_later_rows(whole, compared + self.lookahead, compared):
                    return [self._explained(whole, *found)]
        return []

    def _change_later_rows(
        self, whole: InBatch, kept: int, compared: int
    ) -> tuple[InBatch, Difference] | None:
        """The sequence, changed or cut after `kept` rows, if that changes its first `compared` results."""
        member = altered(whole.run.batch, kept_rows=kept)
        variants = [altered(member, values=REDRAWN)]
        variants += [altered(member, values=SHIFTED)] * self.tester.floats
        variants += [altered(member, max_rows=kept)] * (len(whole.run.x.lod) == 1)
        for variant in variants:
            if changed := self.tester.attempt_at(variant, 0):
                self.comparisons += 1
                if difference := self._earliest_difference(whole, changed, compared):
                    return changed, difference
        return None

    def _earliest_difference(self, a: InBatch, b: InBatch, rows: int) -> Difference | None:
        """The worst cell in the earliest of the first `rows` rows that differs."""
        for name in self.names:
            other = b.piece(name)[:rows]
            one = a.piece(name)[: len(other)]
            if one.shape == other.shape and (excess := self.comparer.excess(name, one, other)).any():
                row = int(np.argwhere(excess)[0, 0])
                cell = (row, *map(int, np.unravel_index(excess[row].argmax(), excess.shape[1:])))
                return Difference(name, cell, a.piece(name), b.piece(name))
        return None

    def _explained(self, whole: InBatch, changed: InBatch, difference: Difference) -> Evidence:
        # A binary search on the rows kept finds the last row that this row reads.
        far = kept = int(changed.member["kept_rows"])
        beyond = whole.run.x.lod.rows
        while beyond - far > 1:
            middle = (far + beyond) // 2
            reads_it = self._change_later_rows(whole, middle, difference.cell[0] + 1)
            far, beyond = (middle, beyond) if reads_it else (far, middle)
        before, after = difference.numbers
        how = "change" if changed.run.x.lod == whole.run.x.lod else "are cut off"
        summary = (
            f"Result of {whole.name} depends on later rows, as far as row {far}: {difference.place} "
            f"is {before}, but {after} when the rows from {kept} on {how}."
        )
        listings = [
            f"  {one_line(case.run.x.data)} gives {one_line(case.piece(difference.name))}"
            for case in (whole, changed)
        ]
        details, seq = "\n".join(["Example:", *listings, _ADVICE]), int(whole.member["seq"])
        return Finding("future", summary, details, seq, difference.cell[0], None, whole.run.x), (
            changed,
            whole,
        )
