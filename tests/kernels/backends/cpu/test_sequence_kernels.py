"""What the fast kernels add to the reference: shares, pieces, strips, panels and partial registers."""

from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse

import kernels as K
from kernels.backends.cpu import parallel, simd
from kernels.ops.gather import cpu as gather_cpu
from kernels.ops.gather.op import FILL, RowMap, gather
from kernels.ops.sequence_pool.cpu import BLOCK_ROWS
from kernels.ops.sequence_pool.op import MODES
from kernels.tensor.sparse import as_sparse
from tests.kernels.ops.conformance.catalog import Case

from .replay import SHAPES, check_case, check_shape


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("kernels.ops.mul.cpu.SMALLEST_BLOCK", 1)
    monkeypatch.setattr("kernels.ops.mul.cpu_sparse.SMALLEST_PANEL", 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_shared_work_matches_the_reference_in_both_modes(shape, dtype, three_threads, small_blocks):
    check_shape(shape, dtype)


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("rows", [[0], [25], [59], [10, 50], list(range(20)), list(range(60))], ids=str)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 7.0])
def test_nan_infinity_and_ties_survive_cutting_a_sequence_into_pieces(value, rows, width, three_threads):
    x = K.LoDTensor.from_lengths(np.random.default_rng(0).standard_normal((64, width)), [[2, 60, 2]])
    x[1][rows, 0] = value
    check_case(Case(K.sequence_softmax, {"x": x}, {}), "softmax")
    for mode in "max", "mean":
        check_case(Case(K.sequence_pool, {"x": x}, {"mode": mode}), mode)


@pytest.mark.parametrize("width", [1, 33])
@pytest.mark.parametrize("tap", range(6))
def test_an_infinite_weight_does_not_reach_the_rows_whose_window_it_is_outside(tap, width):
    x, filter = K.LoDTensor.from_lengths(np.ones((21, width)), [[1, 2, 3, 4, 11]]), np.ones((6, width))
    filter[tap] = np.inf
    check_case(Case(K.row_conv, {"x": x, "filter": filter}, {}), "row_conv")


@pytest.mark.parametrize("width", [2, 33])
@pytest.mark.parametrize("wanted", range(2))
@pytest.mark.parametrize("op", [K.row_conv, lambda x, padding: K.context_projection(x, 4, -2, padding)])
def test_each_gradient_is_the_same_when_asked_for_alone(op, wanted, width):
    rng = np.random.default_rng(0)
    args = [
        K.LoDTensor(rng.standard_normal((150, width)), [[0, 70, 71, 150]]),
        rng.standard_normal((3, width)),
    ]
    out, pullback = K.vjp(op, *args)
    _, alone = K.vjp(lambda arg: op(*args[:wanted], arg, *args[wanted + 1 :]), args[wanted])
    np.testing.assert_array_equal(alone(out)[0], pullback(out)[wanted])


def test_a_million_float32_rows_are_summed_without_drift():
    rows, tenth = 1_000_000, float(np.float32(0.1))
    x = K.LoDTensor(np.full((rows, 1), 0.1, np.float32), [[0, rows]])
    ones, one = np.ones_like(x.data), np.ones((1, 1), np.float32)
    grad_filter = K.vjp(K.row_conv, x, one)[1](ones)[1]
    [grad_row] = K.vjp(lambda row: K.sequence_expand(row, x), one)[1](x.data)
    for total in K.sequence_pool(x, "sum"), grad_filter, grad_row:
        np.testing.assert_allclose(total, rows * tenth, rtol=1e-6)
    np.testing.assert_allclose(K.sequence_softmax(x).data, 1 / rows, rtol=1e-6)


