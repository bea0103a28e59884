"""`lodviz.show` takes what people hold."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

import kernels as K
import lodviz

X = K.LoDTensor([[1.0], [2.0], [3.0], [4.0], [5.0]], [[0, 2, 5]])
FILTER, OUT = [[1.0], [10.0]], [[[21], [2]], [[43], [54], [5]]]
pytestmark = pytest.mark.usefixtures("reference_backend")


@pytest.fixture
def reference_backend():
    with K.backend("reference"):
        yield


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("form", ["jagged", "packed", "tensors", "arrays", "lists"])
def test_a_batch_in_any_form_is_drawn_and_traced(torch, form):
    parts = [torch.tensor(rows, dtype=torch.bfloat16, requires_grad=True) for rows in X]
    batch = {
        "jagged": torch.nested.as_nested_tensor(parts, layout=torch.jagged),
        "packed": torch.nn.utils.rnn.pack_sequence(parts, enforce_sorted=False),
        "tensors": parts,
        "arrays": list(X),
        "lists": X.tolist(),
    }[form]
    assert lodviz.show(batch).tensors["x"].tolist() == X.tolist()
    figure = lodviz.show(K.row_conv, batch, torch.nn.Parameter(torch.tensor(FILTER)))
    assert figure.tensors["out"].tolist() == OUT
    assert "x[3,0]" in figure.payload["steps"]["out[2,0]"]["reads"]


def test_a_tensor_that_needs_a_gradient_is_drawn_and_an_edit_leaves_it_alone(torch):
    pytest.importorskip("anywidget")
    weight = torch.nn.Parameter(torch.tensor(FILTER))
    assert lodviz.show(weight * 2).tensors["x"].tolist() == [[2], [20]]
    widget = lodviz.show(weight, edit=True)
    widget.act({"number": 1, "name": "x", "cell": [1, 0], "text": "7"})
    assert (widget.arguments["x"].tolist(), weight.tolist()) == ([[1], [7]], FILTER)


def test_functions_and_layers_written_in_pytorch_are_drawn(torch):
    conv, linear = K.nn.RowConv(1, 2), torch.nn.Linear(1, 2).double()
    conv.load_state_dict({"weight": torch.tensor(FILTER)})
    rows, offsets = torch.tensor(X.data, requires_grad=True), torch.tensor([0, 2, 5])
    for figure, wanted in [
        (lodviz.show(conv, K.to_torch(X)), OUT),
        (lodviz.show(conv, rows, lod=offsets), [[21], [2], [43], [54], [5]]),
        (lodviz.show(linear, rows), linear(rows).tolist()),
        (lodviz.show(torch.neg, K.to_torch(X)), (-X).tolist()),
        (lodviz.show(lambda x: x.data.flip(0), K.to_torch(X, "packed")), [[5], [2], [4], [1], [3]]),
        (lodviz.show(lambda x: x.transpose(0, 1), rows.T), X.data.tolist()),  # NumPy's would do nothing
        (lodviz.show(torch.cat, [rows[:2], rows[2:]]), X.data.tolist()),
    ]:
        assert figure.tensors["out"].tolist() == wanted
        assert 'data-cell="out[4,0]"' in figure.payload["markup"]
    assert lodviz.show(lambda x: x * 2, rows).payload["steps"]["out[1,0]"]["reads"] == ["x[1,0]"]
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        lodviz.show(linear, rows.T)
    with pytest.raises(K.InputError, match="row_conv"):
        lodviz.show(K.row_conv, K.to_torch(X), torch.ones(2, 3))


def test_lists_that_are_not_batches_stay_as_they_are():
    assert lodviz.show([[1, 2], [3, 4]]).tensors["x"] == [[1, 2], [3, 4]]
    assert lodviz.show([np.ones((2, 3))] * 2).tensors["x"].lod.tolist() == [[0, 2, 4]]
    nested = lodviz.show(K.lod_reset, X.data, target_lod=[[0, 2], [0, 1, 5]])
    assert nested.tensors["out"].lod.tolist() == [[0, 2], [0, 1, 5]]
    layers = lodviz.show(
        lambda x, weights: x @ weights[0] @ weights[1], X.data, [np.ones((1, 2)), np.ones((2, 1))]
    )
    assert layers.tensors["out"].tolist() == (2 * X.data).tolist()
    with pytest.raises(K.InputError, match="every row must have the same shape"):
        lodviz.show([np.ones((2, 3)), np.ones((1, 4))])


@pytest.mark.parametrize("lengths", [None, [2, 0, 4], [50, 150]])
def test_a_wide_tensor_has_a_heatmap_that_shows_the_sign_of_its_last_column(lengths):
    rows = np.ones((sum(lengths or [6]), 384))
    rows[-1, -1] = -2
    markup = lodviz.show(rows if lengths is None else K.LoDTensor.from_lengths(rows, [lengths])).to_svg()
    assert f"Heatmap of x: {len(rows)} rows, −2 to 1." in markup
    [png] = re.findall(r"data:image/png;base64,([^\"]+)", markup)
    colours = np.array(Image.open(io.BytesIO(base64.b64decode(png))))[..., :3]
    assert np.argwhere((colours != colours[0, 0]).any(2)).tolist() == [[len(colours) - 1, len(rows) - 1]]


def test_wide_results_have_heatmaps_and_narrow_or_empty_tensors_have_none():
    drawn = lodviz.show(lambda x, w: x @ w, X, np.ones((1, 40))).to_svg()
    assert re.findall(r"Heatmap of (\w+)", drawn)[::2] == ["w", "out"]
    assert "Heatmap" not in lodviz.show(np.ones((0, 40))).to_svg()


def test_a_functions_figure_takes_a_title_unless_the_function_does():
    figure = lodviz.show(K.row_conv, X, FILTER, title="Look <ahead>")
    assert ">Look &lt;ahead&gt;</text>" in figure.payload["markup"]
    assert "<title>Look &lt;ahead&gt;</title>" in figure.to_html()
    assert lodviz.show(lambda x, title: x * len(title), X, title="abc").tensors["out"].data[0] == 3
