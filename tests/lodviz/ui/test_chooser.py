"""Choosing a sequence."""

import numpy as np

import kernels as K
from lodviz.inputs.sources import Batch, Source, example
from lodviz.state.links import Link


def test_a_sequence_is_chosen_by_number_and_outlasts_a_setting_and_the_page(visit):
    tab = visit(Link("Row_convolution", example("recordings"))).act(typed="199")
    assert tab.stage["chooser"]["about"] == "14 steps from row 3,269"
    assert tab.act(seq=200).query["seq"] == "200"
    assert tab.set("Row_convolution.show", "forward").state.shown.view.figures[0].seq == 200
    assert tab.open("LoD_reset").state.shown.view.figures[0].seq == 200


def test_a_typo_is_refused_and_the_choice_is_kept(visit):
    tab = visit(Link("Row_convolution", seq=1))
    assert tab.act(typed="3").stage["refusal"] == "There is no sequence 3: they are numbered from 0 to 2."
    assert "not the number of a sequence" in tab.act(typed="-1").stage["refusal"]
    assert tab.state.seq == 1
    assert "seq" not in tab.act(seq=None).query


def test_a_link_to_a_sequence_past_the_last_says_so_over_a_picture(visit):
    tab = visit(Link("Pipeline", seq=7))
    assert "no sequence 7" in tab.problems()[0]
    assert tab.state.shown


def test_a_link_that_names_only_a_cell_chooses_its_sequence(visit):
    tab = visit(Link("Row_convolution", example("recordings"), point=("out", (20, 0))))
    assert (tab.state.seq, tab.state.point) == (1, ("out", (20, 0)))


def test_a_sequence_is_found_by_its_id_or_a_part_of_it(visit):
    x = K.LoDTensor.from_lengths(np.ones((4, 1)), [[1, 1, 1, 1]])
    tab = visit("Row_convolution")
    tab.state.source = Source.of_file("a.csv", Batch(x, seq_labels=["Ann 17", "17", "<b>bob", "ann 2"]))
    tab.run()
    assert [tab.act(id=text).state.seq for text in ("17", "ann", "ann", "<b>")] == [1, 3, 0, 2]
    assert "No sequence has the id 'eve'" in tab.act(id="eve").stage["refusal"]
