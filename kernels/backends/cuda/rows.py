"""Each row's place in its sequence, for kernels that split work by rows. It is computed once for a LoD."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...tensor.device import Array, module_of
from ...tensor.lod import LoD
from .launch import CudaKernel

LOCATE_ROWS = CudaKernel(Path(__file__).with_name("rows.cu"), "locate_rows", [()])[()]


class Places(NamedTuple):
    """For each row: its sequence, and how many rows of that sequence come before it and after it."""

    sequence: Array
    before: Array
    after: Array


def locate_rows(offsets: Array, rows: int) -> Places:
    places = Places(*module_of(offsets).empty((3, rows), np.int64))
    LOCATE_ROWS(rows, offsets=offsets, sequences=len(offsets) - 1, rows=rows, **places._asdict())
    return places


def places_of(lod: LoD) -> Places:
    return lod.cached_on_gpu("places", lambda: locate_rows(lod.on_gpu("offsets"), lod.rows))
