"""Pooling and nesting: words to sentences to paragraphs, and back."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from lodviz import kernels as K
from lodviz.figure import Frame, Panel, Sign, Sweep
from lodviz.figure.panels.excerpt import outer_range
from lodviz.figure.tracing.parts import RunPart
from lodviz.views import Choice, Page, Run, Scenario, Whole
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.common.passes import Pass, pass_settings, show_passes
from lodviz.views.common.reshaping import in_groups, input_panel
from lodviz.views.common.upstream import upstream
from lodviz.views.pipeline.chain import StageCall, stage_part
from lodviz.views.pipeline.stages import Stage

MODES = {mode: mode.title() for mode in K.POOL_MODES} | {"sqrt": "Sum over √length"}
FORMULAS = {
    "sum": r"\sum_{t \in i} x_t",
    "mean": r"\frac{1}{n_i} \sum_{t \in i} x_t",
    "sqrt": r"\frac{1}{\sqrt{n_i}} \sum_{t \in i} x_t",
    "max": r"\max_{t \in i} x_t",
    "first": r"x_{\text{start}_i}",
    "last": r"x_{\text{end}_i - 1}",
}
PARAGRAPHS = Panel("paragraphs", role="weight")  # grey, since the colours stand for sentences
UP = (
    "**Up.** Pooling makes one row of each sequence, so it uses up the innermost level and keeps the rest. "
    "The outer offsets count sentences, so they fit the pooled rows unchanged. An empty sequence "
    "gives zeros, never a neighbour's row."
)
UP_BACKWARD = (
    "**Backward.** A word gets gradient for its part in the result: all of it from a sum, a part from "
    "a mean. With max, first or last, the chosen word gets everything and the others nothing."
)
DOWN = (
    "**Down.** `sequence_expand` repeats each row as often as a level of offsets says: once for each "
    "sentence, then once for each word. That is how every word gets to see its paragraph's value."
)
DOWN_BACKWARD = (
    "**Backward.** A row that was repeated collects the gradient of every copy. So the gradient of expanding "
    "is sum pooling, and the gradient of sum pooling is expanding."
)
SOFTMAX = (
    "**Softmax** turns each sequence's scores into weights that add up to 1, as attention does. The "
    "sequence's largest score is subtracted first, which changes no weight and keeps `exp` from overflowing."
)
SOFTMAX_BACKWARD = (
    "**Backward.** The weights add up to 1 whatever `x` is, so an upstream gradient of ones gives a gradient "
    "of zero, or of about 1e−16 after rounding. Choose *One row only* to see a score push its neighbours "
    "down."
)


def pool_twice(x: K.LoDTensor, mode: str) -> tuple[Any, Any]:
    sentences = K.sequence_pool(x, mode)
    return sentences, K.sequence_pool(sentences, mode)


def pool_and_back(x: K.LoDTensor, grad_out: Any, mode: str) -> dict[str, Any]:
    sentences, to_words = K.vjp(K.sequence_pool, x, mode)
    paragraphs, to_sentences = K.vjp(K.sequence_pool, sentences, mode)
    results = {"sentences": sentences, "paragraphs": paragraphs}
    if grad_out is None:
        return results
    grad_sentences = to_sentences(grad_out)[0]
    return results | {"grad_sentences": grad_sentences, "grad_x": to_words(grad_sentences)[0]}


def expand_and_back(x: K.LoDTensor, grad_out: K.LoDTensor, mode: str) -> dict[str, Any]:
    sentences, paragraphs = pool_twice(x, mode)
    # Of `sentences` and `x`, only the offsets are read.
    per_sentence, to_paragraphs = K.vjp(
        lambda rows: K.sequence_expand(rows, sentences), K.data_of(paragraphs)
    )
    per_word, to_sentences = K.vjp(lambda rows: K.sequence_expand(rows, x), per_sentence)
    [grad_per_sentence] = to_sentences(grad_out.data)
    return {
        "sentences": sentences,
        "paragraphs": K.data_of(paragraphs),
        "per_sentence": sentences.with_data(per_sentence),
        "per_word": x.with_data(per_word),
        "grad_per_sentence": sentences.with_data(grad_per_sentence),
        "grad_paragraphs": to_paragraphs(grad_per_sentence)[0],
    }


def softmax_and_back(x: K.LoDTensor, grad_out: K.LoDTensor) -> dict[str, Any]:
    weights, pullback = K.vjp(K.sequence_softmax, x)
    return {"weights": weights, "totals": K.sequence_pool(weights, "sum"), "grad_x": pullback(grad_out)[0]}


def _parts(mode: str, tensors: Mapping[str, Any]) -> list[RunPart]:
    """A paragraph may hold more words than can be traced, so each level is traced from the one beside it."""
    pool, expand = Stage(0, "pool", word=mode), Stage(0, "expand")
    words, sentences = ("x", "grad_x"), ("sentences", "grad_sentences")
    levels = [(pool, words, sentences), (pool, sentences, ("paragraphs", "grad_out"))]
    if "per_word" in tensors:  # then the gradient goes no further back than the paragraphs
        copies = ("per_sentence", "grad_per_sentence")
        levels[1:] = [
            (pool, sentences, ("paragraphs", "")),
            (expand, ("paragraphs", "grad_paragraphs"), copies),
            (expand, copies, ("per_word", "grad_out")),
        ]
    return [stage_part(StageCall(stage, {}, before, after), tensors) for stage, before, after in levels]


def _paragraph_rows(x: K.LoDTensor, *names: str) -> Callable[[int], dict[str, Any]]:
    """The row of a sequence's paragraph, in each of these panels."""
    return lambda seq: {"own_rows": dict.fromkeys(names, outer_range(x.lod[-2], range(seq, seq + 1)))}


