"""The search for two batches in which one sequence gets different results."""

from collections.abc import Iterator

import numpy as np

from .batches import REDRAWN, SAME, SHIFTED, altered
from .causes import CauseFinder
from .extremes import beside_long, beside_scaled
from .layouts import item_offsets
from .read_ahead import ReadAheadCheck
from .report import Evidence, Finding
from .rounding import Comparer
from .tester import BatchResult, InBatch, Pair, Tester

_ALONE = 24  # in a larger batch, a sample of this many sequences is run alone
_EXPLAINED = 3  # the most sequences that get a finding of their own
_EMPTY_LAST = "an empty sequence at the end"
_ADVICE = {
    "empty": "Take the number of sequences from the LoD, and not from the largest sequence id plus 1.",
    "error": "If f uses something with a row for each sequence, pass that too: check_batching(f, x, h0).",
    "random": "Nothing can be said about its batching. Turn dropout off (model.eval()) and reset any state.",
}


class Search:
    def __init__(
        self, tester: Tester, tolerance: tuple[float, float] | None, limit: int | None, shortest: int | None
    ) -> None:
        self.tester, self.limit, self.shortest = tester, limit, shortest or 1
        self.base = tester.run(tester.whole_batch)
        if shortest:
            tester.shortest = shortest
        else:
            tester.find_shortest()
        tester.find_layouts(self.base)
        self.took_changed_neighbour = False
        self.comparer = Comparer(tester, self.base, tolerance)
        self.notes: list[str] = []
        self.errors: list[Evidence] = []
        self.affected = np.zeros(len(tester.x), bool)  # the sequences whose results have changed
        self.pairs: list[Pair] = []

    def findings(self, lookahead: int | None) -> list[Evidence]:
        """`lookahead` is None where rows may read any later ones."""
        future = None if lookahead is None else ReadAheadCheck(self.comparer, self.notes, lookahead)
        # Randomness is tested first, or its noise would be measured as rounding.
        if not (found := self._randomness(self.base, 2)):
            self.comparer.measure()
            found = self._leaks()
        if future and not any(finding.cause == "random" for finding, _ in found):
            found += future.search(self.limit)
        self._note_what_was_seen()
        if not found and (reason := self._why_unchecked(future)):
            return [(Finding("unchecked", f"Nothing was checked, because {reason}"), None)]
        return found

    def _why_unchecked(self, future: ReadAheadCheck | None) -> str:
        tester = self.tester
        results = {name: self.base.rows(name).data for name in tester.layouts}
        if not any(all(data.shape[1:]) for data in results.values()):
            return "f returns no numbers for x."
        for name, data in results.items():
            if data.size and not np.isfinite(data).any():
                return f"every number in {name} is NaN or infinite, which would hide any leak."
        if not self.took_changed_neighbour:
            return f"f raised an error whenever a neighbour changed. The last was {tester.failure}"
        if future and not future.comparisons:
            return "f took no changed sequence alone that was long enough to show reading ahead."
        return ""

    def _leaks(self) -> list[Evidence]:
        tester, comparer = self.tester, self.comparer
        for probe in self._probes():
            self._compare(*probe)
        # They are compared again, because a later batch can show that a result has another layout.
        pairs = [pair for pair in self.pairs if comparer.difference(*pair)]
        if not pairs and (pair := beside_scaled(comparer) or beside_long(comparer, self.limit, self.notes)):
            pairs = [pair]
        tester.settle_layouts()
        if not pairs and tester.shortest == 1:
            batch = np.concatenate([self.base.batch, altered(tester.longest_sequence, max_rows=0)])
            self._compare(_EMPTY_LAST, batch, self.base.batch["seq"], False)
            pairs = [pair for pair in self.pairs if comparer.difference(*pair)]
        # Dropout with a low rate can pass the first test, and look like a leak.
        if pairs and (random := self._randomness(self.base, 4) or self._randomness(pairs[0][1].run, 4)):
            return random
        found = [CauseFinder(comparer, *pair).evidence() for pair in pairs]
        if pairs and (total := int(self.affected.sum())) > len(found):
            self.notes.append(f"The results of {total:,} of the {len(self.affected):,} sequences changed.")
        return self.errors[:1] + found

    def _note_what_was_seen(self) -> None:
        tester = self.tester
        if tester.changes_input:
            self.notes.append("f changes its input in place. It was given copies, so x is as it was.")
        if any(np.isnan(self.base.rows(name).data).any() for name in tester.layouts):
            self.notes.append("Some results are NaN. A leak into a cell that is always NaN cannot be seen.")
        for name in tester.left_padded:
            self.notes.append(f"The padding of {name} is on the left, so its last rows were compared.")
        if tester.shortest > self.shortest:
            self.notes.append(f"f needs {tester.shortest:,} rows to run, so no made-up sequence had fewer.")

    def _probes(self) -> Iterator[tuple[str, np.ndarray, np.ndarray, bool]]:
        """Each is a description, a batch, where x's own sequences are in it, and whether f must take it."""
        batch, count = self.base.batch, len(self.base.batch)
        everyone, sizes = np.arange(count), np.diff(item_offsets(self.base.x.lod)[-1])
        shuffled = np.random.default_rng(0).permutation(count)
        if count > 1:
            ends = [0, count - 1, int(sizes.argmin()), int(sizes.argmax())]
            for seq in sorted(list(dict.fromkeys([*ends, *shuffled[:_ALONE].tolist()]))[:_ALONE]):
                what = f"sequence {seq} alone" if sizes[seq] else "an empty sequence alone"
                yield what, batch[[seq]], everyone[:1], bool(self.tester.lengths[seq] >= self.shortest)
            for order in (everyone[::-1], np.roll(everyone, 1), shuffled)[: count - 1]:
                yield "the sequences in another order", batch[order], everyone, True
        # Two sequences fall on different sides of at least one bit of their numbers.
        for bit in range(min((count - 1).bit_length(), 4)):
            for side in (0, 1):
                changed = (everyone >> bit) & 1 == side
                yield "changed values", altered(batch, changed, values=REDRAWN), everyone[~changed], False
        # Equal lengths hide padding, sorted ones hide a sort, and a lone sequence hides everything.
        added_sequence = self.tester.added_sequence
        longer, short = (
            altered(added_sequence, added_rows=self.tester.more_rows),
            altered(added_sequence, max_rows=1),
        )
        yield "a longer sequence", np.concatenate([batch, longer]), everyone, False
        yield "a longer sequence", np.concatenate([short, longer, batch]), everyone + 2, False
        yield "more sequences", np.concatenate([added_sequence, batch, short]), everyone + 1, False
        # Code that looks for a drop in position ids misses the boundary after a sequence of one row.
        yield "sequences of one row", np.insert(batch, everyone, short[0]), 2 * everyone + 1, False
        if self.tester.floats:
            shifted = altered(added_sequence, values=SHIFTED)
            yield "larger values", np.concatenate([shifted, batch, shifted]), everyone + 1, False

    def _compare(self, what: str, batch: np.ndarray, kept: np.ndarray, required: bool) -> None:
        if not (run := self.tester.attempt(batch)):
            return self._note_failure(what, batch, required)
        self.took_changed_neighbour |= bool((batch["values"] != SAME).any())
        sequences = batch["seq"][kept]
        new = self.comparer.differing(self.base, sequences, run, kept) & ~self.affected[sequences]
        self.affected[sequences[new]] = True
        for seq, at in zip(sequences[new], kept[new][: _EXPLAINED - len(self.pairs)]):
            self.pairs.append((InBatch(self.base, int(seq)), InBatch(run, int(at))))

    def _note_failure(self, what: str, batch: np.ndarray, required: bool) -> None:
        tester, last = self.tester, int(batch["seq"][-1])
        if tester.wrong_shape and (what == _EMPTY_LAST or (required and tester.lengths[last] == 0)):
            summary = "f loses an empty sequence at the end of the batch: its result has no place for it."
            self.errors.append((Finding("empty", summary, _ADVICE["empty"]), None))
        elif required:
            summary = f"f works on x, but fails on {what}, with {tester.failure}"
            seq = last if len(batch) == 1 else None
            self.errors.append((Finding("error", summary, _ADVICE["error"], seq), None))
        elif not any(what in note for note in self.notes):
            self.notes.append(f"Not checked with {what}, where f raised {tester.failure}")

    def _randomness(self, run: BatchResult, repeats: int) -> list[Evidence]:
        """Run the same batch again, and see whether the results change."""
        everyone = np.arange(len(run.batch))
        for _ in range(repeats):
            if not (again := self.tester.attempt(run.batch)):
                observed, pair = f"the second time, it raised {self.tester.failure}", None
            elif (differing := self.comparer.differing(run, everyone, again, everyone)).any():
                at = int(differing.argmax())
                pair = InBatch(run, at), InBatch(again, at)
                difference = self.comparer.worst(*pair)
                observed = f"{difference.name} changed its shape"
                if difference.cell:
                    one, two = difference.numbers
                    observed = f"row {difference.cell[0]} of sequence {at} was {one}, and then {two}"
            else:
                continue
            summary = f"f is random, or keeps state between calls. Given the same batch twice, {observed}."
            return [(Finding("random", summary, _ADVICE["random"]), pair)]
        return []
