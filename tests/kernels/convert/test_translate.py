import itertools
import re
import warnings

import numpy as np
import pytest

import kernels as K

FORMS = {
    "offsets": [0, 1, 4, 6],
    "lengths": [1, 3, 2],
    "cu_seqlens": [0, 1, 4, 6],
    "sequence_ids": [0, 1, 1, 1, 2, 2],
    "position_ids": [0, 0, 1, 2, 0, 1],
    "mask": [[1, 0, 0], [1, 1, 1], [1, 1, 0]],
    "padding_mask": [[0, 1, 1], [0, 0, 0], [0, 0, 1]],
    "document_mask": [[1, 2, 2, 2, 3, 3]],
    "block_mask": [[1, 0, 0, 0, 0, 0], *[[0, 1, 1, 1, 0, 0]] * 3, *[[0, 0, 0, 0, 1, 1]] * 2],
    "batch_sizes": [3, 2, 1],
}


@pytest.mark.parametrize("source", FORMS)
def test_every_form_gives_every_other(source):
    order = [1, 2, 0] if source == "batch_sizes" else None
    for target, expected in FORMS.items():
        result = K.translate(FORMS[source], source, target, order=order)
        assert result.tolist() == expected and result.flags.writeable
        is_flags = target in ("mask", "padding_mask", "block_mask")
        assert result.dtype == (bool if is_flags else "int32" if target == "cu_seqlens" else "int64")


@pytest.mark.parametrize("form", FORMS)
def test_a_form_either_gives_the_lengths_back_or_warns(form):
    for lengths in (list(p) for count in range(4) for p in itertools.product(range(3), repeat=count)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            values = K.translate(lengths, "lengths", form)
        order = K.LoD.from_lengths(lengths).order[: np.count_nonzero(lengths)]
        order = order.argsort().argsort() if form == "batch_sizes" else None
        assert (K.read_form(values, form, order=order).lod.lengths.tolist() == lengths) == (not caught)


def test_what_a_form_leaves_out_can_be_supplied():
    assert K.translate([0, 0, 2], "sequence_ids", "lengths", sequences=4).tolist() == [2, 0, 1, 0]
    assert K.translate([2, 1], "batch_sizes", "lengths", order=[2, 0, 1]).tolist() == [1, 0, 2]
    assert K.translate([2, 2], "batch_sizes", "lengths").tolist() == [2, 2]


BLOCKS = np.array(FORMS["block_mask"], bool)
CAUSAL = np.tril(BLOCKS)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("values", "source", "lengths"),
    [
        ([[1, 1, 2, 2, 2, 0], [1, 1, 1, 2, 0, 0]], "document_mask", [2, 3, 3, 1]),
        ([[1, 1], [1, 1], [0, 0], [7, 3]], "document_mask", [2, 2, 1, 1]),
        ([1, 1, 0, 2], "document_mask", [2, 1]),
        ([[0, 1, 0]], "position_ids", [2, 1]),
        ([1, 2, 3, 1, 2], "position_ids", [3, 2]),
        ([2, 3, 4, 2, 3], "position_ids", [3, 2]),
        ([7, 8, 9, 0, 1], "position_ids", [3, 2]),
        ([[0, 1, 2, 0, 1], [0, 1, 0, 1, 2]], "position_ids", [3, 2, 2, 3]),
        ([[0, 1, 2, 0, 1], [2, 3, 0]], "position_ids", [3, 2, 2, 1]),
        ([[0, 0, 0], [0, 0, 1]], "sequence_ids", [3, 2, 1]),
        ([[0, 0, 1], [2, 2, 3]], "sequence_ids", [2, 1, 2, 1]),
        ([0, 2, 2, 5], "cu_seqlens", [2, 0, 3]),
        ([0, 0, 0], "cu_seqlens", [0, 0]),
        ([[0, 3, 5], [0, 1, 5]], "cu_seqlens", [3, 2, 1, 4]),
        ([[0, -np.inf], [0, 0]], "mask", [1, 2]),
        ([[[[0, -1e4]]], [[[0, 0]]]], "mask", [1, 2]),
        (CAUSAL, "block_mask", [1, 3, 2]),
        (CAUSAL[None, None], "block_mask", [1, 3, 2]),
        (np.where(CAUSAL, 0, np.finfo("f2").min).astype("f2")[None, None], "block_mask", [1, 3, 2]),
        (np.where(BLOCKS, 0, -np.inf), "block_mask", [1, 3, 2]),
        (np.zeros((3, 3)), "block_mask", [3]),
        (np.stack([BLOCKS, BLOCKS[::-1, ::-1]])[:, None].repeat(2, 1), "block_mask", [1, 3, 2, 2, 3, 1]),
        ([1, 1], "lengths", [1, 1]),
        ([3.0, 1.0], "lengths", [3, 1]),
        ([0, 3, 5, 0, 0], "cu_seqlens", [3, 2]),
        ([0, 3, 5, -1, -1], "cu_seqlens", [3, 2]),
        ([[0, 3, 5], [0, 5, -1]], "cu_seqlens", [3, 2, 5]),
        ([-1, -1, 0, 1, 2], "position_ids", [3]),
        ([0, 0, 0], "position_ids", [1, 1, 1]),
        ([[0, 1, 2, 3], [0, 1, 2, 0]], "position_ids", [4, 3, 1]),
        ([0, 0, 1, -1], "sequence_ids", [2, 1]),
        ([[1, 1, 0], [1, 0, 0]], "mask", [2, 1]),
        ([[1, 1, 1], [0, 1, 1]], "mask", [3, 2]),
        ([1, 1, 1, 0, 0], "mask", [3]),
        ([[0, 0, 0, 1], [0, 0, 1, 1]], "padding_mask", [3, 2]),
        ([[0, 0, 0], [0, 0, -np.inf]], "padding_mask", [3, 2]),
        (~CAUSAL, "block_mask", [1, 3, 2]),
        ((np.tril(np.ones((4, 4))) * [[[1, 1, 1, 0]], [[1, 1, 0, 0]]])[:, None], "block_mask", [3, 2]),
    ],
)
def test_the_usual_variations_are_read_without_a_warning(values, source, lengths):
    assert K.translate(values, source, "lengths").tolist() == lengths


