"""Shapes chosen to reach every instantiation and every branch of the launch code, on a card or the shim."""

import numpy as np
import pytest
import scipy.sparse

import kernels as K
from kernels.autodiff.pullback import export
from kernels.backends.cuda import fold
from kernels.ops.context_projection import gpu as context_gpu
from kernels.ops.row_conv import gpu as row_conv_gpu
from tests.kernels.backends.cuda.compare import (
    assert_matches_reference,
    misaligned,
    normal,
    ragged,
    recurrent,
    results,
)
from tests.kernels.ops import masked_attention
from tests.kernels.ops.conformance.catalog import Case
from tests.kernels.ops.conformance.tensors import assert_same, dense, place, with_values

pytestmark = pytest.mark.gpu

MIXED = [0, 1, 70, 0, 0, 3, 33, 9, 0]
MANY_SHORT = [2, 0, 1, 3] * 70
CELLS = ("rnn", "gru", "lstm")


def row_conv(lengths, width, taps):
    return Case(K.row_conv, {"x": ragged(lengths, width), "filter": normal(taps, width)}, {})


def pool(lengths, width, mode):
    return Case(K.sequence_pool, {"x": ragged(lengths, width)}, {"mode": mode})


def context(lengths, width, length=4, start=-2):
    padding = normal(max(0, -start) + max(0, start + length - 1), width)
    attrs = {"context_length": length, "context_start": start}
    return Case(K.context_projection, {"x": ragged(lengths, width), "padding": padding}, attrs)


def expand(repeats, width):
    return Case(K.sequence_expand, {"x": normal(len(repeats), width)}, {"y": ragged(repeats, 1)})


@pytest.mark.parametrize("width", [3, 4])
@pytest.mark.parametrize("taps", [1, 2, 8, 9, 32, 33, 75])
def test_row_conv_takes_any_tap_count_in_packs_or_single_columns(taps, width):
    assert_matches_reference(row_conv(MIXED, width, taps))


@pytest.mark.parametrize("lengths", [[700], MANY_SHORT], ids=["one long", "many short"])
def test_row_conv_strips_ignore_boundaries_and_span_many_blocks(lengths):
    assert_matches_reference(row_conv(lengths, 5, 3))


def test_a_batch_that_overfills_the_card_gets_longer_strips_and_larger_groups(monkeypatch):
    monkeypatch.setattr(row_conv_gpu, "FULL_CARD", 6)
    monkeypatch.setattr(context_gpu, "FULL_CARD", 20)
    assert_matches_reference(row_conv(MIXED, 3, 3))
    assert_matches_reference(context(MIXED, 3))


@pytest.mark.parametrize("taps", [5, 12, 40])
def test_row_conv_keeps_a_nan_inside_its_sequence_and_its_taps(taps):
    case = row_conv([45, 2, 45], 2, taps)
    case.inputs["x"].data[45:47] = [np.nan, np.inf]
    case.inputs["filter"][-1, 0] = np.inf
    with np.errstate(invalid="ignore"):
        assert_matches_reference(case)


@pytest.mark.parametrize("mode", ["sum", "mean", "sqrt", "max", "first", "last"])
@pytest.mark.parametrize(
    ("lengths", "width"),
    [([0, 600, 1, 0, 65], 1), ([0, 600, 1], 4), ([64, 0, 65, 1], 9), ([130, 0], 32), (MANY_SHORT, 2)],
    ids=["teams", "teams of packs", "columns", "packs", "many short"],
)
def test_pooling_cuts_long_sequences_into_pieces(lengths, width, mode):
    assert_matches_reference(pool(lengths, width, mode))


@pytest.mark.parametrize("width", [1, 9])
def test_folds_go_as_many_levels_deep_as_a_sequence_needs(width, monkeypatch):
    monkeypatch.setattr(fold, "ROWS_A_THREAD", 2)
    lengths = [3, 0, 300, 17]
    for case in pool(lengths, width, "mean"), pool(lengths, width, "max"), expand(lengths, width):
        assert_matches_reference(case)
    assert_matches_reference(Case(K.sequence_softmax, {"x": ragged(lengths, width)}, {}))


