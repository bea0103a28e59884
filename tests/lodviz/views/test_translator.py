import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kernels as K
from lodviz.inputs import typed
from lodviz.inputs.sources import example
from lodviz.views import Buttons, Code, Prose, SettingError
from lodviz.views.translator import FORMS, PAGE

pytestmark = pytest.mark.filterwarnings("ignore:translate")  # the page says the same in its own words


def render(source=None, /, **entries):
    return PAGE.render(PAGE.scenario(source, **entries))


def verdict(view):
    return next(block.markdown for block in view.blocks if isinstance(block, Prose))


@pytest.mark.parametrize("source", FORMS)
def test_each_form_gives_each_other_and_the_code_shown_gives_it_too(source):
    for target in FORMS:
        view, expected = (
            render(source=source, target=target, order="1 0 2"),
            typed.matrix(FORMS[target].example),
        )
        np.testing.assert_array_equal(np.atleast_2d(view.run.results[target]), expected)
        call = next(block.text for block in view.blocks if isinstance(block, Code)).splitlines()[1]
        np.testing.assert_array_equal(np.atleast_2d(eval(call, {"K": K})), expected)
        assert view.figures[0].payload


def test_batch_sizes_without_an_order_show_two_batches_that_fit():
    view = render(source="batch_sizes")
    assert "do not determine" in verdict(view) and view.run is None
    one, other = (view.figures[0].tensors[name].lod for name in ("batch", "other"))
    assert one != other and one.batch_sizes.tolist() == other.batch_sizes.tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("tensor", "entries", "words"),
    [
        ("empty", {"target": "position_ids"}, "no way back from `position_ids` alone:** 1 empty sequence"),
        ("empty", {"target": "sequence_ids"}, "Nothing is lost"),
        ("default", {"target": "batch_sizes"}, "Keep the order, `[1, 0, 2]`"),
        ("nested", {}, "innermost level"),
        ("default", {"source": "sequence_ids"}, "`[2, 3, 1, 0]` would fit as well"),
        ("default", {"source": "mask", "mask": "0 0 1\n0 0 0"}, "may be inverted"),
        ("default", {"source": "sequence_ids", "sequence_ids": "1 1 2"}, "count from 1"),
        ("default", {"source": "position_ids", "position_ids": "0 1 2 0 0 0"}, "may be padding"),
        ("default", {"source": "batch_sizes", "batch_sizes": "2 2 1"}, "`[3, 2]` and `[2, 3]` both fit"),
        ("default", {"source": "batch_sizes", "batch_sizes": "2 2 1", "order": "1 0 2"}, "1 empty sequence"),
    ],
)
def test_what_a_form_leaves_open_is_said(tensor, entries, words):
    assert words in verdict(render(example(tensor), **entries))


@pytest.mark.parametrize(
    ("source", "text", "readings"),
    [
        ("position_ids", "0 1 2 0 0 0", [[3, 1, 1, 1], [3]]),
        ("mask", "0 0 0 1\n0 0 1 1", [[1, 2], [3, 2]]),
        ("document_mask", "0 0 1 1 1", [[3], [2, 3]]),
        ("sequence_ids", "1 1 2", [[0, 2, 1], [2, 1]]),
        ("cu_seqlens", "0 3 5 5 5", [[3, 2, 0, 0], [3, 2]]),
        ("lengths", "1.0 1.0", [[1, 1]]),
    ],
)
def test_each_of_two_readings_is_a_button_and_neither_is_taken_until_then(source, text, readings):
    entries = {"source": source, source: text, "target": "lengths"}
    view = render(**entries)
    [buttons] = [block for block in view.blocks if isinstance(block, Buttons)]
    assert view.run is None and all(figure.payload for figure in view.figures)
    chosen = [render(**entries | choice).run.results["lengths"] for choice in buttons.choices.values()]
    assert [lengths.tolist() for lengths in chosen] == readings


def test_a_printed_packed_sequence_brings_its_own_order():
    text = (
        "PackedSequence(data=tensor([1., 4., 2.]), batch_sizes=tensor([2, 1]), sorted_indices=tensor([1, 0]))"
    )
    assert render(source="batch_sizes", batch_sizes=text, target="lengths").run.results[
        "lengths"
    ].tolist() == [1, 2]


