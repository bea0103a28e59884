import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

import kernels as K
from kernels.backends.cpu import parallel
from kernels.ops.sequence_attention import cpu

from . import masked_attention as masked

X = K.LoDTensor([[1.0, 0], [0, 1], [1, 1], [2, 0], [1, 2]], [[0, 3, 5]])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", masked.SHAPES)
def test_the_tiles_agree_with_one_whole_mask(shape, dtype):
    masked.check_shape("cpu", shape, dtype)


def test_a_nan_never_reaches_a_row_that_cannot_see_it():
    masked.check_that_hidden_rows_cannot_poison("cpu")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_scores_too_large_for_exp_give_the_right_weights(dtype):
    masked.check_huge_scores("cpu", dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values_too_large_to_add_up_give_their_mean(dtype):
    masked.check_huge_values("cpu", dtype)


class CountedReads(np.ndarray):
    reads = 0

    def __getitem__(self, index):
        CountedReads.reads += 1
        return super().__getitem__(index)


@pytest.mark.parametrize("one_by_one", [False, True], ids=["finite", "after a NaN"])
def test_the_backward_pass_of_a_window_is_linear_in_the_length(one_by_one, monkeypatch):
    """The kernel's loops run as plain Python with no arithmetic, and their looks at the mask are counted."""
    nothing = lambda *arguments: True  # noqa: E731
    monkeypatch.setattr(cpu, "tiles", SimpleNamespace(**dict.fromkeys(vars(cpu.tiles), nothing)))
    monkeypatch.setattr(cpu, "simd", SimpleNamespace(aligned_zeros=lambda like, shape: np.zeros(shape)))
    monkeypatch.setattr(cpu, "scratch", lambda rows, cols, like: np.zeros((rows, cols)))
    monkeypatch.setattr(cpu, "small_product", nothing)
    monkeypatch.setattr(cpu, "panel_width", lambda like: 4)
    monkeypatch.setattr(cpu, "BLOCK", 8)

    def looks(rows):
        lod, x, CountedReads.reads = K.LoD([[0, rows]]), np.zeros((rows, 1, 1)), 0
        mask, saved = cpu.mask_for(lod, lod, True, 4), (x, x[:, 0], x[:, 0], x)
        inputs = x, x, x, mask.first.view(CountedReads), mask.stop.view(CountedReads), 1.0
        tasks = one_by_one, [0], [False], 0, 1
        cpu.attend_backward.py_func(inputs, lod.offsets, lod.offsets, saved, (x, x, x), *tasks)
        return CountedReads.reads

    assert looks(2000) < 10.5 * looks(200)


def test_threads_and_the_rest_of_the_batch_change_no_bit(monkeypatch):
    tensors = masked.draw([5, 1100, 0, 40], None, (2, 2, 4, 4), "float32")
    monkeypatch.setattr(parallel, "THREADS", 1)
    whole = masked.actual("cpu", *tensors, causal=True)
    np.testing.assert_allclose(whole[0], masked.expected(*tensors, causal=True)[0], atol=1e-5)
    monkeypatch.setattr(parallel, "THREADS", 5)
    monkeypatch.setattr(parallel, "MIN_SHARE", 1)
    shared = masked.actual("cpu", *tensors, causal=True)
    alone = masked.actual("cpu", *(x[3:] for x in tensors), causal=True)
    for one, many, part in zip(whole, shared, alone):
        np.testing.assert_array_equal(many, one)
        np.testing.assert_array_equal(part, one[-40:])


def test_memory_is_linear_in_a_sequences_length(monkeypatch):
    monkeypatch.setattr(parallel, "THREADS", 2)
    masked.actual("cpu", *masked.draw([2], None, (1, 1, 1, 1), "float32"))  # compiling
    tensors = masked.draw([4000], None, (1, 1, 64, 64), "float32")
    tracemalloc.start()
    try:
        masked.actual("cpu", *tensors, causal=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 6 * tensors[0].data.nbytes  # the results and vjp's copy are 5; the scores would be 62


@pytest.mark.parametrize("shape", ["a cache of keys", "two sides", "more queries than keys"])
def test_the_steps_show_the_mask_and_end_in_the_same_result(shape):
    *layout, settings = masked.SHAPES[shape]
    q, k, v, _ = masked.draw(*layout)
    steps, mask = K.attention_steps(q, k, v, **settings), masked.mask_of(q, k, **settings)
    assert (np.isfinite(steps["scores"].data) == mask[:, None]).all()
    assert ((steps["weights"].data > 0) == mask[:, None]).all()
    np.testing.assert_allclose(steps["weights"].data.sum(2)[:, 0], mask.any(1))
    np.testing.assert_allclose(steps["out"].data, K.sequence_attention(q, k, v, **settings).data, atol=1e-12)


def test_an_explanation_names_the_keys_seen_and_the_values_kept_out():
    cell = K.explain(K.sequence_attention, X, X, X, causal=True, window=1, cell=(3, 0))
    assert cell.value == 2
    assert (cell.reads["k"], cell.reads["v"], cell.blocked) == ([(3, 0), (3, 1)], [(3, 0)], {"v": [(2, 0)]})
    steps = K.trace(K.attention_steps, X, X, X, causal=True, scale=1)
    assert str(steps.explain("scores", (4, 3))) == "1 × (1 × 2 + 2 × 0) = 2"
    assert steps.explain("weights", (4, 3)).reads == {"scores": [(4, 3), (4, 4)]}


def shaped(*row, lod=((0, 3, 5),)):
    return K.LoDTensor(np.ones((5, *row)), lod)


@pytest.mark.parametrize(
    ("q", "v", "out"), [((), (), ()), ((1,), (3,), (3,)), ((4, 1), (3,), (4, 3)), ((1,), (1, 3), (3,))]
)
def test_the_result_has_the_axes_that_the_arguments_have(q, v, out):
    assert K.sequence_attention(shaped(*q), shaped(1), shaped(*v)).shape == (5, *out)


@pytest.mark.parametrize("op", [K.sequence_attention, K.attention_steps])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"k": X.data}, "k must be a LoDTensor"),
        ({"k": shaped(3)}, "q has width 2, but k has 3"),
        ({"q": shaped(1, 1, 2)}, "no batch axis"),
        ({"q": shaped(3, 2), "k": shaped(2, 2), "v": shaped(2, 2)}, "q has 3 heads, and k has 2"),
        ({"k": shaped(0, 2), "v": shaped(0, 2)}, "q has 1 heads, and k has 0"),
        ({"v": shaped(2, 2)}, "v has 2 heads, but k has 1"),
        ({"v": shaped(2, lod=[[0, 2, 5]])}, "must share k's"),
        ({"q": shaped(2, lod=[[0, 5]])}, "q has 1 sequences, but k has 2"),
        ({"window": -1}, "cannot be negative"),
        ({"window": 1.5}, "window must be an integer"),
        ({"window": (1, 2, 3)}, r"one number or \(left, right\)"),
        ({"window": (-2, 0)}, "-1 or None is no limit"),
        ({"window": (1.5, 0)}, "each side of window must be an integer"),
        ({"causal": "no"}, "causal must be True or False"),
        ({"scale": np.nan}, "scale must be finite"),
    ],
)
def test_arguments_that_do_not_fit_are_refused_by_name(op, changes, message):
    with pytest.raises((ValueError, TypeError), match=f"^sequence_attention: .*{message}"):
        op(**{"q": X, "k": X, "v": X} | changes)


def test_a_query_with_one_key_gives_its_score_no_gradient():
    _, grad_q, grad_k, _ = masked.actual("cpu", *masked.draw([20], None, (1, 1, 70, 70), "float32"), window=0)
    assert not grad_q.any() and not grad_k.any()
