"""`torch_op`. It can be made and unpickled without PyTorch, which the first call imports."""

import functools
import operator
import sys
import types
from collections.abc import Callable
from typing import Any

from ..tensor.errors import InputTypeError
from .optional import library


def torch_op(f: Callable[..., Any]) -> Callable[..., Any]:
    """Make an operator, or your function of operators, a differentiable function of torch tensors.

    Nested tensors and PackedSequences reach f as LoDTensors, and a ragged result comes back in
    the type of the first of them. Or pass plain rows, with their offsets as `lod=`: then results are
    plain rows too, and the LoD may have several levels. The offsets go to each parameter of f that is
    annotated as a LoDTensor, or else to the first. A dict gives them to parameters by name.

        torch_op(row_conv)(jagged, filter)
        torch_op(row_conv)(rows, filter, lod=cu_seqlens)
        torch_op(sequence_attention)(q, k, v, lod={"q": cu_seqlens_q, "k": cu_seqlens_k, "v": cu_seqlens_k})

    f returns a tensor or a tuple of them. Every tensor that needs a gradient must be an argument,
    and gradients are first-order only: breaking either rule raises. Half precision is computed in
    float32 and returned in PyTorch's promoted type, which under autocast is the first argument's.
    """
    if not callable(f):
        raise InputTypeError(f"torch_op: f must be a function, got {type(f).__name__}.")
    return TorchOp(f)


class TorchOp:
    """An object and not a closure, so that a model which holds one can be pickled."""

    def __init__(self, f: Callable[..., Any]) -> None:
        functools.update_wrapper(self, f, updated=())
        self.f = f

    def __call__(self, /, *args: Any, lod: Any = None, **kwargs: Any) -> Any:
        if "torch" not in sys.modules:
            library("torch_op", "torch")
        from .torch_call import call

        return call(self.f, args, kwargs, lod)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        # Used as a decorator, this object has f's name, so pickle cannot find f and must store that name.
        name = getattr(self, "__qualname__", "")
        try:
            if operator.attrgetter(name)(sys.modules.get(self.__module__)) is self:
                return name
        except AttributeError:
            pass
        return TorchOp, (self.f,)

    def __repr__(self) -> str:
        return f"torch_op({getattr(self.f, '__name__', self.f)})"
