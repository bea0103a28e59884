"""Any panel's tensor seen as rows and columns, without copying it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from propcache.api import cached_property

from lodviz import kernels as K

from ..style.look import Labels
from .panel import Index, Panel

Ints = NDArray[np.int64]
SAMPLE_ROWS, SAMPLE_COLS = 96, 24


def spread(total: int, most: int) -> Ints:
    """Up to `most` positions, evenly spaced over `total`."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(np.int64)


def group_offsets(groups: Mapping[str, int]) -> Ints:
    return np.cumsum([0, *groups.values()])


def locate(offsets: Ints, position: int) -> int:
    """Which of the spans that `offsets` delimits holds `position`."""
    return int(offsets.searchsorted(position, "right")) - 1


class Matrix:
    """`n_rows` by `n_cols` numbers, the `levels` of offsets over the rows, and each row's sequence."""

    def __init__(self, panel: Panel, most_cols: int | None = None) -> None:
        self.panel, self.most_cols = panel, panel.columns or most_cols
        self.levels: list[Ints] = []
        self.lengths: Ints | None = None
        self.movable_levels = 0  # from the innermost; their boundaries get handles
        tensor = panel.tensor
        self.sparse: str | None = getattr(tensor, "format", None) if hasattr(tensor, "indptr") else None
        self.row_groups = panel.row_groups
        row_seq = panel.row_seq
        if isinstance(tensor, K.Packed):
            sizes = tensor.batch_sizes
            self.row_groups = {f"step {step}": size for step, size in enumerate(sizes.tolist())}
            row_seq = tensor.order[np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)]
            tensor = tensor.data
        elif isinstance(tensor, K.LoDTensor):
            self.levels = list(tensor.lod)
            tensor = tensor.data
        # CuPy's arrays and sparse matrices both come to the host with get().
        tensor = tensor.get() if type(tensor).__module__.startswith("cupy") else tensor
        self.array: Any = tensor if self.sparse else np.asarray(tensor)
        if self.array.dtype.kind not in "biuf":
            raise K.InputTypeError(
                f"Panel {panel.name!r}: tensor must be a LoDTensor, an array of real numbers or a CSR or "
                f"CSC matrix, got {type(tensor).__name__} of {self.array.dtype}."
            )
        self.shape: Index = self.array.shape
        row_axes = max(len(self.shape) - 1, 0)
        if panel.lengths is not None:
            row_axes = 2
            self._pad(np.asarray(panel.lengths, np.int64))
        elif self.shape and (self.levels or row_seq is not None or len(self.shape) == 1):
            row_axes = 1
        self._row_shape, self._col_shape = self.shape[:row_axes], self.shape[row_axes:]
        self.n_rows, self.n_cols = math.prod(self._row_shape), math.prod(self._col_shape)
        self.row_seq = np.arange(self.n_rows) if panel.per_sequence else _ints(row_seq)
        self.col_seq = _ints(panel.col_seq)
        self._check_sizes()
        if self.row_seq is not None:
            self.labels = Labels(int(self.row_seq.max(initial=-1)) + 1)
        else:
            self.labels = Labels(len(self.levels[-1]) - 1 if self.levels else 0)

    def _pad(self, lengths: Ints) -> None:
        if len(self.shape) < 2 or lengths.shape != self.shape[:1]:
            raise K.InputError(
                f"Panel {self.panel.name!r}: lengths has shape {lengths.shape} and the tensor {self.shape}. "
                "A padded tensor is (sequences, longest, ...), with one length a sequence."
            )
        self.lengths = lengths
        self.levels = [np.arange(self.shape[0] + 1) * self.shape[1]]

    def _check_sizes(self) -> None:
        panel = self.panel
        for argument, given, needed in (
            ("row_labels", panel.row_labels, self.n_rows),
            ("row_seq", self.row_seq, self.n_rows),
            ("row_groups", self.row_groups, self.n_rows),
            ("col_labels", panel.col_labels, self.n_cols),
            ("col_seq", self.col_seq, self.n_cols),
            ("col_groups", panel.col_groups, self.n_cols),
        ):
            if given is None:
                continue
            size = sum(given.values()) if isinstance(given, Mapping) else len(given)
            if size != needed:
                axis = "rows" if argument.startswith("row") else "columns"
                raise K.InputError(
                    f"Panel {panel.name!r}: {argument} covers {size} {axis}, but the tensor has {needed}. "
                    "The two must be equal."
                )

    def counts_sequences_of(self, lod: K.LoD) -> bool:
        """Whether the sequences drawn are those of this batch. After a reset they are not."""
        if self.panel.per_sequence:
            return self.n_rows == lod.sequences
        return self.row_seq is not None or not self.levels or np.array_equal(self.levels[-1], lod.offsets)

    def row_index(self, row: int) -> Index:
        return _unravel(row, self._row_shape)

    def index(self, row: int, col: int) -> Index:
        """The cell's index in the tensor itself, as a trace names it."""
        return self.row_index(row) + _unravel(col, self._col_shape)

    def position(self, index: Index) -> tuple[int, int] | None:
        """The row and column of a cell, or None if the tensor has no such cell."""
        if len(index) != len(self.shape) or not all(0 <= at < size for at, size in zip(index, self.shape)):
            return None
        return divmod(int(np.ravel_multi_index(index, self.shape)) if index else 0, self.n_cols)

    def row_name(self, row: int) -> str:
        labels = self.panel.row_labels
        return ",".join(map(str, self.row_index(row))) if labels is None else str(labels[row])

    def col_name(self, col: int) -> str:
        labels = self.panel.col_labels
        return ",".join(map(str, _unravel(col, self._col_shape))) if labels is None else str(labels[col])

    def seq(self, row: int) -> int | None:
        if self.row_seq is not None:
            return int(self.row_seq[row])
        return locate(self.levels[-1], row) if self.levels else None

    def is_padding(self, row: int) -> bool:
        return self.lengths is not None and row % self.shape[1] >= int(self.lengths[row // self.shape[1]])

    def values(self, rows: Any, cols: Any) -> NDArray[np.float64]:
        """The numbers where the given rows and columns cross."""
        rows, cols = np.asarray(rows, np.int64), np.asarray(cols, np.int64)
        if not rows.size or not cols.size:
            return np.zeros((rows.size, cols.size))
        if self.sparse:
            return self.array[rows][:, cols].toarray().astype(np.float64)
        down = np.unravel_index(rows, self._row_shape) if self._row_shape else ()
        across = np.unravel_index(cols, self._col_shape) if self._col_shape else ()
        picked = self.array[(*(axis[:, None] for axis in down), *across)]
        return np.asarray(picked, np.float64).reshape(rows.size, cols.size)

    def is_stored(self, row: int, col: int) -> bool:
        if not self.sparse:
            return True
        major, minor = (row, col) if self.sparse == "csr" else (col, row)
        return minor in self.array.indices[self.array.indptr[major] : self.array.indptr[major + 1]]

    @cached_property
    def sample(self) -> NDArray[np.float64]:
        """Evenly spaced rows and columns: the whole of a small tensor."""
        return self.values(spread(self.n_rows, SAMPLE_ROWS), spread(self.n_cols, SAMPLE_COLS))


def _ints(values: Any) -> Ints | None:
    return None if values is None else np.asarray(values, np.int64)


def _unravel(position: int, shape: Index) -> Index:
    if len(shape) < 2:
        return (position,) * len(shape)
    return tuple(map(int, np.unravel_index(position, shape)))
