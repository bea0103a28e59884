"""PyTorch's two ragged types: jagged nested tensors, laid out as ours are, and PackedSequence."""

from typing import Any

import numpy as np

from ..ops.unpack import schedule
from ..tensor.device import Array, is_gpu, require_gpu
from ..tensor.errors import InputError, InputTypeError
from ..tensor.lod import LoD, LoDTensor
from ..tensor.operands import require_lod
from .forms import translate
from .optional import library


def to_torch(x: LoDTensor, layout: str = "jagged") -> Any:
    """Convert x to a jagged nested tensor, or with layout="packed" to a PackedSequence.

    Both have one level. A jagged tensor shares x's memory, unless that is read-only. A PackedSequence is
    a copy, and cannot hold an empty sequence.
    """
    library("to_torch", "torch")
    if layout not in ("jagged", "packed"):
        raise InputError(f'to_torch: layout must be "jagged" or "packed", got {layout!r:.80}.')
    lod = require_lod("to_torch", "x", x).lod
    return (as_jagged if layout == "jagged" else as_packed)("to_torch", as_tensor(x.data), lod)


def from_torch(batch: Any) -> LoDTensor:
    """Convert a nested tensor or a PackedSequence to a LoDTensor, in the caller's order and detached.

    A jagged tensor with no gaps between its sequences shares its memory.
    """
    if (ragged := rows_and_lod("from_torch", batch)) is None:
        raise InputTypeError(
            f"from_torch: batch must be a nested tensor or a PackedSequence, got {type(batch).__name__}. "
            "For a padded tensor, use sequence_unpad(tensor.numpy(), lengths)."
        )
    return LoDTensor(as_numbers(ragged[0]), ragged[1])


def as_tensor(array: Array) -> Any:
    """A torch tensor on the array's own memory, where PyTorch can describe that."""
    import torch

    if is_gpu(array):
        return torch.from_dlpack(array if array.flags.c_contiguous else array.copy())
    array = np.asarray(array)
    if not (array.flags.writeable and array.dtype.isnative and min(array.strides, default=0) >= 0):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(array)


def as_numbers(tensor: Any) -> Array:
    """A NumPy or CuPy array on the tensor's own memory. NumPy has no bfloat16, so that becomes float32."""
    import torch

    tensor = tensor.detach().float() if tensor.dtype == torch.bfloat16 else tensor.detach()
    return require_gpu().from_dlpack(tensor) if tensor.is_cuda else tensor.numpy()


def as_integers(tensor: Any) -> np.ndarray:
    """Offsets or indices on the host. They are copied, as inside torch.func a tensor shares no memory."""
    return np.array(tensor.tolist(), None if tensor.numel() else np.int64)


def rows_and_lod(op: str, batch: Any) -> tuple[Any, LoD] | None:
    """The rows of a ragged PyTorch value, still on its graph, and their LoD. None for anything else."""
    torch = library(op, "torch")
    if isinstance(batch, torch.nn.utils.rnn.PackedSequence):
        places, lod = packed_places(batch)
        if lod.rows != len(batch.data):
            raise InputError(f"{op}: data has {len(batch.data)} rows, but batch_sizes add up to {lod.rows}.")
        return batch.data[places], lod
    if not (isinstance(batch, torch.Tensor) and batch.is_nested):
        return None
    if batch.layout != torch.jagged:
        parts = batch.unbind()
        if len(shapes := {tuple(part.shape[1:]) for part in parts}) > 1:
            raise InputError(f"{op}: every row must have the same shape, got {sorted(shapes)}.")
        return torch.cat(parts) if parts else torch.empty(0), LoD.from_lengths([[len(p) for p in parts]])
    if isinstance(batch.shape[1], int):
        raise InputError(f"{op}: axis 1 must be the ragged one, got {tuple(batch.shape)}. Transpose it back.")
    offsets = as_integers(batch.offsets())
    if batch.lengths() is None:
        return batch.values()[offsets[0] : offsets[-1]], LoD([offsets - offsets[0]])
    lod = LoD.from_lengths([as_integers(batch.lengths())])  # a view, with gaps between its sequences
    return batch.values()[torch.tensor(offsets[lod.row_ids] + lod.positions)], lod


def packed_places(packed: Any) -> tuple[Any, LoD]:
    """Where each row of the batch stands in a PackedSequence's data, and the batch's LoD."""
    import torch

    sizes, order = as_integers(packed.batch_sizes), packed.sorted_indices
    order = np.arange(sizes.max(initial=0)) if order is None else as_integers(order)
    lod = LoD.from_lengths([translate(sizes, "batch_sizes", "lengths", order=order)])
    # PyTorch's sort is not stable, so ties follow its order and not ours.
    return torch.tensor((sizes.cumsum() - sizes)[lod.positions] + np.argsort(order)[lod.row_ids]), lod


def as_jagged(op: str, rows: Any, lod: LoD) -> Any:
    import torch

    _require_one_level(op, lod)
    # Without the longest length, PyTorch pads every sequence to the length of the whole batch.
    lengths = lod.lengths if lod.sequences else np.zeros(1)
    return torch.nested.nested_tensor_from_jagged(
        rows,
        torch.tensor(lod.offsets, device=rows.device),
        min_seqlen=int(lengths.min()),
        max_seqlen=int(lengths.max()),
    )


def as_packed(op: str, rows: Any, lod: LoD) -> Any:
    import torch

    _require_one_level(op, lod)
    if not lod.sequences or not lod.lengths.all():
        which = f"sequence {lod.lengths.argmin()}" if lod.sequences else "the batch"
        raise InputError(
            f"{op}: {which} is empty, which a PackedSequence cannot hold. "
            "Use the jagged layout, or keep the others: x[np.flatnonzero(x.lod.lengths)]."
        )
    return torch.nn.utils.rnn.PackedSequence(
        rows[torch.tensor(schedule(lod, False).to_steps.index)],
        torch.tensor(lod.batch_sizes),
        torch.tensor(lod.order, device=rows.device),
    )


def _require_one_level(op: str, lod: LoD) -> None:
    if len(lod) > 1:
        raise InputError(
            f"{op}: the tensor has {len(lod)} levels, but PyTorch's ragged types have one. "
            "Keep the innermost with lod_reset(x, x.lod.offsets)."
        )
