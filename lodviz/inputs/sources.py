"""The ways to make the visitor's tensor. A `Source` is the recipe, which is what a link carries.

To add a way, decorate a function with `_kind`: Build's controls and the link format follow from its settings.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from lodviz import data
from lodviz import kernels as K
from lodviz.inputs import edits, limits, typed, writing
from lodviz.inputs.edits import Draft, Edit
from lodviz.inputs.settings import Choice, Setting, SettingError, Text, Whole, fill, quoted

FILE = "file"  # the kind of a source whose numbers no link holds


@dataclass(frozen=True, eq=False)
class Batch:
    """A tensor, with names for its rows and columns where it has any, and a line on where it came from."""

    tensor: K.LoDTensor
    row_labels: Sequence[str] | None = None
    col_labels: Sequence[str] | None = None
    note: str = ""
    seq_labels: Sequence[str] = ()  # each innermost sequence's id in the visitor's file, if it gives any


@dataclass(frozen=True)
class Kind:
    """One way to make a tensor. `build` takes the settings' values by name."""

    label: str
    settings: tuple[Setting, ...]
    build: Callable[..., Batch]


KINDS: dict[str, Kind] = {}


@dataclass(frozen=True)
class Source:
    """A tensor and how it was made. Make one with `Source.of` or `Source.of_file`.

    >>> Source.of("lengths", lengths="2 1", values="7 8 9").batch.tensor.lod.tolist()
    [[0, 2, 3]]
    """

    kind: str
    entries: Mapping[str, Any]
    batch: Batch = field(compare=False, repr=False)
    edits: tuple[Edit, ...] = ()

    @classmethod
    def of(cls, kind: str, /, **entries: Any) -> "Source":
        if kind not in KINDS:
            raise K.InputError(f"A tensor cannot be made from {quoted(kind)}. Use {', '.join(KINDS)}.")
        entries, values = fill(KINDS[kind].settings, entries)
        return cls(kind, MappingProxyType(entries), _checked(KINDS[kind].build(**values)))

    @classmethod
    def of_file(cls, name: str, batch: Batch, **recipe: Any) -> "Source":
        """`recipe` is the `upload` and the `choices` that read it. Without one, the batch is compared."""
        return cls(FILE, MappingProxyType({"name": name, **(recipe or {"batch": batch})}), _checked(batch))

    def edited(self, changes: Sequence[Edit]) -> "Source":
        """The same recipe, with more edits to follow it."""
        if not changes:
            return self
        every = edits.shortened((*self.edits, *changes))
        limits.check("edited cells", len(every), limits.EDITED_CELLS, "Download the tensor and edit that.")
        draft = Draft(self.batch.tensor, self.batch.row_labels, self.batch.seq_labels).apply(*changes)
        labels = {"row_labels": draft.row_labels, "seq_labels": draft.seq_labels}
        return replace(self, batch=_checked(replace(self.batch, tensor=draft.tensor, **labels)), edits=every)

    def with_edits_in_text(self) -> "Source":
        """A typed source with its edits written into its text, so that the fields agree with the picture."""
        x = self.batch.tensor
        if self.kind == "lists":
            innermost = "rows" if x.shape[1] > 1 else self.entries["innermost"]
            entries = {"lists": writing.lists(x, as_rows=innermost == "rows"), "innermost": innermost}
        elif write := {"lengths": writing.lengths, "offsets": writing.offsets}.get(self.kind):
            entries = {self.kind: write(x), "values": writing.values(x)}
        else:
            return self
        with suppress(K.Refusal):  # text has a longest length, and cannot give the width of no rows
            source = Source.of(self.kind, **entries)
            if (source.batch.tensor.lod, source.batch.tensor.shape) == (x.lod, x.shape):
                return source
        return self


def _checked(batch: Batch) -> Batch:
    """Every page can rely on a matrix at least one column wide, within the limits."""
    shape, lod = batch.tensor.shape, batch.tensor.lod
    if len(shape) != 2 or shape[1] == 0:
        raise K.InputError(f"The values have shape {shape}, but they must be rows of one or more numbers.")
    limits.check_tensor(shape[0], shape[1], levels=len(lod), sequences=max(len(level) for level in lod) - 1)
    return batch


