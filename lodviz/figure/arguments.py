"""Turning what people give to `show`, such as PyTorch's tensors, into arrays and LoDTensors."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from itertools import cycle
from typing import Any

import numpy as np

from lodviz import kernels as K


def _is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")  # if it is not imported, nobody holds one of its tensors
    return torch is not None and isinstance(value, torch.Tensor | torch.nn.utils.rnn.PackedSequence)


def drawable(value: Any, lists: bool = False) -> Any:
    """`value` with nothing of PyTorch's left in it. With `lists`, a list of sequences becomes a LoDTensor."""
    if _is_torch(value):
        if isinstance(value, tuple) or value.is_nested:
            return K.from_torch(value.cpu())
        return (value.float() if value.dtype == sys.modules["torch"].bfloat16 else value).numpy(force=True)
    if isinstance(value, dict):
        return {name: drawable(item) for name, item in value.items()}
    if not isinstance(value, list | tuple):
        return value
    items = [drawable(item) for item in value]
    if lists and _are_sequences(items):
        return K.LoDTensor.from_sequences(items)
    return value if all(new is old for new, old in zip(items, value)) else type(value)(items)


def _are_sequences(items: list[Any]) -> bool:
    """Whether a list holds matrices, or rows of different lengths. Rows of one length are one matrix."""
    if not items or not all(isinstance(item, list | tuple) or getattr(item, "shape", ()) for item in items):
        return False
    return len(set(map(len, items))) > 1 or any(len(item) and np.ndim(item[0]) for item in items)


def drawable_arguments(f: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    """f's arguments by name. If none is a batch, each list of arrays of one width is taken for one."""
    arguments = {name: drawable(value) for name, value in given.items()}
    if any(isinstance(value, K.LoDTensor | K.Packed) for value in arguments.values()):
        return arguments
    for name, value in arguments.items():
        if isinstance(value, list) and name not in K.declaration_of(f).boundaries and _are_sequences(value):
            with suppress(K.InputError):  # such as weights of several shapes, which f wants as a list
                arguments[name] = K.LoDTensor.from_sequences(value)
    return arguments


def taking_drawable(f: Callable[..., Any], given: dict[str, Any]) -> Callable[..., Any]:
    """f as a function of drawable arguments, even if it is written in PyTorch.

    Only a call on arrays can be traced. But NumPy gives `x.transpose(0, 1)` another meaning than PyTorch
    does, so where f works on PyTorch's tensors, arrays are used only if they give the same results.
    """

    @wraps(f)
    def on_arrays(**arguments: Any) -> Any:
        return drawable(f(**arguments))

    @wraps(f)
    def on_tensors(**arguments: Any) -> Any:
        return on_arrays(**{name: _like(given[name], value) for name, value in arguments.items()})

    if not any(map(_holds_torch, given.values())):
        return on_arrays
    arguments = drawable_arguments(f, given)
    with_tensors, with_arrays = (_try(call, arguments) for call in (on_tensors, on_arrays))
    if isinstance(with_arrays, Exception):  # if both fail, report our op's refusal or else PyTorch's error
        ours = isinstance(with_tensors, Exception) and isinstance(with_arrays, K.Refusal)
        return on_arrays if ours else on_tensors
    return (
        on_arrays if isinstance(with_tensors, Exception) or _same(with_tensors, with_arrays) else on_tensors
    )


def _try(f: Callable[..., Any], arguments: dict[str, Any]) -> list[np.ndarray] | Exception:
    try:
        return [np.asarray(out, float) for _, out in K.named_results(f, f(**arguments))]
    except Exception as error:
        return error


def _same(these: list[np.ndarray], those: list[np.ndarray]) -> bool:
    shapes = [[out.shape for out in results] for results in (these, those)]
    return shapes[0] == shapes[1] and all(np.allclose(a, b, equal_nan=True) for a, b in zip(these, those))


def _holds_torch(value: Any) -> bool:
    return _is_torch(value) or (isinstance(value, list | tuple) and any(map(_is_torch, value)))


def _like(original: Any, value: Any) -> Any:
    """A copy of `value` in the PyTorch type, dtype and device of `original`."""
    if not _holds_torch(original):
        return value
    if not _is_torch(original):
        return type(original)(map(_like, cycle(original), value))
    packed = isinstance(original, tuple)
    if isinstance(value, K.LoDTensor):
        tensor = K.to_torch(value.with_data(value.data.copy()), "packed" if packed else "jagged")
    else:
        tensor = sys.modules["torch"].tensor(value)
    model = original.data if packed else original
    return tensor.to(device=model.device, dtype=model.dtype)
