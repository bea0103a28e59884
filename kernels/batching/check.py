"""The search for two batches in which one sequence gets different results."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..tensor.arrays import as_flag, as_integer, as_real
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoDTensor
from ..tensor.operands import require_lod
from .causes import Inquiry
from .extremes import beside_long, beside_loud
from .future import Future
from .layers import Watcher
from .layouts import Padded, item_offsets
from .probes import REDRAWN, SHIFTED, Case, Run, Subject, altered
from .report import Finding, Report, numbers
from .rounding import Judge

_ALONE = 24  # in a larger batch, a sample of this many sequences is run alone
_EXPLAINED = 3

# A finding, and the two cases that show it. An error has none.
Shown = tuple[Finding, Case, Case] | tuple[Finding]


def check_batching(
    f: Callable[..., Any],
    x: LoDTensor,
    *extras: Any,
    watch: Any = None,
    causal: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    longest: int | None = None,
) -> Report:
    """Check that f gives each sequence the same result whatever else is in the batch.

    f takes a LoDTensor and returns a row for each row or for each sequence, flat or padded: a
    LoDTensor, an array, a torch tensor, or a tuple or dict of them. It is run on the outermost
    sequences alone, reordered, and beside changed and longer neighbours. `extras` are further
    arguments of f with a row for each sequence, such as boot states, and move with their sequences.

    watch: a torch module that f calls. Each finding's `layer` then names the submodule at fault.
    causal: also check that no row's result depends on a later row.
    rtol, atol: cells agree within atol + rtol * their size. Without them, f's rounding is measured.
    longest: the most rows to give a made-up sequence. Without it, they grow to 4,099 while that is cheap.

    >>> x = LoDTensor([1.0, 2.0, 3.0, 4.0, 5.0], [[0, 3, 5]])
    >>> check_batching(lambda x: x * 2, x).ok
    True
    >>> check_batching(lambda x: x.data.cumsum(), x).findings[0].summary
    'Result of sequence 1 depends on the values of sequence 0: row 0 of its result is 10 in x, but 4 alone.'
    """
    if not callable(f):
        raise InputTypeError(f"check_batching: f must be a function, got {type(f).__name__}.")
    if not require_lod("check_batching", "x", x).lod.rows:
        raise InputError("check_batching: x has no rows, so there is nothing to check. Give it some.")
    if watch is not None and not hasattr(watch, "named_modules"):
        raise InputTypeError(f"check_batching: watch must be a torch.nn.Module, got {type(watch).__name__}.")
    if longest is not None and as_integer("check_batching", "longest", longest) < 1:
        raise InputError(f"check_batching: longest must be at least 1, got {longest}.")
    causal = as_flag("check_batching", "causal", causal)
    tolerance = None if rtol is None and atol is None else (_bound("rtol", rtol), _bound("atol", atol))

    search = _Search(Subject(f, x, extras), tolerance, longest)
    shown = search.findings(causal)
    subject, notes, calls = search.subject, search.notes, 0
    findings = [each[0] for each in shown]
    if watch is not None:
        steady = all(finding.cause != "random" for finding in findings)
        watcher = Watcher(subject, watch, tolerance, steady)
        findings = [watcher.located(*each) if len(each) == 3 else each[0] for each in shown]
        notes, calls = notes + watcher.notes(), watcher.subject.calls
    return Report.of(findings, notes, subject.calls + calls, subject.longest_tried, causal)


def _bound(name: str, value: float | None) -> float:
    bound = 0.0 if value is None else as_real("check_batching", name, value)
    if not 0 <= bound < np.inf:
        raise InputError(f"check_batching: {name} must be a finite number that is not negative, got {value}.")
    return bound


class _Search:
    def __init__(self, subject: Subject, tolerance: tuple[float, float] | None, limit: int | None) -> None:
        self.subject, self.limit = subject, limit
        self.everyone = np.arange(len(subject.x))
        self.sizes = np.diff(item_offsets(subject.x.lod)[-1])
        self.base = subject.run(subject.everyone)
        subject.settle(self.base)
        self.judge = Judge(subject, self.base, tolerance)
        self.notes: list[str] = []
        self.errors: list[Finding] = []
        self.affected = np.zeros(len(subject.x), bool)
        self.evidence: list[tuple[Case, Case]] = []

    def findings(self, causal: bool) -> list[Shown]:
        future = Future(self.judge, self.notes) if causal else None
        # Before rounding is measured, or a random f would pass its noise off as rounding.
        if not (found := self._randomness(self.base, 2)):
            self.judge.measure()
            found = self._leaks()
        if future and not any(each[0].cause == "random" for each in found):
            found += filter(None, [future.finding(self.limit)])
        self._note_what_was_seen()
        return found

    def _leaks(self) -> list[Shown]:
        for what, batch, kept, required in self._probes():
            self._compare(what, batch, kept, required)
        # A later batch can show a result to be laid out otherwise, and so clear an earlier one.
        evidence = [pair for pair in self.evidence if self.judge.differs(*pair)]
        if not evidence and (
            pair := beside_loud(self.judge) or beside_long(self.judge, self.limit, self.notes)
        ):
            evidence = [pair]
        self.subject.freeze()
        # Dropout that seldom fires can pass the first test, and look like a leak.
        if evidence and (random := self._randomness(self.base, 4) or self._randomness(evidence[0][1].run, 4)):
            return random
        found: list[Shown] = [Inquiry(self.judge, *pair).finding() for pair in evidence]
        if evidence and (total := int(self.affected.sum())) > len(found):
            self.notes.append(f"The results of {total:,} of the {len(self.affected):,} sequences changed.")
        return [*((error,) for error in self.errors[:1]), *found]

    def _note_what_was_seen(self) -> None:
        subject = self.subject
        if subject.changes_input:
            self.notes.append("f changes its input in place. It was given copies, so x is as it was.")
        if any(np.isnan(subject.rows(self.base, name).data).any() for name in subject.layouts):
            self.notes.append("Some results are NaN. A leak into a cell that is always NaN cannot be seen.")
        for name, (layout, *_) in subject.layouts.items():
            if isinstance(layout, Padded) and layout.left:
                self.notes.append(f"The padding of {name} is on the left, so its last rows were compared.")

    def _probes(self) -> Iterator[tuple[str, np.ndarray, np.ndarray, bool]]:
        """Each is a description, a batch, where x's own sequences are in it, and whether f must take it."""
        batch, everyone, count = self.base.batch, self.everyone, len(self.everyone)
        shuffled = np.random.default_rng(0).permutation(count)
        if count > 1:
            ends = [0, count - 1, int(self.sizes.argmin()), int(self.sizes.argmax())]
            for seq in sorted(list(dict.fromkeys([*ends, *shuffled[:_ALONE].tolist()]))[:_ALONE]):
                what = f"sequence {seq} alone" if self.sizes[seq] else "an empty sequence alone"
                yield what, batch[[seq]], everyone[:1], bool(self.sizes[seq])
            for order in (everyone[::-1], np.roll(everyone, 1), shuffled)[: count - 1]:
                yield "the sequences in another order", batch[order], everyone, True
        # Two sequences fall on different sides of at least one bit of their numbers.
        for bit in range(min((count - 1).bit_length(), 4)):
            for side in (0, 1):
                changed = (everyone >> bit) & 1 == side
                yield "changed values", altered(batch, changed, values=REDRAWN), everyone[~changed], False
        # Equal lengths hide padding, sorted ones hide a sort, and a lone sequence hides everything.
        stranger = self.subject.stranger
        longer, short = altered(stranger, grow=3), altered(stranger, cap=1)
        yield "a longer sequence", np.concatenate([batch, longer]), everyone, False
        yield "a longer sequence", np.concatenate([short, longer, batch]), everyone + 2, False
        yield "more sequences", np.concatenate([stranger, batch, short]), everyone + 1, False
        # Where a sequence has one row, its position never rises, so it never falls at the next one's start.
        yield "sequences of one row", np.insert(batch, everyone, short[0]), 2 * everyone + 1, False
        if self.subject.floats:
            shifted = altered(stranger, values=SHIFTED)
            yield "larger values", np.concatenate([shifted, batch, shifted]), everyone + 1, False

    def _compare(self, what: str, batch: np.ndarray, kept: np.ndarray, required: bool) -> None:
        run = self.subject.attempt(batch)
        if run is None and required:
            summary = f"f works on x, but fails on {what}, with {self.subject.failure}"
            advice = (
                "If f uses something with a row for each sequence, pass that too: check_batching(f, x, h0)."
            )
            self.errors.append(
                Finding("error", summary, advice, int(batch["seq"][0]) if len(batch) == 1 else None)
            )
        elif run is None:
            if not any(what in note for note in self.notes):
                self.notes.append(f"Not checked with {what}, where f raised {self.subject.failure}")
        else:
            sequences = batch["seq"][kept]
            differing = self.judge.differing(self.base, sequences, run, kept)
            new = differing & ~self.affected[sequences]
            self.affected[sequences[new]] = True
            for seq, at in zip(sequences[new], kept[new][: _EXPLAINED - len(self.evidence)]):
                self.evidence.append((Case(self.base, int(seq)), Case(run, int(at))))

    def _randomness(self, run: Run, repeats: int) -> list[Shown]:
        everyone = np.arange(len(run.batch))
        for _ in range(repeats):
            if not (again := self.subject.attempt(run.batch)):
                observed = f"the second time, it raised {self.subject.failure}"
            elif (differing := self.judge.differing(run, everyone, again, everyone)).any():
                at = int(differing.argmax())
                name, cell = self.judge.worst(Case(run, at), Case(again, at))
                observed = f"{name} changed its shape"
                if cell is not None:
                    one, two = numbers(*(self.subject.piece(r, name, at)[cell] for r in (run, again)))
                    observed = f"row {cell[0]} of sequence {at} was {one}, and then {two}"
            else:
                continue
            summary = f"f is random, or keeps state between calls. Given the same batch twice, {observed}."
            advice = (
                "Nothing can be said about its batching. Turn dropout off (model.eval()) and reset any state."
            )
            finding = Finding("random", summary, advice)
            return [(finding, Case(run, at), Case(again, at)) if again else (finding,)]
        return []
