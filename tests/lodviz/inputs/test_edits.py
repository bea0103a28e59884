"""Edits by hand, and the text and the links that hold them."""

import numpy as np
import pytest

import kernels as K
from lodviz.inputs import edits
from lodviz.inputs.edits import Draft
from lodviz.inputs.sources import Source, example
from lodviz.state import links
from lodviz.state.links import Link

NESTED = [[[1, 2], [3]], [[4, 5, 6]]]
CASES = [
    ((2, 0, -0.1), [[[1, 2], [-0.1]], [[4, 5, 6]]]),
    (("move", 0, 1, 1), [[[1], [2, 3]], [[4, 5, 6]]]),
    (("move", 0, 1, 6), [[[1, 2, 3], []], [[4, 5, 6]]]),  # it stops at its neighbour
    (("move", 1, 1, 1), [[[1, 2]], [[3], [4, 5, 6]]]),
    (("split", 0, 1), [[[1], [2], [3]], [[4, 5, 6]]]),
    (("split", 0, 4), [[[1, 2], [3]], [[4], [5, 6]]]),
    (("split", 1, 1), [[[1, 2]], [[3]], [[4, 5, 6]]]),
    (("join", 0, 1), [[[1, 2, 3]], [[4, 5, 6]]]),
    (("join", 0, 2), [[[1, 2], [3, 4, 5, 6]], []]),
    (("join", 1, 1), [[[1, 2], [3], [4, 5, 6]]]),
    (("add_row", 1, 3), [[[1, 2], [3, 0]], [[4, 5, 6]]]),
    (("delete_row", 2), [[[1, 2], []], [[4, 5, 6]]]),
    (("add_sequence", 0), [[[0], [1, 2], [3]], [[4, 5, 6]]]),
    (("add_sequence", 2), [[[1, 2], [3], [0]], [[4, 5, 6]]]),
    (("add_sequence", 3), [[[1, 2], [3]], [[4, 5, 6], [0]]]),
    (("delete_sequence", 0), [[[3]], [[4, 5, 6]]]),
    (("delete_sequence", 2), [[[1, 2], [3]], []]),
    (("group",), [NESTED]),
    (("ungroup",), [[1, 2], [3], [4, 5, 6]]),
]
TYPED = [
    Source.of("lists", lists=str(NESTED)),
    Source.of("lengths", lengths="2 1\n2 1 3"),
    Source.of("offsets", offsets="0 2 3\n0 2 3 6"),
]


def lists(source):
    x = source.batch.tensor
    return x.with_data(x.data[:, 0]).tolist()


@pytest.mark.parametrize(("edit", "expected"), CASES)
def test_an_edit_gives_the_same_tensor_in_the_fields_and_in_a_link(edit, expected):
    for source in TYPED:
        edited = source.edited([edit])
        assert lists(edited) == expected
        assert lists(links.read("Build", Link("Build", edited).parameters()).source) == expected
        assert lists(edited.with_edits_in_text()) == expected
        assert not edited.with_edits_in_text().edits


@pytest.mark.parametrize(
    "text", ["move:0:0:1", "join:0:3", "split:2:1", "delete_row:6", "fly:1", "move:0", "0:1:2"]
)
def test_an_edit_that_does_not_fit_is_refused(text):
    with pytest.raises(K.InputError, match="does not fit"):
        TYPED[0].edited([edits.read(text)])


def test_a_drag_is_kept_as_one_edit_and_order_is_kept():
    changes = [(0, 0, 1.0), ("move", 0, 1, 19), ("move", 0, 1, 18), ("delete_row", 0), (0, 0, 2.0)]
    assert example("recordings").edited(changes).edits == (changes[0], *changes[2:])


def test_labels_stay_with_their_rows_and_sequences():
    draft = Draft(K.LoDTensor(np.ones((3, 1)), [[0, 2, 3]]), ["a", "b", "c"], ["ann", "bob"])
    draft.apply(("add_sequence", 1), ("delete_row", 0), ("delete_sequence", 0))
    assert (draft.row_labels, draft.seq_labels) == (["new", "c"], ["new", "bob"])


def test_the_width_outlasts_the_last_row():
    source = (
        Source.of("lists", lists="[[[1, 2]]]", innermost="rows")
        .edited([("delete_row", 0)])
        .with_edits_in_text()
    )
    assert source.edited([("add_row", 0, 0)]).with_edits_in_text().entries["lists"] == "[[[0, 0]]]"
