"""One call of a `torch_op`: from PyTorch's ragged types and dtypes to ours, and back."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import torch

from ..autodiff.pullback import flatten, map_leaves
from ..tensor.errors import InputTypeError
from ..tensor.lod import LoD, LoDTensor, as_lod
from ..tensor.operands import data_of
from .bridge import through_autograd
from .graph_ops import GRAPH_OPS, NOT_IN_A_GRAPH, GraphOp, building_a_graph
from .pytorch import as_integers, as_jagged, as_packed, packed_places, rows_and_lod

_HALVES = (torch.float16, torch.bfloat16)
_HOW_TO_GIVE_OFFSETS = (
    "Give torch_op a jagged tensor or a PackedSequence, or plain rows with lod=offsets. "
    'For several arguments, name them: lod={"q": offsets, "k": offsets}.'
)


def call(f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], lod: Any) -> Any:
    """Run f as a registered PyTorch op while a graph is being recorded, and otherwise on NumPy or CuPy."""
    if building_a_graph():
        if _is_graph_op(f) and (result := _as_graph_op(GRAPH_OPS[f], args, kwargs, lod)) is not None:
            return result
        if not torch.compiler.is_dynamo_compiling():  # torch.compile can run the call between two graphs
            raise InputTypeError(NOT_IN_A_GRAPH)
    return _eagerly(f, args, kwargs, lod)


def _is_graph_op(f: Callable[..., Any]) -> bool:
    return inspect.isfunction(f) and f in GRAPH_OPS  # another callable may have no hash


def _as_graph_op(op: GraphOp, args: tuple[Any, ...], kwargs: dict[str, Any], lod: Any) -> Any:
    """The call's result from `torch.ops.lodviz`, or None if those ops cannot take these arguments."""
    given = dict(zip(op.parameters, args)) | kwargs
    values = op.defaults | given
    if len(given) != len(args) + len(kwargs) or set(values) != set(op.parameters):
        return None
    if torch._C._are_functorch_transforms_active():  # torch.func cannot use a registered op's gradient
        return None
    offsets = {
        name: _one_level(each) for name, each in _offsets_by_argument(lod, given, op.sequences).items()
    }
    jagged = None
    for name in op.tensors:
        value = values[name]
        if isinstance(value, torch.Tensor) and value.is_nested:
            if name not in op.sequences or not _is_gapless_jagged(value) or value._ragged_idx != 1:
                return None
            values[name], offsets[name] = value.values(), value.offsets()
            jagged = value if name == op.sequences[0] and lod is None else jagged
        elif value is not None and not isinstance(value, torch.Tensor):
            return None
    if set(offsets) != set(op.sequences) or any(each is None for each in offsets.values()):
        return None
    half = _half_type([values[name] for name in op.tensors if values[name] is not None])
    values |= {f"{name}_offsets": each for name, each in offsets.items()}
    results = op.run(*[_for_schema(values[name]) for name in op.names])
    results = [_narrowed(out, half) for out in (results if isinstance(results, tuple) else [results])]
    if jagged is not None:
        results = [
            _jagged_like(jagged, out) if ragged else out for out, ragged in zip(results, op.ragged_results)
        ]
    return results[0] if len(results) == 1 else tuple(results)


def _one_level(lod: Any) -> Any:
    """The offsets as a tensor, or None if they are not one plain level."""
    if isinstance(lod, (list, tuple)):
        if all(isinstance(offset, int) for offset in lod):
            return torch.tensor(lod)
        return _one_level(lod[0]) if len(lod) == 1 else None
    return lod if isinstance(lod, torch.Tensor) and lod.ndim == 1 else None


def _for_schema(value: Any) -> Any:
    if isinstance(value, (list, tuple)):  # a window, whose sides must be numbers here
        return [-1 if side is None else side for side in value]
    return _widened(value) if isinstance(value, torch.Tensor) else value


def _offsets_by_argument(lod: Any, given: dict[Any, Any], sequences: list[str]) -> dict[Any, Any]:
    """The offsets that `lod=` gives to each argument."""
    if lod is None:
        return {}
    plain = [key for key, value in given.items() if isinstance(value, torch.Tensor) and not value.is_nested]
    if not isinstance(lod, dict):
        lod = dict.fromkeys([name for name in sequences if name in plain] or list(given)[:1] or [0], lod)
    for key in lod:
        if key not in plain or given[key].ndim == 0:
            raise InputTypeError(f"torch_op: with lod=, the argument {key} must be a plain tensor of rows.")
    return lod


