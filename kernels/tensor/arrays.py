"""Turning what callers pass into arrays of numbers."""

from typing import Any

import numpy as np

from .device import Array, is_gpu
from .errors import InputError, InputTypeError
from .scalars import BUDGET
from .traced import Traced

FLOAT32, FLOAT64, SYMBOLIC = np.dtype(np.float32), np.dtype(np.float64), np.dtype(object)


def as_array(where: str, name: str, data: Any) -> Array:
    """`data` as a NumPy, CuPy or traced array of real numbers. An array is not copied."""
    if type(data) is not np.ndarray and type(data) is not Traced and not is_gpu(data):
        if isinstance(data, np.ma.MaskedArray):
            raise InputTypeError(
                f"{where}: {name} is a masked array, whose mask would be lost. Use its .filled()."
            )
        if hasattr(data, "tocsr"):
            raise InputTypeError(f"{where}: {name} is sparse, which only mul takes. Use its .toarray().")
        try:
            data = np.asarray(data)
        except ValueError:
            raise InputError(
                f"{where}: the rows of {name} differ in length. "
                "For sequences of different lengths, use LoDTensor.from_sequences."
            ) from None
    if data.dtype.kind not in "fiub" and not (data.dtype == SYMBOLIC and BUDGET.get()):
        raise InputTypeError(f"{where}: {name} must hold real numbers, got {data.dtype}: {data!r:.80}.")
    return data


def float_dtype(where: str, name: str, dtype: np.dtype) -> np.dtype:
    """The dtype that arithmetic on `dtype` is done in."""
    if dtype.kind == "O":
        return SYMBOLIC
    if dtype.kind != "f" or dtype.itemsize == 8:
        return FLOAT64
    if dtype.itemsize > 8:
        raise InputTypeError(f"{where}: {name} is {dtype}. Convert it to float32 or float64.")
    return FLOAT32


def as_integer(where: str, name: str, value: Any) -> int:
    """A setting that must be a whole number."""
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise InputTypeError(f"{where}: {name} must be an integer, got {value!r:.80}.")
    return int(value)


def as_real(where: str, name: str, value: Any) -> float:
    """A setting that must be one plain number."""
    if not isinstance(value, (int, float, np.integer, np.floating)):
        raise InputTypeError(f"{where}: {name} must be a number, got {value!r:.80}.")
    return float(value)


def as_flag(where: str, name: str, value: Any) -> bool:
    """A setting that must be True or False. The text "False" would otherwise count as true."""
    if not isinstance(value, (int, np.bool_, np.integer)) or value not in (0, 1):
        raise InputTypeError(f"{where}: {name} must be True or False, got {value!r:.80}.")
    return bool(value)
