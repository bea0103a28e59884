"""An edit on a page's picture, written where the scenario keeps that input, so that fields and links follow.

`x` is kept in the source. An input with a field of its own is kept there. Any other goes to `EDITS`.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.inputs import edits, gestures
from lodviz.inputs.edited_numbers import EDITS, EditedNumbers
from lodviz.inputs.gestures import Action, Editable
from lodviz.inputs.settings import Real, Text
from lodviz.state.page import Page
from lodviz.state.scenario import Scenario

Tensors = Mapping[str, Any]


def editable(
    page: Page, scenario: Scenario, drawn: Tensors, inputs: Tensors, is_excerpt: bool
) -> dict[str, Editable]:
    """What can be changed among the tensors `drawn`."""
    found, x, own = {}, drawn.get("x"), scenario.tensor
    if page.reads_tensor(scenario) and isinstance(x, K.LoDTensor):
        same_rows = x.data is own.data or np.array_equal(x.data, own.data, equal_nan=True)
        if same_rows and np.array_equal(x.lod.offsets, own.lod.offsets):
            found["x"] = gestures.fully_editable(own, groups=not inputs)
        elif same_rows or is_excerpt:
            found["x"] = Editable()
    for name in _fields(page, scenario).keys() & drawn.keys():
        tensor = drawn[name]
        found[name] = Editable((), len(tensor.lod)) if isinstance(tensor, K.LoDTensor) else gestures.WITH_ROWS
    for name, tensor in inputs.items() if EDITS in page.settings else ():
        if name != "x" and isinstance(K.data_of(tensor), np.ndarray):
            found.setdefault(name, Editable())
    return found


def edited(page: Page, scenario: Scenario, drawn: Tensors, action: Action) -> tuple[Scenario, int | None]:
    """The scenario after an action, and the row that it added, if any."""
    name, source, entries = action["name"], scenario.source, dict(scenario.entries)
    fields, added = _fields(page, scenario), None
    if name == "x":
        changes = gestures.edits_for(action, scenario.tensor, scenario.seq)
        source = source.edited(changes).with_edits_in_text()
        if (row := gestures.first_row(changes[0], scenario.tensor)) is not None:
            more = source.batch.tensor.lod.rows - scenario.tensor.lod.rows
            added = row if more > 0 else None
            for panel, field in fields.items():  # other boundaries on the same rows stay with those rows
                if isinstance(drawn.get(panel), K.LoDTensor) and entries[field.name].strip():
                    entries[field.name] = field.write(_with_rows(drawn[panel], row, more))
    elif name in fields:
        entries[fields[name].name] = fields[name].write(gestures.changed(drawn[name], action))
    elif name in (each.name for each in page.settings if isinstance(each, Real) and each.applies(entries)):
        entries[name] = edits.number(action["text"])
    else:
        cell = {(name, tuple(action["cell"])): edits.number(action["text"])}
        entries[EDITS.name] = str(EditedNumbers(scenario[EDITS.name] | cell))
    last = source.batch.tensor.lod.sequences - 1
    seq = None if scenario.seq is None or last < 0 else min(scenario.seq, last)
    return replace(page.scenario(source, **entries), seq=seq), added


def _fields(page: Page, scenario: Scenario) -> dict[str, Text]:
    texts = (each for each in page.settings if isinstance(each, Text) and each.applies(scenario.entries))
    return {text.panel: text for text in texts if text.panel}


def _with_rows(tensor: K.LoDTensor, row: int, more: int) -> K.LoDTensor:
    """Its boundaries, once so many rows are added at `row`, or taken from there."""
    *outer, offsets = tensor.lod
    moved = np.where(offsets > row, np.maximum(offsets + more, row), offsets)
    moved[-1] = offsets[-1] + more
    return K.LoDTensor(np.zeros(moved[-1]), [*outer, moved])
