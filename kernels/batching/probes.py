"""Batches made from the sequences of x, and f's results on them, cut into one piece a sequence."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..tensor.errors import InputError
from ..tensor.lod import LoD, LoDTensor
from .layouts import Layout, Padded, Rows, Subsampled, by_row, fitting, is_loose, item_offsets
from .results import Output, as_output, is_cache, leaves

SAME, REDRAWN, SHIFTED = 0, 1, 2
NO_CAP = 2**62

# A batch is an array of these, one for each outermost sequence in it.
MEMBER = np.dtype(
    [
        ("seq", np.int64),  # the sequence of x that it is made from
        ("values", np.int8),  # SAME, REDRAWN from x's own rows, or SHIFTED
        ("kept", np.int64),  # so many of its first rows stay the SAME all the same
        ("gain", np.float64),  # multiplies the values, and makes integers floats
        ("grow", np.int64),  # rows added to each innermost sequence
        ("cap", np.int64),  # and the most that each may then have
    ]
)


def members(sequences: Any) -> np.ndarray:
    batch = np.zeros(len(sequences), MEMBER)
    batch["seq"], batch["gain"], batch["cap"] = sequences, 1, NO_CAP
    return batch


def altered(batch: np.ndarray, which: Any = slice(None), **fields: Any) -> np.ndarray:
    batch = batch.copy()
    for name, value in fields.items():
        batch[name][which] = value
    return batch


def resized(batch: np.ndarray, rows: Any) -> np.ndarray:
    """Members cut or repeated to just so many rows."""
    return altered(batch, grow=rows, cap=rows)


@dataclass(frozen=True, eq=False)
class BatchResult:
    batch: np.ndarray
    x: LoDTensor
    outputs: dict[str, Output]
    cuts: dict[tuple[str, Layout], Rows] = field(default_factory=dict)

    def cut(self, name: str, layout: Layout) -> Rows:
        if (name, layout) not in self.cuts:
            self.cuts[name, layout] = layout.cut(self.outputs[name], self.x.lod)
        return self.cuts[name, layout]


class InBatch(NamedTuple):
    """A run, and where in it the sequence under study stands."""

    run: BatchResult
    at: int


class WrongShape(InputError):
    """f returned something whose rows cannot be matched with the batch's."""


