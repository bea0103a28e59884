"""The sentences and charts say what the record says."""

from dataclasses import replace

import pytest

from kernels.timing import OPERATORS, Record
from lodviz.views import Prose
from lodviz.views.timings.answers import QUESTIONS, answer, crossover
from lodviz.views.timings.details import DETAILS, about
from lodviz.views.timings.devices import devices, record_label
from tests import FIXTURES
from tests.kernels.timing.made_up import CROSSOVER_ROWS, gpu_record

RECORD = gpu_record()
PADDING, SIZE, PARTS = QUESTIONS


def stored(version):
    return Record.from_json((FIXTURES / f"timing_v{version}.json").read_bytes())


def ask(question, record=RECORD, op="row_conv", direction="forward"):
    words, chart = answer(question, [devices(record, op, direction)])
    return words.blocks[0].markdown, chart


def detail(name, record=RECORD, op="row_conv", direction="forward"):
    return DETAILS[name](devices(record, op, direction)).blocks


def test_padding_is_priced_on_each_device():
    words, chart = ask(PADDING)
    assert "GPU (CUDA): 71% padding takes **1.3 times** as long" in words
    assert dict(zip(chart.data[1].y, chart.data[1].x)) == pytest.approx({"GPU (CUDA)": 1.3, "CPU": 2.6})


def test_the_crossover_is_marked_with_and_without_transfers():
    words, chart = ask(SIZE)
    alone, with_transfers = (line.x0 for line in chart.layout.shapes)
    assert alone == pytest.approx(CROSSOVER_ROWS) and CROSSOVER_ROWS < with_transfers < 10 * CROSSOVER_ROWS
    assert "from **about 1,000 rows** if the data stays on it" in words


def test_no_crossover_is_claimed_where_the_gpu_ends_behind_or_is_absent():
    assert crossover({1: 2.0, 10: 2.0}, {1: 1.0, 10: 3.0}) is None
    assert crossover({1: 2.0, 10: 2.0}, {}) is None
    words, chart = ask(SIZE, replace(RECORD, cases=tuple(RECORD.select("size")[:2])))
    assert "**no size** up to 100 rows" in words and not chart.layout.shapes
    words, chart = ask(SIZE, stored(1))
    assert "timed no GPU" in words and [line.name for line in chart.data] == ["CPU"]


def test_the_batch_that_was_asked_for_has_its_kernels_apart_from_its_transfers():
    words, chart = ask(PARTS)
    assert chart.data[0].y == ("GPU (CUDA)<br>3,000 rows", "GPU (CUDA)<br>1,000,000 rows")
    times = {bar.name: bar.text[0] for bar in chart.data}
    assert times == {"Kernels": "5 µs", "Launching": "95 µs", "Transfers": "150 µs"}
    assert "kernels take **2%** and transfers **60%**" in words
    assert f"`row_conv` {512e6 / (2e-6 + 1e-3) / 5e11:.0%}" in words


def test_an_operator_with_no_sweep_is_not_told_that_no_gpu_was_timed():
    assert "kernels take" in ask(PARTS, op="lstm")[0]
    assert "no GPU" not in ask(SIZE, op="lstm")[0]


def test_two_records_share_each_chart_and_each_has_its_sentence():
    both = [devices(RECORD, "row_conv", "both"), devices(stored(1), "row_conv", "both", "Other run, ")]
    words, chart = answer(PADDING, both)
    assert chart.data[0].y == ("GPU (CUDA)", "CPU", "Other run, CPU")
    assert words.blocks[0].markdown.count("times** as long") == 2


def test_each_layout_is_drawn_at_its_median_with_its_quartiles():
    first = detail("Every layout", direction="both")[1].data[0]
    assert first.y == ("CPU, ragged  <b>900 µs</b>",)
    assert (*first.x, *first.error_x.arrayminus, *first.error_x.array) == pytest.approx((9e-4, 9e-5, 1.8e-4))


def test_widely_spread_samples_are_pointed_out():
    def warned(timing):
        return "disturbed" in about(replace(RECORD, cases=(replace(RECORD.cases[0], timings=(timing,)),)))

    steady = RECORD.cases[0].timings[0]
    assert warned(replace(steady, high=2 * steady.median)) and not warned(steady)


def test_the_tables_bandwidth_uses_the_kernels_own_time():
    columns = detail("Table")[0].columns
    rates = dict(zip(zip(columns["Rows"], columns["Timed"]), columns["GB/s"]))
    assert rates[1000, "GPU (CUDA), ragged"] == round(512_000 / 3e-6 / 1e9, 2)


def test_the_skew_chart_shows_where_padding_wins_and_compares_within_one_device():
    chart = detail("Skew")[1]
    assert {line.name: line.x for line in chart.data} == {"CPU, padded": pytest.approx((0.8, 2.3, 3.8))}
    assert 10 ** chart.layout.xaxis.range[0] < 0.8


def test_a_record_with_little_in_it_gives_words_and_no_error():
    untimed = tuple(replace(case, timings=(), forward_bytes=0) for case in RECORD.cases)
    for record in replace(RECORD, cases=()), replace(RECORD, cases=untimed):
        for op in OPERATORS:
            assert all(isinstance(detail(name, record, op)[-1], Prose) for name in DETAILS)
            assert all(ask(question, record, op)[1] is None for question in QUESTIONS)


@pytest.mark.parametrize("version", [2, 3])
def test_every_chart_of_a_software_adapter_calls_it_a_cpu(version):
    record = stored(version)
    charts = [ask(question, record)[1] for question in QUESTIONS]
    charts += [detail("Every layout", record)[1], detail("Every operator", record)[0]]
    for chart in charts:
        assert "CPU (software adapter)" in chart.to_json() and "GPU" not in chart.to_json()
    assert "on the CPU" in record_label(record)
