"""RNN, GRU and LSTM for the CPU. What changed from the reference, and why:

- Many sequences take each step together, so that the weights are read once for all of them.
  Each thread carries its own sequences through every step and waits for no other (cpu_schedule.py).
- What does not depend on the previous step is done for several steps at once: `a` going forward,
  and going backward grad_x and the weights' gradients.
- The weights are laid out once for a product that keeps its sums in registers (simd/products.py).
  A bias is one more row of weights, met by a column of ones.
- The gates are computed a register at a time (cpu_cells.py).
- Each thread sums the weights' gradients by itself. The sums are added in a fixed order, so a call
  gives the same bits every time.

`slot` is a sequence's place in its batch, `at` a row's place in its chunk, and `row` its place in x.
"""

import numpy as np

from ...backends.cpu import simd
from ...backends.cpu.jit import Input
from ...backends.cpu.parallel import run_shares
from ...backends.cpu.simd.products import pack, pack_transposed, product, scratch, transpose
from ...tensor.device import Array
from ...tensor.lod import LoD
from .cpu_cells import CELLS, GRU, LSTM, row_backward, row_forward
from .cpu_schedule import BATCH_SEQUENCES, CHUNK_ROWS, gather, scatter, share_bounds, time_major

ABSENT: dict[int, Array] = {4: np.empty((0, 0), np.float32), 8: np.empty((0, 0), np.float64)}


def forward(
    cell: str, reverse: bool, lod: LoD,
    x: Array, w_ih: Array, w_hh: Array, b_ih: Array, b_hh: Array, h0: Array, c0: Array,
    out: Array, h_n: Array, c_n: Array, gates: Array,
) -> None:  # fmt: skip
    given, results = _filled_in(x, x, h0, c0), _filled_in(x, out, h_n, c_n, gates)
    layer = CELLS[cell], reverse, len(w_hh), pack_transposed(w_ih, b_ih), pack_transposed(w_hh, b_hh)
    bounds = share_bounds(lod, w_ih.size + w_hh.size)
    run_shares(forward_share, bounds, layer, lod.offsets, lod.order, given, results)


@simd.kernel
def forward_share(
    layer: tuple, offsets: Array, order: Array, given: Input, results: tuple, first: int, last: int
) -> None:
    """Take the sequences order[first:last] through all their steps."""
    simd.never_inline()
    cell, reverse, height, w_ih, w_hh = layer
    (x, h0, c0), (out, h_n, c_n, gates) = given, results
    width, hidden = x.shape[1], out.shape[1]
    slots, room = min(last - first, BATCH_SEQUENCES), min(len(x), CHUNK_ROWS)
    inputs, a = scratch(room, width + 1, x), scratch(room, height, x)
    h, c, b = scratch(slots, hidden + 1, x), scratch(slots, hidden, x), scratch(slots, height, x)
    for at in range(room):
        inputs[at, width] = 1
    for slot in range(slots):
        h[slot, hidden] = 1

    for rank in range(first, last, BATCH_SEQUENCES):
        batch = order[rank : min(rank + BATCH_SEQUENCES, last)]
        rows, steps, chunks = time_major(offsets, batch, reverse)
        gather(h0, batch, h, hidden)
        gather(c0, batch, c, hidden)
        for chunk in range(len(chunks) - 1):
            start, end = steps[chunks[chunk]], steps[chunks[chunk + 1]]
            gather(x, rows[start:end], inputs, width)
            product(inputs, w_ih, a, (end - start, width + 1, height), False, 0)
            for step in range(chunks[chunk], chunks[chunk + 1]):
                running = steps[step + 1] - steps[step]
                product(h, w_hh, b, (running, hidden + 1, height), False, step)
                for slot in range(running):
                    at, row = steps[step] + slot - start, rows[steps[step] + slot]
                    row_forward(cell, (a, b, h, c), out, gates, slot, at, row)
        # A sequence's slot is not touched after its last step, so it still holds the final state.
        scatter(h, batch, h_n)
        scatter(c, batch, c_n)