class Tester:
    """f, with the data to try it on. Every call gets fresh copies, so f may change its input."""

    def __init__(self, f: Callable[..., Any], x: LoDTensor, extras: Sequence[Any], shortest: int = 1) -> None:
        self.f, self.x, self.device = f, x.to("cpu"), x.device
        self.shortest = shortest  # no made-up sequence has fewer rows, unless it has none
        self.extras = [self._checked(extra, i) for i, extra in enumerate(extras)]
        self.everyone = members(range(len(x)))
        self.lengths = self.longest(self.everyone)
        self.added_sequence = altered(self.everyone[[self.lengths.argmax()]], values=REDRAWN)
        self.floats = x.dtype.kind == "f"
        self.calls = 0
        self.longest_tried = 0
        self.failure = ""  # why the last call that failed did
        self.wrong_shape = False  # whether that was for the shape of its result
        self.changes_input = False
        self.skipped: dict[str, None] = {}  # the outputs that are not compared
        self.layouts: dict[str, list[Layout]] = {}  # for each output, those that have fitted every run

    def _checked(self, extra: Any, position: int) -> Any:
        extra = extra if hasattr(extra, "shape") else np.asarray(extra)
        if extra.lod == self.x.lod if isinstance(extra, LoDTensor) else extra.shape[:1] == (len(self.x),):
            return extra
        raise InputError(
            f"check_batching: argument {position + 1} after x must have a row for each of the {len(self.x)} "
            "sequences, or be a LoDTensor with x's LoD. Bind weights in f: lambda x: op(x, weights)."
        )

    def run(self, batch: np.ndarray, within: AbstractContextManager[Any] | None = None) -> BatchResult:
        """f on a batch. Whatever f raises comes through."""
        lod, rows, owners = self._arranged(batch)
        steps = np.arange(lod.rows) - item_offsets(lod)[-1][owners]
        by_rows = altered(batch[owners], steps < batch["kept"][owners], values=SAME)
        x = LoDTensor(_values(self.x.data, rows, by_rows), lod)
        given = x.with_data(x.data.copy()).to(self.device)
        extras = [self._extra(extra, batch, lod, rows) for extra in self.extras]
        self.calls += 1
        with np.errstate(all="ignore"), within or nullcontext():
            result = self.f(given, *extras)
        self.changes_input |= not np.array_equal(given.to("cpu").data, x.data, equal_nan=True)
        outputs = self._read(result, x)
        self.longest_tried = max(self.longest_tried, int(lod.lengths.max(initial=0)))
        return BatchResult(batch, x, outputs)

    def attempt(
        self, batch: np.ndarray, within: AbstractContextManager[Any] | None = None
    ) -> BatchResult | None:
        """f on a batch, or None if f cannot take it."""
        try:
            return self.run(batch, within)
        except Exception as error:
            self.failure, self.wrong_shape = (
                f"{type(error).__name__}: {error!s:.300}",
                isinstance(error, WrongShape),
            )
            return None

    def rows(self, run: BatchResult, name: str) -> Rows:
        return run.cut(name, self.layouts[name][0])

    def piece(self, run: BatchResult, name: str, at: int) -> np.ndarray:
        data, offsets = self.rows(run, name)
        return data[offsets[at] : offsets[at + 1]]

    def by_row(self, run: BatchResult, name: str) -> bool:
        """Whether an output has a row for each row of x."""
        layout = self.layouts[name][0]
        same_count = np.array_equal(self.rows(run, name).offsets, item_offsets(run.x.lod)[-1])
        return by_row(layout, run.x.lod) and (same_count or isinstance(layout, Padded))

    def longest(self, batch: np.ndarray) -> np.ndarray:
        """The length of each member's longest innermost sequence."""
        lod = self._arranged(batch)[0]
        longest = np.zeros(len(batch), np.int64)
        np.maximum.at(longest, np.repeat(np.arange(len(batch)), np.diff(item_offsets(lod)[-2])), lod.lengths)
        return longest

    def sequences_in(self, batch: np.ndarray) -> int:
        """How many innermost sequences a batch has."""
        return self.x.lod.select(batch["seq"])[0].sequences

    def find_shortest(self) -> None:
        """Some models need several rows to run at all. Find how many, by halving."""

        def takes(rows: int) -> bool:
            return bool(self.attempt(resized(np.repeat(self.added_sequence, 2), rows)) or self.wrong_shape)

        too_few, enough = 1, int(self.lengths.max())
        if takes(too_few) or not takes(enough):
            return
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (too_few, middle) if takes(middle) else (middle, enough)
        self.shortest = enough

    @property
    def pads_left(self) -> list[str]:
        """The outputs whose padding is on the left."""
        return [
            name for name, (first, *_) in self.layouts.items() if isinstance(first, Padded) and first.left
        ]

    @property
    def more_rows(self) -> int:
        """Enough added rows to make a result longer, even after a stride."""
        return max(3, self.shortest)

    def find_layouts(self, base: BatchResult) -> None:
        """Find out how the outputs are laid out, from batches whose sizes all differ from the base's."""
        batch = base.batch
        lengths = self.longest(batch)
        longer = altered(batch[[lengths.argmax()]], values=REDRAWN, grow=self.more_rows)
        at = int(np.where(lengths, lengths, NO_CAP).argmin())
        others = [(self.attempt(batch[[at]]), 0), (self.attempt(np.concatenate([batch, longer])), at)]
        cases = [InBatch(base, at), *(InBatch(run, place) for run, place in others if run)]
        changed = self.attempt(altered(cases[-1].run.batch, cases[-1].at, values=REDRAWN))
        for name, layouts in self.layouts.items():
            # A padded result that is later cut short, as at a model's last position, is not of a new kind.
            padded = type(layouts[0]) is Padded and layouts[0].multiple == 1
            kept = [each for each in layouts if not (padded and (is_loose(each) or type(each) is Subsampled))]
            self.layouts[name] = [self._with_padding_side(name, layout, cases, changed) for layout in kept]

    def _with_padding_side(
        self, name: str, layout: Layout, cases: list[InBatch], changed: BatchResult | None
    ) -> Layout:
        """Shapes cannot say on which side the padding is, but only there do a sequence's rows stay put."""
        if type(layout) is not Padded:
            return layout

        def drift(layout: Padded) -> float:
            cuts = [(layout.cut(run.outputs[name], run.x.lod), at) for run, at in cases]
            pieces = np.array([data[offsets[at] : offsets[at + 1]] for (data, offsets), at in cuts], complex)
            with np.errstate(all="ignore"):
                return float(np.nan_to_num(np.abs(pieces - pieces[0]), nan=1e30, posinf=1e30).sum())

        left = replace(layout, left=True)
        if not drift(left) < 2 * drift(layout):
            return layout
        is_left = drift(left) < drift(layout) / 2 or self._starts_with_padding(
            name, layout, cases[-1], changed
        )
        return left if is_left else layout

    def _starts_with_padding(
        self, name: str, layout: Padded, case: InBatch, changed: BatchResult | None
    ) -> bool:
        """Where a leak moves the rows on both sides: padding ignores the values of its own sequence."""
        run, at = case
        if changed is None:
            return False

        def rows(run: BatchResult, left: bool) -> np.ndarray:
            data, offsets = replace(layout, left=left).cut(run.outputs[name], run.x.lod)
            return data[offsets[at] : offsets[at + 1]]

        before, after = (rows(each, False)[: self.more_rows] for each in (run, changed))
        return np.array_equal(before, after) and not np.array_equal(rows(run, True), rows(changed, True))

    def freeze(self) -> None:
        """Keep to the present layouts, so that runs which differ go on differing."""
        for name, (first, *others) in self.layouts.items():
            self.layouts[name] = [first, *(other for other in others if _loosened(first) == other)]

    def _read(self, result: Any, x: LoDTensor) -> dict[str, Output]:
        """The outputs in a result. The layouts that they do not fit are struck out."""
        outputs = self.outputs_of(result)
        if not outputs or (self.layouts and list(outputs) != list(self.layouts)):
            raise InputError("check_batching: f must return a tensor, or the same number of them every time.")
        layouts = {name: fitting(self.layouts.get(name), output, x.lod) for name, output in outputs.items()}
        for name, output in outputs.items():
            if not layouts[name]:
                raise WrongShape(
                    f"check_batching: {name} has the shape {output.data.shape}, but it must have a row for "
                    f"each of the {len(x.data)} rows or for each of the {len(x)} sequences, or be padded to "
                    "(sequences, longest, ...). Return a loss before its mean over the batch."
                )
        self.layouts = layouts
        return outputs

    def outputs_of(self, result: Any) -> dict[str, Output]:
        found = dict(leaves(result, "the result"))
        self.skipped |= dict.fromkeys(name for name, leaf in found.items() if is_cache(leaf))
        return {name: as_output(name, leaf) for name, leaf in found.items() if name not in self.skipped}

    def _arranged(self, batch: np.ndarray) -> tuple[LoD, np.ndarray, np.ndarray]:
        """A batch's LoD, and for each of its rows the row of x and the member that it comes from."""
        lod, rows = self.x.lod.select(batch["seq"])
        owners = np.repeat(np.arange(len(batch)), np.diff(item_offsets(lod)[-2]))
        lengths = np.minimum(lod.lengths + batch["grow"][owners], batch["cap"][owners]) * (lod.lengths > 0)
        is_made_up = (lengths != lod.lengths) & (lengths > 0)
        lengths[is_made_up] = np.maximum(lengths[is_made_up], self.shortest)
        cut = LoD([*list(lod)[:-1], np.r_[0, lengths.cumsum()]])
        ids = cut.row_ids
        return cut, rows[lod.offsets[ids] + cut.positions % lod.lengths[ids]], owners[ids]

    def _extra(self, extra: Any, batch: np.ndarray, lod: LoD, rows: np.ndarray) -> Any:
        """A further argument of f, for this batch."""
        if isinstance(extra, LoDTensor):
            return LoDTensor(extra.data[rows], lod)
        if isinstance(extra, np.ndarray) and extra.dtype.kind == "f":
            return _values(extra, batch["seq"], altered(batch, batch["kept"] > 0, values=SAME))
        chosen = extra[batch["seq"].tolist()]  # integers may be labels, which must stay as they are
        if len(lod) == 1 and len(extra.shape) == 1 and extra.tolist() == self.x.lod.lengths.tolist():
            for at in np.flatnonzero(lod.lengths != self.x.lod.lengths[batch["seq"]]).tolist():
                chosen[at] = int(lod.lengths[at])  # or lengths, which must stay true
        return chosen


