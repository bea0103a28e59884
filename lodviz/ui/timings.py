"""The Timings page below its picture: measure, choose a record, and read it."""

import inspect
from contextlib import suppress

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from lodviz import kernels as K
from lodviz.inputs import sources
from lodviz.kernels.timing import MAX_BYTES, OPERATORS, Record
from lodviz.state.links import Link
from lodviz.state.scenario import Scenario
from lodviz.ui import draw, fields, go, visitor
from lodviz.ui.jobs import run_job
from lodviz.ui.kernel_source import language_of
from lodviz.ui.messages import guard, problem, wording
from lodviz.views.gpu_threads import counts
from lodviz.views.timings import records
from lodviz.views.timings.answers import answers
from lodviz.views.timings.charts import gpus
from lodviz.views.timings.page import PAGE, workload_of
from lodviz.views.timings.reopening import entries_of
from lodviz.views.timings.sections import SECTIONS, about, is_empty, is_of

_CHOSEN = "timings.record"
_SOURCE = "Source"


def follow_the_tensor() -> None:
    """A visitor who has chosen a tensor since they were last here means it to be timed, if it can be."""
    now, store = visitor.current(), fields.store()
    if now.source != store.get("timings.tensor", sources.example()):
        entries = fields.entries(PAGE.name, PAGE.settings) | {"batch": "tensor"}
        with suppress(ValueError):  # it is empty or too large, which choosing "Yours" will say
            records.trials(workload_of(PAGE.scenario(now.source, **entries)), every_op=False)
            store["Timings.batch"] = "tensor"
    store["timings.tensor"] = now.source


def results(scenario: Scenario) -> None:
    with st.container(gap="xsmall"):
        toolbar = st.container(horizontal=True, gap="small")
        with st.container(gap="xsmall"):
            _measure(scenario, toolbar.container(horizontal=True, gap="small", width="content"))
        # Newest first, so that a new tab opens on the last thing done.
        runs = dict(reversed(list(visitor.everywhere().records.items())))
        runs |= {f"Recorded ({name})": record for name, record in records.shipped().items()}
        with toolbar:
            record = _choose(runs) if runs else None
        with st.container(gap="xsmall"):
            _read(record, scenario)
    with st.container(border=True, gap="xsmall"):
        _gpu_status()
        _uploader()


def _add(origin: str, record: Record) -> None:
    """Put a record in the visitor's list, and show it."""
    kept = visitor.everywhere().records
    numbers = [int(name.partition(".")[0]) for name in list(kept)]
    ops = dict.fromkeys(case.op for case in record.select("main"))
    name = f"{max(numbers, default=0) + 1}. {origin}" + (f", {', '.join(ops)}" if len(ops) == 1 else "")
    kept[name], fields.store()[_CHOSEN] = record, name


def _measure(scenario: Scenario, buttons: DeltaGenerator) -> None:
    last = visitor.everywhere().jobs.get("timings")
    if last and not last.active and last.updates:
        record, last.updates = last.updates[-1].record, []
        if record.cases:
            _add("Measured here", record)
    job = run_job(
        "timings",
        "Measure",
        records.measure,
        {
            "workload": workload_of(scenario),
            **{name: scenario[name] for name in ("every_op", "torch", "software_gpu")},
        },
        progress=lambda update: (update.fraction, f"Timing {update.next_up}" if update.next_up else "Done"),
        buttons=buttons,
    )
    if job and not job.active and job.updates:  # it ended a moment ago, with no timer left to say so
        st.rerun()


def _uploader() -> None:
    file = st.file_uploader(
        "Load a record made elsewhere with `python -m kernels.timing --json FILE`",
        "json",
        key="timings.upload",
        max_upload_size=MAX_BYTES // 10**6,
        on_change=_load,
    )
    if file and (refusal := st.session_state.get("timings.refusal")):
        problem(refusal)


def _load() -> None:
    st.session_state["timings.refusal"] = ""
    if (file := st.session_state["timings.upload"]) is None:
        return
    try:
        record = Record.from_json(file.getvalue())
        entries = entries_of(record, fields.entries(PAGE.name, PAGE.settings))
    except Exception as error:
        st.session_state["timings.refusal"] = wording(error)
        return
    _add("Loaded", record)
    with visitor.undoable("new settings"):
        fields.put(PAGE.name, PAGE.settings, entries)


