"""A record as plain text."""

from .record import Case, Machine, Timing
from .targets import TargetVerdict


def duration(seconds: float) -> str:
    """
    >>> duration(0.00123), duration(0.0009999), duration(42e-6)
    ('1.23 ms', '1 ms', '42 µs')
    """
    rounded = float(f"{seconds:.3g}")
    scale, unit = (1, "s") if rounded >= 1 else (1e3, "ms") if rounded >= 1e-3 else (1e6, "µs")
    return f"{rounded * scale:g} {unit}"


def batch(case: Case) -> str:
    return (
        f"{case.sequences:,} sequence{'s' * (case.sequences > 1)}, {case.rows:,} rows "
        f"of width {case.width:,}, longest {case.longest:,} ({case.padding:.0%} padding)"
    ) + f", hidden size {case.hidden}" * bool(case.hidden)


def machine_lines(machine: Machine) -> list[str]:
    cpu = "The server's CPU" if machine.browser else "CPU"
    lines = [f"{cpu}: {machine.cpu}, {machine.threads} threads, copies {machine.copy_rate / 1e9:.1f} GB/s"]
    lines.append(", ".join([machine.system, *map(" ".join, machine.versions.items())]))
    if gpu := machine.gpu:
        lines.append(f"GPU: {gpu.card}, driver {gpu.driver}, copies {gpu.copy_rate / 1e9:.0f} GB/s")
    for place, adapter in ("WebGPU", machine.webgpu), ("In the visitor's browser", machine.browser):
        if adapter:
            kind = "a software adapter, which runs on the CPU" if adapter.software else "a GPU"
            rate = f", copies {adapter.copy_rate / 1e9:.1f} GB/s" if adapter.copy_rate else ""
            lines.append(f"{place}: {adapter.name}, {kind}, through {adapter.api}{rate}")
    return lines


def _cell(timing: Timing) -> str:
    return f"{duration(timing.median):>9} ±{(timing.high - timing.low) / 2 / timing.median:<4.0%}"


def case_lines(case: Case, machine: Machine | None = None) -> list[str]:
    """One line an implementation: forward, then forward and backward."""
    lines = [f"{case.op} [{case.study}]: {batch(case)}"]
    for forward in (timing for timing in case.timings if timing.direction == "forward"):
        both = case.timing(forward.backend, forward.layout, "both")
        line = f"  {forward.backend:<10}{forward.layout:<9}{_cell(forward)}{_cell(both) if both else ''}"
        parts = {"kernels": forward.kernel, "launch": forward.launch, "transfer": forward.transfer}
        if known := [f"{name} {duration(time)}" for name, time in parts.items() if time is not None]:
            line += f"  forward: {', '.join(known)}"
        lines.append(line.rstrip() + " (on the CPU)" * bool(machine and machine.is_software(forward.backend)))
    return lines + [f"  {line}" for line in case.left_out] + [f"  FAULT: {line}" for line in case.faults]


def verdict_line(verdict: TargetVerdict) -> str:
    measured = "" if verdict.measured is None else f" is {verdict.measured:.3f}"
    return f"{verdict.word.upper():<13}{verdict.target}{measured} (needs {verdict.needed:g})"
