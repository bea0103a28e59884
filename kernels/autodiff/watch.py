"""Noticing that an array was changed in place while a pullback still needs its values.

NumPy does not count an array's changes as PyTorch does, so the values themselves are compared.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..tensor.device import Array
from ..tensor.errors import InputError

SMALL_BYTES = 2**18  # above this, a checksum is quicker than a copy


class Watched:
    """The caller's arrays that a pullback will read, each with a record of its values."""

    __slots__ = ("arrays",)

    def __init__(self) -> None:
        self.arrays: dict[Hashable, tuple[Array, str, Any]] = {}

    def add(self, array: Array, name: str = "an array that f uses") -> None:
        # `weight.T` is a new object at each step of a loop, so a view is known by where it points.
        is_view = type(array) is np.ndarray and array.base is not None
        key = (array.ctypes.data, array.shape, array.strides) if is_view else id(array)
        if key not in self.arrays:
            self.arrays[key] = array, name, _snapshot(array)
        elif type(array) is np.ndarray and array.nbytes <= SMALL_BYTES:
            _check(*self.arrays[key])  # check now: a reused buffer may hold its first values again later

    def check(self) -> None:
        for entry in self.arrays.values():
            _check(*entry)


def _snapshot(array: Array) -> Any:
    if type(array) is not np.ndarray:
        return array.copy()  # on a GPU
    if array.nbytes <= SMALL_BYTES or array.dtype.hasobject:
        return array.tobytes()
    from ..backends.cpu.checksum import checksum  # here, because importing Numba takes a second

    return checksum(array)


def _check(array: Array, name: str, before: Any) -> None:
    if type(array) is np.ndarray:
        same = _snapshot(array) == before
    else:
        same = ((array == before) | ((array != array) & (before != before))).all()  # NaN equals NaN here
    if not same:
        raise InputError(
            f"vjp: {name}, of shape {array.shape}, was changed in place, and the gradient needs its old "
            "values. Change it after the pullback has run, or use a copy of it."
        )
