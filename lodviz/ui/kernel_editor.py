"""Write the kernel, on GPU threads: the editor, and beside it the marks of the latest run."""

import re
import zlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import streamlit as st

from lodviz import kernels as K
from lodviz.state.scenario import Scenario
from lodviz.ui import fields, progress, warmup
from lodviz.ui.stage import show_figure
from lodviz.views.gpu_threads.page import PAGE
from lodviz.views.gpu_threads.writing.exercises import EXERCISES, batches_for, timing_plan
from lodviz.views.gpu_threads.writing.marking import MarkedRun, task_figure

_LATEST = "kernel.latest"  # in `st.session_state`: the browser's report of its latest run


@cache
def _component() -> Callable[..., Any]:
    """Made on first use, since the picture of the threads does not need `K.timing`."""
    own = files(__package__)
    modules = K.timing.RUNNER, K.timing.browser.STOPWATCH, own / "kernel_editor.js"
    script = re.sub(r"(?m)^import .*\n", "", "\n".join(each.read_text("utf-8") for each in modules))
    style = (own / "kernel_editor.css").read_text("utf-8")
    return st.components.v2.component("lodviz_kernel_editor", js=script, css=style)


def writing_switch() -> None:
    """A short way between an operator's threads and its exercise. The Operator menu lists all of them."""
    op = fields.entries(PAGE.name, PAGE.settings)["op"]

    def switch(key: str, on: bool) -> None:
        exercise = "write_sum_pool" if op == "sequence_pool" else "write_row_conv"
        fields.store()[f"{PAGE.name}.op"] = exercise if on else EXERCISES[op].op

    st.toggle("Write the kernel", **fields.bound("kernel.writing", op in EXERCISES, switch))


def kernel_editor(scenario: Scenario) -> None:
    if (name := scenario["op"]) not in EXERCISES:
        return
    exercise, key = EXERCISES[name], f"kernel-{name}"
    with warmup.backend_for(scenario.tensor):
        tests = batches_for(name, scenario.tensor)
        plans = [test.plan() for test in tests.values()]
    job = f"{name} {zlib.crc32(str(plans).encode())}"

    def marked(report: dict[str, Any]) -> dict[str, MarkedRun]:
        results = report.get("results", []) if report.get("job") == job else []
        with warmup.backend_for(scenario.tensor):
            return {label: MarkedRun(tests[label], sent) for label, sent in zip(tests, results)}

    def all_right(runs: dict[str, MarkedRun]) -> bool:
        return sum(run.right for run in runs.values()) == len(tests)

    def hear() -> None:
        number = st.session_state.get(_LATEST, {}).get("number", 0) + 1
        report = st.session_state[_LATEST] = (st.session_state[key].get("run") or {}) | {"number": number}
        if all_right(marked(report)):
            progress.kernel_is_right(name)

    report = st.session_state.get(_LATEST, {})
    runs = marked(report)
    data = {"name": name, "job": job, "plans": plans, "harness": exercise.harness}
    data |= {"starter": exercise.starter, "solution": exercise.solution}
    left, right = st.columns([1, 1.2], gap="xsmall")
    with left:
        timing = timing_plan(name, bool(report["software"])) if all_right(runs) else None
        # A list, because Streamlit would import pandas to see whether a dict holds a data frame.
        _component()(key=key, data=[data | {"timing": timing}], on_run_change=hear)
    with right.container(gap="xsmall"):
        if runs:
            _marks(runs, f"kernel-run-{report['number']}")
        else:
            st.caption("Press Run to see your kernel's result here.")
            show_figure(task_figure(next(iter(tests.values()))), "kernel-task")
    st.expander("Our solution").code(exercise.solution, "wgsl")
    st.expander("The code around your kernel").code(exercise.harness, "wgsl")


def _marks(runs: dict[str, MarkedRun], key: str) -> None:
    """It opens on the first batch that went wrong."""
    wrong = [label for label, run in runs.items() if not run.right]
    with st.container(horizontal=True, vertical_alignment="center"):
        label = st.selectbox(
            "Batch",
            runs,
            list(runs).index(wrong[0]) if wrong else 0,
            lambda label: f"{'✗' if label in wrong else '✓'} {label}",
            key=f"{key}-batch",
            label_visibility="collapsed",
            width=230,
        )
        count = f"**Wrong on {len(wrong)} of {len(runs)} batches.**"
        st.markdown(count if wrong else f"**✓ Right on all {len(runs)} batches.**", width="content")
    if label in wrong:
        st.text(runs[label].summary())
    show_figure(runs[label].figure(), f"{key}-{list(runs).index(label)}")
