"""Whatever f returned, as named NumPy arrays."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..convert.pytorch import as_numbers, rows_and_lod
from ..tensor.device import to_device
from ..tensor.errors import InputTypeError
from ..tensor.lod import LoD, LoDTensor


class Output(NamedTuple):
    """One of the tensors that f returned, copied to the host."""

    data: np.ndarray
    lod: LoD | None  # its own, if it came with one
    eps: float  # of the type it had; 0 for integers


def leaves(result: Any, name: str) -> list[tuple[str, Any]]:
    """The tensors in a result, each with a name. A list is not taken apart: it has an item a sequence."""
    if isinstance(result, Mapping):
        items = list(result.items())
    elif isinstance(result, tuple) and not hasattr(result, "batch_sizes"):  # a PackedSequence is a tuple
        items = list(enumerate(result))
    else:
        return [] if result is None else [(name, result)]
    return [leaf for key, item in items for leaf in leaves(item, f"{name.removeprefix('the ')}[{key!r}]")]


def is_cache(leaf: Any) -> bool:
    """Whether this is what a transformers model keeps between steps, which is no tensor."""
    return any(kind.__name__.endswith("Cache") for kind in type(leaf).__mro__)


def as_output(name: str, leaf: Any) -> Output:
    if isinstance(leaf, list) and leaf:
        arrays, _, precisions = zip(*(as_output(name, item) for item in leaf))
        joined = LoDTensor.from_sequences(arrays) if arrays[0].ndim else np.array(arrays)
        return as_output(name, joined)._replace(eps=max(precisions))
    data, lod, eps = leaf, None, 0.0
    if isinstance(leaf, LoDTensor):
        data, lod = leaf.data, leaf.lod
    elif torch := sys.modules.get("torch"):
        data, lod = rows_and_lod("check_batching", leaf) or (leaf, None)
        if isinstance(data, torch.Tensor):
            eps = torch.finfo(data.dtype).eps if data.is_floating_point() else 0.0
            data = as_numbers(data.cpu())
    data = np.asarray(to_device(data, "cpu")).copy()
    if data.dtype.kind not in "fiubc":
        raise InputTypeError(f"check_batching: {name} must hold numbers, got {leaf!r:.80}.")
    return Output(data, lod, eps or (float(np.finfo(data.dtype).eps) if data.dtype.kind in "fc" else 0.0))
