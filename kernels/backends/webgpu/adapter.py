"""Finding the adapter: the GPU that Metal, Direct3D or Vulkan offers, or a driver that imitates one."""

import os
import threading
from typing import Any, NamedTuple

from ...tensor.device import GpuError

STORAGE_BUFFERS = 8  # the most that every adapter allows a kernel, so ours stay portable


class WebGpuStatus(NamedTuple):
    ok: bool
    message: str
    software: bool = False  # the adapter is no GPU: it runs the kernels on the CPU


_lock = threading.Lock()  # two threads that open a device together abort Python
_opened: tuple[Any, WebGpuStatus, int] | None = None  # the device, its status, and its process id


def _open() -> tuple[Any, WebGpuStatus]:
    """A new device, or None and the reason."""
    try:
        import wgpu

        adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        limits = {"max-storage-buffers-per-shader-stage": STORAGE_BUFFERS}
        device = adapter.request_device_sync(required_limits=limits)
    except Exception as error:  # whatever a missing package or a broken driver raises
        remedy = (
            "Run `pip install wgpu`."
            if isinstance(error, ImportError)
            else "Update the graphics driver. On Debian, install mesa-vulkan-drivers and libvulkan1."
        )
        cause = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
        return None, WebGpuStatus(False, f"No WebGPU adapter was found ({cause}). {remedy}")
    software = adapter.info["adapter_type"] == "CPU"
    message = f"{adapter.info['device']}, through {adapter.info['backend_type']}."
    message += " It is a software adapter, which runs on the CPU." * software
    return device, WebGpuStatus(True, message, software)


def _is_lost(device: Any) -> bool:
    """A device is lost when the driver resets or the laptop sleeps. wgpu says so only when it is used."""
    import wgpu

    try:
        device.create_buffer(size=4, usage="COPY_DST")
    except wgpu.GPUError:
        return True
    return False


def _current() -> tuple[Any, WebGpuStatus]:
    """The device in use. One that is missing or lost is asked for again."""
    global _opened
    if _opened and _opened[2] != os.getpid():  # a fork lacks the driver's threads, so it would hang
        message = 'WebGPU was opened before this process forked. Start it with "spawn".'
        return None, WebGpuStatus(False, message)
    with _lock:
        if _opened and not _is_lost(_opened[0]):
            return _opened[:2]
        device, status = _open()
        _opened = (device, status, os.getpid()) if status.ok else None
        return device, status


def webgpu_status() -> WebGpuStatus:
    """Whether the "webgpu" backend works. The message names the adapter, or says what to do."""
    return _current()[1]


def require_device() -> Any:
    device, status = _current()
    if not status.ok:
        raise GpuError(status.message)
    return device
