"""The Recurrent unrolling page shows what the kernels compute."""

import numpy as np
import pytest

import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.formulas.cells import CELLS
from lodviz.inputs.settings import SettingError
from lodviz.inputs.sources import Source, example
from lodviz.views.blocks import SequenceTable
from lodviz.views.recurrent.page import PAGE

NESTED = Source.of("lists", lists="[[[1, 2], []], [[3, 4, 5], [6]]]")
TWO_STATES = "s = s + x\nh = tanh(s @ W + h @ U)\ny = h @ V + b"


def shown(source=None, **entries):
    return PAGE.render(PAGE.scenario(source, **entries))


def column(tensor):
    return np.asarray(tensor).ravel().tolist()


def test_the_opening_example_can_be_checked_by_eye():
    results = shown().run.results
    assert column(results["x_steps"]) == [3, 1, 6, 4, 2, 5]
    assert column(results["h0_sorted"]) == [2, 1, 3]
    assert column(results["h"]) == [7, 3, 12, 18, 8, 41]
    assert column(results["out"]) == [3, 8, 7, 18, 41, 12]
    assert column(results["h_n"]) == [8, 41, 12]
    assert column(results["grad_h"]) == [7, 3, 1, 3, 1, 1]
    assert column(results["grad_x"]) == [3, 1, 7, 3, 1, 1]
    assert column(results["grad_h0"]) == [6, 14, 2]
    assert column(results["grad_w"]) == [7 * 2 + 3 * 1 + 1 * 3 + 3 * 7 + 1 * 3 + 1 * 18]


@pytest.mark.parametrize("source", [NESTED, example("recordings")], ids=["nested", "recordings"])
@pytest.mark.parametrize(("reverse", "upstream"), [(False, "random"), (True, "final"), (True, "squares")])
@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_every_result_and_gradient_equals_the_fused_kernel(cell, reverse, upstream, source):
    view = shown(source, cell=cell, hidden=2, reverse=reverse, upstream=upstream)
    assert view.run.inputs["x"].lod == source.batch.tensor.lod
    names = ["x", "w_ih", "w_hh", "b_ih", "b_hh", "h0", "c0"][: 7 if cell == "lstm" else 6]
    outputs = ["out", "h_n", "c_n"][: 3 if cell == "lstm" else 2]
    for run in (figure.run for figure in view.figures):
        values, pullback = K.vjp(
            lambda *a: getattr(K, cell)(*a, reverse=reverse), *map(run.inputs.get, names)
        )
        grads = pullback(tuple(run.inputs.get(f"grad_{name}") for name in outputs))
        for name, expected in zip([*outputs, *(f"grad_{name}" for name in names)], [*values, *grads]):
            np.testing.assert_allclose(np.asarray(run.results[name]), np.asarray(expected), atol=1e-10)
        if upstream == "squares":
            np.testing.assert_allclose(run.inputs["grad_out"].data, values[0].data, atol=1e-12)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_steps_shown_are_unpack_and_an_empty_sequence_keeps_its_boot_state(reverse):
    run = shown(NESTED, reverse=reverse).run
    for steps, rows in (("x_steps", run.inputs["x"]), ("h", run.results["out"])):
        np.testing.assert_array_equal(run.results[steps], K.unpack(rows, reverse).data)
    assert column(run.results["h0_sorted"]) == [3, 1, 4, 2]
    assert column(run.results["h_n"])[1] == 2
    assert run.results["h_n"].lod.tolist() == [[0, 2, 4]]


@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_a_ready_made_formula_pasted_as_your_own_gives_the_same_numbers(cell):
    pasted, chosen = shown(cell="own", formula=CELLS[cell].formula).run.results, shown(cell=cell).run.results
    for name, result in chosen.items():
        assert column(pasted[name]) == column(result), name


def test_the_gates_shown_make_the_states_shown():
    results = shown(cell="lstm").run.results
    i, f, g, o, c = (results[name][:3] for name in "ifgoc")
    np.testing.assert_allclose(c, f * results["c0_sorted"] + i * g)
    np.testing.assert_allclose(results["h"][:3], o * np.tanh(c))


@pytest.mark.parametrize("entries", [{"cell": "lstm", "upstream": "final"}, {"upstream": "random"}], ids=str)
def test_a_batch_too_large_for_memory_runs_whole_in_parts(entries, monkeypatch):
    source = Source.of("random", sequences=40, shortest=0, longest=9, width=2)
    at_once = shown(source, **entries).run
    monkeypatch.setattr(limits, "CELLS", 400)
    in_parts = shown(Source.of("random", sequences=40, shortest=0, longest=9, width=2), **entries)
    assert in_parts.run.f.__name__ == "in_parts"
    assert list(in_parts.run.results) == list(at_once.results)
    for name, result in at_once.results.items():
        np.testing.assert_allclose(np.asarray(in_parts.run.results[name]), np.asarray(result), atol=1e-12)


@pytest.mark.parametrize(
    "entries",
    [{"cell": "lstm", "upstream": "final"}, {"cell": "own", "formula": TWO_STATES, "reverse": True}],
    ids=str,
)
def test_the_table_gives_each_sequence_its_share_of_a_weights_gradient(entries):
    view = shown(NESTED, **entries)
    [table] = [block for block in view.blocks if isinstance(block, SequenceTable)]
    name = "grad_U" if entries["cell"] == "own" else "grad_w_hh"
    total = view.run.results[name].ravel()
    shares = [view.run.alone(seq)[name].ravel() @ total / (total @ total) for seq in range(4)]
    np.testing.assert_allclose(table.columns[f"Share of {name}"], shares, atol=1e-4)


@pytest.mark.slow
def test_a_very_long_sequence_runs_whole_on_a_fused_cell_and_says_where_a_formula_stops():
    long = Source.of("random", sequences=1, shortest=100_000, longest=100_000, width=1)
    assert shown(long, cell="gru").run.results["out"].shape == (100_000, 1)
    view = shown(long)
    words = " ".join(str(getattr(block, "markdown", block)) for block in view.blocks)
    assert f"at most the first {view.run.inputs['x'].lod.rows:,} rows" in words
    assert "no longer finite" in words


@pytest.mark.parametrize(
    "formula", ["out = out + x", "h = h + x + h0", "h = h * hidden + x", "h_n = x\nh = h + h_n"]
)
def test_a_name_that_the_page_uses_is_refused(formula):
    with pytest.raises(SettingError, match="uses the name"):
        shown(cell="own", formula=formula)


def test_a_bad_formula_keeps_the_text_and_the_last_picture(visit):
    tab = visit("Recurrent_unrolling").set("Recurrent_unrolling.cell", "own")
    before = tab.results
    tab.set("Recurrent_unrolling.formula", "a = x\nh = tan(h)")
    [message] = tab.problems(beside="Recurrent_unrolling.formula")
    assert message.startswith("Line 2: the functions are tanh")
    assert tab.widget("Recurrent_unrolling.formula").value == "a = x\nh = tan(h)"
    assert tab.results is before
