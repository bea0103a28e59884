from unittest.mock import ANY

import pytest

from lodviz.inputs.sources import KINDS, Source, example
from lodviz.state.links import Link

pytestmark = pytest.mark.slow


def test_start_counts_the_padding_as_the_example_is_retyped(visit):
    tab = visit("Start")
    assert (tab.results["padded_rows"], tab.results["padding_rows"]) == (9, 3)
    tab.set("x.lists.lists", "1 2 3 4 5\n6")
    assert (tab.results["padded_rows"], tab.results["padding_rows"]) == (10, 4)


@pytest.mark.parametrize("kind", KINDS)
def test_each_source_builds_its_default(visit, kind):
    tab = visit("Build").set("x", kind)
    assert tab.problems() == []
    assert tab.state.shown.scenario.source == Source.of(kind)
    assert tab.query["x"] == kind


def test_the_tensor_and_builds_fields_survive_a_page_switch(visit):
    tab = visit("Build").set("x", "lengths").set("x.lengths.lengths", "1 5")
    assert tab.open("Start").results["lengths"].tolist() == [1, 5]
    assert tab.open("Build").widget("x.lengths.lengths").value == "1 5"


def test_bad_text_is_kept_with_the_librarys_message_beside_it_and_the_last_picture(visit):
    tab = visit("Build").set("x", "offsets").set("x.offsets.offsets", "2 3 1")
    [message] = tab.problems(beside="x.offsets.offsets")
    assert "must start at 0" in message and "[0, 2, 5, 6]" in message
    assert tab.widget("x.offsets.offsets").value == "2 3 1"
    assert tab.results["lengths"].tolist() == [2, 3, 1]
    assert tab.query["x.offsets"] == "0 2 5 6"


def test_a_quick_example_fills_builds_fields(visit):
    tab = visit("Build").click("example.text")
    assert tab.widget("x").value == "text"
    assert tab.state.source == example("text")


def test_a_broken_link_gives_a_message_and_the_default(visit):
    tab = visit("Build", {"x": "lists", "x.lists": "[1, oops]", "v": "1"})
    [message] = tab.problems()
    assert "could not be read" in message and "'oops' is not a number" in message
    assert tab.state.shown.scenario.source == example()


def test_a_tensor_too_large_for_a_link_says_so_at_both_ends(visit):
    tab = visit("Build").set("x.lists.lists", "1 " * 5000)
    assert tab.query == {"x": "omitted", "kept": ANY, "v": "1"}
    assert any("Send the tensor as a file" in text.value for text in tab.app.text)
    assert "The tensor (.npz)" in [button.proto.label for button in tab.app.get("download_button")]
    assert len(tab.run().state.source.batch.tensor.data) == 5000
    assert "too large to travel" in visit("Build", tab.query).problems()[0]


def test_presenter_mode_hides_the_controls_and_keeps_what_they_held(visit):
    tab = visit("Build").set("x.lists.lists", "7 8").set("presenter", True)
    assert not tab.app.text_area and tab.query["present"] == "1"
    assert tab.set("presenter", False).widget("x.lists.lists").value == "7 8"


def test_a_links_cell_lasts_until_the_picture_changes_and_its_lesson_across_pages(visit):
    tab = visit(Link("Build", point=("x", (2, 0)), lesson="offsets.2"))
    assert tab.run().query["point"] == "x:2,0"
    assert "point" not in tab.set("x.lists.lists", "7 8").query
    assert tab.open("Start").query["lesson"] == "offsets.2"


def test_a_links_edited_values_are_kept_by_build(visit):
    source = example("text").edited([(0, 0, 42.0)])
    assert visit(Link("Build", source)).run().results["flat"].data[0, 0] == 42


def test_a_wide_tensor_leaves_room_for_its_other_layouts(visit):
    [figure] = visit(Link("Build", Source.of("recordings"))).state.shown.view.figures
    assert figure.window_range[1] >= 10  # at most 2 of the 12 columns are drawn


@pytest.mark.parametrize(("kind", "column"), [("lengths", "2\n3\n1"), ("offsets", "0\n2\n5\n6")])
def test_a_column_pasted_from_a_spreadsheet_is_told_that_lines_are_levels(visit, kind, column):
    [message] = visit("Build").set("x", kind).set(f"x.{kind}.{kind}", column).problems(f"x.{kind}.{kind}")
    assert "Each line is a level" in message


def test_other_languages_punctuation_is_not_part_of_a_word():
    batch = Source.of("text", text="¿Qué? «oui» … l'été. 你好，世界。再见、朋友！").batch
    assert batch.row_labels == ["Qué", "oui", "l'été", "你好", "世界", "再见", "朋友"]


def test_undo_gives_back_the_typed_tensor_until_the_example_is_built_on(visit):
    tab = visit("Build").set("x.lists.lists", "7 8").click("example.text").click("example.empty")
    assert tab.click("undo").results["lengths"].tolist() == [2]
    tab.click("example.empty").set("x.lists.lists", "9")
    assert "undo" not in [button.key for button in tab.app.button]
