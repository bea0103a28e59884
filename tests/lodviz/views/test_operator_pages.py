"""The numbers on the operator pages, where the default tensor is [[1, 2], [3, 4, 5], [6]]."""

import numpy as np
import pytest

from lodviz.inputs.settings import SettingError
from lodviz.inputs.sources import Source, example
from lodviz.state import catalog
from lodviz.state.links import Link
from lodviz.views import Table
from lodviz.views.function_arguments import FAULTS


def flat(tensor):
    return np.asarray(tensor).ravel().tolist()


def render(name, source=None, **entries):
    page = catalog.load(name)
    return page.render(page.scenario(source, **entries))


def test_row_convolution_shows_the_output_and_both_gradients(visit):
    tab = visit(Link("Row_convolution", Source.of("lists", lists="[[1, 2, 3], [4, 5]]")))
    assert {name: flat(tensor) for name, tensor in tab.results.items()} == {
        "out": [21, 32, 3, 54, 5],
        "grad_x": [1, 11, 11, 1, 11],
        "grad_filter": [15, 10],
    }
    tab.set("Row_convolution.upstream", "row").set("Row_convolution.upstream_row", 2)
    assert flat(tab.results["grad_x"]) == [0, 0, 1, 0, 0]
    assert flat(tab.set("Row_convolution.filter", "1, 2, 4").results["out"])[:3] == [17, 8, 3]


@pytest.mark.parametrize(
    ("typed", "message"), [("1 2\n3 4", "x has 1."), ("", "empty"), ("1 x", "not a number")]
)
def test_a_bad_filter_is_refused_beside_its_field_and_kept(visit, typed, message):
    tab = visit("Row_convolution").set("Row_convolution.filter", typed)
    [problem] = tab.problems(beside="Row_convolution.filter")
    assert message in problem
    assert tab.widget("Row_convolution.filter").value == typed


def test_one_line_is_one_tap_if_it_is_as_wide_as_x():
    assert render("Row_convolution", example("wide"), filter="2 3").run.inputs["filter"].tolist() == [[2, 3]]
    assert render("Row_convolution", filter="2 3").run.inputs["filter"].tolist() == [[2], [3]]


def test_both_ways_to_give_a_target_move_the_same_boundaries(visit):
    tab = visit("LoD_reset").set("LoD_reset.target_lod", "0 1 6")
    by_offsets = tab.results
    by_tensor = tab.set("LoD_reset.way", "y").set("LoD_reset.y_lengths", "1 5").results
    for results in (by_offsets, by_tensor):
        assert flat(results["conv_after"]) == [1, 32, 43, 54, 65, 6]
        assert results["grad_x"].lod.tolist() == [[0, 2, 5, 6]]


@pytest.mark.parametrize(
    ("entries", "advice"),
    [
        ({"target_lod": "4 2"}, "type [0, 4, 6], or choose “Another tensor, y” under “Give the target as”."),
        ({"way": "y", "y_lengths": "0 4 6"}, "If these are offsets, choose “Offsets” under"),
        ({"target_lod": "0 5"}, "The last offset must equal the row count."),
    ],
)
def test_a_wrong_target_is_answered_with_a_control_and_not_with_python(entries, advice):
    with pytest.raises(SettingError) as refusal:
        render("LoD_reset", **entries)
    assert advice in str(refusal.value)
    assert "LoD" not in str(refusal.value) and "target_lod" not in str(refusal.value)


def test_context_windows_use_the_padding_rows_and_send_them_a_gradient():
    results = render("Context_projection").run.results
    assert results["windows"].data.tolist()[:2] == [[-1, 1, 2], [1, 2, -2]]
    assert flat(results["grad_padding"]) == [3, 3]
    results = render("Context_projection", op="conv", padding="zeros", filter="100 10 1").run.results
    assert flat(results["out"]) == [12, 120, 34, 345, 450, 60]


def test_pooling_climbs_to_paragraphs_and_expands_back():
    results = render("Pooling_and_nesting", example("nested"), mode="max", show="both").run.results
    results |= render("Pooling_and_nesting", example("nested"), mode="max", op="expand").run.results
    assert [flat(results[name]) for name in ("sentences", "paragraphs", "per_word", "grad_x")] == [
        [2, 3, 6],
        [3, 6],
        [3, 3, 3, 6, 6, 6],
        [0, 0, 1, 0, 0, 1],
    ]
    assert flat(results["grad_paragraphs"]) == [3, 3]


@pytest.mark.parametrize(("form", "indptr"), [("csr", [0, 2, 4, 5]), ("csc", [0, 1, 3, 4, 5])])
def test_the_row_pointer_is_drawn_as_a_lod_and_both_scales_are_live(form, indptr):
    results = render("Sparse_multiply", format=form, scale_ab=2.0, scale_t=0.5).run.results
    assert results["stored"].lod.tolist() == [indptr]
    assert results["out"].tolist() == [[56, 60], [64, 60], [58, 50]]


