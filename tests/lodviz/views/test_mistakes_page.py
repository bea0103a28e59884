import re
from dataclasses import replace

import numpy as np
import pytest

import kernels as K
from lodviz.inputs import typed
from lodviz.inputs.sources import Batch, Source, example
from lodviz.mistakes import HIDING, MISTAKES
from lodviz.state.links import Link
from lodviz.views import Code, Prose, function_arguments
from lodviz.views.mistakes import PAGE, Comparison

# Right, then wrong, for each mistake's own example. Those with attention are from PyTorch, to two decimals.
EXPECTED = {
    "padding_not_zero": ([32, 43, 4, 65, 6], [32, 43, 4, 65, 16]),
    "mean_over_padding": ([2, 4.5], [2, 3]),
    "last_column": ([11, 13], [11, 26]),
    "reverse_from_padding": ([24, 11, 4, 17, 6], [24, 11, 4, 21, 8]),
    "empty_sequence": ([3, 0, 5], [3, 3, 5]),
    "window_crosses": ([21, 32, 3, 54, 5], [21, 32, 43, 54, 5]),
    "state_carries": ([1, 4, 11, 4, 13], [1, 4, 11, 26, 57]),
    "token_mean": ([3.25], [3]),
    "lengths_as_offsets": ([6, 9], [6, 0]),
    "outer_offsets": ([6, 9], [3, 3]),
    "sort_not_undone": ([1, 9, 11], [11, 1, 9]),
    "boot_not_reordered": ([53, 811], [413, 91]),
    "window_off_by_one": ([17, 8, 3, 14, 5], [5, 8, 3, 14, 5]),
    "assign_not_add": ([33], [10]),
    "packed_assumed_faster": ([5, 3], [5, 2.5]),
    "causal_only": ([1.0, 1.63, 2.34, 4.0, 4.75], [1.0, 1.63, 2.34, 2.95, 3.52]),
    "positions_restarted": ([1.0, 1.63, 2.34, 4.0, 4.75], [1.0, 1.63, 2.34, 2.92, 4.08]),
    "separator_token": ([1.0, 1.63, 2.34, 4.0, 4.75], [1.0, 1.63, 2.34, 2.51, 3.24]),
    "left_padding": ([1.0, 1.63, 2.34, 4.0, 4.75], [1.0, 1.63, 2.34, 4.0, 4.65]),
}


AWKWARD = [
    "[[1, 2, 3], [], [4, 5]]",
    "[[], [1], [2, -3, 4], [], [5, 6], []]",
    "[[[1, 2], [3], [4]], [[5, 6]]]",
    "[[[], [1, 2]], [], [[3], [], [4, 5, 6]]]",
    "[[[[1, 2], []], []], [[[3], [4, 5, 6]]]]",
    "[[7]]",
]


def render(source, page=PAGE, seq=None, **entries):
    source = Source.of("lists", lists=source) if isinstance(source, str) else source
    return page.render(replace(page.scenario(source, **entries), seq=seq))


def said(view):
    blocks = (block.markdown if isinstance(block, Prose) else block for block in view.blocks)
    return " ".join(block for block in blocks if isinstance(block, str))


def of_lengths(lengths, width=1):
    values = np.random.default_rng(0).uniform(1, 2, (np.sum(lengths), width))
    return Source.of_file("x.npz", Batch(K.LoDTensor.from_lengths(values, [lengths])))


@pytest.fixture
def on_reference():
    """Small tensors need not wait for the compiler."""
    with K.backend("reference"):
        yield


@pytest.mark.parametrize("name", MISTAKES)
def test_each_mistake_gives_its_known_right_and_wrong_values_and_traces(name, on_reference):
    comparison = Comparison(name, Batch(typed.tensor(MISTAKES[name].example)))
    figure = comparison.figure()
    right, wrong = (np.asarray(figure.tensors[key]).ravel().round(2).tolist() for key in ("right", "wrong"))
    assert (right, wrong) == EXPECTED[name]
    assert comparison.marks["wrong"].ravel().tolist() == [a != b for a, b in zip(right, wrong)]
    assert figure.payload["traced"], figure.payload["hint"]


@pytest.mark.parametrize("name", MISTAKES)
def test_the_pytorch_code_on_the_page_gives_the_numbers_on_the_page(name, on_reference):
    pytest.importorskip("torch")
    for lists in [MISTAKES[name].example, *AWKWARD]:
        view, namespace = render(lists, mistake=name), {}
        snippet, setup = (block.text for block in view.blocks if isinstance(block, Code))
        exec(setup + snippet, namespace)
        for key in ("right", "wrong"):
            expected = np.asarray(view.run.results[key]).ravel().tolist()
            assert namespace[key].ravel().tolist() == pytest.approx(expected, rel=1e-6), (lists, key)


