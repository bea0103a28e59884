"""Translator: the ways in which libraries say where sequences start, each from any that determines it."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lodviz import kernels as K
from lodviz.figure import Figure, Panel, Sign
from lodviz.figure.style.text import count
from lodviz.inputs import limits, typed
from lodviz.views import Buttons, Choice, Code, Page, Prose, Run, Scenario, SettingError, Text, View


class Form(NamedTuple):
    label: str
    example: str  # for the lengths 2, 3, 1
    meaning: str
    hides: str = ""


FORMS = {
    "offsets": Form("Offsets (LoD)", "0 2 5 6", "Where each sequence starts, then the row count"),
    "lengths": Form("Lengths", "2 3 1", "The rows in each sequence"),
    "cu_seqlens": Form("cu_seqlens", "0 2 5 6", "Offsets as int32, for attention kernels"),
    "sequence_ids": Form("Sequence ids", "0 0 1 1 1 2", "Each row's sequence", "empty sequences at the end"),
    "position_ids": Form("Position ids", "0 1 0 1 2 0", "Each row's step in its sequence", "empty sequences"),
    "mask": Form("Mask, 1 on real rows", "1 1 0\n1 1 1\n1 0 0", "1 on the real rows of a padded batch"),
    "padding_mask": Form("Mask, 1 on padding", "0 0 1\n0 0 0\n0 1 1", "1 on the padding of a padded batch"),
    "document_mask": Form(
        "Document mask",
        "1 1 2 2 2 3",
        "Each row's document in its pack, from 1, and 0 on padding",
        "empty sequences",
    ),
    "block_mask": Form(
        "Attention mask",
        "1 1 0 0 0 0\n1 1 0 0 0 0\n0 0 1 1 1 0\n0 0 1 1 1 0\n0 0 1 1 1 0\n0 0 0 0 0 1",
        "1 where two rows share a sequence",
        "empty sequences",
    ),
    "batch_sizes": Form(
        "Packed batch sizes",
        "3 2 1",
        "PackedSequence's count of sequences at each step",
        "their order, or empty sequences",
    ),
}
_MASKS = ("mask", "padding_mask", "block_mask")
_COUNTED = ("cu_seqlens", "sequence_ids", "position_ids", "document_mask")  # these take `sequences`
_MAX_MASK_CELLS = limits.RANDOM_CELLS  # limited, because a short link can ask for a huge mask
_MAX_IN_CODE = 60  # the most numbers that the code spells out
_MAX_TO_COPY = 50_000  # the most numbers of a result that the page writes out for copying
_FIELDS = {"order": "Order, longest first", "sequences": "Number of sequences, if known"}


def translate(values: np.ndarray, source: str, target: str, options: dict[str, Any]) -> dict[str, Any]:
    return {target: K.translate(values, source, target, **options)}


def view(scenario: Scenario) -> View:
    source, target = scenario["source"], scenario["target"]
    from_tensor = source == "tensor"
    values = scenario.tensor.lod if from_tensor else scenario[source]
    options: dict[str, Any] = {}  # what the visitor added to a form that does not say everything
    if isinstance(values, K.LoD):
        source, values = "offsets", values.offsets
    elif scenario["order"]:
        options["order"] = scenario["order"]
    elif scenario["sequences"]:
        options["sequences"] = scenario["sequences"][0]
    try:
        reading = _read(values, source, options)
    except K.FormError as error:
        remark = error.remark
        if remark.about == "order" and "order" not in options:
            return _without_order(values)
        field = source if remark.about == "values" else remark.about
        advice = f" To read them so, choose “{FORMS[remark.fits].label}” under From." if remark.fits else ""
        raise SettingError(field, remark.fact + advice) from error
    lod = reading.lod
    if reading.ambiguity:
        return _two_readings(scenario, reading)
    if target in _MASKS and (cells := math.prod(_mask_shape(lod, target))) > _MAX_MASK_CELLS:
        raise SettingError(
            "target",
            f"This mask would have {cells:,} cells, and the page's limit is {_MAX_MASK_CELLS:,}. "
            f"The offsets say the same in {lod.sequences + 1:,} numbers.",
        )
    run = Run(translate, {"values": values, "source": source, "target": target, "options": options})
    result = run.results[target]
    row: list[Panel | Sign] = [
        _panel("given", values, source, lod),
        Sign("→"),
        _batch("batch", lod, "The batch's rows"),
        Sign("→"),
        _panel(target, result, target, lod),
    ]
    nested = from_tensor and len(scenario.tensor.lod) > 1
    doubts = [] if from_tensor else _doubts(reading, source, options)
    verdict = [
        *doubts,
        "These forms have one level, so this is the innermost level of your tensor." * nested,
        "" if from_tensor or doubts else _empty_sequences_note(source, options, lod),
        _losses_note(reading, target, quiet=bool(doubts)),
    ]
    return View(
        Prose(" ".join(filter(None, verdict))),
        Figure([row]),
        Code(_code(values, source, target, options, result, from_tensor)),
        *_whole_result(result, target),
        Prose(_every_form(reading)),
        run=run,
    )


def _read(values: np.ndarray, source: str, options: dict[str, Any]) -> K.Reading:
    reading = K.read_form(values, source, **options)
    limits.check_tensor(reading.lod.rows, 1)
    return reading


def _two_readings(scenario: Scenario, reading: K.Reading) -> View:
    """Numbers that may mean two batches: a picture of each, and a button that chooses it."""
    source, doubt = scenario["source"], reading.ambiguity
    assert doubt
    row: list[Panel | Sign] = [_batch("batch", reading.lod, "Read literally")]
    if doubt.other:
        limits.check_tensor(doubt.other.rows, 1)
        row += [Sign("or"), _batch("other", doubt.other, "Read the other way")]
    choices = {}
    for lod in filter(None, [reading.lod, doubt.other]):
        if doubt.other and doubt.other.sequences != reading.lod.sequences:
            entries = {"sequences": str(lod.sequences)}
        elif lod is doubt.other and doubt.fits in _MASKS:
            entries = {"source": doubt.fits, doubt.fits: scenario.entries[source]}
        else:
            entries = {"source": "lengths", "lengths": str(lod.lengths.tolist())}
        choices[f"I mean the lengths {K.brief(lod.lengths)}"] = entries
    return View(Prose(f"**Which do you mean?** {doubt.fact}"), Buttons(choices), Figure([row]))


def _without_order(sizes: np.ndarray) -> View:
    """Batch sizes without an order: two of the batches that they could stand for."""
    order = np.arange(sizes.max())
    one, other = (_read(sizes, "batch_sizes", {"order": each}).lod for each in (order, order[::-1]))
    row: list[Panel | Sign] = [
        _panel("given", sizes, "batch_sizes", one),
        Sign("→"),
        _batch("batch", one, "These rows"),
        Sign("or"),
        _batch("other", other, "These"),
    ]
    return View(
        Prose(
            "**Batch sizes alone do not determine the other forms.** They give the lengths, but not which "
            f"sequence has which: `{K.brief(one.lengths)}` and `{K.brief(other.lengths)}` both fit. Under "
            f"“{_FIELDS['order']}”, type the PackedSequence's `sorted_indices`. If that is `None`, the "
            f"sequences were sorted already, and the order is `{K.brief(order)}`."
        ),
        Figure([row]),
    )


def _doubts(reading: K.Reading, source: str, options: dict[str, Any]) -> list[str]:
    """What was assumed, or left out, in reading the form."""
    doubts = [doubt.fact for doubt in reading.doubts if not doubt.ambiguous]
    if source == "batch_sizes" and (empty := int((reading.lod.lengths == 0).sum())):
        doubts.append(
            f"“{_FIELDS['order']}” names {len(options['order'])} sequences, but the batch sizes show only "
            f"{reading.lod.sequences - empty}. That leaves {count(empty, 'empty sequence')}."
        )
    return doubts


def _empty_sequences_note(source: str, options: dict[str, Any], lod: K.LoD) -> str:
    if not FORMS[source].hides or options:
        return ""
    where = " at the end" * (source == "sequence_ids")
    return (
        f"**`{source}` cannot show empty sequences{where}**, so the batch is taken to have none. "
        f"The lengths `{K.brief(np.append(lod.lengths, 0))}` would fit as well."
    )


def _losses_note(reading: K.Reading, target: str, quiet: bool) -> str:
    """Whether the batch can be recovered from the result. With `quiet`, only if it cannot."""
    lod, losses = reading.lod, []
    if lost := reading.lost(target):
        losses.append(f"{count(lost, 'empty sequence')} of this batch left no trace")
    if target == "batch_sizes" and (np.diff(lod.lengths) > 0).any():
        losses.append(f"the lengths `{K.brief(lod.lengths[lod.order])}` give the same")
    if not losses:
        if target == "batch_sizes":
            return "To go back from `batch_sizes`, you must also know that the sequences are sorted."
        return "" if quiet else f"Nothing is lost: this batch can be recovered from `{target}`."
    keep = f"the order, `{K.brief(lod.order)}`," if target == "batch_sizes" else "the lengths"
    return f"**There is no way back from `{target}` alone:** {', and '.join(losses)}. Keep {keep} too."


def _mask_shape(lod: K.LoD, form: str) -> tuple[int, int]:
    return (lod.rows, lod.rows) if form == "block_mask" else (lod.sequences, int(lod.lengths.max(initial=0)))


def _batch(name: str, lod: K.LoD, title: str) -> Panel:
    return Panel(name, K.LoDTensor(np.arange(lod.rows), lod), title)


def _panel(name: str, values: np.ndarray, form: str, lod: K.LoD) -> Panel:
    """A form's numbers, in the colours of the sequences that they describe."""
    panel = partial(Panel, name, title=form)
    by_row = form in ("sequence_ids", "position_ids", "document_mask")
    if by_row and values.size == lod.rows:
        return panel(K.LoDTensor(values.ravel(), lod))
    if form in ("lengths", "mask", "padding_mask"):
        return panel(values.reshape(len(values), -1) if values.ndim > 2 else values, row_seq="each")
    if form == "block_mask":
        if values.size == lod.rows**2:
            square = values.reshape(lod.rows, lod.rows)
            return panel(square, row_seq=lod.row_ids, col_seq=lod.row_ids, layout="blocks")
        values = values.reshape(-1, values.shape[-1])
    # Numbers with padding among them, or with none for each sequence, have no sequence's colour.
    return panel(values, role="weight", note="One number a step" if form == "batch_sizes" else None)


