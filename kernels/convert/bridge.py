"""Our ops inside PyTorch's autograd: the forward pass is `vjp`, and the backward pass is its pullback."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ..autodiff.pullback import vjp
from ..tensor.device import module_of
from ..tensor.errors import InputTypeError
from .graph_ops import NOT_IN_A_GRAPH, building_a_graph
from .pytorch import as_numbers, as_tensor

_SECOND_ORDER = (
    "torch_op: gradients are first-order only, and this is a gradient of a gradient. "
    "Write that part in PyTorch, or detach the first gradient."
)


def through_autograd(f: Callable[..., Any], tensors: list[Any], fresh_results: bool) -> tuple[Any, ...]:
    """Run f, a function from arrays to a tuple of arrays, as one step of PyTorch's graph of gradients."""
    needs_grad = [tensor.requires_grad for tensor in tensors]
    return _Forward.apply(_ForwardCall(f, torch.is_grad_enabled(), needs_grad, fresh_results), *tensors)


@dataclass
class _ForwardCall:
    """One call of f. It holds the pullback, because `_Forward.forward` has no `ctx` to store it in."""

    f: Callable[..., Any]
    recording: bool
    needs_grad: list[bool]
    fresh_results: bool  # each result of f has memory of its own
    pullback: Any = None

    def run(self, tensors: tuple[Any, ...]) -> tuple[Any, ...]:
        arrays = [as_numbers(tensor) for tensor in tensors]
        # torch.func unwraps the caller's tensors, and either the wrapper or the tensor may need a gradient.
        needed = [outer or tensor.requires_grad for outer, tensor in zip(self.needs_grad, tensors)]
        wanted = [i for i in range(len(tensors)) if needed[i] and self.recording]

        def of_wanted(*traced: Any) -> Any:
            chosen = dict(zip(wanted, traced))
            return self.f(*(chosen.get(i, array) for i, array in enumerate(arrays)))

        try:
            # With gradients on, PyTorch refuses to give NumPy a tensor that needs one.
            with torch.set_grad_enabled(self.recording):
                results, pullback = vjp(of_wanted, *(arrays[i] for i in wanted))
                if not self.fresh_results:  # changing a result in place must not change an input
                    results = [module_of(out).asarray(out).copy() for out in results]
        except RuntimeError as error:
            if "numpy() on Tensor that requires grad" not in str(error) and "data pointer" not in str(error):
                raise
            raise InputTypeError(
                "torch_op: f uses a tensor that needs a gradient but is not an argument, so it would get "
                "none. Pass it, as in torch_op(lambda x, weight: ...)(x, weight), or detach it."
            ) from error
        self.pullback = lambda grads: dict(zip(wanted, pullback(grads)))
        return tuple(map(as_tensor, results))


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(call: _ForwardCall, *tensors: Any) -> Any:
        return call.run(tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, outputs: Any) -> None:
        ctx.pullback = inputs[0].pullback
        ctx.mark_non_differentiable(*(out for out in outputs if not out.is_floating_point()))
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    @torch.compiler.disable
    def backward(ctx: Any, *grads: Any) -> Any:
        if building_a_graph():
            raise InputTypeError(NOT_IN_A_GRAPH)
        # The tape reads the inputs' memory. Asking for them makes PyTorch check that none has changed.
        inputs, pullback = ctx.saved_tensors, ctx.pullback
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            ctx.pullback = None  # free our tape with PyTorch's, so that a kept loss holds no memory
        recording = torch.is_grad_enabled() or torch._C._are_functorch_transforms_active()
        run = _Backward.apply if recording else _Backward.forward
        return None, *run(pullback, ctx.needs_input_grad[1:], *inputs, *grads)


# PyTorch inspects this at every call, which takes as long as a small kernel unless the answer is stored.
_Forward.forward.__signature__ = inspect.signature(_Forward.forward)  # type: ignore[attr-defined]


class _Backward(torch.autograd.Function):
    """The pullback as a step of the graph, which depends on f's inputs so that a second gradient raises."""

    @staticmethod
    def forward(pullback: Any, needed: tuple[bool, ...], *inputs_and_grads: Any) -> Any:
        grads = inputs_and_grads[len(needed) :]
        found = pullback(tuple(None if grad is None else as_numbers(grad) for grad in grads))
        if any(need and i not in found for i, need in enumerate(needed)):
            raise RuntimeError(_SECOND_ORDER)  # an outer transform of torch.func wants this gradient
        return tuple(as_tensor(found[i]) if need else None for i, need in enumerate(needed))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, outputs: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise RuntimeError(_SECOND_ORDER)