@pytest.mark.parametrize("width", [3, 12])
def test_the_earliest_maximum_or_nan_wins_across_pieces_and_teams(width):
    case = pool([700, 5], width, "max")
    x = case.inputs["x"].data
    x[[71, 72, 77, 650], 0] = 9
    x[[3, 522, 523, 690], 1] = np.inf, np.nan, np.nan, np.nan
    x[:, 2] = -np.inf
    assert_matches_reference(case)


@pytest.mark.parametrize(("lengths", "width"), [([1500, 0, 2], 1), ([70, 1], 10), (MANY_SHORT, 1)])
def test_softmax_of_long_and_of_many_sequences_does_not_overflow(lengths, width):
    x = ragged(lengths, width)
    assert_matches_reference(Case(K.sequence_softmax, {"x": x.with_data(x.data.round(0) + 1000)}, {}))


@pytest.mark.parametrize("width", [3, 8])
@pytest.mark.parametrize(("length", "start"), [(4, -2), (1, 0), (3, -40), (2, 5)])
def test_context_windows_in_packs_or_single_columns(length, start, width):
    assert_matches_reference(context(MIXED, width, length, start))


@pytest.mark.parametrize("width", [3, 16])
@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int16", "float16", "int32", "float32", "int64", "float64"]
)
def test_gather_moves_any_dtype_bit_for_bit(dtype, width):
    bits = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 256, (116, width * 8), np.uint8)
    x = K.LoDTensor.from_lengths(bits.view(dtype)[:, :width], [MIXED])
    expected = np.ones((len(x), 70, width), dtype)
    expected[x.lod.row_ids, x.lod.positions] = x.data
    assert K.sequence_pad(x.to("gpu"), 1)[0].get().tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "case",
    [
        row_conv(MIXED, 4, 3),
        row_conv(MIXED, 4, 9),
        pool(MIXED, 4, "max"),
        context(MIXED, 4),
        expand(MIXED, 4),
    ],
    ids=lambda case: case.call.__name__,
)
def test_a_contiguous_view_that_is_misaligned_is_read_a_column_at_a_time(case):
    assert_matches_reference(case, misaligned)


@pytest.mark.parametrize(
    "case",
    [
        row_conv([3, 2], 4, 3),
        pool([3, 2], 4, "mean"),
        context([3, 2], 4),
        expand([3, 2], 4),
        Case(K.mul, {"a": normal(4, 4), "b": normal(4, 4), "c": scipy.sparse.csr_matrix(np.eye(4))}, {}),
        Case(K.mul, {"a": scipy.sparse.csc_matrix(np.eye(4)), "b": normal(4, 4)}, {}),
    ],
    ids=lambda case: case.call.__name__,
)
def test_any_one_buffer_of_a_call_may_be_misaligned_outputs_included(case):
    with K.call_log() as calls:
        case.run("reference")
    assert calls
    for call in calls:
        given = {name: export(buffer.tensor) for name, buffer in (call.inputs | call.outputs).items()}

        def calc(backend, odd=None, call=call, given=given):
            function = K.Function(call.name, backend, **call.settings)
            tensors = {name: place(with_values(tensor, np.array), backend) for name, tensor in given.items()}
            if odd:
                tensors[odd] = misaligned(tensors[odd])
            buffers = {name: K.BufferArg(tensors[name]) for name in call.inputs}
            buffers |= {name: K.BufferArg(tensors[name], K.ADD_TO) for name in call.outputs}
            sides = function.signature.inputs, function.signature.outputs
            function.calc(*([buffers.get(arg.name) for arg in side] for side in sides))
            return tensors

        expected = calc("reference")
        for odd in given:
            for name, actual in calc("gpu", odd).items():
                assert_same(actual, expected[name], f"{call.name}: {name}, with {odd} misaligned")


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("hidden", [32, 33, 64, 65], ids="hidden {}".format)
def test_recurrent_layers_at_the_edges_of_each_path(cell, hidden):
    assert_matches_reference(recurrent(cell, [1, 0, 3, 1, 2], hidden, reverse=hidden % 2 == 0))


