"""Decorators for a kernel that is spread over several functions and files."""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, register_jitable

from ..jit import jit
from .vector import REGISTER_BYTES

# For functions that only kernels call. An `inline` one is copied into each caller; it cannot
# allocate, and so spends nothing on counting references.
helper = register_jitable(forceinline=False, fastmath={"contract"}, error_model="numpy")
inline = register_jitable(forceinline=True, fastmath={"contract"}, error_model="numpy", _nrt=False)


@functools.cache
def _digest(folder: Path, pattern: str) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(folder.glob(pattern)))).hexdigest()


def kernel(function: Callable[..., Any]) -> Any:
    """`jit`, for a kernel that calls code in this package, the one above or the cpu*.py files beside it.

    Numba checks its disk cache against the kernel's own file alone. It would go on running old
    machine code after an edit to a helper, or unchecked code under NUMBA_BOUNDSCHECK=1.
    """
    compiled = jit(function)
    if index := getattr(compiled._cache, "_cache_file", None):  # absent when there is nowhere to cache
        beside = _digest(Path(inspect.getfile(function)).parent, "cpu*.py")
        here = _digest(Path(__file__).parent, "*.py"), _digest(Path(__file__).parents[1], "*.py")
        index._source_stamp = index._source_stamp, beside, here, bool(numba.config.BOUNDSCHECK)
    return compiled


def per_span(*spans: int) -> Callable[[Callable[[int], Any]], Callable[[np.ndarray], Any]]:
    """Decorates a function that builds a kernel whose vectors fill `span` registers.

    The result takes a matrix, and gives the kernel of the smallest span that holds one of its rows, or
    else of the largest. A register that a narrow row leaves empty would cost as much as a full one.
    """

    def decorate(build: Callable[[int], Any]) -> Callable[[np.ndarray], Any]:
        built = functools.cache(build)

        def kernel_for(matrix: np.ndarray) -> Any:
            for span in spans:
                if matrix.shape[1] * matrix.itemsize <= span * REGISTER_BYTES:
                    break
            return built(span)

        return kernel_for

    return decorate


@inline
def item(array: np.ndarray, index: int) -> Any:
    """array[index], for an index that is never negative. Numba's test for one can double a short loop."""
    return array[np.uintp(index)]


@intrinsic
def never_inline(typing: Any) -> Any:
    """Keeps the function that calls this in one copy: a large one compiles faster so."""
    return types.void(), lambda context, builder, *_: builder.function.attributes.add("noinline")


@intrinsic
def never_unroll(typing: Any) -> Any:
    """Keeps the loop that calls this rolled up. Unrolling one of only a few turns costs more than it saves.

    LLVM leaves alone any loop that holds assembly code, even none.
    """

    def emit(context: Any, builder: Any, *_: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), emit
