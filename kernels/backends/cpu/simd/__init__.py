"""Explicit SIMD for Numba kernels: values that live in vector registers.

LLVM vectorises a simple loop by itself, but it will not keep a block of sums in registers across
an outer loop, it stays at 256 bits on 512-bit processors, and it gives up at libm's tanh. Here a
kernel says what it wants. This is `out = 2 * x + 1`, a register at a time:

    @simd.kernel
    def double(x, out):
        rows, width = x.shape
        for row in range(rows):
            for col in range(0, width, simd.lanes(x)):
                left = width - col  # the last vector of a row may be partial
                simd.store(out, (row, col), 2 * simd.load(x, (row, col), left) + 1, left)

| In a compiled function                           | Gives                                             |
| ------------------------------------------------ | ------------------------------------------------- |
| `lanes(array)`                                   | how many of its elements fill one register        |
| `load(array, index, count=None, registers=1)`    | a vector read along the last axis                 |
| `store(array, index, vector, count=None)`        | writes one                                        |
| `put(array, index, vector, count, add)`          | writes or adds one, in the array's dtype          |
| `widen(x)`, `narrow(x, array)`                   | the lanes as float64, or in the array's dtype     |
| `load_wide(totals, index, like)`                 | float64, as many lanes as a vector or a register  |
| `full(array, value, registers=1)`                | `value` in every lane, in the array's dtype       |
| `+ - * /`, unary `-`, `fma(a, b, c)`             | lane by lane; a number stands for a full vector   |
| `< <= > >= == != |`, `where(mask, a, b)`         | a mask, and a choice by it                        |
| `any_lane(mask)`                                 | whether it holds anywhere                         |
| `keep(x, count, others)`                         | the first `count` lanes, and a number in the rest |
| `sum_across(x)`, `max_across(x)`                 | all the lanes combined, in every lane             |
| `first_lane(x)`                                  | as a plain number                                 |
| `maximum(a, b)`, `clip(x, low, high)`            | as NumPy's, NaN included                          |
| `exp`, `exp_of_negative`, `sigmoid`, `tanh`      | within a few roundings, in float32 and float64    |
| `prefetch(array, index)`                         | starts fetching a cache line that is needed soon  |
| `prefetch_span(matrix, row, col, registers)`     | the same for all the lines of one `load`          |
| `transpose_block(a, at, b, to, rows, cols)`      | copies a square of `lanes` rows, transposed       |
| `item(array, index)`                             | one number, with no test for a negative index     |
| `aligned_zeros(array, shape)`                    | a new array that starts on a cache line           |

With `registers=4` one value spans four registers, so a block of sums is one variable. Keep the live
values within `REGISTERS`. The same source compiles to AVX-512, AVX2, SSE or NEON.
products.py has matrix products made of these.

Decorate a kernel with `kernel` rather than `jit`, so that its disk cache notices edits to this package,
and the functions it calls with `inline` or `helper`. Annotate the arrays that it only reads as `Input`.

With NUMBA_BOUNDSCHECK=1 every lane that is read or written is checked against the array's shape, and
raises IndexError like Numba's own indexing. Only `prefetch` is not: it cannot fault.
"""
# ruff: noqa: F401

from .compiling import helper, inline, item, kernel, never_inline, never_unroll, per_span
from .maths import clip, exp, exp_of_negative, maximum, sigmoid, tanh
from .memory import (
    CACHE_LINE,
    FLOAT64,
    aligned_zeros,
    full,
    lanes,
    load,
    load_wide,
    prefetch,
    prefetch_span,
    put,
    store,
    transpose_block,
)
from .vector import (
    REGISTER_BYTES,
    REGISTERS,
    Vector,
    any_lane,
    first_lane,
    fma,
    keep,
    max_across,
    narrow,
    sum_across,
    where,
    widen,
)
