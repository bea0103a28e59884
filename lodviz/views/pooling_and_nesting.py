"""Pooling and nesting: words to sentences to paragraphs, and back."""

from typing import Any

import numpy as np

import kernels as K
from lodviz.figure import Figure, Frame, Panel, Sign, Sweep
from lodviz.views import Choice, Page, Prose, Scenario, View, Whole
from lodviz.views.reshaping import in_groups, input_panel
from lodviz.views.upstream import UPSTREAM, upstream

MODES = {
    "sum": "Sum",
    "mean": "Mean",
    "sqrt": "Sum over √length",
    "max": "Max",
    "first": "First",
    "last": "Last",
}
FORMULAS = {
    "sum": r"\sum_{t \in i} x_t",
    "mean": r"\frac{1}{n_i} \sum_{t \in i} x_t",
    "sqrt": r"\frac{1}{\sqrt{n_i}} \sum_{t \in i} x_t",
    "max": r"\max_{t \in i} x_t",
    "first": r"x_{\text{start}_i}",
    "last": r"x_{\text{end}_i - 1}",
}
CLIMBING = Prose(
    "**Up.** Pooling uses up the innermost level and keeps the rest. The outer offsets counted sentences "
    "all along, so they fit the pooled rows unchanged. An empty sequence gives zeros, never a neighbour's "
    "row.\n\n"
    "**Down.** `sequence_expand` repeats each row as often as a level says, so that every word can see its "
    "paragraph's value. It is also exactly how a sum's gradient travels back."
)
WEIGHING = Prose(
    "**Softmax** turns each sequence's scores into weights that add up to 1, as attention does. The "
    "sequence's largest score is subtracted first, which changes no weight and keeps `exp` from "
    "overflowing. The weights always add up to 1, so an upstream gradient of ones gives a gradient of zero: "
    "try one row only."
)


def pool_twice(x: K.LoDTensor, mode: str) -> tuple[Any, Any]:
    sentences = K.sequence_pool(x, mode)
    return sentences, K.sequence_pool(sentences, mode)


def climb(x: K.LoDTensor, grad_paragraphs: Any, mode: str) -> dict[str, Any]:
    (sentences, paragraphs), pullback = K.vjp(pool_twice, x, mode)
    per_sentence = sentences.with_data(K.sequence_expand(np.asarray(paragraphs), sentences))
    return {
        "sentences": sentences,
        "paragraphs": paragraphs,
        "per_sentence": per_sentence,
        "per_word": x.with_data(K.sequence_expand(per_sentence.data, x)),
        "grad_x": pullback((None, grad_paragraphs))[0],
    }


def weigh(x: K.LoDTensor, grad_weights: K.LoDTensor) -> dict[str, Any]:
    weights, pullback = K.vjp(K.sequence_softmax, x)
    return {
        "weights": weights,
        "totals": K.sequence_pool(weights, "sum"),
        "grad_x": pullback(grad_weights)[0],
    }


def _softmax(scenario: Scenario) -> View:
    x = scenario.tensor
    panels: list[Panel | Sign] = [
        input_panel(scenario),
        Sign("→", "softmax"),
        Panel("weights"),
        Sign("→", "sum"),
        Panel("totals", row_seq="each"),
        Panel("grad_weights", role="gradient"),
        Panel("grad_x", role="gradient"),
    ]
    arguments = {"x": x, "grad_weights": upstream(scenario, K.sequence_softmax(x))}
    return View(
        Figure.traced(weigh, arguments, [panels], frames=[Sweep("weights"), Sweep("grad_x")]), WEIGHING
    )


def view(scenario: Scenario) -> View:
    if scenario["op"] == "softmax":
        return _softmax(scenario)
    x, mode = in_groups(scenario.tensor, scenario["group"]), scenario["mode"]
    up: list[Panel | Sign] = [
        input_panel(scenario, "x: words"),
        Sign("→", mode),
        Panel("sentences", row_seq="each"),
        Sign("→", mode),
        Panel("paragraphs", role="weight"),
        Sign("→", "expand"),
        Panel("per_word"),
    ]
    back: list[Panel | Sign] = [
        Panel("grad_paragraphs", role="gradient"),
        Sign("→"),
        Panel("grad_x", role="gradient"),
    ]
    frames: list[Frame | Sweep] = [
        Sweep("sentences"),
        Sweep("paragraphs"),
        Frame("Expanding twice hands each word its paragraph's value.", makes={"per_word": ...}),
        Frame("The gradient goes back down to the words that were used.", makes={"grad_x": ...}),
    ]
    arguments = {"x": x, "grad_paragraphs": upstream(scenario, pool_twice(x, mode)[1]), "mode": mode}
    return View(Figure.traced(climb, arguments, [up, back], frames=frames), CLIMBING)


def _formula(scenario: Scenario) -> str:
    if scenario["op"] == "softmax":
        return r"\text{weights}_t = e^{x_t} \big/ \sum_{u \in i} e^{x_u}"
    return r"\text{out}_i = " + FORMULAS[scenario["mode"]]


PAGE = Page(
    "Pooling_and_nesting",
    lede="Words to sentences to paragraphs, and back. Each pooling uses up one level.",
    formula=_formula,
    settings=[
        Choice("op", "Operator", "pool", {"pool": "Pool and expand", "softmax": "Softmax"}),
        Choice("mode", "Pool by", "sum", MODES, when=("op", "pool")),
        Whole(
            "group",
            "Sentences a paragraph",
            2,
            1,
            1000,
            when=("op", "pool"),
            help="Only for a tensor with one level, which is given a second. A nested one keeps its own.",
        ),
        *UPSTREAM,
    ],
    view=view,
    functions=["sequence_pool", "gather", "sequence_softmax"],
)
