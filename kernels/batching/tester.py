"""Running f on a batch, and cutting its results into one piece for each sequence."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..tensor.errors import InputError
from ..tensor.lod import LoD, LoDTensor
from .batches import NO_LIMIT, REDRAWN, SAME, altered, arrange, resized, unchanged, values_for
from .layouts import Flat, Layout, Padded, Rows, Subsampled, fitting, item_offsets, longest_lengths
from .results import Output, as_output, is_cache, leaves


@dataclass(frozen=True, eq=False)
class BatchResult:
    """One run of f."""

    tester: "Tester"
    batch: np.ndarray
    x: LoDTensor
    outputs: dict[str, Output]
    _cuts: dict[tuple[str, Layout], Rows] = field(default_factory=dict)

    def rows(self, name: str, layout: Layout | None = None) -> Rows:
        """An output's real rows. By default, its layout is the likeliest one so far."""
        layout = layout or self.tester.layouts[name][0]
        if (name, layout) not in self._cuts:
            self._cuts[name, layout] = layout.cut(self.outputs[name], self.x.lod)
        return self._cuts[name, layout]

    def by_row(self, name: str) -> bool:
        """Whether an output has a row for each row of x."""
        layout, lod = self.tester.layouts[name][0], self.x.lod
        if isinstance(layout, Padded):
            return not isinstance(layout, Subsampled)
        same_counts = np.array_equal(self.rows(name).offsets, item_offsets(lod)[-1])
        return same_counts and (layout.depth == len(lod) or layout.own)


class InBatch(NamedTuple):
    """A run, and the position in its batch of the sequence that is being studied."""

    run: BatchResult
    at: int

    @property
    def member(self) -> np.void:
        return self.run.batch[self.at]

    @property
    def name(self) -> str:
        """Such as "sequence 2", for a message."""
        length = longest_lengths(self.run.x.lod)[self.at]
        made = f", made {length} row{'s' * int(length > 1)} long," if self.member["added_rows"] else ""
        return f"sequence {self.member['seq']}{made}"

    def piece(self, name: str, layout: Layout | None = None) -> np.ndarray:
        """This sequence's rows of an output."""
        data, offsets = self.run.rows(name, layout)
        return data[offsets[self.at] : offsets[self.at + 1]]


Pair = tuple[InBatch, InBatch]  # one sequence in two runs


class WrongShape(InputError):
    """f returned something whose rows cannot be matched with the batch's."""


