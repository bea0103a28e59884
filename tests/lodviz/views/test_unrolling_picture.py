"""The lanes show the whole run's numbers, for any sequence, and each of them can be traced."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import kernels as K
from lodviz.figure.panels.cells import cell_key
from lodviz.figure.style.text import number
from lodviz.inputs.sources import Source, example
from lodviz.views.recurrent.page import PAGE
from lodviz.views.recurrent.unrolled import unroll

NESTED = Source.of("lists", lists="[[[1, 2], []], [[3, 4, 5], [6]]]")
LONG = Source.of("random", sequences=12, shortest=20, longest=95, width=2)
TWO_STATES = "s = s + x\nh = tanh(s @ W + h @ U)\ny = h @ V + b"
CELLS = [
    {"w": 0.5, "upstream": "random"},
    {"cell": "gru", "hidden": 2, "upstream": "final"},
    {"cell": "lstm", "reverse": True, "upstream": "squares"},
    {"cell": "own", "formula": TWO_STATES, "reverse": True, "upstream": "final"},
]
every_cell = pytest.mark.parametrize("entries", CELLS, ids=lambda entries: entries.get("cell", "simple"))


def picture(source=None, seq=None, **entries):
    return PAGE.render(replace(PAGE.scenario(source, **entries), seq=seq)).figures[0]


def everything(figure):
    """The whole batch stepped as a formula, with its gates and states in time order."""
    spec, run = figure.batch.spec, figure.run
    return run.inputs | unroll(spec.formula, spec.hidden, spec.reverse, list(spec.lines), **run.inputs)


def written(steps, key):
    return "".join(p if isinstance(p, str) else steps[p["key"]]["value"] for p in steps[key]["parts"])


def test_the_opening_example_has_a_lane_a_sequence_and_a_cell_a_step():
    figure = picture()
    states = [[cell.vectors["h"].values for cell in lane.cells] for lane in figure.network.lanes]
    assert [lane.seq for lane in figure.network.lanes] == [1, 0, 2]
    assert states == [[[7], [18], [41]], [[3], [8]], [[12]]]
    steps = figure.payload["steps"]
    assert [written(steps, key) for key in ("h[3,0]", "grad_h[3,0]", "grad_h.prev[3,0]")] == [
        "2 × 7 + 4",
        "1 + 2",
        "3 × 2",
    ]


def numbers_in_lanes(figure):
    lanes = (each for each in ElementTree.fromstring(figure.to_svg()).iter() if each.get("data-lane"))
    tiles = (tile for lane in lanes for tile in lane.iterfind(".//*[@data-cell]"))
    return {tile.get("data-cell"): "".join(tile.itertext()) for tile in tiles}


@pytest.mark.parametrize(("steps", "names"), [(8, ["h", "x", "grad_h.prev"]), (14, ["h"])])
def test_one_long_sequence_leaves_the_numbers_on_the_lanes(steps, names):
    shown = numbers_in_lanes(picture(Source.of("lists", lists=str([[1] * steps, [2, 3]]))))
    assert all(shown[f"{name}[3,0]"][0].isdigit() for name in names)


def test_with_reverse_the_heatmap_counts_steps_as_the_lanes_do():
    figure = picture(example("recordings"), 199, reverse=True)
    assert ">step 13<" in figure.payload["markup"].rpartition('class="map"')[2]  # its left end, the first row
    assert figure.batch.find("x", (3269, 0))[1].step == 13


@pytest.mark.parametrize("seq", [0, 1, 2])
def test_a_frames_arithmetic_is_that_of_the_cell_that_it_opens(seq):
    payload = picture(None, seq, cell="lstm").payload
    opening = [frame for frame in payload["frames"] if frame.get("opens") is not None]
    assert opening and all(frame["makes"][0].endswith(f"[{frame['opens']},0]") for frame in opening)


def test_a_larger_gradient_has_a_wider_arrow():
    markup = picture().payload["markup"]
    widths = [
        float(re.search(rf'data-with="{re.escape(key)}"><path [^>]*stroke-width="([\d.]+)"', markup)[1])
        for key in ("grad_h.prev[5,0]", "grad_h.prev[3,0]", "grad_h0[1,0]")  # 2, 6 and 14
    ]
    assert widths == sorted(set(widths))


@every_cell
@pytest.mark.parametrize("step", [0, 45, -1])
@pytest.mark.slow
def test_any_steps_of_any_sequence_have_the_numbers_of_the_whole_run(entries, step):
    seq = int(LONG.batch.tensor.lod.order[0])
    row = range(*LONG.batch.tensor.lod.offsets[seq : seq + 2])[step]
    figure = picture(LONG, seq, **entries).pointing_at("grad_x", (row, 1))
    expected, steps = everything(figure), figure.payload["steps"]
    vectors = [vector for cell in figure.network.cells for vector in cell.vectors.values()]
    vectors += [vector for lane in figure.network.lanes for vector in (*lane.before, *lane.after)]
    checked = [vector for vector in vectors if vector.name in expected and vector.row is not None]
    assert {"x", "out", "h", "grad_h", "grad_x"} <= {vector.name for vector in checked}
    for name, at, values, _ in checked:
        np.testing.assert_allclose(
            values, np.asarray(expected[name])[at], rtol=1e-9, atol=1e-14, err_msg=name
        )
    for name, col in (("grad_x", 1), ("out", 0)):
        traced = steps[cell_key(name, (row, col))]
        assert traced["parts"] and traced["value"] == number(figure.tensors[name].data[row, col], 4)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_a_gradient_on_the_recordings_is_written_with_its_weights_and_gates(cell):
    figure = picture(example("recordings"), 199, cell=cell).pointing_at("grad_x", (3273, 11))
    reads = figure.payload["steps"]["grad_x[3273,11]"]["reads"]
    assert "w_ih[2,11]" in reads and any(key.startswith(("grad_z[", "grad_f[")) for key in reads)


@pytest.mark.parametrize("entries", [{"cell": "rnn"}, {"cell": "gru", "hidden": 3, "reverse": True}], ids=str)
def test_a_weights_gradient_is_the_chosen_sequences_whole_share_and_the_rest(entries):
    figure = picture(example("recordings"), 199, upstream="ones", **entries).pointing_at("grad_w_hh", (0, 0))
    steps = figure.payload["steps"]
    own, _, rest = steps["grad_w_hh[0,0]"]["parts"]
    share, total = figure.run.alone(199)["grad_w_hh"][0, 0], figure.tensors["grad_w_hh"][0, 0]
    assert entries["cell"] == "rnn" or share == pytest.approx(0.0718, abs=1e-4)
    assert [steps[part["key"]]["value"] for part in (own, rest)] == [
        number(share, 4),
        number(total - share, 4),
    ]


@pytest.mark.parametrize("total", [1, 8, 9, 23, 270])
def test_choosing_a_lane_never_changes_the_lanes(total):
    batch = picture(Source.of("random", sequences=total, shortest=0, longest=4, width=1)).batch
    for seq in range(total):
        lanes = batch.neighbours(seq)
        assert seq in lanes and all(batch.neighbours(other) == lanes for other in lanes)


@pytest.mark.slow
def test_the_last_of_100_000_sequences_is_drawn_and_traced():
    figure = picture(
        Source.of("random", sequences=100_000, shortest=1, longest=9, width=1), 99_999, cell="lstm", hidden=8
    )
    row = figure.tensors["x"].lod.rows - 1
    step = figure.pointing_at("grad_x", (row, 0)).payload["steps"][f"grad_x[{row},0]"]
    assert step["parts"] and step["value"] == number(figure.tensors["grad_x"].data[row, 0], 4)


@pytest.mark.parametrize("entries", [{"cell": "gru"}, {}], ids=str)
def test_any_column_of_a_wide_tensor_is_traced(entries):
    source = Source.of("random", sequences=3, shortest=2, longest=3, width=300 if entries else 40)
    steps = picture(source, 0, **entries).pointing_at("grad_x", (1, 37)).payload["steps"]
    assert steps["grad_x[1,37]"]["parts"] and steps["grad_x[1,37]"]["face"]


@pytest.mark.parametrize("entries", [{}, {"cell": "lstm", "reverse": True}], ids=str)
def test_a_link_to_any_cell_of_the_results_opens_on_that_number(entries):
    figure = picture(**entries)
    for name, tensor in figure.tensors.items():
        index = tuple(size - 1 for size in tensor.shape)
        payload = figure.pointing_at(name, index).payload
        assert payload["steps"][payload["point"]]["value"] == number(np.asarray(tensor)[index], 4), name
    assert figure.pointing_at("h", (6, 0)).point is figure.pointing_at("nothing", (0, 0)).point is None


@every_cell
def test_following_the_highlights_back_reaches_the_cells_where_the_jacobian_is_not_zero(entries):
    figure = picture(NESTED, **entries | {"upstream": "ones"})
    steps, run = figure.payload["steps"], figure.run

    def inputs_behind(key):
        return {key} if "input" in steps[key] else set().union(*map(inputs_behind, steps[key]["reads"]))

    for row in range(6):
        one_hot = np.zeros(run.inputs["grad_out"].shape)
        one_hot[row, 0] = 1
        grad_x = run.f(**run.arguments | {"grad_out": K.LoDTensor(one_hot, run.inputs["x"].lod)})["grad_x"]
        expected = {cell_key("x", index) for index in zip(*np.nonzero(grad_x.data))}
        assert {key for key in inputs_behind(f"out[{row},0]") if key.startswith("x[")} == expected


@every_cell
def test_the_animation_makes_each_number_once_and_after_all_that_it_reads(entries):
    payload = picture(NESTED, **entries).payload
    steps = payload["steps"]
    made = {key: at for at, frame in enumerate(payload["frames"]) for key in frame["makes"]}
    assert len(made) == sum(len(frame["makes"]) for frame in payload["frames"])
    assert {key for key, step in steps.items() if "reads" in step} <= made.keys()
    for key, at in made.items():
        assert all(made.get(read, -1) <= at for read in steps[key].get("reads", ())), key


def test_the_downloads_show_the_chosen_sequence_and_trace_all_of_it():
    figure = picture(example("recordings"), 199)
    svg = ElementTree.fromstring(figure.to_svg())
    assert "199" in {each.get("data-lane") for each in svg.iter()}
    assert "Sequence 199, step 0: row 3,269 of x" in "".join(svg.itertext())
    assert re.search(r"grad_x\[3282,11\]&quot;:\{[^}]*parts", figure.to_html())


@pytest.mark.parametrize(
    "lists",
    ["[]", "[[], []]", "[[], [1, 2], []]", "7", "[[1, nan, 3], [inf, -inf], [1e308]]", "[[0, 0], [0]]"],
)
@every_cell
@pytest.mark.slow
def test_an_awkward_tensor_is_drawn(lists, entries):
    source = Source.of("lists", lists=lists)
    for seq in (None, *range(source.batch.tensor.lod.sequences)):
        with np.errstate(all="ignore"):
            figure = picture(source, seq, **entries)
        assert figure.payload["markup"].count("data-lane=") == source.batch.tensor.lod.sequences
        ElementTree.fromstring(figure.to_svg())
