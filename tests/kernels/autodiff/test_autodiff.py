import gc
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernels as K
from kernels import record, value_of

X = K.LoDTensor(np.arange(1.0, 6.0)[:, None], [[0, 3, 5]])
RNG = np.random.default_rng(0)


def doubling(x, h):
    h = 2 * h + x
    return h, h


@pytest.mark.parametrize(
    "f",
    [
        lambda a, b: a @ a.T + (b * b).sum(),
        lambda a, b: np.tanh(np.ones((2, 3)) - a) / (2 + b[0]),
        lambda a, b: (a[[0, 0, 1]] @ b, b @ a.T, b @ b),
        lambda a, b: (a.mean(axis=1, keepdims=True) * b, a.reshape(3, 2)[1, 1], -(b**3)),
        lambda a, b: (abs(a) * np.sin(b), np.cos(a), K.abs(b), np.maximum(a, b), K.minimum(0.2, a)),
        lambda a, b: (K.maximum(a, a), np.sum(a * (a > 0), axis=0), np.mean(a, axis=(0, 1)), a * (b != b)),
        lambda a, b: (a, a, 1 / (5 + b)),
        lambda a, b: K.LoDTensor.from_sequences([a, a * b])[[1, 0]] @ b,
    ],
)
def test_dense_arithmetic_has_the_right_gradient(f):
    assert K.gradcheck(f, RNG.standard_normal((2, 3)), RNG.random(3))


def test_one_array_given_as_two_arguments_collects_both_gradients():
    w, b, state = RNG.standard_normal((4, 1)), RNG.standard_normal(4), RNG.standard_normal((2, 1))
    assert K.gradcheck(lambda w, b, state: K.lstm(X, w, w, b, b, state, state), w, b, state)


def test_gradcheck_names_the_cell_of_a_wrong_gradient():
    def wrong_square(a):
        value = value_of(a)
        return record([a], [value**2], lambda grad, target: target.add(grad * value * [2, 2.001]))[0]

    with pytest.raises(AssertionError, match=r"cell \(1,\) of argument 0"):
        K.gradcheck(wrong_square, np.array([1.0, 2.0]))


def test_lod_reset_shares_memory_and_its_gradient_has_the_old_lod():
    out, pullback = K.vjp(lambda x: K.lod_reset(x, target_lod=[0, 1, 5]), X)
    cotangent = out.with_data(np.ones((5, 1)))
    [grad] = pullback(cotangent)
    assert np.shares_memory(out.data, X.data) and not np.shares_memory(grad.data, cotangent.data)
    assert grad.lod == X.lod
    with pytest.raises(ValueError, match="cotangent has the LoD"):
        pullback(X)


def test_a_pullback_can_be_called_again_and_never_changes_its_cotangent():
    _, pullback = K.vjp(lambda a: a + a + a, np.ones(2))
    cotangent = np.array([1.0, 2.0])
    assert pullback(cotangent)[0].tolist() == pullback(cotangent)[0].tolist() == [3, 6]


def test_settings_get_no_gradient_and_unused_tensors_get_zeros():
    _, pullback = K.vjp(lambda x, mode, unused: K.sequence_pool(x, mode), X, "sum", np.ones(2, np.float32))
    _, mode, unused = pullback(np.ones((2, 1)))
    assert (mode, unused.tolist(), unused.dtype) == (None, [0, 0], np.float32)


@pytest.mark.parametrize(
    "f", [np.asarray, np.sinh, lambda a: K.vjp(K.tanh, a), lambda a: K.vjp(lambda b: a * b, 1.0)]
)
def test_a_gradient_is_never_lost_silently(f):
    with pytest.raises((TypeError, ValueError), match=r"gradient|cannot be used|first-order"):
        K.vjp(f, np.ones(2))


def test_the_tape_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        out, pullback = K.vjp(lambda x: K.tanh(K.row_conv(x, [[1.0]]) * x), X)
        memory = weakref.ref(out.data)
        del out, pullback
        assert memory() is None
    finally:
        gc.enable()


def test_a_shared_weight_is_assigned_once_and_then_added_to():
    _, pullback = K.vjp(
        lambda U: K.dynamic_rnn(lambda x, h: (h @ U + x,) * 2, X, np.ones((2, 1)))[0], [[2.0]]
    )
    with K.call_log() as calls:
        pullback(np.ones((5, 1)))
    modes = [c.outputs["out"].mode for c in calls if c.name == "mul" and c.settings["trans_a"]]
    assert modes == [K.ASSIGN_TO, K.ADD_TO, K.ADD_TO]


def test_boot_and_final_states_are_in_the_callers_order():
    x = K.LoDTensor([4.0, 5, 1, 2, 3], [[0, 2, 2, 5]])
    assert K.dynamic_rnn(doubling, x, [10, 7, 100])[1].tolist() == [53, 7, 811]


