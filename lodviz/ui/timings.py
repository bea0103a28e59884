"""The Timings page below its picture: measure, choose a record, and read it."""

import streamlit as st

import kernels as K
from kernels.timing import Record
from kernels.timing.operators import OPERATORS
from kernels.timing.record import MAX_BYTES
from lodviz import timings
from lodviz.scenario import Scenario
from lodviz.ui import draw
from lodviz.ui.jobs import run_job
from lodviz.ui.messages import guard
from lodviz.views.timing_sections import SECTIONS, about
from lodviz.views.timings import workload_of

_CHOSEN = "timings.record"
_MEASURED, _LOADED = "Measured here", "Loaded"
_SOURCE = "Source"


def results(scenario: Scenario) -> None:
    with st.container(horizontal=True, vertical_alignment="top", gap="small"):
        button, picker = st.container(width="content"), st.container()
    reading = st.container(gap="xsmall")
    with button:
        records = _measure(scenario)
    _gpu_status()
    with guard():
        records |= _load()
    records |= {f"Recorded ({name})": record for name, record in timings.shipped().items()}

    with reading:
        if not records:
            st.markdown("No recorded run ships with this copy. Press **Measure** to time this machine.")
            _source(scenario["op"])
            return
        if st.session_state.get(_CHOSEN) not in records:
            st.session_state[_CHOSEN] = next(iter(records))
        with picker, st.container(horizontal=True, gap="small"):
            labels = {name: f"{name}: {timings.label(record)}" for name, record in records.items()}
            name = st.selectbox("Run", list(labels), format_func=labels.__getitem__, key=_CHOSEN, label_visibility="collapsed")
            record = records[name]
            st.download_button(
                "Record", record.to_json, "timings.json", "application/json", on_click="ignore", icon=":material/download:"
            )
        _read(record, scenario)


def _select_once(name: str, token: object) -> None:
    """Show a record when it first arrives, and leave the visitor's later choice alone."""
    if st.session_state.get(f"{_CHOSEN}.{name}") != token:
        st.session_state[f"{_CHOSEN}.{name}"], st.session_state[_CHOSEN] = token, name


def _measure(scenario: Scenario) -> dict[str, Record]:
    job = run_job(
        "timings",
        "Measure",
        timings.measure,
        {"workload": workload_of(scenario), "every_op": scenario["every_op"], "torch": scenario["torch"]},
        progress=lambda update: (update.fraction, update.next_up),
        results=lambda updates, done: None,  # they are drawn like any other record, once the job has ended
    )
    if job is None or job.active or not job.updates or not (record := job.updates[-1].record).cases:
        return {}
    _select_once(_MEASURED, record)
    return {_MEASURED: record}


def _load() -> dict[str, Record]:
    file = st.file_uploader(
        "Load a record made elsewhere with `python -m kernels.timing --json FILE`",
        "json",
        key="timings.upload",
        max_upload_size=MAX_BYTES // 10**6,
    )
    if file is None:
        return {}
    record = Record.from_json(file.getvalue())
    _select_once(_LOADED, file.file_id)
    return {_LOADED: record}


def _gpu_status() -> None:
    status = K.gpu_status()
    st.markdown("**This server's GPU**" if status.ok else "**This server has no usable GPU**")
    st.text(status.message)
    if not any(record.machine.gpu for record in timings.shipped().values()):
        st.markdown(
            "No GPU record ships with lodviz: its GPU path is compiled and emulated, but its makers have not run "
            "it on a device. On a machine with one, `python -m benchmarks.gpu_check` tests it and records a run."
        )


def _read(record: Record, scenario: Scenario) -> None:
    names = [*SECTIONS, _SOURCE]
    for name, tab in zip(names, st.tabs(names, key="timings.section", on_change="rerun")):
        if tab.open:
            with tab, st.container(gap="xsmall"), guard():
                if name == _SOURCE:
                    _source(scenario["op"])
                else:
                    draw(SECTIONS[name](record, scenario["op"], scenario["direction"]), f"timings-{name}")
    st.divider()
    st.text(about(record))


def _source(op: str) -> None:
    if (function := OPERATORS[op].function) is None:
        st.markdown(f"`{op}` only changes offsets, so it has no kernel on any device.")
        return
    sources = K.Function(function).sources()
    for column, backend, title in zip(st.columns(2), ("reference", "gpu"), ("Reference loops", "CUDA")):
        with column, st.container(gap="xsmall"):
            files = sources[backend]
            for name, text in [file for file in files if file[0].endswith(".cu")] or files:
                st.markdown(f"**{title}** of `{function}`: `{name}`")
                st.code(text, "python" if name.endswith(".py") else "cpp", height=420)
