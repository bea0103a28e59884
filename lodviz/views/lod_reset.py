"""LoD reset: the same rows, cut at other places."""

from typing import Any

import numpy as np

import kernels as K
from lodviz import typed
from lodviz.figure import Figure, Frame, Panel, Sign, Sweep
from lodviz.views import Choice, Code, Page, Prose, Scenario, SettingError, Text, View
from lodviz.views.reshaping import FILTER, filter_for, input_panel

CALLS = {
    "target_lod": "reset = K.lod_reset(x, target_lod=offsets)",
    "y": "reset = K.lod_reset(x, y)  # y lends its LoD; its values are not read",
}


def reset_then_convolve(x: K.LoDTensor, filter: np.ndarray, offsets: K.LoD, way: str) -> dict[str, Any]:
    def reset(x: K.LoDTensor) -> K.LoDTensor:
        if way == "y":
            return K.lod_reset(x, K.LoDTensor(np.zeros(offsets.rows), offsets))
        return K.lod_reset(x, target_lod=offsets)

    conv_after, pullback = K.vjp(lambda x: K.row_conv(reset(x), filter), x)
    [grad_x] = pullback(np.ones(x.shape))
    return {
        "reset": reset(x),
        "conv_before": K.row_conv(x, filter),
        "conv_after": conv_after,
        "grad_x": grad_x,
    }


def _target(scenario: Scenario) -> K.LoD:
    """The typed target, refused in the library's words. Left empty, it cuts the rows in two."""
    x, way = scenario.tensor, scenario["way"]
    name = "y_lengths" if way == "y" else "target_lod"
    rows, given = x.lod.rows, scenario[name]
    if not given:
        return K.LoD([0, rows * 2 // 3, rows])
    try:
        if way == "y":
            return K.lod_reset(x, K.LoDTensor.from_lengths(x.data, given)).lod
        return K.lod_reset(x, target_lod=given).lod
    except ValueError as error:
        raise SettingError(name, str(error)) from error


def _levels(text: str) -> list[list[int]]:
    return typed.levels(text) if text.strip() else []


def view(scenario: Scenario) -> View:
    x, filter, way, target = scenario.tensor, filter_for(scenario), scenario["way"], _target(scenario)
    reset = K.lod_reset(x, target_lod=target)
    changed = ~np.isclose(K.row_conv(x, filter).data, K.row_conv(reset, filter).data, equal_nan=True)
    panels: list[Panel | Sign] = [
        input_panel(scenario),
        Sign("→", "lod_reset"),
        Panel("reset", row_labels=scenario.batch.row_labels),
        Panel("filter", role="weight"),
        Panel("conv_before", title="row_conv(x)"),
        Panel("conv_after", title="row_conv(reset)", marked=changed),
        Panel("grad_x", role="gradient"),
    ]
    frames = [
        Frame(
            "No row moves and nothing is copied. Only the boundaries are new.", focus={"x": ..., "reset": ...}
        ),
        Sweep("conv_after"),
        Frame("The gradient follows the new boundaries, but comes back with x's own.", makes={"grad_x": ...}),
    ]
    arguments = {"x": x, "filter": filter, "offsets": target, "way": way}
    figure = Figure.traced(reset_then_convolve, arguments, [panels], frames=frames)
    shared = np.may_share_memory(x.data, figure.tensors["reset"].data)
    return View(
        figure,
        Prose(
            "**The values stay; their meaning changes.** The same `row_conv` now gives another result in "
            f"{changed.sum():,} of {changed.size:,} cells, which are marked: its window stops elsewhere. "
            "`grad_x` is the gradient of the sum of `row_conv(reset)`."
        ),
        Code(f"{CALLS[way]}\nreset.lod  # {target}\nnp.shares_memory(x.data, reset.data)  # {shared}"),
    )


_EMPTY = "Leave it empty to cut the rows in two."

PAGE = Page(
    "LoD_reset",
    lede="The same rows in the same memory, cut into other sequences.",
    formula=r"\text{reset.data} \equiv x\text{.data}, \quad \text{reset.lod} = \text{target}",
    settings=[
        Choice(
            "way", "Give the target as", "target_lod", {"target_lod": "Offsets", "y": "Another tensor, y"}
        ),
        Text(
            "target_lod",
            "New offsets, such as 0 1 6",
            "",
            _levels,
            when=("way", "target_lod"),
            help=f"From 0 to the number of rows. {_EMPTY}",
        ),
        Text(
            "y_lengths",
            "Lengths of y, such as 1 5",
            "",
            _levels,
            when=("way", "y"),
            help=f"They must add up to the number of rows. Use brackets for several levels. {_EMPTY}",
        ),
        FILTER,
    ],
    view=view,
    functions=["row_conv"],
)
