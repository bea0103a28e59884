"""Start, watch and cancel a heavy job from a page. It is the visitor's, and outlives a reload."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import streamlit as st

from lodviz.jobs.queue import QUEUE, Job
from lodviz.ui import visitor
from lodviz.ui.messages import guard, problem

_POLL_SECONDS = 0.5


def run_job(
    key: str,
    label: str,
    function: Callable[..., Iterator[Any]],
    arguments: Mapping[str, Any],
    *,
    progress: Callable[[Any], tuple[float, str]],
    results: Callable[[Job, list[Any], bool], object],
) -> Job | None:
    """Draw a button that queues `function(**arguments)`, and then how the job is going.

    `progress(update)` turns the latest update into a fraction and a label, which is Markdown.
    `results(job, updates, done)` draws what there is so far, twice a second while the job runs. The updates
    stay until the next job has some, so it should say if `job.arguments` are not those on the screen.
    Returns the visitor's latest job under this key.
    """
    jobs, refused, clicked = visitor.jobs(), visitor.current().refused, f"job.{key}.started"
    row = st.container(horizontal=True)
    # Here and not in the button's callback, whose arguments would be those of the run before the click.
    if st.session_state.pop(clicked, False) and not refused:
        if key in jobs and jobs[key].active:
            problem("Your last run is still running, perhaps in another tab. Wait for it, or cancel it.")
        else:
            with guard():
                started = QUEUE.submit(function, **arguments)
                if key in jobs and jobs[key].updates:
                    jobs[f"{key}.earlier"] = jobs[key]
                jobs[key] = started
    job = jobs.get(key)
    polling = bool(job and job.active)
    note_click = partial(st.session_state.update, {clicked: True})
    row.button(label, f"job.{key}.start", type="primary", on_click=note_click, disabled=polling or refused)
    if polling:
        row.button("Cancel", f"job.{key}.cancel", on_click=QUEUE.cancel, args=[job])

    @st.fragment(run_every=_POLL_SECONDS if polling else None)
    def watch(job: Job) -> None:
        if polling and not job.active:
            st.rerun()  # the whole page, to stop the timer and free the button
        with guard():
            _status(job, progress(job.updates[-1]) if job.updates else (0.0, "Starting…"))
            shown = job if job.updates else jobs.get(f"{key}.earlier")
            if shown:
                done = shown.state == "done"  # before the updates are read, so that done means all of them
                results(shown, list(shown.updates), done)

    if job:
        watch(job)
    return job


def cancel_buttons() -> None:
    """For a page whose settings were refused, so that `run_job` is not reached."""
    for key, job in list(visitor.jobs().items()):
        if job.active:
            st.button(f"Cancel the {key} run", f"job.{key}.cancel", on_click=QUEUE.cancel, args=[job])


def _status(job: Job, progress: tuple[float, str]) -> None:
    if job.state == "waiting" and (ahead := QUEUE.ahead_of(job)):
        st.progress(0.0, f"Waiting: {ahead} job{'s' * (ahead != 1)} ahead of yours. They run one at a time.")
    elif job.active:
        st.progress(min(max(float(progress[0]), 0.0), 1.0), progress[1])
    elif job.problem:
        problem(job.problem)
    elif job.state == "cancelled":
        st.caption("Cancelled.")
