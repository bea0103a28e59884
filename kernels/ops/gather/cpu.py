"""gather for the CPU. What changed from the reference, and why:

- Rows of any dtype but the two floats are copied as raw words, so few kernels are compiled.
- The gradient goes by the inverse map: each row of x pools the gradients of its copies. So each row
  is written once, by one thread, and always summed in the same order.
- Padding walks the rows of x and fills the gaps between them, so it needs no index as large as `out`.
"""

import numpy as np

from ...backends.cpu import simd
from ...backends.cpu.jit import Input
from ...backends.cpu.parallel import run_shares, split_rows
from ...tensor.device import Array
from ..sequence_pool.cpu import pool
from .op import FILL, PaddingMap, RowMap

# The rows of a gather lie anywhere, so each is prefetched this many rows before it is needed.
LEAD_ROWS = 8


def forward(x: Array, row_map: RowMap, fill: float, out: Array) -> None:
    if not out.size:
        return
    filler = x  # not read, unless a row is FILL
    if row_map.fills:
        with np.errstate(all="ignore"):
            filler = np.full((1, x.shape[1]), x.dtype.type(fill))
    if x.dtype.char not in "fd":
        x, filler, out = (rows.view(np.uint8 if x.itemsize % 4 else np.uint32) for rows in (x, filler, out))
    if type(row_map) is PaddingMap:
        run_shares(pad_rows, split_rows(len(x) + 1, out.size), x, filler, row_map.places, out)
    else:
        run_shares(copy_rows, split_rows(len(out), out.size), x, filler, row_map.index, out)


def backward(grad_out: Array, row_map: RowMap, grad_x: Array, add_grad_x: bool) -> None:
    def build() -> tuple[Array, Array, RowMap | None]:
        if type(row_map) is PaddingMap:
            copies, offsets = row_map.places, np.arange(len(grad_x) + 1)
        else:
            copies, offsets = invert(row_map.index, len(grad_x))
        once_each = len(copies) == len(grad_x) and not np.count_nonzero(offsets[1:] == offsets[:-1])
        return copies, offsets, RowMap(copies, len(grad_out)) if once_each else None

    copies, copy_offsets, inverse = row_map.cached("inverse", build)
    if inverse and not add_grad_x:  # as in packing, padding and reversing: there is nothing to add
        forward(grad_out, inverse, 0, grad_x)
    else:
        pool(grad_out, copies, copy_offsets, "sum", grad_x, add_grad_x)


@simd.kernel
def copy_rows(x: Input, filler: Input, index: Array, out: Array, first: int, last: int) -> None:
    width = x.shape[1]
    for row in range(first, last):
        source = index[row]
        simd.prefetch(x, (index[min(row + LEAD_ROWS, last - 1)], 0))
        if source == FILL:
            for col in range(width):
                out[row, col] = filler[0, col]
        else:
            for col in range(width):
                out[row, col] = x[source, col]


@simd.kernel
def pad_rows(x: Input, filler: Input, places: Array, out: Array, first: int, last: int) -> None:
    """Each row of x, after the gap before it. A row one past the last stands for the end of `out`."""
    width = x.shape[1]
    for source in range(first, last):
        place = places[source] if source < len(x) else len(out)
        for row in range(places[source - 1] + 1 if source else 0, place):
            for col in range(width):
                out[row, col] = filler[0, col]
        if source < len(x):
            for col in range(width):
                out[place, col] = x[source, col]


@simd.kernel
def invert(index: Array, sources: int) -> tuple[Array, Array]:
    """RowMap's `copies` and their offsets, by a counting sort: linear time, and no other memory."""
    offsets = simd.aligned_zeros(index, sources + 2)
    for row in range(len(index)):
        if index[row] != FILL:
            offsets[index[row] + 2] += 1
    for source in range(sources):
        offsets[source + 2] += offsets[source + 1]
    # Now offsets[source + 1] is where the source's copies start. Placing them moves it to where they end.
    copies = simd.aligned_zeros(index, offsets[sources + 1])
    for row in range(len(index)):
        if index[row] != FILL:
            copies[offsets[index[row] + 1]] = row
            offsets[index[row] + 1] += 1
    return copies, offsets[: sources + 1]
