"""The Timings page, through AppTest."""

import dataclasses

import pytest

import kernels as K
from kernels.tensor.device import GpuStatus
from kernels.timing import OPERATORS, Record
from lodviz.inputs.sources import Source
from lodviz.jobs.queue import QUEUE, Job
from lodviz.state import catalog
from lodviz.views.timings import records
from lodviz.views.timings.page import PAGE, workload_of
from lodviz.views.timings.sections import SECTIONS
from tests import FIXTURES
from tests.kernels.timing.made_up import gpu_record
from tests.lodviz.conftest import Visitor

pytestmark = pytest.mark.slow
REAL = (FIXTURES / "timing_v1.json").read_bytes()
HOSTILE = "![x](x.png) <a href='x'>*b*</a> $x$"


@pytest.fixture
def visitor(monkeypatch):
    monkeypatch.setattr(records, "shipped", dict)
    monkeypatch.setattr(K, "gpu_status", lambda: GpuStatus(False, "No NVIDIA driver was found. Install it."))
    return Visitor("Timings", ())


def words(visitor):
    app = visitor.app
    return "\n".join(element.value for element in (*app.markdown, *app.caption, *app.text))


def chart_count(visitor):
    return len(visitor.app.get("plotly_chart")) - 1  # the first is the picture of the batch


def load(visitor, content):
    return visitor.set("timings.upload", ("run.json", content, "application/json"))


def open_section(visitor, name):
    visitor.app.session_state["timings.section"] = name
    return visitor.run()


def test_with_no_gpu_and_no_record_it_says_why_and_draws_no_timing(visitor):
    assert "No NVIDIA driver was found. Install it." in words(visitor)
    for name in SECTIONS:
        assert "Counted, not timed" in words(open_section(visitor, name)) and chart_count(visitor) == 0


def test_measure_runs_a_job_and_shows_its_record(visitor):
    visitor.set("Timings.op", "lod_append").set("Timings.sequences", 2).set("Timings.mean_length", 2)
    job = visitor.click("job.timings.start").jobs["timings"]
    assert job.active and visitor.app.get("progress") and visitor.app.button(key="job.timings.start").disabled
    while job.active and len(job.updates) < 3:  # the batch and the toy batch, and not the sweeps
        job.touch()
        job.ended.wait(0.05)
    QUEUE.cancel(job)
    assert visitor.run().problems() == []
    assert visitor.widget("timings.record").value == "1. Measured here, lod_append"
    assert chart_count(visitor) == 2 and "stopped before its end" in words(visitor)
    assert "another batch" not in words(visitor)
    assert "another batch" in words(visitor.set("Timings.sequences", 3))


def test_a_run_cancelled_before_its_first_timing_shows_none(visitor, monkeypatch):
    monkeypatch.setattr(QUEUE, "submit", lambda function, **arguments: Job(function, arguments))
    monkeypatch.setattr(QUEUE, "cancel", lambda job: setattr(job, "state", "cancelled"))
    visitor.click("job.timings.start").click("job.timings.cancel")
    assert "Cancelled." in words(visitor) and chart_count(visitor) == 0


def test_a_batch_past_the_limit_is_refused_beside_its_field(visitor):
    [message] = visitor.set("Timings.sequences", 10_000).problems(beside="Timings.sequences")
    assert "and the limit is 8,000,000" in message


def test_a_recorded_run_is_shown_at_once_labelled_with_its_card(visitor, monkeypatch):
    monkeypatch.setattr(records, "shipped", lambda: {"gpu.json": gpu_record()})
    assert "A made-up card" in visitor.run().widget("timings.record").options[0]
    assert chart_count(visitor) == 1 and "From what size does this GPU" in words(visitor)


def test_a_record_with_no_gpu_draws_no_gpu_line(visitor):
    load(visitor, REAL)
    counts = {name: chart_count(open_section(visitor, name)) for name in SECTIONS}
    assert list(counts.values()) == [2, 1, 1, 1, 0, 1, 0] and visitor.problems() == []
    assert "GPU" not in open_section(visitor, "CPU and GPU").app.get("plotly_chart")[1].proto.spec


def test_every_section_draws_a_gpu_record_and_its_text_stays_text(visitor):
    record = gpu_record(card=HOSTILE)
    cases = [dataclasses.replace(case, faults=(HOSTILE,), left_out=(HOSTILE,)) for case in record.cases]
    cases += [dataclasses.replace(case, op=HOSTILE) for case in record.cases]
    record = dataclasses.replace(record, date=HOSTILE, commit=HOSTILE, notes=(HOSTILE,), cases=tuple(cases))
    load(visitor, record.to_json().encode())
    for name, count in zip(SECTIONS, [1, 2, 2, 1, 1, 2, 0], strict=True):
        app = open_section(visitor, name).app
        assert (visitor.problems(), chart_count(visitor)) == ([], count)
        assert any(HOSTILE in text.value for text in app.text)
        for kind in ("markdown", "caption", "html", "plotly_chart"):
            assert not any("x.png" in str(element.proto) for element in app.get(kind))
    open_section(visitor, "This operator").set("Timings.op", "gru")
    assert "choose an operator that it has: `lstm`, `row_conv`." in words(visitor)


def test_a_bad_record_is_refused_and_the_recorded_run_stays(visitor, monkeypatch):
    monkeypatch.setattr(records, "shipped", lambda: {"cpu.json": Record.from_json(REAL)})
    [message] = load(visitor, REAL.replace(b'"version": 1', b'"version": "<b>2</b>"')).problems()
    assert "version '<b>2</b>'" in message and chart_count(visitor) == 2


def test_the_gpu_kernels_stand_beside_the_reference_loops(visitor):
    app = open_section(visitor, "Source").app
    reference, wgsl = (code.value for code in app.code[-2:])
    assert "def forward(" in reference and "@compute" in wgsl
    app.selectbox[-1].select("CUDA: kernel.cu")
    assert "__global__ void row_conv(" in visitor.run().app.code[-1].value
    assert "no kernel on any device" in words(visitor.set("Timings.op", "lod_reset"))
    for op in {each.function: op for op, each in OPERATORS.items()}.values():
        assert visitor.set("Timings.op", op).problems() == []


@pytest.mark.parametrize("name", [name for name in catalog.PAGES if catalog.load(name).timed])
def test_time_this_batch_carries_the_tensors_lengths_and_width_over(name):
    source, page = Source.of("recordings"), catalog.load(name)
    for entries in page.variants():
        workload = workload_of(
            PAGE.scenario(source, batch="tensor", **page.timed(page.scenario(source, **entries)))
        )
        assert workload.lengths.tolist() == source.batch.tensor.lod.lengths.tolist() and workload.width == 12
