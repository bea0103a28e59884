"""The `cupy` and `cupyx` modules of the fake CuPy. A name that is not listed here is an AttributeError."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import numpy as np

from kernels.backends.cuda import launch
from tests.kernels.backends.cuda.fake_cupy import machine, sparse
from tests.kernels.backends.cuda.fake_cupy.arrays import (
    allocate,
    index_of,
    memory_of,
    ndarray,
    on_device,
    viewing,
)
from tests.kernels.backends.cuda.shim import build

build_folder = None


def empty(shape, dtype=float):
    """Full of NaN, or -1 for integers, so that reading it before writing it shows."""
    blank = np.empty(shape, dtype)
    blank.reshape(-1).view(np.uint8).fill(0xFF)
    return allocate(blank)


def asarray(a, dtype=None, order=None):
    if isinstance(a, ndarray):
        if a.device.id != machine.current_device():
            a = allocate(a._memory)
        return a.astype(dtype or a.dtype, order or "K", copy=False)
    machine.events["upload"] += 1
    return allocate(np.asarray(a, dtype, order))


def shares_memory(a, b):
    machine.events["synchronize"] += 1  # CuPy compares the two arrays' addresses on the card.
    return np.shares_memory(*memory_of((a, b)))


def _created(function):
    return lambda *args, **kwargs: allocate(function(*args, **kwargs))


def _joined(function):
    def call(arrays, axis=0):
        return on_device(lambda *parts: function(parts, axis), len(arrays))(*arrays)

    return call


def gemm(transa, transb, a, b, out=None, alpha=1.0, beta=0.0):
    a, b, result = memory_of((a, b, out))
    a, b = {"N": a, "T": a.T}[transa], {"N": b, "T": b.T}[transb]
    assert a.dtype == b.dtype == result.dtype and result.shape == (len(a), b.shape[1])
    if not (a.size and b.size):
        raise RuntimeError("CUBLAS_STATUS_INVALID_VALUE: a leading dimension is 0")
    if np.shares_memory(result, a) or np.shares_memory(result, b):
        raise RuntimeError("cuBLAS leaves a product into one of its own operands undefined")
    machine.events["product"] += 1
    with np.errstate(all="ignore"):
        product = a @ b * a.dtype.type(alpha) if alpha else 0  # BLAS reads neither operand when alpha is 0.
        result[...] = product + result * a.dtype.type(beta) if beta else product
    return out


class RawModule:
    def __init__(self, *, code, options=(), name_expressions=None):
        self._code, self._names = code, name_expressions

    def get_function(self, name):
        assert name in self._names
        # g++ takes about as long for all of a file's instantiations as for one.
        siblings = [kernel for kernel in launch.SHIPPED if launch.read_source(kernel.path) == self._code]
        names = sorted(one.expression for kernel in siblings for one in kernel.instances.values())
        kernel = build.load(self._code, tuple(names), build_folder)[name]

        def call(grid, block, args):
            # CuPy would pass a Python number as 64 bits whatever the kernel takes, and None as nothing.
            if type(args) is not tuple or not all(isinstance(arg, ndarray | np.generic) for arg in args):
                raise TypeError(f"{name} must be given a tuple of device arrays and NumPy scalars")
            machine.events["launch"] += 1
            machine.launched.add(name)
            kernel(*grid, *block, memory_of(args))

        return call


PROPERTIES = {"name": b"host shim (not a GPU)", "totalGlobalMem": 2**30, "l2CacheSize": 2**10}
UNARY = (
    "sin cos abs absolute exp log sqrt isfinite isnan negative sign tanh "
    "sum max min any all diff cumsum argsort"
)
BINARY = "add subtract multiply divide maximum minimum matmul searchsorted array_equal"

NAMES = {
    "cupy": {
        "__version__": "0+fake_cupy",
        "ndarray": ndarray,
        "RawModule": RawModule,
        "asarray": asarray,
        "array": lambda obj, dtype=None: asarray(obj, dtype).copy(),
        "asnumpy": lambda a: a.get() if isinstance(a, ndarray) else np.asarray(a),
        "empty": empty,
        "empty_like": lambda a, dtype=None: empty(memory_of(a).shape, dtype or a.dtype),
        "may_share_memory": lambda a, b: np.may_share_memory(*memory_of((a, b))),
        "shares_memory": shares_memory,
        "copyto": lambda dst, src: np.copyto(*memory_of((dst, src))),
        "get_default_memory_pool": machine.MemoryPool,
        "where": on_device(np.where, 3),
        **{name: _created(getattr(np, name)) for name in ("zeros", "ones", "full", "arange")},
        **{name: _joined(getattr(np, name)) for name in ("concatenate", "stack")},
        **{name: viewing(getattr(np, name)) for name in ("ascontiguousarray", "broadcast_to")},
        **{name: on_device(getattr(np, name)) for name in ("zeros_like", "ones_like", *UNARY.split())},
        **{name: on_device(getattr(np, name), 2) for name in BINARY.split()},
        **{name: getattr(np, name) for name in ("float32", "float64", "int32", "int64")},
    },
    "cupy.cublas": {"gemm": gemm},
    "cupy.cuda": {name: getattr(machine, name) for name in ("Device", "Event", "get_elapsed_time")},
    "cupy.cuda.memory": {"OutOfMemoryError": machine.OutOfMemoryError},
    "cupy.cuda.runtime": {
        "CUDARuntimeError": machine.CUDARuntimeError,
        "getDevice": machine.current_device,
        "getDeviceCount": lambda: 2,
        "getDeviceProperties": lambda device: PROPERTIES,
        "memGetInfo": lambda: (2**30, 2**30),
        "driverGetVersion": lambda: 12090,
        "runtimeGetVersion": lambda: 12090,
    },
    "cupyx": {},
    "cupyx.cusparse": {"spmm": sparse.spmm},
    "cupyx.scipy": {},
    "cupyx.scipy.sparse": {name: getattr(sparse, name) for name in ("csr_matrix", "csc_matrix", "issparse")},
}
NAMES["cupy"]["add"].at = lambda a, indices, b: np.add.at(memory_of(a), index_of(indices), memory_of(b))


def install(folder):
    """Take CuPy's place for the rest of this process. Compiled kernels are kept in `folder`."""
    global build_folder
    assert "cupy" not in sys.modules, "the fake CuPy must come first"
    build_folder = folder
    for name, members in NAMES.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(members, __path__=[], __spec__=ModuleSpec(name, None))
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, module)