class SkippingTester(Tester):
    """A function with many outputs. One whose rows cannot be matched with the batch's is skipped."""

    def outputs_of(self, result: Any) -> dict[str, Output]:
        return result

    def _read(self, result: Any, x: LoDTensor) -> dict[str, Output]:
        layouts = {}
        for name, output in result.items():
            found = [] if name in self.skipped else fitting(self.layouts.get(name), output, x.lod)
            if exact := [layout for layout in found if not is_loose(layout)]:
                layouts[name] = exact
            else:
                self.skipped[name] = None
        self.layouts = layouts
        if not layouts:
            raise WrongShape("no output has rows that can be matched with those of x")
        return {name: result[name] for name in layouts}


def _loosened(layout: Layout) -> Layout | None:
    return None if isinstance(layout, Padded) else replace(layout, rest=None)


def _values(data: np.ndarray, rows: np.ndarray, owners: np.ndarray) -> np.ndarray:
    values = data[rows]
    if (redrawn := owners["values"] == REDRAWN).any():
        values[redrawn] = _other_rows(data, rows[redrawn])
    if data.dtype.kind != "f" and (owners["gain"] != 1).any():
        values = values.astype(np.float64)
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            shifted = owners["values"] == SHIFTED
            values[shifted] = np.nan_to_num(values[shifted]) * 2 + 1
            values *= owners["gain"].reshape(-1, *[1] * (data.ndim - 1))
    return values


def _other_rows(data: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A different row for each of `rows`. They are the data's own, so token ids stay in the vocabulary."""
    axes = tuple(range(1, data.ndim))
    unlike_first = (data != data[0]).any(axis=axes)
    if not unlike_first.any():
        return (data[rows] == 0) + (data[rows] / 2 if data.dtype.kind == "f" else 0)
    drawn = np.random.default_rng(0).permutation(len(data))[rows]
    same = (data[drawn] == data[rows]).all(axis=axes)
    drawn[same] = np.where(unlike_first[rows[same]], 0, unlike_first.argmax())
    return data[drawn]
