"""The choice of upstream gradient that the operator pages share."""

from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import fits
from lodviz.views import EDITS, Choice, Scenario, Whole

UPSTREAM = (
    Choice(
        "upstream",
        "Upstream gradient",
        "auto",
        {
            "auto": "Automatic",
            "ones": "Ones: loss = sum of all",
            "row": "One row only",
            "squares": "The result: loss = ½ sum of squares",
            "random": "Random, −3 to 3",
        },
        menu=True,
        help="The gradient of the loss with respect to the result. The backward pass starts from it. "
        "Automatic is ones for a small tensor, and the result for a large one.",
    ),
    Whole(
        "upstream_row", "Which row", 0, 0, 10**9, when=("upstream", "row"), help="Past the end, the last row."
    ),
    EDITS,
)


def upstream_kind(scenario: Scenario) -> str:
    """Settle "auto". On real data, a gradient of ones would give most cells the same value."""
    if scenario["upstream"] != "auto":
        return scenario["upstream"]
    return "ones" if fits(scenario.tensor.lod) else "squares"


def upstream(scenario: Scenario, out: Any, kind: str | None = None) -> Any:
    """The chosen gradient for `out`, with its shape and LoD."""
    values = np.asarray(out)
    grad = np.zeros_like(values)
    match kind or upstream_kind(scenario):
        case "ones":
            grad[...] = 1
        case "squares":
            grad[...] = values
        case "random":
            grad[...] = np.random.RandomState(0).randint(-3, 4, values.shape)
        case "row":  # past the end, the last row is used
            grad[min(scenario["upstream_row"], len(values) - 1) :][:1] = 1
    return scenario.edited("grad_out", out.with_data(grad) if isinstance(out, K.LoDTensor) else grad)
