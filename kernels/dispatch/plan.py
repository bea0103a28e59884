"""Checking a call's kinds, dtypes and shapes, and choosing its kernel.

Compiled kernels check no bounds, so a kernel must only ever see arguments that it can trust. None of
the checks depends on an array's values. They are made once for each combination of layouts and settings,
and a repeat costs one lookup.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from ..tensor.arrays import FLOAT32, FLOAT64, SYMBOLIC
from ..tensor.device import is_gpu
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import Immutable, LoD, LoDTensor
from ..tensor.operands import data_of, like
from ..tensor.scalars import check_room
from ..tensor.sparse import SparseMatrix
from ..tensor.traced import Traced
from .registry import Arg, Signature, kernel_for

Shape = tuple[int, ...]

BACKEND: ContextVar[str | None] = ContextVar("backend", default=None)  # what `with backend(...)` asked for
MOST_PLANS = 4096
_PLAIN_SETTINGS = {type(None), bool, int, float, str}


@dataclass(frozen=True, slots=True)
class Plan:
    signature: Signature
    backend: str
    kernel: Callable[..., Any]
    pick: Callable[[list[Any]], tuple[Any, ...]]  # the kernel's arguments, out of `Signature.keywords`
    dtype: np.dtype
    output_shapes: tuple[Shape | None, ...]  # None for an optional output, unless the call is traced
    can_add: tuple[bool, ...]  # for each output: whether the kernel itself can add to it
    assign_all: tuple[bool, ...]  # False for each output
    must_copy: bool  # some array is not contiguous or not aligned
    traced: bool


_PLANS: dict[tuple[Any, ...], Plan] = {}


def plan_call(
    signature: Signature, arguments: Sequence[Any], backend: str | None, make: bool = True
) -> tuple[Any, list[Any], LoD | None]:
    """The plan for a call, its arguments without their LoD or tape, and the first LoD among them.

    `arguments` are the inputs, the checked settings, and the outputs if the caller brings them.
    Without `make` they may be anything, and the plan is None unless one is already cached.
    """
    key: list[Any] = [signature, backend]  # all that the checks depend on
    values, lod = [], None
    for value in arguments:
        kind = type(value)
        if kind is LoDTensor:
            if lod is None:
                lod = value._lod
                key.append(lod._sizes)
            kind = type(value := value._data)
        if kind is Traced:
            key.append(Traced)
            kind = type(value := value.value)
        if kind is np.ndarray:
            key.append((value.shape, value.dtype, value.flags.num))
        else:
            key.append((kind, value if kind in _PLAIN_SETTINGS else _layout(value)))
        values.append(value)
    plan = _PLANS.get(tuple(key))
    if plan is None and make:
        plan = _checked_plan(signature, values, lod, backend, Traced in key)
        if len(_PLANS) >= MOST_PLANS:
            _PLANS.clear()
        if not plan.dtype.hasobject:  # only `explain` may pass objects, and that must be checked each time
            _PLANS[tuple(key)] = plan
    return plan, values, lod


def _layout(value: Any) -> Any:
    """What a plan depends on in any other argument."""
    if isinstance(value, Immutable):
        return value.sizes
    if type(value) is SparseMatrix or is_gpu(value):
        return type(data_of(value)), value.shape, value.dtype, _must_copy(value)
    if type(value) is tuple and all(type(item) is int for item in value):
        return value
    return object()  # equal to nothing


def _must_copy(value: Any) -> bool:
    if type(data := data_of(value)) is np.ndarray:
        return not (data.flags.c_contiguous and data.flags.aligned)
    return is_gpu(data) and not data.flags.c_contiguous


def as_kernels_need(value: Any) -> Any:
    """`value`, or a copy of it if it is an array that is not contiguous or not aligned."""
    return like(value, data_of(value).copy(order="C")) if _must_copy(value) else value


def _checked_plan(
    signature: Signature, values: list[Any], lod: LoD | None, backend: str | None, traced: bool
) -> Plan:
    name, named = signature.name, dict(zip(signature.keywords, values))
    given = {arg: named[arg.name] for arg in signature.arguments if arg.name in named}
    for arg, tensor in given.items():
        if tensor is None and not arg.optional:
            raise InputError(f"{name}: {arg.name} is missing.")
    present = {arg: tensor for arg, tensor in given.items() if tensor is not None}

    sparse = [arg for arg, tensor in present.items() if type(tensor) is SparseMatrix]
    for arg in sparse:
        if arg.kind != "dense or sparse":
            raise InputTypeError(f"{name}: {arg.name} cannot be sparse. Use its .toarray().")
    if len(sparse) > 1:
        raise InputTypeError(f"{name}: only one matrix may be sparse. Use .toarray() on the others.")

    dtype = _shared_dtype(signature, {arg.name: tensor.dtype for arg, tensor in present.items()})
    sizes = {"rows": lod.rows, "sequences": lod.sequences} if signature.sequences and lod is not None else {}
    if signature.sizes:
        sizes |= signature.sizes(**{key: named[key] for key in signature.settings})
    shapes = _solve_shapes(signature, {arg: tensor.shape for arg, tensor in present.items()}, sizes)

    device = "cpu" if all(type(data_of(tensor)) is np.ndarray for tensor in present.values()) else "gpu"
    backend = "reference" if dtype == SYMBOLIC else backend or device
    if (backend == "gpu") != (device == "gpu"):
        raise InputError(
            f'{name}: the "{backend}" backend was asked for, but the data is on the {device}. '
            f'Nothing is moved silently: use x.to("{"cpu" if device == "gpu" else "gpu"}").'
        )
    kernel = kernel_for(signature, backend)
    parameters = inspect.signature(kernel).parameters
    if backend == "webgpu" and dtype != FLOAT32:
        raise InputTypeError(
            f'{name}: the "webgpu" backend takes only float32, but the data is {dtype}. '
            'Convert every array with .astype("float32"), '
            'and a LoDTensor with x.with_data(x.data.astype("float32")).'
        )
    if dtype == SYMBOLIC and signature.outputs[0].name not in named:  # before the output is allocated
        check_room(math.prod(shapes[0]))
    # A kernel that serves several Functions may name something that this one lacks: that is None.
    places = [signature.keywords.index(key if key in signature.keywords else "") for key in parameters]
    outputs = signature.outputs
    return Plan(
        signature,
        backend,
        kernel,
        pick=itemgetter(*places),
        dtype=dtype,
        # Optional outputs are what the forward pass saves for the backward one.
        output_shapes=tuple([None if a.optional and not traced else s for a, s in zip(outputs, shapes)]),
        can_add=tuple([backend == "reference" or f"add_{arg.name}" in parameters for arg in outputs]),
        assign_all=(False,) * len(outputs),
        must_copy=any(map(_must_copy, present.values())),
        traced=traced,
    )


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
    """Learn each named size from the first input that has it, then check every argument against them."""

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