def _choose(runs: dict[str, Record]) -> Record:
    chosen = fields.store().get(_CHOSEN)
    labels = {name: f"{name}: {records.label(record)}" for name, record in runs.items()}
    name = st.selectbox(
        "Run",
        list(labels),
        format_func=labels.__getitem__,
        label_visibility="collapsed",
        **fields.bound(_CHOSEN, chosen if chosen in runs else next(iter(runs))),
    )
    st.download_button(
        "JSON",
        runs[name].to_json,
        "timings.json",
        "application/json",
        on_click="ignore",
        icon=":material/download:",
    )
    return runs[name]


def _gpu_status() -> None:
    st.markdown("**This server's GPU**")
    with st.container(key="gpu-status"):  # plain text, since a driver's words are quoted
        st.text(f"WebGPU: {K.webgpu_status().message}\nCUDA: {K.gpu_status().message}")


def _how_to_time_a_gpu(scenario: Scenario) -> str:
    adapter = K.webgpu_status()
    if K.gpu_status().ok or (adapter.ok and not adapter.software):
        return "Press **Measure** to time this server's."
    if adapter.software:
        switch = "Switch on **Allow a software GPU** and press" if not scenario["software_gpu"] else "Press"
        return f"This server has none. {switch} **Measure** to run the GPU kernels on its CPU."
    return "This server has none: the foot of the page says why."


def _read(record: Record | None, scenario: Scenario) -> None:
    if record and not record.complete:
        st.markdown("This run was stopped before its end. These are the timings that it finished.")
    if record and not is_of(record, workload_of(scenario)):
        st.markdown(
            "This run timed **another batch** than the one drawn above. Press **Measure** to time that."
        )
    if record and gpus(record):
        with st.container(border=True, gap="xsmall", key="answers"):
            draw(answers(record, scenario["op"], scenario["direction"]), "timings-answers")
    elif record:
        st.markdown(f"This run timed no GPU. {_how_to_time_a_gpu(scenario)}")
    names = [*SECTIONS, _SOURCE]
    for name, tab in zip(names, st.tabs(names, key="timings.section", on_change="rerun")):
        if not tab.open:
            continue
        with tab, st.container(gap="xsmall"), guard():
            if name == _SOURCE:
                _source(scenario["op"])
                continue
            view = record and SECTIONS[name](record, scenario["op"], scenario["direction"])
            if view:
                draw(view, f"timings-{name}")
            else:
                st.markdown("Nothing is measured yet. Press **Measure** to time this machine.")
            if not view or is_empty(view):
                _counts(scenario)
            elif record:
                st.container(key="small-print").text(about(record))


def _counts(scenario: Scenario) -> None:
    """What can be said of the batch without timing it."""
    workload = workload_of(scenario)
    op, sizes = workload.op if workload.op in counts.OPS else "row_conv", workload.sizes
    st.markdown(f"##### Counted, not timed: `{op}` on this batch")
    draw(counts.counts_view(op, workload.lengths, sizes.width, sizes.taps, sizes.hidden), "timings-counts")
    st.button(
        "See the threads", "timings.threads", on_click=go, args=[Link("GPU_threads", settings={"op": op})]
    )


def _source(op: str) -> None:
    if (function := OPERATORS[op].function) is None:
        st.markdown(f"`{op}` only changes offsets, so it has no kernel on any device. This is all of it:")
        st.code(inspect.getsource(getattr(K, op)))
        return
    found = K.Function.sources_of(function)
    on_a_gpu = {f"WGSL: {name}": text for name, text in found.get("webgpu", ()) if name.endswith(".wgsl")}
    on_a_gpu |= {
        f"CUDA: {name}": text for name, text in found.get("gpu", ()) if name.endswith((".cu", ".cuh"))
    }
    sides = {"Reference loops": dict(found["reference"]), "GPU kernels": on_a_gpu}
    for column, (title, files) in zip(st.container(key="side-by-side").columns(2), sides.items()):
        with column, st.container(gap="xsmall"):
            name = st.selectbox(f"{title} of `{function}`", list(files))
            st.code(files[name], language_of(name), height=480)
