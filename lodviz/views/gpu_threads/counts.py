"""Launches, threads and bytes for a ragged, padded or looped batch, and the bound that follows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lodviz import kernels as K
from lodviz.inputs.formulas.cells import layer_shapes
from lodviz.views import Prose, Table

OPS = ("row_conv", "sequence_pool", "rnn", "gru", "lstm")
GATES = {"rnn": 1, "gru": 3, "lstm": 4}
# Peak memory bandwidth in GB/s. docs/gpu-threads.md gives the sources.
CARDS = {
    "Apple M2 (laptop, integrated)": 100,
    "NVIDIA T4 (small server card)": 320,
    "NVIDIA RTX 4090 (desktop)": 1008,
    "NVIDIA H100 SXM (data centre)": 3350,
}

COUNTS = (
    "**What the whole batch asks of a GPU**, counted from the launch code of the `webgpu` backend, for the "
    "forward pass in float32. A *launch* starts one kernel on many threads. *Looped* is one call for each "
    "sequence. Bytes count each array once when it is read and once when it is written."
)
BOUND = (
    "**A lower bound, not a timing:** those bytes divided by each card's published memory bandwidth. Nothing "
    "was run. It leaves out the arithmetic, the wait for each launch and the copy to the card, and on a "
    "small batch those take nearly all the time. Data that is already in a cache can move faster."
)


@dataclass(frozen=True)
class OpSizes:
    """One of OPS, and the sizes of its arguments."""

    op: str
    width: int
    taps: int
    hidden: int

    def plan(self, lengths: np.ndarray) -> K.Launches:
        """Its launches on sequences of these lengths. The arrays are never filled, so they take no memory."""

        def blank(*shape: int) -> np.ndarray:
            return np.empty(shape, np.float32)

        x = K.LoDTensor.from_lengths(blank(int(lengths.sum()), self.width), [lengths])
        if self.op == "row_conv":
            return K.plan_launches(K.row_conv, x, blank(self.taps, self.width))
        if self.op == "sequence_pool":
            return K.plan_launches(K.sequence_pool, x, "sum")
        weights = (blank(*shape) for shape in layer_shapes(self.op, self.width, self.hidden).values())
        return K.plan_launches(getattr(K, self.op), x, *weights)


class Counts(NamedTuple):
    launches: int = 0
    threads: int = 0
    idle: int = 0
    bytes: int = 0

    @classmethod
    def of(cls, launches: K.Launches) -> "Counts":
        return cls(len(launches), launches.threads, launches.idle, launches.bytes)


class LaunchSize(NamedTuple):
    name: str
    blocks: int
    busy: int


def padded_sizes(call: OpSizes, sequences: int, longest: int) -> tuple[list[LaunchSize], int]:
    """The launches of a padded batch, and its bytes.

    It may be too large to plan. Its sequences are all alike, so we plan a few and scale the counts up.
    """
    # A product with fewer rows than gates is cut up differently, so the sample has at least that many.
    few = min(sequences, -(-GATES.get(call.op, 0) * call.hidden // max(longest, 1)) or 1)
    sample = call.plan(np.full(few, longest))
    larger, rest = call.plan(np.full(few + 1, longest)) if sequences > few else sample, sequences - few
    sizes = []
    for launch, grown in zip(sample, larger, strict=True):
        busy = launch.busy + rest * (grown.busy - launch.busy)
        blocks = sequences if launch.name == "recurrent.forward" else -(-busy // K.BLOCK)
        sizes.append(LaunchSize(launch.name, blocks, busy))
    return sizes, sample.bytes + rest * (larger.bytes - sample.bytes)


def count_layouts(call: OpSizes, lengths: np.ndarray) -> dict[str, Counts]:
    sizes, padded_bytes = padded_sizes(call, len(lengths), int(lengths.max(initial=0)))
    threads = K.BLOCK * sum(size.blocks for size in sizes)
    looped = Counts()
    for length, times in zip(*np.unique(lengths, return_counts=True)):
        alone = Counts.of(call.plan(np.array([length])))
        looped = Counts(*(total + int(times) * each for total, each in zip(looped, alone)))
    return {
        "Ragged": Counts.of(call.plan(lengths)),
        "Padded": Counts(len(sizes), threads, threads - sum(size.busy for size in sizes), padded_bytes),
        "Looped": looped,
    }


def scaled(amount: float, *units: str) -> str:
    """Three digits, in the largest unit that fits. Each unit is a thousand of the one before.

    >>> scaled(0.0123, "ns", "µs"), scaled(999.9, "ns", "µs"), scaled(5e6, "ns", "µs")
    ('0.0123 ns', '1 µs', '5,000 µs')
    """
    amount = float(f"{amount:.3g}")
    power = max(power for power in range(len(units)) if not power or amount >= 1000**power)
    return f"{amount / 1000**power:,g} {units[power]}"


def count_tables(call: OpSizes, lengths: np.ndarray) -> list[Prose | Table]:
    """The counts and the bound for a call on sequences of these lengths."""
    layouts = count_layouts(call, lengths)
    counts, padded = layouts.values(), len(lengths) * int(lengths.max(initial=0))
    padding = padded - int(lengths.sum())
    table = {
        "Layout": list(layouts),
        "Launches": [f"{each.launches:,}" for each in counts],
        "Threads": [f"{each.threads:,}" for each in counts],
        "Idle threads": [f"{each.idle:,}" for each in counts],
        "Rows of padding": ["0", f"{padding:,} of {padded:,}", "0"],
        "Bytes": [scaled(each.bytes, "B", "kB", "MB", "GB", "TB") for each in counts],
    }
    bounds = {"Card": list(CARDS), "Bandwidth": [f"{speed:,} GB/s" for speed in CARDS.values()]} | {
        f"{layout}: at least": [scaled(each.bytes / speed, "ns", "µs", "ms", "s") for speed in CARDS.values()]
        for layout, each in layouts.items()
    }
    return [Prose(COUNTS), Table(table), Prose(BOUND), Table(bounds)]