class Tester:
    """f, with the data to try it on. Every call gets fresh copies, so f may change its input."""

    def __init__(self, f: Callable[..., Any], x: LoDTensor, extras: Sequence[Any], shortest: int = 1) -> None:
        self.f, self.x, self.device = f, x.to("cpu"), x.device
        self.shortest = shortest  # no made-up sequence has fewer rows, unless it is empty
        self.extras = [self._checked(extra, i) for i, extra in enumerate(extras)]
        self.whole_batch, self.lengths = unchanged(len(x)), longest_lengths(x.lod)
        self.longest_sequence = self.whole_batch[[self.lengths.argmax()]]
        self.added_sequence = altered(self.longest_sequence, values=REDRAWN)
        self.floats = x.dtype.kind == "f"
        self.calls = 0
        self.longest_tried = 0
        self.failure = ""  # the error of the last call that failed
        self.wrong_shape = False  # whether that error was a WrongShape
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
        """Run f on a batch. Errors in f are not caught."""
        lod, rows, members = arrange(self.x.lod, batch, self.shortest)
        x = LoDTensor(values_for(self.x.data, rows, members), lod)
        given = x.with_data(x.data.copy()).to(self.device)
        extras = [self._extra(extra, batch, lod, rows) for extra in self.extras]
        self.calls += 1
        with np.errstate(all="ignore"), within or nullcontext():
            result = self.f(given, *extras)
        self.changes_input |= not np.array_equal(given.to("cpu").data, x.data, equal_nan=True)
        outputs = self._read(result, x)
        self.longest_tried = max(self.longest_tried, int(lod.lengths.max(initial=0)))
        return BatchResult(self, batch, x, outputs)

    def attempt(
        self, batch: np.ndarray, within: AbstractContextManager[Any] | None = None
    ) -> BatchResult | None:
        """Run f on a batch, or return None if f cannot take it."""
        try:
            return self.run(batch, within)
        except Exception as error:
            self.failure = f"{type(error).__name__}: {error!s:.300}"
            self.wrong_shape = isinstance(error, WrongShape)
            return None

    def attempt_at(self, batch: np.ndarray, at: int) -> InBatch | None:
        """Like `attempt`, to study the member at this position."""
        run = self.attempt(batch)
        return InBatch(run, at) if run else None

    def find_shortest(self) -> None:
        """Some models need several rows to run at all. Find how many, by binary search."""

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
    def left_padded(self) -> list[str]:
        """The outputs whose padding is on the left."""
        return [name for name, layouts in self.layouts.items() if getattr(layouts[0], "left", False)]

    @property
    def more_rows(self) -> int:
        """Enough added rows to make a result longer, even after a stride."""
        return max(3, self.shortest)

    def find_layouts(self, base: BatchResult) -> None:
        """Find out how the outputs are laid out, from batches whose sizes all differ from the base's."""
        batch, lengths = base.batch, longest_lengths(base.x.lod)
        longer = altered(batch[[lengths.argmax()]], values=REDRAWN, added_rows=self.more_rows)
        at = int(np.where(lengths, lengths, NO_LIMIT).argmin())
        others = self.attempt_at(batch[[at]], 0), self.attempt_at(np.concatenate([batch, longer]), at)
        cases = [InBatch(base, at), *filter(None, others)]
        redrawn = self.attempt_at(altered(cases[-1].run.batch, cases[-1].at, values=REDRAWN), cases[-1].at)
        for name, layouts in self.layouts.items():
            # If a padded result is later cut short, as at a model's last position, it is still padded.
            if type(layouts[0]) is Padded and layouts[0].multiple == 1:
                layouts = [each for each in layouts if each.rest is not None and type(each) is not Subsampled]
            self.layouts[name] = [self._with_padding_side(name, layout, cases, redrawn) for layout in layouts]

    def _with_padding_side(
        self, name: str, right: Layout, cases: list[InBatch], redrawn: InBatch | None
    ) -> Layout:
        """Shapes do not show the padding's side. On the true side, a sequence's rows stay the same."""
        if type(right) is not Padded:
            return right

        def change(layout: Padded) -> float:
            pieces = np.array([case.piece(name, layout) for case in cases], complex)
            with np.errstate(all="ignore"):
                return float(np.nan_to_num(np.abs(pieces - pieces[0]), nan=1e30, posinf=1e30).sum())

        left = replace(right, left=True)
        if change(left) < change(right) / 2:
            return left
        if not change(left) < 2 * change(right) or redrawn is None:
            return right
        # A leak changes the rows on both sides. But padding does not follow its own sequence's values.
        before, after = (case.piece(name, right)[: self.more_rows] for case in (cases[-1], redrawn))
        last_rows_change = not np.array_equal(cases[-1].piece(name, left), redrawn.piece(name, left))
        return left if np.array_equal(before, after) and last_rows_change else right

    def settle_layouts(self) -> None:
        """Keep only the likeliest layouts, so that two runs which differ now will still differ later."""
        for name, (first, *others) in self.layouts.items():
            any_row_shape = replace(first, rest=None) if isinstance(first, Flat) else None
            self.layouts[name] = [first, *(other for other in others if other == any_row_shape)]

    def _read(self, result: Any, x: LoDTensor) -> dict[str, Output]:
        """The outputs in a result. The layouts that they do not fit are dropped."""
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

    def _extra(self, extra: Any, batch: np.ndarray, lod: LoD, rows: np.ndarray) -> Any:
        """A further argument of f, for this batch."""
        if isinstance(extra, LoDTensor):
            return LoDTensor(extra.data[rows], lod)
        if isinstance(extra, np.ndarray) and extra.dtype.kind == "f":
            return values_for(extra, batch["seq"], altered(batch, batch["kept_rows"] > 0, values=SAME))
        # Integers may be labels, so they stay as they are. But x's own lengths must follow the batch.
        chosen = extra[batch["seq"].tolist()]
        if len(lod) == 1 and len(extra.shape) == 1 and extra.tolist() == self.x.lod.lengths.tolist():
            for at in np.flatnonzero(lod.lengths != self.x.lod.lengths[batch["seq"]]).tolist():
                chosen[at] = int(lod.lengths[at])
        return chosen


class SkippingTester(Tester):
    """For a function with many outputs. One whose rows cannot be matched with the batch's is skipped."""

    def outputs_of(self, result: Any) -> dict[str, Output]:
        return result

    def _read(self, result: Any, x: LoDTensor) -> dict[str, Output]:
        layouts = {}
        for name, output in result.items():
            found = [] if name in self.skipped else fitting(self.layouts.get(name), output, x.lod)
            if exact := [layout for layout in found if layout.rest is not None]:
                layouts[name] = exact
            else:
                self.skipped[name] = None
        self.layouts = layouts
        if not layouts:
            raise WrongShape("no output has rows that can be matched with those of x")
        return {name: result[name] for name in layouts}
