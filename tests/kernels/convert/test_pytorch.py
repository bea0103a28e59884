import copy
import io
import pickle
import weakref
from functools import partial

import numpy as np
import pytest

import kernels as K
from tests import FIXTURES

torch = pytest.importorskip("torch")
rnn = torch.nn.utils.rnn

X = K.LoDTensor.from_lengths(np.arange(16.0).reshape(8, 2), [[1, 3, 2, 2]])


def leaf(*shape):
    return torch.randn(
        *shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    ).requires_grad_()


def test_a_jagged_tensor_shares_memory_both_ways_and_keeps_empty_sequences():
    x = K.lod_reset(X, [0, 3, 3, 8])
    jagged = K.to_torch(x)
    assert [part.tolist() for part in jagged.unbind()] == x.tolist()
    assert jagged.to_padded_tensor(0.0).shape == (3, 5, 2)
    back = K.from_torch(jagged)
    assert back.lod == x.lod and np.shares_memory(back.data, x.data)
    assert len(K.from_torch(K.to_torch(X[:0]))) == 0


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_views_with_gaps_and_strided_nested_tensors_are_read():
    padded = torch.arange(8.0).reshape(2, 4)
    view = torch.nested.narrow(padded, 1, torch.tensor([1, 0]), torch.tensor([2, 3]), layout=torch.jagged)
    assert K.from_torch(view).tolist() == [[1, 2], [4, 5, 6]]
    assert K.from_torch(torch.nested.nested_tensor([torch.tensor(seq) for seq in X])).tolist() == X.tolist()


def test_read_only_and_reversed_rows_are_copied():
    for x in (X.with_data(np.broadcast_to(1.0, (8, 2))), X.with_data(X.data[::-1])):
        assert K.from_torch(K.to_torch(x)).tolist() == x.tolist()


def test_packed_sequences_agree_with_pytorchs_own():
    x = K.LoDTensor.from_lengths(np.arange(120.0), [[1, 3, 2] * 20])  # enough ties for an unstable sort
    theirs = rnn.pack_sequence([torch.tensor(seq) for seq in x], enforce_sorted=False)
    assert K.from_torch(theirs).tolist() == x.tolist()
    assert [seq.tolist() for seq in rnn.unpack_sequence(K.to_torch(x, "packed"))] == x.tolist()
    assert K.from_torch(rnn.pack_sequence([torch.ones(2), torch.zeros(1)])).tolist() == [[1, 1], [0]]
    assert torch.equal(K.torch_op(lambda x: x * 2)(theirs).data, theirs.data * 2)


def test_what_pytorch_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="sequence 1 is empty"):
        K.to_torch(K.lod_reset(X, [0, 8, 8]), "packed")
    with pytest.raises(ValueError, match="2 levels"):
        K.to_torch(K.LoDTensor(X.data, [[0, 1], [0, 8]]))
    with pytest.raises(TypeError, match="sequence_unpad"):
        K.from_torch(torch.ones(2, 3))
    with pytest.raises(ValueError, match="axis 1"):
        K.from_torch(K.to_torch(X).transpose(1, 2))


def test_forms_are_read_from_tensors():
    assert K.translate(torch.tensor([[0, 1, 0]]), "position_ids", "lengths").tolist() == [2, 1]
    assert K.translate(torch.tensor([[True, False], [True, True]]), "mask", "lengths").tolist() == [1, 2]
    added = (1 - torch.eye(2, dtype=torch.bfloat16)) * torch.finfo(torch.bfloat16).min
    assert K.translate(added[None, None], "block_mask", "lengths").tolist() == [1, 1]


def test_row_conv_passes_gradcheck_on_rows_jagged_and_packed():
    conv, offsets = K.torch_op(K.row_conv), torch.tensor([0, 3, 3, 8])
    packed = K.to_torch(X, "packed")
    for f in (
        lambda rows, filter: conv(rows, filter, lod=offsets),
        lambda rows, filter: conv(torch.nested.nested_tensor_from_jagged(rows, offsets), filter).values(),
        lambda rows, filter: conv(packed._replace(data=rows), filter=filter).data,
    ):
        assert torch.autograd.gradcheck(f, (leaf(8, 2), leaf(3, 2)))


def test_several_results_settings_and_nesting_pass_gradcheck():
    @K.torch_op
    def model(x, *weights, mode):
        out, h_n = K.gru(x, *weights)
        return out, (K.sequence_pool(h_n, mode), x)

    def f(*tensors):
        out, (pooled, same) = model(*tensors, mode="mean", lod=[[0, 2, 3], [0, 2, 2, 5]])
        return out, pooled, same

    assert torch.autograd.gradcheck(f, (leaf(5, 2), leaf(6, 2), leaf(6, 2), leaf(6), leaf(6).detach()))