def test_pasted_output_and_a_number_of_sequences_are_read():
    pasted = "tensor([[ True, False],\n        [ True,  True]])"
    assert render(source="mask", mask=pasted, target="lengths").run.results["lengths"].tolist() == [1, 2]
    view = render(source="sequence_ids", sequences="4", target="lengths")
    assert view.run.results["lengths"].tolist() == [2, 3, 1, 0]


@pytest.mark.parametrize(
    "entries",
    [
        {"source": "sequence_ids", "sequence_ids": "0 99999999999"},
        {"source": "sequence_ids", "sequences": "99999999999"},
        {"source": "sequence_ids", "sequence_ids": "0 2000000\n" * 1000},
        {"source": "lengths", "lengths": "2000000 " * 1000},
        {"source": "batch_sizes", "batch_sizes": "2000000 " * 1000 + "1", "order": ""},
        {"source": "lengths", "lengths": "1000000", "target": "block_mask"},
        {"source": "lengths", "lengths": "1000000" + " 0" * 1000, "target": "mask"},
    ],
    ids=range(7),
)
def test_a_few_characters_cannot_ask_for_all_the_memory(entries):
    with pytest.raises(ValueError, match="limit"):
        render(**entries)


@pytest.mark.parametrize(
    ("source", "text", "lengths"),
    [
        ("document_mask", "tensor([[1, 1, 2, 2, 2, 0],\n [1, 1, 1, 2, 0, 0]])", [2, 3, 3, 1]),
        ("position_ids", "0 1 2 0 1\n0 1 0 1 2", [3, 2, 2, 3]),
        ("position_ids", "0\n1\n0", [2, 1]),
        ("cu_seqlens", "tensor([ 0,  3,  5, -1, -1], dtype=torch.int32)", [3, 2]),
        ("block_mask", "tensor([[[[0., -inf, -inf], [0., 0., -inf], [-inf, -inf, 0.]]]])", [2, 1]),
        ("block_mask", "[[[0, -3.4028e+38], [0, 0]], [[0, -3.4028e+38], [-3.4028e+38, 0]]]", [2, 1, 1]),
        ("mask", "[1, 1, 1, 0, 0]", [3]),
        ("padding_mask", "[[false, false], [false, true]]", [2, 1]),
        ("mask", "[[[[0, -10000]]], [[[0, 0]]]]", [1, 2]),
    ],
)
def test_what_models_print_is_read_and_drawn(source, text, lengths):
    view = render(source=source, target="lengths", **{source: text})
    call = next(block.text for block in view.blocks if isinstance(block, Code)).splitlines()[1]
    assert view.run.results["lengths"].tolist() == eval(call, {"K": K}).tolist() == lengths
    assert view.figures[0].payload


@pytest.mark.parametrize(
    ("entries", "field", "words"),
    [
        ({"source": "offsets", "offsets": "2 3 1"}, "offsets", "choose “Lengths” under From"),
        ({"source": "mask", "mask": "1 1 2\n1 2 0"}, "mask", "choose “Document mask” under From"),
        ({"source": "lengths", "lengths": "1.0 0.5"}, "lengths", "relative"),
        ({"source": "batch_sizes", "order": "1 1 0"}, "order", "name each sequence"),
        ({"source": "sequence_ids", "sequences": "2"}, "sequences", "3 show"),
    ],
)
def test_a_refusal_speaks_of_the_pages_controls(entries, field, words):
    with pytest.raises(SettingError, match=words) as refusal:
        render(**entries)
    assert refusal.value.name == field


@pytest.mark.parametrize("target", ["position_ids", "mask"])
def test_a_long_result_can_be_copied_whole(target):
    view = render(source="lengths", lengths="700 300", target=target)
    assert json.loads(view.blocks[-2].text) == view.run.results[target].tolist()


def test_a_refusal_stands_beside_the_form_that_was_typed(visit):
    tab = visit("Translator").set("Translator.source", "cu_seqlens").set("Translator.cu_seqlens", "2 3 1")
    assert "must start at 0" in tab.problems(beside="Translator.cu_seqlens")[0]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(list(FORMS)),
    st.sampled_from(list(FORMS)),
    st.lists(st.sampled_from("00112\n"), max_size=5),
)
@pytest.mark.slow
def test_any_small_numbers_give_a_picture_or_a_sentence(source, target, pieces):
    try:
        view = render(source=source, target=target, **{source: " ".join(pieces)})
    except ValueError as error:
        assert str(error).endswith(".") and not re.search(r"Panel|translate:|LoD\.", str(error))
    else:
        assert view.figures[0].payload
