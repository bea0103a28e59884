"""Where an array lives. CuPy is imported only when the GPU is asked for."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

Array = Any  # a NumPy or a CuPy array
P = ParamSpec("P")
R = TypeVar("R")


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
    return sys.modules["cupy"] if is_gpu(array) else np


def device_of(array: Array) -> str:
    return "gpu" if is_gpu(array) else "cpu"


def common_device(op: str, arrays: dict[str, Array]) -> str:
    """The device that all the named arrays are on."""
    devices = {name: device_of(array) for name, array in arrays.items()}
    if len(set(devices.values())) > 1:
        where = ", ".join(f"{name} is on the {device}" for name, device in devices.items())
        raise ValueError(f'{op}: {where}. Move them to one device with x.to("gpu") or cupy.asarray.')
    return next(iter(devices.values()))


@functools.cache
def gpu_status() -> GpuStatus:
    """Whether the GPU works and, if not, why."""
    try:
        import cupy
    except ImportError:
        return GpuStatus(False, "CuPy is not installed.")
    return GpuStatus(True, "GPU ready.") if cupy.is_available() else GpuStatus(False, "No NVIDIA driver.")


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
        except MemoryError as error:
            if type(error).__module__.startswith("cupy"):
                raise GpuError(f"The GPU is out of memory: {error} Use a smaller batch.") from error
            raise

    return wrapper


@reports_gpu_errors
def to_device(array: Array, device: str) -> Array:
    """`array` on "cpu" or "gpu"; itself if it is there already."""
    if device not in ("cpu", "gpu"):
        raise ValueError(f'device must be "cpu" or "gpu", got {device!r}.')
    if device == device_of(array):
        return array
    return require_gpu().asarray(array) if device == "gpu" else array.get()
