"""Moving rows. Unpacking, reversing, expanding and padding are all one gather with another map."""

from operator import attrgetter
from typing import Any

import numpy as np

from ...autodiff.apply import apply
from ...dispatch.registry import Arg, KernelSetting, Signature, register_gradient
from ...tensor.arrays import as_real
from ...tensor.device import Array
from ...tensor.errors import InputError, InputTypeError
from ...tensor.lod import Immutable, LoD
from ...tensor.offsets import frozen, whole_numbers
from ...tensor.operands import shaped_like

FILL = -1


class RowMap(Immutable):
    """For each row of a result, the one of `sources` rows that it copies, or FILL for none."""

    __slots__ = ("_fills", "_index", "_sizes")

    def __init__(self, index: Any, sources: int) -> None:
        self._index = frozen(whole_numbers("RowMap", "index", index))
        negative = self._index[self._index < 0]
        self._sizes, self._fills = (sources, len(self._index)), len(negative) > 0
        if (self._fills and negative.min() < FILL) or np.count_nonzero(self._index >= sources):
            raise InputError(f"RowMap: every index must be {FILL} or one of the {sources} source rows.")
        self._cache = {}

    @classmethod
    def placing(cls, rows: np.ndarray, places: np.ndarray, sources: int, size: int) -> "RowMap":
        """Row `rows[i]` goes to `places[i]`, in a result of `size` rows."""
        index = np.full(size, FILL)
        index[places] = rows
        return cls(index, sources)

    index: Any = property(attrgetter("_index"))
    sizes = property(attrgetter("_sizes"), doc="The number of source rows, and of result rows.")
    fills = property(attrgetter("_fills"), doc="Whether any row is FILL.")

    # The inverse map is itself ragged, since a source row may be copied any number of times:
    # source `row` went to the rows in sequence `row` of `copies`, which `copies_lod` cuts.

    @property
    def copies(self) -> np.ndarray:
        def build() -> np.ndarray:
            used = np.flatnonzero(self.index != FILL)
            return frozen(used[np.argsort(self.index[used], kind="stable")])

        return self.cached("copies", build)

    @property
    def copies_lod(self) -> LoD:
        def build() -> LoD:
            return LoD.from_lengths([np.bincount(self.index[self.index != FILL], minlength=self.sizes[0])])

        return self.cached("copies_lod", build)

    def __repr__(self) -> str:
        return f"RowMap({self.sizes[0]} rows to {self.sizes[1]})"


class PaddingMap(RowMap):
    """Source row i goes to `places[i]`, which rise, and every other row is FILL.

    A padded batch may be nearly all FILL, so the index is made only for a kernel that asks for it.
    """

    __slots__ = ("places",)

    def __init__(self, places: np.ndarray, size: int) -> None:
        self.places, self._sizes, self._fills = frozen(places), (len(places), size), size > len(places)
        self._cache = {}
        if np.count_nonzero(np.diff(self.places, prepend=-1, append=size) < 1):
            raise InputError(f"PaddingMap: the places must rise, and lie among the {size} rows.")

    @property
    def index(self) -> np.ndarray:
        rows, size = self.sizes
        return self.cached("index", lambda: RowMap.placing(np.arange(rows), self.places, rows, size).index)


def _as_row_map(where: str, name: str, value: Any) -> RowMap:
    if not isinstance(value, RowMap):
        raise InputTypeError(f"{where}: {name} must be a RowMap, got {type(value).__name__}.")
    return value


def _as_fill(where: str, name: str, value: Any) -> float:
    # An integer stays one: a float64 cannot hold every int64.
    return int(value) if isinstance(value, (int, np.integer)) else as_real(where, name, value)


GATHER = Signature(
    "gather",
    __package__,
    inputs=(Arg("x", "sources width", "rows"),),
    outputs=(Arg("out", "targets width"),),
    sources={
        "reference": "reference.py",
        "cpu": "cpu.py",
        "gpu": "kernel.cu gpu.py backends/cuda/fold.cu",
        "webgpu": "kernel.wgsl webgpu.py ops/sequence_pool/kernel.wgsl",
    },
    settings={"row_map": KernelSetting(_as_row_map), "fill": KernelSetting(_as_fill, 0)},
    sizes=lambda row_map, fill: {"sources": row_map.sizes[0], "targets": row_map.sizes[1]},
    any_dtype=True,
)
register_gradient(GATHER, reads=(), any_dtype=False)


def gather(x: Array, row_map: RowMap, fill: float = 0) -> Array:
    """out[row] = x[row_map.index[row]]. No arithmetic is done, so integers stay integers."""
    if not x.dtype.isnative:
        x = x.astype(x.dtype.newbyteorder("="))
    [out] = apply(GATHER, x, row_map, fill)
    return shaped_like(out, x)
