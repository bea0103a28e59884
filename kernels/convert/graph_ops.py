"""Our ops as PyTorch's own, `torch.ops.lodviz.row_conv` and so on, for compiling, exporting and tracing.

Each is derived from the op's annotations and its declaration. A LoDTensor parameter `x` becomes the
two tensors `x` and `x_offsets`, so the offsets are an input of the graph and may change at each call.
"""

import inspect
import typing
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from ..autodiff.pullback import flatten, vjp
from ..dispatch.declaration import DECLARED_OPS, declaration_of
from ..dispatch.function import backend
from ..ops.sequence_attention.mask import Window
from ..tensor.lod import LoDTensor
from ..tensor.operands import data_of
from .pytorch import as_integers, as_numbers, as_tensor

_SCHEMA_TYPES = {
    LoDTensor: "Tensor",
    Any: "Tensor?",
    bool: "bool",
    int: "int",
    float: "float",
    str: "str",
    int | None: "int?",
    float | None: "float?",
    Window: "int[2]?",
}


class GraphOp:
    """One of our ops, registered with torch.library together with its shapes and its gradient."""

    def __init__(self, f: Callable[..., Any]) -> None:
        self.f, hints = f, typing.get_type_hints(f)
        returned = hints.pop("return")
        self.ragged_results = [kind is LoDTensor for kind in typing.get_args(returned) or [returned]]
        self.parameters = list(hints)
        parameters = inspect.signature(f).parameters.values()
        self.defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        self.sequences = [name for name in hints if hints[name] is LoDTensor]
        self.tensors = [name for name in hints if hints[name] in (LoDTensor, Any)]
        types = {}
        for name, hint in hints.items():
            types[name] = _SCHEMA_TYPES[hint]
            if hint is LoDTensor:
                types[f"{name}_offsets"] = "Tensor"
        self.names = list(types)

        name, listed = f"lodviz::{f.__name__}", ", ".join(f"{kind} {name}" for name, kind in types.items())
        results = ", ".join("Tensor" for _ in self.ragged_results)
        forward = torch.library.custom_op(
            name, self._forward, mutates_args=(), schema=f"({listed}) -> ({results})"
        )
        backward = torch.library.custom_op(
            f"{name}_backward",
            self._backward,
            mutates_args=(),
            schema=f"(Tensor?[] grads, int[] wanted, {listed}) -> Tensor[]",
        )
        forward.register_fake(self._empty_results)
        backward.register_fake(
            lambda grads, wanted, *args: [args[i].new_empty(args[i].shape) for i in wanted]
        )
        forward.register_autograd(self._gradients, setup_context=self._save)
        self.run = getattr(torch.ops.lodviz, f.__name__).default
        self.run_backward = getattr(torch.ops.lodviz, f"{f.__name__}_backward").default

    def _call(self, arrays: dict[str, Any]) -> tuple[Any, ...]:
        given = {name: arrays[name] for name in self.parameters}
        given |= {name: LoDTensor(arrays[name], arrays[f"{name}_offsets"]) for name in self.sequences}
        return tuple(map(data_of, flatten(self.f(**given))))

    def _arrays(self, args: tuple[Any, ...]) -> dict[str, Any]:
        return {
            name: (as_numbers if name in self.tensors else as_integers)(arg) if torch.is_tensor(arg) else arg
            for name, arg in zip(self.names, args)
        }

    def _forward(self, *args: Any) -> Any:
        return _one_or_tuple([as_tensor(out).to(args[0].device) for out in self._call(self._arrays(args))])

    def _backward(self, grads: list[Any], wanted: list[int], *args: Any) -> list[Any]:
        """A graph can hold only tensors and not a tape, so the forward pass runs again here."""
        arrays, names = self._arrays(args), [self.names[place] for place in wanted]
        chosen = [arrays[name] for name in names]
        _, pullback = vjp(lambda *traced: self._call(arrays | dict(zip(names, traced))), *chosen)
        found = pullback([None if grad is None else as_numbers(grad) for grad in grads])
        return [as_tensor(grad).to(args[place].dtype).contiguous() for grad, place in zip(found, wanted)]

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*(arg if torch.is_tensor(arg) else None for arg in inputs))
        ctx.settings = [None if torch.is_tensor(arg) else arg for arg in inputs]

    def _gradients(self, ctx: Any, *grads: Any) -> tuple[Any, ...]:
        args = [
            setting if tensor is None else tensor for tensor, setting in zip(ctx.saved_tensors, ctx.settings)
        ]
        wanted = [place for place, needed in enumerate(ctx.needs_input_grad) if needed]
        found = dict(zip(wanted, self.run_backward(grads, wanted, *args)))
        return tuple(found.get(place) for place in range(len(args)))

    def _empty_results(self, *args: Any) -> Any:
        """Tensors with the results' shapes and dtypes, for inputs that have no values yet.

        They are found by running the op on one empty sequence. That uses the reference backend, because
        Numba cannot be imported while torch.export has replaced the built-in `max`.
        """
        given, first = dict(zip(self.names, args)), self.sequences[0]
        sample = given | {f"{name}_offsets": [0, 0] for name in self.sequences}
        for name in self.tensors:
            if (tensor := given[name]) is not None:
                is_weight = name in declaration_of(self.f).weights
                height = tensor.shape[:1] if is_weight else [0 if name in self.sequences else 1]
                dtype = str(tensor.dtype).removeprefix("torch.").replace("bfloat16", "float32")
                sample[name] = np.zeros([*map(int, [*height, *tensor.shape[1:]])], dtype)
        with backend("reference"):
            results = self._call(sample)

        def empty_like(out: np.ndarray) -> Any:
            height = given[f"{first}_offsets"].shape[0] - 1 if len(out) else given[first].shape[0]
            # Any other axis that is empty in the sample depends on the lengths, as a padded one does.
            others = [size or torch.library.get_ctx().new_dynamic_size() for size in out.shape[1:]]
            return args[0].new_empty([height, *others], dtype=getattr(torch, out.dtype.name))

        return _one_or_tuple([empty_like(out) for out in results])


def _one_or_tuple(tensors: list[Any]) -> Any:
    return tensors[0] if len(tensors) == 1 else tuple(tensors)


# The ops that take sequences and give each of them its own results.
GRAPH_OPS = {
    f: GraphOp(f)
    for f in DECLARED_OPS
    if LoDTensor in [hint for name, hint in typing.get_type_hints(f).items() if name != "return"]
    and (declaration_of(f).isolated or declaration_of(f).per_sequence)
}
NOT_IN_A_GRAPH = (
    "torch_op: this call cannot be part of a traced, exported or fullgraph model. These ops can, each in a "
    f"torch_op of its own: {', '.join(sorted(f.__name__ for f in GRAPH_OPS))}. Give them torch tensors: "
    "jagged ones, or plain rows with one level of offsets as lod=. Plain torch.compile runs any call."
)


def building_a_graph() -> bool:
    """Whether PyTorch is recording. It cannot see NumPy work, and would take its result for a constant."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing() or get_proxy_mode() is not None
