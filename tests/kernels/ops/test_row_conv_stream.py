from itertools import pairwise, product

import numpy as np
import pytest

import kernels as K


def stream(chunks, filter):
    outs, tail = [], None
    for place, chunk in enumerate(chunks, 1):
        out, tail = K.row_conv_stream(chunk, filter, tail, last=place == len(chunks))
        outs.append(out)
    assert len(tail) == 0
    return outs


def test_every_cutting_into_chunks_gives_row_conv():
    rows = list(range(1, 9))
    for cuts in product([False, True], repeat=9):  # a cut at either end makes an empty chunk
        bounds = [0, *np.flatnonzero(cuts), 8]
        outs = stream([rows[start:end] for start, end in pairwise(bounds)], [1, 10, 100])
        assert np.concatenate(outs).tolist() == [321, 432, 543, 654, 765, 876, 87, 8]


@pytest.mark.parametrize("taps", [1, 3, 9])
def test_a_row_waits_for_taps_minus_one_more_in_a_buffer_that_is_filled_again(taps):
    rng = np.random.default_rng(0)
    x, filter = rng.random((6, 2), np.float32), rng.random((taps, 2), np.float32)
    buffer, outs, tail = np.empty((1, 2), np.float32), [], None
    for row in x:
        buffer[0] = row
        out, tail = K.row_conv_stream(buffer, filter, tail)
        outs.append(out)
    assert [len(out) for out in outs] == [int(row >= taps - 1) for row in range(6)]
    joined = np.concatenate([*outs, K.row_conv_stream([], filter, tail, last=True)[0]])
    assert joined.dtype == np.float32
    np.testing.assert_allclose(joined, K.row_conv(K.LoDTensor(x, [[0, 6]]), filter).data, 1e-6)


def test_the_gradient_flows_through_the_tail():
    assert K.gradcheck(lambda x, w: stream([x[:1], x[1:4], x[4:]], w), np.arange(5.0), [1.0, 2.0, 3.0])


@pytest.mark.parametrize(
    ("chunk", "filter", "tail", "message"),
    [
        (K.LoDTensor([1, 2], [[0, 1, 2]]), [1], None, "a stream is one sequence"),
        ([1], [1, 2], [1, 2], "at most 1 rows"),
        ([[1, 2]], [[1, 1], [1, 1]], [[1]], "tail has shape"),
        (1, [1], None, "got a single number"),
        ([1], [], None, "filter has no rows"),
    ],
)
def test_what_does_not_fit_is_refused(chunk, filter, tail, message):
    with pytest.raises(K.InputError, match=message):
        K.row_conv_stream(chunk, filter, tail)
