"""Attention in NumPy under a whole mask, for sizes that would keep the reference loops too long."""

from functools import partial

import numpy as np

import kernels as K

from .conformance.tensors import dense, place

# query lengths, key lengths, (heads, key_heads, width, value_width), settings
SHAPES = {
    "several blocks": ([0, 300, 1, 70], None, (1, 1, 5, 3), {"causal": True}),
    "a window across blocks": ([290, 3], None, (2, 1, 3, 4), {"window": 40}),
    "two sides": ([290, 3], [300, 1], (1, 1, 3, 2), {"window": (70, 2)}),
    "no limit on the right": ([280, 0, 9], None, (1, 1, 2, 2), {"window": [0, -1]}),
    "two sides, causal": ([9, 30], None, (1, 1, 2, 2), {"window": (None, 5), "causal": True}),
    "wide grouped heads": ([20, 0, 35], None, (4, 2, 37, 70), {"scale": -0.2}),
    "a cache of keys": ([1, 2, 0, 18], [270, 0, 40, 33], (2, 2, 8, 8), {"causal": True, "window": 9}),
    "more queries than keys": ([90, 5], [7, 1], (1, 1, 66, 2), {"causal": True}),
    "many short ones": ([2, 0, 1, 3] * 15, None, (1, 1, 2, 2), {"window": 10**30}),
}


def draw(lengths, key_lengths, sizes, dtype="float64"):
    """q, k, v and grad_out."""
    (heads, key_heads, width, value_width), rng = sizes, np.random.default_rng(0)
    keys = key_lengths or lengths
    shapes = (lengths, heads, width), (keys, key_heads, width), (keys, key_heads, value_width)
    return [
        K.LoDTensor.from_lengths(rng.standard_normal((sum(each), *row), np.float32).astype(dtype), [each])
        for each, *row in (*shapes, (lengths, heads, value_width))
    ]


def mask_of(q, k, causal=False, window=None):
    level = q.lod.positions + (k.lod.lengths - q.lod.lengths)[q.lod.row_ids]
    ahead = k.lod.positions - level[:, None]
    mask = q.lod.row_ids[:, None] == k.lod.row_ids
    sides = window if isinstance(window, (tuple, list)) else (window, window)
    left, right = (np.inf if side in (None, -1) else float(side) for side in sides)
    return mask & (ahead <= 0 if causal else True) & (-left <= ahead) & (ahead <= right)


def expected(q, k, v, grad_out, scale=None, **masking):
    """out, grad_q, grad_k and grad_v, in float64."""
    mask, group = mask_of(q, k, **masking), q.shape[1] // k.shape[1]
    scale = q.shape[2] ** -0.5 if scale is None else scale
    q, k, v, grad_out = (x.data.astype(float).swapaxes(0, 1) for x in (q, k, v, grad_out))
    k, v = k.repeat(group, 0), v.repeat(group, 0)
    scores = np.where(mask, scale * q @ k.mT, -np.inf)
    powers = np.exp(scores - scores.max(2, keepdims=True, initial=-1e300))
    weights = powers / np.maximum(powers.sum(2, keepdims=True), 1)
    grad_weights = grad_out @ v.mT
    grad_dots = scale * weights * (grad_weights - (weights * grad_weights).sum(2, keepdims=True))
    of_keys = [x.reshape(-1, group, *x.shape[1:]).sum(1) for x in (grad_dots.mT @ q, weights.mT @ grad_out)]
    return [x.swapaxes(0, 1) for x in (weights @ v, grad_dots @ k, *of_keys)]


def actual(backend, q, k, v, grad_out, **settings):
    with K.backend(backend):
        out, pullback = K.vjp(
            partial(K.sequence_attention, **settings), *(place(x, backend) for x in (q, k, v))
        )
        return [dense(x) for x in (out, *pullback(place(grad_out, backend)))]


def check_shape(backend, shape, dtype):
    *layout, settings = SHAPES[shape]
    tensors, tolerance = draw(*layout, dtype), 200 * np.finfo(dtype).eps
    for got, wanted in zip(actual(backend, *tensors, **settings), expected(*tensors, **settings)):
        np.testing.assert_allclose(got, wanted, tolerance, tolerance)


def check_that_hidden_rows_cannot_poison(backend):
    """A NaN or infinity in one row reaches only the rows that meet it, not the rest of their tile."""
    settings, row = {"causal": True, "window": 3}, 21
    clean = actual(backend, *draw([40], None, (1, 1, 3, 3)), **settings)
    for poisoned, poison in enumerate((np.nan, np.nan, np.inf, np.nan)):
        tensors = draw([40], None, (1, 1, 3, 3))
        tensors[poisoned].data[row] = poison
        results = actual(backend, *tensors, **settings)
        for got, loops, before in zip(results, actual("reference", *tensors, **settings), clean):
            finite = np.isfinite(loops)
            np.testing.assert_array_equal(np.isfinite(got), finite)
            np.testing.assert_allclose(got[finite], before[finite], atol=1e-12)
        assert np.isfinite(results[0][:row]).all() and not np.isfinite(results[1][row]).any()


def check_huge_values(backend, dtype):
    """The mean of the values fits the dtype, though their sum does not."""
    huge = 0.6 * np.finfo(dtype).max
    for keys in 2, 600:
        q, k, v, grad_out = (x.with_data(0 * x.data) for x in draw([1], [keys], (1, 1, 1, 1), dtype))
        out, grad_q, grad_k, grad_v = actual(backend, q, k, v + float(huge), grad_out + 1)
        np.testing.assert_allclose(out, huge, 200 * np.finfo(dtype).eps)
        np.testing.assert_allclose(grad_v, 1 / keys, 1e-6)
        assert not grad_q.any() and not grad_k.any()


def check_huge_scores(backend, dtype):
    q, k, v, grad_out = draw([280, 9], None, (1, 1, 4, 2), dtype)
    for size in 30, 1e15:  # exp overflows at 89 in float32, and at 710 in float64
        tensors = q.with_data(q.data * size), k.with_data(k.data * size), v, grad_out
        results, wanted = actual(backend, *tensors, scale=0.3), expected(*tensors, scale=0.3)
        assert all(np.isfinite(result).all() for result in results)
        for index in 0, 3:  # the other two multiply rounding errors by `size`
            np.testing.assert_allclose(results[index], wanted[index], atol=2e4 * np.finfo(dtype).eps)
