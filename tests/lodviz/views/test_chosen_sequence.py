"""Any one sequence of any batch is drawn and traced, with the numbers of the whole run."""

import base64
import gc
import io
import re
import weakref
import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import kernels as K
from lodviz.figure.style.text import number
from lodviz.inputs.sources import Batch, Source, example
from lodviz.state import catalog, links
from lodviz.views import Prose, Run
from lodviz.views.blocks import SequenceTable
from lodviz.views.common.summary import BatchSummary
from lodviz.views.pipeline.page import EXAMPLES

RECORDINGS = example("recordings")
PAGES = [
    ("Row_convolution", {"filter": "1\n10\n100"}),
    ("LoD_reset", {"show": "both"}),
    ("Context_projection", {"show": "both"}),
    ("Context_projection", {"show": "both", "op": "conv", "padding": "zeros", "context_start": 1}),
    *(("Pooling_and_nesting", {"show": "both", "op": op}) for op in ("pool", "expand", "softmax")),
    ("Pooling_and_nesting", {"show": "both", "mode": "max"}),
    *(("Pipeline", {"stages": stages}) for stages in EXAMPLES.values()),
    ("Pipeline", {"stages": "context 2 -1\ntanh\nsoftmax\npool mean\nlinear 2\nexpand"}),
]


def batch_of(lengths, width, dtype=np.float64, **labels):
    values = np.random.default_rng(0).standard_normal((np.sum(lengths[-1]), width)).astype(dtype)
    return Source.of_file("batch.npz", Batch(K.LoDTensor.from_lengths(values, lengths), **labels))


def render(name, source, seq, **entries):
    page = catalog.load(name)
    return page.render(replace(page.scenario(source, **entries), seq=seq))


def drawn(markup, name):
    return [(int(row), int(col)) for row, col in re.findall(rf'data-cell="{name}\[(\d+),(\d+)\]"', markup)]


def rows_drawn(markup, name):
    return sorted({row for row, _ in drawn(markup, name)})


def block(view, kind):
    return next(each for each in view.blocks if isinstance(each, kind))


def maps(figure):
    """The attributes of each map, by its name."""
    found = ET.fromstring(figure.to_svg()).iter()
    return {each.get("data-map"): each.attrib for each in found if each.get("data-map")}


def heatmap_opacities(markup):
    images = re.findall(r'href="data:image/png;base64,(.*?)"', markup)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each))))[..., 3] for each in images]


def said(view):
    return " ".join(each.markdown for each in view.blocks if isinstance(each, Prose))


def assert_traced(figure):
    """Every drawn result that follows the batch has arithmetic, among the whole run's own numbers."""
    markup, steps, tensors = figure.payload["markup"], figure.payload["steps"], figure.tensors
    results = [panel.name for panel in figure.panels if panel.name in figure.run.results]
    for name in (name for name in results if not re.match("grad_(filter|padding|w|b_)", name)):
        assert drawn(markup, name), name
        for row, col in drawn(markup, name):
            assert "parts" in steps[f"{name}[{row},{col}]"], (name, steps[f"{name}[{row},{col}]"])
    for key, step in steps.items():
        if "parts" in step and (cell := re.fullmatch(r"(\w+)\[(\d+),(\d+)\]", key)):
            value = float(K.data_of(tensors[cell[1]])[int(cell[2]), int(cell[3])])
            shown = float(step["value"].replace("−", "-"))
            assert step["value"] == number(value, 4) or shown == pytest.approx(value, 2e-3, 1e-6), key


@pytest.mark.parametrize(("name", "entries"), PAGES)
@pytest.mark.slow
def test_a_late_recording_is_traced_in_its_last_columns(name, entries):
    figure = render(name, RECORDINGS, 199, upstream="random", **entries).figures[0].replace(first_col=11)
    assert_traced(figure)
    start, end = RECORDINGS.batch.tensor.lod.offsets[199:201]
    rows = "per_word" if entries.get("op") == "expand" else "x"
    assert rows_drawn(figure.to_svg(), rows) == list(range(start, end))


@pytest.mark.parametrize(("name", "entries"), PAGES)
@pytest.mark.slow
def test_a_sequence_is_traced_among_many_with_empty_ones_and_outer_levels(name, entries):
    source = batch_of([[1, 2], [1000, 0, 1000], np.arange(2000) % 5], 2, np.float32)
    for seq in (1, 1004, 1999):
        assert_traced(render(name, source, seq, upstream="random", **entries).figures[0])
    empty = render(name, source, 1005, **entries).figures[0].to_svg()
    assert "empty" in empty and not drawn(empty, "x")


@pytest.mark.parametrize(("name", "entries"), PAGES[:8])
@pytest.mark.slow
def test_a_spectrogram_is_traced(name, entries):
    figure = render(name, batch_of([[90, 100]], 161), 1, **entries).figures[0]
    assert_traced(figure.replace(first_step=50, first_col=100))


