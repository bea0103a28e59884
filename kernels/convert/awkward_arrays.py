"""Awkward arrays. A `var` dimension is a level of the LoD, and a regular one is an axis of a row."""

from typing import Any

import numpy as np

from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoDTensor
from .optional import host_rows, library


def to_awkward(x: LoDTensor) -> Any:
    """x as an Awkward array that shares its memory."""
    ak = library("to_awkward", "awkward")
    layout = ak.contents.NumpyArray(host_rows("to_awkward", x))
    for offsets in reversed(list(x.lod)):
        layout = ak.contents.ListOffsetArray(ak.index.Index64(offsets), layout)
    return ak.Array(layout)


def from_awkward(array: Any) -> LoDTensor:
    """Lists of numbers as a LoDTensor, sharing memory if the rows are adjacent. None is refused."""
    ak = library("from_awkward", "awkward")
    if not isinstance(array, ak.Array):
        raise InputTypeError(f"from_awkward: array must be an awkward.Array, got {type(array).__name__}.")
    kind, levels, depth = array.type.content, 1, 0
    while isinstance(kind, (ak.types.ListType, ak.types.RegularType, ak.types.OptionType)):
        depth += not isinstance(kind, ak.types.OptionType)
        levels = depth if isinstance(kind, ak.types.ListType) else levels
        kind = kind.content
    is_number = isinstance(kind, ak.types.NumpyType) and kind.parameter("__array__") is None
    if depth == 0 or not (is_number or isinstance(kind, ak.types.UnknownType)):
        raise InputTypeError(
            f"from_awkward: array must hold lists of numbers, got {array.type!s:.200}. "
            'From records, pass one field: array["name"].'
        )
    for axis in range(depth + 1):
        if ak.any(ak.is_none(array, axis=axis)):
            raise InputError(
                f"from_awkward: array has None at axis {axis}, which a LoDTensor cannot hold. "
                "Use awkward.fill_none or awkward.drop_none first."
            )
    lengths = []
    for _ in range(levels):
        lengths.append(np.asarray(ak.to_numpy(ak.num(array, axis=1), allow_missing=False)))
        array = ak.flatten(array, axis=1)
    return LoDTensor.from_lengths(ak.to_numpy(array, allow_missing=False), lengths)
