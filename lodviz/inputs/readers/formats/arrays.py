"""Named arrays: an .npz, or the keys of a JSON object. They are a batch, or the lists of one record."""

import math
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import IO, Any

import numpy as np
import pyarrow as pa

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.names import BOUNDARIES, MASKS, usual_role
from lodviz.inputs.readers.request import ChoiceNeeded, Request, find, shown
from lodviz.inputs.readers.table import Table

Shapes = Mapping[str, tuple[int, ...]]


def decode(file: IO[bytes], _: str, request: Request) -> Table:
    """A few kilobytes can unpack to hundreds of megabytes, so each shape is checked before it is read."""
    with K.open_arrays(file, max_bytes=sys.maxsize) as stored:
        limits.check_file(size=stored.nbytes)
        shapes = {name: shape for name, shape in stored.shapes.items() if shape}
        is_each = len(shapes) > 1 and all(re.fullmatch(r"arr_\d+", name) for name in shapes)
        sizes = [math.prod(shape[:2]) for shape in shapes.values()]
        limits.check_file(items=sum(sizes) if is_each else max(sizes, default=0))
        if "format_version" in stored:
            return Table.of(K.load(file))
        is_usable = {name: dtype.kind in "biufU" for name, dtype in stored.dtypes.items()}
        arrays = {name: stored[name] for name in shapes if is_usable[name] or sum(is_usable.values()) < 2}
    if results := [name for name in arrays if f"{name}.lod0" in arrays]:
        return Table(results, [partial(_result, arrays, name) for name in results], one_value=True)
    if is_each and request.columns is None:
        if (
            len({shape[:-1] for shape in shapes.values()})
            == 1
            < len({shape[1:] for shape in shapes.values()})
        ):
            raise K.InputError("The arrays differ on their last axis, but the steps must be on the first.")
        return Table.of(K.LoDTensor.from_sequences(arrays.values()), note="Each array is a sequence.")
    if not (arrays := {name: array for name, array in arrays.items() if array.dtype.kind in "biufU"}):
        raise K.InputError("The file holds no array of numbers.")
    main, rows = layout({name: array.shape for name, array in arrays.items()}, arrays.__getitem__, request)
    if rows is None:
        return Table.of(K.LoDTensor(arrays[main], arrays[levels_name(arrays)]))
    columns = {name: _column(array, rows) for name, array in arrays.items() if rows in (0, 1, len(array))}
    table = Table(list(columns), list(columns.values()), one_value=not request.by)
    is_said = request.wide is not None or request.by is not None or request.mask == ()
    has_twin = rows and any(usual_role(name) and arrays[name].shape == arrays[main].shape for name in columns)
    return replace(table, needs_boundaries=not (is_said or has_twin))


def _result(arrays: Mapping[str, np.ndarray], name: str) -> K.LoDTensor:
    levels = takewhile(arrays.__contains__, (f"{name}.lod{level}" for level in count()))
    return K.LoDTensor(arrays[name], [arrays[level] for level in levels])


def _column(array: np.ndarray, rows: int) -> Any:
    if array.dtype.kind == "U" or (array.ndim == 1 and len(array) == rows):
        flat = array.ravel()
        return pa.array(
            flat.astype(flat.dtype.newbyteorder("=")) if len(flat) == rows else [None] * max(rows, 1)
        )
    array = array if len(array) == rows else array[None]
    data = array.reshape(math.prod(array.shape[:2]), *array.shape[2:])
    return partial(K.LoDTensor, data, [np.arange(len(array) + 1) * array.shape[1]])


def levels_name(names: Mapping[str, Any]) -> str:
    return next((name for name in ("lod", "offsets") if name in names), "")


def layout(shapes: Shapes, load: Callable[[str], np.ndarray], request: Request) -> tuple[str, int | None]:
    """The array of values, and how many rows of a table it makes: 0 if it is one record's list.

    That is None if an array of several levels of offsets cuts it, so that no role is left open.
    """
    names = list(shapes)
    main = max(names, key=lambda name: (not usual_role(name, ()), len(shapes[name]), math.prod(shapes[name])))
    main = names[find(request.columns[0], names)] if request.columns else main
    rows, *row = shapes[main]
    given = {names[find(name, names)] for name in request.boundaries or ()}
    usual = [name for name in names if name != main and usual_role(name, [main]) in MASKS + BOUNDARIES]
    cuts = (
        [*given] if request.boundaries is not None else [n for n in usual if usual_role(n, ()) not in MASKS]
    )
    if len(shapes.get(levels_name(shapes), ())) > 1 and (len(names) == 2 or request.columns):
        return main, None
    if request.by or request.wide is not None or not row:
        return main, rows if request.by or request.wide else 0
    if any(usual_role(name, ()) in MASKS and shapes[name] == (rows,) for name in usual):
        return main, 0
    for name in (name for name in cuts or names if len(shapes[name]) == 1 and name != main):
        x, role = load(name), usual_role(name, ())
        if x.dtype.kind not in "iuf" or not len(x):
            continue
        is_per_row = len(x) == rows and name in cuts and role != "lengths"
        is_lengths = x.sum() == rows and role in ("lengths", "") and (name in cuts or len(x) < rows)
        if is_lengths and len(x) == rows > 0 and x.max() <= row[0]:
            answers = {"read it as a padded batch": {"wide": True}, "read it as steps": {"wide": False}}
            raise ChoiceNeeded(
                f"By {shown(name)}, {shown(main)} may be a padded batch or its steps.", answers
            )
        if is_per_row and not role:  # a name of the caller's: lengths of a padded batch, or sequence ids
            is_per_row = bool(x[0] == 0 and (np.diff(x) >= 0).all())
        if (
            is_per_row
            or is_lengths
            or (x[0] == 0 and x[-1] == rows and (name in cuts or len(x) <= rows // 2))
        ):
            return main, 0
    if odd := [name for name in usual if shapes[name][0] != rows > 1 and request.boundaries is None]:
        raise K.InputError(
            f"{shown(odd[0])} has the shape {shapes[odd[0]]}, and {shown(main)} has {shapes[main]}. "
            "A padded batch is (sequences, steps, ...)."
        )
    return main, rows
