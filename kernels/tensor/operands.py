"""What ops do first with their arguments, whether dense, sequence or sparse."""

import math
from typing import Any

import numpy as np

from .arrays import FLOAT32, FLOAT64, as_array, float_dtype
from .device import Array, common_device, reports_gpu_errors, to_device
from .errors import InputTypeError
from .lod import LoDTensor, wrap
from .sparse import SparseMatrix, is_sparse
from .traced import Traced, value_of

Tensor = Any  # an array, a LoDTensor or a sparse matrix; inside vjp, one whose array is traced
_WRAPPERS = LoDTensor, SparseMatrix


def data_of(tensor: Tensor) -> Array:
    """The values of a LoDTensor or a checked sparse matrix. A plain array is returned as it is."""
    return tensor.data if isinstance(tensor, _WRAPPERS) else tensor


def like(tensor: Tensor, data: Array) -> Tensor:
    """`data` with the LoD or the sparse pattern of `tensor`, if it has one."""
    if isinstance(tensor, LoDTensor):
        return wrap(data, tensor.lod)
    return tensor.with_data(data) if type(tensor) is SparseMatrix else data


def untraced(tensor: Tensor) -> Tensor:
    data = data_of(tensor)
    return like(tensor, data.value) if type(data) is Traced else tensor


def is_tensor(value: Any) -> bool:
    """Whether an argument is a tensor, as opposed to a setting."""
    return isinstance(value, LoDTensor) or is_sparse(value) or getattr(value, "ndim", 0) > 0


def require_lod(op: str, name: str, x: Any) -> LoDTensor:
    if not isinstance(x, LoDTensor):
        raise InputTypeError(
            f"{op}: {name} must be a LoDTensor, got {type(x).__name__}. "
            "Say where its sequences start with LoDTensor(data, offsets)."
        )
    return x


@reports_gpu_errors
def floats(op: str, **tensors: Tensor) -> list[Tensor]:
    """The arguments in one float dtype, on one device. None stays None.

    Integer arrays count as float64, and the widest dtype wins. Python lists and numbers have
    neither a dtype nor a device, so they take those of the arrays beside them.
    """
    dtype = None
    for tensor in tensors.values():
        if tensor is not None:
            data = tensor.data if type(tensor) in _WRAPPERS else tensor
            data = data.value if type(data) is Traced else data
            if type(data) is not np.ndarray or not (dtype is None or data.dtype is dtype):
                break
            dtype = data.dtype
    else:
        if dtype is FLOAT32 or dtype is FLOAT64:  # the usual case, and the one that must be quick
            return list(tensors.values())

    arrays = {name: as_array(op, name, data_of(t)) for name, t in tensors.items() if t is not None}
    typed = {
        name: value_of(array)
        for name, array in arrays.items()
        if array.dtype == object or not isinstance(tensors[name], (list, tuple, int, float))
    }
    dtype = np.result_type(*[float_dtype(op, name, a.dtype) for name, a in typed.items()] or [FLOAT64])
    device = common_device(op, typed) if typed else "cpu"
    for name, array in arrays.items():
        array = array if array.dtype == dtype else array.astype(dtype)
        tensors[name] = like(tensors[name], array if name in typed else to_device(array, device))
    return list(tensors.values())


def as_matrix(tensor: Tensor) -> Tensor:
    """`tensor` as (rows, width), which is the shape that kernels take."""
    if len(tensor.shape) in (0, 2):
        return tensor
    data = data_of(tensor)
    return like(tensor, data.reshape(len(data), math.prod(data.shape[1:])))


def shaped_like(matrix: Array, tensor: Tensor) -> Array:
    """Undo `as_matrix`: give each row of `matrix` the shape of a row of `tensor`."""
    return matrix if len(tensor.shape) == 2 else matrix.reshape(len(matrix), *tensor.shape[1:])
