"""Fitting the visitor's tensor, whatever it is, to a page's worked example."""

from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Excerpt, Panel
from lodviz.inputs import limits, typed, writing
from lodviz.inputs.sources import Batch
from lodviz.views import Scenario, SettingError, Text

MAX_TAPS = 64
_WIDE = 4  # columns

FILTER = Text(
    "filter",
    "Filter, one tap a line",
    "1\n10",
    typed.matrix,
    lines=3,
    panel="filter",
    write=writing.matrix,
    help="The first tap weighs the current row, the next the row after. One column serves all of x.",
)


def filter_for(scenario: Scenario) -> np.ndarray:
    """The typed filter, made as wide as the tensor."""
    filter, width = scenario["filter"], scenario.tensor.shape[1]
    if filter.size == 0:
        raise SettingError("filter", "The filter is empty. Type at least one tap, such as 1.")
    if len(filter) == 1 and filter.shape[1] != width:  # one line that cannot be one tap is a list of taps
        filter = filter.T
    limits.check("taps in the filter", len(filter), MAX_TAPS, "Remove some lines.")
    fitted = filter[:, np.arange(width) % filter.shape[1]]
    if filter.shape[1] not in (1, width):
        message = f"The filter has {filter.shape[1]:,} columns, but x has {width:,}. Give it as many, or 1."
        raise SettingError("filter", message, {"Fit the filter to x": {"filter": writing.matrix(fitted)}})
    return fitted


def filter_panel(filter: np.ndarray, name: str = "filter") -> Panel:
    """A row_conv filter or its gradient, each tap named for the row that it reads."""
    taps = [f"t+{tap}" if tap else "t" for tap in range(len(filter))]
    return Panel(name, role="weight" if name == "filter" else "gradient", row_labels=taps)


def input_panel(scenario: Scenario, title: str | None = None) -> Panel:
    """The argument `x`, with the words or column names that the visitor's tensor has."""
    return Panel("x", title=title, row_labels=scenario.batch.row_labels, col_labels=scenario.batch.col_labels)


def part_of(batch: Batch, excerpt: Excerpt) -> Batch:
    """An excerpt of the visitor's tensor, in float64, with its words and names."""
    x, cols = excerpt.of(batch.tensor), excerpt.cols or range(batch.tensor.shape[1])
    return Batch(
        x.with_data(np.ascontiguousarray(x.data, np.float64)),
        batch.row_labels and [batch.row_labels[row] for row in excerpt.rows.tolist()],
        batch.col_labels and batch.col_labels[cols.start : cols.stop],
        seq_labels=batch.seq_labels and [batch.seq_labels[seq] for seq in excerpt.seqs.tolist()],
    )


def window_on(marks: np.ndarray) -> dict[str, int]:
    """Where a figure's window must start to show the first marked cell, given one sequence's marks."""
    step, col = divmod(int(marks.argmax()), marks.shape[1]) if marks.size else (0, 0)
    return {"first_step": max(step - 2, 0), "first_col": col}


def columns_for(x: K.LoDTensor) -> int | None:
    """How many columns to draw of a tensor so wide that it alone would fill the screen."""
    return 2 if x.shape[1] > _WIDE else None


def with_dtype(value: Any, dtype: type) -> Any:
    """A tensor or an array in another precision. Anything else is left as it is."""
    if isinstance(value, K.LoDTensor):
        return value.with_data(with_dtype(value.data, dtype))
    return value.astype(dtype, copy=False) if isinstance(value, np.ndarray) else value


def one_level(x: K.LoDTensor) -> K.LoDTensor:
    """x without its outer levels."""
    return K.LoDTensor(x.data, [x.lod.offsets])


def in_groups(x: K.LoDTensor, size: int) -> K.LoDTensor:
    """x with two levels or more. A flat one gains an outer level of `size` sequences each."""
    if len(x.lod) > 1:
        return x
    return K.lod_reset(x, target_lod=[[*range(0, len(x), size), len(x)], x.lod.offsets])
