"""The search for two batches in which one sequence gets different results."""

from collections.abc import Iterator

import numpy as np

from .causes import CauseFinder
from .extremes import beside_long, beside_loud
from .layouts import item_offsets
from .probes import REDRAWN, SAME, SHIFTED, BatchResult, InBatch, Tester, altered
from .read_ahead import ReadAheadCheck
from .report import Finding, numbers
from .rounding import Comparer

_ALONE = 24  # in a larger batch, a sample of this many sequences is run alone
_EXPLAINED = 3
_EMPTY_LAST = "an empty sequence at the end"

# A finding, and the two cases that show it. An error has none.
Evidence = tuple[Finding, InBatch, InBatch] | tuple[Finding]


class Search:
    def __init__(
        self, tester: Tester, tolerance: tuple[float, float] | None, limit: int | None, shortest: int | None
    ) -> None:
        self.tester, self.limit, self.least_alone = tester, limit, shortest or 1
        self.everyone = np.arange(len(tester.x))
        self.sizes = np.diff(item_offsets(tester.x.lod)[-1])
        self.base = tester.run(tester.everyone)
        if shortest:
            tester.shortest = shortest
        else:
            tester.find_shortest()
        tester.find_layouts(self.base)
        self.took_changed_neighbour = False
        self.comparer = Comparer(tester, self.base, tolerance)
        self.notes: list[str] = []
        self.errors: list[Finding] = []
        self.affected = np.zeros(len(tester.x), bool)
        self.evidence: list[tuple[InBatch, InBatch]] = []

    def findings(self, lookahead: int | None) -> list[Evidence]:
        """`lookahead` is None where rows may read any later ones."""
        future = None if lookahead is None else ReadAheadCheck(self.comparer, self.notes, lookahead)
        # Before rounding is measured, or a random f would pass its noise off as rounding.
        if not (found := self._randomness(self.base, 2)):
            self.comparer.measure()
            found = self._leaks()
        if future and not any(each[0].cause == "random" for each in found):
            found += filter(None, [future.finding(self.limit)])
        self._note_what_was_seen()
        if not found and (reason := self._why_unchecked(future)):
            found = [(Finding("unchecked", f"Nothing was checked, because {reason}"),)]
        return found

    def _why_unchecked(self, future: ReadAheadCheck | None) -> str:
        tester = self.tester
        results = {name: tester.rows(self.base, name).data for name in tester.layouts}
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
        for what, batch, kept, required in self._probes():
            self._compare(what, batch, kept, required)
        # A later batch can show a result to be laid out otherwise, and so clear an earlier one.
        evidence = [pair for pair in self.evidence if self.comparer.differs(*pair)]
        if not evidence and (
            pair := beside_loud(self.comparer) or beside_long(self.comparer, self.limit, self.notes)
        ):
            evidence = [pair]
        self.tester.freeze()
        if not evidence and self.tester.shortest == 1:
            empty = altered(self.tester.added_sequence, values=SAME, cap=0)
            self._compare(_EMPTY_LAST, np.concatenate([self.base.batch, empty]), self.everyone, False)
            evidence = [pair for pair in self.evidence if self.comparer.differs(*pair)]
        # Dropout that seldom fires can pass the first test, and look like a leak.
        if evidence and (random := self._randomness(self.base, 4) or self._randomness(evidence[0][1].run, 4)):
            return random
        found: list[Evidence] = [CauseFinder(self.comparer, *pair).finding() for pair in evidence]
        if evidence and (total := int(self.affected.sum())) > len(found):
            self.notes.append(f"The results of {total:,} of the {len(self.affected):,} sequences changed.")
        return [*((error,) for error in self.errors[:1]), *found]

    def _note_what_was_seen(self) -> None:
        tester = self.tester
        if tester.changes_input:
            self.notes.append("f changes its input in place. It was given copies, so x is as it was.")
        if any(np.isnan(tester.rows(self.base, name).data).any() for name in tester.layouts):
            self.notes.append("Some results are NaN. A leak into a cell that is always NaN cannot be seen.")
        for name in tester.pads_left:
            self.notes.append(f"The padding of {name} is on the left, so its last rows were compared.")
        if tester.shortest > self.least_alone:
            self.notes.append(f"f needs {tester.shortest:,} rows to run, so no made-up sequence had fewer.")

    def _probes(self) -> Iterator[tuple[str, np.ndarray, np.ndarray, bool]]:
        """Each is a description, a batch, where x's own sequences are in it, and whether f must take it."""
        batch, everyone, count = self.base.batch, self.everyone, len(self.everyone)
        shuffled = np.random.default_rng(0).permutation(count)
        if count > 1:
            ends = [0, count - 1, int(self.sizes.argmin()), int(self.sizes.argmax())]
            for seq in sorted(list(dict.fromkeys([*ends, *shuffled[:_ALONE].tolist()]))[:_ALONE]):
                what = f"sequence {seq} alone" if self.sizes[seq] else "an empty sequence alone"
                yield what, batch[[seq]], everyone[:1], bool(self.tester.lengths[seq] >= self.least_alone)
            for order in (everyone[::-1], np.roll(everyone, 1), shuffled)[: count - 1]:
                yield "the sequences in another order", batch[order], everyone, True
        # Two sequences fall on different sides of at least one bit of their numbers.
        for bit in range(min((count - 1).bit_length(), 4)):
            for side in (0, 1):
                changed = (everyone >> bit) & 1 == side
                yield "changed values", altered(batch, changed, values=REDRAWN), everyone[~changed], False
        # Equal lengths hide padding, sorted ones hide a sort, and a lone sequence hides everything.
        added_sequence = self.tester.added_sequence
        longer, short = altered(added_sequence, grow=self.tester.more_rows), altered(added_sequence, cap=1)
        yield "a longer sequence", np.concatenate([batch, longer]), everyone, False
        yield "a longer sequence", np.concatenate([short, longer, batch]), everyone + 2, False
        yield "more sequences", np.concatenate([added_sequence, batch, short]), everyone + 1, False
        # Where a sequence has one row, its position never rises, so it never falls at the next one's start.
        yield "sequences of one row", np.insert(batch, everyone, short[0]), 2 * everyone + 1, False
        if self.tester.floats:
            shifted = altered(added_sequence, values=SHIFTED)
            yield "larger values", np.concatenate([shifted, batch, shifted]), everyone + 1, False

    def _compare(self, what: str, batch: np.ndarray, kept: np.ndarray, required: bool) -> None:
        run = self.tester.attempt(batch)
        if (
            run is None
            and self.tester.wrong_shape
            and (required or what == _EMPTY_LAST)
            and self._ends_empty(batch)
        ):
            summary = "f loses an empty sequence at the end of the batch: its result has no place for it."
            advice = "Take the number of sequences from the LoD, and not from the largest sequence id plus 1."
            self.errors.append(Finding("empty", summary, advice))
        elif run is None and required:
            summary = f"f works on x, but fails on {what}, with {self.tester.failure}"
            advice = (
                "If f uses something with a row for each sequence, pass that too: check_batching(f, x, h0)."
            )
            self.errors.append(
                Finding("error", summary, advice, int(batch["seq"][0]) if len(batch) == 1 else None)
            )
        elif run is None:
            if not any(what in note for note in self.notes):
                self.notes.append(f"Not checked with {what}, where f raised {self.tester.failure}")
        else:
            self.took_changed_neighbour |= bool((batch["values"] != SAME).any())
            sequences = batch["seq"][kept]
            differing = self.comparer.differing(self.base, sequences, run, kept)
            new = differing & ~self.affected[sequences]
            self.affected[sequences[new]] = True
            for seq, at in zip(sequences[new], kept[new][: _EXPLAINED - len(self.evidence)]):
                self.evidence.append((InBatch(self.base, int(seq)), InBatch(run, int(at))))

    def _ends_empty(self, batch: np.ndarray) -> bool:
        return self.tester.longest(batch)[-1] == 0

    def _randomness(self, run: BatchResult, repeats: int) -> list[Evidence]:
        everyone = np.arange(len(run.batch))
        for _ in range(repeats):
            if not (again := self.tester.attempt(run.batch)):
                observed = f"the second time, it raised {self.tester.failure}"
            elif (differing := self.comparer.differing(run, everyone, again, everyone)).any():
                at = int(differing.argmax())
                name, cell = self.comparer.worst(InBatch(run, at), InBatch(again, at))
                observed = f"{name} changed its shape"
                if cell is not None:
                    one, two = numbers(*(self.tester.piece(r, name, at)[cell] for r in (run, again)))
                    observed = f"row {cell[0]} of sequence {at} was {one}, and then {two}"
            else:
                continue
            summary = f"f is random, or keeps state between calls. Given the same batch twice, {observed}."
            advice = (
                "Nothing can be said about its batching. Turn dropout off (model.eval()) and reset any state."
            )
            finding = Finding("random", summary, advice)
            return [(finding, InBatch(run, at), InBatch(again, at)) if again else (finding,)]
        return []