def test_a_large_batch_matches_numpy_and_scipy():
    rng = np.random.default_rng(0)
    lod = K.LoD.from_lengths([[*rng.integers(1, 9, 2000), 20_000, *rng.integers(1, 9, 2000)]])
    data, filter = rng.standard_normal((lod.rows, 37)), rng.standard_normal((5, 37))
    x, starts, left = K.LoDTensor(data, lod), lod.offsets[:-1], lod.lengths[lod.row_ids] - lod.positions
    windows = [np.roll(data, -tap, 0) * (left > tap)[:, None] for tap in range(5)]
    powers = np.exp(data)
    bags = scipy.sparse.csr_array(
        (data[:, 0], rng.integers(0, lod.rows, lod.rows), lod.offsets.copy()), (4001, lod.rows)
    )
    pooled = np.add.reduceat(data, starts)
    out, pullback = K.vjp(K.row_conv, x, filter)
    for actual, expected in [
        (out, sum(map(np.multiply, windows, filter))),
        (pullback(powers)[1], [(window * powers).sum(0) for window in windows]),
        (K.context_projection(x, 5, 0), np.hstack(windows)),
        (K.sequence_pool(x, "sum"), pooled),
        (K.sequence_pool(x, "max"), np.maximum.reduceat(data, starts)),
        (K.sequence_softmax(x), powers / np.add.reduceat(powers, starts)[lod.row_ids]),
        (K.sequence_expand(pooled, x), pooled[lod.row_ids]),
        (K.mul(bags, data), bags @ data),
        (K.mul(bags, pooled, trans_a=True), bags.T @ pooled),
        (K.mul(data.T, bags, trans_b=True), (bags @ data).T),
    ]:
        assert np.abs(np.asarray(actual) - expected).max() < 1e-9


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_width_and_length_around_a_span_or_a_block_is_exact(dtype):
    rng = np.random.default_rng(0)
    lod = K.LoD.from_lengths([[BLOCK_ROWS * blocks + extra for blocks in (1, 2) for extra in (-1, 0, 1)]])
    starts = lod.offsets[:-1]
    bags = scipy.sparse.csr_array(
        (rng.integers(-3, 4, lod.rows).astype(dtype), rng.permutation(lod.rows), lod.offsets.copy())
    )
    for width in range(1, 9 * simd.REGISTER_BYTES // 4 + 2):
        data = rng.integers(-99, 99, (lod.rows, width)).astype(dtype)
        x, sums = K.LoDTensor(data, lod), np.add.reduceat(data, starts)
        np.testing.assert_array_equal(K.sequence_pool(x, "sum"), sums)
        np.testing.assert_array_equal(K.sequence_pool(x, "max"), np.maximum.reduceat(data, starts))
        np.testing.assert_array_equal(K.mul(bags, data, sums, 2.0, 3.0), 2 * (bags @ data) + 3 * sums)


@pytest.mark.parametrize("mode", MODES)
def test_one_sequence_gives_the_same_answer_whole_and_in_pieces(mode, request):
    x = K.LoDTensor(np.random.default_rng(0).integers(0, 5, (50, 3)).astype(float), [[0, 50]])

    def run():
        out, pullback = K.vjp(K.sequence_pool, x, mode)
        return out.tolist(), pullback(out)[0].tolist()

    whole = run()
    request.getfixturevalue("three_threads")
    assert run() == whole


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "i4", "f4", "i8", "u8", "f8", "g"])
def test_rows_of_any_dtype_are_moved_exactly(dtype, three_threads):
    x = np.random.default_rng(0).integers(0, 100, (5, 3)).astype(dtype)
    expected = np.r_[x, np.ones((1, 3), dtype)][[4, -1, 0, 0, 2, -1]]
    np.testing.assert_array_equal(gather(x, RowMap([4, FILL, 0, 0, 2, FILL], 5), 1), expected, strict=True)
    assert len(gather_cpu.copy_rows.signatures) <= 4  # two floats and two kinds of word


def test_the_counting_sort_inverts_a_map_as_the_stable_sort_does():
    row_map = RowMap(np.random.default_rng(0).integers(FILL, 30, 80), 33)
    copies, offsets = gather_cpu.invert(row_map.index, 33)
    assert (copies.tolist(), offsets.tolist()) == (row_map.copies.tolist(), row_map.copies_lod.tolist()[0])


def test_every_sequence_is_in_exactly_one_share_or_cut_into_pieces_that_have_rows(three_threads):
    rng = np.random.default_rng(0)
    for _ in range(300):
        lengths = rng.choice([0, 0, 1, 2, 5, 40, 300], rng.integers(0, 12))
        offsets = K.LoD.from_lengths([lengths]).offsets
        runs, long = parallel.split_sequences(offsets, work=rng.integers(0, 500))
        whole = [seq for bounds in runs for share in pairwise(bounds) for seq in range(*share)]
        assert sorted([*whole, *long]) == list(range(len(lengths)))
        for seq, bounds in long.items():
            assert [bounds[0], bounds[-1]] == offsets[seq : seq + 2].tolist() and min(np.diff(bounds)) > 0


def test_one_long_sequence_is_shared_by_every_thread(three_threads):
    offsets = np.array([0, 1, 901, 902])
    assert parallel.split_sequences(offsets, work=902)[1] == {1: [1, 301, 601, 901]}


@pytest.mark.parametrize("bad", [-1, 3, 2**31 - 1, -(2**31)])
@pytest.mark.parametrize("width", [1, 5])
@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.csc_array])
def test_a_bad_index_is_refused_and_so_is_one_spoilt_during_the_call(form, width, bad):
    matrix, memory = form(np.ones((3, 3))), np.full((5, width), np.nan)
    memory[1:4] = 1
    borrowed = as_sparse("mul", "a", matrix, borrow=True)
    _, pullback = K.vjp(lambda b: K.mul(matrix, b), memory[1:4])
    matrix.indices[4] = bad
    with pytest.raises(ValueError, match=f"{bad}, out of range"):
        K.mul(matrix, memory[1:4])
    with pytest.raises(IndexError, match="out of range"):
        K.mul(borrowed, memory[1:4])
    assert (pullback(np.ones((3, width)))[0] == 3).all()  # a backward pass has its own copy


@pytest.mark.parametrize("width", [0, 1, 5])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_bad_index_is_named_on_either_side_and_in_any_threads_share(three_threads, width, dtype):
    matrix = scipy.sparse.csr_array(np.ones((40, 70)))
    matrix.indices = matrix.indices.astype(dtype)
    matrix.indices[-1] = bad = 70 if dtype is np.int32 else 2**32 + 1
    with pytest.raises(ValueError, match=f"a stores an entry at column {bad}"):
        K.mul(matrix, np.ones((70, width)))
    with pytest.raises(ValueError, match=f"b stores an entry at column {bad}"):
        K.mul(np.ones((width, 40)), matrix)


def test_a_sparse_row_longer_than_a_block_times_a_vector(three_threads):
    rng = np.random.default_rng(0)
    dense = rng.integers(-3, 4, (9, 5000)) * (rng.random((9, 5000)) < rng.choice([0, 0.01, 0.3, 1], (9, 1)))
    vector = rng.integers(-3, 4, (5000, 1)).astype(np.float32)
    assert (K.mul(scipy.sparse.csr_array(dense, dtype=np.float32), vector) == dense @ vector).all()