def _backward(steps: Mapping[str, str], notes: str, *operands: Panel) -> Pass:
    """`steps` has the name of each gradient on the way back, and a caption."""
    panels: list[Panel | Sign] = [Panel("grad_out")]
    for name in steps:
        panels += [Sign("→"), Panel(name, row_seq="each" if "sentence" in name else None)]
    return Pass(
        panels, [Frame(caption, makes={name: ...}) for name, caption in steps.items()], notes, operands
    )


def _pool(scenario: Scenario) -> Viewer:
    x, mode = in_groups(scenario.tensor, scenario["group"]), scenario["mode"]
    words = input_panel(scenario, "x: words")
    forward = Pass(
        [words, Sign("→", mode), Panel("sentences", row_seq="each"), Sign("→", mode), PARAGRAPHS],
        [Sweep("sentences"), Sweep("paragraphs")],
        UP,
    )
    steps = {
        "grad_sentences": "The gradient goes back to the sentences that were used.",
        "grad_x": "From each, it goes on to the words that were used.",
    }
    grad_out = None if scenario["show"] == "forward" else upstream(scenario, pool_twice(x, mode)[1])
    run = Run(pool_and_back, {"x": x, "grad_out": grad_out, "mode": mode}, parts=partial(_parts, mode))
    backward = _backward(steps, UP_BACKWARD, words)
    return show_passes(scenario, run, forward, backward, options=_paragraph_rows(x, "paragraphs", "grad_out"))


def _expand(scenario: Scenario) -> Viewer:
    x, mode = in_groups(scenario.tensor, scenario["group"]), scenario["mode"]
    forward = Pass(
        [
            PARAGRAPHS,
            Sign("→", "expand"),
            Panel("per_sentence", row_seq="each"),
            Sign("→", "expand"),
            Panel("per_word", row_labels=scenario.batch.row_labels),
        ],
        [
            Frame("Each sentence gets a copy of its paragraph's row.", makes={"per_sentence": ...}),
            Frame("Each word gets a copy of its sentence's row.", makes={"per_word": ...}),
        ],
        DOWN,
    )
    steps = {
        "grad_per_sentence": "Each sentence adds up its words' gradients.",
        "grad_paragraphs": "Each paragraph adds up its sentences' gradients.",
    }
    per_word = expand_and_back(x, x, mode)["per_word"]
    arguments = {"x": x, "grad_out": upstream(scenario, per_word), "mode": mode}
    run = Run(expand_and_back, arguments, parts=partial(_parts, mode))
    options = _paragraph_rows(x, "paragraphs", "grad_paragraphs")
    return show_passes(scenario, run, forward, _backward(steps, DOWN_BACKWARD), options=options)


def _softmax(scenario: Scenario) -> Viewer:
    x, weights, totals = scenario.tensor, Panel("weights"), Panel("totals", row_seq="each")
    forward = Pass(
        [input_panel(scenario), Sign("→", "softmax"), weights, Sign("→", "sum"), totals],
        [Sweep("weights"), Frame("Each sequence's weights add up to 1.", makes={"totals": ...})],
        SOFTMAX,
    )
    steps = {"grad_x": "A score moves every weight of its own sequence."}
    arguments = {"x": x, "grad_out": upstream(scenario, K.sequence_softmax(x))}
    run = Run(softmax_and_back, arguments, per_sequence=["totals"], columnwise=True)
    return show_passes(scenario, run, forward, _backward(steps, SOFTMAX_BACKWARD, weights))


def _formula(scenario: Scenario) -> str:
    if scenario["op"] == "softmax":
        return r"\text{weights}_t = e^{x_t} \big/ \sum_{u \in i} e^{x_u}"
    if scenario["op"] == "expand":
        return r"\text{out}_t = \text{in}_i \text{ for every } t \in i"
    return r"\text{out}_i = " + FORMULAS[scenario["mode"]]


OPERATORS = {"pool": _pool, "expand": _expand, "softmax": _softmax}

PAGE = Page(
    "Pooling_and_nesting",
    intro="Words to sentences to paragraphs, and back. Each pooling uses up one level.",
    formula=_formula,
    settings=[
        Choice("op", "Operator", "pool", {"pool": "Pool", "expand": "Expand", "softmax": "Softmax"}),
        Choice("mode", "Pool by", "sum", MODES, when=("op", "pool", "expand")),
        Whole(
            "group",
            "Sentences in a paragraph, if x is not nested",
            2,
            1,
            1000,
            when=("op", "pool", "expand"),
            help="Only for a tensor with one level, which is given a second. A nested one keeps its own.",
        ),
        *pass_settings(),
    ],
    view=by_sequence(lambda scenario: OPERATORS[scenario["op"]](scenario)),
    by_sequence=True,
    functions=["sequence_pool", "gather", "sequence_softmax"],
    timed=lambda scenario: {"op": f"sequence_{scenario['op']}"},
)
