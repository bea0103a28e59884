import tracemalloc

import numpy as np
import pytest

import kernels as K

X = K.LoDTensor([1, 2, 3, 4, 5], [[0, 3, 3, 5]])
PADDED = [[1, 2, 3], [0, 4, 5]]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [None, 3, 7])
def test_padding_on_either_side_is_undone_by_its_lengths_or_its_mask(side, length):
    padded, lengths = K.sequence_pad(X, side=side, length=length)
    gap = [0] * ((length or 3) - 2)
    assert padded[2].tolist() == ([*gap, 4, 5] if side == "left" else [4, 5, *gap])
    assert K.sequence_unpad(padded, lengths, side=side).tolist() == X.tolist()
    assert K.sequence_unpad(padded, mask=padded != 0).tolist() == X.tolist()


def test_a_mask_keeps_outer_levels_gradients_and_explanations():
    nested, mask = K.LoDTensor(PADDED, [[0, 0, 2]]), [[1, 0, 1], [0, 1, 1]]
    out, pullback = K.vjp(lambda padded: K.sequence_unpad(padded, mask=mask), nested)
    assert out.tolist() == [[], [[1, 3], [4, 5]]]
    assert pullback(np.ones(4))[0].data.tolist() == mask
    for f in K.sequence_unpad, lambda padded, mask: K.sequence_unpad(padded, mask=mask):
        assert K.explain(f, PADDED, mask=mask, cell=2).reads == {"padded": [(1, 1)]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: K.sequence_pad(X, length=2), "longest sequence has 3 rows"),
        (lambda: K.sequence_pad(X, length=10**30), "no memory"),
        (lambda: K.sequence_pad(X, side="pre"), '"right" or "left"'),
        (lambda: K.sequence_unpad(PADDED), "either lengths or mask"),
        (lambda: K.sequence_unpad(PADDED, [3, 2], mask=PADDED), "not both"),
        (lambda: K.sequence_unpad(PADDED, mask=[[1, 1], [0, 1]]), r"\(2, 3\)"),
        (lambda: K.sequence_unpad(PADDED, mask=[[1, 1, 2], [0, 1, 1]]), "document ids, pass mask > 0"),
        (lambda: K.sequence_unpad(PADDED, mask=[[0, 0, 0], [-np.inf, 0, 0]]), "pass mask == 0"),
        (lambda: K.sequence_unpad(PADDED, [1.0, 0.5]), "relative"),
        (lambda: K.LoDTensor(np.ones(6), [[0, 2, 4]]), r"add the end: \[0, 2, 4, 6\].*from_lengths"),
        (lambda: K.lod_reset(np.ones(8), [0, 3, 5]), r"padding, delete it.*\[:5\]"),
        (lambda: K.LoDTensor(np.ones(5), [[0, 3, 5, -1, -1]]), r"fixed size, give \[0, 3, 5\]"),
    ],
)
def test_a_refusal_names_what_was_probably_meant(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_lengths_that_may_be_relative_and_a_mask_that_may_be_inverted_are_refused():
    with pytest.raises(ValueError, match="relative"):
        K.sequence_unpad(PADDED, [1.0, 1.0])
    assert K.sequence_unpad(PADDED, [1, 1]).tolist() == [[1], [0]]
    with pytest.raises(ValueError, match="inverted"):
        K.sequence_unpad(PADDED, mask=[[0, 0, 0], [1, 0, 0]])
    assert K.sequence_unpad([[1, np.nan, np.nan]], mask=[[1, 0, 0]]).tolist() == [[1]]


def test_padding_a_skewed_batch_takes_little_more_than_its_result():
    K.vjp(K.sequence_pad, X * 1.0)[1]((np.ones((3, 3)), None))  # compiling
    x = K.LoDTensor.from_lengths(np.ones(4000), [[2000] + [1] * 2000])
    tracemalloc.start()
    try:
        with pytest.raises(K.TooLargeToExplain):
            K.explain(K.sequence_pad, x, cell=(0, 0))
        assert tracemalloc.get_traced_memory()[1] < 4e6
        padded, _ = K.sequence_pad(x)
        assert tracemalloc.get_traced_memory()[1] < 1.1 * padded.nbytes
    finally:
        tracemalloc.stop()
