"""The Timings page below its picture: measure, choose a record, and read it."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

import kernels as K
from kernels.timing import Record
from kernels.timing.operators import OPERATORS
from kernels.timing.record import MAX_BYTES
from lodviz import timings
from lodviz.scenario import Scenario
from lodviz.ui import draw
from lodviz.ui.jobs import run_job
from lodviz.ui.messages import guard
from lodviz.views.timing_sections import SECTIONS, about, is_of
from lodviz.views.timings import workload_of

_CHOSEN = "timings.record"
_MEASURED, _LOADED = "Measured here", "Loaded"
_SOURCE = "Source"


def results(scenario: Scenario) -> None:
    # Laid out first and filled in afterwards, since a record loaded at the foot is shown at the head.
    with st.container(gap="xsmall"):
        toolbar = st.container(horizontal=True, gap="small")
        with st.container(gap="xsmall"):
            records = _measure(scenario, toolbar.container(horizontal=True, gap="small", width="content"))
        reading = st.container(gap="xsmall")
    with st.container(border=True, gap="xsmall"):
        _gpu_status()
        with guard():
            records |= _load()
    records |= {f"Recorded ({name})": record for name, record in timings.shipped().items()}

    with toolbar:
        record = _choose(records) if records else None
    with reading:
        _read(record, scenario)


def _select_once(name: str, token: object) -> None:
    """Show a record when it first arrives, and leave the visitor's later choice alone."""
    if st.session_state.get(f"{_CHOSEN}.{name}") != token:
        st.session_state[f"{_CHOSEN}.{name}"], st.session_state[_CHOSEN] = token, name


def _measure(scenario: Scenario, buttons: DeltaGenerator) -> dict[str, Record]:
    job = run_job(
        "timings",
        "Measure",
        timings.measure,
        {"workload": workload_of(scenario), "every_op": scenario["every_op"], "torch": scenario["torch"]},
        progress=lambda update: (update.fraction, f"Timing {update.next_up}" if update.next_up else "Done"),
        results=lambda updates, done: None,  # they are drawn like any other record, once the job has ended
        buttons=buttons,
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


def _choose(records: dict[str, Record]) -> Record:
    if st.session_state.get(_CHOSEN) not in records:
        st.session_state[_CHOSEN] = next(iter(records))
    labels = {name: f"{name}: {timings.label(record)}" for name, record in records.items()}
    name = st.selectbox(
        "Run", list(labels), format_func=labels.__getitem__, key=_CHOSEN, label_visibility="collapsed"
    )
    st.download_button(
        "JSON",
        records[name].to_json,
        "timings.json",
        "application/json",
        on_click="ignore",
        icon=":material/download:",
    )
    return records[name]


def _gpu_status() -> None:
    status = K.gpu_status()
    heading = "This server's GPU:" if status.ok else "This server has no usable GPU."
    st.markdown(f"**{heading}** {status.message}")
    if not any(record.machine.gpu for record in timings.shipped().values()):
        st.markdown(
            "No GPU record ships with lodviz: its GPU path is compiled and emulated, but has not run on a "
            "device. On a machine with one, `python -m benchmarks.gpu_check` tests it and records a run."
        )


def _read(record: Record | None, scenario: Scenario) -> None:
    if record and not record.complete:
        st.markdown("This run was stopped before its end. These are the timings that it finished.")
    if record and not is_of(record, workload_of(scenario)):
        st.markdown(
            "This run timed **another batch** than the one drawn above. Press **Measure** to time that."
        )
    names = [*SECTIONS, _SOURCE]
    for name, tab in zip(names, st.tabs(names, key="timings.section", on_change="rerun")):
        if not tab.open:
            continue
        with tab, st.container(gap="xsmall"), guard():
            if name == _SOURCE:
                _source(scenario["op"])
            elif record:
                draw(SECTIONS[name](record, scenario["op"], scenario["direction"]), f"timings-{name}")
                st.container(key="small-print").text(about(record))
            else:
                st.markdown("Nothing is measured yet. Press **Measure** to time this machine.")


def _source(op: str) -> None:
    if (function := OPERATORS[op].function) is None:
        st.markdown(f"`{op}` only changes offsets, so it has no kernel on any device.")
        return
    sides = {
        "Reference loops": dict(K.Function.sources_of(function)["reference"]),
        "CUDA": timings.cuda_sources(function),
    }
    for column, (title, files) in zip(st.container(key="side-by-side").columns(2), sides.items()):
        with column, st.container(gap="xsmall"):
            name = st.selectbox(f"{title} of `{function}`", list(files))
            st.code(files[name], "python" if name.endswith(".py") else "cpp", height=480)
