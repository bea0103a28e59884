"""A timing record as charts. A record may be a stranger's, so none of its text is ever put in one."""

import math
from collections.abc import Callable, Sequence
from typing import Any, get_args

from lodviz.figure import NEUTRAL, PALETTE, style_chart
from lodviz.figure.style.plotting import go
from lodviz.kernels.timing import OPERATORS, Case, Layout, Record, Timing, report

DIRECTIONS = {"forward": "Forward", "both": "Forward and backward"}
BACKENDS = {
    "reference": "Reference",
    "cpu": "CPU",
    "gpu": "GPU",
    "webgpu": "WebGPU",
    "torch-cpu": "PyTorch CPU",
    "torch-gpu": "PyTorch GPU",
}
SOFTWARE = "WebGPU software, on the CPU"
COLOURS = dict(zip(get_args(Layout), PALETTE))
_SYMBOLS = dict(zip(get_args(Layout), ("circle", "square", "diamond", "x")))
_DEVICE_COLOURS = {"cpu": PALETTE[0], "gpu": PALETTE[5], "webgpu": PALETTE[2]}
_TIMES = [10.0**power for power in range(-7, 4)]
_RATIOS = [step * 10.0**power for power in range(-3, 5) for step in (1, 2, 5)]

Curve = dict[float, float]


def gpus(record: Record) -> list[str]:
    """Our backends, other than the CPU's, that had a device in this run."""
    return [backend for backend in record.machine.copy_rates if backend != "cpu"]


def device(record: Record, backend: str) -> str:
    """Every chart takes its names from here, so that none can pass a software adapter off as a GPU."""
    return SOFTWARE if backend == "webgpu" and record.machine.software_gpu else BACKENDS[backend]


def implementation(record: Record, backend: str, layout: str) -> str:
    stored = "packed" if backend.startswith("torch") and layout == "ragged" else layout
    return f"{device(record, backend)}, {stored}"


def roughly(rows: float) -> str:
    return f"{float(f'{rows:.2g}'):,.0f}"


def _time_axis(times: Sequence[float]) -> dict[str, Any]:
    narrow = max(times, default=1) < 300 * min(times, default=1)
    ticks = sorted(_TIMES + [3 * time for time in _TIMES] * narrow)
    return {"type": "log", "tickvals": ticks, "ticktext": [report.duration(tick) for tick in ticks]}


def _ratio_axis(ratios: Sequence[float]) -> dict[str, Any]:
    low, high = math.log10(min([*ratios, 0.6])) - 0.1, math.log10(max([*ratios, 2])) + 0.1
    ticks = _RATIOS[:: 3 if high - low > 3 else 1]
    return {"type": "log", "range": [low, high], "tickvals": ticks, "ticktext": [f"{t:g}×" for t in ticks]}


def _marker(backend: str, layout: str) -> dict[str, Any]:
    hollow = "-open" * backend.startswith("torch")
    return {
        "color": COLOURS[layout],
        "symbol": _SYMBOLS[layout] + hollow,
        "size": 10,
        "line_width": 2 * bool(hollow),
    }


def implementations(record: Record, case: Case, direction: str) -> go.Figure | None:
    """Each implementation's median, with whiskers to the quartiles."""
    timings = [timing for timing in case.timings if timing.direction == direction]
    if not timings:
        return None
    chart = go.Figure()
    for t in timings:
        whiskers = {"array": [t.high - t.median], "arrayminus": [t.median - t.low], "color": NEUTRAL}
        chart.add_scatter(
            x=[t.median],
            y=[f"{implementation(record, t.backend, t.layout)}  <b>{report.duration(t.median)}</b>"],
            error_x=whiskers,
            marker=_marker(t.backend, t.layout) | {"size": 12},
            hovertext=f"{report.duration(t.low)} to {report.duration(t.high)}, {t.samples:,} samples",
            hoverinfo="y+text",
        )
    medians = [timing.median for timing in timings]
    span = [math.log10(min(medians)) - 0.4, math.log10(max(medians)) + 0.4]
    chart.update_layout(showlegend=False, xaxis=_time_axis(medians) | {"range": span, "showgrid": True})
    chart.update_yaxes(autorange="reversed")
    return style_chart(chart, height=50 + 28 * len(timings)).update_layout(margin_t=4)


