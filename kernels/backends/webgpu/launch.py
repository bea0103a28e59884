"""A launch as plain data: which kernel, how many threads, on which arrays. Making one needs no GPU."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

BLOCK = 64  # threads, as each kernel's @workgroup_size says. WGSL calls a block a workgroup.
CELL_BYTES = 4  # portable WGSL has 32-bit floats and integers, and nothing wider


class Scratch:
    """An array that exists only on the GPU, where it starts as zeros."""

    def __init__(self, *shape: int) -> None:
        self.shape, self.size = shape, math.prod(shape)


Operand = np.ndarray | Scratch


def identity(array: Operand) -> Hashable:
    """The same for all views of the same memory, so that they share one buffer on the GPU."""
    return (array.ctypes.data, array.size) if isinstance(array, np.ndarray) and array.size else id(array)


class Binding(NamedTuple):
    number: int
    written: bool


class Kernel:
    """One entry point of a .wgsl file. Call it with its arrays and sizes, by the names in that file."""

    def __init__(self, beside: str, name: str, file: str = "kernel.wgsl") -> None:
        self.path, self.name = Path(beside).with_name(file), name

    @functools.cached_property
    def source(self) -> str:
        return self.path.read_text("utf-8")

    @functools.cached_property
    def bindings(self) -> dict[str, Binding]:
        found = re.findall(r"@binding\((\d+)\) var<storage(, read_write)?> (\w+)", self.source)
        return {name: Binding(int(number), bool(written)) for number, written, name in found}

    @functools.cached_property
    def sizes(self) -> np.dtype:
        """The file's `struct Sizes`, which is binding 0."""
        [body] = re.findall(r"struct Sizes \{(.*?)\}", self.source, re.DOTALL)
        return np.dtype([(name, f"{kind}4") for name, kind in re.findall(r"(\w+): ([if])32", body)])

    def __call__(self, threads: int, /, *, turns: int = 1, busy: int | None = None, **given: Any) -> Launch:
        """Whole blocks of at least `threads` threads, of which `busy` have work (by default, `threads`).

        `turns` is the largest number of loop iterations that one thread makes in total.
        """
        arrays = {name: given.pop(name) for name in self.bindings if name in given}
        return Launch(self, -(-threads // BLOCK), threads if busy is None else busy, turns, arrays, given)


@dataclass(frozen=True, eq=False)
class Launch:
    """One kernel, started on `blocks` blocks of BLOCK threads each."""

    kernel: Kernel
    blocks: int
    busy: int
    turns: int
    arrays: dict[str, Operand]
    numbers: dict[str, float]

    @property
    def name(self) -> str:
        """Such as "row_conv.forward"."""
        return f"{self.kernel.path.parent.name}.{self.kernel.name}"

    @property
    def threads(self) -> int:
        return self.blocks * BLOCK

    @property
    def writes(self) -> dict[str, Operand]:
        return {name: array for name, array in self.arrays.items() if self.kernel.bindings[name].written}

    @property
    def reads(self) -> dict[str, Operand]:
        return {name: array for name, array in self.arrays.items() if not self.kernel.bindings[name].written}

    def sizes(self, first_block: int) -> np.ndarray:
        """The kernel's `struct Sizes`, for the part of this launch that starts at a block."""
        sizes = np.zeros(1, self.kernel.sizes)
        for name, number in (self.numbers | {"first_thread": first_block * BLOCK}).items():
            sizes[name] = number
        return sizes

    def __repr__(self) -> str:
        return f"Launch({self.name}, {self.blocks} × {BLOCK} threads, {self.threads - self.busy} idle)"


class Launches(tuple[Launch, ...]):
    """Launches in order, and their totals."""

    @classmethod
    def joined(cls, calls: Iterable[Launches]) -> Launches:
        return cls(launch for call in calls for launch in call)

    def arrays(self) -> dict[Hashable, tuple[Operand, bool]]:
        """Each array by its identity, and whether it is an input: one whose first use reads it."""
        found: dict[Hashable, tuple[Operand, bool]] = {}
        for launch in self:
            for name, array in launch.arrays.items():
                found.setdefault(identity(array), (array, not launch.kernel.bindings[name].written))
        return found

    @property
    def threads(self) -> int:
        return sum(launch.threads for launch in self)

    @property
    def idle(self) -> int:
        """Threads that have no work, and are started only to fill a block."""
        return sum(launch.threads - launch.busy for launch in self)

    @property
    def bytes(self) -> int:
        """The memory traffic with perfect caches: each array once if it is read, and once if written."""
        read = {identity(array): array.size for launch in self for array in launch.reads.values()}
        written = {identity(array): array.size for launch in self for array in launch.writes.values()}
        return CELL_BYTES * (sum(read.values()) + sum(written.values()))


COPY = Kernel(__file__, "copy", "copy.wgsl")


def copy(source: Operand, target: Operand) -> Launch:
    return COPY(target.size, source=source, out=target, cells=target.size)
