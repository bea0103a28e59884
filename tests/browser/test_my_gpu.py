"""Timing the visitor's GPU, on Chromium's software adapter and with no adapter."""

import pytest

from kernels.timing import OPERATORS, Record, Workload, adapter_clock, browser, suite, targets
from lodviz.state.links import Link
from lodviz.views.timings import runs
from tests.browser.people import InChromium

pytestmark = pytest.mark.browser
TINY = {"sequences": 4, "mean_length": 4, "width": 4}


def run_offline(page, tmp_path, html):
    """Open the file with no network, run it, and return the record that it saves."""
    (path := tmp_path / "offline.html").write_text(html, "utf-8")
    page.context.set_offline(True)
    try:
        person = InChromium(page)
        person.open(path.as_uri())
        person.click("Time it on my GPU")
        page.locator("#start:enabled").wait_for()
    finally:
        page.context.set_offline(False)  # other tests share the context
    assert page.get_by_role("status").inner_text() == "Finished."
    return Record.from_json(person.download("Save the record"))


@pytest.fixture
def offline_file(monkeypatch):
    """Makes the file for a brief run of these operators."""
    monkeypatch.setattr(suite, "SECONDS", 0)
    monkeypatch.setattr(suite, "SIZES", (2,))
    monkeypatch.setattr(adapter_clock, "MOST_LAUNCHES", 2)
    monkeypatch.setattr(targets, "WEBGPU_CELLS", 50_000)
    return lambda *ops: runs.offline_file([Workload(op, **TINY) for op in ops])


def test_an_operator_page_times_its_batch_and_the_record_survives_a_reload(gpu_page, app_url):
    person = InChromium(gpu_page)
    person.open(Link("Row_convolution").url(app_url))
    person.sees(at="v=1").click("Time it on my GPU")
    person.sees("Finished.", "Not a GPU", "Browser's CPU (software adapter): it wins", "copy bandwidth")
    person.reload()
    person.sees("1. My browser, row_conv: google swiftshader, on the CPU", "kernels take", "The server's CPU")
    assert person.problems == [] and "another batch" not in person.value("document.body.innerText")
    record = Record.from_json(person.download("JSON"))
    assert record.complete and record.machine.browser.software and record.machine.browser.copy_rate > 0
    assert len(record.select("size")) > 3 and len(record.select("bandwidth")) == 2


def test_cancel_keeps_what_was_finished_and_the_next_run_starts_afresh(gpu_page, app_url):
    person = InChromium(gpu_page)
    person.open(Link("Timings", settings={"op": "gru", "width": 128}).url(app_url))
    person.sees(at="v=1").click("Time it on my GPU")
    gpu_page.get_by_text("Not a GPU").wait_for()
    assert 0 < gpu_page.get_by_role("progressbar", name="Timing").evaluate("bar => bar.value") < 1
    person.click("Cancel")
    person.sees("Cancelled.", "not finished", "another batch: gru on", "(software adapter): ")
    person.click("Time it on my GPU")
    person.click("Cancel")
    assert person.sees("Cancelled.").problems == []


def test_with_no_adapter_the_page_says_what_to_do_and_its_offline_file_loads_back(
    page, gpu_page, app_url, tmp_path
):
    person = InChromium(page)
    person.open(Link("Timings", settings={"op": "sequence_pool", **TINY}).url(app_url))
    person.sees(at="v=1").click("Time it on my GPU")
    person.sees("found no GPU", "graphics acceleration", "Offline file", "This run timed no GPU")
    record = run_offline(gpu_page, tmp_path, person.download("Offline file"))
    assert "is not a GPU" in gpu_page.inner_text("body")
    (saved := tmp_path / "timings.json").write_text(record.to_json(), "utf-8")
    page.get_by_text("Load a record").click()
    person.upload(saved)
    person.sees("1. Loaded, sequence_pool", "Not a GPU", "kernels take")


def test_over_plain_http_the_page_names_that_as_the_reason(gpu_page, app_url):
    gpu_page.add_init_script("Object.defineProperty(window, 'isSecureContext', {value: false})")
    person = InChromium(gpu_page)
    person.open(f"{app_url}/Timings")
    person.sees(at="v=1").click("Time it on my GPU")
    person.sees("came over plain HTTP", "Or press Offline file")


def test_every_wgsl_operator_matches_the_cpu_and_is_timed(gpu_page, tmp_path, offline_file):
    record = run_offline(gpu_page, tmp_path, offline_file(*browser.OPS))
    assert {case.op for case in record.select("main")} >= {"row_conv", "sequence_pool", "rnn", "gru", "lstm"}
    for case in record.select("main"):
        timed = [timing for timing in case.timings if timing.backend == "browser"]
        assert case.faults == () and len(timed) == (2 if OPERATORS[case.op].pads else 4)
        assert all(min(t.kernel, t.launch, t.transfer) > 0 and t.samples >= 3 for t in timed)


@pytest.mark.parametrize(
    ("right", "wrong", "timed"),
    [
        ("min(n.future_context, end - row)", "min(n.future_context, n.rows - row)", []),
        ("out[cell] = total;", "out[cell] = total + select(0.0, 0.05, cell == 9);", []),
        ("grad_x[cell] = total;", "", ["forward"] * 2),
    ],
    ids=["reads the next sequence", "one cell", "no gradient"],
)
def test_a_planted_wrong_kernel_gets_no_timing(gpu_page, tmp_path, offline_file, right, wrong, timed):
    html = offline_file("row_conv")
    assert right in html
    [case] = run_offline(gpu_page, tmp_path, html.replace(right, wrong)).select("main")
    assert [timing.direction for timing in case.timings if timing.backend == "browser"] == timed
    assert len(case.faults) == 4 - len(timed) and "disagrees with the CPU" in gpu_page.inner_text("#faults")
