"""Timing one workload: choose the implementations, check each one's results, and only then time it."""

import logging
from collections.abc import Iterator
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
from .implementations import Backend, Direction, Implementation, Problem, ours, pose
from .layouts import BUCKET, Layout
from .record import Case, Purpose, Timing
from .workload import OPERATORS, Workload

# Of the largest expected value. Sums of a million float32 terms, added in another order, stay within it.
TOLERANCE = 5e-4
REFERENCE_WORK = 100_000  # multiplications that the reference loops get through in a blink
SOFTWARE_WORK = 10_000_000  # and a software adapter in about a second
PYTHON_CALLS = 5_000  # a loop that makes more would take seconds a sample

Variant = tuple[Backend, Layout]
_log = logging.getLogger(__name__)


class Trial(NamedTuple):
    purpose: Purpose
    workload: Workload
    only: tuple[Variant, ...] | None = None  # in place of all that suit the purpose

    def empty_case(self) -> Case:
        workload, op = self.workload, OPERATORS[self.workload.op]
        shape = ("op", "sequences", "rows", "longest", "skew", "width", "taps", "hidden")
        rows_in, rows_out = (
            workload.sequences if order == "sequences" else workload.rows for order in (op.reads, op.writes)
        )
        cells = rows_in * workload.width + rows_out * op.out_width(workload.sizes)
        sizes = {name: getattr(workload, name) for name in shape}
        return Case(self.purpose, timings=(), forward_bytes=4 * cells if op.streams else None, **sizes)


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
        self.missing: list[
            str
        ] = []  # why a GPU is not timed. A driver's words may hold a path, so no record does.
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
        notes = {
            "No GPU was usable, so none was timed.": not self.card and not self.adapter,
            "The webgpu timings are of a software adapter: they ran on the CPU.": self.adapter
            and self.adapter.software,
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
        """The case before each of the trial's variants is timed, and then the whole of it."""
        case, problem = trial.empty_case(), pose(trial.workload)
        baseline = ours(problem, "cpu", "ragged")
        expected = baseline.read(baseline.run("both"))
        del baseline
        for backend, layout in self.variants(trial):
            yield case
            timings, fault = [], None
            reason = _reason_to_leave_out(
                trial, backend, layout, bool(self.adapter and self.adapter.software)
            )
            try:
                timings = [] if reason else self._best(problem, backend, layout, expected)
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

    def _implementations(
        self, problem: Problem, backend: Backend, layout: Layout
    ) -> Iterator[Implementation]:
        if backend.startswith("torch"):
            yield from self.pytorch.implementations(
                problem, "cuda" if backend == "torch-gpu" else "cpu", layout
            )
        else:
            yield ours(problem, backend, layout)

    def _best(self, problem: Problem, backend: Backend, layout: Layout, expected: Any) -> list[Timing]:
        found: dict[Direction, list[Timing]] = {"forward": [], "both": []}
        with self.pytorch.settings() if backend == "torch-gpu" else nullcontext():
            for implementation in self._implementations(problem, backend, layout):
                for direction, timings in found.items():
                    compare(implementation.read(implementation.run(direction)), expected, direction)
                    timings.append(self._time(problem, implementation, backend, layout, direction))
                del implementation  # before the next one takes its memory
        return [min(timings, key=lambda timing: timing.median) for timings in found.values()]

    def _time(
        self,
        problem: Problem,
        implementation: Implementation,
        backend: Backend,
        layout: Layout,
        direction: Direction,
    ) -> Timing:
        work, card, seconds = partial(implementation.run, direction), self.card, self.seconds
        if self.adapter and backend == "webgpu":
            return Timing(backend, layout, direction, *self.adapter.time(work, seconds))
        if card is None or not backend.endswith("gpu"):
            return Timing(backend, layout, direction, *sample(partial(on_host, work), seconds))
        call = sample(partial(card.call, work), seconds)
        if (backend, layout) != ("gpu", "ragged"):
            return Timing(backend, layout, direction, *call)
        launch = sample(partial(card.launch, work), seconds / 2).median
        try:
            kernel = sample(partial(card.kernels, work, launch), seconds).median
        except CardWaited:
            return Timing(backend, layout, direction, *call)
        outs, grads = work()
        uploads = [problem.x, *problem.weights, *[problem.grad_out] * bool(grads)]
        downloads = [data_of(result) for result in (*outs, *grads)]
        transfer = sample(partial(card.transfer, uploads, downloads), seconds / 2).median
        return Timing(backend, layout, direction, *call, kernel, launch, transfer)

    def _release(self) -> None:
        if self.card:
            self.card.release()
        if "torch-gpu" in self.backends:
            self.pytorch.torch.cuda.empty_cache()


def _reason_to_leave_out(trial: Trial, backend: Backend, layout: Layout, software_gpu: bool) -> str | None:
    workload, op = trial.workload, OPERATORS[trial.workload.op]
    work = workload.work(padded=layout == "padded")
    if backend == "reference":
        if op.function is None:
            return "No kernel runs on the ragged batch, so there are no reference loops."
        if work > REFERENCE_WORK:
            return "The reference loops would be too slow at this size. They are timed on a toy batch."
    if backend == "webgpu" and not op.on_webgpu:
        return f"{workload.op} is not timed on webgpu, where no kernel of its own does the work."
    if backend == "webgpu" and software_gpu and work > SOFTWARE_WORK:
        return "A software adapter would be too slow at this size, so it is timed only on smaller batches."
    if op.pads and layout in ("padded", "bucketed"):
        return "A batch that is padded already has nothing to do."
    if layout == "loop" and (workload.rows if op.steps_in_python else workload.sequences) > PYTHON_CALLS:
        return f"The loop would make more than {PYTHON_CALLS:,} calls from Python, so it is left out."
    if layout == "bucketed" and op.steps_in_python and workload.rows > BUCKET * PYTHON_CALLS:
        return f"The buckets would make more than {PYTHON_CALLS:,} calls from Python, so they are left out."
    return None
