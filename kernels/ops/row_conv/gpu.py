"""Launching row_conv: how wide a window and how long a strip. kernel.cu has the kernels."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...backends.cuda.blas import sum_rows
from ...backends.cuda.launch import FLOATS, FULL_CARD, CudaKernel, lanes_for
from ...backends.cuda.rows import places_of
from ...tensor.device import Array, module_of
from ...tensor.lod import LoD

# Taps in a window -> bytes in a pack. The window lives in registers, so a longer one must be narrower.
WINDOWS = {8: 16, 32: 8}
STEP = 8  # Rows are loaded four or eight at a time, so strips are a multiple of this.

VARIANTS = [
    (dtype, lanes, taps)
    for dtype in FLOATS
    for taps, size in WINDOWS.items()
    for lanes in {1, size // dtype.itemsize}
]
ROW_CONV = CudaKernel(Path(__file__).with_name("kernel.cu"), "row_conv", VARIANTS)
GRAD_FILTER = CudaKernel(ROW_CONV.path, "row_conv_grad_filter", VARIANTS)


def _passes(future_context: int, x: Array, *others: Array) -> Iterator[tuple[Any, int, dict[str, int]]]:
    """(variant, strips, sizes) for each launch. A filter longer than any window takes several."""
    rows, width = x.shape
    for first_tap in range(0, future_context, max(WINDOWS)):
        taps = min(future_context - first_tap, max(WINDOWS))
        window = min(size for size in WINDOWS if size >= taps)
        lanes = lanes_for(width, x, *others, most_bytes=WINDOWS[window])
        # A strip also reads the next one's first taps - 1 rows. That is held to a quarter of its own.
        strip = max(4 * (taps - 1), rows * (width // lanes) // FULL_CARD, 1)
        strip += -strip % STEP
        sizes = {"rows": rows, "width": width, "strip": strip, "first_tap": first_tap, "taps": taps}
        yield (x.dtype, lanes, window), -(-rows // strip), sizes


def _convolve(x: Array, filter: Array, room: Array, out: Array, add: bool, upward: bool) -> None:
    for variant, strips, sizes in _passes(len(filter), x, filter, out):
        threads = strips * x.shape[1] // variant[1]
        ROW_CONV[variant](threads, x=x, filter=filter, room=room, out=out, upward=upward, add=add, **sizes)
        add = True


def forward(x: Array, filter: Array, lod: LoD, out: Array, add_out: bool) -> None:
    _convolve(x, filter, places_of(lod).after, out, add_out, upward=False)


def backward(
    x: Array, filter: Array, grad_out: Array, lod: LoD,
    grad_x: Array, grad_filter: Array, add_grad_x: bool, add_grad_filter: bool,
) -> None:  # fmt: skip
    places = places_of(lod)
    if grad_x is not None:
        _convolve(grad_out, filter, places.before, grad_x, add_grad_x, upward=True)
    if grad_filter is not None:
        for variant, strips, sizes in _passes(len(filter), x, grad_out):
            part = grad_filter[sizes["first_tap"] :][: sizes["taps"]]
            shares = module_of(x).empty((strips, part.size), x.dtype)
            threads = strips * x.shape[1] // variant[1]
            GRAD_FILTER[variant](threads, x=x, grad_out=grad_out, room=places.after, shares=shares, **sizes)
            sum_rows(shares, part, add_grad_filter)