@pytest.mark.parametrize(("name", "entries"), PAGES[:4])
def test_any_step_of_a_very_long_sequence_is_traced(name, entries):
    figure = (
        render(name, batch_of([[3, 50_000]], 1), 1, **entries).figures[0].pointing_at("grad_x", (31_234, 0))
    )
    assert (31_234, 0) in drawn(figure.payload["markup"], "grad_x")
    assert_traced(figure)


def test_a_weights_gradient_is_the_chosen_sequences_share_and_the_rest():
    view = render("Row_convolution", RECORDINGS, 199, upstream="ones")
    steps = view.figures[0].payload["steps"]
    own, _, rest = steps["grad_filter[0,1]"]["parts"]
    share = RECORDINGS.batch.tensor[199][:, 1].sum()
    assert steps[own["key"]]["value"] == number(share, 4)
    assert steps[rest["key"]]["value"] == number(view.run.results["grad_filter"][0, 1] - share, 4)


def test_pooling_shows_the_chosen_sequences_own_parents():
    markup = render("Pooling_and_nesting", RECORDINGS, 199).figures[0].payload["markup"]
    assert (rows_drawn(markup, "sentences"), rows_drawn(markup, "paragraphs")) == ([198, 199], [99])


def test_a_reset_shows_the_sequences_that_overlap_the_chosen_one():
    view = render("LoD_reset", batch_of([[3] * 20], 1), 4, target_lod="0 10 14 20 60")
    assert rows_drawn(view.figures[0].payload["markup"], "reset") == list(range(10, 20))
    assert "overlap sequence 1 (B), rows 10:14; sequence 2 (C), rows 14:20." in said(view)
    assert "gives another result" in said(view)
    # The letters of `reset` count its own sequences, so a click on one must not choose that of x.
    assert set(re.findall(r'data-seq="(\d+)"', view.figures[0].payload["markup"])) == {"3", "4", "5", "6"}
    same = render("LoD_reset", batch_of([[3] * 20], 1), 4, target_lod="0 12 13 15 60")
    assert "gives the same result" in said(same)


def test_a_small_batch_stays_whole_and_plays_only_the_chosen_sequence():
    payload = render("Row_convolution", None, 1, show="forward").figures[0].payload
    assert rows_drawn(payload["markup"], "x") == list(range(6))
    assert [frame["makes"] for frame in payload["frames"]] == [["out[2,0]"], ["out[3,0]"], ["out[4,0]"]]


def test_a_download_holds_every_step_and_column_of_a_recording():
    seq = int(RECORDINGS.batch.tensor.lod.order[0])
    figure = render("Row_convolution", RECORDINGS, seq).figures[0]
    assert len(drawn(figure.to_svg(), "out")) == len(drawn(figure.to_html(), "out")) == 26 * 12


def test_the_batch_runs_once_for_all_its_sequences_and_is_freed_with_the_last_picture():
    first = render("Row_convolution", RECORDINGS, 3)
    assert render("Row_convolution", RECORDINGS, 4).run is first.run
    assert render("Row_convolution", RECORDINGS, 3, filter="1\n2").run is not first.run
    run = weakref.ref(first.run)
    del first
    gc.collect()
    assert run() is None


@pytest.mark.parametrize("name", ["Row_convolution", "LoD_reset", "Recurrent_unrolling"])
def test_the_heatmaps_have_every_step_and_column_and_each_can_be_opened(name):
    figure = render(name, RECORDINGS, 199).figures[0]
    start, end = RECORDINGS.batch.tensor.lod.offsets[199:201].tolist()
    found = maps(figure)
    assert (found["seq"]["data-across"], found["seq"]["data-at"]) == ("seq 0 270", "199")
    for panel, opacity in zip(figure.heatmaps, heatmap_opacities(figure.payload["markup"]), strict=True):
        sizes = abs(panel.tensor.data[start:end].T)
        np.testing.assert_allclose(opacity, 26 + 204 * sizes / sizes.max(), atol=1)
        assert found[panel.name]["data-across"] == f"row {start} {end}"
        assert figure.has_cell(panel.name, (end - 1, 11))
        step = figure.pointing_at(panel.name, (end - 1, 11)).payload["steps"][f"{panel.name}[{end - 1},11]"]
        assert "parts" in step or panel.name == "x"


