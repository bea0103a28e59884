"""`check_batching`: its arguments, and one search for each level of nesting."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..tensor.arrays import as_flag, as_integer, as_real
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoDTensor
from ..tensor.operands import require_lod
from .layers import LayerFinder
from .nested import from_outside, inside
from .report import Finding, Report
from .results import as_output
from .search import Search
from .tester import Tester, WrongShape


def check_batching(
    f: Callable[..., Any],
    x: LoDTensor | Sequence[Any],
    *extras: Any,
    watch: Any = None,
    causal: bool = False,
    lookahead: int = 0,
    level: int = -1,
    rtol: float | None = None,
    atol: float | None = None,
    longest: int | None = None,
    shortest: int | None = None,
) -> Report:
    """Check that f gives each sequence the same result whatever else is in the batch.

    f takes a LoDTensor and returns a row for each row or for each sequence, flat, padded or subsampled:
    a LoDTensor, an array, a torch tensor, or a tuple or dict of them. It is run on the sequences alone,
    reordered, and beside changed and longer neighbours. `extras` are further arguments of f with a row
    for each sequence, such as boot states, and move with their sequences. x may also be a list of arrays
    or torch tensors, and f may then take such a list.

    watch: a torch module that f calls. Each finding's `layer` then names the submodule at fault.
    causal: also check that no row's result depends on a later row, or on more than `lookahead` of them.
    level: the deepest level whose sequences must not mix. 0 lets f read a whole outermost sequence.
    rtol, atol: cells agree within atol + rtol * their size. Without them, f's rounding is measured.
    longest: the most rows to give a made-up sequence. Without it, they grow to 4,099 while that is cheap.
    shortest: the fewest rows to give one. Without it, the fewest that f can take are found by trying.

    >>> x = LoDTensor([1.0, 2.0, 3.0, 4.0, 5.0], [[0, 3, 5]])
    >>> check_batching(lambda x: x * 2, x).ok
    True
    >>> check_batching(lambda x: x.data.cumsum(), x).findings[0].summary
    'Result of sequence 1 depends on the values of sequence 0: row 0 of its result is 10 in x, but 4 alone.'
    """
    if not callable(f):
        raise InputTypeError(f"check_batching: f must be a function, got {type(f).__name__}.")
    if isinstance(x, (list, tuple)):
        f, x = _from_list(f, x, extras)
    x = require_lod("check_batching", "x", x)
    if not x.lod.rows:
        raise InputError("check_batching: x has no rows, so there is nothing to check. Give it some.")
    if watch is not None and not hasattr(watch, "named_modules"):
        raise InputTypeError(f"check_batching: watch must be a torch.nn.Module, got {type(watch).__name__}.")
    for name, value, least in (
        ("shortest", shortest, 1),
        ("longest", longest, shortest or 1),
        ("lookahead", lookahead, 0),
    ):
        if value is not None and as_integer("check_batching", name, value) < least:
            raise InputError(f"check_batching: {name} must be at least {least}, got {value}.")
    if not -(levels := len(x.lod)) <= as_integer("check_batching", "level", level) < levels:
        raise InputError(f"check_batching: level must be from 0 to {levels - 1}, or -1, got {level}.")
    ahead = (lookahead or 0) if as_flag("check_batching", "causal", causal) or lookahead else None
    tolerance = None if rtol is None and atol is None else (_bound("rtol", rtol), _bound("atol", atol))

    check = _Check(watch, tolerance, longest, shortest)
    tester = Tester(f, x, extras)
    try:
        findings = check.search(tester, ahead)
    except WrongShape:
        # f may have lost the empty sequences at the end. If so, the search finds that by adding one.
        kept = int(np.flatnonzero(tester.lengths)[-1]) + 1
        if kept == len(x):
            raise
        tester = Tester(f, x[:kept], [extra[:kept] for extra in tester.extras])
        findings = check.search(tester, ahead)
    check.notes += [f"{name} is a cache, so it was not compared." for name in tester.skipped]
    findings = findings or check.search_inside(tester, level % levels)
    return Report.of(findings, list(dict.fromkeys(check.notes)), check.calls, check.longest_tried, ahead)


@dataclass
class _Check:
    """The caller's options, and what the searches have done so far."""

    watch: Any
    tolerance: tuple[float, float] | None
    longest: int | None
    shortest: int | None
    notes: list[str] = field(default_factory=list)
    calls: int = 0
    longest_tried: int = 0

    def search(self, tester: Tester, lookahead: int | None) -> list[Finding]:
        search = Search(tester, self.tolerance, self.longest, self.shortest)
        found = search.findings(lookahead) if tester.layouts else []
        self.calls += tester.calls
        self.longest_tried = max(self.longest_tried, tester.longest_tried)
        if not tester.layouts:  # an inner level, which no output has rows for
            return []
        self.notes += search.notes
        findings = [finding for finding, _ in found]
        if self.watch is not None:
            steady = all(finding.cause != "random" for finding in findings)
            finder = LayerFinder(tester, self.watch, self.tolerance, steady)
            findings = [finder.located(each, pair, lookahead or 0) if pair else each for each, pair in found]
            self.notes += finder.notes()
            self.calls += finder.tester.calls
        return findings

    def search_inside(self, tester: Tester, levels: int) -> list[Finding]:
        """Search inside one outermost sequence, then inside one of its sequences, up to `levels` deep."""
        path: list[int] = []
        findings: list[Finding] = []
        while len(path) < levels and tester.layouts and not findings:
            tester, seq = inside(tester)
            path.append(seq)
            with suppress(WrongShape):
                findings = self.search(tester, None)
            if pooled := ", ".join(tester.skipped):
                self.notes.append(
                    f"Not checked at level {len(path)}, having no row for each sequence there: {pooled}."
                )
        return [from_outside(finding, path) for finding in findings]


def _from_list(
    f: Callable[..., Any], items: Sequence[Any], extras: Sequence[Any]
) -> tuple[Callable[..., Any], LoDTensor]:
    """The sequences as a LoDTensor, and f as a function of one, even if it takes a list."""
    x = LoDTensor.from_sequences(
        [as_output("x", item).data if hasattr(item, "cpu") else item for item in items]
    )

    def given_a_list(batch: LoDTensor, *extras: Any) -> Any:
        is_torch = hasattr(items[0], "new_tensor")
        return f([items[0].new_tensor(seq) if is_torch else seq for seq in batch], *extras)

    try:
        f(x.with_data(x.data.copy()), *extras)
    except Exception:  # if the list is not what f wants either, its first call raises again
        return given_a_list, x
    return f, x


def _bound(name: str, value: float | None) -> float:
    bound = 0.0 if value is None else as_real("check_batching", name, value)
    if not 0 <= bound < np.inf:
        raise InputError(f"check_batching: {name} must be a finite number that is not negative, got {value}.")
    return bound
