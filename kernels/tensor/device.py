"""Where an array lives. CuPy is imported only when the GPU is asked for."""

import functools
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from .errors import InputError

Array = Any  # a NumPy or a CuPy array
P = ParamSpec("P")
R = TypeVar("R")

# cuBLAS and cuSPARSE say ALLOC_FAILED. CuPy's pool, the CUDA runtime and the driver say out of memory.
_OUT_OF_MEMORY = re.compile("out of memory|ALLOC_FAILED", re.IGNORECASE)


class GpuError(RuntimeError):
    """The GPU cannot be used. The message gives the cause and the remedy."""


class GpuStatus(NamedTuple):
    ok: bool
    message: str


def is_gpu(array: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(array, getattr(cupy, "ndarray", ()))


def module_of(array: Array) -> Any:
    """NumPy or CuPy, whichever made `array`."""
    return sys.modules["cupy"] if type(array) is not np.ndarray and is_gpu(array) else np


def memory_of(array: Array) -> int:
    """Equal for an array and all its views, for as long as one of them lives."""
    while (base := getattr(array, "base", None)) is not None:
        array = base
    return id(array)


def device_of(array: Array) -> str:
    return "gpu" if is_gpu(array) else "cpu"


def common_device(op: str, arrays: dict[str, Array]) -> str:
    """The device that all the named arrays are on. A GPU must be the current one, where results are made."""
    cards = {name: array.device.id for name, array in arrays.items() if is_gpu(array)}
    if not cards:
        return "cpu"
    if len(cards) < len(arrays):
        where = ", ".join(f"{name} is on the {device_of(array)}" for name, array in arrays.items())
        raise InputError(f'{op}: {where}. Move them to one device with x.to("gpu") or cupy.asarray.')
    name, card = next(iter(cards.items()))
    if len(set(cards.values())) > 1:
        where = ", ".join(f"{name} is on GPU {card}" for name, card in cards.items())
        raise InputError(
            f"{op}: {where}. Copy them to one GPU: call cupy.asarray inside `with cupy.cuda.Device({card}):`."
        )
    if card != (current := sys.modules["cupy"].cuda.runtime.getDevice()):
        raise InputError(
            f"{op}: {name} is on GPU {card}, but GPU {current} is the current one. "
            f"Make the call inside `with cupy.cuda.Device({card}):`."
        )
    return "gpu"


# The only sure check is to run kernels, so backends/cuda/diagnosis.py sets this.
diagnose: Callable[[], GpuStatus]


def gpu_status() -> GpuStatus:
    """Whether CUDA works, as (ok, message). The message names the card, or says what is wrong."""
    try:
        return diagnose()  # noqa: F821
    except GpuError as error:  # Out of memory. That may be temporary, so it is not cached.
        return GpuStatus(False, str(error))


def require_gpu() -> Any:
    """CuPy, once it is known to work."""
    status = gpu_status()
    if not status.ok:
        raise GpuError(status.message)
    return sys.modules["cupy"]


def reports_gpu_errors(function: Callable[P, R]) -> Callable[P, R]:
    """Reword CuPy's out-of-memory error. Wraps every place where `kernels` allocates."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except (MemoryError, RuntimeError) as error:
            if type(error).__module__.startswith("cupy") and _OUT_OF_MEMORY.search(str(error)):
                raise GpuError(
                    f"The GPU is out of memory ({str(error).rstrip('.')}). Use a smaller batch or float32, "
                    'delete the GPU arrays you no longer need, or compute on the CPU with x.to("cpu").'
                ) from error
            raise

    return wrapper


@reports_gpu_errors
def to_device(array: Array, device: str) -> Array:
    """Copy an array to "cpu" or "gpu". An array that is already there is returned as it is."""
    if device not in ("cpu", "gpu"):
        raise InputError(f'device must be "cpu" or "gpu", got {device!r}.')
    if device == device_of(array):
        return array
    return require_gpu().asarray(array) if device == "gpu" else array.get()