def _code(
    values: np.ndarray, source: str, target: str, options: dict[str, Any], result: np.ndarray, own: bool
) -> str:
    short = values.size + len(options.get("order", ())) <= _MAX_IN_CODE
    given = _literal(values) if short else "x.lod.offsets" if own else source
    more = "".join(f", {name}={value if short else name}" for name, value in options.items())
    shown = K.brief(result) if result.ndim == 1 else f"{result.dtype}, shape {result.shape}"
    call = f'K.translate({given}, "{source}", "{target}"{more})'
    return f"from lodviz import kernels as K\n{call}\n# {shown}"


def _literal(values: np.ndarray) -> str:
    """Python for an array's numbers."""
    whole = values.dtype.kind != "f" or ((values % 1 == 0) & (np.abs(values) < 2**53)).all()
    return str((values.astype(np.int64) if whole else values).tolist()).replace("inf", 'float("inf")')


def _whole_result(result: np.ndarray, target: str) -> list[Prose | Code]:
    """A result that the code above cuts short, in full."""
    if result.ndim == 1 and K.brief(result) == _literal(result[:100]):
        return []
    if result.size > _MAX_TO_COPY:
        return [Prose(f"`{target}` has {result.size:,} numbers. To get them all, download them under Share.")]
    return [Prose(f"All of `{target}`, to copy:"), Code(_literal(result).replace("], ", "],\n "))]


