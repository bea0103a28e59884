"""Checking a call's kinds, dtypes and shapes, and choosing its kernel.

None of that depends on the values, so it is worked out once for each combination and reused.
This keeps a call on a small tensor cheap without skipping a check.
"""

import functools
import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ..tensor.arrays import FLOAT32, FLOAT64, SYMBOLIC
from ..tensor.errors import InputError, InputTypeError
from ..tensor.sparse import SparseMatrix
from .registry import Arg, Signature, kernel_for

Shape = tuple[int, ...]
# One argument without its values: the tensor's type, its array's type, its shape and its dtype.
Layout = tuple[type, type, Shape, np.dtype]


class Plan(NamedTuple):
    backend: str
    kernel: Callable[..., Any]
    parameters: tuple[str, ...]
    pick: Callable[[list[Any]], tuple[Any, ...]]  # the kernel's arguments, out of `Signature.keywords`
    output_shapes: tuple[Shape, ...]
    dtype: np.dtype


@functools.lru_cache(maxsize=4096)
def plan_call(
    signature: Signature,
    layouts: tuple[Layout | None, ...],
    sizes: tuple[tuple[str, int], ...],
    backend: str | None,
) -> Plan:
    """`layouts` are the inputs', then the outputs' if the caller brings them."""
    name = signature.name
    for arg, layout in zip(signature.arguments, layouts):
        if layout is None and not arg.optional:
            raise InputError(f"{name}: {arg.name} is missing.")
    present = {arg: layout for arg, layout in zip(signature.arguments, layouts) if layout is not None}

    sparse = [arg for arg, (kind, *_) in present.items() if kind is SparseMatrix]
    for arg in sparse:
        if arg.kind != "dense or sparse":
            raise InputTypeError(f"{name}: {arg.name} cannot be sparse. Use its .toarray().")
    if len(sparse) > 1:
        raise InputTypeError(f"{name}: only one matrix may be sparse. Use .toarray() on the others.")

    dtype = _shared_dtype(signature, {arg.name: layout[3] for arg, layout in present.items()})
    shapes = _solve_shapes(signature, {arg: layout[2] for arg, layout in present.items()}, dict(sizes))

    device = "cpu" if all(layout[1] is np.ndarray for layout in present.values()) else "gpu"
    backend = "reference" if dtype == SYMBOLIC else backend or device
    if (backend == "gpu") != (device == "gpu"):
        raise InputError(
            f'{name}: the "{backend}" backend was asked for, but the data is on the {device}. '
            f'Nothing is moved silently: use x.to("{"cpu" if device == "gpu" else "gpu"}").'
        )
    kernel, parameters = kernel_for(signature, backend)
    if backend == "webgpu" and dtype != FLOAT32:
        raise InputTypeError(
            f'{name}: the "webgpu" backend takes only float32, but the data is {dtype}. '
            'Convert every array with .astype("float32"), '
            'and a LoDTensor with x.with_data(x.data.astype("float32")).'
        )
    # A kernel that serves several Functions may name something that this one lacks: that is None.
    places = [signature.keywords.index(key if key in signature.keywords else "") for key in parameters]
    return Plan(backend, kernel, parameters, itemgetter(*places), shapes, dtype)


def _shared_dtype(signature: Signature, dtypes: dict[str, np.dtype]) -> np.dtype:
    first, dtype = next(iter(dtypes.items()))
    movable = signature.any_dtype and dtype.kind in "fiub" and dtype.isnative
    if dtype not in (FLOAT32, FLOAT64, SYMBOLIC) and not movable:
        raise InputTypeError(
            f"{signature.name}: {first} must be float32 or float64 in native byte order, got {dtype}."
        )
    for name, other in dtypes.items():
        if other != dtype:
            raise InputTypeError(f"{signature.name}: {name} is {other}, but {first} is {dtype}.")
    return dtype


def _solve_shapes(signature: Signature, shapes: dict[Arg, Shape], sizes: dict[str, int]) -> tuple[Shape, ...]:
    """Learn each named size from the first input that has it, then hold every argument to them."""

    def size_of(dim: str) -> int:
        return math.prod(int(factor) if factor.isdigit() else sizes[factor] for factor in dim.split("*"))

    for arg, shape in shapes.items():
        if len(shape) != len(arg.dims):
            raise InputError(
                f"{signature.name}: {arg.name} has shape {shape}, but must be ({', '.join(arg.dims)})."
            )

    source: dict[str, str] = {}
    dims = [(dim, size, arg) for arg in signature.inputs for dim, size in zip(arg.dims, shapes.get(arg, ()))]
    # Plain names go first. One seen only in a product, as in "context_length*width", is divided out.
    for dim, size, arg in sorted(dims, key=lambda item: "*" in item[0]):
        factor, _, key = dim.rpartition("*")
        if key not in sizes:
            sizes[key], source[key] = size // size_of(factor or "1"), arg.name
    if signature.derive:
        sizes |= signature.derive(**sizes)

    for arg, shape in shapes.items():
        if shape != (expected := tuple(map(size_of, arg.dims))):
            keys = arg.shape.replace("*", " ").split()
            why = [
                f"{source[key]} has {key} {sizes[key]}"
                for key in keys
                if source.get(key, arg.name) != arg.name
            ]
            raise InputError(
                f"{signature.name}: {arg.name} has shape {shape}, but must be "
                f"({', '.join(arg.dims)}) = {expected}" + (f", because {' and '.join(why)}." if why else ".")
            )
    return tuple(tuple(map(size_of, arg.dims)) for arg in signature.outputs)
