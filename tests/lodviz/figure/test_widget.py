"""`show(..., edit=True)`, as the kernel takes the stage's actions."""

from itertools import count

import numpy as np
import pytest

import kernels as K
import lodviz

pytest.importorskip("anywidget")
X = K.LoDTensor([[1.0], [2.0], [3.0], [4.0], [5.0]], [[0, 3, 5]])
NUMBERS = count(1)


def act(widget, **action):
    widget.act(action | {"number": next(NUMBERS)})
    return widget.answer


def test_edited_arguments_are_read_back_and_the_originals_stay():
    widget, heard = lodviz.show(K.row_conv, X, [[1.0], [10.0]], edit=True), []
    widget.observe(heard.append, "arguments")
    act(widget, name="filter", cell=[1, 0], text="100")
    act(widget, name="x", edit=["move", 0, 1, 1])
    assert K.row_conv(**widget.arguments).data.ravel().tolist() == [1, 302, 403, 504, 5]
    assert widget.figure.tensors["out"].data[1, 0] == 302
    assert (len(heard), X.lod.tolist()) == (2, [[0, 3, 5]])


def test_the_result_of_a_reset_moves_its_target():
    widget = lodviz.show(K.lod_reset, X, target_lod=[0, 2, 5], edit=True)
    assert 'data-boundary="out 0 1"' in widget.answer["markup"]
    act(widget, name="out", edit=["move", 0, 1, 4])
    assert widget.arguments["target_lod"] == [[0, 4, 5]]


def test_tensors_that_share_a_lod_keep_sharing_it_even_in_a_tuple():
    widget = lodviz.show(lambda pair: pair[0] * pair[1], (X, X), edit=True)
    assert not act(widget, name="pair_1", tool="delete_row", row=0)["refusal"]
    assert [x.lod.tolist() for x in widget.arguments["pair"]] == [[[0, 2, 4]]] * 2


def test_what_the_function_refuses_is_shown_and_changes_nothing():
    widget = lodviz.show(K.dynamic_rnn, lambda x, h: (h + x, h + x), X, np.zeros((2, 1)), edit=True)
    assert "boot" in act(widget, name="inputs", edit=["join", 0, 1])["refusal"]
    assert widget.arguments["inputs"] is X


def test_a_lone_tensor_is_edited_and_a_large_one_is_chosen_from():
    widget = lodviz.show(K.LoDTensor.from_lengths(np.zeros(90), [[30] * 3]), edit=True)
    assert 'data-cell="x[60]"' in act(widget, seq=2)["markup"]
    act(widget, name="x", cell=[60], text="2")
    assert (widget.arguments["x"].data[60], widget.figure.seq) == (2, 2)
