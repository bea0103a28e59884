"""The Timings page, through AppTest."""

import dataclasses

import pytest

from kernels.timing import Record
from lodviz.inputs.sources import Source
from lodviz.jobs.queue import QUEUE, Job
from lodviz.state import catalog
from lodviz.views.timings import runs
from lodviz.views.timings.details import DETAILS
from lodviz.views.timings.page import PAGE, workload_of
from tests import FIXTURES
from tests.kernels.timing.made_up import gpu_record
from tests.lodviz.conftest import Visitor

pytestmark = pytest.mark.slow
REAL = (FIXTURES / "timing_v1.json").read_bytes()
HOSTILE = "![x](x.png) <a href='x'>*b*</a> $x$"


@pytest.fixture
def visitor(monkeypatch):
    monkeypatch.setattr(runs, "shipped", dict)
    return Visitor("Timings", ())


def words(visitor):
    app = visitor.app
    return "\n".join(element.value for element in (*app.markdown, *app.caption, *app.text))


def chart_count(visitor):
    return len(visitor.app.get("plotly_chart"))


def load(visitor, content):
    return visitor.set("timings.upload", ("run.json", content, "application/json"))


def open_section(visitor, name):
    visitor.app.session_state["timings.more"] = True
    visitor.app.session_state["timings.section"] = name
    return visitor.run()


def test_with_no_record_it_draws_no_timing(visitor):
    assert "128 sequences, 3,076 rows" in words(visitor) and "Nothing is timed yet" in words(visitor)
    assert chart_count(visitor) == 0


def test_measure_runs_a_job_and_shows_its_record(visitor):
    visitor.set("Timings.op", "lod_append").set("Timings.sequences", 2).set("Timings.mean_length", 2)
    job = visitor.click("job.timings.start").jobs["timings"]
    assert job.active and visitor.app.get("progress") and visitor.app.button(key="job.timings.start").disabled
    while job.active and not (job.updates and runs.whole_record(job.updates).select("toy")):
        job.touch()
        job.ended.wait(0.05)
    QUEUE.cancel(job)
    assert max(len(update.record.cases) for _, update in job.updates) == 1
    assert len(runs.whole_record(job.updates).select("main")[0].timings) == 8
    assert visitor.run().problems() == []
    assert visitor.widget("timings.record").value == "1. The server, lod_append"
    assert "padding takes" in words(visitor) and "not finished" in words(visitor)
    assert "WebGPU: " in words(visitor) or "CUDA: " in words(visitor)  # what the job's own process found
    assert "another batch" not in words(visitor)
    assert "another batch" in words(visitor.set("Timings.sequences", 3))


@pytest.fixture
def jobs_never_start(monkeypatch):
    monkeypatch.setattr(QUEUE, "submit", lambda function, **arguments: Job(function, arguments))
    monkeypatch.setattr(QUEUE, "cancel", lambda job: setattr(job, "state", "cancelled"))


def test_a_run_cancelled_before_its_first_timing_shows_none(visitor, jobs_never_start):
    visitor.click("job.timings.start").click("job.timings.cancel")
    assert "Cancelled." in words(visitor) and chart_count(visitor) == 0


def test_a_job_can_be_cancelled_while_a_setting_is_refused(visitor, jobs_never_start):
    visitor.click("job.timings.start").set("Timings.sequences", 10_000).open("Start").open("Timings")
    assert visitor.problems() and not visitor.state.shown
    assert visitor.click("job.timings.cancel").jobs["timings"].state == "cancelled"


def test_measure_says_why_it_does_nothing_while_another_tabs_job_runs(visitor):
    running = visitor.jobs["timings"] = Job(range, {})
    assert "still running" in visitor.click("job.timings.start").problems()[0]
    assert visitor.jobs["timings"] is running


def test_the_default_batch_takes_a_hidden_size_of_256(visitor):
    assert visitor.set("Timings.op", "lstm").set("Timings.hidden", 256).problems() == []
    assert "smaller hidden size" in visitor.set("Timings.hidden", 512).problems(beside="Timings.hidden")[0]


def test_a_batch_past_the_limit_is_refused_beside_its_field(visitor):
    [message] = visitor.set("Timings.sequences", 10_000).problems(beside="Timings.sequences")
    assert "and the limit is 16,000,000" in message


def test_a_recorded_run_is_shown_at_once_labelled_with_its_card(visitor, monkeypatch):
    monkeypatch.setattr(runs, "shipped", lambda: {"gpu.json": gpu_record()})
    assert "A made-up card" in visitor.run().widget("timings.record").options[0]
    assert chart_count(visitor) == 3 and "GPU (CUDA): it wins from" in words(visitor)


def test_records_are_compared_and_deleted(visitor):
    load(load(visitor, REAL), gpu_record().to_json().encode()).set("timings.other", "1. Loaded, row_conv")
    assert "Other run, CPU: 74% padding takes" in words(visitor) and "The other run timed" in words(visitor)
    visitor.click("timings.delete")
    assert "GPU (CUDA)" not in words(visitor) and "This run timed no GPU" in words(visitor)


def test_every_section_draws_a_gpu_record_and_its_text_stays_text(visitor):
    record = gpu_record(card=HOSTILE)
    cases = [dataclasses.replace(case, faults=(HOSTILE,), left_out=(HOSTILE,)) for case in record.cases]
    cases += [dataclasses.replace(case, op=HOSTILE) for case in record.cases]
    record = dataclasses.replace(record, date=HOSTILE, commit=HOSTILE, notes=(HOSTILE,), cases=tuple(cases))
    load(visitor, record.to_json().encode())
    for name, count in zip(DETAILS, [1, 2, 2, 0], strict=True):
        app = open_section(visitor, name).app
        assert HOSTILE in visitor.problems()[0] and chart_count(visitor) == 3 + count
        assert any(HOSTILE in text.value for text in app.text)
        for kind in ("markdown", "caption", "plotly_chart"):
            assert not any("x.png" in str(element.proto) for element in app.get(kind))
    assert "another batch: row_conv on 300 sequences" in words(visitor.set("Timings.op", "gru"))


def test_a_bad_record_is_refused_and_the_recorded_run_stays(visitor, monkeypatch):
    monkeypatch.setattr(runs, "shipped", lambda: {"cpu.json": Record.from_json(REAL)})
    [message] = load(visitor, REAL.replace(b'"version": 1', b'"version": "<b>2</b>"')).problems()
    assert "version '<b>2</b>'" in message and chart_count(visitor) == 2


def test_the_source_of_the_timed_kernels_is_at_hand(visitor):
    app = open_section(load(visitor, REAL), "Table").click("timings.source").app
    assert any("@compute" in code.value for code in app.code)


def test_a_browser_is_offered_only_the_operators_that_have_wgsl(visitor, visit):
    assert not visitor.app.button(key="job.browser.start").disabled
    assert visitor.set("Timings.op", "mul").app.button(key="job.browser.start").disabled
    assert visit("Row_convolution").app.button(key="time").label == "Time it on my GPU"
    assert visit("Context_projection").app.button(key="time").label == "Time this batch"


@pytest.mark.parametrize("name", [name for name in catalog.PAGES if catalog.load(name).timed])
def test_time_this_batch_carries_the_tensors_lengths_and_width_over(name):
    source, page = Source.of("recordings"), catalog.load(name)
    for entries in page.variants():
        workload = workload_of(
            PAGE.scenario(source, batch="tensor", **page.timed(page.scenario(source, **entries)))
        )
        assert workload.lengths.tolist() == source.batch.tensor.lod.lengths.tolist() and workload.width == 12
