"""The Pipeline page shows what the kernels compute, and refuses a bad stage by its line."""

import random

import numpy as np
import pytest

import kernels as K
from lodviz.inputs.settings import SettingError
from lodviz.inputs.sources import Source, example
from lodviz.views.pipeline.page import EXAMPLES, PAGE
from lodviz.views.pipeline.stages import STAGES

NESTED = Source.of("lists", lists="[[[0.1, 0.7], []], [[0.3, -0.4, 0.5], [0.6]]]")


def shown(source=None, **entries):
    return PAGE.render(PAGE.scenario(source, **entries))


def test_the_chain_equals_the_operators_called_in_turn():
    stages = "row_conv 1 0.5\nlod_reset 0 4 6\ngru 2 reverse\npool mean"
    run = shown(NESTED, stages=stages, upstream="random").run
    names = ["x", "filter1", "w_ih3", "w_hh3", "b_ih3", "b_hh3"]

    def by_hand(x, filter, *weights):
        regrouped = K.lod_reset(K.row_conv(x, filter), target_lod=[0, 4, 6])
        return K.sequence_pool(K.gru(regrouped, *weights, reverse=True)[0], "mean")

    out, pullback = K.vjp(by_hand, *map(run.inputs.get, names))
    np.testing.assert_array_equal(run.results["y4"], out)
    for name, grad in zip(names, pullback(run.inputs["grad_out"])):
        np.testing.assert_allclose(np.asarray(run.results[f"grad_{name}"]), np.asarray(grad))
    assert run.results["grad_y1"].lod == run.results["grad_x"].lod == NESTED.batch.tensor.lod
    assert run.results["grad_y2"].lod.tolist() == [[0, 4, 6]]


@pytest.mark.parametrize(
    "stages",
    [
        *EXAMPLES.values(),
        *(written for name, (written, _) in STAGES.items() if name != "expand"),
        "pool sum\nlstm 1\npool last\nexpand\nexpand",
    ],
)
def test_every_stage_has_the_right_gradient_and_is_traced(stages):
    view = shown(NESTED, stages=stages, upstream="random")
    run, x = view.run, NESTED.batch.tensor
    last = f"y{len(stages.splitlines())}"

    def loss(change):
        out = run.f(**run.arguments | {"x": x + change[:, None]})[last]
        return (np.asarray(out) * np.asarray(run.inputs["grad_out"])).sum()

    numeric = [(loss(change) - loss(-change)) / 2e-6 for change in 1e-6 * np.eye(6)]
    np.testing.assert_allclose(run.results["grad_x"].data.ravel(), numeric, atol=1e-7)
    steps = view.figures[0].payload["steps"]
    assert all("parts" in steps[f"grad_x[{row},0]"] for row in range(6))


def test_each_number_reads_the_stage_next_to_it_even_across_lod_reset():
    steps = shown().figures[0].payload["steps"]
    assert steps["y3[0,0]"]["reads"] == ["y2[0,0]", "y2[1,0]", "y2[2,0]"]
    assert steps["y2[2,0]"]["reads"] == ["y1[2,0]"]
    assert steps["grad_y1[2,0]"]["reads"] == ["grad_y2[2,0]"]
    assert steps["grad_x[1,0]"]["reads"] == ["filter1[0,0]", "filter1[1,0]", "grad_y1[0,0]", "grad_y1[1,0]"]


def test_the_recordings_run_whole():
    assert shown(example("recordings"), stages=EXAMPLES["Classifier"]).run.results["y3"].shape == (270, 1)


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ("# nothing", "no stages"),
        ("tanh\n\nconv 1", "Line 3: there is no stage 'conv'"),
        ("gru", "Line 1: gru takes a width from 1 to 64, as in: gru 2"),
        ("pool median", "pool takes one of sum"),
        ("row_conv 1 2x", "'2x' is not a number"),
        ("lod_reset every 0", "lod_reset takes offsets"),
        ("lod_reset 0 5", "Line 1: lod_reset: target_lod ends at 5"),
        ("lod_reset 4 2", r"If these are lengths, type the offsets \[0, 4, 6\]"),
        ("pool sum\ngru 2", "Line 2: gru needs sequences"),
        ("expand", "no pool before it"),
        ("tanh\n" * 9, "Too many stages"),
        ("context 64 0\n" * 3, "Line 3: Too many columns"),
        ("context 64 0\ncontext 64 0\nlstm 64", "Line 3: Too many weights"),
    ],
)
def test_a_bad_stage_is_refused_by_its_line(stages, message):
    with pytest.raises(SettingError, match=message) as refusal:
        shown(stages=stages)
    assert refusal.value.name == "stages"


@pytest.mark.slow
def test_any_stages_give_a_picture_or_a_sentence_beside_the_field():
    rng, drawn = random.Random(0), 0
    lines = [*(written for written, _ in STAGES.values()), "pool max", "lod_reset every 2", "expand"]
    noise = ["0", "-1", "1.5", "1e999", "inf", "every", "reverse", "[", "[]", "é", "²", "#", "\0", "1,2"]
    sources = [NESTED, example("wide"), *(Source.of("lists", lists=text) for text in ("[]", "[[], []]"))]
    for _ in range(300):
        words = [rng.choice(lines) + f" {rng.choice(noise)}" * (rng.random() < 0.2) for _ in range(3)]
        try:
            view = shown(rng.choice(sources), stages="\n".join(words))
        except SettingError as error:
            assert error.name == "stages" and str(error).endswith("."), words
        else:
            drawn += bool(view.figures[0].to_svg())
    assert drawn > 50


def test_an_example_button_fills_the_field_and_a_mistake_shows_beside_it(visit):
    tab = visit("Pipeline").click("example-Classifier")
    assert tab.widget("Pipeline.stages").value == EXAMPLES["Classifier"]
    tab.set("Pipeline.stages", "pool sum\nsoftmax")
    assert tab.problems(beside="Pipeline.stages")[0].startswith("Line 2: softmax needs sequences")
    assert "grad_w3" in tab.results
