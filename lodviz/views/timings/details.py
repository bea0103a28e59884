"""The charts behind the three answers. A record's own text is shown only as a plain str, never as Prose."""

import math
from collections.abc import Callable, Sequence
from typing import Any, get_args

from lodviz import kernels as K
from lodviz.figure import NEUTRAL, PALETTE, style_chart
from lodviz.figure.style.plotting import go
from lodviz.views import Prose, Table, View
from lodviz.views.timings.devices import Device, device_name

_duration = K.timing.report.duration
_MAX_TABLE_ROWS = 500
_TABLE_TIMES = ("Call", "25%", "75%", "Kernels", "Launch", "Transfers")
COLOURS = dict(zip(get_args(K.timing.Layout), PALETTE))
_SYMBOLS = dict(zip(get_args(K.timing.Layout), ("circle", "square", "diamond", "x")))
_TIMES = [10.0**power for power in range(-7, 4)]
_RATIOS = [step * 10.0**power for power in range(-3, 5) for step in (1, 2, 5)]


def _variant(record: K.timing.Record, backend: str, layout: str) -> str:
    return f"{device_name(record, backend)}, {layout}"


def time_axis(times: Sequence[float]) -> dict[str, Any]:
    narrow = max(times, default=1) < 300 * min(times, default=1)
    ticks = sorted(_TIMES + [3 * time for time in _TIMES] * narrow)
    return {"type": "log", "tickvals": ticks, "ticktext": [_duration(tick) for tick in ticks]}


def _ratio_axis(ratios: Sequence[float]) -> dict[str, Any]:
    low, high = math.log10(min([*ratios, 0.6])) - 0.1, math.log10(max([*ratios, 2])) + 0.1
    ticks = _RATIOS[:: 3 if high - low > 3 else 1]
    return {"type": "log", "range": [low, high], "tickvals": ticks, "ticktext": [f"{t:g}×" for t in ticks]}


def _marker(backend: str, layout: str) -> dict[str, Any]:
    """PyTorch's markers are hollow."""
    symbol = _SYMBOLS[layout] + ("-open" if backend.startswith("torch") else "")
    return {"color": COLOURS[layout], "symbol": symbol, "size": 11, "line_width": 2 * symbol.endswith("open")}


def _median_chart(device: Device, case: K.timing.Case) -> go.Figure | None:
    """Each variant's median, with whiskers to the quartiles."""
    if not (timings := [timing for timing in case.timings if timing.direction == device.direction]):
        return None
    chart = go.Figure()
    for t in timings:
        whiskers = {"array": [t.high - t.median], "arrayminus": [t.median - t.low], "color": NEUTRAL}
        chart.add_scatter(
            x=[t.median],
            y=[f"{_variant(device.record, t.backend, t.layout)}  <b>{_duration(t.median)}</b>"],
            error_x=whiskers,
            marker=_marker(t.backend, t.layout),
            hovertext=f"{_duration(t.low)} to {_duration(t.high)}, {t.samples:,} samples",
            hoverinfo="y+text",
        )
    medians = [timing.median for timing in timings]
    span = [math.log10(min(medians)) - 0.4, math.log10(max(medians)) + 0.4]
    chart.update_layout(showlegend=False, xaxis=time_axis(medians) | {"range": span, "showgrid": True})
    chart.update_yaxes(autorange="reversed")
    return style_chart(chart, height=50 + 28 * len(timings)).update_layout(margin_t=4)


def every_layout(devices: list[Device]) -> View:
    device, blocks = devices[0], []
    for study, heading in ("main", ""), ("toy", "A toy batch: "):
        for case in device.record.select(study, device.op)[:1]:
            blocks += [heading + K.timing.report.batch(case), _median_chart(device, case)]
            blocks.append(" ".join(case.left_out) or None)
    caption = (
        f"{K.timing.OPERATORS[device.op].about} **Bucketed** sorts the sequences and pads every "
        f"{K.timing.BUCKET} of them. **Loop** makes one call a sequence. Marks are medians of whole calls, "
        "and whiskers reach the quartiles. Padding and sorting the batch are not counted."
    )
    return View(*blocks, Prose(caption))


