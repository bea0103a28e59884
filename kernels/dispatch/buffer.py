"""BufferArg: one argument of a Function, and the way an output is written."""

from enum import Enum

import numpy as np

from ..tensor.arrays import as_array
from ..tensor.device import is_gpu
from ..tensor.errors import InputTypeError
from ..tensor.lod import LoD, LoDTensor
from ..tensor.operands import Tensor, data_of
from ..tensor.sparse import SparseMatrix, as_sparse, is_sparse


class ArgType(Enum):
    """How a Function uses a buffer: ASSIGN_TO is `out = result`, and ADD_TO is `out += result`."""

    UNSPECIFIED = "UNSPECIFIED"  # an input: only read
    ASSIGN_TO = "ASSIGN_TO"  # the old contents are never read, NaN included
    ADD_TO = "ADD_TO"

    def __str__(self) -> str:
        return self.name


UNSPECIFIED, ASSIGN_TO, ADD_TO = ArgType


class BufferArg:
    """One argument of a Function: an array, a LoDTensor or a CSR or CSC matrix. Its values are not copied.

    >>> BufferArg(LoDTensor(np.zeros((5, 2)), [[0, 3, 5]]), ADD_TO)
    BufferArg(sequence, shape=(5, 2), float64, ADD_TO)
    """

    def __init__(self, tensor: Tensor, mode: ArgType = UNSPECIFIED) -> None:
        if not isinstance(mode, ArgType):
            raise InputTypeError(f"BufferArg: mode must be ASSIGN_TO or ADD_TO, got {mode!r:.80}.")
        if type(tensor) is not np.ndarray and is_sparse(tensor):
            tensor = as_sparse("BufferArg", "the matrix", tensor)
        data = data_of(tensor)
        if type(data) is not np.ndarray and not is_gpu(data):
            raise InputTypeError(
                "BufferArg: expected a plain NumPy or CuPy array, a LoDTensor or a sparse matrix, "
                f"got {type(data).__name__}. A Function uses your memory directly, so it converts nothing."
            )
        if data.dtype.hasobject:
            as_array("BufferArg", "the array", data)  # only `explain` may pass objects
        self.tensor, self.mode = tensor, mode
        self.data, self.dtype, self.shape = data, data.dtype, tensor.shape
        self.lod: LoD | None = tensor.lod if isinstance(tensor, LoDTensor) else None
        self.kind = "sparse" if type(tensor) is SparseMatrix else "dense" if self.lod is None else "sequence"

    def __repr__(self) -> str:
        mode = "" if self.mode is UNSPECIFIED else f", {self.mode}"
        return f"BufferArg({self.kind}, shape={self.shape}, {self.dtype}{mode})"
