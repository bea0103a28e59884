"""What a record says about the machine. It names no host, user or path."""

import platform
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ..backends.cpu.parallel import THREADS
from .adapter_clock import AdapterClock
from .clock import Card, host_copy_rate
from .record import Adapter, Gpu, Machine

_ROOT = Path(__file__).resolve().parents[2]


def _first_line_of(*command: str) -> str | None:
    """The first line that a program prints, or None where it is missing or fails."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.partition("\n")[0].strip() or None


def commit() -> str | None:
    # An installed copy may lie inside someone else's repository, whose commit would be the wrong one.
    if not (_ROOT / ".git").exists():
        return None
    return _first_line_of(
        "git", "-C", str(_ROOT), "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"
    )


def _cpu() -> str:
    listing = Path("/proc/cpuinfo")
    if listing.exists() and (found := re.search(r"model name\s*: (.+)", listing.read_text())):
        return found[1].strip()
    brand = _first_line_of("sysctl", "-n", "machdep.cpu.brand_string") if sys.platform == "darwin" else None
    return brand or platform.processor() or platform.machine()


def _gpu(card: Card) -> Gpu:
    cuda = card.cupy.cuda.runtime.driverGetVersion()
    release = _first_line_of("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
    return Gpu(
        card=card.properties["name"].decode(),
        driver=f"{release or 'unknown'}, for CUDA {cuda // 1000}.{cuda % 1000 // 10}",
        memory_bytes=card.properties["totalGlobalMem"],
        l2_bytes=card.properties["l2CacheSize"],
        copy_rate=round(card.copy_rate),
    )


def _adapter(adapter: AdapterClock) -> Adapter:
    info = adapter.device.adapter.info
    name, driver = (" ".join(info[key].split())[:200] for key in ("device", "description"))
    return Adapter(name, info["backend_type"], driver, adapter.software, round(adapter.copy_rate))


def describe(card: Card | None, adapter: AdapterClock | None, with_torch: bool, seconds: float) -> Machine:
    used = {"numpy": True, "scipy": True, "numba": True, "cupy": card, "wgpu": adapter, "torch": with_torch}
    versions = {"python": platform.python_version()}
    versions |= {name: str(__import__(name).__version__) for name in used if used[name]}
    # PyTorch raises if its cuDNN is the wrong version. Its timings then report that fault.
    with suppress(RuntimeError):
        if card and with_torch and (cudnn := sys.modules["torch"].backends.cudnn.version()):
            versions["cudnn"] = str(cudnn)
    return Machine(
        cpu=_cpu(),
        threads=THREADS,
        system=f"{platform.system()} {platform.machine()}",
        copy_rate=round(host_copy_rate(seconds)),
        versions=versions,
        gpu=_gpu(card) if card else None,
        webgpu=_adapter(adapter) if adapter else None,
    )
