"""`watch=model`: the first submodule whose output differs between two runs while its inputs do not.

Hooks copy what goes into and comes out of every submodule. Those tensors are then treated as f's
results are, each with its own layout and its own allowance for rounding.
"""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..tensor.lod import LoDTensor
from .batches import altered
from .report import Finding
from .results import Output, as_output
from .rounding import Comparer
from .tester import Pair, SkippingTester, Tester

_SAMPLE_ROWS = 12  # layouts and rounding are learnt on short sequences, since every activation is kept
_JUMP = 10  # a layer that only passes a difference on makes it at most this many times more visible
_LISTED = 12  # the most layers that a note names one by one


class LayerCall(NamedTuple):
    """One call of a submodule, with the names under which its tensors were kept."""

    layer: str
    kind: str
    inputs: list[str]
    outputs: list[str]


def _tensors(value: Any, name: str) -> list[tuple[str, Any]]:
    """The tensors among a layer's arguments or results. Caches and settings are skipped."""
    if isinstance(value, LoDTensor) or hasattr(value, "batch_sizes") or hasattr(value, "is_nested"):
        return [(name, value)]
    if not isinstance(value, (Mapping, tuple, list)):
        return []
    items = value.items() if isinstance(value, Mapping) else enumerate(value)
    return [tensor for key, item in items for tensor in _tensors(item, f"{name}[{key!r}]")]


class _Activations(SkippingTester):
    """Runs f, and takes its model's activations as the results."""

    def __init__(self, tester: Tester, model: Any) -> None:
        super().__init__(self._recorded, tester.x.to(tester.device), tester.extras, tester.shortest)
        self.watched, self.model = tester.f, model
        self.order: list[LayerCall] = []  # as they finished in the last run, so the innermost come first
        self.seen: dict[str, None] = {}  # the layers that ran

    def _recorded(self, *args: Any) -> dict[str, Output]:
        kept: dict[str, Output] = {}
        running: list[tuple[str, list[str]]] = []
        times: Counter[str] = Counter()
        self.order = []

        def keep(value: Any, name: str) -> list[str]:
            names = []
            for key, tensor in _tensors(value, name):
                if not self.layouts or key in self.layouts:
                    try:
                        kept[key] = as_output(key, tensor)  # a copy, as the next layer may work in place
                    except (TypeError, ValueError, RuntimeError):  # sparse, quantised or on no device
                        continue
                    names.append(key)
            return names

        def before(layer: str, module: Any, args: Any, kwargs: Any) -> None:
            times[layer] += 1
            key = f"{layer}#{times[layer]} "
            running.append((key, keep(dict(enumerate(args)) | kwargs, key + "input")))

        def after(layer: str, module: Any, args: Any, result: Any) -> None:
            key, inputs = running.pop()
            self.order.append(LayerCall(layer, type(module).__name__, inputs, keep(result, key + "output")))
            self.seen[layer] = None

        with ExitStack() as hooks:
            for layer, module in self.model.named_modules():
                try:
                    hooks.enter_context(
                        module.register_forward_pre_hook(partial(before, layer), with_kwargs=True)
                    )
                    hooks.enter_context(module.register_forward_hook(partial(after, layer)))
                except RuntimeError:  # a scripted module takes no hooks
                    self.seen[layer] = None
            self.watched(*args)
        return kept


class LayerFinder:
    def __init__(
        self, tester: Tester, model: Any, tolerance: tuple[float, float] | None, steady: bool
    ) -> None:
        """`steady` is false for a random f, whose noise must not be measured as rounding."""
        self.tester = _Activations(tester, model)
        filled = np.flatnonzero(tester.lengths)
        base = self.tester.attempt(altered(tester.whole_batch[filled[:3]], max_rows=_SAMPLE_ROWS))
        base = base or self.tester.attempt(tester.whole_batch)
        self.comparer = None
        if base:
            self.tester.find_layouts(base)
            self.comparer = Comparer(self.tester, base, tolerance)
            if steady:
                self.comparer.measure()

    def located(self, finding: Finding, pair: Pair, lookahead: int) -> Finding:
        """The finding, with the layer where the two cases start to differ."""
        one, other = (self.tester.attempt_at(run.batch, at) for run, at in reversed(pair))
        if not (self.comparer and one and other):
            return finding
        # When later rows were changed on purpose, only those before them can be compared.
        kept = int(other.member["kept_rows"])
        rows = kept - lookahead if kept else None
        ratios = {name: _gap_ratio(self.comparer, name, (one, other), rows) for name in self.tester.layouts}
        calls = []  # each with how much its inputs differ, and its outputs
        for call in self.tester.order:
            inputs = [name for name in call.inputs if name in ratios]
            inputs = [name for name in inputs if not _is_bookkeeping(name, (one, other))] or inputs[:1]
            outputs = [name for name in call.outputs if name in ratios and (not rows or one.run.by_row(name))]
            if inputs and outputs:
                calls.append((call, max(ratios[n] for n in inputs), max(ratios[n] for n in outputs)))
        if culprit := _culprit(calls):
            name = f"{culprit.layer} ({culprit.kind})" if culprit.layer else "the model's own forward"
            words = f"It starts in {name}, whose output differs while its inputs do not."
            return finding._replace(summary=f"{finding.summary} {words}", layer=culprit.layer)
        if early := [call.layer or "the model" for call, given, _ in calls if given > 1]:
            words = f"It starts outside the layers: the input of {early[0]} differs already."
        else:
            words = "No layer's output differs, so it starts in f, outside the layers that were matched."
        return finding._replace(summary=f"{finding.summary} {words}")

    def notes(self) -> list[str]:
        tester = self.tester
        if not tester.seen:
            return ["f never called the model that was watched, nor any of its submodules."]
        matched = {name.rpartition("#")[0] for name in tester.layouts if " output" in name}
        if not (unmatched := [layer or "the model itself" for layer in tester.seen if layer not in matched]):
            return []
        if len(unmatched) > _LISTED:  # the same layer of every block is named once
            unmatched = list(dict.fromkeys(re.sub(r"\b\d+\b", "*", layer) for layer in unmatched))
        return [f"The rows of these layers' outputs could not be matched with x: {', '.join(unmatched)}."]


def _gap_ratio(comparer: Comparer, name: str, pair: Pair, rows: int | None) -> float:
    """The largest gap in the first `rows` rows of a tensor, as a multiple of what is allowed."""
    one, other = (case.piece(name)[:rows] for case in pair)
    if len(one) != len(other) and not rows:
        return np.inf
    return float(comparer.gap_ratio(name, one[: len(other)], other[: len(one)]).max(initial=0))


def _is_bookkeeping(name: str, pair: Pair) -> bool:
    """Sequence ids, offsets and a cache's row numbers say where a sequence is, so they must differ."""
    if pair[0].run.outputs[name].eps or name.endswith("input[0]"):
        return False
    pieces = [case.piece(name) for case in pair]
    return "cache_position" in name or all((piece == piece.ravel()[:1]).all() for piece in pieces)


def _culprit(calls: list[tuple[LayerCall, float, float]]) -> LayerCall | None:
    """A small difference may look like rounding where it starts, so follow it back to where it jumps."""
    found, threshold = None, 1.0
    while threshold > 1 / _JUMP**2:
        first = next((each for each in calls if each[1] <= threshold < each[2]), None)
        if first is None:
            break
        found, given, returned = first
        if returned > _JUMP * given:
            return found
        threshold = given / 2
    return found
