import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import kernels as K
from lodviz.inputs import limits, typed

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
FLUID = """Tensor[x]
\tlod: {{0, 2, 3}}
\tdim: 3, 2
\tlayout: NCHW
\tdtype: float
\tdata: [1 2 3 4 5 6]"""
PADDLE_PRINT = """Variable: x
  - lod: {{0, 2, 3}}
  - place: Place(cpu)
  - shape: [3, 2]
  - layout: NCHW
  - dtype: float32
  - data: [1 2 3 4 5 6]"""


@pytest.mark.parametrize(
    "text",
    [
        "2 -3 1",
        "2,-3,1",
        "[2, -3, 1]",
        "(2, -3, 1,)",
        " 2\t-3\t1\r\n",
        "2\n-3\n\n1",
        "2;-3;1",
        "2\u00a0\u22123\u202f1",
        "lengths = [2, -3, 1]",
        "[2\n-3\n1]",
        "cu_seqlens: tensor([2, -3, 1])",
        '"lengths": [2, -3, true]',
        "torch.IntTensor([2, -3, 1])",
        "0    2\n1   -3\n2    1\ndtype: int64",
        "tf.Tensor([ 2 -3  1], shape=(3,), dtype=int32)",
        "<tf.Tensor: shape=(3,), dtype=int32, numpy=\narray([ 2, -3,  1], dtype=int32)>",
        "<tf.Variable 'v:0' shape=(3,) dtype=int32, numpy=array([ 2, -3,  1], dtype=int32)>",
        "array([ 2., -3.,  1.], dtype=float32)",
        "[np.int64(2), np.int64(-3), np.float64(1.0)]",
        "tensor([ 2., -3.,  1.], device='cuda:0', grad_fn=<AddBackward0>)",
        "tensor([2, -3, 1], dtype=torch.int32, requires_grad=True)",
        "Tensor(shape=[3], dtype=int64, place=Place(gpu:0), stop_gradient=True,\n       [ 2, -3,  1])",
    ],
)
def test_every_way_of_writing_a_list_gives_the_same_numbers(text):
    assert typed.numbers(text) == typed.integers(text) == [2, -3, 1]


@pytest.mark.parametrize("text", [FLUID, PADDLE_PRINT, " ".join(FLUID.split())])
def test_a_fluid_printout_gives_its_rows_and_its_lod(text):
    assert typed.tensor(text).tolist() == [[[1, 2], [3, 4]], [[5, 6]]]
    assert typed.levels(text) == [[0, 2, 3]]
    assert typed.matrix(text).shape == (3, 2)