def _ratio_chart(device: Device, cases: dict[str, K.timing.Case]) -> go.Figure | None:
    """Each other layout's time divided by the ragged time on the same device. `cases` are by label."""
    ratios: dict[tuple[str, str], dict[str, float]] = {}
    for label, case in cases.items():
        ours = device.timing(case)
        for t in case.timings:
            same_device = t.backend in (device.backend, f"torch-{device.backend}")
            if ours and t is not ours and t.direction == device.direction and same_device:
                ratios.setdefault((t.backend, t.layout), {})[label] = t.median / ours.median
    if not ratios:
        return None
    chart = go.Figure()
    for variant, points in ratios.items():
        name = _variant(device.record, *variant)
        chart.add_scatter(x=list(points.values()), y=list(points), name=name, marker=_marker(*variant))
    chart.update_traces(mode="markers", hovertemplate="%{y}: %{x:.2f}× the ragged time")
    chart.add_vrect(1e-9, 1, fillcolor=NEUTRAL, opacity=0.18, line_width=0)
    axis = _ratio_axis([ratio for points in ratios.values() for ratio in points.values()])
    chart.update_xaxes(axis, title_text=f"time, relative to ragged: {device.name}", showgrid=True)
    chart.update_yaxes(autorange="reversed", categoryarray=list(cases), dtick=1)
    return style_chart(chart, height=150 + 24 * len(cases)).update_layout(showlegend=True)


def every_operator(devices: list[Device]) -> View:
    cases = {op: case for op in K.timing.OPERATORS for case in devices[0].record.select("main", op)[:1]}
    caption = "In the shaded part, ragged is slower."
    if len(cases) == 1:
        caption += " Switch on **Time every operator** to add the other operators."
    return View(*(_ratio_chart(device, cases) for device in devices), Prose(caption))


def skew(devices: list[Device]) -> View:
    found = sorted(devices[0].record.select("skew", devices[0].op), key=lambda case: case.skew)
    cases = {f"skew {case.skew:g}, {case.padding:.0%} padding": case for case in found}
    caption = (
        "Each batch has about the same number of rows. With little skew there is little padding to save, "
        "while a ragged batch still needs offsets and sorting. In the shaded part, ragged is slower."
        if cases
        else "This run has no sweep of skews. Timing the server makes one."
    )
    return View(*(_ratio_chart(device, cases) for device in devices), Prose(caption))


def table(devices: list[Device]) -> View:
    record, _, op, direction, _ = devices[0]
    found = [
        (case, t) for case in record.cases if case.op == op for t in case.timings if t.direction == direction
    ]
    rows = []
    for case, t in found[:_MAX_TABLE_ROWS]:
        row: dict[str, Any] = {"Batch": case.study, "Rows": case.rows}
        row["Timed"] = _variant(record, t.backend, t.layout)
        for name, seconds in zip(_TABLE_TIMES, (t.median, t.low, t.high, t.kernel, t.launch, t.transfer)):
            row[f"{name}, ms"] = seconds and 1e3 * seconds
        moved = direction == "forward" and case.forward_bytes
        rate = round(moved / (t.kernel or t.median) / 1e9, 2) if moved else None
        rows.append(row | {"GB/s": rate, "Samples": t.samples})
    verdicts = K.timing.targets.verdicts(record)[:_MAX_TABLE_ROWS]
    return View(
        Table({heading: [row[heading] for row in rows] for heading in rows[0]}) if rows else None,
        "\n".join(map(K.timing.report.verdict_line, verdicts)) or None,
        Prose("The downloaded record has every operator and both passes."),
    )


DETAILS: dict[str, Callable[[list[Device]], View]] = {
    "Every layout": every_layout,
    "Every operator": every_operator,
    "Skew": skew,
    "Table": table,
}


def about(record: K.timing.Record) -> str:
    """The machines that the numbers came from, and how far to trust them."""
    lines = [] if record.complete else ["This run is not finished. These are its timings so far."]
    lines += K.timing.report.machine_lines(record.machine)
    if record.commit:
        lines.append(f"lodviz commit {record.commit}")
    unsteady = [timing.unsteady for case in record.cases for timing in case.timings]
    if any(unsteady):
        lines.append(
            f"{sum(unsteady)} of {len(unsteady)} timings vary widely. Other work probably disturbed them."
        )
    return "\n".join([*lines, *record.notes[:20]])
