"""See it whole: one sequence across all its steps and columns, and a table of every sequence."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure.layouts.heatmaps import Strip, heatmaps
from lodviz.figure.panels.excerpt import agree
from lodviz.figure.style.text import number
from lodviz.inputs.sources import Batch
from lodviz.views import Prose, Run
from lodviz.views.blocks import SequenceTable, StepChart
from lodviz.views.common.chosen import named

_NUDGES = (1e-5, 1e-8)  # of a weight, relative to its size; the second is for cells that all but explode


class WholeBatch:
    """Blocks about a run that takes `x`, and makes `output`, `grad_x` and a gradient for each of `weights`.

    The run's upstream gradients are its arguments `grad_<result>`, and `grad_out` for `output`.
    `forward` takes the run's arguments and makes those results alone, which is quicker than the run itself.
    """

    def __init__(
        self,
        run: Run,
        batch: Batch,
        weights: Sequence[str] = (),
        output: str = "out",
        forward: Callable[..., Mapping[str, Any]] | None = None,
    ) -> None:
        self.run, self.batch, self.output = run, batch, output
        self.lod: K.LoD = run.arguments["x"].lod
        self.columns: dict[str, Any] = {"Sequence": np.arange(self.lod.sequences)}
        if batch.seq_labels:
            self.columns["Id"] = batch.seq_labels
        self.columns["Length"] = self.lod.lengths
        for name in (output, "grad_x"):
            self.columns[f"Size of {name}"] = self._sizes(run.results[name].data)
        for name in weights:
            self.columns[f"Share of grad_{name}"] = self._shares(name, forward or run.f)

    def steps(self, seq: int | None) -> list[Any]:
        """The sequence's chart, and whether it gives the same result alone."""
        if not self.lod.sequences:
            return []
        seq = seq or 0
        start, end = self.lod.offsets[seq : seq + 2].tolist()
        if start == end:
            # Two blocks, as for any other sequence, so that what follows keeps its place on the page.
            return [
                Prose(f"There is nothing to plot: {named(seq)} is empty."),
                Prose("It has no rows, alone or in the batch."),
            ]
        names, tensors = self.batch.col_labels, self.run.tensors
        if names and len(names) != tensors["x"].shape[1]:
            names = None
        strips = [
            Strip("x", tensors["x"].data[start:end], names),
            Strip(
                self.output, tensors[self.output].data[start:end], names if self.run.call.columnwise else None
            ),
            Strip("grad_x", tensors["grad_x"].data[start:end], names, gradient=True),
        ]
        return [StepChart(partial(heatmaps, strips, seq, start)), self._verdict(seq, strips[1:])]

    def _verdict(self, seq: int, strips: list[Strip]) -> Prose:
        alone, differing = self.run.alone(seq), []
        for strip in strips:
            if not agree(found := alone[strip.name].data, strip.values, floor=0):
                most = np.fmax.reduce(abs(found - strip.values), axis=None)
                differing.append(f"`{strip.name}` differs by up to {number(float(most))}")
        if differing:
            return Prose(f"**Alone, {named(seq)} gives another result:** {', and '.join(differing)}.")
        return Prose(f"**Alone, {named(seq)} gives the same result**, in `{self.output}` and in `grad_x`.")

    def table(self, seq: int | None = None) -> SequenceTable | None:
        return SequenceTable(self.columns) if self.lod.sequences else None

    def _totals(self, values: np.ndarray, by_row: bool = True) -> np.ndarray:
        """Each sequence's sum."""
        sums = np.einsum("ij->i", values, dtype=np.float64)
        return np.bincount(self.lod.row_ids, sums, self.lod.sequences) if by_row else sums

    def _sizes(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(self._totals(np.square(values, dtype=np.float64)))

    def _shares(self, name: str, forward: Callable[..., Mapping[str, Any]]) -> np.ndarray:
        """Each sequence's part of a weight's gradient, measured along the whole of it. They add up to 1.

        That is how fast the sequence's own loss grows as the weight moves along its gradient. So two forward
        passes give every share, where running each sequence alone would take as many as there are sequences.
        """
        arguments = {key: _in_float64(value) for key, value in self.run.arguments.items()}
        upstream = {key: arguments.get(f"grad_{key}") for key in self.run.results}
        upstream[self.output] = arguments.get("grad_out")
        weight, gradient = arguments[name], _in_float64(self.run.results[f"grad_{name}"])
        size = np.hypot.reduce(gradient, axis=None, initial=0.0)
        for nudge in _NUDGES if 0 < size < np.inf else ():
            step = nudge * max(float(abs(weight).max()), 1)
            above, below = (
                forward(**arguments | {name: weight + h * gradient / size}) for h in (step, -step)
            )
            shares = np.zeros(self.lod.sequences)
            for key, grad in upstream.items():
                if grad is not None:
                    change = (K.data_of(above[key]) - K.data_of(below[key])) * K.data_of(grad)
                    shares += self._totals(change, key not in self.run.call.per_sequence) / (2 * step * size)
            if abs(shares.sum() - 1) < 1e-3:
                return shares
        return np.full(self.lod.sequences, np.nan)


def _in_float64(value: Any) -> Any:
    if isinstance(value, K.LoDTensor):
        return value.with_data(_in_float64(value.data))
    return value.astype(np.float64, copy=False) if isinstance(value, np.ndarray) else value