def _rivals(
    cases: Sequence[Case], backend: str, direction: str
) -> dict[tuple[str, str], list[tuple[Case, float]]]:
    """Each rival's time over that of our ragged kernels on the same device."""
    rivals: dict[tuple[str, str], list[tuple[Case, float]]] = {}
    for case in cases:
        if ours := case.timing(backend, "ragged", direction):
            for t in case.timings:
                if t is not ours and t.direction == direction and t.backend in (backend, f"torch-{backend}"):
                    rivals.setdefault((t.backend, t.layout), []).append((case, t.median / ours.median))
    return rivals


def every_operator(record: Record, backend: str, direction: str) -> go.Figure | None:
    cases = [case for op in OPERATORS for case in record.select("main", op)[:1]]
    if not (rivals := _rivals(cases, backend, direction)):
        return None
    chart = go.Figure()
    for rival, points in rivals.items():
        chart.add_scatter(
            x=[ratio for _, ratio in points],
            y=[case.op for case, _ in points],
            name=implementation(record, *rival),
            mode="markers",
            marker=_marker(*rival),
            hovertemplate="%{y}: %{x:.2f}× the ragged time",
        )
    axis = _ratio_axis([ratio for points in rivals.values() for _, ratio in points])
    chart.add_vrect(1e-9, 1, fillcolor=NEUTRAL, opacity=0.18, line_width=0)
    chart.update_xaxes(axis, title_text=f"time, relative to ragged: {device(record, backend)}", showgrid=True)
    chart.update_yaxes(autorange="reversed", categoryarray=[case.op for case in cases], dtick=1)
    return style_chart(chart, height=150 + 24 * len(cases)).update_layout(showlegend=True)


def skew(record: Record, op: str, backend: str, direction: str) -> go.Figure | None:
    cases = sorted(record.select("skew", op), key=lambda case: case.skew)
    if not (rivals := _rivals(cases, backend, direction)):
        return None
    chart = go.Figure()
    for (rival, layout), points in rivals.items():
        chart.add_scatter(
            x=[case.skew for case, _ in points],
            y=[ratio for _, ratio in points],
            name=implementation(record, rival, layout),
            mode="lines+markers",
            marker=_marker(rival, layout),
            line_dash="dot" if rival.startswith("torch") else "solid",
            hovertemplate="%{y:.2f}× the ragged time",
        )
    chart.add_hrect(1e-9, 1, fillcolor=NEUTRAL, opacity=0.18, line_width=0)
    chart.add_annotation(text="the rival wins", xref="paper", yref="paper", x=1, y=0, showarrow=False)
    axis = _ratio_axis([ratio for points in rivals.values() for _, ratio in points])
    chart.update_yaxes(axis, title_text="time, relative to ragged")
    chart.update_xaxes(
        title_text="skew, and the share that is padding",
        tickvals=[case.skew for case in cases],
        ticktext=[f"{case.skew:g}<br>{case.padding:.0%}" for case in cases],
        zeroline=False,
    )
    return style_chart(chart, height=380).update_layout(showlegend=True)


def curve(
    cases: Sequence[Case], backend: str, direction: str, time: Callable[[Timing], float | None]
) -> Curve:
    """One of our ragged kernels' times, by the rows in the batch."""
    found = ((case.rows, case.timing(backend, "ragged", direction)) for case in cases)
    return dict(sorted((rows, seconds) for rows, t in found if t and (seconds := time(t))))


def crossover(cpu: Curve, gpu: Curve) -> float | None:
    """The rows from which the GPU stays ahead, read off the log-log lines. None if it ends behind.

    >>> round(crossover({10: 1.0, 1000: 100.0}, {10: 10.0, 1000: 10.0}))
    100
    """
    leads = [(rows, math.log(cpu[rows] / gpu[rows])) for rows in sorted(cpu.keys() & gpu.keys())]
    behind = [index for index, (_, lead) in enumerate(leads) if lead <= 0]
    if not leads or len(leads) - 1 in behind:
        return None
    if not behind:
        return leads[0][0]
    (small, lag), (large, lead) = leads[behind[-1] : behind[-1] + 2]
    return small * (large / small) ** (lag / (lag - lead))


