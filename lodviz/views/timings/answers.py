"""The three questions that Timings opens on, each answered with a sentence and a chart."""

import math
from collections.abc import Callable
from typing import Any

from lodviz import kernels as K
from lodviz.figure import NEUTRAL, PALETTE, style_chart
from lodviz.figure.style.plotting import go
from lodviz.views import Prose, View
from lodviz.views.timings.details import COLOURS, time_axis
from lodviz.views.timings.devices import Curve, Device

_duration = K.timing.report.duration
_LEGEND = {"x": 1.001, "xanchor": "right"}  # Past 1, Plotly lets it be wider than the plot.
_NO_GPU = "This run timed no GPU. Press **Time it on my GPU**."


def _bars(rows: list[str], series: dict[str, tuple[str, list[float], list[float]]], mode: str) -> go.Figure:
    """`series` gives each name its colour, and for every row a length and the seconds to write on it."""
    chart = go.Figure(layout={"barmode": mode, "legend_traceorder": "normal"})
    for name, (colour, lengths, seconds) in series.items():
        times = list(map(_duration, seconds))
        chart.add_bar(y=rows, x=lengths, text=times, name=name, marker_color=colour, orientation="h")
    chart.update_traces(hovertemplate="%{text}", textangle=0, textposition="inside")
    chart.update_yaxes(autorange="reversed").update_xaxes(visible=False)
    chart.update_layout(uniformtext={"minsize": 10, "mode": "hide"})
    return style_chart(chart, height=50 + 54 * len(rows)).update_layout(legend=_LEGEND)


def _ragged_and_padded(device: Device) -> tuple[K.timing.Case, float, float] | None:
    """The case and its two times. On a GPU they are kernel times, since launching costs both the same."""
    for case in device.cases("main"):
        if (ragged := device.timing(case)) and (padded := device.timing(case, "padded")):
            if ragged.kernel and padded.kernel:
                return case, ragged.kernel, padded.kernel
            return case, ragged.median, padded.median
    return None


def padding_sentence(device: Device) -> str | None:
    if found := _ragged_and_padded(device):
        case, ragged, padded = found
        return f"{case.padding:.0%} padding takes **{padded / ragged:,.1f} times** as long as ragged."
    return None


def padding_chart(devices: list[Device]) -> go.Figure:
    times = {device.name: found for device in devices if (found := _ragged_and_padded(device))}
    _, ragged, padded = map(list, zip(*times.values()))
    series = {
        "Ragged": (COLOURS["ragged"], [1.0] * len(ragged), ragged),
        "Padded": (COLOURS["padded"], [slow / fast for fast, slow in zip(ragged, padded)], padded),
    }
    return _bars(list(times), series, "group")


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


def size_sentence(device: Device) -> str | None:
    cpu, gpu = device.cpu.curve(), device.curve()
    if device.backend == "cpu" or not (sizes := sorted(cpu.keys() & gpu.keys())):
        return None

    def where(times: Curve) -> str:
        if (rows := crossover(cpu, times)) is None:
            return f"at **no size** up to {sizes[-1]:,} rows"
        if rows <= sizes[0]:
            return "at **every size** timed"
        return f"from **about {float(f'{rows:.2g}'):,.0f} rows**"

    if crossover(cpu, gpu) is None:
        return f"it wins {where(gpu)}, where it takes {gpu[sizes[-1]] / cpu[sizes[-1]]:,.1f} times as long."
    if with_transfers := device.curve(with_transfers=True):
        return f"it wins {where(gpu)} if the data stays on it, and {where(with_transfers)} with transfers."
    return f"it wins {where(gpu)} if the data stays on it."


