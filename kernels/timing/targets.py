"""The speed targets of the GPU kernels, the trials that check them, and the verdicts."""

from typing import NamedTuple

from .bench import Trial, Variant
from .clock import beyond_cache
from .record import Case, Record
from .workload import Workload

OURS: Variant = ("gpu", "ragged")
PADDED: Variant = ("torch-gpu", "padded")
PACKED: Variant = ("torch-gpu", "ragged")
SHARE_OF_COPY = 0.7
OVER_PADDED_CONVOLUTION = 2.0
OVER_CUDNN = {64: 1.0, 256: 0.5}  # by hidden size
TRAINING_BATCH = 256
WEBGPU_SHARE_OF_COPY = 0.5
WEBGPU_CELLS = 16_000_000  # 64 MB in and as much out, which is past a laptop GPU's cache


class TargetVerdict(NamedTuple):
    target: str
    needed: float
    measured: float | None
    applies: bool = True  # a software adapter neither meets a GPU's target nor misses it

    @property
    def word(self) -> str:
        if not self.applies:
            return "not a GPU"
        if self.measured is None:
            return "not measured"
        return "met" if self.measured >= self.needed else "missed"


def trials(l2_bytes: int) -> list[Trial]:
    """Inputs several times the L2 cache, and for recurrent layers also a batch that people train with."""

    def large(op: str, mean_length: int, width: int, taps: int = 3) -> Workload:
        sequences = 1 + int(1.02 * beyond_cache(l2_bytes) / (4 * width * mean_length))
        return Workload(op, sequences, mean_length, width=width, taps=taps)

    layers = [(cell, hidden) for hidden in OVER_CUDNN for cell in ("gru", "lstm")]
    return [
        Trial("target", large("sequence_pool", 24, 128), (OURS,)),
        Trial("target", large("row_conv", 24, 128), (OURS, PADDED)),  # as in text
        Trial("target", large("row_conv", 300, 2560, taps=20), (OURS, PADDED)),  # as in speech
        *(Trial("target", Workload(cell, TRAINING_BATCH, width=h), (OURS, PACKED)) for cell, h in layers),
        *(Trial("target", large(cell, 24, h), (OURS, PACKED)) for cell, h in layers),
    ]


def bandwidth_trials(software: bool, max_cells: int) -> list[Trial]:
    """As large as `max_cells` allows, to find the share of its copy bandwidth that an adapter reaches."""
    cells = min(max_cells, WEBGPU_CELLS // (16 if software else 1))
    sequences = max(1, int(0.98 * cells / (Workload.mean_length * Workload.width)))
    return [
        Trial("bandwidth", Workload(op, sequences), (("webgpu", "ragged"),))
        for op in ("row_conv", "sequence_pool")
    ]


def share_of_copy(record: Record, case: Case, backend: str) -> float | None:
    """The forward kernels' bytes a second, over those of a plain copy on the same GPU."""
    forward, rate = case.timing(backend, "ragged", "forward"), record.machine.copy_rates.get(backend)
    if forward and forward.kernel and rate and case.forward_bytes:
        return case.forward_bytes / forward.kernel / rate
    return None


def _speed_up(case: Case, rival: Variant, direction: str) -> float | None:
    ours, theirs = case.timing(*OURS, direction), case.timing(*rival, direction)
    return theirs.median / ours.median if ours and theirs else None


def verdicts(record: Record) -> list[TargetVerdict]:
    found: list[TargetVerdict] = []
    for case in record.select("target"):
        name = f"{case.op}, {case.sequences:,} sequences of width {case.width}"
        name += f", {case.taps} taps" * (case.op == "row_conv")
        if case.forward_bytes and record.machine.gpu:
            share = share_of_copy(record, case, "gpu")
            found.append(TargetVerdict(f"{name}: forward, share of copy bandwidth", SHARE_OF_COPY, share))
        if case.op == "row_conv":
            target = f"{name}: forward and backward, speed-up over PyTorch's padded convolution"
            found.append(TargetVerdict(target, OVER_PADDED_CONVOLUTION, _speed_up(case, PADDED, "both")))
        if case.op in ("gru", "lstm") and case.width in OVER_CUDNN:
            for direction, words in (("forward", "forward"), ("both", "forward and backward")):
                target, needed = f"{name}: {words}, speed-up over cuDNN packed", OVER_CUDNN[case.width]
                found.append(TargetVerdict(target, needed, _speed_up(case, PACKED, direction)))
    backend = "browser" if record.machine.browser else "webgpu"
    software = record.machine.is_software(backend)
    for case in record.select("bandwidth"):
        name = f"{backend}{' on the CPU' * software}: {case.op}, {case.rows:,} rows: "
        name += "forward, share of copy bandwidth"
        share = share_of_copy(record, case, backend)
        found.append(TargetVerdict(name, WEBGPU_SHARE_OF_COPY, share, applies=not software))
    return found
