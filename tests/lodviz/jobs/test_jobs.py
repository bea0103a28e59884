import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from streamlit.testing.v1 import AppTest

from lodviz.inputs import limits
from lodviz.inputs.refusals import FAULT
from lodviz.jobs.queue import QUEUE, Queue
from lodviz.ui import job_owners


@pytest.fixture
def samples(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent / "importable")
    import sample_jobs

    return sample_jobs


def ended(job):
    assert job.ended.wait(120)
    return job


def started(job):
    while job.active and not job.updates:
        time.sleep(0.01)
    return job


def test_jobs_run_one_at_a_time_in_order_and_cancelling_lets_the_next_start(samples):
    queue = Queue()
    first = started(queue.submit(samples.until_cancelled))
    second, third = queue.submit(samples.count, to=1), queue.submit(samples.count, to=3)
    assert [(job.state, queue.ahead_of(job)) for job in (first, second, third)] == [
        ("running", 0),
        ("waiting", 1),
        ("waiting", 2),
    ]
    queue.cancel(second)
    queue.cancel(second)
    assert queue.ahead_of(third) == 1
    queue.cancel(first)
    assert (ended(third).state, third.updates) == ("done", [0, 1, 2])
    assert (first.state, len(first.updates), second.state, second.updates) == (
        "cancelled",
        1,
        "cancelled",
        [],
    )


def test_a_failure_keeps_the_partial_results_and_the_queue_goes_on(samples):
    queue = Queue()
    refused = queue.submit(samples.refuse)
    faulty = queue.submit(samples.fail, error=ValueError("inside"))
    crashed = queue.submit(samples.crash)
    assert ended(queue.submit(samples.count, to=1)).state == "done"
    assert (refused.state, refused.problem, refused.updates) == (
        "failed",
        "Too many epochs: 2, and the limit is 1. Use a smaller one.",
        ["so far"],
    )
    assert FAULT in faulty.problem
    assert "ended before it finished" in crashed.problem


@pytest.mark.parametrize("failing", [1, 2], ids=["the queue's", "the listener's"])
def test_a_job_whose_thread_cannot_start_fails_and_the_next_runs(samples, monkeypatch, failing):
    queue, start, threads = Queue(), threading.Thread.start, []

    def start_unless_failing(thread):
        threads.append(thread)
        if len(threads) == failing:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_unless_failing)
    job = ended(queue.submit(samples.until_cancelled))
    assert job.state == "failed" and "can't start new thread" in job.problem
    assert ended(queue.submit(samples.count, to=2)).updates == [0, 1]


def test_a_job_that_nobody_watches_or_that_runs_too_long_is_stopped(samples):
    assert "app was closed" in ended(Queue(patience=0.2).submit(samples.until_cancelled)).problem
    assert "limit of 0.2 seconds" in ended(Queue(time_limit=0.2).submit(samples.until_cancelled)).problem


def test_a_job_outlives_its_stdin_so_no_thread_is_left_reading_it(samples):
    job = ended(Queue(time_limit=30).submit(samples.read_stdin))
    assert (job.state, job.updates) == ("done", [b""])


SERVER = """
import os, time, sample_jobs
from lodviz.jobs.queue import QUEUE
job = QUEUE.submit(sample_jobs.until_cancelled)
while job.active and not job.updates:
    time.sleep(0.01)
print(os.getpid(), *job.updates, flush=True)
time.sleep(600)
"""


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("collected", [True, False], ids=["gone", "a zombie"])
@pytest.mark.slow
def test_a_job_ends_when_its_server_is_killed(samples, collected):
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", SERVER], stdout=subprocess.PIPE, env=env) as started_as:
        server, worker = (psutil.Process(int(word)) for word in started_as.stdout.readline().split())
        assert alive(worker)
        server.kill()
        if collected:
            started_as.wait()
        deadline = time.monotonic() + 30
        while alive(worker) and time.monotonic() < deadline:
            time.sleep(0.05)
        if alive(worker):
            worker.kill()
            pytest.fail("The job was still running 30 seconds after its server had ended.")


def test_the_queue_has_a_limit(samples):
    queue = Queue()
    jobs = [queue.submit(samples.until_cancelled) for _ in range(limits.WAITING_JOBS)]
    with pytest.raises(ValueError, match="Too many jobs"):
        queue.submit(samples.until_cancelled)
    for job in reversed(jobs):
        queue.cancel(job)


def counting_page():
    import sample_jobs
    import streamlit as st

    from lodviz.ui.jobs import run_job

    run_job(
        "count",
        "Count",
        sample_jobs.count,
        {"to": 3},
        progress=lambda number: (number / 2, "Counting"),
        results=lambda job, updates, done: st.text(f"{updates} {done}"),
    )


def test_a_page_shows_its_place_in_the_queue_and_then_the_results(samples):
    blocker = QUEUE.submit(samples.until_cancelled)
    try:
        app = AppTest.from_function(counting_page, default_timeout=120).run()
        app.button(key="job.count.start").click().run()
        assert "1 job ahead" in app.get("progress")[0].proto.text
        assert app.button(key="job.count.start").disabled
    finally:
        QUEUE.cancel(blocker)
    [job] = [owner.jobs["count"] for owner in job_owners._owners.values() if "count" in owner.jobs]
    ended(job)
    assert app.run().text[0].value == "[0, 1, 2] True"
