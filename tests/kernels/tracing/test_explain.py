import pickle

import numpy as np
import pytest

import kernels as K
from tests.kernels.ops.conformance.catalog import NAMES, cases
from tests.kernels.ops.conformance.tensors import assert_same, dense, with_values

CASES = cases([[0, 2, 2, 5]], width=2, hidden=2)
X = K.LoDTensor(np.arange(1, 6)[:, None], [[0, 3, 5]])

READ_IN_VAIN = {
    ("sequence_conv-zeros", "filter"),
    ("sequence_attention-self", "x"),
    ("sequence_attention-keys", "q"),
    ("sequence_attention-keys", "k"),
    ("sequence_attention-sides", "q"),
    ("sequence_attention-sides", "k"),
}


def evaluate(explanation):
    """Work the shown arithmetic out again, from its operands at full precision."""
    text = "".join(p if isinstance(p, str) else f"({p.value!r})" for p in explanation.parts)
    for shown, python in {"×": "*", "−": "-", "^": "**", "[": "len('", "]": "'[:0])"}.items():
        text = text.replace(shown, python)
    functions = {name: getattr(K, name) for name in ("tanh", "sigmoid", "exp", "log", "sqrt", "relu")}
    return eval(text, functions | {"max": lambda *values: max(values), "sin": np.sin, "cos": np.cos})


@pytest.mark.parametrize("name", NAMES)
def test_what_a_cell_reads_is_its_row_of_the_jacobian(name):
    case = CASES[name]
    run = K.trace(lambda **tensors: case.f(*tensors.values())[0], **case.inputs)
    out, pullback = K.vjp(lambda *tensors: case.f(*tensors)[0], *case.inputs.values())
    assert_same(run.tensors["out"], out)
    for cell in np.ndindex(out.shape):
        one_hot = np.zeros(out.shape)
        one_hot[cell] = 1
        explanation = run.explain("out", cell)
        assert evaluate(explanation) == pytest.approx(dense(out)[cell], rel=1e-3, abs=1e-3)
        for key, grad in zip(case.inputs, pullback(one_hot)):
            moving = {tuple(index) for index in np.argwhere(dense(grad)).tolist()}
            read = set(explanation.sources.get(key, ()))
            # A weight that multiplies a zero boot state or a zero pad is read, yet moves nothing.
            # So is the score of a query's only key.
            idle = key in ("w_hh", "w_ih", "b_ih", "b_hh") or (name, key) in READ_IN_VAIN
            assert moving == read or (moving < read and idle)


@pytest.mark.parametrize("name", NAMES)
def test_gradient_cells_are_explained_with_the_real_values(name):
    case = CASES[name]
    outputs, grads = case.run(
        "cpu", [with_values(out, np.ones_like) for out in case.f(*case.inputs.values())]
    )

    def gradients(**tensors):
        _, pullback = K.vjp(case.f, *tensors.values())
        return dict(
            zip((f"grad_{key}" for key in tensors), pullback([np.ones(out.shape) for out in outputs]))
        )

    run = K.trace(gradients, **case.inputs)
    for key, grad in grads.items():
        assert_same(run.tensors[f"grad_{key}"], grad)
        for cell, value in np.ndenumerate(dense(grad)):
            assert evaluate(run.explain(f"grad_{key}", cell)) == pytest.approx(value, rel=1e-3, abs=1e-3)


def test_a_gradient_shows_what_the_previous_sequence_could_not_send():
    run = K.trace(lambda x, filter: K.vjp(K.row_conv, x, filter)[1](np.ones((5, 1)))[0], X, [[1], [10]])
    assert str(run.explain("out", (3, 0))) == "1 × 1 + [previous sequence] = 1"


def test_a_long_rnn_is_explained_one_step_at_a_time():
    x = K.LoDTensor(np.ones((300, 1)), [[0, 300]])
    w, b = np.full((4, 1), 0.5), np.zeros(4)
    explanation = K.explain(K.lstm, x, w, w, b, b, cell=(299, 0))
    assert ("out", (298, 0)) in [(o.name, o.cell) for o in explanation.operands[0].explain().operands]
    for _ in range(100):
        assert len(str(explanation)) < 300
        explanation = next(o for o in explanation.operands[::-1] if o.explain().operands).explain()


def test_a_long_sum_is_shortened_but_reads_everything():
    x = K.LoDTensor(np.ones(5000), [[0, 5000]])
    explanation = K.explain(K.sequence_pool, x, "sum", cell=0)
    assert len(str(explanation)) < 300 and evaluate(explanation) == 5000
    assert len(explanation.reads["x"]) == 5000


@pytest.mark.slow
def test_a_cell_out_of_range_and_a_huge_computation_are_refused():
    with pytest.raises(ValueError, match="no cell"):
        K.explain(K.row_conv, X, [[1]], cell=(5, 0))
    with pytest.raises(K.TooLargeToExplain):
        K.explain(K.mul, np.ones((100, 100)), np.ones((100, 100)), cell=(0, 0))


@pytest.mark.parametrize("name", ["y", "lengths", "level", "target_lod"])
def test_a_list_is_a_tensor_whatever_its_parameter_is_called(name):
    explanation = K.explain(lambda x, **w: K.row_conv(x, w[name]), X, cell=(0, 0), **{name: [[1], [10]]})
    assert explanation.reads == {"x": [(0, 0), (1, 0)], name: [(0, 0), (1, 0)]}


def test_boundaries_work_under_any_name_and_an_ops_own_are_not_tensors():
    assert list(K.trace(K.lod_reset, X, [0, 1, 5]).tensors) == ["x", "out"]
    for f, boundaries in [
        (lambda x, cuts: K.sequence_pool(K.lod_reset(x, cuts), "sum"), [0, 2, 5]),
        (lambda x, cuts: K.sequence_pool(K.lod_reset(x, target_lod=cuts), "sum"), [[0, 2], [0, 2, 5]]),
        (lambda x, lengths: x.data[: lengths[0]].sum(axis=0, keepdims=True), [2, 3]),
    ]:
        assert K.explain(f, X, boundaries, cell=(0, 0)).reads == {"x": [(0, 0), (1, 0)]}


def test_results_are_named_by_the_op_and_not_by_its_name():
    def gru(x):
        return x, x * 2

    assert K.trace(gru, X).results == ["out", "out1"]
    assert K.trace(K.gru, X, *[np.ones((3, 1))] * 2, *[np.ones(3)] * 2).results == ["out", "h_n"]


def test_a_pickled_explanation_says_all_that_it_said():
    long = K.LoDTensor(np.ones(5000), [[0, 5000]])
    for e in (
        K.explain(K.row_conv, X, [[1], [10]], cell=(2, 0)),
        K.explain(K.sequence_pool, long, "sum", cell=0),
    ):
        copy = pickle.loads(pickle.dumps(e))
        assert copy.reads
        assert (copy.reads, copy.blocked, copy.sources, str(copy)) == (e.reads, e.blocked, e.sources, str(e))
