""".npz files: from `kernels.save`, from the app's Results download, or from NumPy.

A few kilobytes can unpack to hundreds of megabytes, so each array's shape is checked before it is read.
"""

import math
import re
import sys
from itertools import count, takewhile
from typing import IO, Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers import padding
from lodviz.inputs.readers.reading import (
    UNPACKED_BYTES,
    USE_A_PART,
    Names,
    Reading,
    Request,
    choose_one,
    listed,
    shown,
)

Arrays = Any  # what `K.open_arrays` gives

_CUTS = ("lod", "offsets", "cu_seqlens", "lengths")


def read_npz(file: IO[bytes], request: Request) -> Reading:
    request.refuse_choices("an .npz", columns=False)
    with K.open_arrays(file, max_bytes=sys.maxsize) as arrays:
        limits.check("bytes once unpacked", arrays.nbytes, UNPACKED_BYTES, USE_A_PART)
        if "format_version" not in arrays:
            return _from_arrays(arrays, request.columns)
        request.refuse_choices("a saved tensor")
        for name, shape in arrays.shapes.items():
            _check_rows(shape) if name == "data" else _check_level(shape)
    return Reading(K.load(file))


def _from_arrays(arrays: Arrays, columns: Names) -> Reading:
    if results := [name for name in arrays if f"{name}.lod0" in arrays]:
        name = choose_one(results, columns, "result")
        levels = takewhile(arrays.__contains__, (f"{name}.lod{level}" for level in count()))
        tensor = K.LoDTensor(_rows(arrays, name), [_level(arrays, level) for level in levels])
        return Reading(tensor, note=f"The result {shown(name)}.")
    masks = [name for name in arrays if "mask" in name.lower() or name == "valid"]
    if masked := {name: mask for name in arrays if (mask := _mask_of(arrays, name, masks))}:
        name = choose_one(list(masked), columns, "array")
        return _unmasked(arrays, name, masked[name])
    cuts = [name for name in _CUTS if name in arrays]
    if cuts and (others := [name for name in arrays if name not in cuts]):
        name, cut = choose_one(others, columns, "array"), _level(arrays, cuts[0])
        if cuts[0] != "lengths":
            return Reading(K.LoDTensor(_rows(arrays, name), cut))
        shape = arrays.shapes[name]
        _check_rows((int(cut.sum()), *shape[2:]) if padding.is_padded(shape, cut) else shape)
        return padding.cut_by_lengths(arrays[name], cut)
    for name, dtype in arrays.dtypes.items():
        if dtype.hasobject:
            arrays[name]  # is refused, with the reason
    shapes = list(arrays.shapes.values())
    for name, shape in arrays.shapes.items():
        if len(shape) > 2 and any(arrays.shapes[mask] == (shape[0], shape[-1]) for mask in masks):
            raise K.InputError(
                f"{shown(name)} has the shape {shape}, so by its mask the steps seem to be on the last axis. "
                "Save it as (sequences, steps, ...): numpy.moveaxis(array, -1, 1)."
            )
    if len({shape[:-1] for shape in shapes}) == 1 < len({shape[1:] for shape in shapes}):
        raise K.InputError(
            f"The arrays have the shapes {str(shapes[:3])[1:-1]}, so their steps seem to be on the last "
            "axis. They must be on the first: numpy.savez(path, *(array.T for array in arrays))."
        )
    if len(arrays) > 1 and columns is None and all(re.fullmatch(r"arr_\d+", name) for name in arrays):
        limits.check_tensor(
            sum(math.prod(shape[:1]) for shape in shapes), max(math.prod(shape[1:]) for shape in shapes)
        )
        return Reading(K.LoDTensor.from_sequences(arrays.values()), note="Each array is a sequence.")
    raise K.InputError(
        f"The file does not say where its sequences start: it holds {listed(arrays) or 'nothing'}. "
        "Write it with kernels.save(path, x), or numpy.savez(path, data=rows, lengths=lengths)."
    )


def _mask_of(arrays: Arrays, name: str, masks: list[str]) -> str | None:
    """The array, if any, with a flag for each (sequence, step) of this one."""
    steps = arrays.shapes[name][:2]
    fitting = [mask for mask in masks if arrays.shapes[mask] in (steps, (*steps, 1))]
    if name in masks or len(steps) < 2 or not fitting:
        return None
    if any(arrays.shapes[cut] not in ((steps[0],), (steps[0] + 1,)) for cut in _CUTS if cut in arrays):
        return None  # the first axis is not the sequences, so the array is not a padded batch
    return next(iter(padding.mask_names(name, fitting) or fitting * (len(masks) == 1)), None)


def _unmasked(arrays: Arrays, name: str, mask: str) -> Reading:
    sequences, longest, *row = arrays.shapes[name]
    limits.check_tensor(0, 0, sequences=sequences)
    real, lengths, warning = padding.real_steps(
        mask, arrays[mask].ravel(), np.arange(sequences + 1) * longest
    )
    _check_rows((int(lengths.sum()), *row))
    tensor = K.LoDTensor.from_lengths(arrays[name][real.reshape(sequences, longest)], [lengths])
    return Reading(
        tensor, note=f"A padded batch, without the padding that {shown(mask)} shows.", warning=warning
    )


def _rows(arrays: Arrays, name: str) -> np.ndarray:
    _check_rows(arrays.shapes[name])
    return arrays[name]


def _level(arrays: Arrays, name: str) -> np.ndarray:
    _check_level(arrays.shapes[name])
    return arrays[name]


def _check_rows(shape: tuple[int, ...]) -> None:
    limits.check_tensor(math.prod(shape[:1]), math.prod(shape[1:]))


def _check_level(shape: tuple[int, ...]) -> None:
    limits.check_tensor(0, 0, math.prod(shape[:-1]), sequences=math.prod(shape[-1:]) - 1)
