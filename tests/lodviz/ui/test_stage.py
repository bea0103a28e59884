"""Actions on the stage, as Python takes them. tests/browser/test_gestures.py makes them by hand."""

import numpy as np
import pytest

import kernels as K
from lodviz.inputs.sources import Source, example
from lodviz.state import catalog, links
from lodviz.state.links import Link

BACKWARD = {"show": "backward"}
INPUTS = [
    ("Build", {}, ["x"]),
    ("Row_convolution", {}, ["x", "filter", "grad_out"]),
    ("LoD_reset", BACKWARD, ["x", "filter", "grad_out"]),
    ("Recurrent_unrolling", {}, ["x", "h0", "w", "grad_out"]),
    ("Recurrent_unrolling", {"cell": "lstm", "upstream": "final"}, ["c0", "w_hh", "b_ih", "grad_h_n"]),
    ("Context_projection", {"op": "conv", "show": "both"}, ["x", "padding", "filter", "grad_out"]),
    ("Pooling_and_nesting", BACKWARD, ["x", "grad_out"]),
    ("Sparse_multiply", BACKWARD, ["table", "c", "grad_out"]),
    ("Attention", BACKWARD, ["x", "grad_out"]),
    ("Pipeline", {}, ["x", "grad_out"]),
    ("Gradients", {}, ["x"]),
    ("Mistakes", {}, ["x"]),
]


@pytest.mark.parametrize(("page", "settings", "expected"), INPUTS)
def test_every_number_that_offers_an_edit_takes_it_and_the_link_holds_it(visit, page, settings, expected):
    tab = visit(Link(page, example(), settings))
    drawn = tab.stage["markup"] + str(tab.stage["steps"].keys())
    names = [name for name, tools in tab.stage["editable"].items() if "edit" in tools]
    assert set(expected) <= set(names)
    names = [name for name in names if name in expected or f"{name}[" in drawn]
    for name in names:
        cell = [0] * np.ndim(K.data_of(tab.state.shown.view.figures[0].tensors[name]))
        assert not tab.act(name=name, cell=cell, text="7.25").stage["refusal"]
    link = links.read(page, tab.query)
    declared = catalog.load(page)
    tensors = declared.render(declared.scenario(link.source, **link.settings)).figures[0].tensors
    assert {name: K.data_of(tensors[name]).flat[0] for name in names} == dict.fromkeys(names, 7.25)


def test_an_edit_of_an_excerpt_reaches_the_row_of_the_whole_batch(visit):
    tab = visit(Link("Attention", example("recordings"), seq=199))
    row = int(np.flatnonzero(tab.state.shown.view.figures[0].excerpt.rows == 3270)[0])
    assert tab.act(name="x", cell=[row, 0], text="9").state.source.edits == ((3270, 0, 9.0),)


def test_an_edit_that_the_page_refuses_changes_nothing(visit):
    tab = visit(Link("Row_convolution", settings={"filter": "5"}))
    before = tab.query
    assert "filter is empty" in tab.act(name="filter", tool="delete_row", row=0).stage["refusal"]
    assert (tab.query, tab.problems()) == (before, [])


def test_an_action_is_carried_out_once_and_only_by_the_connection_that_it_was_made_on(visit):
    tab, add = visit("Build"), {"name": "x", "tool": "add_row", "row": None}
    tab.act(**add).run().act(**add, number=1).act(**add, connection="before a restart")
    assert tab.state.source.batch.tensor.lod.rows == 7


def test_a_tensor_can_be_emptied_and_built_again(visit):
    tab = visit(Link("Row_convolution", Source.of("lists", lists="[[1]]"), seq=0))
    assert not tab.act(name="x", tool="delete_sequence", row=0).stage["refusal"]
    assert tab.act(name="x", tool="add_row", row=None).state.source.entries["lists"] == "[[0]]"


def test_the_window_and_the_pinned_cell_are_in_the_link_and_in_the_downloads(visit):
    tab = visit(Link("Build", example("recordings"))).act(point=["x", [3000, 7]]).act(point=["x", [3001, 7]])
    again = visit("Build", tab.query)
    assert again.stage["digest"] == tab.stage["digest"]
    figure = again.state.shown.view.figures[0]
    assert 'data-cell="x[3000,7]"' in (svg := figure.to_svg()) and 'data-cell="x[0,0]"' not in svg
    assert "stroke-width:3.5" in svg.partition('data-cell="x[3001,7]"')[2].partition("</rect>")[0]
    assert "&quot;point&quot;:&quot;x[3001,7]&quot;" in figure.to_html()
    assert "data-boundary=" not in svg


@pytest.mark.parametrize("page", ["Row_convolution", "Recurrent_unrolling"])
def test_the_picture_sent_ahead_is_the_one_that_the_next_step_gives(visit, page):
    tab = visit(Link(page, example("recordings"), seq=1)).act(seq=0, direction=-1)
    upcoming = tab.stage["upcoming"]
    assert (tab.state.seq, upcoming["chooser"]["seq"]) == (0, 269)
    assert tab.act(seq=269, direction=-1).stage["digest"] == upcoming["digest"]
