"""The Gradients page shows what the kernels compute, and what its text claims is so."""

from dataclasses import replace

import numpy as np
import pytest

from lodviz.figure.panels.cells import cell_key
from lodviz.inputs.sources import Source, example
from lodviz.views.blocks import Stats
from lodviz.views.gradients.page import OPERATORS, PAGE
from lodviz.views.gradients.runs import forward

SOURCE = Source.of("lists", lists="[[[1, 2], [2, 1]], [], [[0.5, 1], [1, 3], [2, 2]]]", innermost="rows")


def shown(source=None, **entries):
    return PAGE.render(PAGE.scenario(source, **entries))


def stats(view):
    return next(block for block in view.blocks if isinstance(block, Stats)).figures


@pytest.mark.parametrize("seq", [None, 1, 269])
def test_the_jacobian_of_a_long_recording_holds_a_boundary_and_so_shows_the_leak(seq):
    view = PAGE.render(replace(PAGE.scenario(example("recordings"), operator="leaky"), seq=seq))
    assert stats(view)["Of those, not zero"] == "1: the sequences leak"


def test_a_jacobian_with_no_boundary_gives_no_verdict():
    assert "Of those, not zero" not in stats(
        shown(Source.of("lists", lists="[[1, 2], []]"), operator="leaky")
    )


def chart(view):
    return next(block for block in view.blocks if hasattr(block, "to_plotly_json"))


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_jacobian_equals_differences_and_agrees_with_the_highlights(operator):
    view = shown(SOURCE, operator=operator)
    arguments, matrix, out = (
        view.figures[0].run.arguments,
        view.run.results["jacobian"],
        view.run.results["out"],
    )
    x, steps = arguments["x"], view.figures[0].payload["steps"]

    def moved(change):
        return np.asarray(forward(**arguments | {"x": x + change.reshape(x.shape)})["out"]).ravel()

    numeric = [(moved(change) - moved(-change)) / 2e-6 for change in 1e-6 * np.eye(x.data.size)]
    np.testing.assert_allclose(matrix, np.transpose(numeric), atol=1e-7)

    def x_behind(key):
        return {key} if key.startswith("x[") else set().union(*map(x_behind, steps[key].get("reads", ())))

    for row, index in enumerate(np.ndindex(out.shape)):
        expected = {cell_key("x", divmod(int(col), 2)) for col in np.flatnonzero(matrix[row])}
        assert x_behind(cell_key("out", index)) == expected
        assert steps[f"jacobian[{row},3]"]["related"] == [cell_key("out", index), "x[1,1]"]
    verdict = "2: the sequences leak" if operator == "leaky" else "0: no leak"
    assert stats(view)["Of those, not zero"] == verdict


@pytest.mark.parametrize("topic", ["jacobian", "check", "shares"])
@pytest.mark.parametrize(
    "lists", ["[]", "[[], []]", "[[], [1, nan], []]", "[[[1], []], []]", str([[], [1] * 30, []])]
)
def test_every_topic_takes_an_awkward_tensor(topic, lists):
    source = Source.of("lists", lists=lists)
    for seq in (None, *range(source.batch.tensor.lod.sequences)):
        for operator in ("leaky", "pool"):
            scenario = PAGE.scenario(source, topic=topic, operator=operator, checked=operator)
            view = PAGE.render(replace(scenario, seq=seq))
            assert "is empty" in str(view.blocks[0]) or view.figures[0].payload["markup"]


def test_a_nan_is_not_reported_as_a_leak():
    figures = stats(shown(Source.of("lists", lists="[[1, nan], [2]]"), operator="gru"))
    assert figures["Of those, not zero"] == "0: no leak"


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_backward_pass_agrees_with_finite_differences(operator):
    results = shown(topic="check", checked=operator).run.results
    assert results["grad_x"].data.any()
    np.testing.assert_allclose(results["numeric_x"].data, results["grad_x"].data, rtol=1e-6, atol=1e-9)


def test_the_error_is_least_at_a_middling_step_and_float32_never_gets_close():
    double, single = (np.array(curve.y) for curve in chart(shown(topic="check")).data)
    assert min(double[0], double[-1], single.min()) > 1000 * double.min()


@pytest.mark.parametrize("layer", ["row_conv", "rnn", "gru", "lstm"])
def test_the_shares_add_up_to_the_batch_gradient(layer):
    results = shown(SOURCE, topic="shares", layer=layer).run.results
    assert not results["share_B"].any()
    assert results["share_A"].all()
    np.testing.assert_allclose(results["share_A"] + results["share_C"], results["grad_weight"])


def test_every_recording_has_a_share_in_the_table():
    source = example("recordings")
    columns = shown(source, topic="shares").blocks[-1].columns
    assert columns["Length"].tolist() == source.batch.tensor.lod.lengths.tolist()
    assert columns["Share of grad_filter"].sum() == pytest.approx(1)


def test_gradients_vanish_explode_and_survive_where_the_text_says():
    def left(**entries):
        return {cell: size[-1] / size[0] for cell, size in shown(topic="flow", **entries).run.results.items()}

    usual = left()
    assert usual["rnn"] < 1e-6 and min(usual["gru"], usual["lstm"]) > 1e-2
    assert left(gain=3.0)["rnn"] > 1e3
    assert max(left(keep=0.0).values()) < 1e-6
