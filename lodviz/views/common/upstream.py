"""The choice of upstream gradient that the operator pages share."""

from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.views import EDITS, Choice, Scenario, SettingError, Whole

UPSTREAM = (
    Choice(
        "upstream",
        "Upstream gradient",
        "ones",
        {
            "ones": "Ones: loss = sum of all",
            "row": "One row only",
            "squares": "The result: loss = ½ sum of squares",
            "random": "Random, −3 to 3",
        },
        menu=True,
        help="The gradient of the loss with respect to the result. The backward pass starts from it.",
    ),
    Whole("upstream_row", "Which row", 0, 0, 10**9, when=("upstream", "row")),
    EDITS,
)


def upstream(scenario: Scenario, out: Any) -> Any:
    """The chosen gradient for `out`, with its shape and LoD."""
    values = np.asarray(out)
    grad = np.zeros_like(values)
    match scenario["upstream"]:
        case "ones":
            grad[...] = 1
        case "squares":
            grad[...] = values
        case "random":
            grad[...] = np.random.RandomState(0).randint(-3, 4, values.shape)
        case "row" if (row := scenario["upstream_row"]) < len(values):
            grad[row] = 1
        case _:
            raise SettingError(
                "upstream_row", f"There is no such row: the result has {len(values):,}, from row 0."
            )
    return scenario.edited("grad_out", out.with_data(grad) if isinstance(out, K.LoDTensor) else grad)
