"""Named arrays: an .npz, or the keys of a JSON object. They are a batch, or the lists of one record."""

import math
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from itertools import count, takewhile
from typing import IO, Any

import numpy as np
import pyarrow as pa

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.names import BOUNDARIES, MASKS, usual_role
from lodviz.inputs.readers.request import ChoiceNeeded, Request, find, shown
from lodviz.inputs.readers.table import FileTable

Shapes = Mapping[str, tuple[int, ...]]
WHOLE_LOD: dict[str, Any] = {"lod": K.LoDTensor, "offsets": K.LoDTensor, "lengths": K.LoDTensor.from_lengths}


def decode(file: IO[bytes], _: str, request: Request) -> FileTable:
    """A few kilobytes can unpack to hundreds of megabytes, so each shape is checked before it is read."""
    with K.open_arrays(file, max_bytes=sys.maxsize) as stored:
        limits.check_file(size=stored.nbytes)
        shapes = {name: shape for name, shape in stored.shapes.items() if shape}
        is_each = len(shapes) > 1 and all(re.fullmatch(r"arr_\d+", name) for name in shapes)
        sizes = [math.prod(shape[:2]) for shape in shapes.values()]
        limits.check_file(items=sum(sizes) if is_each else max(sizes, default=0))
        if "format_version" in stored:
            return FileTable.of(K.load(file))
        is_usable = {name: dtype.kind in "biufU" for name, dtype in stored.dtypes.items()}
        arrays = {name: stored[name] for name in shapes if is_usable[name] or sum(is_usable.values()) < 2}
    if results := [name for name in arrays if f"{name}.lod0" in arrays]:
        return FileTable(results, [partial(_result, arrays, name) for name in results], one_value=True)
    if is_each and request.columns is None:
        leading, trailing = ({shape[part] for shape in shapes.values()} for part in (np.s_[:-1], np.s_[1:]))
        if len(leading) == 1 and len(trailing) > 1:
            raise K.InputError("The arrays differ on their last axis, but the steps must be on the first.")
        return FileTable.of(K.LoDTensor.from_sequences(arrays.values()), note="Each array is a sequence.")
    if not (shapes := {name: array.shape for name, array in arrays.items() if is_usable[name]}):
        raise K.InputError("The file holds no array of numbers.")
    main = values_among(shapes, request)
    if levels := levels_among(shapes, main, request):
        return FileTable.of(WHOLE_LOD[levels](arrays[main], arrays[levels]))
    rows = table_rows(shapes, main, arrays.__getitem__, request)
    columns = {name: _column(arrays[name], rows) for name in shapes if rows in (0, 1, shapes[name][0])}
    is_said = request.wide is not None or request.by is not None or request.mask == ()
    is_a_batch = rows and any(usual_role(name) and shapes[name] == shapes[main] for name in columns)
    may_be_flat = not (is_said or is_a_batch)
    return FileTable([*columns], [*columns.values()], one_value=not request.by, needs_boundaries=may_be_flat)


def _result(arrays: Mapping[str, np.ndarray], name: str) -> K.LoDTensor:
    levels = takewhile(arrays.__contains__, (f"{name}.lod{level}" for level in count()))
    return K.LoDTensor(arrays[name], [arrays[level] for level in levels])


def _column(array: np.ndarray, rows: int) -> Any:
    """One value for each row of the table, or else a list for each."""
    if array.dtype.kind == "U" or (array.ndim == 1 and len(array) == rows):
        flat = array.ravel().astype(array.dtype.newbyteorder("="))
        return pa.array(flat if len(flat) == rows else [None] * max(rows, 1))
    array = array if len(array) == rows else array[None]
    data = array.reshape(math.prod(array.shape[:2]), *array.shape[2:])
    return partial(K.LoDTensor, data, [np.arange(len(array) + 1) * array.shape[1]])


def values_among(shapes: Shapes, request: Request) -> str:
    """The array that was asked for, or else the largest with no other role."""
    names = list(shapes)
    if request.columns:
        return names[find(request.columns[0], names)]
    return max(names, key=lambda name: (not usual_role(name, ()), len(shapes[name]), math.prod(shapes[name])))


def levels_among(shapes: Shapes, main: str, request: Request) -> str:
    """The array that holds a whole LoD, one level a row, or ""."""
    names = ["lod", "offsets", *["lengths"] * (len(shapes[main]) == 1)]
    is_clear = len(shapes) == 2 or request.columns
    return next((name for name in names if is_clear and len(shapes.get(name, ())) > 1), "")


def table_rows(shapes: Shapes, main: str, load: Callable[[str], np.ndarray], request: Request) -> int:
    """The rows of the table that the arrays make. 0 if `main` holds the steps of one record."""
    names, (rows, *row_shape) = list(shapes), shapes[main]
    if request.by or request.wide is not None or not row_shape:
        return rows if request.by or request.wide else 0
    usual = {name: usual_role(name, [main]) for name in names if name != main}
    if any(role in MASKS and shapes[name] == (rows,) for name, role in usual.items()):
        return 0
    if request.boundaries is None:
        named = [name for name, role in usual.items() if role in BOUNDARIES]
    else:
        named = [names[find(name, names)] for name in request.boundaries]
    for name in (name for name in named or usual if len(shapes[name]) == 1 and shapes[name][0]):
        x, role, is_named = load(name), usual.get(name), name in named
        if x.dtype.kind not in "iuf":
            continue
        are_lengths = x.sum() == rows and role in ("lengths", "") and (is_named or len(x) < rows)
        are_offsets = x[0] == 0 and x[-1] == rows and (is_named or len(x) <= rows // 2)
        are_ids = is_named and len(x) == rows and role != "lengths"
        if are_lengths and len(x) == rows and x.max() <= row_shape[0]:
            answers = {"read it as a padded batch": {"wide": True}, "read it as steps": {"wide": False}}
            raise ChoiceNeeded(f"By {shown(name)}, {shown(main)} may be a padded batch or steps.", answers)
        if are_lengths or are_offsets or (are_ids and (role or (x[0] == 0 and (np.diff(x) >= 0).all()))):
            return 0
    for name, role in usual.items():
        if role in MASKS + BOUNDARIES and rows not in (1, shapes[name][0]) and request.boundaries is None:
            raise K.InputError(
                f"{shown(name)} has the shape {shapes[name]}, and {shown(main)} has {shapes[main]}. "
                "A padded batch is (sequences, steps, ...)."
            )
    return rows
