"""In a compiled, exported or traced graph, our ops follow the rows and offsets of each call, or refuse."""

import inspect
import io

import numpy as np
import pytest

import kernels as K
from kernels.dispatch.declaration import Draw

torch = pytest.importorskip("torch")
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402

from kernels.convert.graph_ops import GRAPH_OPS  # noqa: E402

close = torch.testing.assert_close
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.trace", "ignore::torch.jit.TracerWarning")


def batch(*lengths):
    rows = torch.randn(sum(lengths), 4, generator=torch.Generator().manual_seed(len(lengths)))
    return rows, torch.tensor([0, *np.cumsum(lengths)])


BATCHES = [batch(3, 2, 4), batch(1, 6, 2), batch(5, 0, 1, 7)]


def test_these_ops_are_registered():
    sequence = "attention conv expand pad pool reverse softmax"
    names = {
        "context_projection",
        "gru",
        "lstm",
        "rnn",
        "row_conv",
        *(f"sequence_{n}" for n in sequence.split()),
    }
    assert {f.__name__ for f in GRAPH_OPS} == names


@pytest.mark.slow
@pytest.mark.parametrize("f", GRAPH_OPS, ids=lambda f: f.__name__)
def test_opcheck_passes_and_the_gradient_is_right(f):
    op, draw = GRAPH_OPS[f], Draw(K.LoD([[0, 3, 3, 5]]), 2, 3, 0)
    cases = [case.keywords for case in K.declaration_of(f).cases(draw).values() if case.func is f]
    given = op.defaults | (cases[-1 if f is K.sequence_attention else 0] if cases else {"x": draw.x})
    assert set(given) == set(inspect.signature(f).parameters)
    given |= {f"{name}_offsets": torch.tensor(given[name].lod.offsets) for name in op.sequences}
    for name in op.tensors:
        if given[name] is not None:
            given[name] = torch.tensor(K.data_of(given[name]), requires_grad=True)
    args = [given[name] for name in op.names]
    torch.library.opcheck(op.run, args)
    assert torch.autograd.gradcheck(op.run, args, fast_mode=True)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.lstm = K.nn.RowConv(4, 3), K.nn.LSTM(4, 6, bias=False)

    def forward(self, rows, offsets):
        out, (h_n, _) = self.lstm(self.conv(rows, lod=offsets).tanh(), lod=offsets)
        out = K.torch_op(K.sequence_attention)(out, out, out, window=(None, 1), lod=offsets)
        return K.torch_op(K.sequence_pool)(out, "mean", lod=offsets) + h_n[0]


def compiled(model, example):
    torch.compiler.reset()
    return torch.compile(model, fullgraph=True, backend="aot_eager")


def exported(model, example):
    free = {0: torch.export.Dim.DYNAMIC}
    torch.export.save(torch.export.export(model, example, dynamic_shapes=(free, free)), file := io.BytesIO())
    return torch.export.load(io.BytesIO(file.getvalue())).module()


def with_make_fx(model, example):
    return make_fx(model)(*example)


@pytest.mark.slow
@pytest.mark.parametrize("capture", [compiled, exported, torch.jit.trace, with_make_fx])
def test_a_graph_follows_other_rows_and_offsets(capture):
    model = Model()
    graph = capture(model, BATCHES[0])
    for rows, offsets in BATCHES:
        rows = rows.clone().requires_grad_()
        outs = graph(rows, offsets), model(rows, offsets)
        close(*[(out, torch.autograd.grad(out.square().sum(), rows)) for out in outs])


@pytest.mark.slow
def test_jagged_tensors_and_half_precision_go_through_one_graph():
    gru = K.nn.GRU(4, 4).bfloat16()

    def f(x):
        out, h_n = gru(x)
        return (out + x).values(), h_n, K.torch_op(K.sequence_pad)(out)[0]

    graph = compiled(f, None)
    for rows, offsets in BATCHES[1:]:
        x = torch.nested.nested_tensor_from_jagged(rows.bfloat16(), offsets)
        close(graph(x), f(x))


class OwnFunction(torch.nn.Module):
    def forward(self, rows, offsets):
        return K.torch_op(lambda x: K.tanh(K.sequence_reverse(x)))(rows * 2, lod=offsets) + 1


@pytest.mark.slow
@pytest.mark.parametrize("capture", [compiled, exported, torch.jit.trace, with_make_fx])
def test_a_function_of_ones_own_is_refused_by_every_whole_graph(capture):
    with pytest.raises(Exception, match="cannot be part of a traced"):
        capture(OwnFunction(), BATCHES[0])(*BATCHES[0])


@pytest.mark.slow
def test_plain_torch_compile_runs_a_function_of_ones_own():
    torch.compiler.reset()
    graph = torch.compile(OwnFunction(), backend="aot_eager")
    for rows, offsets in BATCHES:
        rows = rows.clone().requires_grad_()
        outs = graph(rows, offsets), OwnFunction()(rows, offsets)
        close(*[(out, torch.autograd.grad(out.sum(), rows)) for out in outs])


def test_a_backward_pass_is_not_traced_as_a_constant():
    rows, offsets = BATCHES[0]
    out = K.torch_op(K.sequence_softmax)(rows := rows.clone().requires_grad_(), lod=offsets)
    with pytest.raises(TypeError, match="cannot be part of a traced"):
        make_fx(lambda grad: torch.autograd.grad(out, rows, grad))(torch.ones_like(out))
