"""Timing one workload: choose the implementations, check each one's results, and only then time it."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, get_args

import numpy as np

from ..backends.webgpu.adapter import webgpu_status
from ..backends.webgpu.launcher import PastLimit
from ..tensor.device import gpu_status
from ..tensor.operands import data_of
from .adapter_clock import AdapterClock
from .clock import Card, CardWaited, on_host, sample
from .implementations import Backend, Direction, Inputs, Results, make_inputs, ours
from .layouts import BUCKET, Layout
from .record import Case, Purpose, Timing
from .workload import Workload

# A share of the largest expected value. It allows for a million float32 terms added in another order.
TOLERANCE = 5e-4
REFERENCE_WORK = 100_000  # multiplications that the reference loops do in a fraction of a second
SOFTWARE_WORK = 10_000_000  # multiplications that a software adapter does in about a second
PYTHON_CALLS = 5_000  # a loop that makes more would take seconds a sample

Variant = tuple[Backend, Layout]
_log = logging.getLogger(__name__)


class Trial(NamedTuple):
    """A workload that is still to be timed. Timing it gives a Case."""

    purpose: Purpose
    workload: Workload
    only: tuple[Variant, ...] | None = None  # if given, only these are timed

    def empty_case(self) -> Case:
        workload = self.workload
        names = ("op", "sequences", "rows", "longest", "skew", "width", "taps", "hidden")
        sizes = {name: getattr(workload, name) for name in names}
        size = 4 * (math.prod(workload.input_shape) + math.prod(workload.output_shape))
        return Case(self.purpose, timings=(), forward_bytes=size if workload.timed.streams else None, **sizes)


class Mismatch(Exception):
    """An implementation's results are not the expected ones."""


def allowed_error(expected: np.ndarray) -> float:
    """Where the right answer is zero, rounding is measured against the inputs, which are about 1."""
    return TOLERANCE * float(np.abs(expected).max(initial=1))


def compare(
    actual: dict[str, np.ndarray], expected: dict[str, np.ndarray], direction: Direction = "both"
) -> None:
    """Raise Mismatch unless the output, and after a backward pass every gradient, is as expected."""
    for name in expected if direction == "both" else ["out"]:
        if (array := actual.get(name)) is None:
            raise Mismatch(f"{name} is missing")
        if array.shape != expected[name].shape:
            raise Mismatch(f"{name} has shape {array.shape}, not {expected[name].shape}")
        error = np.abs(array - expected[name]).max(initial=0)
        if not error <= allowed_error(expected[name]):
            raise Mismatch(f"{name} is off by {error:.3g}")


def _pytorch() -> Any:
    try:
        from . import pytorch
    except (ImportError, OSError):
        return None
    return pytorch


