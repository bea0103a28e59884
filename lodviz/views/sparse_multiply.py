"""Sparse multiply: a bag of words times an embedding table."""

from typing import Any

import numpy as np
import scipy.sparse

from lodviz import kernels as K
from lodviz.figure import Frame, Panel, Sign, Sweep
from lodviz.figure.style.text import number
from lodviz.inputs.sources import WORD
from lodviz.views import Choice, Page, Real, Run, Scenario, Text, View
from lodviz.views.common.passes import Pass, pass_settings, show_passes
from lodviz.views.common.upstream import upstream

FORWARD = (
    "**A row pointer is a LoD.** CSR stores only the counts that are not zero, end to end, and `indptr` "
    "says where each text's counts start: the same offsets as on every other page. CSC does the same by "
    "word. So the product is a lookup and a pooling: fetch each stored word's row of the table, weigh it, "
    "and sum each sequence.\n\n"
    "**Two scales.** `scale_t = 0` ignores what `c` held, like `ASSIGN_TO`. `scale_t = 1` keeps it, like "
    "`ADD_TO`. `scale_ab` weighs the product."
)
BACKWARD = (
    "**Backward.** A word's row of the table collects gradient from every text that used it, once for each "
    "use. The gradient of the counts keeps their pattern: what is not stored has none."
)


def embed(
    counts: Any, table: np.ndarray, c: np.ndarray, grad_out: np.ndarray, scale_ab: float, scale_t: float
) -> dict[str, Any]:
    out, pullback = K.vjp(lambda a, b: K.mul(a, b, c, scale_ab, scale_t), counts, table)
    grad_counts, grad_table = pullback(grad_out)
    stored = K.LoDTensor(counts.data[:, None], [counts.indptr])
    return {"stored": stored, "out": out, "grad_counts": grad_counts, "grad_table": grad_table}


def bag_of_words(text: str) -> tuple[Any, list[str]]:
    """How often each line uses each word, and the words in order of first use."""
    lines = [WORD.findall(line.casefold()) for line in text.splitlines()]
    ids = {word: id for id, word in enumerate(dict.fromkeys(word for line in lines for word in line))}
    if not ids:
        raise K.InputError("There are no words. Type one text a line, such as: cat sat.")
    rows, cols = zip(*((row, ids[word]) for row, line in enumerate(lines) for word in line))
    return scipy.sparse.csr_array((np.ones(len(rows)), (rows, cols)), shape=(len(lines), len(ids))), list(ids)


def view(scenario: Scenario) -> View:
    counts, words = scenario["texts"]
    counts, by_row = counts.asformat(scenario["format"]), scenario["format"] == "csr"
    ids = np.arange(len(words))
    table = scenario.edited("table", np.column_stack([ids + 1.0, 3.0 - ids % 4]))
    c = scenario.edited("c", np.full((counts.shape[0], 2), 100.0))
    scales = {"scale_ab": scenario["scale_ab"], "scale_t": scenario["scale_t"]}
    grad_out = upstream(
        scenario, K.mul(counts, table, c, **scales), scenario["upstream"].replace("auto", "ones")
    )
    labels = [words[index] if by_row else f"text {index}" for index in counts.indices]
    inputs = [Panel("counts", col_labels=words), Panel("table", role="weight", row_labels=words)]
    product: list[Panel | Sign] = [inputs[0], Sign("×"), inputs[1]]
    if scales["scale_ab"] != 1:
        product.append(Sign(f"× {number(scales['scale_ab'])}", "scale_ab"))
    if scales["scale_t"]:
        product += [Sign(f"+ {number(scales['scale_t'])} ×", "scale_t"), Panel("c", role="weight")]
    forward = Pass(
        [*product, Sign("="), Panel("out", row_seq="each" if by_row else None)],
        [
            Frame(
                "Only the counts that are not zero are stored, with offsets to cut them.",
                makes={"stored": ...},
            ),
            Sweep("out"),
        ],
        FORWARD,
        under=[Panel("stored", title="counts, as stored", layout="nested", row_labels=labels)],
    )
    backward = Pass(
        [
            Panel("grad_out"),
            Sign("→"),
            Panel("grad_table", row_labels=words),
            Panel("grad_counts", col_labels=words),
        ],
        [Sweep("grad_table"), Frame("Only a stored count gets a gradient.", makes={"grad_counts": ...})],
        BACKWARD,
        operands=inputs,
    )
    arguments = {"counts": counts, "table": table, "c": c, "grad_out": grad_out} | scales
    return show_passes(scenario, Run(embed, arguments), forward, backward)(None)


PAGE = Page(
    "Sparse_multiply",
    intro="A bag of words times an embedding table. CSR's row pointer is a LoD.",
    formula=r"\text{out} = s_{ab}\,(\text{counts} \times \text{table}) + s_t\,c",
    settings=[
        Text("texts", "Texts, one a line", "cat sat\ndog sat sat\nrain", bag_of_words, lines=3, limit=2000),
        Choice("format", "Stored as", "csr", {"csr": "CSR", "csc": "CSC"}),
        Real("scale_ab", "Scale of the product, scale_ab", 1.0, -3, 3, 0.5, slider=True),
        Real("scale_t", "Scale of the old result c, scale_t", 0.0, -2, 2, 0.25, slider=True),
        *pass_settings(),
    ],
    view=view,
    functions=["mul"],
    uses_tensor=False,
)
