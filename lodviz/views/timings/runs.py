"""Where timing records come from: shipped with the app, measured on the server, or measured in a browser."""

import json
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from importlib import resources
from typing import Any

from lodviz import kernels as K
from lodviz.inputs import limits

_FILES = resources.files(__package__)
_REUSE_SECONDS = 600  # So the server plans a batch only once for a whole class.
_planning = threading.Lock()  # One plan at a time bounds the memory, and keeps the CPU's timings apart.


@cache
def shipped() -> dict[str, K.timing.Record]:
    """By file name, those with a GPU first."""
    files = [
        file for file in (resources.files("lodviz.data") / "timings").iterdir() if file.name.endswith(".json")
    ]
    records = {file.name: K.timing.Record.from_json(file.read_bytes()) for file in files}
    return dict(sorted(records.items(), key=lambda item: (-len(item[1].machine.copy_rates), item[0])))


def workloads(workload: K.timing.Workload, every_op: bool) -> list[K.timing.Workload]:
    """A batch past the app's limit is refused here, before any of it is made."""
    others = [replace(workload, op=op) for op in K.timing.OPERATORS if every_op and op != workload.op]
    for each in workload, *others:
        each.check_size(limits.BENCHMARK_CELLS)
    return [workload, *others]


def time_the_server(
    batches: list[K.timing.Workload], torch: bool, software_gpu: bool
) -> Iterator[tuple[int, K.timing.suite.RunProgress]]:
    """A job. Its process is new, so it finds a driver that was installed after the server started."""
    bench = K.timing.Bench(K.timing.suite.SECONDS, torch, software_gpu)
    trials = K.timing.suite.plan(batches, batches[:1], limits.BENCHMARK_CELLS)
    if bench.adapter:
        trials += K.timing.targets.bandwidth_trials(bench.adapter.software, limits.BENCHMARK_CELLS)
    for update in K.timing.suite.run(trials, bench):
        # The server keeps every update, so each holds only its last case. `whole_record` joins them.
        cases = update.record.cases
        yield len(cases), update._replace(record=replace(update.record, cases=cases[-1:]))


def whole_record(updates: list[tuple[int, K.timing.suite.RunProgress]]) -> K.timing.Record:
    cases = {number: case for number, update in updates for case in update.record.cases}
    return replace(updates[-1][1].record, cases=tuple(cases.values()))


def compile_kernels() -> Iterator[None]:
    """For the warm-up. A timing uses float32 kernels, and the pages compile only float64 ones."""
    for op in "row_conv", "sequence_pool", "rnn", "gru", "lstm":
        K.timing.browser.step(K.timing.Trial("size", K.timing.Workload(op, 2, 2, width=4), only=()))
        yield


def browser_step(batches: list[K.timing.Workload], software: bool, number: int) -> dict[str, Any]:
    """One step of a run in the browser. Step 0 also holds the record to fill in.

    A step is one trial. But the first trial takes two, so that the page can show its forward pass early.
    """
    trials = K.timing.browser.trials(batches, software)
    with _planning:
        period = time.monotonic() // _REUSE_SECONDS
        step = {**_planned(trials[max(number - 1, 0)], period), "steps": len(trials) + 1}
        if number < 2:
            direction = "both" if number else "forward"
            step["calls"] = [call for call in step["calls"] if call["direction"] == direction]
            step |= {"case": None} if number else {"record": _empty_record(period)}
        return step


@lru_cache(maxsize=100)
def _planned(trial: K.timing.Trial, period: float) -> dict[str, Any]:
    return K.timing.browser.step(trial)


@lru_cache(maxsize=1)
def _empty_record(period: float) -> dict[str, Any]:
    return json.loads(K.timing.browser.empty_record().to_json())


def script(last: str) -> str:
    """The modules that time a browser, joined into one, with `last` at the end."""
    parts = [
        file.read_text("utf-8")
        for file in (K.timing.RUNNER, K.timing.browser.STOPWATCH, _FILES / "measure.js")
    ]
    return re.sub(r"(?m)^import .*\n", "", "\n".join([*parts, last]))


def offline_file(batches: list[K.timing.Workload]) -> str:
    """A web page that holds every step, both for a GPU and for a software adapter."""
    steps = {}
    for kind, software in ("gpu", False), ("software", True):
        count = browser_step(batches, software, 0)["steps"]
        steps[kind] = [browser_step(batches, software, number) for number in range(count)]
    page = (_FILES / "offline.html").read_text("utf-8").replace("STYLE", style())
    page = page.replace("SCRIPT", script((_FILES / "offline.js").read_text("utf-8")))
    return page.replace("STEPS", json.dumps(steps, separators=(",", ":")).replace("<", r"\u003c"))


def style() -> str:
    return (_FILES / "measure.css").read_text("utf-8")