def _kind(name: str, label: str, *settings: Setting) -> Callable[[Any], Any]:
    """Add the decorated function to `KINDS`. Links hold `name`, so it never changes."""

    def add(build: Callable[..., Batch]) -> Callable[..., Batch]:
        KINDS[name] = Kind(label, settings, build)
        return build

    return add


# Anything between spaces, less the punctuation around it. `\w` alone would cut words at a combining mark.
_LETTERS = r"""[^\s.,;:!?"'“”„‘’«»¿¡…()\[\]{}—–\-，、。；：！？（）「」『』]+"""
WORD = re.compile(rf"{_LETTERS}(?:[.,'’-]{_LETTERS})*")
_LISTS_HELP = (
    "Lists in brackets, one sequence a line, or what NumPy, PyTorch, TensorFlow or Paddle prints. "
    "A blank line is an empty sequence, unless it separates blocks of equally wide rows."
)
_LEVELS_HELP = "One level a line, outermost first. An outer level counts sequences, not rows."
_VALUES_HELP = "One row a line. A single list is a column: one number a row."
_INNERMOST = {"sequences": "A sequence of single numbers", "rows": "One row, several numbers wide"}
_LENGTHS = Text("lengths", "Lengths", "2 3 1", typed.levels, lines=2, help=_LEVELS_HELP)
_OFFSETS = Text("offsets", "Offsets", "0 2 5 6", typed.levels, lines=2, help=_LEVELS_HELP)
_VALUES = Text("values", "Values", "1 2 3 4 5 6", partial(typed.matrix, flat="column"), 4, help=_VALUES_HELP)


@_kind(
    "lists",
    "Nested lists",
    Text("lists", "Sequences", "[[1, 2], [3, 4, 5], [6]]", lines=4, help=_LISTS_HELP),
    Choice("innermost", "An innermost list is", "sequences", _INNERMOST),
)
def _from_lists(lists: str, innermost: Literal["sequences", "rows"]) -> Batch:
    try:
        return Batch(typed.tensor(lists, innermost))
    except ValueError as error:
        raise SettingError("lists", str(error)) from error


@_kind("lengths", "Lengths and values", _LENGTHS, _VALUES)
def _from_lengths(lengths: list[list[int]], values: np.ndarray) -> Batch:
    return _cut(values, lengths, as_lengths=True)


@_kind("offsets", "Offsets and values", _OFFSETS, _VALUES)
def _from_offsets(offsets: list[list[int]], values: np.ndarray) -> Batch:
    return _cut(values, offsets, as_lengths=False)


def _cut(values: np.ndarray, levels: list[list[int]], as_lengths: bool) -> Batch:
    make = {True: K.LoDTensor.from_lengths, False: K.LoDTensor}
    try:
        return Batch(make[as_lengths](values, levels))
    except K.InputError as error:
        reason = error.message.partition(": ")[2]  # without the name of the library's function
    hint = ""
    with suppress(K.InputError):
        other = make[not as_lengths](values, levels).lod
        if as_lengths:
            hint = " If these are offsets, choose “Offsets and values” under “Build from”."
        else:
            offsets = K.brief(other.offsets) if len(other) == 1 else other
            hint = f" If these are lengths, type the offsets {offsets}."
    if len(levels) > 1 and all(len(level) == 1 for level in levels):  # a spreadsheet's column
        hint = " Each line is a level: for one level, use one line."
    raise K.InputError(f"These {'lengths' if as_lengths else 'offsets'} do not fit: {reason}{hint}")


