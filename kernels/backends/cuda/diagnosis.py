"""Finding out whether the GPU works by using it, and saying what to do when it does not."""

import functools
from typing import Any

import numpy as np

from ...tensor import device
from ...tensor.device import GpuError, GpuStatus, reports_gpu_errors
from ...tensor.sparse import SparseMatrix
from .blas import product, sparse_product
from .rows import locate_rows


def _install(cuda: int) -> str:
    return f'run `pip install ".[cuda{cuda}]"` in a clone of lodviz'


def _quote(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip("= ")]
    return f"{type(error).__name__}: {' '.join(lines):.300}"


@functools.cache
def diagnose() -> GpuStatus:
    """Raises only a GpuError, when the card is out of memory. Any other failure becomes the message."""
    try:
        import cupy

        runtime = cupy.cuda.runtime  # An import that failed halfway may have left a module without this.
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return GpuStatus(
                False,
                f"CuPy is not installed. On a machine with an NVIDIA GPU, {_install(12)} "
                '(or ".[cuda13]" for CUDA 13).',
            )
        return GpuStatus(
            False,
            f"CuPy is installed but cannot be imported ({_quote(error)}). "
            f"Uninstall every cupy package, then {_install(13 if _has_cuda_13() else 12)}.",
        )
    try:
        return reports_gpu_errors(_try_the_card)(cupy, runtime)
    except GpuError:
        raise
    except Exception as error:
        return GpuStatus(
            False,
            f"CuPy could not ask the NVIDIA driver about the GPU ({_quote(error)}). "
            "Check that nvidia-smi lists the card, and that only one cupy package is installed.",
        )


device.diagnose = diagnose


def _has_cuda_13() -> bool:
    """Whether pip has installed CUDA 13's libraries, which dropped the suffix "-cu12" from their names."""
    from importlib import metadata  # slow to import, and needed only after a failure

    return any(metadata.distributions(name="nvidia-cublas"))


def _try_the_card(cupy: Any, runtime: Any) -> GpuStatus:
    cuda = runtime.runtimeGetVersion() // 1000
    try:
        runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        return GpuStatus(False, _why_no_card(error, runtime.driverGetVersion() // 1000, cuda))

    name = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
    checks = {"NVRTC": _run_kernels, "cuBLAS": _multiply_dense, "cuSPARSE": _multiply_sparse}
    for library, use in checks.items():
        try:
            reports_gpu_errors(use)(cupy)
        except GpuError:
            raise
        except Exception as error:  # An ImportError, a RuntimeError or a CompileException.
            return GpuStatus(
                False,
                f"Found {name}, but the CUDA library {library} is missing or failed ({_quote(error)}). "
                + _how_to_get_libraries(cuda),
            )
    return GpuStatus(True, f"{name}, with CuPy {cupy.__version__} for CUDA {cuda}.")


def _how_to_get_libraries(cuda: int) -> str:
    if cuda == 12 and _has_cuda_13():
        return (
            "This CuPy is for CUDA 12, but it finds CUDA 13's libraries first, which PyTorch brings. "
            f"Uninstall cupy-cuda12x and {_install(13)}, or use an environment without them."
        )
    return f"To install the CUDA libraries, {_install(cuda)}."


def _why_no_card(error: Exception, driver: int, cuda: int) -> str:
    """`driver` is the newest CUDA that the driver supports, and `cuda` the one CuPy was built for."""
    if driver == 0:
        return (
            "No NVIDIA driver was found. If this machine has an NVIDIA GPU, install its driver and check "
            "that nvidia-smi lists the card. A container needs `--gpus all`."
        )
    if driver < cuda:
        other = f", or uninstall cupy-cuda{cuda}x and {_install(driver)}" if driver >= 12 else ""
        return (
            f"The NVIDIA driver supports CUDA {driver}, but CuPy needs CUDA {cuda}. Update the driver{other}."
        )
    return (
        f"The NVIDIA driver offers no usable GPU ({_quote(error)}). Check that nvidia-smi lists a card "
        "and that CUDA_VISIBLE_DEVICES does not hide it."
    )


def _run_kernels(cupy: Any) -> None:
    # One kernel of ours and one of CuPy's, which also needs the CUDA headers.
    places = locate_rows(cupy.arange(2, dtype=np.int64), rows=1)
    (places.before + 1).get()


def _multiply_dense(cupy: Any) -> None:
    out = cupy.empty((2, 2))
    product(cupy.ones((2, 2)), cupy.ones((2, 2)), out)
    out.get()


def _multiply_sparse(cupy: Any) -> None:
    indptr, indices = cupy.arange(3, dtype=np.int32), cupy.arange(2, dtype=np.int32)
    identity = SparseMatrix("csr", (2, 2), indptr, indices, cupy.ones(2), origin=object)
    sparse_product(identity, cupy.ones((2, 2))).get()