@pytest.mark.parametrize(
    ("text", "innermost", "lod", "shape"),
    [
        ("[[1, 2, 3], [4, 5]]", "sequences", [[0, 3, 5]], (5, 1)),
        ("1 2 3\n4 5", "sequences", [[0, 3, 5]], (5, 1)),
        ("[1 2 3]\n[]\n[4 5]", "sequences", [[0, 3, 3, 5]], (5, 1)),
        ("1 2 3", "sequences", [[0, 3]], (3, 1)),
        ("[[[1, 2], [3, 4]], [[5, 6]]]", "sequences", [[0, 2, 3], [0, 2, 4, 6]], (6, 1)),
        ("[[[1, 2], [3, 4]], [[5, 6]]]", "rows", [[0, 2, 3]], (3, 2)),
        ("[array([[1, 2]]), array([], shape=(0, 2), dtype=float64)]", "rows", [[0, 1, 1]], (1, 2)),
        ("1 2\n3 4", "rows", [[0, 2]], (2, 2)),
        ("[[], []]", "rows", [[0, 0, 0]], (0, 1)),
        ("[]", "sequences", [[0]], (0, 1)),
        ("1 2 3\n\n4 5", "sequences", [[0, 3, 3, 5]], (5, 1)),
        ("1 2\r\n \r\n4 5\r\n\r\n", "sequences", [[0, 2, 2, 4, 4]], (4, 1)),
        ("1 2\n3 4\n", "sequences", [[0, 2, 4]], (4, 1)),
        ("1 2\n3 4\n\n", "sequences", [[0, 2, 4, 4]], (4, 1)),
        ("[1, 2]\n\n[3]", "sequences", [[0, 2, 2, 3]], (3, 1)),
        ("\n[[1, 2],\n\n [3]]\n\n", "sequences", [[0, 2, 3]], (3, 1)),
        ("\n1 2\n3 4\n\n5 6", "sequences", [[0, 0, 2, 3]], (3, 2)),
        ("RaggedTensor([[1, 2],\n [],\n [3]], dtype=torch.int32)", "sequences", [[0, 2, 2, 3]], (3, 1)),
        ("JaggedTensor({\n    [[1.0, 2.0], [], [3.0]]\n})\n", "sequences", [[0, 2, 2, 3]], (3, 1)),
        (
            "id\n7    [1, 2]\n8        []\n9       [3]\nName: v, dtype: object",
            "sequences",
            [[0, 2, 2, 3]],
            (3, 1),
        ),
        ("0    [1, 2]\n1       [3]\ndtype: object\n", "sequences", [[0, 2, 3]], (3, 1)),
        ("1 2 3;;4 5", "sequences", [[0, 3, 3, 5]], (5, 1)),
        ("1 2;3 4;;5 6", "sequences", [[0, 2, 4, 4, 6]], (6, 1)),
        ("\n1 2 3;\n4 5;\n", "sequences", [[0, 0, 3, 5]], (5, 1)),
        ("1 2\n\n5 6", "rows", [[0, 1, 2]], (2, 2)),
        ("1 2\n3 4\n\n5 6", "sequences", [[0, 2, 3]], (3, 2)),
        ("[\n1 2\n3 4 ]", "rows", [[0, 2]], (2, 2)),
        ("<tf.RaggedTensor [[1, 2], [], [3]]>", "sequences", [[0, 2, 2, 3]], (3, 1)),
        ("<Array [[1, 2], [], [3]] type='3 * var * int64'>", "sequences", [[0, 2, 2, 3]], (3, 1)),
        ("[[1, 2],\n [3]]\n-----\nbackend: cpu\ntype: 2 * var * int64", "sequences", [[0, 2, 3]], (3, 1)),
    ],
)
def test_nesting_becomes_offsets(text, innermost, lod, shape):
    tensor = typed.tensor(text, innermost)
    assert (tensor.lod.tolist(), tensor.shape) == (lod, shape)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5 2,5", "Write 1.5 for one, or 1, 5 for two"),
        ("1,5; 2,5", "could be one number or two"),
        ("[0,5, 1]", "could be one number or two"),
        ("1,000", "Write 1000 or 1.000 for one"),
        ("1,05", "starts with a zero"),
        ("1,500", "Write 1500 or 1.500 for one, or 1, 500 for two"),
        ("1,500 200", "Write 1500 or 1.500 for one"),
        ("1,500\n2,300", "one number or two"),
        ("torch.zeros(3)", r"print\(x.tolist\(\)\)"),
        ('JaggedTensor({"values": [[1]], "weights": [[2]]})', r"print\(x.tolist\(\)\)"),
        ("1,,2", "missing before a comma"),
        (str(np.arange(5000)), "left numbers out"),
        ("[1, 2", "never closed"),
        ("[1, 2)", "no bracket to match"),
        ("[[1], 2]", "same depth as a list"),
        ("1 two", "'two' is not a number"),
        ("1_0", "not a number"),
        ("10²", "not a number"),
        ("1e999", "too large"),
        ("__import__('os')", "not a number"),
        (FLUID.replace("5 6", "5"), "shows 5 values"),
        pytest.param("[" * 50_000, "brackets inside one another", id="deep"),
        ("[" * 10 + "1" + "]" * 10, "levels of nesting"),
        pytest.param("1 " * limits.TYPED_CHARACTERS, "Too many characters", id="long"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        typed.tensor(text)


X = K.LoDTensor.from_sequences([[[5.0, 6.5]], [[1.0, 2.0], [3.0, -4.0]]])


@pytest.mark.parametrize(
    "text",
    [
        repr(X),
        " ".join(repr(X).split()),
        "u1  [\n  5 6.5 ]\nu2  [\n  1 2 \n  3 -4 ]\n",
        "tf.RaggedTensor(values=tf.Tensor(\n[[5. 6.5]\n [1. 2.]\n [3. -4.]], shape=(3, 2), dtype=float32), "
        "row_splits=tf.Tensor([0 1 3], shape=(3,), dtype=int64))",
    ],
)
def test_a_printout_with_boundaries_gives_that_tensor(text):
    assert typed.tensor(text).tolist() == X.tolist()


def test_our_own_printout_keeps_outer_levels_and_empty_sequences():
    x = K.LoDTensor([1, 2, 3], [[0, 2, 3], [0, 2, 2, 3]])
    assert typed.tensor(repr(x)).lod == x.lod and typed.levels(repr(x.lod)) == x.lod.tolist()
    with pytest.raises(ValueError, match="left numbers out"):
        typed.tensor(repr(K.LoDTensor(np.ones(100), [[0, 100]])))


def test_a_printed_packed_sequence_comes_back_in_the_callers_order():
    torch = pytest.importorskip("torch")
    sequences = [torch.tensor(values) for values in ([4.0], [1.0, 2.0, 3.0], [5.0, 6.0])]
    packed = torch.nn.utils.rnn.pack_sequence(sequences, enforce_sorted=False)
    assert typed.tensor(repr(packed)).tolist() == [[[4]], [[1], [2], [3]], [[5], [6]]]
    packed = torch.nn.utils.rnn.pack_sequence([torch.eye(2), torch.ones(1, 2)])
    assert typed.tensor(repr(packed)).tolist() == [[[1, 0], [0, 1]], [[1, 1]]]


def test_lines_inside_one_pair_of_brackets_are_rows_unless_numpy_wrapped_them():
    for text in "[\n1 2\n3 4 ]", "[1 2\n 3 4]", "utt1  [\n  1 2 \n  3 4 ]":
        assert typed.matrix(text).tolist() == [[1, 2], [3, 4]]
    assert typed.matrix(str(np.arange(48))).shape == (1, 48)


def test_ragged_rows_and_fractional_offsets_are_refused():
    with pytest.raises(ValueError, match="row 0 has 2 and row 1 has 1"):
        typed.matrix("1 2\n3")
    with pytest.raises(ValueError, match=r"whole numbers.*2\.5"):
        typed.levels("0 2.5")


@quick
@given(arrays(np.float64, array_shapes(min_dims=2, max_dims=2, max_side=8)), st.sampled_from([str, repr]))
def test_whatever_numpy_prints_reads_back(array, printer):
    with np.printoptions(floatmode="unique"):
        text = printer(array)
    np.testing.assert_array_equal(typed.matrix(text), array, strict=True)


PIECES = [
    *"[](){},; \n-.e019",
    "nan",
    "inf",
    "array(",
    "dtype=",
    "shape=[",
    "lod: ",
    "dim: ",
    "data: ",
    "1e18",
    "u [",
    "\n\n",
    "PackedSequence(data=",
    "batch_sizes=",
]


@quick
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(max_size=20))
def test_any_text_is_read_or_refused_with_a_value_error(text):
    for read in (typed.nested, typed.numbers, typed.integers, typed.levels, typed.matrix, typed.tensor):
        with contextlib.suppress(ValueError):
            read(text)
    with contextlib.suppress(ValueError):
        assert typed.tensor(text, "rows").data.ndim == 2


def test_full_width_digits_and_brackets_read_as_plain_ones():
    assert typed.nested("［［１，－２．５］，［３］］") == [[1, -2.5], [3]]
