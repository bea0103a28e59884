"""The counts of launches, threads and bytes, against plans of the batches themselves."""

import tracemalloc

import numpy as np
import pytest

from lodviz.views.gpu_threads.counts import OPS, Counts, OpSizes, count_layouts, count_tables

BATCHES = {  # lengths, width, hidden
    "small": ([2, 3, 1], 1, 3),
    "with empty sequences": ([0, 5, 0, 2] * 9, 5, 40),
    "pooled in pieces, and walked in several launches": ([700, 3, 256, 257, 0, 1] * 3, 3, 70),
    "a product cut into strips": ([7, 30, 2] * 20, 600, 100),
    "only empty sequences": ([0, 0, 0], 2, 2),
    "no sequence": ([], 2, 2),
}


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("batch", BATCHES)
def test_padded_and_looped_counts_are_those_of_really_padding_and_looping(op, batch):
    lengths, width, hidden = BATCHES[batch]
    lengths, call = np.array(lengths, np.int64), OpSizes(op, width, 2, hidden)
    counts = count_layouts(call, lengths)
    assert counts["Padded"] == Counts.of(call.plan(np.full_like(lengths, lengths.max(initial=0))))
    alone = [Counts.of(call.plan(np.array([length]))) for length in lengths]
    assert counts["Looped"] == Counts(*map(sum, zip(*alone)))


def test_the_worked_example_by_hand():
    _, counts, caveat, bounds = count_tables(OpSizes("row_conv", 1, 2, 3), np.array([2, 3, 1]))
    assert counts.columns["Launches"] == ["1", "1", "3"]
    assert counts.columns["Idle threads"] == ["58", "55", "186"]
    # x, out and row_ids have 6 numbers each, the offsets 4 and the filter 2.
    assert counts.columns["Bytes"][0] == "96 B"
    assert (bounds.columns["Bandwidth"][0], bounds.columns["Ragged: at least"][0]) == ("100 GB/s", "0.96 ns")
    assert "not a timing" in caveat.markdown


@pytest.mark.parametrize("op", OPS)
def test_ten_billion_padded_rows_are_counted_without_being_laid_out(op):
    tracemalloc.start()
    try:
        counts = count_layouts(OpSizes(op, 1, 2, 3), np.array([100_000] + [1] * 99_999))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert counts["Padded"].bytes > 4 * 10**10
    assert peak < 50e6
