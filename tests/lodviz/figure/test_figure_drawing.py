import json
import xml.etree.ElementTree as ET

import numpy as np
import pytest
import scipy.sparse

import kernels as K
from lodviz.figure import PALETTE, Figure, Frame, Panel, Run, sequence_colour, sequence_label, style_chart
from lodviz.figure.style.look import NEGATIVE, POSITIVE
from lodviz.figure.style.text import number

SVG = "{http://www.w3.org/2000/svg}"
X = K.LoDTensor([[1.0], [2.0], [3.0], [4.0], [5.0]], [[0, 3, 3, 5]])
LAYOUTS = ["flat", "nested", "padded", "blocks"]


def drawn(*panels, **options):
    return ET.fromstring(Figure([list(panels)], **options).to_svg())


def cells(svg):
    return {cell.get("data-cell"): cell for cell in svg.iter() if cell.get("data-cell")}


def numbers(svg):
    return {key: "".join(cell.itertext()) for key, cell in cells(svg).items()}


def words(svg):
    inside = {text for cell in cells(svg).values() for text in cell}
    return ["".join(text.itertext()) for text in svg.iter(f"{SVG}text") if text not in inside]


def column(svg, heading):
    """The numbers written under a heading, from the top."""
    texts = list(svg.iter(f"{SVG}text"))
    x = next(text.get("x") for text in texts if text.text == heading)
    under = sorted(
        (t for t in texts if t.get("x") == x and t.text != heading), key=lambda t: float(t.get("y"))
    )
    return [int(text.text) for text in under]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_shows_every_number_in_its_sequences_colour(layout):
    svg = drawn(Panel("x", X, layout=layout))
    assert numbers(svg) == {f"x[{row},0]": str(row + 1) for row in range(5)}
    assert [cell[0].get("fill") for cell in cells(svg).values()] == [PALETTE[0]] * 3 + [PALETTE[2]] * 2
    assert {"A", "C"} <= set(words(svg))


def test_an_empty_sequence_keeps_its_label_and_both_its_offsets():
    svg = drawn(Panel("x", X))
    assert column(svg, "offsets") == [0, 3, 3, 5]
    assert {"B", "empty"} <= set(words(svg))


def test_outer_offsets_are_shown_as_stored_not_as_rows():
    svg = drawn(Panel("x", K.LoDTensor(np.ones((6, 1)), [[0, 2, 3], [0, 1, 3, 4], [0, 2, 3, 5, 6]])))
    assert [column(svg, f"level {level}") for level in range(3)] == [[0, 2, 3], [0, 1, 3, 4], [0, 2, 3, 5, 6]]


def test_padding_is_hatched_and_counted():
    svg = drawn(Panel("x", X, layout="padded"))
    assert sum(group.get("class") == "padding" for group in svg.iter()) == 4
    assert "4 of 9 rows are padding" in " ".join(words(svg))
    assert "3 × 3" in "".join(svg.itertext())


def test_a_padded_array_shows_what_its_padding_holds():
    svg = drawn(Panel("p", np.arange(6.0).reshape(2, 3, 1), layout="padded", lengths=[3, 1]))
    padding = [key for key, cell in cells(svg).items() if "padding" in cell.get("aria-label")]
    assert [numbers(svg)[key] for key in padding] == ["4", "5"]
    assert padding == ["p[1,1,0]", "p[1,2,0]"]


def test_time_major_rows_keep_their_sequences():
    svg = drawn(Panel("p", K.unpack(K.LoDTensor([1, 2, 3, 4], [[0, 1, 4]]))))
    assert [cell[0].get("fill") for cell in cells(svg).values()] == [PALETTE[seq] for seq in (1, 0, 1, 1)]
    assert {"step 0", "step 2"} <= set(words(svg))


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
def test_a_stored_zero_is_shown_and_an_absent_entry_is_blank(kind):
    svg = drawn(Panel("a", kind(([7.0, 0.0], ([0, 1], [1, 0])), shape=(2, 2))))
    assert numbers(svg) == {"a[0,0]": "", "a[0,1]": "7", "a[1,0]": "0", "a[1,1]": ""}


def test_a_csr_row_pointer_is_shown_like_offsets():
    assert column(drawn(Panel("a", scipy.sparse.csr_array([[1, 2], [0, 0], [0, 3]]))), "indptr") == [
        0,
        2,
        2,
        3,
    ]


def test_all_gradients_of_a_figure_share_one_scale():
    svg = drawn(Panel("a", [[2.0, -2.0]], role="gradient"), Panel("b", [[2.0, 8.0]], role="gradient"))
    tile = {key: cell[0].attrib for key, cell in cells(svg).items()}
    assert (tile["a[0,0]"]["fill"], tile["a[0,1]"]["fill"]) == (POSITIVE, NEGATIVE)
    assert tile["a[0,0]"]["fill-opacity"] == tile["b[0,0]"]["fill-opacity"] < tile["b[0,1]"]["fill-opacity"]


@pytest.mark.parametrize("marked", [[(3, 0)], [3], X.data == 4])
def test_a_marked_cell_gains_a_shape_and_a_word(marked):
    found = cells(drawn(Panel("x", X, marked=marked)))
    assert [key for key, cell in found.items() if cell.find(f"{SVG}path") is not None] == ["x[3,0]"]
    assert "marked" in found["x[3,0]"].get("aria-label")


