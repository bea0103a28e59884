import io
import subprocess
import sys

import pytest

import kernels as K
from tests import ROOT

torch = pytest.importorskip("torch")
packing = torch.nn.utils.rnn
close = torch.testing.assert_close

LENGTHS, OFFSETS = [2, 4, 1], torch.tensor([0, 2, 6, 7])


def rows():
    torch.manual_seed(0)
    return torch.randn(7, 3, dtype=torch.float64, requires_grad=True)


def pack(x):
    return packing.pack_sequence(x.split(LENGTHS), enforce_sorted=False)


@pytest.mark.parametrize(("their_bias", "our_bias"), [(True, True), (False, False), (False, True)])
@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_a_layer_loads_pytorchs_weights_and_gives_its_results_and_gradients(name, their_bias, our_bias):
    x = rows()
    theirs = getattr(torch.nn, name)(3, 5, bias=their_bias).double()
    ours = getattr(K.nn, name)(3, 5, bias=our_bias, dtype=torch.float64)
    ours.load_state_dict(theirs.state_dict())
    first = torch.randn(2, 1, 3, 5, dtype=torch.float64, requires_grad=True)

    def results(layer):
        out, last = layer(pack(x), tuple(first) if name == "LSTM" else first[0])
        loss = out.data.sin().sum() + sum(state.square().sum() for state in last)
        weights = [getattr(layer, key) for key in theirs.state_dict()]
        return out.data, last, torch.autograd.grad(loss, [x, first, *weights])

    close(results(ours), results(theirs))


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_the_same_seed_gives_pytorchs_first_weights(name):
    states = []
    for library in K.nn, torch.nn:
        torch.manual_seed(1)
        states.append(getattr(library, name)(3, 5).state_dict())
    close(*states)


def test_rows_jagged_and_packed_give_the_same_and_keep_their_form():
    x, conv, gru = rows(), K.nn.RowConv(3, taps=2).double(), K.nn.GRU(3, 5).double()
    out, last = gru(conv(x, lod=OFFSETS), lod=OFFSETS)
    jagged, jagged_last = gru(conv(torch.nested.nested_tensor_from_jagged(x, OFFSETS)))
    packed, packed_last = gru(conv(pack(x)))
    close([jagged.values(), torch.cat(packing.unpack_sequence(packed))], [out, out])
    close([jagged_last, packed_last], [last, last])


def test_row_conv_is_the_op_and_survives_saving():
    conv = K.nn.RowConv(1, 2)
    conv.load_state_dict({"weight": torch.tensor([[1.0], [10.0]])})
    torch.save(conv, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert loaded(torch.arange(1.0, 6)[:, None], lod=[0, 3, 3, 5]).ravel().tolist() == [21, 32, 3, 54, 5]


@pytest.mark.parametrize("options", [{"num_layers": 2}, {"bidirectional": True}, {"proj_size": 2}])
def test_the_weights_of_more_than_one_plain_layer_are_refused(options):
    with pytest.raises(RuntimeError, match="Unexpected key"):
        K.nn.LSTM(3, 5).load_state_dict(torch.nn.LSTM(3, 5, **options).state_dict())


def test_mistakes_are_named():
    x = torch.ones(7, 3)
    for call, message in [
        (lambda: K.nn.GRU(3, 5)(torch.ones(2, 4, 3)), r"padded\[mask\]"),
        (lambda: K.nn.GRU(3, 5)(x, OFFSETS, lod=OFFSETS), r"one tensor of shape \(1, sequences, 5\)"),
        (lambda: K.nn.LSTM(3, 5)(x, torch.ones(1, 3, 5), lod=OFFSETS), r"a pair \(h, c\)"),
        (lambda: K.nn.RowConv(3, 0), "taps must be at least 1"),
        (lambda: K.nn.RowConv(3, 2)(x, lod=LENGTHS), "lengths"),
    ]:
        with pytest.raises(K.Refusal, match=message):
            call()


@pytest.mark.slow
def test_only_nn_imports_torch_and_a_layer_exports_before_any_kernel_has_run():
    code = """if True:
        import sys, kernels
        assert "torch" not in sys.modules
        from kernels import nn
        import torch
        x, lod = torch.ones(3, 1), torch.tensor([0, 3])
        assert torch.export.export(nn.RowConv(1, 2), (x, lod)).module()(x, lod).shape == (3, 1)
    """
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
