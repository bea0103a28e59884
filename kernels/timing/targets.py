"""The speeds that the GPU kernels aim for, the trials that settle them, and the verdicts."""

from typing import NamedTuple

from .bench import Entrant, Trial
from .clock import beyond_cache
from .record import Case, Record
from .workload import Workload

OURS: Entrant = ("gpu", "ragged")
PADDED: Entrant = ("torch-gpu", "padded")
PACKED: Entrant = ("torch-gpu", "ragged")
SHARE_OF_COPY = 0.7
OVER_PADDED_CONVOLUTION = 2.0
OVER_CUDNN = {64: 1.0, 256: 0.5}  # by hidden size
TRAINING_BATCH = 256


class Verdict(NamedTuple):
    target: str
    needed: float
    measured: float | None

    @property
    def word(self) -> str:
        return (
            "not measured" if self.measured is None else "met" if self.measured >= self.needed else "missed"
        )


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


def _speed_up(case: Case, rival: Entrant, direction: str) -> float | None:
    ours, theirs = case.timing(*OURS, direction), case.timing(*rival, direction)
    return theirs.median / ours.median if ours and theirs else None


def verdicts(record: Record) -> list[Verdict]:
    found: list[Verdict] = []
    for case in record.select("target"):
        name = f"{case.op}, {case.sequences:,} sequences of width {case.width}"
        name += f", {case.taps} taps" * (case.op == "row_conv")
        if case.forward_bytes and (gpu := record.machine.gpu):
            forward = case.timing(*OURS, "forward")
            at_copy_rate = forward and forward.kernel and forward.kernel * gpu.copy_rate
            share = case.forward_bytes / at_copy_rate if at_copy_rate else None
            found.append(Verdict(f"{name}: forward, share of copy bandwidth", SHARE_OF_COPY, share))
        if case.op == "row_conv":
            target = f"{name}: forward and backward, speed-up over PyTorch's padded convolution"
            found.append(Verdict(target, OVER_PADDED_CONVOLUTION, _speed_up(case, PADDED, "both")))
        if case.op in ("gru", "lstm") and case.width in OVER_CUDNN:
            for direction, words in (("forward", "forward"), ("both", "forward and backward")):
                target = f"{name}: {words}, speed-up over cuDNN packed"
                found.append(Verdict(target, OVER_CUDNN[case.width], _speed_up(case, PACKED, direction)))
    return found
