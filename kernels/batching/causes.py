"""From two batches that disagree about a sequence to the smallest example, and its cause."""

from collections.abc import Callable

import numpy as np

from .batches import REDRAWN, SAME, SHIFTED, altered
from .layouts import longest_lengths
from .report import Cause, Evidence, Finding, one_line
from .rounding import Comparer
from .tester import InBatch, Pair

_SHRINKING_CALLS = 40
_SUSPECTS = 3  # the most members of a shrunken batch that are tested one by one

_ADVICE = {
    "neighbour": "Look for a window, a state, an index or a statistic that crosses a sequence boundary.",
    "padding": "Mask the padding before every step that mixes rows, and take lengths from the LoD. "
    "If it is on the left, give position ids too.",
    "order": "Look for a sort that is not undone, or positions counted from the start of the batch.",
    "batch": "Look for a division by the size of the batch, or an index into the whole batch.",
}
_LEFT_PADDING = (
    "The padding is on the left, which moves every position. Give position ids that count real rows only, "
    "such as (mask.cumsum(-1) - 1).clamp(min=0), as well as the mask."
)


class CauseFinder:
    """Why one sequence's result is not the same in two runs."""

    def __init__(self, comparer: Comparer, first: InBatch, second: InBatch) -> None:
        self.comparer, self.tester = comparer, comparer.tester
        self._try, self._differs = self.tester.attempt_at, comparer.difference
        self.seq = int(first.member["seq"])
        self.reference = self._smallest(first) or first
        suspects = [case for case in (first, second) if self._differs(case, self.reference)]
        if not suspects:  # each is within rounding of the reference, though not of the other
            self.reference, suspects = first, [second]
        self.seen = suspects[0]

    def evidence(self) -> Evidence:
        # First keep the exact result that was seen: in a smaller batch, a leak can find another source.
        case = self._with_fewer_sequences(self.seen, lambda smaller: self._agrees(smaller, self.seen))
        case = self._with_fewer_sequences(case, lambda smaller: True)
        cause, words, other = self._cause(case)
        difference = self.comparer.worst(self.seen, self.reference)
        name, cell, got, expected = difference
        there, here = self._setting(self.seen, "a changed batch"), self._setting(self.reference)
        if cell:
            one, two = difference.numbers
            observed = f"{difference.place} is {one} {there}, but {two} {here}"
            advice = _LEFT_PADDING if cause == "padding" and self.tester.left_padded else _ADVICE[cause]
        else:
            observed = f"{name} has the shape {got.shape} {there}, but {expected.shape} {here}"
            advice = "If the result is padded, return sequence_unpad(result, x.lod.lengths)."
        small, reference = self._with_fewer_rows(case, cause)
        name = self.comparer.worst(small, reference).name
        details = "\n".join(["Smallest example:", _listing(small, name), _listing(reference, name), advice])
        summary = f"Result of {self.seen.name} depends on {words}: {observed}."
        finding = Finding(cause, summary, details, self.seq, cell[0] if cell else None, other, small.run.x)
        return finding, (case, self.reference)

    def _agrees(self, a: InBatch | None, b: InBatch) -> bool:
        return a is not None and not self._differs(a, b)

    def _smallest(self, case: InBatch) -> InBatch | None:
        """The sequence alone. Many functions cannot take an empty one alone, so then it gets a neighbour."""
        member = case.run.batch[[case.at]]
        if alone := self._try(member, 0):
            return alone
        neighbours = self.tester.longest_sequence, self.tester.added_sequence
        pairs = [self._try(np.insert(other, at, member), at) for other in neighbours for at in (0, 1)]
        return next((pair for pair in pairs if self._differs(pair, case)), None)

    def _with_fewer_sequences(self, case: InBatch, suits: Callable[[InBatch], bool]) -> InBatch:
        """Drop halves of the batch, then quarters and so on, for as long as the difference stays."""
        last_call = self.tester.calls + _SHRINKING_CALLS
        parts = 2
        while len(case.run.batch) > 2 and self.tester.calls < last_call:
            others = np.delete(np.arange(len(case.run.batch)), case.at)
            # The farthest go first, since most leaks are between neighbours.
            others = others[np.argsort(-np.abs(others - case.at), kind="stable")]
            nearest_only = [others[:-2]] if parts == 2 and len(others) > 8 and case is self.seen else []
            for dropped in [*nearest_only, *np.array_split(others, min(parts, len(others)))]:
                at = case.at - int((dropped < case.at).sum())
                smaller = self._try(np.delete(case.run.batch, dropped), at)
                if smaller and self._differs(smaller, self.reference) and suits(smaller):
                    case, parts = smaller, 2
                    break
            else:
                if parts >= min(len(others), 8):
                    break
                parts *= 2
        return case

    def _cause(self, case: InBatch) -> tuple[Cause, str, int | None]:
        """Change one thing at a time, and see which one the result follows."""
        batch, at = case.run.batch, case.at
        others = np.delete(np.arange(len(batch)), at)
        if self._only_misplaced(case):
            return "order", "the order of the batch (the right rows come back in the wrong places)", None
        for other in others if len(others) <= _SUSPECTS else [others]:
            for values in (SAME, REDRAWN, SHIFTED)[: 2 + self.tester.floats]:
                changed = altered(batch, other, values=values, scale=1)
                if not np.array_equal(changed, batch) and self._differs(self._try(changed, at), case):
                    if np.ndim(other):
                        return "neighbour", "the values of other sequences", None
                    name, index = self._blame(batch[int(other)])
                    return "neighbour", f"the values of {name}", index
        longest = longest_lengths(case.run.x.lod)
        if longest.max() > longest[at]:
            trimmed = altered(batch, others, max_rows=np.minimum(batch["max_rows"][others], longest[at]))
            # Only the longest sequence sets the padding, so one more short one must change nothing.
            fuller = np.concatenate([batch, batch[[at]]])
            fixed = self._agrees(self._try(trimmed, at), self.reference)
            if fixed and self._agrees(self._try(fuller, at), case):
                name, index = self._blame(batch[longest.argmax()])
                return "padding", f"padding, up to the {longest.max()} rows of {name}", index
        for end in sorted({0, len(batch) - 1} - {at}):
            if self._differs(self._try(np.insert(batch[others], end, batch[at]), end), case):
                return "order", "the order of the batch", None
        return "batch", "the number or the lengths of the other sequences", None

    def _only_misplaced(self, case: InBatch) -> bool:
        """Whether the batch's results are those of its members alone, shuffled."""
        batch = case.run.batch
        if not 1 < len(batch) <= 2 * _SUSPECTS:
            return False
        name = self.comparer.worst(case, self.reference).name
        runs = [self.tester.attempt(batch[[i]]) for i in range(len(batch))]
        alone, together = [run.rows(name).data for run in runs if run], case.run.rows(name).data
        if sum(map(len, alone)) != len(together) or any(a.shape[1:] != together.shape[1:] for a in alone):
            return False
        return not self.comparer.excess(name, np.sort(np.concatenate(alone), 0), np.sort(together, 0)).any()

    def _with_fewer_rows(self, case: InBatch, cause: Cause) -> Pair:
        """Cut each sequence short while the difference stays. Returns the example and its reference."""
        reference, at = self.reference, case.at
        if len(case.run.batch) > _SUSPECTS + 1:
            return case, reference
        for member in [at, *(i for i in range(len(case.run.batch)) if i != at)]:
            longest = longest_lengths(case.run.x.lod)
            least = longest[at] + 1 if cause == "padding" and member != at else 1
            for cap in least + np.array([0, 1, 2, 7]):
                if cap >= longest[member]:
                    break
                shorter = self._try(altered(case.run.batch, member, max_rows=cap), at)
                against: InBatch | None = reference
                if member == at:
                    against = self._try(
                        altered(reference.run.batch, reference.at, max_rows=cap), reference.at
                    )
                if shorter and against and self._differs(shorter, against):
                    case, reference = shorter, against
                    break
        return case, reference

    def _blame(self, member: np.void) -> tuple[str, int | None]:
        """A member's name, and its index in x if it is one of x's other sequences."""
        if member["seq"] == self.seq or member["added_rows"]:
            return "a sequence added to the batch", None
        return f"sequence {member['seq']}", int(member["seq"])

    def _setting(self, case: InBatch, otherwise: str = "another batch") -> str:
        batch = case.run.batch
        if len(batch) == 1 or np.array_equal(batch, self.tester.whole_batch):
            return "alone" if len(batch) == 1 else "in x"
        scales = batch["scale"][batch["scale"] != 1]
        return f"beside values scaled by {scales[0]:g}" if len(scales) else f"in {otherwise}"


def _listing(case: InBatch, name: str) -> str:
    x = case.run.x
    whose = f" for its sequence {case.at}" if len(x) > 1 else ""
    return f"  LoDTensor({one_line(x.data)}, {x.lod}) gives {one_line(case.piece(name))}{whose}"