def _every_form(reading: K.Reading) -> str:
    lines = ["| Form | This batch | Meaning |", "| --- | --- | --- |"]
    for name, form in FORMS.items():
        if name in _MASKS:
            numbers = "{:,} × {:,}".format(*_mask_shape(reading.lod, name))
        else:
            numbers = f"`{K.brief(reading.write(name).ravel())}`"
        hides = f" Cannot show {form.hides}." * bool(form.hides)
        lines.append(f"| `{name}` | {numbers} | {form.meaning}.{hides} |")
    return "\n".join(lines)


def _read_counts(text: str) -> list[int]:
    """A single large number would make that many rows or sequences, so each is checked."""
    numbers = typed.integers(text)
    limits.check("rows or sequences", max(numbers, default=0), limits.ROWS, "Use smaller numbers.")
    return numbers


def _read_one_count(text: str) -> list[int]:
    if len(numbers := _read_counts(text)) > 1:
        raise K.InputError(f"Expected one number, but got {len(numbers)}.")
    return numbers


def _read_array(text: str) -> np.ndarray:
    lists = typed.nested(text)
    try:
        return np.array(lists, np.float64)
    except ValueError:
        raise K.InputError("The rows differ in length. Give each the same count of numbers.") from None


def _read_lists(text: str) -> np.ndarray:
    """One list, written as a row or as a column, or a row for each of several packs."""
    values = _read_array(text)
    if sum(size > 1 for size in values.shape) < 2:
        values = values.ravel()
    if not np.isfinite(values).all():
        raise K.InputError("Expected whole numbers, but got inf or nan.")
    # A single large number would make that many rows or sequences, so check each pack's largest.
    asked = np.abs(values).max(axis=-1, initial=0).clip(max=2**53).sum()
    limits.check("rows or sequences", int(asked), limits.ROWS, "Use smaller numbers.")
    may_be_relative = (values == 1).all() and "1." in text
    return values if may_be_relative or (values % 1).any() else values.astype(np.int64)


def _field(name: str, form: Form) -> Text:
    def parse(text: str) -> np.ndarray | K.LoD:
        if lod := typed.printed_lod(text):  # such as a whole PackedSequence
            return lod
        return np.atleast_2d(_read_array(text)) if name in _MASKS else _read_lists(text)

    lines = max(form.example.count("\n") + 1, 2)
    return Text(name, name, form.example, parse, lines, help=f"{form.meaning}.", when=("source", name))


_LABELS = {name: form.label for name, form in FORMS.items()}
PAGE = Page(
    "Translator",
    intro="Every library has its own way to say where sequences start. Most say the same; some say less.",
    settings=[
        Choice("source", "From", "tensor", {"tensor": "Your tensor's offsets", **_LABELS}),
        *(_field(name, form) for name, form in FORMS.items()),
        Text(
            "order",
            _FIELDS["order"],
            "",
            _read_counts,
            help="A PackedSequence's sorted_indices, such as 1 0 2.",
            when=("source", "batch_sizes"),
        ),
        Text(
            "sequences",
            _FIELDS["sequences"],
            "",
            _read_one_count,
            help="It tells empty sequences and single rows from padding.",
            when=("source", *_COUNTED),
        ),
        Choice("target", "To", "position_ids", _LABELS),
    ],
    view=view,
    uses_tensor=("source", "tensor"),
)