def test_the_values_and_gradients_are_the_known_ones_and_a_result_adds_to_its_input():
    rows, filter = torch.arange(1.0, 6).requires_grad_(), torch.tensor([1.0, 10], requires_grad=True)
    x = torch.nested.nested_tensor_from_jagged(rows, torch.tensor([0, 3, 5]))
    out = K.torch_op(K.row_conv)(x, filter)
    assert out.values().tolist() == [21, 32, 3, 54, 5] and out.dtype == torch.float32
    (out + x).values().sum().backward()
    assert rows.grad.tolist() == [2, 12, 12, 2, 12] and filter.grad.tolist() == [15, 10]


def test_changing_an_input_before_backward_is_an_error_not_a_wrong_gradient():
    rows = leaf(4, 2) * 1
    out = K.torch_op(K.row_conv)(rows, leaf(2, 2), lod=[0, 4])
    rows += 1
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        out.sum().backward()


def test_it_runs_without_gradients_too():
    with torch.inference_mode():
        padded, lengths = K.torch_op(K.sequence_pad)(K.to_torch(X), -1.0)
    assert padded.shape == (4, 3, 2) and lengths.tolist() == [1, 3, 2, 2]


CONV = K.torch_op(K.row_conv)
OFFSETS = torch.tensor([0, 3, 5])


def rows_and_filter(dtype=torch.float32):
    rows, filter = torch.arange(1.0, 6).reshape(5, 1), torch.tensor([[1.0], [10.0]])
    return rows.to(dtype).requires_grad_(), torch.nn.Parameter(filter.to(dtype))


@pytest.mark.parametrize("rows_need_grad", [True, False])
@pytest.mark.parametrize(
    "use", [K.row_conv, lambda x, w: K.row_conv(x, 2 * w), lambda x, w: x * w[0], lambda x, w: w[0] * x.data]
)
def test_a_parameter_that_f_closes_over_is_refused(use, rows_need_grad):
    rows, filter = rows_and_filter()
    rows.requires_grad_(rows_need_grad)
    with pytest.raises(TypeError, match="not an argument"):
        K.torch_op(lambda x: use(x, filter))(rows, lod=OFFSETS)


def test_f_may_close_over_what_needs_no_gradient():
    rows, filter = rows_and_filter()
    K.torch_op(lambda x: K.row_conv(x, filter.detach()))(rows, lod=OFFSETS).sum().backward()
    assert rows.grad.ravel().tolist() == [1, 11, 11, 1, 11]
    with torch.no_grad():
        assert K.torch_op(lambda x: K.row_conv(x, filter))(rows, lod=OFFSETS).sum() == 115


def test_a_second_order_gradient_raises():
    rows, filter = rows_and_filter()
    out = CONV(rows, filter, lod=OFFSETS)
    [slope] = torch.autograd.grad(out.sum(), rows, create_graph=True)
    assert slope.ravel().tolist() == [1, 11, 11, 1, 11]
    with pytest.raises(RuntimeError, match="first-order"):
        (out.sum() + slope.square().sum()).backward()

    def slopes(filter):
        return torch.func.grad(lambda rows: CONV(rows, filter, lod=OFFSETS).sum())(rows.detach()).sum()

    with pytest.raises(RuntimeError, match="first-order"):
        torch.func.grad(slopes)(filter.detach())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_computed_in_float32_and_comes_back_as_it_came(dtype):
    rows, filter = rows_and_filter(dtype)
    out = CONV(rows, filter, lod=OFFSETS)
    out.sum().backward()
    assert {out.dtype, rows.grad.dtype, filter.grad.dtype} == {dtype}
    assert out.ravel().tolist() == [21, 32, 3, 54, 5] and filter.grad.ravel().tolist() == [15, 10]
    assert K.torch_op(K.sequence_pool)(torch.ones(4096, dtype=dtype), "sum", lod=[0, 4096]).item() == 4096
    assert CONV(rows, filter.float(), lod=OFFSETS).dtype == torch.float32
    with torch.autocast("cpu", dtype):
        assert CONV(rows, filter.float(), lod=OFFSETS).dtype == dtype


@K.torch_op
def decorated(x, filter):
    return K.row_conv(x, filter)


class Layer(torch.nn.Module):
    def __init__(self, op=CONV):
        super().__init__()
        self.op, self.filter = op, rows_and_filter()[1]

    def forward(self, rows, offsets):
        return self.op(rows * 1, self.filter, lod=offsets) + 0