def test_a_reversed_rnn_starts_at_each_sequences_own_end():
    out, _ = K.dynamic_rnn(lambda x, h: doubling(x + 1, h), X, np.zeros((2, 1)), reverse=True)
    assert out[1].ravel().tolist() == [17, 6]


def test_an_rnn_over_final_states_climbs_a_nested_tensor():
    x = K.LoDTensor([1.0, 2, 3, 4, 5], [[0, 2, 3], [0, 2, 3, 5]])
    _, sentences = K.dynamic_rnn(doubling, x, np.zeros(3))
    assert sentences.tolist() == [[4, 3], [13]]
    assert K.dynamic_rnn(doubling, sentences, np.zeros(2))[1].tolist() == [11, 13]


def test_a_step_that_works_in_place_spoils_neither_outputs_nor_boot():
    def step(x, h):
        h += x
        return h, h

    boot = np.zeros((2, 1))
    assert K.dynamic_rnn(step, X, boot)[0].data.ravel().tolist() == [1, 3, 6, 4, 9]
    assert not boot.any()


@pytest.mark.parametrize(
    ("step", "inputs", "rows", "message"),
    [
        (doubling, X, 3, "there are 2 sequences"),
        (doubling, (X, K.lod_reset(X, [0, 2, 5])), 2, "must share one LoD"),
        (lambda x, h: (np.ones((2, 1)), h), X, 2, "at step 2, the step function returned 2 rows, but 1"),
        (lambda x, h: h + x, X, 2, "must return a pair"),
        (lambda x, h: (h, h * np.ones(4)), X, 2, "the same at every step"),
    ],
)
def test_dynamic_rnn_refuses_what_does_not_line_up(step, inputs, rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        K.dynamic_rnn(step, inputs, np.zeros((rows, 1)))


def test_a_long_sequence_needs_no_recursion_and_linear_memory():
    def peak(steps):
        x = K.LoDTensor(np.ones((steps, 8)), [[0, steps]])
        tracemalloc.start()
        _, pullback = K.vjp(lambda x: K.dynamic_rnn(lambda x, h: (h + x,) * 2, x, np.zeros((1, 8)))[0], x)
        [grad] = pullback(x)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert grad.data[:, 0].tolist() == list(range(steps, 0, -1))
        return used

    assert peak(4000) < 2.3 * peak(2000)  # quadratic growth would give 4


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_a_fused_cell_equals_the_same_cell_as_a_step_function(cell, reverse):
    H, height = 3, {"rnn": 3, "gru": 9, "lstm": 12}[cell]

    def unrolled(x, w_ih, w_hh, b_ih, b_hh, h0):
        def step(x, state):
            h, c = state
            a, b = x @ w_ih.T + b_ih, h @ w_hh.T + b_hh
            blocks = [(a + b)[:, start : start + H] for start in range(0, height, H)]
            if cell == "rnn":
                h = K.tanh(blocks[0])
            elif cell == "gru":
                r, z = map(K.sigmoid, blocks[:2])
                h = (1 - z) * K.tanh(a[:, 2 * H :] + r * b[:, 2 * H :]) + z * h
            else:
                c = K.sigmoid(blocks[1]) * c + K.sigmoid(blocks[0]) * K.tanh(blocks[2])
                h = K.sigmoid(blocks[3]) * K.tanh(c)
            return h, (h, c)

        out, (h_n, _) = K.dynamic_rnn(step, x, (h0, np.zeros((4, H))), reverse)
        return out, h_n

    x = K.LoDTensor(RNG.standard_normal((9, 2)), [[0, 2, 2, 8, 9]])
    args = [x, *(RNG.standard_normal(shape) for shape in [(height, 2), (height, H), height, height, (4, H)])]
    cotangent = RNG.standard_normal((9, H)), RNG.standard_normal((4, H))
    runs = [K.vjp(f, *args) for f in (unrolled, lambda *a: getattr(K, cell)(*a, reverse=reverse)[:2])]
    for ours, fused in zip(*[(*out, *pullback(cotangent)) for out, pullback in runs], strict=True):
        np.testing.assert_allclose(ours, fused, atol=1e-12)


W = RNG.standard_normal((1, 1))
READ_THEIR_RESULT = {
    "tanh": lambda x: K.tanh(K.sequence_pool(x, "mean")),
    "softmax": K.sequence_softmax,
    "max": lambda x: K.sequence_pool(x, "max"),
    "rnn": lambda x: K.rnn(x, W, W, W[0], W[0])[0],
    "a view": lambda x: K.exp(x).data[1:].T,
    "an operand of *": lambda x: ((h := x + 1), h * h),
    "an operand of @": lambda x: ((h := x.data + 1), h @ h.T),
    "an operand of mul": lambda x: ((h := x.data + 1), K.mul(h, h, trans_b=True)),
    "an argument": lambda x: (K.lod_reset(x, [0, 5]), x**3),
    "a constant": lambda x: ((filter := np.ones((2, 1))), K.row_conv(x, filter)),
    "a rule of one's own": lambda x: record(
        [x.data], [e := np.exp(value_of(x.data))], lambda g, t: t.add(g * e)
    )[0],
}


@pytest.mark.parametrize("name", READ_THEIR_RESULT)
def test_editing_a_result_never_changes_a_gradient(name):
    out, pullback = K.vjp(READ_THEIR_RESULT[name], X * 0.1)
    results = out if isinstance(out, tuple) else [out]
    cotangents = [RNG.standard_normal(result.shape) for result in results]
    cotangent = cotangents if isinstance(out, tuple) else cotangents[0]
    before = pullback(cotangent)[0].tolist()
    for result in results:
        K.data_of(result)[...] -= 1
    assert pullback(cotangent)[0].tolist() == before


def test_a_result_that_no_rule_reads_is_not_copied():
    inside = []
    out, _ = K.vjp(lambda x: inside.append(K.row_conv(x, W) + 1) or inside[0], X)
    assert out.data is value_of(inside[0].data)


def accumulating(x, w, traced_input):
    def step(x_t, h):
        y = h @ w + h * w[0]
        h += x_t
        h *= 0.5
        return y, h

    return K.dynamic_rnn(step, x if traced_input else X, np.ones((2, 1)))


@pytest.mark.parametrize("traced_input", [True, False])
def test_a_step_that_works_in_place_has_the_right_gradient(traced_input):
    assert K.gradcheck(accumulating, X, W, traced_input)


def test_an_update_in_place_that_would_be_lost_is_refused():
    def step(x_t, h):
        np.add(h, x_t, out=h)
        return h, h

    with pytest.raises(TypeError, match=r"Write h = h \+ x"):
        K.vjp(lambda x: K.dynamic_rnn(step, x, np.zeros((2, 1))), X)
    with pytest.raises(TypeError, match="not in place"):
        K.vjp(lambda x: step(x, np.zeros(1)), np.ones(1))


def test_a_step_is_called_once_a_step_and_may_branch_and_reuse_a_buffer():
    sizes, scale = [], np.zeros(1)

    def step(x_t, h):
        sizes.append(len(h))
        scale[:] = len(sizes)
        return (x_t * scale if value_of(x_t)[0, 0] != 2 else np.zeros(h.shape)), h

    out, pullback = K.vjp(lambda x: K.dynamic_rnn(step, x, np.zeros((2, 1)))[0], X)
    assert (sizes, out.data.ravel().tolist()) == ([2, 2, 1], [1, 0, 9, 4, 0])
    assert pullback(np.ones((5, 1)))[0].data.ravel().tolist() == [1, 0, 3, 1, 0]


@pytest.mark.parametrize("size", [1e-25, 1e25])
def test_a_quotients_gradient_is_finite_wherever_it_fits(size):
    a = np.float32([size])
    grads = K.vjp(lambda a, b: a / b, a, a)[1](np.ones(1))
    np.testing.assert_allclose(np.ravel(grads), [1 / size, -1 / size], rtol=1e-6)


def test_a_product_is_as_quiet_and_as_obedient_to_the_backend_as_mul(recwarn):
    huge = np.full((2, 2), 1e300)
    out, pullback = K.vjp(lambda a: a @ a, huge)
    assert np.isinf([out, pullback(huge)[0]]).all() and not recwarn
    with K.backend("reference"), K.call_log() as calls:
        K.vjp(lambda a: a @ a, np.eye(2))[1](np.eye(2))
    assert [(call.name, call.backend) for call in calls] == [("mul", "reference")] * 3


def test_a_pullback_starts_from_nothing_after_an_error_and_on_any_thread():
    failures = [ZeroDivisionError]

    def backward(grad_out, x):
        if failures:
            raise failures.pop()
        return (2 * grad_out,)

    double = K.custom_op(lambda x: 2 * x, backward)
    _, pullback = K.vjp(lambda x: double(y := 3 * x) + y + x, np.ones(50_000))
    with pytest.raises(ZeroDivisionError):
        pullback(np.ones(50_000))
    with ThreadPoolExecutor(4) as threads:
        grads = threads.map(lambda scale: pullback(np.full(50_000, scale))[0], range(20))
        assert [set(grad.tolist()) for grad in grads] == [{10 * scale} for scale in range(20)]
