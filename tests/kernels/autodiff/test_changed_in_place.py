"""An array that changes between `vjp` and its pullback never gives a wrong gradient."""

import numpy as np
import pytest
import scipy.sparse

import kernels as K
from kernels.autodiff import watch

CHANGED = "was changed in place"


def batch(rows=6, width=3, dtype=np.float32):
    return K.LoDTensor(np.random.default_rng(0).random((rows, width)).astype(dtype) + 1, [[0, 2, rows]])


@pytest.mark.parametrize(
    "f",
    [
        K.row_conv,
        K.mul,
        lambda x, w: x.data @ w,
        lambda x, w: x * w[0],
        lambda x, w: K.log(x) + K.sin(w[:1].T).T,
        lambda x, w: x**2 / w[1],
        lambda x, w: K.rnn(x, w, w, w[0], w[1])[0],
        K.custom_op(np.matmul, lambda grad, x, w: (grad @ w.T, x.T @ grad)),
    ],
)
@pytest.mark.parametrize("position", [0, 1])
def test_a_changed_argument_is_refused_and_named(f, position):
    args = batch(), batch(3).data
    out, pullback = K.vjp(f, *args)
    pullback(out)
    K.data_of(args[position])[...] *= 2
    with pytest.raises(K.InputError, match=f"argument {position}, of shape .* {CHANGED}"):
        pullback(out)


@pytest.mark.parametrize("use", [K.row_conv, K.mul, lambda x, w: x.data @ w, lambda x, w: x.data @ w.T])
def test_a_changed_array_that_f_closes_over_is_refused(use):
    w = batch(3).data
    out, pullback = K.vjp(lambda x: use(x, w), batch())
    w[2, 1] = 0
    with pytest.raises(K.InputError, match=CHANGED):
        pullback(out)


def test_a_weight_that_a_loop_fills_again_is_refused_though_it_ends_as_it_began():
    w = np.ones((1, 1))

    def f(x):
        for value in 1, 2, 1:
            w[...] = value
            x = x @ w
        return x

    with pytest.raises(K.InputError, match=CHANGED):
        K.vjp(f, np.ones((1, 1)))


def test_changed_sparse_values_and_memory_that_numpy_borrows_are_noticed():
    a = scipy.sparse.csr_matrix(np.eye(2))
    out, pullback = K.vjp(lambda b: K.mul(a, b), np.ones((2, 2)))
    a.data *= 2
    with pytest.raises(K.InputError, match=CHANGED):
        pullback(out)
    memory = bytearray(32)
    out, pullback = K.vjp(lambda a: a[1:] * a[1:], np.frombuffer(memory))
    memory[15] = 1
    with pytest.raises(K.InputError, match=CHANGED):
        pullback(out)


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.__setitem__((777, 5), np.nextafter(a[777, 5], 9)),
        lambda a: a.__setitem__((-1, -1), 0),
        lambda a: a.__setitem__([4, 6], a[[6, 4]]),
        lambda a: np.negative(a[2:6], out=a[2:6]),
    ],
)
@pytest.mark.parametrize("view", [lambda a: a, lambda a: a[1:], lambda a: a[:, 2:], np.asfortranarray])
def test_the_least_change_of_a_large_array_is_noticed(change, view):
    x = view(batch(40_001, 81).data)
    assert x.nbytes > watch.SMALL_BYTES
    x[0, 0] = np.nan
    out, pullback = K.vjp(K.relu, x)
    pullback(out)
    change(x)
    with pytest.raises(K.InputError, match=CHANGED):
        pullback(out)


def test_what_the_gradient_does_not_need_may_change():
    x, index = np.ones(3), np.array([0, 0])
    _, pullback = K.vjp(lambda x: (x + 1)[index], x)
    x[:], index[:] = 5, 2
    assert pullback(np.ones(2))[0].tolist() == [2, 0, 0]


@pytest.mark.gpu
def test_on_a_gpu_an_argument_keeps_its_old_values_and_a_changed_constant_is_refused():
    x, w = K.LoDTensor([[1.0], [2.0]], [[0, 2]]).to("gpu"), K.to_device(np.array([[1.0], [10.0]]), "gpu")
    ones = K.to_device(np.ones((2, 1)), "gpu")
    as_argument, as_constant = K.vjp(K.row_conv, x, w)[1], K.vjp(lambda x: K.row_conv(x, w), x)[1]
    assert as_constant(ones)[0].tolist() == [[[1], [11]]]
    w *= 2
    assert as_argument(ones)[0].tolist() == [[[1], [11]]]
    with pytest.raises(K.InputError, match=CHANGED):
        as_constant(ones)
