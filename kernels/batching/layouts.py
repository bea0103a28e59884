"""Where each sequence's rows are in a tensor.

One shape can mean several things: (2, 3, 8) may be two sequences padded to three rows, or two
results of the shape (3, 8). So every layout that fits is kept, and each new batch rules some out.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from ..tensor.lod import LoD
from ..tensor.offsets import running_total
from .results import Output

_MOST_EXTRA = 8  # rows that f may add to each sequence or take off, such as special tokens
_MULTIPLES = (2, 4, 8, 16, 32, 64, 128, 256, 512)


class Rows(NamedTuple):
    """A tensor's real rows, and where those of each outermost sequence start."""

    data: np.ndarray
    offsets: np.ndarray


def item_offsets(lod: LoD) -> list[np.ndarray]:
    """Where each outermost sequence starts: among its own level, in each deeper level, and in the rows."""
    offsets = [np.arange(len(lod[0]))]
    for level in lod:
        offsets.append(level[offsets[-1]])
    return offsets


def longest_lengths(lod: LoD) -> np.ndarray:
    """For each outermost sequence, the length of the longest innermost sequence in it."""
    counts = np.diff(item_offsets(lod)[-2])
    longest = np.zeros(len(counts), np.int64)
    np.maximum.at(longest, np.repeat(np.arange(len(counts)), counts), lod.lengths)
    return longest


def _without(shape: tuple[int, ...], *axes: int) -> tuple[int, ...]:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


@dataclass(frozen=True)
class Flat:
    """One axis counts the batch's items at a depth: (rows, ...), (1, rows, ...) or (sequences, ...)."""

    axis: int
    depth: int
    rest: tuple[int, ...] | None  # the other axes' sizes. With None any fit, and a change is a difference
    own: bool = False  # the items are the sequences of the tensor's own LoD

    def fits(self, output: Output, lod: LoD) -> bool:
        shape = output.data.shape
        if len(shape) <= self.axis or (self.own and output.lod is None):
            return False
        count = len(output.lod[0]) - 1 if self.own and output.lod else shape[self.axis]
        return count == item_offsets(lod)[self.depth][-1] and self.rest in (None, _without(shape, self.axis))

    def cut(self, output: Output, lod: LoD) -> Rows:
        data, offsets = np.moveaxis(output.data, self.axis, 0), item_offsets(lod)[self.depth]
        if self.axis and data.shape[1] == 1:  # a batch of one pack
            data = data[:, 0]
        return Rows(data, item_offsets(output.lod)[-1][offsets] if self.own and output.lod else offsets)


@dataclass(frozen=True)
class Padded:
    """One axis counts the innermost sequences, and one their steps. The same axis twice is the two merged."""

    axis: int
    step_axis: int
    rest: tuple[int, ...]
    extra: int = 0
    multiple: int = 1  # the longest length is rounded up to this
    left: bool = False

    def _lengths(self, lod: LoD) -> np.ndarray:
        """The real rows of each sequence's result."""
        return np.maximum(lod.lengths + self.extra, 0)

    def _width(self, lod: LoD) -> int:
        longest = int(self._lengths(lod).max(initial=max(self.extra, 0)))
        return -(-longest // self.multiple) * self.multiple

    def fits(self, output: Output, lod: LoD) -> bool:
        shape, count, width = output.data.shape, lod.sequences, self._width(lod)
        if len(shape) <= max(self.axis, self.step_axis):
            return False
        sizes = (count * width,) * 2 if self.axis == self.step_axis else (count, width)
        same_rest = _without(shape, self.axis, self.step_axis) == self.rest
        return same_rest and (shape[self.axis], shape[self.step_axis]) == sizes

    def cut(self, output: Output, lod: LoD) -> Rows:
        lengths, width = self._lengths(lod), self._width(lod)
        axes = list(dict.fromkeys([self.axis, self.step_axis]))
        data = np.moveaxis(output.data, axes, range(len(axes))).reshape(len(lengths), width, *self.rest)
        real = np.arange(width) < lengths[:, None]
        return Rows(data[real[:, ::-1] if self.left else real], running_total(lengths)[item_offsets(lod)[-2]])


@dataclass(frozen=True)
class Subsampled(Padded):
    """Padded to a length that follows the longest sequence by some other rule, as after a stride.

    The rule is not guessed. Each run shows how many rows its longest sequence gives. A sequence whose
    length has not been seen as the longest is taken to give only as many as the next shorter one that has.
    """

    seen: tuple[tuple[int, int], ...] = ((0, 0),)  # (rows of a sequence, rows of its result), in order

    def _lengths(self, lod: LoD) -> np.ndarray:
        given, returned = np.array(self.seen).T
        return returned[np.searchsorted(given, lod.lengths, "right") - 1]

    def having_seen(self, output: Output, lod: LoD) -> "Subsampled":
        if output.data.ndim <= self.step_axis:
            return self
        seen = sorted(
            {int(lod.lengths.max(initial=0)): output.data.shape[self.step_axis], **dict(self.seen)}.items()
        )
        never_falls = all(one[1] <= other[1] for one, other in pairwise(seen))
        return replace(self, seen=tuple(seen)) if never_falls else self


Layout = Flat | Padded


def fitting(layouts: Iterable[Layout] | None, output: Output, lod: LoD) -> list[Layout]:
    """Those of the layouts that a tensor could have, the likeliest first. None stands for all there are."""
    layouts = _guesses(output.data.shape, lod) if layouts is None else layouts
    layouts = (each.having_seen(output, lod) if isinstance(each, Subsampled) else each for each in layouts)
    return [layout for layout in layouts if layout.fits(output, lod)]


def _guesses(shape: tuple[int, ...], lod: LoD) -> Iterator[Layout]:
    axes, depths = range(len(shape)), range(len(lod) + 1)
    first = [Flat(0, depth, shape[1:], own) for own in (True, False) for depth in depths]
    yield from first
    yield from (Flat(axis, depth, _without(shape, axis)) for axis in axes[1:] for depth in reversed(depths))
    longest = int(lod.lengths.max(initial=0))
    for axis, step_axis in [*permutations(axes, 2), (0, 0)][: 4 * len(shape)]:
        plain = Padded(axis, step_axis, _without(shape, axis, step_axis))
        yield plain
        if axis == step_axis:
            yield replace(plain, extra=-1)  # a loss for each next token
        elif 0 < abs(extra := shape[step_axis] - longest) <= _MOST_EXTRA:
            yield replace(plain, extra=extra)
        yield from (replace(plain, multiple=multiple) for multiple in _MULTIPLES)
    yield from (Subsampled(*pair, _without(shape, *pair)) for pair in permutations(axes, 2))
    yield from (replace(layout, rest=None) for layout in first)
