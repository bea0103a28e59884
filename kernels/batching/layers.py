"""`watch=model`: the first submodule whose output differs between two runs while its inputs do not.

Hooks copy what goes into and comes out of every submodule. Those tensors are then treated as f's
results are, each with its own layout and its own allowance for rounding.
"""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..tensor.lod import LoDTensor
from .probes import InBatch, SkippingTester, Tester, altered
from .report import Finding
from .results import Output, as_output
from .rounding import Comparer

_SAMPLE_ROWS = 12  # layouts and rounding are learnt on short sequences, since every activation is kept
_JUMP = 10  # a layer that only passes a difference on makes it at most this many times more visible
_LISTED = 12


@dataclass
class LayerCall:
    """One call of a submodule, with the names under which its tensors were kept."""

    layer: str
    kind: str
    inputs: list[str]
    outputs: list[str]


def _tensors(value: Any, name: str) -> list[tuple[str, Any]]:
    """The tensors among a layer's arguments or results. Caches and settings are passed over."""
    if isinstance(value, LoDTensor) or hasattr(value, "batch_sizes") or hasattr(value, "is_nested"):
        return [(name, value)]
    if not isinstance(value, (Mapping, tuple, list)):
        return []
    items = value.items() if isinstance(value, Mapping) else enumerate(value)
    return [tensor for key, item in items for tensor in _tensors(item, f"{name}[{key!r}]")]


class _Activations(SkippingTester):
    """f, with its model's activations for results."""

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
        base = self.tester.attempt(altered(tester.everyone[filled[:3]], cap=_SAMPLE_ROWS))
        base = base or self.tester.attempt(tester.everyone)
        self.comparer = None
        if base:
            self.tester.find_layouts(base)
            self.comparer = Comparer(self.tester, base, tolerance)
            if steady:
                self.comparer.measure()

    def located(self, finding: Finding, a: InBatch, b: InBatch, lookahead: int) -> Finding:
        """The finding, with the layer in which the two cases part."""
        runs = [self.tester.attempt(case.run.batch) for case in (b, a)]
        if not (self.comparer and runs[0] and runs[1]):
            return finding
        # When later rows were changed on purpose, only those before them can be compared.
        kept = int(a.run.batch["kept"][a.at])
        rows = kept - lookahead if kept else None
        cases = InBatch(runs[0], b.at), InBatch(runs[1], a.at)
        gap_ratios = {name: self._gap_ratio(self.comparer, name, cases, rows) for name in self.tester.layouts}
        calls: list[
            tuple[LayerCall, float, float]
        ] = []  # each with how much its inputs differ, and its outputs
        for call in self.tester.order:
            inputs = [name for name in call.inputs if name in gap_ratios]
            inputs = [name for name in inputs if not self._is_bookkeeping(name, cases)] or inputs[:1]
            outputs = [
                n for n in call.outputs if n in gap_ratios and (not rows or self.tester.by_row(runs[0], n))
            ]
            if inputs and outputs:
                calls.append((call, max(gap_ratios[n] for n in inputs), max(gap_ratios[n] for n in outputs)))
        if culprit := _culprit(calls):
            name = f"{culprit.layer} ({culprit.kind})" if culprit.layer else "the model's own forward"
            words = f"It starts in {name}, whose output differs while its inputs do not."
            return finding._replace(summary=f"{finding.summary} {words}", layer=culprit.layer)
        if early := next((call for call, given, _ in calls if given > 1), None):
            words = (
                f"It starts outside the layers: the input of {early.layer or 'the model'} differs already."
            )
        else:
            words = "No layer's output differs, so it starts in f, outside the layers that were matched."
        return finding._replace(summary=f"{finding.summary} {words}")

    def _gap_ratio(
        self, comparer: Comparer, name: str, cases: tuple[InBatch, InBatch], rows: int | None
    ) -> float:
        one, other = (self.tester.piece(run, name, at)[:rows] for run, at in cases)
        shared = min(len(one), len(other))
        if shared < max(len(one), len(other)) and not rows:
            return np.inf
        return float(comparer.gap_ratio(name, one[:shared], other[:shared]).max(initial=0))

    def _is_bookkeeping(self, name: str, cases: tuple[InBatch, InBatch]) -> bool:
        """Sequence ids, offsets and a cache's row numbers say where a sequence is, so they must differ."""
        if cases[0].run.outputs[name].eps:
            return False
        pieces = [self.tester.piece(run, name, at) for run, at in cases]
        is_first = name.endswith("input[0]")
        return not is_first and ("cache_position" in name or all((p == p.ravel()[:1]).all() for p in pieces))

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


def _culprit(calls: list[tuple[LayerCall, float, float]]) -> LayerCall | None:
    """A faint difference may pass for rounding where it starts, so it is followed back until it jumps."""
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