@pytest.mark.parametrize(
    ("values", "source", "literal", "other", "words"),
    [
        ([0, 3, 5, 5, 5], "cu_seqlens", [3, 2, 0, 0], [3, 2], "fixed size"),
        ([0, 1, 2, 0, 0, 0], "position_ids", [3, 1, 1, 1], [3], "tail.*may be padding"),
        ([2, 3, 4, 1, 1], "position_ids", [3, 1, 1], [3], "tail.*may be padding"),
        ([[2, 3, 4], [2, 3, 1]], "position_ids", [3, 2, 1], [3, 2], "tail.*may be padding"),
        ([[0, 1, 2], [0, 0, 0]], "position_ids", [3, 1, 1, 1], [3, 1], "tail.*may be padding"),
        ([1, 1, 0, 1, 2], "position_ids", [1, 1, 3], [3], "head.*may be padding"),
        ([[0, 1, 2, 3], [1, 0, 1, 2]], "position_ids", [4, 1, 3], [4, 3], "head.*may be padding"),
        ([[0, 1, 2, 3], [0, 0, 1, 2]], "position_ids", [4, 1, 3], [4, 3], "head.*may be padding"),
        ([[1, 0, 1], [1, 1, 0], [0, 1, 2]], "position_ids", [1, 2, 1, 1, 1, 3], [2, 1, 3], "padding"),
        ([0, 1, 2, 2, 3], "position_ids", [3, 2], [5], "different numbers"),
        ([1, 1, 2, 2, 2], "sequence_ids", [0, 2, 3], [2, 3], "count from 1"),
        ([0, 0, 7], "sequence_ids", [2, 0, 0, 0, 0, 0, 0, 1], [2, 1], "labels"),
        ([0, 0, 1, 1, 1], "document_mask", [3], [2, 3], '"sequence_ids"'),
        ([[0, 0, 0, 1], [0, 0, 1, 1]], "mask", [1, 2], [3, 2], '"padding_mask"'),
        ([[0, 0, 0], [1, 0, 0]], "mask", [0, 1], [3, 2], '"padding_mask"'),
        ([[1, 1, 1], [1, 1, 0]], "padding_mask", [0, 1], [3, 2], '"mask"'),
    ],
)
def test_two_likely_readings_are_refused_and_either_can_be_chosen(values, source, literal, other, words):
    with pytest.raises(K.FormError, match=words) as refusal:
        K.translate(values, source, "offsets")
    assert re.search(f"{re.escape(str(literal))}.*{re.escape(str(other))}", str(refusal.value))
    reading = K.read_form(values, source)
    assert [reading.lod.lengths.tolist(), reading.ambiguity.other.lengths.tolist()] == [literal, other]
    if len(literal) != len(other):
        for lengths in literal, other:
            assert K.translate(values, source, "lengths", sequences=len(lengths)).tolist() == lengths


