"""Checking a pullback against central differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..tensor.device import device_of, to_device
from ..tensor.operands import Tensor, data_of, like
from ..tensor.sparse import as_sparse, is_sparse
from .pullback import differentiable_arguments, export, flatten, is_setting, map_leaves, vjp


def _with_our_sparse_type(tensor: Tensor) -> Tensor:
    return as_sparse("gradcheck", "a result", tensor) if is_sparse(tensor) else tensor


def _host(tensor: Tensor) -> np.ndarray:
    return np.asarray(to_device(data_of(_with_our_sparse_type(tensor)), "cpu"), np.float64)


def gradcheck(
    f: Callable[..., Any], *args: Any, eps: float = 1e-6, rtol: float = 1e-5, atol: float = 1e-7
) -> bool:
    """Return True if `vjp` agrees with central differences; raise AssertionError naming the cell if not.

    It works in float64 and runs `f` twice for each cell of each argument, so keep them small.
    The loss is a sum with random weights, because a plain sum hides some wrong gradients.

    >>> import kernels as K
    >>> gradcheck(K.row_conv, K.LoDTensor([[1.0], [2.0], [3.0]], [[0, 2, 3]]), [[1.0], [10.0]])
    True
    """
    tensors = [
        a if is_setting(a) else like(a, data_of(a).astype(np.float64)) for a in differentiable_arguments(args)
    ]
    out, pullback = vjp(f, *tensors)
    rng = np.random.default_rng(0)

    def random_like(leaf: Tensor) -> Tensor:
        if leaf is None:
            return None
        leaf = _with_our_sparse_type(leaf)
        return like(leaf, to_device(rng.standard_normal(_host(leaf).shape), device_of(data_of(leaf))))

    cotangent = map_leaves(random_like, out)
    weights = [_host(leaf) for leaf in flatten(cotangent) if leaf is not None]

    def results_with(position: int, cell: tuple[int, ...], change: float) -> list[np.ndarray]:
        moved = list(tensors)
        moved[position] = like(tensors[position], data_of(tensors[position]).copy())
        data_of(moved[position])[cell] += change
        return [_host(leaf) for leaf in flatten(f(*map(export, moved))) if leaf is not None]

    for position, gradient in enumerate(pullback(cotangent)):
        for cell, analytic in np.ndenumerate(_host(gradient)) if gradient is not None else ():
            above, below = results_with(position, cell, eps), results_with(position, cell, -eps)
            numeric = sum(((a - b) * w).sum() for a, b, w in zip(above, below, weights)) / (2 * eps)
            # Allow for the rounding error of subtracting two large results.
            rounding = sum(abs(a * w)[a != b].sum() for a, b, w in zip(above, below, weights)) * 2e-16 / eps
            if not abs(analytic - numeric) <= atol + rtol * abs(numeric) + rounding:
                raise AssertionError(
                    f"gradcheck: at cell {cell} of argument {position}, the pullback gives {analytic:.8g} "
                    f"but central differences give {numeric:.8g}."
                )
    return True