@pytest.mark.parametrize("op", [CONV, decorated])
def test_a_model_that_holds_one_can_be_pickled_and_copied(op):
    torch.save(Layer(op), file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for layer in (loaded, copy.deepcopy(loaded), Layer(pickle.loads(pickle.dumps(op)))):
        assert layer(rows_and_filter()[0], OFFSETS).ravel().tolist() == [21, 32, 3, 54, 5]


def test_it_runs_under_torch_func_grad():
    rows, filter = (tensor.detach() for tensor in rows_and_filter())
    grad = torch.func.grad(lambda rows, filter, lod: CONV(rows, filter, lod=lod).sum(), argnums=(0, 1))
    assert [g.ravel().tolist() for g in grad(rows, filter, OFFSETS)] == [[1, 11, 11, 1, 11], [15, 10]]
    layer = Layer()
    found = torch.func.grad(lambda p: torch.func.functional_call(layer, p, (rows, OFFSETS)).sum())
    assert found(dict(layer.named_parameters()))["filter"].ravel().tolist() == [15, 10]
    packed = K.to_torch(K.LoDTensor(rows.numpy(), [0, 3, 5]), "packed")
    assert torch.func.grad(lambda w: CONV(packed, w).data.sum())(filter).ravel().tolist() == [15, 10]
    with pytest.raises(TypeError, match="not an argument"):
        torch.func.grad(lambda w: K.torch_op(lambda x: K.row_conv(x, w))(rows, lod=OFFSETS).sum())(filter)


@pytest.mark.slow
def test_it_runs_inside_torch_compile_with_offsets_that_change():
    layer, rows = Layer(), rows_and_filter()[0]
    compiled = torch.compile(layer, backend="aot_eager")
    for offsets, values, grad in [
        ([0, 3, 5], [21, 32, 3, 54, 5], [15, 10]),
        ([0, 2, 5], [21, 2, 43, 54, 5], [15, 11]),
        ([0, 5], [21, 32, 43, 54, 5], [15, 14]),
    ]:
        layer.zero_grad()
        out = compiled(rows, torch.tensor(offsets))
        out.sum().backward()
        assert out.ravel().tolist() == values and layer.filter.grad.ravel().tolist() == grad


def test_lod_goes_to_every_argument_that_must_be_a_sequence():
    attend, (q, k, v) = K.torch_op(K.sequence_attention), leaf(3, 5, 2)
    wanted = K.sequence_attention(*(K.LoDTensor(x.detach(), [0, 3, 5]) for x in (q, k, v)), causal=True).data

    def annotated(scale, q: K.LoDTensor, k: "K.LoDTensor", v: K.LoDTensor):
        return K.sequence_attention(q, k, v, causal=True) * scale

    for out in (
        attend(q, k, v, True, lod=OFFSETS),
        attend(v=v, k=k, q=q, causal=True, lod=OFFSETS),
        K.torch_op(partial(K.sequence_attention, causal=True))(q, k, v, lod=OFFSETS),
        K.torch_op(annotated)(torch.ones(5, 1), q, k, v, lod=OFFSETS),
    ):
        assert out.tolist() == wanted.tolist()
    assert K.torch_op(K.sequence_expand)(torch.tensor([7, 8]), q, lod=OFFSETS).tolist() == [7, 7, 7, 8, 8]


def test_a_dict_gives_each_argument_its_own_offsets():
    lods, attend = {"q": [0, 1, 2], "k": OFFSETS, "v": OFFSETS}, K.torch_op(K.sequence_attention)
    assert attend(torch.zeros(2), torch.zeros(5), torch.arange(5.0), lod=lods).tolist() == [1, 3.5]
    assert torch.autograd.gradcheck(partial(attend, lod=lods), (leaf(2, 2), leaf(5, 2), leaf(5, 3)))
    with pytest.raises(TypeError, match="the argument keys must be a plain tensor"):
        attend(leaf(2), leaf(5), leaf(5), lod={"keys": OFFSETS})
    with pytest.raises(TypeError, match="For several arguments, name them"):
        K.torch_op(lambda q, k: K.sequence_attention(q, k, k))(leaf(5), leaf(5), lod=OFFSETS)


def test_ops_pickled_by_the_release_9af0083_still_run():
    stored = pickle.loads((FIXTURES / "torch_op_v1.pickle").read_bytes())
    assert stored["row_conv"](*rows_and_filter(), lod=OFFSETS).ravel().tolist() == [21, 32, 3, 54, 5]
    assert stored["attention"](*torch.ones(3, 5, 1), lod=OFFSETS).ravel().tolist() == [1] * 5
    assert all(op.f is getattr(K, op.__name__) for op in stored["all"])


def test_a_loss_that_is_kept_after_backward_holds_no_tape():
    seen = []

    def f(x):
        seen.append(weakref.ref(K.value_of(hidden := K.tanh(x))))
        return hidden * hidden

    loss = K.torch_op(f)(leaf(3)).sum()
    loss.backward(retain_graph=True)
    assert seen[0]() is not None
    loss.backward()
    assert seen[0]() is None
    with pytest.raises(RuntimeError, match="a second time"):
        loss.backward()