@pytest.mark.filterwarnings("error")
def test_the_position_ids_of_our_own_packs_give_their_lengths_back():
    packed, _ = K.pack_documents(K.LoDTensor.from_lengths(np.zeros(13), [[4, 1, 1, 3, 4]]), 5)
    for packs in packed, K.LoDTensor(np.zeros(7), [[0, 3, 4], [0, 2, 3, 4, 7]]):
        rows = [pack.lod.positions for pack in packs]
        assert K.translate(rows, "position_ids", "lengths").tolist() == packs.lod.lengths.tolist()


def test_a_mask_keeps_its_padding_where_it_was():
    mask = [[0, 1, 1, 1], [0, 0, 1, 1]]
    assert K.translate(mask, "mask", "mask").tolist() == mask
    assert K.translate(mask, "mask", "padding_mask").tolist() == [[1, 0, 0, 0], [1, 1, 0, 0]]


@pytest.mark.filterwarnings("error")
def test_ids_that_start_late_need_no_warning_once_the_sequences_are_counted():
    assert K.translate([1, 1, 2], "sequence_ids", "lengths", sequences=3).tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    ("values", "source", "options", "message"),
    [
        ([3, 2], "offsets", {}, r"\[0, 3, 5\]"),
        ([3, -2], "lengths", {}, "negative"),
        ([0, 1, 0], "sequence_ids", {}, "never decrease"),
        ([0, -1, 0], "sequence_ids", {}, "count from 0"),
        ([1, 2, 0], "sequence_ids", {}, "document_mask"),
        ([0, 3, 0, 5], "cu_seqlens", {}, "never decrease"),
        ([[0, 2], [0, 1, 3]], "offsets", {}, "flat list"),
        ([1.0, 0.5], "lengths", {}, "relative"),
        ([1.0, 1.0], "lengths", {}, "relative"),
        ([101, 101, 205], "sequence_ids", {}, "sequences=206 or sequences=2"),
        ([[1, 2, 1]], "document_mask", {}, "Document 1 .* 2 pieces"),
        ([0, 3], "sequence_ids", {"sequences": 2}, "4 show"),
        ([0, 1, 3], "position_ids", {}, "row 2 has 3 after 1"),
        ([[0, 1], [4, 6]], "position_ids", {}, r"position_ids\[1\].* row 1 has 6 after 4"),
        ([[0], [1], [0]], "position_ids", {}, "column"),
        ([0, 1, 0], "position_ids", {"sequences": 3}, "does not determine"),
        ([[1, 0, 1]], "mask", {}, "no gaps"),
        ([[1, 1, 2, 2, 2, 0], [1, 1, 1, 2, 0, 0]], "mask", {}, '"document_mask"'),
        ([[1, -np.inf]], "mask", {}, "only 0 and 1"),
        (CAUSAL[None, None], "mask", {}, '"block_mask"'),
        ([[1, 1, 0], [1, 1, 1], [0, 1, 1]], "block_mask", {}, "row 0, column 2"),
        ([3, 2, 1], "batch_sizes", {}, "do not determine"),
        ([1, 2], "batch_sizes", {}, "never increase"),
        ([2, 1], "batch_sizes", {"order": [1, 1]}, "once"),
        ([2, 1], "lengths", {"order": [0, 1]}, "only with batch_sizes"),
        ([2, 1], "sizes", {}, "must be one of"),
        ([2**31], "lengths", {}, "int32"),
    ],
)
def test_a_form_that_is_wrong_or_says_too_little_is_refused(values, source, options, message):
    with pytest.raises(ValueError, match=message):
        K.translate(values, source, "cu_seqlens", **options)
