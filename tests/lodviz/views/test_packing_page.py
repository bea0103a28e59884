from dataclasses import replace
from itertools import accumulate
from xml.etree import ElementTree

import pytest

from lodviz.inputs.sources import Source, example
from lodviz.views import Buttons, Code, SettingError
from lodviz.views.packing.page import PAGE


def render(source=None, seq=None, /, **entries):
    return PAGE.render(replace(PAGE.scenario(source, **entries), seq=seq))


def wastes(view):
    return [drawing.description for drawing in view.figures[0].rows[0][:3]]


def pack_shown(view):
    return view.figures[0].excerpt.seqs.tolist()


def buttons(view):
    return {k: v for block in view.blocks if isinstance(block, Buttons) for k, v in block.choices.items()}


def model_inputs(view):
    [code] = [block.text for block in view.blocks if isinstance(block, Code)]
    namespace = {}
    exec(code, {}, namespace)
    return namespace


def test_the_waste_of_each_way_for_lengths_worked_by_hand():
    # Buckets of 8 7 5 4 and 3 2 2 1. Packs of 8+2, 7+3, 5+4+1 and 2.
    assert wastes(render(source="typed", lengths="7 3 5 2 8 1 4 2", capacity="10")) == [
        "Padded: 50% wasted, 32 of 64 slots, in 8 lines.",
        "Bucketed: 27% wasted, 12 of 44 slots, in 8 lines.",
        "Packed: 20% wasted, 8 of 40 slots, in 4 lines.",
    ]


def test_the_chosen_sequences_pack_has_its_position_ids_offsets_and_masked_labels():
    source = Source.of("lists", lists="[[11, 12], [21, 22, 23, 24, 25], [], [31, 32, 33]]")
    assert model_inputs(render(source, 1))["input_ids"] == [21, 22, 23, 24, 25]
    assert model_inputs(render(source, 0)) == {
        "input_ids": [31, 32, 33, 11, 12],
        "position_ids": [0, 1, 2, 0, 1],
        "labels": [-100, 32, 33, -100, 12],
        "cu_seqlens": [0, 3, 5],
        "max_seqlen": 3,
    }


@pytest.mark.parametrize(
    ("too_long", "words", "slots"), [("split", "split into", "3 of 12"), ("cut", "loses 3 rows", "2 of 8")]
)
def test_a_sequence_longer_than_a_pack_is_split_or_cut_and_the_page_says_so(too_long, words, slots):
    view = render(source="typed", lengths="7 2", capacity="4", too_long=too_long)
    assert words in view.blocks[0] and slots in wastes(view)[2]


def test_a_chosen_recording_is_in_the_pack_shown():
    view = render(example("recordings"), 200, capacity="104")
    assert "2,746 of 7,020" in wastes(view)[0]
    assert pack_shown(view).count(200) == 1 and len(model_inputs(view)["input_ids"]) <= 104


def test_the_code_for_a_long_pack_leaves_no_number_out():
    lengths = [120, 340, 95, 210, 60, 180, 75, 150, 88, 132, 64, 201, 99, 143, 77]
    inputs = model_inputs(render(source="typed", lengths=" ".join(map(str, lengths)), capacity="2048"))
    lengths.sort(reverse=True)
    assert inputs["cu_seqlens"] == [0, *accumulate(lengths)]
    assert inputs["position_ids"] == [position for length in lengths for position in range(length)]


@pytest.mark.parametrize(
    ("source", "capacity", "packs"),
    [(example("recordings"), "2048", 3), (Source.of("lists", lists=str([[1] * 9, [2]])), "2", 5)],
    ids=["recordings", "split"],
)
def test_the_next_button_reaches_every_pack(source, capacity, packs):
    changes, seen = {"seq": 0}, set()
    for _ in range(packs):
        view = render(source, changes.pop("seq"), capacity=capacity, **changes)
        seen.add(view.figures[0].panels[0].title)
        changes = buttons(view)["Next pack"]
    assert seen == {f"Pack {pack}" for pack in range(packs)}


def test_no_sequence_of_the_recordings_is_a_hairline_in_a_long_pack():
    packed = render(example("recordings"), capacity="2048").figures[0].rows[0][2]
    bars = ElementTree.fromstring(f"<g>{packed.markup}</g>").iterfind(".//*[@data-seq]")
    sizes = [[sum(float(part.get(side)) for part in bar) for side in ("width", "height")] for bar in bars]
    assert len(sizes) == 270 and min(map(min, sizes)) >= 4


def test_a_sequence_longer_than_a_pack_comes_with_the_capacity_that_would_hold_it():
    view = render(source="typed", lengths="5 3 7 2 6 4", capacity="6", pack=99)
    assert buttons(view)["Use 7 slots"] == {"capacity": "7"}
    assert view.figures[0].panels[0].title == "Pack 4"


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        *(("capacity", entry) for entry in ("0", "2,048", "many")),
        *(("lengths", entry) for entry in ("3 -1", "0 0", "", "1.5", "999999999999")),
    ],
)
def test_a_bad_entry_is_refused_by_name(name, entry):
    with pytest.raises(SettingError) as refusal:
        render(source="typed", **{name: entry})
    assert refusal.value.name == name