@_kind(
    "text",
    "Sentences of text",
    Text("text", "Text, one paragraph a line", "Rain fell. We stayed in.\nThen sun!", lines=5),
    Choice("value", "A word's value is", "id", {"id": "Its id in the vocabulary", "letters": "Its length"}),
)
def _from_text(text: str, value: str) -> Batch:
    paragraphs = [
        [words for sentence in re.split(r"[.!?]+(?!\w)|[。！？]", line) if (words := WORD.findall(sentence))]
        for line in text.splitlines()
        if line.strip()
    ]
    sentences = [sentence for paragraph in paragraphs for sentence in paragraph]
    words = [word for sentence in sentences for word in sentence]
    ids: dict[str, int] = {}
    numbers = [
        len(word) if value == "letters" else ids.setdefault(word.casefold(), len(ids) + 1) for word in words
    ]
    lengths = [[len(paragraph) for paragraph in paragraphs], [len(sentence) for sentence in sentences]]
    tensor = K.LoDTensor.from_lengths(np.array(numbers, dtype=np.float64).reshape(-1, 1), lengths)
    return Batch(tensor, row_labels=words, note="Paragraphs hold sentences, and sentences hold words.")


@_kind(
    "random",
    "A random batch",
    Whole("sequences", "Sequences", 4, 0, 100_000),
    Whole("shortest", "Shortest length", 1, 0, 100_000),
    Whole("longest", "Longest length", 4, 0, 100_000),
    Whole("width", "Width", 2, 1, 1024),
    Choice("values", "Values", "digits", {"digits": "1 to 9", "normal": "Standard normal"}),
    Whole("seed", "Seed", 0, 0, 2**32 - 1),
)
def _at_random(sequences: int, shortest: int, longest: int, width: int, values: str, seed: int) -> Batch:
    if shortest > longest:
        raise SettingError(
            "shortest", f"The shortest length, {shortest:,}, is more than the longest, {longest:,}."
        )
    # NumPy keeps RandomState's stream the same for ever, and links depend on that; Generator's may change.
    random = np.random.RandomState(seed)
    lengths = random.randint(shortest, longest + 1, size=sequences, dtype=np.int64)
    shape = (int(lengths.sum()), width)
    limits.check("random values", shape[0] * width, limits.RANDOM_CELLS, "Use fewer or shorter sequences.")
    rows = random.randint(1, 10, shape, np.int64) if values == "digits" else random.standard_normal(shape)
    return Batch(K.LoDTensor.from_lengths(rows.astype(np.float64), [lengths.tolist()]))


@_kind(
    "recordings",
    "Vowel recordings",
    Choice("split", "File", "train", {"train": "Training (270 utterances)", "test": "Test (370 utterances)"}),
    Whole("first", "First utterance", 0, 0, 369),
    Whole("count", "Utterances, at most", 270, 1, 370),
    Whole("width", "Coefficients", 12, 1, 12),
)
def _from_recordings(split: str, first: int, count: int, width: int) -> Batch:
    utterances, _ = data.vowels(split)
    if first >= len(utterances):
        last = len(utterances) - 1
        raise SettingError("first", f"first is {first}, but the last {split} utterance is {last}.")
    offsets = utterances.lod.offsets[first : first + count + 1]
    frames = utterances.data[offsets[0] : offsets[-1], :width].copy()
    tensor = K.LoDTensor(frames, [offsets - offsets[0]])
    return Batch(tensor, col_labels=data.COLUMNS[:width], note=data.CREDIT)


_WIDE = "[[[1, 2], [3, 1]], [[2, 0], [1, 3], [4, 1]], [[5, 2]]]"
# The quick examples that every page offers: an id, then a label and how to make the source.
EXAMPLES: dict[str, tuple[str, Callable[[], Source]]] = {
    "default": ("Three short sequences", partial(Source.of, "lists")),
    "wide": ("Two numbers a row", partial(Source.of, "lists", lists=_WIDE, innermost="rows")),
    "empty": ("With an empty sequence", partial(Source.of, "lists", lists="[[1, 2, 3], [], [4, 5]]")),
    "nested": ("Nested: two levels", partial(Source.of, "lists", lists="[[[1, 2], [3]], [[4, 5, 6]]]")),
    "text": ("Sentences of text", partial(Source.of, "text")),
    "recordings": ("Japanese Vowels recordings", partial(Source.of, "recordings")),
}


def example(name: str = "default") -> Source:
    """One of `EXAMPLES`, by id."""
    return EXAMPLES[name][1]()
