import numpy as np
import pytest

import kernels as K
import lodviz
from lodviz.figure import Figure, Frame, Panel, Run, Sweep
from tests import run_python

X = K.LoDTensor([[1.0], [2.0], [3.0], [4.0], [5.0]], [[0, 3, 5]])
FILTER = np.array([[1.0], [10.0]])
LONG = K.LoDTensor(np.arange(6000.0)[:, None], [np.arange(0, 6001, 4)])


@pytest.fixture(autouse=True)
def reference_kernels():
    """These tests are about the figure, so they need not wait for the fast kernels to compile."""
    with K.backend("reference"):
        yield


def conv(x, filter):
    out, pullback = K.vjp(K.row_conv, x, filter)
    grad_x, grad_filter = pullback(np.ones(x.shape))
    return {"out": out, "grad_x": grad_x, "grad_filter": grad_filter}


def conv_figure(x, **options):
    rows = [["x", "filter", "out", "grad_x", "grad_filter"]]
    return Figure.of_run(Run(conv, {"x": x, "filter": FILTER}), rows, **options)


def spelled(steps, key):
    parts = steps[key]["parts"]
    return "".join(part if isinstance(part, str) else steps[part["key"]]["value"] for part in parts)


def test_a_cell_carries_its_arithmetic_reads_and_blocked_taps():
    steps = conv_figure(X).payload["steps"]
    assert spelled(steps, "out[2,0]") == "1 × 3 + [next sequence]"
    assert steps["out[2,0]"]["reads"] == ["x[2,0]", "filter[0,0]"]
    assert steps["out[2,0]"]["blocked"] == ["x[3,0]", "filter[1,0]"]
    assert steps["x[2,0]"] == {"value": "3", "input": True}


def test_a_given_trace_explains_the_panels_it_names():
    trace = K.trace(K.row_conv, X, FILTER)
    figure = Figure([[Panel(name, tensor) for name, tensor in trace.tensors.items()]], trace)
    assert spelled(figure.payload["steps"], "out[0,0]") == "1 × 1 + 10 × 2"


def test_intermediates_of_different_steps_are_never_confused():
    def step(x, h):
        h = K.tanh(h + x / 8)
        return K.tanh(h), h

    steps = lodviz.show(K.dynamic_rnn, step, X, np.zeros((2, 1))).payload["steps"]
    key, inputs = "out[2,0]", []
    while operands := [part["key"] for part in steps[key]["parts"] if isinstance(part, dict)]:
        inputs += [operand for operand in operands if operand.startswith("inputs")]
        if not (earlier := [operand for operand in operands if "parts" in steps[operand]]):
            break
        key = earlier[0]
    assert inputs == ["inputs[2,0]", "inputs[1,0]", "inputs[0,0]"]


def test_a_window_of_a_large_batch_is_traced_under_its_real_row_numbers():
    steps = conv_figure(LONG, first_row=3002).payload["steps"]
    assert spelled(steps, "out[3002,0]") == "1 × 3002 + 10 × 3003"
    assert steps["out[3003,0]"]["blocked"] == ["x[3004,0]", "filter[1,0]"]
    assert steps["grad_x[3005,0]"]["reads"] == ["filter[0,0]", "filter[1,0]"]


def test_a_sum_over_the_whole_batch_is_not_explained_from_the_window():
    steps = conv_figure(LONG.with_data(np.zeros((6000, 1)))).payload["steps"]
    assert "outside the window" in steps["grad_filter[0,0]"]["why"]


def test_numbers_that_agree_by_luck_do_not_pass_for_arithmetic():
    def centre(x):
        return x.with_data(x.data - x.data.sum() / len(x.data))

    figure = Figure.of_run(Run(centre, {"x": LONG.with_data(np.ones((6000, 1)))}), [["x", "out"]])
    assert "parts" not in figure.payload["steps"]["out[0,0]"]


def test_boot_states_are_cut_to_the_same_sequences():
    boot = np.arange(1500.0)[:, None]
    figure = lodviz.show(K.dynamic_rnn, lambda x, h: (h + x, h + x), LONG, boot).replace(first_row=400)
    assert figure.payload["steps"]["out[400,0]"]["reads"] == ["inputs[400,0]", "boot[100,0]"]
    assert figure.payload["steps"]["final[100,0]"]["value"] == str(int(100 + LONG[100].sum()))