def size_chart(devices: list[Device]) -> go.Figure:
    chart = go.Figure()
    for device, colour in zip(devices, PALETTE[2:] + PALETTE[:2]):
        for name, dash in (device.name, "solid"), ("with transfers", "dot"):
            if times := device.curve(with_transfers=dash == "dot"):
                seconds, line = list(times.values()), {"color": colour, "dash": dash}
                texts = list(map(_duration, seconds))
                chart.add_scatter(x=list(times), y=seconds, name=name, hovertext=texts, line=line)
                if device.backend != "cpu" and (rows := crossover(device.cpu.curve(), times)):
                    chart.add_vline(rows, line={"color": NEUTRAL, "dash": dash, "width": 2})
    chart.update_traces(mode="lines+markers", hovertemplate="%{x:,} rows: %{hovertext}")
    chart.update_xaxes(type="log", dtick=1, title_text="rows in the batch", title_standoff=4)
    chart.update_yaxes(time_axis([time for trace in chart.data for time in trace.y]))
    return style_chart(chart, height=240).update_layout(showlegend=True, legend=_LEGEND)


def _parts(device: Device) -> dict[int, dict[str, float]]:
    """The seconds in each part of a call, by rows: for the batch asked for, and the largest of the sweep."""
    found = {}
    for case in device.cases("main")[:1] + device.cases("size")[-1:]:
        if (t := device.timing(case)) and t.kernel and t.transfer:
            launching = max(t.median - t.kernel, 0)
            found[case.rows] = {"Kernels": t.kernel, "Launching": launching, "Transfers": t.transfer}
    return found


def parts_sentence(device: Device) -> str | None:
    if not (found := _parts(device)):
        return None
    rows, parts = next(iter(found.items()))
    kernels, transfers = (parts[name] / sum(parts.values()) for name in ("Kernels", "Transfers"))
    words = f"for {rows:,} rows, kernels take **{kernels:.0%}** and transfers **{transfers:.0%}**."
    # Each operator on its largest batch, because a small batch measures the launch and not the memory.
    shares = {
        case.op: f"`{case.op}` {share:.0%}"
        for case in sorted(device.record.cases, key=lambda case: case.forward_bytes or 0)
        if case.op in (device.op, "row_conv", "sequence_pool")
        and (share := K.timing.targets.share_of_copy(device.record, case, device.backend))
    }
    if shares:
        words += f" Share of copy bandwidth on the largest batch: {' and '.join(sorted(shares.values()))}."
    return words


def parts_chart(devices: list[Device]) -> go.Figure:
    bars = {
        f"{each.name}<br>{rows:,} rows": parts for each in devices for rows, parts in _parts(each).items()
    }
    series = {}
    for name, colour in {"Kernels": PALETTE[2], "Launching": NEUTRAL, "Transfers": PALETTE[3]}.items():
        shares = [parts[name] / sum(parts.values()) for parts in bars.values()]
        series[name] = colour, shares, [parts[name] for parts in bars.values()]
    return _bars(list(bars), series, "stack")


QUESTIONS: dict[str, tuple[Callable[[Device], str | None], Callable[[list[Device]], go.Figure]]] = {
    "What does padding cost?": (padding_sentence, padding_chart),
    "From what size does the GPU win?": (size_sentence, size_chart),
    "Where does a GPU call's time go?": (parts_sentence, parts_chart),
}


def answer(question: str, records: list[list[Device]]) -> tuple[View, Any]:
    """The words, and a chart or None. `records` holds the devices of each record that is shown."""
    sentence, chart = QUESTIONS[question]
    lines = []
    for devices in records:  # one sentence a record, about its first device that has an answer
        lines += [f"{device.name}: {words}" for device in devices if (words := sentence(device))][:1]
    everything = [device for devices in records for device in devices]
    has_chart = bool(lines) or (chart is size_chart and any(map(Device.curve, everything)))
    if not lines:
        needs_gpu = chart is not padding_chart and all(device.backend == "cpu" for device in everything)
        lines = [_NO_GPU if needs_gpu else "This run has not timed that."]
    return View(Prose("  \n".join([f"**{question}**", *lines]))), chart(everything) if has_chart else None
