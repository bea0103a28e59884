"""Packing: the visitor's lengths padded, bucketed and packed, and what a model is given for one pack."""

from typing import Any

import numpy as np

from lodviz import kernels as K
from lodviz.figure import About, Excerpt, Figure, Labels, Panel
from lodviz.figure.panels.panel import Index
from lodviz.figure.style.text import count
from lodviz.inputs import limits, typed
from lodviz.views import Buttons, Choice, Code, Page, Prose, Run, Scenario, SettingError, Text, View, Whole
from lodviz.views.common.chosen import Viewer, by_sequence
from lodviz.views.packing.stacks import Stack, draw_stacks

IGNORED = -100  # the label that PyTorch's cross entropy leaves out of the loss
COLUMNS = ("token", "position", "label")
MAX_LISTED = 8_192  # numbers in one list of the code
HINT = "Hatched slots are padding. Point at a number of the pack to see why it is there."
WAYS = [
    Prose(
        "**Padded.** Every sequence gets a line as long as the longest. One long sequence adds padding "
        "to all the others."
    ),
    Prose(
        "**Bucketed.** Sequences are sorted by length and cut into buckets, each padded to its own longest. "
        "A batch is then no longer a random sample."
    ),
    Prose(
        "**Packed.** Longest first, each sequence goes into the fullest pack that has room for it. A "
        "capacity of several times the longest usually leaves the least empty."
    ),
]
INPUTS = Prose(
    "#### What the model is given\n"
    "`cu_seqlens` are the pack's offsets, and keep attention inside each sequence. Position ids restart at "
    f"each of them. The label there is {IGNORED}, which the loss ignores: a sequence's first token must not "
    "be predicted from the end of another. The Attention page shows what happens without the offsets."
)


def lay_out(tokens: K.LoDTensor, capacity: int, too_long: str, buckets: int) -> dict[str, Any]:
    """The packs, and the slots in each line of the batch for each of the three ways."""
    longest_first = tokens.lod.lengths[tokens.lod.order]
    in_buckets = np.array_split(longest_first, min(buckets, len(tokens)))
    packed, order = K.pack_documents(tokens, capacity, too_long)
    positions = packed.lod.positions[:, None]
    return {
        "padded_slots": np.full(len(tokens), longest_first[0]),
        "bucketed_slots": np.concatenate([np.full(len(bucket), bucket[0]) for bucket in in_buckets]),
        "packed_slots": np.full(len(packed), capacity),
        "order": order,
        "input_ids": packed,
        "position_ids": packed.with_data(positions),
        "labels": packed.with_data(np.where(positions == 0, IGNORED, packed.data)),
    }


def read_lengths(text: str) -> list[int]:
    lengths = typed.integers(text)
    if (least := min(lengths, default=0)) < 0:
        raise K.InputError(f"A length cannot be negative, but one is {least}.")
    limits.check("rows", sum(lengths), limits.ROWS, "Type fewer lengths.")
    return lengths


def read_capacity(text: str) -> int | None:
    numbers = typed.integers(text)
    if len(numbers) > 1 or not all(1 <= number <= limits.ROWS for number in numbers):
        raise K.InputError(
            f"The capacity must be one whole number from 1 to {limits.ROWS:,}, with no commas. "
            "Leave it blank to fit the longest sequence."
        )
    return numbers[0] if numbers else None


def _tokens(scenario: Scenario) -> tuple[K.LoDTensor, bool]:
    """The token ids, and whether they are the tensor's own. Otherwise each row's number stands in."""
    x, own = scenario.tensor, scenario["source"] == "tensor"
    lod = K.LoD([x.lod.offsets]) if own else K.LoD.from_lengths([scenario["lengths"]])
    if lod.rows == 0:
        if own:
            raise K.InputError("This tensor has no rows to pack. Choose one that has some.")
        raise SettingError("lengths", "Type at least one length above 0, such as 7 3 5.")
    own = own and x.shape[1] == 1 and bool(((x.data % 1 == 0) & (x.data >= 0) & (x.data < 2**31)).all())
    return K.LoDTensor(x.data.astype(np.int64) if own else np.arange(lod.rows)[:, None], lod), own


def _stacks(lod: K.LoD, results: dict[str, Any]) -> list[Stack]:
    def a_line_each(title: str, seqs: np.ndarray, widths: np.ndarray) -> Stack:
        return Stack(title, K.LoD.from_lengths([np.ones_like(seqs), lod.lengths[seqs]]), seqs, widths)

    return [
        a_line_each("Padded", np.arange(lod.sequences), results["padded_slots"]),
        a_line_each("Bucketed", lod.order, results["bucketed_slots"]),
        Stack("Packed", results["input_ids"].lod, results["order"], results["packed_slots"]),
    ]


def _pack_panel(inputs: list[K.LoDTensor], labels: Labels, title: str) -> Panel:
    """One pack's tokens, position ids and labels, side by side."""
    lod = inputs[0].lod

    def about(index: Index) -> About:
        row, col = index
        name, position = labels[lod.row_ids[row]], int(lod.positions[row])
        if COLUMNS[col] == "token":
            return About(f"is a token of sequence {name}.")
        if COLUMNS[col] == "position":
            return About(f"counts from where {name} starts in this pack.", [("pack", (row - position, 1))])
        if position == 0:
            return About(f"is ignored by the loss: nothing of {name} comes before this token in the pack.")
        return About(
            "is the token itself, which the model predicts from the row before.",
            [("pack", (row - 1, 0)), ("pack", (row, 0))],
        )

    table = K.LoDTensor(np.hstack([each.data for each in inputs]), lod)
    return Panel("pack", table, title, col_labels=COLUMNS, about=about, digits=5)


