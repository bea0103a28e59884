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
_LEGEND = {"xref": "container", "x": 1, "xanchor": "right"}  # it may be wider than the bars
_NO_GPU = "This run timed no GPU. Press **Time it on my GPU**."


def _bars(rows: list[str], series: dict[str, tuple[str, list[float], list[float]]], mode: str) -> go.Figure:
    """`series` gives each name its colour, and for every row a length and the seconds to write on it."""
    chart = go.Figure(layout={"barmode": mode, "legend_traceorder": "normal"})
    for name, (colour, lengths, seconds) in series.items():
        times = list(map(_duration, seconds))
        chart.add_bar(y=rows, x=lengths, text=times, name=name, marker_color=colour, orientation="h")
    chart.update_traces(hovertemplate="%{text}", textangle=0, textposition="inside")
    chart.update_yaxes(autorange="reversed").update_xaxes(visible=False)
    chart.update_layout(uniformtext={"minsize": 11, "mode": "hide"})
    return style_chart(chart, height=50 + 46 * len(rows)).update_layout(legend=_LEGEND)


def _ragged_and_padded(device: Device) -> tuple[K.timing.Case, float, float] | None:
    """On a GPU these are the kernels' own times if both are known, since launching costs both the same."""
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


def _with_transfers(timing: K.timing.Timing) -> float | None:
    return timing.transfer and timing.median + timing.transfer


def size_sentence(device: Device) -> str | None:
    cpu, resident = device.cpu.curve(), device.curve()
    if device.backend == "cpu" or not (shared := sorted(cpu.keys() & resident.keys())):
        return None

    def verdict(times: Curve) -> str:
        if (rows := crossover(cpu, times)) is None:
            return f"at **no size** up to {shared[-1]:,} rows"
        return (
            "at **every size** timed"
            if rows <= shared[0]
            else f"from **about {float(f'{rows:.2g}'):,.0f} rows**"
        )

    if crossover(cpu, resident) is None:
        lag = resident[shared[-1]] / cpu[shared[-1]]
        return f"it wins {verdict(resident)}, where it takes {lag:,.1f} times as long."
    carried = device.curve(_with_transfers)
    return f"it wins {verdict(resident)} if the data stays on it" + (
        f", and {verdict(carried)} with transfers." if carried else "."
    )


def size_chart(devices: list[Device]) -> go.Figure:
    chart = go.Figure()
    for device, colour in zip(devices, PALETTE[2:] + PALETTE[:2]):
        for name, times, dash in (
            (device.name, device.curve(), "solid"),
            ("with transfers", device.curve(_with_transfers), "dot"),
        ):
            if times:
                texts = list(map(_duration, times.values()))
                chart.add_scatter(
                    x=list(times),
                    y=list(times.values()),
                    name=name,
                    hovertext=texts,
                    line={"color": colour, "dash": dash},
                )
                if device.backend != "cpu" and (rows := crossover(device.cpu.curve(), times)):
                    chart.add_vline(rows, line={"color": NEUTRAL, "dash": dash, "width": 2})
    chart.update_traces(mode="lines+markers", hovertemplate="%{x:,} rows: %{hovertext}")
    chart.update_xaxes(type="log", dtick=1, title_text="rows in the batch", title_standoff=4)
    chart.update_yaxes(time_axis([time for trace in chart.data for time in trace.y]))
    return style_chart(chart, height=240).update_layout(showlegend=True)


def _parts(device: Device) -> list[tuple[K.timing.Case, dict[str, float]]]:
    """For the batch that was asked for, and for the largest of the sweep."""
    return [
        (
            case,
            {
                "Kernels": t.kernel,
                "Launching": max(t.median - t.kernel, 0),
                "Transfers": t.transfer,
            },
        )
        for case in {
            case.rows: case for case in device.cases("main")[:1] + device.cases("size")[-1:]
        }.values()
        if (t := device.timing(case)) and t.kernel and t.transfer
    ]


def parts_sentence(device: Device) -> str | None:
    if not (found := _parts(device)):
        return None
    (case, parts), record = found[0], device.record
    kernels, transfers = (parts[name] / sum(parts.values()) for name in ("Kernels", "Transfers"))
    # Each operator on its largest batch, since a small one times the launch and not the memory.
    shares = {
        each.op: share
        for each in sorted(record.cases, key=lambda each: each.forward_bytes or 0)
        if each.op in (device.op, "row_conv", "sequence_pool")
        and (share := K.timing.targets.share_of_copy(record, each, device.backend))
    }
    reached = " and ".join(f"`{op}` {share:.0%}" for op, share in sorted(shares.items()))
    return (
        f"for {case.rows:,} rows, kernels take **{kernels:.0%}** and transfers **{transfers:.0%}**."
    ) + f" Share of its copy bandwidth on a large batch: {reached}." * bool(shares)


def parts_chart(devices: list[Device]) -> go.Figure:
    rows = {
        f"{device.name}<br>{case.rows:,} rows": parts for device in devices for case, parts in _parts(device)
    }
    series = {
        name: (
            colour,
            [each[name] / sum(each.values()) for each in rows.values()],
            [each[name] for each in rows.values()],
        )
        for name, colour in zip(next(iter(rows.values())), (PALETTE[2], NEUTRAL, PALETTE[3]))
    }
    return _bars(list(rows), series, "stack")


QUESTIONS: dict[str, tuple[Callable[[Device], str | None], Callable[[list[Device]], go.Figure]]] = {
    "What does padding cost?": (padding_sentence, padding_chart),
    "From what size does the GPU win?": (size_sentence, size_chart),
    "Where does a GPU call's time go?": (parts_sentence, parts_chart),
}


def answer(question: str, records: list[list[Device]]) -> tuple[View, Any]:
    """The words, and a chart or None. `records` holds the devices of each record that is shown."""
    tell, chart = QUESTIONS[question]
    told = []
    for devices in records:
        told += [f"{device.name}: {words}" for device in devices if (words := tell(device))][:1]
    everything = [device for devices in records for device in devices]
    drawn = (
        chart(everything) if told or (chart is size_chart and any(map(Device.curve, everything))) else None
    )
    if not told:
        has_gpu = any(device.backend != "cpu" for device in everything)
        told = ["This run has no such timing." if has_gpu or chart is padding_chart else _NO_GPU]
    return View(Prose("  \n".join([f"**{question}**", *told]))), drawn