def _parameters(f: Callable[..., Any]) -> tuple[list[str], list[str]]:
    """The names of f's positional parameters, and of those that are annotated as a LoDTensor."""
    if _is_graph_op(f):  # the usual case, and inspect is slow
        return GRAPH_OPS[f].parameters, GRAPH_OPS[f].sequences
    try:
        parameters = inspect.signature(f).parameters.values()
    except ValueError:  # a built-in function with no signature
        return [], []
    return (
        [each.name for each in parameters if each.kind < each.VAR_POSITIONAL],
        [each.name for each in parameters if re.search(r"\bLoDTensor('>)?$", str(each.annotation))],
    )


# torch.compile must not look inside: it would rewrite NumPy calls, and specialise on the offsets.
@torch.compiler.disable(reason=NOT_IN_A_GRAPH)
def _eagerly(f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], lod: Any) -> Any:
    names, sequences = ([], []) if lod is None else _parameters(f)
    keys = [names[place] if place < len(names) else place for place in range(len(args))]
    given: dict[Any, Any] = dict(zip(keys, args)) | kwargs
    tensors, lods = {}, {}
    for key, value in given.items():
        if ragged := rows_and_lod("torch_op", value):
            tensors[key], lods[key] = ragged
        elif isinstance(value, torch.Tensor):
            tensors[key] = value
    first_ragged, its_lod = next(((given[key], lods[key]) for key in lods), (None, None))
    for key, offsets in _offsets_by_argument(lod, given, sequences).items():
        offsets = as_integers(offsets) if isinstance(offsets, torch.Tensor) else offsets
        lods[key] = as_lod("torch_op", f"the lod of {key}", offsets, len(tensors[key]))
    result_lods = None  # f's result, once it has run, with each tensor replaced by its LoD

    def on_arrays(*arrays: Any) -> tuple[Any, ...]:
        nonlocal result_lods
        values = given | {k: LoDTensor(a, lods[k]) if k in lods else a for k, a in zip(tensors, arrays)}
        try:
            result = f(*(values[key] for key in keys), **{name: values[name] for name in kwargs})
        except InputTypeError as error:
            if "must be a LoDTensor" not in error.message:
                raise
            raise InputTypeError(
                f"{error.message.partition('. ')[0]}.", advice=_HOW_TO_GIVE_OFFSETS
            ) from None
        result_lods = map_leaves(lambda leaf: leaf.lod if isinstance(leaf, LoDTensor) else None, result)
        return tuple(data_of(leaf) for leaf in flatten(result))

    results = through_autograd(on_arrays, [*map(_widened, tensors.values())], _is_graph_op(f))
    half = _half_type(list(tensors.values()))
    outputs = (_narrowed(out, half) for out in results)
    return map_leaves(
        lambda each: _like(first_ragged, its_lod, next(outputs), each if lod is None else None), result_lods
    )


def _widened(tensor: Any) -> Any:
    return tensor.float() if tensor.dtype in _HALVES else tensor


def _narrowed(tensor: Any, half: Any) -> Any:
    return tensor.to(half) if half is not None and tensor.dtype == torch.float32 else tensor


def _half_type(tensors: list[Any]) -> Any:
    """The half-precision type that the results should have, if any."""
    floats = [tensor for tensor in tensors if tensor.is_floating_point()]
    floats = [tensor for tensor in floats if tensor.ndim] or floats  # as in PyTorch, scalars do not count
    if floats and torch.is_autocast_enabled(floats[0].device.type):
        floats = floats[:1]  # autocast keeps weights in float32, so the rows decide
    widest = functools.reduce(torch.promote_types, [tensor.dtype for tensor in floats], torch.bool)
    return widest if widest in _HALVES else None


def _like(argument: Any, argument_lod: LoD | None, rows: Any, lod: LoD | None) -> Any:
    """A result's rows and LoD in the ragged type of `argument`, or as a jagged tensor if that is None."""
    if lod is None:
        return rows
    if isinstance(argument, torch.nn.utils.rnn.PackedSequence):
        if lod != argument_lod:
            return as_packed("torch_op", rows, lod)
        # Sequences of equal length keep the argument's order, so that the two .data match row for row.
        return argument._replace(data=rows[packed_places(argument)[0].argsort()])
    if _is_gapless_jagged(argument) and [argument.offsets().tolist()] == lod.tolist():
        return _jagged_like(argument, rows, int(lod.lengths.max(initial=0)))
    return as_jagged("torch_op", rows, lod)


def _is_gapless_jagged(value: Any) -> bool:
    return value is not None and value.layout == torch.jagged and value.lengths() is None


def _jagged_like(jagged: Any, rows: Any, longest: int | None = None) -> Any:
    """PyTorch adds two jagged tensors only if they share the very same offsets tensor."""
    longest = jagged._maybe_max_seqlen if longest is None else longest
    return torch.nested.nested_tensor_from_jagged(rows, jagged.offsets(), max_seqlen=longest)