def test_a_long_sequences_heatmap_keeps_its_spikes_and_a_name_stays_text():
    source = batch_of([[100_000]], 2, col_labels=["<b>", "<b>"])
    source.batch.tensor.data[77_777, 1] = -99
    markup = render("Row_convolution", source, 0).figures[0].payload["markup"]
    opacity = heatmap_opacities(markup)[0]
    assert opacity.size < 1000 and np.argwhere(opacity > 100).tolist() == [[1, 77_777 * 240 // 100_000]]
    assert "<b>" not in markup


def test_the_default_upstream_gradient_is_ones_on_the_example_and_has_structure_on_recordings():
    assert (render("Row_convolution", None, None).run.inputs["grad_out"].data == 1).all()
    run = render("Row_convolution", RECORDINGS, 0).run
    np.testing.assert_array_equal(run.inputs["grad_out"].data, run.results["out"].data)
    link = links.read("Row_convolution", "x=recordings&s.filter=1+10&s.show=both&s.upstream=ones&v=1")
    assert (render("Row_convolution", link.source, 0, **link.settings).run.inputs["grad_out"].data == 1).all()


BY_SEQUENCE = [name for name in catalog.PAGES if catalog.load(name).by_sequence]


@pytest.mark.parametrize("name", BY_SEQUENCE)
@pytest.mark.slow
def test_every_page_shows_the_chosen_sequence_under_its_number(name, monkeypatch):
    # Low limits make the pages that run only an excerpt cut one that lacks the first sequences.
    monkeypatch.setattr("lodviz.views.mistakes.MAX_SEQUENCES", 10)
    monkeypatch.setattr("lodviz.views.recurrent.setup._rows_at_once", lambda *_: 30)
    for seq in (3, 199):
        markup = render(name, batch_of([np.arange(300) % 7 + 2], 1), seq).figures[0].payload["markup"]
        chips = re.findall(r'<g data-seq="(\d+)"><rect[^>]*chip[^>]*></rect><text[^>]*>(\w+)<', markup)
        assert (str(seq), str(seq)) in chips
        assert all(number == label for number, label in chips)


def gru(x, w_ih, w_hh, h0, grad_out, grad_h_n):
    def layer(x, w_ih, w_hh):
        return K.gru(x, w_ih, w_hh, np.ones(6), np.ones(6), h0)

    (out, h_n), pullback = K.vjp(layer, x, w_ih, w_hh)
    return {"out": out, "h_n": h_n} | dict(
        zip(("grad_x", "grad_w_ih", "grad_w_hh"), pullback((grad_out, grad_h_n)))
    )


def test_the_tables_shares_are_those_of_each_sequence_run_alone():
    batch, random = batch_of([[3, 0, 7, 1]], 3).batch, np.random.default_rng(1).standard_normal
    x = batch.tensor
    arguments = {"x": x, "w_ih": random((6, 3)), "w_hh": random((6, 2)), "h0": random((4, 2))}
    arguments |= {"grad_out": x.with_data(random((11, 2))), "grad_h_n": random((4, 2))}
    run = Run(gru, arguments, per_sequence=["h0", "h_n", "grad_h_n"])
    columns = BatchSummary(run, batch, ["w_ih", "w_hh"]).table().columns
    assert columns["Length"].tolist() == [3, 0, 7, 1]
    np.testing.assert_allclose(columns["Size of grad_x"], [np.linalg.norm(g) for g in run.results["grad_x"]])
    for name in ("grad_w_ih", "grad_w_hh"):
        whole = run.results[name]
        expected = [(run.alone(seq)[name] * whole).sum() / (whole**2).sum() for seq in range(4)]
        np.testing.assert_allclose(columns[f"Share of {name}"], expected, atol=1e-7)


def test_a_gradient_that_is_not_finite_has_no_shares():
    table = block(render("Row_convolution", Source.of("lists", lists="[[1, nan], [2]]"), 0), SequenceTable)
    assert np.isnan(table.columns["Share of grad_filter"]).all()


@pytest.mark.parametrize("operator", ["leaky", "gru", "pool", "context"])
def test_the_gradients_page_follows_the_chosen_recording(operator):
    start = int(RECORDINGS.batch.tensor.lod.offsets[199])
    view = render("Gradients", RECORDINGS, 199, operator=operator)
    jacobian, steps = view.figures[0].panels[-1], view.figures[0].payload["steps"]
    end = int(RECORDINGS.batch.tensor.lod.offsets[200])
    assert steps["jacobian[0,8]"]["related"][1] == f"x[{end},0]"
    assert jacobian.marked.any() == (operator == "leaky")
    figure = render("Gradients", RECORDINGS, 199, topic="check", checked=operator).figures[0]
    numeric = figure.tensors["numeric_x"]
    np.testing.assert_allclose(numeric, figure.tensors["grad_x"].data[start:][: len(numeric), :2], atol=1e-6)


def test_a_link_with_the_retired_switch_opens():
    link = links.read("LoD_reset", "x=recordings&s.corner=1&v=1")
    assert render("LoD_reset", link.source, link.seq, **link.settings).figures[0].payload["traced"]
