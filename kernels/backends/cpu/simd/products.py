"""Matrix products for use inside kernels, written out instead of calling BLAS.

A kernel multiplies a few rows at a time, often by the same weights as before. BLAS would copy those weights
into its own layout at every call, and wake threads that compete with ours. Here they are laid out
once, in panels of a few registers' width, and each thread multiplies by itself.

A tile of the result, 6 rows by one panel, stays in registers while it is summed: each weight that
is loaded serves six rows. Every cell is summed in the same order whatever tile it falls in, so a
sequence's result does not depend on the rest of its batch.
"""

import numpy as np

from ....tensor.device import Array
from .. import simd
from ..jit import Input

TILE_ROWS = 6
# Six rows of sums and one of weights must fit in the registers.
PANEL_REGISTERS = 4 if simd.REGISTERS >= 32 else 2


@simd.inline
def panel_width(like: Array) -> int:
    return PANEL_REGISTERS * simd.lanes(like)


@simd.inline
def _panels(cols: int, like: Array) -> tuple[int, int]:
    """A panel's width, and how many panels cover `cols`."""
    panel = panel_width(like)
    return panel, (cols + panel - 1) // panel


@simd.helper
def scratch(rows: int, cols: int, like: Array) -> Array:
    """Zeros with room for whole panels. One more line a row keeps a column out of a single cache set."""
    panel, panels = _panels(cols, like)
    return simd.aligned_zeros(like, (rows, panels * panel + simd.CACHE_LINE // like.itemsize))


@simd.kernel
def pack(w: Input) -> Array:
    """`w` cut into panels of columns, stacked so that each one is read straight through."""
    depth, cols = w.shape
    panel, panels = _panels(cols, w)
    packed = simd.aligned_zeros(w, (panels * depth, panel))
    for k in range(depth):
        for index in range(panels):
            weights = simd.load(w, (k, index * panel), cols - index * panel, PANEL_REGISTERS)
            simd.store(packed, (index * depth + k, 0), weights)
    return packed


@simd.kernel
def pack_transposed(w: Input, bias: Input) -> Array:
    """As `pack`, for w.T with `bias` as one more row. An input that ends in 1 then picks it up."""
    cols, depth = w.shape
    panel, panels = _panels(cols, w)
    packed = simd.aligned_zeros(w, (panels * (depth + 1), panel))
    for col in range(0, cols, simd.lanes(w)):
        top = col // panel * (depth + 1)
        for k in range(0, depth, simd.lanes(w)):
            simd.transpose_block(w, (col, k), packed, (top + k, col % panel), cols - col, depth - k)
        simd.store(packed, (top + depth, col % panel), simd.load(bias, col, cols - col))
    return packed


@simd.kernel
def transpose(source: Array, target: Array, rows: int, cols: int) -> None:
    """target[:cols, :rows] = source[:rows, :cols].T"""
    simd.never_inline()
    for row in range(0, rows, simd.lanes(source)):
        for col in range(0, cols, simd.lanes(source)):
            simd.transpose_block(source, (row, col), target, (col, row), rows - row, cols - col)


@simd.inline
def _cell(a: Array, row: int, col: int) -> float:
    return a[np.uintp(row), np.uintp(col)]


@simd.inline
def _tile(height: int, a: Array, b: Array, out: Array, place: tuple, ahead: tuple | None, add: bool) -> None:
    """`height` is a constant wherever this is inlined, so its tests vanish from the loop."""
    row, col, depth, b_row, b_col = place
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = simd.full(out, 0, PANEL_REGISTERS)
    for k in range(depth):
        weights = simd.load(b, (b_row + k, b_col), None, PANEL_REGISTERS)
        if ahead is not None:
            simd.prefetch(b, (ahead[0] + k, ahead[1]))
        sum0 += _cell(a, row, k) * weights
        if height > 1:
            sum1 += _cell(a, row + 1, k) * weights
        if height > 2:
            sum2 += _cell(a, row + 2, k) * weights
        if height > 3:
            sum3 += _cell(a, row + 3, k) * weights
        if height > 4:
            sum4 += _cell(a, row + 4, k) * weights
        if height > 5:
            sum5 += _cell(a, row + 5, k) * weights
    simd.put(out, (row, col), sum0, None, add)
    if height > 1:
        simd.put(out, (row + 1, col), sum1, None, add)
    if height > 2:
        simd.put(out, (row + 2, col), sum2, None, add)
    if height > 3:
        simd.put(out, (row + 3, col), sum3, None, add)
    if height > 4:
        simd.put(out, (row + 4, col), sum4, None, add)
    if height > 5:
        simd.put(out, (row + 5, col), sum5, None, add)


@simd.inline
def _height(rows_left: int) -> int:
    """Seven rows are better cut 4 + 3 than 6 + 1: one row alone cannot keep the multipliers busy."""
    return min(TILE_ROWS, rows_left if rows_left <= TILE_ROWS else (rows_left + 1) // 2)


@simd.inline
def _narrow_product(a: Array, b: Array, out: Array, rows: int, depth: int, add: bool) -> None:
    """For a result that fits one register, where most of a panel would be wasted. Four rows at a time."""
    for row in range(0, rows, 4):
        row1, row2, row3 = min(row + 1, rows - 1), min(row + 2, rows - 1), min(row + 3, rows - 1)
        sum0 = sum1 = sum2 = sum3 = simd.full(out, 0)
        for k in range(depth):
            weights = simd.load(b, (k, 0))
            sum0 += a[row, k] * weights
            sum1 += a[row1, k] * weights
            sum2 += a[row2, k] * weights
            sum3 += a[row3, k] * weights
        simd.put(out, (row, 0), sum0, None, add)
        if row1 > row:
            simd.put(out, (row1, 0), sum1, None, add)
        if row2 > row1:
            simd.put(out, (row2, 0), sum2, None, add)
        if row3 > row2:
            simd.put(out, (row3, 0), sum3, None, add)


@simd.helper
def product(a: Array, b: Array, out: Array, sizes: tuple[int, int, int], add: bool, turn: int) -> None:
    """out[:rows, :cols] = a[:rows, :depth] @ b, or += with `add`, where sizes = (rows, depth, cols).

    `out` comes from `scratch`, and its last panel may be written whole. `b` comes from `scratch` or `pack`.
    An odd `turn` takes the panels last to first: when the weights do not quite fit in the cache, the
    ones that the previous step read last are then still there.
    """
    simd.never_inline()
    rows, depth, cols = sizes
    if 0 < cols <= simd.lanes(out):
        _narrow_product(a, b, out, rows, depth, add)
        return
    panel, panels = _panels(cols, out)
    line = simd.CACHE_LINE // out.itemsize
    down, across = (depth, 0) if b.shape[1] == panel else (0, panel)  # from one panel of b to the next
    index, move = (panels - 1, -1) if turn % 2 else (0, 1)
    for _ in range(panels):
        row = part = 0
        while row < rows:
            height = _height(rows - row)
            # While this panel is worked on, each tile fetches a part of the next into the cache.
            ahead = (index + move) * down, (index + move) * across + part
            place = row, index * panel, depth, index * down, index * across
            for below in range(height if add else 0):
                for col in range(index * panel, (index + 1) * panel, line):
                    simd.prefetch(out, (row + below, col))
            if height == 6:
                _tile(6, a, b, out, place, ahead, add)
            elif height == 5:
                _tile(5, a, b, out, place, ahead, add)
            elif height == 4:
                _tile(4, a, b, out, place, ahead, add)
            elif height == 3:
                _tile(3, a, b, out, place, ahead, add)
            elif height == 2:
                _tile(2, a, b, out, place, ahead, add)
            else:
                _tile(1, a, b, out, place, ahead, add)
            row, part = row + height, (part + line) % panel
        index += move


@simd.helper
def small_product(a: Array, b: Array, out: Array, sizes: tuple[int, int, int], add: bool) -> None:
    """As `product`, for matrices that are in the cache already. Fetching ahead would only slow it.

    `b` is not packed. It has room for whole panels, like `out`.
    """
    simd.never_inline()
    (rows, depth, cols), row = sizes, 0
    while row < rows:
        height = _height(rows - row)
        for col in range(0, cols, panel_width(out)):
            place = row, col, depth, 0, col
            if height == 6:
                _tile(6, a, b, out, place, None, add)
            elif height == 5:
                _tile(5, a, b, out, place, None, add)
            elif height == 4:
                _tile(4, a, b, out, place, None, add)
            elif height == 3:
                _tile(3, a, b, out, place, None, add)
            elif height == 2:
                _tile(2, a, b, out, place, None, add)
            else:
                _tile(1, a, b, out, place, None, add)
        row += height