def backward(
    cell: str, reverse: bool, lod: LoD,
    x: Array, w_ih: Array, w_hh: Array, h0: Array, c0: Array, out: Array, gates: Array,
    grad_out: Array, grad_h_n: Array, grad_c_n: Array,
    grad_x: Array, grad_w_ih: Array, grad_w_hh: Array, grad_b_ih: Array, grad_b_hh: Array,
    grad_h0: Array, grad_c0: Array,
) -> None:  # fmt: skip
    given = _filled_in(x, x, h0, c0, out, gates, grad_out, grad_h_n, grad_c_n)
    results = _filled_in(x, grad_x, grad_h0, grad_c0)
    height = len(w_hh)
    learns = not (grad_w_ih is grad_w_hh is grad_b_ih is grad_b_hh is None)
    layer = CELLS[cell], reverse, learns, height, pack(w_ih), pack(w_hh)
    bounds = share_bounds(lod, (2 if learns else 1) * (w_ih.size + w_hh.size))
    shares = run_shares(backward_share, bounds, layer, lod.offsets, lod.order, given, results)
    for (total, *others), grad_w, grad_b in zip(zip(*shares), (grad_w_ih, grad_w_hh), (grad_b_ih, grad_b_hh)):
        for other in others:
            with np.errstate(all="ignore"):  # overflow and NaN are as quiet as in the compiled code
                total += other
        if grad_w is not None:
            transpose(total, grad_w, len(total) - 1, height)
        if grad_b is not None:
            grad_b[:] = total[-1, :height]


@simd.kernel
def backward_share(
    layer: tuple, offsets: Array, order: Array, given: Input, results: tuple, first: int, last: int
) -> tuple:
    """Take order[first:last] back through their steps. Returns their share of the weights' gradients.

    Each of the two is transposed, with its bias's gradient as the last row.
    """
    simd.never_inline()
    cell, reverse, learns, height, w_ih, w_hh = layer
    x, h0, c0, out, gates, grad_out, grad_h_n, grad_c_n = given
    grad_x, grad_h0, grad_c0 = results
    width, hidden = x.shape[1], out.shape[1]
    slots, room = min(last - first, BATCH_SEQUENCES), min(len(x), CHUNK_ROWS)
    inputs, h_prev, c_prev = scratch(room, width, x), scratch(room, hidden, x), scratch(room, hidden, x)
    inputs_t, h_prev_t = scratch(width + 1, room, x), scratch(hidden + 1, room, x)
    grad_ih, grad_hh = scratch(width + 1, height, x), scratch(hidden + 1, height, x)
    grad_h, grad_c = scratch(slots, hidden, x), scratch(slots, hidden, x)
    grad_a = scratch(room, height, x)
    grad_b = scratch(room, height, x) if cell == GRU else grad_a
    work = h_prev, c_prev, grad_a, grad_b, grad_h, grad_c
    for at in range(room):
        inputs_t[width, at] = h_prev_t[hidden, at] = 1

    for rank in range(first, last, BATCH_SEQUENCES):
        batch = order[rank : min(rank + BATCH_SEQUENCES, last)]
        rows, steps, chunks = time_major(offsets, batch, reverse)
        # A slot waits with these until the walk back reaches its sequence's last step.
        gather(grad_h_n, batch, grad_h, hidden)
        gather(grad_c_n, batch, grad_c, hidden)
        for chunk in range(len(chunks) - 2, -1, -1):
            start, end = steps[chunks[chunk]], steps[chunks[chunk + 1]]
            # A row of step 0 started from its boot state, and any other from the row before it.
            booted = steps[1] if chunk == 0 else 0
            firsts, others, back = batch[:booted], rows[start + booted : end], 1 if reverse else -1
            gather(h0, firsts, h_prev, hidden)
            gather(out, others, h_prev[booted:], hidden, (back, 0))
            if cell == LSTM:
                gather(c0, firsts, c_prev, hidden)
                gather(gates, others, c_prev[booted:], hidden, (back, 4 * hidden))
            for step in range(chunks[chunk + 1] - 1, chunks[chunk] - 1, -1):
                running = steps[step + 1] - steps[step]
                for slot in range(running):
                    at, row = steps[step] + slot - start, rows[steps[step] + slot]
                    row_backward(cell, work, out, gates, grad_out, slot, at, row)
                through = grad_b[steps[step] - start :]
                product(through, w_hh, grad_h, (running, height, hidden), cell == GRU, step)
            count = end - start
            if learns:
                gather(x, rows[start:end], inputs, width)
                transpose(inputs, inputs_t, count, width)
                transpose(h_prev, h_prev_t, count, hidden)
                product(h_prev_t, grad_b, grad_hh, (hidden + 1, count, height), True, chunk)
                product(inputs_t, grad_a, grad_ih, (width + 1, count, height), True, chunk)
            if len(grad_x):
                product(grad_a, w_ih, inputs, (count, height, width), False, 0)
                scatter(inputs, rows[start:end], grad_x)
        scatter(grad_h, batch, grad_h0)
        scatter(grad_c, batch, grad_c0)
    return grad_ih, grad_hh


def _filled_in(like: Array, *arrays: Array) -> tuple[Array, ...]:
    """Numba would compile a kernel again for each mix of None and arrays. So None becomes a 0 by 0 array."""
    absent = ABSENT[like.itemsize]
    return tuple([absent if array is None else array for array in arrays])