def test_flipping_add_to_leaves_only_one_steps_share():
    right, wrong = (render("Function_arguments", mode=mode) for mode in ("add", "assign"))
    assert flat(right.run.results["shares"]) == [14, 18, 11]
    assert (flat(right.run.results["grad_U"]), flat(wrong.run.results["grad_U"])) == ([43], [11])
    [log] = [block.columns for block in right.blocks if isinstance(block, Table)]
    modes = [mode for mode, output in zip(log["Mode"], log["Output"]) if "grad_U" in output]
    assert modes == ["ASSIGN_TO", "ADD_TO", "ADD_TO"]


@pytest.mark.parametrize("fault", FAULTS)
def test_each_faulty_call_is_really_refused(fault):
    assert "Error: row_conv: " in render("Function_arguments", topic="checks", fault=fault).blocks[-1]


@pytest.mark.parametrize(
    "name",
    [
        "Row_convolution",
        "LoD_reset",
        "Context_projection",
        "Pooling_and_nesting",
        "Sparse_multiply",
        "Function_arguments",
    ],
)
def test_every_operator_page_traces_and_has_an_animation(name):
    payload = render(name).figures[0].payload
    assert payload["traced"], payload["hint"]
    assert len(payload["frames"]) >= 3


@pytest.mark.parametrize("show", ["forward", "backward", "both"])
@pytest.mark.parametrize(
    ("name", "entries"),
    [
        ("Row_convolution", {}),
        ("LoD_reset", {}),
        ("Context_projection", {"op": "conv"}),
        *(("Pooling_and_nesting", {"op": op}) for op in ("pool", "expand", "softmax")),
        ("Sparse_multiply", {"scale_t": 1.0}),
    ],
)
def test_each_pass_traces_and_plays_and_draws_the_recordings(name, entries, show):
    figure = render(name, show=show, **entries).figures[0]
    assert figure.payload["traced"] and figure.payload["frames"]
    assert any(panel.role == "gradient" for panel in figure.panels) == (show != "forward")
    assert "data-cell" in render(name, example("recordings"), show=show, **entries).figures[0].to_svg()


def test_the_recordings_open_on_the_first_with_the_output_beside_the_input():
    figure = render("Row_convolution", example("recordings")).figures[0]
    assert [panel.name for panel in figure.panels[:2]] == ["x", "out"]
    assert "x[20,0]" in figure.pointing_at("out", (19, 0)).payload["steps"]["out[19,0]"]["blocked"]


def test_a_reset_is_compared_with_the_gradient_from_before_it():
    view = render("LoD_reset", show="backward")
    assert flat(view.run.results["grad_before"]) == [1, 11, 1, 11, 11, 1]
    assert flat(view.run.results["grad_x"]) == [1, 11, 11, 11, 1, 11]
    assert flat(view.figures[0].panels[-2].marked) == [False, False, True, False, True, True]
    assert 'data-cell="grad_filter[1,0]"' in view.figures[0].payload["markup"]


@pytest.mark.parametrize(
    ("name", "entries", "fix"),
    [
        ("Row_convolution", {"filter": "1 2\n3 4"}, {"filter": "1\n3"}),
        ("LoD_reset", {"target_lod": "0 2 5 9 12"}, {"target_lod": "0 2 5 6"}),
        ("LoD_reset", {"way": "y", "y_lengths": "1 2"}, {"y_lengths": "1 2 3"}),
        ("Context_projection", {"op": "conv", "filter": "1\n2"}, {"filter": ""}),
        ("Pipeline", {"stages": "tanh\nlod_reset 0 4 9"}, {"stages": "tanh"}),
    ],
)
def test_a_setting_that_does_not_fit_the_tensor_comes_with_a_fix(name, entries, fix):
    with pytest.raises(SettingError) as refusal:
        render(name, **entries)
    assert list(refusal.value.fixes.values()) == [fix]
    assert render(name, **entries | fix).figures


def test_expand_explains_the_paragraphs_that_it_repeats():
    steps = render("Pooling_and_nesting", op="expand").figures[0].payload["steps"]
    assert steps["paragraphs[0,0]"]["reads"] == ["sentences[0,0]", "sentences[1,0]"]


def test_max_pooling_shows_what_it_chose_from():
    steps = render("Pooling_and_nesting", mode="max").figures[0].payload["steps"]
    parts = steps["sentences[1,0]"]["parts"]
    assert "".join(p if isinstance(p, str) else steps[p["key"]]["value"] for p in parts) == "max(3, 4, 5)"


def test_a_bag_of_words_counts_a_word_whatever_punctuation_follows_it(visit):
    tab = visit("Sparse_multiply").set("Sparse_multiply.texts", "Cat, cat sat.\nsat")
    assert tab.results["stored"].data.ravel().tolist() == [2, 1, 1]


def test_three_choices_are_stacked_so_that_none_wraps_alone(visit):
    assert not visit("Row_convolution").app.radio(key="Row_convolution.show").proto.horizontal
