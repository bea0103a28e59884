"""Our ops inside PyTorch's autograd: the forward pass is `vjp`, and the backward pass is its pullback."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ..autodiff.pullback import flatten, map_leaves, vjp
from ..tensor.device import module_of
from ..tensor.errors import InputTypeError
from ..tensor.lod import LoD, LoDTensor, as_lod
from ..tensor.operands import data_of
from .pytorch import as_integers, as_jagged, as_numbers, as_packed, as_tensor, packed_places, rows_and_lod

_HALVES = (torch.float16, torch.bfloat16)


# torch.compile must not look inside: it would rewrite NumPy calls, and specialise on the offsets.
@torch.compiler.disable
def call(f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], lod: Any) -> Any:
    given: dict[int | str, Any] = dict([*enumerate(args), *kwargs.items()])
    tensors, lods, model = {}, {}, None
    for key, value in given.items():
        if ragged := rows_and_lod("torch_op", value):
            tensors[key], lods[key] = ragged
            model = model or (value, lods[key])
        elif isinstance(value, torch.Tensor):
            tensors[key] = value
    if lod is not None:
        if 0 not in tensors or 0 in lods or tensors[0].ndim == 0:
            raise InputTypeError("torch_op: with lod=, the first argument must be a plain tensor of rows.")
        offsets = as_integers(lod) if isinstance(lod, torch.Tensor) else lod
        lods[0] = as_lod("torch_op", "lod", offsets, int(tensors[0].shape[0]))
    if lods and torch.jit.is_tracing():
        warnings.warn(
            "torch_op: torch.jit.trace bakes this batch's offsets in, so the trace is wrong for any others. "
            "Use torch.compile.",
            torch.jit.TracerWarning,
            stacklevel=2,
        )
    layout: list[Any] = [None]  # f's result, once it has run, with each tensor replaced by its LoD

    def on_arrays(*arrays: Any) -> tuple[Any, ...]:
        values = given | {k: LoDTensor(a, lods[k]) if k in lods else a for k, a in zip(tensors, arrays)}
        result = f(*(values[i] for i in range(len(args))), **{name: values[name] for name in kwargs})
        layout[0] = map_leaves(lambda leaf: leaf.lod if isinstance(leaf, LoDTensor) else None, result)
        return tuple(data_of(leaf) for leaf in flatten(result))

    inputs = [tensor.float() if tensor.dtype in _HALVES else tensor for tensor in tensors.values()]
    job = _Job(on_arrays, torch.is_grad_enabled(), [tensor.requires_grad for tensor in inputs])
    half = _half_type(list(tensors.values()))
    outputs = (
        out.to(half) if half and out.dtype == torch.float32 else out for out in _Forward.apply(job, *inputs)
    )
    return map_leaves(lambda cut: _like(model, next(outputs), cut if lod is None else None), layout[0])


def _half_type(tensors: list[Any]) -> Any:
    """The half-precision type that the results should have, if any."""
    floats = [tensor for tensor in tensors if tensor.is_floating_point()]
    floats = [tensor for tensor in floats if tensor.ndim] or floats  # a scalar widens nothing in PyTorch
    if floats and torch.is_autocast_enabled(floats[0].device.type):
        floats = floats[:1]  # weights stay in float32 there, and the rows decide
    widest = functools.reduce(torch.promote_types, [tensor.dtype for tensor in floats], torch.bool)
    return widest if widest in _HALVES else None


def _like(model: tuple[Any, LoD] | None, rows: Any, lod: LoD | None) -> Any:
    """A result's rows in the ragged type of `model`, the first ragged argument."""
    if lod is None:
        return rows
    if model is not None and isinstance(model[0], torch.nn.utils.rnn.PackedSequence):
        if lod != model[1]:
            return as_packed("torch_op", rows, lod)
        # The argument's own order of ties, so that the two .data line up row for row.
        return model[0]._replace(data=rows[packed_places(model[0])[0].argsort()])
    jagged = as_jagged("torch_op", rows, lod)
    if model is None or model[0].layout != torch.jagged or model[0].lengths() is not None:
        return jagged
    if not torch.equal(model[0].offsets().long(), jagged.offsets()):
        return jagged
    # PyTorch adds two jagged tensors only if they share the very same offsets tensor.
    longest = int(lod.lengths.max(initial=0))
    return torch.nested.nested_tensor_from_jagged(rows, model[0].offsets(), max_seqlen=longest)


@dataclass
class _Job:
    """One call of f. torch.func gives a forward pass no context, so the pullback is left here."""

    f: Callable[..., Any]
    recording: bool
    needs_grad: list[bool]
    pullback: Any = None

    def __repr__(self) -> str:
        return "torch_op"  # torch.jit.trace compares two traces as text

    def run(self, tensors: tuple[Any, ...]) -> tuple[Any, ...]:
        arrays = [as_numbers(tensor) for tensor in tensors]
        # Under torch.func, the tensors here are those inside the caller's, and either may need a gradient.
        needed = [outer or tensor.requires_grad for outer, tensor in zip(self.needs_grad, tensors)]
        wanted = [i for i in range(len(tensors)) if needed[i] and self.recording]

        def of_wanted(*traced: Any) -> Any:
            chosen = dict(zip(wanted, traced))
            return self.f(*(chosen.get(i, array) for i, array in enumerate(arrays)))

        try:
            # With gradients on, PyTorch refuses to give NumPy a tensor that needs one.
            with torch.set_grad_enabled(self.recording):
                results, pullback = vjp(of_wanted, *(arrays[i] for i in wanted))
                # Copied, so that changing a result in place harms neither an input nor the tape.
                outputs = tuple(as_tensor(module_of(result).asarray(result).copy()) for result in results)
        except RuntimeError as error:
            if "numpy() on Tensor that requires grad" not in str(error) and "data pointer" not in str(error):
                raise
            raise InputTypeError(
                "torch_op: f uses a tensor that needs a gradient but is not an argument, so it would get "
                "none. Pass it, as in torch_op(lambda x, weight: ...)(x, weight), or detach it."
            ) from error
        self.pullback = lambda grads: dict(zip(wanted, pullback(grads)))
        return outputs


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(job: _Job, *tensors: Any) -> Any:
        return job.run(tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, outputs: Any) -> None:
        ctx.pullback = inputs[0].pullback
        ctx.mark_non_differentiable(*(out for out in outputs if not out.is_floating_point()))
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    @torch.compiler.disable
    def backward(ctx: Any, *grads: Any) -> Any:
        # The tape reads the inputs' memory. Asking for them makes PyTorch check that none has changed.
        return None, *_Backward.apply(ctx.pullback, ctx.needs_input_grad[1:], *ctx.saved_tensors, *grads)


class _Backward(torch.autograd.Function):
    """The pullback as a step of the graph. It takes f's inputs, so that a second gradient has to meet it."""

    @staticmethod
    def forward(pullback: Any, needed: tuple[bool, ...], *inputs_and_grads: Any) -> Any:
        grads = inputs_and_grads[len(needed) :]
        found = pullback(tuple(None if grad is None else as_numbers(grad) for grad in grads))
        if any(need and i not in found for i, need in enumerate(needed)):
            _Backward.backward(None)  # an outer transform of torch.func wants it
        return tuple(as_tensor(found[i]) if need else None for i, need in enumerate(needed))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, outputs: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise RuntimeError(
            "torch_op: gradients are first-order only, and this is a gradient of a gradient. "
            "Write that part in PyTorch, or detach the first gradient."
        )
