"""Products with one sparse matrix. What changed from the reference, and why:

- An entry meets a whole row of the dense matrix, a few registers at a time. Those rows lie anywhere,
  so each is prefetched a few entries before it is needed.
- Each index is checked as it is used, so a product reads the indices once and need not copy them.
- Each thread owns some rows of the result, so nothing is locked and every sum has a fixed order.
- A dense matrix whose rows are not contiguous (it is transposed) is copied, a panel of columns at a time.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ...backends.cpu import simd
from ...backends.cpu.jit import Input
from ...backends.cpu.parallel import run_shares, sequence_at, split_rows
from ...tensor.device import Array
from ...tensor.sparse import SparseMatrix

FETCHED = 4  # registers that are prefetched at the start of a row. The processor predicts the rest.
LEAD_ENTRIES = 32  # how far ahead rows are prefetched
BLOCK_ENTRIES = 1024
OUT_OF_RANGE = "mul: an index of the sparse matrix is out of range."
ENTRY_WORK = 16  # what following an index costs, in simple operations
PANELS, NARROWEST_PANEL, SMALLEST_PANEL = 16, 16, 2**16  # a count, columns, and cells


def sparse_times_dense(a: SparseMatrix, b: Array, scale_ab: float, scale_t: float, out: Array) -> None:
    """out = scale_t * out + scale_ab * (a @ b)"""
    entries = a.indptr, _unsigned(a.indices), a.data
    for cols in _panels(b, out):
        panel, result = np.ascontiguousarray(b[:, cols]), out[:, cols]
        target = result
        if not result.flags.c_contiguous:
            target = result.copy() if scale_t else np.empty(result.shape, out.dtype)
        work = len(a.data) * (panel.shape[1] + ENTRY_WORK) + result.size
        if a.format == "csr":
            # Rows with no entries are written too, so the last share runs to the last row.
            cuts = split_rows(len(a.data), work)[1:-1]
            bounds = [0, *(int(a.indptr.searchsorted(a.indptr.dtype.type(cut))) for cut in cuts), len(out)]
            kernel = gather_numbers if panel.shape[1] == 1 else gathering_kernel(panel)
            run_shares(kernel, bounds, *entries, panel, scale_ab, scale_t, target)
        else:
            run_shares(scatter_rows, split_rows(len(out), work), *entries, panel, scale_ab, scale_t, target)
        if target is not result:
            result[...] = target


def sampled_product(major: Array, minor: Array, scale_ab: float, scale_t: float, out: SparseMatrix) -> None:
    """Entry `index` of out's sequence `seq` gets the dot product of major[seq] and minor[index]."""
    for cols in _panels(major, minor):
        panels = [np.ascontiguousarray(matrix[:, cols]) for matrix in (major, minor)]
        bounds = split_rows(len(out.data), len(out.data) * (panels[0].shape[1] + ENTRY_WORK))
        run_shares(dot_rows, bounds, out.indptr, _unsigned(out.indices), *panels, scale_ab, scale_t, out.data)
        scale_t = 1.0  # later panels add to what the first one wrote


def _unsigned(indices: Array) -> Array:
    """A negative index becomes a huge one, so one comparison finds both faults."""
    return indices.view(np.uint32 if indices.itemsize == 4 else np.uint64)


