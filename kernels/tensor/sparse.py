"""Sparse matrices as kernels see them: a checked pattern, and one value for each stored entry.

CSR's row pointer is a LoD: row `i` of the matrix is sequence `i` of the stored entries.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .arrays import as_array
from .device import Array, module_of, reports_gpu_errors
from .errors import InputError, InputTypeError
from .traced import is_traced, value_of


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """CSR or CSC. Like a LoDTensor, it may wrap a traced array."""

    format: str
    shape: tuple[int, int]
    indptr: Array
    indices: Array
    data: Array
    origin: type  # the SciPy or CuPy class to hand results back in
    # What kernels have worked out from the pattern. It is shared with `T` and with `with_data`'s results.
    derived: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    @property
    def T(self) -> SparseMatrix:
        """For kernels: the same three arrays, read the other way, are the transpose."""
        return replace(self, format="csc" if self.format == "csr" else "csr", shape=self.shape[::-1])

    def with_data(self, data: Array) -> SparseMatrix:
        return SparseMatrix(
            self.format, self.shape, self.indptr, self.indices, data, self.origin, self.derived
        )

    def coordinates(self) -> tuple[Array, Array]:
        """The row and the column of each stored entry."""
        xp = module_of(self.indptr)
        major = xp.searchsorted(self.indptr, xp.arange(len(self.indices)), side="right") - 1
        return (major, self.indices) if self.format == "csr" else (self.indices, major)

    def export(self) -> Any:
        """The SciPy or CuPy matrix, unless that would lose a gradient or an explanation."""
        if is_traced(self.data) or self.dtype == object:
            return self
        return self.origin((value_of(self.data), self.indices.copy(), self.indptr.copy()), shape=self.shape)

    def without_duplicates(self) -> SparseMatrix:
        """Sum the entries that are stored twice. Otherwise a result written to both would count double."""
        pattern = self.indices, self.indices, self.indptr  # the values do not matter, and nothing is copied
        if type(self.indices) is np.ndarray and self.origin(pattern, shape=self.shape).has_canonical_format:
            return self
        if (matrix := self.export()) is self:
            return self
        matrix = matrix.copy()
        matrix.sum_duplicates()
        return self if matrix.nnz == len(self.data) else as_sparse("mul", "the matrix", matrix)


def is_sparse(value: Any) -> bool:
    return type(value) is SparseMatrix or hasattr(value, "tocsr")


@reports_gpu_errors
def as_sparse(where: str, name: str, matrix: Any, borrow: bool = False) -> SparseMatrix:
    """Check a SciPy or CuPy matrix. Neither library checks its indices, and kernels rely on them.

    With `borrow` NumPy's indices are neither checked nor copied. It is for a kernel that checks each one
    itself, when the result is dropped before the call returns.
    """
    if type(matrix) is SparseMatrix:
        return matrix
    if matrix.format not in ("csr", "csc") or len(matrix.shape) != 2:
        raise InputTypeError(
            f"{where}: {name} must be a two-dimensional CSR or CSC matrix, got {matrix.format.upper()} "
            f"of shape {matrix.shape}. Convert it with .tocsr()."
        )
    major, minor = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
    indptr, indices, data = matrix.indptr, matrix.indices, as_array(where, name, matrix.data)
    if (
        (indptr.shape, indices.ndim, data.ndim) != ((major + 1,), 1, 1)
        or indptr.dtype.kind not in "iu"
        or indices.dtype.kind not in "iu"
        or int(indptr[0]) != 0
        or (stored := int(indptr[-1])) > min(len(indices), len(data))
        or bool((indptr[1:] < indptr[:-1]).any())
    ):
        raise InputError(
            f"{where}: the indptr of {name} must be {major + 1} offsets that start at 0, never decrease "
            "and stay within its indices and data."
        )
    indices, data = indices[:stored], data[:stored]
    dtype = np.int32 if max(stored, minor) < 2**31 else np.int64
    if borrow and type(indices) is np.ndarray and indices.dtype == dtype:
        indices = np.require(indices, requirements=["C", "A"]).view()
    else:
        # Read as unsigned, a negative index is a huge one, so one pass finds both faults.
        unsigned = indices.view(indices.dtype.str.replace("i", "u"))
        if stored and int(unsigned.max()) >= min(minor, np.iinfo(indices.dtype).max + 1):
            index = lowest if (lowest := int(indices.min())) < 0 else int(indices.max())
            axis = "column" if matrix.format == "csr" else "row"
            raise InputError(
                f"{where}: {name} stores an entry at {axis} {index}, out of range for shape {matrix.shape}."
            )
        indices = indices.astype(dtype)  # a copy, so that nothing done to the matrix later can undo the check
    indptr = indptr.astype(dtype)
    if type(indices) is np.ndarray:
        indptr.flags.writeable = indices.flags.writeable = False
    return SparseMatrix(matrix.format, tuple(matrix.shape), indptr, indices, data, type(matrix))
