"""Launches as JSON, for runner.js to carry out on the GPU of a web browser. Making a plan needs no GPU."""

import base64
import zlib
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .launch import CELL_BYTES, Launch, Launches, Operand, identity
from .launcher import batches, check_limits

RUNNER = Path(__file__).with_name("runner.js")
MOST_BYTES, MOST_BLOCKS = 128 * 2**20, 65_535  # in one array and one launch: every browser allows these


class Seeded(NamedTuple):
    """Random numbers that the browser can make for itself, so that they need not be sent."""

    values: np.ndarray
    seed: int
    scale: float


def seeded(shape: tuple[int, ...], seed: int, scale: float = 1.0) -> Seeded:
    """Float32 numbers from -scale to scale. `seededValues` in runner.js makes the same ones."""
    bits = np.arange(np.prod(shape), dtype=np.uint32) + np.uint32(seed * 0x9E3779B9 % 2**32)
    for _ in range(2):
        bits ^= bits >> 16
        bits *= 0x45D9F3B
    values = bits.view(np.int32).astype(np.float32) * np.float32(scale / 2**31)
    return Seeded(values.reshape(shape), seed, scale)


def browser_plan(
    launches: Launches, results: Mapping[str, Operand], made_there: Sequence[Seeded] = ()
) -> dict[str, Any]:
    """The `Plan` of runner.js. `results` names the arrays that the browser may read back.

    An array is sent if a launch reads it before any writes it, unless it is one of `made_there`.
    """
    seeds: dict[Hashable, dict[str, Any]] = {
        identity(each.values): {"seed": each.seed, "scale": each.scale} for each in made_there
    }
    for launch in launches:
        check_limits(launch, MOST_BYTES)
    buffers: dict[Hashable, dict[str, Any]] = {}
    for key, (array, is_input) in launches.arrays().items():
        buffers[key] = {"cells": array.size}
        if is_input and isinstance(array, np.ndarray) and array.size:
            buffers[key] |= seeds.get(key) or {"data": _packed(array)}
    for array in results.values():  # an empty result is in no launch
        buffers.setdefault(identity(array), {"cells": array.size})
    numbers = {key: number for number, key in enumerate(buffers)}
    sources = list(dict.fromkeys(launch.kernel.source for launch in launches))

    def describe(launch: Launch, first_block: int, blocks: int) -> dict[str, Any]:
        return {
            "source": sources.index(launch.kernel.source),
            "entry": launch.kernel.name,
            "blocks": blocks,
            "sizes": launch.sizes(first_block).view(np.uint32).tolist(),
            "bindings": [
                {"buffer": numbers[identity(array)], **launch.kernel.bindings[name]._asdict()}
                for name, array in launch.arrays.items()
            ],
        }

    return {
        "sources": sources,
        "buffers": list(buffers.values()),
        "batches": [[describe(*item) for item in batch] for batch in batches(launches, MOST_BLOCKS)],
        "results": {name: numbers[identity(array)] for name, array in results.items()},
    }


def _packed(array: np.ndarray) -> str:
    narrow = array.astype(f"<{array.dtype.kind}{CELL_BYTES}")  # offsets are int64
    return base64.b64encode(zlib.compress(narrow.tobytes(), 1)).decode()
