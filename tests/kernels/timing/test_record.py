"""A record survives JSON, and anything else is refused with the place and the rule."""

import json

import pytest

from kernels.timing import Record, Workload, measure, targets
from kernels.timing.record import MAX_BYTES, VERSION
from lodviz.views.timings import runs
from tests import FIXTURES
from tests.kernels.timing.made_up import gpu_record

VERSION_1 = FIXTURES / "timing_v1.json"


def test_a_measured_record_and_one_with_a_gpu_survive_json():
    for record in measure([Workload("lod_reset", 3, 3, width=2)]), gpu_record():
        assert Record.from_json(record.to_json()) == record


def test_the_version_1_record_of_a_real_run_is_read_for_good():
    record, stored = Record.from_json(VERSION_1.read_bytes()), json.loads(VERSION_1.read_bytes())
    assert record.complete and record.machine.gpu is None
    assert {case.study for case in record.cases} == {"main", "toy", "size", "skew"}
    [main] = record.select("main", "row_conv")
    assert (main.sequences, main.rows, main.longest) == (128, 3076, 94)
    assert main.timing("cpu", "ragged", "forward").median == stored["cases"][0]["timings"][0]["median"]
    assert json.loads(record.to_json()) == stored | {"version": VERSION}


def test_the_version_2_record_of_a_real_run_is_read_for_good():
    stored = (FIXTURES / "timing_v2.json").read_bytes()
    record = Record.from_json(stored)
    assert record.machine.is_software("webgpu")
    assert record.select("main")[0].timing("webgpu", "ragged", "forward").transfer > 0
    assert json.loads(record.to_json()) == json.loads(stored) | {"version": VERSION}
    assert [verdict.word for verdict in targets.verdicts(record)] == ["not a GPU"] * 2


def test_the_version_3_record_of_a_real_run_is_read_for_good():
    stored = (FIXTURES / "timing_v3.json").read_bytes()
    record = Record.from_json(stored)
    assert record.machine.is_software("browser") and not record.machine.is_software("cpu")
    assert record.select("main")[0].timing("browser", "padded", "both").transfer > 0
    assert json.loads(record.to_json()) == json.loads(stored) | {"version": VERSION}


def test_shipped_records_are_whole_runs_without_a_fault():
    for record in runs.shipped().values():
        assert record.complete and not any(case.faults for case in record.cases)
        assert "shim" not in record.to_json() and "made-up" not in record.to_json()


def changed(path, value):
    fields = place = json.loads(gpu_record().to_json())
    *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    for key in parents:
        place = place[key]
    place[last] = value
    return json.dumps(fields)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("format", "other", "not a timing record"),
        ("version", 4, "version 4, but this lodviz reads versions 1 to 3"),
        ("version", True, "version True"),
        ("machine", None, r"Expected `object`, got `null` - at `\$.machine`"),
        *[("machine.cpu", bad, "matching regex .*machine.cpu") for bad in ("two\nlines", "end\n", "\x1b[0m")],
        ("machine.cpu", "\ud800", "damaged"),
        ("machine.gpu.card", "x" * 301, "length <= 300 .*machine.gpu.card"),
        ("machine.threads", 1.5, "Expected `int`"),
        ("machine.versions", {"numpy": 2}, "Expected `str`.*machine.versions"),
        ("complete", 1, "Expected `bool`"),
        ("cases", {}, "Expected `array`"),
        ("cases.0.rows", 0, r"damaged: rows must be .*cases\[0\]"),
        ("cases.0.study", ["main"], r"cases\[0\].study"),
        ("cases.0.timings.1.direction", "forward", "two timings have the same"),
        ("cases.0.timings.0.backend", "<b>", r"Invalid enum value .*cases\[0\].timings\[0\].backend"),
        ("cases.0.timings.0.backend", "webgpu", "webgpu timings need machine.webgpu"),
        ("cases.0.timings.0.backend", "browser", "browser timings need machine.browser"),
        ("cases.0.timings.0.median", 99, "between low and high"),
        ("cases.0.timings.0.kernel", 1, "given together"),
        *[("cases.0.timings.0.high", bad, "`float`.*high") for bad in (-1, "1", float("nan"), float("inf"))],
    ],
)
def test_a_damaged_record_is_refused_with_the_place_and_the_rule(path, value, message):
    with pytest.raises(ValueError, match=message):
        Record.from_json(changed(path, value))


@pytest.mark.parametrize(
    "text",
    [b"", b"\xff\x00\xfe", b"[]", b"[" * 100_000, gpu_record().to_json()[:-9]],
    ids=["empty", "binary", "a list", "deep", "cut short"],
)
def test_another_kind_of_file_is_refused_with_the_command_that_makes_one(text):
    with pytest.raises(ValueError, match=r"not a timing record.*python -m kernels.timing --json"):
        Record.from_json(text)


def test_a_file_past_the_limit_is_not_parsed():
    with pytest.raises(ValueError, match="the limit is 4,000,000"):
        Record.from_json(b" " * (MAX_BYTES + 1))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_saved_again_on_windows_is_read(encoding):
    assert Record.from_json(gpu_record().to_json().replace("\n", "\r\n").encode(encoding)) == gpu_record()


def test_fields_added_by_a_later_release_are_ignored():
    assert Record.from_json(changed("cases.0.energy", [1, 2])) == gpu_record()


def test_verdicts_follow_from_the_record():
    bandwidth, convolution, *lstm = targets.verdicts(gpu_record())[:2] + targets.verdicts(gpu_record())[-2:]
    assert bandwidth.measured == pytest.approx(8 * 64 * 10**6 / (2e-6 + 1e-3) / 5e11)
    assert (convolution.measured, convolution.word) == (pytest.approx(3), "met")
    assert [(v.needed, v.measured, v.word) for v in lstm] == [(0.5, pytest.approx(0.4), "missed")] * 2
