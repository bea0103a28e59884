from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import kernels as K
from lodviz.inputs.sources import Source, example
from lodviz.mistakes import MISTAKES, packings
from lodviz.views.attention.page import PAGE


@pytest.fixture(autouse=True)
def on_reference():
    with K.backend("reference"):
        yield


def render(source=None, seq=None, **entries):
    source = Source.of("lists", lists=source) if isinstance(source, str) else source
    return PAGE.render(replace(PAGE.scenario(source, **entries), seq=seq))


def marked(view, name):
    return next(panel.marked for panel in view.figures[0].panels if panel.name == name)


def test_with_equal_scores_each_block_holds_plain_means():
    results = render("[[1, 2], [], [3, 4, 8]]", scale=0.0).run.results
    assert (results["weights"].data * 6).round(9).tolist() == [
        [6, 0, 0, 0, 0],
        [3, 3, 0, 0, 0],
        [0, 0, 6, 0, 0],
        [0, 0, 3, 3, 0],
        [0, 0, 2, 2, 2],
    ]
    assert results["out"].data.ravel() == pytest.approx([1, 1.5, 3, 3.5, 5])
    assert results["wrong_out"].data.ravel() == pytest.approx([1, 1.5, 2, 2.5, 3.6])


@pytest.mark.parametrize(("causal", "window"), [(True, None), (False, None), (True, 1), (False, 1)])
def test_the_result_and_its_gradient_are_pytorchs(causal, window):
    torch = pytest.importorskip("torch")
    entries = {"windowed": True, "window": window} if window else {}
    run = render(example("wide"), show="backward", upstream="random", causal=causal, **entries).run
    lod, x = run.arguments["x"].lod, torch.tensor(run.arguments["x"].data, requires_grad=True)
    ahead = np.arange(lod.rows) - np.arange(lod.rows)[:, None]
    mask = (lod.row_ids == lod.row_ids[:, None]) & (abs(ahead) <= (window or 9)) & (ahead <= 9 * (not causal))
    q = x + torch.tensor(np.sin(lod.positions))[:, None]
    out = torch.nn.functional.scaled_dot_product_attention(q, q, x, torch.tensor(mask), scale=packings.SCALE)
    out.backward(torch.tensor(run.arguments["grad_out"].data))
    np.testing.assert_allclose(run.results["out"].data, out.detach())
    np.testing.assert_allclose(run.results["grad_x"].data, x.grad)


@pytest.mark.parametrize(
    ("beside", "rows"),
    [
        ("causal_only", [2, 3, 4, 5]),
        ("positions_restarted", [2, 3, 4, 5]),
        ("separator_token", [3, 4, 5, 7]),  # rows 2 and 6 are the separators
        ("left_padding", [1]),  # B is the longest, and a first row sees only itself
    ],
)
def test_each_wrong_packing_marks_the_rows_that_it_changes_and_agrees_with_mistakes(beside, rows):
    view, x = render(beside=beside), example().batch.tensor
    for name in ("wrong_weights", "wrong_out"):
        assert np.flatnonzero(marked(view, name).any(axis=1)).tolist() == rows
    there = MISTAKES[beside].compute(**MISTAKES[beside].arguments(x))["wrong"]
    real = packings.WRONG[beside](x).real
    np.testing.assert_allclose(view.run.results["wrong_out"].data[real], there.data)


def test_a_leak_sends_one_rows_gradient_to_another_sequence():
    results = render(show="backward", upstream="row", upstream_row=2).run.results
    assert np.flatnonzero(results["grad_x"].data).tolist() == [2]
    assert np.flatnonzero(results["wrong_grad_x"].data).tolist() == [0, 1, 2]


def test_a_packing_that_changes_nothing_says_so():
    assert "nothing changes" in render("[[1, 2], [3, 4]]", beside="left_padding").blocks[0].markdown


def test_an_output_leads_to_weights_and_scores_and_a_hidden_weight_says_what_hides_it():
    steps = render(beside="nothing", windowed=True).figures[0].payload["steps"]
    assert set(steps["out[4,0]"]["reads"]) == {"weights[4,3]", "weights[4,4]", "x[3,0]", "x[4,0]"}
    assert steps["weights[4,3]"]["reads"] == ["scores[4,3]", "scores[4,4]"]
    for cell, cause in {"4,1": "offsets", "3,4": "causal", "4,2": "window"}.items():
        assert cause in steps[f"weights[{cell}]"]["why"]


@pytest.mark.parametrize("show", ["forward", "backward"])
@pytest.mark.slow
def test_a_chosen_recording_has_the_numbers_of_the_whole_batch_and_every_one_drawn_is_traced(show):
    source = example("recordings")
    view = render(source, seq=200, head=5, show=show)
    x = source.batch.tensor[190:210]
    x = x.with_data(x.data[:, 10:].astype(np.float64))
    whole = packings.attend(packings.with_offsets(x), x, packings.SCALE)
    np.testing.assert_allclose(view.run.results["out"][1], whole[10])
    payload = view.figures[0].payload
    drawn = [step for key, step in payload["steps"].items() if f'data-cell="{key}"' in payload["markup"]]
    assert len(drawn) > 300
    assert all("parts" in step or "input" in step or "hidden" in step["why"] for step in drawn)


def test_a_head_that_the_tensor_lacks_gives_way_to_its_last():
    view = render(example("recordings"), head=9)
    assert view.run.inputs["x"].data[0].tolist() == example("recordings").batch.tensor.data[0, 10:].tolist()
    assert any("columns 10 to 11 of the 12" in block for block in view.blocks if isinstance(block, str))


def test_the_wrong_model_starts_its_backward_pass_from_its_own_result():
    results = render("[[1, 3], [2, 0, 4]]", scale=0.5, show="backward", upstream="squares").run.results
    assert results["wrong_grad_x"].data.ravel() == pytest.approx([1.22, 8.12, 0.343, 1.60, 1.90], abs=0.006)


@pytest.mark.parametrize("rows", [15, 24])
def test_a_batch_that_is_drawn_whole_has_a_legible_number_on_every_weight(rows):
    figure = render(str([[1, 2, 3] * (rows // 3 - 1), [4, 5, 6]])).figures[0]
    cells = {each.get("data-cell"): each for each in ElementTree.fromstring(figure.to_svg()).iter()}
    for row, col in np.argwhere(figure.tensors["wrong_weights"] > 0):
        assert float(cells[f"wrong_weights[{row},{col}]"][1].get("font-size")) >= 11