def test_a_nested_batch_is_cut_between_outer_sequences():
    nested = K.LoDTensor(LONG.data, [np.arange(0, 1501, 3), LONG.lod[0]])
    steps = lodviz.show(K.sequence_pool, nested, "sum").replace(first_row=400).payload["steps"]
    assert spelled(steps, "out[100,0]") == "400 + 401 + 402 + 403"


@pytest.mark.parametrize(
    ("f", "x", "why"),
    [
        (K.tanh, K.LoDTensor(np.ones(50_000), [[0, 50_000]]), "too many operations"),
        (lambda x: K.lod_reset(x, target_lod=[0, 6000]), LONG, "cannot be run alone"),
        (lambda x: x.with_data(np.arctan(x.data)), X, "cannot be followed"),
    ],
)
def test_when_tracing_is_off_the_figure_says_why(f, x, why):
    payload = lodviz.show(f, x).payload
    assert why in payload["hint"]
    assert 'data-cell="out[0' in payload["markup"]


def test_a_sweep_makes_a_row_a_frame_and_says_what_the_boundary_blocks():
    frames = conv_figure(X, frames=[Sweep("out"), Sweep("grad_x")]).payload["frames"]
    assert [frame["makes"] for frame in frames[4:6]] == [["out[4,0]"], ["grad_x[0,0]"]]
    assert frames[2]["caption"] == (
        "Row 2 of out (sequence A) reads x row 2 and filter row 0. "
        "A boundary blocks x row 3 and filter row 1."
    )


def test_a_gradient_flowing_back_through_the_sort_is_a_copy_and_so_can_fly():
    def back(x, grad_packed):
        return {"grad_x": K.vjp(lambda x: K.unpack(x).data, x)[1](grad_packed)[0]}

    steps = lodviz.show(back, X, np.arange(5.0)[:, None]).payload["steps"]
    assert steps["grad_x[3,0]"]["parts"] == [{"key": "grad_packed[1,0]"}]


def test_an_animation_is_bounded_and_says_where_it_stops():
    frames = [Frame("", focus={"x": ...})] * 10_000
    animation = Figure([[Panel("x", LONG)]], frames=frames).payload["frames"]
    assert len(animation) < 200
    assert len(animation[0]["focus"]) < 30
    assert "stops here" in animation[-1]["caption"]


def test_show_takes_lists_keywords_tuples_and_starred_parameters():
    assert list(lodviz.show(K.row_conv, X, filter=[[1], [10]]).tensors) == ["x", "filter", "out"]
    assert list(lodviz.show(K.lod_reset, X, target_lod=[0, 1, 5]).tensors) == ["x", "out"]
    assert list(lodviz.show(K.sequence_pad, X).tensors) == ["x", "out", "lengths"]
    steps = lodviz.show(lambda *pair: pair[0] * pair[1], X, X).payload["steps"]
    assert steps["out[1,0]"]["reads"] == ["arg0[1,0]", "arg1[1,0]"]


@pytest.mark.parametrize("name", ["figure.html", "figure.SVG"])
def test_saving_writes_the_format_of_the_ending(tmp_path, name):
    lodviz.show(X).save(tmp_path / name)
    assert (tmp_path / name).read_text("utf-8").startswith("<!DOCTYPE" if "html" in name else "<svg")


def test_importing_lodviz_loads_nothing_heavy():
    run_python("import sys, lodviz; assert not {'streamlit', 'numpy', 'pandas'} & sys.modules.keys()")


def test_a_bare_tensor_displays_as_the_grid_in_ipython():
    pytest.importorskip("IPython")
    run_python(
        "from IPython import InteractiveShell; from traitlets.config import Config\n"
        "shell = InteractiveShell.instance(config=Config(HistoryManager=Config(enabled=False)))\n"
        "import lodviz, kernels as K\n"
        "shown, _ = shell.display_formatter.format(K.LoDTensor([1, 2], [[0, 2]]))\n"
        "assert 'data-cell=\"x[1]\"' in shown['text/html'] and 'LoDTensor' in shown['text/plain']"
    )