def _by_rows(curves: dict[str, tuple[Curve, str, str]]) -> go.Figure | None:
    """`curves` gives each name its points, colour and dash."""
    chart = go.Figure()
    for name, (points, colour, dash) in curves.items():
        if points:
            chart.add_scatter(
                x=list(points),
                y=list(points.values()),
                name=name,
                mode="lines+markers",
                line={"color": colour, "dash": dash},
            )
    chart.update_xaxes(type="log", dtick=1, title_text="rows in the batch")
    return style_chart(chart, height=340).update_layout(showlegend=True) if chart.data else None


def _times_by_rows(curves: dict[str, tuple[Curve, str, str]]) -> go.Figure | None:
    if chart := _by_rows(curves):
        for trace in chart.data:
            trace.update(
                hovertext=[report.duration(time) for time in trace.y],
                hovertemplate="%{x:,} rows: %{hovertext}",
            )
        chart.update_yaxes(_time_axis([time for trace in chart.data for time in trace.y]))
    return chart


def with_transfers(timing: Timing) -> float | None:
    return timing.transfer and timing.median + timing.transfer


def sizes(record: Record, op: str, direction: str) -> go.Figure | None:
    cases = record.select("size", op)
    cpu, others = curve(cases, "cpu", direction, lambda t: t.median), {}
    for backend in gpus(record):
        name, colour = device(record, backend), _DEVICE_COLOURS[backend]
        others[name] = curve(cases, backend, direction, lambda t: t.median), colour, "solid"
        others[f"{name} with transfers"] = curve(cases, backend, direction, with_transfers), colour, "dot"
    chart = _times_by_rows({"CPU": (cpu, _DEVICE_COLOURS["cpu"], "solid")} | others)
    for name, (times, _, dash) in others.items():
        if chart and (rows := crossover(cpu, times)):
            line = {"color": NEUTRAL, "dash": "dash" if dash == "solid" else dash, "width": 2}
            chart.add_vline(rows, line=line, name=f"{name} ahead from {roughly(rows)} rows", showlegend=True)
    return chart


def gpu_parts(record: Record, op: str, backend: str, direction: str) -> go.Figure | None:
    cases = record.select("size", op)
    chart = _times_by_rows(
        {
            "Kernels": (curve(cases, backend, direction, lambda t: t.kernel), PALETTE[5], "solid"),
            "Launch": (curve(cases, backend, direction, lambda t: t.launch), PALETTE[2], "dash"),
            "Transfers": (curve(cases, backend, direction, lambda t: t.transfer), PALETTE[3], "dot"),
        }
    )
    return chart and chart.update_layout(legend_title_text=device(record, backend))


def bandwidth(record: Record, op: str, backend: str) -> go.Figure | None:
    """The forward pass's bytes over its time: on a GPU, the kernels' own."""
    cases = record.select("size", op) + record.select("bandwidth", op)
    moved = {float(case.rows): case.forward_bytes for case in cases}
    times = curve(cases, backend, "forward", lambda t: t.median if backend == "cpu" else t.kernel)
    rates = {rows: size / time / 1e9 for rows, time in times.items() if (size := moved[rows])}
    limit = dict.fromkeys(rates, record.machine.copy_rates[backend] / 1e9)
    chart = _by_rows(
        {
            f"{op}: {device(record, backend)}": (rates, _DEVICE_COLOURS[backend], "solid"),
            "A plain copy there": (limit, NEUTRAL, "dash"),
        }
    )
    if chart:
        chart.data[1].mode = "lines"
        chart.update_traces(hovertemplate="%{x:,} rows: %{y:.3g} GB/s")
        chart.update_yaxes(title_text="GB/s", rangemode="tozero")
    return chart
