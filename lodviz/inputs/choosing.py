"""Which sequence an action chooses: {"seq": 3}, a number as it was {"typed": "3"}, or {"id": "ann"}."""

from lodviz import kernels as K
from lodviz.inputs.gestures import Action
from lodviz.inputs.settings import quoted
from lodviz.inputs.sources import Batch


def chosen_by(action: Action, batch: Batch, before: int | None) -> int | None:
    """None is all of them."""
    sequences = batch.tensor.lod.sequences
    if "id" in action:
        return _find(batch, action["id"].strip(), before)
    text = action["typed"].strip().replace(",", "") if "typed" in action else action["seq"]
    if text in (None, ""):
        return None
    if not (str(text).isdecimal() and len(str(text)) < 19):
        raise K.InputError(f"{quoted(text)} is not the number of a sequence. Type 0 to {sequences - 1:,}.")
    if int(text) >= sequences:
        raise K.InputError(no_such(int(text), sequences))
    return int(text)


def no_such(seq: int, sequences: int) -> str:
    have = f"they are numbered from 0 to {sequences - 1:,}" if sequences else "this tensor has none"
    return f"There is no sequence {seq:,}: {have}."


def _find(batch: Batch, text: str, after: int | None) -> int:
    """The next sequence with this id or, if there is none, the next whose id has this in it."""
    first, folded = 0 if after is None else after + 1, text.casefold()
    ids = [*batch.seq_labels[first:], *batch.seq_labels[:first]]
    partly = (place for place, id in enumerate(ids) if folded in id.casefold())
    if (found := ids.index(text) if text in ids else next(partly, None)) is None:
        example = quoted(batch.seq_labels[0])
        raise K.InputError(f"No sequence has the id {quoted(text)}. The first has {example}.")
    return (first + found) % len(ids)