def _too_long(lod: K.LoD, capacity: int, too_long: str) -> list[Any]:
    over = lod.lengths[lod.lengths > capacity]
    if not over.size:
        return []
    fate = "split into pieces that cannot see each other"
    if too_long == "cut":
        fate = f"cut, which loses {count(int((over - capacity).sum()), 'row')}"
    return [
        f"Longer than a pack: {count(over.size, 'sequence')}, {fate}. To keep every sequence whole, give a "
        f"pack at least {over.max():,} slots.",
        Buttons({f"Use {over.max():,} slots": {"capacity": str(over.max())}}),
    ]


def _code(inputs: dict[str, K.LoDTensor]) -> list[str]:
    """Lines that can be pasted. A list is written whole or not at all."""
    offsets = inputs["labels"].lod.offsets
    lists = {"cu_seqlens": offsets} | {name: each.data.ravel() for name, each in inputs.items()}
    return [f"max_seqlen = {np.diff(offsets).max()}"] + [
        f"{name} = {numbers.tolist()}"
        if len(numbers) <= MAX_LISTED
        else f"# {name} has {len(numbers):,} numbers. Download the results from Share."
        for name, numbers in lists.items()
    ]


def _previous_and_next(packed: Stack, pack: int, typed_lengths: bool) -> Buttons:
    """Buttons for the previous and the next pack. After the last comes the first."""
    choices = {}
    for label, step in {"Previous pack": -1, "Next pack": 1}.items():
        other = (pack + step) % len(packed.widths)
        first = int(packed.lod[0][other])
        seq = int(packed.seqs[first])
        piece = int((packed.seqs[:first] == seq).sum())
        choices[label] = {"pack": other} if typed_lengths else {"seq": seq, "piece": piece}
    return Buttons(choices)


def view(scenario: Scenario) -> Viewer:
    tokens, own_ids = _tokens(scenario)
    lod, typed_lengths = tokens.lod, scenario["source"] == "typed"
    capacity = scenario["capacity"] or int(lod.lengths.max())
    settings = {name: scenario[name] for name in ("too_long", "buckets")}
    run = Run(lay_out, {"tokens": tokens, "capacity": capacity, **settings})
    stacks = _stacks(lod, run.results)
    packed = stacks[-1]
    packs = len(packed.widths)

    def at(seq: int | None) -> View:
        pointed: list[int | None]
        if typed_lengths:
            pointed = [None, None, min(scenario["pack"], packs - 1)]
        elif seq is None:  # open on the pack with the most boundaries
            pointed = [None, None, int(np.diff(packed.lod[0]).argmax())]
        else:
            pointed = [stack.line_of(seq, scenario["piece"]) for stack in stacks]
        pack = pointed[-1] or 0
        inputs = {name: run.results[name][pack] for name in ("input_ids", "position_ids", "labels")}
        offsets = inputs["labels"].lod.offsets
        seqs = packed.seqs[slice(*packed.lod[0][pack : pack + 2].tolist())]
        excerpt = Excerpt(lod, [seqs, np.arange(offsets[-1])])
        panel = _pack_panel(list(inputs.values()), excerpt.labels, f"Pack {pack:,}")
        drawings = draw_stacks(stacks, pointed, Labels(lod.sequences), clickable=not typed_lengths)
        heading = f"# Pack {pack:,}, of {packs:,}, fills {offsets[-1]:,} of its {capacity:,} slots."
        heading += "" if own_ids else " Row numbers stand in for token ids."
        # The window opens where the chosen sequence starts, or else on the pack's first boundary.
        boundary = offsets[seqs.tolist().index(seq) if seq in seqs and not typed_lengths else 1]
        return View(
            *_too_long(lod, capacity, scenario["too_long"]),
            _previous_and_next(packed, pack, typed_lengths) if packs > 1 else None,
            Figure([[*drawings, panel]], first_row=max(int(boundary) - 4, 0), excerpt=excerpt, hint=HINT),
            WAYS,
            INPUTS,
            Code("\n".join([heading, *_code(inputs)])),
            run=run,
        )

    return at


PAGE = Page(
    "Packing",
    intro="Three ways to fit sequences of different lengths into rectangles, and what each wastes.",
    settings=[
        Choice("source", "Lengths", "tensor", {"tensor": "Your tensor's", "typed": "Typed"}),
        Text("lengths", "One a sequence", "7 3 5 2 8 1 4 2", read_lengths, when=("source", "typed")),
        Whole("buckets", "Buckets", 2, 1, 1000),
        Text(
            "capacity",
            "Slots in a pack",
            "",
            read_capacity,
            help="The context length that the model is trained with, such as 2048. Blank: the longest.",
        ),
        Choice("too_long", "A longer sequence is", "split", {"split": "Split", "cut": "Cut"}),
        Whole(
            "pack", "Pack shown", 0, 0, limits.ROWS, when=("source", "typed"), help="Past the end, the last."
        ),
        Whole(
            "piece",
            "Piece shown",
            0,
            0,
            limits.ROWS,
            when=("source", "tensor"),
            help="Of the chosen sequence, if it is split.",
        ),
    ],
    view=by_sequence(view),
    wide=True,
    uses_tensor=("source", "tensor"),
    by_sequence=True,
)
