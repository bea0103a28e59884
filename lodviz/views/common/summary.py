"""What a page says about the whole batch: heatmaps, a table, and whether a sequence is the same alone."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from propcache.api import cached_property

from lodviz import kernels as K
from lodviz.figure import Labels, Panel
from lodviz.figure.style.text import number
from lodviz.figure.tracing.parts import agree
from lodviz.inputs.sources import Batch
from lodviz.views import Prose, Run
from lodviz.views.blocks import SequenceTable
from lodviz.views.common.reshaping import with_dtype

# How far to move a weight, relative to its size. The second is for cells whose states grow very fast.
_NUDGES = (1e-5, 1e-8)


class BatchSummary:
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
        labels: Labels | None = None,
    ) -> None:
        self.run, self.batch, self.output = run, batch, output
        self.lod: K.LoD = run.arguments["x"].lod
        self.labels = labels or Labels(self.lod.sequences, np.arange(self.lod.sequences))
        self.weights, self.forward = weights, forward or run.f

    def table(self) -> SequenceTable | None:
        return SequenceTable(lambda: self._columns) if self.lod.sequences else None

    @cached_property
    def _columns(self) -> dict[str, Any]:
        ids = {"Id": self.batch.seq_labels} if self.batch.seq_labels else {}
        columns = {"Sequence": self.labels.numbers, **ids, "Length": self.lod.lengths}
        with np.errstate(all="ignore"):
            for name in (self.output, "grad_x"):
                squares = np.square(self.run.results[name].data, dtype=np.float64)
                columns[f"Size of {name}"] = np.sqrt(self._totals(squares))
            return columns | {f"Share of grad_{name}": self._shares(name) for name in self.weights}

    @property
    def heatmaps(self) -> list[Panel]:
        names, tensors = self.batch.col_labels, self.run.tensors
        return [
            Panel("x", tensors["x"], col_labels=names),
            Panel(self.output, tensors[self.output], col_labels=names if self.run.call.columnwise else None),
            Panel("grad_x", tensors["grad_x"], col_labels=names),
        ]

    def alone(self, seq: int | None) -> Prose | None:
        """Whether the sequence gives the same result alone as in the batch."""
        if not self.lod.sequences:
            return None
        seq, differing = seq or 0, []
        named, (start, end) = self.labels.named(seq), self.lod.offsets[seq : seq + 2].tolist()
        if start == end:
            return Prose(f"Alone or in the batch, {named} has no rows.")
        for name in (self.output, "grad_x"):
            found, expected = self.run.alone(seq)[name].data, self.run.results[name].data[start:end]
            if not agree(found, expected, floor=0):
                most = np.fmax.reduce(abs(found - expected), axis=None)
                differing.append(f"`{name}` differs by up to {number(float(most))}")
        if differing:
            return Prose(f"**Alone, {named} gives another result:** {', and '.join(differing)}.")
        return Prose(f"**Alone, {named} gives the same result**, in `{self.output}` and in `grad_x`.")

    def _totals(self, values: np.ndarray, by_row: bool = True) -> np.ndarray:
        """Each sequence's sum."""
        sums = np.einsum("ij->i", values, dtype=np.float64)
        return np.bincount(self.lod.row_ids, sums, self.lod.sequences) if by_row else sums

    def _shares(self, name: str) -> np.ndarray:
        """Each sequence's part of a weight's gradient, measured along the whole of it. They add up to 1.

        That is how fast the sequence's own loss grows as the weight moves along its gradient. So two forward
        passes give every share, where running each sequence alone would take as many as there are sequences.
        """
        arguments = {key: with_dtype(value, np.float64) for key, value in self.run.arguments.items()}
        upstream = {key: arguments.get(f"grad_{key}") for key in self.run.results}
        upstream[self.output] = arguments.get("grad_out")
        weight, gradient = arguments[name], with_dtype(self.run.results[f"grad_{name}"], np.float64)
        size = np.hypot.reduce(gradient, axis=None, initial=0.0)
        for nudge in _NUDGES if 0 < size < np.inf else ():
            step = nudge * max(float(abs(weight).max()), 1)
            above, below = (
                self.forward(**arguments | {name: weight + h * gradient / size}) for h in (step, -step)
            )
            shares = np.zeros(self.lod.sequences)
            for key, grad in upstream.items():
                if grad is not None:
                    change = (K.data_of(above[key]) - K.data_of(below[key])) * K.data_of(grad)
                    shares += self._totals(change, key not in self.run.call.per_sequence) / (2 * step * size)
            if abs(shares.sum() - 1) < 1e-3:
                return shares
        return np.full(self.lod.sequences, np.nan)
