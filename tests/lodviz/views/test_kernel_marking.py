"""Planning and marking a student's kernel. tests/browser/test_write_the_kernel.py runs real ones."""

import base64

import numpy as np
import pytest

import kernels as K
from lodviz.inputs.sources import Source
from lodviz.state.links import Link
from lodviz.views.gpu_threads.writing import exercises
from lodviz.views.gpu_threads.writing.marking import MarkedRun

X = K.LoDTensor.from_lengths([[1], [2], [3], [4]], [[3, 0, 1]])


def own(name, x=X):
    with K.backend("reference"):
        test = next(iter(exercises.batches_for(name, x).values()))
        test.plan(), test.allowed_error
    return test


def marked(test, cells):
    """As if thread i had stored cell i."""
    writers = [[thread + 1, 0] for thread in range(np.size(cells))]
    arrays = {
        "stored_cells": np.float32(cells),
        "cell_writers": np.int32(writers),
        "thread_faults": bytes(24),
    }
    return MarkedRun(test, {name: base64.b64encode(array) for name, array in arrays.items()})


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("write_row_ids", [0, 0, 0, 2]),
        ("write_row_conv", [21, 32, 3, 4]),
        ("write_sum_pool", [6, 0, 4]),
        ("write_grad_x", [1, 12, 23, 4]),
    ],
)
def test_the_right_cells_pass_and_a_small_error_does_not(name, right):
    assert marked(own(name), right).right
    for wrong in (right[-1] + 0.001, np.nan):
        run = marked(own(name), [*right[:-1], wrong])
        assert run.wrong.ravel().tolist() == [False] * (len(right) - 1) + [True]
        assert (
            run.about(run.first_wrong).words
            == f"Thread {len(right) - 1} stored it. It should be {right[-1]}."
        )
        assert run.figure().point == (exercises.EXERCISES[name].result, run.first_wrong)


def test_rounding_to_float32_passes_and_so_does_anything_made_from_a_nan():
    x = K.LoDTensor.from_lengths([[1e8], [1], [-1e8], [np.nan], [1e300], [1e-9]], [[3, 1, 1, 1]])
    assert marked(own("write_sum_pool", x), [0, 7, 7, 1e-9]).right
    assert not marked(own("write_sum_pool", x), [0, 7, 7, 2e-9]).right


@pytest.mark.parametrize(("lengths", "kept"), [([3, 0, 9, 1], [3, 0, 2]), ([9], [5]), ([0] * 9, [0] * 5)])
def test_of_a_large_tensor_the_start_is_used_and_named_so(monkeypatch, lengths, kept):
    monkeypatch.setattr(exercises, "MAX_ROWS", 5)
    x = K.LoDTensor.from_lengths(np.ones((sum(lengths), 2)), [lengths])
    assert (
        exercises.batches_for("write_row_ids", x)["The start of your tensor"].x.lod.lengths.tolist() == kept
    )


def test_a_kernel_cannot_read_the_array_that_it_must_find():
    harness = exercises.EXERCISES["write_row_ids"].harness
    assert "offsets:" in harness and "row_ids:" not in harness


@pytest.mark.parametrize("lists", ["[]", "[[], []]", "[[[1], []], [[nan, 1e300]]]"])
def test_every_exercise_opens_on_an_odd_tensor(visit, lists):
    tab = visit(Link("GPU_threads", Source.of("lists", lists=lists, innermost="sequences")))
    for name in exercises.EXERCISES:
        assert tab.set("GPU_threads.op", name).problems() == []
        assert "should be" in tab.stage["markup"]
