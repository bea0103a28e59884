"""The Timings page below its batch: time the browser or the server, choose a record, and read it."""

import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import resources
from typing import Any

import streamlit as st

from lodviz import kernels as K
from lodviz.inputs import sources
from lodviz.state.scenario import Scenario
from lodviz.ui import browser, draw, fields, visitor
from lodviz.ui.jobs import run_job
from lodviz.ui.kernel_source import kernel_source
from lodviz.ui.messages import guard, problem, wording
from lodviz.ui.time_button import START
from lodviz.views import View
from lodviz.views.timings import runs
from lodviz.views.timings.answers import QUESTIONS, answer
from lodviz.views.timings.details import DETAILS, about
from lodviz.views.timings.devices import Device, devices, record_label
from lodviz.views.timings.page import PAGE, workload_of

_CHOSEN, _RUN, _STOPWATCH = "timings.record", "timings.run", "timings-stopwatch"
_NOT_A_GPU = (
    ":orange-badge[Not a GPU] A software adapter ran these kernels **on the CPU**, on small batches only. "
    "A real GPU would give very different times."
)
_script = runs.script((resources.files(__package__) / "timings.js").read_text("utf-8"))
_stopwatch = st.components.v2.component(
    "lodviz_stopwatch", js=_script, css=runs.style(), isolate_styles=False
)
_parse = lru_cache(maxsize=32)(K.timing.Record.from_json)


@dataclass
class BrowserRun:
    """One press of "Time it on my GPU"."""

    id: str
    batches: list[K.timing.Workload]
    name: str = ""  # of its record, once it has one
    saved: bool = False  # whether its complete record is stored


def follow_the_tensor() -> None:
    """Switch to the visitor's own batch if they have chosen a new tensor since their last visit here."""
    now, store = visitor.current(), fields.store()
    if now.source != store.get("timings.tensor", sources.example()):
        entries = fields.entries(PAGE.name, PAGE.settings) | {"batch": "tensor"}
        with suppress(ValueError):  # it is empty or too large, which choosing "Yours" will say
            runs.workloads(workload_of(PAGE.scenario(now.source, **entries)), every_op=False)
            store["Timings.batch"] = "tensor"
    store["timings.tensor"] = now.source


def results(scenario: Scenario) -> None:
    batches = runs.workloads(workload_of(scenario), scenario["every_op"])
    with st.container(gap="xsmall"):
        toolbar, progress = st.container(horizontal=True, gap="xsmall"), st.container()
        answers = st.container(gap="xsmall", key="answers")
        more = st.expander("More charts, and comparing two runs", key="timings.more", on_change="rerun")
        with st.expander("Time the server", expanded="timings" in visitor.jobs()), guard():
            _time_the_server(scenario, batches)
        with st.expander("Load a record", key="timings.load"):
            _uploader()
    with toolbar:
        _browser_buttons(batches)
    if records := _records():
        labels = {name: f"{name}: {record_label(record)}" for name, record in records.items()}
        with toolbar:
            shown = [_devices(_choose(records, labels), scenario)]
        if other := more.selectbox("Compare with", labels, None, labels.__getitem__, "timings.other"):
            shown.append(_devices(records[other], scenario, "Other run, "))
        with answers:
            _answers(shown, batches[0])
        if more.open:
            with more:
                _details(shown[0])
    else:
        answers.markdown("Nothing is timed yet. Press **Time it on my GPU**.")
    with progress:  # last, so that the charts are on screen while the next step is planned
        _run_in_browser()


# ---- The visitor's records ----


def _records() -> dict[str, K.timing.Record]:
    """The newest first, so that a new tab opens on the last thing done. Then those shipped with the app."""
    found, stored = {}, browser.storage("timings")
    for name in sorted(stored, key=_number, reverse=True):
        with suppress(ValueError, TypeError):  # damaged in the browser's storage, or from a newer lodviz
            found[name] = _parse(stored[name])
    return found | {f"Recorded ({name})": record for name, record in runs.shipped().items()}


def _number(name: str) -> int:
    return int(found[0]) if (found := re.match(r"\d{1,9}", name)) else 0


def _add(origin: str, record: K.timing.Record) -> str:
    """Store a record in the visitor's browser, show it, and return its name."""
    stored, ops = browser.storage("timings"), {case.op for case in record.select("main")}
    name = f"{max(map(_number, stored), default=0) + 1}. {origin}"
    if len(ops) == 1:
        name += f", {ops.pop()}"
    stored[name], fields.store()[_CHOSEN] = record.to_json(), name
    return name


def _choose(records: dict[str, K.timing.Record], labels: dict[str, str]) -> K.timing.Record:
    chosen, stored = fields.store().get(_CHOSEN), browser.storage("timings")
    state = fields.bound(_CHOSEN, chosen if chosen in records else next(iter(records)))
    name = st.selectbox("Run", labels, format_func=labels.__getitem__, label_visibility="collapsed", **state)
    record = records[name]
    st.download_button("JSON", record.to_json, "timings.json", on_click="ignore", icon=":material/download:")
    if name in stored:
        with st.popover(":material/delete:", help="Delete this run", key=f"timings.delete.{_number(name)}"):
            st.button("Delete this run for good", "timings.delete", on_click=stored.pop, args=[name, None])
    return record