def _panels(one: Array, other: Array) -> Iterator[slice]:
    """Slices of two matrices' columns. There is always one, and only one if nothing must be copied."""
    cols = max(1, one.shape[1])
    if one.flags.c_contiguous and other.flags.c_contiguous:
        width = cols
    else:
        width = max(NARROWEST_PANEL, cols // PANELS, SMALLEST_PANEL // (1 + len(one) + len(other)))
    return (slice(col, col + width) for col in range(0, cols, width))


@simd.inline
def _index(indices: Array, entry: int, rows: int) -> np.intp:
    """The row that an entry names."""
    index = np.intp(simd.item(indices, entry))
    if not 0 <= index < rows:
        raise IndexError(OUT_OF_RANGE)
    return index


@simd.inline
def _soon(indices: Array, entry: int) -> np.intp:
    """The row that an entry a little further on names."""
    return np.intp(simd.item(indices, min(entry + LEAD_ENTRIES, len(indices) - 1)))


@simd.per_span(1, 2, 4, 8)
def gathering_kernel(span: int) -> Callable[..., None]:
    @simd.kernel
    def gather_rows(
        indptr: Input, indices: Input, values: Input, b: Input, scale_ab: float, scale_t: float, out: Array,
        first: int, last: int,
    ) -> None:  # fmt: skip
        """CSR: a row of the result sums the rows of b that its entries name, in registers."""
        width = b.shape[1]
        for row in range(first, last):
            for col in range(0, width, span * simd.lanes(b)):
                left, total = width - col, simd.full(b, 0, span)
                for entry in range(indptr[row], indptr[row + 1]):
                    simd.never_unroll()
                    soon = _soon(indices, entry)
                    simd.prefetch_span(b, soon, col, span)
                    simd.prefetch(b, (soon, col + span * simd.lanes(b) - 1))  # a row rarely starts a line
                    named = simd.load(b, (_index(indices, entry, len(b)), col), left, span)
                    total = simd.fma(simd.item(values, entry), named, total)
                total *= scale_ab
                if scale_t:
                    total += scale_t * simd.load(out, (row, col), left, span)
                simd.store(out, (row, col), total, left)

    return gather_rows


@simd.inline
def _copy_named(indices: Array, vector: Array, named: Array) -> None:
    """A branch would keep this loop from being vectorised, so a bad index is refused only after it."""
    highest, last = indices.dtype.type(0), indices.dtype.type(len(vector) - 1)
    for at in range(len(indices)):
        highest = max(highest, indices[at])
        named[at] = vector[min(indices[at], last)]
    if highest > last:
        raise IndexError(OUT_OF_RANGE)


@simd.kernel
def gather_numbers(
    indptr: Input, indices: Input, values: Input, b: Input, scale_ab: float, scale_t: float, out: Array,
    first: int, last: int,
) -> None:  # fmt: skip
    """CSR, where b is a vector. The numbers that a block of entries name are first copied side by side.

    That loop runs across the rows' ends, and a short row is then one product of registers.
    """
    vector, step = b.ravel(), 4 * simd.lanes(b)
    named, top, bottom = simd.aligned_zeros(b, BLOCK_ENTRIES), 0, 0  # it holds entries top to bottom
    for row in range(first, last):
        start, end, total = indptr[row], indptr[row + 1], 0.0
        for line in range(4):
            simd.prefetch(indices, start + 2 * BLOCK_ENTRIES + line * simd.lanes(b))
            simd.prefetch(values, start + BLOCK_ENTRIES + line * simd.lanes(b))
        while start < end:
            stop = min(start + BLOCK_ENTRIES, end)
            if stop > bottom:
                top, bottom = start, min(start + BLOCK_ENTRIES, indptr[last])
                _copy_named(indices[top:bottom], vector, named)
            dot = simd.full(b, 0, 4)
            while start < stop:
                simd.never_unroll()
                left = stop - start
                dot = simd.fma(simd.load(values, start, left, 4), simd.load(named, start - top, left, 4), dot)
                start += step
            start, total = stop, total + simd.first_lane(simd.sum_across(dot))
        out[row, 0] = scale_ab * total + (scale_t * out[row, 0] if scale_t else 0)


@simd.inline
def _fetch(matrix: Array, row: int) -> None:
    """The start of a row. It rarely begins on a cache line."""
    last = min(FETCHED * simd.lanes(matrix), matrix.shape[1]) - 1
    for register in range(FETCHED + 1):
        simd.prefetch(matrix, (row, min(register * simd.lanes(matrix), last)))


@simd.kernel
def scatter_rows(
    indptr: Input, indices: Input, values: Input, b: Input, scale_ab: float, scale_t: float, out: Array,
    first: int, last: int,
) -> None:  # fmt: skip
    """CSC: a row of b is added to the rows that its entries name. Other threads' rows are skipped."""
    width, lanes = b.shape[1], simd.lanes(b)
    for row in range(first, last if scale_t != 1 else first):
        for col in range(0, width, lanes):
            kept = scale_t * simd.load(out, (row, col), width - col) if scale_t else simd.full(out, 0)
            simd.store(out, (row, col), kept, width - col)
    for inner in range(len(b)):
        if width == 1:
            for entry in range(indptr[inner], indptr[inner + 1]):
                row = _index(indices, entry, len(out))
                if first <= row < last:
                    out[row, 0] += scale_ab * (values[entry] * b[inner, 0])
            continue
        for entry in range(indptr[inner], indptr[inner + 1]):
            soon = _soon(indices, entry)
            _fetch(out, soon if first <= soon < last else first)
            row = _index(indices, entry, len(out))
            if first <= row < last:
                for col in range(0, width, lanes):
                    product = simd.item(values, entry) * simd.load(b, (inner, col), width - col)
                    simd.put(out, (row, col), scale_ab * product, width - col, True)


@simd.kernel
def dot_rows(
    indptr: Input, indices: Input, major: Input, minor: Input, scale_ab: float, scale_t: float, out: Array,
    first: int, last: int,
) -> None:  # fmt: skip
    width, seq = major.shape[1], sequence_at(indptr, first)
    for entry in range(first, last):
        while indptr[seq + 1] <= entry:
            seq += 1
        _fetch(minor, _soon(indices, entry))
        index, total = _index(indices, entry, len(minor)), simd.full(out, 0)
        for col in range(0, width, simd.lanes(out)):
            left = width - col
            total = simd.fma(simd.load(major, (seq, col), left), simd.load(minor, (index, col), left), total)
        total = scale_ab * simd.sum_across(total)
        simd.store(out, entry, total + scale_t * out[entry] if scale_t else total, 1)
