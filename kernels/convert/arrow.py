"""Arrow list arrays. A list is a level of the LoD, and a fixed-size list is an axis of a row."""

import math
from typing import Any

from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoDTensor
from .optional import host_rows, library


def to_arrow(x: LoDTensor) -> Any:
    """x as a LargeListArray, whose offsets are int64 like ours. It shares x's memory."""
    pa, data = library("to_arrow", "pyarrow"), host_rows("to_arrow", x)
    array = pa.array(data.reshape(-1))
    for axis in reversed(range(1, data.ndim)):
        kind = pa.list_(array.type, data.shape[axis])
        array = pa.Array.from_buffers(kind, math.prod(data.shape[:axis]), [None], children=[array])
    for offsets in reversed(list(x.lod)):
        array = pa.LargeListArray.from_arrays(offsets, array)
    return array


def from_arrow(array: Any) -> LoDTensor:
    """A list array, or a table's column of lists, as a LoDTensor. Nulls are refused.

    The result shares Arrow's memory and so is read-only. Several chunks and booleans are copied.
    """
    pa = library("from_arrow", "pyarrow")
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if not isinstance(array, pa.Array):
        raise InputTypeError(
            f"from_arrow: array must be an Arrow array, got {type(array).__name__}. "
            'From a table, pass one column: table["name"].'
        )
    whole_type = array.type
    lists: list[Any] = []  # at each depth
    sizes: list[int | None] = []  # for each nesting, its fixed size if it has one
    while True:
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        if array.null_count:
            at = array.is_null().to_numpy(zero_copy_only=False).argmax()
            raise InputError(
                f"from_arrow: item {at} at depth {len(lists)} is null, which a LoDTensor cannot hold. "
                "Fill the nulls or drop them first."
            )
        if not hasattr(array, "value_lengths") or pa.types.is_map(array.type):
            break
        sizes.append(getattr(array.type, "list_size", None))
        lists.append(array)
        array = array.flatten()  # unlike .values, this leaves out what a slice cut off
    if pa.types.is_null(array.type):  # the type that Arrow gives to lists that are all empty
        array = array.cast(pa.float64())
    numeric = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
    if not lists or not any(test(array.type) for test in numeric):
        raise InputTypeError(f"from_arrow: array must hold lists of numbers, got {whole_type}.")
    levels = max((depth for depth, size in enumerate(sizes) if size is None), default=0) + 1
    lengths = [each.value_lengths().to_numpy() for each in lists[:levels]]
    data = array.to_numpy(zero_copy_only=False).reshape(lengths[-1].sum(), *sizes[levels:])
    return LoDTensor.from_lengths(data, lengths)