def _uploader() -> None:
    def load() -> None:
        st.session_state["timings.refusal"] = ""
        try:
            if file := st.session_state["timings.upload"]:
                _add("Loaded", K.timing.Record.from_json(file.getvalue()))
        except Exception as error:
            st.session_state["timings.refusal"] = wording(error)

    label = "A record from this page, from the offline file, or from `python -m kernels.timing --json FILE`"
    megabytes = K.timing.MAX_BYTES // 10**6
    file = st.file_uploader(label, "json", key="timings.upload", max_upload_size=megabytes, on_change=load)
    if file and (refusal := st.session_state.get("timings.refusal")):
        problem(refusal)


# ---- Timing ----


def _browser_buttons(batches: list[K.timing.Workload]) -> None:
    has_wgsl = batches[0].op in K.timing.browser.OPS
    disabled = visitor.current().refused or not has_wgsl
    why = None if has_wgsl else f"Only these have WGSL kernels: `{'`, `'.join(K.timing.browser.OPS)}`."
    pressed = st.button("Time it on my GPU", "job.browser.start", type="primary", disabled=disabled, help=why)
    if (st.session_state.pop(START, False) or pressed) and not disabled:
        st.session_state[_RUN] = BrowserRun(secrets.token_hex(8), batches)
    st.download_button(
        "Offline file",
        partial(runs.offline_file, batches),
        "time_it_on_my_gpu.html",
        "text/html",
        on_click="ignore",
        disabled=disabled,
        help="The same run as one HTML file. Use it if this page cannot use your GPU.",
    )


def _report() -> dict[str, Any]:
    """What timings.js last said of the current run."""
    report = st.session_state.get(_STOPWATCH, {}).get("report")
    return report if report and report["run"] == st.session_state[_RUN].id else {}


def _keep_browser_record() -> None:
    if text := _report().get("record"):
        run, record = st.session_state[_RUN], K.timing.Record.from_json(text)
        run.name = run.name or _add("My browser", record)
        browser.storage("timings")[run.name], run.saved = record.to_json(), record.complete


def _run_in_browser() -> None:
    if run := st.session_state.get(_RUN):
        reply = {"run": run.id, "saved": run.saved}
        if wanted := _report().get("wanted"):
            reply["number"] = wanted["number"]
            try:
                reply["step"] = runs.browser_step(run.batches, wanted["software"], wanted["number"])
            except Exception as error:
                reply["problem"] = wording(error)
        _stopwatch(key=_STOPWATCH, data=[reply], on_report_change=_keep_browser_record)


def _time_the_server(scenario: Scenario, batches: list[K.timing.Workload]) -> None:
    st.markdown("Its CPU, any GPU through CUDA or wgpu, and more ways to batch. The result appears above.")
    job = run_job(
        "timings",
        "Measure",
        runs.time_the_server,
        {"batches": batches, "torch": scenario["torch"], "software_gpu": scenario["software_gpu"]},
        progress=lambda update: (update[1].fraction, f"Timing {update[1].next_variant}"),
        results=lambda job, updates, done: st.text("\n".join(updates[0][1].missing)),
    )
    if job and not job.active and len(job.updates) > 1:
        record, job.updates = runs.whole_record(job.updates), job.updates[:1]
        if record.cases:
            _add("The server", record)


# ---- Reading ----


def _devices(record: K.timing.Record, scenario: Scenario, prefix: str = "") -> list[Device]:
    """With the chosen operator if the record has it, and otherwise with one that it has."""
    ops = [case.op for case in record.select("main") if case.op in K.timing.OPERATORS]
    op = scenario["op"] if scenario["op"] in ops or not ops else ops[0]
    return devices(record, op, scenario["direction"], prefix)


def _answers(shown: list[list[Device]], workload: K.timing.Workload) -> None:
    wanted = K.timing.Trial("main", workload).empty_case()
    for record, _, op, _, prefix in (each[0] for each in shown):
        for case in record.select("main", op)[:1]:
            if prefix or _shape(case) != _shape(wanted):
                which = "The other run timed" if prefix else "This run timed another batch:"
                st.text(f"{which} {case.op} on {K.timing.report.batch(case)}.")
        if faults := [f"{case.op}: {fault}" for case in record.cases for fault in case.faults]:
            problem("\n".join(["These have no timing.", *faults[:5]]))
    if any(device.record.machine.is_software(device.backend) for each in shown for device in each):
        st.markdown(_NOT_A_GPU)
    for number, question in enumerate(QUESTIONS):
        words, chart = answer(question, shown)
        left, right = st.container(border=True).columns([2, 3], vertical_alignment="center")
        with left:
            draw(words, f"timings-words-{number}")
        with right:
            draw(View(chart), f"timings-chart-{number}")
    st.container(key="small-print").text("\n\n".join(about(each[0].record) for each in shown))


def _shape(case: K.timing.Case) -> tuple[Any, ...]:
    return case.op, case.sequences, case.rows, case.longest, case.width, case.taps, case.hidden or case.width


def _details(shown: list[Device]) -> None:
    with st.container(horizontal=True):
        name = st.segmented_control(
            "Chart",
            list(DETAILS),
            default=next(iter(DETAILS)),
            required=True,
            key="timings.section",
            label_visibility="collapsed",
        )
        function = K.timing.OPERATORS[shown[0].op].function
        if function and st.button("Source", "timings.source", icon=":material/code:"):
            kernel_source([function])
    draw(DETAILS[name](shown), f"timings-{name}")
