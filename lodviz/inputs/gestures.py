"""From an action on a picture to the edits that it means. figure/static/stage.js sends the actions.

{"name": "x", "cell": [2, 0], "text": "7"}    a number was typed into a cell
{"name": "x", "edit": ["move", 0, 1, 3]}      a boundary was moved, added or removed
{"name": "x", "tool": "add_row", "row": 2}    a button was pressed, with this row pinned or with none
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import edits
from lodviz.inputs.edits import Draft, Edit

Action = Mapping[str, Any]


class Editable(NamedTuple):
    """The buttons that a tensor offers, and how many of its levels, from the innermost, have handles."""

    tools: tuple[str, ...] = ("edit",)
    levels: int = 0


WITH_ROWS = Editable(("edit", "add_row", "delete_row"))


def fully_editable(x: K.LoDTensor, groups: bool) -> Editable:
    tools = (*WITH_ROWS.tools, "add_sequence", "delete_sequence", "split")
    return Editable(tools + ("group", "ungroup")[: groups * min(len(x.lod), 2)], len(x.lod))


def edits_for(action: Action, x: K.LoDTensor, chosen: int | None = None) -> list[Edit]:
    """With no row pinned, a button acts at the end of the chosen sequence, or else of the last one."""
    if "cell" in action:
        row, *rest = action["cell"]
        col = int(np.ravel_multi_index(rest, x.shape[1:])) if rest else 0
        return [(row, col, edits.number(action["text"]))]
    if "edit" in action:
        return [tuple(action["edit"])]
    lod, row = x.lod, action["row"]
    seq = lod.sequences - 1 if chosen is None else chosen
    if row is not None:
        seq = int(lod.offsets.searchsorted(row, "right")) - 1
    match action["tool"]:
        case "add_row" if lod.sequences:
            return [("add_row", seq, int(lod.offsets[seq + 1]) if row is None else row + 1)]
        case "add_row" | "add_sequence":
            return [("add_sequence", seq + 1)]
        case "delete_row":
            return [("delete_row", row)]
        case "delete_sequence":
            return [("delete_sequence", seq)]
        case "split":
            return [("split", 0, row + 1)]
        case "group":  # a group starts at the pinned sequence; with none pinned, a new level has two groups
            if row is None:
                half = len(lod[0]) // 2
                return [("group",), *[("split", len(lod), half)] * (len(lod[0]) > 2)]
            return [*[("group",)] * (len(lod) == 1), *[("split", 1, seq)] * (seq > 0)]
    return [(action["tool"],)]


def first_row(edit: Edit, x: K.LoDTensor) -> int | None:
    """Where an edit adds or deletes rows, if it does."""
    if edit[0] in ("add_sequence", "delete_sequence"):
        return int(x.lod.offsets[edit[1]])
    return edit[-1] if edit[0] in ("add_row", "delete_row") else None


def changed(tensor: Any, action: Action, chosen: int | None = None) -> Any:
    """A copy of a LoDTensor or an array, with the action carried out."""
    if isinstance(tensor, K.LoDTensor):
        return Draft(tensor).apply(*edits_for(action, tensor, chosen)).tensor
    return changed(K.LoDTensor(tensor, [[0, len(tensor)]]), action).data
