"""The steps layout, and the options that change how much of a panel is drawn or said."""

import xml.etree.ElementTree as ET

import numpy as np

import kernels as K
from lodviz.figure import About, Figure, Panel

X = K.LoDTensor([[1.0], [2.0], [3.0], [4.0], [5.0]], [[0, 2, 2, 5]])


def cells(figure):
    found = ET.fromstring(figure.to_svg()).iter()
    return {cell.get("data-cell"): cell for cell in found if cell.get("data-cell")}


def picture(panel):
    """The drawn numbers, line by line, and how many different columns they stand in."""
    lines, columns = {}, set()
    for cell in cells(Figure([[panel]])).values():
        x, y = map(float, cell.get("transform").removeprefix("translate(")[:-1].split())
        lines.setdefault(y, {})[x] = "".join(cell.itertext())
        columns.add(x)
    return [[line[x] for x in sorted(line)] for _, line in sorted(lines.items())], len(columns)


def test_the_steps_layout_gives_each_sequence_a_line_and_each_step_a_column():
    assert picture(Panel("x", X, layout="steps")) == ([["1", "2"], ["3", "4", "5"]], 3)
    assert ">empty<" in Figure([[Panel("x", X, layout="steps")]]).to_svg()


def test_the_steps_layout_stays_small_in_the_middle_of_a_huge_tensor():
    x = K.LoDTensor.from_lengths(np.ones((100_010, 1)), [[100_000, *[0] * 10_000, 10]])
    svg = Figure([[Panel("x", x, layout="steps")]], first_row=99_995).to_svg()
    assert len(svg) < 100_000
    assert int(ET.fromstring(svg).get("width")) < 1000


def test_an_unknown_cell_gives_its_number_away_nowhere():
    figure = Figure([[Panel("x", np.array([[7.0], [8.125]]), unknown=[1])]])
    assert "".join(cells(figure)["x[1,0]"].itertext()) == "?"
    assert "8.12" not in figure.payload["markup"]


def test_digits_shorten_or_lengthen_the_numbers():
    values = np.array([[0.0213456]])
    assert [picture(Panel("x", values, digits=digits))[0] for digits in (2, 6)] == [
        [["0.02"]],
        [["0.021346"]],
    ]


def test_columns_narrows_the_window_and_the_rest_can_be_reached():
    figure = Figure([[Panel("x", np.ones((1, 12)))]], columns=2)
    assert figure.window_range == (0, 10)
    assert list(cells(figure.replace(first_col=10))) == ["x[0,10]", "x[0,11]"]


def test_aligned_rows_form_columns():
    rows = [[Panel(name, X), Panel("y", X)] for name in ("a", "a_much_longer_name_than_that")]
    lefts = [svg.get("x") for svg in ET.fromstring(Figure(rows, aligned=True).to_svg()) if svg.get("role")]
    assert lefts[:2] == lefts[2:]


def test_a_panel_can_speak_for_cells_that_no_trace_explains():
    twice = Panel("y", 2 * X, about=lambda index: About("is twice x.", [("x", index)]))
    steps = Figure([[Panel("x", X), twice]]).payload["steps"]
    assert steps["y[3,0]"] == {"value": "8", "why": "is twice x.", "related": ["x[3,0]"]}
