import math
import pickle

import numpy as np
import pytest

import kernels as K

X = K.LoDTensor(np.array([[0.5], [-1.0], [2.0], [0.25]]), [[0, 3, 3, 4]])


def scaled_sinh(x, scale, power=1):
    return np.sinh(x) * scale**power


def scaled_sinh_backward(grad, x, scale, power=1):
    return grad * np.cosh(x) * scale**power, (grad * np.sinh(x)).sum() * power * scale ** (power - 1)


SINH = K.custom_op(scaled_sinh, scaled_sinh_backward)


def test_it_keeps_the_lod_takes_settings_and_pickles():
    out = pickle.loads(pickle.dumps(SINH))(X, 3, power=2)
    assert out.lod == X.lod and np.array_equal(out.data, np.sinh(X.data) * 9)
    assert K.gradcheck(lambda x, scale: SINH(x, scale, power=2), X, 0.5)


def test_it_works_in_a_step():
    def unroll(x, scale):
        return K.dynamic_rnn(lambda x_t, h: (SINH(h + x_t, scale),) * 2, x, np.zeros((3, 1)))

    assert K.gradcheck(unroll, X, 0.5)


def test_several_results_of_which_one_is_unused():
    both = K.custom_op(lambda x: (x * 2, x.sum()), lambda grads, x: (grads[0] * 2 + grads[1],))
    assert K.gradcheck(both, X) and K.gradcheck(lambda x: both(x)[1], X)


def test_functions_that_reuse_memory_spoil_nothing():
    buffer = np.empty(2)

    def backward(grad, x):
        grad *= 2
        return (np.multiply(grad, x, out=buffer),)

    square = K.custom_op(lambda x: np.square(x, out=buffer), backward)
    assert K.gradcheck(lambda a, b: square(a) + square(b), [1.0, 2.0], [3.0, 4.0])
    with pytest.raises(ValueError, match="read-only"):
        K.custom_op(lambda x: np.negative(x, out=x), backward)(buffer)


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda grad, x: grad, "must return a tuple"),
        (lambda grad, x: (grad, grad), "2 gradients for 1 arguments"),
        (lambda grad, x: (grad.sum(),), r"shape \(\) for argument 0"),
    ],
)
def test_a_backward_that_does_not_fit_is_refused(backward, message):
    with pytest.raises(K.Refusal, match=message):
        K.gradcheck(K.custom_op(np.sinh, backward), X)


def test_a_traced_value_that_would_get_no_gradient_is_refused():
    with pytest.raises(TypeError, match="by position"):
        K.vjp(lambda scale: SINH(X, scale=scale), 0.5)
    with pytest.raises(TypeError, match="not an argument"):
        K.vjp(lambda scale: K.custom_op(lambda x: x * scale, print)(X), 0.5)


@pytest.mark.parametrize(
    "f",
    [
        np.sinh,
        np.max,
        np.cumsum,
        np.linalg.norm,
        np.add.reduce,
        lambda a: np.where(a > 0, a, 0),
        lambda a: np.clip(a, 0, 1),
        lambda a: a.std(),
        lambda a: a.sum(dtype=np.float32),
        lambda a: math.sinh(a[0]),
        lambda a: a % 2,
        lambda a: 2**a,
        lambda a: a**a,
        lambda a: a.__setitem__(0, 1),
        lambda a: np.sinh(K.LoDTensor(a, [[0, 2]])),
    ],
)
def test_what_cannot_be_traced_names_custom_op(f):
    with pytest.raises(TypeError, match="custom_op"):
        K.vjp(f, np.ones(2))


def test_the_gradients_at_a_tie_and_at_zero_and_how_they_are_explained():
    a, ones = np.float32([-1, 0, 2]), np.ones(3)
    assert K.vjp(K.abs, a)[1](ones)[0].tolist() == [-1, 0, 1]
    assert [grad.tolist() for grad in K.vjp(K.maximum, a, 0.0)[1](ones)] == [[0, 0.5, 1], 1.5]
    assert np.isnan(K.minimum([np.nan], 1.0)) and K.maximum(a, 0).dtype == np.float32
    explained = K.explain(lambda a, b: K.minimum(abs(a), K.cos(b)), [-3.0], [0.0], cell=(0,))
    assert str(explained) == "min(abs(-3), cos(0)) = 1"


def test_a_list_reaches_forward_as_an_array():
    assert K.custom_op(lambda x: 2 * x, lambda grad, x: (2 * grad,))([1.0, 2.0]).tolist() == [2, 4]
