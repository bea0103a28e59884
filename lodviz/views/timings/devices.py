"""The devices that a record timed. Their names never hold the record's own text, which could be Markdown."""

from typing import NamedTuple

from lodviz import kernels as K

_NAMES = {
    "browser": "Browser's GPU",
    "gpu": "GPU (CUDA)",
    "webgpu": "GPU (wgpu)",
    "cpu": "CPU",
    "reference": "Reference loops",
    "torch-cpu": "PyTorch CPU",
    "torch-gpu": "PyTorch GPU",
}
_SOFTWARE = {"browser": "Browser's CPU (software adapter)", "webgpu": "CPU (software adapter)"}

Curve = dict[float, float]  # seconds, by the rows in the batch


def device_name(record: K.timing.Record, backend: str) -> str:
    """Every chart takes its names from here, so that none calls a software adapter a GPU."""
    if record.machine.is_software(backend):
        return _SOFTWARE[backend]
    return "Server's CPU" if backend == "cpu" and record.machine.browser else _NAMES[backend]


def record_label(record: K.timing.Record) -> str:
    """It holds the record's own text, so never show it as Markdown."""
    machine = record.machine
    if adapter := machine.browser or (not machine.gpu and machine.webgpu):
        return f"{adapter.name}{', on the CPU' * adapter.software}, {record.date}"
    return f"{machine.gpu.card if machine.gpu else f'{machine.cpu}, no GPU'}, {record.date}"


class Device(NamedTuple):
    """One backend of one record, with the operator and the pass to show."""

    record: K.timing.Record
    backend: str
    op: str
    direction: str
    prefix: str = ""  # tells it from the devices of a record that it is compared with

    @property
    def name(self) -> str:
        return self.prefix + device_name(self.record, self.backend)

    @property
    def cpu(self) -> "Device":
        return self._replace(backend="cpu")

    def timing(self, case: K.timing.Case, layout: str = "ragged") -> K.timing.Timing | None:
        return case.timing(self.backend, layout, self.direction)

    def cases(self, study: str) -> list[K.timing.Case]:
        """The cases in which this device was timed, the smallest first."""
        return sorted(filter(self.timing, self.record.select(study, self.op)), key=lambda case: case.rows)

    def curve(self, with_transfers: bool = False) -> Curve:
        """The sweep of sizes. With transfers, it is empty unless they were timed."""
        timings = {case.rows: timing for case in self.cases("size") if (timing := self.timing(case))}
        if with_transfers:
            return {rows: t.median + t.transfer for rows, t in timings.items() if t.transfer}
        return {rows: t.median for rows, t in timings.items()}


def devices(record: K.timing.Record, op: str, direction: str, prefix: str = "") -> list[Device]:
    """The GPUs first, and the CPU last."""
    return [Device(record, backend, op, direction, prefix) for backend in record.machine.copy_rates]