def test_nan_and_infinity_are_shown_and_the_payload_is_strict_json():
    x = K.LoDTensor([np.nan, np.inf, -np.inf, 1], [[0, 4]])
    figure = Figure.of_run(Run(lambda x: x * 2, {"x": x}), [["x", Panel("out", role="gradient")]])
    assert list(numbers(ET.fromstring(figure.to_svg())).values())[4:] == ["NaN", "∞", "−∞", "2"]
    assert json.loads(json.dumps(figure.payload, allow_nan=False))["steps"]["out[0]"]["value"] == "NaN"


@pytest.mark.parametrize("value", [0.999999, 99.96, 999999.7, 1e6, 1e-300, 0.0999, 0.01, -1.5e300, 1e10])
def test_a_shortened_number_is_still_that_number(value):
    assert float(number(value).replace("−", "-")) == pytest.approx(value, rel=0.05, abs=0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_users_words_stay_words(layout):
    nasty = ["</script><b>", '"&amp;', "a\x00\x1b\ud800b", "\u202eevil", "w" * 100_000]
    panel = Panel('"><i>', X, "<i>", layout=layout, row_labels=nasty, col_labels=["<i>"], note="<!--<i>")
    figure = Figure([[panel]], frames=[Frame("</script><i>\ud800")])
    svg = ET.fromstring(figure.to_svg().encode())
    assert "</script><b>" in next(iter(cells(svg).values())).get("aria-label")
    page = figure.to_html().encode().decode()
    assert page.count("</script>") == 1
    assert not any(text in page for text in ("<i>", "<b>", "<!--", "\u202e", "w" * 100))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "tensor",
    [
        K.LoDTensor(np.empty((0, 2)), [[0]]),
        K.LoDTensor(np.empty((0, 2)), [[0, 0, 2], [0, 0, 0]]),
        K.LoDTensor(np.empty((30, 0)), [[0, 30]]),
        K.LoDTensor(np.arange(1, 13).reshape(2, 3, 2), [[0, 1]] * 20 + [[0, 2]]),
        np.arange(1.0, 25.0).reshape(2, 3, 4)[:, ::-1],
        np.float32(3),
    ],
)
def test_odd_shapes_draw_each_cell_under_its_own_index(tensor, layout):
    array = np.asarray(tensor)
    expected = {f"x[{','.join(map(str, at))}]": number(value) for at, value in np.ndenumerate(array)}
    assert numbers(drawn(Panel("x", tensor, layout=layout))) == expected


def large_tensors():
    def ones(rows, width, lod):
        return K.LoDTensor(np.broadcast_to(np.float32(1), (rows, width)), lod)

    many = 100_000
    return {
        "a million rows": ones(10**6, 2, [np.arange(0, 10**6 + 1, 10)]),
        "one long sequence": ones(many, 2560, [[0, many]]),
        "empty sequences": ones(3, 1, [[0] + [1] * many + [3]]),
        "only empty sequences": ones(0, 1, [[0] * many]),
        "empty at every level": ones(1, 1, [[0] * many + [many], np.arange(many + 1), [0] * many + [1]]),
        "sparse": scipy.sparse.eye_array(many, format="csc"),
    }


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", large_tensors())
def test_the_page_is_bounded_whatever_the_tensors_size(kind, layout):
    figure = Figure([[Panel("x", large_tensors()[kind], layout=layout)]], first_row=50_000)
    assert len(figure.to_html()) < (800_000 if layout == "blocks" else 160_000)


@pytest.mark.parametrize("layout", ["flat", "nested", "padded"])
def test_the_window_reaches_the_last_cell_and_says_what_is_left_out(layout):
    x = K.LoDTensor(np.arange(40_000.0).reshape(1000, 40), [[0, 1, 500, 1000]])
    last_row, last_col = Figure([[Panel("x", x, layout=layout)]]).window_range
    svg = drawn(Panel("x", x, layout=layout), first_row=last_row, first_col=last_col)
    assert numbers(svg)["x[999,39]"] == "39999"
    assert f"{40_000 - len(cells(svg)):,} numbers left out" in " ".join(words(svg))


def test_a_row_per_sequence_follows_the_window():
    x = K.LoDTensor(np.ones((1000, 1)), [np.arange(0, 1001, 10)])
    svg = drawn(Panel("x", x), Panel("pooled", np.ones((100, 1)), row_seq="each"), first_row=305)
    assert {"x[305,0]", "pooled[30,0]"} <= cells(svg).keys()


def test_labels_never_repeat_and_neighbours_differ_in_colour():
    assert len({sequence_label(seq) for seq in range(1000)}) == 1000
    assert all(sequence_colour(seq) != sequence_colour(seq + 1) for seq in range(20))


def test_charts_take_the_grids_colours():
    go = pytest.importorskip("plotly.graph_objects")
    assert style_chart(go.Figure(go.Bar(y=[1]))).layout.colorway == PALETTE


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Panel("x", X, layout="ragged"), "layout must be one of"),
        (lambda: Figure([Panel("x", X)]), r"\[\[panel\]\]"),
        (lambda: drawn(Panel("x", X, row_labels=["a"])), "row_labels covers 1 rows, but the tensor has 5"),
        (lambda: drawn(Panel("x", "words")), "must be a LoDTensor"),
        (lambda: drawn(Panel("x", X.data, lengths=[1])), "one length a sequence"),
        (lambda: Figure([[Panel("x", X)]], frames=[Frame("", {"y": ...})]).payload, "a frame names 'y'"),
        (lambda: Figure([[Panel("x", X)]]).save("x.png"), ".html or .svg"),
    ],
)
def test_bad_input_is_refused_with_its_cause(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