@pytest.fixture(params=["all steps in one launch", "one step a launch"])
def either_path(request, monkeypatch):
    """Sends small layers, which the reference can follow quickly, down each path."""
    if request.param == "one step a launch":
        monkeypatch.setattr("kernels.ops.recurrent.gpu.UNITS", (0,))


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(
    "lengths", [[60, 2], [2, 0, 1, 3] * 12, [0, 0], []], ids=["long", "many", "empty", "none"]
)
def test_recurrent_layers_over_many_steps_and_many_groups(cell, lengths, either_path):
    assert_matches_reference(recurrent(cell, lengths, 5, reverse=True))
    assert_matches_reference(recurrent(cell, lengths, 5, boot=False), dtypes=["float32"])


@pytest.mark.parametrize("cell", CELLS)
def test_a_nan_stays_out_of_the_other_sequences_of_its_group(cell, either_path):
    case = recurrent(cell, [3, 4, 0, 2], 5)
    case.inputs["x"].data[4, 0] = np.nan
    assert_matches_reference(case)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("used", [0, -1], ids=["out", "final state"])
def test_a_loss_may_use_only_one_result_of_a_layer(cell, used, either_path):
    case = recurrent(cell, [3, 0, 2], 5)
    assert_matches_reference(Case(lambda **given: case.call(**given)[used], case.inputs, case.attrs))


def untidy(form, shape):
    """A matrix with unsorted indices, an entry stored twice, a stored zero and an empty line."""
    major = shape[form == "csc"]
    indptr = np.array([0, 4, 4, *[6] * (major - 2)])
    parts = np.array([1.0, 2, 3, 0, 5, 6]), np.array([3, 0, 3, 1, 2, 0]), indptr
    return getattr(scipy.sparse, f"{form}_matrix")(parts, shape)


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("which", "abc")
def test_an_untidy_sparse_matrix_is_multiplied_and_left_as_it_was(which, form):
    operands = {"a": normal(5, 4), "b": normal(4, 6), "c": normal(5, 6)}
    host = operands[which] = untidy(form, operands[which].shape)
    expected = dense(operands["c"]) + dense(operands["a"]) @ dense(operands["b"])
    given = {name: place(operand, "gpu") for name, operand in operands.items()}
    actual = dense(K.mul(**given))
    stored = dense(type(host)((np.ones(6), host.indices, host.indptr), host.shape)) > 0
    np.testing.assert_allclose(actual, expected * stored if which == "c" else expected, atol=1e-12)
    for part in ("data", "indices", "indptr"):
        assert getattr(given[which], part).tolist() == getattr(host, part).tolist()


@pytest.mark.parametrize("inner", [1, 37, 72])
def test_a_product_into_a_sparse_pattern_in_packs_or_single_columns(inner):
    pattern = scipy.sparse.csr_matrix(normal(9, 11) * (normal(9, 11, seed=2) > 0))
    inputs = {"a": normal(9, inner), "b": normal(inner, 11), "c": pattern}
    assert_matches_reference(Case(K.mul, inputs, {"scale_ab": 2.0, "scale_t": -0.5}))


def test_scaling_a_product_by_zero_keeps_its_nan():
    a, b = place(np.array([[np.nan], [1.0]]), "gpu"), place(np.ones((1, 1)), "gpu")
    np.testing.assert_array_equal(dense(K.mul(a, b, scale_ab=0.0)), [[np.nan], [0.0]])


@pytest.mark.parametrize(
    "case",
    [row_conv([900, 40], 8, 5), pool([3000], 4, "mean"), context(MANY_SHORT, 4), expand([2000, 3], 4)]
    + [recurrent("lstm", [5, 9, 2] * 3, hidden) for hidden in (8, 70)],
    ids=lambda case: case.call.__name__,
)
def test_gradients_are_the_same_bit_for_bit_on_every_run(case):
    case = case.changed(lambda values: values.astype("float32"))
    first, second = results(case.run("gpu")), results(case.run("gpu"))
    assert all(first[name].tobytes() == second[name].tobytes() for name in first)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", masked_attention.SHAPES)
def test_attention_takes_any_lengths_heads_and_widths(shape, dtype):
    masked_attention.check_shape("gpu", shape, dtype)


def test_attention_survives_huge_numbers_and_hidden_nans():
    masked_attention.check_huge_scores("gpu", "float32")
    masked_attention.check_huge_values("gpu", "float32")
    masked_attention.check_that_hidden_rows_cannot_poison("gpu")
