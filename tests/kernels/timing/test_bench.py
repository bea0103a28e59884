"""What is timed is the same computation, checked first, with the warm-up left out."""

import itertools
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest

import kernels as K
from kernels.timing import Workload, bench, clock, measure, suite
from kernels.timing.bench import Bench, Trial
from kernels.timing.implementations import Implementation, ours
from kernels.timing.layouts import BUCKET, Layout, pieces
from kernels.timing.workload import OPERATORS

SMALL = {"sequences": BUCKET + 3, "mean_length": 3, "width": 4}


def implementations_of(case):
    return {(timing.backend, timing.layout) for timing in case.timings}


def test_every_registered_function_is_timed():
    assert {op.function for op in OPERATORS.values()} >= {n for n in K.functions() if not n.endswith("_grad")}


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.slow
def test_every_layout_and_the_reference_agree_forward_and_backward(op):
    case = Bench(0, with_torch=False).run(Trial("main", Workload(op, **SMALL)))
    layouts = ("ragged", "loop") if OPERATORS[op].pads else get_args(Layout)
    assert case.faults == ()
    assert implementations_of(case) >= {("cpu", layout) for layout in layouts}
    assert (("reference", "ragged") in implementations_of(case)) == bool(OPERATORS[op].function)
    assert [timing.direction for timing in case.timings] == ["forward", "both"] * len(
        implementations_of(case)
    )


@pytest.mark.parametrize(
    "op",
    [
        "row_conv",
        "sequence_conv",
        "mul",
        "sequence_pool",
        "sequence_softmax",
        "sequence_attention",
        "rnn",
        "gru",
        "lstm",
    ],
)
def test_pytorch_is_given_the_same_problem(op):
    pytest.importorskip("torch")
    only = tuple(("torch-cpu", layout) for layout in bench._pytorch().layouts(op))
    case = Bench(0, with_torch=True).run(Trial("main", Workload(op, **SMALL), only))
    assert case.faults == ()
    assert implementations_of(case) == set(only) != set()


def first_cell(name, change):
    def spoil(results):
        if name in results:
            results[name] = results[name].copy()
            results[name].flat[0] = change(results[name].flat[0])
        return results

    return spoil


def fail(results):
    raise MemoryError("/home/someone/secret")


WRONG = {
    "out is off by 0.01": first_cell("out", lambda value: value + 0.01),
    "out is off by nan": first_cell("out", lambda value: np.nan),
    "the gradient of x is off by": first_cell("the gradient of x", lambda value: value + 0.01),
    "the gradient of weight 0 is off by": first_cell("the gradient of weight 0", lambda value: value + 1),
    "the gradient of x is missing": lambda results: {"out": results["out"]},
    "out has shape": lambda results: results | {"out": results["out"][:1]},
    "failed with MemoryError.": fail,
}


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_implementation_gets_no_timing_and_the_others_go_on(fault, monkeypatch):
    def spoiled(inputs, backend, layout):
        right = ours(inputs, backend, layout)
        if layout != "padded":
            return right
        return Implementation(right.run, lambda results: WRONG[fault](right.read(results)))

    monkeypatch.setattr(bench, "ours", spoiled)
    only = (("cpu", "padded"), ("cpu", "bucketed"))
    case = Bench(0, with_torch=False).run(Trial("main", Workload("row_conv", **SMALL), only))
    assert implementations_of(case) == {("cpu", "bucketed")}
    [message] = case.faults
    assert message.startswith("cpu padded") and fault in message and "secret" not in message


def test_results_are_checked_before_the_stopwatch_starts(monkeypatch):
    events = []
    monkeypatch.setattr(bench, "compare", lambda actual, expected, direction: events.append(direction))
    monkeypatch.setattr(bench, "sample", lambda once, seconds: events.append("time") or (1, 1, 1, 1))
    Bench(0, with_torch=False).run(Trial("size", Workload("row_conv", **SMALL), (("cpu", "ragged"),)))
    assert events == ["forward", "time", "both", "time"]


def test_the_warm_up_is_left_out_of_the_median_and_the_spread(monkeypatch):
    now, durations = SimpleNamespace(time=0), itertools.chain([500], itertools.cycle([1, 2, 3, 4, 5]))

    def once():
        now.time += (duration := next(durations))
        return duration

    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=lambda: now.time))
    assert clock.sample(once, seconds=15) == (3, 2, 4, 5)


def test_slow_work_is_still_sampled_several_times():
    assert clock.sample(lambda: 9.0, seconds=0).samples == clock.FEWEST_SAMPLES >= 3


def test_each_layout_stores_the_rows_that_its_name_promises():
    lod = K.LoD.from_lengths([[1] * (BUCKET + 2) + [100]])
    stored = {layout: [piece.lod.rows for piece in pieces(lod, layout)] for layout in get_args(Layout)}
    assert stored == {
        "ragged": [lod.rows],
        "padded": [100 * (BUCKET + 3)],
        "bucketed": [100 * BUCKET, 3],
        "loop": lod.lengths.tolist(),
    }


def test_skew_adds_padding_and_keeps_the_rows():
    batches = [Workload("row_conv", skew=skew) for skew in suite.SKEWS]
    assert batches[0].longest == batches[0].mean_length
    assert all(a.longest < b.longest for a, b in itertools.pairwise(batches))
    assert all(batch.rows == pytest.approx(batches[0].rows, rel=0.01) for batch in batches)


@pytest.mark.parametrize(
    "bad",
    [{"op": "conv"}, {"sequences": 0}, {"width": 2.5}, {"skew": -1}, {"skew": float("nan")}, {"taps": True}],
)
def test_a_bad_workload_is_refused_by_name(bad):
    with pytest.raises((ValueError, TypeError), match=f"timing: {next(iter(bad))} must"):
        Workload(**{"op": "row_conv"} | bad)


def test_a_batch_past_the_limit_is_refused_before_anything_runs(monkeypatch):
    monkeypatch.setattr(suite, "Bench", None)
    with pytest.raises(ValueError, match="cells, and the limit is 32,000,000"):
        measure([Workload("row_conv"), Workload("lstm", sequences=10**6, mean_length=10**6)])


def test_a_sweep_ends_at_the_limit():
    workload = Workload("row_conv")
    sized = [t.workload for t in suite.plan([], [workload], max_cells=10**6) if t.purpose == "size"]
    assert [each.sequences for each in sized] == [1, 4, 16, 64, 256]


def test_progress_rises_inside_a_case_with_its_timings_and_only_the_last_record_is_complete():
    trial = Trial("main", Workload("lod_append", **SMALL), (("cpu", "ragged"), ("cpu", "padded")))
    updates = list(suite.run([trial, trial], Bench(0, with_torch=False)))
    assert [u.fraction for u in updates] == [0, 0, 0.25, 0.5, 0.5, 0.75, 1]
    timed = [[len(case.timings) for case in u.record.cases] for u in updates]
    assert timed == [[], [], [2], [4], [4], [4, 2], [4, 4]]
    assert [u.record.complete for u in updates] == [False] * 6 + [True]
    assert updates[2].next_variant == "lod_append, 35 sequences, cpu padded"


@pytest.mark.parametrize(
    ("workload", "blamed"),
    [
        (Workload("lstm", hidden=512), "hidden size of 512"),
        (Workload("context_projection", taps=30), "number of taps of 30"),
        (Workload("row_conv", width=2000), "width of 2,000"),
    ],
)
def test_a_refusal_names_the_size_that_makes_the_rows_wide(workload, blamed):
    with pytest.raises(ValueError, match=blamed):
        workload.check_size(16_000_000)