@pytest.mark.parametrize(
    ("source", "name", "tally"),
    [
        ("[[1, 2, 3, 4, 5, 6, 7, 8, 9], [1, 2, 3, 4, 5, 6, 7, 8]]", "mean_over_padding", "1 of 2."),
        ("[[1e-9, 2e-9, 3e-9], [4e-9, 5e-9]]", "mean_over_padding", "1 of 2."),
        ("[[1e9, 2e9, 3e9], [4e-300, 5e-300]]", "last_column", "1 of 2."),
        (of_lengths([5] * 999 + [4]), "mean_over_padding", "1 of 1,000, in 1 of 1,000 sequences."),
        (of_lengths([1] * 50 + [0]), "empty_sequence", "1 of 51, in 1 of 51 sequences."),
        (of_lengths([3, 2], width=50), "window_crosses", "50 of 250."),
        (of_lengths([5000, 4999]), "mean_over_padding", "1 of 2, in 1 of 2 sequences."),
        (of_lengths([4] * 3000 + [3]), "left_padding", "2 of "),
    ],
    ids=["long", "tiny", "mixed", "last of many", "empty", "wide", "too long", "too many"],
)
def test_neither_size_nor_scale_hides_a_mistake(source, name, tally):
    words = said(render(source, mistake=name))
    assert f"marked: {tally}" in words and "hides" not in words


@pytest.mark.parametrize("name", MISTAKES)
def test_a_large_batch_opens_on_a_wrong_number(name):
    view = render(example("recordings"), mistake=name)
    assert re.search(r'data-cell="wrong\[[^>]*marked', view.figures[0].payload["markup"])
    assert view.seq == view.figures[-1].seq


@pytest.mark.parametrize(
    ("lists", "reason"),
    [("[[1, 0], [], [3, 4]]", "its values happen to"), ("[[1, 0], [3]]", "no sequence is empty")],
)
def test_the_reason_given_for_a_hidden_mistake_is_true(lists, reason):
    assert f"because {reason}" in said(render(lists, mistake="empty_sequence"))


@pytest.mark.parametrize("name", MISTAKES)
def test_wherever_a_mistakes_reason_holds_it_is_hidden(name, on_reference):
    batches = [[3], [1, 1, 1], [2, 2], [3, 2, 1], [1, 3], [0, 3], [1, 3, 2], [2, 0, 1]]
    holding = [lengths for lengths in batches if HIDING[MISTAKES[name].hides](K.LoD.from_lengths([lengths]))]
    assert holding and all(Comparison(name, of_lengths(lengths).batch).hidden for lengths in holding)


def test_rounding_is_not_marked_as_a_mistake():
    assert Comparison("token_mean", Batch(typed.tensor("[[0.1, 0.2], [-0.3, 0], [0.7, -0.7]]"))).hidden


def test_only_a_tensor_that_was_run_whole_is_said_to_hide_a_mistake():
    assert "Your tensor hides" in said(render(of_lengths([500, 500]), mistake="mean_over_padding"))
    words = said(render(of_lengths([5000, 5000]), mistake="mean_over_padding"))
    assert "hides" not in words and "The rest of your tensor may" in words and "first 1,000 rows" in words


def test_a_chosen_recording_is_drawn_and_traced_with_the_numbers_of_the_whole_batch():
    source = example("recordings")
    view = render(source, seq=200, mistake="mean_over_padding")
    assert view.run.results["wrong"][200, 0] == pytest.approx(source.batch.tensor[200][:, 0].sum() / 26)
    assert "parts" in view.figures[0].payload["steps"]["wrong[200,0]"]
    assert "try sequence 1." in said(render(source, seq=0, mistake="state_carries"))


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("[[1], [2], [3]]", "no harm"),
        ("[[-2, 5]]", "no harm"),  # the state after step 0 is 0, and so is the share that is lost
        ("[[1, 2], [3]]", "changes 1 of 1 number"),
        (of_lengths([1] * 50 + [2], width=3), "changes 9 of 9 numbers"),
    ],
    ids=["one step", "nothing lost", "two steps", "not drawn"],
)
def test_function_arguments_claims_harm_only_where_there_is_some(source, verdict):
    assert verdict in said(render(source, function_arguments.PAGE, mode="assign"))


def test_function_arguments_draws_the_x_that_it_runs_on():
    assert 'data-cell="x[5,0]"' in render(None, function_arguments.PAGE).figures[0].payload["markup"]


@pytest.mark.parametrize("tensor", ["wide", "empty", "nested", "recordings"])
def test_every_mistake_runs_on_any_tensor(tensor):
    source = example(tensor)
    for name in MISTAKES:
        figure = PAGE.render(PAGE.scenario(source, mistake=name)).figures[0]
        assert figure.tensors["right"].shape == figure.tensors["wrong"].shape
        assert "wrong" in figure.to_svg()


def test_lengths_given_as_offsets_show_the_librarys_real_refusal():
    blocks = PAGE.render(PAGE.scenario(mistake="lengths_as_offsets")).blocks
    assert any(isinstance(block, str) and "from_lengths" in block for block in blocks)


def test_a_tensor_that_hides_a_mistake_says_so_and_shows_one_that_does_not(visit):
    tab = visit(Link("Mistakes", settings={"mistake": "sort_not_undone"}))
    assert any("hides this mistake" in text.value for text in tab.app.markdown)
    assert len(tab.state.shown.view.figures) == 2


def test_a_presenter_who_has_no_menu_still_sees_which_mistake_is_shown(visit):
    tab = visit(Link("Mistakes", presenter=True))
    assert any("A window crosses a boundary" in prose.value for prose in tab.app.markdown)