class Bench:
    """The backends that this machine has, and what it lacks."""

    def __init__(
        self, seconds: float, with_torch: bool, software_gpu: bool = False, gpus: bool = True
    ) -> None:
        self.seconds = seconds
        # PyTorch first: it needs its own copies of the CUDA libraries, while CuPy takes any that are loaded.
        self.pytorch: Any = _pytorch() if with_torch else None
        self.card: Card | None = None
        self.adapter: AdapterClock | None = None
        # Why a GPU is not timed. No record holds this, because a driver's message may contain a path.
        self.missing: list[str] = []
        if gpus:
            self._open_gpus(software_gpu)
        present: dict[Backend, object] = {
            "reference": True,
            "cpu": True,
            "gpu": self.card,
            "webgpu": self.adapter,
            "torch-cpu": self.pytorch,
            "torch-gpu": self.card and self.pytorch and self.pytorch.torch.cuda.is_available(),
        }
        self.backends = [backend for backend, here in present.items() if here]
        self.software = bool(self.adapter and self.adapter.software)
        notes = {
            "No GPU was usable, so none was timed.": not self.card and not self.adapter,
            "The webgpu timings are of a software adapter: they ran on the CPU.": self.software,
            "PyTorch could not be imported, so it was not timed.": with_torch and not self.pytorch,
            "This PyTorch cannot use the GPU.": self.card and self.pytorch and not present["torch-gpu"],
        }
        self.notes = [note for note, holds in notes.items() if holds]

    def _open_gpus(self, software_gpu: bool) -> None:
        if (cuda := gpu_status()).ok:
            self.card = Card(4 * self.seconds)
        else:
            self.missing.append(f"CUDA: {cuda.message}")
        if (found := webgpu_status()).ok and (software_gpu or not found.software):
            self.adapter = AdapterClock(4 * self.seconds)
        else:
            request = " It is timed only if you allow a software GPU (--software-gpu)." * found.ok
            self.missing.append(f"WebGPU: {found.message}{request}")

    def variants(self, trial: Trial) -> list[Variant]:
        if trial.only is not None:
            return [variant for variant in trial.only if variant[0] in self.backends]
        layouts = {"main": get_args(Layout), "skew": ("ragged", "padded", "bucketed")}.get(trial.purpose)
        found: list[Variant] = []
        for backend in self.backends:
            if backend == "reference":
                found += [(backend, "ragged")] * (trial.purpose in ("main", "toy"))
            elif backend.startswith("torch"):
                found += [(backend, each) for each in self.pytorch.layouts(trial.workload.op) if layouts]
            else:
                found += [(backend, each) for each in layouts or ("ragged",)]
        return found

    def run(self, trial: Trial) -> Case:
        *_, case = self.growing_case(trial)
        return case

    def growing_case(self, trial: Trial) -> Iterator[Case]:
        """Yield the case so far before each variant is timed, and the finished case at the end."""
        case, inputs = trial.empty_case(), make_inputs(trial.workload)
        baseline = ours(inputs, "cpu", "ragged")
        expected = baseline.read(baseline.run("both"))
        del baseline
        for backend, layout in self.variants(trial):
            yield case
            timings, fault = [], None
            reason = _reason_to_leave_out(trial, backend, layout, self.software)
            try:
                timings = [] if reason else self._check_and_time(inputs, backend, layout, expected)
            except Mismatch as mismatch:
                fault = f"{backend} {layout} disagrees with cpu ragged: {mismatch}."
            except PastLimit as limit:
                reason = f"webgpu {layout} is left out. {limit}"
            except Exception as error:  # Such as a card out of memory. The other implementations still count.
                _log.exception("%s %s failed on %s", backend, layout, trial.workload)
                # Only the kind of error, since its message may hold a path.
                fault = f"{backend} {layout} failed with {type(error).__name__}."
            self._release()
            case = replace(case, timings=(*case.timings, *timings))
            if reason and reason not in case.left_out:
                case = replace(case, left_out=(*case.left_out, reason))
            if fault:
                case = replace(case, faults=(*case.faults, fault))
        yield case

    def _check_and_time(
        self, inputs: Inputs, backend: Backend, layout: Layout, expected: Any
    ) -> list[Timing]:
        """A timing for each direction. Where PyTorch has several forms of an operator, the fastest counts."""
        if backend.startswith("torch"):
            forms = self.pytorch.implementations(inputs, "cuda" if backend == "torch-gpu" else "cpu", layout)
        else:
            forms = [ours(inputs, backend, layout)]
        found: dict[Direction, list[Timing]] = {"forward": [], "both": []}
        with self.pytorch.settings() if backend == "torch-gpu" else nullcontext():
            for form in forms:
                for direction, timings in found.items():
                    compare(form.read(form.run(direction)), expected, direction)
                    times = self._time(partial(form.run, direction), inputs, backend, layout)
                    timings.append(Timing(backend, layout, direction, *times))
                del form  # to free its memory before the next one is made
        return [min(timings, key=lambda timing: timing.median) for timings in found.values()]

    def _time(self, work: Callable[[], Results], inputs: Inputs, backend: Backend, layout: Layout) -> Any:
        """The fields of a Timing, from `median` on."""
        card, seconds = self.card, self.seconds
        if self.adapter and backend == "webgpu":
            return self.adapter.time(work, seconds)
        if card is None or not backend.endswith("gpu"):
            return sample(partial(on_host, work), seconds)
        call = sample(partial(card.call, work), seconds)
        if (backend, layout) != ("gpu", "ragged"):
            return call
        launch = sample(partial(card.launch, work), seconds / 2).median
        try:
            kernel = sample(partial(card.kernels, work, launch), seconds).median
        except CardWaited:
            return call
        outs, grads = work()
        uploads = [inputs.x, *inputs.weights, *([inputs.grad_out] if grads else [])]
        downloads = [data_of(result) for result in (*outs, *grads)]
        return *call, kernel, launch, sample(partial(card.transfer, uploads, downloads), seconds / 2).median

    def _release(self) -> None:
        if self.card:
            self.card.release()
        if "torch-gpu" in self.backends:
            self.pytorch.torch.cuda.empty_cache()


def _reason_to_leave_out(trial: Trial, backend: Backend, layout: Layout, software_gpu: bool) -> str | None:
    workload, op = trial.workload, trial.workload.timed
    work = workload.work(padded=layout == "padded")
    if backend == "reference":
        if op.function is None:
            return "This operator has no kernel of its own, so it has no reference loops."
        if work > REFERENCE_WORK:
            return "The reference loops would be too slow at this size. They are timed on a toy batch."
    if backend == "webgpu" and not op.on_webgpu:
        return f"{workload.op} has no WGSL kernel of its own, so it is not timed on webgpu."
    if backend == "webgpu" and software_gpu and work > SOFTWARE_WORK:
        return "A software adapter would be too slow at this size, so it is timed only on smaller batches."
    if op.pads and layout in ("padded", "bucketed"):
        return "This operator pads a ragged batch, so it is not timed on a padded one."
    if layout == "loop" and (workload.rows if op.steps_in_python else workload.sequences) > PYTHON_CALLS:
        return f"The loop would make more than {PYTHON_CALLS:,} calls from Python, so it is left out."
    if layout == "bucketed" and op.steps_in_python and workload.rows > BUCKET * PYTHON_CALLS:
        return f"The buckets would make more than {PYTHON_CALLS:,} calls from Python, so they are left out."
    return None
